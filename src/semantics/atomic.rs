//! What an atomic operation leaves in memory.

use std::cmp::Ordering;

use super::bit_vector::{BitVector, IntType, low_bits};
use super::format::Format;
use crate::target::Atomic;

/// The operand with which `operation` leaves any value of so many `bits` as it is.
pub(crate) fn atomic_identity(operation: Atomic, bits: u32) -> Option<u64> {
    match operation {
        Atomic::Add | Atomic::Sub | Atomic::ClampedSub | Atomic::ConditionalSub => Some(0),
        Atomic::Or | Atomic::Xor | Atomic::UnsignedMax => Some(0),
        Atomic::And | Atomic::UnsignedMin => Some(low_bits(bits)),
        Atomic::SignedMin => Some(low_bits(bits - 1)),
        Atomic::SignedMax => Some(1 << (bits - 1)),
        _ => None,
    }
}

/// The value that `operation` stores in place of `old`, which has 32 or 64 `bits`. `data[1]` is the comparand of a
/// compare-and-swap, or the bits that a masked OR sets.
pub(crate) fn apply_atomic<V: BitVector>(operation: Atomic, bits: u32, old: V, data: [V; 2]) -> V {
    let (signed, unsigned) = (IntType::signed(bits), IntType::unsigned(bits));
    let [old, data, second] = [old, data[0], data[1]].map(|value| value.low(bits));
    let (zero, one) = (V::constant(0), V::constant(1));
    let format = if bits == 32 { Format::F32 } else { Format::F64 };
    let of_floats = |a, b, function: &dyn Fn(f64, f64) -> u64| {
        V::of_numbers([a, b], |[a, b]| function(format.decode(a), format.decode(b)))
    };
    // -0 is less than +0, and if one operand is a NaN the result is the other.
    let extreme = |wanted: Ordering| {
        let data_wins = |old: f64, data: f64| (old.is_nan() || !data.is_nan() && data.total_cmp(&old) == wanted).into();
        of_floats(old, data, &data_wins).select(data, old)
    };
    let add_halves = |format: Format| {
        let sum = |[a, b]: [u64; 2]| format.nearest(format.decode(a) + format.decode(b));
        let half = |at| V::of_numbers([old.field(at, 16), data.field(at, 16)], sum);
        half(0).with_field(16, 16, half(16))
    };
    match operation {
        Atomic::Swap => data,
        Atomic::And => old & data,
        Atomic::Or => old | data,
        Atomic::Xor => old ^ data,
        Atomic::MaskedOr => old & !data | second,
        Atomic::Add => old.wrapping_add(data),
        Atomic::Sub => old.wrapping_sub(data),
        Atomic::ReverseSub => data.wrapping_sub(old),
        Atomic::ClampedSub => old.is_less(data, unsigned).select(zero, old.wrapping_sub(data)),
        Atomic::ConditionalSub => old.is_less(data, unsigned).select(old, old.wrapping_sub(data)),
        Atomic::Increment => old.is_less(data, unsigned).select(old.wrapping_add(one), zero),
        // If `old` is zero it wraps to the greatest number, so the minimum is `data`, as required.
        Atomic::Decrement => old.wrapping_sub(one).low(bits).min(data, unsigned),
        Atomic::SignedMin => old.extended(signed).min(data.extended(signed), signed),
        Atomic::SignedMax => old.extended(signed).max(data.extended(signed), signed),
        Atomic::UnsignedMin => old.min(data, unsigned),
        Atomic::UnsignedMax => old.max(data, unsigned),
        Atomic::CompareSwap => (old ^ second).is_nonzero().select(old, data),
        Atomic::FloatCompareSwap => of_floats(old, second, &|found, wanted| (found == wanted).into()).select(data, old),
        Atomic::FloatMin => extreme(Ordering::Less),
        Atomic::FloatMax => extreme(Ordering::Greater),
        // A double has more than twice the digits of a single, so rounding the sum twice does no harm.
        Atomic::FloatAdd => of_floats(old, data, &|old, data| format.nearest(old + data)),
        Atomic::PackedF16Add => add_halves(Format::F16),
        Atomic::PackedBf16Add => add_halves(Format::BF16),
    }
}
