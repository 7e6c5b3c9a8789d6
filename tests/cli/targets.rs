//! How the chip and the release of LLVM are chosen, and what follows from them.

use std::fs;

use crate::common::{GAIN, TempFile, document, mirlane};

fn dump(body: &str) -> String {
    format!("# Machine code for function f: NoPHIs\n\nbb.0:\n{body}\n\n# End machine code for function f.\n")
}

#[test]
fn a_dump_is_taken_for_the_first_chip_that_has_all_of_its_code() {
    let cases = [
        ("S_WAITCNT 64519", "gfx1100"),
        ("S_WAIT_KMCNT 0", "gfx1201"),
        ("%0:sreg_32 = COPY $ttmp9", "gfx1201"),
        ("%0:vreg_64_align2 = IMPLICIT_DEF", "gfx942"),
        ("$agpr0 = IMPLICIT_DEF\n$vgpr0 = V_BITOP3_B32_e64 0, 0, 0, 0, implicit $exec", "gfx950"),
        ("$agpr0 = IMPLICIT_DEF\nBUFFER_INVL2 implicit $exec", "gfx90a"),
        ("$exec_lo = S_MOV_B32 -1\nS_WAITCNT 49279", "gfx1030"),
    ];
    for (body, chip) in cases {
        mirlane(["opt", "--passes", "none", "-"], &dump(body)).says(&format!(" for {chip} (")).exits(0);
    }
}

/// LLVM 20 has a callee save `$sgpr40`, and later releases do not.
#[test]
fn each_release_has_its_own_calling_convention() {
    let returning = |code| document("f", &format!("bb.0:\n{code}\nS_SETPC_B64_return undef $sgpr30_sgpr31"));
    let (before, after) = (TempFile::holding(returning("")), returning("$sgpr40 = S_MOV_B32 1"));
    let status = |flags: &[&str], after: &str| mirlane([&["equiv", &before.path, "-"], flags].concat(), after).status;
    assert_eq!([&[][..], &["--llvm=21"], &["--llvm=20"]].map(|flags| status(flags, &after)), [0, 0, 1]);
    mirlane(["check", "--llvm=19", GAIN], "").says("--tables").exits(2);
}

#[test]
fn a_file_from_llc_shows_its_release_by_its_data_layout() {
    let refusal = |layout: &str| {
        let ir = format!("--- |\n  ; ModuleID = 'f'\n  target datalayout = \"{layout}-A5\"\n...\n");
        mirlane(["asm", "--mcpu=gfx942", "-"], &(ir + &document("f", "bb.0:\nS_ENDPGM 0")))
    };
    for (layout, release) in [("e-m:e-p8:128:128:128:48", 22), ("e-p8:128:128:128:48", 21), ("e-p8:128:128", 20)] {
        refusal(layout).says(&format!("gfx942 on LLVM {release}")).exits(3);
    }
}

#[test]
fn a_loaded_table_brings_opcodes_that_can_be_checked_but_not_run() {
    let text = fs::read_to_string("src/target/tables.txt").unwrap();
    let (isas, rows) = (text.split("21 Gfx11").next().unwrap(), &text[text.find("[chips]").unwrap()..]);
    let new = "V_FUTURE_B32 1 new v_future_b32\n[shapes]\nnew 1 4 1 | VALU | Vdst:=vgpr_32 Src0:=vgpr_32 | | exec\n";
    let tables = TempFile::holding(isas.to_owned() + &rows.replace("[shapes]\n", new));
    let code = |source| {
        document("f", &format!("bb.0:\n$vgpr0 = V_FUTURE_B32 {source}, implicit $exec\nSI_RETURN implicit $vgpr0"))
    };
    let status = |command, source| mirlane([command, "--tables", &tables.path, "-"], &code(source)).status;
    assert_eq!([status("check", "$vgpr1"), status("check", "$sgpr1"), status("run", "$vgpr1")], [0, 1, 3]);
    mirlane(["check", "-"], &code("$vgpr1")).exits(3);
    mirlane(["check", "--tables", GAIN, "-"], "").says("expected `mirlane tables 1`").exits(2);
}

#[test]
fn code_without_any_wait_may_be_final_where_llc_leaves_no_other_trace() {
    let code = dump("$sgpr2 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0\n$sgpr3 = S_MOV_B32 $sgpr2\nS_ENDPGM 0");
    let check = |flags: &[&str]| mirlane([&["check", "-"], flags].concat(), &code);
    assert!(check(&["--mcpu=gfx90a"]).exits(1).contains("`--stage"));
    check(&["--mcpu=gfx90a", "--stage=allocated"]).exits(0);
    check(&["--mcpu=gfx1201"]).exits(0);
}

#[test]
fn a_hazard_that_the_release_does_not_know_is_a_warning() {
    let body = "bb.0:
        S_WAIT_KMCNT 0
        $vgpr0 = V_MOV_B32_e32 $sgpr0, implicit $exec
        $sgpr0 = V_READFIRSTLANE_B32 $vgpr1, implicit $exec
        $vgpr0 = V_MOV_B32_e32 $sgpr0, implicit $exec
        S_ENDPGM 0";
    let check = |release| mirlane(["check", "--mcpu=gfx1200", release, "-"], &document("f", body));
    assert!(check("--llvm=20").exits(0).contains("unknown-to-release"));
    check("--llvm=21").exits(1);
}

/// Without a trap handler, a trap only ends the wave.
#[test]
fn mir_runs_on_the_triple_of_its_options_or_its_run_line() {
    let trap = document("f", "bb.0:\n%0:_(s32) = G_IMPLICIT_DEF\nG_TRAP\nS_ENDPGM 0");
    let for_pal = format!("# RUN: llc -mtriple=amdgcn--amdpal\n{trap}");
    let traps = |flags: &[&str], text: &str| mirlane([&["run", "-"], flags].concat(), text).status != 0;
    assert_eq!([traps(&[], &trap), traps(&["--mtriple=amdgcn--amdpal"], &trap)], [true, false]);
    assert_eq!([traps(&[], &for_pal), traps(&["--mtriple=amdgcn--amdhsa"], &for_pal)], [false, true]);
    let ir = "--- |\n  ; ModuleID = 'f'\n  define void @f() {\n    ret void\n  }\n...\n";
    assert!(!traps(&[], &format!("# RUN: llc -march=amdgcn\n{trap}")) && !traps(&[], &format!("{ir}{trap}")));
}
