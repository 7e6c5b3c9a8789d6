//! What each ALU instruction computes.
//!
//! [`Alu::decode`] reads an instruction once. The caller then gives [`Alu::eval`] what its [`Ports`]
//! name, for any set of threads, and stores the results. A result bit is defined only if the
//! undefined input bits cannot change it.
//!
//! ```text
//! V_PK_ADD_U16 8, 0x????_0001, 8, 0x0005_0002, ...   gives   0x????_0003
//! ```
//!
//! `meaning` maps an opcode to an operation and its types, `argument` applies the source modifiers,
//! and `integer` and `float` compute.

mod argument;
mod batch;
mod float;
mod format;
mod helpers;
mod integer;
mod latitude;
mod matrix;
mod meaning;
mod mode;
mod ports;
pub(super) mod single;
#[cfg(test)]
mod tests;

use argument::Argument;
use batch::{Batch, update};
pub(crate) use format::Format;
use format::Rounding;
pub(crate) use integer::Carries;
pub(crate) use latitude::Latitude;
pub(super) use matrix::{MatrixProduct, SIDE};
pub(super) use meaning::Input;
use meaning::{Layout, Meaning, Operation};
pub(super) use mode::Mode;
pub(super) use ports::{FlagPort, Ports};

use super::threads::Words;
use super::{ThreadMask, Word};
use crate::ir::{InstFlags, InstRef};
use crate::target::{Family, Flags, Opcode, Role, modifier};

/// An instruction's operands. Bits above those that it reads do not matter.
pub(super) trait Inputs {
    /// Puts in `words` what `convert` makes of the whole operand in each of `threads`. A 16-bit register is in
    /// the low bits.
    fn read(&self, input: Input, threads: ThreadMask, words: &mut Words, convert: impl Fn(Word) -> Word);
}

/// What decides a result, besides the instruction and its operands.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub mode: Mode,
    pub carries: Carries,
    pub latitude: Latitude,
}

/// Room for what [`Alu::eval`] computes on its way.
pub(super) struct Workspace {
    arguments: [Words; 3],
    /// The high element, or what the destination held.
    other: Words,
    /// An operation has broken the promise of a flag. See [`Latitude`].
    has_poison: bool,
}

impl Workspace {
    pub fn new() -> Self {
        Self { arguments: [[Word::UNDEFINED; _]; _], other: [Word::UNDEFINED; _], has_poison: false }
    }

    /// Whether the comparison that was evaluated last had equal operands in one of `threads`.
    pub fn has_tie(&self, threads: ThreadMask) -> bool {
        threads.iter().any(|thread| self.arguments[0][thread] == self.arguments[1][thread])
    }
}

/// A decoded ALU instruction, or one half of a dual-issue pair.
#[derive(Clone, Copy, Debug)]
pub(super) struct Alu {
    pub ports: Ports,
    meaning: Meaning,
    /// For the only or the low element, then for the high one.
    arguments: [[Argument; 3]; 2],
    output: OutputModifiers,
    /// The source that is a 16-bit field of the encoding.
    short_constant: Option<u8>,
    /// The result is narrower than its register, or is only a part of what that is to hold.
    needs_placing: bool,
    flags: InstFlags,
}

#[derive(Clone, Copy, Debug)]
struct OutputModifiers {
    clamp: bool,
    /// The power of two by which `omod` multiplies.
    scale: i8,
    /// Overrides the mode register.
    rounding: Option<Rounding>,
    /// Where a 16-bit result lies in a 32-bit register.
    offset: u8,
}

impl Alu {
    /// `None` unless this is an ALU instruction whose meaning is known. DPP routing is the caller's.
    pub fn decode(inst: InstRef) -> Option<Self> {
        Self::decode_as(inst, inst.opcode(), Ports::of(inst.opcode()))
    }

