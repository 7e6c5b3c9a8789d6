//! Applies an ALU operation to each thread, or once where all threads would compute the same.

use super::Op;
use super::dpp::{Dpp, Route};
use crate::interp::alu::{Alu, FlagPort, Inputs};
use crate::interp::operands::Operands;
use crate::interp::registers::{Column, MAX_THREADS, Place, Source};
use crate::interp::wavefront::Wavefront;
use crate::interp::{ThreadMask, Word};
use crate::ir::{InstRef, Operand};
use crate::target::Flags;

/// How a register holds an operation's one-bit input or result.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FlagForm {
    /// SCC.
    Bit,
    /// A bit for each thread.
    Mask,
    /// All ones or zero, as scalar pseudo-opcodes have it. Any set bit counts as true.
    Spread,
}

pub(in crate::interp) struct Compute {
    alu: Alu,
    sources: [Source; 3],
    old: Source,
    flag_in: Option<(Source, FlagForm)>,
    result: Place,
    flag_out: Option<(Place, FlagForm)>,
    dpp: Option<Dpp>,
}

pub(super) struct Results {
    values: Column,
    /// A bit for each active thread.
    pub flags: Word,
    /// The flag of the first active thread, if it stands for all.
    common_flag: Option<Word>,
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
        let ports = alu.ports;
        let mut sources = [Source::UNDEFINED; 3];
        for (number, index) in
            ports.sources.into_iter().enumerate().filter_map(|(number, index)| Some((number, index?)))
        {
            sources[number] = match inst.operands()[index] {
                Operand::Imm(value) => Source::Constant(alu.constant(number, value)),
                operand => operands.source(inst, operand)?,
            };
        }
        let mask_form = if inst.is(Flags::VALU) { FlagForm::Mask } else { FlagForm::Spread };
        let flag_in = match ports.flag_in {
            Some(FlagPort::Scc) => Some((operands.scc_source(inst), FlagForm::Bit)),
            Some(FlagPort::Vcc) => Some((operands.vcc_source(inst), FlagForm::Mask)),
            Some(FlagPort::Operand(index)) => Some((operands.source_at(inst, index)?, mask_form)),
            None => None,
        };
        let flag_out = match ports.flag_out {
            Some(FlagPort::Scc) => Some((operands.scc_result(inst), FlagForm::Bit)),
            Some(FlagPort::Vcc) => Some((operands.vcc(), FlagForm::Mask)),
            Some(FlagPort::Operand(index)) => Some((operands.place_at(inst, index)?, mask_form)),
            None => None,
        };
        Some(Self {
            alu,
            sources,
            old: ports.old.map_or(Some(Source::UNDEFINED), |index| operands.source_at(inst, index))?,
            flag_in,
            result: ports.value.map_or(Some(Place::NOWHERE), |index| operands.place_at(inst, index))?,
            flag_out,
            dpp: if inst.is(Flags::DPP) { Some(Dpp::decode(operands, inst)?) } else { None },
        })
    }

    pub fn is_comparison(&self) -> bool {
        self.alu.ports.value.is_none()
    }

    /// The first two sources.
    pub fn operands(&self) -> [Source; 2] {
        [self.sources[0], self.sources[1]]
    }

    pub fn has_per_thread_flag(&self) -> bool {
        self.flag_out.is_some_and(|(place, _)| place.per_thread)
    }

    /// The incoming flag of each active thread, as a mask.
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

    pub(super) fn evaluate(&self, wave: &Wavefront, active: ThreadMask) -> Results {
        let flags_in = self.flags_in(wave, active);
        let inputs = |thread: usize| Inputs {
            sources: self.sources.map(|source| wave.read(source, thread)),
            old: wave.read(self.old, thread),
            flag: flags_in >> thread as u32,
        };
        let operands_agree = self.sources.iter().chain([&self.old]).all(|&source| wave.registers.agree(source, active));
        if active.agree_in(flags_in) && operands_agree && self.dpp.is_none() {
            let outputs = self.alu.eval(&inputs(active.first()), wave.mode);
            let flags = outputs.flag.sign_extended(1) & Word::defined(active.0);
            return Results { values: Column::Same(outputs.value), flags, common_flag: Some(outputs.flag.bit(0)) };
        }
        let mut values = [Word::UNDEFINED; MAX_THREADS];
        let flags = active.ballot(|thread| {
            let mut inputs = inputs(thread);
            match self.dpp.as_ref().map(|dpp| dpp.route(thread, active)) {
                None => {}
                Some(Route::From(other)) => inputs.sources[0] = wave.read(self.sources[0], other),
                Some(Route::Zero) => inputs.sources[0] = Word::ZERO,
                Some(Route::Keep(old)) => {
                    values[thread] = wave.read(old, thread);
                    return Word::ZERO;
                }
            }
            let outputs = self.alu.eval(&inputs, wave.mode);
            values[thread] = outputs.value;
            outputs.flag
        });
        Results { values: Column::Each(values), flags, common_flag: None }
    }

    pub(super) fn store(&self, wave: &mut Wavefront, active: ThreadMask, results: &Results) {
        wave.write(self.result, active, &results.values);
        match self.flag_out {
            Some((place, FlagForm::Mask)) => wave.set(place, results.flags),
            Some((place, form)) => {
                let flag = |thread| results.common_flag.unwrap_or_else(|| results.flags.bit(thread as u32));
                let spread = |flag: Word| if form == FlagForm::Spread { flag.sign_extended(1) } else { flag };
                wave.write(
                    place,
                    active,
                    &Column::of(active, results.common_flag.is_some(), |thread| spread(flag(thread))),
                );
            }
            None => {}
        }
        if self.alu.ports.writes_exec {
            wave.set(wave.exec_place(), results.flags);
        }
    }
}
