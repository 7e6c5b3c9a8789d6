//! Standard output and standard error for text that a person reads.

use std::io::{self, IsTerminal, Write};

use crate::source::printable;

/// Whether to colour what goes to `stream`.
pub(super) fn wants_colour(stream: &impl IsTerminal) -> bool {
    let setting = |name| std::env::var_os(name).unwrap_or_default();
    stream.is_terminal() && setting("NO_COLOR").is_empty() && setting("TERM") != "dumb"
}

/// Escapes the control characters in what it writes, other than the colour codes of a stream that wants colour.
pub(super) struct Escaping<W> {
    stream: W,
    has_colour: bool,
}

pub(super) fn stdout() -> Escaping<io::StdoutLock<'static>> {
    Escaping { stream: io::stdout().lock(), has_colour: wants_colour(&io::stdout()) }
}

pub(super) fn stderr() -> Escaping<io::StderrLock<'static>> {
    Escaping { stream: io::stderr().lock(), has_colour: wants_colour(&io::stderr()) }
}

/// Writes a line to standard error. A failure is ignored, since there is nowhere left to report it.
pub(super) fn say(line: &str) {
    _ = stderr().write_all(format!("{}\n", printable(line)).as_bytes());
}

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(bytes);
        let (mut escaped, mut rest) = (String::with_capacity(text.len()), &*text);
        while let Some((before, after)) = rest.split_once("\x1b[").filter(|_| self.has_colour) {
            let is_colour =
                after.trim_start_matches(|next: char| next.is_ascii_digit() || next == ';').starts_with('m');
            escaped.extend([&*printable(before), if is_colour { "\x1b[" } else { "\\u001b[" }]);
            rest = after;
        }
        escaped += &printable(rest);
        self.stream.write_all(escaped.as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_colour_codes_pass_and_only_where_colour_is_wanted() {
        let written = |has_colour| {
            let mut out = Escaping { stream: Vec::new(), has_colour };
            out.write_all("\x1b[1;31ma\x1b[2J\x1b]0;b\x07\u{9b}\r\té\n".as_bytes()).unwrap();
            String::from_utf8(out.stream).unwrap()
        };
        let rest = "a\\u001b[2J\\u001b]0;b\\u0007\\u009b\\u000d\té\n";
        assert_eq!([written(true), written(false)], [format!("\x1b[1;31m{rest}"), format!("\\u001b[1;31m{rest}")]);
    }
}
