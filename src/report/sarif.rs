//! The findings of `check`, and the parts that `blame` shares with them, as SARIF 2.1.0, which code-review services show beside the source.

use std::fmt::Write;

use serde_json::{Value, json};

use super::findings::{CheckReport, FindingReport, FunctionReport, LabelReport};
use crate::source::{Diagnostic, Kind};
use crate::verify::Rule;

impl CheckReport {
    pub fn to_sarif(&self) -> Value {
        let rules = Rule::ALL.iter().map(|rule| json!({ "id": rule.code(), "shortDescription": text(rule.summary()) }));
        let results =
            self.functions.iter().flat_map(|function| function.findings.iter().map(|found| result(function, found)));
        let is_complete = self.unread.is_empty() && self.kinds().all(|kind| kind != Kind::Unsupported);
        document(rules.collect(), results.collect(), self.unread.iter().map(notification).collect(), is_complete)
    }
}

/// `notifications` say what could not be read or judged.
pub(super) fn document(rules: Vec<Value>, results: Vec<Value>, notifications: Vec<Value>, is_complete: bool) -> Value {
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": env!("CARGO_PKG_NAME"),
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules,
            } },
            "invocations": [{ "executionSuccessful": is_complete, "toolExecutionNotifications": notifications }],
            "columnKind": "unicodeCodePoints",
            "results": results,
        }],
    })
}

fn result(function: &FunctionReport, finding: &FindingReport) -> Value {
    let artifact = json!({ "uri": uri(&function.file) });
    let mut locations = finding.labels.iter().enumerate().map(|(id, label)| {
        let place = json!({ "artifactLocation": artifact, "region": region(label) });
        let mut location = json!({ "id": id, "physicalLocation": place });
        if !label.text.is_empty() {
            location["message"] = text(&label.text);
        }
        location
    });
    let mut primary = locations.next().unwrap_or_else(|| json!({}));
    primary["logicalLocations"] = json!([{ "name": function.name, "kind": "function" }]);
    let mut result = json!({
        "ruleId": finding.rule.code(),
        "ruleIndex": finding.rule as usize,
        "level": if finding.diagnostic.kind() == Kind::Finding { "error" } else { "warning" },
        "message": text(format!("{}. {}", finding.message, finding.consequence).trim_end()),
        "locations": [primary],
        "relatedLocations": Vec::from_iter(locations),
    });
    if let (Some(fix), Some(label)) = (&finding.fix, finding.labels.first()) {
        let replacement = json!({ "deletedRegion": region(label), "insertedContent": { "text": fix } });
        result["fixes"] = json!([{
            "description": text(&format!("Write `{fix}`")),
            "artifactChanges": [{ "artifactLocation": artifact, "replacements": [replacement] }],
        }]);
    }
    result
}

fn notification(diagnostic: &Diagnostic) -> Value {
    let locations = diagnostic.location().map(|(file, line, column)| {
        let region = json!({ "startLine": line, "startColumn": column });
        json!({ "physicalLocation": { "artifactLocation": { "uri": uri(file) }, "region": region } })
    });
    json!({ "level": "error", "message": text(&diagnostic.to_string()), "locations": Vec::from_iter(locations) })
}

fn region(label: &LabelReport) -> Value {
    let LabelReport { line, column, end_line, end_column, .. } = label;
    json!({ "startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column })
}

/// SARIF reads braces in a message as placeholders.
pub(super) fn text(message: &str) -> Value {
    json!({ "text": message.replace('{', "{{").replace('}', "}}") })
}

pub(super) fn uri(path: &str) -> String {
    let mut uri = String::from(if path.starts_with('/') { "file://" } else { "" });
    for byte in path.replace(std::path::MAIN_SEPARATOR, "/").bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into());
        } else {
            _ = write!(uri, "%{byte:02X}");
        }
    }
    uri
}
