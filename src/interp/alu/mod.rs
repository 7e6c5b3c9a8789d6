//! What each ALU instruction computes for one thread.
//!
//! [`Alu::decode`] reads an instruction once. The caller then fetches what its [`Ports`] name,
//! calls [`Alu::eval`] for each thread and stores the results. A result bit is defined only if the
//! undefined input bits cannot change it.
//!
//! ```text
//! V_PK_ADD_U16 8, 0x????_0001, 8, 0x0005_0002, ...   gives   0x????_0003
//! ```
//!
//! `meaning` maps an opcode to an operation and its types, `source` applies the source modifiers,
//! and `integer` and `float` compute.

mod float;
mod format;
mod helpers;
mod integer;
mod meaning;
mod mode;
mod ports;
mod source;
#[cfg(test)]
mod tests;

use format::Rounding;
use meaning::{Layout, Meaning, Operation, Type};
pub(crate) use mode::Mode;
pub(crate) use ports::{FlagPort, Ports};
use source::Source;

use super::Word;
use crate::ir::InstRef;
use crate::target::{Family, Flags, Opcode, Role, modifier};

/// One thread's inputs. Those that no port names, and bits above those read, do not matter.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Inputs {
    /// Each is a whole operand. A 16-bit register is in the low bits.
    pub sources: [Word; 3],
    /// What the destination held.
    pub old: Word,
    /// Bit 0 is the carry or the condition.
    pub flag: Word,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Outputs {
    /// For the whole destination register, from bit 0 up.
    pub value: Word,
    /// Bit 0 is the comparison's result, the carry or SCC.
    pub flag: Word,
}

/// A decoded ALU instruction, or one half of a dual-issue pair.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alu {
    pub ports: Ports,
    meaning: Meaning,
    /// For the only or the low element, then for the high one.
    sources: [[Source; 3]; 2],
    output: OutputModifiers,
    /// The source that is a 16-bit field of the encoding.
    short_constant: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
struct OutputModifiers {
    clamp: bool,
    /// The power of two by which `omod` multiplies.
    scale: i32,
    /// Overrides the mode register.
    rounding: Option<Rounding>,
    /// Where a 16-bit result lies in a 32-bit register.
    offset: u32,
}

impl Alu {
    /// `None` unless this is an ALU instruction whose meaning is known. DPP routing is the caller's.
    pub fn decode(inst: InstRef) -> Option<Self> {
        Self::decode_as(inst, inst.opcode(), Ports::of(inst.opcode()))
    }

    /// The halves of a `V_DUAL` pair. Both read their inputs before either writes.
    pub fn decode_dual(inst: InstRef) -> Option<[Self; 2]> {
        let halves = inst.opcode().dual_halves()?;
        let half = |index| Self::decode_as(inst, halves[index], Ports::of_half(inst.opcode(), index, halves[index]));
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
        let is_short = |port: &Option<usize>| port.is_some() && *port == opcode.index_of(Role::Simm16);
        let short_constant = ports.sources.iter().position(is_short);
        Some(Self { ports, meaning, sources: Source::decode(inst, &meaning, &ports), output, short_constant })
    }

    /// What an immediate supplies as source `index`.
    ///
    /// MIR spells inline constants and literals as the bits that the operand reads, for packed and
    /// 64-bit types too. Only SOPK's field is still to be extended.
    pub fn constant(&self, index: usize, immediate: i64) -> Word {
        let word = Word::defined(immediate as u64);
        match self.short_constant {
            Some(short) if short == index && self.meaning.sources[0].is_signed() => word.sign_extended(16),
            Some(short) if short == index => word.low(16),
            _ => word,
        }
    }

    #[inline]
    pub fn eval(&self, inputs: &Inputs, mode: Mode) -> Outputs {
        let flag = if self.ports.flag_in.is_some() { inputs.flag.bit(0) } else { Word::ZERO };
        let (layout, bits) = (self.meaning.layout, self.meaning.result.bits());
        // A running sum is clamped only at its end.
        let output = OutputModifiers { clamp: self.output.clamp && layout != Layout::Accumulated, ..self.output };
        let first = self.compute(self.read(0, inputs), flag, output, mode);
        let second = |sources| self.compute(sources, flag, self.output, mode).value.only_low(bits);
        let value = match layout {
            Layout::Single => first.value.only_low(bits),
            Layout::Packed | Layout::Paired => {
                first.value.only_low(bits).with_field(bits, bits, second(self.read(1, inputs)))
            }
            Layout::Accumulated => {
                let [a, b, _] = self.read(1, inputs);
                second([a, b, first.value.low(bits)])
            }
        };
        Outputs { value: self.place(value, inputs.old), flag: first.flag }
    }

    #[inline]
    fn read(&self, element: usize, inputs: &Inputs) -> [Word; 3] {
        let [a, b, c] = &self.sources[element];
        [a.read(inputs), b.read(inputs), c.read(inputs)]
    }

    #[inline]
    fn compute(&self, sources: [Word; 3], flag: Word, output: OutputModifiers, mode: Mode) -> Outputs {
        match self.meaning.operation {
            Operation::Integer(operation) => operation.eval(&self.meaning, sources, flag, output.clamp),
            Operation::Float(operation) => operation.eval(&self.meaning, sources, flag, output, mode),
        }
    }

    /// Puts a 16-bit result in its half. LLVM counts on the other half only where it ties the old value.
    #[inline]
    fn place(&self, value: Word, old: Word) -> Word {
        match (self.meaning.keeps_other_half, self.output.offset) {
            (false, 0) => value,
            (false, offset) => Word::UNDEFINED.with_field(offset, 16, value),
            (true, offset) => old.only_low(32).with_field(offset, 16, value),
        }
    }
}

impl OutputModifiers {
    fn decode(inst: InstRef, meaning: &Meaning) -> Option<Self> {
        let clamp = inst.field(Role::Clamp) != 0;
        if clamp && matches!(meaning.result, Type::Signed(64) | Type::Unsigned(64)) {
            return None;
        }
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
