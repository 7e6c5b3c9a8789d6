//! How the reports of `run` print values and instructions.

use crate::interp::{NumberType, Site};
use crate::semantics::{BitVector, Word};

/// Prints one thread's value of a register, given as 16-bit lanes from the lowest up.
///
/// A register that is wider than `ty` becomes a list with its lowest element first, such as `1.0,2.0`. A part that is
/// narrower is shown in hex. Without `ty`, up to 64 bits are one hex number, and a wider tuple is a list of dwords.
pub(super) fn show_lanes(lanes: &[Word], ty: Option<NumberType>) -> String {
    let ty = ty.unwrap_or(NumberType::Hex(if lanes.len() <= 4 { 64 } else { 32 }));
    let mut elements = Vec::new();
    for part in lanes.chunks(ty.bits().div_ceil(16) as usize) {
        let bits = 16 * part.len() as u32;
        let word = join_lanes(part);
        let ty = if bits < ty.bits() { NumberType::Hex(bits) } else { ty };
        elements.extend((0..bits).step_by(ty.bits() as usize).map(|offset| ty.show(word >> offset)));
    }
    elements.join(",")
}

/// Joins up to four lanes, given from the lowest up.
pub(super) fn join_lanes(lanes: &[Word]) -> Word {
    lanes.iter().zip(0..).fold(Word::UNDEFINED, |word, (&lane, at)| word.with_field(16 * at, 16, lane))
}

/// The value that all threads share, or else the value of each.
pub(super) fn one_or_each(values: &[String]) -> String {
    common(values.iter()).cloned().unwrap_or_else(|| values.join(" "))
}

/// The first item, if all are equal.
pub(super) fn common<T: PartialEq>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|first| items.all(|item| item == *first))
}

pub(super) fn without_memory_operands(site: Site) -> String {
    site.text().split(" :: ").next().unwrap_or_default().trim().to_owned()
}
