//! The list of instruction sets, the chips, and the short sections that the library reads as text.

use std::collections::BTreeMap;

use crate::output::{array, write_file};
use crate::tables::Tables;

pub fn write(tables: &Tables) {
    let built_in = |(index, (release, generation))| {
        format!("Isa::new({release}, Generation::{generation}, Tables::built_in({index}))")
    };
    write_file("isas.rs", array("BUILT_IN", "Isa", tables.isas().enumerate().map(built_in)));

    // The newest release that has a chip knows its hardware best.
    let mut chips = BTreeMap::new();
    for (isa, (_, generation)) in tables.isas().enumerate() {
        for row in tables.rows_of("chips", isa) {
            let features = row.rest.split_whitespace().map(|feature| format!(".union(Features::{feature})"));
            let features = String::from_iter(features);
            let chip = format!("Chip::new({:?}, Generation::{generation}, Features::empty(){features})", row.key);
            chips.entry((row.key.len() > "gfx942".len(), row.key)).or_insert(chip);
        }
    }
    write_file("chips.rs", array("SUPPORTED", "Chip", chips.into_values()));

    // Of a class and a subregister index, only the name goes with its number.
    for (section, words) in [("chips", usize::MAX), ("masks", usize::MAX), ("classes", 1), ("subregs", 1)] {
        let lines = tables.rows(section).map(|row| {
            format!("{} {:x} {}\n", row.key, row.isas, Vec::from_iter(row.rest.split(' ').take(words)).join(" "))
        });
        write_file(&format!("{section}.txt"), String::from_iter(lines));
    }
}
