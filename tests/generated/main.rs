//! The library against generated MIR. See docs/testing.md for longer runs and other seeds.

mod damage;
mod execution;
mod generator;
mod mutation;
mod properties;

use std::env;
use std::io::Write;
use std::process::Command;

use fastrand::Rng;
use mirlane::Pass;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use properties::{BUDGETS, OPTIONAL_PASSES, parse, transformed};

/// About 40 statements at most, which make up to 200 instructions.
const MOST_CHOICES: usize = 400;

fn seeded_program(seed: u64) -> String {
    let mut choices = [0; MOST_CHOICES];
    Rng::with_seed(seed).fill(&mut choices);
    generator::generate(&choices)
}

/// Tries `cases` programs, and shrinks one that fails. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` override.
fn for_programs(cases: u32, property: impl Fn(&str, &mut Rng)) {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0);
    }
    let inputs = (prop::collection::vec(any::<u8>(), 0..MOST_CHOICES), any::<u64>().no_shrink());
    let result = TestRunner::new(config).run(&inputs, |(choices, seed)| {
        property(&generator::generate(&choices), &mut Rng::with_seed(seed));
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

fn any_budget(rng: &mut Rng) -> (Option<u32>, Option<u32>) {
    BUDGETS[rng.usize(..BUDGETS.len())]
}

/// The other tests would be empty if programs faulted, or stored undefined bits.
#[test]
fn programs_finish_with_defined_results() {
    for_programs(32, |program, rng| {
        let result = execution::run(&parse(program), &execution::random_state(program, rng));
        assert_eq!(result["outcome"], "finished", "{}\n{program}", result["stop"]);
        assert!(!result["memory"].to_string().contains('?'), "{program}");
    });
}

#[test]
#[should_panic(expected = "refuted")]
fn the_properties_can_fail() {
    let program = generator::generate(&[]);
    properties::assert_sound(&program, &program.replace("COPY %d.sub0", "COPY %d.sub1"));
}

#[test]
fn the_default_passes_refine_and_reach_a_width_exact_fixed_point() {
    for_programs(32, |program, _| properties::default_passes_hold(program));
}

#[test]
fn the_optional_passes_refine() {
    for_programs(12, |program, _| properties::optional_passes_hold(program));
}

#[test]
fn the_back_end_refines_within_any_budget() {
    for_programs(6, |program, rng| {
        properties::back_end_holds(program, any_budget(rng), if rng.bool() { OPTIONAL_PASSES } else { &[] });
    });
}

#[test]
fn damaged_text_causes_no_panic() {
    for_programs(100, |program, rng| properties::any_text_is_safe(&damage::damaged(program, rng)));
}

#[test]
fn a_nul_that_printing_moves_forward_does_not_make_a_file_binary() {
    let text = format!("# {}\nname: a\0b\n", "comment ".repeat(10));
    assert!(properties::parse(&text).to_string().contains('\0'));
    properties::any_text_is_safe(&text);
}

fn assert_accepted(tool: &str, args: &[&str], text: &str) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    let output = Command::new(tool).args(args).args(["-o", "-"]).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}\n{text}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs llc-22 and llvm-mc-22"]
fn llvm_accepts_each_stage() {
    let verify = |mir: &str| assert_accepted("llc-22", &["-x=mir", "-run-pass=none", "-verify-machineinstrs"], mir);
    for_programs(16, |program, rng| {
        verify(program);
        verify(&transformed(program, Pass::DEFAULT));
        verify(&transformed(program, &[&[Pass::FixSgprCopies], OPTIONAL_PASSES].concat()));

        let assembly = properties::back_end_holds(program, any_budget(rng), OPTIONAL_PASSES);
        let attribute = |key| program.split(key).nth(1).and_then(|rest| rest.split('"').nth(2)).unwrap();
        let target = [format!("-mcpu={}", attribute("target-cpu")), format!("-mattr={}", attribute("target-features"))];
        assert_accepted(
            "llvm-mc-22",
            &["-triple=amdgcn-amd-amdhsa", "-filetype=obj", &target[0], &target[1]],
            &assembly,
        );
    });
}
