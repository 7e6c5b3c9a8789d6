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
use crate::blame::{
    Blame, Compilation, DeviceCode, IrDumps, Language, Llc, Phase, Program, Reduction, UNSAVED_LOG, is_still_guilty,
};
use crate::ir::Module;
use crate::report::BlameReport;
use crate::source::{Diagnostic, MAX_SOURCE_BYTES, Source};
use crate::syntax::forms::{self, Foreign};
use crate::validate::Options;

const EXAMPLES: &str = "\
Examples:
  mirlane blame kernel.ll --reduce test.ll -- -O3
  mirlane blame --compile 'clang++ -x hip --offload-arch=gfx1100 -O3 -c kernel.hip'
  llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -print-after-all kernel.ll 2> kernel.log
  mirlane blame kernel.log";

/// Name the pass of llc that changes what a function does
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// LLVM IR or MIR to compile, a log of `llc -print-after-all`, or - for standard input
    #[arg(required_unless_present = "compile")]
    file: Option<PathBuf>,
    /// Take the device code of this clang command, and its flags for the back end, in place of a file
    #[arg(long, value_name = "COMMAND", conflicts_with = "file")]
    compile: Option<String>,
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
    /// For the same test: the pass is an IR pass or instruction selection.
    #[arg(long, hide = true, requires = "is_guilty")]
    judge_ir: bool,
    #[command(flatten)]
    sampling: SamplingArgs,
    #[command(flatten)]
    input: InputArgs,
}

enum Input {
    Log(Box<Compilation>),
    /// With the llc that came with the front end, if one made the program.
    Program(Program, Option<PathBuf>),
}

