//! Writes a lit test that fails until the fault in llc is fixed.
//!
//! The test stops after the guilty pass and forbids the instructions that the pass got wrong, or else requires those
//! that it lost. Only patterns that tell the faulty output from the code before it are kept.

use std::fmt::Write;
use std::slice;

use rustc_hash::FxHashSet;

use super::edits::Edit;
use super::ir_history::code_lines;
use super::llc::{Llc, command_line};
use super::outcome::{Fault, Phase};
use super::program::{Language, Program};
use crate::llvm_ir::IrModule;
use crate::source::{Diagnostic, Source};
use crate::syntax::{self, TargetOptions, print_inst};

/// No pass runs more often than this in llc's pipeline.
const MAX_RUNS: usize = 8;
const MAX_CHECKS: usize = 4;
/// How many instructions one directive may forbid together.
const MAX_JOINED: usize = 6;
const ANY_NUMBER: &str = "{{[0-9]+}}";
const ANY_LINES: &str = "{{(.|[[:space:]])*}}";

pub(crate) fn lit_test(llc: &Llc, program: &Program, function: &str, fault: &Fault) -> Result<String, Diagnostic> {
    let pass = fault.changed_by().unwrap_or_default();
    let stop_after =
        |run: usize| format!("-stop-after={pass}{}", if run == 0 { String::new() } else { format!(",{run}") });
    let mut attempts = (0..MAX_RUNS).map(|run| [program.flags_without(&["stop-"]), vec![stop_after(run)]].concat());
    let runs_chosen_passes = program.has_flag_among(&["run-pass", "passes"]);
    let with_checks = |flags: Vec<String>| {
        let flags = if runs_chosen_passes { program.flags.clone() } else { flags };
        let output = llc.run(program, &flags).ok()?.stdout;
        let checks = match fault.phase {
            Phase::Ir => joint_check(&all_together(&fault.edits), ir_pattern, &ir_patterns_of(output, function)?),
            Phase::Selection => joint_check(&selected(fault), pattern, &patterns_of(output, function)?),
            Phase::Machine if is_generic(fault) => {
                joint_check(&fault.edits[0], pattern, &patterns_of(output, function)?)
            }
            Phase::Machine => checks(&fault.edits, pattern, &patterns_of(output, function)?),
        };
        (!checks.is_empty()).then_some((flags, checks))
    };
    let (flags, checks) = attempts.find_map(with_checks).ok_or_else(|| {
        Diagnostic::unsupported(format!("found no line of the output of {pass} that a test could check"))
    })?;
    if flags.iter().any(|flag| flag.contains('\n')) {
        return Err(Diagnostic::bad_input("a RUN line cannot hold a flag with a line break"));
    }

    let mark = if program.language == Language::Ir { ';' } else { '#' };
    let mut text = format!("{mark} RUN: llc {} -o - %s | FileCheck %s\n\n", quoted_for_lit(&flags));
    _ = writeln!(text, "{mark} {pass} must not change what this function computes.");
    if let Some((cause, culprit)) = fault.cause.as_ref().and_then(|cause| Some((cause, cause.pass.as_ref()?))) {
        _ = writeln!(text, "{mark} It did, because of an operand from {culprit} ({}).", cause.rule.code());
    }
    let is_plain = function.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
    let name = if is_plain { function } else { "{{.+}}" };
    let label = if fault.phase == Phase::Ir { format!("define {{{{.*}}}}@{name}(") } else { format!("name: {name}") };
    _ = writeln!(text, "\n{mark} CHECK-LABEL: {label}");
    checks.iter().for_each(|check| _ = writeln!(text, "{mark} {check}"));
    Ok(text + "\n" + &tidied(program)?)
}

/// The IR of `program` under a RUN line that has its flags between `command` and `rest`.
pub(crate) fn with_run_line(command: &str, program: &Program, rest: &str) -> String {
    format!("; RUN: {command} {}{rest}\n\n{}", quoted_for_lit(&program.flags), program.text())
}

/// To lit, `%` starts a substitution and a line break ends the command.
fn quoted_for_lit(flags: &[String]) -> String {
    command_line(flags).replace('%', "%%").replace('\n', " ")
}

/// The pattern of each instruction of `function` in llc's `output`.
fn patterns_of(output: Vec<u8>, function: &str) -> Option<Vec<String>> {
    let module = syntax::parse(Source::decode("llc's MIR", output).ok()?, &TargetOptions::default()).module;
    let func = module.functions.iter().find(|func| func.name == function)?;
    Some(func.all_insts().map(|inst| pattern(&print_inst(inst))).collect())
}

/// The pattern of each line of `function`, and of what it uses, in the IR that llc's `output` embeds.
fn ir_patterns_of(output: Vec<u8>, function: &str) -> Option<Vec<String>> {
    let module = syntax::parse(Source::decode("llc's MIR", output).ok()?, &TargetOptions::default()).module;
    let definitions = IrModule::new(&module.ir).definitions_used_by(function);
    Some(definitions.iter().flat_map(|(_, text)| code_lines(text)).map(|line| ir_pattern(&line)).collect())
}

/// The edits of an IR pass are not tested one by one, so any of them may be innocent.
fn all_together(edits: &[Edit]) -> Edit {
    let before = edits.iter().flat_map(|edit| edit.before.clone()).collect();
    Edit { before, after: edits.iter().flat_map(|edit| edit.after.clone()).collect() }
}

