//! Reads a YAML mapping into a struct, from a table of its keys.
//!
//! A value of the wrong kind is an error, never a default. Other releases of LLVM have other keys, so an unknown key
//! is ignored, unless it is one typo away from a known one.

use rustc_hash::FxHashSet;

use super::scope::Fallible;
use super::yaml::Yaml;
use crate::source::token::{failure, register_name, unknown};
use crate::target::PhysReg;

/// A key, and what stores its value in a `T`.
pub(super) type Field<T> = (&'static str, for<'s> fn(&mut T, Yaml<'s>) -> Fallible<'s, ()>);

/// A type that one YAML scalar spells.
pub(super) trait Scalar: Sized {
    /// Completes the message "expected ...".
    const EXPECTED: &str;

    fn from_yaml(value: Yaml) -> Option<Self>;
}

impl Scalar for bool {
    const EXPECTED: &str = "`true` or `false`";

    fn from_yaml(value: Yaml) -> Option<Self> {
        value.boolean()
    }
}

impl Scalar for u32 {
    const EXPECTED: &str = "a number from 0 to 4294967295";

    fn from_yaml(value: Yaml) -> Option<Self> {
        value.integer()?.try_into().ok()
    }
}

impl Scalar for i32 {
    const EXPECTED: &str = "a 32-bit number";

    fn from_yaml(value: Yaml) -> Option<Self> {
        value.integer()?.try_into().ok()
    }
}

impl Scalar for PhysReg {
    const EXPECTED: &str = "a physical register";

    fn from_yaml(value: Yaml) -> Option<Self> {
        PhysReg::named(value.unquoted().strip_prefix('$')?)
    }
}

impl<T: Scalar> Scalar for Option<T> {
    const EXPECTED: &str = T::EXPECTED;

    fn from_yaml(value: Yaml) -> Option<Self> {
        T::from_yaml(value).map(Some)
    }
}

pub(super) fn scalar<T: Scalar>(value: Yaml<'_>) -> Fallible<'_, T> {
    let parsed = T::from_yaml(value).filter(|_| value.is_scalar());
    parsed.ok_or_else(|| failure(value.token(), format!("expected {}", T::EXPECTED)))
}

pub(super) fn store<'s, T: Scalar>(field: &mut T, value: Yaml<'s>) -> Fallible<'s, ()> {
    scalar(value).map(|value| *field = value)
}

/// For a key that llc reads and mirlane does not.
pub(super) fn check<T: Scalar>(value: Yaml<'_>) -> Fallible<'_, ()> {
    scalar::<T>(value).map(drop)
}

pub(super) fn require_closed(value: Yaml<'_>) -> Fallible<'_, ()> {
    if value.is_closed() {
        Ok(())
    } else {
        Err(failure(value.token(), "this bracket does not close where its value ends"))
    }
}

pub(super) fn read_mapping<'s, T>(target: &mut T, mapping: Yaml<'s>, fields: &[Field<T>]) -> Fallible<'s, ()> {
    require_closed(mapping)?;
    read_entries(target, mapping.entries(), fields)
}

pub(super) fn read_entries<'s, T>(
    target: &mut T,
    entries: impl Iterator<Item = Result<(&'s str, Yaml<'s>), &'s str>>,
    fields: &[Field<T>],
) -> Fallible<'s, ()> {
    for_each_entry(entries, fields, |&(key, _)| key, |(_, read), value| read(target, value))
}

/// Calls `read` for each entry whose key is that of one of the `known` rows.
pub(super) fn for_each_entry<'s, Row>(
    entries: impl Iterator<Item = Result<(&'s str, Yaml<'s>), &'s str>>,
    known: &[Row],
    key_of: impl Fn(&Row) -> &'static str,
    mut read: impl FnMut(&Row, Yaml<'s>) -> Fallible<'s, ()>,
) -> Fallible<'s, ()> {
    let mut seen = FxHashSet::with_capacity_and_hasher(3 * known.len(), Default::default());
    for entry in entries {
        let (key, value) = entry.map_err(|text| failure(text, "expected a key and a colon"))?;
        if !seen.insert(key) {
            let hint = if key == "name" { "; is a `---` line missing before this function?" } else { "" };
            return Err(failure(key, format!("a second `{key}:`{hint}")));
        }
        match known.iter().find(|row| key_of(row) == key) {
            Some(row) => read(row, value)?,
            None => check_unknown_key(key, known.iter().map(&key_of))?,
        }
    }
    Ok(())
}

/// Refuses a line of code that has lost its indentation, and a misspelling of one of the `known` keys.
fn check_unknown_key<'s>(key: &'s str, mut known: impl Iterator<Item = &'static str>) -> Fallible<'s, ()> {
    if key.is_empty() || !register_name(key).0.is_empty() || key.starts_with('$') {
        return Err(failure(key, "expected a YAML key; the lines of a body are indented"));
    }
    let is_close = |name: &&str| {
        // One typo leaves the first or the last third of a name as it was, which is cheaper to test than the distance.
        let shares_an_end = |third| key.starts_with(&name[..third]) || key.ends_with(&name[name.len() - third..]);
        name.len().abs_diff(key.len()) <= 1 && shares_an_end(name.len() / 3) && strsim::osa_distance(name, key) == 1
    };
    known.find(is_close).map_or(Ok(()), |meant| Err(unknown("key", key, Some(meant))))
}
