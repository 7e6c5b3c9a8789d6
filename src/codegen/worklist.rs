//! The order in which a data flow visits blocks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Sweeps over positions from zero upwards, first all of them, and then those that are added again.
pub(super) struct Worklist {
    /// The first sweep has yet to reach these.
    fresh: std::ops::Range<usize>,
    /// Each with the sweep that will reach it.
    again: BinaryHeap<Reverse<(u32, u32)>>,
    is_listed: Vec<bool>,
    /// The sweep and the position of the latest visit.
    reached: (u32, u32),
}

impl Worklist {
    pub fn new(positions: usize) -> Self {
        Self { fresh: 0..positions, again: BinaryHeap::new(), is_listed: vec![true; positions], reached: (0, 0) }
    }

    pub fn add(&mut self, position: usize) {
        if !std::mem::replace(&mut self.is_listed[position], true) {
            let (sweep, position) = (self.reached.0, position as u32);
            self.again.push(Reverse((sweep + u32::from(position < self.reached.1), position)));
        }
    }

    pub fn pop(&mut self) -> Option<usize> {
        // A block that is its own successor settles before the sweep goes on.
        let repeats = self.again.peek() == Some(&Reverse(self.reached));
        let fresh = if repeats { None } else { self.fresh.next() };
        self.reached = fresh.map(|position| (0, position as u32)).or_else(|| Some(self.again.pop()?.0))?;
        let position = self.reached.1 as usize;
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
