//! What `blame` found, as text and as JSON.

use std::fmt::Write;

use serde_json::{Value, json};

use super::evidence;
use super::location::location_json;
use crate::blame::{Blame, Cause, Compilation, Completion, Edit, Fault, NotJudged, Phase};
use crate::source::Diagnostic;
use crate::syntax::forms::Moment;

/// The text shows at most this many edits, and this many lines of each.
const MAX_SHOWN: usize = 6;

pub(crate) struct BlameReport<'a> {
    pub compilation: &'a Compilation,
    pub functions: &'a [Blame],
}

impl BlameReport<'_> {
    /// `render` formats a diagnostic.
    pub fn to_text(&self, render: impl Fn(&Diagnostic) -> String) -> String {
        let mut text = String::new();
        for blame in self.functions {
            _ = writeln!(text, "{}: {}", blame.name, self.headline(blame));
            if evidence::has_summary(&blame.evidence) && blame.fault.is_none() {
                if let Some(evidence) = blame.ir.as_ref().and_then(|ir| ir.evidence.as_ref()) {
                    _ = writeln!(text, "  Selected code against the IR: {}.", evidence::summary(evidence));
                }
                let first = if blame.ir.is_some() { "selected code" } else { "first" };
                _ = writeln!(text, "  Last dump against {first}: {}.", evidence::summary(&blame.evidence));
                if blame.ir.is_none() || baseline(blame) != Moment::Input.to_string() {
                    _ = writeln!(text, "  Not judged: whatever ran before the first dump ({}).", baseline(blame));
                }
            }
            if let Some(Completion { inputs, results }) = blame.completion {
                _ = writeln!(
                    text,
                    "  It was completed to run. IMPLICIT_DEFs taken as inputs: {inputs}. Unread registers compared at its end: {results}."
                );
            }
            text.extend(evidence::race_warning(&blame.evidence).as_ref().map(&render));
            if let Some(fault) = &blame.fault {
                text += &fault_text(fault, &render);
            }
            for NotJudged { passes, reason } in blame.not_judged.iter().take(MAX_SHOWN) {
                let after = if passes.is_empty() { String::new() } else { format!(" after {}", listed(passes)) };
                let heading = if miette::Diagnostic::code(reason).is_some() {
                    "`check` finds an error that execution cannot show"
                } else {
                    "Not judged"
                };
                _ = write!(text, "\n{heading}{after}:\n{}", render(reason));
            }
        }
        if let Some(crash) = &self.compilation.crash {
            _ = writeln!(text, "\n{crash}");
        }
        if let Some(command) = self.compilation.command.as_ref().filter(|_| !self.is_fine()) {
            _ = writeln!(text, "\nThe dumps come from: {command}");
        }
        text
    }

    /// Whether llc came to its end, all was judged, and nothing differs.
    pub fn is_fine(&self) -> bool {
        self.compilation.crash.is_none()
            && self.functions.iter().all(|blame| blame.fault.is_none() && blame.not_judged.is_empty())
    }

    pub(super) fn headline(&self, blame: &Blame) -> String {
        let Some(fault) = &blame.fault else {
            let (first, last) = (baseline(blame), &blame.last_dump);
            let dumps = blame.changes + 1 + blame.ir.as_ref().map_or(0, |ir| ir.versions);
            return match self.verdict(blame) {
                "agrees" => format!(
                    "no pass changed its behaviour on the inputs tried ({dumps} dumps; the first {first}, the last {last})"
                ),
                "unchanged" => "unchanged, so there was nothing to validate".to_owned(),
                _ => "inconclusive".to_owned(),
            };
        };
        let changed = match &fault.suspects[..] {
            [] => "a pass that the log does not name changes its behaviour".to_owned(),
            [pass] => format!("{pass} changes its behaviour"),
            passes => format!("one of {} changes its behaviour", listed(passes)),
        };
        match &fault.cause {
            Some(Cause { is_in_baseline: true, .. }) => {
                format!("{changed}; the root cause is already there {}", blame.baseline)
            }
            Some(Cause { pass: Some(pass), .. }) if Some(&**pass) != fault.changed_by() => {
                format!("{changed}; the root cause is in {pass}")
            }
            _ => changed,
        }
    }

    pub(super) fn verdict(&self, blame: &Blame) -> &'static str {
        match &blame.fault {
            Some(_) => "differs",
            None if !blame.not_judged.is_empty() || self.compilation.crash.is_some() => "inconclusive",
            None if blame.changes == 0 && blame.ir.is_none() => "unchanged",
            None => "agrees",
        }
    }

    pub fn to_json(&self) -> Value {
        let crash = self.compilation.crash.as_ref().map(|crash| json!({"pass": crash.pass, "message": crash.message}));
        let functions = Vec::from_iter(self.functions.iter().map(|blame| self.function_json(blame)));
        json!({"functions": functions, "command": self.compilation.command, "crash": crash})
    }

    pub(super) fn function_json(&self, blame: &Blame) -> Value {
        let fault = blame.fault.as_ref();
        let cause = fault.and_then(|fault| fault.cause.as_ref());
        let edit = |edit: &Edit| json!({"before": edit.before, "after": edit.after});
        let entry = |entry: &NotJudged| json!({"passes": entry.passes, "reason": entry.reason.to_string(), "place": location_json(&entry.reason)});
        let mut function = json!({
            "name": blame.name,
            "verdict": self.verdict(blame),
            "changed_by": fault.and_then(Fault::changed_by),
            "introduced_by": cause.and_then(|cause| cause.error_after.as_ref()),
            "suspects": fault.map_or(&[][..], |fault| &fault.suspects),
            "edits": Vec::from_iter(fault.iter().flat_map(|fault| &fault.edits).map(edit)),
            "isolated": fault.map(|fault| fault.is_isolated),
            "cause": cause.map(|cause| json!({
                "code": cause.rule.code(),
                "message": cause.diagnostic.to_string(),
                "planted_by": cause.pass,
                "edit": cause.edit.as_ref().map(edit),
            })),
            "witness": fault.map(|fault| json!({
                "message": fault.witness.diagnostic().to_string(),
                "state": fault.witness.state.to_json(),
            })),
            "in_last_dump": fault.and_then(|fault| fault.is_in_last_dump),
            "changed_again_by": fault.map_or(&[][..], |fault| &fault.changed_again_by),
            "not_judged": Vec::from_iter(blame.not_judged.iter().map(entry)),
            "baseline": baseline(blame),
            "completed": blame.completion.map(|it| json!({"inputs": it.inputs, "results": it.results})),
        });
        for (key, value) in evidence::keys(&blame.evidence) {
            function[key] = value;
        }
        function
    }
}

