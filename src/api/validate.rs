//! Testing whether one [`Module`] does what another did.

use crate::ir::{Function, Module, Stage};
use crate::llvm_ir::IrModule;
use crate::passes::Pass;
use crate::source::Diagnostic;
use crate::syntax::print_function;
use crate::validate::{self, Options, Subject, Verdict};

/// Runs one pass. Tests substitute a faulty one.
type Runner = fn(Pass, &mut Function) -> Result<(), Diagnostic>;

/// What running two versions of a function showed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Equivalence {
    /// No input that was tried tells them apart, and the solver found none.
    Agreed,
    /// The later version computes something else, leaves something undefined or faults.
    #[non_exhaustive]
    Refuted {
        /// What differs, pointing into the later version.
        finding: Diagnostic,
        /// The counterexample, as a state file for [`Module::run`].
        state: String,
    },
    /// The comparison reached no verdict, for this reason.
    Inconclusive(Diagnostic),
}

impl Module {
    /// The verdicts of `mirlane equiv`, with this module as BEFORE: one for each function of either, by name.
    pub fn equiv(&self, after: &Self, seed: u64) -> Vec<(String, Equivalence)> {
        self.verdicts(after, &Options { seed, ..Options::default() })
    }

    /// Like [`Module::equiv`] with `--runs`: it tries this many random inputs, and scales its other searches to match.
    pub fn equiv_with_runs(&self, after: &Self, seed: u64, runs: u32) -> Vec<(String, Equivalence)> {
        self.verdicts(after, &Options { seed, runs: Some(runs.max(1)), ..Options::default() })
    }

    fn verdicts(&self, after: &Self, options: &Options) -> Vec<(String, Equivalence)> {
        let verdicts = validate::validate_modules([self, after].map(validate::File::Machine), None, options, |_| {});
        let published = |verdict| match verdict {
            Verdict::Agreed => Equivalence::Agreed,
            Verdict::Refuted(witness) => {
                Equivalence::Refuted { finding: witness.diagnostic(), state: witness.state.to_json().to_string() }
            }
            Verdict::Inconclusive(reason) => Equivalence::Inconclusive(reason),
        };
        verdicts.into_iter().map(|function| (function.name, published(function.verdict))).collect()
    }
}

/// Runs `passes`, and compares the function before and after each one that changes it. A function that cannot be judged
/// gets the reason among its notes.
///
/// Both sides call the original `callees`, so that a fault in a callee is not blamed on its callers.
pub(crate) fn run_passes_validated(
    func: &mut Function,
    passes: &[Pass],
    callees: &[Function],
    ir: &IrModule,
) -> Result<(), Diagnostic> {
    run_validated(func, passes, |pass, func| pass.run(func), callees, ir)
}

