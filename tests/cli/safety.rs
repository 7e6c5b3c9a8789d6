//! What no command may do: overwrite its input, leave things behind, or send control characters to a terminal.

use std::fs;

use crate::common::{GAIN, TempFile, document, mirlane};

#[test]
fn no_output_replaces_the_input_under_any_name() {
    let text = fs::read_to_string(GAIN).unwrap();
    let (file, link) = (TempFile::holding(&text), TempFile::named("link"));
    fs::hard_link(&file.path, &link.path).unwrap();
    let input = file.path.as_str();
    for output in [input, &input.replace("/file", "/./file"), &link.path] {
        for args in [
            &["lanes", input, "--html"][..],
            &["equiv", GAIN, input, "--witness"],
            &["asm", input, "-o"],
            &["blame", input, "--witness"],
            &["blame", input, "--reduce"],
            &["blame", input, "--save-log"],
        ] {
            mirlane([args, &[output]].concat(), "").says("would overwrite the input").exits(2);
        }
    }
    assert_eq!(file.text(), text);
}

#[test]
fn two_outputs_need_two_files() {
    let file = TempFile::named("out");
    mirlane(["blame", GAIN, "--witness", &file.path, "--save-log", &file.path], "")
        .says("what --witness writes")
        .exits(2);
}

#[test]
fn control_characters_in_names_paths_and_source_are_escaped() {
    let good = document(
        "a\x1b]0;b\x07\u{9b}",
        "bb.0:\n  $vgpr0 = V_MOV_B32_e32 1, implicit $exec\n  SI_RETURN implicit $vgpr0",
    );
    let bad = good.replace("V_MOV_B32_e32 1", "V_MOV_B32_e32 \x1b[2J\x08");
    for text in [good, bad] {
        let file = TempFile::named(if cfg!(unix) { "\x1b[31m\x07.mir" } else { "plain.mir" });
        fs::write(&file.path, &text).unwrap();
        let path = file.path.as_str();
        for args in [
            &["check", path][..],
            &["check", path, "--format=json"],
            &["lanes", path],
            &["run", path, "--trace"],
            &["run", path, "--function=\x1b[2J"],
            &["equiv", path, path],
            &["blame", path, "--llc=/no/such/\x07"],
            &["opt", path, "--\x07"],
        ] {
            let finished = mirlane(args, "");
            let shown = finished.stdout + &finished.stderr;
            assert!(!shown.is_empty() && !shown.contains(|next: char| next.is_control() && next != '\n'), "{shown:?}");
        }
    }
}

/// The stand-in for llc starts a child, as llvm-reduce does. Both hold a pipe open for as long as they live.
#[cfg(unix)]
#[test]
fn an_interrupted_blame_leaves_no_files_and_no_children() {
    use std::io::{BufRead, BufReader, Read};
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use rustix::process::{Pid, Signal, kill_process};

    let (pipe, llc) = (TempFile::named("pipe"), TempFile::named("llc"));
    let script = format!("#!/bin/sh\nexec 3>{}\n(sleep 60; echo survived >&3) &\necho started >&3\nwait\n", pipe.path);
    // A file that this process had open for writing could not be executed while another test starts a program.
    let set_up = ["-c", "mkfifo \"$0\" && cat >\"$1\" && chmod +x \"$1\"", &pipe.path, &llc.path];
    crate::common::program("sh", set_up, &script).exits(0);

    let temporary = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_mirlane"));
    let mut blame = command.args(["blame", GAIN, "--llc", &llc.path]).env("TMPDIR", temporary.path()).spawn().unwrap();
    let (mut from_llc, mut said) = (BufReader::new(fs::File::open(&pipe.path).unwrap()), String::new());
    from_llc.read_line(&mut said).unwrap();
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 1);

    kill_process(Pid::from_child(&blame), Signal::TERM).unwrap();
    assert_eq!(blame.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    from_llc.read_to_string(&mut said).unwrap();
    assert_eq!((said.as_str(), fs::read_dir(&temporary).unwrap().count()), ("started\n", 0));
}
