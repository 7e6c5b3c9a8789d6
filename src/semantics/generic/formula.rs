//! LLVM's operations for a solver. Each gives what an ordinary run of the interpreter does, as tests check.

use super::element::{ElementType, ValueType};
use super::float::Function;
use super::instruction::Instruction;
use super::integer::{limits, typed};
use super::op::{Arithmetic, FpOp, IntegerOp, Op, Sign, SignOp};
use super::operation::Operation;
use crate::ir::InstFlags;
use crate::semantics::bit_vector::{BitVector, Count, IntType, low_bits};
use crate::semantics::float::{FloatFunction, FloatOp, Formula, OutputModifiers};
use crate::semantics::format::{Format, Rounding};
use crate::semantics::mode::Mode;
use crate::semantics::types::{Signature, Type};
use crate::target::Relations;

/// The counterpart of an `Element`. The word means nothing where the flag is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Term<V> {
    pub word: V,
    pub is_poison: V,
}

pub(crate) struct Evaluation<V> {
    pub results: Vec<Term<V>>,
    pub is_undefined_behaviour: V,
    /// A flag that says whether the rest is right. It is clear where arithmetic meets undefined bits that are not poison,
    /// and where `freeze` has a choice.
    pub is_exact: V,
}

fn not<V: BitVector>(flag: V) -> V {
    flag ^ V::constant(1)
}

fn equals<V: BitVector>(word: V, value: u64) -> V {
    not((word ^ V::constant(value)).is_nonzero())
}

impl Operation {
    /// `None` if there is no formula for this operation, or for integers as wide as its own.
    pub fn formula<V: Formula>(
        &self,
        mode: Mode,
        arguments: &[&[Term<V>]],
        constant: impl Fn(V) -> Option<u64>,
    ) -> Option<Evaluation<V>> {
        if self.arguments.iter().chain(&self.results).any(|ty| ty.element.bits() > 64) {
            return None;
        }
        let mut all =
            Evaluation { results: Vec::new(), is_undefined_behaviour: V::constant(0), is_exact: V::constant(1) };
        match self.op {
            Op::Bitcast => all.results = bitcast(self.arguments[0], arguments[0], self.results[0]),
            Op::Instruction(families) => {
                let instruction = Instruction::new(families, &self.arguments, &self.results)?;
                let is_poison = arguments.concat().iter().fold(V::constant(0), |any, it| any | it.is_poison);
                let pack = |(ty, columns): (&ValueType, &&[Term<V>])| {
                    bitcast(*ty, columns, ValueType::integer(ty.bits()))[0].word
                };
                let packed = Vec::from_iter(self.arguments.iter().zip(arguments).map(pack));
                let words = instruction.formula(mode, &packed, constant)?;
                all.results.extend(words.into_iter().map(|word| Term { word, is_poison }));
            }
            Op::Reduce(&op) => {
                let (terms, ty) = (arguments.concat(), self.results[0]);
                let step = |total, &term| self.scalar(op, &[ty; 2], ty, mode, &[total, term], &mut all);
                let total = terms[1..].iter().try_fold(terms[0], step)?;
                all.results.push(total);
            }
            op => {
                let ops = if let Op::Both(ops) = op { &ops[..] } else { std::slice::from_ref(&self.op) };
                for (&op, &ty) in ops.iter().zip(&self.results) {
                    for element in 0..ty.count as usize {
                        let own = Vec::from_iter(arguments.iter().map(|columns| columns[element % columns.len()]));
                        let result = self.scalar(op, &self.arguments, ty, mode, &own, &mut all)?;
                        all.results.push(result);
                    }
                }
            }
        }
        Some(all)
    }

