//! The one place that reads input, and the options that say how to take it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rayon::prelude::*;

use super::output;
use crate::ir::{Function, Module};
use crate::source::{Diagnostic, MAX_SOURCE_BYTES, Source};
use crate::syntax::{self, IrFile, MirFile, Parsed, TargetOptions, Work};
use crate::target::Release;
use crate::validate;

// The options that every command takes. clap would show a doc comment as the description of each command.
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
    /// The release of LLVM that the input is from: 20, 21 or 22 [default: that of llc, or what the input shows, or 22]
    #[arg(long, value_name = "RELEASE", value_parser = built_in_release)]
    pub llvm: Option<Release>,
    /// Read opcodes, classes and conventions from this output of `tools/extract/run`, for any other build of LLVM
    #[arg(long, value_name = "FILE", conflicts_with = "llvm")]
    pub tables: Option<PathBuf>,
    #[arg(skip)]
    pub loaded_tables: Arc<OnceLock<Release>>,
    /// Work on this function alone
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    /// From a log, read the dump at this pass, at its Nth repeat (PASS,N), or the `last` [default: the first]
    #[arg(long, value_name = "PASS")]
    pub dump: Option<String>,
}

fn built_in_release(number: &str) -> Result<Release, String> {
    Release::built_in().find(|release| release.number().to_string() == number).ok_or_else(|| {
        let known = Vec::from_iter(Release::built_in().map(|release| release.number().to_string())).join(", ");
        format!("mirlane has the tables of LLVM {known}; give it those of another build with --tables")
    })
}

/// A file that can be run.
pub(super) enum Runnable {
    Machine(Module),
    Ir(Box<IrFile>),
}

impl Runnable {
    pub fn as_file(&self) -> validate::File<'_> {
        match self {
            Self::Machine(module) => validate::File::Machine(module),
            Self::Ir(file) => validate::File::Ir(file),
        }
    }
}

impl InputArgs {
    /// Reads MIR or LLVM IR. For MIR it gives the errors in the functions that it leaves out, whichever is chosen.
    pub fn load_runnable(&self, path: &Path) -> Result<(Runnable, Vec<Diagnostic>), Diagnostic> {
        self.parse_runnable(read(path)?.into(), &self.target_options()?)
    }

    /// The same for two versions of one file. One that names no chip follows the `RUN:` line of the other's MIR.
    pub fn load_versions(&self, paths: [&Path; 2]) -> Result<[(Runnable, Vec<Diagnostic>); 2], Diagnostic> {
        let (first, second, options) = (Arc::new(read(paths[0])?), Arc::new(read(paths[1])?), self.target_options()?);
        let parse = |own: &Arc<Source>, other: &Source| {
            let other_mir = if IrFile::recognises(other.text()) { "" } else { other.text() };
            self.parse_runnable(Arc::clone(own), &options.for_version_of(own.text(), other_mir))
        };
        Ok([parse(&first, &second)?, parse(&second, &first)?])
    }

    fn parse_runnable(
        &self,
        source: Arc<Source>,
        options: &TargetOptions,
    ) -> Result<(Runnable, Vec<Diagnostic>), Diagnostic> {
        if self.dump.is_none() && IrFile::recognises(source.text()) {
            return Ok((Runnable::Ir(Box::new(IrFile::new(source, options)?)), Vec::new()));
        }
        let Parsed { module, errors } = Module::load(source, options);
        output::note(&module.source);
        Ok((Runnable::Machine(module), errors))
    }

    pub fn target_options(&self) -> Result<TargetOptions, Diagnostic> {
        if let (Some(path), None) = (&self.tables, self.loaded_tables.get()) {
            _ = self.loaded_tables.set(Release::load(read(path)?)?);
        }
        Ok(TargetOptions {
            triple: self.mtriple.clone(),
            cpu: self.mcpu.clone(),
            features: (!self.mattr.is_empty()).then(|| self.mattr.join(",")),
            release: self.loaded_tables.get().copied().or(self.llvm),
            dump: self.dump.clone(),
            ..TargetOptions::default()
        })
    }

    /// Reads a file, but parses none of its functions yet.
    pub fn open(&self, path: &Path) -> Result<MirFile, Diagnostic> {
        let file = syntax::open(read(path)?.into(), &self.target_options()?)?;
        output::note(&file.module.source);
        Ok(file)
    }

