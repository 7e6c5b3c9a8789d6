use super::*;
use crate::analysis::DefUse;
use crate::syntax::parse_function;

const INPUTS: &str = "bb.0:
    %own:vgpr_32 = COPY $vgpr0
    %shared:sreg_32 = COPY $sgpr0
    %some:sreg_32_xm0_xexec = V_CMP_EQ_U32_e64 %own, 0, implicit $exec
";

/// The registers of `body` that are divergent.
fn divergent(body: &str) -> Vec<String> {
    let func = parse_function(&format!("{INPUTS}{body}"));
    let def_use = DefUse::new(&func);
    let uniformity = Uniformity::new(&func, &def_use);
    func.vregs
        .ids()
        .skip(3)
        .filter(|&vreg| uniformity.is_divergent(vreg))
        .map(|vreg| func.show(vreg).to_string())
        .collect()
}

#[test]
fn it_follows_operands_and_not_classes() {
    let body = "%a:vgpr_32 = V_MUL_LO_U32_e64 %shared, 3, implicit $exec
        %b:sreg_32 = COPY %own
        %pair:vreg_64 = REG_SEQUENCE %a, %subreg.sub0, %b, %subreg.sub1
        %low:sreg_32 = COPY %pair.sub0
        %first:sreg_32_xm0 = V_READFIRSTLANE_B32 %own, implicit $exec
        S_CMP_EQ_U32 %b, 0, implicit-def $scc
        %chosen:sreg_32 = S_CSELECT_B32 1, 2, implicit $scc";
    assert_eq!(divergent(body), ["%b", "%pair", "%chosen"]);
}

#[test]
fn a_select_differs_only_if_its_mask_is_mixed() {
    let body = "%all:sreg_32 = V_CMP_EQ_U32_e64 %shared, 0, implicit $exec
        %none:sreg_32_xm0_xexec = S_XOR_B32 %all, -1, implicit-def dead $scc
        %a:vgpr_32 = V_CNDMASK_B32_e64 0, 1, 0, 2, %none, implicit $exec
        %b:vgpr_32 = V_CNDMASK_B32_e64 0, 1, 0, 2, %some, implicit $exec
        %bits:sreg_32_xm0_xexec = S_MOV_B32 5
        %c:vgpr_32 = V_CNDMASK_B32_e64 0, 1, 0, 2, %bits, implicit $exec";
    assert_eq!(divergent(body), ["%b", "%c"]);
}

#[test]
fn phis_differ_where_threads_meet_and_not_at_a_scalar_join_within() {
    let body = "%one:sreg_32 = S_MOV_B32 1
        %rest:sreg_32 = SI_IF %some, %bb.4, implicit-def $exec, implicit-def $scc, implicit $exec
      bb.1:
        S_CBRANCH_SCC1 %bb.3, implicit undef $scc
      bb.2:
      bb.3:
        %inner:sreg_32 = PHI %one, %bb.1, %shared, %bb.2
      bb.4:
        %outer:sreg_32 = PHI %one, %bb.0, %inner, %bb.3
        %same:sreg_32 = PHI %one, %bb.0, %one, %bb.3
        SI_END_CF %rest, implicit-def $exec, implicit-def $scc, implicit $exec";
    assert_eq!(divergent(body), ["%outer"]);
}

#[test]
fn a_counter_differs_only_after_the_loop_that_threads_leave_apart() {
    let body = "%zero:sreg_32 = S_MOV_B32 0
      bb.1:
        %count:sreg_32 = PHI %zero, %bb.0, %next, %bb.1
        %left:sreg_32 = PHI %zero, %bb.0, %gone, %bb.1
        %next:sreg_32 = S_ADD_I32 %count, 1, implicit-def dead $scc
        %done:sreg_32 = V_CMP_GT_U32_e64 %next, %own, implicit $exec
        %gone:sreg_32 = SI_IF_BREAK %done, %left, implicit-def dead $scc
        SI_LOOP %gone, %bb.1, implicit-def $exec, implicit-def $scc, implicit $exec
      bb.2:
        %restored:sreg_32 = PHI %gone, %bb.1
        SI_END_CF %restored, implicit-def $exec, implicit-def $scc, implicit $exec
        %after:sreg_32 = S_MUL_I32 %next, 3";
    assert_eq!(divergent(body), ["%after"]);
}
