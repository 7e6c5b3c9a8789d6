//! The instructions that exist to serve one sequence: exact division, reducing a large angle, and cube maps.
//!
//! Division scales its operands out of the ranges where Newton's steps would lose bits, iterates,
//! scales back within its last FMA, and then patches the special cases:
//!
//! ```text
//! d', _ = div_scale d, d, n      n', scaled = div_scale n, d, n
//! q = div_fixup (div_fmas error, 1/d', estimate, scaled), d, n
//! ```

use super::format::{Format, Rounding};

/// The power of two by which division scales.
fn step(format: Format) -> i32 {
    if format == Format::F64 { 128 } else { 64 }
}

/// Scales `value`, which is one of the other two. The flag says that the quotient is scaled too.
pub(super) fn div_scale(format: Format, [value, denominator, numerator]: [f64; 3]) -> (f64, bool) {
    if numerator == 0.0 || denominator == 0.0 {
        return (f64::NAN, true);
    }
    let is_tiny = |value: f64| value.abs() < format.least_normal();
    let spread = format.biased_exponent(numerator) - format.biased_exponent(denominator);
    let (far, has_small_numerator) =
        ((format.bias() + 1) / 4 * 3, format.biased_exponent(numerator) <= format.fraction_bits() as i32 + 1);
    // The directions in which the denominator and the numerator move.
    let (below, above) = match (is_tiny(denominator.recip()), is_tiny(numerator / denominator)) {
        _ if spread >= far => (1, 0),
        _ if is_tiny(denominator) => (1, 1),
        (true, true) => (-1, 0),
        (true, false) => (-1, -1),
        (false, true) => (0, 1),
        // AMD's pseudocode lacks this case, but hardware is known to set the flag for the least normal over one.
        _ if has_small_numerator && spread <= -far => (0, 1),
        _ if has_small_numerator => (1, 1),
        _ => (0, 0),
    };
    let direction = if value == denominator { below } else { above };
    (libm::scalbn(value, direction * step(format)), below != above)
}

/// The last FMA. A scaled quotient was moved towards 1, so the estimate shows which way is back.
pub(super) fn div_fmas(format: Format, arguments: [f64; 3], is_scaled: bool, rounding: Rounding) -> f64 {
    let scale = match is_scaled {
        false => 0,
        true if format.biased_exponent(arguments[2]) > format.bias() => step(format),
        true => -step(format),
    };
    format.fma(arguments, scale, rounding)
}

pub(super) fn div_fixup(format: Format, [quotient, denominator, numerator]: [f64; 3]) -> f64 {
    let is_special = |value: f64| value == 0.0 || !value.is_finite();
    if is_special(numerator) || is_special(denominator) {
        return numerator / denominator;
    }
    let spread = format.biased_exponent(numerator) - format.biased_exponent(denominator);
    let magnitude = if spread < -format.bias() - format.fraction_bits() as i32 {
        0.0
    } else if quotient.is_nan() {
        // Newton's steps subtracted infinities.
        f64::INFINITY
    } else {
        quotient
    };
    magnitude.copysign(numerator.signum() * denominator.signum())
}

/// The face of a cube map that a direction points at, the S and T coordinates there, and twice the major axis.
pub(super) fn cube([x, y, z]: [f64; 3]) -> [f64; 4] {
    let (axis, major, [if_positive, if_negative]) = if z.abs() >= x.abs() && z.abs() >= y.abs() {
        (2.0, z, [[x, -y], [-x, -y]])
    } else if y.abs() >= x.abs() {
        (1.0, y, [[x, z], [x, -z]])
    } else {
        (0.0, x, [[-z, -y], [z, -y]])
    };
    let (side, [s, t]) = if major < 0.0 { (1.0, if_negative) } else { (0.0, if_positive) };
    [2.0 * axis + side, s, t, 2.0 * major]
}

/// The fraction of 2/π, of which hardware holds 1,201 bits.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
];

/// A 53-bit `segment` of 2/π, counted from the first bit that adds more than whole turns to `angle`.
pub(super) fn trig_preop(angle: f64, segment: i32) -> f64 {
    let exponent = Format::F64.biased_exponent(angle);
    let skipped = segment * 53 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let window = word(skipped / 64) << 64 | word(skipped / 64 + 1);
    let digits = window << (skipped % 64) >> (128 - 53);
    // For the largest angles the segment would underflow, and the caller scales the angle down to match.
    let boost = if exponent >= 1968 { 128 } else { 0 };
    libm::scalbn(digits as f64, boost - 53 - skipped)
}
