//! Judges one program, and reduces and blames it if llc gets it wrong.

use std::collections::BTreeSet;
use std::path::Path;

use super::finding::{Blamed, Diagnosis, FORMAT, Finding, Group, Verdict};
use super::generator::Kernel;
use super::signature;
use crate::blame::{Blame, Crash, Ends, Fault, IrDumps, Llc, Program, Reduction, UNSAVED_LOG};
use crate::blame::{lit_test, tidied, with_run_line};
use crate::source::{Diagnostic, Kind};
use crate::validate::{self, GivenInput, Options, Witness};

/// How many random inputs are tried, at least, in finding the operations that a fault needs.
const SIGNATURE_RUNS: u32 = 256;

/// A program that has yet to be judged.
pub(super) struct Case {
    pub seed: u64,
    pub program: Program,
    pub function: String,
    /// The graph of the program, unless it comes from a corpus.
    pub kernel: Option<Kernel>,
}

pub(super) struct Outcome {
    pub verdict: Verdict,
    /// The signature of the fault, or the reason why there is no verdict.
    pub detail: String,
    /// `None` if the fault has a better example already.
    pub finding: Option<Finding>,
}

pub(super) struct Investigator<'a> {
    pub llc: &'a Llc,
    /// The file that llc's tables were loaded from, if they were.
    pub tables: Option<&'a Path>,
    pub options: &'a Options,
    /// The example that is kept for a signature.
    pub example_of: &'a dyn Fn(&str) -> Option<Group>,
}

