//! A register or a byte that has been written under various conditions.
//!
//! All paths share one state, and each write carries the condition of its path. A read names its own condition, and sees
//! only the writes that can reach it. So code under one EXEC gets plain values, with no trace of the inactive threads.

use smallvec::SmallVec;

use super::circuit::spend;
use super::guard::Guard;
use super::word::SymBits;

/// The writes, oldest first. It holds the default value where none of them happened.
#[derive(Clone, Default)]
pub(crate) struct Guarded<T>(Vec<(Guard, T)>);

/// Distinct values in order, under conditions that exclude each other.
pub(crate) type Cases<T> = SmallVec<[(Guard, T); 1]>;

impl<T: Copy + Default + Ord> Guarded<T> {
    pub fn set(&mut self, guard: Guard, value: T) {
        while self.0.pop_if(|(earlier, _)| earlier.implies(guard)).is_some() {}
        match self.0.last_mut() {
            Some((earlier, same)) if *same == value => *earlier = *earlier | guard,
            _ => self.0.push((guard, value)),
        }
    }

    /// What it may hold where `context` is true.
    pub fn cases(&self, context: Guard) -> Cases<T> {
        let (mut cases, mut open) = (Cases::<T>::new(), context);
        for &(guard, value) in self.0.iter().rev().chain([&(Guard::ALWAYS, T::default())]) {
            if open == Guard::NEVER {
                break;
            }
            spend(4);
            match (open & guard, cases.binary_search_by(|(_, known)| known.cmp(&value))) {
                (Guard::NEVER, _) => continue,
                (here, Ok(at)) => cases[at].0 = cases[at].0 | here,
                (here, Err(at)) => cases.insert(at, (here, value)),
            }
            open = open.and_not(guard);
        }
        cases
    }
}

/// One value that equals each of `cases` under its condition.
pub(crate) fn merge<const N: usize>(cases: impl IntoIterator<Item = (Guard, SymBits<N>)>) -> SymBits<N> {
    let join = |(others, rest): (Guard, SymBits<N>), (guard, value): (Guard, SymBits<N>)| {
        let both = guard | others;
        (both, SymBits::choose(guard.given(both).bit(), &value, &rest))
    };
    cases.into_iter().reduce(join).map_or(SymBits::UNDEFINED, |(_, value)| value)
}
