use crate::interp::{Cause, Executable, Program, RunSettings, Subject};
use crate::passes::Pass;
use crate::passes::testing::{KERNEL, Kernel, Outcome};
use crate::validate::{Options, Verdict, validate};

const PLAIN: &str = ":: (load (s32), addrspace 1)";
const TEST: &str = "%zero = V_MOV_B32_e32 0 \n %take:sreg_32_xm0_xexec = V_CMP_LT_U32_e64 %tid, 5";

fn load(offset: i32) -> String {
    format!("%value = GLOBAL_LOAD_DWORD_SADDR %in, %own, {offset}, 0 {PLAIN}")
}

fn store(size: &str, offset: i32) -> String {
    format!("GLOBAL_STORE_{size}_SADDR %own, %tid, %in, {offset}, 0 :: (store (s8), addrspace 1)")
}

/// `arm` defines `%value`.
fn guarded(before: &str, arm: &str) -> String {
    format!(
        "{before} \n bb.7: \n {TEST} \n %rest:sreg_32 = SI_IF %take, %bb.9 \n bb.8: \n {arm}
         bb.9: \n %result = PHI %zero, %bb.7, %value, %bb.8 \n SI_END_CF %rest"
    )
}

fn run(before: &str, arm: &str) -> Outcome {
    KERNEL.run(Pass::SelectGuardedLoads, &guarded(before, arm))
}

fn is_removed(before: &str, arm: &str) -> bool {
    !run(before, arm).mir.contains("SI_IF %take")
}

#[test]
fn equiv_refutes_the_unsafe_version_as_a_fault() {
    run("", &load(0)).says("could fault").has(1, "SI_IF");
    let before = KERNEL.function(&guarded("", &load(0)));
    let after =
        KERNEL.function(&format!("{TEST} \n {} \n %result = V_CNDMASK_B32_e64 0, %zero, 0, %value, %take", load(0)));
    let Verdict::Refuted(witness) = validate(&before, &after, &Options::default()) else { panic!("not refuted") };
    assert!(witness.mismatch.is_none() && witness.thread >= Some(5), "{}", witness.diagnostic());
    let fault = |func| {
        let program = Program::decode(Subject::from(func)).unwrap();
        program.run(&witness.state, RunSettings::strict(1 << 16), None).halt.map(|halt| halt.cause)
    };
    assert_eq!([&before, &after].map(fault), [None, Some(Cause::Fault)]);
}

#[test]
fn earlier_accesses_must_cover_every_byte() {
    run(&store("DWORD", 4), &load(4)).says("on every path; 1 select against 5").has(0, "SI_IF").has(1, "V_CNDMASK");
    assert!(is_removed(&format!("{} \n {}", store("SHORT", 6), store("SHORT", 4)), &load(4)));
    assert!(!is_removed(&store("SHORT", 4), &load(4)));
    assert!(!is_removed(&store("DWORD", 4), &load(5)));
    assert!(!is_removed(&store("DWORD", 4), &load(3)));
}

#[test]
fn an_address_is_the_same_however_it_is_computed() {
    let arm = format!(
        "%again = V_LSHL_OR_B32_e64 %tid, 4, 4 \n %high = V_MOV_B32_e32 0
         %wide:vreg_64 = REG_SEQUENCE %again, %subreg.sub0, %high, %subreg.sub1
         %p:vreg_64 = V_ADD_U64_PSEUDO %in, %wide, implicit-def dead $vcc
         %value = GLOBAL_LOAD_DWORD %p, 4, 0 {PLAIN}"
    );
    assert!(is_removed(&store("DWORD", 8), &arm));
    assert!(!is_removed(&store("DWORD", 4), &arm));
}

