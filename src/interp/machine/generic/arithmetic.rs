//! The generic opcodes that compute values from values. Most are one of LLVM IR's operations, and the rest are built
//! from a few.

#![allow(clippy::enum_glob_use, reason = "a table reads best with bare names")]

use num_bigint::BigInt;

use super::builder::{Builder, Node, with_width};
use crate::interp::machine::operands::Operands;
use crate::interp::machine::ops;
use crate::interp::{LOCAL_APERTURE, PRIVATE_APERTURE};
use crate::ir::{Id, InstFlags, InstRef, Operand};
use crate::llvm_ir::address_space::{FLAT, LDS, SCRATCH};
use crate::semantics::generic::Sign::{Signed, Unsigned};
use crate::semantics::generic::{Arithmetic, FpOp, IntegerOp, Op, Sign, SignOp, ValueType};
use crate::semantics::{Format, Rounding, low_bits};
use crate::target::Family::{self, *};

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<ops::Op> {
    let mut lowering = Lowering::new(operands, inst)?;
    let results = match operation(inst) {
        Some(op) => lowering.apply(op)?,
        None => lowering.compose(operands)?,
    };
    lowering.finish(operands, results)
}

/// The operation whose arguments are the inputs of `inst`, in order.
fn operation(inst: InstRef) -> Option<Op> {
    let family = inst.opcode().family();
    match family {
        G_ICMP => Op::of_icmp(inst.bracketed(1, "intpred")?),
        G_FCMP => Op::of_fcmp(inst.bracketed(1, "floatpred")?),
        _ => (instruction(family).and_then(Op::of_instruction))
            .or_else(|| Op::of_intrinsic(&format!("llvm.{}", intrinsic(family)?), &[]))
            .or_else(|| without_name(family)),
    }
}

/// The instruction of LLVM IR that an opcode stands for.
fn instruction(family: Family) -> Option<&'static str> {
    Some(match family {
        G_ADD | G_PTR_ADD => "add",
        G_SUB => "sub",
        G_MUL => "mul",
        G_UDIV => "udiv",
        G_SDIV => "sdiv",
        G_UREM => "urem",
        G_SREM => "srem",
        G_AND | G_PTRMASK => "and",
        G_OR => "or",
        G_XOR => "xor",
        G_SHL => "shl",
        G_LSHR => "lshr",
        G_ASHR => "ashr",
        G_ZEXT | G_PTRTOINT | G_INTTOPTR | G_AMDGPU_COPY_SCC_VCC => "zext",
        G_TRUNC | G_AMDGPU_COPY_VCC_SCC => "trunc",
        G_SEXT => "sext",
        G_BITCAST | G_AMDGPU_READANYLANE => "bitcast",
        G_SELECT => "select",
        G_FNEG => "fneg",
        G_FADD | G_STRICT_FADD => "fadd",
        G_FSUB | G_STRICT_FSUB => "fsub",
        G_FMUL | G_STRICT_FMUL => "fmul",
        G_FDIV | G_STRICT_FDIV => "fdiv",
        G_FREM | G_STRICT_FREM => "frem",
        G_FPEXT | G_FPTRUNC => "fpext",
        G_UITOFP => "uitofp",
        G_SITOFP => "sitofp",
        G_FPTOUI => "fptoui",
        G_FPTOSI => "fptosi",
        _ => return None,
    })
}

