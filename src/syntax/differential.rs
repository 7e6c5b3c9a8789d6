//! Compares the fast path with the nom grammar, for the tests below and for the fuzz target `fast_path`.

use std::fmt::Write;
use std::sync::Arc;

use super::scope::Scope;
use super::yaml::Yaml;
use super::{body, function, print_inst};
use crate::ir::{Function, Module};
use crate::source::{Source, Span};

/// Reads `text`, and then each of its lines alone, both as a body and as the value of `registers:`.
///
/// # Panics
/// The fast path changes the result, or the errors.
pub fn assert_parsers_agree(text: &str) {
    for piece in [text].into_iter().chain(text.lines()) {
        // The fast path reads a word eight bytes at a time, so it leaves the very end of a text to the grammar.
        let (as_body, as_list) = (format!("bb.0:\n{piece}\n; the end\n"), format!("\n{piece}\n"));
        compare(as_body, body::parse);
        compare(as_list, |scope, text| function::registers(scope, Yaml::new(text)));
    }
}

fn compare(text: String, parse: for<'s> fn(&mut Scope<'s>, &'s str)) {
    let Ok(source) = Source::new("test.mir", text).map(Arc::new) else { return };
    let [fast, grammar] = [true, false].map(|uses_fast_path| {
        let mut scope = empty_scope(&source);
        scope.uses_fast_path = uses_fast_path;
        parse(&mut scope, source.text());
        describe(scope)
    });
    assert!(fast == grammar, "the fast path gives\n{fast}\nbut the grammar gives\n{grammar}\nfor\n{}", source.text());
}

fn empty_scope(source: &Arc<Source>) -> Scope<'_> {
    let ir = Module::new(Arc::clone(source), None, None).ir;
    Scope::new(source, Function::new(Arc::clone(source), ir, "f", Span::default()), source.text().len())
}

/// What was parsed, and then the errors with their places. A function with a syntax error is thrown away, so there only
/// the errors count.
fn describe(scope: Scope) -> String {
    let mut text = if scope.errors.is_empty() { describe_function(&scope.func) } else { String::new() };
    for error in scope.finish().err().unwrap_or_default() {
        _ = writeln!(text, "{error} at {:?}", error.location());
    }
    text
}

