//! The findings of `check`, resolved to names, lines and columns. Their fields are the JSON keys.

use std::cmp::Reverse;

use serde::Serialize;

use super::location::location_json;
use crate::blame::History;
use crate::ir::{Function, InferredStage, Stage};
use crate::source::{Diagnostic, Kind, Source, Span};
use crate::syntax::print_inst;
use crate::verify::{self, Finding, Rule};

/// The text shows at most this many findings for one function.
const MAX_SHOWN: usize = 50;

/// One huge instruction may have a finding on each of its operands, and each quotes it.
const MAX_QUOTED: usize = 4000;

/// What `check` found in all its files.
#[derive(Default)]
pub(crate) struct CheckReport {
    pub functions: Vec<FunctionReport>,
    /// What could not be read, and so was not checked.
    pub unread: Vec<Diagnostic>,
}

#[derive(Serialize)]
pub(crate) struct FunctionReport {
    pub(super) file: String,
    pub(super) name: String,
    #[serde(flatten, serialize_with = "stage_keys")]
    pub(super) stage: InferredStage,
    /// In a log, when the dump was made, such as `after si-fix-sgpr-copies`.
    dump: Option<String>,
    pub(super) findings: Vec<FindingReport>,
}

#[derive(Serialize)]
pub(super) struct FindingReport {
    #[serde(rename = "code", serialize_with = "rule_code")]
    pub rule: Rule,
    pub severity: &'static str,
    pub message: String,
    pub consequence: String,
    pub instruction: Option<String>,
    pub register: Option<String>,
    pub labels: Vec<LabelReport>,
    pub fix: Option<String>,
    #[serde(skip)]
    pub diagnostic: Diagnostic,
}

/// Lines and columns count from 1, and the end is exclusive.
#[derive(Serialize)]
pub(super) struct LabelReport {
    pub line: usize,
    pub column: usize,
    pub end_line: usize,
    pub end_column: usize,
    pub text: String,
}

fn stage_keys<S: serde::Serializer>(stage: &InferredStage, out: S) -> Result<S::Ok, S::Error> {
    serde_json::json!({"stage": stage.assumed.name(), "possible_stages": stage.possible_names()}).serialize(out)
}

fn rule_code<S: serde::Serializer>(rule: &Rule, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(rule.code())
}

pub(super) fn severity(kind: Kind) -> &'static str {
    match kind {
        Kind::Remark => "remark",
        Kind::Warning => "warning",
        Kind::Finding | Kind::BadInput => "error",
        Kind::Unsupported => "unsupported",
    }
}

impl FunctionReport {
    pub fn new(func: &Function, hint: Option<Stage>) -> Self {
        Self::from_findings(func, verify::check_at(func, hint))
    }

    fn from_findings(func: &Function, (stage, findings): (InferredStage, Vec<Finding>)) -> Self {
        let findings = findings.into_iter().map(|finding| FindingReport::new(func, finding)).collect();
        Self { file: func.source().name().to_owned(), name: func.name.to_string(), stage, dump: None, findings }
    }

    /// Errors matter most, then what could not be checked, then warnings.
    fn worst_severity(&self) -> Option<u8> {
        let rank = |finding: &FindingReport| match finding.diagnostic.kind() {
            Kind::Warning | Kind::Remark => 0,
            Kind::Unsupported => 1,
            Kind::Finding | Kind::BadInput => 2,
        };
        self.findings.iter().map(rank).max()
    }

    /// The findings as text, with errors first if there are too many to show. `render` formats one finding.
    pub fn to_text(&self, render: impl Fn(&Diagnostic) -> String) -> String {
        if self.findings.is_empty() {
            return String::new();
        }
        let mut shown: Vec<_> = self.findings.iter().map(|finding| &finding.diagnostic).collect();
        if shown.len() > MAX_SHOWN {
            shown.sort_by_key(|diagnostic| diagnostic.kind() == Kind::Warning);
        }
        let when = self.dump.clone().unwrap_or_else(|| self.stage.to_string());
        let mut text = format!("{}: in `{}` ({when}):\n\n", self.file, self.name);
        text.extend(shown.iter().take(MAX_SHOWN).map(|diagnostic| render(diagnostic) + "\n"));
        if let Some(more @ 1..) = shown.len().checked_sub(MAX_SHOWN) {
            text += &format!("... and {more} more, which --format json lists\n\n");
        }
        text
    }
}

