//! `mirlane completions`

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Outcome, Status, output};

const EXAMPLE: &str = "\
Example:
  mirlane completions bash > ~/.local/share/bash-completion/completions/mirlane";

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// The shell that will read it
    shell: Shell,
}

pub(super) fn run(args: Args) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "mirlane", &mut script);
    output::write(None, &[script]).map(|()| Status::Fine)
}
