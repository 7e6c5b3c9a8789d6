//! A large file from llc, read a few functions at a time. Fresh memory for all of it would cost more than parsing it.

use std::io::{self, Read, Seek, SeekFrom};

use memchr::memmem;

use super::batches::batch_bytes;
use super::document::{FUNCTION_MARKER, LLC_END, LLC_START};
use crate::source::{Diagnostic, Source};

const SHARED_LINE: &str = "---\n";
/// How much more is read while a piece lacks the end of its last function.
const STEP: usize = 32 << 10;
/// The same for each piece, so that one can reuse the memory of another.
const CAPACITY: usize = 1 << 20;

pub(crate) trait File: Read + Seek + Send {}

impl<F: Read + Seek + Send> File for F {}

/// The first piece has the IR module. Each shares its last line, a `---`, with the next, so that a diagnostic shows the
/// same lines around its place wherever the file was cut.
pub(crate) struct Pieces {
    name: String,
    file: Box<dyn File>,
    bytes_left: usize,
    lines_read: usize,
}

pub(super) struct Piece {
    name: String,
    bytes: io::Result<Vec<u8>>,
    lines_before: usize,
}

impl Pieces {
    /// Whether `file` starts and ends as llc's output does. It is left at its start.
    pub fn suit(file: &mut impl File) -> io::Result<bool> {
        let (mut start, mut end) = ([0; LLC_START.len()], [0; LLC_END.len()]);
        file.read_exact(&mut start)?;
        file.seek(SeekFrom::End(-(end.len() as i64)))?;
        file.read_exact(&mut end)?;
        file.rewind()?;
        Ok(start == LLC_START.as_bytes() && end == LLC_END.as_bytes())
    }

    pub fn new(name: String, file: impl File + 'static, bytes: usize) -> Self {
        Self { name, file: Box::new(file), bytes_left: bytes, lines_read: 0 }
    }

    /// The piece that has the IR module, and no function.
    pub(super) fn head(&mut self) -> Piece {
        self.piece(0)
    }

    /// The other pieces. Each is a batch.
    pub(super) fn rest(mut self) -> impl Iterator<Item = Piece> {
        std::iter::from_fn(move || (self.bytes_left > 0).then(|| self.piece(batch_bytes(self.bytes_left))))
    }

    fn piece(&mut self, at_least: usize) -> Piece {
        let (bytes, lines_before) = (self.read_to_marker(at_least), self.lines_read);
        match &bytes {
            Ok(bytes) => self.lines_read += memchr::memchr_iter(b'\n', bytes).count().saturating_sub(1),
            Err(_) => self.bytes_left = 0,
        }
        Piece { name: self.name.clone(), bytes, lines_before }
    }

    fn read_to_marker(&mut self, at_least: usize) -> io::Result<Vec<u8>> {
        let (mut bytes, mut searched) = (Vec::with_capacity(CAPACITY.min(self.bytes_left)), at_least);
        while bytes.len() < self.bytes_left {
            let more = self.bytes_left.min(searched + STEP) - bytes.len();
            bytes.try_reserve(more)?;
            if (&mut self.file).take(more as u64).read_to_end(&mut bytes)? < more {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if let Some(at) = bytes.get(searched..).and_then(|rest| memmem::find(rest, FUNCTION_MARKER)) {
                let end = searched + at + FUNCTION_MARKER.len();
                let next_start = end - SHARED_LINE.len();
                self.file.seek_relative(-((bytes.len() - next_start) as i64))?;
                self.bytes_left -= next_start;
                bytes.truncate(end);
                return Ok(bytes);
            }
            searched = bytes.len().saturating_sub(FUNCTION_MARKER.len());
        }
        self.bytes_left = 0;
        Ok(bytes)
    }
}

impl Piece {
    pub fn decode(self) -> Result<Source, Diagnostic> {
        let bytes = self.bytes.map_err(|error| Diagnostic::unreadable(&self.name, &error))?;
        Ok(Source::decode(self.name, bytes)?.after_lines(self.lines_before))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;
    use crate::ir::{Function, Module};
    use crate::syntax::{Input, TargetOptions, parse_each, print_embedded_ir, print_function, untouched};

    /// All that a user would see: the IR, the functions with their targets, and the errors with their places.
    fn outcome(input: Input) -> (String, Vec<String>) {
        let mut text = String::new();
        let print = |_: &Module, func: Function| text += &format!("{}\n{}", func.target, print_function(&func));
        let parsed = parse_each(input, &TargetOptions::default(), untouched, print).unwrap();
        let errors = parsed.errors.iter().map(|error| {
            let mut shown = String::new();
            miette::NarratableReportHandler::new().render_report(&mut shown, error).unwrap();
            shown
        });
        (print_embedded_ir(&parsed.module).concat() + &text, errors.collect())
    }

    fn file(functions: usize) -> String {
        let function = |number: usize| {
            let last = ["S_ENDPGM 0", "S_ENDPGM 0\r", "%0:vgpr_33 = IMPLICIT_DEF ; é", "S_NOP 0\nisSSA:"][number % 4];
            let body = "    S_NOP 0\n".repeat(number * number % 4001);
            let stray = if number.is_multiple_of(7) { "---\n--- |\n  not IR\n" } else { "" };
            format!("{stray}---\nname: f{}\nbody: |\n  bb.0:\n{body}    {last}\n...\n", number % 100)
        };
        let ir = "  define void @f99() #0 {\n  }\n  attributes #0 = { \"target-cpu\"=\"gfx1150\" }\n...\n";
        format!("{LLC_START}\n{ir}{}", String::from_iter((1..=functions).map(function)))
    }

    #[test]
    fn a_file_reads_the_same_in_pieces_as_whole() {
        let text = file(110);
        assert!(Pieces::suit(&mut Cursor::new(&text)).unwrap());
        let pieces = || Pieces::new("f.mir".into(), Cursor::new(text.clone()), text.len());
        assert!(pieces().rest().count() > 8);
        let whole = outcome(Source::new("f.mir", text.clone()).unwrap().into());
        assert!(whole.0.contains("gfx1150") && whole.1.iter().any(|error| error.contains("a second function")));
        assert!(outcome(Input::Pieces(pieces())) == whole);
    }

    #[test]
    fn a_file_that_shrinks_while_it_is_read_is_an_error() {
        let text = file(2);
        let (_, errors) = outcome(Input::Pieces(Pieces::new("f.mir".into(), Cursor::new(text.repeat(400)), 1 << 20)));
        assert!(errors.last().unwrap().contains("cannot read f.mir"), "{errors:?}");
    }
}
