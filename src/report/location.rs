//! Converts a diagnostic to the message and source location that JSON reports share.

use serde_json::{Value, json};

use crate::source::Diagnostic;

/// A diagnostic's message, with the file, line and column that it points at.
pub(super) fn location_json(diagnostic: &Diagnostic) -> Value {
    let location = diagnostic.location();
    json!({
        "message": diagnostic.to_string(),
        "file": location.map(|(file, ..)| file),
        "line": location.map(|(_, line, _)| line),
        "column": location.map(|(.., column)| column),
    })
}

/// A race, with each of its accesses.
pub(super) fn race_json(race: &Diagnostic) -> Value {
    let mut object = location_json(race);
    let access = |(at, (_, text)): (usize, &(_, String))| {
        let (file, line, column) = race.location_of(at)?;
        Some(json!({"message": text, "file": file, "line": line, "column": column}))
    };
    object["accesses"] = race.labels().iter().enumerate().rev().filter_map(access).collect();
    object
}
