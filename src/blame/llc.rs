//! Runs llc for its dumps. No shell is involved.

use std::env::{self, consts::EXE_SUFFIX};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use super::compilation::{Compilation, Crash};
use super::process::{self, Folder};
use super::program::{ANY_SELECTION, Language, Program, is_flag_among};
use super::retarget;
use crate::ir::Module;
use crate::llvm_ir::EmbeddedIr;
use crate::source::{Diagnostic, Source};
use crate::syntax::forms::{Foreign, IrDump, Log, REGISTERS_TO_LIST};
use crate::target::Release;
use crate::validate::Options;

/// The releases to look for as `llc-N`, with the newest that mirlane has tables for first.
const RELEASES: [u32; 6] = [22, 23, 24, 25, 21, 20];

/// The name that messages use for a log that was not saved to a file.
pub(crate) const UNSAVED_LOG: &str = "llc's dumps";

/// Dumps of whole modules grow with the number of functions times the size of the module. This limits that product.
const MAX_MODULE_SCOPE_BYTES: usize = 1 << 20;

/// This prints a fifth as much as `-print-after-all`, but some releases and pass managers ignore it.
pub(super) const CHANGED_DUMPS: &str = "-print-changed=quiet";

/// The pass that llc starts with.
const FIRST_PASS: &str = "pre-isel-intrinsic-lowering";

/// What llc is to print after each IR pass.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IrDumps {
    None,
    /// A function pass prints only its function, without the metadata.
    Functions,
    /// Each pass prints the module, unless that is too large.
    Modules,
}

pub(crate) struct Llc {
    path: PathBuf,
    pub(super) folder: Folder,
    /// A run of llc that takes longer is killed, and counts as a crash.
    time_limit: Option<Duration>,
}

pub(super) struct Finished {
    pub status: ExitStatus,
    pub has_timed_out: bool,
    pub stdout: Vec<u8>,
    pub stderr: Arc<Source>,
}

impl Llc {
    /// Uses the llc at `path`, or else searches PATH.
    pub fn find(path: Option<&Path>) -> Result<Self, Diagnostic> {
        let missing = || {
            Diagnostic::bad_input("there is no llc on PATH")
                .with_help("name one with --llc, or give the log of `llc -print-after-all FILE.ll 2> LOG`")
        };
        let path = path.map(Path::to_owned).or_else(|| on_path("llc")).ok_or_else(missing)?;
        let folder = Folder::new().map_err(|error| failed("make a temporary folder", error))?;
        Ok(Self { path, folder, time_limit: None })
    }

    /// The same llc with temporary files of its own, so that the two can run at once.
    pub(super) fn with_own_files(&self) -> Result<Self, Diagnostic> {
        Ok(Self { time_limit: self.time_limit, ..Self::find(Some(&self.path))? })
    }

    /// Like [`Self::with_own_files`], with a time limit for each run.
    pub fn fork(&self, time_limit: Duration) -> Result<Self, Diagnostic> {
        Ok(Self { time_limit: Some(time_limit), ..self.with_own_files()? })
    }

    /// What `llc --version` prints.
    pub fn version(&self) -> Result<String, Diagnostic> {
        let finished = self.capture(Command::new(&self.path).arg("--version"), None)?;
        Ok(String::from_utf8_lossy(&finished.stdout).into_owned())
    }

