//! Runs llvm-reduce to shrink a program while the same pass stays guilty.
//!
//! llvm-reduce starts its test without a shell, so the test is mirlane itself, with arguments that need no quoting.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::compilation::Compilation;
use super::history::FRAME_LOWERING;
use super::lit::lit_test;
use super::llc::{IrDumps, Llc, UNSAVED_LOG, failed};
use super::outcome::{Blame, Phase};
use super::program::{ANY_SELECTION, Language, Program, is_flag_among};
use super::search;
use crate::source::{Diagnostic, Source};
use crate::syntax::{self, TargetOptions};
use crate::validate::{Options, Verdict};

/// The passes of llvm-reduce that remove code.
const REMOVING_PASSES: &str = "strip-debug-info,simplify-conditionals-true,simplify-conditionals-false,\
    unreachable-basic-blocks,basic-blocks,simplify-cfg,instructions,operands-skip,functions";

/// Whether `pass` is the first to change what `function` does.
pub(crate) fn is_still_guilty(compilation: &Compilation, function: &str, pass: &str) -> bool {
    // The quicker test below runs no epilogue.
    if compilation.input.is_some() || pass == FRAME_LOWERING {
        let is_guilty = |blame: &Blame| blame.fault.as_ref().is_some_and(|fault| fault.changed_by() == Some(pass));
        return compilation.crash.is_none()
            && compilation.blame(Some(function)).is_ok_and(|all| all.iter().any(is_guilty));
    }
    let answers = compilation.each_history(Some(function), |_, _, history| {
        // Most candidates fail this first test, which judges only a few dumps.
        let mut runs = (1..history.dumps.len()).filter(|&at| history.dumps[at].pass == Some(pass));
        runs.any(|at| matches!(history.judge_pass(at), Verdict::Refuted(_)))
            && search::first_to_differ(history) == Some(pass)
    });
    compilation.crash.is_none() && answers.is_ok_and(|answers| answers == [true])
}

pub(crate) struct Reduction<'a> {
    pub llc: &'a Llc,
    /// llvm-reduce, if the user has named one.
    pub reducer: Option<&'a Path>,
    /// The file that the program's release was loaded from, if it was.
    pub tables: Option<&'a Path>,
    pub function: &'a str,
    pub pass: &'a str,
    pub phase: Phase,
    pub options: &'a Options,
    /// Whether llvm-reduce only removes code. That is several times faster, and leaves attributes and operands as they are.
    pub only_removes_code: bool,
}

