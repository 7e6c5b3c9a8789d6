//! Turns `src/target/tables.txt` into names and indices that cost the library nothing at start-up.
//!
//! Each opcode, register class and subregister index gets one number, whichever releases and generations have it, so
//! that Rust code can use constants such as `op::V_ADD_U32_e64`. An opcode's operands stay text until they are needed.

mod classes;
mod isas;
mod names;
mod opcodes;
mod output;
mod subregs;
mod tables;

fn main() {
    println!("cargo::rerun-if-changed={}", tables::PATH);
    let text = std::fs::read_to_string(tables::PATH).expect("the tables are checked in");
    let tables = tables::Tables::new(&text);
    opcodes::write(&tables);
    classes::write(&tables);
    subregs::write(&tables);
    isas::write(&tables);
}
