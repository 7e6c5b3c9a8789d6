//! `mirlane run`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use super::input::{InputArgs, Runnable};
use super::launch::LaunchArgs;
use super::output::Format;
use super::{Outcome, output};
use crate::interp::{
    self, Cause, DEFAULT_STEP_LIMIT, Executable, IrProgram, NumberType, Observer, Program, RaceScope, Recording,
    RunSettings, State, Subject, Watcher, find_race,
};
use crate::report::{RunReport, Trace};
use crate::source::{Diagnostic, Kind};

const EXAMPLE: &str = "\
Examples:
  mirlane run kernel.mir --state witness.json
  mirlane run kernel.mir --arg buf:f16:1,2,3,4 --arg zeros:8 --arg f16:1.5 --threads 4 --as f16
  mirlane run function.mir --set '$sgpr0=7' --set '$vgpr0=1,2,3' --trace";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// A file of MIR or LLVM IR, or - for standard input
    file: PathBuf,
    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Show values as this type: f16, bf16, f32, f64, or i, u or x (hex) with 8, 16, 32 or 64 bits [default: hex]
    #[arg(long = "as", value_name = "TYPE")]
    shown_as: Option<NumberType>,
    /// Show each instruction and its results, for all threads or for one. With JSON it goes to standard error
    #[arg(long, value_name = "THREAD", num_args = 0..=1, require_equals = true)]
    trace: Option<Option<u32>>,
    /// Give up after this many instructions
    #[arg(long, value_name = "N", default_value_t = DEFAULT_STEP_LIMIT)]
    max_steps: u64,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) fn run(args: Args) -> Outcome {
    // The other functions stay, since the chosen one may call them.
    let (module, errors) = match args.input.load_runnable(&args.file)? {
        (Runnable::Machine(module), errors) => (module, errors),
        (Runnable::Ir(file), _) => {
            let name = file.function_to_run(args.input.function.as_deref())?;
            let program = &IrProgram::decode(&file.module(), name, file.target_of(name)?.0, file.triple())?;
            return execute(&args, &program, Vec::new(), |state, settings, trace| {
                program.run(state, settings, trace.map(|trace| trace as &mut dyn Watcher))
            });
        }
    };
    if !errors.is_empty()
        && args.input.function.as_ref().is_none_or(|wanted| module.function_names().all(|name| name != wanted))
    {
        return Ok(output::report(&errors));
    }
    let func = module.function_to_run(args.input.function.as_deref())?;
    let program = Program::decode(Subject::from(func).with_callees(&module.functions))?;
    execute(&args, &program, errors, |state, settings, trace| {
        program.trace(state, settings, trace.map(|trace| trace as &mut dyn Observer))
    })
}

type Tracer<'t> = Trace<'t, BufWriter<Box<dyn Write>>>;

/// `run_traced` runs `program`, and shows its steps to the trace if there is one. `errors` are about other functions.
fn execute<'m>(
    args: &Args,
    program: &dyn Executable<'m>,
    errors: Vec<Diagnostic>,
    run_traced: impl FnOnce(&State, RunSettings, Option<&mut Tracer>) -> interp::Outcome<'m>,
) -> Outcome {
    let state = args.launch.state(program.interface(), program.interface().wave.threads())?;
    if let Some(thread) = args.trace.flatten().filter(|&thread| thread >= state.thread_count()) {
        return Err(Diagnostic::bad_input(format!(
            "there is no thread {thread} to trace among {}",
            state.thread_count()
        )));
    }

    let sink: Box<dyn Write> = if args.format == Format::Json {
        Box::new(super::terminal::stderr())
    } else {
        Box::new(super::terminal::stdout())
    };
    let mut trace =
        args.trace.map(|thread| Trace::new(BufWriter::new(sink), program.interface(), &state, thread, args.shown_as));
    let strict = RunSettings::strict(args.max_steps);
    let outcome = run_traced(&state, RunSettings { recording: Recording::Outputs, ..strict }, trace.as_mut());
    if let Some(error) =
        trace.and_then(|trace| trace.finish().err()).filter(|error| error.kind() != io::ErrorKind::BrokenPipe)
    {
        return Err(Diagnostic::bad_input(format!("cannot write the trace: {error}")));
    }

    let race = find_race(program, &state, strict, &outcome, RaceScope::Waves);
    let report = RunReport { function: program.listing().name(), state: &state, outcome: &outcome, race };
    output::print(&match args.format {
        Format::Human => report.to_text(args.shown_as),
        Format::Json => format!("{:#}\n", report.to_json()),
    })?;
    let stop = outcome.halt.iter().map(|halt| match (halt.cause, program.interface().first_missing_input(&state)) {
        (Cause::Limit, _) if outcome.steps > args.max_steps => {
            halt.diagnostic().with_help("raise the limit with --max-steps")
        }
        (Cause::Fault, Some(input)) => {
            halt.diagnostic().with_help(format!("nothing gives {input} a value; use --arg, --set or --state"))
        }
        _ => halt.diagnostic(),
    });
    let race =
        race.map(|race| race.diagnostic(Kind::Finding).with_help("the results are those of one order of the waves"));
    Ok(output::report(&Vec::from_iter(errors.into_iter().chain(race).chain(stop))))
}
