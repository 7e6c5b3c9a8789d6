//! Records which lanes of a register file are occupied at which program points.
//!
//! One query returns all lanes that are occupied anywhere in a range of points. So the allocator finds a free register
//! with a few bit operations, instead of testing each candidate in turn.

use std::ops::Range;

use super::lane_set::{LaneSet, words};
use super::program_points::Point;
use crate::target::LaneMask;

/// The number of children of a tree node, and the most nodes on the top level. Scanning adjacent nodes is much cheaper
/// than descending a level, so it is large.
const FAN_OUT: usize = 32;

/// One segment tree over the program points for each 64 lanes. A tree is created when one of its lanes is first taken.
pub(super) struct Interference {
    points: usize,
    trees: [Option<Tree>; LaneSet::WORDS],
}

/// The nodes are stored level by level, starting with one leaf for each point.
struct Tree {
    /// The lanes that were taken at a node or below it.
    somewhere: Vec<u64>,
    /// For each inner node, the lanes that were taken for all its points at once.
    throughout: Vec<u64>,
}

/// The nodes that [`visit`] passes to its callback.
enum Nodes {
    /// These lie wholly in the range, and their parents do not.
    Inside(Range<usize>),
    /// This one is above an end of the range.
    Above(usize),
}

impl Interference {
    pub fn new(points: Point) -> Self {
        Self { points: points as usize, trees: Default::default() }
    }

    /// Takes `lanes` of a register that starts at lane `first`.
    pub fn take(&mut self, range: Range<Point>, lanes: LaneMask, first: u32) {
        let points = self.points;
        for (word, bits) in words(lanes, first) {
            let tree = self.trees[word].get_or_insert_with(|| Tree::new(points));
            let add = |nodes: &mut [u64]| nodes.iter_mut().for_each(|node| *node |= bits);
            visit(points, &range, |nodes| match nodes {
                Nodes::Inside(nodes) => {
                    if nodes.start >= points {
                        add(&mut tree.throughout[nodes.start - points..nodes.end - points]);
                    }
                    add(&mut tree.somewhere[nodes]);
                }
                Nodes::Above(node) => tree.somewhere[node] |= bits,
            });
        }
    }

    /// The lanes of `word` that are taken anywhere in `range`.
    pub fn taken(&self, range: &Range<Point>, word: usize) -> u64 {
        let Some(Some(tree)) = self.trees.get(word) else { return 0 };
        let mut bits = 0;
        visit(self.points, range, |nodes| match nodes {
            Nodes::Inside(nodes) => tree.somewhere[nodes].iter().for_each(|node| bits |= node),
            Nodes::Above(node) => bits |= tree.throughout[node - self.points],
        });
        bits
    }
}

impl Tree {
    fn new(points: usize) -> Self {
        let levels = std::iter::successors(Some(points), |&width| (width > FAN_OUT).then(|| width.div_ceil(FAN_OUT)));
        let nodes: usize = levels.sum();
        Self { somewhere: vec![0; nodes], throughout: vec![0; nodes - points] }
    }
}

/// Calls `each` on the fewest nodes that cover `range` exactly, and on their ancestors.
#[inline(always)]
fn visit(points: usize, range: &Range<Point>, mut each: impl FnMut(Nodes)) {
    let (mut low, mut high) = (range.start as usize, range.end as usize);
    let (mut first, mut last) = (low, high - 1);
    let (mut level, mut width) = (0, points);
    loop {
        let (parents_low, parents_high) = (low.div_ceil(FAN_OUT), high / FAN_OUT);
        if width > FAN_OUT && parents_low < parents_high {
            each(Nodes::Inside(level + low..level + parents_low * FAN_OUT));
            each(Nodes::Inside(level + parents_high * FAN_OUT..level + high));
            (low, high) = (parents_low, parents_high);
        } else if low < high {
            each(Nodes::Inside(level + low..level + high));
            (low, high) = (0, 0);
        }
        if width <= FAN_OUT {
            return;
        }
        (level, width) = (level + width, width.div_ceil(FAN_OUT));
        (first, last) = (first / FAN_OUT, last / FAN_OUT);
        each(Nodes::Above(level + first));
        each(Nodes::Above(level + last));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_table_of_every_point() {
        let mut random = fastrand::Rng::with_seed(1);
        for points in (1..80).chain([1023, 1024, 1025, 40_000]) {
            let (mut interference, mut table) = (Interference::new(points), vec![LaneSet::default(); points as usize]);
            for _ in 0..40 {
                let start = random.u32(0..points);
                let range = start..random.u32(start..points) + 1;
                let cells = &mut table[range.start as usize..range.end as usize];
                let taken = LaneSet(std::array::from_fn(|word| interference.taken(&range, word)));
                assert_eq!(taken, cells.iter().fold(LaneSet::default(), |all, &at| all | at));
                let first = random.u32(0..200);
                cells.iter_mut().for_each(|cell| *cell = *cell | LaneSet::range(first..first + 2));
                interference.take(range, LaneMask::low(2), first);
            }
        }
    }
}
