//! A test helper for passes that only add instructions. A test case is MIR in which each line that the pass must add
//! starts with `+` and is written as assembly.

use super::assembly::assembly_of;
use crate::ir::{Function, Id};
use crate::syntax::parse_function_for;

/// Runs `pass` on `case` without its `+` lines, and asserts that it adds exactly those. Returns the function before the
/// pass and after it.
#[track_caller]
pub(super) fn assert_adds(flags: &str, pass: impl FnOnce(&mut Function), case: &str) -> (Function, Function) {
    let lines = || case.lines().map(str::trim).filter(|line| !line.is_empty());
    let body = Vec::from_iter(lines().filter(|line| !line.starts_with('+'))).join("\n");
    let before = parse_function_for(flags, &if body.starts_with("bb.") { body } else { format!("bb.0:\n{body}") });
    let mut after = before.clone();
    pass(&mut after);

    let is_instruction = |line: &&str| !line.starts_with("bb.") && !line.starts_with("successors");
    let found = after.all_insts().map(|inst| match inst.id.index() < before.inst_count() {
        true => before.source().text()[inst.span().range()].to_owned(),
        false => format!("+ {}", assembly_of(inst)),
    });
    assert_eq!(Vec::from_iter(found).join("\n"), Vec::from_iter(lines().filter(is_instruction)).join("\n"));
    (before, after)
}
