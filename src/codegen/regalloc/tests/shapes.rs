//! Functions that are large enough to reach the paths which keep the allocator linear.

use super::{Budget, WAVE64, compile, parse, try_compile, vgprs};
use crate::ir::Function;
use crate::target::{Flags, InstDesc, op};

const ENTRY: &str = "bb.0:
    liveins: $vgpr0, $sgpr0
    %v:vgpr_32 = COPY $vgpr0
    %s:sreg_32 = COPY $sgpr0
";

fn returning(value: &str) -> String {
    format!("$vgpr0 = COPY {value}\nSI_RETURN implicit $vgpr0")
}

fn count(func: &Function, is_counted: impl Fn(&InstDesc) -> bool) -> usize {
    func.all_insts().filter(|inst| is_counted(inst.desc())).count()
}

/// `%before` and `%inside` both cross more blocks than a trace follows. Only the first must outlive
/// its last read.
#[test]
fn a_value_that_crosses_many_blocks_survives_the_loop_around_them() {
    let mut body = format!("{ENTRY}%before:vgpr_32 = V_NOT_B32_e32 %v, implicit $exec\n");
    body += "bb.1:
        %i:sreg_32 = PHI %s, %bb.0, %next, %bb.302
        %sum:vgpr_32 = PHI %v, %bb.0, %more, %bb.302
        %inside:vgpr_32 = V_BFREV_B32_e32 %sum, implicit $exec\n";
    body.extend((2..=300).map(|block| format!("bb.{block}:\n")));
    body += "bb.301:
        %mixed:vgpr_32 = V_XOR_B32_e32 %before, %inside, implicit $exec
      bb.302:
        %other:vgpr_32 = V_NOT_B32_e32 %mixed, implicit $exec
        %more:vgpr_32 = V_MUL_LO_U32_e64 %mixed, %other, implicit $exec
        %next:sreg_32 = S_LSHR_B32 %i, 8, implicit-def $scc
        S_CBRANCH_SCC1 %bb.1, implicit $scc
      bb.303:\n";
    let (_, allocation) = compile(&parse("", &(body + &returning("%more"))), vgprs(3));
    assert_eq!(allocation.vgpr_spills, 0);
}

#[test]
fn a_phi_with_many_predecessors_needs_no_moves() {
    let arm = |at: u32| {
        format!(
            "bb.{at}:
             %y{at}:vgpr_32 = V_ADD_U32_e32 {at}, %v, implicit $exec
             S_CMP_EQ_U32 %s, {at}, implicit-def $scc
             S_CBRANCH_SCC1 %bb.602, implicit $scc\n"
        )
    };
    let arms: String = (1..=600).map(arm).collect();
    let inputs: String = (1..=600).map(|at| format!("%y{at}, %bb.{at}, ")).collect();
    let join =
        format!("%w:vgpr_32 = PHI {inputs}undef %u:vgpr_32, %bb.601\n%r:vgpr_32 = V_NOT_B32_e32 %w, implicit $exec");
    let body = format!("{ENTRY}{arms}bb.601:\nbb.602:\n{join}\n{}", returning("%r"));
    let (func, _) = try_compile(&parse("", &body), Budget::default()).unwrap();
    assert_eq!(count(&func, |desc| desc.opcode == op::V_MOV_B32_e32), 0);
}

/// `values` SGPRs that are all live at once, and are read inside a divergent branch.
fn crowded_scalars(flags: &str, values: u32) -> Function {
    let mask = if flags == WAVE64 { "sreg_64" } else { "sreg_32" };
    let mut body = ENTRY.to_owned();
    body.extend((0..values).map(|at| format!("%a{at}:sreg_32 = S_MUL_I32 %s, {}\n", 2 * at + 3)));
    body += &format!("%c:{mask} = V_CMP_GT_I32_e64 %v, 0, implicit $exec\n%m:{mask} = SI_IF %c, %bb.2, EXEC!\n");
    body += "bb.1:\n%b0:vgpr_32 = COPY %v\n";
    body.extend(
        (0..values).map(|at| format!("%b{}:vgpr_32 = V_XAD_U32_e64 %a{at}, %b{at}, 1, implicit $exec\n", at + 1)),
    );
    body += &format!("bb.2:\n%r:vgpr_32 = PHI %v, %bb.0, %b{values}, %bb.1\nSI_END_CF %m, EXEC!\n");
    parse(flags, &(body + &returning("%r")))
}

#[test]
fn sgprs_go_to_threads_of_a_vgpr_and_only_then_to_the_stack() {
    let budget = Budget { max_vgprs: 8, max_sgprs: 8 };
    for flags in ["", WAVE64] {
        let (func, allocation) = compile(&crowded_scalars(flags, 20), budget);
        assert_eq!((allocation.whole_wave_vgprs.len(), count(&func, |desc| desc.is(Flags::SCRATCH))), (1, 0));
        let (func, allocation) = compile(&crowded_scalars(flags, 90), budget);
        assert!(allocation.whole_wave_vgprs.len() == 2 && count(&func, |desc| desc.is(Flags::SCRATCH)) > 0);
    }
}

#[test]
fn halves_for_short_encodings_stay_low_however_crowded_it_is() {
    let mut body = ENTRY.to_owned();
    body.extend((0..140).map(|at| format!("%a{at}:vgpr_32 = V_ADD_U32_e32 {at}, %v, implicit $exec\n")));
    body += "%h:vgpr_16 = V_NOT_B16_t16_e32 %v.hi16, implicit $exec
        %b0:vgpr_32 = REG_SEQUENCE %h, %subreg.lo16, %h, %subreg.hi16\n";
    body.extend((0..140).map(|at| format!("%b{}:vgpr_32 = V_XAD_U32_e64 %a{at}, %b{at}, 1, implicit $exec\n", at + 1)));
    let (func, _) = compile(&parse("", &(body + &returning("%b140"))), Budget::default());
    let short = func.all_insts().find(|inst| inst.opcode() == op::V_NOT_B16_t16_e32).unwrap();
    assert!(short.result().and_then(|result| result.physical_reg()?.place()).is_some_and(|(_, number)| number < 128));
}
