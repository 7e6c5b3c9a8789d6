//! Gets the device IR, and the flags for the back end, from a clang command line. No shell is involved.
//!
//! `-###` makes the driver print its jobs. We run the one that compiles for the GPU, and have it print the optimised IR
//! in place of machine code.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::llc::failed;
use super::process;
use super::program::{Program, is_flag_among};
use crate::source::Diagnostic;
use crate::syntax::TargetOptions;

/// The flags of `clang -cc1` that say what it is to write.
const ACTIONS: [&str; 4] = ["-emit-obj", "-S", "-emit-llvm-bc", "-emit-llvm"];

/// The flags whose value is a file that clang would write, or belongs to one.
const OUTPUTS: [&str; 7] =
    ["-o", "-dependency-file", "-MT", "-MQ", "-split-dwarf-output", "-opt-record-file", "-serialize-diagnostic-file"];

/// What a clang command compiles for the GPU.
pub(crate) struct DeviceCode {
    pub program: Program,
    /// The llc that came with clang, if there is one.
    pub llc: Option<PathBuf>,
    pub notes: Vec<String>,
}

impl DeviceCode {
    /// `options` and `flags` are the user's own, and win over clang's.
    pub fn of(command: &str, options: &TargetOptions, flags: &[String]) -> Result<Self, Diagnostic> {
        let mut words = shlex::split(command).filter(|words| !words.is_empty()).ok_or_else(|| {
            Diagnostic::bad_input("--compile needs a command line, with each quote closed")
                .with_help("for example, --compile 'clang++ -x hip --offload-arch=gfx1100 -O3 -c kernel.hip'")
        })?;
        // With this flag, the driver would spread the work over several jobs.
        words.retain(|word| !is_flag_among(word, &["save-temps"]));
        let (_, listing) = run(&[&words[..], &["-###".into()]].concat())?;
        let jobs = Job::all_in(&listing);
        let chosen = jobs.iter().find(|job| job.chip() == options.cpu.as_deref()).or(jobs.first());
        let job = chosen.ok_or_else(|| {
            Diagnostic::bad_input(format!("this command of {} compiles nothing for an AMD GPU", words[0]))
                .with_help("add `-x hip --offload-arch=CHIP`, or `--target=amdgcn-amd-amdhsa -mcpu=CHIP`")
        })?;
        if jobs.iter().any(|other| other.file() != job.file()) {
            return Err(Diagnostic::bad_input("this command compiles several files, and `blame` takes one"));
        }

        let mut notes = Vec::new();
        if jobs.len() > 1 && options.cpu.is_none() {
            notes.push(format!(
                "taking the code for {}; --mcpu chooses another",
                job.chip().unwrap_or("the first chip")
            ));
        }
        if job.0.iter().any(|word| word.starts_with("-flto") || word == "-fgpu-rdc") {
            notes.push("the linker optimises this code further, so llc may compile it differently".to_owned());
        }
        let features = Vec::from_iter(job.values("-target-feature").chain(options.features.as_deref())).join(",");
        let options = TargetOptions {
            triple: options.triple.clone().or(job.values("-triple").next().map(str::to_owned)),
            cpu: options.cpu.clone().or(job.chip().map(str::to_owned)),
            features: Some(features).filter(|features| !features.is_empty()),
            ..options.clone()
        };
        let (ir, _) = run(&job.printing_ir())?;
        let program = Program::ir(&format!("{}'s device IR", job.file()), ir, &options, &job.llc_flags(flags))?;
        let llc = Path::new(&job.0[0]).with_file_name(format!("llc{}", std::env::consts::EXE_SUFFIX));
        Ok(Self { program, llc: llc.is_file().then_some(llc), notes })
    }
}

/// The words of a `clang -cc1` command that compiles for an AMD GPU.
struct Job(Vec<String>);

