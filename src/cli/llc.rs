//! `mirlane llc`, which is also what the binary does under a name that ends in `llc`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Args as _;
use clap::builder::BoolishValueParser;

use super::opt::{PassList, pass_list};
use super::{Outcome, Status, input, output};
use crate::ir::Module;
use crate::source::Diagnostic;
use crate::syntax::{Parsed, Style, TargetOptions, print_module_in, restyle};
use crate::target::nearest;
use crate::verify;

const EXAMPLE: &str = "\
Flags take one dash or two, and their value after a space or `=`.

Example:
  mirlane llc -mtriple=amdgcn -run-pass detect-dead-lanes -o - test.mir | FileCheck test.mir";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE, args_override_self = true, version)]
pub(super) struct Args {
    /// A MIR file, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The passes to run: si-fix-sgpr-copies, detect-dead-lanes, another of mirlane's, or `none`
    #[arg(long, visible_alias = "passes", value_name = "A,B", value_parser = llvm_pass_list, required = true)]
    run_pass: Vec<PassList>,
    /// The target triple, which must be an amdgcn one
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The architecture
    #[arg(long, value_parser = ["amdgcn"])]
    march: Option<String>,
    /// The chip, for functions whose IR names none [default: generic]
    #[arg(long, value_name = "CHIP")]
    mcpu: Option<String>,
    /// Features, such as -real-true16,+wavefrontsize64
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// Check the operands of each instruction after the passes too
    #[arg(long, visible_alias = "verify-each", value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "1", value_parser = BoolishValueParser::new())]
    verify_machineinstrs: Option<bool>,
    /// Leave out successors and probabilities that can be inferred
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "1", value_parser = BoolishValueParser::new())]
    simplify_mir: Option<bool>,
    /// The input's language
    #[arg(short = 'x', long = "x", value_parser = ["mir"])]
    language: Option<String>,
    /// Replace this file, and only after success [default: standard output]
    #[arg(short, long = "o", value_name = "OUT", allow_hyphen_values = true)]
    output: Option<PathBuf>,
    /// Has no effect on these passes, as in llc
    #[arg(short = 'O', long = "O", value_parser = ["0", "1", "2", "3"])]
    level: Option<String>,
    /// Has no effect on these passes, as in llc
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "1", value_parser = BoolishValueParser::new())]
    global_isel: Option<bool>,
}

fn llvm_pass_list(list: &str) -> Result<PassList, Diagnostic> {
    let ours = |name| if name == "si-fix-sgpr-copies" { "fix-sgpr-copies" } else { name };
    pass_list(&Vec::from_iter(list.split(',').map(ours)).join(","))
}

/// Rewrites the process's arguments for clap. In `mirlane llc`, each flag gets two dashes and an unknown one is an error.
pub(super) fn translate_flags(mut words: Vec<OsString>) -> Result<Vec<OsString>, Diagnostic> {
    let program = words.first().and_then(|path| Path::new(path).file_name()?.to_str());
    if program.is_some_and(|name| name.trim_end_matches(std::env::consts::EXE_SUFFIX).ends_with("llc")) {
        words.insert(1, "llc".into());
    }
    if words.get(1).is_none_or(|command| command != "llc") {
        return Ok(words);
    }
    let mut command = Args::augment_args(clap::Command::new("llc").version(""));
    command.build();
    let mut is_value = false;
    for word in words[2..].iter_mut().take_while(|word| *word != "--") {
        let flag = word.to_str().filter(|word| word.starts_with('-') && *word != "-");
        let Some(flag) = flag.filter(|_| !std::mem::take(&mut is_value)) else {
            is_value = false;
            continue;
        };
        let spelled = flag.trim_start_matches('-');
        let name = spelled.split('=').next().unwrap_or(spelled);
        if name == "h" || name.starts_with('O') && name.len() == 2 {
            *word = format!("-{spelled}").into();
            continue;
        }
        let names = |arg: &clap::Arg| {
            Vec::from_iter(arg.get_long_and_visible_aliases().into_iter().flatten().map(str::to_owned))
        };
        let Some(known) = command.get_arguments().find(|arg| names(arg).iter().any(|known| known == name)) else {
            let all = Vec::from_iter(command.get_arguments().flat_map(names));
            let refusal = Diagnostic::bad_input(format!("mirlane does not support llc's flag `-{name}`"));
            let refusal = refusal.with_help("`mirlane llc --help` lists the supported flags");
            return Err(refusal.suggesting(nearest(name, all.iter().map(String::as_str))));
        };
        is_value = name == spelled && known.get_action().takes_values() && !known.is_require_equals_set();
        *word = format!("--{spelled}").into();
    }
    Ok(words)
}

pub(super) fn run(args: Args) -> Outcome {
    let features = Some(args.mattr.join(","));
    let options =
        TargetOptions { triple: args.mtriple, cpu: args.mcpu, features, as_llc: true, ..TargetOptions::default() };
    let Parsed { mut module, mut errors } = Module::load(input::read(&args.file)?, &options);
    output::note(&module.source);
    let passes = Vec::from_iter(args.run_pass.iter().flat_map(|list| &list.0).copied());
    errors.extend(module.run_passes(&passes).err().into_iter().flatten());
    errors.extend(module.take_notes());
    if args.verify_machineinstrs == Some(true) {
        errors.extend(module.functions.iter().flat_map(verify::structure));
    }
    let status = output::report(&errors);
    if status == Status::Fine {
        module.functions.iter_mut().for_each(restyle);
        let style = if args.simplify_mir == Some(true) { Style::SimplifiedLlc } else { Style::Llc };
        output::write(args.output.as_deref(), print_module_in(style, &module))?;
    }
    Ok(status)
}