    /// Takes a file's functions, or just the chosen one, through `work` a few at a time, so that they are never all in
    /// memory. Returns the errors in all of them.
    pub fn for_each<T: Send>(
        &self,
        file: &MirFile,
        work: impl Work<T>,
        mut deliver: impl FnMut(T) + Send,
    ) -> Result<Vec<Diagnostic>, Diagnostic> {
        let work_on_chosen = |mut batch: Vec<Function>| {
            let chosen = Vec::from_iter(batch.iter().map(|func| self.is_chosen(func)));
            batch.retain(|func| self.is_chosen(func));
            let mut outcomes = work(batch).into_iter();
            chosen.into_iter().map(|is_chosen| is_chosen.then(|| outcomes.next()).flatten().transpose()).collect()
        };
        let mut is_found = false;
        let errors = file.load_each(work_on_chosen, |result: Option<T>| {
            is_found |= result.is_some();
            result.into_iter().for_each(&mut deliver);
        });
        if let Some(wanted) = self.function.as_ref().filter(|_| !is_found && errors.is_empty()) {
            file.load().module.function_named(wanted)?;
        }
        Ok(errors)
    }

    /// The functions that validation may run when another calls them. [`InputArgs::for_each`] reports their errors.
    pub fn callees(&self, file: &MirFile) -> Vec<Function> {
        file.load().module.functions.into_iter().filter(|func| self.is_chosen(func)).collect()
    }

    fn is_chosen(&self, func: &Function) -> bool {
        self.function.as_ref().is_none_or(|wanted| func.name == wanted)
    }

    /// The well-formed functions of a file, or just the chosen one, and the errors in the others.
    pub fn load(&self, path: &Path) -> Result<Parsed, Diagnostic> {
        self.load_source(read(path)?)
    }

    /// As [`InputArgs::load`], for a file that has been read.
    pub fn load_source(&self, source: impl Into<Arc<Source>>) -> Result<Parsed, Diagnostic> {
        let mut parsed = Module::load(source, &self.target_options()?);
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
    match read_into_huge_pages(path) {
        Some(bytes) => Source::decode(name_of(path), bytes),
        // One byte past the limit is enough to refuse the input, even an endless one.
        None => Source::decode(name_of(path), read_bytes(path, MAX_SOURCE_BYTES + 1)?),
    }
}

/// Reads a file of a megabyte or more, on all threads. One thread that faulted in ordinary pages for it would take a
/// sixth of the time that `opt` takes.
fn read_into_huge_pages(path: &Path) -> Option<HugePages> {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let len = usize::try_from(path.metadata().ok().filter(|_| path != Path::new("-"))?.len())
        .ok()
        .filter(|len| (1 << 20..=MAX_SOURCE_BYTES).contains(len))?;
    let mut bytes = memmap2::MmapMut::map_anon(len.next_multiple_of(HUGE_PAGE_BYTES)).ok()?;
    #[cfg(target_os = "linux")]
    bytes.advise(memmap2::Advice::HugePage).ok()?;
    let read_page = |(number, page): (usize, &mut [u8])| {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start((number * HUGE_PAGE_BYTES) as u64))?;
        file.read_exact(page)
    };
    bytes[..len].par_chunks_mut(HUGE_PAGE_BYTES).enumerate().try_for_each(read_page).ok()?;
    Some(HugePages { bytes, len })
}

/// Whole huge pages, of which a file fills the first `len` bytes.
struct HugePages {
    bytes: memmap2::MmapMut,
    len: usize,
}

impl AsRef<[u8]> for HugePages {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

/// The first `limit` bytes of a file, or of standard input for `-`.
pub(super) fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    let read = reader(path)?.take(limit as u64).read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|error| Diagnostic::unreadable(&name_of(path), &error))
}

fn reader(path: &Path) -> Result<Box<dyn Read>, Diagnostic> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).map_err(|error| Diagnostic::unreadable(&name_of(path), &error))?))
}

pub(super) fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// `path` itself, or for a folder the files below it that have one of `extensions`, in order. Links to folders are not
/// followed.
pub(super) fn files_at(path: &Path, extensions: &[&str]) -> Vec<Result<PathBuf, Diagnostic>> {
    if path == Path::new("-") || !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let is_wanted = |file: &Path| extensions.iter().any(|it| file.extension() == Some(it.as_ref())) && file.is_file();
    let found = walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_map(|entry| match entry {
        Ok(entry) => is_wanted(entry.path()).then(|| Ok(entry.into_path())),
        Err(error) => Some(Err(Diagnostic::bad_input(format!("cannot search {}: {error}", path.display())))),
    });
    let mut files: Vec<_> = found.collect();
    if files.is_empty() {
        let kinds = extensions.join(" or .");
        files.push(Err(Diagnostic::bad_input(format!("{} holds no .{kinds} file", path.display()))));
    }
    files
}

/// Reads the value of an option such as `--time 30m`. A bare number counts seconds.
pub(super) fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}
