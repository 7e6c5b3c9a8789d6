//! Limits the work spent on one function. Budgets count interpreter work instead of time, so that a seed gives the same
//! report on every machine.

use crate::interp::{Outcome, Summary};

/// The fixed costs of executing an instruction, of generating a page of memory and of recording an event. The unit is
/// one thread executing one instruction.
const STEP: u64 = 12;
const PAGE: u64 = 64;
const EVENT: u64 = 4;
/// The cost of starting a run, in steps.
const LAUNCH: u64 = 48;

/// A matrix product takes as long as this many other steps, or longer.
const MATRIX_PRODUCT: u64 = 1024;

/// How many steps of `code` take as long as `steps` ordinary ones, if all its instructions run equally often.
pub(super) fn steps_in_time_of(code: &Summary, steps: u64) -> u64 {
    steps * code.steps / (code.steps + MATRIX_PRODUCT * code.matrix_products).max(1)
}

pub(super) fn cost(outcome: &Outcome) -> u64 {
    let pages = outcome.memory.page_count() as u64;
    STEP * (LAUNCH + outcome.steps) + outcome.thread_steps + PAGE * pages + EVENT * outcome.event_count
}

/// How many random inputs a function gets, unless the budget runs out first.
pub(super) const DEFAULT_RUNS: u32 = 256;

/// The total from which each phase's [`Budget`] is taken. It grows with the size of the function, and much more slowly
/// once it amounts to a few seconds.
#[derive(Clone, Copy)]
pub(super) struct WorkLimit {
    whole: u64,
    /// How many random inputs the user has asked for.
    runs: Option<u32>,
}

impl WorkLimit {
    pub fn new(code: &Summary, runs: Option<u32>) -> Self {
        let per_step = if code.has_loop || code.has_barrier { 1 << 16 } else { 1 << 13 };
        Self { whole: ((1 << 22) + per_step * code.steps).min((1 << 26) + (1 << 11) * code.steps), runs }
    }

    /// A budget of `percent` of the limit. It scales with the square root of `--runs`: four times the runs give twice
    /// the budget.
    pub fn budget(self, percent: u64) -> Budget {
        let effort = u64::from(self.runs.unwrap_or(DEFAULT_RUNS).isqrt());
        Budget { allowed: self.whole / 100 * percent * effort / u64::from(DEFAULT_RUNS.isqrt()), spent: 0 }
    }

    /// The budget for random inputs. It is multiplied by `--runs`, so that the user gets those runs even if they are
    /// slow.
    pub fn for_random_inputs(self) -> Budget {
        Budget { allowed: self.whole / 2 * u64::from(self.runs.unwrap_or(1)), spent: 0 }
    }
}

pub(super) struct Budget {
    allowed: u64,
    spent: u64,
}

impl Budget {
    pub fn spend(&mut self, outcome: &Outcome) {
        self.spent += cost(outcome);
    }

    /// A run with a watcher attached takes about three times as long.
    pub fn spend_watched(&mut self, outcome: &Outcome) {
        self.spent += 3 * cost(outcome);
    }

    pub fn can_afford(&self, outcome: &Outcome) -> bool {
        self.spent + cost(outcome) <= self.allowed
    }

    /// How many more instructions the budget allows, if a single thread executes them.
    pub fn steps_left(&self) -> u64 {
        self.allowed.saturating_sub(self.spent) / (STEP + 1)
    }

    pub fn is_spent(&self) -> bool {
        self.spent >= self.allowed
    }
}