/// The machine instructions that selection made for the wrong value, other than those that any code has.
fn selected(fault: &Fault) -> Edit {
    let origin = fault.witness.origin_text.iter().map(|(_, text)| text);
    let unmatched = fault.edits.iter().flat_map(|edit| &edit.after);
    let lines = origin.filter(|origin| unmatched.clone().all(|line| line != *origin)).chain(unmatched.clone());
    let is_plain =
        |line: &&String| ["COPY", "REG_SEQUENCE", "_MOV_", "_STORE_", "_LOAD_"].iter().any(|it| line.contains(it));
    let (plain, telling): (Vec<_>, Vec<_>) = lines.partition(is_plain);
    let after = if telling.is_empty() { plain } else { telling };
    Edit { before: Vec::new(), after: after.into_iter().cloned().collect() }
}

/// GlobalISel's passes rewrite most instructions, and undoing one edit means undoing the innocent ones round it too. So of
/// theirs only the likeliest counts.
fn is_generic(fault: &Fault) -> bool {
    fault.edits.iter().flat_map(|edit| &edit.before).any(|line| line.contains(" G_"))
}

/// An expansion has right instructions among its wrong ones, and we cannot tell which. A correct compiler may keep some,
/// so this forbids its last few only all together.
pub(super) fn joint_check(edit: &Edit, pattern: fn(&str) -> String, output: &[String]) -> Vec<String> {
    let only_wrong = only_wrong(slice::from_ref(edit), pattern, output);
    let mut made = Vec::from_iter(edit.after.iter().map(|line| pattern(line)).filter(|line| !line.is_empty()));
    let mut take = |line: &String| Some(made.swap_remove(made.iter().position(|own| line.contains(own))?));
    let in_order = Vec::from_iter(output.iter().filter_map(&mut take));
    let Some(last) = in_order.iter().rposition(|line| only_wrong.contains(line)) else {
        return checks(slice::from_ref(edit), pattern, output);
    };
    vec![format!("CHECK-NOT: {}", in_order[last.saturating_sub(MAX_JOINED - 1)..=last].join(ANY_LINES))]
}

/// A line of IR with any number for an unnamed value. It ends before any text that FileCheck might take for a pattern.
pub(super) fn ir_pattern(line: &str) -> String {
    let end = ["\"", "[[", "{"].iter().filter_map(|end| line.find(end)).min().unwrap_or(line.len());
    let numbered = |part: &str| match part.trim_start_matches(|first: char| first.is_ascii_digit()) {
        rest if rest.len() < part.len() => format!("{ANY_NUMBER}{rest}"),
        _ => part.to_owned(),
    };
    let mut parts = line[..end].trim_end().split('%');
    Vec::from_iter(parts.next().map(str::to_owned).into_iter().chain(parts.map(numbered))).join("%")
}

fn patterns<'e>(lines: impl Iterator<Item = &'e Vec<String>>, pattern: fn(&str) -> String) -> Vec<String> {
    lines.flatten().map(|line| pattern(line)).collect()
}

fn count_in(output: &[String], pattern: &str) -> usize {
    output.iter().filter(|line| line.contains(pattern)).count()
}

/// The patterns that match lines which `edits` made, and no others. One that matched an innocent line would fail for ever.
fn only_wrong(edits: &[Edit], pattern: fn(&str) -> String, output: &[String]) -> Vec<String> {
    let right = patterns(edits.iter().map(|edit| &edit.before), pattern);
    let wrong = patterns(edits.iter().map(|edit| &edit.after), pattern);
    let is_only_wrong = |line: &&String| {
        let made = wrong.iter().filter(|other| other == line).count();
        !line.is_empty() && !right.contains(line) && (1..=made).contains(&count_in(output, line))
    };
    wrong.iter().filter(is_only_wrong).cloned().collect()
}

/// FileCheck directives that the faulty `output` fails.
fn checks(edits: &[Edit], pattern: fn(&str) -> String, output: &[String]) -> Vec<String> {
    let mut checks = Vec::from_iter(only_wrong(edits, pattern, output).iter().map(|line| format!("CHECK-NOT: {line}")));
    let is_there = |line: &String| count_in(output, line) > 0;
    if checks.is_empty() && patterns(edits.iter().map(|edit| &edit.after), pattern).iter().all(is_there) {
        let lost = patterns(edits.iter().map(|edit| &edit.before), pattern).into_iter().filter(|line| !is_there(line));
        checks.extend(lost.map(|line| format!("CHECK-DAG: {line}")));
    }
    let mut seen = FxHashSet::default();
    checks.retain(|check| seen.insert(check.clone()));
    checks.truncate(MAX_CHECKS);
    checks
}

/// An instruction's explicit operands as llc prints them in MIR, with any number for a register or a block.
/// It ends before any text of the user's, which FileCheck might take for a pattern.
pub(super) fn pattern(instruction: &str) -> String {
    // Dumps and MIR files spell the types of generic operands differently, so such an instruction is only its opcode.
    let operation = instruction.split_once(" = ").map_or(instruction, |(_, operation)| operation);
    let mut words = operation.split(' ').take_while(|word| !word.starts_with(['%', '$', '@']));
    if let Some(opcode) = words.find(|word| word.starts_with("G_")) {
        return format!("{opcode}{{{{ }}}}");
    }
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
pub(crate) fn tidied(program: &Program) -> Result<String, Diagnostic> {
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
