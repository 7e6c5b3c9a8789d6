//! SAT sweeping: replaces a value of AFTER by one of BEFORE as soon as the two are proved equal.
//!
//! Where a pass has rewritten an expression, the circuits part. They would stay apart all the way to the results, and an
//! uninterpreted function would even get unrelated results on the two sides. Joining them again at once keeps each query
//! small.

use std::array;

use rustc_hash::FxHashMap;

use super::arithmetic::equal;
use super::circuit::{Bit, node_count, spend};
use super::sat::Solver;
use super::word::SymBits;

/// How many of the most promising values of BEFORE are put to the solver, and the work that each may take.
const ATTEMPTS: usize = 2;
const WORK_PER_ATTEMPT: u64 = 150_000;

type Lane = SymBits<16>;

struct Candidate {
    value: Lane,
    samples: [u64; 32],
    /// AFTER has computed it too, so it is less likely to be the counterpart of anything else.
    is_matched: bool,
}

pub(crate) struct Sweeper {
    candidates: Vec<Candidate>,
    index: FxHashMap<Lane, usize>,
    /// The nodes from this one on are AFTER's own. `None` while BEFORE is running.
    first_new_node: Option<usize>,
    solver: Solver,
    /// What the solver may spend on each side.
    budget: u64,
    effort: u64,
}

fn samples(value: &Lane) -> [u64; 32] {
    array::from_fn(|index| if index < 16 { value.bits[index] } else { value.known[index - 16] }.samples())
}

impl Sweeper {
    pub fn new(budget: u64, effort: u64) -> Self {
        let solver = Solver::new(budget);
        Self { candidates: Vec::new(), index: FxHashMap::default(), first_new_node: None, solver, budget, effort }
    }

    /// Ends the values of BEFORE.
    pub fn start_after(&mut self) {
        (self.first_new_node, self.solver) = (Some(node_count()), Solver::new(self.budget));
    }

    /// Whether a short search shows that `bits` are never all true.
    pub fn rules_out(&mut self, bits: &[Bit]) -> bool {
        self.solver.rules_out(bits, WORK_PER_ATTEMPT * self.effort)
    }

    /// Notes a value of BEFORE, or looks for one that equals a value of AFTER wherever `context` holds.
    pub fn sweep(&mut self, value: Lane, context: Bit) -> Lane {
        let newest = value.bits.iter().chain(&value.known).map(|bit| bit.node()).fold(0, usize::max);
        match (self.index.get(&value), self.first_new_node) {
            (Some(&at), Some(_)) => self.candidates[at].is_matched = true,
            (None, None) if newest > 0 => {
                spend(16);
                self.index.insert(value, self.candidates.len());
                self.candidates.push(Candidate { value, samples: samples(&value), is_matched: false });
            }
            (None, Some(first)) if newest >= first && self.solver.work_left() > 0 => {
                return self.counterpart(&value, context).unwrap_or(value);
            }
            _ => {}
        }
        value
    }

    /// Like [`Self::sweep`], for a condition. A pass may invert one, so it counts the same as its complement.
    pub fn sweep_flag(&mut self, flag: SymBits<1>, context: Bit) -> SymBits<1> {
        if flag.bits[0].samples() & 2 == 0 {
            return self.sweep(flag.part(0), context).part(0);
        }
        !self.sweep((!flag).part(0), context).part(0)
    }

    fn counterpart(&mut self, value: &Lane, context: Bit) -> Option<Lane> {
        spend(self.candidates.len() as u64 / 16);
        let (own, relevant) = (samples(value), context.samples());
        // Most equal values are equal outside the context too, which helps where few samples lie within it.
        let tolerance = if relevant.count_ones() < 4 { 16 } else { 64 };
        let rank = |(at, candidate): (usize, &Candidate)| {
            let add = |all: u64, (a, b): (&u64, &u64)| Some(all | a ^ b).filter(|all| all & relevant == 0);
            let misses = own.iter().zip(&candidate.samples).try_fold(0, add)?.count_ones();
            (misses <= tolerance).then_some((misses, candidate.is_matched, at))
        };
        let mut ranked = Vec::from_iter(self.candidates.iter().enumerate().filter_map(rank));
        ranked.sort_unstable();
        let (.., at) = ranked.into_iter().take(ATTEMPTS).find(|&(.., at)| {
            let other = self.candidates[at].value;
            self.rules_out(&[!(equal(&value.bits, &other.bits) & equal(&value.known, &other.known)), context])
        })?;
        self.candidates[at].is_matched = true;
        Some(self.candidates[at].value)
    }
}
