//! Expanding the patterns of `recipes.txt`, whose head explains them.

use std::sync::LazyLock;

use super::values::{Bank, Kind, Value, Wanted, Width};
use super::{Generator, Setting, THREAD_BYTES};

struct Recipe {
    tags: Vec<&'static str>,
    pattern: &'static str,
}

static RECIPES: LazyLock<Vec<Recipe>> = LazyLock::new(|| {
    let paragraphs = include_str!("recipes.txt").split("\n\n").filter(|paragraph| !paragraph.starts_with('#'));
    let recipe = |paragraph: &'static str| match paragraph.strip_prefix("tags ").and_then(|rest| rest.split_once('\n'))
    {
        Some((tags, pattern)) => Recipe { tags: tags.split(' ').collect(), pattern },
        None => Recipe { tags: Vec::new(), pattern: paragraph },
    };
    paragraphs.map(recipe).collect()
});

impl Recipe {
    fn suits(&self, setting: Setting) -> bool {
        let facts = [
            ("true16", setting.true16),
            ("fake16", !setting.true16),
            ("gfx1150", setting.gfx1150),
            ("kernel", setting.is_kernel),
        ];
        facts.iter().all(|(tag, holds)| *holds || !self.tags.contains(tag))
    }
}

/// Inline constants, and literals at the edges of 16, 24 and 32 bits.
const CONSTANTS: [i64; 16] =
    [0, 1, -1, 2, 16, 64, -16, 65, 255, 0x7fff, 0x8000, 0xffff, -0x1_0000, 0xff_ffff, 0x3f80_0000, -0x8000_0000];
const WIDE_CONSTANTS: [i64; 6] = [0, -1, 0xffff_ffff, 1 << 32, 0x1234_5678_9abc_def0, 0x3ff << 52];

/// What one pattern has read and defined so far.
#[derive(Default)]
struct Expansion {
    wants_uniform: bool,
    is_divergent: bool,
    results: Vec<Value>,
}

impl Generator<'_> {
    pub(super) fn any_recipe(&mut self) {
        let suitable = Vec::from_iter(RECIPES.iter().filter(|recipe| recipe.suits(self.setting)));
        let recipe = self.choices.pick(&suitable);
        let has = |tag| recipe.tags.contains(&tag);
        let expansion =
            Expansion { wants_uniform: has("uniform"), is_divergent: has("divergent"), results: Vec::new() };
        self.expand(recipe.pattern, expansion);
    }

    /// Appends `pattern`. Its results are uniform if the values that it chose are.
    pub(super) fn emit(&mut self, pattern: &str) {
        self.expand(pattern, Expansion::default());
    }

    /// For a pattern that names a divergent register itself.
    pub(super) fn emit_divergent(&mut self, pattern: &str) {
        self.expand(pattern, Expansion { is_divergent: true, ..Expansion::default() });
    }

    /// Chooses only uniform values.
    pub(super) fn emit_uniform(&mut self, pattern: &str) {
        self.expand(pattern, Expansion { wants_uniform: true, ..Expansion::default() });
    }

    fn expand(&mut self, pattern: &str, mut expansion: Expansion) {
        let locals = format!("%t{}_", &self.new_name()[1..]);
        let chosen = substitute(pattern, ['[', ']'], |options| {
            self.choices.pick(&Vec::from_iter(options.split('|'))).to_owned()
        });
        // Operands may need copies, which must not come between an SCC's definition and its use.
        let text = substitute(&chosen.replace("%#", &locals), ['{', '}'], |hole| self.fill(hole, &mut expansion));
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).map(with_implicit_operands);
        self.current().lines.extend(lines);
        let is_uniform = !expansion.is_divergent;
        self.values.extend(expansion.results.into_iter().map(|result| Value { is_uniform, ..result }));
    }

    fn fill(&mut self, hole: &str, expansion: &mut Expansion) -> String {
        if let Some(text) = self.spelling(hole) {
            return text.to_owned();
        }
        match hole {
            "k" => self.choices.pick(&CONSTANTS).to_string(),
            "k64" => self.choices.pick(&WIDE_CONSTANTS).to_string(),
            "small" => self.choices.below(34).to_string(),
            "field" => (self.choices.below(32) | self.choices.below(33) << 16).to_string(),
            "mods" => self.choices.pick(&[0, 0, 0, 1, 2, 3]).to_string(),
            "halves" => self.choices.pick(&[8, 8, 0, 4, 12]).to_string(),
            "offset" => (8 * self.choices.below(THREAD_BYTES as usize / 8 - 1)).to_string(),
            _ => self.register(hole, expansion),
        }
    }

    fn spelling(&self, hole: &str) -> Option<&'static str> {
        let setting = self.setting;
        Some(match hole {
            "scc" => "implicit-def $scc",
            "dead" => "implicit-def dead $scc",
            "B" => setting.by_wave("B32", "B64"),
            "exec" => setting.by_wave("$exec_lo", "$exec"),
            "vcc" => setting.by_wave("$vcc_lo", "$vcc"),
            "masks" => setting.class(Kind::scalar(Width::Mask)),
            _ => return None,
        })
    }

    fn register(&mut self, hole: &str, expansion: &mut Expansion) -> String {
        let (bank, width) = match hole.trim_start_matches('=').split_at(1) {
            ("m", "ask") => (Some(Bank::Scalar), "mask"),
            ("s", width) => (Some(Bank::Scalar), width),
            ("v", width) => (Some(Bank::Vector), width),
            (_, width) => (None, width),
        };
        let width = match width {
            "mask" => Width::Mask,
            "16" => Width::Half,
            "32" => Width::Dword,
            "64" => Width::Double,
            _ => panic!("no such hole as `{hole}`"),
        };
        if hole.starts_with('=') {
            let result = self.new_value(Kind { bank: bank.expect("a result has a bank"), width }, false);
            let text = format!("{}:{}", result.name, self.setting.class(result.kind));
            expansion.results.push(result);
            return text;
        }
        let value = self.choose(Wanted { bank, width, uniform: expansion.wants_uniform });
        expansion.is_divergent |= !value.is_uniform;
        value.name
    }
}

/// Replaces each bracketed part of `text`. Brackets of one kind do not nest.
fn substitute(text: &str, brackets: [char; 2], mut replace: impl FnMut(&str) -> String) -> String {
    let parts = text.split(brackets).enumerate();
    parts.map(|(index, part)| if index % 2 == 0 { part.to_owned() } else { replace(part) }).collect()
}

/// Adds the `$mode`, `$exec` and `$flat_scr` that llc wants spelled out.
fn with_implicit_operands(line: &str) -> String {
    let (instruction, memory) = line.split_at(line.find(" ::").unwrap_or(line.len()));
    let opcode = instruction.rsplit("= ").next().and_then(|rest| rest.split(' ').next()).unwrap_or_default();
    let is_float = ["_F16", "_F32", "_F64"].iter().any(|ty| opcode.contains(ty));
    let is_vector = ["V_", "GLOBAL_", "DS_", "SCRATCH_", "SI_IF", "SI_ELSE", "SI_LOOP", "SI_END"]
        .iter()
        .any(|start| opcode.starts_with(start));
    let mode = if is_float { ", implicit $mode" } else { "" };
    let exec = if is_vector && opcode != "SI_IF_BREAK" { ", implicit $exec" } else { "" };
    let scratch = if opcode.starts_with("SCRATCH_") { ", implicit $flat_scr" } else { "" };
    format!("{instruction}{mode}{exec}{scratch}{memory}")
}
