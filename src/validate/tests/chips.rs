//! What is compared on CDNA and RDNA4 and not on GFX11.

use super::*;

/// A function for `chip` that stores, does `between`, and then sets a flag. Its IR has a release fence.
fn publishing(chip: &str, between: &str) -> String {
    let store = |offset, ordering| {
        format!("GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, {offset}, 0 :: (store {ordering} (s32), addrspace 1)")
    };
    let body = format!("{}\n{between}\n{}", store(0, ""), store(4, "monotonic"));
    let text = callable("ptr addrspace(1) %p, i32 %x", &body);
    format!("# RUN: llc -mcpu={chip}\n{}", text.replace("    unreachable", "    fence release\n    unreachable"))
}

fn verdicts<const N: usize>(chip: &str, before: &str, afters: [&str; N]) -> [&'static str; N] {
    afters.map(|after| verdict_on(&publishing(chip, before), &publishing(chip, after)))
}

#[test]
fn a_release_fence_becomes_a_write_back_of_its_scope() {
    let fence = "ATOMIC_FENCE 5, 1";
    assert_eq!(verdicts("gfx942", fence, ["BUFFER_WBL2 17", "BUFFER_WBL2 16"]), ["agreed", "refuted"]);
    assert_eq!(verdicts("gfx1201", fence, ["GLOBAL_WB 24", "S_NOP 0"]), ["agreed", "refuted"]);
}

#[test]
fn a_scope_may_widen_and_not_narrow() {
    let load =
        |policy| format!("$vgpr3 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 8, {policy} :: (volatile load (s32), addrspace 1)");
    assert_eq!(verdicts("gfx1201", &load(16), [&load(24), &load(8)]), ["agreed", "refuted"]);
}

#[test]
fn a_split_barrier_keeps_both_its_halves_in_order() {
    let (signal, wait) = ("S_BARRIER_SIGNAL_IMM -1", "S_BARRIER_WAIT -1");
    let (both, swapped) = (format!("{signal}\n{wait}"), format!("{wait}\n{signal}"));
    assert_eq!(verdicts("gfx1201", &both, [&both, signal, &swapped]), ["agreed", "refuted", "refuted"]);
}
