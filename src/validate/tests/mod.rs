//! Pairs of functions whose verdict is known.

mod behaviour;
mod chips;
mod inputs;
mod ir;
mod nondeterminism;
mod proofs;

use super::reference::examine;
use super::*;
use crate::interp::{Executable, Program, RunSettings};
use crate::ir::Function;
use crate::source::Source;
use crate::syntax::{TargetOptions, parse, parse_function};

/// A function whose arguments are a pointer `%p`, a divergent `%x` and a uniform `%s`.
fn function(body: &str) -> Function {
    parse_function(&format!(
        "bb.0:\nliveins: $vgpr0_vgpr1, $vgpr2, $sgpr0
         %p:vreg_64 = COPY $vgpr0_vgpr1\n%x:vgpr_32 = COPY $vgpr2\n%s:sreg_32 = COPY $sgpr0\n{body}\nSI_RETURN"
    ))
}

fn indented(body: &str) -> String {
    body.lines().map(|line| format!("  {}\n", line.trim_start())).collect()
}

/// A file with a function that has these IR `parameters`, and returns `$vgpr0`.
fn callable(parameters: &str, body: &str) -> String {
    let inputs = "$vgpr0, $vgpr1, $vgpr2, $vgpr3, $vgpr4, $sgpr0, $sgpr1, $sgpr2, $sgpr3";
    let body = indented(&format!("bb.0:\nliveins: {inputs}\n{body}\nSI_RETURN implicit $vgpr0"));
    format!("--- |\n  define i32 @f({parameters}) {{\n    unreachable\n  }}\n...\n---\nname: f\nbody: |\n{body}")
}

fn examine_texts(before: &str, after: &str) -> (Verdict, Evidence) {
    let [before, after] = [before, after].map(|text| {
        let mut parsed = parse(Source::new("test.mir", text.into()).unwrap(), &TargetOptions::default());
        assert!(parsed.errors.is_empty(), "{} at {:?}\n{text}", parsed.errors[0], parsed.errors[0].location());
        parsed.module.functions.remove(0)
    });
    examine((&before).into(), (&after).into(), &Options::without_proofs())
}

/// `agreed` or `refuted`.
#[track_caller]
fn verdict_on(before: &str, after: &str) -> &'static str {
    match examine_texts(before, after).0 {
        Verdict::Agreed => "agreed",
        Verdict::Refuted(witness) => {
            println!("{}", witness.diagnostic());
            "refuted"
        }
        Verdict::Inconclusive(reason) => panic!("{reason}"),
    }
}

fn storing(body: &str) -> String {
    format!("{body}\nGLOBAL_STORE_DWORD %p, %r, 0, 0, implicit $exec")
}

fn judge(before: &str, after: &str) -> Verdict {
    validate(&function(before), &function(after), &Options::without_proofs())
}

#[track_caller]
fn agreed(before: &str, after: &str) -> Evidence {
    match examine((&function(before)).into(), (&function(after)).into(), &Options::without_proofs()) {
        (Verdict::Agreed, evidence) => evidence,
        other => panic!("{other:?}"),
    }
}

/// Asserts that the pair is refuted, and that the witness shows the difference when it is run without generated memory.
#[track_caller]
fn refuted(before: &str, after: &str) -> Witness {
    let Verdict::Refuted(witness) = judge(before, after) else { panic!("{:?}", judge(before, after)) };
    let replay = |body| {
        let func = function(body);
        let outcome = Program::decode((&func).into()).unwrap().run(&witness.state, RunSettings::strict(1 << 20), None);
        (outcome.halt.is_none(), Vec::from_iter(witness.state.memory.iter().map(|region| outcome.contents(region))))
    };
    assert!(!witness.replays || replay(before).0 && replay(before) != replay(after));
    *witness
}

#[track_caller]
fn inconclusive(before: &str, after: &str) -> String {
    let Verdict::Inconclusive(reason) = judge(before, after) else { panic!("{:?}", judge(before, after)) };
    reason.to_string()
}

fn origin(witness: &Witness) -> &str {
    &witness.origin_text.as_ref().unwrap().1
}

