//! The settings of a run that a state file does not hold.

use super::address::Address;
use super::events::Recording;
use super::forcing::Forcing;
use crate::semantics::{Carries, Nondeterminism};

pub(crate) const DEFAULT_STEP_LIMIT: u64 = 10_000_000;

/// How a run treats what its state does not cover.
#[derive(Clone, Copy)]
pub(crate) struct RunSettings<'r> {
    /// How many instructions the waves may execute between them.
    pub step_limit: u64,
    /// Gives the dword at any address outside the state's regions. Without it, touching one is a fault.
    pub unlisted_memory: Option<&'r dyn Fn(Address) -> u32>,
    /// Lets opcodes without a meaning and calls to other modules run, with results made up from this number.
    /// It also moves stack objects, unless it is zero.
    pub salt: Option<u64>,
    pub carries: Carries,
    pub nondeterminism: Nondeterminism,
    pub recording: Recording,
    pub forcings: &'r [Forcing],
}

impl RunSettings<'_> {
    /// Nothing is made up.
    pub fn strict(step_limit: u64) -> Self {
        let (carries, nondeterminism, recording) = Default::default();
        Self { step_limit, unlisted_memory: None, salt: None, carries, nondeterminism, recording, forcings: &[] }
    }
}
