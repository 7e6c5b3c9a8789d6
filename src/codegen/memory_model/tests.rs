use super::*;
use crate::codegen::assembly::assembly_of;
use crate::ir::InstRef;
use crate::source::Source;
use crate::syntax::{TargetOptions, parse, parse_function_for};

/// What `inst` becomes in a called function, after an LDS store.
fn compiled(flags: &str, inst: &str) -> String {
    let store = "DS_WRITE_B32_gfx9 $vgpr0, $vgpr0, 0, 0 :: (store (s32), addrspace 3)";
    let mut func = parse_function_for(flags, &format!("bb.0:\n{store}\n{inst}"));
    enforce(&mut func, &IrModule::of(&parse_function_for("", "")));
    waits::insert(&mut func);
    Vec::from_iter(func.all_insts().skip(2).map(assembly_of)).join("; ")
}

fn load(flags: &str, words: &str) -> String {
    let text =
        compiled(flags, &format!("$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0 :: ({words} (s32), addrspace 1)"));
    text.replace("global_load_b32 v2, v[0:1], off", "load")
}

#[test]
fn an_acquire_invalidates_the_caches_that_its_scope_spans() {
    assert_eq!(load("", "load acquire"), "load glc; s_waitcnt vmcnt(0); buffer_gl1_inv; buffer_gl0_inv");
    let workgroup = "load syncscope(\"workgroup\") acquire";
    assert_eq!(load("", workgroup), "load glc; s_waitcnt vmcnt(0); buffer_gl0_inv");
    assert_eq!(load("-mattr=+cumode", workgroup), "load; s_waitcnt vmcnt(0)");
    assert_eq!(load("", "load syncscope(\"wavefront\") acquire"), "load");
}

#[test]
fn a_release_completes_what_came_before() {
    let store = |words| {
        let text =
            compiled("", &format!("GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0 :: ({words} (s32), addrspace 1)"));
        text.replace("global_store_b32 v[0:1], v2, off", "store")
    };
    assert_eq!(store("store release"), "s_waitcnt lgkmcnt(0); s_waitcnt_vscnt null, 0; store");
    assert_eq!(store("store syncscope(\"agent-one-as\") release"), "s_waitcnt_vscnt null, 0; store");
    assert_eq!(store("store monotonic"), "store");
}

#[test]
fn volatile_and_streaming_accesses_set_the_cache_policy() {
    assert_eq!(load("", "volatile load"), "load glc dlc; s_waitcnt vmcnt(0)");
    assert_eq!(load("", "non-temporal load"), "load slc dlc");
    assert_eq!(load("", "load"), "load");
}

#[test]
fn a_fence_takes_its_scope_from_the_ir() {
    let text = "--- |\n  define void @f() {\n    fence syncscope(\"workgroup\") acquire\n    fence release\n  }\n...\n\
                ---\nname: f\nbody: |\n  bb.0:\n    ATOMIC_FENCE 4, 2\n";
    let source = Source::new("test.mir", text.to_owned()).unwrap();
    let before = parse(source, &TargetOptions::default()).module.functions.remove(0);
    let mut func = before.clone();
    enforce(&mut func, &IrModule::of(&before));
    let expected = [op::S_WAITCNT_soft, op::S_WAITCNT_VSCNT_soft, op::BUFFER_GL0_INV];
    assert_eq!(Vec::from_iter(func.all_insts().map(InstRef::opcode)), expected);
}

#[test]
fn a_fence_of_unknown_scope_is_a_system_fence() {
    let expected = "s_waitcnt lgkmcnt(0); s_waitcnt_vscnt null, 0; buffer_gl1_inv; buffer_gl0_inv";
    assert_eq!(compiled("", "ATOMIC_FENCE 6, 3"), expected);
    assert_eq!(compiled("", "ATOMIC_FENCE 6, 0"), "");
}
