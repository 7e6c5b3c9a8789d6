//! The settings of a run that a state file does not hold.

use super::address::Address;
use super::events::Recording;
use super::forcing::Forcing;
use super::memory::Memory;
use super::outcome::{Cause, Stop};
use super::unknown_calls::UnknownCall;
use crate::semantics::{Carries, Nondeterminism};

pub(crate) const DEFAULT_STEP_LIMIT: u64 = 10_000_000;

/// Limits on the pages that a run touches, so that it cannot exhaust the host's memory. The first applies where any
/// address is valid.
const MAX_PAGES_UNLISTED: usize = 1 << 17;
const MAX_PAGES: usize = 1 << 22;

/// The limits of a run, what it records, and how it fills in what its state does not give.
#[derive(Clone, Copy)]
pub(crate) struct RunSettings<'r> {
    /// How many instructions the waves may execute in total.
    pub step_limit: u64,
    /// Gives the dword at any address outside the state's regions. Without it, touching one is a fault.
    pub unlisted_memory: Option<&'r dyn Fn(Address) -> u32>,
    /// The seed from which the interpreter invents the results of uninterpreted instructions and external calls.
    /// Without one, they stop the run. A nonzero salt also moves stack objects.
    pub salt: Option<u64>,
    pub carries: Carries,
    pub nondeterminism: Nondeterminism,
    /// Helper threads stay on where LLVM may switch them off. Otherwise `nondeterminism` switches them off there.
    pub keeps_helpers: bool,
    pub recording: Recording,
    pub forcings: &'r [Forcing],
    /// In LLVM IR, a load past the end of an LDS variable gives undefined bits, and is no fault.
    pub may_overrun_lds: bool,
    /// The calls that the IR made on the same input. Uninterpreted machine instructions take their results from these.
    pub unknown_calls: &'r [Vec<UnknownCall>],
}

impl RunSettings<'_> {
    /// Settings under which the interpreter invents nothing: unlisted memory faults, and an unknown result stops the
    /// run.
    pub fn strict(step_limit: u64) -> Self {
        let (carries, nondeterminism, recording, forcings, unknown_calls) = Default::default();
        Self {
            step_limit,
            unlisted_memory: None,
            salt: None,
            carries,
            nondeterminism,
            keeps_helpers: false,
            recording,
            forcings,
            may_overrun_lds: false,
            unknown_calls,
        }
    }

    pub(super) fn check_size(&self, memory: &Memory) -> Result<(), Stop> {
        match memory.page_count() > if self.unlisted_memory.is_some() { MAX_PAGES_UNLISTED } else { MAX_PAGES } {
            true => Err(Stop::new(Cause::Limit, "the program touches too much memory")),
            false => Ok(()),
        }
    }

    #[inline]
    pub(super) fn check_steps(&self, steps: u64) -> Result<(), Stop> {
        match steps > self.step_limit {
            true => Err(Stop::new(Cause::Limit, format!("no end after {} steps", self.step_limit))),
            false => Ok(()),
        }
    }
}
