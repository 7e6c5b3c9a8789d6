//! Running programs, and finding the samples.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Standard output, once the exit status is as wanted.
    #[track_caller]
    pub fn exits(self, status: i32) -> String {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        self.stdout
    }
}

pub fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("mir-samples").join(name)
}

/// Runs `mirlane` in the project's root, with `stdin` as its input.
pub fn mirlane(args: impl IntoIterator<Item = impl AsRef<OsStr>>, stdin: &str) -> Finished {
    program(env!("CARGO_BIN_EXE_mirlane"), args, stdin)
}

pub fn program(name: &str, args: impl IntoIterator<Item = impl AsRef<OsStr>>, stdin: &str) -> Finished {
    let mut command = Command::new(name);
    command.args(args).current_dir(env!("CARGO_MANIFEST_DIR"));
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap_or_else(|error| panic!("cannot run {name}: {error}"));
    let mut input = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        // A program may exit without reading its input.
        scope.spawn(move || _ = input.write_all(stdin.as_bytes()));
        child.wait_with_output().unwrap()
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Finished {
        status: output.status.code().expect("no signal"),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

/// A MIR document for the function `name`, from the lines of its body.
pub fn document(name: &str, body: &str) -> String {
    let lines: String = body.lines().map(|line| format!("  {line}\n")).collect();
    format!("---\nname: {name}\ntracksRegLiveness: true\nbody: |\n{lines}...\n")
}
