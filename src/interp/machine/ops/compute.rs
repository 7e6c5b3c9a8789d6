//! Applies an ALU operation to each active thread, or only once if its inputs are uniform.
//!
//! It first tries [`Defined`] values, which are several times as fast. If the operation reads an undefined bit, it
//! starts again with [`Word`]s.

use std::ops::Range;

use super::dpp::Dpp;
use super::lost::LostLanes;
use crate::interp::ThreadMask;
use crate::interp::machine::concrete::{Concrete, fill_column};
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::registers::Registers;
use crate::interp::machine::wavefront::Wavefront;
use crate::ir::{InstRef, Operand};
use crate::semantics::{
    Alu, BitVector, Defined, FlagPort, Input, Inputs, MAX_THREADS, Nondeterminism, Placement, Word, Workspace,
};
use crate::target::{Comparison, Flags};
use crate::verify::encoded_bits;

/// How a register holds an operation's one-bit input or result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::interp::machine) enum FlagForm {
    /// SCC.
    Bit,
    /// A bit for each thread.
    Mask,
    /// All ones or zero, as scalar pseudos represent a carry. When it is read, any set bit counts as true.
    Spread,
    /// The result is dead, so the register just becomes undefined.
    Dead,
}

pub(in crate::interp::machine) struct Compute {
    pub alu: Alu,
    pub sources: [Source; 3],
    pub old: Source,
    pub flag_in: Option<(Source, FlagForm)>,
    pub result: Place,
    pub flag_out: Option<(Place, FlagForm)>,
    dpp: Option<Box<Dpp>>,
    comparison: Option<Comparison>,
    /// LLVM leaves the result undefined if the threads disagree on the source.
    needs_uniform_source: bool,
}

impl Compute {
    pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Self> {
        Self::new(operands, inst, inst.is(Flags::SALU | Flags::VALU).then(|| Alu::decode(inst))??)
    }

    /// The halves of a dual-issue pair.
    pub(super) fn decode_pair(operands: &mut Operands, inst: InstRef) -> Option<[Self; 2]> {
        let [x, y] = Alu::decode_dual(inst)?;
        Some([Self::new(operands, inst, x)?, Self::new(operands, inst, y)?])
    }

    fn new(operands: &mut Operands, inst: InstRef, alu: Alu) -> Option<Self> {
        let (ports, alu) = (alu.ports, alu.with_flags(operands.implied_flags));
        let mut sources = [Source::UNDEFINED; 3];
        for (number, index) in
            ports.sources.into_iter().enumerate().filter_map(|(number, index)| Some((number, index?)))
        {
            sources[number] = match inst.operands()[usize::from(index)] {
                Operand::Imm(value) => {
                    Source::Constant(Word::new(alu.constant(number, value), encoded_bits(inst, index.into(), value)))
                }
                operand => operands.source(inst, operand)?,
            };
        }
        let mask_form = if inst.is(Flags::VALU) { FlagForm::Mask } else { FlagForm::Spread };
        let flag_in = match ports.flag_in {
            Some(FlagPort::Scc) => Some((operands.scc_source(inst), FlagForm::Bit)),
            Some(FlagPort::Vcc) => Some((operands.vcc_source(inst), FlagForm::Mask)),
            Some(FlagPort::Operand(index)) => Some((operands.source_at(inst, index.into())?, mask_form)),
            None => None,
        };
        let flag_out = match ports.flag_out {
            Some(FlagPort::Scc) => Some((operands.scc_result(inst), FlagForm::Bit)),
            Some(FlagPort::Vcc) => Some((operands.vcc(), FlagForm::Mask)),
            Some(FlagPort::Operand(index)) => Some((operands.place_at(inst, index.into())?, mask_form)),
            None => None,
        };
        Some(Self {
            alu,
            sources,
            old: ports.old.map_or(Some(Source::UNDEFINED), |index| operands.source_at(inst, index.into()))?,
            flag_in,
            result: ports.value.map_or(Some(Place::NOWHERE), |index| operands.place_at(inst, index.into()))?,
            flag_out,
            comparison: ports.value.is_none().then(|| inst.opcode().comparison()).flatten(),
            needs_uniform_source: inst.opcode().family().needs_uniform_source(),
            dpp: if inst.is(Flags::DPP) { Some(Box::new(Dpp::decode(operands, inst)?)) } else { None },
        })
    }

