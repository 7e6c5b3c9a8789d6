//! Writes a lit test that fails until the fault in llc is fixed.
//!
//! The test stops after the guilty pass and forbids the instructions that the pass got wrong, or else requires those
//! that it lost. Only patterns that tell the faulty output from the code before it are kept.

use std::fmt::Write;

use super::edits::Edit;
use super::llc::{Llc, command_line};
use super::outcome::Fault;
use super::program::{Language, Program};
use crate::source::{Diagnostic, Source};
use crate::syntax::{self, TargetOptions, print_inst};

/// No pass runs more often than this in llc's pipeline.
const MAX_RUNS: usize = 8;
const MAX_CHECKS: usize = 4;
const ANY_NUMBER: &str = "{{[0-9]+}}";

pub(super) fn write(llc: &Llc, program: &Program, function: &str, fault: &Fault) -> Result<String, Diagnostic> {
    let pass = fault.changed_by().unwrap_or_default();
    let stop_after =
        |run: usize| format!("-stop-after={pass}{}", if run == 0 { String::new() } else { format!(",{run}") });
    let mut attempts = (0..MAX_RUNS).map(|run| [program.flags_without(&["stop-"]), vec![stop_after(run)]].concat());
    let runs_chosen_passes = program.flags_without(&["run-pass", "passes"]) != program.flags;
    let with_checks = |flags: Vec<String>| {
        let flags = if runs_chosen_passes { program.flags.clone() } else { flags };
        let checks = checks(fault, &patterns_of(llc.run(program, &flags).ok()?.stdout, function)?);
        (!checks.is_empty()).then_some((flags, checks))
    };
    let (flags, checks) = attempts.find_map(with_checks).ok_or_else(|| {
        Diagnostic::unsupported(format!("found no line of the output of {pass} that a test could check"))
    })?;
    if flags.iter().any(|flag| flag.contains('\n')) {
        return Err(Diagnostic::bad_input("a RUN line cannot hold a flag with a line break"));
    }

    let mark = if program.language == Language::Ir { ';' } else { '#' };
    let mut text = format!("{mark} RUN: llc {} -o - %s | FileCheck %s\n\n", command_line(&flags).replace('%', "%%"));
    _ = writeln!(text, "{mark} {pass} must not change what this function computes.");
    if let Some((cause, culprit)) = fault.cause.as_ref().and_then(|cause| Some((cause, cause.pass.as_ref()?))) {
        _ = writeln!(text, "{mark} It did, because of an operand from {culprit} ({}).", cause.rule.code());
    }
    let is_plain = function.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
    _ = writeln!(text, "\n{mark} CHECK-LABEL: name: {}", if is_plain { function } else { "{{.+}}" });
    checks.iter().for_each(|check| _ = writeln!(text, "{mark} {check}"));
    Ok(text + "\n" + &tidied(program)?)
}

/// The pattern of each instruction of `function` in llc's `output`.
fn patterns_of(output: Vec<u8>, function: &str) -> Option<Vec<String>> {
    let module = syntax::parse(Source::decode("llc's MIR", output).ok()?, &TargetOptions::default()).module;
    let func = module.functions.iter().find(|func| func.name == function)?;
    Some(func.all_insts().map(|inst| pattern(&print_inst(inst))).collect())
}

/// FileCheck directives that the faulty `output` fails.
fn checks(fault: &Fault, output: &[String]) -> Vec<String> {
    let count = |wanted: &String| output.iter().filter(|line| line.contains(wanted)).count();
    let patterns =
        |side: fn(&Edit) -> &Vec<String>| Vec::from_iter(fault.edits.iter().flat_map(side).map(|line| pattern(line)));
    let (right, wrong) = (patterns(|edit| &edit.before), patterns(|edit| &edit.after));
    // A pattern that also matches an innocent line would fail for ever.
    let is_only_wrong = |line: &&String| {
        !right.contains(line) && (1..=wrong.iter().filter(|other| other == line).count()).contains(&count(line))
    };
    let mut checks = Vec::from_iter(wrong.iter().filter(is_only_wrong).map(|line| format!("CHECK-NOT: {line}")));
    if checks.is_empty() && wrong.iter().all(|line| count(line) > 0) {
        checks.extend(right.iter().filter(|line| count(line) == 0).map(|line| format!("CHECK-DAG: {line}")));
    }
    checks.dedup();
    checks.truncate(MAX_CHECKS);
    checks
}

/// An instruction's explicit operands as llc prints them in MIR, with any number for a register or a block.
/// It ends before any text of the user's, which FileCheck might take for a pattern.
pub(super) fn pattern(instruction: &str) -> String {
    let end = [", implicit", " implicit", "\"", "[", "{", "(", "@", "&", "<"]
        .iter()
        .filter_map(|end| instruction.find(end))
        .min();
    let (mut text, mut rest) = (String::new(), &instruction[..end.unwrap_or(instruction.len())]);
    let mut results = rest.find(" = ").map_or(0, |at| rest[..at].matches('%').count());
    while let Some((before, operand)) = rest.split_once('%') {
        let (operand, after) = operand.split_at(operand.find([' ', ',']).unwrap_or(operand.len()));
        // Dumps repeat the class on each use.
        let operand = if results > 0 { operand } else { operand.split(':').next().unwrap_or(operand) };
        let (kind, numbered) = operand.strip_prefix("bb.").map_or(("", operand), |number| ("bb.", number));
        let unnumbered = numbered.trim_start_matches(|first: char| first.is_ascii_digit());
        _ = write!(text, "{before}%{kind}{}{unnumbered}", if unnumbered == numbered { "" } else { ANY_NUMBER });
        (rest, results) = (after, results.saturating_sub(1));
    }
    (text + rest).trim_end().to_owned()
}

/// The program without the module name, data layout and comments that llvm-reduce adds.
fn tidied(program: &Program) -> Result<String, Diagnostic> {
    let is_noise = |line: &&str| {
        ["; ModuleID", "source_filename", "target datalayout", "; Function Attrs"]
            .iter()
            .any(|start| line.trim_start().starts_with(start))
    };
    let text =
        String::from_utf8(program.bytes.clone()).map_err(|_| Diagnostic::unsupported("llvm-reduce gave bitcode"))?;
    let lines = Vec::from_iter(text.lines().filter(|line| !is_noise(line)).map(str::trim_end));
    Ok(lines.join("\n").trim().to_owned() + "\n")
}