    fn scalar<V: Formula>(
        &self,
        op: Op,
        types: &[ValueType],
        result: ValueType,
        mode: Mode,
        arguments: &[Term<V>],
        all: &mut Evaluation<V>,
    ) -> Option<Term<V>> {
        let (signature, zero) = (self.signature(types, result), V::constant(0));
        let terms =
            [0, 1, 2].map(|index| arguments.get(index).copied().unwrap_or(Term { word: zero, is_poison: zero }));
        let words @ [a, b, c] = terms.map(|term| term.word);
        let (flags, bits) = (self.flags, signature.arguments[0].bits());
        let mut is_poison = terms[0].is_poison | terms[1].is_poison | terms[2].is_poison;
        let tracks_undefined_bits = flags.is_empty()
            && match op {
                Op::Integer(IntegerOp::Wrapping(Arithmetic::Shl) | IntegerOp::ShiftRight(_)) => {
                    all.is_exact = all.is_exact & (is_poison | b.is_wholly_defined());
                    true
                }
                Op::Integer(IntegerOp::Wrapping(_) | IntegerOp::And | IntegerOp::Or | IntegerOp::Xor) => true,
                Op::Integer(IntegerOp::Resize(_) | IntegerOp::Compare(..) | IntegerOp::SwapBytes) => true,
                Op::Select => {
                    all.is_exact = all.is_exact & (terms[0].is_poison | a.is_wholly_defined());
                    true
                }
                _ => false,
            };
        if !tracks_undefined_bits {
            let is_clear = |term: &Term<V>| term.is_poison | term.word.is_wholly_defined();
            all.is_exact = terms.iter().fold(all.is_exact, |so_far, term| so_far & is_clear(term));
        }
        let ruled_out =
            |float: V, ty: ElementType| ty.format().map_or(zero, |format| is_ruled_out(float, format, flags));
        let (word, breaks_flags) = match op {
            Op::Integer(op) => {
                if let IntegerOp::Div(sign) | IntegerOp::Rem(sign) = op {
                    let may_be_least = terms[0].is_poison | equals(a, 1 << (bits - 1));
                    let overflows =
                        V::constant((sign == Sign::Signed).into()) & may_be_least & equals(b, low_bits(bits));
                    all.is_undefined_behaviour =
                        all.is_undefined_behaviour | terms[1].is_poison | equals(b, 0) | overflows;
                }
                let word = integer(op, bits, signature.result.bits(), words)?;
                (word, breaks_integer_flags(op, flags, [bits, signature.result.bits()], [a, b], word))
            }
            Op::Fp(op) => float(&Function::new(op, &signature, mode), words)?,
            Op::Sign(op) => {
                let (format, other) = (signature.arguments[0].format()?, signature.arguments[1]);
                let signed = |sign: V| a.with_field(bits - 1, 1, sign);
                match op {
                    SignOp::Neg => (a ^ V::constant(format.sign()), ruled_out(a, result.element)),
                    SignOp::Abs => (signed(zero), ruled_out(a, result.element)),
                    SignOp::CopySign => {
                        (signed(b >> (other.bits() - 1)), ruled_out(a, result.element) | ruled_out(b, other))
                    }
                    SignOp::IsClass => (format.class_of(a).cases(4, |class| b >> class).bit(0), zero),
                }
            }
            Op::Select => {
                is_poison = terms[0].is_poison | a.select(terms[1].is_poison, terms[2].is_poison);
                (a.select(b, c), ruled_out(a.select(b, c), result.element))
            }
            Op::Freeze => {
                all.is_exact = all.is_exact & not(is_poison);
                is_poison = zero;
                (a, zero)
            }
            Op::Bitcast | Op::Both(_) | Op::Reduce(_) | Op::Instruction(_) => return None,
        };
        Some(Term { word, is_poison: is_poison | breaks_flags })
    }
}

fn bitcast<V: BitVector>(from: ValueType, value: &[Term<V>], to: ValueType) -> Vec<Term<V>> {
    let (old, new) = (from.element.bits(), to.element.bits());
    let element = |start: u32| {
        let mut term = Term { word: V::constant(0), is_poison: V::constant(0) };
        for index in start / old..(start + new).div_ceil(old) {
            let (first, end, source) =
                (start.max(index * old), (start + new).min((index + 1) * old), value[index as usize]);
            term.word = term.word.with_field(first - start, end - first, source.word >> (first - index * old));
            term.is_poison = term.is_poison | source.is_poison;
        }
        term
    };
    (0..to.count).map(|index| element(index * new)).collect()
}

fn wrapping<V: BitVector>(arithmetic: Arithmetic, bits: u32, a: V, b: V) -> V {
    match arithmetic {
        Arithmetic::Add => a.wrapping_add(b),
        Arithmetic::Sub => a.wrapping_sub(b),
        Arithmetic::Mul => a.wrapping_mul(b),
        Arithmetic::Shl => a.shift_left_by(b, bits.next_power_of_two()),
    }
    .low(bits)
}

fn shift_right<V: BitVector>(value: V, amount: V, ty: IntType) -> V {
    value.extended(ty).shift_right_by(amount, IntType { bits: ty.bits.next_power_of_two(), ..ty }).low(ty.bits)
}

