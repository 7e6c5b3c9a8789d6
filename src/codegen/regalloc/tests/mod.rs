//! Each function here is allocated, checked, and executed against its input.

mod random;
mod shapes;

use std::fmt::Write;

use super::{Allocation, Budget, allocate};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::control_flow;
use crate::codegen::exec_restores::SavedMask;
use crate::codegen::optimize::block_order;
use crate::ir::Function;
use crate::source::{Diagnostic, Kind};
use crate::syntax::{parse_function_for, print_inst};
use crate::validate::{Options, Verdict, validate};
use crate::verify;

const WAVE64: &str = "-mcpu=gfx1150 -mattr=+wavefrontsize64,-real-true16";

/// `EXEC!` stands for the implicit operands of a control-flow pseudo-instruction.
fn parse(flags: &str, body: &str) -> Function {
    let body = body.replace("EXEC!", "implicit-def dead $exec, implicit-def dead $scc, implicit $exec");
    parse_function_for(flags, &body)
}

fn try_compile(input: &Function, budget: Budget) -> Result<(Function, Allocation), Diagnostic> {
    let mut func = input.clone();
    let mut analyses = AnalysisCache::default();
    block_order::run(&mut func, &mut analyses);
    let flow = analyses.cfg_info(&func);
    let saved_mask = control_flow::lower(&mut func, SavedMask::AllThreads)?;
    let before = func.clone();
    let allocation = allocate(&mut func, flow, budget, saved_mask, &[])?;
    verify::allocation::check(&before, &func).unwrap_or_else(|fault| panic!("{fault}\n{}", listing(&func)));
    control_flow::tighten(&mut func, &flow.cfg, saved_mask);
    Ok((func, allocation))
}

fn compile(input: &Function, budget: Budget) -> (Function, Allocation) {
    let (func, allocation) = try_compile(input, budget).unwrap();
    match validate(input, &func, &Options { runs: Some(6), ..Options::default() }) {
        Verdict::Agreed => (func, allocation),
        other => panic!("{}\n{}\n{}", other.diagnostic().unwrap(), listing(input), listing(&func)),
    }
}

/// The instructions without the operands that go without saying.
fn listing(func: &Function) -> String {
    let mut text = String::new();
    for &block in &func.layout {
        writeln!(text, "bb.{}:", func.blocks[block].number).unwrap();
        func.block_insts(block).for_each(|inst| writeln!(text, "  {}", print_inst(inst).trim()).unwrap());
    }
    [", implicit $exec", ", implicit $mode", ", implicit $flat_scr", ", implicit-def dead $scc"]
        .iter()
        .fold(text, |text, noise| text.replace(noise, ""))
}

fn vgprs(max_vgprs: u32) -> Budget {
    Budget { max_vgprs, ..Budget::default() }
}

/// The samples name their target in a `; flags:` line, and their budget in a `; budget: VGPRS SGPRS` line.
#[test]
fn samples() {
    insta::glob!("samples/*.mir", |path| {
        let text = std::fs::read_to_string(path).unwrap();
        let setting = |key| text.lines().find_map(|line| line.strip_prefix(key));
        let budget = setting("; budget: ")
            .and_then(|line| line.split_once(' '))
            .map(|(vgprs, sgprs)| Budget { max_vgprs: vgprs.parse().unwrap(), max_sgprs: sgprs.parse().unwrap() });
        let input = parse(setting("; flags: ").unwrap_or(""), &text);
        insta::assert_snapshot!(listing(&compile(&input, budget.unwrap_or_default()).0));
    });
}

fn refusal(body: &str, budget: Budget) -> String {
    let error = try_compile(&parse("", body), budget).unwrap_err();
    assert_eq!(error.kind(), Kind::Unsupported);
    error.to_string()
}

#[test]
fn an_instruction_that_cannot_fit_the_budget_is_refused() {
    let body = "bb.0:
        %0:vreg_64 = IMPLICIT_DEF
        %1:vreg_128 = GLOBAL_LOAD_DWORDX4 %0, 0, 0, implicit $exec
        GLOBAL_STORE_DWORDX4 %0, %1, 0, 0, implicit $exec
        S_ENDPGM 0";
    assert_eq!(refusal(body, vgprs(3)), "this instruction needs more VGPRs than the budget allows");
}

#[test]
fn what_is_not_ssa_is_refused() {
    let body = "bb.0:\n%0:sreg_32 = S_MOV_B32 1\n%0:sreg_32 = S_MOV_B32 2\nS_ENDPGM 0";
    assert_eq!(refusal(body, Budget::default()), "cannot allocate `%0`, which is not in SSA form");
}

#[test]
fn a_copy_from_a_vgpr_to_an_sgpr_is_refused() {
    let body = "bb.0:\nliveins: $vgpr0\n$sgpr0 = COPY $vgpr0\nSI_RETURN implicit $sgpr0";
    assert_eq!(refusal(body, Budget::default()), "no instruction copies `$vgpr0` to `$sgpr0`");
}

#[test]
fn the_mask_of_a_branch_can_be_looked_into() {
    let body = "bb.0:
        liveins: $sgpr0
        %0:sreg_32 = COPY $sgpr0
        %1:sreg_32 = SI_IF %0, %bb.2, EXEC!
      bb.1:
      bb.2:
        SI_END_CF %1, EXEC!
        $sgpr0 = COPY %1
        SI_RETURN implicit $sgpr0";
    assert!(listing(&compile(&parse("", body), Budget::default()).0).contains("S_ANDN2_B32 $exec_lo"));
}
