//! Helpers for writing assembly text.

/// Appends one line to a `String`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        let _ = std::fmt::Write::write_fmt($out, format_args!($($format)*));
        $out.push('\n');
    }};
}
pub(super) use put;

/// A placeholder in labels for the function's position in the file, which is known only when the listings are joined.
/// It cannot clash with a symbol, because symbols have no control characters.
pub(super) const FUNCTION_NUMBER: char = '\0';

/// Encloses the number of a source file among those of one function, until the files of all functions are numbered.
pub(super) const FILE_NUMBER: char = '\x01';
