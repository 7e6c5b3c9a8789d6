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

pub(super) enum ModuleWriter<'a> {
    Stream { to: io::Result<BufWriter<Stdout>>, has_begun: bool },
    File { path: &'a Path, functions: Vec<Vec<u8>> },
}

impl<'a> ModuleWriter<'a> {
    pub fn new(path: Option<&'a Path>) -> Self {
        match path {
            Some(path) => Self::File { path, functions: Vec::new() },
            None => Self::Stream { to: Ok(BufWriter::new(io::stdout())), has_begun: false },
        }
    }

    pub fn function(&mut self, module: &Module, text: Vec<u8>) {
        match self {
            Self::File { functions, .. } => functions.push(text),
            Self::Stream { to, has_begun } => {
                if !std::mem::replace(has_begun, true) {
                    attempt(to, |to| print_embedded_ir(module).iter().try_for_each(|ir| to.write_all(ir.as_bytes())));
                }
                attempt(to, |to| to.write_all(&text));
            }
        }
    }

    /// Puts the text so far before whatever standard error gets next.
    pub fn flush(&mut self) {
        if let Self::Stream { to, .. } = self {
            attempt(to, Write::flush);
        }
    }

    pub fn finish(self, module: &Module, status: Status) -> Result<(), Diagnostic> {
        let ir = print_embedded_ir(module).map(str::as_bytes);
        match self {
            Self::Stream { to, has_begun: true } => output::outcome_of_writing(None, to.and_then(|mut to| to.flush())),
            _ if status != Status::Fine => Ok(()),
            Self::Stream { .. } => output::write(None, &ir),
            Self::File { path, functions } => {
                output::write(Some(path), &Vec::from_iter(ir.into_iter().chain(functions.iter().map(Vec::as_slice))))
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
