//! Results go to standard output or a file; all else goes to standard error.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use miette::{GraphicalReportHandler, GraphicalTheme};

pub(super) use super::terminal::wants_colour;
use super::{Status, interrupt, terminal};
use crate::source::{Diagnostic, Kind, Source, printable, replace_file};

/// Diagnostics beyond this many are only counted.
const MAX_REPORTED: usize = 100;

/// How a reporting command prints its results.
#[derive(clap::ValueEnum, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Format {
    #[default]
    Human,
    Json,
}

/// The same for a command whose findings a code-review service could show.
#[derive(clap::ValueEnum, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum FormatWithSarif {
    #[default]
    Human,
    Json,
    Sarif,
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
    let (mut stderr, colour) = (terminal::stderr(), wants_colour(&io::stderr()));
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
    let mut stderr = BufWriter::new(terminal::stderr());
    for remark in remarks.iter().filter(|_| wanted) {
        let place = remark.location().map(|(file, line, column)| format!("{}:{line}:{column}: ", printable(file)));
        _ = writeln!(stderr, "{}remark: {remark}", place.unwrap_or_default());
    }
    others
}

/// Tells standard error what was chosen or guessed in reading `source`.
pub(super) fn note(source: &Source) {
    const SHOWN: usize = 12;
    let more = source.notes().len().checked_sub(SHOWN + 1).map(|more| format!("and {} more like these", more + 1));
    for note in source.notes().iter().take(SHOWN).chain(&more) {
        terminal::say(&format!("{}: note: {note}", source.name()));
    }
}

pub(super) fn print(text: &str) -> Result<(), Diagnostic> {
    write_report(None, [text])
}

/// As [`write`], but with control characters escaped on standard output.
pub(super) fn write_report(
    path: Option<&Path>,
    pieces: impl IntoIterator<Item: AsRef<[u8]>>,
) -> Result<(), Diagnostic> {
    match path.filter(|&path| path != Path::new("-")) {
        Some(path) => write(Some(path), pieces),
        None => outcome_of_writing(None, write_all(terminal::stdout(), pieces)),
    }
}

/// Writes `pieces`, byte for byte, to `path`, or to standard output for `None` or `-`. A closed pipe is no error.
pub(super) fn write(path: Option<&Path>, pieces: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<(), Diagnostic> {
    let path = path.filter(|&path| path != Path::new("-"));
    let result = match path {
        // A device or a pipe, such as /dev/null, is written and never replaced.
        Some(path) if path.metadata().is_ok_and(|old| !old.is_file()) => {
            File::create(path).and_then(|file| write_all(file, pieces))
        }
        Some(path) => {
            let _signals = interrupt::postpone();
            replace_file(path, |file| write_all(file, pieces))
        }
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
