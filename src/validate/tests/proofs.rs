//! What the solver proves, what it refuses to, and the inputs that it finds.

use super::*;

fn is_proved(before: &str, after: &str) -> bool {
    proof_of(&function(before), &function(after)) == ProofStatus::Proved
}

/// Asserts that `body` is proved equal to itself, and that no one of the `changes` to it is.
#[track_caller]
fn notices(body: &str, changes: &[(&str, &str)]) {
    assert_eq!(proof_of(&function(body), &function(body)), ProofStatus::Proved);
    for (old, new) in changes {
        assert!(body.contains(old), "{old}");
        assert!(!is_proved(body, &body.replacen(old, new, 1)), "{old} became {new}");
    }
}

/// Mixes `%x`, and compares the result with a constant that gives no hint of the input.
const NEEDLE: &str = "%a:vgpr_32 = V_LSHRREV_B32_e64 7, %x, implicit $exec
    %b:vgpr_32 = V_XOR_B32_e64 %a, %x, implicit $exec
    %c:vgpr_32 = V_ADD_U32_e64 %b, 305419896, 0, implicit $exec
    %d:vgpr_32 = V_LSHRREV_B32_e64 13, %c, implicit $exec
    %e:vgpr_32 = V_XOR_B32_e64 %d, %c, implicit $exec
    %hit:sreg_32 = V_CMP_EQ_U32_e64 %e, 1985229328, implicit $exec";

#[test]
fn a_fault_on_one_input_in_billions_is_found_and_replays() {
    let picking =
        |value| storing(&format!("{NEEDLE}\n%r:vgpr_32 = V_CNDMASK_B32_e64 0, %x, 0, {value}, %hit, implicit $exec"));
    let verdict = validate(&function(&picking(7)), &function(&picking(8)), &Options::default());
    assert!(matches!(verdict, Verdict::Refuted(witness) if witness.replays));
}

#[test]
fn a_proof_overrules_a_difference_that_only_forcing_shows() {
    // No square leaves 2 when divided by 4.
    let [before, after] = [1, 2].map(|value| {
        function(&format!(
            "{}\n%square:sreg_32 = S_MUL_I32 %s, %s\n%low:sreg_32 = S_AND_B32 %square, 3, implicit-def $scc
             S_CMP_LG_U32 %low, 2, implicit-def $scc\nS_CBRANCH_SCC1 %bb.2, implicit $scc
             bb.1:\n%w:vgpr_32 = V_MOV_B32_e32 {value}\nGLOBAL_STORE_DWORD %p, %w, 4, 0\nbb.2:",
            storing("%r:vgpr_32 = COPY %x")
        ))
    });
    assert!(matches!(validate(&before, &after, &Options::without_proofs()), Verdict::Inconclusive(_)));
    assert!(matches!(validate(&before, &after, &Options::default()), Verdict::Agreed));
}

#[test]
fn a_fault_behind_float_arithmetic_is_found() {
    let comparing = |relation| {
        storing(&format!(
            "%scaled:vgpr_32 = V_ADD_F32_e64 0, %x, 0, 1150964531, 0, 0, implicit $mode, implicit $exec
             %c:sreg_32 = V_CMP_{relation}_F32_e64 0, %scaled, 0, 1167867904, 0, implicit $mode, implicit $exec
             %r:vgpr_32 = V_CNDMASK_B32_e64 0, 0, 0, 1, %c, implicit $exec"
        ))
    };
    let [before, after] = ["GE", "GT"].map(|relation| function(&comparing(relation)));
    assert!(matches!(validate(&before, &after, &Options { runs: Some(0), ..Options::default() }), Verdict::Refuted(_)));
}

