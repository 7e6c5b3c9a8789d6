//! Can the validator fail? Right output of the copy fixer gets one fault of a kind that compilers make.
//!
//! Many mutants are harmless. `run` alone decides which are not, on plain random inputs that the validator never sees.

use fastrand::Rng;
use mirlane::{Equivalence, Pass};
use rayon::prelude::*;

use crate::execution::{random_state, refines, run};
use crate::properties::{parse, transformed, try_parse};
use crate::seeded_program;

/// What a line becomes, if it is open to this fault.
type Mutation = fn(&str, &mut Rng) -> Option<String>;

const MUTATIONS: [(&str, Mutation); 5] = [
    ("swap lo16 and hi16", swap_halves),
    ("drop an index", drop_index),
    ("add undef", add_undef),
    ("read the first lane", read_first_lane),
    ("use a like opcode", use_like_opcode),
];

/// Changes one of the operands after the opcode for which `change` has something.
fn change_use(line: &str, rng: &mut Rng, change: impl Fn(&str) -> Option<String>) -> Option<String> {
    let (results, rest) = line.split_at(line.find(" = ").map_or(0, |at| at + 3));
    let mut words = Vec::from_iter(rest.split(' ').map(String::from));
    let is_use = |word: &str| word.starts_with('%') && !word.starts_with("%bb.") && !word.starts_with("%subreg.");
    let changes = words.iter().enumerate().filter(|(at, word)| is_use(word) && words[at - 1] != "undef");
    let (at, word) = rng.choice(Vec::from_iter(changes.filter_map(|(at, word)| Some((at, change(word)?)))))?;
    words[at] = word;
    Some(results.to_owned() + &words.join(" "))
}

fn swap_halves(line: &str, _: &mut Rng) -> Option<String> {
    let swapped = Vec::from_iter(line.split("lo16").map(|part| part.replace("hi16", "lo16"))).join("hi16");
    (swapped != line).then_some(swapped)
}

fn drop_index(line: &str, rng: &mut Rng) -> Option<String> {
    change_use(line, rng, |word| Some(word.split_once('.')?.0.to_owned() + if word.ends_with(',') { "," } else { "" }))
}

fn add_undef(line: &str, rng: &mut Rng) -> Option<String> {
    change_use(line, rng, |word| Some(format!("undef {word}")))
}

/// Sends a dword through the scalar unit, as a fixer would that took it for uniform.
fn read_first_lane(line: &str, _: &mut Rng) -> Option<String> {
    let (result, source) = line.split_once(":vgpr_32 = COPY ")?;
    Some(format!(
        "    %vector:vgpr_32 = COPY {source}
    %first:sreg_32_xm0 = V_READFIRSTLANE_B32 %vector, implicit $exec
{result}:vgpr_32 = COPY %first"
    ))
}

fn use_like_opcode(line: &str, _: &mut Rng) -> Option<String> {
    const PAIRS: [(&str, &str); 8] = [
        ("_ADD_F", "_MUL_F"),
        ("_MUL_F", "_ADD_F"),
        ("_AND_B32", "_OR_B32"),
        ("_XOR_B32", "_OR_B32"),
        ("_MIN_", "_MAX_"),
        ("_LT_", "_LE_"),
        ("_GT_", "_GE_"),
        ("_LSHRREV_", "_LSHLREV_"),
    ];
    PAIRS.into_iter().find(|(old, _)| line.contains(old)).map(|(old, new)| line.replacen(old, new, 1))
}

fn mutate(text: &str, mutation: Mutation, rng: &mut Rng) -> Option<String> {
    let mut lines = Vec::from_iter(text.lines().map(String::from));
    let body = lines.iter().position(|line| line.starts_with("body:"))?;
    let changes = Vec::from_iter((body..lines.len()).filter_map(|at| Some((at, mutation(&lines[at], rng)?))));
    let (at, line) = rng.choice(changes)?;
    lines[at] = line;
    Some(lines.join("\n"))
}

/// What became of one mutant.
struct Fate {
    is_harmful: bool,
    is_refuted: bool,
}

fn fate(seed: u64, mutation: Mutation, launches: usize) -> Option<Fate> {
    let (program, mut rng) = (seeded_program(seed), Rng::with_seed(seed));
    let text = mutate(&transformed(&program, &[Pass::FixSgprCopies]), mutation, &mut rng)?;
    let (original, mutant) = (parse(&program), try_parse(&text).ok()?);
    let differs = |state: &str| !refines(&run(&mutant, state), &run(&original, state));
    let is_harmful = (0..launches).any(|_| differs(&random_state(&program, &mut rng)));
    let verdict = original.equiv(&mutant, 0).remove(0).1;
    if let Equivalence::Refuted { finding, state, .. } = &verdict {
        assert!(differs(state), "seed {seed}: the witness of `{finding}` does not replay\n{text}");
    }
    let is_refuted = matches!(verdict, Equivalence::Refuted { .. });
    if is_harmful && !is_refuted {
        println!("seed {seed}: a harmful mutant was missed: {verdict:?}");
    }
    Some(Fate { is_harmful, is_refuted })
}

/// Prints a row for each mutation, and gives the share of harmful mutants that are refuted.
fn study(programs: u64, launches: usize) -> f64 {
    let (mut all_refuted, mut all_harmful) = (0, 0);
    for (name, mutation) in MUTATIONS {
        let fates: Vec<_> = (0..programs).into_par_iter().filter_map(|seed| fate(seed, mutation, launches)).collect();
        let count = |is_harmful, is_refuted| {
            fates.iter().filter(|fate| (fate.is_harmful, fate.is_refuted) == (is_harmful, is_refuted)).count() as u32
        };
        let (refuted, harmful, others) =
            (count(true, true), count(true, true) + count(true, false), count(false, true));
        println!("{name}: {} mutants, {harmful} harmful, {refuted} of those refuted, and {others} others", fates.len());
        (all_refuted, all_harmful) = (all_refuted + refuted, all_harmful + harmful);
    }
    assert!(all_harmful >= MUTATIONS.len() as u32, "only {all_harmful} mutants are harmful");
    f64::from(all_refuted) / f64::from(all_harmful)
}

/// A small study, or with `MUTATED_PROGRAMS` set, a thorough one of that many programs.
#[test]
fn nearly_all_harmful_mutants_are_refuted() {
    let programs = std::env::var("MUTATED_PROGRAMS").ok().map(|count| count.parse().expect("a number"));
    let share = programs.map_or_else(|| study(6, 8), |programs| study(programs, 100));
    println!("{:.1}% of the harmful mutants are refuted", 100.0 * share);
    assert!(share >= 0.98);
}
