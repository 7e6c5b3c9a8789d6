//! Turns the checked-in target tables into static Rust data, so that start-up builds nothing.
//!
//! `tools/extract/run` describes the tables. The generated rows hold offsets rather than
//! references, which spares the loader a relocation for each one.

mod classes;
mod names;
mod opcodes;
mod subregs;

use std::path::Path;
use std::{env, fs};

const TABLES: &str = "src/target/tables";

fn main() {
    println!("cargo::rerun-if-changed={TABLES}");
    let (opcodes, classes) = (read("opcodes"), read("classes"));
    let opcodes = opcodes::Table::parse(&opcodes);
    write("opcodes", &opcodes.rows(&classes::all(&classes)));
    write("opcode_constants", &opcodes.constants());
    write("families", &opcodes.families());
    write("classes", &classes::rows(&classes));
    write("class_constants", &classes::constants(&classes));
    write("subregs", &subregs::rows(&read("subregs")));
}

fn read(table: &str) -> String {
    fs::read_to_string(format!("{TABLES}/{table}.txt")).expect("the tables are checked in")
}

fn write(name: &str, code: &str) {
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join(format!("{name}.rs")), code).expect("OUT_DIR is writable");
}

/// A `static` array of already formatted elements.
fn array(name: &str, element: &str, items: &[String]) -> String {
    format!("static {name}: [{element}; {}] = [\n{}\n];\n", items.len(), items.join(",\n"))
}

/// The same for elements that recur. One expression with thousands of calls in it takes rustc a minute to check.
fn array_of_few(name: &str, element: &str, items: &[String]) -> String {
    let (constants, names) = constants_for(name, element, items);
    constants + &array(name, element, &names)
}

/// Defines a constant for each distinct item, and gives the name of each item's.
fn constants_for(prefix: &str, element: &str, items: &[String]) -> (String, Vec<String>) {
    let (mut text, mut numbers) = (String::new(), std::collections::BTreeMap::new());
    let mut names = Vec::new();
    for item in items {
        let next = numbers.len();
        let number = *numbers.entry(item).or_insert(next);
        if number == next {
            text += &format!("const {prefix}_{number}: {element} = {item};\n");
        }
        names.push(format!("{prefix}_{number}"));
    }
    (text, names)
}

/// The `|`-separated columns of a table line, each split into words.
fn columns<const N: usize>(line: &str) -> [Vec<&str>; N] {
    let columns: Vec<_> = line.split('|').map(|column| column.split_whitespace().collect()).collect();
    columns.try_into().unwrap_or_else(|_| panic!("expected {N} columns in `{line}`"))
}
