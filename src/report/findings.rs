//! The findings of `check`, resolved to names, lines and columns. Their fields are the JSON keys.

use serde::Serialize;

use crate::ir::Function;
use crate::source::{Diagnostic, Kind, Source, Span};
use crate::syntax::print_inst;
use crate::verify::{self, Finding, Rule, Stage};

/// A person gains nothing from more than this about one function.
const MAX_SHOWN: usize = 50;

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
    #[serde(serialize_with = "stage_name")]
    pub(super) stage: Stage,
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

fn stage_name<S: serde::Serializer>(stage: &Stage, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(stage.name())
}

fn rule_code<S: serde::Serializer>(rule: &Rule, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(rule.code())
}

pub(super) fn severity(kind: Kind) -> &'static str {
    match kind {
        Kind::Warning => "warning",
        Kind::Finding | Kind::BadInput => "error",
        Kind::Unsupported => "unsupported",
    }
}

impl FunctionReport {
    pub fn new(func: &Function, hint: Option<Stage>) -> Self {
        let (stage, findings) = verify::check_at(func, hint);
        let findings = findings.into_iter().map(|finding| FindingReport::new(func, finding)).collect();
        Self { file: func.source().name().to_owned(), name: func.name.to_string(), stage, findings }
    }

    /// The findings for a person, errors before the rest if there are too many. `render` draws one.
    pub fn to_text(&self, render: impl Fn(&Diagnostic) -> String) -> String {
        if self.findings.is_empty() {
            return String::new();
        }
        let mut shown: Vec<_> = self.findings.iter().map(|finding| &finding.diagnostic).collect();
        if shown.len() > MAX_SHOWN {
            shown.sort_by_key(|diagnostic| diagnostic.kind() == Kind::Warning);
        }
        let mut text = format!("{}: in `{}` ({}):\n\n", self.file, self.name, self.stage);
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
            instruction: finding.inst.map(|inst| print_inst(func.inst(inst))),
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

impl CheckReport {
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
            let place = diagnostic.location();
            serde_json::json!({
                "severity": severity(diagnostic.kind()),
                "message": diagnostic.to_string(),
                "file": place.map(|place| place.0),
                "line": place.map(|place| place.1),
                "column": place.map(|place| place.2),
            })
        });
        serde_json::json!({ "functions": self.functions, "unread": Vec::from_iter(unread) })
    }
}
