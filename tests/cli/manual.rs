//! The manual is true: its commands print what it shows, and its links lead somewhere.
//!
//! Each page's commands run in order, in an empty folder that has links to `docs` and `mir-samples`.
//!
//! - In a `console` block, a command follows `$ `, and its output follows the command. A line of `...` stands for any
//!   number of lines, and `...` within a line for any text. A command must succeed unless `echo $?` comes next.
//! - In an `sh` block, every line is a command that must succeed. Those that build or test the crate are skipped.

#![cfg(unix)]

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rayon::prelude::*;

struct Page {
    path: PathBuf,
    text: String,
}

struct Example {
    command: String,
    output: Vec<String>,
    status: i32,
}

fn pages() -> Vec<Page> {
    let docs = walkdir::WalkDir::new("docs").into_iter().map(|entry| entry.unwrap().into_path());
    let paths = docs.chain(["README.md".into()]).filter(|path| path.extension().is_some_and(|end| end == "md"));
    paths.map(|path| Page { text: fs::read_to_string(&path).unwrap(), path }).collect()
}

impl Page {
    /// The text outside code blocks.
    fn prose(&self) -> String {
        self.text.split("```").step_by(2).collect()
    }

    fn examples(&self) -> Vec<Example> {
        let mut examples: Vec<Example> = Vec::new();
        for block in self.text.split("```").skip(1).step_by(2) {
            let mut lines = block.lines();
            let Some(language @ ("console" | "sh")) = lines.next() else { continue };
            while let Some(line) = lines.next() {
                let Some(start) = (if language == "sh" { Some(line) } else { line.strip_prefix("$ ") }) else {
                    examples.last_mut().unwrap().output.push(line.to_owned());
                    continue;
                };
                if start == "echo $?" {
                    examples.last_mut().unwrap().status = lines.next().unwrap().parse().unwrap();
                    continue;
                }
                let mut command = start.replace("cargo run --", "mirlane");
                while command.ends_with(['|', '\\']) {
                    command = format!("{command}\n{}", lines.next().unwrap());
                }
                let output = if language == "sh" { vec!["...".to_owned()] } else { Vec::new() };
                examples.push(Example { command, output, status: 0 });
            }
        }
        examples.retain(|example| !example.command.contains("cargo "));
        examples
    }

    /// `blame` runs llc when it is given IR or llc's flags.
    fn needs_llvm(&self) -> bool {
        self.examples().iter().any(|example| ["-22", ".ll", " -- "].iter().any(|sign| example.command.contains(sign)))
    }

    /// Describes each command that does not do what the page shows.
    fn failures(&self) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        for name in ["docs", "mir-samples"] {
            symlink(fs::canonicalize(name).unwrap(), folder.path().join(name)).unwrap();
        }
        let binaries = Path::new(env!("CARGO_BIN_EXE_mirlane")).parent().unwrap();
        let path = format!("{}:{}", binaries.display(), env::var("PATH").unwrap());
        let mut failures = Vec::new();
        for Example { command, output, status } in self.examples() {
            let mut shell = Command::new("bash");
            shell.args(["-o", "pipefail", "-c", &format!("exec 2>&1\n{command}")]);
            let finished = shell.current_dir(&folder).env("PATH", &path).output().unwrap();
            let printed = String::from_utf8_lossy(&finished.stdout);
            if finished.status.code() != Some(status) || !lines_match(&output, &Vec::from_iter(printed.lines())) {
                failures.push(format!("{}: $ {command}\n{printed}({})\n", self.path.display(), finished.status));
            }
        }
        failures
    }
}

fn lines_match(shown: &[String], printed: &[&str]) -> bool {
    match shown {
        [] => printed.iter().all(|line| line.is_empty()),
        [gap, rest @ ..] if gap == "..." => (0..=printed.len()).any(|skip| lines_match(rest, &printed[skip..])),
        [line, rest @ ..] => {
            printed.first().is_some_and(|first| text_matches(&without_counts(line), &without_counts(first)))
                && lines_match(rest, &printed[1..])
        }
    }
}

fn text_matches(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once("...") else { return shown == printed };
    let Some(printed) = printed.strip_prefix(start) else { return false };
    (0..=printed.len()).any(|skip| printed.get(skip..).is_some_and(|printed| text_matches(rest, printed)))
}

/// Drops the numbers in `330 runs, 114432 bits matched`. Any tuning of the sampler changes them.
fn without_counts(line: &str) -> String {
    let line = line.trim_end();
    match line.split_once(" bits matched") {
        Some((counts, rest)) => counts.replace(|next: char| next.is_ascii_digit(), "") + rest,
        None => line.to_owned(),
    }
}

fn run_pages(needs_llvm: bool) {
    let mut pages = pages();
    pages.retain(|page| !page.examples().is_empty() && page.needs_llvm() == needs_llvm);
    assert!(pages.len() >= 3, "the examples were not found");
    let failures: Vec<_> = pages.par_iter().flat_map(Page::failures).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn commands_print_what_the_pages_show() {
    run_pages(false);
}

#[test]
#[ignore = "needs LLVM 22 and clang-22"]
fn commands_that_use_llvm_print_what_the_pages_show() {
    run_pages(true);
}

#[test]
fn only_dots_and_run_counts_excuse_a_difference() {
    let matches = |shown: &str, printed: &str| {
        lines_match(&Vec::from_iter(shown.lines().map(String::from)), &Vec::from_iter(printed.lines()))
    };
    assert!(
        matches("a\n...\nd ... f", "a\nb\nc\nd e f") && matches("3 runs, 8 bits matched", "4 runs, 9 bits matched")
    );
    assert!(!matches("a", "a\nb") && !matches("...\nb\na", "a\nb") && !matches("a ... c", "a b d"));
    assert!(!matches("8 bits matched; blocks 2/2", "8 bits matched; blocks 1/2"));
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    title.replace(|next: char| !next.is_alphanumeric() && !"-_".contains(next), "")
}

#[test]
fn relative_links_resolve() {
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages() {
        let prose = page.prose();
        let targets = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, fragment) = target.split_once('#').unwrap_or((target, ""));
            let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_heading = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == fragment);
            if !path.exists() || !fragment.is_empty() && !fs::read_to_string(&path).is_ok_and(has_heading) {
                broken.push(format!("{}: {target}", page.path.display()));
            }
            links += 1;
        }
    }
    assert!(links > 50 && broken.is_empty(), "{links} links, of which these are broken: {broken:#?}");
}
