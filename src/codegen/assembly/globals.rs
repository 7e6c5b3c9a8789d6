//! Prints global variables, aliases, and the lists of constructors and destructors.
//!
//! A global with local linkage is left out if nothing refers to it.

use std::collections::VecDeque;
use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::listing::Listing;
use super::section::{NamedSection, SectionAccess, code_section};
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
    let compiled = FxHashSet::from_iter(listings.iter().map(|listing| listing.name.as_str()));
    let mut seen = compiled.clone();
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
            let section = section_of(global).map_err(|problem| user.refuse(problem))?;
            require_relocatable(module, &compiled, user, name, chunks)?;
            put!(out, "{section}");
            define(out, user, &symbol, variable, chunks)?;
            pending.extend(chunks.iter().flat_map(globals_named).map(|name| (user, name)));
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

fn globals_named<'s>(chunk: &Chunk<'s>) -> Vec<&'s str> {
    match chunk.content {
        Content::Bytes(_) => Vec::new(),
        Content::Address { global, .. } => vec![global],
        Content::Distance { to, from, .. } => vec![to, from],
    }
}

/// The directive that enters the section of a function or a variable that the module defines.
fn section_of(global: &Global) -> Result<String, String> {
    let Some(variable) = &global.variable else { return code_section(global.section) };
    let chunks = variable.initializer.as_deref().unwrap_or_default();
    // A constant that holds an address must be writable, because the loader fills the address in.
    let is_written =
        !variable.is_constant || chunks.iter().any(|chunk| matches!(chunk.content, Content::Address { .. }));
    let is_zero = |chunk: &Chunk| matches!(&chunk.content, Content::Bytes(run) if run.iter().all(|&byte| byte == 0));
    Ok(match global.section {
        Some(name) if is_written => NamedSection::new(name, SectionAccess::Write)?.to_string(),
        Some(name) => NamedSection::new(name, SectionAccess::Read)?.to_string(),
        None if !is_written => "\t.section .rodata,\"a\",@progbits".into(),
        None if variable.is_constant => "\t.section .data.rel.ro,\"aw\",@progbits".into(),
        None if chunks.iter().all(is_zero) => "\t.section .bss,\"aw\",@nobits".into(),
        None => "\t.section .data,\"aw\",@progbits".into(),
    })
}

/// Refuses a distance in the initializer of `owner` that ELF cannot express. Either both ends must be in one section, or
/// it must start in the section of `owner`, which makes it a PC-relative relocation of 32 or 64 bits.
fn require_relocatable(
    module: &IrModule,
    compiled: &FxHashSet<&str>,
    user: User,
    owner: &str,
    chunks: &[Chunk],
) -> Result<(), Diagnostic> {
    let section = |name: &str| {
        let global = module.global(name).ok()??;
        let has_data = global.variable.as_ref().is_some_and(|variable| variable.initializer.is_some());
        section_of(global).ok().filter(|_| has_data && !is_in_lds(global) || compiled.contains(name))
    };
    for chunk in chunks {
        let Content::Distance { to, from, size, .. } = chunk.content else { continue };
        let start = section(from);
        if start.is_none() || start != section(to) && (start != section(owner) || size < 4) {
            return Err(user.refuse(format!("no relocation gives `@{owner}` the distance from `@{from}` to `@{to}`")));
        }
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
            Content::Distance { to, from, addend, size } => {
                put!(out, "\t.{} {}-{}{addend:+}", data_directive(*size), user.symbol(to)?, user.symbol(from)?);
            }
        }
        written = chunk.offset + chunk.content.size();
    }
    zeros(out, variable.size - written);
    put!(out, "\t.size {symbol}, {}", variable.size);
    Ok(())
}

fn data_directive(bytes: u64) -> &'static str {
    match bytes {
        1 => "byte",
        2 => "short",
        4 => "long",
        _ => "quad",
    }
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