    pub fn is_comparison(&self) -> bool {
        self.alu.ports.value.is_none()
    }

    pub fn has_dpp(&self) -> bool {
        self.dpp.is_some()
    }

    pub fn alu(&self) -> &Alu {
        &self.alu
    }

    /// What each of the operation's arguments reads.
    pub fn sources(&self) -> [Source; 3] {
        self.sources
    }

    #[inline(always)]
    fn source(&self, input: Input) -> &Source {
        match input {
            Input::Source(index) => &self.sources[usize::from(index)],
            Input::Old => &self.old,
        }
    }

    pub fn result(&self) -> Place {
        self.result
    }

    /// The first two sources.
    pub fn operands(&self) -> [Source; 2] {
        [self.sources[0], self.sources[1]]
    }

    pub fn writes(&self, lane: Place) -> bool {
        self.result.overlaps(lane) || self.flag_out.is_some_and(|(place, _)| place.overlaps(lane))
    }

    /// If the only lanes in `lost` are the flag's, as with `implicit-def dead $scc`, this operation makes them
    /// undefined itself. That saves computing the flag, and a separate step.
    pub fn take_over_forgetting(&mut self, lost: &mut LostLanes) {
        let Some((place, _)) = self.flag_out.filter(|_| !self.is_comparison()) else { return };
        if place.each_lane().eq(lost.iter().copied()) {
            (self.flag_out, self.alu.ports.flag_out) = (Some((place, FlagForm::Dead)), None);
            lost.clear();
        }
    }

    pub fn has_per_thread_flag(&self) -> bool {
        self.flag_out.is_some_and(|(place, _)| place.per_thread)
    }

    /// The incoming flag of each active thread, as a mask.
    #[inline]
    fn flags_in(&self, wave: &Wavefront, active: ThreadMask) -> Word {
        let Some((source, form)) = self.flag_in else { return Word::ZERO };
        let flag = |thread| match form {
            FlagForm::Spread => wave.read(source, thread).low(wave.size.threads()).is_nonzero(),
            _ => wave.read(source, thread).bit(0),
        };
        match form {
            FlagForm::Mask => wave.mask(source),
            // A scalar instruction that runs for each thread reads that thread's own bit of the carry.
            FlagForm::Spread if self.result.per_thread => wave.mask(source),
            _ if wave.registers.agree(source, active) => flag(active.first()).sign_extended(1),
            _ => active.ballot(flag),
        }
    }

    /// The short way for most VALU work: a simple operation on defined, divergent values, which gives one dword in a run
    /// of neighbouring threads. In any other case it changes nothing, and returns `None`.
    #[inline(never)]
    pub(super) fn execute_simple(
        &self,
        wave: &mut Wavefront,
        active: ThreadMask,
        scratch: &mut AluScratch,
    ) -> Option<()> {
        let Place { first, lanes: 2, per_thread: true } = self.result else { return None };
        let is_simple =
            self.alu.is_simple() && self.flag_out.is_none() && self.dpp.is_none() && first.is_multiple_of(2);
        let is_divergent = self.sources.iter().any(|source| wave.registers.is_spread(source));
        (is_simple && is_divergent && wave.nondeterminism == Nondeterminism::None).then_some(())?;

        let run = active.as_range().filter(|run| !run.is_empty())?;
        let values = &mut scratch.values[0].numbers[..run.len()];
        let inputs = RunReader { compute: self, registers: &wave.registers, threads: active, run };
        self.alu.eval_simple(&inputs, wave.rules, &mut scratch.defined, values)?;
        wave.registers.write_dword(first as usize / 2, active, values);
        Some(())
    }

    /// Returns the flags, with a bit for each active thread, and whether a comparison had equal operands.
    #[inline(never)]
    pub(super) fn execute(&self, wave: &mut Wavefront, active: ThreadMask, scratch: &mut AluScratch) -> (Word, bool) {
        let results = self.evaluate(wave, active, scratch, 0);
        self.store(wave, active, &scratch.values[0], &results);
        (results.flags, results.has_tie)
    }

    /// Both halves read before either writes.
    pub(super) fn execute_pair(halves: &[Self; 2], wave: &mut Wavefront, active: ThreadMask, scratch: &mut AluScratch) {
        let results = [0, 1].map(|half| halves[half].evaluate(wave, active, scratch, half));
        (0..2).for_each(|half| halves[half].store(wave, active, &scratch.values[half], &results[half]));
    }

