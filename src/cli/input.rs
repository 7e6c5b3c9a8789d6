//! The one place that reads input, and the options that say how to take it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::output;
use crate::ir::Module;
use crate::source::{Diagnostic, MAX_SOURCE_BYTES, Source};
use crate::syntax::{Deliver, Input, Parsed, Pieces, TargetOptions, Work};

/// From this many bytes, a file is worth reading in pieces.
const LARGE: usize = 256 << 10;

/// The options that every command takes.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Target")]
pub(super) struct InputArgs {
    /// The chip [default: the IR's attributes, then the first RUN line, then gfx1100]
    #[arg(long, value_name = "CHIP")]
    pub mcpu: Option<String>,
    /// Features, such as -real-true16,+wavefrontsize64
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    pub mattr: Vec<String>,
    /// The target triple, which must be an amdgcn one
    #[arg(long, value_name = "TRIPLE")]
    pub mtriple: Option<String>,
    /// Work on this function alone
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    /// From a log, read the dump at this pass, at its Nth repeat (PASS,N), or the `last` [default: the first]
    #[arg(long, value_name = "PASS")]
    pub dump: Option<String>,
}

impl InputArgs {
    pub fn target_options(&self) -> TargetOptions {
        let features = (!self.mattr.is_empty()).then(|| self.mattr.join(","));
        TargetOptions {
            triple: self.mtriple.clone(),
            cpu: self.mcpu.clone(),
            features,
            dump: self.dump.clone(),
            as_llc: false,
        }
    }

    /// Takes a file's functions through `work` a few at a time, so that they are never all in memory.
    pub fn load_each<T: Send>(
        &self,
        path: &Path,
        work: impl Work<T>,
        deliver: impl Deliver<T>,
    ) -> Result<Parsed, Diagnostic> {
        let input = match pieces(path).filter(|_| self.dump.is_none()) {
            Some(pieces) => Input::Pieces(pieces),
            None => read(path)?.into(),
        };
        let parsed = Module::load_each(input, &self.target_options(), work, deliver)?;
        output::note(&parsed.module.source);
        Ok(parsed)
    }

    /// The well-formed functions of a file, whichever is chosen, and the errors in the others.
    pub fn load_all(&self, path: &Path) -> Result<Parsed, Diagnostic> {
        Self { function: None, ..self.clone() }.load(path)
    }

    /// The well-formed functions of a file, or just the chosen one, and the errors in the others.
    pub fn load(&self, path: &Path) -> Result<Parsed, Diagnostic> {
        self.load_source(read(path)?)
    }

    /// As [`InputArgs::load`], for a file that has been read.
    pub fn load_source(&self, source: impl Into<Arc<Source>>) -> Result<Parsed, Diagnostic> {
        let mut parsed = Module::load(source, &self.target_options());
        output::note(&parsed.module.source);
        if let Some(wanted) = &self.function {
            let module = &mut parsed.module;
            if parsed.errors.is_empty() {
                module.function_named(wanted)?;
            }
            module.functions.retain(|func| func.name == wanted);
        }
        Ok(parsed)
    }
}

/// For a large file from llc. What is wrong with any other is for [`read`] to say.
fn pieces(path: &Path) -> Option<Pieces> {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file() && path != Path::new("-"))?;
    let len = usize::try_from(metadata.len()).ok().filter(|len| (LARGE..=MAX_SOURCE_BYTES).contains(len))?;
    let mut file = File::open(path).ok()?;
    Pieces::suit(&mut file).ok()?.then(|| Pieces::new(name_of(path), file, len))
}

/// Reads a text file, or standard input for `-`.
pub(super) fn read(path: &Path) -> Result<Source, Diagnostic> {
    // One byte past the limit is enough to refuse the input, even an endless one.
    Source::decode(name_of(path), read_bytes(path, MAX_SOURCE_BYTES + 1)?)
}

/// The first `limit` bytes of a file, or of standard input for `-`.
pub(super) fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    let result = if path == Path::new("-") {
        io::stdin().take(limit as u64).read_to_end(&mut bytes)
    } else {
        File::open(path).and_then(|file| {
            bytes.try_reserve_exact(file.metadata()?.len().min(limit as u64) as usize)?;
            file.take(limit as u64).read_to_end(&mut bytes)
        })
    };
    result.map_err(|error| Diagnostic::unreadable(&name_of(path), &error))?;
    Ok(bytes)
}

pub(super) fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() }
}
