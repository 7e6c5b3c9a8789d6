//! Memory operands, read from their text when a pass asks.

use super::yaml::split_outside_brackets;

/// One parenthesised memory operand, such as `(volatile load (s32) from %ir.p, addrspace 1)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MemoryAccess<'f>(&'f str);

impl<'f> MemoryAccess<'f> {
    pub(super) fn list(text: &'f str) -> impl Iterator<Item = Self> {
        split_outside_brackets(text).filter_map(|item| Some(Self(item.strip_prefix('(')?.strip_suffix(')')?)))
    }

    /// The flags, direction, scope and orderings: all that precedes the size.
    pub fn words(self) -> impl Iterator<Item = &'f str> {
        let ends_words = |word: &&str| word.starts_with(['(', '%']) || ["from", "into", "on"].contains(word);
        self.0.split([' ', ',']).take_while(move |word| !ends_words(word))
    }

    /// Whether the operand says `word`, as in `volatile`, `invariant`, `dereferenceable` or `store`.
    pub fn says(self, word: &str) -> bool {
        self.words().any(|said| said == word)
    }

    pub fn is_atomic(self) -> bool {
        self.words().any(|word| ["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"].contains(&word))
    }

    /// The IR value that gives the address, as in `%ir.p`, without any offset.
    pub fn pointer(self) -> Option<&'f str> {
        let access = split_outside_brackets(self.0).next()?;
        let (_, place) = [" from ", " into ", " on "].into_iter().find_map(|word| access.split_once(word))?;
        let pointer = if place.starts_with('`') { place } else { place.split(' ').next()? };
        (pointer.starts_with("%ir.") || pointer.starts_with(['@', '`'])).then_some(pointer)
    }

    pub fn address_space(self) -> u32 {
        self.clause("addrspace").and_then(|number| number.parse().ok()).unwrap_or(0)
    }

    /// What follows `key` in one of the clauses after the address, such as `align` or `!tbaa`.
    pub fn clause(self, key: &str) -> Option<&'f str> {
        split_outside_brackets(self.0).find_map(|clause| Some(clause.strip_prefix(key)?.strip_prefix(' ')?.trim()))
    }

    /// The bytes that the address is promised to be a multiple of. MIR leaves it out where it is the size.
    pub fn alignment(self) -> Option<u64> {
        let size = || {
            let ty = self.0.split(' ').find(|word| word.starts_with('('))?;
            ty.strip_prefix("(s")?.split(')').next()?.parse().ok().map(|bits: u64| bits.div_ceil(8))
        };
        self.clause("align").map_or_else(size, |bytes| bytes.parse().ok()).filter(|bytes| bytes.is_power_of_two())
    }
}