/// The intrinsic that an opcode stands for, without `llvm.`.
fn intrinsic(family: Family) -> Option<&'static str> {
    Some(match family {
        G_UADDO => "uadd.with.overflow",
        G_SADDO => "sadd.with.overflow",
        G_USUBO => "usub.with.overflow",
        G_SSUBO => "ssub.with.overflow",
        G_UMULO => "umul.with.overflow",
        G_SMULO => "smul.with.overflow",
        G_UADDSAT => "uadd.sat",
        G_SADDSAT => "sadd.sat",
        G_USUBSAT => "usub.sat",
        G_SSUBSAT => "ssub.sat",
        G_USHLSAT => "ushl.sat",
        G_SSHLSAT => "sshl.sat",
        G_FSHL => "fshl",
        G_FSHR => "fshr",
        G_UCMP => "ucmp",
        G_SCMP => "scmp",
        G_UMIN => "umin",
        G_SMIN => "smin",
        G_UMAX => "umax",
        G_SMAX => "smax",
        G_ABS => "abs",
        G_CTLZ => "ctlz",
        G_CTTZ => "cttz",
        G_CTPOP => "ctpop",
        G_BITREVERSE => "bitreverse",
        G_BSWAP => "bswap",
        G_FABS => "fabs",
        G_FCOPYSIGN => "copysign",
        G_IS_FPCLASS => "is.fpclass",
        G_FMA | G_STRICT_FMA => "fma",
        G_FSQRT | G_STRICT_FSQRT => "sqrt",
        G_FMINNUM => "minnum",
        G_FMAXNUM => "maxnum",
        G_FMINIMUM => "minimum",
        G_FMAXIMUM => "maximum",
        G_FMINIMUMNUM => "minimumnum",
        G_FMAXIMUMNUM => "maximumnum",
        G_FFLOOR => "floor",
        G_FCEIL => "ceil",
        G_INTRINSIC_TRUNC => "trunc",
        G_FRINT | G_FNEARBYINT | G_INTRINSIC_ROUNDEVEN => "rint",
        G_INTRINSIC_ROUND => "round",
        G_INTRINSIC_LRINT | G_INTRINSIC_LLRINT => "lrint",
        G_LROUND | G_LLROUND => "lround",
        G_FCANONICALIZE => "canonicalize",
        G_FLDEXP | G_STRICT_FLDEXP => "ldexp",
        G_FFREXP => "frexp",
        G_FMODF => "modf",
        G_FPTOUI_SAT => "fptoui.sat",
        G_FPTOSI_SAT => "fptosi.sat",
        G_FEXP => "exp",
        G_FEXP2 => "exp2",
        G_FEXP10 => "exp10",
        G_FLOG => "log",
        G_FLOG2 => "log2",
        G_FLOG10 => "log10",
        G_FSIN => "sin",
        G_FCOS => "cos",
        G_FSINCOS => "sincos",
        G_FPOW => "pow",
        G_FPOWI => "powi",
        G_VECREDUCE_ADD => "vector.reduce.add",
        G_VECREDUCE_MUL => "vector.reduce.mul",
        G_VECREDUCE_AND => "vector.reduce.and",
        G_VECREDUCE_OR => "vector.reduce.or",
        G_VECREDUCE_XOR => "vector.reduce.xor",
        G_VECREDUCE_UMIN => "vector.reduce.umin",
        G_VECREDUCE_SMIN => "vector.reduce.smin",
        G_VECREDUCE_UMAX => "vector.reduce.umax",
        G_VECREDUCE_SMAX => "vector.reduce.smax",
        G_VECREDUCE_FADD | G_VECREDUCE_SEQ_FADD => "vector.reduce.fadd",
        G_VECREDUCE_FMUL | G_VECREDUCE_SEQ_FMUL => "vector.reduce.fmul",
        G_VECREDUCE_FMIN => "vector.reduce.fmin",
        G_VECREDUCE_FMAX => "vector.reduce.fmax",
        G_VECREDUCE_FMINIMUM => "vector.reduce.fminimum",
        G_VECREDUCE_FMAXIMUM => "vector.reduce.fmaximum",
        _ => return None,
    })
}

