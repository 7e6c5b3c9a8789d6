//! Coverage-guided search for inputs that reach new blocks, or that give a comparison a result that it has not yet had.
//!
//! A comparison's operand is often an input, or an input plus a constant. If a run compares 7 with 1000, we look for 7
//! in the input and replace it with 1000, 999 or 1001. As in a fuzzer, an input joins the corpus if it covers something
//! new.
//!
//! Some blocks are unreachable, and others need an input that we cannot find. As a last resort we force the result of a
//! comparison, so that such a block at least runs on both sides.

use std::ops::ControlFlow;

use fastrand::Rng;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::budget::{Budget, WorkLimit, cost};
use super::inputs::{Distribution, Generator, Input, Run, pick};
use super::pair::ForcedRun;
use crate::interp::{Decision, Executable, Forcing, Outcome, State, Watched, Watcher};
use crate::semantics::Word;
use crate::target::Relations;

/// The search stops after this many parent inputs in a row give nothing new. The first limit applies while some block
/// is unreached, and the second after that.
const PARENTS_FOR_BLOCKS: u32 = 160;
const PARENTS_FOR_COMPARISONS: u32 = 12;
/// How many mutations of each parent are run.
const CHILDREN: u32 = 6;
/// How many times [`Explorer::force`] may pick a comparison to force.
const FORCED_RUNS: u32 = 192;
/// How many variants are tried of a forced run that reaches a new block.
const FORCED_VARIANTS: u32 = 16;
/// How many of the picks come between two calls of [`Explorer::force_settled`], and how many comparisons that tries.
const SETTLED_INTERVAL: u32 = 8;
const SETTLED_COMPARISONS: usize = 16;

/// Why comparisons are being forced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    /// To reach the blocks that no run has.
    Blocks,
    /// To make every comparison go both ways, whether or not that reaches a new block.
    Decisions,
}

/// The other side of the comparison, as far as forcing must know it.
#[derive(Clone, Copy)]
pub(super) struct Counterpart<'c> {
    /// One of the two sides is LLVM IR.
    pub has_ir: bool,
    /// Runs both sides on an input with forcings, given a step limit for BEFORE.
    pub try_forced: &'c dyn Fn(&Generator, &Input, u64) -> ForcedRun,
}

impl Counterpart<'_> {
    /// Whether `variant` counts, given that `original` does and has the same forcings. Beside IR, a difference may only
    /// mean that the forcing missed one side. It did not if it diverts both sides, just as it does in `original`.
    fn can_judge_variant(self, generator: &Generator, [original, variant]: [&Input; 2], step_limit: u64) -> bool {
        let run = |input: &Input| (self.try_forced)(generator, input, step_limit);
        let ForcedRun { counts, paths } = run(variant);
        let diverts_both = |paths: &[FixedBitSet; 2]| {
            let unforced = run(&Input { forcings: variant.forcings[1..].to_vec(), ..variant.clone() }).paths;
            unforced.is_some_and(|unforced| unforced.iter().zip(paths).all(|(unforced, forced)| unforced != forced))
        };
        counts || paths.as_ref().is_some_and(diverts_both) && paths == run(original).paths
    }
}

/// What the runs of one function have covered.
pub(super) struct Explorer<'p, 'm> {
    program: &'p dyn Executable<'m>,
    work_limit: WorkLimit,
    /// The viable blocks that no run has reached.
    unreached: FixedBitSet,
    /// The results that each comparison has had, indexed by [`Decision::index`].
    decisions: FixedBitSet,
    /// The inputs that were the first to cover something, with their costs.
    corpus: Vec<(Input, u64)>,
}

impl<'p, 'm> Explorer<'p, 'm> {
    pub fn new(program: &'p dyn Executable<'m>, work_limit: WorkLimit) -> Self {
        Self {
            program,
            work_limit,
            unreached: program.summary().viable_blocks.clone(),
            decisions: FixedBitSet::new(),
            corpus: Vec::new(),
        }
    }

