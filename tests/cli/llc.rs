//! `mirlane llc`, and the finish of the command line as a whole.

use crate::common::{Finished, TempFile, document, mirlane, program};

const BODY: &str = "\
bb.5:
  %20:vgpr_32 = IMPLICIT_DEF
  %10:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
  %30:vreg_64 = REG_SEQUENCE %10, %subreg.sub0, %20, %subreg.sub1
  V_CMP_EQ_U32_e32 0, %30.sub0, implicit-def $vcc, implicit $exec
  S_CBRANCH_VCCZ %bb.1, implicit $vcc

bb.3:
  successors: %bb.1(3), %bb.3(1)
  INLINEASM &\"\", 1, 1245193, %30.sub1, 12, implicit-def early-clobber $vgpr7
  S_CBRANCH_EXECNZ %bb.3, implicit $exec

bb.1:
  S_ENDPGM 0";

fn llc(flags: &str) -> Finished {
    mirlane(["llc"].into_iter().chain(flags.split(' ')), &document("f", BODY))
}

#[test]
fn prints_as_llc_does() {
    let flags = "-mtriple=amdgcn -mcpu=gfx1100 -run-pass=detect-dead-lanes -o -";
    let body = |flags: &str| llc(flags).exits(0).split_once("body:").unwrap().1.replace("  \n", "··\n");
    insta::assert_snapshot!(body(flags) + &body(&format!("{flags} -simplify-mir")));
}

#[test]
fn flags_take_one_dash_or_two_and_a_space_or_an_equals_sign() {
    let wanted = llc("-mcpu=gfx1100 -mattr=-real-true16,+wavefrontsize64 -run-pass=detect-dead-lanes").exits(0);
    assert!(wanted.contains("implicit $vcc\n") && wanted.contains("undef %2.sub1"));
    for flags in [
        "--mcpu gfx1100 -mattr -real-true16 --mattr=+wavefrontsize64 -run-pass detect-dead-lanes -o - -",
        "-O0 -x mir -verify-machineinstrs -passes=detect-dead-lanes --global-isel=0 -simplify-mir=0 --o=-",
        "--O2 -march=amdgcn -x=mir -run-pass=none -run-pass=detect-dead-lanes -verify-machineinstrs -",
    ] {
        assert_eq!(llc(flags).exits(0), wanted, "{flags}");
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    for (flags, name) in [
        ("-run-pass=none -start-before=greedy", "`-start-before`"),
        ("-run-pass=none,machine-cse", "`machine-cse`"),
        ("-run-pass=none -x ir", "'ir'"),
        ("-mcpu=gfx1100", "--run-pass"),
    ] {
        assert_eq!(llc(flags).says(name).exits(2), "");
    }
}

#[test]
#[cfg(unix)]
fn a_name_that_ends_in_llc_needs_no_command() {
    let link = TempFile::named("mirlane-llc");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_mirlane"), &link.path).unwrap();
    let linked = program(&link.path, ["-run-pass=none"], &document("f", BODY));
    assert_eq!(linked.exits(0), llc("-run-pass=none").exits(0));
}

#[test]
fn every_command_has_an_example_and_completes() {
    let help = mirlane(["--help"], "").exits(0);
    let listed = help.split_once("Commands:\n").unwrap().1.lines().map_while(|line| line.split_whitespace().next());
    let script = mirlane(["completions", "bash"], "").exits(0);
    for command in listed.filter(|&command| command != "help") {
        assert!(mirlane([command, "--help"], "").exits(0).contains("Example"), "{command}");
        assert!(script.contains(&format!("mirlane,{command})")), "{command}");
    }
    assert_eq!(mirlane(["--version"], "").exits(0), format!("mirlane {}\n", env!("CARGO_PKG_VERSION")));
}
