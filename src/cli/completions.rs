//! `mirlane completions`

use clap_complete::Shell;

use super::{Outcome, Status, output};

const EXAMPLE: &str = "\
Example:
  mirlane completions bash > ~/.local/share/bash-completion/completions/mirlane";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// The shell to write the script for
    shell: Shell,
}

pub(super) fn run(args: Args, mut command: clap::Command) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "mirlane", &mut script);
    output::write(None, &[script]).map(|()| Status::Fine)
}
