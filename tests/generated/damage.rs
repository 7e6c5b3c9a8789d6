//! Valid text with a few words or lines changed: close enough to parse, and wrong in ways that no author would try.

use fastrand::Rng;

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "", "0", "-1", "4000000000", "-9223372036854775808", "%4000000000", "%bb.4000000000", "%bb.0", "%stack.0", "@f",
    "$noreg", "$scc", "$exec", "$vcc", "$m0", "$mode", "$sgpr0", "$vgpr255", "$vgpr0_hi16", "$agpr0", "$sgpr_null",
    "undef", "dead", "killed", "implicit", "implicit-def", "%subreg.hi16", "%subreg.sub31",
    "COPY", "PHI", "REG_SEQUENCE", "INSERT_SUBREG", "EXTRACT_SUBREG", "SUBREG_TO_REG", "IMPLICIT_DEF", "KILL", "BUNDLE",
];
const SUFFIXES: &[&str] = &[".lo16", ".hi16", ".sub1", ".sub2_sub3", ":vreg_1", ":vreg_1024", ":sgpr_lo16", ":_(s32)"];

pub fn damaged(text: &str, rng: &mut Rng) -> String {
    let mut lines = Vec::from_iter(text.lines().map(String::from));
    let body = lines.iter().position(|line| line.starts_with("body:")).map_or(0, |at| at + 1);
    for _ in 0..rng.usize(1..4).min(lines.len()) {
        let first = if rng.u8(..8) == 0 { 0 } else { body.min(lines.len() - 1) };
        let [at, other] = [(); 2].map(|()| rng.usize(first..lines.len()));
        match rng.u8(..8) {
            0 => drop(lines.remove(at)),
            1 => lines.swap(at, other),
            2 => lines.insert(at, lines[other].clone()),
            _ => lines[at] = with_a_word_changed(&lines[at], &lines[other], rng),
        }
    }
    lines.join("\n")
}

fn words(line: &str) -> Vec<&str> {
    line.split([' ', ',', ':']).filter(|word| !word.is_empty()).collect()
}

fn with_a_word_changed(line: &str, other: &str, rng: &mut Rng) -> String {
    let Some(old) = rng.choice(words(line)) else { return String::new() };
    let is_alike = |word: &&str| word.chars().next() == old.chars().next();
    let new = match rng.u8(..6) {
        0 => WORDS[rng.usize(..WORDS.len())].to_owned(),
        1 => format!("{} {old}", WORDS[rng.usize(..WORDS.len())]),
        2 => format!("{old}{}", SUFFIXES[rng.usize(..SUFFIXES.len())]),
        _ => rng.choice(Vec::from_iter(words(other).into_iter().filter(is_alike))).unwrap_or(old).to_owned(),
    };
    line.replacen(old, &new, 1)
}