/// When the first dump was made, be it of IR or of machine code.
fn baseline(blame: &Blame) -> &str {
    blame.ir.as_ref().map_or(&blame.baseline, |ir| &ir.baseline)
}

fn fault_text(fault: &Fault, render: impl Fn(&Diagnostic) -> String) -> String {
    let mut text = String::new();
    if let Some(cause) =
        fault.cause.as_ref().filter(|cause| cause.is_in_baseline || cause.pass.as_deref() != fault.changed_by())
    {
        let from = cause.pass.as_ref().map(|pass| format!(", after {pass}")).unwrap_or_default();
        _ = write!(text, "\nRoot cause{from}:\n");
        text.extend(cause.edit.iter().map(|edit| edit_text(edit) + "\n"));
        if let Some(pass) = cause.error_after.as_ref().filter(|_| cause.error_after != cause.pass) {
            _ = writeln!(text, "That is only a warning at first. After {pass} it is an error:\n");
        }
        text += &render(&cause.diagnostic);
    }
    let [pass, last_good] = [fault.changed_by().unwrap_or("the pass"), &fault.last_good];
    _ = match (fault.edits.len(), fault.is_isolated) {
        (0, _) => writeln!(text, "\nThe code is last known to be right {last_good}."),
        _ if fault.phase == Phase::Selection => writeln!(
            text,
            "\nFrom the last values that they share, the IR (-) and the code selected for it (+) go on to these:"
        ),
        (1, _) if fault.phase == Phase::Ir => writeln!(text, "\nWhat {pass} changed:"),
        (_, true) => writeln!(text, "\nWhat {pass} got wrong (undoing these edits removes the difference):"),
        (count, false) => {
            writeln!(text, "\nThe {count} edits of {pass} could not be tested separately. The likeliest come first:")
        }
    };
    text.extend(fault.edits.iter().take(MAX_SHOWN).map(edit_text));
    if let Some(more @ 1..) = fault.edits.len().checked_sub(MAX_SHOWN) {
        _ = writeln!(text, "  ... and {more} more edits");
    }
    _ = write!(text, "\nCounterexample:\n{}", render(&fault.witness.diagnostic()));
    if !fault.changed_again_by.is_empty() {
        _ = writeln!(
            text,
            "\nA later pass hides this, and then behaviour changes again in {}.",
            listed(&fault.changed_again_by)
        );
    } else if fault.is_in_last_dump == Some(false) {
        text += "\nA later pass hides this: the last dump agrees with the first.\n";
    }
    text
}

fn edit_text(edit: &Edit) -> String {
    let side = |sign: char, lines: &[String]| {
        let more =
            lines.get(MAX_SHOWN..).filter(|rest| !rest.is_empty()).map(|rest| format!("... and {} more", rest.len()));
        String::from_iter(lines.iter().take(MAX_SHOWN).chain(&more).map(|line| format!("  {sign} {line:.400}\n")))
    };
    side('-', &edit.before) + &side('+', &edit.after)
}

fn listed(passes: &[String]) -> String {
    match passes {
        [first, second, _, _, .., last] => format!("{first}, {second}, ... {last} ({} passes)", passes.len()),
        few => few.join(", "),
    }
}
