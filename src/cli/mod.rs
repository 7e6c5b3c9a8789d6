//! The command line. Each command has a file, with its arguments and its `run`.

mod asm;
mod blame;
mod check;
mod completions;
mod equiv;
mod hunt;
mod input;
mod interrupt;
mod lanes;
mod launch;
mod llc;
mod module_writer;
mod opt;
mod output;
mod overwrite;
mod progress;
mod run;
mod sampling;
mod status;
mod terminal;

use std::io::Write;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::source::Diagnostic;
use status::{Outcome, Status};

/// Check, execute, compare and compile LLVM's AMDGPU machine IR (MIR), and find the pass that broke a function.
#[derive(Parser)]
#[command(name = "mirlane", version, args_override_self = true, after_help = status::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How many functions to work on at once [default: one for each core]
    #[arg(short, long, global = true, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

// Only the command that runs has its arguments built, which shortens every start.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Run passes on MIR and print MIR
    Opt(opt::Args),
    /// Find faults in MIR without running it: lost lanes, wrong flags, illegal operands, missing waits
    Check(check::Args),
    /// Execute one workgroup of a function, from LLVM IR or from any stage of the back end
    Run(run::Args),
    /// Test whether AFTER does what BEFORE did, by running both and by trying to prove it
    Equiv(equiv::Args),
    /// Show which 16-bit lanes of each register are defined, used and uniform
    Lanes(lanes::Args),
    /// Compile selected MIR to GFX11 assembly
    Asm(asm::Args),
    /// Name the pass of llc that changes what a function does
    Blame(blame::Args),
    /// Generate kernels, and find those that llc compiles wrongly
    Hunt(hunt::Args),
    /// Stand in for llc in a lit test's RUN line
    Llc(llc::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

/// Runs the `mirlane` command on this process's arguments.
pub fn main() -> ExitCode {
    let words = llc::translate_flags(std::env::args_os().collect());
    let outcome = words.and_then(|words| Cli::try_parse_from(words).map_or_else(print_usage, run));
    outcome.unwrap_or_else(|error| output::report(&[error])).into()
}

/// Prints a usage error, the help or the version. clap's own printing would hide a failure to write.
fn print_usage(usage: clap::Error) -> Outcome {
    let styled = usage.render();
    let text = |has_colour| if has_colour { styled.ansi().to_string() } else { styled.to_string() };
    if usage.use_stderr() {
        _ = terminal::stderr().write_all(text(output::wants_colour(&std::io::stderr())).as_bytes());
        return Ok(Status::BadInput);
    }
    let text = text(output::wants_colour(&std::io::stdout()));
    output::print(&text).map(|()| Status::Fine)
}

fn run(cli: Cli) -> Outcome {
    start_threads(cli.jobs)?;
    match cli.command {
        Command::Opt(args) => opt::run(args),
        Command::Check(args) => check::run(args),
        Command::Run(args) => run::run(args),
        Command::Equiv(args) => equiv::run(args),
        Command::Lanes(args) => lanes::run(args),
        Command::Asm(args) => asm::run(args),
        Command::Blame(args) => blame::run(args),
        Command::Hunt(args) => hunt::run(args),
        Command::Llc(args) => llc::run(args),
        Command::Completions(args) => completions::run(args, Cli::command()),
    }
}

/// More threads than cores would only cost memory.
fn start_threads(jobs: Option<NonZeroUsize>) -> Result<(), Diagnostic> {
    let cores = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.map_or(cores, |jobs| jobs.min(cores)).get());
    keep_freed_memory();
    let started = pool.use_current_thread().start_handler(|_| keep_freed_memory()).build_global();
    started.map_err(|error| Diagnostic::bad_input(format!("cannot start threads: {error}")).with_help("try --jobs 1"))
}

/// glibc gives a freed block back to the system unless it has seen a larger one freed, and then each function pays for
/// its pages anew. So show it a large one, which is never touched. See `M_MMAP_THRESHOLD` in mallopt(3).
fn keep_freed_memory() {
    let mut block = Vec::<u8>::new();
    _ = block.try_reserve_exact(16 << 20);
    std::hint::black_box(block);
}