/// The operations that LLVM IR has no name for.
fn without_name(family: Family) -> Option<Op> {
    use IntegerOp::{Div, MulHigh, Rem};
    Some(match family {
        G_UMULH => Op::Integer(MulHigh(Unsigned)),
        G_SMULH => Op::Integer(MulHigh(Signed)),
        G_UDIVREM => Op::Both(&[Op::Integer(Div(Unsigned)), Op::Integer(Rem(Unsigned))]),
        G_SDIVREM => Op::Both(&[Op::Integer(Div(Signed)), Op::Integer(Rem(Signed))]),
        G_FMAD => Op::Fp(FpOp::Mad),
        G_FMINNUM_IEEE => Op::Fp(FpOp::MinNumIeee),
        G_FMAXNUM_IEEE => Op::Fp(FpOp::MaxNumIeee),
        G_AMDGPU_FFBH_U32 => Op::Instruction(&[V_FFBH_U32]),
        G_AMDGPU_FFBL_B32 => Op::Instruction(&[V_FFBL_B32]),
        G_AMDGPU_RCP_IFLAG => Op::Instruction(&[V_RCP_IFLAG_F32]),
        G_AMDGPU_CVT_F32_UBYTE0 => Op::Instruction(&[V_CVT_F32_UBYTE0]),
        G_AMDGPU_CVT_F32_UBYTE1 => Op::Instruction(&[V_CVT_F32_UBYTE1]),
        G_AMDGPU_CVT_F32_UBYTE2 => Op::Instruction(&[V_CVT_F32_UBYTE2]),
        G_AMDGPU_CVT_F32_UBYTE3 => Op::Instruction(&[V_CVT_F32_UBYTE3]),
        G_AMDGPU_CVT_PK_I16_I32 => Op::Instruction(&[V_CVT_PK_I16_I32]),
        G_AMDGPU_FMED3 => Op::Instruction(&[V_MED3_F16, V_MED3_F32]),
        G_AMDGPU_SMED3 => Op::Instruction(&[V_MED3_I16, V_MED3_I32]),
        G_AMDGPU_UMED3 => Op::Instruction(&[V_MED3_U16, V_MED3_U32]),
        G_AMDGPU_MAD_U64_U32 => Op::Instruction(&[V_MAD_U64_U32]),
        G_AMDGPU_MAD_I64_I32 => Op::Instruction(&[V_MAD_I64_I32]),
        _ => return None,
    })
}

/// An instruction on its way to an expression.
pub(super) struct Lowering<'f> {
    inst: InstRef<'f>,
    pub builder: Builder,
    flags: InstFlags,
    /// Its register inputs, and the immediates of an intrinsic.
    pub inputs: Vec<Node>,
    pub results: Vec<ValueType>,
}

impl<'f> Lowering<'f> {
    pub fn new(operands: &mut Operands, inst: InstRef<'f>) -> Option<Self> {
        let (mut builder, mut inputs, count) = (Builder::default(), Vec::new(), inst.explicit_result_count());
        builder.site = inst.id.index();
        for (index, operand) in inst.explicit_operands().iter().enumerate().skip(count) {
            match *operand {
                Operand::Reg(_) => inputs.push(builder.read(operands.typed(inst, index)?)?),
                // The other intrinsics that are one instruction have no immediates but flags.
                Operand::Imm(table) if inst.intrinsic() == Some("llvm.amdgcn.bitop3") => {
                    inputs.push(builder.constant(32, table))
                }
                Operand::Imm(flag) if inst.intrinsic().is_some() => inputs.push(builder.constant(1, flag)),
                Operand::Imm(classes) if inst.opcode().family() == G_IS_FPCLASS => {
                    inputs.push(builder.constant(32, classes));
                }
                _ => {}
            }
        }
        let results = (0..count).map(|index| Some(operands.typed(inst, index)?.ty)).collect::<Option<_>>()?;
        let mut flags = inst.flags();
        flags.set(
            InstFlags::REASSOC,
            flags.contains(InstFlags::REASSOC) || matches!(inst.opcode().family(), G_VECREDUCE_FADD | G_VECREDUCE_FMUL),
        );
        // A `G_SELECT` may choose between integers, of which the function's attributes say nothing.
        if inst.opcode().family() != G_SELECT {
            flags |= operands.implied_flags;
        }
        Some(Self { inst, builder, flags, inputs, results })
    }

    pub fn finish(mut self, operands: &mut Operands, results: Vec<Node>) -> Option<ops::Op> {
        (results.len() == self.results.len()).then_some(())?;
        for (index, node) in results.into_iter().enumerate() {
            self.builder.write(operands.typed(self.inst, index)?, node)?;
        }
        Some(self.builder.finish())
    }

    pub fn apply(&mut self, op: Op) -> Option<Vec<Node>> {
        let (first, result) = (self.inputs.first()?.ty, *self.results.first()?);
        let expression = &mut self.builder.expression;
        let format = |ty: ValueType| Format::with_bits(ty.element.bits());
        if let Op::Integer(IntegerOp::Compare(predicate, _)) | Op::Fp(FpOp::Compare(predicate)) = op {
            expression.comparison = Some(predicate).filter(|_| first.columns() == 1);
        }
        if let Op::Fp(op) = op {
            expression.input_format = format(first).filter(|_| op.reads_float(0));
            expression.result_format = format(result).filter(|_| op.writes_float());
        } else if let Op::Sign(SignOp::Neg | SignOp::Abs | SignOp::CopySign) = op {
            expression.input_format = format(first);
        }
        self.builder.apply_with(op, self.flags, &self.inputs, &self.results)
    }

