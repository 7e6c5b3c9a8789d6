//! Judges the IR passes and instruction selection.
//!
//! The first version of the IR is compared in full with the first machine code, and briefly with the versions between.
//! Where a version cannot be compared, as after a pass that changes the function's parameters, the search starts again
//! from there, so that only that pass goes unjudged.

use std::ops::{ControlFlow, RangeInclusive};

use super::edits::Edit;
use super::history::History;
use super::ir_edits;
use super::ir_history::IrVersion;
use super::outcome::{Fault, IrBlame, NotJudged, Phase};
use crate::source::{Diagnostic, Kind};
use crate::validate::{Effort, Evidence, GivenInput, IrProgram, Options, Reference, Verdict, Version, Witness};

/// Positions count the `versions`. One more stands for the first dump of `machine`.
struct Search<'a, 'v, 'm> {
    name: &'a str,
    versions: &'a [IrVersion<'v>],
    /// Each of `versions`, ready to run.
    programs: &'a [Result<IrProgram, Diagnostic>],
    machine: &'a History<'a, 'm>,
    blame: IrBlame,
}

/// The first dump of `machine` must be that of instruction selection, and `versions` must not be empty.
pub(super) fn judge(name: &str, versions: &[IrVersion], machine: &History) -> IrBlame {
    let blame = IrBlame {
        baseline: versions[0].moment.clone(),
        versions: versions.len(),
        uses: versions[versions.len() - 1].definitions[1..].iter().map(|&(name, _)| name.to_owned()).collect(),
        ..IrBlame::default()
    };
    let selected = machine.dumps[0].func.as_ref().ok().or(machine.original);
    let target = selected.map(|func| func.target).unwrap_or_default();
    let decode = |version: &IrVersion| IrProgram::decode(&version.module, name, target, machine.ir.triple());
    let programs = &Vec::from_iter(versions.iter().map(decode));
    let mut search = Search { name, versions, programs, machine, blame };
    let mut from = 0;
    while from < versions.len()
        && let ControlFlow::Continue(next) = search.advance(from)
    {
        from = next;
    }
    search.blame
}

impl<'a> Search<'a, '_, '_> {
    fn selected(&self) -> usize {
        self.versions.len()
    }

    /// Judges as much as can be compared with the version at `from`, and returns the position to go on from.
    fn advance(&mut self, from: usize) -> ControlFlow<(), usize> {
        let reference = match self.reference(from, self.machine.options) {
            Ok(reference) => reference,
            Err(reason) => return ControlFlow::Continue(self.give_up(from + 1..=from + 1, reason)),
        };
        if let Some(objection) = reference.objection().filter(|_| from == 0) {
            self.blame.objection = Some(objection.clone());
            self.blame.is_source_at_fault = true;
            return ControlFlow::Break(());
        }
        let end = self.selected();
        let (verdict, evidence) = self.examine(&reference, end, Effort::Full);
        self.blame.selected_code_agrees |= from == 0 && matches!(verdict, Verdict::Agreed);
        let between = self.compare_between(&reference, from, end, &verdict)?;
        let Verdict::Inconclusive(reason) = verdict else {
            self.blame.evidence = Some(evidence).filter(|_| from == 0);
            return ControlFlow::Continue(end);
        };
        match self.examine(&reference, end, Effort::Brief(None)).0 {
            // The two can be compared, and the doubt is one that shorter steps would meet as well.
            Verdict::Agreed => return ControlFlow::Continue(self.give_up(from + 1..=end, reason)),
            _ if from + 1 == end => return ControlFlow::Continue(self.give_up(end..=end, reason)),
            _ => {}
        }
        let Some(agreed) = between.iter().rposition(|verdict| matches!(verdict, Verdict::Agreed)) else {
            let reason = between[0].diagnostic().unwrap_or(reason);
            // What stopped two versions in a row will stop the rest, unless the last pass removes it.
            let is_again = self.blame.not_judged.last().is_some_and(|it| it.reason.to_string() == reason.to_string());
            let next = if is_again { end - 1 } else { from + 1 };
            return ControlFlow::Continue(self.give_up(from + 1..=next, reason));
        };
        let to = from + 1 + agreed;
        match self.examine(&reference, to, Effort::Full).0 {
            Verdict::Agreed => {}
            Verdict::Inconclusive(reason) => _ = self.give_up(from + 1..=to, reason),
            refuted => _ = self.compare_between(&reference, from, to, &refuted)?,
        }
        ControlFlow::Continue(to)
    }

    /// Runs the versions between `from` and `to` briefly. Breaks if one of them differs, or if `last`, the verdict on
    /// `to`, says that it does.
    fn compare_between(
        &mut self,
        reference: &Reference,
        from: usize,
        to: usize,
        last: &Verdict,
    ) -> ControlFlow<(), Vec<Verdict>> {
        let known = if let Verdict::Refuted(witness) = last { Some(&**witness) } else { None };
        let (mut verdicts, mut last_good) = (Vec::new(), from);
        for at in from + 1..=to {
            let verdict = if at == to { last.clone() } else { self.examine(reference, at, Effort::Brief(known)).0 };
            match verdict {
                Verdict::Refuted(witness) => {
                    self.accuse(reference, from, last_good + 1..=at, witness);
                    return ControlFlow::Break(());
                }
                _ if at == to => break,
                Verdict::Agreed => last_good = at,
                Verdict::Inconclusive(_) => {}
            }
            verdicts.push(verdict);
        }
        ControlFlow::Continue(verdicts)
    }

