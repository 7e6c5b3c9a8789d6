//! The three instructions that exist only for correctly rounded division.
//!
//! Division scales its operands out of the ranges where Newton's steps would lose bits, iterates,
//! scales back within its last FMA, and then patches the special cases:
//!
//! ```text
//! d', _ = div_scale d, d, n      n', scaled = div_scale n, d, n
//! q = div_fixup (div_fmas error, 1/d', estimate, scaled), d, n
//! ```

use crate::semantics::format::{Format, Rounding};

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
    // Whether the denominator and the numerator are scaled up (1), down (-1) or not at all.
    let (denominator_step, numerator_step) = match (is_tiny(denominator.recip()), is_tiny(numerator / denominator)) {
        _ if spread >= far => (1, 0),
        _ if is_tiny(denominator) => (1, 1),
        (true, true) => (-1, 0),
        (true, false) => (-1, -1),
        (false, true) => (0, 1),
        // AMD's pseudocode lacks this case, but hardware is known to set the flag when the least normal is divided by
        // one.
        _ if has_small_numerator && spread <= -far => (0, 1),
        _ if has_small_numerator => (1, 1),
        _ => (0, 0),
    };
    let direction = if value == denominator { denominator_step } else { numerator_step };
    (libm::scalbn(value, direction * step(format)), denominator_step != numerator_step)
}

/// The last FMA, which also undoes the scaling. A quotient was scaled towards 1, so the exponent of the estimate tells
/// which way to scale back.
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
        // The Newton steps overflowed, and subtracted one infinity from another.
        f64::INFINITY
    } else {
        quotient
    };
    magnitude.copysign(numerator.signum() * denominator.signum())
}