    fn immediate(&self) -> Option<u32> {
        self.inst.explicit_operands().last()?.imm()?.try_into().ok()
    }

    fn compose(&mut self, operands: &Operands) -> Option<Vec<Node>> {
        let (family, result, immediate) = (self.inst.opcode().family(), *self.results.first()?, self.immediate());
        let known_index = || operands.generic.as_ref()?.constant(self.inst, self.inst.explicit_operands().len() - 1);
        let (builder, bits) = (&mut self.builder, result.element.bits());
        let node = match (family, &self.inputs[..]) {
            (G_ANYEXT, &[value]) => builder.any_extend(value, bits)?,
            (G_SEXT_INREG, &[value]) => {
                let narrow = builder.resize(value, Signed, immediate.filter(|&narrow| narrow <= bits)?)?;
                builder.resize(narrow, Signed, bits)?
            }
            (G_ASSERT_ZEXT, &[value]) => builder.assert_fits(value, InstFlags::NUW, immediate?)?,
            (G_ASSERT_SEXT, &[value]) => builder.assert_fits(value, InstFlags::NSW, immediate?)?,
            (G_CTLZ_ZERO_UNDEF | G_CTTZ_ZERO_UNDEF, &[value]) => {
                let op = if family == G_CTLZ_ZERO_UNDEF { IntegerOp::LeadingZeros } else { IntegerOp::TrailingZeros };
                let zero_is_poison = builder.constant(1, 1);
                builder.apply(Op::Integer(op), &[value, zero_is_poison], result)?
            }
            (G_ROTL, &[value, by]) => builder.apply(Op::Integer(IntegerOp::FunnelLeft), &[value, value, by], result)?,
            (G_ROTR, &[value, by]) => {
                builder.apply(Op::Integer(IntegerOp::FunnelRight), &[value, value, by], result)?
            }
            (G_ABDU | G_ABDS, &[a, b]) => {
                let sign = if family == G_ABDS { Signed } else { Unsigned };
                let (greater, less) =
                    (builder.integer(IntegerOp::Max(sign), a, b)?, builder.integer(IntegerOp::Min(sign), a, b)?);
                builder.integer(IntegerOp::Wrapping(Arithmetic::Sub), greater, less)?
            }
            (G_AMDGPU_S_MUL_I64_I32 | G_AMDGPU_S_MUL_U64_U32, &[a, b]) => {
                let sign = if family == G_AMDGPU_S_MUL_I64_I32 { Signed } else { Unsigned };
                let [a, b] = [a, b].map(|factor| {
                    let low = builder.resize(factor, sign, 32)?;
                    builder.resize(low, sign, bits)
                });
                builder.integer(IntegerOp::Wrapping(Arithmetic::Mul), a?, b?)?
            }
            (G_UBFX, &[value, offset, width]) => builder.bit_field(Unsigned, value, offset, width)?,
            (G_SBFX, &[value, offset, width]) => builder.bit_field(Signed, value, offset, width)?,
            (G_UADDE | G_SADDE | G_USUBE | G_SSUBE, &[a, b, carry]) => {
                let arithmetic = if matches!(family, G_UADDE | G_SADDE) { Arithmetic::Add } else { Arithmetic::Sub };
                let sign = if matches!(family, G_SADDE | G_SSUBE) { Signed } else { Unsigned };
                return builder.with_carry(arithmetic, sign, [a, b, carry], *self.results.get(1)?);
            }
            (G_INTRINSIC_FPTRUNC_ROUND, &[value]) => {
                use Rounding::*;
                let modes = [TowardZero, NearestTiesToEven, TowardPositive, TowardNegative, NearestTiesToAway];
                builder.apply(Op::Fp(FpOp::Convert(*modes.get(immediate? as usize)?)), &[value], result)?
            }
            (G_AMDGPU_CLAMP, &[value]) => {
                let (max, clamp) = (Op::Instruction(&[V_MAX_F16, V_MAX_F32, V_MAX_F64]), builder.constant(1, 1));
                let clamped = value.elements().map(|it| builder.apply(max, &[it, it, it, clamp], it.ty));
                let clamped: Vec<_> = clamped.collect::<Option<_>>()?;
                builder.concatenate(&clamped)?
            }
            (G_AMDGPU_WAVE_ADDRESS, &[stack_pointer]) => {
                let target = self.inst.func.target;
                let scale =
                    builder.constant(32, if target.has_buffer_scratch() { target.wave.threads().ilog2() } else { 0 });
                builder.integer(IntegerOp::ShiftRight(Unsigned), stack_pointer, scale)?
            }
            (G_ADDRSPACE_CAST, &[pointer]) => builder.cast_pointer(self.inst, pointer, 1)?,
            (G_MERGE_VALUES | G_BUILD_VECTOR | G_CONCAT_VECTORS, parts) => builder.concatenate(parts)?,
            (G_BUILD_VECTOR_TRUNC, parts) => {
                let wide = builder.concatenate(parts)?;
                builder.resize(wide, Unsigned, bits)?
            }
            (G_UNMERGE_VALUES, &[whole]) => {
                let parts = ValueType { count: self.results.len() as u32, ..ValueType::integer(result.bits()) };
                return Some(builder.bitcast(whole, parts)?.elements().collect());
            }
            (G_EXTRACT, &[whole]) => builder.extract(whole, immediate?, result.bits())?,
            (G_INSERT, &[whole, part]) => builder.insert(whole, immediate?, part)?,
            (G_EXTRACT_SUBVECTOR, &[whole]) => builder.extract(whole, immediate?.checked_mul(bits)?, result.bits())?,
            (G_INSERT_SUBVECTOR, &[whole, part]) => builder.insert(whole, immediate?.checked_mul(bits)?, part)?,
            (G_EXTRACT_VECTOR_ELT, &[vector, index]) => {
                match known_index().and_then(|index| vector.element(index.try_into().ok()?)) {
                    Some(element) => element,
                    None => builder.indexed_element(vector, index)?,
                }
            }
            (G_INSERT_VECTOR_ELT, &[vector, element, index]) => {
                builder.with_element(vector, element, index, known_index())?
            }
            (G_SHUFFLE_VECTOR, &[first, second]) => {
                let (both, undefined) = (builder.concatenate(&[first, second])?, builder.undefined_above(0, bits));
                let chosen = self.inst.bracketed(3, "shufflemask")?.split(',').map(|index| match index.trim() {
                    "undef" => Some(undefined),
                    index => both.element(index.parse().ok()?),
                });
                builder.concatenate(&chosen.collect::<Option<Vec<_>>>()?)?
            }
            _ => return None,
        };
        Some(vec![node])
    }
}

