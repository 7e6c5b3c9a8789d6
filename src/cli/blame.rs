//! `mirlane blame`

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::input::{self, InputArgs};
use super::output::{self, Format};
use super::sampling::SamplingArgs;
use super::terminal::say;
use super::{Outcome, Status, interrupt, overwrite};
use crate::blame::{Blame, Compilation, Language, Llc, Program, Reduction, UNSAVED_LOG, is_still_guilty};
use crate::ir::Module;
use crate::report::BlameReport;
use crate::source::{Diagnostic, MAX_SOURCE_BYTES, Source};
use crate::syntax::forms::{self, Foreign};
use crate::validate::Options;

const EXAMPLES: &str = "\
Examples:
  mirlane blame kernel.ll --reduce test.ll -- -O3
  llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -print-after-all kernel.ll 2> kernel.log
  mirlane blame kernel.log";

/// Name the pass of llc that changes what a function does
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// LLVM IR or MIR to compile, a log of `llc -print-after-all`, or - for standard input
    file: PathBuf,
    /// More flags for llc
    #[arg(last = true, value_name = "LLC_FLAG")]
    flags: Vec<String>,
    /// The llc to run [default: llc or llc-N on PATH]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write the counterexample for the first fault, for `mirlane run --state`
    #[arg(long, value_name = "STATE.json")]
    witness: Option<PathBuf>,
    /// Save llc's dumps in this file, and make messages point into it
    #[arg(long, value_name = "FILE")]
    save_log: Option<PathBuf>,
    /// Shrink the input while the same pass stays guilty, and write a lit test (in MIR if OUT ends in .mir)
    #[arg(long, value_name = "OUT")]
    reduce: Option<PathBuf>,
    /// The llvm-reduce to run [default: the one beside llc, or on PATH]
    #[arg(long, value_name = "PATH", requires = "reduce")]
    llvm_reduce: Option<PathBuf>,
    /// For llvm-reduce, which runs us as its test: exit with 0 if this pass is guilty.
    #[arg(long, hide = true, requires = "function")]
    is_guilty: Option<String>,
    /// The flags for llc in that test. They cannot follow `--`, since llvm-reduce puts the file last.
    #[arg(long, hide = true, requires = "is_guilty")]
    llc_flag: Vec<String>,
    /// For the same test: fail if the IR has null or poison pointers.
    #[arg(long, hide = true, requires = "is_guilty")]
    no_null_pointers: bool,
    #[command(flatten)]
    sampling: SamplingArgs,
    #[command(flatten)]
    input: InputArgs,
}

enum Input {
    Log(Box<Compilation>),
    Program(Program),
}

pub(super) fn run(args: Args) -> Outcome {
    let outputs = [("--witness", &args.witness), ("--reduce", &args.reduce), ("--save-log", &args.save_log)];
    let inputs = [&args.file].into_iter().chain(&args.sampling.launch.state);
    overwrite::refuse(&Vec::from_iter(inputs.map(PathBuf::as_path)), &outputs)?;
    interrupt::clean_up_on_signal();
    let wanted = args.input.function.as_deref();
    let (mut compilation, compiler) = match read(&args)? {
        Input::Log(compilation) => (*compilation, None),
        Input::Program(program) if args.no_null_pointers && program.has_null_or_poison_pointers() => {
            return Ok(Status::Unsupported);
        }
        Input::Program(mut program) => {
            let llc = Llc::find(args.llc.as_deref())?;
            (compile(&args, &llc, &mut program)?, Some((llc, program)))
        }
    };
    compilation.options = args.sampling.options(&compilation.reference, wanted)?;
    if let Some((pass, function)) = args.is_guilty.as_ref().zip(wanted) {
        return Ok(if is_still_guilty(&compilation, function, pass) { Status::Fine } else { Status::Unsupported });
    }
    let functions = compilation.blame(wanted)?;
    if functions.is_empty() && compilation.crash.is_none() {
        return Err(Diagnostic::bad_input(format!("{} defines no function", args.file.display())));
    }
    let report = BlameReport { compilation: &compilation, functions: &functions };
    let colour = output::wants_colour(&io::stdout());
    output::print(&match args.format {
        Format::Human => with_save_log_hint(report.to_text(|diagnostic| output::render(diagnostic, colour))),
        Format::Json => format!("{:#}\n", report.to_json()),
    })?;

    let Some((blame, fault)) = functions.iter().find_map(|blame| Some((blame, blame.fault.as_ref()?))) else {
        if let Some(path) = args.reduce.as_ref().or(args.witness.as_ref()) {
            say(&format!("no pass is guilty, so {} was not written", path.display()));
        }
        let is_sure = compilation.crash.is_none() && functions.iter().all(|blame| blame.not_judged.is_empty());
        return Ok(if is_sure { Status::Fine } else { Status::Unsupported });
    };
    if let Some(path) = &args.witness {
        output::write_report(Some(path), &[format!("{:#}\n", fault.witness.state.to_json())])?;
    }
    if let Some((path, (llc, program))) = args.reduce.as_ref().zip(compiler) {
        reduce(&args, &llc, &program, blame, &compilation.options, path)?;
    }
    Ok(Status::Finding)
}

