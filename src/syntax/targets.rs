//! Decides each function's target: from options, else IR attributes, else the first `RUN:` line.

use std::sync::OnceLock;

use super::embedded::attribute;
use crate::ir::Function;
use crate::source::Diagnostic;
use crate::target::{Chip, Features, Release, Target, Wave, nearest};

/// What llc's `-mtriple`, `-mcpu` and `-mattr` would say. Each overrides what the input says.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TargetOptions {
    /// Such as `amdgcn-amd-amdhsa`.
    pub triple: Option<String>,
    /// Such as `gfx1100`.
    pub cpu: Option<String>,
    /// Such as `-real-true16,+wavefrontsize64`.
    pub features: Option<String>,
    /// The release of LLVM that the input is from. Without one, it is inferred.
    pub(crate) release: Option<Release>,
    /// Which dump to read from a log: `PASS`, `PASS,N` or `last`.
    pub(crate) dump: Option<String>,
    /// The `RUN:` line to follow if the input has none.
    pub(crate) default_run_line: String,
    /// As in llc: `RUN:` lines say nothing, and `cpu` is only for functions whose IR names no chip.
    pub(crate) as_llc: bool,
}

impl TargetOptions {
    /// With the release that `infer` gives, unless one has been chosen.
    pub(crate) fn or_release(&self, infer: impl FnOnce() -> Option<Release>) -> Self {
        Self { release: self.release.or_else(infer), ..self.clone() }
    }

    /// The options for the text `own`, which is another version of the MIR `other`. Printing MIR drops its `RUN:` line, so
    /// if `own` names no chip, it follows that of `other`.
    pub(crate) fn for_version_of(&self, own: &str, other: &str) -> Self {
        let run_line = if own.contains("\"target-cpu\"") { "" } else { first_run_line(other) };
        Self { default_run_line: run_line.to_owned(), ..self.clone() }
    }

    fn run_line_of<'a>(&'a self, text: &'a str) -> &'a str {
        match self.as_llc {
            true => "",
            false => Some(first_run_line(text)).filter(|line| !line.is_empty()).unwrap_or(&self.default_run_line),
        }
    }

    /// From these options, or else from the IR, or else from the first `RUN:` line of `text`. With `-march` alone, llc
    /// takes the host's OS, which is as good as none.
    pub(super) fn triple_of<'a>(&'a self, text: &'a str, ir_triple: Option<&'a str>) -> Option<&'a str> {
        let of_run_line = || {
            let line = self.run_line_of(text);
            flag(line, "mtriple").or_else(|| flag(line, "march"))
        };
        self.triple.as_deref().or(ir_triple).or_else(of_run_line)
    }

    /// The chip that `cpu` names.
    ///
    /// # Errors
    /// The chip is unknown, or a feature is misspelled.
    pub(crate) fn checked_chip(&self) -> Result<Option<Chip>, Diagnostic> {
        self.features.as_deref().map_or(Ok(()), require_no_misspelling)?;
        let unknown =
            |name| Diagnostic::bad_input(format!("`{name}` is no amdgcn chip")).suggesting(Chip::suggest(name));
        self.cpu.as_deref().map(|name| Chip::named(name).ok_or_else(|| unknown(name))).transpose()
    }
}

/// What a function's code shows of its target.
#[derive(Clone, Copy, Default)]
pub(super) struct Signs {
    pub chip: Option<Chip>,
    pub wave: Option<Wave>,
    pub true16: Option<bool>,
}

pub(super) struct Targets<'a> {
    pub triple: Option<&'a str>,
    chosen_chip: Option<Chip>,
    options: &'a TargetOptions,
    text: &'a str,
    /// Finding it may scan the whole file, so we look only if the options and the IR leave something open.
    run_line: OnceLock<&'a str>,
}

impl<'a> Targets<'a> {
    pub fn new(options: &'a TargetOptions, text: &'a str, ir_triple: Option<&'a str>) -> Result<Self, Diagnostic> {
        let triple = options.triple_of(text, ir_triple);
        if let Some(triple) = triple.filter(|triple| !triple.is_empty() && !triple.starts_with("amdgcn")) {
            return Err(Diagnostic::unsupported(format!("mirlane reads MIR for amdgcn, and this is for `{triple}`")));
        }
        if triple.is_none() && has_foreign_layout(text) {
            return Err(Diagnostic::unsupported("mirlane reads MIR for amdgcn, and this has another data layout")
                .with_help("give llc `-mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100`, or it compiles for the host"));
        }
        Ok(Self { triple, chosen_chip: options.checked_chip()?, options, text, run_line: OnceLock::new() })
    }