impl Builder {
    /// `value`, or poison if truncating it to `bits` breaks the promise of `flag`.
    fn assert_fits(&mut self, value: Node, flag: InstFlags, bits: u32) -> Option<Node> {
        let narrow = with_width(value.ty, bits.min(value.ty.element.bits()));
        let narrow = self.apply_with(Op::Integer(IntegerOp::Resize(Unsigned)), flag, &[value], &[narrow])?.pop()?;
        let poison_or_not = self.is_equal(narrow, 0)?;
        self.select(poison_or_not, value, value)
    }

    fn bit_field(&mut self, sign: Sign, value: Node, offset: Node, width: Node) -> Option<Node> {
        let bits = value.ty.element.bits();
        let (all, zero) = (self.constant(width.ty.element.bits(), bits), self.constant(bits, 0));
        let unwanted = self.integer(IntegerOp::Wrapping(Arithmetic::Sub), all, width)?;
        let at_bottom = self.integer(IntegerOp::ShiftRight(sign), value, offset)?;
        let at_top = self.integer(IntegerOp::Wrapping(Arithmetic::Shl), at_bottom, unwanted)?;
        let (field, is_empty) =
            (self.integer(IntegerOp::ShiftRight(sign), at_top, unwanted)?, self.is_equal(width, 0)?);
        self.select(is_empty, zero, field)
    }