impl Investigator<'_> {
    pub fn judge(&self, case: &Case) -> Outcome {
        let plain = |verdict, detail| Outcome { verdict, detail, finding: None };
        let unjudged = |verdict, reason: Diagnostic| plain(verdict, signature::of_reason(&reason.to_string()));
        match self.llc.compare_ends(&case.program, &case.function, self.options) {
            Ok(Ends::Compared(validate::Verdict::Agreed)) => plain(Verdict::Agreed, String::new()),
            Ok(Ends::Compared(validate::Verdict::Inconclusive(reason))) => unjudged(Verdict::Inconclusive, reason),
            Ok(Ends::Compared(validate::Verdict::Refuted(witness))) => self.miscompile(case, *witness),
            Ok(Ends::Crashed(crash)) => self.crash(case, crash),
            Err(error) if error.kind() == Kind::Unsupported => unjudged(Verdict::Inconclusive, error),
            Err(error) => {
                let said = miette::Diagnostic::help(&error).map(|help| help.to_string()).unwrap_or_default();
                let why = said.lines().next().and_then(|line| line.rsplit("error: ").next()).unwrap_or_default();
                plain(Verdict::Refused, signature::of_reason(format!("{error}: {why}").trim_end_matches([':', ' '])))
            }
        }
    }

    fn ends_of(&self, case: &Case, kernel: &Kernel, options: &Options) -> Option<Ends> {
        self.llc.compare_ends(&case.program.with_text(kernel.to_string()), &case.function, options).ok()
    }

    /// A fault that needs a rare input is easily lost in reduction, which then keeps operations that only bring that
    /// input about. More runs tell those from the operations that are compiled wrongly.
    fn essential_operations(&self, case: &Case, reduced: &Kernel) -> BTreeSet<String> {
        let options = Options { runs: self.options.runs.map(|runs| runs.max(SIGNATURE_RUNS)), ..self.options.clone() };
        let differs = |kernel: &Kernel| {
            matches!(self.ends_of(case, kernel, &options), Some(Ends::Compared(validate::Verdict::Refuted(_))))
        };
        reduced.clone().reduced(differs).essential_operations(differs)
    }

    /// The program is known to differ, so it is a finding even if it can be neither reduced nor blamed.
    fn miscompile(&self, case: &Case, mut witness: Witness) -> Outcome {
        let refutation = |kernel: &Kernel| match self.ends_of(case, kernel, self.options)? {
            Ends::Compared(validate::Verdict::Refuted(witness)) => Some(*witness),
            _ => None,
        };
        // Reduction takes each candidate that fails, so the last witness is that of its result.
        let kernel = case.kernel.clone().map(|it| it.reduced(|it| refutation(it).map(|new| witness = new).is_some()));
        let mut program = kernel.as_ref().map_or(case.program.clone(), |it| case.program.with_text(it.to_string()));
        let given = GivenInput { function: case.function.clone(), state: witness.state.clone() };
        let with_witness = Options { given: Some(given), ..self.options.clone() };
        // Most of the witness is zeros, among which the wrong value is hard to follow, so random inputs go first.
        let mut blamed = self.blame(&program, self.options).or_else(|_| self.blame(&program, &with_witness));
        if kernel.is_none()
            && let Ok(Blamed { blame, .. }) = &blamed
            && let Some((smaller, again)) = self.shrink_text(&program, blame, &with_witness)
        {
            (program, blamed) = (smaller, Ok(again));
        }

        let fault = fault_of(&blamed);
        let changed_by = fault.and_then(Fault::changed_by).map(str::to_owned);
        let signature = signature::of_miscompile(fault, || match &kernel {
            Some(kernel) => self.essential_operations(case, kernel),
            None => signature::operations_in(&program.text()),
        });
        let mut group = Group { changed_by, ..self.group(case, &program, Verdict::Differs, &signature) };
        if !self.improves(&group) {
            return Outcome { verdict: Verdict::Differs, detail: signature, finding: None };
        }
        // The report is the one that plain `blame` gives, if that finds the fault.
        let plain = self.blame(&program, &Options::default());
        group.needs_witness = fault_of(&plain).is_none_or(|fault| fault.changed_by() != group.changed_by.as_deref());
        let blamed = if group.needs_witness { blamed } else { plain };
        let blame = blamed.as_ref().ok().map(|it| &it.blame);
        let checked = blame.and_then(|it| lit_test(self.llc, &program, &it.name, it.fault.as_ref()?).ok());
        let state = if group.needs_witness { " --state %S/witness.json" } else { "" };
        let lit_test = checked.unwrap_or_else(|| with_run_line(&format!("mirlane blame %s{state} --"), &program, ""));
        // A fault in a callee has a witness for that callee, and one for the kernel is of more use.
        let fits = |blame: &&Blame| kernel.is_none() || blame.name == case.function;
        let shown = blame.filter(fits).and_then(|blame| blame.fault.as_ref());
        let state = shown.map_or(&witness.state, |fault| &fault.witness.state);
        let witness = Some(format!("{:#}\n", state.to_json()));
        let diagnosis = blamed.map_or_else(Diagnosis::Unblamed, |it| Diagnosis::Blamed(Box::new(it)));
        let finding = Finding { group, program: program.text().into(), lit_test, witness, diagnosis };
        Outcome { verdict: Verdict::Differs, detail: signature, finding: Some(finding) }
    }

    fn blame(&self, program: &Program, options: &Options) -> Result<Blamed, Diagnostic> {
        let mut compilation = self.llc.compile(program, None, IrDumps::Modules, UNSAVED_LOG)?;
        compilation.options = options.clone();
        let guilty = compilation.blame(None)?.into_iter().find(|blame| blame.fault.is_some());
        let blame = guilty.ok_or_else(|| Diagnostic::unsupported("no dump of llc is known to differ"))?;
        Ok(Blamed { compilation, blame })
    }

    /// Reduces IR that we have no graph of with llvm-reduce. `None` if that fails, or loses the fault.
    fn shrink_text(&self, program: &Program, blame: &Blame, options: &Options) -> Option<(Program, Blamed)> {
        let fault = blame.fault.as_ref()?;
        let (function, pass) = (&blame.name, fault.changed_by()?);
        let reduction = Reduction {
            llc: self.llc,
            reducer: None,
            tables: self.tables,
            function,
            pass,
            phase: fault.phase,
            options,
            only_removes_code: true,
        };
        let smaller = program.with_text(tidied(&reduction.shrink(program).ok()?).ok()?);
        let blamed = self.blame(&smaller, options).ok()?;
        Some((smaller, blamed))
    }

    fn crash(&self, case: &Case, crash: Crash) -> Outcome {
        let (verdict, signature) =
            (if crash.is_hang() { Verdict::Hang } else { Verdict::Crash }, signature::of_crash(&crash));
        // Crashes are common, and their signature needs no reduction, so only the first of each is reduced.
        let finding = (self.example_of)(&signature).is_none().then(|| {
            let crashes_alike = |kernel: &Kernel| match self.ends_of(case, kernel, self.options) {
                Some(Ends::Crashed(other)) => signature::of_crash(&other) == signature,
                _ => false,
            };
            let reduced = case.kernel.clone().filter(|_| !crash.is_hang()).map(|kernel| kernel.reduced(crashes_alike));
            let program = reduced.map_or(case.program.clone(), |kernel| case.program.with_text(kernel.to_string()));
            let (group, lit_test) =
                (self.group(case, &program, verdict, &signature), with_run_line("llc", &program, " -o - %s"));
            Finding {
                group,
                program: program.text().into(),
                lit_test,
                witness: None,
                diagnosis: Diagnosis::Crash(crash),
            }
        });
        Outcome { verdict, detail: signature, finding }
    }

    fn group(&self, case: &Case, program: &Program, verdict: Verdict, signature: &str) -> Group {
        Group {
            format: FORMAT,
            verdict,
            signature: signature.to_owned(),
            changed_by: None,
            flags: program.flags.clone(),
            seed: case.seed,
            needs_witness: false,
            instructions: program.text().lines().filter(|line| line.starts_with("  ")).count(),
        }
    }

    fn improves(&self, group: &Group) -> bool {
        (self.example_of)(&group.signature).is_none_or(|kept| group.rank() < kept.rank())
    }
}

fn fault_of(blamed: &Result<Blamed, Diagnostic>) -> Option<&Fault> {
    blamed.as_ref().ok()?.blame.fault.as_ref()
}
