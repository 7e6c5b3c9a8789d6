//! Keeps the line information of a function that was compiled with `-g`.
//!
//! `.loc` directives make the assembler build a line table. Debuggers find that table through a compile unit, so each
//! function also gets a minimal one. Variables and inlined calls are not described.

use std::fmt::Write;

use super::text::{FILE_NUMBER, put};
use crate::ir::{Function, InstRef};
use crate::llvm_ir::{IrModule, SourceLine, unescape};

/// Prints the `.loc` directives of one function.
pub(super) struct LineTracker<'a, 's> {
    module: &'a IrModule<'s>,
    current: Option<SourceLine<'s>>,
    /// The paths of the files that the directives name, in quotes.
    pub files: Vec<String>,
}

impl<'a, 's> LineTracker<'a, 's> {
    /// Prints the line at which the function starts. `None` if it has no debug information.
    pub fn start(out: &mut String, func: &Function, module: &'a IrModule<'s>) -> Option<Self> {
        let header = func.ir.part(func.signature?.header);
        let subprogram = &header[memchr::memmem::rfind(header.as_bytes(), b" !dbg ")? + " !dbg ".len()..];
        let mut tracker = Self { module, current: None, files: Vec::new() };
        tracker.move_to(out, module.source_line(subprogram)?);
        Some(tracker)
    }

    /// An instruction that a pass made has the location of the one that it was made for.
    pub fn note(&mut self, out: &mut String, inst: InstRef) {
        let rest_of_line = || inst.func.source().text()[inst.text().origin.start as usize..].lines().next();
        let location = (!inst.text().origin.is_empty()).then(rest_of_line).flatten();
        let location = location.and_then(|line| line.split_once("debug-location "));
        if let Some(line) = location.and_then(|(_, location)| self.module.source_line(location)) {
            self.move_to(out, line);
        }
    }

    fn move_to(&mut self, out: &mut String, line: SourceLine<'s>) {
        if self.current.replace(line) == Some(line) {
            return;
        }
        let path = match line.file {
            [directory, name] if directory.is_empty() || name.starts_with('/') => quoted(&unescape(name)),
            [directory, name] => quoted(&unescape(&format!("{directory}/{name}"))),
        };
        let file = self.files.iter().position(|known| *known == path).unwrap_or(self.files.len());
        self.files.extend((file == self.files.len()).then_some(path));
        put!(out, "\t.loc {FILE_NUMBER}{file}{FILE_NUMBER} {} {}", line.line, line.column);
    }
}

fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b' '..=b'~' if !matches!(byte, b'"' | b'\\') => text.push(byte.into()),
            _ => _ = write!(text, "\\{byte:03o}"),
        }
    }
    text + "\""
}

/// `text` with the numbers that the function's `own` files have among `all`, which is sorted.
pub(super) fn with_file_numbers(text: &str, own: &[String], all: &[String]) -> String {
    let number = |index: &str| all.binary_search(own.get(index.parse::<usize>().ok()?)?).ok();
    let pieces = text.split(FILE_NUMBER).zip([false, true].into_iter().cycle());
    let pieces = pieces.map(|(piece, is_index)| match is_index.then(|| number(piece)).flatten() {
        Some(position) => (position + 1).to_string(),
        None => piece.to_owned(),
    });
    pieces.collect()
}

/// Prints what all functions share: the list of files, and the format of their compile units.
pub(super) fn print_start(out: &mut String, files: &[String]) {
    if files.is_empty() {
        return;
    }
    for (number, path) in (1..).zip(files) {
        put!(out, "\t.file {number} {path}");
    }
    put!(out, "\t.section .debug_line,\"\",@progbits\n.Lline_table:");
    put!(out, "\t.section .debug_abbrev,\"\",@progbits\n.Labbreviations:");
    put!(out, "\t.byte 1, 0x11, 1, 0x03, 0x08, 0x10, 0x17, 0x11, 0x01, 0x12, 0x06, 0, 0 ; a unit: name, lines, range");
    put!(out, "\t.byte 2, 0x2e, 0, 0x03, 0x08, 0x11, 0x01, 0x12, 0x06, 0, 0, 0 ; a subprogram: name, range");
}

/// Prints the DWARF 4 compile unit of the function at position `number`.
pub(super) fn print_unit(out: &mut String, number: usize, name: &str, file: &str) {
    let range = format!("\t.quad .Lfunc_begin{number}\n\t.long .Lfunc_end{number}-.Lfunc_begin{number}");
    put!(out, "\t.section .debug_info,\"\",@progbits\n\t.long .Lunit_end{number}-.Lunit{number}\n.Lunit{number}:");
    put!(out, "\t.short 4\n\t.long .Labbreviations\n\t.byte 8");
    put!(out, "\t.byte 1\n\t.asciz {file}\n\t.long .Lline_table\n{range}");
    put!(out, "\t.byte 2\n\t.asciz {}\n{range}", quoted(name.as_bytes()));
    put!(out, "\t.byte 0\n.Lunit_end{number}:\n\t.text");
}
