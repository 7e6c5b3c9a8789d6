//! `mirlane asm` on what llc selects for shaders and for the systems other than HSA. LLVM assembles each result.

use crate::common::{mirlane, program};

const SHADERS: &str = include_str!("systems.ll");

fn select(triple: &str, features: &str, ir: &str) -> String {
    let flags = [
        &format!("-mtriple={triple}"),
        "-mcpu=gfx1150",
        &format!("-mattr={features}"),
        "-stop-before=si-fix-sgpr-copies",
        "-o",
        "-",
    ];
    program("llc-22", flags, ir).exits(0)
}

#[test]
#[ignore = "needs LLVM 22"]
fn each_system_gets_its_own_directives() {
    let systems = [
        ("amdgcn-amd-amdpal", ".amdgpu_pal_metadata"),
        ("amdgcn-mesa-mesa3d", ".amd_kernel_code_t"),
        ("amdgcn", ".AMDGPU.config"),
    ];
    for (triple, directive) in systems {
        for features in ["+real-true16", "+real-true16,+wavefrontsize64"] {
            let flags = [&format!("--mtriple={triple}"), "--mcpu=gfx1150", &format!("--mattr={features}")];
            let assembly = mirlane([&["asm", "-"], &flags[..]].concat(), &select(triple, features, SHADERS)).exits(0);
            assert!(assembly.contains(directive) && !assembly.contains("amdhsa"), "{assembly}");
            for expected in
                ["image_sample", "s_wqm_b", "lds_param_load", "exp mrt0", "s_or_saveexec_b", "dpp8:", "s_setprio"]
            {
                assert!(assembly.contains(expected), "{expected} in {assembly}");
            }
            assert!(assembly.contains("v_add_nc_u32 v") && assembly.contains(", 42, v"), "{assembly}");
            let flags =
                [&format!("-triple={triple}"), "-mcpu=gfx1150", &format!("-mattr={features}"), "-filetype=null"];
            program("llvm-mc-22", flags, &assembly).exits(0);
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn wave_modes_kills_and_reductions_keep_their_meaning() {
    let selected = select("amdgcn-amd-amdpal", "+real-true16", SHADERS);
    for function in ["whole_wave", "kill", "reduce"] {
        mirlane(
            ["asm", "-", "--mcpu=gfx1150", "--mattr=+real-true16", "--validate", "--function", function],
            &selected,
        )
        .exits(0);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn line_information_is_kept() {
    let ir = r#"
        define amdgpu_kernel void @k(ptr addrspace(1) %p) !dbg !2 {
          store i32 1, ptr addrspace(1) %p, !dbg !3
          ret void
        }
        !llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!4}
        !0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
        !1 = !DIFile(filename: "k.hip", directory: "/src")
        !2 = distinct !DISubprogram(name: "k", file: !1, line: 3, unit: !0, spFlags: DISPFlagDefinition)
        !3 = !DILocation(line: 7, column: 5, scope: !2)
        !4 = !{i32 2, !"Debug Info Version", i32 3}"#;
    let assembly = mirlane(["asm", "-", "--mcpu=gfx1150"], &select("amdgcn-amd-amdhsa", "+real-true16", ir)).exits(0);
    assert!(assembly.contains(".file 1 \"/src/k.hip\"") && assembly.contains(".loc 1 7 5"), "{assembly}");
    program("llvm-mc-22", ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1150", "-filetype=null"], &assembly).exits(0);
}
