//! Can the validator fail? Right output of the copy fixer gets one of the faults that LLVM's makes.
//!
//! Many mutants are harmless. One counts as changing behaviour if the validator refutes it, with a
//! witness that replays, or if plain random inputs tell it from the original.

use fastrand::Rng;
use mirlane::{Equivalence, Pass};
use rayon::prelude::*;

use crate::execution::{random_state, refines, run};
use crate::properties::{parse, transformed, try_parse, verdict};
use crate::seeded_program;

/// What a line becomes, if it is open to this fault.
type Mutation = fn(&str, &mut Rng) -> Option<String>;

const MUTATIONS: [(&str, Mutation); 4] = [
    ("swap lo16 and hi16", swap_halves),
    ("drop an index", drop_index),
    ("add undef", add_undef),
    ("read the first lane", read_first_lane),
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

fn mutate(text: &str, mutation: Mutation, rng: &mut Rng) -> Option<String> {
    let mut lines = Vec::from_iter(text.lines().map(String::from));
    let body = lines.iter().position(|line| line.starts_with("body:"))?;
    let changes = Vec::from_iter((body..lines.len()).filter_map(|at| Some((at, mutation(&lines[at], rng)?))));
    let (at, line) = rng.choice(changes)?;
    lines[at] = line;
    Some(lines.join("\n"))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Refuted,
    Missed,
    Harmless,
}

fn fate(seed: u64, mutation: Mutation, second_opinions: usize) -> Option<Fate> {
    let (program, mut rng) = (seeded_program(seed), Rng::with_seed(seed));
    let text = mutate(&transformed(&program, &[Pass::FixSgprCopies]), mutation, &mut rng)?;
    let (original, mutant) = (parse(&program), try_parse(&text).ok()?);
    let differs = |state: &str| !refines(&run(&mutant, state), &run(&original, state));
    Some(match verdict(&original, &mutant) {
        Equivalence::Refuted { finding, state, .. } => {
            assert!(differs(&state), "seed {seed}: the witness of `{finding}` does not replay\n{text}");
            Fate::Refuted
        }
        _ if (0..second_opinions).any(|_| differs(&random_state(&program, &mut rng))) => {
            println!("seed {seed}: a mutant that changes behaviour was missed");
            Fate::Missed
        }
        _ => Fate::Harmless,
    })
}

/// Prints a row for each mutation, and gives the share of behaviour-changing mutants that are refuted.
fn study(programs: u64, second_opinions: usize) -> f64 {
    let (mut all_refuted, mut all_changing) = (0, 0);
    for (name, mutation) in MUTATIONS {
        let fates: Vec<_> =
            (0..programs).into_par_iter().filter_map(|seed| fate(seed, mutation, second_opinions)).collect();
        let count = |wanted| fates.iter().filter(|&&fate| fate == wanted).count() as u32;
        let (refuted, changing) = (count(Fate::Refuted), count(Fate::Refuted) + count(Fate::Missed));
        println!("{name}: {} mutants, {changing} change behaviour, {refuted} refuted", fates.len());
        assert!(refuted > 0, "no mutant of `{name}` is refuted");
        (all_refuted, all_changing) = (all_refuted + refuted, all_changing + changing);
    }
    f64::from(all_refuted) / f64::from(all_changing)
}

/// A small study, or with `MUTATED_PROGRAMS` set, a thorough one of that many programs.
#[test]
fn nearly_all_mutants_are_refuted() {
    let programs = std::env::var("MUTATED_PROGRAMS").ok().map(|count| count.parse().expect("a number"));
    let share = programs.map_or_else(|| study(16, 2), |programs| study(programs, 100));
    println!("{:.1}% of the mutants that change behaviour are refuted", 100.0 * share);
    assert!(share >= 0.98);
}
