//! Where LDS variables and stack objects lie.
//!
//! The compiler chooses that, so no result may depend on it. They lie far apart here, which makes an access out of bounds
//! a fault. A perturbed run moves them, which shows the validator the results that come from their addresses.

use std::ops::Range;

use fastrand::Rng;

use crate::interp::address::{LDS_VARIABLES, STACK_END, STACK_POINTER_AT_ENTRY};
use crate::interp::{PAGE_BYTES, RunSettings, State};
use crate::semantics::Nondeterminism;

/// The function's own stack objects lie from here up, above its caller's and its arguments.
pub(super) const OWN_STACK: Range<u64> = 2 * STACK_POINTER_AT_ENTRY..STACK_END;

#[derive(Clone, Copy)]
pub(super) struct LdsVariable {
    /// Zero for one whose size the launch gives. All of those share one address.
    pub size: u64,
    pub align: u64,
    /// What LLVM's lowering of LDS has chosen, if it has run.
    pub address: Option<u64>,
}

pub(super) struct Placement {
    /// The bytes of each LDS variable.
    pub lds: Vec<Range<u64>>,
    stack_start: u64,
    /// The distance from one stack object to the next.
    gap: u64,
}

impl Placement {
    /// `lds_limit` is all the LDS that a workgroup can have.
    pub fn new(variables: &[LdsVariable], lds_limit: u32, state: &State, settings: RunSettings) -> Self {
        let mut rng = match settings.nondeterminism {
            Nondeterminism::Perturbed { seed, .. } => Some(Rng::with_seed(seed)),
            _ => None,
        };
        let mut shift = |most: u64| rng.as_mut().map_or(0, |rng| rng.u64(..=most));
        let dynamic_bytes = if settings.unlisted_memory.is_some() { lds_limit } else { state.dynamic_lds };
        let room = (LDS_VARIABLES.end - LDS_VARIABLES.start) / 4 / (variables.len() as u64 + 1);
        let mut end = LDS_VARIABLES.start + shift(LDS_VARIABLES.end / 4);
        let mut dynamic = variables.iter().filter(|variable| variable.size == 0).find_map(|variable| variable.address);
        let mut place = |variable: &LdsVariable| {
            let free = (end + room + shift(room)).next_multiple_of(variable.align);
            let (start, size) = match variable.size {
                0 => (variable.address.unwrap_or_else(|| *dynamic.get_or_insert(free)), dynamic_bytes.into()),
                size => (variable.address.unwrap_or(free), size),
            };
            let bytes = start..start.saturating_add(size);
            end = end.max(bytes.end).min(u32::MAX.into());
            bytes
        };
        let lds = variables.iter().map(&mut place).collect();
        Self { lds, stack_start: OWN_STACK.start + shift(STACK_END / 4), gap: 4 * PAGE_BYTES + shift(0x400) }
    }

    /// The address of the stack object that follows `objects`.
    pub fn next_object(&self, objects: &[Range<u64>], align: u64) -> u64 {
        objects.last().map_or(self.stack_start, |last| last.end + self.gap).next_multiple_of(align)
    }
}