    /// The last of `suspects` differs from `reference`, which is the version at `from`. Finds the one among them that
    /// also differs from the version just before it.
    fn accuse(&mut self, reference: &Reference, from: usize, suspects: RangeInclusive<usize>, witness: Box<Witness>) {
        let (first, last) = (*suspects.start(), *suspects.end());
        self.blame.wants_modules = self.versions.iter().any(|version| !version.is_whole);
        if !self.versions[from].is_whole {
            let doubt = Diagnostic::unsupported("the code differs from a dump that lacks its metadata")
                .with_help("give llc `-print-module-scope`, or give `blame` the IR");
            self.blame.objection = Some(doubt);
            return;
        }
        let given = GivenInput { function: self.name.to_owned(), state: witness.state.clone() };
        let options = Options { given: Some(given), ..self.machine.options.clone() };
        let (mut unjudged, mut shown) = (Vec::new(), None);
        for at in suspects {
            let own = if at == from + 1 && at == last {
                Verdict::Refuted(witness.clone())
            } else {
                let examine = |reference| self.examine(&reference, at, Effort::Full).0;
                self.reference(at - 1, &options).map_or_else(Verdict::Inconclusive, examine)
            };
            match own {
                Verdict::Agreed => {}
                Verdict::Refuted(own) if at == last || self.versions[at - 1].is_whole => {
                    (unjudged, shown) = (vec![at], Some(own));
                    break;
                }
                _ => unjudged.push(at),
            }
        }
        let Some(&earliest) = unjudged.first() else {
            let context = format!("no one pass changes it, but the code {} differs from the IR", self.moment(last));
            self.blame.objection = Some(witness.diagnostic().in_context(&context).with_kind(Kind::Unsupported));
            return;
        };
        let final_code = self.selected() + self.machine.dumps.len() - 1;
        let is_in_last_dump = match self.examine(reference, final_code, Effort::Replay(&witness)).0 {
            Verdict::Agreed => Some(false),
            Verdict::Refuted(_) => Some(true),
            Verdict::Inconclusive(_) => None,
        };
        let witness = shown.unwrap_or(witness);
        let is_named = unjudged.iter().all(|&at| !self.passes(at).is_empty());
        let phase = if earliest == self.selected() { Phase::Selection } else { Phase::Ir };
        let edits = match unjudged[..] {
            [at] if phase == Phase::Ir => {
                let suspect = witness.origin_text.as_ref().map(|(_, text)| &**text);
                ir_edits::between(&self.versions[at - 1], &self.versions[at], suspect)
            }
            [_] if witness.unmatched.iter().all(|side| !side.is_empty()) => {
                let [before, after] = witness.unmatched.clone();
                vec![Edit { before, after }]
            }
            _ => Vec::new(),
        };
        self.blame.wants_modules &= phase == Phase::Ir || !self.versions[first - 1].is_whole;
        self.blame.fault = Some(Fault {
            phase,
            suspects: unjudged.iter().filter(|_| is_named).flat_map(|&at| self.passes(at)).collect(),
            last_good: self.moment(earliest - 1),
            witness,
            edits,
            is_isolated: false,
            cause: None,
            is_in_last_dump,
            changed_again_by: Vec::new(),
        });
    }

    /// Records that the passes which made `range` were not judged, and returns its end.
    fn give_up(&mut self, range: RangeInclusive<usize>, reason: Diagnostic) -> usize {
        let passes = Vec::from_iter(range.clone().flat_map(|at| self.passes(at)));
        match self.blame.not_judged.last_mut().filter(|entry| entry.reason.to_string() == reason.to_string()) {
            Some(entry) => entry.passes.extend(passes),
            // The last version repeats the one before it, with its metadata.
            None if passes.is_empty() => {}
            None => self.blame.not_judged.push(NotJudged { passes, reason }),
        }
        *range.end()
    }

    fn passes(&self, at: usize) -> Vec<String> {
        match self.versions.get(at) {
            Some(version) => version.passes.iter().map(|&pass| pass.to_owned()).collect(),
            None => self.machine.dumps[0].pass.into_iter().map(str::to_owned).collect(),
        }
    }

    fn moment(&self, at: usize) -> String {
        self.versions.get(at).map_or_else(|| self.machine.dumps[0].moment.to_string(), |version| version.moment.clone())
    }

    fn reference(&self, at: usize, options: &Options) -> Result<Reference<'a>, Diagnostic> {
        let counterpart = self.version(self.selected()).ok();
        Ok(Reference::with_counterpart(self.version(at)?, counterpart, options))
    }

    /// Positions go on through the dumps of machine code.
    fn version(&self, at: usize) -> Result<Version<'a>, Diagnostic> {
        let Some(dump) = at.checked_sub(self.selected()) else {
            return self.programs[at].as_ref().map(Version::Ir).map_err(Diagnostic::clone);
        };
        let func = self.machine.dumps[dump].func.as_ref().map_err(Diagnostic::clone)?;
        Ok(self.machine.subject(func, dump).into())
    }

    fn examine(&self, reference: &Reference, at: usize, effort: Effort) -> (Verdict, Evidence) {
        match self.version(at) {
            Ok(version) => reference.examine(version, effort),
            Err(reason) => (Verdict::Inconclusive(reason), Evidence::default()),
        }
    }
}
