//! Validates the functions of two files against each other, by name.

use std::collections::VecDeque;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::reference::{Version, examine};
use super::verdict::{Evidence, Options, Verdict};
use crate::interp::{IrProgram, Subject};
use crate::ir::{Function, Module};
use crate::llvm_ir::{IrModule, unescape};
use crate::source::{Diagnostic, Kind};
use crate::syntax::IrFile;

pub(crate) struct FunctionVerdict {
    pub name: String,
    pub verdict: Verdict,
    pub evidence: Evidence,
}

/// One side of a comparison.
#[derive(Clone, Copy)]
pub(crate) enum File<'m> {
    Machine(&'m Module),
    Ir(&'m IrFile),
}

/// A function of a [`File`]. The name of one in IR has its escapes.
#[derive(Clone, Copy)]
enum Definition<'m> {
    Machine(&'m Module, &'m Function),
    Ir(&'m IrFile, &'m str),
}

impl<'m> File<'m> {
    fn definitions(self) -> Vec<(String, Definition<'m>)> {
        match self {
            Self::Machine(module) => {
                module.functions.iter().map(|func| (func.name.to_string(), Definition::Machine(module, func))).collect()
            }
            Self::Ir(file) => {
                let named = |name| (String::from_utf8_lossy(&unescape(name)).into_owned(), Definition::Ir(file, name));
                file.module().defined_functions().into_iter().map(named).collect()
            }
        }
    }

    pub fn function_names(self) -> Vec<String> {
        self.definitions().into_iter().map(|(name, _)| name).collect()
    }

    /// The IR that the file is, or embeds.
    fn ir(self) -> IrModule<'m> {
        match self {
            Self::Machine(module) => IrModule::new(&module.ir),
            Self::Ir(file) => file.module(),
        }
    }

    /// Decodes the function `@name` of `file` for the target that it would be compared on with this file's.
    pub fn decode_beside(self, file: &IrFile, name: &str) -> Result<IrProgram, Diagnostic> {
        let other = self.definitions().into_iter().find(|(own, _)| own.as_bytes() == unescape(name));
        decode(&file.module(), name, [Definition::Ir(file, name), other.map_or(Definition::Ir(file, name), |it| it.1)])
    }
}

/// Decodes `@name`, which is one of `pair`. Both run on one target. Machine code knows best which that is, and then IR
/// that llc has written its chip into.
fn decode(ir: &IrModule, name: &str, pair: [Definition; 2]) -> Result<IrProgram, Diagnostic> {
    let (target, triple) = match pair {
        [Definition::Machine(_, func), _] | [_, Definition::Machine(_, func)] => {
            (func.target, IrModule::of(func).triple())
        }
        [Definition::Ir(before, old), Definition::Ir(after, new)] => {
            match (before.target_of(old)?, after.target_of(new)?) {
                ((_, false), (target, true)) => (target, after.triple().or(before.triple())),
                ((target, _), _) => (target, before.triple().or(after.triple())),
            }
        }
    };
    IrProgram::decode(ir, name, target, triple)
}

/// A verdict on each function of either side, or on the `chosen` one, with BEFORE's first and in order.
///
/// `progress` is called with the total number of functions each time one is done.
pub(crate) fn validate_modules(
    files: [File; 2],
    chosen: Option<&str>,
    options: &Options,
    progress: impl Fn(usize) + Sync,
) -> Vec<FunctionVerdict> {
    let modules = files.map(File::ir);
    let pairs = pair_up(files, chosen);
    let judge = |(name, pair): &(String, [Option<Definition>; 2])| {
        let examined = match *pair {
            [Some(before), Some(after)] => examine_pair([before, after], &modules, options),
            [Some(only), None] => Err(missing(only, name, &modules[1])),
            [_, only] => Err(missing(only.expect("one side has the function"), name, &modules[0])),
        };
        progress(pairs.len());
        let (verdict, evidence) =
            examined.unwrap_or_else(|reason| (Verdict::Inconclusive(reason), Evidence::default()));
        FunctionVerdict { name: name.clone(), verdict, evidence }
    };
    pairs.par_iter().with_max_len(1).map(judge).collect()
}

fn examine_pair(
    pair: [Definition; 2],
    modules: &[IrModule; 2],
    options: &Options,
) -> Result<(Verdict, Evidence), Diagnostic> {
    let mut programs = [None, None];
    let [before, after] = programs.each_mut();
    let version = |side: usize, program| {
        Ok(match pair[side] {
            Definition::Machine(module, func) => {
                Subject::from(func).with_callees(&module.functions).with_ir(&modules[side]).into()
            }
            Definition::Ir(_, name) => Version::Ir(Option::insert(program, decode(&modules[side], name, pair)?)),
        })
    };
    Ok(examine(version(0, before)?, version(1, after)?, options))
}

fn missing(only: Definition, name: &str, other: &IrModule) -> Diagnostic {
    let message = format!("{} has no `{name}` to compare with", other.source().name());
    match only {
        Definition::Machine(_, func) => func.diagnostic(Kind::Unsupported, message),
        Definition::Ir(file, name) => match file.module().header(name) {
            Ok(Some(header)) => Diagnostic::unsupported(message).label(file.module().source(), header.span, ""),
            _ => Diagnostic::unsupported(message),
        },
    }
}

/// Each name with its definition on each side that has one.
fn pair_up<'m>(files: [File<'m>; 2], chosen: Option<&str>) -> Vec<(String, [Option<Definition<'m>>; 2])> {
    let [mut before, mut after] = files.map(File::definitions);
    [&mut before, &mut after]
        .into_iter()
        .for_each(|it| it.retain(|(name, _)| chosen.is_none_or(|chosen| name == chosen)));
    let mut unpaired: FxHashMap<&str, VecDeque<Definition>> = FxHashMap::default();
    after.iter().for_each(|(name, definition)| unpaired.entry(name).or_default().push_back(*definition));
    let mut take = |name: &str| unpaired.get_mut(name)?.pop_front();
    let mut pairs = Vec::from_iter(before.iter().map(|(name, old)| (name.clone(), [Some(*old), take(name)])));
    pairs.extend(after.iter().filter_map(|(name, _)| Some((name.clone(), [None, Some(take(name)?)]))));
    pairs
}
