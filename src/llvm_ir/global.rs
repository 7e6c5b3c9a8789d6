//! Global variables and aliases, and the linkage of functions.

use nom::Parser;
use nom::character::complete::one_of;
use nom::combinator::opt;

use super::lexical::{address_space, alignment, name, parenthesised, punctuation, string, word};
use super::{Chunk, IrModule, Metadata};
use crate::source::token::{Parse, balanced, expect, failure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Linkage {
    External,
    /// `weak`, `linkonce` and the like: the linker may choose another definition, or find none.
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
    /// With its escapes.
    pub section: Option<&'s str>,
    /// `None` for a function or an alias.
    pub variable: Option<Variable<'s>>,
    /// The global that an alias stands for, and the offset into it.
    pub aliasee: Option<(&'s str, i64)>,
    /// What `align` says of a function's code.
    pub code_align: Option<u64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Variable<'s> {
    pub address_space: u32,
    pub is_constant: bool,
    /// The host may write the variable before a launch, even a constant one.
    pub is_externally_initialized: bool,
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
        let mut global = Global {
            linkage: Linkage::External,
            visibility: Visibility::Default,
            section: None,
            variable: None,
            aliasee: None,
            code_align: None,
        };
        let (mut is_function, mut is_declaration, mut is_externally_initialized, mut space) = (false, false, false, 0);
        while let (rest, Some(word)) = opt(word).parse(input)? {
            match word {
                "define" | "declare" => is_function = true,
                "internal" | "private" => global.linkage = Linkage::Local,
                "weak" | "weak_odr" | "linkonce" | "linkonce_odr" | "common" | "available_externally" => {
                    global.linkage = Linkage::Weak;
                }
                "external" => is_declaration = true,
                "externally_initialized" => is_externally_initialized = true,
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
                    let (rest, (mut variable, section)) = self.variable(rest, is_declaration)?;
                    variable.address_space = space;
                    variable.is_constant = word == "constant";
                    variable.is_externally_initialized = is_externally_initialized;
                    return Ok((rest, Global { section, variable: Some(variable), ..global }));
                }
                "alias" => {
                    // The type may be a function's, which we cannot read and do not need.
                    let (rest, _) =
                        (|input| balanced(input, |rest| rest.starts_with(b",")), punctuation(',')).parse(rest)?;
                    let (rest, aliasee) = self.parse_aliasee(rest)?;
                    return Ok((rest, Global { aliasee: Some(aliasee), ..global }));
                }
                "ifunc" | "thread_local" => return Err(failure(word, format!("`{word}` is not supported"))),
                _ => {}
            }
            input = rest;
        }
        if !is_function {
            return Err(failure(input, "expected `global` or `constant`"));
        }
        let (rest, ()) = place_function(input, &mut global)?;
        Ok((rest, global))
    }

    /// `[4 x i8] c"text", section "name", align 4, !absolute_symbol !0`: the variable and its section.
    fn variable(&self, input: &'s str, is_declaration: bool) -> Parse<'s, (Variable<'s>, Option<&'s str>)> {
        let (mut rest, ty) = expect("a type", |input| self.parse_type(input))(input)?;
        let (mut initializer, mut section, mut align, mut absolute_address) = (None, None, None, None);
        if !is_declaration {
            (rest, ()) = self.parse_constant(rest, &ty, initializer.insert(Vec::new()))?;
        }
        while let (after, Some(_)) = opt(punctuation(',')).parse(rest)? {
            let attachment = (|input| name('!', input), |input| name('!', input));
            if let (after, Some((kind, node))) = opt(attachment).parse(after)? {
                if kind == "absolute_symbol" {
                    absolute_address = self.only_address(node);
                }
                rest = after;
                continue;
            }
            rest = match word(after)? {
                (after, "align") => alignment.map(|bytes| align = Some(bytes)).parse(after)?.0,
                (after, "section") => string.map(|name| section = Some(name)).parse(after)?.0,
                (after, _) => opt(string.or(parenthesised)).parse(after)?.0,
            };
        }
        // Unless `align` says otherwise, selection counts on the alignment that LLVM would prefer. Scalars that share
        // a section may be read as an array, so they get no more than that.
        let is_packed = section.is_some() && ty.kind.bits().is_some();
        let preferred = if ty.size > 16 {
            16
        } else if is_packed {
            1
        } else {
            8
        };
        let variable = Variable {
            address_space: 0,
            is_constant: false,
            is_externally_initialized: false,
            size: ty.size,
            align: align.unwrap_or(ty.align.max(preferred)),
            initializer,
            absolute_address,
        };
        Ok((rest, (variable, section)))
    }

    /// The address that LLVM has chosen for `@variable`. This skips the initializer, which may be what is asking.
    pub(super) fn absolute_address(&self, variable: &str) -> Option<u64> {
        let line = self.statement(&self.index().globals, variable)?.lines().next()?;
        self.only_address(name('!', line.rsplit_once("!absolute_symbol")?.1).ok()?.1)
    }

    /// The address in the range `!node`, if it holds just one.
    fn only_address(&self, node: &str) -> Option<u64> {
        let [start, end] = <[Metadata; 2]>::try_from(self.node(node)).ok()?.map(|bound| bound.natural());
        start.filter(|start| Some(start + 1) == end)
    }
}

/// Reads `section` and `align`, which follow the parameters in a function's header.
fn place_function<'s>(header: &'s str, global: &mut Global<'s>) -> Parse<'s, ()> {
    let line = header.lines().next().unwrap_or(header);
    let named = line.find('@').map(|at| (|input| name('@', input), parenthesised).parse(&line[at..]));
    let Some(Ok((mut rest, _))) = named else { return Ok((header, ())) };
    loop {
        rest = match word(rest) {
            Ok((after, "align")) => alignment.map(|bytes| global.code_align = Some(bytes)).parse(after)?.0,
            Ok((after, "section")) => string.map(|name| global.section = Some(name)).parse(after)?.0,
            Ok((after, _)) => after,
            Err(_) => match string.or(parenthesised).map(drop).or(one_of(" #=").map(drop)).parse(rest) {
                Ok((after, ())) => after,
                Err(_) => return Ok((rest, ())),
            },
        };
    }
}
