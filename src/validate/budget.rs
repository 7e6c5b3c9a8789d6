//! How much running a function is worth. Budgets count work and not time, so a seed always gives the same report.

use crate::interp::{Outcome, Summary};

/// The unit is one thread's part in one step. These are what a step costs besides, making up a page of memory, and
/// recording an event.
const STEP: u64 = 12;
const PAGE: u64 = 64;
const EVENT: u64 = 4;
/// Starting a run, in steps.
const LAUNCH: u64 = 48;

pub(super) fn cost(outcome: &Outcome) -> u64 {
    let pages = outcome.memory.page_count() as u64;
    STEP * (LAUNCH + outcome.steps) + outcome.thread_steps + PAGE * pages + EVENT * outcome.event_count
}

/// How many random inputs a function gets, unless they take long.
pub(super) const DEFAULT_RUNS: u32 = 256;

/// An amount of work that grows with the function, until that takes a few seconds.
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

    /// This many hundredths of it. It follows the number of runs that was asked for, but only as its square root.
    pub fn budget(self, percent: u64) -> Budget {
        let effort = u64::from(self.runs.unwrap_or(DEFAULT_RUNS).isqrt());
        Budget { allowed: self.whole / 100 * percent * effort / u64::from(DEFAULT_RUNS.isqrt()), spent: 0 }
    }

    /// Runs that were asked for are made, even if they take long.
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

    /// A run that is watched takes about three times as long.
    pub fn spend_watched(&mut self, outcome: &Outcome) {
        self.spent += 3 * cost(outcome);
    }

    pub fn can_afford(&self, outcome: &Outcome) -> bool {
        self.spent + cost(outcome) <= self.allowed
    }

    /// How many steps of one thread are left.
    pub fn steps_left(&self) -> u64 {
        self.allowed.saturating_sub(self.spent) / (STEP + 1)
    }

    pub fn is_spent(&self) -> bool {
        self.spent >= self.allowed
    }
}
