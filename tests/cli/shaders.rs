//! Kills and wave modes: a shader means the same all through llc, and a wrong change to either is noticed.

use rayon::prelude::*;

use crate::common::{TempFile, mirlane, program};

const SHADERS: &str = "tests/cli/shaders.ll";

fn compiled(stop: &str) -> String {
    program("llc-22", ["-mcpu=gfx1100", stop, SHADERS, "-o", "-"], "").exits(0)
}

/// `module` with the first `old` in the function `name` replaced by `new`, or without its line if `new` is empty.
fn changed(module: &str, name: &str, old: &str, new: &str) -> String {
    let start = module.find(&format!("\nname:            {name}\n")).unwrap();
    let at = start + module[start..].find(old).unwrap();
    assert!(!module[start..at].contains("\n...\n"), "`{old}` is not in {name}");
    let line = module[..at].rfind('\n').unwrap()..at + module[at..].find('\n').unwrap();
    let mut changed = module.to_owned();
    changed.replace_range(if new.is_empty() { line } else { at..at + old.len() }, new);
    changed
}

#[test]
#[ignore = "needs llc-22"]
fn no_pass_is_blamed() {
    let report = mirlane(["blame", SHADERS, "--format=json"], "").json(3);
    for function in report["functions"].as_array().unwrap() {
        let unjudged = function["not_judged"].as_array().unwrap().iter().map(|entry| entry["passes"].to_string());
        // LLVM IR runs without helper threads, which these shaders make.
        let needs_helpers = ["demote", "demote_in_branch"].iter().any(|it| function["name"] == *it);
        let expected = needs_helpers.then_some(r#"["amdgpu-isel"]"#);
        assert_ne!(function["verdict"], "differs", "{function}");
        assert_eq!(Vec::from_iter(unjudged), Vec::from_iter(expected), "{function}");
    }
}

#[test]
#[ignore = "needs llc-22"]
fn helper_threads_stay_off_after_a_waterfall_loop() {
    let shader = "define amdgpu_ps float @f(<8 x i32> %divergent, <4 x i32> inreg %sampler) {
      %texel = call float @llvm.amdgcn.image.sample.1d.f32.f32(
        i32 1, float 0.5, <8 x i32> %divergent, <4 x i32> %sampler, i1 false, i32 0, i32 0)
      ret float %texel
    }";
    let flags = ["-mtriple=amdgcn-amd-amdpal", "-mcpu=gfx1100", "-stop-before=si-fix-sgpr-copies", "-o=-"];
    let assembly = mirlane(["asm", "--validate", "-"], &program("llc-22", flags, shader).exits(0)).exits(0);
    let last_write = assembly.lines().rfind(|line| line.contains(" exec_lo,")).unwrap();
    assert!(last_write.contains("s_and_b32"), "{assembly}");
}

#[test]
#[ignore = "needs llc-22"]
fn a_store_after_a_waterfall_loop_accuses_no_pass() {
    let shader = TempFile::holding(
        "define amdgpu_ps void @f(<8 x i32> %divergent, <4 x i32> inreg %sampler, float %u, ptr addrspace(1) %p) {
          %texel = call float @llvm.amdgcn.image.sample.1d.f32.f32(
            i32 1, float %u, <8 x i32> %divergent, <4 x i32> %sampler, i1 false, i32 0, i32 0)
          store float %texel, ptr addrspace(1) %p
          ret void
        }",
    );
    let report = mirlane(["blame", &shader.path, "--llc=llc-22"], "");
    assert_ne!(report.status, 1, "{}", report.stdout);
}

#[test]
#[ignore = "needs llc-22"]
fn a_wrong_change_is_not_agreed() {
    let (selected, finished) = (compiled("-stop-after=finalize-isel"), compiled("-stop-after=branch-relaxation"));
    let before = TempFile::holding(&selected);
    let changes = [
        (&selected, "kill", "SI_KILL_F32", ""),
        (&selected, "kill_in_branch", "SI_KILL_I1", ""),
        (&selected, "demote", "SI_DEMOTE_I1", ""),
        (&selected, "demote", "SI_DEMOTE_I1", "SI_KILL_I1_PSEUDO"),
        (&selected, "derivative", "= WQM", "= COPY"),
        (&selected, "strict_quads", "= STRICT_WQM", "= COPY"),
        (&selected, "whole_wave_in_branch", "= STRICT_WWM", "= STRICT_WQM"),
        (&selected, "merged_loads", "%9, 1, 0", "%9, 2, 0"),
        (&finished, "kill", "V_CMP_NLT_F32", "V_CMP_LT_F32"),
        (&finished, "kill_in_branch", "$exec_lo = S_AND_B32", ""),
        (&finished, "dependent_samples", "S_WQM_B32", ""),
        (&finished, "dependent_samples", "$exec_lo = S_AND_B32", ""),
        (&finished, "demote", "$sgpr13 = S_WQM_B32", "$sgpr13 = S_MOV_B32"),
        (&finished, "derivative", "S_WQM_B32", ""),
        (&finished, "interpolate", "S_WQM_B32", ""),
        (&finished, "strict_quads", "S_WQM_B32", ""),
        (&finished, "whole_wave_in_branch", "S_OR_SAVEEXEC_B32 -1", "S_OR_SAVEEXEC_B32 0"),
        (&finished, "threads_from_argument", "S_BFM_B32", ""),
    ];
    let is_missed = |&&(module, name, old, new): &&(&String, &str, &str, &str)| {
        let status = mirlane(["equiv", &before.path, "-", "--function", name], &changed(module, name, old, new)).status;
        // Where the difference passes through a made-up result, the verdict is inconclusive.
        !matches!(status, 1 | 3)
    };
    let missed: Vec<_> = changes.par_iter().filter(is_missed).map(|&(_, name, old, new)| (name, old, new)).collect();
    assert_eq!(missed, []);
}
