//! What llc is to compile, and with which flags.

use std::borrow::Cow;
use std::sync::Arc;

use super::{compilation, retarget};
use crate::ir::{Module, Stage};
use crate::source::{Diagnostic, Kind, Source};
use crate::syntax::{IrFile, TargetOptions, print_module, run_line_flag};
use crate::target::{Capability, Chip, Release, Target};
use crate::verify;

const DEFAULT_TRIPLE: &str = "amdgcn-amd-amdhsa";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Ir,
    Mir,
}

impl Language {
    /// The value of LLVM's `-x` flag.
    pub(super) fn name(self) -> &'static str {
        if self == Self::Ir { "ir" } else { "mir" }
    }
}

#[derive(Clone)]
pub(crate) struct Program {
    pub name: String,
    pub(super) language: Language,
    pub(super) bytes: Vec<u8>,
    /// The target, and for MIR where in the pipeline to start.
    pub flags: Vec<String>,
    /// The chip of `--mcpu`, which overrules the IR.
    pub(super) chosen_chip: Option<Chip>,
    /// The chip of `-- -mcpu`, which as in llc does not.
    pub(super) chip_in_users_flags: Option<String>,
    /// The release that llc's output is read with. Without one, it is inferred from that output.
    pub release: Option<Release>,
}

impl Program {
    /// IR as text or as bitcode. `flags` are the user's own, which come last and win.
    pub fn ir(name: &str, bytes: Vec<u8>, options: &TargetOptions, flags: &[String]) -> Result<Self, Diagnostic> {
        let text = str::from_utf8(&bytes).ok();
        let stated =
            |option: &Option<String>, flag| option.clone().or_else(|| Some(run_line_flag(text?, flag)?.to_owned()));
        let is_shader = |text: &str| {
            ["ps", "vs", "cs", "gs", "hs", "gfx"].iter().any(|kind| text.contains(&format!(" amdgpu_{kind} ")))
        };
        // Bitcode spells its triple out in its table of symbols.
        let sign = if text.is_some() { "target triple" } else { "amdgcn-" };
        let default_triple = if text.is_some_and(is_shader) { "amdgcn-amd-amdpal" } else { DEFAULT_TRIPLE };
        let default_triple = memchr::memmem::find(&bytes, sign.as_bytes()).is_none().then_some(default_triple);
        // Passes over the whole module look at `-mcpu`, so it should agree with the functions.
        let named_chip = text.and_then(|text| retarget::named_chips(text).find_map(Chip::named));
        let target = [
            ("mtriple", stated(&options.triple, "mtriple").or(default_triple.map(str::to_owned))),
            ("mcpu", stated(&options.cpu, "mcpu").or(Some(named_chip.unwrap_or(Chip::GFX1100).name().to_owned()))),
            ("mattr", stated(&options.features, "mattr").map(with_one_wave_size)),
        ];
        Self::new(name, Language::Ir, bytes, options, &target, flags)
    }

    /// A test as its own RUN line compiles it. Fails if mirlane could not run the code.
    pub fn as_run(test: &Source, flags: Vec<String>) -> Result<Self, Diagnostic> {
        let (text, chip) = (test.text(), flag_value(&flags, "mcpu"));
        let chip = chip.as_deref();
        let runs = |name| Chip::named(name).is_some_and(|chip| Target::new(chip).supports(Capability::Execute));
        if !chip.map_or(text.contains("\"target-cpu\""), runs) {
            return Err(Diagnostic::unsupported(format!(
                "mirlane cannot run code for {}",
                chip.unwrap_or("llc's generic chip")
            )));
        }
        let language = if IrFile::recognises(text) { Language::Ir } else { Language::Mir };
        Ok(Self {
            name: test.name().to_owned(),
            language,
            bytes: text.into(),
            flags,
            chosen_chip: None,
            chip_in_users_flags: None,
            release: None,
        })
    }

    /// Makes IR that names another chip compile for `chip`. Returns that other chip.
    pub fn retarget(&mut self, chip: Chip) -> Option<String> {
        let other = retarget::other_chip(&self.text(), chip.name())?.to_owned();
        self.bytes = retarget::for_chip(&self.text(), chip).into();
        Some(other)
    }

