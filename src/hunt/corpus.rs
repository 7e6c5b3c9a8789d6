//! Makes programs by mutating functions of given IR.
//!
//! A mutation keeps the IR well-formed, but may add undefined behaviour. Validation discards the inputs that meet it.

use std::sync::Arc;

use fastrand::Rng;
use rustc_hash::FxHashSet;

use super::generator::interesting_integer;
use crate::llvm_ir::{EmbeddedIr, IrModule};
use crate::source::Source;

/// Longer functions take long to judge and to reduce, and are left out.
const MAX_FUNCTION_BYTES: usize = 16 << 10;

/// The words of each row can stand in for each other.
const ALIKE: &[&[&str]] = &[
    &["add", "sub", "mul", "and", "or", "xor"],
    &["shl", "lshr", "ashr"],
    &["udiv", "sdiv", "urem", "srem"],
    &["fadd", "fsub", "fmul"],
    &["zext", "sext"],
    &["uitofp", "sitofp"],
    &["fptoui", "fptosi"],
    &[
        "icmp eq", "icmp ne", "icmp ult", "icmp ugt", "icmp ule", "icmp uge", "icmp slt", "icmp sgt", "icmp sle",
        "icmp sge",
    ],
    &[
        "fcmp oeq", "fcmp one", "fcmp olt", "fcmp ogt", "fcmp ole", "fcmp oge", "fcmp une", "fcmp ult", "fcmp uge",
        "fcmp uno",
    ],
    &[
        "@llvm.umin.",
        "@llvm.umax.",
        "@llvm.smin.",
        "@llvm.smax.",
        "@llvm.uadd.sat.",
        "@llvm.usub.sat.",
        "@llvm.sadd.sat.",
        "@llvm.ssub.sat.",
    ],
    &["@llvm.minnum.", "@llvm.maxnum.", "@llvm.minimum.", "@llvm.maximum.", "@llvm.copysign."],
    &["@llvm.fabs.", "@llvm.floor.", "@llvm.ceil.", "@llvm.trunc.", "@llvm.rint.", "@llvm.canonicalize."],
    &["@llvm.ctlz.", "@llvm.cttz."],
    &["@llvm.fshl.", "@llvm.fshr."],
];

/// These are promises that only some opcodes can make.
const FLAGS: [&str; 6] = [" nuw", " nsw", " exact", " disjoint", " nneg", " samesign"];

#[derive(Default)]
pub(crate) struct Corpus {
    /// Each file, with the names of its functions that can be mutated.
    files: Vec<(EmbeddedIr, Vec<String>)>,
}

/// A module with one mutated function, and all that it uses.
pub(crate) struct Mutant {
    pub(super) text: String,
    pub(super) function: String,
}

impl Corpus {
    pub fn add(&mut self, source: Source) {
        let ir = EmbeddedIr::whole(Arc::new(source));
        let module = IrModule::new(&ir);
        let can_mutate = |&name: &_| {
            let text = module.definition(name).map_or("", |(_, text)| text);
            !str::contains(name, '\\')
                && text.len() <= MAX_FUNCTION_BYTES
                && text.lines().any(|line| row_of(line).is_some())
        };
        let names = Vec::from_iter(module.defined_functions().into_iter().filter(can_mutate).map(str::to_owned));
        if !names.is_empty() {
            self.files.push((ir, names));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// `None` if the corpus is empty.
    pub fn mutant(&self, rng: &mut Rng) -> Option<Mutant> {
        let (ir, names) = rng.choice(&self.files)?;
        let (module, function) = (IrModule::new(ir), rng.choice(names)?);
        let used = FxHashSet::from_iter(module.definitions_used_by(function).into_iter().map(|(name, _)| name));
        let text = module.with_definitions_edited(|name, definition| match name == function {
            true => Some(mutated(definition, rng)),
            false => used.contains(name).then(|| definition.to_owned()),
        });
        // The test's own RUN lines would choose a target.
        let code = text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(';'));
        Some(Mutant { text: String::from_iter(code.flat_map(|line| [line, "\n"])), function: function.clone() })
    }
}

/// The row of [`ALIKE`] that has the operation of `line`, and that word.
fn row_of(line: &str) -> Option<(&'static [&'static str], &'static str)> {
    let (_, operation) = line.split(';').next()?.split_once(" = ")?;
    let is_there = |word: &&&str| match word.starts_with('@') {
        true => operation.contains(**word),
        false => operation.strip_prefix(**word).is_some_and(|rest| rest.starts_with(' ')),
    };
    ALIKE.iter().find_map(|&row| Some((row, *row.iter().find(is_there)?)))
}

fn mutated(function: &str, rng: &mut Rng) -> String {
    let mut lines = Vec::from_iter(function.lines().map(str::to_owned));
    let places = Vec::from_iter((0..lines.len()).filter(|&at| row_of(&lines[at]).is_some()));
    let count = rng.usize(1..=3);
    for at in rng.choose_multiple(places, count) {
        let changed = if rng.u8(..3) == 0 { with_other_constant(&lines[at], rng) } else { None };
        lines[at] = changed.or_else(|| with_other_operation(&lines[at], rng)).unwrap_or_else(|| lines[at].clone());
    }
    lines.join("\n")
}

fn with_other_operation(line: &str, rng: &mut Rng) -> Option<String> {
    let ((row, word), (result, operation)) = (row_of(line)?, line.split_once(" = ")?);
    let others = Vec::from_iter(row.iter().filter(|&&other| other != word));
    let operation = operation.replacen(word, rng.choice(others)?, 1);
    Some(format!("{result} = {}", FLAGS.iter().fold(operation, |text, flag| text.replace(&format!("{flag} "), " "))))
}

/// Replaces the second operand of an operation on integers.
fn with_other_constant(line: &str, rng: &mut Rng) -> Option<String> {
    let (start, _) =
        line.split_once(", ").filter(|(start, _)| !start.contains(['(', '<']) && !start.contains(" to "))?;
    let bits = start
        .split(' ')
        .find_map(|word| word.strip_prefix('i')?.parse().ok())
        .filter(|bits| (2..=64).contains(bits))?;
    let is_shift = ["shl ", "lshr ", "ashr "].iter().any(|opcode| start.contains(opcode));
    let value = if is_shift { rng.u32(..bits).into() } else { interesting_integer(bits, rng) };
    Some(format!("{start}, {}", (value << (64 - bits)) as i64 >> (64 - bits)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = "\
        ; RUN: llc -mcpu=tahiti
        define i32 @unused() {
          ret i32 0
        }
        define i32 @helper(i32 %x) {
          ret i32 %x
        }
        define i32 @f(i32 %x, i32 %y) {
          %a = add nuw nsw i32 %x, %y
          %b = call i32 @helper(i32 %a)
          %c = lshr exact i32 %b, 3
          ret i32 %c
        }";

    #[test]
    fn a_mutant_is_well_formed_and_keeps_only_what_it_uses() {
        let mut corpus = Corpus::default();
        corpus.add(Source::new("f.ll", MODULE.replace("\n        ", "\n")).unwrap());
        let mutants = FxHashSet::from_iter((0..60).map(|seed| corpus.mutant(&mut Rng::with_seed(seed)).unwrap().text));
        assert!(mutants.len() > 15);
        for text in mutants {
            assert!(text.starts_with("define i32 @helper") && crate::check_llvm_ir("f.ll", &text).is_empty(), "{text}");
        }
    }
}
