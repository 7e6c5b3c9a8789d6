//! An instruction that mirlane cannot run must still be the one that its call in the IR asks for.

use rayon::prelude::*;

use crate::common::{TempFile, mirlane, program};

const CALLS: &str = include_str!("uninterpreted.ll");
const CHIPS: [&str; 4] = ["gfx1030", "gfx1100", "gfx1200", "gfx90a"];

/// One function of [`CALLS`], for one chip.
struct Case {
    chip: &'static str,
    ir: TempFile,
}

impl Case {
    fn all() -> Vec<Self> {
        let mut pieces = CALLS.split("\n\n");
        let head = pieces.next().unwrap();
        let cases = pieces.flat_map(|function| {
            let is_for = |chip: &&str| function.contains("@any_") || function.contains(&format!("@{}_", &chip[..5]));
            let case = move |chip| Self { chip, ir: TempFile::holding(format!("{head}\n{function}")) };
            Vec::from_iter(CHIPS.into_iter().filter(is_for).map(case))
        });
        cases.collect()
    }

    fn compiled(&self, stop: &str) -> String {
        program("llc-22", ["-mcpu", self.chip, stop, &self.ir.path, "-o", "-"], "").exits(0)
    }

    fn agrees_with(&self, mir: &str) -> bool {
        mirlane(["equiv", "--mcpu", self.chip, "--runs=4", "--effort=0", &self.ir.path, "-"], mir).status == 0
    }
}

/// `line` with the lowest bit of one number flipped, or with two neighbouring registers swapped, in every way.
fn changes(line: &str) -> Vec<String> {
    let opcodes = ["IMAGE_", "BUFFER_", "EXP", "V_INTERP_", "_PARAM_LOAD", "DS_GWS_", "_GS_REG_"];
    let Some(start) = opcodes.iter().find_map(|opcode| line.find(opcode)) else { return Vec::new() };
    let start = start + line[start..].find(' ').unwrap() + 1;
    let end = line.find(", implicit").unwrap();
    let mut operands = Vec::from_iter(line[start..end].split(", ").map(str::to_owned));
    // The last field of these is a wait count, which `check` judges.
    let wait = operands.pop_if(|_| line.contains("_inreg") || line.contains("_PARAM_LOAD"));
    // Each export in the file uses only its first two sources.
    let is_disabled = |at: usize| line.contains("EXP") && at > 2;
    let change = |at: usize| {
        let mut changed = operands.clone();
        match (operands[at].parse::<i64>(), operands.get(at + 1)) {
            (Ok(0), _) => changed[at] = "1".into(),
            (Ok(-1), _) => changed[at] = "0".into(),
            (Ok(number), _) => changed[at] = (number ^ 1).to_string(),
            (_, Some(next)) if next.contains('%') && !is_disabled(at) => changed.swap(at, at + 1),
            _ => return None,
        }
        changed.extend(wait.clone());
        Some([&line[..start], &changed.join(", "), &line[end..]].concat())
    };
    (0..operands.len()).filter_map(change).collect()
}

#[test]
#[ignore = "needs llc-22"]
fn what_llc_selects_agrees_with_the_calls() {
    Case::all().par_iter().for_each(|case| {
        for stop in ["-stop-after=finalize-isel", "-stop-after=branch-relaxation"] {
            let mir = case.compiled(stop);
            assert!(case.agrees_with(&mir), "{mir}");
        }
    });
}

#[test]
#[ignore = "needs llc-22"]
fn no_change_to_a_field_or_to_the_order_of_operands_agrees() {
    let tried = Case::all().into_par_iter().map(|case| {
        let mir = case.compiled("-stop-after=finalize-isel");
        let body = mir.split_once("\nbody:").unwrap().1;
        let mut changed =
            Vec::from_iter(body.lines().flat_map(|old| changes(old).into_iter().map(move |new| (old, new))));
        let by_name = [("_OFFEN", "_IDXEN"), ("_XYZW_", "_D16_XYZW_"), ("/* imm */, 5", "/* imm */, 9")];
        changed.extend(by_name.into_iter().filter(|(old, _)| body.contains(old)).map(|(old, new)| (old, new.into())));
        for (old, new) in &changed {
            assert!(!case.agrees_with(&mir.replace(old, new)), "{}: {new}", case.chip);
        }
        changed.len()
    });
    assert!(tried.min() > Some(0));
}

#[test]
#[ignore = "needs llc-22"]
fn the_field_that_differs_is_named() {
    let selected = |case: &Case| case.compiled("-stop-after=finalize-isel");
    let case = Case::all().into_iter().find(|case| selected(case).contains("IMAGE_SAMPLE")).unwrap();
    let changed = selected(&case).replace(", 4, 1, -1, ", ", 4, 1, 0, ");
    let said = mirlane(["equiv", &case.ir.path, "-"], &changed).exits(3);
    assert!(said.contains("has the operands of a call in the IR, but not its `unorm`"), "{said}");
}

#[test]
#[ignore = "needs llc-22"]
fn our_back_end_keeps_every_field_and_sets_a_status_to_zero() {
    Case::all().par_iter().filter(|case| case.chip == "gfx1100").for_each(|case| {
        let selected = case.compiled("-stop-before=si-fix-sgpr-copies");
        let mir = mirlane(["asm", "--validate", "--emit=mir", "-"], &selected).exits(0);
        assert!(case.agrees_with(&mir), "{mir}");
    });
}
