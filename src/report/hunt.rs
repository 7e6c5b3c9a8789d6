//! A campaign's summary as text and JSON, and each finding as Markdown for an issue.

use std::fmt::Write;
use std::path::Path;
use std::slice;

use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::blame::BlameReport;
use crate::blame::command_line;
use crate::hunt::{Diagnosis, Finding, Group, Summary, Verdict};
use crate::source::{Diagnostic, Kind};

/// The text gives this many reasons why programs had no verdict.
const MAX_REASONS: usize = 5;

pub(crate) struct HuntReport<'a> {
    pub summary: Summary<'a>,
    /// The signatures that the user knows of.
    pub known: &'a FxHashSet<&'a str>,
}

impl HuntReport<'_> {
    fn count(&self, verdict: Verdict) -> usize {
        self.summary.counts.get(&verdict).copied().unwrap_or(0)
    }

    fn judged(&self) -> usize {
        self.count(Verdict::Agreed) + self.count(Verdict::Differs)
    }

    fn groups(&self, verdict: Verdict) -> impl Iterator<Item = (&Group, &Path, usize)> {
        self.summary.groups.iter().copied().filter(move |(group, ..)| group.verdict == verdict)
    }

    fn is_new(&self, group: &Group) -> bool {
        !self.known.contains(&*group.signature)
    }

    /// What the exit status must reflect, if anything.
    pub fn kind(&self) -> Option<Kind> {
        let has_new = |verdict| self.groups(verdict).any(|(group, ..)| self.is_new(group));
        if has_new(Verdict::Differs) {
            return Some(Kind::Finding);
        }
        (has_new(Verdict::Crash) || has_new(Verdict::Hang) || self.judged() == 0).then_some(Kind::Unsupported)
    }

    /// In the form that `--known` reads.
    pub fn signatures(&self) -> String {
        let mut lines = Vec::from_iter(self.summary.groups.iter().map(|(group, ..)| format!("{}\n", group.signature)));
        lines.sort();
        lines.concat()
    }

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for (verdict, heading) in
            [(Verdict::Differs, "Miscompiles"), (Verdict::Crash, "Crashes of llc"), (Verdict::Hang, "Hangs of llc")]
        {
            let (new, known): (Vec<_>, Vec<_>) = self.groups(verdict).partition(|(group, ..)| self.is_new(group));
            if new.len() + known.len() != 0 {
                _ = writeln!(text, "{heading}: {} new, {} known", new.len(), known.len());
            }
            for (group, folder, count) in new {
                _ = writeln!(text, "{count:>6}  {}\n        {}", group.signature, folder.join("report.md").display());
            }
        }
        if !self.summary.reasons.is_empty() {
            text += "No verdict:\n";
        }
        self.summary.reasons.iter().take(MAX_REASONS).for_each(|(why, count)| _ = writeln!(text, "{count:>6}  {why}"));
        let (all, differ) = (self.summary.counts.values().sum::<usize>(), self.count(Verdict::Differs));
        _ = writeln!(text, "Programs: {all} tried, {} judged, {differ} miscompiled.", self.judged());
        text
    }

    pub fn to_json(&self) -> Value {
        let entry = |(group, folder, count): (&Group, &Path, usize)| {
            let file = |name| folder.join(name).display().to_string();
            json!({
                "signature": group.signature,
                "changed_by": group.changed_by,
                "count": count,
                "known": !self.is_new(group),
                "test": file("test.ll"),
                "flags": group.flags,
                "report": file("report.md"),
                "witness": (group.verdict == Verdict::Differs).then(|| file("witness.json")),
                "needs_witness": group.needs_witness,
                "seed": group.seed,
            })
        };
        let list = |verdict| Vec::from_iter(self.groups(verdict).map(entry));
        let reasons = self.summary.reasons.iter().map(|(reason, count)| json!({"reason": reason, "count": count}));
        json!({
            "tried": self.summary.counts.values().sum::<usize>(),
            "judged": self.judged(),
            "findings": list(Verdict::Differs),
            "crashes": list(Verdict::Crash),
            "hangs": list(Verdict::Hang),
            "not_judged": Vec::from_iter(reasons),
        })
    }
}

/// `version` is what `llc --version` printed, and `render` formats a diagnostic.
pub(crate) fn issue_text(finding: &Finding, version: &str, render: impl Fn(&Diagnostic) -> String) -> String {
    let Group { signature, flags, seed, needs_witness, .. } = &finding.group;
    let release = version.lines().find(|line| line.contains("version")).unwrap_or("llc").trim();
    let what = if matches!(finding.diagnosis, Diagnosis::Crash(_)) { "llc fails" } else { "Wrong code" };
    let mut text = format!("# [AMDGPU] {what}: {}\n\nSeen with {}.\n\n", inline(signature), inline(release));
    text += &fenced("llvm", &finding.program);
    text += &fenced("sh", &format!("llc {} test.ll -o -", command_line(flags)));
    match &finding.diagnosis {
        Diagnosis::Crash(crash) => text += &fenced("text", &crash.message),
        Diagnosis::Blamed(blamed) => {
            let report = BlameReport { compilation: &blamed.compilation, functions: slice::from_ref(&blamed.blame) };
            let report = report.to_text(render);
            text += &fenced("text", report.split("\nThe dumps come from").next().unwrap_or(&report));
        }
        Diagnosis::Unblamed(reason) => {
            text += "The final code differs from the IR, but no pass could be named:\n\n";
            text += &fenced("text", &render(reason));
        }
    }
    if let Some(witness) = &finding.witness {
        text += "<details><summary>The input, as witness.json</summary>\n\n";
        text += &fenced("json", witness);
        text += "</details>\n\n";
        let state = if *needs_witness { " --state witness.json" } else { "" };
        text += "Both sides were run in mirlane's interpreter, and not on hardware. To repeat that:\n\n";
        text += &fenced("sh", &format!("mirlane blame test.ll{state} -- {}", command_line(flags)));
    }
    text + &format!("Found by `mirlane hunt` at seed {seed}.\n")
}

fn inline(text: &str) -> String {
    format!("`{}`", text.replace('`', "'"))
}

/// The fence is longer than any run of backticks in `code`, so that the code stays code.
fn fenced(language: &str, code: &str) -> String {
    let fence = "`".repeat(code.split(|letter| letter != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n\n", code.trim_end())
}