    /// The same flags for other IR.
    pub fn with_text(&self, text: String) -> Self {
        Self { bytes: text.into(), ..self.clone() }
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes)
    }

    fn new(
        name: &str,
        language: Language,
        bytes: Vec<u8>,
        options: &TargetOptions,
        defaults: &[(&str, Option<String>)],
        flags: &[String],
    ) -> Result<Self, Diagnostic> {
        let chosen_chip = options.checked_chip()?;
        let chip_in_users_flags = flag_value(flags, "mcpu");
        if let Some((ours, theirs)) = options.cpu.as_ref().zip(chip_in_users_flags.as_ref()).filter(|(a, b)| a != b) {
            return Err(Diagnostic::bad_input(format!("--mcpu says {ours}, and llc's -mcpu says {theirs}")));
        }
        let flags = with_defaults(defaults, flags);
        Ok(Self {
            name: name.to_owned(),
            language,
            bytes,
            flags,
            chosen_chip,
            chip_in_users_flags,
            release: options.release,
        })
    }

    /// Unless `flags` say where to start, the MIR must be in SSA, and starts at the copy fixer.
    pub fn mir(module: &Module, options: &TargetOptions, flags: &[String]) -> Result<Self, Diagnostic> {
        let name = module.source.name();
        let first = module.functions.first().ok_or_else(|| module.empty_error())?;
        let has_start = flags.iter().any(|flag| is_flag_among(flag, &["start-", "run-pass", "passes"]));
        let is_late = |func: &&_| verify::check_at(func, None).0.assumed > Stage::Fixed;
        if let Some(func) = module.functions.iter().find(is_late).filter(|_| !has_start) {
            let late = func.diagnostic(Kind::BadInput, format!("`{}` is no longer in SSA", func.name));
            return Err(late.with_help("say where llc is to start, as in `-- -start-after=register-coalescer`"));
        }
        let has_triple = module.ir.text().contains("target triple");
        let triple = run_line_flag(module.source.text(), "mtriple").or((!has_triple).then_some(DEFAULT_TRIPLE));
        let defaults = [
            ("mtriple", options.triple.as_deref().or(triple).map(str::to_owned)),
            ("mcpu", Some(first.target.chip.name().to_owned())),
            ("mattr", Some(with_one_wave_size(first.target.features()))),
            ("start-before", (!has_start).then(|| "si-fix-sgpr-copies".to_owned())),
        ];
        let bytes = print_module(module).concat().into_bytes();
        Self::new(name, Language::Mir, bytes, options, &defaults, flags)
    }

    /// Whether the IR names a null pointer or a poison one. Reduction makes many, and a test is better without.
    pub fn has_null_or_poison_pointers(&self) -> bool {
        let text = self.text();
        let is_null_or_poison = |rest: &str| {
            let value = rest.split([' ', ',', '\n']).find(|word| !word.starts_with("addrspace("));
            value.is_some_and(|value| ["null", "poison", "undef"].contains(&value.trim_end_matches(')')))
        };
        self.language == Language::Ir && text.split("ptr ").skip(1).any(is_null_or_poison)
    }

    pub(super) fn target_options(&self) -> TargetOptions {
        TargetOptions::default().or_release(|| self.release)
    }

    /// Reads MIR that llc has printed for this program.
    pub(super) fn read_output(&self, output: Arc<Source>) -> Result<Module, Diagnostic> {
        let mut module = compilation::reference(output, &self.target_options())?;
        // Unlike the other flags for floats, this one leaves no trace in what llc prints.
        let contracts_floats = flag_value(&self.flags, "fp-contract").is_some_and(|mode| mode == "fast");
        module.functions.iter_mut().for_each(|func| func.target.contracts_floats = contracts_floats);
        Ok(module)
    }

    /// Whether the name of some flag starts with one of `kinds`.
    pub(super) fn has_flag_among(&self, kinds: &[&str]) -> bool {
        self.flags.iter().any(|flag| is_flag_among(flag, kinds))
    }

    /// The flags without those whose names start with one of `kinds`, and without their values.
    pub(super) fn flags_without(&self, kinds: &[&str]) -> Vec<String> {
        let (mut kept, mut flags) = (Vec::new(), self.flags.iter());
        while let Some(flag) = flags.next() {
            if !is_flag_among(flag, kinds) {
                kept.push(flag.clone());
            } else if !flag.contains('=') {
                flags.next();
            }
        }
        kept
    }
}

/// The prefixes of llc's flags that choose which passes run.
pub(super) const ANY_SELECTION: &[&str] = &["start-", "stop-", "run-pass", "passes"];

pub(super) fn is_flag_among(flag: &str, kinds: &[&str]) -> bool {
    flag.starts_with('-') && kinds.iter().any(|kind| flag.trim_start_matches('-').starts_with(kind))
}

/// The value that `flags` give llc's flag `name`, however they spell it.
fn flag_value(flags: &[String], name: &str) -> Option<String> {
    run_line_flag(&format!("RUN: {}", flags.join(" ")), name).map(str::to_owned)
}

/// Puts `defaults` before the user's `flags`. llc rejects a repeated flag, so a default is dropped if the user gives
/// that flag too. `-mattr` is the exception, since features add up.
fn with_defaults(defaults: &[(&str, Option<String>)], flags: &[String]) -> Vec<String> {
    let is_given = |name: &str| name != "mattr" && flags.iter().any(|flag| is_flag_among(flag, &[name]));
    let wanted = defaults.iter().filter(|(name, _)| !is_given(name));
    wanted
        .filter_map(|(name, value)| Some(format!("-{name}={}", value.as_ref()?)))
        .chain(flags.iter().cloned())
        .collect()
}

/// llc adds `features` to those of the IR, and would then have both wave sizes.
fn with_one_wave_size(features: String) -> String {
    match features.split(',').rfind(|feature| feature.starts_with("+wavefrontsize")) {
        Some("+wavefrontsize64") => features + ",-wavefrontsize32",
        Some("+wavefrontsize32") => features + ",-wavefrontsize64",
        _ => features,
    }
}