    pub fn knowing<'r>(
        program: &'p dyn Executable<'m>,
        work_limit: WorkLimit,
        runs: impl Iterator<Item = &'r (Input, Outcome<'r>)>,
    ) -> Self {
        let mut explorer = Self::new(program, work_limit);
        runs.for_each(|(input, outcome)| explorer.learn(input, outcome));
        explorer
    }

    fn covers_more(&self, outcome: &Outcome) -> bool {
        !outcome.reached.is_disjoint(&self.unreached) || !outcome.decisions.is_subset(&self.decisions)
    }

    pub fn learn(&mut self, input: &Input, outcome: &Outcome) {
        if self.covers_more(outcome) {
            self.unreached.difference_with(&outcome.reached);
            self.decisions.union_with(&outcome.decisions);
            // The user's own input has only the memory that it lists, so its mutations would fault. Leave it out.
            self.corpus.extend(input.memory.map(|_| (input.clone(), cost(outcome))));
        }
    }

    pub fn has_unreached_blocks(&self) -> bool {
        !self.unreached.is_clear()
    }

    /// How many possible results have not yet been seen, over all comparisons that have run.
    pub fn open_decisions(&self) -> usize {
        let mut comparisons = Vec::from_iter(self.decisions.ones().map(|index| index / Decision::ALL.len()));
        comparisons.dedup();
        Decision::ALL.len() * comparisons.len() - self.decisions.count_ones(..)
    }

    /// Mutates inputs from the corpus, and passes each that covers something new to `found`, even if its run stopped
    /// early.
    pub fn explore(
        &mut self,
        generator: &Generator,
        wave_limit: u64,
        rng: &mut Rng,
        mut found: impl FnMut(Input, Outcome<'m>) -> ControlFlow<()>,
    ) {
        let (mut budget, mut for_comparisons) = (self.work_limit.budget(150), self.work_limit.budget(25));
        let limit = |input: &Input| wave_limit * input.waves(self.program.interface().wave);
        let mut idle = 0;
        while !self.corpus.is_empty() && !budget.is_spent() {
            idle += 1;
            let is_worthwhile = match self.has_unreached_blocks() {
                true => idle <= PARENTS_FOR_BLOCKS,
                false => idle <= PARENTS_FOR_COMPARISONS && !for_comparisons.is_spent() && self.open_decisions() != 0,
            };
            if !is_worthwhile {
                return;
            }
            let (parent, wants_ties) = (self.parent(rng), !self.has_unreached_blocks() || rng.u8(..8) == 0);
            let (noted, outcome) = self.open_comparisons(generator, parent, limit(parent), wants_ties, rng);
            [&mut budget, &mut for_comparisons].into_iter().for_each(|budget| budget.spend_watched(&outcome));
            let parent = generator.with_touched_memory(self.program, parent, outcome.memory.pages());
            for _ in 0..CHILDREN {
                let mut child = parent.clone();
                self.mutate(generator, &mut child, &noted, rng);
                if !generator.admits(&child) {
                    continue;
                }
                let outcome = generator.run(self.program, &child, Run::limited(limit(&child)));
                [&mut budget, &mut for_comparisons].into_iter().for_each(|budget| budget.spend(&outcome));
                if self.covers_more(&outcome) {
                    if outcome.is_defined() {
                        self.learn(&child, &outcome);
                        idle = 0;
                    }
                    if found(child, outcome).is_break() {
                        return;
                    }
                }
            }
        }
    }

    /// Goes on to the blocks that [`Self::explore`] could not reach, by forcing comparisons.
    pub fn force(
        &mut self,
        generator: &Generator,
        wave_limit: u64,
        goal: Goal,
        counterpart: Counterpart,
        rng: &mut Rng,
        mut found: impl FnMut(Input, Outcome<'m>) -> ControlFlow<()>,
    ) {
        let limit = |input: &Input| wave_limit * input.waves(self.program.interface().wave);
        let (mut budget, mut forced) = (self.work_limit.budget(100), self.decisions.clone());
        let mut for_variants = self.work_limit.budget(25);
        for round in 1..=FORCED_RUNS {
            if self.corpus.is_empty() || goal == Goal::Blocks && !self.has_unreached_blocks() || budget.is_spent() {
                return;
            }
            let mut input = self.parent(rng).clone();
            let (choices, outcome) = match goal == Goal::Blocks && round.is_multiple_of(SETTLED_INTERVAL) {
                true => self.force_settled(generator, &mut input, wave_limit, rng),
                false => {
                    let (noted, outcome) = self.open_comparisons(generator, &input, limit(&input), false, rng);
                    let each_way =
                        |operands| [Relations::EQUAL, Relations::LESS, Relations::GREATER].map(|it| (operands, it));
                    (rng.choice(noted).into_iter().flat_map(each_way).collect(), outcome)
                }
            };
            budget.spend_watched(&outcome);
            for (operands, relation) in choices {
                input.forcings.insert(0, Forcing { operands, relation, survives_selection: counterpart.has_ir });
                let outcome = generator.run(self.program, &input, Run::limited(limit(&input)));
                budget.spend(&outcome);
                let has_new_block = !outcome.reached.is_disjoint(&self.unreached);
                // Reaching a block may take several forced comparisons, so keep this input even if it reached none.
                let is_new = outcome.is_defined() && (has_new_block || !outcome.decisions.is_subset(&forced));
                if is_new && (counterpart.try_forced)(generator, &input, limit(&input)).counts {
                    let variants =
                        self.variants(generator, counterpart, &input, &outcome, limit(&input), &mut for_variants);
                    self.unreached.difference_with(&outcome.reached);
                    forced.union_with(&outcome.decisions);
                    self.corpus.push((input.clone(), cost(&outcome)));
                    let own = (has_new_block || goal == Goal::Decisions).then(|| (input.clone(), outcome));
                    if own.into_iter().chain(variants).any(|(input, outcome)| found(input, outcome).is_break()) {
                        return;
                    }
                }
                input.forcings.remove(0);
            }
        }
    }

    /// Other inputs that the forcings of `input` lead to the new blocks of its `outcome`. One run alone would clear a wrong
    /// block whenever its values happen to hide the fault, and beside IR the search goes on until they do.
    fn variants(
        &self,
        generator: &Generator,
        counterpart: Counterpart,
        input: &Input,
        outcome: &Outcome,
        step_limit: u64,
        budget: &mut Budget,
    ) -> Vec<(Input, Outcome<'m>)> {
        let (new_blocks, mut variants) = (&outcome.reached & &self.unreached, Vec::new());
        if new_blocks.is_clear() {
            return variants;
        }
        let mut parent = generator.with_touched_memory(self.program, input, outcome.memory.pages());
        let mut rng = Rng::with_seed(outcome.steps);
        for _ in 0..FORCED_VARIANTS {
            if budget.is_spent() {
                break;
            }
            // A forcing applies to certain operands, so it is lost if a dword that they come from changes.
            let (mut child, distribution) = (parent.clone(), Distribution::any(&mut rng));
            generator.edit(&mut child.state, |dword, is_data| {
                if is_data && rng.u8(..3) == 0 {
                    *dword = generator.draw(distribution, &mut rng);
                }
            });
            if child.state == parent.state || !generator.admits(&child) {
                continue;
            }
            let outcome = generator.run(self.program, &child, Run::limited(step_limit));
            budget.spend(&outcome);
            let is_there = outcome.is_defined() && new_blocks.is_subset(&outcome.reached);
            if is_there && counterpart.can_judge_variant(generator, [input, &child], step_limit) {
                parent.clone_from(&child);
                variants.push((child, outcome));
            }
        }
        variants
    }

    /// A block may need two conditions that never hold together, such as a workgroup of one thread and a thread other
    /// than the first. Each comparison has then had both its results. This replaces `input` by one of several threads,
    /// and returns ways to make the comparisons of its run find equal operands.
    fn force_settled(
        &self,
        generator: &Generator,
        input: &mut Input,
        wave_limit: u64,
        rng: &mut Rng,
    ) -> (Vec<([Word; 2], Relations)>, Outcome<'m>) {
        let several = self.corpus.iter().filter(|(it, _)| it.state.thread_count() > 2 && !it.is_forced());
        if let Some((chosen, _)) = rng.choice(Vec::from_iter(several)) {
            input.clone_from(chosen);
        }
        let mut all = OpenComparisons {
            seen: &FixedBitSet::new(),
            wants_ties: false,
            noted: FxHashMap::default(),
            rng: rng.fork(),
        };
        let step_limit = wave_limit * input.waves(self.program.interface().wave);
        let outcome = generator.run(self.program, input, Run::watched(step_limit, &mut all));
        let mut unequal = Vec::from_iter(all.noted.into_values().filter(|[one, other]| one != other));
        rng.shuffle(&mut unequal);
        (unequal.into_iter().take(SETTLED_COMPARISONS).map(|operands| (operands, Relations::EQUAL)).collect(), outcome)
    }

    /// Runs `input`, and returns the operands of each comparison that has not yet had every result.
    fn open_comparisons(
        &self,
        generator: &Generator,
        input: &Input,
        step_limit: u64,
        wants_ties: bool,
        rng: &mut Rng,
    ) -> (Vec<[Word; 2]>, Outcome<'m>) {
        let seen = &self.decisions;
        let mut open = OpenComparisons { seen, wants_ties, noted: FxHashMap::default(), rng: rng.fork() };
        let outcome = generator.run(self.program, input, Run::watched(step_limit, &mut open));
        (open.noted.into_values().collect(), outcome)
    }

    /// Picks an input to mutate. It prefers recent ones, which have got furthest, and cheap ones.
    fn parent(&self, rng: &mut Rng) -> &Input {
        let [one, other] = [(); 2].map(|()| rng.usize(..self.corpus.len()));
        let cheaper = if self.corpus[one].1 <= self.corpus[other].1 { one } else { other };
        &self.corpus[if rng.bool() { one.max(other) } else { cheaper }].0
    }

    fn mutate(&self, generator: &Generator, input: &mut Input, comparisons: &[[Word; 2]], rng: &mut Rng) {
        if !comparisons.is_empty() && rng.u8(..4) != 0 {
            let mut operands = pick(rng, comparisons);
            rng.shuffle(&mut operands);
            let nudge = pick(rng, &[0, 0, 1, u64::MAX]);
            let [one, other] = operands.map(|operand| operand.bits);
            let is_substituted = rng.u8(..4) != 0
                && (substitute(generator, &mut input.state, one, other.wrapping_add(nudge))
                    || substitute(generator, &mut input.state, other, one.wrapping_add(nudge)));
            if is_substituted {
                return;
            }
            if rng.u8(..4) != 0 {
                // The operand may be computed from an input, so move one input by the distance between the operands.
                let distance =
                    (other.wrapping_sub(one).wrapping_add(nudge) as u32) << pick(rng, &[0, 0, 0, 1, 2, 3, 4, 5, 16]);
                let is_xor = rng.u8(..4) == 0;
                let change =
                    |dword: u32| if is_xor { dword ^ (one ^ other) as u32 } else { dword.wrapping_add(distance) };
                return change_one(generator, &mut input.state, rng, change);
            }
        }
        if rng.u8(..4) == 0 {
            return generator.move_workgroup(self.program, &mut input.state, rng);
        }
        let mut data = 0;
        generator.edit(&mut input.state, |_, is_data| data += u32::from(is_data));
        let (distribution, changes) = (Distribution::any(rng), rng.u32(1..=4) + data / pick(rng, &[1, 2, 8]));
        input.memory.iter_mut().for_each(|contents| contents.seed = rng.u64(..));
        generator.edit(&mut input.state, |dword, is_data| {
            if is_data && rng.u32(..data) < changes {
                *dword = generator.draw(distribution, rng);
            }
        });
    }
}

/// Records one pair of operands for each comparison that has not yet had every result. It usually keeps the closest
/// pair, and sometimes a random one.
struct OpenComparisons<'o> {
    seen: &'o FixedBitSet,
    /// Whether a comparison also counts as open until its operands have been equal.
    wants_ties: bool,
    noted: FxHashMap<usize, [Word; 2]>,
    rng: Rng,
}

