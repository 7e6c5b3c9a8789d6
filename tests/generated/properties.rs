//! What must hold for every input. Each function panics if it does not, for proptest and libFuzzer alike.

use mirlane::{CompileOptions, Diagnostic, Equivalence, Kind, Module, Pass, TargetOptions};

/// Limits on VGPRs and SGPRs. The tight ones force spills and copies in almost every program.
pub const BUDGETS: [(Option<u32>, Option<u32>); 3] = [(None, None), (Some(16), Some(24)), (Some(10), Some(16))];

pub const OPTIONAL_PASSES: &[Pass] = &[Pass::FormDotProducts, Pass::SelectGuardedLoads, Pass::ScalarizeUniform];

/// Many programs with a few inputs each find more than a few programs with many.
const RUNS: u32 = 8;

pub fn try_parse(text: &str) -> Result<Module, Vec<Diagnostic>> {
    Module::parse("test.mir", text, &TargetOptions::default())
}

#[track_caller]
fn fail(problem: &str, diagnostic: &Diagnostic, texts: &[&str]) -> ! {
    panic!("{problem}: {diagnostic} at {:?}\n{}", diagnostic.location(), texts.concat())
}

#[track_caller]
pub fn parse(text: &str) -> Module {
    try_parse(text).unwrap_or_else(|errors| fail("cannot be read", &errors[0], &[text]))
}

pub fn transformed(text: &str, passes: &[Pass]) -> String {
    let mut module = parse(text);
    module.run_passes(passes).unwrap_or_else(|errors| fail("a pass refuses it", &errors[0], &[text]));
    module.to_string()
}

/// Every run agreed, but some block had none. A generated program may branch on a carry that no input can cause.
fn is_only_unexercised(reason: &Diagnostic) -> bool {
    reason.to_string().contains("were not exercised")
}

/// `after` does what the generated program `before` does, and `check` finds no fault in it.
pub fn assert_sound(before: &str, after: &str) {
    let module = parse(after);
    match parse(before).equiv_with_runs(&module, 0, RUNS).remove(0).1 {
        Equivalence::Refuted { finding, .. } => fail("refuted", &finding, &[after, before]),
        Equivalence::Inconclusive(reason) if is_only_unexercised(&reason) => {}
        Equivalence::Inconclusive(reason) => fail("inconclusive", &reason, &[after, before]),
        Equivalence::Agreed => {}
        other => panic!("{other:?}"),
    }
    if let Some(finding) = module.check().iter().find(|finding| finding.kind() != Kind::Warning) {
        fail("check objects", finding, &[after, before]);
    }
}

/// The default passes refine a generated program, leave it width-exact, and have nothing left to do.
pub fn default_passes_hold(program: &str) {
    let fixed = passes_hold(program, Pass::DEFAULT);
    let again = transformed(&fixed, Pass::DEFAULT);
    assert!(again == fixed, "a second run changes it\n{again}{fixed}{program}");
}

pub fn optional_passes_hold(program: &str) {
    passes_hold(program, &[&[Pass::FixSgprCopies], OPTIONAL_PASSES].concat());
}

/// Gives their output.
fn passes_hold(program: &str, passes: &[Pass]) -> String {
    let output = transformed(program, passes);
    assert_sound(program, &output);
    parse(&output).check_width_exact().unwrap_or_else(|finding| fail("not width-exact", &finding, &[&output, program]));
    output
}

/// The final code refines a generated program, and passes the allocation and wait checkers. Gives the assembly.
pub fn back_end_holds(program: &str, budget: (Option<u32>, Option<u32>), passes: &[Pass]) -> String {
    let mut options = CompileOptions::default();
    (options.max_vgprs, options.max_sgprs) = budget;
    options.passes = passes.to_vec();
    (options.validate, options.validation_runs) = (true, Some(RUNS));
    let mut module = parse(program);
    let compiled = module.compile(&options).or_else(|errors| {
        (options.validate, module) = (false, parse(program));
        if is_only_unexercised(&errors[0]) { module.compile(&options) } else { Err(errors) }
    });
    let assembly = compiled.unwrap_or_else(|errors| fail("does not compile", &errors[0], &[program]));
    assert_sound(program, &module.to_string());
    assembly
}

/// Any text is either refused, or printed as a fixed point and taken by each command without a panic.
pub fn any_text_is_safe(text: &str) {
    let Ok(mut module) = try_parse(text) else { return };
    // Printing drops the comments, and a `RUN:` line among them may say what the target is.
    let run_lines = text.lines().filter_map(|line| Some(format!("# RUN:{}\n", line.split_once("RUN:")?.1)));
    let (run_lines, printed) = (String::from_iter(run_lines), module.to_string());
    let reread = parse(&[&*run_lines, &printed].concat());
    assert!(reread.to_string() == printed, "printing is no fixed point\n{reread}{printed}");
    module.check();
    // Without a branch, a run ends long before its step limit.
    if !printed.contains("%bb.") {
        _ = module.run(None, r#"{"threads": 2}"#);
        for (_, verdict) in module.equiv_with_runs(&reread, 0, 1) {
            assert!(!matches!(verdict, Equivalence::Refuted { .. }), "printing changes what it does\n{printed}");
        }
    }
    _ = module.run_passes(Pass::DEFAULT);
    let mut options = CompileOptions::default();
    options.passes = OPTIONAL_PASSES.to_vec();
    _ = parse(text).compile(&options);
}
