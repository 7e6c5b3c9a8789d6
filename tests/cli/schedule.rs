//! `mirlane asm`: the steps that reorder, merge and hoist code. Each case is also validated by execution.

use crate::common::{document, mirlane};

const ENTRY: &str = "bb.0:
  liveins: $vgpr0_vgpr1, $vgpr2_vgpr3, $vgpr4
  %p:vreg_64 = COPY $vgpr0_vgpr1
  %q:vreg_64 = COPY $vgpr2_vgpr3
  %i:vgpr_32 = COPY $vgpr4
  %lds:vgpr_32 = V_AND_B32_e64 %i, 1020, implicit $exec";

const GLOBAL_LOAD: &str = "0, implicit $exec :: (load (s32) from %ir.p, addrspace 1)";
const GLOBAL_STORE: &str = "0, implicit $exec :: (store (s32) into %ir.q, addrspace 1)";
const LDS_STORE: &str = "0, implicit $exec :: (store (s32), addrspace 3)";
const EXEC: &str = "implicit-def dead $exec, implicit-def dead $scc, implicit $exec";

/// The mnemonics that contain one of `words`, in the code for a function with this `body` and these `attributes` on `%p`.
fn compiled(attributes: &str, body: &str, words: &[&str]) -> String {
    let ir = format!(
        "--- |\n  define void @f(ptr addrspace(1) {attributes} %p, ptr addrspace(1) %q, i32 %i) {{\n    ret void\n  }}\n...\n"
    );
    let input = ir + &document("f", &format!("{ENTRY}\n  {body}\n  SI_RETURN"));
    let assembly = mirlane(["asm", "-", "--validate"], &input).exits(0);
    let mnemonics = assembly.lines().filter_map(|line| line.strip_prefix('\t')?.split(' ').next());
    Vec::from_iter(mnemonics.filter(|name| words.iter().any(|word| name.contains(word)))).join(" ")
}

#[test]
fn a_load_passes_a_store_only_if_they_cannot_overlap() {
    let copy = |at: u32| {
        format!(
            "%x{at}:vgpr_32 = GLOBAL_LOAD_DWORD %p, {at}, {GLOBAL_LOAD}\n  GLOBAL_STORE_DWORD %q, %x{at}, {at}, {GLOBAL_STORE}"
        )
    };
    let body = format!("{}\n  {}", copy(0), copy(16));
    let order =
        |attributes, body: &str| compiled(attributes, body, &["global_"]).replace("global_", "").replace("_b32", "");
    assert_eq!(order("", &body), "load store load store");
    assert_eq!(order("noalias", &body), "load load store store");
    assert_eq!(order("noalias", &body.replace("(store", "(volatile store")), "load store load store");
    assert_eq!(order("", &body.replace("%q", "%p").replace("%ir.q", "%ir.p")), "load load store store");
}

#[test]
fn neighbouring_accesses_are_merged() {
    let body = format!(
        "%a:vgpr_32 = GLOBAL_LOAD_DWORD %p, 4, {GLOBAL_LOAD}
  %b:vgpr_32 = GLOBAL_LOAD_DWORD %p, 0, {GLOBAL_LOAD}
  %c:vgpr_32 = GLOBAL_LOAD_DWORD %p, 8, {GLOBAL_LOAD}
  DS_WRITE_B32_gfx9 %lds, %a, 0, {LDS_STORE}
  GLOBAL_STORE_DWORD %q, %c, 0, {GLOBAL_STORE}
  DS_WRITE_B32_gfx9 %lds, %b, 2048, {LDS_STORE}
  GLOBAL_STORE_DWORD %q, %a, 4, {GLOBAL_STORE}"
    );
    assert_eq!(compiled("", &body, &["global_"]), "global_load_b96 global_store_b64");
    assert_eq!(compiled("", &body, &["ds_"]), "ds_store_2addr_stride64_b32");
}

#[test]
fn a_store_that_may_overlap_keeps_loads_apart() {
    let body = format!(
        "%a:vgpr_32 = GLOBAL_LOAD_DWORD %p, 0, {GLOBAL_LOAD}
  GLOBAL_STORE_DWORD %q, %a, 0, {GLOBAL_STORE}
  %b:vgpr_32 = GLOBAL_LOAD_DWORD %p, 4, {GLOBAL_LOAD}
  GLOBAL_STORE_DWORD %q, %b, 16, {GLOBAL_STORE}"
    );
    assert_eq!(compiled("", &body, &["global_load"]), "global_load_b32 global_load_b32");
    assert_eq!(compiled("noalias", &body, &["global_load"]), "global_load_b64");
}

#[test]
fn guarded_loads_overlap() {
    let guarded = |n: u32| {
        let (fork, load, join) = (2 * n, 2 * n + 1, 2 * n + 2);
        format!(
            "%c{n}:sreg_32 = V_CMP_LT_I32_e64 %i, {n}, implicit $exec
  %m{n}:sreg_32 = SI_IF %c{n}, %bb.{join}, {EXEC}
  S_BRANCH %bb.{load}
bb.{load}:
  %x{n}:vgpr_32 = GLOBAL_LOAD_DWORD %p, {}, {GLOBAL_LOAD}
bb.{join}:
  %y{n}:vgpr_32 = PHI %zero{n}, %bb.{fork}, %x{n}, %bb.{load}
  SI_END_CF %m{n}, {EXEC}
  GLOBAL_STORE_DWORD %q, %y{n}, {}, {GLOBAL_STORE}",
            16 * n,
            16 * n
        )
    };
    let step = |n| format!("%zero{n}:vgpr_32 = V_MOV_B32_e32 0, implicit $exec\n  {}", guarded(n));
    let body = [0, 1, 2].map(step).join("\n  ");
    let order = |attributes| compiled(attributes, &body, &["global_"]).replace("global_", "").replace("_b32", "");
    assert_eq!(order("noalias"), "load load load store store store");
    assert_eq!(order(""), "load store load store load store");
}

