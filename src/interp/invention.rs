//! Makes up the results of unknown instructions and of calls to other modules, alike in every version of a function.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use super::address::Address;
use super::settings::RunSettings;
use crate::semantics::Word;
use crate::target::PhysReg;

pub(super) fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// A function that invents a result dword from a hash of its inputs, or `None` if the run has no salt. It draws from
/// the same distribution as generated memory, so a run on moderate floats gets moderate floats.
pub(super) fn inventor(settings: RunSettings<'_>) -> Option<impl Fn(u64) -> Word + use<'_>> {
    let salt = settings.salt?;
    Some(move |from: u64| {
        let random = fastrand::Rng::with_seed(hash((salt, from))).u64(..);
        let like_memory = settings.unlisted_memory.map(|memory| memory(Address::global(random | 1 << 63)));
        Word::defined(like_memory.map_or(random, u64::from))
    })
}

/// One thread's call to another module.
#[derive(Clone, Copy, Hash)]
pub(super) struct ExternalCall {
    pub callee: u64,
    /// How many such calls and unknown effects the thread had been through.
    pub earlier_effects: u32,
    /// Counted within the workgroup.
    pub thread: usize,
}

impl ExternalCall {
    /// What the value that the callee leaves in `reg` is made from.
    pub fn result_in(self, reg: PhysReg) -> u64 {
        hash((self, reg.lane_range().start as u32))
    }
}
