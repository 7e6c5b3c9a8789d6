//! Tests of what is observable besides final memory: ordered events, calls, traps and the calling conventions.

use super::*;

fn with_operand(instruction: &str, operand: &str) -> String {
    format!("{instruction} :: ({operand} (s32), addrspace 1)")
}

fn load(offset: u32, policy: u32, operand: &str) -> String {
    with_operand(&format!("%l{offset}:vgpr_32 = GLOBAL_LOAD_DWORD %p, {offset}, {policy}"), operand)
}

fn store(offset: u32, operand: &str) -> String {
    with_operand(&format!("GLOBAL_STORE_DWORD %p, %x, {offset}, 0"), operand)
}

#[track_caller]
fn is_refuted_with(before: &str, after: &str, words: &str) {
    let Verdict::Refuted(witness) = judge(before, after) else { panic!("{:?}", judge(before, after)) };
    assert!(witness.diagnostic().to_string().contains(words), "{}", witness.diagnostic());
}

#[test]
fn a_volatile_access_is_neither_dropped_nor_repeated() {
    let once = store(0, "volatile store");
    is_refuted_with(&load(0, 0, "volatile load"), "", "nothing stands for");
    is_refuted_with(&once, &format!("{once}\n{once}"), "has nothing that");
    agreed(&store(0, "store"), &once);
}