    /// Leaves the values in `scratch.values[half]`.
    #[inline(always)]
    fn evaluate(&self, wave: &Wavefront, active: ThreadMask, scratch: &mut AluScratch, half: usize) -> Results {
        let flags_in = self.flags_in(wave, active);
        let agree = |&source: &Source| wave.registers.agree(source, active);
        let is_uniform =
            self.sources.iter().all(agree) && agree(&self.old) && self.dpp.is_none() && active.agree_in(flags_in);
        let threads = match &self.dpp {
            Some(dpp) => dpp.routed(active),
            None if is_uniform => ThreadMask::only(active.first()),
            None => active,
        };
        let (inputs, count) = (Reader { compute: self, wave, active, threads, flags_in }, threads.count());
        let Values { numbers, words } = &mut scratch.values[half];
        let are_defined = wave.nondeterminism == Nondeterminism::None
            && self.alu.eval(&inputs, wave.rules, &mut scratch.defined, &mut numbers[..count]).is_some();
        let (mut flags, has_tie) = if are_defined {
            self.flags_out(threads, &scratch.defined)
        } else {
            self.evaluate_words(&inputs, &mut scratch.words, &mut scratch.has_poison, &mut words[..count]);
            self.flags_out(threads, &scratch.words)
        };
        if let Some(placement) = self.alu.placement {
            if are_defined {
                words.iter_mut().zip(&numbers[..count]).for_each(|(word, &number)| *word = number.into());
            }
            self.place(wave, threads, placement, words);
        }
        if !wave.forcings.is_empty() {
            flags = self.forced(wave, threads, flags);
        }
        if is_uniform {
            flags = flags.bit(active.first() as u32).sign_extended(1);
        }
        Results { threads, is_uniform, are_numbers: are_defined && self.alu.placement.is_none(), flags, has_tie }
    }

    #[inline(never)]
    fn evaluate_words(
        &self,
        inputs: &Reader,
        workspace: &mut Workspace<Word>,
        has_poison: &mut bool,
        values: &mut [Word],
    ) {
        let Wavefront { rules, nondeterminism, .. } = *inputs.wave;
        let evaluated = match nondeterminism {
            Nondeterminism::None => self.alu.eval(inputs, rules, workspace, values),
            _ => self.alu.eval_freely(inputs, rules, nondeterminism, has_poison, workspace, values),
        };
        evaluated.expect("a word can stand for whatever a register holds");
        let is_free = self.needs_uniform_source && nondeterminism != Nondeterminism::None;
        if is_free && !inputs.wave.is_uniform(self.sources[0], inputs.active) {
            values.fill(Word::UNDEFINED);
        }
    }

    /// The flags of the last evaluation as a thread mask, and whether it was a comparison with a tie.
    #[inline]
    fn flags_out<V: Concrete>(&self, threads: ThreadMask, workspace: &Workspace<V>) -> (Word, bool) {
        if self.alu.ports.flag_out.is_none() && !self.alu.ports.writes_exec {
            return (Word::ZERO, false);
        }
        (threads.gather(workspace.flags()), self.is_comparison() && workspace.has_tie(threads.count()))
    }

    /// Merges each narrow result into the rest of its dword, which is either kept or undefined.
    fn place(&self, wave: &Wavefront, threads: ThreadMask, placement: Placement, values: &mut [Word]) {
        for (value, thread) in values.iter_mut().zip(threads.iter()) {
            let rest = if placement.keeps_rest { wave.read(self.old, thread).only_low(32) } else { Word::UNDEFINED };
            *value = rest.with_field(placement.offset, placement.bits, *value);
        }
    }

    /// The result of this comparison after the run's forcings have been applied.
    #[cold]
    fn forced(&self, wave: &Wavefront, threads: ThreadMask, flags: Word) -> Word {
        let Some(comparison) = self.comparison else { return flags };
        threads.ballot(|thread| {
            let operands = self.operands().map(|source| wave.read(source, thread).low(comparison.bits));
            let relation = wave.forcings.iter().find_map(|forcing| forcing.relation_of(operands));
            relation.map_or(flags.bit(thread as u32), |relation| comparison.predicate.contains(relation).into())
        })
    }

