//! Which lanes of a file are taken at which points.
//!
//! One question gives the lanes that are taken anywhere in a range, so a register is found with a
//! few word operations instead of one search for each candidate.

use std::ops::Range;

use super::lane_set::{LaneSet, words};
use super::timeline::Point;
use crate::target::LaneMask;

/// A segment tree over the points for each 64 lanes. A tree is made when its lanes are first taken.
pub(super) struct Occupancy {
    points: usize,
    trees: [Vec<Node>; LaneSet::WORDS],
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// The lanes that were taken for all the node's points at once.
    throughout: u64,
    /// The lanes that were taken at this node or below it.
    somewhere: u64,
}

impl Occupancy {
    pub fn new(points: Point) -> Self {
        Self { points: points as usize, trees: Default::default() }
    }

    /// Takes `lanes` of a register that starts at lane `first`.
    pub fn take(&mut self, range: Range<Point>, lanes: LaneMask, first: u32) {
        let leaves = self.leaves(range);
        for (word, bits) in words(lanes, first) {
            let tree = &mut self.trees[word];
            if tree.is_empty() {
                *tree = vec![Node::default(); 2 * self.points];
            }
            visit(leaves.clone(), |node, is_inside| {
                tree[node].somewhere |= bits;
                tree[node].throughout |= if is_inside { bits } else { 0 };
            });
        }
    }

    /// The lanes of `word` that are taken anywhere in `range`.
    pub fn taken(&self, range: &Range<Point>, word: usize) -> u64 {
        let mut bits = 0;
        if let Some(tree) = self.trees.get(word).filter(|tree| !tree.is_empty()) {
            visit(self.leaves(range.clone()), |node, is_inside| {
                bits |= if is_inside { tree[node].somewhere } else { tree[node].throughout };
            });
        }
        bits
    }

    fn leaves(&self, range: Range<Point>) -> Range<usize> {
        self.points + range.start as usize..self.points + range.end as usize
    }
}

/// Calls `each` with `true` for the fewest nodes that make up `leaves`, and with `false` for all above them.
#[inline(always)]
fn visit(leaves: Range<usize>, mut each: impl FnMut(usize, bool)) {
    let (mut low, mut high) = (leaves.start, leaves.end);
    while low < high {
        if low % 2 == 1 {
            each(low, true);
        }
        if high % 2 == 1 {
            each(high - 1, true);
        }
        (low, high) = (low.div_ceil(2), high / 2);
    }
    let (mut first, mut last) = (leaves.start / 2, (leaves.end - 1) / 2);
    while first != last {
        each(first, false);
        each(last, false);
        (first, last) = (first / 2, last / 2);
    }
    while first > 0 {
        each(first, false);
        first /= 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_table_of_every_point() {
        let mut random = fastrand::Rng::with_seed(1);
        for points in 1..60 {
            let (mut occupancy, mut table) = (Occupancy::new(points), vec![LaneSet::default(); points as usize]);
            for _ in 0..40 {
                let start = random.u32(0..points);
                let range = start..random.u32(start..points) + 1;
                let cells = &mut table[range.start as usize..range.end as usize];
                let taken = LaneSet(std::array::from_fn(|word| occupancy.taken(&range, word)));
                assert_eq!(taken, cells.iter().fold(LaneSet::default(), |all, &at| all | at));
                let first = random.u32(0..200);
                cells.iter_mut().for_each(|cell| *cell = *cell | LaneSet::range(first..first + 2));
                occupancy.take(range, LaneMask::low(2), first);
            }
        }
    }
}