impl FindingReport {
    fn new(func: &Function, finding: Finding) -> Self {
        let diagnostic = finding.to_diagnostic(func);
        let labels = finding.labels.into_iter().map(|label| LabelReport::new(func.source(), label.span, label.text));
        Self {
            rule: finding.rule,
            severity: severity(finding.kind),
            message: finding.message,
            consequence: finding.consequence,
            instruction: finding.inst.map(|inst| format!("{:.MAX_QUOTED$}", print_inst(func.inst(inst)))),
            register: finding.reg.map(|reg| func.show(reg).to_string()),
            labels: labels.collect(),
            fix: finding.fix,
            diagnostic,
        }
    }
}

impl LabelReport {
    fn new(source: &Source, span: Span, text: String) -> Self {
        let (line, column) = source.line_and_column(span);
        let (end_line, end_column) = source.line_and_column(Span { start: span.end, end: span.end });
        Self { line, column, end_line, end_column, text }
    }
}

impl FromIterator<Self> for CheckReport {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut whole = Self::default();
        for part in parts {
            whole.functions.extend(part.functions);
            whole.unread.extend(part.unread);
        }
        whole
    }
}

impl CheckReport {
    /// Checks each dump of a function, and keeps the first of the most severe, since later ones repeat its faults.
    pub fn of_history(history: &History, hint: Option<Stage>) -> Self {
        let reports = history.dumps.iter().enumerate().filter_map(|(position, parsed)| {
            // A log may leave out the dump that would show that `si-fix-sgpr-copies` has run.
            let known = parsed.stage.filter(|&stage| stage != Stage::Selected || position == 0);
            let dump = parsed.moment.pass().map(|_| parsed.moment.to_string());
            let func = parsed.func.as_ref().ok()?;
            Some(FunctionReport { dump, ..FunctionReport::from_findings(func, history.check(func, hint.or(known))) })
        });
        let worst = reports.min_by_key(|report| Reverse(report.worst_severity()));
        let unread = history.dumps.iter().find_map(|parsed| parsed.func.as_ref().err().cloned());
        Self { functions: Vec::from_iter(worst), unread: Vec::from_iter(unread) }
    }

    /// The kind of each finding.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.functions.iter().flat_map(|function| &function.findings).map(|finding| finding.diagnostic.kind())
    }

    /// Such as `checked 3 functions: 1 error, 2 warnings`.
    pub fn summary(&self) -> String {
        let count = |kind| self.kinds().filter(|&found| found == kind).count();
        let counts = [
            (count(Kind::Finding), "error", "errors"),
            (count(Kind::Warning), "warning", "warnings"),
            (count(Kind::Unsupported), "not understood", "not understood"),
            (self.unread.len(), "problem with the input", "problems with the input"),
        ];
        let phrase =
            |(count, one, many): (usize, &str, &str)| format!("{count} {}", if count == 1 { one } else { many });
        let found: Vec<_> = counts.into_iter().filter(|entry| entry.0 > 0).map(phrase).collect();
        let found = if found.is_empty() { "no findings".to_owned() } else { found.join(", ") };
        format!("checked {}: {found}", phrase((self.functions.len(), "function", "functions")))
    }

    pub fn to_json(&self) -> serde_json::Value {
        let unread = self.unread.iter().map(|diagnostic| {
            let mut entry = location_json(diagnostic);
            entry["severity"] = severity(diagnostic.kind()).into();
            entry
        });
        serde_json::json!({ "functions": self.functions, "unread": Vec::from_iter(unread) })
    }
}
