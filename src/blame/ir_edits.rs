//! Diffs two versions of a function's IR.

use std::borrow::Cow;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::edits::Edit;
use super::ir_history::{IrVersion, code_lines};

/// The edits that make `after` from `before`. The one that holds the instruction `suspect` comes first.
pub(super) fn between(before: &IrVersion, after: &IrVersion, suspect: Option<&str>) -> Vec<Edit> {
    let lines = |version: &IrVersion| {
        Vec::from_iter(version.definitions.iter().flat_map(|(_, text)| code_lines(text)).map(Cow::into_owned))
    };
    let (old, new) = (lines(before), lines(after));
    // An added instruction renumbers the unnamed values after it, which is no edit.
    let [old_keys, new_keys] = [&old, &new].map(|lines| Vec::from_iter(lines.iter().map(|line| unnumbered(line))));
    let mut hunks = capture_diff_slices(Algorithm::Myers, &old_keys, &new_keys);
    if old_keys == new_keys {
        hunks = capture_diff_slices(Algorithm::Myers, &old, &new);
    }
    let mut edits = Vec::from_iter(
        (hunks.iter().filter(|hunk| hunk.tag() != DiffTag::Equal))
            .map(|hunk| Edit { before: old[hunk.old_range()].to_vec(), after: new[hunk.new_range()].to_vec() }),
    );
    let suspect = suspect.and_then(|text| code_lines(text).next());
    edits.sort_by_key(|edit| !edit.after.iter().any(|line| Some(&**line) == suspect.as_deref()));
    edits
}

fn unnumbered(line: &str) -> String {
    Vec::from_iter(line.split('%').map(|part| part.trim_start_matches(|next: char| next.is_ascii_digit()))).join("%")
}