impl Job {
    fn all_in(listing: &str) -> Vec<Self> {
        let is_for_gpu = |job: &Self| {
            job.0.get(1).is_some_and(|word| word == "-cc1")
                && job.values("-triple").any(|triple| triple.starts_with("amdgcn"))
                && job.0.iter().any(|word| ACTIONS.contains(&word.as_str()))
        };
        listing.lines().filter_map(shlex::split).map(Self).filter(is_for_gpu).collect()
    }

    fn values(&self, flag: &'static str) -> impl Iterator<Item = &str> {
        self.0.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1].as_str())
    }

    fn chip(&self) -> Option<&str> {
        self.values("-target-cpu").last()
    }

    fn file(&self) -> &str {
        self.values("-main-file-name").next().unwrap_or("the source")
    }

    fn printing_ir(&self) -> Vec<String> {
        let (mut kept, mut words) = (Vec::new(), self.0.iter());
        while let Some(word) = words.next() {
            if OUTPUTS.contains(&word.as_str()) {
                words.next();
            } else if !ACTIONS.contains(&word.as_str()) {
                kept.push(word.clone());
            }
        }
        kept.extend(["-emit-llvm", "-o", "-"].map(String::from));
        kept
    }

    /// The flags that make llc work as clang's back end would, and then the user's `own`.
    fn llc_flags(&self, own: &[String]) -> Vec<String> {
        let level = match self.0.iter().rev().find_map(|word| word.strip_prefix("-O")) {
            None | Some("0") => "-O0",
            Some("" | "1" | "g") => "-O1",
            Some("2" | "s" | "z") => "-O2",
            Some(_) => "-O3",
        };
        let contraction = self.0.iter().rev().find_map(|word| match word.strip_prefix("-ffp-contract=")? {
            "fast" => Some("-fp-contract=fast"),
            "off" => Some("-fp-contract=off"),
            _ => Some("-fp-contract=on"),
        });
        let name = |flag: &'_ str| match flag.trim_start_matches('-') {
            name if name.starts_with('O') => "O".to_owned(),
            name => name.split('=').next().unwrap_or(name).to_owned(),
        };
        let ours = [level].into_iter().chain(contraction).chain(self.values("-mllvm"));
        let ours = ours.filter(|flag| own.iter().all(|other| name(other) != name(flag)));
        ours.map(str::to_owned).chain(own.iter().cloned()).collect()
    }
}

/// The standard output and standard error of a command that must succeed.
fn run(words: &[String]) -> Result<(Vec<u8>, String), Diagnostic> {
    let output = process::output(Command::new(&words[0]).args(&words[1..]).stderr(Stdio::piped()));
    let output = output.map_err(|error| failed(&format!("run {}", words[0]), error))?;
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    if !output.status.success() {
        let errors = Vec::from_iter(said.lines().filter(|line| line.contains("error")).take(8)).join("\n");
        return Err(Diagnostic::bad_input(format!("{} failed ({})", words[0], output.status)).with_help(errors));
    }
    Ok((output.stdout, said))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gpu_job_gives_the_flags_and_writes_no_file() {
        let listing = r#"clang version 22
 "/bin/clang" "-cc1" "-triple" "amdgcn-amd-amdhsa" "-Os" "-emit-obj" "-mllvm" "-a=1" "-mllvm" "-b" "-dependency-file" "k.d" "-o" "k.o" "a b.hip"
 "/bin/clang" "-cc1" "-triple" "x86_64-pc-linux-gnu" "-aux-triple" "amdgcn-amd-amdhsa" "-emit-obj""#;
        let [job] = &Job::all_in(listing)[..] else { panic!() };
        assert_eq!(job.llc_flags(&["-a=2".into()]), ["-O2", "-b", "-a=2"]);
        assert_eq!(
            job.printing_ir()[4..],
            ["-Os", "-mllvm", "-a=1", "-mllvm", "-b", "a b.hip", "-emit-llvm", "-o", "-"]
        );
    }
}
