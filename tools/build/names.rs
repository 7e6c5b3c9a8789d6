//! Lays out the hash table behind `target::names::NameTable`.

#[path = "../../src/target/name_hash.rs"]
mod name_hash;

use crate::output::{included, write_file};

const EMPTY: u16 = u16::MAX;

/// Defines `static NAMES`, which maps each name to its position and back. Its files are named after `kind`.
pub fn table(kind: &str, names: &[&str]) -> String {
    assert!(names.len() < EMPTY.into(), "too many {kind} names for 16-bit ids");
    let mut slots = vec![EMPTY; (names.len() * 2).next_power_of_two()];
    let mut bounds = vec![0];
    for (id, name) in names.iter().enumerate() {
        let mut slot = name_hash::hash(name.as_bytes()) % slots.len();
        while slots[slot] != EMPTY {
            slot = (slot + 1) % slots.len();
        }
        slots[slot] = id as u16;
        bounds.push(bounds[id] + name.len() as u32);
    }
    let text = format!("{kind}_names.txt");
    write_file(&text, names.concat());
    let bounds = included(&format!("{kind}_bounds.bin"), bounds.into_iter().map(u32::to_le_bytes));
    let slots = included(&format!("{kind}_slots.bin"), slots.into_iter().map(u16::to_le_bytes));
    format!(
        "static NAMES: NameTable = NameTable {{ text: include_str!({text:?}), bounds: {bounds}, slots: {slots} }};\n"
    )
}