impl Reduction<'_> {
    /// Reduces `program` and returns a lit test in `language`.
    pub fn lit_test(&self, program: &Program, language: Language) -> Result<String, Diagnostic> {
        let mut reduced = self.shrink(program)?;
        if (reduced.language, language) == (Language::Ir, Language::Mir) {
            reduced = self.select(&reduced)?;
        }
        let ir_dumps = if self.phase == Phase::Machine { IrDumps::None } else { IrDumps::Modules };
        let mut compilation = self.llc.compile(&reduced, Some(self.function), ir_dumps, UNSAVED_LOG)?;
        compilation.options = self.options.clone();
        let blames = compilation.blame(Some(self.function))?;
        match &blames[..] {
            [Blame { fault: Some(fault), .. }] if fault.changed_by() == Some(self.pass) => {
                lit_test(self.llc, &reduced, self.function, fault)
            }
            _ => Err(Diagnostic::unsupported(format!("{} is no longer guilty once the input is reduced", self.pass))),
        }
    }

    /// The arguments that make mirlane llvm-reduce's interestingness test, which answers [`is_still_guilty`].
    fn test_arguments(&self, program: &Program) -> Result<Vec<OsString>, Diagnostic> {
        let Self { llc, function, pass, options, .. } = self;
        let mut words = vec![format!("--is-guilty={pass}"), format!("--function={function}")];
        words.push(format!("--seed={}", options.seed));
        words.push(format!("--effort={}", options.proof.effort));
        words.extend(options.runs.map(|runs| format!("--runs={runs}")));
        words.extend((!program.has_null_or_poison_pointers()).then(|| "--no-null-pointers".to_owned()));
        words.extend((self.phase != Phase::Machine).then(|| "--judge-ir".to_owned()));
        words.extend(program.flags.iter().map(|flag| format!("--llc-flag={flag}")));
        let mut arguments = vec!["blame".into(), "--llc".into(), llc.path().into()];
        arguments.extend(words.into_iter().map(OsString::from));
        match (self.tables, program.release) {
            (Some(path), _) => arguments.extend(["--tables".into(), path.into()]),
            (None, release) => arguments.extend(release.map(|release| format!("--llvm={}", release.number()).into())),
        }
        if let Some(given) = &options.given {
            let state = llc.write_temporary("state.json", &given.state.to_json().to_string())?;
            arguments.extend(["--state".into(), state.into()]);
        }
        Ok(arguments)
    }

    pub fn shrink(&self, program: &Program) -> Result<Program, Diagnostic> {
        let test = self.test_arguments(program)?;
        let (input, output) = (self.llc.write_input(program)?, self.llc.folder.path().join("reduced"));
        let this = std::env::current_exe().map_err(|error| failed("find mirlane's own file", error))?;
        let joined = |flag: &str, value: &std::ffi::OsStr| OsString::from_iter([flag.as_ref(), value]);
        let mut command = Command::new(self.reducer()?);
        command.arg(joined("--test=", this.as_os_str())).args(test.iter().map(|word| joined("--test-arg=", word)));
        if program.language == Language::Mir {
            command.args(
                program
                    .flags
                    .iter()
                    .filter(|flag| flag.contains('=') && is_flag_among(flag, &["mtriple", "mcpu", "mattr"])),
            );
        }
        if self.only_removes_code {
            command.arg(format!("--delta-passes={REMOVING_PASSES}")).arg("--max-pass-iterations=2");
        }
        command.arg(format!("-x={}", program.language.name())).arg("-o").arg(&output).arg(&input);
        let finished = self.llc.capture(&mut command, None)?;
        // It saves each smaller version as it goes, so even after a crash there may be one.
        let bytes = match fs::read(&output) {
            Ok(bytes) => bytes,
            Err(_) if finished.status.success() => program.bytes.clone(),
            Err(_) => {
                let failure = Diagnostic::unsupported(format!("llvm-reduce failed ({})", finished.status));
                return Err(failure.with_help(finished.stderr.text().trim()));
            }
        };
        let bytes = if program.language == Language::Mir { reprinted(bytes)? } else { bytes };
        Ok(Program { bytes, ..program.clone() })
    }

    fn reducer(&self) -> Result<PathBuf, Diagnostic> {
        let missing = || {
            Diagnostic::bad_input("there is no llvm-reduce beside llc or on PATH")
                .with_help("name one with --llvm-reduce")
        };
        self.reducer.map(Path::to_owned).or_else(|| self.llc.sibling("llvm-reduce")).ok_or_else(missing)
    }

    /// Runs instruction selection on `program`, and returns the MIR that reaches `si-fix-sgpr-copies`.
    fn select(&self, program: &Program) -> Result<Program, Diagnostic> {
        let flags = program.flags_without(ANY_SELECTION);
        let with =
            |more: &[&str]| Vec::from_iter(flags.iter().cloned().chain(more.iter().map(|&flag| flag.to_owned())));
        let bytes = self.llc.run(program, &with(&["-stop-before=si-fix-sgpr-copies", "-simplify-mir"]))?.stdout;
        let flags = with(&["-start-before=si-fix-sgpr-copies"]);
        Ok(Program { language: Language::Mir, bytes, flags, ..program.clone() })
    }
}

/// llvm-reduce prints `$vcc_lo` in wave32, as llc does, and llc refuses to read it.
fn reprinted(mir: Vec<u8>) -> Result<Vec<u8>, Diagnostic> {
    let parsed = syntax::parse(Source::decode("llvm-reduce's MIR", mir)?, &TargetOptions::default());
    parsed.errors.into_iter().next().map_or_else(|| Ok(syntax::print_module(&parsed.module).concat().into()), Err)
}