fn compile(args: &Args, llc: &Llc, program: &mut Program) -> Result<Compilation, Diagnostic> {
    if let Some(note) = llc.apply_chosen_chip(program)? {
        say(&format!("{}: note: {note}", input::name_of(&args.file)));
    }
    let name = args.save_log.as_ref().map_or(UNSAVED_LOG.into(), |path| path.to_string_lossy());
    let compilation = llc.compile(program, args.input.function.as_deref(), &name)?;
    if let Some(path) = &args.save_log {
        output::write_report(Some(path), compilation.log_to_save())?;
    }
    Ok(compilation)
}

/// Says how to get the file that `report` points into, if that was not saved.
fn with_save_log_hint(report: String) -> String {
    let hint = format!("To open {UNSAVED_LOG} at these lines, run again with `--save-log FILE`.\n");
    if report.contains(UNSAVED_LOG) { report + &hint } else { report }
}

fn read(args: &Args) -> Result<Input, Diagnostic> {
    if args.input.dump.is_some() {
        return Err(Diagnostic::bad_input("blame judges every dump, so it takes no --dump"));
    }
    let (name, bytes) = (input::name_of(&args.file), input::read_bytes(&args.file, MAX_SOURCE_BYTES + 1)?);
    let source = forms::unwrap(Arc::new(Source::decode(&name, bytes.clone())?))?;
    let (options, flags) = (args.input.target_options(), [&args.llc_flag[..], &args.flags].concat());
    if let Some(compilation) = Compilation::saved(&source, &options)? {
        if args.reduce.is_some() || args.save_log.is_some() || !flags.is_empty() {
            let refusal = Diagnostic::bad_input(format!("{name} is a log, so llc is not run"));
            return Err(
                refusal.with_help("--reduce, --save-log and llc's flags need the IR or MIR that the log came from")
            );
        }
        output::note(&compilation.reference.source);
        return Ok(Input::Log(Box::new(compilation)));
    }
    Ok(Input::Program(match Foreign::recognise(source.text()) {
        Some(Foreign::Bitcode) => Program::ir(&name, bytes, &options, &flags)?,
        Some(Foreign::Ir) => Program::ir(&name, source.text().into(), &options, &flags)?,
        _ => {
            let mut parsed = Module::load(source, &options);
            output::note(&parsed.module.source);
            if let Some(last) = parsed.errors.pop() {
                output::report(&parsed.errors);
                return Err(last);
            }
            Program::mir(&parsed.module, &options, &flags)?
        }
    }))
}

fn reduce(
    args: &Args,
    llc: &Llc,
    program: &Program,
    blame: &Blame,
    options: &Options,
    path: &Path,
) -> Result<(), Diagnostic> {
    let Some(pass) = blame.fault.as_ref().and_then(|fault| fault.changed_by()) else {
        return Err(Diagnostic::unsupported("--reduce needs one guilty pass, and the dumps do not single one out"));
    };
    say(&format!("reducing `{}` while {pass} stays guilty", blame.name));
    let mut sampling = vec![OsString::from(format!("--seed={}", options.seed))];
    sampling.extend(options.runs.map(|runs| format!("--runs={runs}").into()));
    if let Some(given) = &options.given {
        sampling
            .extend(["--state".into(), llc.write_temporary("state.json", &given.state.to_json().to_string())?.into()]);
    }
    let test = |flags: &[String]| {
        let words = [format!("--is-guilty={pass}"), format!("--function={}", blame.name)].into_iter();
        let words = words.chain((!program.has_null_or_poison_pointers()).then(|| "--no-null-pointers".to_owned()));
        let words = words.chain(flags.iter().map(|flag| format!("--llc-flag={flag}"))).map(OsString::from);
        Vec::from_iter(
            ["blame".into(), "--llc".into(), llc.path().into()].into_iter().chain(words).chain(sampling.clone()),
        )
    };
    let language =
        if path.extension().is_some_and(|extension| extension == "mir") { Language::Mir } else { Language::Ir };
    let reduction = Reduction { llc, reducer: args.llvm_reduce.as_deref(), function: &blame.name, pass };
    output::write_report(Some(path), &[reduction.run(program, language, test)?])?;
    say(&format!("wrote {}", path.display()));
    Ok(())
}
