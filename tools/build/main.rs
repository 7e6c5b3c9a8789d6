//! Gathers the names of opcodes, register classes and subregister indices from all the target tables.
//!
//! Each name gets one number, whichever releases and generations have it, so that Rust code can use constants such as
//! `op::V_ADD_U32_e64`. What an `Isa` says about an opcode never passes through here: the library reads that from the
//! tables at run time. `tools/extract/run` describes the tables.

mod classes;
mod names;
mod opcodes;
mod output;
mod subregs;
mod tables;

fn main() {
    println!("cargo::rerun-if-changed={}", tables::ROOT);
    let folders = tables::read_all();
    opcodes::write(&folders);
    classes::write(&folders);
    subregs::write(&folders);
}
