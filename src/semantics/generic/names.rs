//! The operations by their names in LLVM IR.

#![allow(clippy::enum_glob_use, reason = "a table reads best with bare names")]

use super::op::Sign::{Signed, Unsigned};
use super::op::{Arithmetic, FpOp, IntegerOp, Op, SignOp};
use crate::semantics::format::Rounding;
use crate::target::{Family, Relations};

impl Op {
    /// An arithmetic instruction, a cast other than `addrspacecast`, `select` or `freeze`.
    pub fn of_instruction(name: &str) -> Option<Self> {
        use IntegerOp::*;
        Some(match name {
            "add" => Self::Integer(Wrapping(Arithmetic::Add)),
            "sub" => Self::Integer(Wrapping(Arithmetic::Sub)),
            "mul" => Self::Integer(Wrapping(Arithmetic::Mul)),
            "shl" => Self::Integer(Wrapping(Arithmetic::Shl)),
            "udiv" => Self::Integer(Div(Unsigned)),
            "sdiv" => Self::Integer(Div(Signed)),
            "urem" => Self::Integer(Rem(Unsigned)),
            "srem" => Self::Integer(Rem(Signed)),
            "and" => Self::Integer(And),
            "or" => Self::Integer(Or),
            "xor" => Self::Integer(Xor),
            "lshr" => Self::Integer(ShiftRight(Unsigned)),
            "ashr" => Self::Integer(ShiftRight(Signed)),
            "trunc" | "zext" | "ptrtoint" | "ptrtoaddr" | "inttoptr" => Self::Integer(Resize(Unsigned)),
            "sext" => Self::Integer(Resize(Signed)),
            "fneg" => Self::Sign(SignOp::Neg),
            "fadd" => Self::Fp(FpOp::Add),
            "fsub" => Self::Fp(FpOp::Sub),
            "fmul" => Self::Fp(FpOp::Mul),
            "fdiv" => Self::Fp(FpOp::Div),
            "frem" => Self::Fp(FpOp::Rem),
            "fpext" | "fptrunc" => Self::Fp(FpOp::Convert(Rounding::NearestTiesToEven)),
            "uitofp" => Self::Fp(FpOp::FromInteger(Unsigned)),
            "sitofp" => Self::Fp(FpOp::FromInteger(Signed)),
            "fptoui" => Self::Fp(FpOp::ToInteger(Unsigned)),
            "fptosi" => Self::Fp(FpOp::ToInteger(Signed)),
            "bitcast" => Self::Bitcast,
            "select" => Self::Select,
            "freeze" => Self::Freeze,
            _ => return None,
        })
    }

    /// `icmp` with a predicate such as `slt`.
    pub fn of_icmp(predicate: &str) -> Option<Self> {
        let sign = if predicate.starts_with('s') { Signed } else { Unsigned };
        Some(Self::Integer(IntegerOp::Compare(relations(predicate.trim_start_matches(['s', 'u']))?, sign)))
    }

    /// `fcmp` with a predicate such as `olt`.
    pub fn of_fcmp(predicate: &str) -> Option<Self> {
        Some(Self::Fp(FpOp::Compare(match predicate {
            "false" => Relations::empty(),
            "true" => Relations::all(),
            "ord" => !Relations::UNORDERED,
            "uno" => Relations::UNORDERED,
            _ => match predicate.split_at_checked(1)? {
                ("o", rest) => relations(rest)?,
                ("u", rest) => relations(rest)? | Relations::UNORDERED,
                _ => return None,
            },
        })))
    }

    /// The comparison that has this `number` in LLVM's `CmpInst::Predicate`.
    pub fn of_predicate(number: u64) -> Option<Self> {
        const INTEGER: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];
        const FLOAT_BITS: [Relations; 4] =
            [Relations::EQUAL, Relations::GREATER, Relations::LESS, Relations::UNORDERED];
        if number >= 16 {
            return Self::of_icmp(INTEGER.get(number.checked_sub(32)? as usize)?);
        }
        let relations = FLOAT_BITS.into_iter().zip(0..).filter(|(_, bit)| number >> bit & 1 != 0);
        Some(Self::Fp(FpOp::Compare(relations.map(|(relation, _)| relation).collect())))
    }

    /// The intrinsic of this name, such as `llvm.umul.with.overflow.i32`. The types at its end may be missing.
    ///
    /// `metadata` has the strings of the call's metadata arguments, such as `round.upward`. They do not count among
    /// the arguments of the operation.
    pub fn of_intrinsic(name: &str, metadata: &[&str]) -> Option<Self> {
        let mut name = name.strip_prefix("llvm.")?;
        while let Some((stem, _)) = name.rsplit_once('.').filter(|_| exactly(name, metadata).is_none()) {
            is_type(&name[stem.len() + 1..]).then_some(())?;
            name = stem;
        }
        exactly(name, metadata)
    }
}

