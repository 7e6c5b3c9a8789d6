//! Small generic functions whose results were worked out by hand.

use crate::interp::machine::tests::{FLOW, run_on};

const MEMORY: &str = r#", "memory": [{"address": 256, "hex": "01800000028100000382000004830000"}]"#;

/// What four threads leave in `%r`. `%t` is each thread's number, and `%c0` to `%c4` are constants.
fn four(body: &str) -> String {
    let constants = String::from_iter((0..5).map(|value| format!("%c{value}:_(s32) = G_CONSTANT i32 {value}\n")));
    let body = format!("%t:_(s32) = COPY $vgpr0\n{constants}{body}\nS_ENDPGM 0, implicit %r");
    run_on("", 4, MEMORY, &body).map_or_else(|stop| stop, |values| values.join(" "))
}

const AT: &str = "%base:_(p1) = G_CONSTANT i64 256\n%index:_(s32) = G_SHL %t, %c2\n%offset:_(s64) = G_ZEXT %index
    %at:_(p1) = G_PTR_ADD %base, %offset";
const LOW: &str = "%low:_(s1) = G_ICMP intpred(ult), %t, %c2";

#[test]
fn only_the_bits_that_an_extension_defines_are_defined() {
    let narrow = "%n:_(s32) = G_SUB %c1, %t\n%b:_(s8) = G_TRUNC %n";
    assert_eq!(four(&format!("{narrow}\n%r:_(s32) = G_ANYEXT %b")), "??????01 ??????00 ??????ff ??????fe");
    assert_eq!(four(&format!("{narrow}\n%r:_(s32) = G_SEXT %b")), "1 0 ffffffff fffffffe");
    let load = |opcode| four(&format!("{AT}\n%r:_(s32) = {opcode} %at :: (load (s16), addrspace 1)"));
    assert_eq!(load("G_LOAD"), "????8001 ????8102 ????8203 ????8304");
    assert_eq!(load("G_SEXTLOAD"), "ffff8001 ffff8102 ffff8203 ffff8304");
}

#[test]
fn elements_lie_side_by_side_whatever_their_width() {
    let bytes = "%k:_(s32) = G_CONSTANT i32 1144201745\n%v:_(<4 x s8>) = G_BITCAST %k";
    assert_eq!(four(&format!("{bytes}\n%e:_(s8) = G_EXTRACT_VECTOR_ELT %v, %t\n%r:_(s32) = G_ZEXT %e")), "11 22 33 44");
    let inserted = "%z:_(s8) = G_CONSTANT i8 -1\n%r:_(<4 x s8>) = G_INSERT_VECTOR_ELT %v, %z, %t";
    assert_eq!(four(&format!("{bytes}\n{inserted}")), "443322ff 4433ff11 44ff2211 ff332211");
    let shuffled = "%r:_(<4 x s8>) = G_SHUFFLE_VECTOR %v, %v, shufflemask(7, undef, 1, 0)";
    assert_eq!(four(&format!("{bytes}\n{shuffled}")), "1122??44 1122??44 1122??44 1122??44");
    let across_dwords = "%w:_(s96) = G_MERGE_VALUES %c0, %c4, %t\n%r:_(s32) = G_EXTRACT %w, 34";
    assert_eq!(four(across_dwords), "1 40000001 80000001 c0000001");
}

#[test]
fn a_carry_passes_from_one_sum_to_the_next() {
    let sums = "%m:_(s32) = G_CONSTANT i32 -2\n%s:_(s32), %c:_(s1) = G_UADDO %m, %t
        %h:_(s32), %d:_(s1) = G_UADDE %m, %c1, %c\n%r:_(s32) = G_SELECT %d, %s, %h";
    assert_eq!(four(sums), "ffffffff ffffffff 0 1");
}

#[test]
fn a_bank_says_whether_threads_share_a_value() {
    assert_eq!(four("%v:vgpr(s32) = COPY $vgpr0\n%r:vgpr(s32) = G_ADD %v, %v"), "0 2 4 6");
    assert_eq!(four("%v:vgpr(s32) = COPY $vgpr0\n%s:sgpr(s32) = G_ADD %v, %v\n%r:vgpr(s32) = COPY %s"), "0 0 0 0");
    let mask = "%v:vgpr(s32) = COPY $vgpr0\n%b:vgpr(s1) = G_TRUNC %v\n%m:vcc(s1) = COPY %b";
    assert_eq!(four(&format!("{mask}\n%r:vgpr(s32) = G_SELECT %m, %c3, %c4")), "4 3 4 3");
    let ballot = "%r:vgpr(s32) = G_INTRINSIC_CONVERGENT intrinsic(@llvm.amdgcn.ballot), %m";
    assert_eq!(four(&format!("{mask}\n{ballot}")), "a a a a");
}

