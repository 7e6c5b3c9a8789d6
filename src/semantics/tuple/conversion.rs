//! Conversions to and from the floats of 8, 6 and 4 bits, and those that round stochastically.
//!
//! The name says what one does, in the same words for an opcode and for its intrinsic:
//!
//! ```text
//! cvt [scalef32] [sr] [pk | pk32 | 2xpk16] TO FROM
//! ```

use super::operands::{Dwords, IntrinsicCall, Number, TupleOperands, with_signs};
use crate::ir::InstRef;
use crate::semantics::format::Format;
use crate::semantics::integer::next_random;
use crate::semantics::mode::Mode;
use crate::semantics::sdwa::Selection;
use crate::semantics::word::Word;
use crate::target::{Behaviour, Role, modifier};

/// Its operands are the sources, the seed, the scale and the old destination, in that order, if it has them.
pub(crate) struct Conversion {
    from: Number,
    to: Number,
    count: u32,
    /// With two sources, the elements come from each in turn.
    sources: usize,
    is_stochastic: bool,
    /// Only the exponent of the scale counts. It multiplies what is widened, and divides what is narrowed.
    is_scaled: bool,
    /// The bit at which the elements start in the source, and in the result.
    source_offset: u32,
    result_offset: u32,
    modifiers: [i64; 2],
    clamp: bool,
}

impl Conversion {
    fn named(words: &[&str], behaviour: &Behaviour) -> Option<Self> {
        let mut words = words.strip_prefix(&["cvt"])?.iter().copied().peekable();
        let (is_scaled, is_stochastic) = (words.next_if_eq(&"scalef32").is_some(), words.next_if_eq(&"sr").is_some());
        let packing = words.next_if(|word| matches!(*word, "pk" | "pk32" | "2xpk16"));
        let (to, from) = (Number::named(words.next()?, behaviour)?, Number::named(words.next()?, behaviour)?);
        let is_float =
            |ty| matches!(ty, Number::Minifloat(_) | Number::Float(Format::F16 | Format::BF16 | Format::F32));
        let is_special = is_stochastic && packing.is_none() || to.bits().min(from.bits()) <= 8;
        (is_float(to) && is_float(from) && is_special && words.next() != Some("e5m3")).then_some(())?;
        let takes_pair = packing == Some("pk") && from.bits() == 32 && !is_stochastic;
        Some(Self {
            from,
            to,
            count: packing.map_or(1, |word| if word == "pk" { 2 } else { 32 }),
            sources: if takes_pair || packing == Some("2xpk16") { 2 } else { 1 },
            is_stochastic,
            is_scaled,
            source_offset: 0,
            result_offset: 0,
            modifiers: [0; 2],
            clamp: false,
        })
    }

    /// How many operands come before the old destination.
    fn inputs(&self) -> usize {
        self.sources + usize::from(self.is_stochastic) + usize::from(self.is_scaled)
    }

    fn source_bits(&self) -> u32 {
        self.from.bits() * self.count / self.sources as u32
    }

    fn result_bits(&self) -> u32 {
        self.to.bits() * self.count
    }

    /// Whether the result replaces only a part of the old destination.
    fn is_merged(&self) -> bool {
        self.result_bits() < 32
    }

    pub(super) fn decode(inst: InstRef, words: &[&str]) -> Option<(Self, Vec<usize>)> {
        let mut conversion = Self::named(words, inst.isa().behaviour()).filter(|_| inst.field(Role::Omod) == 0)?;
        let position = |role| inst.desc().index_of(role);
        let sources = Role::SOURCES.into_iter().take(conversion.inputs()).map(|(source, _)| position(source));
        let mut operands: Vec<_> = sources.collect::<Option<_>>()?;
        if conversion.is_merged() {
            operands.push(position(Role::VdstIn).or(position(Role::Src2).filter(|_| conversion.inputs() < 3))?);
        }
        let modifiers = Role::SOURCES.map(|(_, field)| inst.field(field));
        let op_sel = modifiers.map(|modifiers| u32::from(modifiers & modifier::OP_SEL != 0));
        let dst_op_sel = u32::from(modifiers[0] & modifier::DST_OP_SEL != 0);
        // A 16-bit register already names its half, and `op_sel` only repeats that.
        let is_half = |role| inst.reg(role).is_some_and(|reg| inst.func.lanes(reg) == 1);
        let byte_sel = position(Role::ByteSel).map(|_| 8 * (inst.field(Role::ByteSel) as u32 & 3));
        conversion.source_offset = match conversion.source_bits() {
            _ if let Some(part) = Selection::of_source(inst, operands[0], 0) => part.offset.into(),
            8 => byte_sel.unwrap_or(8 * op_sel[0] + 16 * op_sel[1]),
            16 if !is_half(Role::Src0) => 16 * op_sel[0],
            _ => 0,
        };
        conversion.result_offset = match conversion.result_bits() {
            8 => byte_sel.unwrap_or(8 * op_sel[2] + 16 * dst_op_sel),
            16 if !is_half(Role::Vdst) => 16 * dst_op_sel,
            _ => 0,
        };
        if conversion.from.format().is_some() {
            conversion.modifiers = [modifiers[0], modifiers[1]];
        }
        conversion.clamp = inst.field(Role::Clamp) != 0;
        Some((conversion, operands))
    }

