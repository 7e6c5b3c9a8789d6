//! One summary of what `blame` found in many compilations, as text, JSON and SARIF.
//!
//! It keeps only what it prints, so that each compilation's dumps can be dropped once they are judged.

use std::collections::BTreeMap;
use std::fmt::Write;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::blame::BlameReport;
use super::sarif;
use crate::blame::{Blame, Crash, Program, command_line};
use crate::source::{Diagnostic, Kind};
use crate::syntax::run_line_flag;

const VERDICTS: [&str; 4] = ["differs", "inconclusive", "agrees", "unchanged"];

/// The text lists at most this many functions that have no verdict, and as many reasons for skipping a compilation.
const MAX_LISTED: usize = 20;

pub(crate) struct SuiteReport {
    pub runs: Vec<SuiteRun>,
    /// The options of `blame` that it needs again to repeat a verdict, such as `--llc`.
    pub options: Vec<String>,
}

/// One compilation of one file.
#[derive(Clone)]
pub(crate) struct SuiteRun {
    file: String,
    /// Where its RUN line is, if it follows one.
    line: Option<usize>,
    flags: Vec<String>,
    /// The first RUN line has features that this one lacks. `blame` on the file alone would add them.
    has_other_features: bool,
    functions: Vec<FunctionResult>,
    problem: Option<Problem>,
}

/// Why a compilation was not judged to its end.
#[derive(Clone)]
struct Problem {
    /// `skipped`, `crash` or `error`.
    name: &'static str,
    kind: Kind,
    message: String,
}

#[derive(Clone)]
struct FunctionResult {
    name: String,
    /// Where the file defines it.
    line: Option<usize>,
    verdict: &'static str,
    /// What went wrong, or why there is no verdict.
    summary: String,
    json: Value,
}

impl SuiteRun {
    pub fn new(file: String, line: Option<usize>) -> Self {
        Self { file, line, flags: Vec::new(), has_other_features: false, functions: Vec::new(), problem: None }
    }

    pub fn failed(self, error: &Diagnostic) -> Self {
        let name = if error.kind() == Kind::Unsupported { "skipped" } else { "error" };
        let help = miette::Diagnostic::help(error).map(|help| help.to_string());
        let detail = help.as_deref().and_then(|help| help.lines().next()).map(|line| format!(": {line:.200}"));
        let message = format!("{error}{}", detail.unwrap_or_default());
        Self { problem: Some(Problem { name, kind: error.kind(), message }), ..self }
    }

    /// `program` is what llc was given, unless the file is a log.
    pub fn judged(self, report: &BlameReport, program: Option<&Program>) -> Self {
        let text = program.map(Program::text).unwrap_or_default();
        let lines = definition_lines(&text);
        let result = |blame: &Blame| FunctionResult {
            name: blame.name.clone(),
            line: lines.get(&*blame.name).copied(),
            verdict: report.verdict(blame),
            summary: match (&blame.fault, blame.not_judged.first()) {
                (None, Some(entry)) => entry.reason.to_string(),
                _ => report.headline(blame),
            },
            json: report.function_json(blame),
        };
        let problem = |crash: &Crash| Problem { name: "crash", kind: Kind::Unsupported, message: crash.to_string() };
        let crash = report.compilation.crash.as_ref().map(problem);
        let flags = program.map(|program| program.flags.clone()).unwrap_or_default();
        let is_given = |features| flags.iter().any(|flag| flag.contains(features));
        let has_other_features = self.line.is_some() && run_line_flag(&text, "mattr").is_some_and(|it| !is_given(it));
        let functions = report.functions.iter().map(result).collect();
        Self { flags, has_other_features, functions, problem: crash, ..self }
    }

    fn place(&self, line: Option<usize>) -> String {
        line.map_or_else(|| self.file.clone(), |line| format!("{}:{line}", self.file))
    }

    /// The command that gives the full report on `function`.
    fn command(&self, function: &FunctionResult, options: &[String]) -> String {
        let mut words = ["mirlane", "blame", &self.file, "--function", &function.name].map(str::to_owned).to_vec();
        words.extend_from_slice(options);
        words.extend(self.has_other_features.then(|| "--mattr=".to_owned()));
        words.extend((!self.flags.is_empty()).then(|| "--".to_owned()));
        command_line(&[words, self.flags.clone()].concat())
    }

