//! Running programs, and making their input. Tests and programs alike run in the project's root.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// The copysign kernel, as selected.
pub const GAIN: &str = "mir-samples/uniform-copysign.mir";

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

    #[track_caller]
    pub fn json(self, status: i32) -> Value {
        self.exits(status).parse().unwrap()
    }

    /// Standard error must hold `words`.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "`{words}` is not in:\n{}", self.stderr);
        self
    }
}

/// A file that is alone in a temporary folder.
pub struct TempFile {
    folder: TempDir,
    pub path: String,
}

impl TempFile {
    /// One that is yet to be written.
    pub fn named(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join(name).to_str().unwrap().to_owned(), folder }
    }

    pub fn holding(contents: impl AsRef<[u8]>) -> Self {
        let file = Self::named("file");
        fs::write(&file.path, contents).unwrap();
        file
    }

    /// Also asserts that nothing was left beside it.
    #[track_caller]
    pub fn text(&self) -> String {
        assert_eq!(fs::read_dir(&self.folder).unwrap().count(), 1);
        fs::read_to_string(&self.path).unwrap()
    }
}

/// Runs `mirlane` with `stdin` as its input.
pub fn mirlane(args: impl IntoIterator<Item = impl AsRef<OsStr>>, stdin: &str) -> Finished {
    program(env!("CARGO_BIN_EXE_mirlane"), args, stdin)
}

pub fn program(name: &str, args: impl IntoIterator<Item = impl AsRef<OsStr>>, stdin: &str) -> Finished {
    let mut command = Command::new(name);
    command.args(args);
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
