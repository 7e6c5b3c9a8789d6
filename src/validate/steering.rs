//! Finds inputs that reach new blocks, and that turn comparisons the way that they have not yet gone.
//!
//! A comparison's operand is often an input, or an input plus a constant. So a run is watched, and
//! where one operand turns up in the input it is replaced by the other, or by a neighbour of that.

use std::ops::ControlFlow;

use fastrand::Rng;
use fixedbitset::FixedBitSet;

use super::Coverage;
use super::budget::Budget;
use super::inputs::{Generator, Input, Run};
use super::values::{FLAVOURS, Palette, pick};
use crate::interp::{Executed, Observer, Outcome, Program, State, Word};
use crate::ir::{Function, Id};

/// How many inputs to watch while blocks are unreached, and how many once only comparisons are open.
const PARENTS_FOR_BLOCKS: u32 = 48;
const PARENTS_FOR_COMPARISONS: u32 = 4;
const CHILDREN: u32 = 4;
const MAX_NOTED: usize = 256;

/// What the runs of one function have covered.
pub(super) struct Explorer<'p, 'm> {
    program: &'p Program<'m>,
    blocks: FixedBitSet,
    decisions: FixedBitSet,
    /// The inputs that were the first to cover something.
    pioneers: Vec<Input>,
}

impl<'p, 'm> Explorer<'p, 'm> {
    pub fn new(program: &'p Program<'m>) -> Self {
        Self { program, blocks: FixedBitSet::new(), decisions: FixedBitSet::new(), pioneers: Vec::new() }
    }

    fn is_news(&self, outcome: &Outcome) -> bool {
        !outcome.reached.is_subset(&self.blocks) || !outcome.decisions.is_subset(&self.decisions)
    }

    pub fn learn(&mut self, input: &Input, outcome: &Outcome) {
        if self.is_news(outcome) {
            self.blocks.union_with(&outcome.reached);
            self.decisions.union_with(&outcome.decisions);
            self.pioneers.push(input.clone());
        }
    }

    fn coverage(&self) -> Coverage {
        Coverage { reached: self.blocks.count_ones(..), total: self.program.block_count() }
    }

    /// The blocks not reached, and the comparisons that have gone only one way.
    pub fn open_decisions(&self) -> usize {
        let Coverage { reached, total } = self.coverage();
        total.saturating_sub(reached) + self.decisions.ones().filter(|&way| !self.decisions.contains(way ^ 1)).count()
    }

    /// Hands each input that covers something new to `found`, even if its run stopped early.
    pub fn explore(
        &mut self,
        generator: &Generator,
        step_limit: u64,
        rng: &mut Rng,
        mut found: impl FnMut(Input, Outcome<'m>) -> ControlFlow<()>,
    ) {
        let mut budget = Budget::for_program(self.program, 2);
        let mut idle = 0;
        while !self.pioneers.is_empty() && !budget.is_spent() && self.open_decisions() != 0 {
            let Coverage { reached, total } = self.coverage();
            idle += 1;
            let is_worthwhile = match reached < total {
                true => idle <= PARENTS_FOR_BLOCKS,
                false => idle <= PARENTS_FOR_COMPARISONS && !budget.is_half_spent(),
            };
            if !is_worthwhile {
                return;
            }
            // The latest have got furthest.
            let [one, other] = [(); 2].map(|()| rng.u32(..self.pioneers.len() as u32) as usize);
            let parent = &self.pioneers[one.max(other)];
            let mut open = OpenComparisons {
                func: self.program.func(),
                seen: &self.decisions,
                noted: Vec::new(),
                rng: rng.fork(),
            };
            let outcome =
                generator.run(self.program, parent, Run::watched(budget.step_limit(parent, step_limit), &mut open));
            budget.spend(parent, &outcome);
            let (noted, parent) = (open.noted, generator.listing(self.program, parent, outcome.memory.pages()));
            for _ in 0..CHILDREN {
                let mut child = parent.clone();
                mutate(generator, &mut child, &noted, rng);
                let outcome = generator.run(self.program, &child, Run::limited(budget.step_limit(&child, step_limit)));
                budget.spend(&child, &outcome);
                if self.is_news(&outcome) {
                    if outcome.halt.is_none() {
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
}

/// Notes the operands of comparisons that have gone only one way.
struct OpenComparisons<'o> {
    func: &'o Function,
    seen: &'o FixedBitSet,
    noted: Vec<[Word; 2]>,
    rng: Rng,
}

impl Observer<'_> for OpenComparisons<'_> {
    fn step(&mut self, step: &Executed) {
        let is_settled = || (0..2).all(|way| self.seen.contains(2 * step.inst.id.index() + way));
        if !step.is_comparison() || !std::ptr::eq(step.inst.func, self.func) || is_settled() {
            return;
        }
        let thread = step.active.iter().nth(self.rng.u32(..step.active.0.count_ones().max(1)) as usize);
        match thread.and_then(|thread| step.compared(thread)) {
            Some(operands) if self.noted.len() < MAX_NOTED => self.noted.push(operands),
            Some(operands) => self.noted[self.rng.u32(..MAX_NOTED as u32) as usize] = operands,
            None => {}
        }
    }
}

fn mutate(generator: &Generator, input: &mut Input, comparisons: &[[Word; 2]], rng: &mut Rng) {
    let mut data = 0;
    generator.edit(&mut input.state, |_, is_data| data += u32::from(is_data));
    if !comparisons.is_empty() && rng.u8(..4) != 0 {
        let mut operands = pick(rng, comparisons);
        rng.shuffle(&mut operands);
        let nudge = pick(rng, &[0, 0, 1, u64::MAX]);
        let [one, other] = operands.map(|operand| operand.bits);
        if substitute(generator, &mut input.state, one, other.wrapping_add(nudge))
            || substitute(generator, &mut input.state, other, one.wrapping_add(nudge))
        {
            return;
        }
        if rng.bool() {
            let (mut countdown, distance) =
                (rng.u32(..data.max(1)), other.wrapping_sub(one).wrapping_add(nudge) as u32);
            return generator.edit(&mut input.state, |dword, is_data| {
                *dword = dword.wrapping_add(if is_data && countdown == 0 { distance } else { 0 });
                countdown = countdown.wrapping_sub(is_data.into());
            });
        }
    }
    let (palette, changes) = (Palette { flavour: pick(rng, &FLAVOURS), is_pure: false }, rng.u32(1..=4) + data / 8);
    input.seed = rng.u64(..);
    input.state.workgroup[0] = rng.u32(..4) << rng.u32(..8);
    generator.edit(&mut input.state, |dword, is_data| {
        if is_data && rng.u32(..data) < changes {
            *dword = generator.draw(palette, rng);
        }
    });
}

/// Replaces the dwords of `from` wherever they stand, or failing that its low half. Says whether any did.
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
