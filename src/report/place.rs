//! A diagnostic as every JSON report gives it.

use serde_json::{Value, json};

use crate::source::Diagnostic;

/// A diagnostic's message, with the file, line and column that it points at.
pub(super) fn place_json(diagnostic: &Diagnostic) -> Value {
    let location = diagnostic.location();
    json!({
        "message": diagnostic.to_string(),
        "file": location.map(|(file, ..)| file),
        "line": location.map(|(_, line, _)| line),
        "column": location.map(|(.., column)| column),
    })
}