    fn run_line_flag(&self, name: &str) -> Option<&'a str> {
        flag(self.run_line.get_or_init(|| self.options.run_line_of(self.text)), name)
    }

    /// A RUN line's features apply only to its own chip, and only if the options give no features.
    fn run_line_features(&self) -> Option<&'a str> {
        let describes = |chip: Chip| self.run_line_flag("mcpu").is_none_or(|name| name == chip.name());
        (self.options.features.is_none() && self.chosen_chip.is_none_or(describes))
            .then(|| self.run_line_flag("mattr"))?
    }

    pub fn of(&self, func: &Function) -> Target {
        self.resolve(func.attribute("target-cpu"), func.attribute("target-features"), Signs::default())
    }

    /// The target of a function whose IR has this group of attributes.
    pub fn with_attributes(&self, group: &str) -> Target {
        self.resolve(attribute(group, "target-cpu"), attribute(group, "target-features"), Signs::default())
    }

    pub fn release(&self) -> Release {
        self.options.release.unwrap_or_default()
    }

    /// The target of code with no IR: what it shows, except where the options or the RUN line say otherwise.
    pub fn without_ir(&self, signs: Signs) -> Target {
        self.resolve(None, None, signs)
    }

    pub fn resolve(&self, cpu: Option<&str>, features: Option<&str>, signs: Signs) -> Target {
        let named = |name| Chip::named(name).unwrap_or(Chip::UNKNOWN);
        let chip = match self.options.as_llc {
            true => cpu.map(named).or(self.chosen_chip).or(Chip::named("generic")),
            false => self.chosen_chip.or_else(|| cpu.or_else(|| self.run_line_flag("mcpu")).map(named)),
        };
        let features = features.or_else(|| self.run_line_features()).unwrap_or_default();
        let mut base = Target::in_release(chip.or(signs.chip).unwrap_or(Chip::GFX1100), self.release());
        base.wave = signs.wave.filter(|_| base.wave == Wave::W32).unwrap_or(base.wave);
        base.true16 = signs.true16.filter(|_| base.chip.has(Features::TRUE16)).unwrap_or(base.true16);
        base.with_features(features).with_features(self.options.features.as_deref().unwrap_or_default())
    }
}

/// The first data layout in `text` that follows `indentation`.
pub(super) fn data_layout<'a>(text: &'a str, indentation: &str) -> Option<&'a str> {
    let start = memchr::memmem::find(text.as_bytes(), format!("\n{indentation}target datalayout").as_bytes())?;
    text[start..].split('"').nth(1)
}

/// llc writes no triple when it was given none, but it does write the data layout.
pub(super) fn has_foreign_layout(text: &str) -> bool {
    let layout = data_layout(text, "  ").unwrap_or_default();
    !layout.is_empty() && !layout.split('-').any(|part| matches!(part, "A5" | "p1:64:64"))
}

/// Most of LLVM's features mean nothing here and are ignored, but a typo in one that matters must be an error.
fn require_no_misspelling(features: &str) -> Result<(), Diagnostic> {
    for name in features.split(',').map(|feature| feature.trim().trim_start_matches(['+', '-'])) {
        if let Some(near) = nearest(name, Target::FEATURES.into_iter()).filter(|&near| near != name) {
            return Err(Diagnostic::bad_input(format!("unknown feature `{name}`")).suggesting(Some(near)));
        }
    }
    Ok(())
}

/// The value that the first `RUN:` line gives a flag.
pub(crate) fn run_line_flag<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    flag(first_run_line(text), name)
}

/// The first `RUN:` command, with the lines that continue it.
fn first_run_line(text: &str) -> &str {
    let Some(start) = memchr::memmem::find(text.as_bytes(), b"RUN:") else { return "" };
    let rest = &text[start..];
    let ends = rest.match_indices('\n').map(|(at, _)| at).find(|&at| !rest[..at].trim_end().ends_with('\\'));
    &rest[..ends.unwrap_or(rest.len())]
}

/// The value of `-name=value`, `--name=value` or `-name value`, in the first command of a pipeline that has one.
/// As in llc, the last of several counts.
fn flag<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.split('|').find_map(|command| {
        let (mut words, mut value) = (command.split_whitespace(), None);
        while let Some(word) = words.next() {
            match word.strip_prefix('-').and_then(|word| word.trim_start_matches('-').strip_prefix(name)) {
                Some("") => value = words.next(),
                Some(rest) if rest.starts_with('=') => value = Some(rest[1..].trim_matches(['"', '\''])),
                _ => {}
            }
        }
        value
    })
}