#[test]
fn another_way_to_the_same_value_agrees() {
    let doubled = storing("%r:vgpr_32 = V_ADD_U32_e64 %x, %x, 0, implicit $exec");
    let evidence = agreed(&doubled, &storing("%r:vgpr_32 = V_LSHLREV_B32_e64 1, %x, implicit $exec"));
    assert!(evidence.runs >= 48 && evidence.bits_compared >= 48 * 32);
}

#[test]
fn a_dropped_half_is_traced_to_its_copy() {
    let half = |index| {
        storing(&format!(
            "%h:sreg_32 = COPY %x{index}\n%m:sreg_32 = S_AND_B32 %h, 65535\n%r:vgpr_32 = V_MUL_LO_U32_e64 %m, 3"
        ))
    };
    let witness = refuted(&half(".hi16"), &half(".lo16"));
    assert_eq!((origin(&witness), witness.state.thread_count()), ("%h:sreg_32 = COPY %x.lo16", 1));
}

#[test]
fn without_shared_names_the_pick_of_the_wrong_half_is_still_found() {
    let store = |half| {
        format!(
            "$vgpr3 = V_NOT_B32_e32 $vgpr2\n$vgpr4_lo16 = COPY $vgpr3_{half}\nGLOBAL_STORE_SHORT_t16 %p, $vgpr4_lo16, 0, 0"
        )
    };
    assert_eq!(origin(&refuted(&store("hi16"), &store("lo16"))), "$vgpr4_lo16 = COPY $vgpr3_lo16");
}

#[test]
fn refinement_has_a_direction() {
    let high = |flag| {
        storing(&format!(
            "%a:vgpr_32 = REG_SEQUENCE %x, %subreg.lo16, {flag} %s, %subreg.hi16\n%r:vgpr_32 = V_NOT_B32_e32 %a"
        ))
    };
    agreed(&high("undef"), &high(""));
    let witness = refuted(&high(""), &high("undef"));
    assert!(origin(&witness).contains("REG_SEQUENCE") && witness.mismatch.unwrap().actual.starts_with("0x????"));
}

#[test]
fn a_readfirstlane_is_right_only_for_a_uniform_value() {
    let through = |copy, source| {
        storing(&format!("%v:vgpr_32 = COPY {source}\n%u:sreg_32_xm0 = {copy} %v\n%r:vgpr_32 = COPY %u"))
    };
    agreed(&through("COPY", "%s"), &through("V_READFIRSTLANE_B32", "%s"));
    let witness = refuted(&through("COPY", "%x"), &through("V_READFIRSTLANE_B32", "%x"));
    assert!(origin(&witness).contains("V_READFIRSTLANE_B32") && witness.state.thread_count() == 2);
}

#[test]
fn steering_gets_behind_conditions_that_chance_would_not_meet() {
    let guarded = |value| {
        format!(
            "%w:sreg_64 = S_MOV_B64 4096\n%l:sreg_64 = S_LOAD_DWORDX2_IMM %w, 0, 0\n%k:sreg_32 = S_MUL_I32 %s, %s
             S_CMP_LG_U32 %s, 305419896, implicit-def $scc\nS_CBRANCH_SCC1 %bb.3, implicit $scc
             bb.1:\nS_CMP_LG_U32 %l.sub1, %k, implicit-def $scc\nS_CBRANCH_SCC1 %bb.3, implicit $scc
             bb.2:\n%r:vgpr_32 = V_MOV_B32_e32 {value}\nGLOBAL_STORE_DWORD %p, %r, 0, 0\nbb.3:"
        )
    };
    assert_eq!(agreed(&guarded(1), &guarded(1)).before.reached, 4);
    refuted(&guarded(1), &guarded(2));
}

#[test]
fn a_condition_that_only_after_has_is_explored_too() {
    let sabotaged = "%c:sreg_32 = V_CMP_EQ_U32_e64 %x, 19088743\n%r:vgpr_32 = V_CNDMASK_B32_e64 0, %x, 0, 0, %c";
    refuted(&storing("%r:vgpr_32 = COPY %x"), &storing(sabotaged));
}

