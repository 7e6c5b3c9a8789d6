//! The commonest f32 operations, done by the host's own f32 arithmetic.
//!
//! IEEE 754 fixes their results, so the host gives the same bits as `exact` does whenever the mode rounds to nearest
//! and keeps denormals. Only a NaN differs from host to host, and it is made canonical.

use super::operation::{FloatFunction, FloatOp};
use crate::semantics::batch::{Batch, update};
use crate::semantics::defined::Defined;
use crate::semantics::format::{Format, Rounding};
use crate::semantics::types::Type;

const F16: Type = Type::Float(Format::F16);
const F32: Type = Type::Float(Format::F32);

/// Returns `None`, and leaves the batch alone, if the host cannot compute this function.
pub(super) fn eval(function: &FloatFunction, batch: &mut Batch<Defined>) -> Option<()> {
    use FloatOp::{Add, Convert, Fma, Mul, Sub};
    let FloatFunction { operation, types, output, mode } = *function;
    let is_read_exactly =
        |&ty: &Type| matches!(ty, F16 | F32) && ty.format().is_some_and(|it| mode.reads_denormals(it));
    let is_written_exactly = types.result == F32
        && output.rounding.unwrap_or(mode.rounding(Format::F32)) == Rounding::NearestTiesToEven
        && mode.writes_denormals(Format::F32)
        && !output.clamp;
    let is_simple = matches!(operation, Add | Sub | Mul | Fma | Convert) && !batch.wants_flags();
    (is_simple && is_written_exactly && types.arguments[..batch.arity].iter().all(is_read_exactly)).then_some(())?;

    for (column, _) in batch.arguments_mut().zip(types.arguments).filter(|&(_, ty)| ty == F16) {
        update(column, widen_f16);
    }
    match operation {
        Add => each(batch, |[a, b, _]| a + b),
        Sub => each(batch, |[a, b, _]| a - b),
        Mul => each(batch, |[a, b, _]| a * b),
        Fma => each(batch, |[a, b, c]| a.mul_add(b, c)),
        _ => each(batch, |[a, _, _]| a),
    }
    Some(())
}

#[inline]
fn each(batch: &mut Batch<Defined>, compute: impl Fn([f32; 3]) -> f32) {
    batch.each(|arguments| {
        let value = compute(arguments.map(|Defined(bits)| f32::from_bits(bits as u32)));
        Defined(if value.is_nan() { Format::F32.nan() as u32 } else { value.to_bits() }.into())
    });
}

/// Converts an f16 to an f32. It shifts the fields into place, and one multiplication then corrects the exponent's bias
/// and normalises a denormal.
#[inline]
fn widen_f16(Defined(bits): Defined) -> Defined {
    const REBIAS: f32 = f32::from_bits((127 + 127 - 15) << 23);
    let (sign, magnitude) = (bits as u32 & 0x8000, bits as u32 & 0x7fff);
    let special = if magnitude >= 0x7c00 { f32::INFINITY.to_bits() } else { 0 };
    Defined(((f32::from_bits(magnitude << 13) * REBIAS).to_bits() | special | sign << 16).into())
}