fn describe_function(func: &Function) -> String {
    let mut text = String::new();
    for (vreg, data) in func.vregs.iter() {
        _ = writeln!(text, "{}: {} {:?}", func.show(vreg), data.class, data.ty);
    }
    _ = writeln!(text, "{:?} {:?}", func.layout, func.blocks);
    for inst in func.all_insts() {
        let spans = Vec::from_iter((0..inst.operands().len()).map(|index| inst.operand_span(index)));
        _ = writeln!(
            text,
            "{}: {:?} {:?} {spans:?} {:?}",
            print_inst(inst),
            inst.flags(),
            inst.operands(),
            inst.text()
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    use super::*;
    use crate::ir::InstFlags;
    use crate::syntax::fast_path;

    const REGISTER: &str =
        "(%[0-3](\\.(sub0|lo16|sub0_sub1))?(:(vgpr_32|vreg_64))?|\\$(vgpr0|sgpr0_sgpr1|vcc_lo|noreg))";

    /// Text that sits on a boundary of one parser or the other.
    #[rustfmt::skip]
    const JUNK: &[&str] = &[
        "", " ", "\t", ",", ", ", ".", ":", "::", " :: ", "=", "-", "+", "(", ")", "{", "}", ";", "#", "%", "$", "_",
        "é", "x", "0", "4294967296", "99999999999999999999", "(s32)", "(tied-def 0)", "/* c */", "dead ", "implicit ",
        "\n",
    ];

    /// A line as llc would spell it, though it need make no sense.
    fn line() -> impl Strategy<Value = String> {
        let operand = format!("((killed |undef )?{REGISTER}|-?[0-9]{{1,18}}|%bb\\.[0-2]|%subreg\\.(sub0|hi16))");
        let implicit = "(implicit |implicit-def |implicit-def dead )\\$(exec|exec_lo|scc|mode|vcc_lo)";
        let instruction = format!(
            "((dead )?{REGISTER}(, {REGISTER})? = )?(nsw |nofpexcept ){{0,2}}\
             (COPY|REG_SEQUENCE|V_CMP_EQ_U32_e32|S_NOP) \
             {operand}(, {operand}){{0,3}}(, {implicit}){{0,2}}( :: \\(load \\(s32\\)\\))?"
        );
        prop_oneof![
            6 => prop::string::string_regex(&instruction).unwrap(),
            1 => "successors: %bb\\.[0-2]\\(0x[0-9a-fA-F]{8}\\)(, %bb\\.[0-2]\\(0x[0-9a-f]{8}\\)){0,2}",
            1 => "  - \\{ id: [0-3], class: (vgpr_32|sreg_64|_), preferred-register: '', flags: \\[  \\] \\}",
        ]
    }

    /// A line in which `junk` has replaced up to two characters.
    fn damaged(line: &str, at: Index, removed: usize, junk: &str) -> String {
        let at = at.index(line.len() + 1);
        [&line[..at], junk, &line[line.len().min(at + removed)..]].concat()
    }

    fn takes_fast_path(line: &str) -> bool {
        let source = Arc::new(Source::new("test.mir", format!("{line}\n; the end\n")).unwrap());
        let mut scope = empty_scope(&source);
        let mut inst = scope.func.begin_inst(InstFlags::empty());
        fast_path::instruction(&mut scope, source.text(), &mut inst).is_some()
    }

    #[test]
    fn the_parsers_agree_on_random_lines_and_on_damaged_ones() {
        let config = Config { failure_persistence: None, rng_seed: RngSeed::Fixed(0), ..Config::default() };
        let damage = (any::<Index>(), 0..3_usize, select(JUNK));
        let (total, fast) = (Cell::new(0), Cell::new(0));
        let result = TestRunner::new(config).run(&prop::collection::vec((line(), damage), 1..8), |lines| {
            let whole = Vec::from_iter(lines.iter().map(|(line, _)| line.as_str()));
            let broken = Vec::from_iter(lines.iter().map(|(line, (at, cut, junk))| damaged(line, *at, *cut, junk)));
            assert_parsers_agree(&whole.join("\n"));
            assert_parsers_agree(&broken.join("\n"));
            total.set(total.get() + whole.len());
            fast.set(fast.get() + whole.iter().filter(|line| takes_fast_path(line)).count());
            Ok(())
        });
        result.unwrap_or_else(|failure| panic!("{failure}"));
        assert!(2 * fast.get() > total.get(), "only {} of {} lines took the fast path", fast.get(), total.get());
    }

    #[test]
    fn the_parsers_agree_on_each_sample() {
        insta::glob!("../../mir-samples", "**/*.mir", |path| {
            assert_parsers_agree(&std::fs::read_to_string(path).unwrap());
        });
    }

    #[test]
    fn the_parsers_agree_on_what_follows_a_register_declaration() {
        let item = "- { id: 0, class: vgpr_32, preferred-register: '', flags: [  ] }";
        for after in [",", " # a comment", &format!("\n  {item}"), &format!("\n    {item}"), &format!("\n{item}")] {
            assert_parsers_agree(&format!("  {item}{after}"));
        }
    }

    #[test]
    fn the_parsers_agree_on_lines_that_only_start_in_llcs_spelling() {
        assert_parsers_agree(
            "%0:vgpr_32 = COPY %1.sub1:vreg_64(s64)
             %0:vgpr_32 = COPY %0:sreg_32
             %0:vgpr_33 = COPY $vgpr0
             %4294967296:vgpr_32 = COPY $vgpr0
             $sgpr0_sgpr1 = S_MOV_B64 -9223372036854775808
             $sgpr0 = S_MOV_B32 -
             $vgpr0 = COPY $vgpr1, implicit $exec_lo, implicit-def dead $scc, implicit killed $vcc
             $vgpr0 = COPY implicit $exec, $vgpr1
             $vgpr0 = COPY $vgpr1:vgpr_32
             S_BRANCH %bb.0.entry
             successors: %bb.0(0x8000000g)
             successors: %bb.0(0x180000000)
             successors: %bb.0(0x4000ABcd), %bb.0(0x1)
             S_NOP 0,
             fast S_NOP 0
             S_NOPé 0",
        );
    }
}
