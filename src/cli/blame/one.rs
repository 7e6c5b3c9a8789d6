//! `mirlane blame` on one input, with a full report.

use std::io;
use std::path::{Path, PathBuf};

use super::args::Args;
use super::read::{Input, read};
use crate::blame::{
    Blame, DeviceCode, IrDumps, Language, Llc, Phase, Program, Reduction, UNSAVED_LOG, is_still_guilty,
};
use crate::cli::output::{self, FormatWithSarif};
use crate::cli::progress::Progress;
use crate::cli::terminal::say;
use crate::cli::{Outcome, Status, overwrite};
use crate::report::BlameReport;
use crate::source::Diagnostic;
use crate::validate::Options;

pub(super) fn run(args: &Args) -> Outcome {
    let outputs = [("--witness", &args.witness), ("--reduce", &args.reduce), ("--save-log", &args.save_log)];
    let inputs = args.paths.iter().chain(&args.sampling.launch.state);
    overwrite::refuse(&Vec::from_iter(inputs.map(PathBuf::as_path)), &outputs)?;
    let wanted = args.input.function.as_deref();
    let (input, beside_clang) = match &args.compile {
        None => (read(args, &args.paths[0])?, None),
        Some(command) => {
            let code = DeviceCode::of(command, &args.input.target_options()?, &args.flags)?;
            code.notes.iter().for_each(|note| say(&format!("note: {note}")));
            (Input::Program(code.program), code.llc)
        }
    };
    let (mut compilation, compiler) = match input {
        Input::Log(compilation) => (*compilation, None),
        Input::Program(program) if args.no_null_pointers && program.has_null_or_poison_pointers() => {
            return Ok(Status::Unsupported);
        }
        Input::Program(mut program) => {
            let llc = Llc::find(args.llc.as_deref().or(beside_clang.as_deref()))?;
            let mut release_note = None;
            if program.release.is_none() {
                (program.release, release_note) = llc.release()?;
            }
            for note in [release_note, llc.apply_chosen_chip(&mut program)?].into_iter().flatten() {
                say(&format!("{}: note: {note}", program.name));
            }
            let ir_dumps = match (&args.is_guilty, args.judge_ir) {
                (None, _) => IrDumps::Functions,
                (Some(_), true) => IrDumps::Modules,
                (Some(_), false) => IrDumps::None,
            };
            let log_name = args.save_log.as_ref().map_or(UNSAVED_LOG.into(), |path| path.to_string_lossy());
            (llc.compile(&program, wanted, ir_dumps, &log_name)?, Some((llc, program)))
        }
    };
    compilation.options = args.sampling.options(&compilation.reference, wanted)?;
    if let Some((pass, function)) = args.is_guilty.as_ref().zip(wanted) {
        return Ok(if is_still_guilty(&compilation, function, pass) { Status::Fine } else { Status::Unsupported });
    }
    let functions = {
        let progress = Progress::new("functions");
        let advance = |total| progress.advance(total);
        match &compiler {
            Some((llc, program)) => llc.blame(program, &mut compilation, wanted, &advance)?,
            None => compilation.blame_with_progress(wanted, &advance)?,
        }
    };
    if let Some(path) = &args.save_log {
        output::write_report(Some(path), compilation.log_to_save())?;
    }
    if functions.is_empty() && compilation.crash.is_none() {
        let name = args.paths.first().map_or("the device code".into(), |file| file.display().to_string());
        return Err(Diagnostic::bad_input(format!("{name} defines no function")));
    }
    let report = BlameReport { compilation: &compilation, functions: &functions };
    let colour = output::wants_colour(&io::stdout());
    output::print(&match args.format {
        FormatWithSarif::Human => with_save_log_hint(report.to_text(|diagnostic| output::render(diagnostic, colour))),
        _ => format!("{:#}\n", report.to_json()),
    })?;

    let Some((blame, fault)) = functions.iter().find_map(|blame| Some((blame, blame.fault.as_ref()?))) else {
        if let Some(path) = args.reduce.as_ref().or(args.witness.as_ref()) {
            say(&format!("no pass is guilty, so {} was not written", path.display()));
        }
        return Ok(if report.is_fine() { Status::Fine } else { Status::Unsupported });
    };
    if let Some(path) = &args.witness {
        output::write_report(Some(path), &[format!("{:#}\n", fault.witness.state.to_json())])?;
    }
    if let Some((path, (llc, program))) = args.reduce.as_ref().zip(compiler) {
        reduce(args, &llc, &program, blame, &compilation.options, path)?;
    }
    Ok(Status::Finding)
}

/// Says how to get the file that `report` points into, if that was not saved.
fn with_save_log_hint(report: String) -> String {
    let hint = format!("To open {UNSAVED_LOG} at these lines, run again with `--save-log FILE`.\n");
    if report.contains(UNSAVED_LOG) { report + &hint } else { report }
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
    let (reducer, tables) = (args.llvm_reduce.as_deref(), args.input.tables.as_deref());
    let reduction =
        Reduction { llc, reducer, tables, function: &blame.name, pass, phase, options, only_removes_code: false };
    output::write_report(Some(path), &[reduction.lit_test(program, language)?])?;
    say(&format!("wrote {}", path.display()));
    Ok(())
}
