//! Formats the runs and the block coverage behind a verdict, for both `equiv` and `blame`.

use std::fmt::Write;

use serde_json::{Map, Value, json};

use super::location::race_json;
use crate::source::Diagnostic;
use crate::validate::{Evidence, Proof, ProofStatus};

/// Such as `48 runs, 9216 bits matched; blocks 4/4 before, 5/5 after`.
pub(super) fn summary(evidence: &Evidence) -> String {
    let Evidence { runs, discarded, bits_compared, before, after, uninterpreted, race: _, proof } = evidence;
    let mut text = format!("{runs} run{}, {bits_compared} bits matched", if *runs == 1 { "" } else { "s" });
    _ = write!(text, "; blocks {}/{} before, {}/{} after", before.reached, before.total, after.reached, after.total);
    if before.forced + after.forced != 0 {
        _ = write!(text, ", and {} and {} more by forcing a comparison", before.forced, after.forced);
    }
    if *discarded != 0 {
        _ = write!(text, "; {discarded} more inputs discarded");
    }
    if !uninterpreted.is_empty() {
        _ = write!(text, "; uninterpreted: {}", uninterpreted.join(", "));
    }
    match proof.status {
        ProofStatus::Proved if *runs == 0 => "proved for all inputs".into(),
        ProofStatus::Proved => format!("{text}; proved for all inputs"),
        ProofStatus::Bounded(1) => format!("{text}; no input differs within 1 trip round each loop"),
        ProofStatus::Bounded(trips) => format!("{text}; no input differs within {trips} trips round each loop"),
        ProofStatus::None(_) => text,
    }
}

/// Whether [`summary`] has anything to say.
pub(super) fn has_summary(evidence: &Evidence) -> bool {
    evidence.runs != 0 || evidence.proof.status == ProofStatus::Proved
}

fn proof_json(Proof { status, assumptions, .. }: &Proof) -> Value {
    let (status, bound, reason) = match status {
        ProofStatus::Proved => ("proved", None, None),
        ProofStatus::Bounded(trips) => ("bounded", Some(trips), None),
        ProofStatus::None(reason) => ("none", None, Some(reason)),
    };
    json!({"status": status, "bound": bound, "reason": reason, "assumptions": assumptions})
}

pub(super) fn race_warning(evidence: &Evidence) -> Option<Diagnostic> {
    let race = evidence.race.clone()?;
    Some(race.with_help("no pass caused this race: the first version has it on every ordinary launch that was tried"))
}

pub(super) fn keys(evidence: &Evidence) -> Map<String, Value> {
    let keys = [
        ("runs", json!(evidence.runs)),
        ("discarded", json!(evidence.discarded)),
        ("bits_compared", json!(evidence.bits_compared)),
        ("blocks", json!({"before": evidence.before, "after": evidence.after})),
        ("uninterpreted", json!(evidence.uninterpreted)),
        ("race", json!(evidence.race.as_ref().map(race_json))),
        ("proof", proof_json(&evidence.proof)),
    ];
    keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}
