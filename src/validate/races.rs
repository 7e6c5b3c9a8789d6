//! Finds data races. A compiler may reorder accesses that do not overlap within one thread, so
//! where they overlap between threads, two correct versions of a function can differ.

use rustc_hash::FxHashMap;

use crate::interp::{Address, Executed, Observer, Touch};
use crate::ir::InstRef;

/// The latest instruction to read a byte, or to write it, and all its threads that did.
#[derive(Default)]
struct Visit {
    serial: u64,
    is_atomic: bool,
    threads: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Races<'m> {
    /// Since the last barrier or fence: for each byte, its latest read and its latest write.
    bytes: FxHashMap<Address, [Visit; 2]>,
    serial: u64,
    /// The first access that raced.
    pub first: Option<(InstRef<'m>, Touch)>,
}

impl<'m> Observer<'m> for Races<'m> {
    fn step(&mut self, step: &Executed<'_, 'm>) {
        if step.is_fence() {
            self.bytes.clear();
        }
        self.serial += 1;
        let is_atomic = || step.inst.memory_accesses().any(|access| access.is_atomic() || access.says("volatile"));
        let is_atomic = !step.touches.is_empty() && is_atomic();
        // A thread that took part in the earlier access too, or in this one, keeps the two in order.
        let is_involved =
            |address: Address, thread| step.touches.iter().any(|touch| touch.thread == thread && touch.covers(address));
        for &touch in step.touches {
            let is_atomic = is_atomic || touch.reads && touch.writes;
            for address in (0..touch.bytes).map(|index| touch.address.plus(index.into())) {
                let visits = self.bytes.entry(address).or_default();
                let conflicts = |visit: &Visit| {
                    let is_ordered = visit.serial == self.serial || visit.is_atomic && is_atomic;
                    !is_ordered
                        && !visit.threads.is_empty()
                        && !visit.threads.iter().any(|&thread| is_involved(address, thread))
                };
                if self.first.is_none() && visits[usize::from(!touch.writes)..].iter().any(conflicts) {
                    self.first = Some((step.inst, touch));
                }
                let visit = &mut visits[usize::from(touch.writes)];
                if visit.serial != self.serial {
                    *visit = Visit { serial: self.serial, is_atomic, threads: Vec::new() };
                }
                visit.threads.push(touch.thread);
            }
        }
    }
}