#[test]
fn divergent_control_flow_is_followed() {
    let branching = |setup: &str, restore: &str| {
        format!(
            "%c:sreg_32 = V_CMP_LT_U32_e64 %x, %s, implicit $exec\n{setup}
             bb.1:\nGLOBAL_STORE_DWORD %p, %x, 0, 0, implicit $exec
             bb.2:\n{restore}\nGLOBAL_STORE_DWORD %p, %x, 4, 0, implicit $exec"
        )
    };
    let pseudos = branching(
        "%saved:sreg_32 = SI_IF %c, %bb.2, implicit-def $exec, implicit-def $scc, implicit $exec",
        "SI_END_CF %saved, implicit-def $exec, implicit-def $scc, implicit $exec",
    );
    let lowered = branching(
        "%saved:sreg_32 = S_AND_SAVEEXEC_B32 %c, implicit-def $exec, implicit-def $scc, implicit $exec
         S_CBRANCH_EXECZ %bb.2, implicit $exec",
        "$exec_lo = S_OR_B32 $exec_lo, %saved, implicit-def $scc",
    );
    assert!(is_proved(&pseudos, &lowered));
    assert!(is_proved(&pseudos, &lowered.replace("S_CBRANCH_EXECZ %bb.2, implicit $exec", "")));
    notices(
        &lowered,
        &[
            ("EXECZ", "EXECNZ"),
            ("S_OR_B32", "S_XOR_B32"),
            ("S_AND_SAVE", "S_OR_SAVE"),
            ("$exec_lo, %saved", "$exec_lo, -1"),
        ],
    );
}

/// Each of these changes is right in a wave of one thread.
#[test]
fn the_other_threads_are_not_ignored() {
    let own = storing("%r:vgpr_32 = COPY %x");
    assert!(!is_proved(
        &own,
        &storing("%first:sreg_32_xm0 = V_READFIRSTLANE_B32 %x, implicit $exec\n%r:vgpr_32 = COPY %first")
    ));
    let compared = "%c:sreg_32 = V_CMP_LT_U32_e64 %x, %s, implicit $exec";
    let for_each = storing(&format!("{compared}\n%r:vgpr_32 = V_CNDMASK_B32_e64 0, 0, 0, 1, %c, implicit $exec"));
    let for_all = storing(&format!(
        "{compared}\n%m:sreg_32 = S_AND_B32 %c, $exec_lo, implicit-def $scc
         %v:sreg_32 = S_CSELECT_B32 1, 0, implicit $scc\n%r:vgpr_32 = COPY %v"
    ));
    assert!(!is_proved(&for_each, &for_all) && !is_proved(&for_all, &for_each) && is_proved(&for_all, &for_all));
}

#[test]
fn memory_and_its_order_are_compared() {
    let (store, load) =
        ("DS_WRITE_B32_gfx9 %x, %x, 0, 0, implicit $exec", "%r:vgpr_32 = DS_READ_B32_gfx9 %q, 0, 0, implicit $exec");
    let ordered = |lines: [&str; 3]| storing(&format!("%q:vgpr_32 = COPY %s\n{}", lines.join("\n")));
    for wrong in [[load, store, ""], [store, load, "S_BARRIER"], ["S_BARRIER", store, load], [store, "", load]] {
        assert!(!is_proved(&ordered([store, "S_BARRIER", load]), &ordered(wrong)), "{wrong:?}");
    }
    notices(&ordered([store, "S_BARRIER", load]), &[("%q, 0", "%q, 4")]);
    assert!(!is_proved(&ordered([store, "", load]), &ordered([load, "", store])));
    let other = "DS_WRITE_B32_gfx9 %q, %q, 0, 0, implicit $exec";
    assert!(!is_proved(&ordered([load, store, other]), &ordered([load, other, store])));
    notices(
        &storing("%r:vgpr_32 = GLOBAL_LOAD_DWORD %p, 8, 1, implicit $exec :: (volatile load (s32), addrspace 1)"),
        &[("volatile ", ""), ("8, 1", "8, 0"), ("8, 1", "12, 1")],
    );
    notices(
        &storing("%r:vgpr_32 = GLOBAL_LOAD_DWORD %p, 8, 2, implicit $exec\n; more"),
        &[
            ("8, 2", "8, 0"),
            ("; more", "%far:vgpr_32 = GLOBAL_LOAD_DWORD %p, 2048, 0, implicit $exec"),
            ("; more", "S_ROUND_MODE 1, implicit-def $mode, implicit $mode"),
        ],
    );
}