pub(super) fn run(args: Args) -> Outcome {
    let outputs = [("--witness", &args.witness), ("--reduce", &args.reduce), ("--save-log", &args.save_log)];
    let inputs = args.file.iter().chain(&args.sampling.launch.state);
    overwrite::refuse(&Vec::from_iter(inputs.map(PathBuf::as_path)), &outputs)?;
    interrupt::clean_up_on_signal();
    let wanted = args.input.function.as_deref();
    let (mut compilation, compiler) = match read(&args)? {
        Input::Log(compilation) => (*compilation, None),
        Input::Program(program, _) if args.no_null_pointers && program.has_null_or_poison_pointers() => {
            return Ok(Status::Unsupported);
        }
        Input::Program(mut program, beside_clang) => {
            let llc = Llc::find(args.llc.as_deref().or(beside_clang.as_deref()))?;
            for note in [llc.apply_release(&mut program), llc.apply_chosen_chip(&mut program)?].into_iter().flatten() {
                say(&format!("{}: note: {note}", program.name));
            }
            let ir_dumps = match (&args.is_guilty, args.judge_ir) {
                (None, _) => IrDumps::Functions,
                (Some(_), true) => IrDumps::Modules,
                (Some(_), false) => IrDumps::None,
            };
            (compile(&args, &llc, &program, ir_dumps)?, Some((llc, program)))
        }
    };
    compilation.options = args.sampling.options(&compilation.reference, wanted)?;
    if let Some((pass, function)) = args.is_guilty.as_ref().zip(wanted) {
        return Ok(if is_still_guilty(&compilation, function, pass) { Status::Fine } else { Status::Unsupported });
    }
    let mut functions = compilation.blame(wanted)?;
    let wants_modules = functions.iter().flat_map(|blame| &blame.ir).any(|ir| ir.wants_modules);
    if let Some((llc, program)) = compiler.as_ref().filter(|_| wants_modules) {
        let options = compilation.options;
        compilation = compile(&args, llc, program, IrDumps::Modules)?;
        compilation.options = options;
        functions = compilation.blame(wanted)?;
    }
    if functions.is_empty() && compilation.crash.is_none() {
        let name = args.file.as_ref().map_or("the device code".into(), |file| file.display().to_string());
        return Err(Diagnostic::bad_input(format!("{name} defines no function")));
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

fn compile(args: &Args, llc: &Llc, program: &Program, ir_dumps: IrDumps) -> Result<Compilation, Diagnostic> {
    let name = args.save_log.as_ref().map_or(UNSAVED_LOG.into(), |path| path.to_string_lossy());
    let compilation = llc.compile(program, args.input.function.as_deref(), ir_dumps, &name)?;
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
    let (options, flags) = (args.input.target_options()?, [&args.llc_flag[..], &args.flags].concat());
    let Some(file) = &args.file else {
        let code = DeviceCode::of(args.compile.as_deref().unwrap_or_default(), &options, &flags)?;
        code.notes.iter().for_each(|note| say(&format!("note: {note}")));
        return Ok(Input::Program(code.program, code.llc));
    };
    let (name, bytes) = (input::name_of(file), input::read_bytes(file, MAX_SOURCE_BYTES + 1)?);
    refuse_source_code(file)?;
    let source = forms::unwrap(Arc::new(Source::decode(&name, bytes.clone())?))?;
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
    let program = match Foreign::recognise(source.text()) {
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
    };
    Ok(Input::Program(program, None))
}

/// Only the user knows the flags that a source file needs, so we suggest a command and run none.
fn refuse_source_code(file: &Path) -> Result<(), Diagnostic> {
    let compiler = match file.extension().and_then(|extension| extension.to_str()) {
        Some("hip" | "cu" | "cpp" | "cc" | "cxx") => "clang++ -x hip --offload-arch=gfx1100",
        Some("cl" | "c") => "clang --target=amdgcn-amd-amdhsa -mcpu=gfx1100",
        _ => return Ok(()),
    };
    let quoted = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
    let command = format!("{compiler} -O3 -c {}", quoted(&file.to_string_lossy()));
    Err(Diagnostic::bad_input(format!("{} is source code, not IR or MIR", file.display()))
        .with_help(format!("give the command that compiles it: mirlane blame --compile {}", quoted(&command))))
}

fn reduce(
    args: &Args,
    llc: &Llc,
    program: &Program,
    blame: &Blame,
    options: &Options,
    path: &Path,
) -> Result<(), Diagnostic> {
    let Some((pass, phase)) = blame.fault.as_ref().and_then(|fault| Some((fault.changed_by()?, fault.phase))) else {
        return Err(Diagnostic::unsupported("--reduce needs one guilty pass, and the dumps do not single one out"));
    };
    let language =
        if path.extension().is_some_and(|extension| extension == "mir") { Language::Mir } else { Language::Ir };
    if language == Language::Mir && phase != Phase::Machine {
        return Err(Diagnostic::bad_input(format!("{pass} takes IR, so its test cannot be a .mir file")));
    }
    say(&format!("reducing `{}` while {pass} stays guilty", blame.name));
    let mut sampling = vec![OsString::from(format!("--seed={}", options.seed))];
    sampling.extend(options.runs.map(|runs| format!("--runs={runs}").into()));
    match (&args.input.tables, program.release) {
        (Some(path), _) => sampling.extend(["--tables".into(), path.into()]),
        (None, release) => sampling.extend(release.map(|release| format!("--llvm={}", release.number()).into())),
    }
    sampling.extend((options.proof.effort != 1).then(|| format!("--effort={}", options.proof.effort).into()));
    if let Some(given) = &options.given {
        sampling
            .extend(["--state".into(), llc.write_temporary("state.json", &given.state.to_json().to_string())?.into()]);
    }
    let test = |flags: &[String]| {
        let words = [format!("--is-guilty={pass}"), format!("--function={}", blame.name)].into_iter();
        let words = words.chain((!program.has_null_or_poison_pointers()).then(|| "--no-null-pointers".to_owned()));
        let words = words.chain((phase != Phase::Machine).then(|| "--judge-ir".to_owned()));
        let words = words.chain(flags.iter().map(|flag| format!("--llc-flag={flag}"))).map(OsString::from);
        Vec::from_iter(
            ["blame".into(), "--llc".into(), llc.path().into()].into_iter().chain(words).chain(sampling.clone()),
        )
    };
    let ir_dumps = if phase == Phase::Machine { IrDumps::None } else { IrDumps::Modules };
    let reducer = args.llvm_reduce.as_deref();
    let reduction = Reduction { llc, reducer, function: &blame.name, pass, ir_dumps, options };
    output::write_report(Some(path), &[reduction.run(program, language, test)?])?;
    say(&format!("wrote {}", path.display()));
    Ok(())
}