#[test]
fn an_atomic_keeps_its_ordering_its_scope_and_its_cache_policy() {
    let before = load(0, 1, r#"load syncscope("agent") acquire"#);
    is_refuted_with(&before, &before.replace("acquire", "monotonic"), "lacks acquire");
    is_refuted_with(&before, &before.replace("agent", "workgroup"), "lacks agent scope");
    is_refuted_with(&before, &before.replace("0, 1 ::", "0, 0 ::"), "lacks glc");
    agreed(&before, &before.replace("acquire", "seq_cst"));
    is_refuted_with("GLOBAL_ATOMIC_SWAP %p, %x, 0, 0", "GLOBAL_STORE_DWORD %p, %x, 0, 0", "GLOBAL_ATOMIC_SWAP");
}

#[test]
fn relaxed_atomics_may_change_places_and_volatile_accesses_may_not() {
    let both = |operand, [first, second]: [u32; 2]| format!("{}\n{}", store(first, operand), store(second, operand));
    agreed(&both("store monotonic", [0, 4]), &both("store monotonic", [4, 0]));
    is_refuted_with(&both("volatile store", [0, 4]), &both("volatile store", [4, 0]), "is due");
}

#[test]
fn a_plain_access_may_enter_a_critical_section_and_not_leave_it() {
    let (data, release) = (store(0, "store"), store(4, "store release"));
    agreed(&format!("{release}\n{data}"), &format!("{data}\n{release}"));
    is_refuted_with(&format!("{data}\n{release}"), &format!("{release}\n{data}"), "has moved across");

    let (data, acquire) = (load(8, 0, "load"), load(4, 0, "load acquire"));
    let using = |first: &str, second: &str| storing(&format!("{first}\n{second}\n%r:vgpr_32 = COPY %l8"));
    agreed(&using(&data, &acquire), &using(&acquire, &data));
    is_refuted_with(&using(&acquire, &data), &using(&data, &acquire), "has moved across");
}

#[test]
fn a_fence_stays_until_it_becomes_invalidations() {
    let with = |fence: &str| {
        let flag = "$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 1 :: (load monotonic (s32), addrspace 1)";
        let body =
            format!("{flag}\n{fence}\n$vgpr0 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 4, 0 :: (load (s32), addrspace 1)");
        callable("ptr addrspace(1) %p", &body).replace("    unreachable", "    fence acquire\n    unreachable")
    };
    let fence = with("ATOMIC_FENCE 4, 1");
    assert_eq!(verdict_on(&fence, &with("BUFFER_GL1_INV\nBUFFER_GL0_INV")), "agreed");
    assert_eq!(verdict_on(&fence, &with("BUFFER_GL0_INV")), "refuted");
    assert_eq!(verdict_on(&fence, &with("ATOMIC_FENCE 5, 1")), "refuted");
    assert_eq!(verdict_on(&fence, &with("ATOMIC_FENCE 6, 1")), "agreed");
}

#[test]
fn a_trap_must_stay() {
    let checked = |bound: i32| {
        let check = format!("S_CMP_LT_U32 %s, {bound}\nS_CBRANCH_SCC1 %bb.2, implicit $scc\nbb.1:\nS_TRAP 2\nbb.2:");
        storing(&format!("{check}\n%r:vgpr_32 = COPY %x"))
    };
    agreed(&checked(16), &checked(16));
    is_refuted_with(&checked(16), &checked(17), "BEFORE traps");
    is_refuted_with(&checked(17), &checked(16), "the program traps");
}

fn calling(preparation: &str) -> String {
    format!("{CALLEE}\n{preparation}\n$sgpr30_sgpr31 = SI_CALL %f, @g, csr_amdgpu, implicit $vgpr0")
}

#[test]
fn a_callee_finds_the_same_in_registers_on_the_stack_and_in_memory() {
    let passing = |register, offset| {
        calling(&format!("$vgpr0 = COPY {register}\nSCRATCH_STORE_DWORD_SADDR %x, $sgpr32, {offset}, 0"))
    };
    agreed(&passing("%x", 4), &passing("%x", 4));
    is_refuted_with(&passing("%x", 4), &passing("%s", 4), "at SI_CALL, `$vgpr0`");
    is_refuted_with(&passing("%x", 4), &passing("%x", 8), "the stack argument at offset 4");

    let (call, data) = (calling("$vgpr0 = COPY %x"), store(0, "store"));
    is_refuted_with(&format!("{data}\n{call}"), &format!("{call}\n{data}"), "has moved across");
}

#[test]
fn a_callee_reads_and_writes_the_objects_that_it_is_given() {
    let passing = |store: &str, reload: &str| {
        let call = calling(&format!("{store}\n$vgpr0 = V_MOV_B32_e32 %stack.0"));
        let body = format!("%x:vgpr_32 = COPY $vgpr0\n{call}\n$vgpr0 = {reload}");
        callable("i32 %x", &body).replace("body:", "stack:\n  - { id: 0, size: 4, alignment: 4 }\nbody:")
    };
    let (store, reload) = ("SCRATCH_STORE_DWORD_SADDR %x, %stack.0, 0, 0", "SCRATCH_LOAD_DWORD_SADDR %stack.0, 0, 0");
    assert_eq!(verdict_on(&passing(store, reload), &passing(store, reload)), "agreed");
    assert_eq!(verdict_on(&passing(store, reload), &passing("", reload)), "refuted");
    assert_eq!(verdict_on(&passing(store, reload), &passing(store, "COPY %x")), "refuted");
}

#[test]
fn a_callee_overwrites_the_stack_above_the_stack_pointer() {
    let saving = |bump: u32| {
        let save = format!(
            "SCRATCH_STORE_DWORD_SADDR %x, $sgpr32, 0, 0\n$sgpr32 = S_ADD_I32 $sgpr32, {bump}\n$vgpr0 = COPY %x"
        );
        let restore =
            format!("$sgpr32 = S_SUB_I32 $sgpr32, {bump}\n%r:vgpr_32 = SCRATCH_LOAD_DWORD_SADDR $sgpr32, 0, 0");
        storing(&format!("{}\n{restore}", calling(&save)))
    };
    agreed(&saving(16), &saving(32));
    is_refuted_with(&saving(16), &saving(0), "is 0x????????");
}

#[test]
fn the_float_mode_is_compared_at_calls_and_returns() {
    let (plain, upwards) = (storing("%r:vgpr_32 = COPY %x"), "S_ROUND_MODE 1");
    is_refuted_with(&plain, &format!("{plain}\n{upwards}"), "the float mode at the return");
    let call = calling("$vgpr0 = COPY %x");
    is_refuted_with(&call, &format!("{upwards}\n{call}\nS_ROUND_MODE 0"), "`$mode`");
}

fn finished(convention: &str, body: &str) -> String {
    callable("i32 %a", &format!("$vgpr0 = V_NOT_B32_e32 $vgpr0\n{body}"))
        .replace("define i32", &format!("define {convention} i32"))
        .replace("SI_RETURN", "S_SETPC_B64_return undef $sgpr30_sgpr31,")
}

#[test]
fn each_calling_convention_has_its_callee_saved_registers() {
    let verdict = |convention, body| verdict_on(&finished(convention, ""), &finished(convention, body));
    let [low, high] = ["$sgpr4 = S_MOV_B32 0", "$sgpr36 = S_MOV_B32 0"];
    assert_eq!([verdict("", low), verdict("", high)], ["agreed", "refuted"]);
    assert_eq!([verdict("amdgpu_gfx", low), verdict("amdgpu_gfx", high)], ["refuted", "agreed"]);
    let [frame_pointer, base_pointer] = ["$sgpr33 = S_MOV_B32 0", "$sgpr34 = S_MOV_B32 0"];
    assert_eq!([verdict("amdgpu_gfx", frame_pointer), verdict("amdgpu_gfx", base_pointer)], ["refuted", "agreed"]);
}

#[test]
fn a_reserved_register_that_inline_assembly_clobbers_need_not_be_restored() {
    let verdict = |reg, more| {
        let clobber = format!("INLINEASM &nop, 1, 12, implicit-def early-clobber {reg}");
        let before = finished("amdgpu_gfx", &clobber).replace("S_SETPC_B64_return undef $sgpr30_sgpr31,", "SI_RETURN");
        verdict_on(&before, &finished("amdgpu_gfx", &format!("{clobber}\n{more}")))
    };
    assert_eq!([verdict("$sgpr33", ""), verdict("$sgpr32", "")], ["agreed"; 2]);
    assert_eq!([verdict("$sgpr33", "$sgpr33 = S_MOV_B32 0"), verdict("$sgpr4", "")], ["refuted"; 2]);
}

#[test]
fn the_vgprs_of_inactive_threads_are_the_callers() {
    let verdict = |body| verdict_on(&finished("", ""), &finished("", body));
    assert_eq!(verdict("$vgpr1 = V_MOV_B32_e32 7"), "agreed");
    assert_eq!(verdict("$vgpr1 = V_WRITELANE_B32 7, 31, undef $vgpr1"), "refuted");
}

#[test]
fn a_whole_wave_function_runs_in_all_threads_and_returns_to_those_that_called() {
    let counting = |mask: &str| {
        let body =
            format!("%o:sreg_32 = SI_WHOLE_WAVE_FUNC_SETUP\n%n:sreg_32 = S_BCNT1_I32_B32 {mask}\n$vgpr0 = COPY %n");
        callable("i1 %active", &body)
            .replace("define i32", "define amdgpu_gfx_whole_wave i32")
            .replace("SI_RETURN", "SI_WHOLE_WAVE_FUNC_RETURN %o,")
    };
    assert_eq!(verdict_on(&counting("$exec_lo"), &counting("-1")), "agreed");
    assert_eq!(verdict_on(&counting("$exec_lo"), &counting("%o")), "refuted");
}

#[test]
fn a_chain_call_passes_on_its_exec() {
    let jumping = |jump: &str| {
        let text = callable("i32 inreg %exec", &format!("{CALLEE}\n$vgpr8 = V_MOV_B32_e32 1\n{jump}"));
        text.replace("define i32", "define amdgpu_cs_chain void").replace("SI_RETURN implicit $vgpr0", "")
    };
    let pseudo = jumping("SI_CS_CHAIN_TC_W32 %f, @g, 0, $sgpr0, amdgpu_allvgprs, implicit $vgpr8");
    let lowered = |exec| {
        jumping(&format!("$exec_lo = S_MOV_B32 {exec}\nSI_TCRETURN_CHAIN %f, @g, 0, amdgpu_allvgprs, implicit $vgpr8"))
    };
    assert_eq!([verdict_on(&pseudo, &lowered("$sgpr0")), verdict_on(&pseudo, &lowered("-1"))], ["agreed", "refuted"]);
}

#[test]
fn a_waterfall_loop_need_not_keep_the_coordinates_of_threads_that_have_had_their_turn() {
    let shader = |body: &str| {
        let start = "%half:sgpr_128 = COPY $sgpr0_sgpr1_sgpr2_sgpr3
                     %image:sgpr_256 = REG_SEQUENCE %half, %subreg.sub0_sub1_sub2_sub3, %half, %subreg.sub4_sub5_sub6_sub7
                     %u:vgpr_32 = COPY $vgpr0
                     %d:vgpr_32 = COPY $vgpr1\n$exec_lo = S_WQM_B32 $exec_lo, implicit-def $scc";
        callable("<4 x i32> inreg %half, float %u, i32 %d", &format!("{start}\n{body}\n$vgpr0 = COPY %r"))
            .replace("define i32", "define amdgpu_ps float")
            .replace("SI_RETURN implicit", "SI_RETURN_TO_EPILOG")
    };
    let sample = |from| {
        format!(
            "%s:sgpr_128 = REG_SEQUENCE {from}, %subreg.sub0, {from}, %subreg.sub1, {from}, %subreg.sub2, {from}, %subreg.sub3
             %r:vgpr_32 = IMAGE_SAMPLE_V1_V1_gfx11 %u, %image, %s, 1, 0, 0, 0, 0, 0, 0, 0, 0, implicit $exec"
        )
    };
    let looping = |[early, late]: [&str; 2]| {
        shader(&format!(
            "%all:sreg_32 = S_MOV_B32 $exec_lo\nbb.1:\n%first:sreg_32 = V_READFIRSTLANE_B32 %d, implicit $exec
             %same:sreg_32 = V_CMP_EQ_U32_e64 %first, %d, implicit $exec
             %left:sreg_32 = S_AND_SAVEEXEC_B32 %same, implicit-def $exec, implicit-def $scc, implicit $exec
             {early}\n{}\n{late}\n$exec_lo = S_XOR_B32_term $exec_lo, %left, implicit-def $scc
             S_CBRANCH_EXECNZ %bb.1, implicit $exec\nbb.2:\n$exec_lo = S_MOV_B32 %all",
            sample("%first")
        ))
    };
    let forget = "%u:vgpr_32 = IMPLICIT_DEF";
    for before in [shader(&sample("%d")), looping(["", ""])] {
        assert_eq!(verdict_on(&before, &looping(["", forget])), "agreed");
        assert!(!matches!(examine_texts(&before, &looping([forget, ""])).0, Verdict::Agreed));
    }
}

#[test]
fn a_shader_returns_by_falling_into_its_epilogue() {
    let shader = |value, ending: &str| {
        let text = callable("", &format!("$sgpr0 = S_MOV_B32 {value}")).replace("define i32", "define amdgpu_cs i32");
        text.replace("SI_RETURN implicit $vgpr0", ending)
    };
    let (returning, falling) = ("SI_RETURN_TO_EPILOG $sgpr0", "S_BRANCH %bb.1\n  bb.1:");
    assert_eq!(verdict_on(&shader(5, returning), &shader(5, falling)), "agreed");
    assert_eq!(verdict_on(&shader(5, returning), &shader(6, falling)), "refuted");
}

#[test]
fn an_observed_register_is_followed_through_allocation() {
    let observing = |register: &str, opcode| {
        let name = register.split(':').next().unwrap();
        parse_function(&format!("bb.0:\nliveins: $vgpr3\n{register} = {opcode} $vgpr3\nS_ENDPGM 0, implicit {name}"))
    };
    let verdict = |opcode| {
        validate(&observing("%0:vgpr_32", "V_NOT_B32_e32"), &observing("$vgpr0", opcode), &Options::without_proofs())
    };
    assert!(matches!((verdict("V_NOT_B32_e32"), verdict("V_MOV_B32_e32")), (Verdict::Agreed, Verdict::Refuted(_))));
}

#[test]
fn a_function_without_an_effect_agrees_only_with_another() {
    agreed("%r:vgpr_32 = V_NOT_B32_e32 %x", "");
    refuted("", &storing("%r:vgpr_32 = COPY %x"));
}

#[test]
fn a_load_without_a_meaning_is_not_agreed_to_cross_a_store() {
    let load = "%v:vgpr_32 = TBUFFER_LOAD_FORMAT_X_OFFSET $sgpr0_sgpr1_sgpr2_sgpr3, 0, 0, 22, 0, 0";
    let store = "BUFFER_STORE_DWORD_OFFSET $vgpr0, $sgpr0_sgpr1_sgpr2_sgpr3, 0, 0, 0, 0";
    let [before, after] = [[store, load], [load, store]]
        .map(|[first, second]| callable("<4 x i32> inreg %d, i32 %v", &format!("{first}\n{second}\n$vgpr0 = COPY %v")));
    assert_eq!(verdict_on(&before, &before), "agreed");
    assert!(matches!(examine_texts(&before, &after).0, Verdict::Inconclusive(_)));
}

#[test]
fn inline_assembly_keeps_the_globals_that_it_is_given() {
    let naming = |global| callable("i32 %v", &format!(r#"INLINEASM &"s_mov_b32 s9, $0", 1, 13, @{global}"#));
    assert_eq!(verdict_on(&naming("a"), &naming("a")), "agreed");
    assert!(!matches!(examine_texts(&naming("a"), &naming("b")).0, Verdict::Agreed));
}
