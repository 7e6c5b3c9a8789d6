//! The static hash table behind `target::names::NameTable`.

#[path = "../../src/target/name_hash.rs"]
mod name_hash;

const EMPTY: u16 = u16::MAX;
/// See `target::Spelling`.
const PADDING: usize = 32;

/// Defines `static NAMES`, which maps each name to its position and back.
pub fn table(names: &[&str]) -> String {
    let mut slots = vec![EMPTY; (names.len() * 2).next_power_of_two()];
    let mut bounds = vec![0];
    for (id, name) in names.iter().enumerate() {
        let mut slot = name_hash::hash(name.as_bytes()) % slots.len();
        while slots[slot] != EMPTY {
            slot = (slot + 1) % slots.len();
        }
        slots[slot] = id as u16;
        bounds.push(bounds[id] + name.len());
    }
    let text = names.concat() + &" ".repeat(PADDING);
    format!("static NAMES: NameTable = NameTable {{ text: {text:?}, bounds: &{bounds:?}, slots: &{slots:?} }};\n")
}
