//! Applies an ALU operation to the active threads, or once where all threads would compute the same.

use super::dpp::Dpp;
use super::{LostLanes, Op, Scratch};
use crate::interp::alu::{Alu, FlagPort, Input, Inputs, Workspace};
use crate::interp::operands::Operands;
use crate::interp::place::{Place, Source};
use crate::interp::threads::Words;
use crate::interp::wavefront::Wavefront;
use crate::interp::{ThreadMask, Word};
use crate::ir::{InstRef, Operand};
use crate::target::{Comparison, Flags};
use crate::verify::encoded_bits;

/// How a register holds an operation's one-bit input or result.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FlagForm {
    /// SCC.
    Bit,
    /// A bit for each thread.
    Mask,
    /// All ones or zero, as scalar pseudo-opcodes have it. Any set bit counts as true.
    Spread,
    /// It becomes undefined.
    Dead,
}

pub(in crate::interp) struct Compute {
    alu: Alu,
    sources: [Source; 3],
    old: Source,
    flag_in: Option<(Source, FlagForm)>,
    result: Place,
    flag_out: Option<(Place, FlagForm)>,
    dpp: Option<Box<Dpp>>,
    comparison: Option<Comparison>,
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Op> {
    if !inst.is(Flags::SALU | Flags::VALU) {
        return None;
    }
    if let Some([x, y]) = Alu::decode_dual(inst) {
        return Some(Op::Dual(Box::new([Compute::new(operands, inst, x)?, Compute::new(operands, inst, y)?])));
    }
    Compute::new(operands, inst, Alu::decode(inst)?).map(Box::new).map(Op::Compute)
}

impl Compute {
    fn new(operands: &mut Operands, inst: InstRef, alu: Alu) -> Option<Self> {
        let (ports, alu) = (alu.ports, alu.with_flags(operands.implied_flags));
        let mut sources = [Source::UNDEFINED; 3];
        for (number, index) in
            ports.sources.into_iter().enumerate().filter_map(|(number, index)| Some((number, index?)))
        {
            sources[number] = match inst.operands()[usize::from(index)] {
                Operand::Imm(value) => {
                    let constant = alu.constant(number, value);
                    Source::Constant(Word::new(constant.bits, encoded_bits(inst, index.into(), value)))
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
            dpp: if inst.is(Flags::DPP) { Some(Box::new(Dpp::decode(operands, inst)?)) } else { None },
        })
    }

    pub fn is_comparison(&self) -> bool {
        self.alu.ports.value.is_none()
    }

    pub fn alu(&self) -> &Alu {
        &self.alu
    }

    /// What each of the operation's arguments reads.
    pub fn sources(&self) -> [Source; 3] {
        self.sources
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

    /// If `lost` is just the flag, as it is for most scalar work, that need be neither computed nor forgotten apart.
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
            // Scalar work that is done for each thread takes that thread's own carry.
            FlagForm::Spread if self.result.per_thread => wave.mask(source),
            _ if wave.registers.agree(source, active) => flag(active.first()).sign_extended(1),
            _ => active.ballot(flag),
        }
    }

    /// Returns the flags, with a bit for each active thread, and the threads whose arguments are now in `scratch`.
    #[inline(never)]
    pub(super) fn execute(
        &self,
        wave: &mut Wavefront,
        active: ThreadMask,
        scratch: &mut Scratch,
    ) -> (Word, ThreadMask) {
        let Scratch { workspace, results: [values, _], .. } = scratch;
        let results = self.evaluate(wave, active, workspace, values);
        self.store(wave, active, values, results);
        (results.flags, if results.is_uniform { ThreadMask::only(active.first()) } else { active })
    }

    /// Both halves read before either writes.
    pub(super) fn execute_pair(halves: &[Self; 2], wave: &mut Wavefront, active: ThreadMask, scratch: &mut Scratch) {
        let Scratch { workspace, results: values, .. } = scratch;
        let results = [0, 1].map(|half| halves[half].evaluate(wave, active, workspace, &mut values[half]));
        (0..2).for_each(|half| halves[half].store(wave, active, &values[half], results[half]));
    }

    #[inline(always)]
    fn evaluate(&self, wave: &Wavefront, active: ThreadMask, workspace: &mut Workspace, values: &mut Words) -> Results {
        let flags_in = self.flags_in(wave, active);
        let agree = |&source: &Source| wave.registers.agree(source, active);
        let is_uniform =
            self.sources.iter().all(agree) && agree(&self.old) && self.dpp.is_none() && active.agree_in(flags_in);
        let threads = match &self.dpp {
            Some(dpp) => dpp.keep_unrouted(wave, active, values),
            None if is_uniform => ThreadMask::only(active.first()),
            None => active,
        };
        let inputs = Reader { compute: self, wave, active };
        let flags = self.alu.eval(&inputs, threads, flags_in, wave.rules, workspace, values);
        let flags = if wave.forcings.is_empty() { flags } else { self.forced(wave, threads, flags) };
        Results {
            flags: if is_uniform { flags.bit(active.first() as u32).sign_extended(1) } else { flags },
            is_uniform,
        }
    }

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
    fn store(&self, wave: &mut Wavefront, active: ThreadMask, values: &Words, Results { flags, is_uniform }: Results) {
        match is_uniform {
            _ if self.result.lanes == 0 => {}
            true => wave.registers.fill(self.result, active, values[active.first()]),
            false => wave.write_each(self.result, active, values),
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

/// What an evaluation gives, besides its values.
#[derive(Clone, Copy)]
struct Results {
    /// A bit for each active thread, or for every thread if they agree.
    flags: Word,
    /// Only the first active thread has a value, which stands for all.
    is_uniform: bool,
}

/// An instruction's operands in one wave.
struct Reader<'r> {
    compute: &'r Compute,
    wave: &'r Wavefront,
    active: ThreadMask,
}

impl Inputs for Reader<'_> {
    #[inline]
    fn read(&self, input: Input, threads: ThreadMask, words: &mut Words, convert: impl Fn(Word) -> Word) {
        let source = match input {
            Input::Source(index) => &self.compute.sources[usize::from(index)],
            Input::Old => &self.compute.old,
        };
        match &self.compute.dpp {
            Some(dpp) if input == Input::Source(0) => {
                dpp.read_each(self.wave, *source, self.active, words);
                threads.iter().for_each(|thread| words[thread] = convert(words[thread]));
            }
            _ => self.wave.registers.read_each(source, threads, words, convert),
        }
    }
}
