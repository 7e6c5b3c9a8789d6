//! Runs each block once for all the paths that lead to it, and each loop up to a bound.

use fixedbitset::FixedBitSet;

use super::execution::{Attempt, Execution};
use crate::symbolic::{Bit, Guard, spend, work_left};

const MAX_DEPTH: u32 = 16;
/// About what a step costs, gates and all. It is only for choosing the bound.
const TYPICAL_STEP: u64 = 250;
/// How many more trips AFTER may take than BEFORE, as it does if a pass has rotated the loop.
const EXTRA_TRIPS: u32 = 2;

/// One version of a function, whose blocks are numbered.
pub(in crate::interp) trait Walker<'p> {
    fn execution(&mut self) -> &mut Execution<'p>;

    fn successors(&self, block: usize) -> Vec<usize>;

    fn step_count(&self, block: usize) -> usize;

    /// Runs `block` where `path` holds, and returns the condition of each branch that it may take.
    fn execute(&mut self, block: usize, path: Guard) -> Attempt<Vec<(usize, Guard)>>;

    /// A condition that holds in at least one thread of a wave that has taken `path`.
    fn witness(&mut self, path: Guard) -> Attempt<Guard>;
}

struct Unroller {
    /// The blocks in reverse postorder. The other fields are indexed by position in this.
    order: Vec<usize>,
    position: Vec<usize>,
    /// For the header of a loop, its blocks.
    loops: Vec<Option<FixedBitSet>>,
    /// The paths that have yet to run each block.
    waiting: Vec<Guard>,
}

/// Runs a function that has `count` blocks from `entry`, wherever `path` holds.
pub(in crate::interp) fn walk<'p>(walker: &mut impl Walker<'p>, count: usize, entry: usize, path: Guard) -> Attempt {
    let mut unroller = Unroller::new(walker, count, entry)?;
    unroller.choose_bound(walker)?;
    unroller.waiting[0] = path;
    (0..unroller.order.len()).try_for_each(|at| unroller.visit(walker, at))?;
    match unroller.waiting.iter().all(|&path| path == Guard::NEVER) {
        true => Ok(()),
        false => Err("a loop has more than one entry".into()),
    }
}

impl Unroller {
    fn new<'p>(walker: &mut impl Walker<'p>, count: usize, entry: usize) -> Attempt<Self> {
        let (mut order, mut seen) = (Vec::new(), FixedBitSet::with_capacity(count));
        let mut stack = vec![(entry, walker.successors(entry))];
        seen.insert(entry);
        while let Some((block, successors)) = stack.last_mut() {
            match successors.pop() {
                Some(next) if seen.put(next) => {}
                Some(next) => stack.push((next, walker.successors(next))),
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        let (mut position, mut predecessors) = (vec![0; count], vec![Vec::new(); order.len()]);
        order.iter().enumerate().for_each(|(at, &block)| position[block] = at);
        for (at, &block) in order.iter().enumerate() {
            walker.successors(block).into_iter().for_each(|next| predecessors[position[next]].push(at));
        }
        let mut loops = vec![None; order.len()];
        for header in (0..order.len()).filter(|&header| predecessors[header].iter().any(|&from| from >= header)) {
            spend(order.len() as u64);
            walker.execution().step()?;
            let (body, mut pending) = (loops[header].insert(FixedBitSet::with_capacity(order.len())), vec![header]);
            while let Some(at) = pending.pop() {
                if !body.put(at) {
                    pending.extend(predecessors[at].iter().filter(|&&from| from > header));
                }
            }
        }
        Ok(Self { waiting: vec![Guard::NEVER; order.len()], order, position, loops })
    }

    /// Lowers the bound until BEFORE should take no more than half of the work that is left.
    fn choose_bound<'p>(&self, walker: &mut impl Walker<'p>) -> Attempt {
        let mut depths = vec![0; self.order.len()];
        self.loops.iter().flatten().flat_map(FixedBitSet::ones).for_each(|at| depths[at] += 1);
        if depths.iter().any(|&depth| depth > MAX_DEPTH) {
            return Err("loops are nested too deeply".into());
        }
        let steps = Vec::from_iter(self.order.iter().map(|&block| walker.step_count(block) as u64));
        let cost = |trips: u32| {
            let of_block =
                |(steps, depth): (&u64, &u32)| u64::from(trips).saturating_pow(*depth).saturating_mul(*steps);
            steps.iter().zip(&depths).map(of_block).fold(0, u64::saturating_add).saturating_mul(TYPICAL_STEP)
        };
        let execution = walker.execution();
        if !execution.is_after() && !execution.is_bounded {
            execution.trips = (2..=execution.trips).rfind(|&trips| cost(trips) <= work_left() / 2).unwrap_or(1);
        }
        Ok(())
    }

    fn visit<'p>(&mut self, walker: &mut impl Walker<'p>, at: usize) -> Attempt {
        if self.waiting[at] == Guard::NEVER {
            return Ok(());
        }
        let Some(body) = self.loops[at].clone() else { return self.run(walker, at) };
        // A trip that every path is sure to take, as in a loop with a constant count, does not count towards the bound.
        let (mut trips, mut previous) = (0, Guard::NEVER);
        while self.waiting[at] != Guard::NEVER {
            trips += u32::from(self.waiting[at] != previous);
            previous = self.waiting[at];
            if trips > walker.execution().trips && cut_off(walker, previous, trips)? {
                self.waiting[at] = Guard::NEVER;
                break;
            }
            self.run(walker, at)?;
            body.ones().skip(1).try_for_each(|inner| self.visit(walker, inner))?;
        }
        Ok(())
    }

    fn run<'p>(&mut self, walker: &mut impl Walker<'p>, at: usize) -> Attempt {
        walker.execution().step()?;
        let path = std::mem::replace(&mut self.waiting[at], Guard::NEVER);
        for (target, taken) in walker.execute(self.order[at], path)? {
            let waiting = &mut self.waiting[self.position[target]];
            *waiting = *waiting | taken;
        }
        Ok(())
    }
}

/// Whether to drop `path`, which is about to start a trip beyond the bound.
///
/// BEFORE's path is always dropped, and the proof is then only about the inputs that do not take it. AFTER's must be one
/// that none of those inputs takes.
fn cut_off<'p>(walker: &mut impl Walker<'p>, path: Guard, trips: u32) -> Attempt<bool> {
    let witness = walker.witness(path)?;
    let execution = walker.execution();
    let conditions = [&[witness.bit()][..], &execution.facts].concat();
    let is_dead = witness.implies(execution.beyond_bound) || execution.sweeper.rules_out(&conditions);
    if !is_dead && !execution.is_after() {
        (execution.is_bounded, execution.beyond_bound) = (true, execution.beyond_bound | path);
    } else if !is_dead && trips <= execution.trips + EXTRA_TRIPS {
        return Ok(false);
    } else if !is_dead {
        execution.must_show(witness, Bit::FALSE, "a loop may take more trips in AFTER than in BEFORE");
    }
    execution.add_fact(!path.bit());
    Ok(true)
}
