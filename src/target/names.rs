//! Static name tables, with suggestions for names that they lack.

use std::ops::Range;

use super::name_hash::hash;

/// An open-addressed hash table that the build script lays out.
pub(super) struct NameTable {
    pub text: &'static str,
    /// Name `i` is `text[bounds[i]..bounds[i + 1]]`.
    pub bounds: &'static [u32],
    /// A power of two of ids, at most half of them in use.
    pub slots: &'static [u16],
}

impl NameTable {
    #[inline]
    fn range(&self, id: u16) -> Range<usize> {
        self.bounds[usize::from(id)] as usize..self.bounds[usize::from(id) + 1] as usize
    }

    #[inline]
    pub fn name(&self, id: u16) -> &'static str {
        &self.text[self.range(id)]
    }

    #[inline(always)]
    pub fn id(&self, name: &[u8]) -> Option<u16> {
        let mut slot = hash(name);
        loop {
            match self.slots[slot & (self.slots.len() - 1)] {
                u16::MAX => return None,
                id if self.text.as_bytes()[self.range(id)] == *name => return Some(id),
                _ => slot += 1,
            }
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = u16> + use<> {
        0..(self.bounds.len() - 1) as u16
    }

    pub fn nearest(&self, name: &str) -> Option<&'static str> {
        nearest(name, self.ids().map(|id| self.name(id)))
    }
}

/// The candidate that `name` is most likely a misspelling of.
pub(crate) fn nearest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let allowed = (name.len() / 3).clamp(1, 4);
    let folded = name.to_ascii_lowercase();
    let scored = candidates
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&folded, &candidate.to_ascii_lowercase()), candidate));
    scored.filter(|&(distance, _)| distance <= allowed).min_by_key(|&(distance, _)| distance).map(|(_, name)| name)
}
