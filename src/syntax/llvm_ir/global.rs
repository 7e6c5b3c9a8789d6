//! Global variables, and the linkage of functions.

use nom::Parser;
use nom::combinator::opt;

use super::lexical::{address_space, alignment, mark, name, parenthesised, string, word};
use super::{Chunk, IrModule, Metadata};
use crate::syntax::token::{Parse, expect, failure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Linkage {
    External,
    /// `weak`, `linkonce` and their kin: the linker may choose another definition, or find none.
    Weak,
    /// `internal` or `private`.
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Visibility {
    Default,
    Hidden,
    Protected,
}

#[derive(Clone, Debug)]
pub(crate) struct Global<'s> {
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// `None` for a function.
    pub variable: Option<Variable<'s>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Variable<'s> {
    pub address_space: u32,
    pub is_constant: bool,
    pub size: u64,
    pub align: u64,
    /// In order of offset; the bytes between chunks are zero. `None` if another module defines the variable.
    pub initializer: Option<Vec<Chunk<'s>>>,
    /// The address that LLVM's lowering of LDS has chosen.
    pub absolute_address: Option<u64>,
}

impl<'s> IrModule<'s> {
    /// What follows `@name =`, or a function's header.
    pub(super) fn parse_global(&self, mut input: &'s str) -> Parse<'s, Global<'s>> {
        let mut global = Global { linkage: Linkage::External, visibility: Visibility::Default, variable: None };
        let (mut is_function, mut is_declaration, mut space) = (false, false, 0);
        while let (rest, Some(word)) = opt(word).parse(input)? {
            match word {
                "define" | "declare" => is_function = true,
                "internal" | "private" => global.linkage = Linkage::Local,
                "weak" | "weak_odr" | "linkonce" | "linkonce_odr" | "common" | "available_externally" => {
                    global.linkage = Linkage::Weak;
                }
                "external" => is_declaration = true,
                "extern_weak" => (global.linkage, is_declaration) = (Linkage::Weak, true),
                "hidden" => global.visibility = Visibility::Hidden,
                "protected" => global.visibility = Visibility::Protected,
                "dso_local" | "dso_preemptable" => {}
                _ if is_function => break,
                "addrspace" => {
                    (input, space) = address_space(input)?;
                    continue;
                }
                "global" | "constant" => {
                    let (rest, variable) = self.variable(rest, is_declaration)?;
                    global.variable =
                        Some(Variable { address_space: space, is_constant: word == "constant", ..variable });
                    return Ok((rest, global));
                }
                "alias" | "ifunc" | "thread_local" => return Err(failure(word, format!("`{word}` is not supported"))),
                _ => {}
            }
            input = rest;
        }
        if is_function { Ok((input, global)) } else { Err(failure(input, "expected `global` or `constant`")) }
    }

    /// `[4 x i8] c"text", align 4, !absolute_symbol !0`
    fn variable(&self, input: &'s str, is_declaration: bool) -> Parse<'s, Variable<'s>> {
        let (mut rest, ty) = expect("a type", |input| self.parse_type(input))(input)?;
        // Unless `align` says otherwise, selection counts on the alignment that LLVM would prefer.
        let (size, align) = (ty.size, ty.align.max(if ty.size > 16 { 16 } else { 8 }));
        let mut variable =
            Variable { address_space: 0, is_constant: false, size, align, initializer: None, absolute_address: None };
        if !is_declaration {
            let mut chunks = Vec::new();
            (rest, ()) = self.parse_constant(rest, &ty, &mut chunks)?;
            variable.initializer = Some(chunks);
        }
        while let (after, Some(_)) = opt(mark(',')).parse(rest)? {
            let attachment = (|input| name('!', input), |input| name('!', input));
            if let (after, Some((kind, node))) = opt(attachment).parse(after)? {
                if kind == "absolute_symbol" {
                    variable.absolute_address = self.node(node).first().and_then(Metadata::natural);
                }
                rest = after;
                continue;
            }
            rest = match word(after)? {
                (after, "align") => alignment.map(|bytes| variable.align = bytes).parse(after)?.0,
                (after, _) => opt(string.or(parenthesised)).parse(after)?.0,
            };
        }
        Ok((rest, variable))
    }
}
