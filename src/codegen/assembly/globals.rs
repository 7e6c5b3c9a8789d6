//! Prints global variables, aliases, and the lists of constructors and destructors.
//!
//! A global with local linkage is left out if nothing refers to it.

use std::collections::VecDeque;
use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::listing::Listing;
use super::section::{NamedSection, SectionAccess};
use super::symbol::{Symbol, unspellable};
use super::system::System;
use super::text::put;
use crate::llvm_ir::{Chunk, Content, Global, IrModule, Linkage, Variable, address_space};
use crate::source::Diagnostic;

/// Which of its module's globals a code object holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// Every global that the host may look up, and the constructors.
    Module,
    /// Only the globals that the compiled functions refer to.
    Functions,
}

/// The reason why a global is in the code object. Errors about the global point there.
#[derive(Clone, Copy)]
enum User<'l, 's> {
    Function(&'l Listing),
    /// The module itself keeps this global.
    Module(&'l IrModule<'s>, &'l str),
}

impl User<'_, '_> {
    fn refuse(self, message: String) -> Diagnostic {
        match self {
            Self::Function(listing) => listing.refuse(message),
            Self::Module(module, name) => module.refuse_global(name, message),
        }
    }

    fn symbol(self, name: &str) -> Result<Symbol, Diagnostic> {
        Symbol::of_global(name).ok_or_else(|| self.refuse(unspellable(name)))
    }
}

pub(super) fn print(
    out: &mut String,
    module: &IrModule,
    system: System,
    listings: &[Listing],
    scope: Scope,
) -> Result<(), Diagnostic> {
    let mut seen = FxHashSet::from_iter(listings.iter().map(|listing| listing.name.as_str()));
    let named =
        listings.iter().flat_map(|user| user.globals.iter().map(move |name| (User::Function(user), name.as_str())));
    let mut pending = VecDeque::from_iter(named);
    if scope == Scope::Module {
        for name in module.retained_globals()? {
            if !module.global(name)?.is_some_and(is_in_lds) {
                pending.push_back((User::Module(module, name), name));
            }
        }
        for (list, section) in [("llvm.global_ctors", "init_array"), ("llvm.global_dtors", "fini_array")] {
            for entry in module.constructors(list)? {
                let user = User::Module(module, list);
                constructor(out, section, entry.priority, &user.symbol(entry.function)?);
                pending.push_back((user, entry.function));
            }
        }
    }
    while let Some((user, name)) = pending.pop_front() {
        if !seen.insert(name) {
            continue;
        }
        let refuse = |problem| user.refuse(format!("this refers to `@{name}`, {problem}"));
        let symbol = user.symbol(name)?;
        let Some(global) = module.global(name)? else { continue };
        if let Some(variable) = global.variable.as_ref().filter(|_| is_in_lds(global)) {
            // Elsewhere llc leaves some LDS variables for the linker to place.
            if matches!(system, System::Hsa | System::Pal) {
                return Err(refuse("which has no address in LDS"));
            }
            symbol.declare(out, Some(global), true);
            put!(out, "\t.amdgpu_lds {symbol}, {}, {}", variable.size, variable.align);
            continue;
        }
        let definition =
            global.variable.as_ref().and_then(|variable| Some((variable, variable.initializer.as_deref()?)));
        symbol.declare(out, Some(global), definition.is_some() || global.aliasee.is_some());
        if let Some((variable, chunks)) = definition {
            enter_section(out, global.section, variable, chunks).map_err(|problem| user.refuse(problem))?;
            define(out, user, &symbol, variable, chunks)?;
            pending.extend(chunks.iter().filter_map(address).map(|(name, _)| (user, name)));
        } else if let Some((aliasee, addend)) = global.aliasee {
            put!(out, "\t.set {symbol}, {}{addend:+}", user.symbol(aliasee)?);
            pending.push_back((user, aliasee));
        } else if global.linkage == Linkage::Local {
            return Err(refuse("a local function that is not being compiled"));
        }
    }
    Ok(())
}

fn is_in_lds(global: &Global) -> bool {
    let space = global.variable.as_ref().map(|variable| variable.address_space);
    matches!(space, Some(address_space::LDS | address_space::GDS))
}

/// The linker sorts the entries by the priority in their section's name, and the `init` or `fini` kernel calls them.
fn constructor(out: &mut String, section: &str, priority: u32, function: &Symbol) {
    const DEFAULT_PRIORITY: u32 = 65535;
    let suffix = if priority >= DEFAULT_PRIORITY { String::new() } else { format!(".{priority}") };
    put!(out, "\t.section .{section}{suffix},\"aw\",@{section}\n\t.p2align 3\n\t.quad {function}");
}

fn address<'s>(chunk: &Chunk<'s>) -> Option<(&'s str, i64)> {
    match chunk.content {
        Content::Address { global, addend } => Some((global, addend)),
        Content::Bytes(_) => None,
    }
}

fn enter_section(out: &mut String, name: Option<&str>, variable: &Variable, chunks: &[Chunk]) -> Result<(), String> {
    // A constant that holds an address must be writable, because the loader fills the address in.
    let is_written = !variable.is_constant || chunks.iter().any(|chunk| address(chunk).is_some());
    let is_zero = |chunk: &Chunk| matches!(&chunk.content, Content::Bytes(run) if run.iter().all(|&byte| byte == 0));
    match name {
        Some(name) => put!(
            out,
            "{}",
            NamedSection::new(name, if is_written { SectionAccess::Write } else { SectionAccess::Read })?
        ),
        None if !is_written => put!(out, "\t.section .rodata,\"a\",@progbits"),
        None if variable.is_constant => put!(out, "\t.section .data.rel.ro,\"aw\",@progbits"),
        None if chunks.iter().all(is_zero) => put!(out, "\t.section .bss,\"aw\",@nobits"),
        None => put!(out, "\t.section .data,\"aw\",@progbits"),
    }
    Ok(())
}

fn define(
    out: &mut String,
    user: User,
    symbol: &Symbol,
    variable: &Variable,
    chunks: &[Chunk],
) -> Result<(), Diagnostic> {
    put!(out, "\t.p2align {}\n\t.type {symbol},@object\n{symbol}:", variable.align.ilog2());
    let mut written = 0;
    for chunk in chunks {
        zeros(out, chunk.offset - written);
        match &chunk.content {
            Content::Bytes(run) => bytes(out, run),
            Content::Address { global, addend } => put!(out, "\t.quad {}{addend:+}", user.symbol(global)?),
        }
        written = chunk.offset + chunk.content.size();
    }
    zeros(out, variable.size - written);
    put!(out, "\t.size {symbol}, {}", variable.size);
    Ok(())
}

fn zeros(out: &mut String, count: u64) {
    if count > 0 {
        put!(out, "\t.zero {count}");
    }
}

fn bytes(out: &mut String, run: &[u8]) {
    for row in run.chunks(16) {
        for (index, byte) in row.iter().enumerate() {
            let _ = write!(out, "{}{byte:#04x}", if index == 0 { "\t.byte " } else { "," });
        }
        out.push('\n');
    }
}