#[test]
fn after_may_not_touch_more_memory_or_fault() {
    let plain = storing("%r:vgpr_32 = COPY %x");
    refuted(&plain, &format!("{plain}\nGLOBAL_STORE_BYTE %p, %x, 9, 0"));
    refuted(&plain, "");
    refuted(&plain, &storing("%r:vgpr_32 = COPY %x\n%p:vreg_64 = IMPLICIT_DEF"));
    let load = format!("{plain}\n%l:vgpr_32 = GLOBAL_LOAD_DWORD %p, 2048, 0");
    assert!(refuted(&plain, &load).diagnostic().to_string().contains("does not come near"));
    agreed(&plain, &format!("{load} :: (dereferenceable load (s32), addrspace 1)"));
}

#[test]
fn runs_that_show_nothing_never_agree() {
    let undefined = storing("%r:vgpr_32 = IMPLICIT_DEF");
    assert!(inconclusive(&undefined, &undefined).contains("stored or returned"));
    assert!(inconclusive("SI_MASKED_UNREACHABLE", "").contains("does not end properly"));
    let plain = storing("%r:vgpr_32 = COPY %x");
    assert!(inconclusive(&plain, &format!("{plain}\nbb.1:\nS_BRANCH %bb.1\nbb.2:")).contains("no end"));
}

#[test]
fn a_difference_that_rests_on_an_unknown_opcode_proves_nothing() {
    let cube = |first, extra| {
        storing(&format!(
            "%r:vgpr_32 = V_INTERP_P2_F32_inreg 0, {first}, 0, %x, 0, %x, 0, 0\nGLOBAL_STORE_DWORD %p, {extra}, 4, 0"
        ))
    };
    assert_eq!(agreed(&cube("%x", "%x"), &cube("%x", "%x")).uninterpreted, ["V_INTERP_P2_F32_inreg"]);
    assert!(inconclusive(&cube("%x", "%x"), &cube("%s", "%x")).contains("rests on the result of V_INTERP"));
    assert!(!refuted(&cube("%x", "%x"), &cube("%x", "%s")).replays);
}

#[test]
fn reordering_a_race_is_no_refutation() {
    let address = "%l:vgpr_32 = V_MBCNT_LO_U32_B32_e64 -1, 0";
    let [first, second] = [0, 1].map(|offset| format!("DS_WRITE_B8_gfx9 %l, {offset}, {offset}, 0"));
    let [before, after] =
        [(&first, &second), (&second, &first)].map(|(one, other)| format!("{address}\n{one}\n{other}"));
    assert!(agreed(&before, &after).discarded > 0);
}

#[test]
fn the_seed_decides_the_witness() {
    let (before, after) = (function(&storing("%r:vgpr_32 = COPY %x")), function(&storing("%r:vgpr_32 = COPY %s")));
    let state = |seed| match validate(&before, &after, &Options { seed, ..Options::without_proofs() }) {
        Verdict::Refuted(witness) => witness.state,
        other => panic!("{other:?}"),
    };
    assert!(state(1) == state(1) && state(1) != state(2));
}

const CALLEE: &str =
    "%f:sreg_64 = SI_PC_ADD_REL_OFFSET target-flags(amdgpu-rel32-lo) @g, target-flags(amdgpu-rel32-hi) @g";

#[test]
fn a_value_outlives_a_call_only_where_the_mask_preserves_it() {
    let across = |mask: &str, register: &str| {
        storing(&format!(
            "{CALLEE}\n{register} = COPY %s\n$sgpr30_sgpr31 = SI_CALL %f, @g, {mask}\n%r:vgpr_32 = COPY {register}"
        ))
    };
    for (mask, kept, lost) in [
        ("csr_amdgpu", "$sgpr36", "$sgpr4"),
        ("csr_amdgpu_si_gfx", "$sgpr4", "$sgpr36"),
        ("CustomRegMask($vgpr7,$sgpr9)", "$vgpr7", "$vgpr40"),
    ] {
        agreed(&across(mask, "%k:sreg_32"), &across(mask, kept));
        refuted(&across(mask, "%k:sreg_32"), &across(mask, lost));
    }
    let unknown = across("csr_amdgpu_future", "$sgpr36");
    assert!(inconclusive(&unknown, &unknown).contains("preserves are not known"));
}