#[test]
fn undefined_bits_may_be_defined_but_not_the_reverse() {
    let half = |high| {
        storing(&format!("%h:vgpr_16 = {high}\n%r:vgpr_32 = REG_SEQUENCE %x.lo16, %subreg.lo16, %h, %subreg.hi16"))
    };
    let (undefined, defined) = (half("IMPLICIT_DEF"), half("COPY %x.hi16"));
    assert!(is_proved(&undefined, &defined) && !is_proved(&defined, &undefined));
}

#[test]
fn a_loop_gives_a_bounded_result_unless_its_trips_are_few() {
    let counting = |limit: &str, step: u32| {
        function(&storing(&format!(
            "%n:sreg_32 = {limit}\n%zero:sreg_32 = S_MOV_B32 0
             bb.1:\n%i:sreg_32 = PHI %zero, %bb.0, %next, %bb.1
             %next:sreg_32 = S_ADD_I32 %i, {step}, implicit-def $scc
             S_CMP_LT_U32 %next, %n, implicit-def $scc\nS_CBRANCH_SCC1 %bb.1, implicit $scc
             bb.2:\n%r:vgpr_32 = COPY %next"
        )))
    };
    let status = |limit, step| proof_of(&counting(limit, 1), &counting(limit, step));
    assert_eq!(status("COPY %s", 1), ProofStatus::Bounded(4));
    assert_eq!(status("S_AND_B32 %s, 3, implicit-def $scc", 1), ProofStatus::Proved);
    assert_eq!(status("S_MOV_B32 20", 1), ProofStatus::Proved);
    assert!(matches!(status("COPY %s", 0), ProofStatus::None(_)));
}

#[test]
fn nothing_is_proved_of_code_that_always_faults_or_has_no_result() {
    for body in [
        "%q:vreg_64 = IMPLICIT_DEF\nGLOBAL_STORE_DWORD %q, %x, 0, 0, implicit $exec",
        &storing("%r:vgpr_32 = IMPLICIT_DEF"),
    ] {
        assert!(!is_proved(body, body), "{body}");
    }
}

/// The fast-math flag lets the two round differently, so there is no proof. The block is still reached, or exempted.
#[test]
fn the_solver_reaches_a_block_or_shows_that_nothing_does() {
    let guarded = |mask: u32, product: &str| {
        storing(&format!(
            "%a:sreg_32 = S_LSHR_B32 %s, 7, implicit-def $scc\n%b:sreg_32 = S_XOR_B32 %a, %s, implicit-def $scc
             %c:sreg_32 = S_ADD_I32 %b, 305419896, implicit-def $scc\n%d:sreg_32 = S_OR_B32 %c, {mask}, implicit-def $scc
             %e:sreg_32 = S_XOR_B32 %d, 1985229328, implicit-def $scc\nS_CBRANCH_SCC1 %bb.2, implicit $scc
             bb.1:\nGLOBAL_STORE_DWORD %p, %x, 4, 0, implicit $exec
             bb.2:\n{product}, implicit $mode, implicit $exec"
        ))
    };
    let before = "%m:vgpr_32 = V_MUL_F32_e64 0, %x, 0, %x, 0, 0, implicit $mode, implicit $exec\n%r:vgpr_32 = contract V_ADD_F32_e64 0, %m, 0, %x, 0, 0";
    let before = before.replacen("V_MUL", "contract V_MUL", 1);
    for (mask, blocks) in [(0, 3), (1, 2)] {
        let after = "%r:vgpr_32 = contract V_FMA_F32_e64 0, %x, 0, %x, 0, %x, 0, 0";
        let [before, after] = [before.as_str(), after].map(|product| function(&guarded(mask, product)));
        let (verdict, evidence) = examine((&before).into(), (&after).into(), &Options::default());
        assert!(matches!(verdict, Verdict::Agreed), "{verdict:?}");
        assert!(matches!(evidence.proof.status, ProofStatus::None(_)));
        assert_eq!((evidence.before.reached, evidence.before.total), (blocks, blocks));
    }
}
