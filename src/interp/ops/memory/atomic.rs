//! What an atomic operation leaves in memory.

use crate::interp::{Word, low_bits};
use crate::target::Atomic;

/// The new value, of 32 or 64 `bits`. A swap compares with the second of `data`, and a masked OR sets it.
pub(in crate::interp::ops) fn apply_atomic(operation: Atomic, bits: u32, old: Word, data: [Word; 2]) -> Word {
    let [first, second] = data;
    match operation {
        Atomic::Swap => first,
        Atomic::And => old & first,
        Atomic::Or => old | first,
        Atomic::Xor => old ^ first,
        Atomic::MaskedOr => old & !first | second,
        Atomic::Add => old.wrapping_add(first),
        Atomic::Sub => old.wrapping_sub(first),
        Atomic::ReverseSub => first.wrapping_sub(old),
        Atomic::CompareSwap => (old ^ second).low(bits).is_nonzero().select(old, first),
        Atomic::FloatCompareSwap => match (old.low(bits).value(), second.low(bits).value()) {
            (Some(found), Some(wanted)) if to_float(found, bits) == to_float(wanted, bits) => first,
            (Some(_), Some(_)) => old,
            _ => old.either(first),
        },
        _ => match (old.low(bits).value(), first.low(bits).value()) {
            (Some(old), Some(data)) => Word::defined(on_numbers(operation, bits, old, data)),
            _ => Word::UNDEFINED,
        },
    }
}

/// The operations whose every result bit needs every input bit.
fn on_numbers(operation: Atomic, bits: u32, old: u64, data: u64) -> u64 {
    let signed = |value: u64| (value << (64 - bits)) as i64;
    let float = |value| to_float(value, bits);
    // Floats in order, with -0 below +0. A NaN loses.
    let data_wins =
        |wanted| float(old).is_nan() || !float(data).is_nan() && float(data).total_cmp(&float(old)) == wanted;
    let chosen = |data_wins: bool| if data_wins { data } else { old };
    match operation {
        Atomic::ClampedSub => old.saturating_sub(data),
        Atomic::Increment if old >= data => 0,
        Atomic::Increment => (old + 1) & low_bits(bits),
        Atomic::Decrement if old == 0 || old > data => data,
        Atomic::Decrement => old - 1,
        Atomic::SignedMin => chosen(signed(data) < signed(old)),
        Atomic::SignedMax => chosen(signed(data) > signed(old)),
        Atomic::UnsignedMin => old.min(data),
        Atomic::UnsignedMax => old.max(data),
        Atomic::FloatMin => chosen(data_wins(std::cmp::Ordering::Less)),
        Atomic::FloatMax => chosen(data_wins(std::cmp::Ordering::Greater)),
        // A double has more than twice the digits of a single, so rounding the sum twice does no harm.
        _ => from_float(float(old) + float(data), bits),
    }
}

fn to_float(value: u64, bits: u32) -> f64 {
    if bits == 32 { f32::from_bits(value as u32).into() } else { f64::from_bits(value) }
}

fn from_float(value: f64, bits: u32) -> u64 {
    match (bits, value.is_nan()) {
        (32, true) => 0x7fc0_0000,
        (32, false) => (value as f32).to_bits().into(),
        (_, true) => 0x7ff8 << 48,
        (_, false) => value.to_bits(),
    }
}
