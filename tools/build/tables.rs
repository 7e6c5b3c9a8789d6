//! Reads the checked-in tables.

use std::fs;
use std::path::{Path, PathBuf};

pub const ROOT: &str = "src/target/tables";

/// The tables of one release and generation.
pub struct Folder {
    pub opcodes: String,
    pub shapes: String,
    pub classes: String,
    pub subregs: String,
}

/// Every folder `llvmRELEASE/CHIP`, with the newest release first.
pub fn read_all() -> Vec<Folder> {
    let is_release = |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("llvm"));
    let mut folders = Vec::from_iter(entries(Path::new(ROOT)).filter(is_release).flat_map(|path| entries(&path)));
    folders.sort();
    folders.iter().rev().map(|folder| read_folder(folder)).collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).expect("the tables are checked in").map(|entry| entry.expect("a readable folder").path())
}

fn read_folder(folder: &Path) -> Folder {
    let read = |name| {
        let path = folder.join(name);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    };
    Folder {
        opcodes: read("opcodes.txt"),
        shapes: read("shapes.txt"),
        classes: read("classes.txt"),
        subregs: read("subregs.txt"),
    }
}

/// The `|`-separated columns of a line, each split into words.
pub fn columns<const N: usize>(line: &str) -> [Vec<&str>; N] {
    let columns: Vec<_> = line.split('|').map(|column| column.split_whitespace().collect()).collect();
    columns.try_into().unwrap_or_else(|_| panic!("expected {N} columns in `{line}`"))
}
