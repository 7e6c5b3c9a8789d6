//! Reads the flags that a lit test gives llc in its `RUN:` lines. Nothing else in those lines is run.

use rustc_hash::FxHashSet;

use super::program::is_flag_among;
use super::retarget;
use crate::syntax::run_line_flag;

/// Commands after this many are ignored, but for one that says so.
const MAX_COMMANDS: usize = 256;

/// These choose what llc prints or writes, which is for `blame` to choose.
const DROPPED: &[&str] = &[
    "debug",
    "filetype",
    "filter-",
    "info-output-file",
    "ir-dump-directory",
    "pass-remarks",
    "print-",
    "save-stats",
    "show-mc-",
    "simplify-mir",
    "split-dwarf-",
    "stats",
    "time-",
    "verify-",
];

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct RunLine {
    /// Counted from 1.
    pub line: usize,
    /// The flags, each as one word, or why the command cannot be followed.
    pub flags: Result<Vec<String>, &'static str>,
    /// The value of `-mcpu`, unless that is missing or comes from one of lit's substitutions.
    chip: Option<String>,
}

impl RunLine {
    /// Whether this line of the test `text` may compile for `chip`. One that cannot be followed and names no chip may,
    /// since its input is not known.
    pub fn may_be_for(&self, chip: &str, text: &str) -> bool {
        match &self.chip {
            Some(own) => own == chip,
            None => self.flags.is_err() || retarget::named_chips(text).any(|named| named == chip),
        }
    }
}

/// Each call of llc in the RUN lines of `text`, unless an earlier one has the same flags.
pub(crate) fn run_lines(text: &str) -> Vec<RunLine> {
    let commands = text.lines().zip(1..).filter_map(|(text, line)| Some((text.split_once("RUN:")?.1.trim(), line)));
    let (mut commands, mut found, mut seen) = (commands.peekable(), Vec::new(), FxHashSet::default());
    let mut unfinished: Option<(String, usize)> = None;
    while let Some((text, line)) = commands.next() {
        let (mut command, line) = unfinished.take().unwrap_or((String::new(), line));
        command.extend([" ", text.trim_end_matches('\\')]);
        if text.ends_with('\\') && commands.peek().is_some() {
            unfinished = Some((command, line));
            continue;
        }
        for call in calls_of_llc(&command, line) {
            if found.len() == MAX_COMMANDS {
                found.push(RunLine { line, flags: Err("the file has too many RUN lines"), chip: None });
                return found;
            }
            if call.flags.as_ref().ok().is_none_or(|flags| seen.insert(flags.clone())) {
                found.push(call);
            }
        }
    }
    found
}

fn calls_of_llc(command: &str, line: usize) -> impl Iterator<Item = RunLine> {
    let is_llc = |word: &str| word == "llc" || word.starts_with("llc-") || word.ends_with("/llc");
    // A command that the test defines with `DEFINE:` may stand for llc.
    let names_llc = move |stage: &str| {
        stage.trim_start().starts_with("%{") || stage.split_whitespace().any(|it| is_llc(it) || it.starts_with("%llc"))
    };
    let pipelines = command.split(';').flat_map(|list| list.split("&&")).flat_map(|list| list.split("||"));
    let stages = pipelines.flat_map(|pipeline| pipeline.split('|').enumerate());
    stages.filter(move |(_, stage)| names_llc(stage)).map(move |(position, stage)| {
        let flags = match shlex::split(stage).as_deref() {
            _ if position != 0 => Err("llc's input comes from another command"),
            Some([program, words @ ..]) if is_llc(program) => flags(words),
            Some([program, ..]) if program == "not" => Err("llc is expected to fail"),
            _ => Err("the command is not a plain call of llc"),
        };
        let chip =
            run_line_flag(&format!("RUN: {stage}"), "mcpu").filter(|chip| !chip.contains('%')).map(str::to_owned);
        RunLine { line, flags, chip }
    })
}

