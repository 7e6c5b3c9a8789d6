//! `mirlane blame`

mod args;
mod one;
mod read;
mod suite;

pub(super) use args::Args;

use super::output::FormatWithSarif;
use super::{Outcome, interrupt};
use crate::source::Diagnostic;

pub(super) fn run(args: Args) -> Outcome {
    if args.input.dump.is_some() {
        return Err(Diagnostic::bad_input("blame judges every dump, so it takes no --dump"));
    }
    interrupt::clean_up_on_signal();
    let is_suite = args.run_lines || args.paths.len() > 1 || args.paths.iter().any(|path| path.is_dir());
    if is_suite || args.format == FormatWithSarif::Sarif { suite::run(&args) } else { one::run(&args) }
}