#[test]
fn an_if_means_the_same_before_and_after_the_legalizer() {
    let diamond = |branch: &str| {
        four(&format!(
            "{LOW}\n{branch}\nbb.1:\n%x:_(s32) = G_ADD %t, %c4\nG_BR %bb.2\nbb.2:\n%r:_(s32) = G_PHI %c1, %bb.0, %x, %bb.1
             G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.amdgcn.end.cf), %saved"
        ))
    };
    let call = "%go:_(s1), %saved:_(s32) = G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.amdgcn.if), %low";
    assert_eq!(diamond(&format!("{call}\nG_BRCOND %go, %bb.1\nG_BR %bb.2")), "4 5 1 1");
    let negated = "%true:_(s1) = G_CONSTANT i1 true\n%skip:_(s1) = G_XOR %go, %true";
    assert_eq!(diamond(&format!("{call}\n{negated}\nG_BRCOND %skip, %bb.2\nG_BR %bb.1")), "4 5 1 1");
    assert_eq!(diamond(&format!("%saved:sreg_32(s32) = SI_IF %low, %bb.2, {FLOW}\nG_BR %bb.1")), "4 5 1 1");
}

#[test]
fn each_thread_keeps_the_value_with_which_it_left_a_loop() {
    let body =
        "G_BR %bb.1\nbb.1:\n%gone:_(s32) = G_PHI %c0, %bb.0, %more, %bb.1\n%i:_(s32) = G_PHI %c0, %bb.0, %next, %bb.1
        %next:_(s32) = G_ADD %i, %c2\n%leave:_(s1) = G_ICMP intpred(ugt), %next, %t
        %more:_(s32) = G_INTRINSIC intrinsic(@llvm.amdgcn.if.break), %leave, %gone
        %done:_(s1) = G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.amdgcn.loop), %more\nG_BRCOND %done, %bb.2\nG_BR %bb.1
        bb.2:\n%all:_(s32) = G_PHI %more, %bb.1\n%r:_(s32) = G_PHI %next, %bb.1
        G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.amdgcn.end.cf), %all";
    assert_eq!(four(body), "2 2 4 4");
}

#[test]
fn threads_take_turns_at_an_atomic_operation() {
    let swap = "%p:_(p1) = G_CONSTANT i64 256\n%first:_(s32) = G_CONSTANT i32 32769
        %old:_(s32), %won:_(s1) = G_ATOMIC_CMPXCHG_WITH_SUCCESS %p, %first, %c3 :: (load store monotonic monotonic (s32), addrspace 1)
        %r:_(s32) = G_SELECT %won, %c1, %old";
    assert_eq!(four(swap), "1 3 3 3");
}

#[test]
fn what_feeds_a_strict_wwm_runs_in_the_whole_wave() {
    let body = "%all:_(s32) = G_INTRINSIC_CONVERGENT intrinsic(@llvm.amdgcn.set.inactive), %t, %c4
        %right:_(s32) = G_INTRINSIC_CONVERGENT intrinsic(@llvm.amdgcn.update.dpp), %c0, %all, 257, 15, 15, 0
        %r:_(s32) = G_INTRINSIC_CONVERGENT intrinsic(@llvm.amdgcn.strict.wwm), %right";
    assert_eq!(four(body), "1 2 3 4");
}

#[test]
fn what_cannot_run_says_why() {
    assert_eq!(four("%r:_(s32) = G_UDIV %c1, %t"), "Fault in Some(0): the program divides by zero");
    let divergent = four(&format!("{LOW}\nG_BRCOND %low, %bb.1\nbb.1:\n%r:_(s32) = COPY %t"));
    assert_eq!(divergent, "Fault in Some(2): this scalar branch goes another way than for thread 0");
    let unknown = four("%r:_(s32) = G_INTRINSIC intrinsic(@llvm.amdgcn.interp.mov), 0, 0, 0, %t");
    assert!(
        unknown.starts_with("Unsupported") && unknown.ends_with("cannot execute llvm.amdgcn.interp.mov"),
        "{unknown}"
    );
}

#[test]
fn a_widening_product_reads_only_the_low_dwords() {
    let high_dword = |opcode| {
        four(&format!(
            "%a:_(s64) = G_CONSTANT i64 8589934591\n%b:_(s64) = G_ZEXT %t\n%p:_(s64) = {opcode} %a, %b
             %l:_(s32), %r:_(s32) = G_UNMERGE_VALUES %p"
        ))
    };
    assert_eq!(high_dword("G_AMDGPU_S_MUL_U64_U32"), "0 0 1 2");
    assert_eq!(high_dword("G_AMDGPU_S_MUL_I64_I32"), "0 ffffffff ffffffff ffffffff");
}