#[test]
fn an_access_counts_only_if_each_thread_made_it() {
    let touch = store("DWORD", 0);
    let divergent = |first: &str, second: &str| {
        format!(
            "%c:sreg_32 = V_CMP_GT_U32_e64 %tid, 9 \n %1:sreg_32 = SI_IF %c, %bb.2 \n bb.1: \n {first}
             bb.2: \n %2:sreg_32 = SI_ELSE %1, %bb.4 \n bb.3: \n {second} \n bb.4: \n SI_END_CF %2"
        )
    };
    let uniform = |first: &str, second: &str| {
        format!(
            "%yes:sreg_32 = S_MOV_B32 -1 \n %no:sreg_32 = S_MOV_B32 0 \n S_CMP_EQ_U32 %n, 1 \n S_CBRANCH_SCC1 %bb.2
             bb.1: \n {first} \n bb.2: \n %skipped:sreg_32 = PHI %yes, %bb.0, %no, %bb.1
             $vcc_lo = S_ANDN2_B32 $exec_lo, %skipped \n S_CBRANCH_VCCNZ %bb.4 \n bb.3: \n {second} \n bb.4:"
        )
    };
    for arms in [&divergent as &dyn Fn(&str, &str) -> String, &uniform] {
        assert!(is_removed(&arms(&touch, &touch), &load(0)));
        assert!(!is_removed(&arms(&touch, ""), &load(0)));
        assert!(!is_removed(&arms("", &touch), &load(0)));
    }
}

#[test]
fn unknown_code_may_free_the_memory() {
    let (touch, unknown) = (store("DWORD", 0), "INLINEASM &\"\", 1");
    assert!(!is_removed(&format!("{touch} \n {unknown}"), &load(0)));
    assert!(is_removed(&format!("{unknown} \n {touch}"), &load(0)));
}

#[test]
fn a_dereferenceable_argument_must_reach_the_last_thread() {
    let run = |input, shape| Kernel { input, shape, ..KERNEL }.run(Pass::SelectGuardedLoads, &guarded("", &load(0)));
    run("dereferenceable(1588)", Some([100, 1, 1])).says("within the 1588 bytes of the argument `%in`");
    run("dereferenceable(1587)", Some([100, 1, 1])).says("could fault");
    run("dereferenceable(1588)", None).says("could fault");
    run("dereferenceable_or_null(1588)", Some([100, 1, 1])).says("could fault");
}

#[test]
fn an_arm_that_does_more_than_a_plain_load_stays() {
    let touch = store("DWORD", 0);
    for kind in ["volatile load", "load monotonic"] {
        run(&touch, &load(0).replace("(load", &format!("({kind}"))).says("volatile or atomic");
    }
    run(&touch, &format!("{} \n {touch}", load(0))).says("also covers GLOBAL_STORE");
    let ballot = "%m:sreg_32 = V_CMP_EQ_U32_e64 %tid, %tid \n %count:sreg_32 = S_BCNT1_I32_B32 %m";
    run(&touch, &format!("{ballot} \n {}", load(0))).says("also covers V_CMP");
}

#[test]
fn a_join_that_reads_the_narrowed_exec_stays() {
    let body = guarded(&store("DWORD", 0), &load(0)).replace(
        "SI_END_CF %rest",
        "%inside:sreg_32 = COPY $exec_lo \n SI_END_CF %rest \n %seen = COPY %inside
         GLOBAL_STORE_DWORD_SADDR %own, %seen, %out, 4, 0 :: (store (s32), addrspace 1)",
    );
    KERNEL.run(Pass::SelectGuardedLoads, &body).has(1, "SI_IF");
}

#[test]
fn an_else_arm_goes_too() {
    let body = format!(
        "{} \n {TEST} \n %none = IMPLICIT_DEF \n %1:sreg_32 = SI_IF %take, %bb.2
         bb.1: \n %other = V_MUL_LO_U32_e64 %tid, %n
         bb.2: \n %first = PHI %none, %bb.0, %other, %bb.1 \n %2:sreg_32 = SI_ELSE %1, %bb.4
         bb.3: \n {} \n bb.4: \n %result = PHI %first, %bb.2, %value, %bb.3 \n SI_END_CF %2",
        store("DWORD", 0),
        load(0)
    );
    KERNEL.run(Pass::SelectGuardedLoads, &body).has(0, "SI_").has(1, "V_CNDMASK_B32_e64 0, %value, 0, %first");
}
