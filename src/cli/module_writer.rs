//! Writes a module a function at a time.
//!
//! Standard output gets each function at once, whatever becomes of the others, so the text is never all in memory.
//! A file gets them all or none.

use std::io::{self, BufWriter, Stdout, Write};
use std::path::Path;

use super::{Status, output};
use crate::ir::Module;
use crate::source::Diagnostic;
use crate::syntax::print_embedded_ir;

pub(super) struct ModuleWriter<'a> {
    /// The document that holds the IR module. It goes before the first function.
    ir: [&'a str; 3],
    sink: Sink<'a>,
}

enum Sink<'a> {
    Stdout { stream: io::Result<BufWriter<Stdout>>, has_begun: bool },
    File { path: &'a Path, functions: Vec<String> },
}

impl<'a> ModuleWriter<'a> {
    pub fn new(module: &'a Module, path: Option<&'a Path>) -> Self {
        let sink = match path {
            Some(path) => Sink::File { path, functions: Vec::new() },
            None => Sink::Stdout { stream: Ok(BufWriter::new(io::stdout())), has_begun: false },
        };
        Self { ir: print_embedded_ir(module), sink }
    }

    pub fn function(&mut self, text: String) {
        match &mut self.sink {
            Sink::File { functions, .. } => functions.push(text),
            Sink::Stdout { stream, has_begun } => {
                if !std::mem::replace(has_begun, true) {
                    attempt(stream, |to| self.ir.iter().try_for_each(|piece| to.write_all(piece.as_bytes())));
                }
                attempt(stream, |to| to.write_all(text.as_bytes()));
            }
        }
    }

    /// Puts the text so far before whatever standard error gets next.
    pub fn flush(&mut self) {
        if let Sink::Stdout { stream, .. } = &mut self.sink {
            attempt(stream, Write::flush);
        }
    }

    pub fn finish(self, status: Status) -> Result<(), Diagnostic> {
        match self.sink {
            Sink::Stdout { stream, has_begun: true } => {
                output::outcome_of_writing(None, stream.and_then(|mut to| to.flush()))
            }
            _ if status != Status::Fine => Ok(()),
            Sink::Stdout { .. } => output::write(None, self.ir),
            Sink::File { path, functions } => {
                output::write(Some(path), self.ir.into_iter().chain(functions.iter().map(String::as_str)))
            }
        }
    }
}

/// The first error takes the stream's place, and nothing more is written.
fn attempt<W>(stream: &mut io::Result<W>, write: impl FnOnce(&mut W) -> io::Result<()>) {
    if let Ok(Err(error)) = stream.as_mut().map(write) {
        *stream = Err(error);
    }
}