    /// Writes a file that is removed when `self` is dropped.
    pub fn write_temporary(&self, name: &str, text: &str) -> Result<PathBuf, Diagnostic> {
        let path = self.folder.path().join(name);
        fs::write(&path, text).map_err(|error| failed("write a temporary file", error))?;
        Ok(path)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The `tool` that came with llc, since IR differs between releases, or else the one on PATH.
    pub(super) fn sibling(&self, tool: &str) -> Option<PathBuf> {
        let beside = fs::canonicalize(&self.path).ok().map(|llc| llc.with_file_name(format!("{tool}{EXE_SUFFIX}")));
        beside.filter(|path| path.is_file()).or_else(|| on_path(tool))
    }

    /// The release whose tables suit llc's output, if llc says which it is, and a note if those are not its own.
    pub fn release(&self) -> Result<(Option<Release>, Option<String>), Diagnostic> {
        let Some(own) = release_in(&self.version()?) else { return Ok((None, None)) };
        let release = Release::nearest(own);
        let nearest = release.number();
        let note = (nearest != own).then(|| {
            format!("llc is from LLVM {own}, and is read with the tables of {nearest}; --tables gives mirlane its own")
        });
        Ok((Some(release), note))
    }

    /// Makes `program` compile for the chip that `--mcpu` chose. Returns a note if its IR names another.
    pub fn apply_chosen_chip(&self, program: &mut Program) -> Result<Option<String>, Diagnostic> {
        let Some(chip) = program.chosen_chip else {
            let wanted = program.chip_in_users_flags.as_deref();
            let other = wanted.and_then(|wanted| retarget::other_chip(str::from_utf8(&program.bytes).ok()?, wanted));
            return Ok(other.map(|other| format!("in llc, the IR's {other} wins over -mcpu; --mcpu overrules the IR")));
        };
        let mut copy = program.with_text(self.text_of(program)?);
        let Some(other) = copy.retarget(chip) else { return Ok(None) };
        *program = copy;
        Ok(Some(format!("compiling a copy whose `target-cpu` is {} and not {other}", chip.name())))
    }

    /// `program` as text, even if it is bitcode.
    fn text_of(&self, program: &Program) -> Result<String, Diagnostic> {
        let text = String::from_utf8_lossy(&program.bytes);
        if Foreign::recognise(&text) != Some(Foreign::Bitcode) {
            return Ok(text.into_owned());
        }
        let tool = self.sibling("llvm-dis").ok_or_else(|| {
            Diagnostic::bad_input("--mcpu needs llvm-dis for bitcode, and there is none beside llc or on PATH")
        })?;
        let finished = self.capture(Command::new(tool).arg(self.write_input(program)?).args(["-o", "-"]), None)?;
        if !finished.status.success() {
            let refusal = Diagnostic::bad_input(format!("llvm-dis refused {}", program.name));
            return Err(refusal.with_help(finished.stderr.text().trim_end()));
        }
        Ok(String::from_utf8_lossy(&finished.stdout).into_owned())
    }

    /// The IR that llc's first pass is given. llc turns flags such as `-denormal-fp-math` into attributes as it reads a
    /// file, which changes what the file means, so with one of those this is llc's own print of it.
    pub(super) fn ir_as_read(&self, program: &Program) -> Result<Arc<Source>, Diagnostic> {
        if !program.flags.iter().any(|flag| flag.starts_with('-') && flag.contains("-fp-math")) {
            return Source::new(&*program.name, self.text_of(program)?).map(Arc::new);
        }
        let mut flags = unrestricted_flags(program);
        flags.extend(["print-before", "stop-after"].map(|flag| format!("-{flag}={FIRST_PASS}")));
        let said = self.run(program, &flags)?.stderr;
        let dump = IrDump::all_in(said.text()).into_iter().next();
        let dump = dump.ok_or_else(|| Diagnostic::unsupported(format!("llc printed no IR before `{FIRST_PASS}`")))?;
        Source::new(format!("{} as llc reads it", program.name), dump.text.trim_start().to_owned()).map(Arc::new)
    }

    /// Compiles `program`, or only prints its function `wanted`. Messages point into [`Compilation::log_to_save`],
    /// and call it `log_name`.
    pub fn compile(
        &self,
        program: &Program,
        wanted: Option<&str>,
        ir_dumps: IrDumps,
        log_name: &str,
    ) -> Result<Compilation, Diagnostic> {
        let runs_ir_passes = !program.has_flag_among(&["start-", "run-pass", "passes"]);
        let judges_ir = program.language == Language::Ir && runs_ir_passes && ir_dumps != IrDumps::None;
        // Without llvm-dis, the first dump stands in for bitcode.
        let input = judges_ir.then(|| self.ir_as_read(program).ok()).flatten().map(EmbeddedIr::whole);
        let in_parts = input.as_ref().filter(|_| wanted.is_none()).and_then(|ir| self.dump_in_parts(program, ir));

        let mut early = if judges_ir && in_parts.is_none() { flags_to_dump_ir(program) } else { early_flags(program) };
        if ir_dumps == IrDumps::Modules && input.as_ref().is_some_and(suits_module_scope) {
            early.push("-print-module-scope".into());
        }
        let reference = self.run_early(program, &early)?;
        let printed = Arc::new(Source::decode(log_name, reference.stdout)?);
        let is_printed = reference.status.success() && printed.text().ends_with("\n...\n");

        let (log, used, crash) = match in_parts {
            Some(dumps) => {
                (dumps.of_ir + &dumps.of_machine_code, flags_to_dump_machine_code(program, CHANGED_DUMPS, None), None)
            }
            None => {
                let (finished, used) = self.dump_machine_code(program, wanted)?;
                let crash = self.crash(program, &used, &finished)?;
                let of_ir = if judges_ir && is_printed { IrDump::all_in(reference.stderr.text()) } else { Vec::new() };
                (of_ir.iter().map(|dump| dump.with_banner).chain([finished.stderr.text()]).collect(), used, crash)
            }
        };
        let lines_before = if is_printed { printed.text().lines().count() } else { 0 };
        let log = Arc::new(Source::new(log_name, log)?.after_lines(lines_before));
        let early = if is_printed { printed } else { Arc::clone(&log) };
        let reference = match program.read_output(Arc::clone(&early)) {
            Err(_) if crash.is_some() => Module::new(early, None, None),
            read => read?,
        };
        let words = [self.path.to_string_lossy().into_owned()].into_iter().chain(used).chain([program.name.clone()]);
        let is_filtered = Log::scan(&log).is_none() || program.has_flag_among(&["filter-"]);
        Ok(Compilation {
            is_filtered,
            log,
            reference,
            starts_from_reference: is_printed && program.language == Language::Mir,
            has_printed_reference: is_printed,
            input,
            command: Some(command_line(&Vec::from_iter(words))),
            crash,
            options: Options::default(),
        })
    }

    fn run_early(&self, program: &Program, flags: &[String]) -> Result<Finished, Diagnostic> {
        let finished = self.run(program, flags)?;
        if finished.status.success() || !program.has_flag_among(&["global-isel"]) {
            return Ok(finished);
        }
        // If GlobalISel fails, its first pass can still tell us where a function finds its arguments.
        self.run(program, &Vec::from_iter(flags.iter().map(|flag| flag.replace("=finalize-isel", "=irtranslator"))))
    }

    /// Runs all of `program`'s passes. Returns the run and its flags.
    fn dump_machine_code(
        &self,
        program: &Program,
        wanted: Option<&str>,
    ) -> Result<(Finished, Vec<String>), Diagnostic> {
        let flags = flags_to_dump_machine_code(program, CHANGED_DUMPS, wanted);
        let finished = self.run(program, &flags)?;
        if Log::scan(&finished.stderr).is_some() || finished.has_timed_out {
            return Ok((finished, flags));
        }
        let mut flags = flags_to_dump_machine_code(program, "-print-after-all", wanted);
        // The dump before the first pass shows whether that pass changed anything.
        flags.extend((program.language == Language::Mir).then(|| "-print-before-all".into()));
        Ok((self.run(program, &flags)?, flags))
    }

    /// Says how a run with `flags` crashed, if it did. It is an error, and no crash, if llc rejected its input or flags.
    pub(super) fn crash(
        &self,
        program: &Program,
        flags: &[String],
        finished: &Finished,
    ) -> Result<Option<Crash>, Diagnostic> {
        let said = finished.stderr.text();
        // llc only warns, and then compiles for a generic chip.
        if let Some((before, _)) = said.split_once("' is not a recognized processor") {
            let chip = before.rsplit('\'').next().unwrap_or(before);
            return Err(Diagnostic::bad_input(format!("{} does not know the chip `{chip}`", self.path.display())));
        }
        if finished.status.success() {
            return Ok(None);
        }
        if finished.has_timed_out {
            return Ok(Some(Crash::hang()));
        }
        // Dumps show that llc began to compile. If none were asked for, only its words tell a fatal error from a refusal.
        let has_begun = match flags.iter().any(|flag| is_flag_among(flag, &["print-"])) {
            true => Log::scan(&finished.stderr).is_some() || said.contains("IR Dump"),
            // An error that a pass reports has no place in the input.
            false => said.contains("LLVM ERROR: ") || said.contains("error: <unknown>:"),
        };
        if finished.status.code() == Some(1) && !has_begun {
            let said = said.replace(&*self.input(program).to_string_lossy(), &program.name);
            return Err(Diagnostic::bad_input(format!("llc refused {}", program.name)).with_help(said.trim_end()));
        }
        Ok(Some(Crash::in_log(said).unwrap_or_else(|| Crash { pass: None, message: finished.status.to_string() })))
    }

    fn input(&self, program: &Program) -> PathBuf {
        self.folder.path().join(if program.language == Language::Ir { "input.ll" } else { "input.mir" })
    }

    pub(super) fn write_input(&self, program: &Program) -> Result<PathBuf, Diagnostic> {
        let input = self.input(program);
        fs::write(&input, &program.bytes).map_err(|error| failed("write a temporary file", error))?;
        Ok(input)
    }

    pub(super) fn run(&self, program: &Program, flags: &[String]) -> Result<Finished, Diagnostic> {
        let input = self.write_input(program)?;
        let words = flags.iter().map(OsStr::new).chain([input.as_os_str(), "-o".as_ref(), "-".as_ref()]);
        self.capture(Command::new(&self.path).args(words), self.time_limit)
    }

    /// llc writes standard error a few bytes at a time, which a file takes far faster than a pipe.
    pub(super) fn capture(&self, command: &mut Command, time_limit: Option<Duration>) -> Result<Finished, Diagnostic> {
        let log = self.folder.path().join("stderr");
        let file = File::create(&log).map_err(|error| failed("write a temporary file", error))?;
        // The child's temporary files then go when ours do, even if it is killed.
        let output = process::output_within(command.env("TMPDIR", self.folder.path()).stderr(file), time_limit);
        let (output, has_timed_out) =
            output.map_err(|error| failed(&format!("run {}", command.get_program().display()), error))?;
        let said = fs::read(&log).map_err(|error| failed("read a temporary file", error))?;
        Ok(Finished {
            status: output.status,
            has_timed_out,
            stdout: output.stdout,
            stderr: Arc::new(Source::decode(UNSAVED_LOG, said)?),
        })
    }
}

/// The program's flags, less those that select passes or filter what llc prints.
fn unrestricted_flags(program: &Program) -> Vec<String> {
    program.flags_without(&[ANY_SELECTION, &["filter-"]].concat())
}

/// The flags that make llc print the MIR that its machine passes start from.
fn early_flags(program: &Program) -> Vec<String> {
    let stop = if program.language == Language::Ir { "-stop-after=finalize-isel" } else { "-run-pass=none" };
    [unrestricted_flags(program), vec![stop.into()]].concat()
}

pub(super) fn flags_to_dump_ir(program: &Program) -> Vec<String> {
    [early_flags(program), vec!["-print-after-all".into()]].concat()
}

/// `print` is the flag that asks for the dumps.
pub(super) fn flags_to_dump_machine_code(program: &Program, print: &str, wanted: Option<&str>) -> Vec<String> {
    let mut flags = program.flags.clone();
    flags.extend([print.to_owned(), format!("-print-regmask-num-regs={REGISTERS_TO_LIST}")]);
    flags.extend(wanted.filter(|name| !name.contains(',')).map(|name| format!("-filter-print-funcs={name}")));
    flags
}

/// Whether `ir` is small enough to be dumped whole after each function pass.
pub(super) fn suits_module_scope(ir: &EmbeddedIr) -> bool {
    ir.text().len() * ir.text().matches("define ").count() <= MAX_MODULE_SCOPE_BYTES
}

pub(super) fn failed(action: &str, error: std::io::Error) -> Diagnostic {
    Diagnostic::bad_input(format!("cannot {action}: {error}"))
}

/// The first of `tool`, `tool-22` and so on that PATH has, unless it is too old and another is not.
fn on_path(tool: &str) -> Option<PathBuf> {
    let (path, this) = (env::var_os("PATH")?, env::current_exe().and_then(fs::canonicalize).ok());
    // mirlane itself may be there as `llc`.
    let is_other = |file: &PathBuf| fs::canonicalize(file).is_ok_and(|file| file.is_file() && Some(file) != this);
    let find =
        |name: String| env::split_paths(&path).map(|folder| folder.join(name.clone() + EXE_SUFFIX)).find(is_other);
    let names = [tool.to_owned()].into_iter().chain(RELEASES.map(|release| format!("{tool}-{release}")));
    let found = Vec::from_iter(names.filter_map(find));
    let is_recent = |file: &&PathBuf| {
        found.len() == 1 || release_of(file).is_none_or(|release| RELEASES.iter().any(|&known| release >= known))
    };
    found.iter().find(is_recent).or(found.first()).cloned()
}

fn release_of(tool: &Path) -> Option<u32> {
    let said = process::output(Command::new(tool).arg("--version").stderr(Stdio::null())).ok()?.stdout;
    release_in(&String::from_utf8_lossy(&said))
}

fn release_in(version: &str) -> Option<u32> {
    version.split_once("LLVM version ")?.1.split('.').next()?.parse().ok()
}

/// Joins `words` into a command line, quoted for a POSIX shell.
pub(crate) fn command_line(words: &[String]) -> String {
    let quoted = |word: &String| {
        let is_plain =
            !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-=+,._/".contains(&byte));
        if is_plain { word.clone() } else { shlex::try_quote(word).unwrap_or_default().into_owned() }
    };
    Vec::from_iter(words.iter().map(quoted)).join(" ")
}