    fn location(&self, line: Option<usize>) -> Value {
        let artifact = json!({"uri": sarif::uri(&self.file)});
        json!({"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line.unwrap_or(1)}}})
    }
}

/// The line on which each function starts. In a file of MIR, the machine function wins over the IR.
fn definition_lines(text: &str) -> FxHashMap<&str, usize> {
    fn defined(line: &str) -> Option<&str> {
        let in_ir = || line.trim_start().strip_prefix("define ")?.split_once('@')?.1.split('(').next();
        Some(line.strip_prefix("name:").or_else(in_ir)?.trim().trim_matches(['"', '\'']))
    }
    text.lines().zip(1..).filter_map(|(line, number)| Some((defined(line)?, number))).collect()
}

impl SuiteReport {
    pub fn is_empty(&self) -> bool {
        self.runs.iter().all(|run| run.functions.is_empty() && run.problem.is_none())
    }

    /// What the exit status must reflect.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        let of_verdicts = [("differs", Kind::Finding), ("inconclusive", Kind::Unsupported)].into_iter();
        let of_verdicts = of_verdicts.filter(|(verdict, _)| self.with_verdict(verdict).next().is_some());
        of_verdicts.map(|(_, kind)| kind).chain(self.problems().map(|(_, problem)| problem.kind))
    }

    fn with_verdict(&self, verdict: &str) -> impl Iterator<Item = (&SuiteRun, &FunctionResult)> {
        let all = self.runs.iter().flat_map(|run| run.functions.iter().map(move |function| (run, function)));
        all.filter(move |(_, function)| function.verdict == verdict)
    }

    fn problems(&self) -> impl Iterator<Item = (&SuiteRun, &Problem)> {
        self.runs.iter().filter_map(|run| Some((run, run.problem.as_ref()?)))
    }

    fn count_problems(&self, name: &str) -> usize {
        self.problems().filter(|(_, problem)| problem.name == name).count()
    }

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for (run, function) in self.with_verdict("differs") {
            _ = writeln!(text, "{}: {}: {}", run.place(function.line), function.name, function.summary);
            _ = writeln!(text, "  {}", run.command(function, &self.options));
        }
        let unjudged = Vec::from_iter(self.with_verdict("inconclusive").filter(|(run, _)| run.problem.is_none()));
        for (run, function) in unjudged.iter().take(MAX_LISTED) {
            _ = writeln!(text, "{}: {}: inconclusive: {}", run.place(function.line), function.name, function.summary);
        }
        if let Some(more @ 1..) = unjudged.len().checked_sub(MAX_LISTED) {
            _ = writeln!(text, "... and {more} more that are inconclusive; --format json lists them all");
        }
        let mut skipped = BTreeMap::<&str, usize>::new();
        for (run, problem) in self.problems() {
            match problem.name {
                "skipped" => *skipped.entry(&problem.message).or_default() += 1,
                _ => _ = writeln!(text, "{}: {}", run.place(run.line), problem.message),
            }
        }
        let mut skipped = Vec::from_iter(skipped);
        skipped.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        skipped.iter().take(MAX_LISTED).for_each(|(reason, count)| _ = writeln!(text, "{count} skipped: {reason}"));

        let [differ, inconclusive, agree, unchanged] = VERDICTS.map(|verdict| self.with_verdict(verdict).count());
        let [skipped, crashed, failed] = ["skipped", "crash", "error"].map(|name| self.count_problems(name));
        let gap = if text.is_empty() { "" } else { "\n" };
        _ = writeln!(
            text,
            "{gap}Functions: {differ} differ, {agree} agree, {unchanged} unchanged, {inconclusive} inconclusive."
        );
        _ = writeln!(
            text,
            "Compilations: {} in all, {skipped} skipped, {crashed} crashed, {failed} with bad input.",
            self.runs.len()
        );
        text
    }

    pub fn to_json(&self) -> Value {
        let run = |run: &SuiteRun| {
            let function = |function: &FunctionResult| {
                let mut object = function.json.clone();
                object["line"] = function.line.into();
                object
            };
            json!({
                "file": run.file,
                "line": run.line,
                "flags": run.flags,
                "problem": run.problem.as_ref().map(|problem| json!({"kind": problem.name, "message": problem.message})),
                "functions": Vec::from_iter(run.functions.iter().map(function)),
            })
        };
        let verdicts = VERDICTS.map(|verdict| (verdict, self.with_verdict(verdict).count()));
        let problems = ["skipped", "crash", "error"].map(|name| (name, self.count_problems(name)));
        let summary = Value::from_iter(verdicts.into_iter().chain(problems));
        json!({"summary": summary, "compilations": Vec::from_iter(self.runs.iter().map(run))})
    }

    pub fn to_sarif(&self) -> Value {
        let rule = json!({"id": "miscompile", "shortDescription": sarif::text("A pass changes what a function does")});
        let results = self.with_verdict("differs").map(|(run, function)| {
            let mut location = run.location(function.line);
            location["logicalLocations"] = json!([{"name": function.name, "kind": "function"}]);
            let command = run.command(function, &self.options);
            let message = format!("{}: {}. To see how: {command}", function.name, function.summary);
            json!({"ruleId": "miscompile", "ruleIndex": 0, "level": "error", "message": sarif::text(&message), "locations": [location]})
        });
        let notification = |level: &str, message: &str, location| json!({"level": level, "message": sarif::text(message), "locations": [location]});
        let unjudged = self.with_verdict("inconclusive").map(|(run, function)| {
            notification("warning", &format!("{}: {}", function.name, function.summary), run.location(function.line))
        });
        let problems = self.problems().map(|(run, problem)| {
            notification(
                if problem.name == "skipped" { "note" } else { "error" },
                &problem.message,
                run.location(run.line),
            )
        });
        let notifications = Vec::from_iter(unjudged.chain(problems));
        let is_complete = notifications.is_empty();
        sarif::document(vec![rule], results.collect(), notifications, is_complete)
    }
}