fn flags(words: &[String]) -> Result<Vec<String>, &'static str> {
    let (mut flags, mut has_input) = (Vec::<String>::new(), false);
    let mut words = words.iter().map(String::as_str);
    while let Some(word) = words.next() {
        match word {
            "%s" | "<%s" => has_input = true,
            "-o" | "--o" | ">" | "2>" => _ = words.next(),
            "<" | "-" => {}
            _ if ["-o=", "--o=", ">", "2>"].iter().any(|start| word.starts_with(start)) => {}
            _ if word.starts_with('-') => flags.push(word.to_owned()),
            _ => match flags.last_mut().filter(|flag| !flag.contains('=') && !word.starts_with('@')) {
                Some(flag) => flag.extend(["=", word]),
                None => return Err("llc reads another file"),
            },
        }
    }
    flags.retain(|flag| !is_flag_among(flag, DROPPED));
    if !has_input {
        Err("llc reads another file")
    } else if flags.iter().any(|flag| is_flag_among(flag, &["load"])) {
        Err("llc loads a plugin")
    } else if flags.iter().any(|flag| flag.contains('%')) {
        Err("a flag needs one of lit's substitutions")
    } else {
        Ok(flags)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn only(command: &str) -> Result<String, &'static str> {
        let [found] = &run_lines(&format!("; RUN: {command}"))[..] else { panic!("{command}") };
        found.flags.clone().map(|flags| flags.join(" "))
    }

    #[test]
    fn flags_keep_their_values_and_lose_what_only_prints() {
        let command = "llc -mcpu gfx1100 -verify-machineinstrs -run-pass a,b -mattr=-x,+y -o - %s 2>&1|FileCheck %s";
        assert_eq!(only(command).unwrap(), "-mcpu=gfx1100 -run-pass=a,b -mattr=-x,+y");
        assert_eq!(only("llc -O0 -pass-remarks-output=%t -filetype=obj < %s > %t.o").unwrap(), "-O0");
    }

    #[test]
    fn what_cannot_be_followed_says_why() {
        assert_eq!(only("not --crash llc %s"), Err("llc is expected to fail"));
        assert_eq!(only("sed s/a/b/ %s | llc"), Err("llc's input comes from another command"));
        assert_eq!(only("llc -O0 %t.ll"), Err("llc reads another file"));
        assert_eq!(only("llc -O0 @flags %s"), Err("llc reads another file"));
        assert_eq!(only("%{compile} %s"), Err("the command is not a plain call of llc"));
        assert_eq!(only("llc -O0 \\"), Err("llc reads another file"));
        assert_eq!(only("llc -load-pass-plugin a.so %s"), Err("llc loads a plugin"));
    }

    #[test]
    fn every_call_that_may_be_for_a_chip_is_kept() {
        let text = "; RUN: sed s/a/b/ %s | llc -mcpu=gfx900
            ; RUN: sed s/a/b/ %s | llc -mcpu=gfx1100
            ; RUN: llc -mcpu=gfx900 %s -o %t && llc -mcpu gfx1100 %s | llc -x=mir -mcpu=gfx1100
            ; RUN: llc -mcpu=%{chip} %s
            ; RUN: llc %s
            attributes #0 = { \"target-cpu\"=\"gfx1100\" }";
        let chosen = |chip| {
            let lines = run_lines(text).into_iter().filter(|line| line.may_be_for(chip, text));
            Vec::from_iter(lines.map(|it| (it.line, it.flags.is_ok())))
        };
        assert_eq!(chosen("gfx1100"), [(2, false), (3, true), (3, false), (4, false), (5, true)]);
        assert_eq!(chosen("gfx900"), [(1, false), (3, true), (4, false)]);
    }

    #[test]
    fn commands_are_joined_and_repeats_and_other_tools_are_left_out() {
        let text =
            "# RUN: opt %s\n# RUN: llc -a \\\n# RUN:   -b %s\n\n# RUN: llc -a -b < %s | FileCheck\n# RUN: llc %s";
        let found = Vec::from_iter(run_lines(text).into_iter().map(|it| (it.line, it.flags.unwrap().join(" "))));
        assert_eq!(found, [(2, "-a -b".to_owned()), (6, String::new())]);
    }
}
