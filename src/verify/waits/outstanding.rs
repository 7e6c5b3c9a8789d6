//! Searches backwards from an instruction for a memory access that may not have completed.

use super::loads::{events, is_out_of_order};
use crate::ir::{Convention, InstRef};
use crate::target::{Counter, Events, Flags, Wait};
use crate::verify::paths::{Direction, Paths, Point, Seen};

pub(in crate::verify) enum Outstanding<'f> {
    Access(InstRef<'f>),
    /// A store made during this call. A function does not wait for its stores before it returns.
    StoreOfCallee(InstRef<'f>),
    /// A store made before the function was entered. A function does not wait for its stores before a call either.
    StoreOfCaller,
}

/// A search for accesses that one counter counts. Searches from several places do not repeat each other.
pub(in crate::verify) struct Search<'p, 'f> {
    paths: &'p Paths<'f>,
    counter: Counter,
    /// The state on a path is the number of accesses that the waits passed so far allow to be outstanding.
    seen: Seen<u8>,
}

impl<'p, 'f> Search<'p, 'f> {
    pub fn new(paths: &'p Paths<'f>, counter: Counter) -> Self {
        Self { paths, counter, seen: Seen::default() }
    }

    /// Finds an access that `matters` accepts and that may be outstanding at `start`. A path ends at an instruction
    /// that `is_searched` accepts, because that has a search of its own.
    pub fn before(
        &mut self,
        start: Point,
        matters: impl Fn(InstRef) -> bool,
        is_searched: impl Fn(InstRef) -> bool,
    ) -> Option<Outstanding<'f>> {
        let (counter, mut found) = (self.counter, None);
        // Scalar loads and messages complete out of order, so they prove nothing about LDS accesses.
        let queue = counter.events - Events::SCALAR_LOAD - Events::MESSAGE;
        // Calls and returns wait on each counter that counts results.
        let counts_stores = !counter.counts(Events::WITH_RESULTS);
        let is_called = matches!(self.paths.func.convention(), Convention::Callable | Convention::GraphicsCallable);
        let entry = self.paths.insts().next().map(|(_, inst)| inst.id).filter(|_| is_called && counts_stores);
        self.paths.follow(start, Direction::Backward, Wait::ANY, &mut self.seen, |inst, mut left| {
            if let Some(wait) = inst.wait() {
                left = left.min(wait[counter]);
            } else if inst.is(Flags::CALL) {
                found = found.take().or(counts_stores.then_some(Outstanding::StoreOfCallee(inst)));
                return None;
            } else if events(inst).intersects(queue) {
                if matters(inst) {
                    found = Some(Outstanding::Access(inst));
                    return None;
                }
                left -= u8::from(left != Wait::ANY && !is_out_of_order(inst));
            }
            if left > 0 && Some(inst.id) == entry {
                found.get_or_insert(Outstanding::StoreOfCaller);
            }
            (left > 0 && !is_searched(inst)).then_some(left)
        });
        found
    }
}
