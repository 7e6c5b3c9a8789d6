//! Testing whether one [`Module`] does what another did.

use crate::ir::{Function, Module};
use crate::passes::Pass;
use crate::source::Diagnostic;
use crate::syntax::llvm_ir::IrModule;
use crate::syntax::print_function;
use crate::validate::{self, Options, Subject, Verdict};

/// Carries a pass out. The tests have one that does so wrongly.
type Runner = fn(Pass, &mut Function) -> Result<(), Diagnostic>;

/// What running two versions of a function showed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Equivalence {
    /// No input that was tried tells them apart. That is evidence, not proof.
    Agreed,
    /// The later version computes something else, leaves something undefined or faults.
    #[non_exhaustive]
    Refuted {
        /// What differs, pointing into the later version.
        finding: Diagnostic,
        /// A state file on which it does, for [`Module::run`].
        state: String,
    },
    /// Nothing can be said, for this reason.
    Inconclusive(Diagnostic),
}

impl Module {
    /// The verdicts of `mirlane equiv`, with this module as BEFORE: one for each function of either, by name.
    pub fn equiv(&self, after: &Self, seed: u64) -> Vec<(String, Equivalence)> {
        let verdicts = validate::validate_modules([self, after], None, &Options { seed, runs: None }, |_| {});
        let published = |verdict| match verdict {
            Verdict::Agreed => Equivalence::Agreed,
            Verdict::Refuted(witness) => {
                Equivalence::Refuted { finding: witness.diagnostic(), state: witness.state.to_json().to_string() }
            }
            Verdict::Inconclusive(reason) => Equivalence::Inconclusive(reason),
        };
        verdicts.into_iter().map(|function| (function.name, published(function.verdict))).collect()
    }

    /// Like [`Module::run_passes`], but compares each function before and after each pass that changes it.
    ///
    /// A refuted function is dropped. One that cannot be judged stays, with the reason among its notes.
    pub(crate) fn run_passes_validated(&mut self, passes: &[Pass], progress: impl Fn(usize) + Sync) -> Vec<Diagnostic> {
        self.run_validated(passes, |pass, func| pass.run(func), progress)
    }

    fn run_validated(&mut self, passes: &[Pass], run: Runner, progress: impl Fn(usize) + Sync) -> Vec<Diagnostic> {
        // Both sides call the functions as they came, so that each is judged by its own changes.
        let callees = self.functions.clone();
        let ir = callees.first().map(IrModule::of);
        self.retain_functions(|func| {
            let result = ir.as_ref().map_or(Ok(()), |ir| run_validated(func, passes, run, &callees, ir));
            progress(callees.len());
            result
        })
    }
}

fn run_validated(
    func: &mut Function,
    passes: &[Pass],
    run: Runner,
    callees: &[Function],
    ir: &IrModule,
) -> Result<(), Diagnostic> {
    let mut is_fixed = false;
    for &pass in passes {
        let (before, was_fixed) = (func.clone(), is_fixed);
        run(pass, func)?;
        is_fixed |= pass == Pass::FixSgprCopies;
        // The same text means something else once the fixer has passed it, if it still has an illegal copy.
        let is_changed = print_function(&before) != print_function(func);
        if !is_changed && is_fixed == was_fixed {
            continue;
        }
        let subject = |func, is_fixed| Subject::from(func).with_callees(callees).with_ir(ir).fixed(is_fixed);
        match validate::validate(subject(&before, was_fixed), subject(func, is_fixed), &Options::default()) {
            Verdict::Agreed => {}
            Verdict::Inconclusive(_) if !is_changed => {}
            Verdict::Inconclusive(reason) => {
                func.notes.push(reason.in_context(&format!("{pass} could not be validated")))
            }
            Verdict::Refuted(witness) => {
                let made = witness.origin_text.as_ref().map(|(_, text)| format!("after the pass that is `{text}`; "));
                let help = made.unwrap_or_default() + "for the input, give both versions to `mirlane equiv --witness`";
                return Err(witness.diagnostic().in_context(&format!("{pass} is wrong")).with_help(help));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TargetOptions;
    use crate::source::Kind;

    const HIGH_HALF: &str = "---
name: f
body: |
  bb.0:
    liveins: $vgpr0
    %0:vgpr_32 = COPY $vgpr0
    %1:sreg_32 = COPY %0.hi16
    %2:sreg_32 = S_AND_B32 %1, 65535, implicit-def dead $scc
    $vgpr0 = COPY %2
    SI_RETURN implicit $vgpr0
";

    fn parse(text: &str) -> Module {
        Module::parse("f.mir", text, &TargetOptions::default()).unwrap()
    }

    /// The findings, and how many functions are left.
    fn validated(run: Runner) -> (Vec<String>, usize) {
        let mut module = parse(HIGH_HALF);
        let errors = module.run_validated(Pass::DEFAULT, run, |_| {});
        assert!(errors.iter().all(|error| error.kind() == Kind::Finding));
        assert!(module.functions.iter().all(|func| func.notes.is_empty()));
        (errors.iter().map(Diagnostic::to_string).collect(), module.functions.len())
    }

    #[test]
    fn a_pass_that_takes_the_wrong_half_is_named_and_its_function_is_dropped() {
        assert_eq!(validated(|pass, func| pass.run(func)), (Vec::new(), 1));
        let (findings, left) = validated(|pass, func| {
            if pass == Pass::DetectDeadLanes {
                let wrong = print_function(func).replace(".hi16", ".lo16");
                *func = parse(&wrong).functions.remove(0);
            }
            pass.run(func)
        });
        assert!(matches!(&findings[..], [finding] if finding.contains("detect-dead-lanes is wrong")), "{findings:?}");
        assert_eq!(left, 0);
    }

    #[test]
    fn a_fixer_that_leaves_an_illegal_copy_alone_is_refuted() {
        let (findings, _) = validated(|_, _| Ok(()));
        assert!(matches!(&findings[..], [finding] if finding.contains("fix-sgpr-copies is wrong")), "{findings:?}");
    }
}
