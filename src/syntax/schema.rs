//! Checks the YAML that other modules read on demand, so that they may take a missing value for a default.

use std::sync::RwLock;

use compact_str::CompactString;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::Yaml;
use crate::source::token::{SyntaxError, failure, register_name, unknown};
use crate::target::PhysReg;

type Checked<'s> = Result<(), nom::Err<SyntaxError<'s>>>;

#[derive(Clone, Copy)]
enum Shape {
    /// Parsed elsewhere, or passed through unread.
    Any,
    Boolean,
    Integer,
    /// From 0 to 2^32 - 1.
    Natural,
    Register,
    /// Keys that are not listed have the second shape.
    Mapping(&'static [(&'static str, Shape)], &'static Shape),
    /// A sequence of mappings, each with an `id` of its own.
    Objects(&'static Shape),
}

use Shape::*;

const OBJECT: Shape = Mapping(&[("id", Natural), ("offset", Integer), ("size", Natural), ("alignment", Natural)], &Any);

const ARGUMENT: Shape = Mapping(&[("reg", Register), ("mask", Natural), ("offset", Natural)], &Any);

const FUNCTION_INFO: Shape = Mapping(
    &[
        ("explicitKernArgSize", Natural),
        ("maxKernArgAlign", Natural),
        ("ldsSize", Natural),
        ("gdsSize", Natural),
        ("isEntryFunction", Boolean),
        ("bytesInStackArgArea", Natural),
        ("stackPtrOffsetReg", Register),
        ("frameOffsetReg", Register),
        ("argumentInfo", Mapping(&[], &ARGUMENT)),
        ("mode", Mapping(&[], &Boolean)),
        ("highBitsOf32BitAddress", Natural),
    ],
    &Any,
);

const FUNCTION: Shape = Mapping(
    &[
        ("name", Any),
        ("legalized", Boolean),
        ("selected", Boolean),
        ("tracksRegLiveness", Boolean),
        ("noPhis", Boolean),
        ("isSSA", Boolean),
        ("noVRegs", Boolean),
        ("registers", Any),
        ("liveins", Any),
        ("frameInfo", Mapping(&[("stackSize", Natural), ("maxAlignment", Natural), ("hasCalls", Boolean)], &Any)),
        ("fixedStack", Objects(&OBJECT)),
        ("stack", Objects(&OBJECT)),
        ("machineFunctionInfo", FUNCTION_INFO),
        ("body", Any),
    ],
    &Any,
);

/// Checks the functions of one file.
#[derive(Default)]
pub(super) struct Schema {
    /// llc gives most functions the same long sections, and each of those is checked once. Its text gives its key.
    sound: RwLock<FxHashMap<Box<str>, CompactString>>,
}

impl Schema {
    /// `entries` are those of a function's document.
    pub fn check<'s>(&self, entries: &[(&'s str, Yaml<'s>)]) -> Checked<'s> {
        check_entries(entries.iter().copied().map(Ok), FUNCTION, |key, value, shape| match shape {
            Mapping(..) => self.check_section(key, value, shape),
            _ => check_value(value, shape),
        })
    }

    fn check_section<'s>(&self, key: &'s str, value: Yaml<'s>, shape: Shape) -> Checked<'s> {
        if !self.sound.read().is_ok_and(|sound| sound.get(value.raw()).is_some_and(|known| known == key)) {
            check_value(value, shape)?;
            _ = self.sound.write().map(|mut sound| sound.insert(value.raw().into(), key.into()));
        }
        Ok(())
    }
}

pub(super) fn require_closed(value: Yaml<'_>) -> Checked<'_> {
    if value.is_closed() {
        Ok(())
    } else {
        Err(failure(value.token(), "this bracket does not close where its value ends"))
    }
}

/// Recursion follows the shape, not the input.
fn check_value(value: Yaml<'_>, shape: Shape) -> Checked<'_> {
    let scalar = |is_valid: bool, what| {
        if is_valid && value.is_scalar() { Ok(()) } else { Err(failure(value.token(), format!("expected {what}"))) }
    };
    match shape {
        Any => Ok(()),
        Boolean => scalar(value.boolean().is_some(), "`true` or `false`"),
        Integer => scalar(value.integer().is_some_and(|number| i32::try_from(number).is_ok()), "a 32-bit number"),
        Natural => {
            scalar(value.integer().is_some_and(|number| u32::try_from(number).is_ok()), "a number from 0 to 4294967295")
        }
        Register => {
            scalar(value.unquoted().strip_prefix('$').and_then(PhysReg::named).is_some(), "a physical register")
        }
        Mapping(..) => {
            require_closed(value)?;
            check_entries(value.entries(), shape, |_, value, shape| check_value(value, shape))
        }
        Objects(object) => {
            require_closed(value)?;
            let mut ids = FxHashSet::default();
            value.items().try_for_each(|item| {
                check_value(item, *object)?;
                let id = item.get("id").ok_or_else(|| failure(item.token(), "expected `id:`"))?;
                if ids.insert(id.integer()) { Ok(()) } else { Err(failure(id.token(), "a second object with this id")) }
            })
        }
    }
}

fn check_entries<'s>(
    entries: impl Iterator<Item = Result<(&'s str, Yaml<'s>), &'s str>>,
    shape: Shape,
    check: impl Fn(&'s str, Yaml<'s>, Shape) -> Checked<'s>,
) -> Checked<'s> {
    let Mapping(known, others) = shape else { return Ok(()) };
    let mut seen = FxHashSet::with_capacity_and_hasher(48, Default::default());
    for entry in entries {
        let (key, value) = entry.map_err(|text| failure(text, "expected a key and a colon"))?;
        if !seen.insert(key) {
            let hint = if key == "name" { "; is a `---` line missing before this function?" } else { "" };
            return Err(failure(key, format!("a second `{key}:`{hint}")));
        }
        match known.iter().find(|row| row.0 == key) {
            Some(&(_, shape)) => check(key, value, shape)?,
            None => check_unlisted(key, known).and_then(|()| check(key, value, *others))?,
        }
    }
    Ok(())
}

/// Other releases of LLVM have other keys, so only code that lost its indentation and slips of the pen are refused.
fn check_unlisted<'s>(key: &'s str, known: &'static [(&'static str, Shape)]) -> Checked<'s> {
    if key.is_empty() || !register_name(key).0.is_empty() || key.starts_with('$') {
        return Err(failure(key, "expected a YAML key; the lines of a body are indented"));
    }
    let is_close = |name: &&str| {
        // One slip leaves the first or the last third of a name as it was.
        let shares_an_end = |third| key.starts_with(&name[..third]) || key.ends_with(&name[name.len() - third..]);
        name.len().abs_diff(key.len()) <= 1 && shares_an_end(name.len() / 3) && strsim::osa_distance(name, key) == 1
    };
    match known.iter().map(|row| row.0).find(is_close) {
        Some(meant) => Err(unknown("key", key, Some(meant))),
        None => Ok(()),
    }
}
