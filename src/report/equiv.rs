//! The verdicts of `equiv`.

use std::fmt::Write;

use serde_json::{Map, Value, json};

use super::evidence;
use super::location::location_json;
use crate::interp::{State, to_hex};
use crate::source::Diagnostic;
use crate::validate::{FunctionVerdict, ProofStatus, Verdict, Witness};

/// The text shows at most this much of a counterexample. `--witness` writes all of it.
const MAX_INPUT_LINES: usize = 24;
const MAX_LINE_BYTES: usize = 160;

pub(crate) struct EquivReport(pub Vec<FunctionVerdict>);

fn name_of(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Agreed => "agreed",
        Verdict::Refuted(_) => "refuted",
        Verdict::Inconclusive(_) => "inconclusive",
    }
}

impl EquivReport {
    pub fn to_json(&self) -> Value {
        let function = |FunctionVerdict { name, verdict, evidence }: &FunctionVerdict| {
            let mut keys = Map::from_iter([("name".into(), json!(name)), ("verdict".into(), json!(name_of(verdict)))]);
            keys.extend(evidence::keys(evidence));
            keys.insert("reason".into(), json!(verdict.diagnostic().as_ref().map(location_json)));
            let witness = if let Verdict::Refuted(witness) = verdict { witness_json(witness) } else { Value::Null };
            keys.insert("witness".into(), witness);
            keys
        };
        json!({"functions": Vec::from_iter(self.0.iter().map(function))})
    }

    /// One script for each function, each of which is unsatisfiable if its proof holds.
    pub fn to_smt_lib(&self) -> String {
        let script = |FunctionVerdict { name, evidence, .. }: &FunctionVerdict| {
            let name = name.escape_debug();
            match (&evidence.proof.query, &evidence.proof.status) {
                (Some(query), _) => format!("; {name}\n{query}(reset)\n"),
                (None, ProofStatus::None(reason)) => format!("; {name} has no query: {}\n", reason.escape_debug()),
                (None, _) => String::new(),
            }
        };
        self.0.iter().map(script).collect()
    }

    pub fn to_text(&self, render: impl Fn(&Diagnostic) -> String) -> String {
        let mut text = String::new();
        for FunctionVerdict { name, verdict, evidence } in &self.0 {
            let summary = if evidence::has_summary(evidence) {
                format!(" ({})", evidence::summary(evidence))
            } else {
                String::new()
            };
            _ = writeln!(text, "{name}: {}{summary}", name_of(verdict));
            text.extend(evidence::race_warning(evidence).as_ref().map(&render));
            text.extend(verdict.diagnostic().as_ref().map(&render));
            if let Verdict::Refuted(witness) = verdict {
                write_input(&mut text, &witness.state);
                if !witness.replays {
                    text.push_str(
                        "  `run` cannot replay this: it stops earlier, at an instruction that it cannot execute.\n",
                    );
                }
            }
        }
        if self.0.len() > 1 {
            let count =
                |kind| format!("{} {kind}", self.0.iter().filter(|func| name_of(&func.verdict) == kind).count());
            _ = writeln!(
                text,
                "{} functions: {}",
                self.0.len(),
                ["agreed", "refuted", "inconclusive"].map(count).join(", ")
            );
        }
        text
    }
}

fn witness_json(witness: &Witness) -> Value {
    let mismatch = witness.mismatch.as_ref();
    json!({
        "thread": witness.thread,
        "place": mismatch.map(|mismatch| &mismatch.place),
        "expected": mismatch.map(|mismatch| &mismatch.expected),
        "actual": mismatch.map(|mismatch| &mismatch.actual),
        "origin": witness.origin_text.as_ref().map(|(line, text)| json!({"line": line, "instruction": text})),
        "replays": witness.replays,
        "state": witness.state.to_json(),
    })
}

/// One line for each register and region.
fn write_input(text: &mut String, state: &State) {
    let mut lines = Vec::new();
    for (key, value) in state.to_json().as_object().into_iter().flatten() {
        match value {
            Value::Object(_) => lines.extend(state.registers.iter().map(|setting| {
                format!(
                    "{} = {}",
                    setting.reg,
                    Vec::from_iter(setting.values.iter().map(|value| format!("{value:#x}"))).join(", ")
                )
            })),
            _ if key == "memory" => {
                lines.extend(state.memory.iter().map(|region| format!("{}: {}", region.start, to_hex(&region.bytes))))
            }
            _ => lines.push(format!("{key}: {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))),
        }
    }
    text.push_str("  The input:\n");
    for line in lines.iter().take(MAX_INPUT_LINES) {
        _ = writeln!(text, "    {line:.MAX_LINE_BYTES$}{}", if line.len() > MAX_LINE_BYTES { "..." } else { "" });
    }
    if lines.len() > MAX_INPUT_LINES {
        _ = writeln!(text, "    and {} more; --witness writes them all", lines.len() - MAX_INPUT_LINES);
    }
}
