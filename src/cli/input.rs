//! The one place that reads input, and the options that say how to take it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::output;
use crate::ir::Module;
use crate::source::{Diagnostic, MAX_SOURCE_BYTES, Source};
use crate::syntax::{Parsed, TargetOptions};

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
        File::open(path).and_then(|mut file| {
            bytes = read_start(&mut file, limit)?;
            file.take((limit - bytes.len()) as u64).read_to_end(&mut bytes)
        })
    };
    result.map_err(|error| Diagnostic::bad_input(format!("cannot read {}: {error}", name_of(path))))?;
    Ok(bytes)
}

/// Reads as much as a large file says that it has, on all threads. On one, that is a tenth of a run of `opt`.
#[cfg(unix)]
fn read_start(file: &mut File, limit: usize) -> io::Result<Vec<u8>> {
    use std::io::{Seek, SeekFrom};
    use std::os::unix::fs::FileExt;

    use rayon::prelude::*;

    const PART: usize = 1 << 20;
    let metadata = file.metadata()?;
    let len = metadata.len().min(limit as u64);
    if !metadata.is_file() || len <= PART as u64 {
        return Ok(Vec::new());
    }
    let mut bytes = bytemuck::try_zeroed_vec(len as usize).map_err(|()| io::ErrorKind::OutOfMemory)?;
    bytes.par_chunks_mut(PART).enumerate().try_for_each(|(at, part)| file.read_exact_at(part, (at * PART) as u64))?;
    file.seek(SeekFrom::Start(len))?;
    Ok(bytes)
}

#[cfg(not(unix))]
fn read_start(_: &mut File, _: usize) -> io::Result<Vec<u8>> {
    Ok(Vec::new())
}

pub(super) fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() }
}