#[test]
fn finished_code_restores_registers_before_a_tail_call() {
    let calling = |register: &str| {
        parse_function(&format!(
            "bb.0:\nS_WAITCNT 0\n{register} = V_MOV_B32_e32 1\n$sgpr0_sgpr1 = S_MOV_B64 64
             SI_TCRETURN $sgpr0_sgpr1, @g, 0, csr_amdgpu"
        ))
    };
    let verdict = |register| validate(&calling("$vgpr1"), &calling(register), &Options::without_proofs());
    assert!(matches!((verdict("$vgpr2"), verdict("$vgpr40")), (Verdict::Agreed, Verdict::Refuted(_))));
}

#[test]
fn an_endless_loop_that_only_steering_finds_is_no_agreement() {
    let plain = storing("%r:vgpr_32 = COPY %x");
    let spinning = format!(
        "{plain}\n%k:sreg_32 = S_XOR_B32 %s, 0\n%l:sreg_32 = S_MUL_I32 12345, 6789
         bb.1:\nS_CMP_EQ_U32 %k, %l, implicit-def $scc\nS_CBRANCH_SCC1 %bb.1, implicit $scc\nbb.2:"
    );
    assert!(inconclusive(&plain, &spinning).contains("no end"));
}

#[test]
fn a_loop_that_most_inputs_never_leave_still_gets_its_runs_and_its_whole_waves() {
    let counting = |threads: u32| {
        format!(
            "%i:sreg_32 = S_MOV_B32 0\n%t:vgpr_32 = V_MBCNT_LO_U32_B32_e64 -1, 0
             bb.1:\n%i:sreg_32 = S_ADD_I32 %i, 1\n%r:vgpr_32 = V_MIN_U32_e64 %t, {threads}
             GLOBAL_STORE_DWORD %p, %r, 0, 0\nS_CMP_LT_U32 %i, %s\nS_CBRANCH_SCC1 %bb.1, implicit $scc\nbb.2:"
        )
    };
    assert!(agreed(&counting(31), &counting(31)).runs >= 48);
    refuted(&counting(31), &counting(30));
}

/// `%n` is `%x` with its low `bits` undefined.
fn blurred(bits: u32) -> String {
    format!("%u:vgpr_32 = IMPLICIT_DEF\n%n:vgpr_32 = V_BFI_B32_e64 {}, %u, %x", (1 << bits) - 1)
}

#[test]
fn a_dot_product_keeps_what_is_certain_of_its_accumulator() {
    let summed = "%d:vgpr_32 = V_DOT4_U32_U8 8, %x, 8, %s, 8, 0, 0, 0, 0, 0, 0\n%r:vgpr_32 = V_ADD_U32_e64 %d, %n, 0";
    let fused = "%r:vgpr_32 = V_DOT4_U32_U8 8, %x, 8, %s, 8, %n, 0, 0, 0, 0, 0";
    for bits in [1, 8, 16] {
        agreed(&storing(&format!("{}\n{summed}", blurred(bits))), &storing(&format!("{}\n{fused}", blurred(bits))));
    }
}

#[test]
fn reordering_a_sum_with_undefined_bits_is_no_refutation() {
    let sum = |first: &str, last: &str| {
        let steps = format!("%t:vgpr_32 = V_ADD_U32_e64 {first}, %s, 0\n%r:vgpr_32 = V_ADD_U32_e64 %t, {last}, 0");
        storing(&format!("{}\n{steps}", blurred(8)))
    };
    assert!(inconclusive(&sum("%x", "%n"), &sum("%n", "%x")).contains("undefined bits carry"));
    refuted(&sum("%x", "%x"), &sum("%n", "%x"));
    refuted(&sum("%x", "%n"), &sum("%s", "%n"));
}

#[test]
fn a_difference_that_hex_would_hide_is_shown_in_binary() {
    let [before, after] = [1, 2].map(|bits| storing(&format!("{}\n%r:vgpr_32 = COPY %n", blurred(bits))));
    let Verdict::Refuted(witness) = judge(&before, &after) else { panic!("{:?}", judge(&before, &after)) };
    let mismatch = witness.mismatch.unwrap();
    assert_eq!([mismatch.expected, mismatch.actual], ["0?", "??"].map(|end| format!("0b{}{end}", "0".repeat(30))));
}