fn relations(name: &str) -> Option<Relations> {
    Some(match name {
        "eq" => Relations::EQUAL,
        "ne" => Relations::LESS | Relations::GREATER,
        "lt" => Relations::LESS,
        "le" => Relations::LESS | Relations::EQUAL,
        "gt" => Relations::GREATER,
        "ge" => Relations::GREATER | Relations::EQUAL,
        _ => return None,
    })
}

/// Whether this part of an intrinsic's name spells a type, as `i32`, `v2bf16` and `p1` do.
pub(crate) fn is_type(part: &str) -> bool {
    let element = part.strip_prefix('v').map_or(part, |rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    let width = ["i", "f", "bf", "p"].into_iter().find_map(|kind| element.strip_prefix(kind));
    width.is_some_and(|width| width.parse::<u32>().is_ok())
}

fn exactly(name: &str, metadata: &[&str]) -> Option<Op> {
    if let Some(families) = name.strip_prefix("amdgcn.").and_then(instruction) {
        return Some(Op::Instruction(families));
    }
    if let Some(name) = name.strip_prefix("vector.reduce.") {
        return reduction(name).map(Op::Reduce);
    }
    if let Some(name) = name.strip_prefix("experimental.constrained.") {
        return constrained(name, metadata);
    }
    Some(match name {
        "fptrunc.round" => Op::Fp(FpOp::Convert(rounding(metadata.first()?)?)),
        "fabs" => Op::Sign(SignOp::Abs),
        "copysign" => Op::Sign(SignOp::CopySign),
        "is.fpclass" => Op::Sign(SignOp::IsClass),
        "arithmetic.fence" | "ssa.copy" => Op::Bitcast,
        _ => (integer(name).map(Op::Integer)).or(float(name).map(Op::Fp)).or(two_results(name).map(Op::Both))?,
    })
}

fn rounding(name: &str) -> Option<Rounding> {
    Some(match name.strip_prefix("round.")? {
        "tonearest" => Rounding::NearestTiesToEven,
        "tonearestaway" => Rounding::NearestTiesToAway,
        "upward" => Rounding::TowardPositive,
        "downward" => Rounding::TowardNegative,
        "towardzero" => Rounding::TowardZero,
        _ => return None,
    })
}

/// In the default environment, which rounds to nearest and has no traps, these are the ordinary operations.
fn constrained(name: &str, metadata: &[&str]) -> Option<Op> {
    let is_default = |it: &&str| !it.starts_with("round.") || matches!(*it, "round.dynamic" | "round.tonearest");
    metadata.iter().all(is_default).then_some(())?;
    match name {
        "fcmp" | "fcmps" => Op::of_fcmp(metadata.first()?),
        _ => Op::of_instruction(name).or(float(name).map(Op::Fp)),
    }
}

fn integer(name: &str) -> Option<IntegerOp> {
    use Arithmetic::*;
    use IntegerOp::*;
    Some(match name {
        "uadd.sat" => Saturating(Add, Unsigned),
        "sadd.sat" => Saturating(Add, Signed),
        "usub.sat" => Saturating(Sub, Unsigned),
        "ssub.sat" => Saturating(Sub, Signed),
        "ushl.sat" => Saturating(Shl, Unsigned),
        "sshl.sat" => Saturating(Shl, Signed),
        "fshl" => FunnelLeft,
        "fshr" => FunnelRight,
        "ucmp" => ThreeWayCompare(Unsigned),
        "scmp" => ThreeWayCompare(Signed),
        "umin" => Min(Unsigned),
        "smin" => Min(Signed),
        "umax" => Max(Unsigned),
        "smax" => Max(Signed),
        "abs" => Abs,
        "ctlz" => LeadingZeros,
        "cttz" => TrailingZeros,
        "ctpop" => CountOnes,
        "bitreverse" => ReverseBits,
        "bswap" => SwapBytes,
        _ => return None,
    })
}

fn float(name: &str) -> Option<FpOp> {
    use FpOp::*;
    Some(match name {
        "fma" => Fma,
        "fmuladd" => MulAdd,
        "sqrt" => Sqrt,
        "minnum" => MinNum,
        "maxnum" => MaxNum,
        "minimum" => Minimum,
        "maximum" => Maximum,
        "minimumnum" => MinimumNum,
        "maximumnum" => MaximumNum,
        "floor" => Round(Rounding::TowardNegative),
        "ceil" => Round(Rounding::TowardPositive),
        "trunc" => Round(Rounding::TowardZero),
        "rint" | "nearbyint" | "roundeven" => Round(Rounding::NearestTiesToEven),
        "round" => Round(Rounding::NearestTiesToAway),
        "lrint" | "llrint" => RoundToInteger(Rounding::NearestTiesToEven),
        "lround" | "llround" => RoundToInteger(Rounding::NearestTiesToAway),
        "canonicalize" => Canonicalize,
        "ldexp" => Ldexp,
        "convert.to.fp16" | "convert.from.fp16" => Convert(Rounding::NearestTiesToEven),
        "fptoui.sat" => ToIntegerSaturating(Unsigned),
        "fptosi.sat" => ToIntegerSaturating(Signed),
        "exp" => Exp,
        "exp2" => Exp2,
        "exp10" => Exp10,
        "log" => Log,
        "log2" => Log2,
        "log10" => Log10,
        "sin" => Sin,
        "cos" => Cos,
        "pow" => Pow,
        "powi" => PowI,
        "amdgcn.fdiv.fast" => FastDiv,
        _ => return None,
    })
}

fn two_results(name: &str) -> Option<&'static [Op; 2]> {
    use Arithmetic::*;
    use IntegerOp::{Overflows, Wrapping};
    use Op::{Fp, Integer};
    Some(match name {
        "uadd.with.overflow" => &[Integer(Wrapping(Add)), Integer(Overflows(Add, Unsigned))],
        "sadd.with.overflow" => &[Integer(Wrapping(Add)), Integer(Overflows(Add, Signed))],
        "usub.with.overflow" => &[Integer(Wrapping(Sub)), Integer(Overflows(Sub, Unsigned))],
        "ssub.with.overflow" => &[Integer(Wrapping(Sub)), Integer(Overflows(Sub, Signed))],
        "umul.with.overflow" => &[Integer(Wrapping(Mul)), Integer(Overflows(Mul, Unsigned))],
        "smul.with.overflow" => &[Integer(Wrapping(Mul)), Integer(Overflows(Mul, Signed))],
        "frexp" => &[Fp(FpOp::Mantissa), Fp(FpOp::Exponent)],
        "modf" => &[Fp(FpOp::Fraction), Fp(FpOp::Round(Rounding::TowardZero))],
        "sincos" => &[Fp(FpOp::Sin), Fp(FpOp::Cos)],
        _ => return None,
    })
}

