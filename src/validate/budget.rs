//! How much running a function is worth.

use super::inputs::Input;
use crate::interp::{Outcome, Program};
use crate::target::Wave;

/// The unit is one thread's part in one step. These are what a step costs besides, and making up a page of memory.
const STEP: u64 = 12;
const PAGE: u64 = 64;
/// Starting a run, in steps.
const LAUNCH: u64 = 16;
/// How often the step limit may be halved.
const MAX_HALVINGS: u32 = 3;

/// An amount of work that grows with the function as a compiler's does.
pub(super) struct Budget {
    allowed: u64,
    spent: u64,
    /// How many runs were cut off, and the most steps that a wave took in one that ended.
    cut_off: u32,
    longest: Option<u64>,
    wave: Wave,
}

impl Budget {
    pub fn for_program(program: &Program, times: u64) -> Self {
        // A run through a loop tries the same instructions on many values, so fewer runs show as much.
        let per_step = if program.has_loop() { 500 } else { 750 };
        let allowed = ((1 << 19) + per_step * program.step_count() as u64).saturating_mul(times);
        Self { allowed, spent: 0, cut_off: 0, longest: None, wave: program.func().target.wave }
    }

    pub fn spend(&mut self, input: &Input, outcome: &Outcome) {
        self.spent +=
            STEP * (LAUNCH + outcome.steps) + outcome.thread_steps + PAGE * outcome.memory.page_count() as u64;
        self.cut_off += u32::from(outcome.is_cut_off());
        self.longest = self.longest.max(outcome.halt.is_none().then(|| outcome.steps / input.waves(self.wave)));
    }

    pub fn is_spent(&self) -> bool {
        self.spent >= self.allowed
    }

    pub fn is_half_spent(&self) -> bool {
        self.spent >= self.allowed / 2
    }

    /// How many steps `input` may take, given the `most` for one wave. A run that is cut off teaches nothing, so
    /// where others have ended far sooner, each such run shortens the next.
    pub fn step_limit(&self, input: &Input, most: u64) -> u64 {
        let shortened = |longest: u64| (most >> self.cut_off.min(MAX_HALVINGS)).max(4 * longest).min(most);
        self.longest.map_or(most, shortened) * input.waves(self.wave)
    }
}