    /// The result and the carry or overflow. If both of the two steps overflow, the second undoes the first.
    fn with_carry(
        &mut self,
        arithmetic: Arithmetic,
        sign: Sign,
        [a, b, carry]: [Node; 3],
        flag: ValueType,
    ) -> Option<Vec<Node>> {
        let carry = self.resize(carry, Unsigned, 1)?;
        let carry = self.resize(carry, Unsigned, a.ty.element.bits())?;
        let (wrapping, overflows) =
            (IntegerOp::Wrapping(arithmetic), Op::Integer(IntegerOp::Overflows(arithmetic, sign)));
        let partial = self.integer(wrapping, a, b)?;
        let (first, second) = (self.apply(overflows, &[a, b], flag)?, self.apply(overflows, &[partial, carry], flag)?);
        Some(vec![self.integer(wrapping, partial, carry)?, self.integer(IntegerOp::Xor, first, second)?])
    }

    /// Casts `pointer`, which is operand `index`, to the address space of the result. Null stays null, although it is
    /// all ones in LDS and in scratch.
    pub fn cast_pointer(&mut self, inst: InstRef, pointer: Node, index: usize) -> Option<Node> {
        let ty = |index: usize| inst.func.low_level_type(inst.operands().get(index)?.reg()?.reg);
        let (from, to) = (ty(index)?, ty(0)?);
        let (cast, null, new_null) = match (from.number, to.number) {
            (FLAT, LDS | SCRATCH) => (self.resize(pointer, Unsigned, 32)?, 0, low_bits(32)),
            (LDS | SCRATCH, FLAT) => {
                let aperture = if from.number == LDS { LOCAL_APERTURE } else { PRIVATE_APERTURE };
                let (offset, base) = (self.resize(pointer, Unsigned, 64)?, self.constant(64, aperture << 32));
                (self.integer(IntegerOp::Or, offset, base)?, low_bits(32), 0)
            }
            _ => return (pointer.ty.element.bits() == 64 && from.bits() == to.bits()).then_some(pointer),
        };
        let (is_null, new_null) = (self.is_equal(pointer, null)?, self.constant(cast.ty.element.bits(), new_null));
        self.select(is_null, new_null, cast)
    }

    fn extract(&mut self, whole: Node, offset: u32, bits: u32) -> Option<Node> {
        let (whole, offset) = (self.bitcast(whole, ValueType::integer(whole.ty.bits()))?, self.constant(32, offset));
        let shifted = self.integer(IntegerOp::ShiftRight(Unsigned), whole, offset)?;
        self.resize(shifted, Unsigned, bits)
    }

    fn insert(&mut self, whole: Node, offset: u32, part: Node) -> Option<Node> {
        let (bits, width) = (whole.ty.bits(), part.ty.bits());
        (offset < bits).then_some(())?;
        let (whole, part) =
            (self.bitcast(whole, ValueType::integer(bits))?, self.bitcast(part, ValueType::integer(width))?);
        let kept = self.constant(bits, !(((BigInt::from(1) << width) - BigInt::from(1)) << offset));
        let (part, offset) = (self.resize(part, Unsigned, bits)?, self.constant(32, offset));
        let (rest, part) = (
            self.integer(IntegerOp::And, whole, kept)?,
            self.integer(IntegerOp::Wrapping(Arithmetic::Shl), part, offset)?,
        );
        self.integer(IntegerOp::Or, rest, part)
    }

    /// An index that is out of range gives an undefined element.
    fn indexed_element(&mut self, vector: Node, index: Node) -> Option<Node> {
        let undefined = self.undefined_above(0, vector.ty.element.bits());
        vector.elements().zip(0..).try_fold(undefined, |otherwise, (element, position)| {
            let is_chosen = self.is_equal(index, position)?;
            self.select(is_chosen, element, otherwise)
        })
    }

    /// An index that is out of range gives an undefined vector.
    fn with_element(&mut self, vector: Node, element: Node, index: Node, known: Option<u64>) -> Option<Node> {
        let mut elements = Vec::from_iter(vector.elements());
        if let Some(replaced) = known.and_then(|index| elements.get_mut(index as usize)) {
            *replaced = element;
            return self.concatenate(&elements);
        }
        for (old, position) in elements.iter_mut().zip(0..) {
            let is_chosen = self.is_equal(index, position)?;
            *old = self.select(is_chosen, element, *old)?;
        }
        let (changed, count) = (self.concatenate(&elements)?, self.constant(index.ty.bits(), vector.ty.count));
        let is_in_range = self.apply(Op::of_icmp("ult")?, &[index, count], ValueType::integer(1))?;
        let undefined = self.undefined_above(0, element.ty.bits());
        self.select(is_in_range, changed, undefined)
    }
}
