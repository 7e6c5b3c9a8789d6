//! Takes a range of seeds through llc on all threads, and records each outcome as it comes.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::corpus::Corpus;
use super::finding::{FORMAT, Finding};
use super::flags::Flags;
use super::folder::{self, Entry, Folder};
use super::generator::{self, KERNEL_NAME};
use super::investigate::{Case, Investigator, Outcome};
use crate::blame::{Llc, Program, with_run_line};
use crate::source::Diagnostic;
use crate::syntax::TargetOptions;
use crate::target::{Chip, Release};
use crate::validate::Options;

pub(crate) struct Campaign {
    pub chips: Vec<Chip>,
    /// The user's flags for llc.
    pub flags: Vec<String>,
    /// Without one, programs are generated.
    pub corpus: Option<Corpus>,
    /// The tables for llc's build, and their file. Without them, its release is inferred from its output.
    pub tables: Option<(Release, PathBuf)>,
    pub seeds: Range<u64>,
    /// No program is started after this.
    pub deadline: Option<Instant>,
    /// A run of llc that takes longer is a hang.
    pub llc_timeout: Duration,
    pub options: Options,
}

/// One more program is done, or was already.
pub(crate) struct Event<'a> {
    pub seed: u64,
    /// Set if the folder had no such fault before.
    pub new_signature: Option<&'a str>,
}

/// What the threads share.
struct Shared<'f> {
    seeds: Range<u64>,
    folder: &'f mut Folder,
}

impl Campaign {
    fn case(&self, seed: u64) -> Result<Case, Diagnostic> {
        let mut rng = Rng::with_seed(seed);
        let chip = self.chips[(seed % self.chips.len() as u64) as usize];
        let flags = Flags::choose(chip, &self.flags, &mut rng);
        let (text, function, kernel) = match self.corpus.as_ref().and_then(|corpus| corpus.mutant(&mut rng)) {
            Some(mutant) => (mutant.text, mutant.function, None),
            None => {
                let kernel = generator::generate(&mut rng, flags.wave, flags.uses_global_isel);
                (kernel.to_string(), KERNEL_NAME.to_owned(), Some(kernel))
            }
        };
        let mut program = Program::ir("test.ll", text.into(), &TargetOptions::default(), &flags.words)?;
        program.retarget(chip);
        program.release = self.tables.as_ref().map(|&(release, _)| release);
        Ok(Case { seed, program, function, kernel })
    }

    /// The program of `seed`, with a RUN line that has its flags.
    pub fn program(&self, seed: u64) -> Result<String, Diagnostic> {
        Ok(with_run_line("llc", &self.case(seed)?.program, " -o - %s"))
    }

    /// Skips the programs that `folder` has an outcome for. `describe` writes the report of a finding.
    pub fn run(
        &self,
        llc: &Llc,
        folder: &mut Folder,
        describe: &(dyn Fn(&Finding) -> String + Sync),
        notify: &(dyn Fn(Event) + Sync),
    ) -> Result<(), Diagnostic> {
        self.try_flags(&llc.fork(self.llc_timeout)?)?;
        let file = llc.path().metadata().ok();
        let build = (llc.version()?, file.map(|file| (file.len(), file.modified().ok())));
        let shared = Mutex::new(Shared { seeds: self.seeds.clone(), folder });
        let lock = || -> MutexGuard<'_, _> { shared.lock().unwrap_or_else(PoisonError::into_inner) };
        let next_seed = || lock().seeds.next().filter(|_| self.deadline.is_none_or(|end| Instant::now() < end));
        let work = || {
            let example_of = |signature: &str| lock().folder.example_of(signature).cloned();
            let llc = llc.fork(self.llc_timeout)?;
            let tables = self.tables.as_ref().map(|(_, path)| &**path);
            let investigator = Investigator { llc: &llc, tables, options: &self.options, example_of: &example_of };
            while let Some(seed) = next_seed() {
                let case = self.case(seed)?;
                let id = folder::hash((
                    seed,
                    case.program.text(),
                    &case.program.flags,
                    &build,
                    self.options.runs,
                    self.options.proof.effort,
                ));
                if lock().folder.has_done(&id) {
                    notify(Event { seed, new_signature: None });
                    continue;
                }
                let Outcome { verdict, detail, finding } = investigator.judge(&case);
                let report = finding.as_ref().map(describe);
                let mut shared = lock();
                let is_new = finding.is_some() && shared.folder.example_of(&detail).is_none();
                finding.iter().zip(&report).try_for_each(|(finding, report)| shared.folder.keep(finding, report))?;
                notify(Event { seed, new_signature: is_new.then_some(&detail) });
                shared.folder.record(Entry { format: FORMAT, id, seed, verdict, detail })?;
            }
            Ok(())
        };
        // One thread's failure ends the work of the others.
        rayon::broadcast(|_| work().inspect_err(|_| lock().seeds = 0..0)).into_iter().collect()
    }

    /// Fails now if llc would refuse every program, as it does for a misspelt flag or a chip that it lacks.
    fn try_flags(&self, llc: &Llc) -> Result<(), Diagnostic> {
        for &chip in &self.chips {
            let flags = Flags::choose(chip, &self.flags, &mut Rng::with_seed(0)).words;
            let text = format!("define amdgpu_kernel void @{KERNEL_NAME}() {{\n  ret void\n}}\n");
            let program = Program::ir("an empty kernel", text.into(), &TargetOptions::default(), &flags)?;
            llc.compare_ends(&program, KERNEL_NAME, &self.options)?;
        }
        Ok(())
    }
}
