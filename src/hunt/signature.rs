//! Names a fault in one line, so that the programs which show it fall into one group.
//!
//! ```text
//! si-fix-sgpr-copies: lost-lane       the root cause, where `check` finds one
//! regbankselect: G_SEXT_INREG         what a machine pass put in, where one edit is the likeliest
//! amdgpu-isel: bfloat fma             otherwise, the operations of the source that the fault needs
//! ```

use std::collections::BTreeSet;

use crate::blame::{Crash, Edit, Fault, Phase};

/// Most edits have some of these.
#[rustfmt::skip]
const PLAIN_OPCODES: &[&str] = &[
    "COPY", "IMPLICIT_DEF", "REG_SEQUENCE", "S_MOV", "V_MOV", "G_ANYEXT", "G_BITCAST", "G_CONSTANT", "G_FREEZE",
    "G_MERGE_VALUES", "G_SELECT", "G_SEXT", "G_TRUNC", "G_UNMERGE_VALUES", "G_ZEXT",
];

/// `fault` is `None` if the final code differs, and yet no pass can be accused.
pub(super) fn of_miscompile(fault: Option<&Fault>, operations: impl FnOnce() -> BTreeSet<String>) -> String {
    if let Some((pass, rule)) = fault.and_then(|it| it.cause.as_ref()).and_then(|it| Some((it.pass.as_ref()?, it.rule)))
    {
        return format!("{pass}: {}", rule.code());
    }
    let words = fault.filter(|it| it.phase == Phase::Machine).and_then(telling_opcodes).unwrap_or_else(operations);
    format!("{}: {}", fault.and_then(Fault::changed_by).unwrap_or("unknown pass"), Vec::from_iter(words).join(" "))
        .trim_end()
        .to_owned()
}

/// The opcodes that the likeliest edit changes, if there is reason to think that they are at fault.
///
/// Most edits may keep their opcodes, as when banks are assigned. The few that do not are then suspects too, provided
/// that the wrong value went through them.
fn telling_opcodes(fault: &Fault) -> Option<BTreeSet<String>> {
    let changes = Vec::from_iter(fault.edits.iter().map(changed_opcodes));
    let are_rare = 2 * changes.iter().filter(|opcodes| !opcodes.is_empty()).count() <= changes.len();
    let on_path = Vec::from_iter(fault.witness.unmatched.iter().flatten().filter_map(|line| result_of(line)));
    let is_on_path = |line: &String| result_of(line).is_some_and(|result| on_path.contains(&result));
    let is_suspect = |at: usize| match at {
        0 => are_rare || fault.is_isolated,
        _ => are_rare && fault.edits[at].before.iter().chain(&fault.edits[at].after).any(is_on_path),
    };
    changes.into_iter().enumerate().find(|(at, opcodes)| !opcodes.is_empty() && is_suspect(*at)).map(|(_, it)| it)
}

/// The first virtual register that an instruction defines.
fn result_of(instruction: &str) -> Option<&str> {
    instruction.split_once(" = ")?.0.split([' ', ':', '.', ',']).find(|word| word.starts_with('%'))
}

/// The opcodes that `edit` brings in, or else those that it removes, without their types and encodings.
fn changed_opcodes(edit: &Edit) -> BTreeSet<String> {
    let opcode = |line: &String| {
        let word = line.split(' ').find(|word| word.starts_with(|first: char| first.is_ascii_uppercase()))?;
        let is_name = |part: &&str| part.chars().nth(1).is_none_or(|second| second.is_ascii_uppercase());
        Some(Vec::from_iter(word.split('_').take_while(is_name)).join("_")).filter(|it| !PLAIN_OPCODES.contains(&&**it))
    };
    let [before, after] = [&edit.before, &edit.after].map(|lines| BTreeSet::from_iter(lines.iter().filter_map(opcode)));
    let mut changed = if after.is_subset(&before) { &before - &after } else { &after - &before };
    // GlobalISel rewrites every access, and the wrong value of any kernel passes through a load and a store.
    if before.iter().any(|opcode| opcode.starts_with("G_")) {
        changed.retain(|opcode| !opcode.contains("_LOAD") && !opcode.contains("_STORE"));
    }
    changed
}

/// The start of `message`, without the numbers and names that differ between programs.
fn wording(message: &str) -> String {
    let is_general = |word: &&str| {
        word.starts_with(char::is_uppercase) && !word.contains(['(', '<'])
            || *word != "x" && word.chars().all(|letter| letter.is_alphabetic() || "-_:,'".contains(letter))
    };
    let line = [" (in function", " :: "].iter().fold(message, |line, end| line.split(end).next().unwrap_or(line));
    Vec::from_iter(line.split_whitespace().filter(is_general).take(14))
        .join(" ")
        .trim_end_matches([':', ','])
        .to_owned()
}

/// Why a program has no verdict, with `N` for the numbers that differ between programs.
pub(super) fn of_reason(reason: &str) -> String {
    let general = |word| if str::starts_with(word, char::is_numeric) { "N" } else { word };
    let mut words = Vec::from_iter(reason.split_whitespace().map(general));
    words.dedup();
    format!("{:.160}", words.join(" "))
}

pub(super) fn of_crash(crash: &Crash) -> String {
    match &crash.pass {
        _ if crash.is_hang() => "hang".to_owned(),
        Some(pass) => format!("crash in {pass}: {}", wording(&crash.message)),
        None => format!("crash: {}", wording(&crash.message)),
    }
}

/// The opcodes and intrinsics of `ir`, without types and without those that any function has.
pub(super) fn operations_in(ir: &str) -> BTreeSet<String> {
    let operation = |line: &str| {
        let (_, text) = line.strip_prefix("  ")?.split_once(" = ")?;
        let Some((_, intrinsic)) = text.split_once("@llvm.") else { return Some(text.split(' ').next()?.to_owned()) };
        let parts = intrinsic.split('(').next()?.split('.').take_while(|part| !part.ends_with(char::is_numeric));
        Some(Vec::from_iter(parts).join("."))
    };
    let is_telling = |name: &String| !["load", "getelementptr", "bitcast", "amdgcn.workitem.id.x"].contains(&&**name);
    ir.lines().filter_map(operation).filter(is_telling).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_has_nothing_that_is_particular_to_one_program() {
        let message = "LLVM ERROR: unable to legalize instruction: %31:_(s24) = G_FSHL %7:_, %9:_ (in function: k)";
        assert_eq!(wording(message), "LLVM ERROR: unable to legalize instruction: G_FSHL");
        let [before, after] =
            ["%1 = V_MAX_F32_e64 %0, %0", "%1 = nnan V_MUL_F16_t16_e64 %0"].map(|line| vec![line.to_owned()]);
        assert_eq!(Vec::from_iter(changed_opcodes(&Edit { before, after })), ["V_MUL"]);
        let [before, after] = ["%1 = G_LOAD %0", "%1 = S_LOAD_DWORD_IMM %0, 0, 0"].map(|line| vec![line.to_owned()]);
        assert!(changed_opcodes(&Edit { before, after }).is_empty());
        assert_eq!(wording("cannot select: %1 = G_LOAD %0 :: (load (s8), align 2)"), "cannot select: G_LOAD");
        assert_eq!(of_reason("some lines were not exercised: 7-9, 12"), "some lines were not exercised: N");
        let ir = "  %x = load i32, ptr %p\n  %y = call i32 @llvm.uadd.sat.i32(i32 %x, i32 1)\n  %z = udiv i32 %y, 3\n";
        assert_eq!(Vec::from_iter(operations_in(ir)), ["uadd.sat", "udiv"]);
    }
}