fn run_validated(
    func: &mut Function,
    passes: &[Pass],
    run: Runner,
    callees: &[Function],
    ir: &IrModule,
) -> Result<(), Diagnostic> {
    let mut stage = passes.contains(&Pass::FixSgprCopies).then_some(Stage::Selected);
    for &pass in passes {
        let (before, earlier_stage) = (func.clone(), stage);
        run(pass, func)?;
        if pass == Pass::FixSgprCopies {
            stage = Some(Stage::Fixed);
        }
        // Unchanged text is still validated after the copy fixer: from then on an SGPR holds one value for the wave,
        // so an illegal copy that the fixer missed changes the meaning.
        let is_changed = print_function(&before) != print_function(func);
        if !is_changed && stage == earlier_stage {
            continue;
        }
        let subject = |func, stage| Subject::from(func).with_callees(callees).with_ir(ir).at(stage);
        match validate::validate(subject(&before, earlier_stage), subject(func, stage), &Options::default()) {
            Verdict::Agreed => {}
            Verdict::Inconclusive(_) if !is_changed => {}
            Verdict::Inconclusive(reason) => {
                func.notes.push(reason.in_context(&format!("{pass} could not be validated")))
            }
            Verdict::Refuted(witness) => {
                let made = witness
                    .origin_text
                    .as_ref()
                    .map(|(_, text)| format!("after the pass, that instruction is `{text}`; "));
                let help =
                    made.unwrap_or_default() + "for a counterexample, give both versions to `mirlane equiv --witness`";
                return Err(witness.diagnostic().in_context(&format!("{pass} is wrong")).with_help(help));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Kind;
    use crate::{CompileOptions, TargetOptions};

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

    /// Threads merge two SGPRs, and no illegal copy shows that the fixer is yet to run.
    const MERGED_SCALARS: &str = "--- |
  define i32 @f(i32 %x) { ret i32 0 }
...
---
name: f
body: |
  bb.0:
    liveins: $vgpr0
    %x:vgpr_32 = COPY $vgpr0
    %one:sreg_32 = S_MOV_B32 1
    %is_zero:sreg_32 = V_CMP_EQ_U32_e64 %x, 0, implicit $exec
    %rest:sreg_32 = SI_IF %is_zero, %bb.2, implicit-def $exec, implicit-def $scc, implicit $exec
  bb.1:
    %two:sreg_32 = S_MOV_B32 2
  bb.2:
    %merged:sreg_32 = PHI %one, %bb.0, %two, %bb.1
    SI_END_CF %rest, implicit-def $exec, implicit-def $scc, implicit $exec
    $vgpr0 = COPY %merged
    SI_RETURN implicit $vgpr0
";

    fn parse(text: &str) -> Module {
        Module::parse("f.mir", text, &TargetOptions::default()).unwrap()
    }

    /// The finding, if there is one.
    fn validated(text: &str, run: Runner) -> Option<String> {
        let callees = parse(text).functions;
        let mut func = callees[0].clone();
        let error = run_validated(&mut func, Pass::DEFAULT, run, &callees, &IrModule::of(&callees[0])).err();
        assert!(error.iter().all(|error| error.kind() == Kind::Finding) && func.notes.is_empty());
        error.map(|error| error.to_string())
    }

    #[test]
    fn a_pass_that_takes_the_wrong_half_is_named() {
        assert_eq!(validated(HIGH_HALF, |pass, func| pass.run(func)), None);
        let finding = validated(HIGH_HALF, |pass, func| {
            if pass == Pass::DetectDeadLanes {
                let wrong = print_function(func).replace(".hi16", ".lo16");
                *func = parse(&wrong).functions.remove(0);
            }
            pass.run(func)
        });
        assert!(finding.as_ref().is_some_and(|it| it.contains("detect-dead-lanes is wrong")), "{finding:?}");
    }

    #[test]
    fn a_fixer_that_leaves_per_thread_values_in_sgprs_is_refuted() {
        for text in [HIGH_HALF, MERGED_SCALARS] {
            let finding = validated(text, |_, _| Ok(()));
            assert!(finding.as_ref().is_some_and(|it| it.contains("fix-sgpr-copies is wrong")), "{finding:?}");
        }
    }

    #[test]
    fn input_with_no_illegal_copy_is_validated_as_the_fixer_reads_it() {
        assert_eq!(validated(MERGED_SCALARS, |pass, func| pass.run(func)), None);
        let options = CompileOptions { validate: true, ..CompileOptions::default() };
        assert!(parse(MERGED_SCALARS).compile(&options).unwrap().contains("v_mov_b32"));
    }

    #[test]
    fn a_function_of_unknown_stage_is_refuted_only_if_both_readings_are() {
        let mut fixed = parse(MERGED_SCALARS);
        fixed.run_passes(Pass::DEFAULT).unwrap();
        let fixed = fixed.to_string();
        let verdict = |before: &str, after: &str| parse(before).equiv(&parse(after), 0).remove(0).1;
        assert!(matches!(verdict(MERGED_SCALARS, MERGED_SCALARS), Equivalence::Agreed));
        assert!(matches!(verdict(MERGED_SCALARS, &fixed), Equivalence::Agreed));
        assert!(matches!(verdict(&MERGED_SCALARS.replace("B32 2", "B32 3"), &fixed), Equivalence::Refuted { .. }));
        // A later pass that moves the merge back to an SGPR is still caught.
        assert!(matches!(verdict(&fixed, MERGED_SCALARS), Equivalence::Refuted { .. }));
    }
}