/// The upper half of the product.
fn multiply_high<V: BitVector>(a: V, b: V, ty: IntType) -> V {
    let (a, b) = (a.extended(ty), b.extended(ty));
    if ty.bits <= 32 {
        return a.wrapping_mul(b).field(ty.bits, ty.bits);
    }
    let part = |i: u32, j: u32| a.field(32 * i, 32).wrapping_mul(b.field(32 * j, 32));
    let middle = part(1, 0).wrapping_add(part(0, 0) >> 32);
    let mut high = V::sum([part(1, 1), middle >> 32, part(0, 1).wrapping_add(middle.low(32)) >> 32]);
    if ty.signed {
        high = high.wrapping_sub(a & b.shift_right_signed(63)).wrapping_sub(b & a.shift_right_signed(63));
    }
    if ty.bits == 64 { high } else { (high << (64 - ty.bits) | a.wrapping_mul(b) >> ty.bits).low(ty.bits) }
}

fn overflows<V: BitVector>(arithmetic: Arithmetic, ty: IntType, a: V, b: V) -> V {
    let (result, top) = (wrapping(arithmetic, ty.bits, a, b), ty.bits - 1);
    match arithmetic {
        Arithmetic::Add if ty.signed => ((a ^ result) & (b ^ result)).bit(top),
        Arithmetic::Sub if ty.signed => ((a ^ result) & (a ^ b)).bit(top),
        Arithmetic::Add => (a & b | (a | b) & !result).bit(top),
        Arithmetic::Sub => a.is_less(b, ty),
        Arithmetic::Mul => {
            let extension = if ty.signed { (result >> top).sign_extended(1).low(ty.bits) } else { V::constant(0) };
            (multiply_high(a, b, ty) ^ extension).is_nonzero()
        }
        Arithmetic::Shl => (shift_right(result, b, ty) ^ a).is_nonzero(),
    }
}

/// The quotient and the remainder, by long division.
fn divide<V: BitVector>(a: V, b: V, ty: IntType) -> [V; 2] {
    let zero = V::constant(0);
    let sign = |value: V| if ty.signed { value.bit(ty.bits - 1) } else { zero };
    let negated_if = |flag: V, value: V| flag.select(zero.wrapping_sub(value).low(ty.bits), value);
    let (dividend, divisor) = (negated_if(sign(a), a), negated_if(sign(b), b));
    let (mut quotient, mut rest) = (zero, zero);
    for index in (0..ty.bits).rev() {
        rest = rest << 1 | dividend.bit(index);
        let goes_in = not(rest.is_less(divisor, IntType::unsigned(ty.bits)));
        rest = goes_in.select(rest.wrapping_sub(divisor), rest).low(ty.bits - index);
        quotient = quotient | goes_in << index;
    }
    [negated_if(sign(a) ^ sign(b), quotient), negated_if(sign(a), rest)]
}

fn integer<V: BitVector>(op: IntegerOp, bits: u32, result_bits: u32, [a, b, c]: [V; 3]) -> Option<V> {
    use IntegerOp::*;
    let (typed, zero) = (|sign| typed(sign, bits), V::constant(0));
    let funnel = |by: u32| if by == 0 { a } else { a << by | b >> (bits - by) };
    let word = match op {
        Wrapping(arithmetic) => wrapping(arithmetic, bits, a, b),
        Saturating(arithmetic, sign) => {
            let (least, greatest) = limits(typed(sign));
            let is_low = match (sign, arithmetic) {
                (Sign::Unsigned, _) => V::constant((arithmetic == Arithmetic::Sub).into()),
                (Sign::Signed, Arithmetic::Mul) => (a ^ b).bit(bits - 1),
                (Sign::Signed, _) => a.bit(bits - 1),
            };
            let limit = is_low.select(V::constant(least as u64), V::constant(greatest as u64));
            overflows(arithmetic, typed(sign), a, b).select(limit, wrapping(arithmetic, bits, a, b))
        }
        Overflows(arithmetic, sign) => overflows(arithmetic, typed(sign), a, b),
        MulHigh(sign) => multiply_high(a, b, typed(sign)),
        Div(sign) => divide(a, b, typed(sign))[0],
        Rem(sign) => divide(a, b, typed(sign))[1],
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        ShiftRight(sign) => shift_right(a, b, typed(sign)),
        FunnelLeft | FunnelRight if !bits.is_power_of_two() => return None,
        FunnelLeft => c.cases(bits.trailing_zeros(), funnel),
        FunnelRight => c.cases(bits.trailing_zeros(), |by| if by == 0 { b } else { funnel(bits - by) }),
        Resize(sign) => a.extended(typed(sign)),
        Compare(predicate, sign) => a.compare(b, predicate, typed(sign)),
        ThreeWayCompare(sign) => b.is_less(a, typed(sign)).wrapping_sub(a.is_less(b, typed(sign))),
        Min(sign) => a.min(b, typed(sign)),
        Max(sign) => a.max(b, typed(sign)),
        Abs => a.bit(bits - 1).select(zero.wrapping_sub(a), a),
        LeadingZeros => (a << (64 - bits) | V::constant(low_bits(64 - bits))).count(Count::LeadingZeros),
        TrailingZeros => (a | V::constant(!low_bits(bits))).count(Count::TrailingZeros),
        CountOnes => a.count(Count::Ones),
        ReverseBits => a.reverse_bits() >> (64 - bits),
        SwapBytes => (0..bits).step_by(8).fold(zero, |high, at| high << 8 | a.field(at, 8)),
    };
    Some(word.low(result_bits))
}

