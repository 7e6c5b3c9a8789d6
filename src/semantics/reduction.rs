//! Reductions over the active threads of a wave: `llvm.amdgcn.wave.reduce.*` and the pseudo-instructions selected for it.

use super::alu::{Rules, evaluate};
use super::atomic::{apply_atomic, atomic_identity};
use super::bit_vector::BitVector;
use super::nondeterminism::Nondeterminism;
use super::word::Word;
use crate::target::{Atomic, Family, Opcode, op};

#[derive(Clone, Copy)]
pub(crate) enum Reduction {
    Integer {
        operation: Atomic,
        bits: u32,
    },
    /// The opcode that combines two f32 values.
    Float(Opcode),
}

impl Reduction {
    /// `name` lacks `llvm.amdgcn.` and the types at its end. The values have this many `bits`.
    pub fn of_intrinsic(name: &str, bits: u32) -> Option<Self> {
        Self::named(name.strip_prefix("wave.reduce.")?, bits)
    }

    /// The values have this many `bits`.
    pub fn of_opcode(family: Family, bits: u32) -> Option<Self> {
        use Family::*;
        let name = match family {
            WAVE_REDUCE_ADD_PSEUDO_I32 | WAVE_REDUCE_ADD_PSEUDO_U64 => "add",
            WAVE_REDUCE_SUB_PSEUDO_I32 | WAVE_REDUCE_SUB_PSEUDO_U64 => "sub",
            WAVE_REDUCE_AND_PSEUDO_B32 | WAVE_REDUCE_AND_PSEUDO_B64 => "and",
            WAVE_REDUCE_OR_PSEUDO_B32 | WAVE_REDUCE_OR_PSEUDO_B64 => "or",
            WAVE_REDUCE_XOR_PSEUDO_B32 | WAVE_REDUCE_XOR_PSEUDO_B64 => "xor",
            WAVE_REDUCE_UMIN_PSEUDO_U32 | WAVE_REDUCE_UMIN_PSEUDO_U64 => "umin",
            WAVE_REDUCE_UMAX_PSEUDO_U32 | WAVE_REDUCE_UMAX_PSEUDO_U64 => "umax",
            WAVE_REDUCE_MIN_PSEUDO_I32 | WAVE_REDUCE_MIN_PSEUDO_I64 => "min",
            WAVE_REDUCE_MAX_PSEUDO_I32 | WAVE_REDUCE_MAX_PSEUDO_I64 => "max",
            WAVE_REDUCE_FADD_PSEUDO_F32 => "fadd",
            WAVE_REDUCE_FSUB_PSEUDO_F32 => "fsub",
            WAVE_REDUCE_FMIN_PSEUDO_F32 => "fmin",
            WAVE_REDUCE_FMAX_PSEUDO_F32 => "fmax",
            _ => return None,
        };
        Self::named(name, bits)
    }

    fn named(name: &str, bits: u32) -> Option<Self> {
        let integer = |operation| Self::Integer { operation, bits };
        Some(match (name, bits) {
            ("add", 1..=64) => integer(Atomic::Add),
            ("sub", 1..=64) => integer(Atomic::Sub),
            ("and", 1..=64) => integer(Atomic::And),
            ("or", 1..=64) => integer(Atomic::Or),
            ("xor", 1..=64) => integer(Atomic::Xor),
            ("umin", 1..=64) => integer(Atomic::UnsignedMin),
            ("umax", 1..=64) => integer(Atomic::UnsignedMax),
            ("min", 1..=64) => integer(Atomic::SignedMin),
            ("max", 1..=64) => integer(Atomic::SignedMax),
            ("fadd", 32) => Self::Float(op::V_ADD_F32_e64),
            ("fsub", 32) => Self::Float(op::V_SUB_F32_e64),
            ("fmin", 32) => Self::Float(op::V_MIN_F32_e64),
            ("fmax", 32) => Self::Float(op::V_MAX_F32_e64),
            _ => return None,
        })
    }

    /// The result for the `values` of the active threads, lowest thread first.
    ///
    /// Floats round as in LLVM's expansion, which takes a shortcut if the value `is_in_sgpr`. A pass may move a uniform
    /// value to the other bank, so a run with `nondeterminism` allows both results.
    pub fn eval(self, values: &[Word], is_in_sgpr: bool, rules: Rules, nondeterminism: Nondeterminism) -> Word {
        let opcode = match self {
            Self::Integer { operation, bits } => {
                let combine = |total, &value| apply_atomic(operation, bits, total, [value, Word::ZERO]);
                let start = atomic_identity(operation, bits).expect("each integer reduction has an identity");
                return values.iter().fold(Word::defined(start), combine).low(bits);
            }
            Self::Float(opcode) => opcode,
        };
        let apply = |opcode, a, b| evaluate(opcode, [a, b, Word::ZERO], false, rules).unwrap_or_default();
        let float = |value: f32| Word::defined(value.to_bits().into());
        let (first, count) = (values.first().copied().unwrap_or_default(), values.len() as f32);
        let (start, shortcut) = match opcode {
            op::V_ADD_F32_e64 => (-0.0, apply(op::V_MUL_F32_e64, first, float(count))),
            op::V_SUB_F32_e64 => (0.0, apply(op::V_MUL_F32_e64, first, float(-count))),
            _ => (f32::NAN, first),
        };
        let folded = values.iter().fold(float(start), |total, &value| apply(opcode, total, value));
        let may_be_either = nondeterminism != Nondeterminism::None && values.iter().all(|&value| value == first);
        match is_in_sgpr {
            _ if may_be_either => folded.either(shortcut),
            true => shortcut,
            false => folded,
        }
        .low(32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::semantics::{Carries, Mode};

    #[test]
    fn a_uniform_float_sum_may_be_a_loop_or_a_product() {
        let (sum, rules) =
            (Reduction::named("fadd", 32).unwrap(), Rules { mode: Mode(0x3f0), carries: Carries::Bounded });
        let word = |value: f32| Word::defined(value.to_bits().into());
        let tenths = [word(0.1); 10];
        let [looped, product] =
            [false, true].map(|is_in_sgpr| sum.eval(&tenths, is_in_sgpr, rules, Nondeterminism::None));
        assert_eq!([looped, product], [word(1.0_f32.next_up()), word(1.0)]);
        assert_eq!(sum.eval(&tenths, false, rules, Nondeterminism::Undefined), Word::new(0x3f80_0000, !1));
        assert_eq!(sum.eval(&[word(1.0), word(2.0)], false, rules, Nondeterminism::Undefined), word(3.0));
    }
}
