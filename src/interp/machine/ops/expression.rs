//! What a generic instruction computes, as a short list of LLVM's own operations.
//!
//! Each step adds columns to one buffer, where later steps find their arguments. Registers cannot hold poison, so it
//! becomes undefined bits when it is written.

use std::ops::Range;

use smallvec::SmallVec;

use crate::interp::ThreadMask;
use crate::interp::machine::context::Context;
use crate::interp::machine::generic_values::Typed;
use crate::interp::machine::place::Source;
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::outcome::Stop;
use crate::interp::threads::Words;
use crate::ir::InstFlags;
use crate::semantics::generic::{Element, Environment, Operation};
use crate::semantics::{BitVector, Format, Nondeterminism, Word, low_bits};
use crate::target::Relations;

#[derive(Default)]
pub(in crate::interp::machine) struct Expression {
    pub steps: Vec<Step>,
    /// Each result with its first column.
    pub results: SmallVec<[(Typed, usize); 1]>,
    /// The predicate, if this compares two scalars of at most 64 bits. They are then the first two columns.
    pub comparison: Option<Relations>,
    /// The format in which it reads its inputs, and the one in which it writes its result, if they are floats.
    pub input_format: Option<Format>,
    pub result_format: Option<Format>,
}

pub(in crate::interp::machine) enum Step {
    /// Each of its columns starts at a lane.
    Read(Typed),
    Constant(Element),
    Copy(Range<usize>),
    Apply(Box<Application>),
}

pub(in crate::interp::machine) struct Application {
    /// As for a machine instruction, an ordinary run ignores the flags that give poison.
    pub ordinary: Operation,
    pub with_flags: Operation,
    pub arguments: SmallVec<[Range<usize>; 3]>,
    pub result_columns: usize,
    /// It computes with its arguments, where others only move their bits.
    pub is_arithmetic: bool,
}

/// Reusable buffers, and what one run has learnt.
pub(super) struct ExpressionScratch {
    columns: Vec<Element>,
    words: Words,
    /// Once the run has made poison, a value without a defined bit is taken for poison.
    has_poison: bool,
}

impl ExpressionScratch {
    pub fn new() -> Self {
        Self { columns: Vec::new(), words: [Word::UNDEFINED; _], has_poison: false }
    }
}

impl Typed {
    /// The lanes of each column, with the number of bits in it.
    pub fn columns(self) -> impl Iterator<Item = (Source, u32)> {
        let mut next = 0;
        self.ty.column_widths().map(move |width| {
            let (first, lanes) = (next, width.div_ceil(16));
            next += lanes;
            (self.source.slice(first, lanes), width)
        })
    }

    /// The first column in one thread.
    pub fn read(self, wave: &Wavefront, thread: usize) -> Word {
        let word = wave.read(self.source, thread);
        if self.is_mask { word.bit(thread as u32) } else { word.low(self.ty.element.bits()) }
    }

    fn agrees(self, wave: &Wavefront, threads: ThreadMask) -> bool {
        if self.is_mask { threads.agree_in(wave.mask(self.source)) } else { wave.registers.agree(self.source, threads) }
    }
}

impl Expression {
    pub fn inputs(&self) -> impl Iterator<Item = Typed> {
        self.steps.iter().filter_map(|step| if let Step::Read(input) = step { Some(*input) } else { None })
    }

    fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.steps.iter().filter_map(|step| if let Step::Apply(it) = step { Some(&it.with_flags) } else { None })
    }

    pub fn flags(&self) -> InstFlags {
        self.operations().map(Operation::flags).collect()
    }

    pub fn fused_multiply_adds(&self) -> usize {
        self.operations().filter(|operation| operation.is_fused()).count()
    }

    /// Whether the wave computes it once, whichever threads are active.
    pub fn is_scalar(&self) -> bool {
        self.results.iter().all(|(result, _)| !result.is_mask && !result.source.is_per_thread())
    }

    pub(super) fn execute(&self, context: &mut Context, scratch: &mut ExpressionScratch) -> Result<(), Stop> {
        let (wave, active) = (&mut *context.wave, context.active);
        let is_uniform = self.is_scalar() || active.is_empty() || self.inputs().all(|it| it.agrees(wave, active));
        let threads = if is_uniform { ThreadMask::only(active.first()) } else { active };
        self.evaluate(wave, threads, active.is_empty(), scratch)?;
        let ExpressionScratch { columns, words, .. } = scratch;
        let count = threads.count();
        let decision = self.comparison.map(|predicate| decide(predicate, wave, count, columns));
        for &(result, first) in &self.results {
            for ((source, _), column) in result.columns().zip(columns[first * count..].chunks(count)) {
                let (Source::Register(lanes), Source::Register(whole)) = (source, result.source) else { continue };
                words.iter_mut().zip(column).for_each(|(word, element)| *word = element.word());
                match result.is_mask {
                    true => wave.registers.fill(whole, active, mask_of(active, &words[..count])),
                    false if is_uniform => wave.registers.fill(lanes, active, words[0]),
                    false => wave.registers.write_each(lanes, active, &words[..count]),
                }
            }
        }
        if let Some(has_tie) = decision {
            context.note_decision(mask_of(active, &words[..count]), has_tie);
        }
        Ok(())
    }

    /// Fills the columns, with one entry for each of `threads`. An idle wave computes only for its scalar registers, so
    /// nothing that it does is undefined behaviour.
    fn evaluate(
        &self,
        wave: &Wavefront,
        threads: ThreadMask,
        is_idle: bool,
        ExpressionScratch { columns, words, has_poison }: &mut ExpressionScratch,
    ) -> Result<(), Stop> {
        let (count, nondeterminism) = (threads.count(), wave.nondeterminism);
        let environment =
            Environment { threads: count, active: low_bits(count as u32), rules: wave.rules, nondeterminism };
        let is_free = nondeterminism != Nondeterminism::None;
        let is_arithmetic = |step: &Step| matches!(step, Step::Apply(it) if it.is_arithmetic);
        let finds_poison = *has_poison && self.steps.iter().any(is_arithmetic);
        let element = |word: Word, width| match finds_poison && word.known & low_bits(width) == 0 {
            true => Element::POISON,
            false => word.into(),
        };
        columns.clear();
        for step in &self.steps {
            match step {
                Step::Read(input) if input.is_mask => {
                    columns.extend(threads.iter().map(|thread| element(input.read(wave, thread), 1)));
                }
                Step::Read(input) => {
                    for (source, width) in input.columns() {
                        wave.registers.read_each(&source, threads, (0, width), &mut words[..count]);
                        columns.extend(words[..count].iter().map(|&word| element(word, width)));
                    }
                }
                &Step::Constant(value) => columns.extend(std::iter::repeat_n(value, count)),
                Step::Copy(from) => columns.extend_from_within(from.start * count..from.end * count),
                Step::Apply(application) => {
                    let end = columns.len();
                    columns.resize(end + application.result_columns * count, Element::POISON);
                    let (earlier, results) = columns.split_at_mut(end);
                    let arguments: SmallVec<[_; 3]> =
                        application.arguments.iter().map(|at| &earlier[at.start * count..at.end * count]).collect();
                    let operation = if is_free { &application.with_flags } else { &application.ordinary };
                    if let (Err(fault), false) = (operation.eval(&environment, &arguments, results), is_idle) {
                        return Err(Stop::fault(threads.nth(fault.thread), format!("the program {}", fault.action)));
                    }
                    *has_poison |= is_free && results.iter().any(|result| result.is_poison());
                }
            }
        }
        Ok(())
    }
}

/// Applies the run's forcings to a comparison, whose operands and result are the three `columns`. Returns whether the
/// operands were equal in any thread.
fn decide(predicate: Relations, wave: &Wavefront, count: usize, columns: &mut [Element]) -> bool {
    let (operands, results) = columns.split_at_mut(2 * count);
    let pairs = operands.iter().zip(&operands[count..]).map(|(a, b)| [a.word(), b.word()]);
    for (pair, result) in pairs.clone().zip(results) {
        if let Some(relation) = wave.forcings.iter().find_map(|forcing| forcing.relation_of(pair)) {
            *result = Element::defined(predicate.contains(relation).into());
        }
    }
    pairs.into_iter().any(|[a, b]| a == b)
}

/// `flags` has one for each active thread, or one for all. As after `V_CMP`, the other threads have zeros.
fn mask_of(active: ThreadMask, flags: &[Word]) -> Word {
    let own_bits = active.iter().zip(flags.iter().cycle());
    own_bits.fold(Word::ZERO, |mask, (thread, &flag)| mask.with_field(thread as u32, 1, flag))
}