#[test]
fn what_a_loop_does_not_change_is_hoisted_unless_it_is_a_mask() {
    let body = format!(
        "%zero:sreg_32 = S_MOV_B32 0
bb.1:
  %n:sreg_32 = PHI %zero, %bb.0, %next, %bb.1
  %fixed:vgpr_32 = V_NOT_B32_e64 %i, implicit $exec
  %mask:sreg_32 = V_CMP_LT_I32_e64 %i, 9, implicit $exec
  %x:vgpr_32 = V_CNDMASK_B32_e64 0, %n, 0, %fixed, %mask, implicit $exec
  GLOBAL_STORE_DWORD %q, %x, 0, {GLOBAL_STORE}
  %next:sreg_32 = S_ADD_I32 %n, 1, implicit-def dead $scc
  S_CMP_LT_U32 %next, 3, implicit-def $scc
  S_CBRANCH_SCC1 %bb.1, implicit $scc
bb.2:"
    );
    let input = document("f", &format!("{ENTRY}\n  {}\n  SI_RETURN", body.replace(" into %ir.q", "")));
    let assembly = mirlane(["asm", "-", "--validate"], &input).exits(0);
    let (before, within) = assembly.split_once(".LBB0_1:").unwrap();
    assert!(before.contains("v_not_b32") && within.contains("v_cmp_"), "{assembly}");
}

#[test]
fn an_index_is_scaled_and_added_in_one_instruction() {
    for (high, expected) in [("V_ASHRREV_I32_e64 31, %k", "v_mad_i64_i32"), ("V_MOV_B32_e32 0", "v_mad_u64_u32")] {
        let body = format!(
            "%k:vgpr_32 = V_BFE_I32_e64 %i, 0, 5, implicit $exec
  %high:vgpr_32 = {high}, implicit $exec
  %wide:vreg_64 = REG_SEQUENCE %k, %subreg.sub0, %high, %subreg.sub1
  %offset:vreg_64 = V_LSHLREV_B64_e64 3, %wide, implicit $exec
  %sum:vreg_64 = V_ADD_U64_PSEUDO %p, %offset, implicit-def dead $vcc, implicit $exec
  GLOBAL_STORE_DWORDX2 %q, %sum, 0, 0, implicit $exec :: (store (s64), addrspace 1)"
        );
        assert_eq!(compiled("", &body, &["_mad_", "_add_", "_lshl"]), expected);
    }
}

/// Loads `count` values, and stores each of them `uses` times. All accesses are volatile, so they keep their order.
fn all_live(count: u32, uses: u32) -> String {
    let access = |kind| format!("0, implicit $exec :: (volatile {kind} (s32), addrspace 1)");
    let loads = (0..count).map(|n| format!("%x{n}:vgpr_32 = GLOBAL_LOAD_DWORD %p, {}, {}", 4 * n, access("load")));
    let stores =
        (0..count * uses).map(|n| format!("GLOBAL_STORE_DWORD %p, %x{}, {}, {}", n / uses, 4 * n, access("store")));
    document("f", &format!("{ENTRY}\n  {}\n  SI_RETURN", Vec::from_iter(loads.chain(stores)).join("\n  ")))
}

#[test]
fn uses_that_lie_together_share_one_reload() {
    let assembly = mirlane(["asm", "-", "--validate", "--max-vgprs=12"], &all_live(16, 3)).exits(0);
    let [stores, loads] = ["scratch_store", "scratch_load"].map(|name| assembly.matches(name).count());
    assert!(stores > 0 && loads == stores, "{assembly}");
}

#[test]
fn statistics_say_what_limits_occupancy() {
    mirlane(["asm", "-", "--stats"], &all_live(8, 1)).says("occupancy 16\n").exits(0);
    mirlane(["asm", "-", "--stats"], &all_live(100, 1)).says("limited by VGPRs").exits(0);
}

#[test]
fn loads_are_not_hoisted_at_the_cost_of_occupancy() {
    let step = |n: u32| {
        let next = n + 1;
        format!(
            "%x{n}:vgpr_32 = GLOBAL_LOAD_DWORD %p, {}, 0, implicit $exec :: (load (s32), addrspace 1)
  %s{next}:vgpr_32 = V_ADD_U32_e64 %s{n}, %x{n}, 0, implicit $exec",
            8 * n
        )
    };
    let steps = Vec::from_iter((0..200).map(step)).join("\n  ");
    let body = format!(
        "{ENTRY}\n  %s0:vgpr_32 = COPY %i\n  {steps}\n  GLOBAL_STORE_DWORD %q, %s200, 0, 0, implicit $exec\n  S_ENDPGM 0"
    );
    let assembly = mirlane(["asm", "-", "--stats"], &document("f", &body)).says("occupancy 16\n").exits(0);
    let before_first_sum = assembly.split("v_add_nc_u32").next().unwrap();
    assert!(before_first_sum.matches("global_load").count() >= 32, "{assembly}");
}