    /// The halves of a `V_DUAL` pair. Both read their inputs before either writes.
    pub fn decode_dual(inst: InstRef) -> Option<[Self; 2]> {
        let halves = inst.opcode().dual_halves()?;
        let half = |index: u8| {
            let half = halves[usize::from(index)];
            Self::decode_as(inst, half, Ports::of_half(inst.opcode(), index, half))
        };
        Some([half(0)?, half(1)?])
    }

    fn decode_as(inst: InstRef, opcode: Opcode, ports: Ports) -> Option<Self> {
        // Other opcodes that GFX11 lacks keep their meaning: selection emits V_ADD_CO_U32_e32 regardless.
        if inst.is(Flags::SDWA) {
            return None;
        }
        let meaning = Meaning::of(opcode)?.adjusted_for(inst);
        let ports = ports.fitted_to(&meaning)?;
        let output = OutputModifiers::decode(inst, &meaning)?;
        let is_short = |port: &Option<u8>| port.is_some() && *port == ports::position(opcode, Role::Simm16);
        let short_constant = ports.sources.iter().position(is_short).map(|index| index as u8);
        let result = ports.value.and_then(|index| inst.operands().get(usize::from(index))?.reg());
        let needs_placing = result.is_some_and(|result| 16 * inst.func.lanes(result) != meaning.bits_written())
            || meaning.keeps_other_half;
        let arguments = Argument::decode(inst, &meaning, &ports);
        Some(Self { ports, meaning, arguments, output, short_constant, needs_placing, flags: inst.flags() })
    }

    pub fn with_flags(self, flags: InstFlags) -> Self {
        Self { flags: self.flags | flags, ..self }
    }

    /// The format in which source `index` is read, if it is a float.
    pub fn source_format(&self, index: usize) -> Option<Format> {
        let reads = |&argument: &usize| self.meaning.input(0, argument) == Input::Source(index as u8);
        (0..self.meaning.arity.into()).find(reads).and_then(|argument| self.meaning.sources[argument].format())
    }

    pub fn flags(&self) -> InstFlags {
        self.flags
    }

    pub fn is_fused(&self) -> bool {
        matches!(self.meaning.operation, Operation::Float(float::FloatOp::Fma | float::FloatOp::FmaInF32))
    }

    pub fn result_format(&self) -> Option<Format> {
        self.meaning.result.format().filter(|_| self.ports.value.is_some())
    }

    /// What an immediate supplies as source `index`.
    ///
    /// MIR spells inline constants and literals as the bits that the operand reads, for packed and
    /// 64-bit types too. Only SOPK's field is still to be extended.
    pub fn constant(&self, index: usize, immediate: i64) -> Word {
        let word = Word::defined(immediate as u64);
        match self.short_constant {
            Some(short) if usize::from(short) == index && self.meaning.sources[0].is_signed() => word.sign_extended(16),
            Some(short) if usize::from(short) == index => word.low(16),
            _ => word,
        }
    }

    /// Puts each thread's whole destination register in `values`. `flags` are the carries or conditions as a thread
    /// mask. So is the result: that of a comparison, the carries or SCC.
    #[inline(always)]
    pub(super) fn eval(
        &self,
        inputs: &impl Inputs,
        threads: ThreadMask,
        flags: Word,
        rules: Rules,
        Workspace { arguments, other, has_poison }: &mut Workspace,
        values: &mut Words,
    ) -> Word {
        let (layout, bits) = (self.meaning.layout, self.meaning.result.bits());
        let arguments = &mut arguments[..self.meaning.arity.into()];
        let flags = if self.ports.flag_in.is_some() { flags } else { Word::ZERO };
        // A running sum is clamped only at its end.
        let output = OutputModifiers { clamp: self.output.clamp && layout != Layout::Accumulated, ..self.output };
        self.read(0, inputs, threads, arguments);
        let flags_out = self.compute(&mut Batch { threads, arguments, flags, values, has_poison }, output, rules);
        match layout {
            Layout::Single => {}
            Layout::Packed | Layout::Paired => {
                self.read(1, inputs, threads, arguments);
                self.compute(&mut Batch { threads, arguments, flags, values: other, has_poison }, self.output, rules);
                threads.iter().for_each(|thread| values[thread] = values[thread].with_field(bits, bits, other[thread]));
            }
            Layout::Accumulated => {
                self.read(1, inputs, threads, arguments);
                threads.iter().for_each(|thread| arguments[2][thread] = values[thread].low(bits));
                self.compute(&mut Batch { threads, arguments, flags, values, has_poison }, self.output, rules);
            }
        }
        if self.needs_placing {
            self.place(inputs, threads, other, values);
        }
        flags_out
    }

