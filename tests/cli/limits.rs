//! Absurd input and failing output, for every command.

use std::io;
use std::process::{Command, Output, Stdio};

use crate::common::{GAIN, TempFile, document, mirlane};

const COMMANDS: [&[&str]; 6] = [&["opt"], &["check"], &["lanes"], &["asm"], &["run"], &["llc", "-run-pass=none"]];

fn statuses(text: &str) -> [i32; 6] {
    COMMANDS.map(|command| mirlane([command, &["-"]].concat(), text).status)
}

#[test]
fn huge_names_cost_nothing() {
    let body = "bb.4000000000:\n  %4000000000:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
      $vgpr0 = COPY %4000000000\n  SI_RETURN implicit $vgpr0";
    assert_eq!(statuses(&document("f", body)), [0; 6]);
    assert_eq!(statuses(&document("f", &body.replace("4000000000", "40000000000"))), [2; 6]);
}

#[test]
fn no_bracket_is_followed_by_recursion() {
    for bracket in ["(", "[", "{", "<"] {
        let body = format!("bb.0:\n  S_ENDPGM 0 :: (load {}", bracket.repeat(100_000));
        assert_eq!(statuses(&document("f", &body)), [2; 6], "{bracket}");
    }
    let state = format!("{{\"threads\": {}", "[".repeat(100_000));
    mirlane(["run", GAIN, "--state", "-"], &state).exits(2);
}

/// Each command on a sample, with its results sent to `stdout`.
fn printing_to(stdout: impl Fn() -> Stdio) -> impl Iterator<Item = (&'static str, Output)> {
    let commands: [&[&str]; 9] = [
        &["--help"],
        &["--version"],
        &["llc", "--help"],
        &["opt"],
        &["check", "--format=json"],
        &["lanes"],
        &["asm"],
        &["run", "--arg=zeros:8", "--arg=zeros:8", "--trace"],
        &["equiv", "--runs=1", GAIN],
    ];
    commands.into_iter().map(move |args| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mirlane"));
        command.args(args).arg(GAIN);
        (args[0], command.stdout(stdout()).output().unwrap())
    })
}

#[test]
fn a_closed_pipe_ends_quietly() {
    for (command, output) in printing_to(|| io::pipe().unwrap().1.into()) {
        assert!(output.status.success() && output.stderr.is_empty(), "{command}: {output:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_clear_error() {
    for (command, output) in printing_to(|| std::fs::File::create("/dev/full").unwrap().into()) {
        let says_so = String::from_utf8_lossy(&output.stderr).contains("cannot write");
        assert!(output.status.code() == Some(2) && says_so, "{command}: {output:?}");
    }
}

#[test]
#[cfg(unix)]
fn a_write_that_fails_halfway_leaves_the_old_file_whole() {
    let out = TempFile::holding("earlier result");
    let script = r#"trap '' XFSZ; ulimit -f 1; exec "$0" opt mir-samples/uniform-copysign.mir -o "$1""#;
    crate::common::program("sh", ["-c", script, env!("CARGO_BIN_EXE_mirlane"), &out.path], "")
        .says("cannot write")
        .exits(2);
    assert_eq!(out.text(), "earlier result");
}

#[test]
fn check_says_when_it_gives_up_on_flags() {
    let block = |n| {
        format!(
            "bb.{n}:\n  undef %{n}.sub0:vreg_64 = COPY $vgpr0\n  S_NOP 0, implicit %{n}\n  dead %{n}.sub1 = COPY $vgpr0\n"
        )
    };
    let check = |blocks| mirlane(["check", "-"], &document("f", &String::from_iter((0..blocks).map(block))));
    check(100).exits(0);
    assert!(check(2500).exits(3).contains("too many flags"));
}