/// A flag that says whether the operation makes poison of arguments that are not.
fn breaks_integer_flags<V: BitVector>(
    op: IntegerOp,
    flags: InstFlags,
    [bits, result_bits]: [u32; 2],
    [a, b]: [V; 2],
    result: V,
) -> V {
    use IntegerOp::*;
    let (zero, has) = (V::constant(0), |flag| flags.contains(flag));
    let wraps = |flag, sign| match op {
        Wrapping(arithmetic) if has(flag) => overflows(arithmetic, typed(sign, bits), a, b),
        Resize(_) if has(flag) && result_bits < bits => {
            (a.extended(typed(sign, result_bits)).low(bits) ^ a).is_nonzero()
        }
        _ => zero,
    };
    let shifts_too_far =
        if op.is_shift() { not(b.is_less(V::constant(bits.into()), IntType::unsigned(64))) } else { zero };
    let breaks_own = match op {
        Or if has(InstFlags::DISJOINT) => (a & b).is_nonzero(),
        Resize(_) if has(InstFlags::NNEG) => a.bit(bits - 1),
        Compare(..) if has(InstFlags::SAMESIGN) => (a ^ b).bit(bits - 1),
        ShiftRight(_) if has(InstFlags::EXACT) => (wrapping(Arithmetic::Shl, bits, result, b) ^ a).is_nonzero(),
        Div(sign) if has(InstFlags::EXACT) => divide(a, b, typed(sign, bits))[1].is_nonzero(),
        Abs => b.bit(0) & equals(a, 1 << (bits - 1)),
        LeadingZeros | TrailingZeros => b.bit(0) & equals(a, 0),
        _ => zero,
    };
    shifts_too_far | wraps(InstFlags::NUW, Sign::Unsigned) | wraps(InstFlags::NSW, Sign::Signed) | breaks_own
}

fn is_ruled_out<V: BitVector>(float: V, format: Format, flags: InstFlags) -> V {
    let if_set = |flag| V::constant(flags.contains(flag).into());
    match flags.intersects(InstFlags::NNAN | InstFlags::NINF) {
        true => format
            .is_nan(float)
            .select(if_set(InstFlags::NNAN), if_set(InstFlags::NINF) & format.reaches(float, format.infinity())),
        false => V::constant(0),
    }
}

