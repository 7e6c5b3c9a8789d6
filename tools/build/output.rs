//! Writes the files that `src/target` includes.
//!
//! Long lists of numbers go in files of bytes, which cost rustc nothing to compile.

use std::path::Path;
use std::{env, fs};

pub fn write_file(name: &str, contents: impl AsRef<[u8]>) {
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join(name), contents).expect("OUT_DIR is writable");
}

/// Writes `rows` to the file `name`, and returns an expression of type `&[[u8; N]]` that includes them.
pub fn included<const N: usize>(name: &str, rows: impl IntoIterator<Item = [u8; N]>) -> String {
    write_file(name, Vec::from_iter(rows).as_flattened());
    format!("include_bytes!({name:?}).as_chunks().0")
}

/// Defines a `static` array from the expressions for its elements.
pub fn array(name: &str, element: &str, items: impl IntoIterator<Item = String>) -> String {
    let items = Vec::from_iter(items);
    format!("static {name}: [{element}; {}] = [\n{}\n];\n", items.len(), items.join(",\n"))
}
