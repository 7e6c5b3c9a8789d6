//! A worklist of blocks for dataflow analyses.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Yields block positions in ascending sweeps. The first sweep yields all of them. A later sweep yields only those that
/// were added again.
pub(super) struct Worklist {
    /// The positions that the first sweep has yet to reach.
    fresh: std::ops::Range<usize>,
    again: BinaryHeap<Reverse<Visit>>,
    is_listed: Vec<bool>,
    latest: Visit,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Visit {
    sweep: u32,
    position: u32,
}

impl Worklist {
    pub fn new(positions: usize) -> Self {
        Self {
            fresh: 0..positions,
            again: BinaryHeap::new(),
            is_listed: vec![true; positions],
            latest: Visit::default(),
        }
    }

    pub fn add(&mut self, position: usize) {
        if !std::mem::replace(&mut self.is_listed[position], true) {
            let position = position as u32;
            let sweep = self.latest.sweep + u32::from(position < self.latest.position);
            self.again.push(Reverse(Visit { sweep, position }));
        }
    }

    pub fn pop(&mut self) -> Option<usize> {
        // A block that branches to itself is revisited at once, until its state is stable.
        let repeats = self.again.peek() == Some(&Reverse(self.latest));
        let fresh = if repeats { None } else { self.fresh.next() };
        self.latest = match fresh {
            Some(position) => Visit { sweep: 0, position: position as u32 },
            None => self.again.pop()?.0,
        };
        let position = self.latest.position as usize;
        self.is_listed[position] = false;
        Some(position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_lies_behind_waits_for_the_next_sweep() {
        let (mut list, mut visits) = (Worklist::new(4), Vec::new());
        while let Some(position) = list.pop() {
            visits.push(position);
            match visits.len() {
                2 => [0, 1, 3].into_iter().for_each(|position| list.add(position)),
                6 => list.add(2),
                _ => {}
            }
        }
        assert_eq!(visits, [0, 1, 1, 2, 3, 0, 2]);
    }
}
