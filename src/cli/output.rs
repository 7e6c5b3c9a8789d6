//! Results go to standard output or a file; all else goes to standard error.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use miette::{GraphicalReportHandler, GraphicalTheme};

use super::Status;
use crate::source::{Diagnostic, Kind, Source};

/// A file with more errors than this is not mended one error at a time.
const MAX_REPORTED: usize = 100;

/// How a reporting command prints its results.
#[derive(clap::ValueEnum, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Format {
    #[default]
    Human,
    Json,
}

/// Whether to colour what goes to `stream`.
pub(super) fn wants_colour(stream: &impl IsTerminal) -> bool {
    let setting = |name| std::env::var_os(name).unwrap_or_default();
    stream.is_terminal() && setting("NO_COLOR").is_empty() && setting("TERM") != "dumb"
}

pub(super) fn render(diagnostic: &Diagnostic, colour: bool) -> String {
    let theme = if colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    let mut text = String::new();
    match GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).render_report(&mut text, diagnostic) {
        Ok(()) => text,
        Err(_) => format!("{diagnostic}\n"),
    }
}

/// Prints diagnostics to standard error, and returns the status that they call for.
pub(super) fn report(diagnostics: &[Diagnostic]) -> Status {
    let mut stderr = io::stderr().lock();
    let colour = wants_colour(&stderr);
    let more = diagnostics.get(MAX_REPORTED..).filter(|rest| !rest.is_empty());
    let more = more.map(|rest| Diagnostic::new(rest[0].kind(), format!("and {} more", rest.len())));
    for diagnostic in diagnostics.iter().take(MAX_REPORTED).chain(&more) {
        // With standard error gone, the exit status is all that can be said.
        _ = writeln!(stderr, "{}", render(diagnostic, colour));
    }
    diagnostics.iter().map(|diagnostic| diagnostic.kind().into()).max().unwrap_or(Status::Fine)
}

/// Prints the remarks among `notes` to standard error if they are `wanted`, one a line, and returns the others.
pub(super) fn remarks(notes: Vec<Diagnostic>, wanted: bool) -> Vec<Diagnostic> {
    let (remarks, others): (Vec<_>, _) = notes.into_iter().partition(|note| note.kind() == Kind::Remark);
    let mut stderr = BufWriter::new(io::stderr().lock());
    for remark in remarks.iter().filter(|_| wanted) {
        let place = remark.location().map(|(file, line, column)| format!("{file}:{line}:{column}: "));
        _ = writeln!(stderr, "{}remark: {remark}", place.unwrap_or_default());
    }
    others
}

/// Tells standard error what was chosen or guessed in reading `source`.
pub(super) fn note(source: &Source) {
    const SHOWN: usize = 12;
    let more = source.notes().len().checked_sub(SHOWN + 1).map(|more| format!("and {} more like these", more + 1));
    let mut stderr = io::stderr().lock();
    for note in source.notes().iter().take(SHOWN).chain(&more) {
        _ = writeln!(stderr, "{}: note: {note}", source.name());
    }
}

pub(super) fn print(text: &str) -> Result<(), Diagnostic> {
    write(None, [text])
}

/// Writes `pieces` to `path`, or to standard output for `None` or `-`. A closed pipe is no error.
pub(super) fn write(path: Option<&Path>, pieces: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<(), Diagnostic> {
    let path = path.filter(|&path| path != Path::new("-"));
    let result = match path {
        Some(path) => replace(path, pieces),
        None => write_all(io::stdout().lock(), pieces),
    };
    outcome_of_writing(path, result)
}

pub(super) fn outcome_of_writing(path: Option<&Path>, result: io::Result<()>) -> Result<(), Diagnostic> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            let name = path.map_or("to standard output".into(), Path::to_string_lossy);
            Err(Diagnostic::bad_input(format!("cannot write {name}: {error}")))
        }
        _ => Ok(()),
    }
}

fn write_all(to: impl Write, pieces: impl IntoIterator<Item: AsRef<[u8]>>) -> io::Result<()> {
    let mut to = BufWriter::with_capacity(64 << 10, to);
    pieces.into_iter().try_for_each(|piece| to.write_all(piece.as_ref()))?;
    to.flush()
}

/// Writes beside the file and renames, so that a failure leaves the old contents whole.
fn replace(path: &Path, pieces: impl IntoIterator<Item: AsRef<[u8]>>) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        // A device or a pipe, such as /dev/null, is written and never replaced.
        return write_all(File::create(path)?, pieces);
    }
    if old.is_some() {
        // Renaming would succeed even where the file itself may not be written.
        File::options().append(true).open(path)?;
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    let draft = tempfile::Builder::new()
        .make_in(folder, |path| File::create_new(path))
        .map_err(|error| io::Error::from(error.kind()))?;
    write_all(draft.as_file(), pieces)?;
    if let Some(old) = old {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.persist(&path).map(drop).map_err(|failure| failure.error)
}
