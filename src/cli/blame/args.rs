//! The arguments of `mirlane blame`.

use std::path::PathBuf;
use std::time::Duration;

use crate::cli::input::{InputArgs, duration};
use crate::cli::output::FormatWithSarif;
use crate::cli::sampling::SamplingArgs;

const EXAMPLES: &str = "\
Examples:
  mirlane blame kernel.ll --reduce test.ll -- -O3
  mirlane blame --compile 'clang++ -x hip --offload-arch=gfx1100 -O3 -c kernel.hip'
  llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -print-after-all kernel.ll 2> kernel.log
  mirlane blame kernel.log
  mirlane blame --run-lines llvm/test/CodeGen/AMDGPU --llc build/bin/llc";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct Args {
    /// LLVM IR or MIR to compile, logs of `llc -print-after-all`, folders of .ll and .mir files, or - for standard input
    #[arg(required_unless_present = "compile", value_name = "FILE")]
    pub paths: Vec<PathBuf>,
    /// Compile each file as its own RUN lines do. With --mcpu, follow only the lines for that chip
    #[arg(long, conflicts_with_all = ["compile", "mattr", "mtriple"])]
    pub run_lines: bool,
    /// Take the device code of this clang command, and its flags for the back end, in place of a file
    #[arg(long, value_name = "COMMAND", conflicts_with = "paths")]
    pub compile: Option<String>,
    /// More flags for llc
    #[arg(last = true, value_name = "LLC_FLAG")]
    pub flags: Vec<String>,
    /// The llc to run [default: llc or llc-N on PATH]
    #[arg(long, value_name = "PATH")]
    pub llc: Option<PathBuf>,
    /// Among several files, how long one run of llc may take
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = duration)]
    pub llc_timeout: Duration,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    pub format: FormatWithSarif,
    /// Write the counterexample for the first fault, for `mirlane run --state`
    #[arg(long, value_name = "STATE.json")]
    pub witness: Option<PathBuf>,
    /// Save llc's dumps in this file, and make messages point into it
    #[arg(long, value_name = "FILE")]
    pub save_log: Option<PathBuf>,
    /// Shrink the input while the same pass stays guilty, and write a lit test (in MIR if OUT ends in .mir)
    #[arg(long, value_name = "OUT")]
    pub reduce: Option<PathBuf>,
    /// The llvm-reduce to run [default: the one beside llc, or on PATH]
    #[arg(long, value_name = "PATH", requires = "reduce")]
    pub llvm_reduce: Option<PathBuf>,
    /// For llvm-reduce, which runs us as its test: exit with 0 if this pass is guilty.
    #[arg(long, hide = true, requires = "function")]
    pub is_guilty: Option<String>,
    /// The flags for llc in that test. They cannot follow `--`, since llvm-reduce puts the file last.
    #[arg(long, hide = true, requires = "is_guilty")]
    pub llc_flag: Vec<String>,
    /// For the same test: fail if the IR has null or poison pointers.
    #[arg(long, hide = true, requires = "is_guilty")]
    pub no_null_pointers: bool,
    /// For the same test: the pass is an IR pass or instruction selection.
    #[arg(long, hide = true, requires = "is_guilty")]
    pub judge_ir: bool,
    #[command(flatten)]
    pub sampling: SamplingArgs,
    #[command(flatten)]
    pub input: InputArgs,
}
