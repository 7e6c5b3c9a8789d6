//! The state that the rules of `check` share: the function, its analyses, and the findings so far.

use rustc_hash::FxHashMap;

use super::{Finding, Rule};
use crate::analysis::{Cfg, DefUse, LanePaths, Lanes, Site};
use crate::ir::{Certainty, Function, InferredStage, Stage, VReg};
use crate::target::LaneMask;

/// More findings than this, of one rule and severity in one function, are dropped.
const MAX_ALIKE: usize = 1000;

/// Finding the operand for a label may search the whole function. All such searches together may cover it this many
/// times, after which findings get fewer labels.
const MAX_SWEEPS: usize = 8;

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
    /// The lanes that are really defined and used, whatever the `dead` and `undef` flags say.
    pub lanes: &'a Lanes,
    paths: LanePaths<'a>,
    found: Vec<Finding>,
    counts: FxHashMap<(Rule, bool), usize>,
}

impl<'a> Checker<'a> {
    pub fn new(
        func: &'a Function,
        original: &'a Function,
        stage: InferredStage,
        def_use: &'a DefUse,
        cfg: &'a Cfg,
        lanes: &'a Lanes,
    ) -> Self {
        let paths = LanePaths::new(func, def_use, lanes);
        let (stage, is_guess) = (stage.assumed, stage.certainty == Certainty::Likely);
        let (found, counts) = Default::default();
        Self { func, original, stage, is_guess, def_use, cfg, lanes, paths, found, counts }
    }

    /// The findings, in the order of the text.
    pub fn finish(mut self) -> Vec<Finding> {
        self.found.sort_by_key(|finding| finding.labels.first().map(|label| label.span.start));
        self.found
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

    /// The lanes that the use at `site` reads from its virtual register, and that are both defined and needed.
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

    /// The definition that computes the lowest of `lanes`, or that leaves it undefined. It looks through copies.
    pub fn origin(&self, vreg: VReg, lanes: LaneMask) -> Option<Site> {
        Some(self.paths()?.to_origin(vreg, lanes.iter().next()?).first()?.site)
    }

    /// A use that needs the lowest used lane among `lanes`. It looks through copies.
    pub fn final_use(&self, vreg: VReg, lanes: LaneMask) -> Option<Site> {
        Some(self.paths()?.to_end(vreg, (lanes & self.lanes.used[vreg]).iter().next()?).last()?.site)
    }

    fn paths(&self) -> Option<&LanePaths<'a>> {
        let budget = MAX_SWEEPS * self.func.inst_count().max(10_000);
        (self.paths.steps_taken() < budget).then_some(&self.paths)
    }
}
