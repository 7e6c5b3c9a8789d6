//! The addresses and contents of globals.
//!
//! A global's address is a hash of its name, so it is the same in BEFORE and AFTER.

use std::hash::BuildHasher;

use compact_str::CompactString;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::address::PAGE_BYTES;
use super::memory::Page;
use crate::llvm_ir::{Content, Global, IrModule, Variable, address_space};
use crate::semantics::Word;
use crate::source::Diagnostic;

/// The result of every `S_GETPC_B64`. Instructions have no addresses here, so PC-relative relocations are all relative
/// to this. It has 48 bits, like RDNA4's, whose code extends the sign itself.
pub(super) const PROGRAM_COUNTER: u64 = 0x3000_0000_0000;

/// Each global has 4 GiB to itself, with its entry in the global offset table at the end.
const FIRST_ADDRESS: u64 = 0x4000_0000_0000_0000;
const TABLE_ENTRY: u64 = 0xffff_ff00;

/// The globals of an [`IrModule`] without its lifetime, which cannot be shortened.
pub(super) trait Symbols: Sync {
    fn global(&self, name: &str) -> Result<Option<&Global<'_>>, Diagnostic>;
}

impl Symbols for IrModule<'_> {
    fn global(&self, name: &str) -> Result<Option<&Global<'_>>, Diagnostic> {
        IrModule::global(self, name)
    }
}

#[derive(Default, PartialEq)]
struct Contents {
    size: u64,
    is_constant: bool,
    /// The initializer, as bytes at ascending offsets with zeros between them. `None` if another module defines the
    /// variable.
    chunks: Option<Vec<(u64, Vec<u8>)>>,
}

pub(super) struct Globals {
    by_address: FxHashMap<u64, Contents>,
    /// A worklist of the referenced names that are not variables, and so may be functions to decode.
    functions: Vec<(CompactString, u64)>,
    /// The size of the LDS that the kernel declares. Dynamic LDS follows it.
    pub lds_bytes: u64,
    /// The start of dynamic LDS, aligned for the LDS variables seen so far.
    pub dynamic_lds_start: u64,
}

impl Globals {
    pub fn new(lds_bytes: u64) -> Self {
        Self { by_address: FxHashMap::default(), functions: Vec::new(), lds_bytes, dynamic_lds_start: lds_bytes }
    }

    /// The address of `@name`, or of its table entry. `None` if its definition cannot be read.
    pub fn address(&mut self, ir: &dyn Symbols, name: &str, table_entry: bool) -> Option<u64> {
        let (name, addend) = ir.global(name).ok()?.and_then(|global| global.aliasee).unwrap_or((name, 0));
        if table_entry && addend != 0 {
            return None;
        }
        let variable = |name| match ir.global(name).ok()? {
            Some(global) if global.aliasee.is_some() => None,
            global => Some(global.and_then(|global| global.variable.as_ref())),
        };
        if let Some(lds) = variable(name)?.filter(|variable| variable.address_space == address_space::LDS) {
            let address = lds.absolute_address.unwrap_or(self.lds_bytes.next_multiple_of(lds.align));
            self.dynamic_lds_start = self.dynamic_lds_start.max(address.min(u32::MAX.into()));
            return Some(address.wrapping_add_signed(addend));
        }
        let mut pending = vec![name];
        while let Some(name) = pending.pop() {
            if self.by_address.contains_key(&address_of(name)) {
                continue;
            }
            let contents = variable(name)?.map(|variable| contents(variable, &mut pending));
            if contents.is_none() {
                self.functions.push((name.into(), address_of(name)));
            }
            self.by_address.insert(address_of(name), contents.unwrap_or_default());
        }
        Some(address_of(name).wrapping_add_signed(addend) + if table_entry { TABLE_ENTRY } else { 0 })
    }

    /// Whether `address` lies within a variable, or is its entry in the table.
    pub fn contains(&self, address: u64) -> bool {
        let offset = address & u64::from(u32::MAX);
        self.by_address.get(&(address - offset)).is_some_and(|contents| offset < contents.size || offset == TABLE_ENTRY)
    }

    /// Whether each global that both know has the same definition in both.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.by_address.iter().all(|(address, own)| other.by_address.get(address).is_none_or(|theirs| own == theirs))
    }

    pub fn next_function(&mut self) -> Option<(CompactString, u64)> {
        self.functions.pop()
    }

    /// Maps the globals that lie in the page at `start`. With `constants_only` it skips mutable variables, so that the
    /// validator can generate their contents.
    pub fn map(&self, page: &mut Page, start: u64, constants_only: bool) {
        let base = start >> 32 << 32;
        let Some(Contents { size, is_constant, chunks }) = self.by_address.get(&base) else { return };
        page.map(start, base + TABLE_ENTRY, 8, false, |at| Word::defined(base >> (8 * at)));
        match chunks {
            Some(chunks) if *is_constant || !constants_only => {
                page.map(start, base, *size, false, |_| Word::ZERO);
                let within = start - base;
                let first = chunks.partition_point(|(offset, _)| *offset <= within).saturating_sub(1);
                let end = (within + PAGE_BYTES).min(*size);
                for (offset, bytes) in chunks[first..].iter().take_while(|(offset, _)| *offset < end) {
                    let len = (bytes.len() as u64).min(size - offset);
                    page.map(start, base + offset, len, false, |at| Word::defined(bytes[at as usize].into()));
                }
            }
            None if !constants_only => page.map(start, base, *size, false, |_| Word::UNDEFINED),
            _ => {}
        }
    }
}

fn address_of(name: &str) -> u64 {
    FIRST_ADDRESS | FxBuildHasher.hash_one(name) >> 34 << 32
}

/// Adds the globals that the initializer points at to `referenced`.
fn contents<'s>(variable: &Variable<'s>, referenced: &mut Vec<&'s str>) -> Contents {
    let mut bytes = |content: &Content<'s>| match *content {
        Content::Bytes(ref bytes) => bytes.clone(),
        Content::Address { global, addend } => {
            referenced.push(global);
            address_of(global).wrapping_add_signed(addend).to_le_bytes().into()
        }
        Content::Distance { to, from, addend, size } => {
            referenced.extend([to, from]);
            let distance = address_of(to).wrapping_sub(address_of(from)).wrapping_add_signed(addend);
            distance.to_le_bytes()[..size as usize].into()
        }
    };
    let chunks = variable.initializer.as_ref();
    let chunks = chunks.map(|chunks| chunks.iter().map(|chunk| (chunk.offset, bytes(&chunk.content))).collect());
    let is_constant = variable.is_constant && !variable.is_externally_initialized;
    Contents { size: variable.size.min(TABLE_ENTRY), is_constant, chunks }
}
