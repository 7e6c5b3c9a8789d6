//! Which lanes of a file are taken at which points.
//!
//! One question gives the lanes that are taken anywhere in a range, so a register is found with a
//! few word operations instead of one search for each candidate.

use std::ops::Range;

use super::lane_set::{LaneSet, words};
use super::program_points::Point;
use crate::target::LaneMask;

/// How many nodes lie just below each node of a tree, and the most on its top level. A run of nodes is cheap and a
/// level is dear, so a small function has only two.
const FAN_OUT: usize = 32;

/// A segment tree over the points for each 64 lanes. A tree is made when its lanes are first taken.
pub(super) struct Occupancy {
    points: usize,
    trees: [Option<Tree>; LaneSet::WORDS],
}

/// The points are the first nodes, and each level of the tree follows the one below it.
struct Tree {
    /// The lanes that were taken at a node or below it.
    somewhere: Vec<u64>,
    /// For the nodes above the points, the lanes that were taken for all their points at once.
    throughout: Vec<u64>,
}

/// A step of [`visit`].
enum Nodes {
    /// These lie wholly in the range, and their parents do not.
    Inside(Range<usize>),
    /// This one is above an end of the range.
    Above(usize),
}

impl Occupancy {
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

/// Shows `each` the fewest nodes that make up `range`, and all that are above them.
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