    pub(super) fn of_intrinsic(call: &IntrinsicCall, words: &[&str]) -> Option<(Self, Vec<usize>)> {
        let mut conversion = Self::named(words, call.target.isa.behaviour())?;
        let inputs = conversion.inputs();
        let operands = match conversion.is_merged() {
            false => Vec::from_iter(0..inputs),
            // gfx950's intrinsics take the old destination first, and the older ones take it last.
            true if conversion.is_scaled || conversion.to.format().is_some() => (1..=inputs).chain([0]).collect(),
            true => Vec::from_iter(0..=inputs),
        };
        // The last arguments choose a part of the source if it is a small float, and then a part of the result.
        let mut choices = operands.len()..;
        let mut offset = |bits: u32| Some(call.constant(choices.next()?)? as u32 % (32 / bits) * bits);
        if conversion.from.format().is_none() && conversion.source_bits() < 32 {
            conversion.source_offset = offset(conversion.source_bits())?;
        }
        if conversion.is_merged() {
            conversion.result_offset = offset(conversion.result_bits())?;
        }
        let fits = choices.start == call.arguments.len() && call.result_bits == conversion.result_bits().max(32);
        fits.then_some((conversion, operands))
    }

    pub(super) fn operand_format(&self, operand: usize) -> Option<Format> {
        let is_scale = self.is_scaled && operand + 1 == self.inputs();
        if operand < self.sources { self.from.format() } else { is_scale.then_some(Format::F32) }
    }

    pub(super) fn eval(&self, operands: &TupleOperands, mode: Mode) -> Dwords {
        let (mut result, bits) = (Dwords::new(self.result_bits()), self.to.bits());
        for thread in operands.active_threads() {
            if self.is_merged() {
                result.set(thread, 0, 32, operands.field(self.inputs(), thread, 0, 32));
            }
            let mut seed = self.is_stochastic.then(|| operands.field(self.sources, thread, 0, 32));
            for index in 0..self.count {
                let element = self.element(operands, thread, index, seed, mode);
                result.set(
                    thread,
                    self.result_offset + index * bits,
                    bits,
                    element.map_or(Word::UNDEFINED, Word::defined),
                );
                seed = seed.map(next_random);
            }
        }
        result
    }

    fn element(
        &self,
        operands: &TupleOperands,
        thread: usize,
        index: u32,
        seed: Option<Word>,
        mode: Mode,
    ) -> Option<u64> {
        let (source, bits) = (index as usize % self.sources, self.from.bits());
        let offset = self.source_offset + index / self.sources as u32 * bits;
        let mut value = self.from.decode(operands.field(source, thread, offset, bits))?;
        value = with_signs(value, self.modifiers[source]);
        if self.is_scaled {
            let exponent = operands.field(self.inputs() - 1, thread, 23, 8).value()? as i32 - 127;
            let scale = if self.to.format().is_some() { exponent } else { -exponent };
            value = if exponent == 128 { f64::NAN } else { libm::scalbn(value, scale) };
        }
        if let Some(seed) = seed {
            value = self.round_stochastically(value, seed.value()? as u32);
        }
        if self.clamp {
            value =
                if value.is_nan() && mode.clamps_nan_to_zero() || value <= 0.0 { 0.0 } else { value.clamp(0.0, 1.0) };
        }
        match self.to {
            Number::Minifloat(format) => Some(format.encode(value, mode.clamps_f16_overflow())),
            _ => Some(self.to.format()?.nearest(value)),
        }
    }

    /// Adds `random`, as a fraction of the result's last place, and then drops what lies below that place.
    fn round_stochastically(&self, value: f64, random: u32) -> f64 {
        let (least_exponent, fraction_bits) = match self.to {
            Number::Minifloat(format) => (format.least_exponent(), format.fraction_bits()),
            Number::Float(format) => (1 - format.bias(), format.fraction_bits()),
            _ => return value,
        };
        let last_place = libm::ilogb(value).clamp(least_exponent, 1023) - fraction_bits as i32;
        let digits = libm::scalbn(value.abs(), -last_place) + libm::scalbn(random.into(), -32);
        libm::scalbn(digits.floor(), last_place).copysign(value)
    }
}