/// The machine operation that gives the same bits as an ordinary run of `function`, with the types in which it works.
fn machine_function(function: &Function) -> Option<FloatFunction> {
    let (mut mode, mut rounding) = (function.mode, None);
    let operation = match function.op {
        FpOp::Add => FloatOp::Add,
        FpOp::Sub => FloatOp::Sub,
        FpOp::Mul => FloatOp::Mul,
        FpOp::Fma | FpOp::MulAdd => FloatOp::Fma,
        FpOp::Compare(predicate) => FloatOp::Compare(predicate),
        FpOp::MinNum | FpOp::MinimumNum | FpOp::MinNumIeee => FloatOp::Min,
        FpOp::MaxNum | FpOp::MaximumNum | FpOp::MaxNumIeee | FpOp::Canonicalize => FloatOp::Max,
        FpOp::Minimum => FloatOp::Minimum,
        FpOp::Maximum => FloatOp::Maximum,
        FpOp::Round(Rounding::TowardZero) => FloatOp::Trunc,
        FpOp::Round(Rounding::TowardNegative) => FloatOp::Floor,
        FpOp::Round(Rounding::TowardPositive) => FloatOp::Ceil,
        FpOp::Round(Rounding::NearestTiesToEven) => FloatOp::Nearest,
        FpOp::Ldexp => FloatOp::Scale,
        FpOp::Mantissa => FloatOp::Mantissa,
        FpOp::Exponent => FloatOp::Exponent,
        FpOp::Convert(own) => {
            rounding = Some(own).filter(|&own| own != Rounding::NearestTiesToEven);
            FloatOp::Convert
        }
        FpOp::FromInteger(_) | FpOp::ToInteger(_) | FpOp::ToIntegerSaturating(_) => FloatOp::Convert,
        _ => return None,
    };
    if matches!(function.op, FpOp::MinNum | FpOp::MinimumNum | FpOp::MaxNum | FpOp::MaximumNum) {
        mode = mode.without_ieee();
    }
    let is_unsigned = matches!(
        function.op,
        FpOp::FromInteger(Sign::Unsigned) | FpOp::ToInteger(Sign::Unsigned) | FpOp::ToIntegerSaturating(Sign::Unsigned)
    );
    let ty = |format: Option<Format>, bits: u32| match format {
        Some(format) => (format != Format::BF16).then_some(Type::Float(format)),
        None => (bits <= 32).then_some(if is_unsigned { Type::Unsigned(bits as u8) } else { Type::Signed(bits as u8) }),
    };
    let mut arguments = [Type::Unsigned(32); 3];
    for (index, argument) in arguments.iter_mut().enumerate().take(function.arity) {
        *argument = ty(function.arguments[index], function.signature.arguments[index].bits())?;
    }
    if function.op == FpOp::Canonicalize {
        arguments[1] = arguments[0];
    }
    let types = Signature { arguments, result: ty(function.result, function.signature.result.bits())? };
    Some(FloatFunction { operation, types, output: OutputModifiers { rounding, ..OutputModifiers::default() }, mode })
}

/// The result, and a flag that says whether it is poison.
fn float<V: Formula>(function: &Function, words @ [a, ..]: [V; 3]) -> Option<(V, V)> {
    let (op, signature, zero) = (function.op, function.signature, V::constant(0));
    let (flags, bits) = (signature.flags, signature.result.bits());
    if matches!(op, FpOp::RoundToInteger(_)) || op == FpOp::Exponent && bits < 16 || !function.mode.is_usual_for_ir() {
        return None;
    }
    let word = match machine_function(function) {
        Some(machine) => {
            let words = if op == FpOp::Canonicalize { [a, a, zero] } else { words };
            let [a, b, c] = [0, 1, 2].map(|index| words[index].extended(machine.types.arguments[index].as_int()));
            machine.formula([a, b, c, zero])[usize::from(matches!(op, FpOp::Compare(_)))].low(bits)
        }
        None => {
            let widths = signature.arguments.map(ElementType::bits);
            let name = format!("{op:?} {widths:?} {:?} {:?} {:?}", function.arguments, function.result, function.mode);
            V::named_function(&name, words, bits)
        }
    };
    let floats = words.into_iter().zip(function.arguments).chain([(word, function.result)]);
    let mut is_poison =
        floats.fold(zero, |any, (float, format)| any | format.map_or(zero, |it| is_ruled_out(float, it, flags)));
    match (op, function.arguments[0]) {
        (FpOp::FromInteger(Sign::Unsigned), _) if flags.contains(InstFlags::NNEG) => {
            is_poison = is_poison | a.bit(signature.arguments[0].bits() - 1);
        }
        (FpOp::ToInteger(sign), Some(format)) => {
            let (least, greatest) = limits(typed(sign, bits));
            // A double cannot hold `least - 1` of a wide type, but then no float lies between that and `least` either.
            let floor = if least < -(1 << 52) { (least as f64).next_down() } else { (least - 1) as f64 };
            let relates =
                |predicate, bound, rounding| format.relates(a, V::constant(format.encode(bound, rounding)), predicate);
            let fits = relates(Relations::GREATER, floor, Rounding::TowardNegative)
                & relates(Relations::LESS, (greatest + 1) as f64, Rounding::TowardPositive);
            is_poison = is_poison | not(fits);
        }
        _ => {}
    }
    Some((word, is_poison))
}