impl Watcher<'_> for OpenComparisons<'_> {
    fn step(&mut self, step: &Watched) {
        let ways = &Decision::ALL[..if self.wants_ties { 3 } else { 2 }];
        let is_settled = || ways.iter().all(|way| self.seen.contains(way.index(step.site.index)));
        if !step.flow.is_comparison || step.is_in_callee || is_settled() {
            return;
        }
        let distance = |[one, other]: &[Word; 2]| one.bits.abs_diff(other.bits);
        let known = self.noted.get(&step.site.index).copied();
        let pairs = Vec::from_iter(step.active.iter().filter_map(|thread| step.probe.compared(thread)).chain(known));
        let chosen =
            if self.rng.u8(..4) == 0 { self.rng.choice(pairs) } else { pairs.into_iter().min_by_key(distance) };
        self.noted.extend(chosen.map(|pair| (step.site.index, pair)));
    }
}

/// Applies `change` to one random dword. At least half the time that is an argument, since memory would outnumber them.
fn change_one(generator: &Generator, state: &mut State, rng: &mut Rng, change: impl Fn(u32) -> u32) {
    let (mut arguments, mut all) = (0, 0);
    generator.edit_arguments(state, |_, is_data| arguments += u32::from(is_data));
    generator.edit(state, |_, is_data| all += u32::from(is_data));
    let among = if arguments > 0 && rng.bool() { arguments } else { all.max(1) };
    let mut countdown = rng.u32(..among);
    generator.edit(state, |dword, is_data| {
        *dword = if is_data && countdown == 0 { change(*dword) } else { *dword };
        countdown = countdown.wrapping_sub(is_data.into());
    });
}

/// Replaces each dword of `from` in the input with the matching dword of `to`. If there is none, it tries the low 16
/// bits. Returns whether anything changed.
fn substitute(generator: &Generator, state: &mut State, from: u64, to: u64) -> bool {
    let mut changed = false;
    let dwords = [0, 32].map(|shift| ((from >> shift) as u32, (to >> shift) as u32));
    generator.edit(state, |dword, is_data| {
        // A pointer may become null, but not another pointer.
        if let Some(&(_, new)) = dwords.iter().find(|&&(old, new)| old == *dword && old != new && (is_data || to == 0))
        {
            (*dword, changed) = (new, true);
        }
    });
    if changed || from as u16 == to as u16 {
        return changed;
    }
    generator.edit(state, |dword, is_data| {
        for shift in [0, 16].into_iter().filter(|_| is_data) {
            if (*dword >> shift) as u16 == from as u16 {
                (*dword, changed) = (*dword & !(0xffff << shift) | u32::from(to as u16) << shift, true);
            }
        }
    });
    changed
}
