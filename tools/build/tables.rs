//! Reads the checked-in tables, which `src/target/table_file.rs` describes.

use std::collections::BTreeMap;

pub const PATH: &str = "src/target/tables.txt";

pub struct Tables<'a> {
    sections: BTreeMap<&'a str, Vec<&'a str>>,
}

pub struct Row<'a> {
    pub key: &'a str,
    /// A bit for each instruction set that the row holds for. The newest release has the lowest bits.
    pub isas: u32,
    pub rest: &'a str,
}

impl<'a> Tables<'a> {
    pub fn new(text: &'a str) -> Self {
        let sections = text.split("\n[").skip(1).map(|section| section.split_once("]\n").expect("a section's name"));
        Self { sections: sections.map(|(name, body)| (name, body.lines().collect())).collect() }
    }

    /// The release and the generation of each instruction set.
    pub fn isas(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.sections["isas"].iter().map(|line| line.split_once(' ').expect("a release and a generation"))
    }

    pub fn rows(&self, section: &str) -> impl Iterator<Item = Row<'a>> {
        self.sections[section].iter().map(|line| {
            let mut words = line.splitn(3, ' ');
            let mut next = || words.next().unwrap_or_default();
            Row { key: next(), isas: u32::from_str_radix(next(), 16).expect("a hexadecimal set"), rest: next() }
        })
    }

    /// The rows of one instruction set.
    pub fn rows_of(&self, section: &str, isa: usize) -> impl Iterator<Item = Row<'a>> {
        self.rows(section).filter(move |row| row.isas >> isa & 1 != 0)
    }
}

/// The first `N` of the `|`-separated columns of a line, each split into words.
pub fn columns<const N: usize>(line: &str) -> [Vec<&str>; N] {
    let mut columns = line.split('|');
    std::array::from_fn(|_| columns.next().expect("another column").split_whitespace().collect())
}
