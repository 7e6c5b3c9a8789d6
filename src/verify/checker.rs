//! `check`: runs the rules that the function's stage calls for.
//!
//! The function must have passed [`super::structure`]. It need not be in SSA or make any other
//! sense. What could not be checked is itself a finding, so no findings means that all was checked.

use rustc_hash::FxHashMap;

use super::paths::Paths;
use super::stage::{follows_memory_legalizer, is_from_llc};
use super::{
    Finding, Rule, Stage, Staging, call_waits, classes, encoding, final_code, flags, flags_after_ssa, illegal_copies,
    live_ins, lost_lanes, memory_model, readfirstlane, require_gfx11, require_selected, ssa, subregisters, undefined,
};
use crate::analysis::{Cfg, DefUse, FlagPolicy, LanePaths, Lanes, Site};
use crate::ir::{Function, InstRef, VReg};
use crate::source::{Diagnostic, Kind};
use crate::target::{Flags, LaneMask};

/// More findings than this, of one rule and severity in one function, are dropped.
const MAX_ALIKE: usize = 1000;

/// A search for a label can cover the whole function, so all searches together may cover it only this often.
const MAX_SWEEPS: usize = 8;

/// The findings in the order of the text. `hint` is the stage, from a caller who knows the last pass.
pub(crate) fn check(func: &Function, hint: Option<Stage>) -> Vec<Finding> {
    check_at(func, hint).1
}

/// As [`check`], with the stage that the function was held to.
pub(crate) fn check_at(func: &Function, hint: Option<Stage>) -> (Stage, Vec<Finding>) {
    check_dump(func, hint, func)
}

/// As [`check_at`], for a dump that has lost its IR. `original` is a version of the function that has it.
pub(crate) fn check_dump(func: &Function, hint: Option<Stage>, original: &Function) -> (Stage, Vec<Finding>) {
    let def_use = DefUse::new(func);
    let Staging { stage, is_guess } = Staging::of(func, &def_use, hint);
    if let Err(reason) = require_selected(func).and_then(|()| require_body(func)) {
        return (Stage::Selected, vec![Finding::from_diagnostic(Rule::NotUnderstood, &reason)]);
    }
    let (cfg, lanes) = (Cfg::new(func), Lanes::new(func, FlagPolicy::Ignore));
    let paths = LanePaths::new(func, &def_use, &lanes);
    let (found, counts) = Default::default();
    let mut checker =
        Checker { func, original, stage, is_guess, def_use: &def_use, cfg: &cfg, lanes: &lanes, paths, found, counts };
    checker.run_rules();
    let mut findings = checker.found;
    findings.sort_by_key(|finding| finding.labels.first().map(|label| label.span.start));
    (stage, findings)
}

/// What the rules share.
pub(super) struct Checker<'a> {
    pub func: &'a Function,
    /// The function whose IR says where the fences were.
    pub original: &'a Function,
    pub stage: Stage,
    /// The function may in truth be at the stage before.
    pub is_guess: bool,
    pub def_use: &'a DefUse,
    pub cfg: &'a Cfg,
    /// The true lanes, whatever the `dead` and `undef` flags say.
    pub lanes: &'a Lanes,
    paths: LanePaths<'a>,
    found: Vec<Finding>,
    counts: FxHashMap<(Rule, bool), usize>,
}

impl<'a> Checker<'a> {
    fn run_rules(&mut self) {
        // Lanes are the same on every chip.
        ssa::check(self);
        subregisters::check_ranges(self);
        if self.stage.is_ssa() {
            lost_lanes::check(self);
            flags::check(self);
        }
        subregisters::check_widths(self);
        flags_after_ssa::check(self);
        live_ins::check(self);
        undefined::check(self);
        illegal_copies::check_copies(self);

        if let Err(reason) = require_gfx11(self.func).and_then(|()| require_gfx11_opcodes(self.func, self.stage)) {
            self.report(Finding::from_diagnostic(Rule::NotUnderstood, &reason));
        }
        if self.func.target.chip.is_gfx11() {
            classes::check(self);
            encoding::check(self);
            memory_model::check_atomicity(self);
            if self.stage.is_ssa() {
                readfirstlane::check(self);
            } else if self.stage == Stage::Final {
                let paths = Paths::new(self.func);
                final_code::check(self);
                call_waits::check(self, &paths);
                memory_model::check_legalized(self, &paths);
            } else if self.stage == Stage::Allocated && follows_memory_legalizer(self.func) {
                memory_model::check_legalized(self, &Paths::new(self.func));
            }
        }
    }

    pub fn report(&mut self, finding: Finding) {
        let count = self.counts.entry((finding.rule, finding.is_error())).or_default();
        if *count < MAX_ALIKE {
            *count += 1;
            self.found.push(finding);
        }
    }

    pub fn findings(&self) -> &[Finding] {
        &self.found
    }

    /// The lanes of its virtual register that the use at `site` takes, and that are defined and needed.
    pub fn carried(&self, site: Site) -> LaneMask {
        let operand = site.operand(self.func);
        match operand.virtual_reg() {
            Some(vreg) if operand.reads() => self.lanes.demand(self.func, site) & self.lanes.defined[vreg],
            _ => LaneMask::NONE,
        }
    }

    /// The first definition of the register at `site`.
    pub fn definition(&self, site: Site) -> Option<Site> {
        self.def_use.defs[self.func.inst(site.inst).operands()[site.index()].virtual_reg()?].first().copied()
    }

    /// The definition that computes the first of `lanes`, or that leaves it undefined.
    pub fn origin(&self, vreg: VReg, lanes: LaneMask) -> Option<Site> {
        Some(self.paths()?.to_origin(vreg, lanes.iter().next()?).first()?.site)
    }

    /// The use, beyond all copies, that needs the first used lane among `lanes`.
    pub fn final_use(&self, vreg: VReg, lanes: LaneMask) -> Option<Site> {
        Some(self.paths()?.to_end(vreg, (lanes & self.lanes.used[vreg]).iter().next()?).last()?.site)
    }

    fn paths(&self) -> Option<&LanePaths<'a>> {
        let budget = MAX_SWEEPS * self.func.inst_count().max(10_000);
        (self.paths.steps_taken() < budget).then_some(&self.paths)
    }
}

/// People write functions with no body, but llc does not.
fn require_body(func: &Function) -> Result<(), Diagnostic> {
    if func.layout.is_empty() && is_from_llc(func) {
        let empty = func.diagnostic(Kind::Unsupported, format!("`{}` has no code", func.name));
        return Err(empty.with_help("The file may be cut short."));
    }
    Ok(())
}

fn require_gfx11_opcodes(func: &Function, stage: Stage) -> Result<(), Diagnostic> {
    // Selection emits short forms that GFX11 lacks, and `finalize-isel` widens them.
    let is_provisional = |inst: &InstRef| inst.opcode().as_e64().is_some() && stage.is_ssa();
    match func.all_insts().find(|inst| inst.is(Flags::GLOBAL_ISEL | Flags::OTHER_CHIPS) && !is_provisional(inst)) {
        Some(inst) => Err(inst
            .diagnostic(Kind::Unsupported, format!("{} has no instruction {}", func.target.chip.name(), inst.opcode()))
            .with_help("The function is for another chip, or GlobalISel has not finished with it.")),
        None => Ok(()),
    }
}