fn reduction(name: &str) -> Option<&'static Op> {
    use IntegerOp::*;
    use Op::{Fp, Integer};
    Some(match name {
        "add" => &Integer(Wrapping(Arithmetic::Add)),
        "mul" => &Integer(Wrapping(Arithmetic::Mul)),
        "and" => &Integer(And),
        "or" => &Integer(Or),
        "xor" => &Integer(Xor),
        "umin" => &Integer(Min(Unsigned)),
        "smin" => &Integer(Min(Signed)),
        "umax" => &Integer(Max(Unsigned)),
        "smax" => &Integer(Max(Signed)),
        "fadd" => &Fp(FpOp::Add),
        "fmul" => &Fp(FpOp::Mul),
        "fmin" => &Fp(FpOp::MinNum),
        "fmax" => &Fp(FpOp::MaxNum),
        "fminimum" => &Fp(FpOp::Minimum),
        "fmaximum" => &Fp(FpOp::Maximum),
        _ => return None,
    })
}

/// The instructions behind an intrinsic of `llvm.amdgcn`, one for each type that it takes.
fn instruction(name: &str) -> Option<&'static [Family]> {
    use Family::*;
    Some(match name {
        "mul.i24" => &[V_MUL_I32_I24],
        "mul.u24" => &[V_MUL_U32_U24],
        "mulhi.i24" => &[V_MUL_HI_I32_I24],
        "mulhi.u24" => &[V_MUL_HI_U32_U24],
        "ubfe" => &[V_BFE_U32],
        "sbfe" => &[V_BFE_I32],
        "sffbh" => &[V_FFBH_I32],
        "perm" => &[V_PERM_B32],
        "alignbyte" => &[V_ALIGNBYTE_B32],
        "lerp" => &[V_LERP_U8],
        "sad.u8" => &[V_SAD_U8],
        "sad.hi.u8" => &[V_SAD_HI_U8],
        "sad.u16" => &[V_SAD_U16],
        "msad.u8" => &[V_MSAD_U8],
        "qsad.pk.u16.u8" => &[V_QSAD_PK_U16_U8],
        "mqsad.pk.u16.u8" => &[V_MQSAD_PK_U16_U8],
        "s.bitreplicate" => &[S_BITREPLICATE_B64_B32],
        "s.quadmask" => &[S_QUADMASK_B32, S_QUADMASK_B64],
        "s.wqm" => &[S_WQM_B32, S_WQM_B64],
        "bitop3" => &[V_BITOP3_B16, V_BITOP3_B32],
        "prng.b32" => &[V_PRNG_B32],
        "ashr.pk.i8.i32" => &[V_ASHR_PK_I8_I32],
        "ashr.pk.u8.i32" => &[V_ASHR_PK_U8_I32],
        "udot2" => &[V_DOT2_U32_U16],
        "sdot2" => &[V_DOT2_I32_I16],
        "udot4" => &[V_DOT4_U32_U8],
        "udot8" => &[V_DOT8_U32_U4],
        "sdot4" | "sudot4" => &[V_DOT4_I32_IU8],
        "sdot8" | "sudot8" => &[V_DOT8_I32_IU4],
        "fdot2" => &[V_DOT2_F32_F16],
        "fdot2.f16.f16" => &[V_DOT2_F16_F16],
        "fdot2.bf16.bf16" => &[V_DOT2_BF16_BF16],
        "fdot2.f32.bf16" | "fdot2c.f32.bf16" => &[V_DOT2_F32_BF16],
        "dot4.f32.fp8.fp8" => &[V_DOT4_F32_FP8_FP8],
        "dot4.f32.fp8.bf8" => &[V_DOT4_F32_FP8_BF8],
        "dot4.f32.bf8.fp8" => &[V_DOT4_F32_BF8_FP8],
        "dot4.f32.bf8.bf8" => &[V_DOT4_F32_BF8_BF8],
        "fmad.ftz" => &[V_MAD_F16, V_MAD_F32],
        "rcp" => &[V_RCP_F16, V_RCP_F32, V_RCP_F64],
        "rsq" => &[V_RSQ_F16, V_RSQ_F32, V_RSQ_F64],
        "sqrt" => &[V_SQRT_F16, V_SQRT_F32, V_SQRT_F64],
        "exp2" => &[V_EXP_F16, V_EXP_F32],
        "log" => &[V_LOG_F16, V_LOG_F32],
        "sin" => &[V_SIN_F16, V_SIN_F32],
        "cos" => &[V_COS_F16, V_COS_F32],
        "fract" => &[V_FRACT_F16, V_FRACT_F32, V_FRACT_F64],
        "frexp.mant" => &[V_FREXP_MANT_F16, V_FREXP_MANT_F32, V_FREXP_MANT_F64],
        "frexp.exp" => &[V_FREXP_EXP_I16_F16, V_FREXP_EXP_I32_F32, V_FREXP_EXP_I32_F64],
        "fmed3" => &[V_MED3_F16, V_MED3_F32],
        "class" => &[V_CMP_CLASS_F16, V_CMP_CLASS_F32, V_CMP_CLASS_F64],
        "fmul.legacy" => &[V_MUL_LEGACY_F32],
        "fma.legacy" => &[V_FMA_LEGACY_F32],
        "div.scale" => &[V_DIV_SCALE_F32, V_DIV_SCALE_F64],
        "div.fmas" => &[V_DIV_FMAS_F32, V_DIV_FMAS_F64],
        "div.fixup" => &[V_DIV_FIXUP_F16, V_DIV_FIXUP_F32, V_DIV_FIXUP_F64],
        "trig.preop" => &[V_TRIG_PREOP_F64],
        "cubeid" => &[V_CUBEID_F32],
        "cubesc" => &[V_CUBESC_F32],
        "cubetc" => &[V_CUBETC_F32],
        "cubema" => &[V_CUBEMA_F32],
        "cvt.pkrtz" => &[V_CVT_PKRTZ_F16_F32],
        "cvt.pknorm.i16" => &[V_CVT_PKNORM_I16_F32],
        "cvt.pknorm.u16" => &[V_CVT_PKNORM_U16_F32],
        "cvt.pk.i16" => &[V_CVT_PK_I16_I32],
        "cvt.pk.u16" => &[V_CVT_PK_U16_U32],
        "cvt.pk.u8.f32" => &[V_CVT_PK_U8_F32],
        "cvt.off.f32.i4" => &[V_CVT_OFF_F32_I4],
        _ => return None,
    })
}
