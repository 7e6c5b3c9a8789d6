//! Helpers for writing assembly text.

/// Appends one line to a `String`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        let _ = std::fmt::Write::write_fmt($out, format_args!($($format)*));
        $out.push('\n');
    }};
}
pub(super) use put;

/// Stands in a label for the function's position in the file, which [`code_object`] fills in.
/// No symbol can hold a control character.
pub(super) const FUNCTION_NUMBER: char = '\0';