    fn read(&self, element: usize, inputs: &impl Inputs, threads: ThreadMask, arguments: &mut [Words]) {
        for (argument, words) in self.arguments[element].iter().zip(arguments) {
            argument.read(inputs, threads, words);
        }
    }

    #[inline]
    fn compute(&self, batch: &mut Batch, output: OutputModifiers, rules: Rules) -> Word {
        match rules.latitude {
            Latitude::None => self.compute_exactly(batch, output, rules),
            _ => self.compute_freely(batch, output, rules),
        }
    }

    #[inline]
    fn compute_exactly(&self, batch: &mut Batch, output: OutputModifiers, rules: Rules) -> Word {
        let wants_flags = self.ports.flag_out.is_some() || self.ports.writes_exec;
        match self.meaning.operation {
            Operation::Integer(operation) => {
                operation.eval(&self.meaning, batch, rules.carries, output.clamp, wants_flags)
            }
            Operation::Float(operation) => operation.eval(&self.meaning, batch, output, rules.mode),
        }
    }

    /// Puts a narrow result in its register. LLVM counts on the other half only where it ties the old value.
    fn place(&self, inputs: &impl Inputs, threads: ThreadMask, old: &mut Words, values: &mut Words) {
        let (offset, bits) = (self.output.offset.into(), self.meaning.bits_written());
        if self.meaning.keeps_other_half {
            inputs.read(Input::Old, threads, old, |old| old.only_low(32));
            threads.iter().for_each(|thread| values[thread] = old[thread].with_field(offset, bits, values[thread]));
        } else {
            update(values, threads, |value| Word::UNDEFINED.with_field(offset, bits, value));
        }
    }
}

impl OutputModifiers {
    fn decode(inst: InstRef, meaning: &Meaning) -> Option<Self> {
        let clamp = inst.field(Role::Clamp) != 0;
        let rounding = match inst.opcode().family() {
            Family::V_CVT_PKRTZ_F16_F32 | Family::S_CVT_PK_RTZ_F16_F32 => Some(Rounding::TowardZero),
            Family::FPTRUNC_ROUND_F16_F32_PSEUDO | Family::FPTRUNC_ROUND_F32_F64_PSEUDO => {
                Some(mode::rounding(inst.explicit_operands().last()?.imm()? as u32))
            }
            _ => None,
        };
        let scale = [0, 1, 2, -1][inst.field(Role::Omod) as usize & 3];
        Some(Self { clamp, scale, rounding, offset: if Self::writes_high_half(inst, meaning) { 16 } else { 0 } })
    }

    fn writes_high_half(inst: InstRef, meaning: &Meaning) -> bool {
        let is_half_of_dword = meaning.result.bits() == 16
            && !matches!(meaning.layout, Layout::Packed | Layout::Paired)
            && inst.result().is_some_and(|result| inst.func.lanes(result) > 1);
        let is_selected = inst.is(Flags::OP_SEL) && inst.field(Role::Src0Mods) & modifier::DST_OP_SEL != 0;
        is_half_of_dword && (is_selected || inst.opcode().family() == Family::V_FMA_MIXHI_F16)
    }
}
