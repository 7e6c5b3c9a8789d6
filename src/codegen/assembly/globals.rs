//! The globals that the code refers to, and those that they refer to in turn.

use std::collections::VecDeque;
use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::symbol::{Symbol, unspellable};
use super::{Listing, put};
use crate::source::Diagnostic;
use crate::syntax::llvm_ir::{Chunk, Content, IrModule, Linkage, Variable, address_space};

pub(super) fn print(out: &mut String, module: &IrModule, listings: &[Listing]) -> Result<(), Diagnostic> {
    let mut seen = FxHashSet::from_iter(listings.iter().map(|listing| listing.name.as_str()));
    let named = listings.iter().flat_map(|user| user.globals.iter().map(move |name| (user, name.as_str())));
    let mut pending = VecDeque::from_iter(named);
    while let Some((user, name)) = pending.pop_front() {
        if !seen.insert(name) {
            continue;
        }
        let refuse = |problem| user.refuse(format!("this refers to `@{name}`, {problem}"));
        let (symbol, global) = (symbol_for(user, name)?, module.global(name)?);
        let variable = global.and_then(|global| global.variable.as_ref());
        if variable.is_some_and(|variable| matches!(variable.address_space, address_space::LDS | address_space::GDS)) {
            return Err(refuse("which has no address in LDS"));
        }
        let definition = variable.and_then(|variable| Some((variable, variable.initializer.as_deref()?)));
        symbol.declare(out, global, definition.is_some());
        match definition {
            Some((variable, chunks)) => {
                define(out, user, &symbol, variable, chunks)?;
                pending.extend(chunks.iter().filter_map(address).map(|(name, _)| (user, name)));
            }
            None if global.is_some_and(|global| global.linkage == Linkage::Local) => {
                return Err(refuse("a local function that is not being compiled"));
            }
            None => {}
        }
    }
    Ok(())
}

fn symbol_for(user: &Listing, name: &str) -> Result<Symbol, Diagnostic> {
    Symbol::of_global(name).ok_or_else(|| user.refuse(unspellable(name)))
}

fn address<'s>(chunk: &Chunk<'s>) -> Option<(&'s str, i64)> {
    match chunk.content {
        Content::Address { global, addend } => Some((global, addend)),
        Content::Bytes(_) => None,
    }
}

fn define(
    out: &mut String,
    user: &Listing,
    symbol: &Symbol,
    variable: &Variable,
    chunks: &[Chunk],
) -> Result<(), Diagnostic> {
    let section = match variable.is_constant {
        true if chunks.iter().any(|chunk| address(chunk).is_some()) => ".data.rel.ro,\"aw\",@progbits",
        true => ".rodata,\"a\",@progbits",
        false if chunks.is_empty() => ".bss,\"aw\",@nobits",
        false => ".data,\"aw\",@progbits",
    };
    put!(out, "\t.section {section}\n\t.p2align {}\n\t.type {symbol},@object\n{symbol}:", variable.align.ilog2());
    let mut written = 0;
    for chunk in chunks {
        zeros(out, chunk.offset - written);
        match &chunk.content {
            Content::Bytes(run) => bytes(out, run),
            Content::Address { global, addend } => put!(out, "\t.quad {}{addend:+}", symbol_for(user, global)?),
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