    #[inline(always)]
    fn store(&self, wave: &mut Wavefront, active: ThreadMask, values: &Values, results: &Results) {
        let &Results { threads, is_uniform, are_numbers, flags, .. } = results;
        match (is_uniform, are_numbers) {
            _ if self.result.lanes == 0 => {}
            (true, true) => wave.registers.fill(self.result, active, values.numbers[0].into()),
            (true, false) => wave.registers.fill(self.result, active, values.words[0]),
            (false, true) => wave.write_each(self.result, threads, &values.numbers[..threads.count()]),
            (false, false) => wave.write_each(self.result, threads, &values.words[..threads.count()]),
        }
        if let Some(dpp) = &self.dpp {
            for thread in ThreadMask(active.0 & !threads.0).iter() {
                wave.registers.fill(self.result, ThreadMask::only(thread), wave.read(dpp.old, thread));
            }
        }
        let mask = flags & Word::defined(active.0);
        match self.flag_out {
            None => {}
            Some((place, FlagForm::Dead)) => wave.registers.fill(place, active, Word::UNDEFINED),
            Some((place, FlagForm::Mask)) => wave.set(place, mask),
            Some((place, form)) => {
                let spread = |flag: Word| if form == FlagForm::Spread { flag.sign_extended(1) } else { flag };
                wave.write_with(place, active, is_uniform, |thread| spread(flags.bit(thread as u32)));
            }
        }
        if self.alu.ports.writes_exec {
            wave.set(wave.exec_place(), mask);
        }
    }
}

/// Buffers for ALU results. Every step reuses them, so that none has to allocate or clear its own.
pub(in crate::interp::machine) struct AluScratch {
    defined: Workspace<Defined>,
    words: Workspace<Word>,
    /// One for each half of a dual-issue pair.
    values: [Values; 2],
    /// An operation of this run has produced poison, as by overflowing under `nsw`. See [`Nondeterminism`].
    has_poison: bool,
}

impl AluScratch {
    pub fn new() -> Self {
        let values = [(); 2].map(|()| Values { numbers: [Defined(0); _], words: [Word::UNDEFINED; _] });
        Self { defined: Workspace::new(), words: Workspace::new(), values, has_poison: false }
    }
}

/// One result for each evaluated thread. Only one of the two arrays is in use at a time.
struct Values {
    numbers: [Defined; MAX_THREADS],
    words: [Word; MAX_THREADS],
}

/// What an evaluation gives, besides its values.
struct Results {
    /// The threads that have a value.
    threads: ThreadMask,
    /// Only the first active thread was evaluated, and its value holds for all.
    is_uniform: bool,
    /// The values are in [`Values::numbers`].
    are_numbers: bool,
    /// A bit for each active thread, or for every thread if they agree.
    flags: Word,
    has_tie: bool,
}

/// The operands of a simple instruction, in a run of neighbouring threads.
struct RunReader<'r> {
    compute: &'r Compute,
    registers: &'r Registers,
    threads: ThreadMask,
    run: Range<usize>,
}

impl Inputs<Defined> for RunReader<'_> {
    #[inline(always)]
    fn read(&self, input: Input, offset: u32, width: u32, column: &mut [Defined]) -> Option<()> {
        self.registers.read_run(self.compute.source(input), (self.threads, self.run.clone()), (offset, width), column)
    }

    /// A simple instruction has none.
    fn read_flags(&self, _: &mut [Defined]) -> Option<()> {
        None
    }
}

/// An instruction's operands in some threads of a wave.
struct Reader<'r> {
    compute: &'r Compute,
    wave: &'r Wavefront,
    active: ThreadMask,
    threads: ThreadMask,
    flags_in: Word,
}

impl<V: Concrete> Inputs<V> for Reader<'_> {
    #[inline]
    fn read(&self, input: Input, offset: u32, width: u32, column: &mut [V]) -> Option<()> {
        let source = self.compute.source(input);
        match &self.compute.dpp {
            Some(dpp) if input == Input::Source(0) => {
                let routed = |thread| dpp.read(self.wave, *source, thread, self.active).field(offset, width);
                fill_column(column, self.threads.iter().map(routed))
            }
            _ => self.wave.registers.read_each(source, self.threads, (offset, width), column),
        }
    }

    fn read_flags(&self, column: &mut [V]) -> Option<()> {
        fill_column(column, self.threads.iter().map(|thread| self.flags_in.bit(thread as u32)))
    }
}
