//! Looks up the names of opcodes, classes and subregister indices, and suggests one for a misspelling.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use super::name_hash::hash;

/// An open-addressed hash table that the build script lays out.
pub(super) struct NameTable {
    pub text: &'static str,
    /// Name `i` is `text[bounds[i]..bounds[i + 1]]`, in little-endian numbers.
    pub bounds: &'static [[u8; 4]],
    /// A power of two of little-endian ids, at most half of them in use.
    pub slots: &'static [[u8; 2]],
}

impl NameTable {
    #[inline]
    fn range(&self, id: u16) -> Range<usize> {
        let bound = |index: usize| u32::from_le_bytes(self.bounds[index]) as usize;
        bound(id.into())..bound(usize::from(id) + 1)
    }

    #[inline]
    pub fn name(&self, id: u16) -> &'static str {
        &self.text[self.range(id)]
    }

    #[inline(always)]
    pub fn is(&self, id: u16, name: &[u8]) -> bool {
        is_same(&self.text.as_bytes()[self.range(id)], name)
    }

    #[inline(always)]
    pub fn id(&self, name: &[u8]) -> Option<u16> {
        let mut slot = hash(name);
        loop {
            match u16::from_le_bytes(self.slots[slot & (self.slots.len() - 1)]) {
                u16::MAX => return None,
                id if self.is(id, name) => return Some(id),
                _ => slot += 1,
            }
        }
    }

    #[inline]
    pub const fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn ids(&self) -> impl Iterator<Item = u16> + use<> {
        0..self.len() as u16
    }

    pub fn nearest(&self, name: &str) -> Option<&'static str> {
        nearest(name, self.ids().map(|id| self.name(id)))
    }
}

/// The names that only a table from `--tables` has. Their ids follow the built-in ones, and last as long as the process.
pub(super) struct AddedNames<T: 'static> {
    first_id: usize,
    entries: RwLock<Entries<T>>,
}

struct Entries<T: 'static> {
    by_id: Vec<&'static Added<T>>,
    ids: BTreeMap<&'static [u8], u16>,
}

pub(super) struct Added<T> {
    pub name: &'static str,
    pub data: T,
}

impl<T> AddedNames<T> {
    pub const fn after(built_in: &NameTable) -> Self {
        Self { first_id: built_in.len(), entries: RwLock::new(Entries { by_id: Vec::new(), ids: BTreeMap::new() }) }
    }

    #[cold]
    pub fn id(&self, name: &[u8]) -> Option<u16> {
        self.entries.read().unwrap_or_else(PoisonError::into_inner).ids.get(name).copied()
    }

    #[cold]
    pub fn get(&self, id: u16) -> &'static Added<T> {
        self.entries.read().unwrap_or_else(PoisonError::into_inner).by_id[usize::from(id) - self.first_id]
    }

    /// The id of `name`, which is added unless it is there. `None` if the ids have run out.
    pub fn add(&self, name: &str, data: impl FnOnce(u16) -> T) -> Option<u16> {
        let mut entries = self.entries.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(&id) = entries.ids.get(name.as_bytes()) {
            return Some(id);
        }
        let id = u16::try_from(self.first_id + entries.by_id.len()).ok()?;
        let name: &str = name.to_owned().leak();
        entries.by_id.push(Box::leak(Box::new(Added { name, data: data(id) })));
        entries.ids.insert(name.as_bytes(), id);
        Some(id)
    }
}

/// Like `==`. Most names are so short that their two ends cover them, and a call would cost more than the test.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    match a.len() {
        len if len != b.len() => false,
        4..=8 => same_ends::<4>(a, b),
        9..=16 => same_ends::<8>(a, b),
        _ => a == b,
    }
}

/// `a == b`, for constants.
pub(super) const fn const_eq(a: &str, b: &str) -> bool {
    const fn same(a: &[u8], b: &[u8]) -> bool {
        match (a, b) {
            ([x, a @ ..], [y, b @ ..]) => *x == *y && same(a, b),
            _ => a.is_empty() && b.is_empty(),
        }
    }
    same(a.as_bytes(), b.as_bytes())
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
