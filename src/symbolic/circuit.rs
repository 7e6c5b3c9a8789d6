//! A Boolean circuit in which equal gates are one node.
//!
//! Each node is also simulated on 64 random inputs as it is made. Nodes whose samples differ are certainly different, which
//! answers most questions without the solver.

use std::cell::RefCell;
use std::ops::{BitAnd, BitOr, BitXor, Not};

use fastrand::Rng;
use rustc_hash::FxHashMap;

/// A node, or its complement if the lowest bit is set. A gate comes after its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Bit(u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Gate {
    False,
    Input,
    And([Bit; 2]),
    Xor([Bit; 2]),
    /// The condition, the result if it is set, and the result if it is clear.
    Select([Bit; 3]),
}

impl Gate {
    pub fn inputs(&self) -> &[Bit] {
        match self {
            Self::False | Self::Input => &[],
            Self::And(inputs) | Self::Xor(inputs) => inputs,
            Self::Select(inputs) => inputs,
        }
    }

    /// Its output in any Boolean algebra. `None` if it has no inputs to compute that from.
    pub fn apply<T>(self, value: impl Fn(Bit) -> T) -> Option<T>
    where
        T: Copy + Not<Output = T> + BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T>,
    {
        match self {
            Self::False | Self::Input => None,
            Self::And([a, b]) => Some(value(a) & value(b)),
            Self::Xor([a, b]) => Some(value(a) ^ value(b)),
            Self::Select([condition, a, b]) => Some(value(condition) & value(a) | !value(condition) & value(b)),
        }
    }
}

struct Node {
    gate: Gate,
    samples: u64,
    is_uniform: bool,
}

struct Circuit {
    nodes: Vec<Node>,
    index: FxHashMap<Gate, Bit>,
    rng: Rng,
    work_left: u64,
    failure: Option<&'static str>,
}

thread_local! {
    static CIRCUIT: RefCell<Circuit> = RefCell::new(Circuit::new(0));
}

impl Circuit {
    fn new(work_left: u64) -> Self {
        let nodes = vec![Node { gate: Gate::False, samples: 0, is_uniform: true }];
        Self { nodes, index: FxHashMap::default(), rng: Rng::with_seed(0), work_left, failure: None }
    }

    fn samples(&self, bit: Bit) -> u64 {
        let samples = self.nodes[bit.node()].samples;
        if bit.is_complement() { !samples } else { samples }
    }

    fn push(&mut self, node: Node) -> Bit {
        self.nodes.push(node);
        Bit::of_node(self.nodes.len() - 1)
    }

    fn spend(&mut self, work: u64) {
        self.work_left = self.work_left.saturating_sub(work);
        if self.work_left == 0 {
            self.failure.get_or_insert("the function needs more work than --effort allows");
        }
    }

    fn gate(&mut self, gate: Gate) -> Bit {
        self.spend(1);
        if let Some(&known) = self.index.get(&gate) {
            return known;
        }
        let samples = gate.apply(|input| self.samples(input)).unwrap_or(0);
        let is_uniform = gate.inputs().iter().all(|input| self.nodes[input.node()].is_uniform);
        let bit = self.push(Node { gate, samples, is_uniform });
        self.index.insert(gate, bit);
        bit
    }

    fn and(&mut self, a: Bit, b: Bit) -> Bit {
        // Masking twice is common, and `a` is the older of the two.
        match self.nodes[b.node()].gate {
            Gate::And(inputs) if inputs.contains(&!a) => {
                if b.is_complement() {
                    a
                } else {
                    Bit::FALSE
                }
            }
            Gate::And(inputs) if inputs.contains(&a) && !b.is_complement() => b,
            _ => self.gate(Gate::And([a, b])),
        }
    }

    /// Neither input is a complement.
    fn xor(&mut self, a: Bit, b: Bit) -> Bit {
        match self.nodes[b.node()].gate {
            Gate::Xor([one, other]) if one == a => other,
            Gate::Xor([one, other]) if other == a => one,
            _ => self.gate(Gate::Xor([a, b])),
        }
    }
}

pub(super) fn reset(budget: u64) {
    CIRCUIT.set(Circuit::new(budget));
}

pub(crate) fn spend(work: u64) {
    CIRCUIT.with_borrow_mut(|circuit| circuit.spend(work));
}

pub(crate) fn work_left() -> u64 {
    CIRCUIT.with_borrow(|circuit| circuit.work_left)
}

/// Records that some result is not what it should be. An operator cannot return an error, so it calls this instead.
pub(super) fn fail(reason: &'static str) {
    CIRCUIT.with_borrow_mut(|circuit| _ = circuit.failure.get_or_insert(reason));
}

/// Why nothing may be concluded from the circuit, if anything has gone wrong in building it.
pub(crate) fn failure() -> Option<&'static str> {
    CIRCUIT.with_borrow(|circuit| circuit.failure)
}

pub(super) fn node_count() -> usize {
    CIRCUIT.with_borrow(|circuit| circuit.nodes.len())
}

impl Bit {
    pub const FALSE: Self = Self(0);
    pub const TRUE: Self = Self(1);

    /// A new input, which is bit `position` of some number. It `is_uniform` if all threads of a wave see the same value.
    pub fn input(position: usize, is_uniform: bool) -> Self {
        // Evenly random bits would hardly ever make a number small, or two numbers equal.
        const SPARSE: u64 = 0xff << 32;
        const DENSE: u64 = 0xff << 40;
        const SMALL: u64 = 0xffff << 48;
        CIRCUIT.with_borrow_mut(|circuit| {
            let [even, rare] = [circuit.rng.u64(..), circuit.rng.u64(..) & circuit.rng.u64(..)];
            let too_high = SMALL & !u64::MAX.unbounded_shl(48 + 2 * position as u32);
            let samples = (even & (rare | !SPARSE) | !rare & DENSE) & !too_high;
            circuit.spend(1);
            circuit.push(Node { gate: Gate::Input, samples, is_uniform })
        })
    }

    /// A new input that differs between threads, and that is true in all but one of the samples.
    pub fn likely_input() -> Self {
        CIRCUIT.with_borrow_mut(|circuit| circuit.push(Node { gate: Gate::Input, samples: !1, is_uniform: false }))
    }

    pub(super) fn of_node(node: usize) -> Self {
        Self(2 * node as u32)
    }

    pub(super) fn node(self) -> usize {
        self.0 as usize / 2
    }

    pub(super) fn is_complement(self) -> bool {
        self.0 & 1 != 0
    }

    pub(super) fn gate(self) -> Gate {
        CIRCUIT.with_borrow(|circuit| circuit.nodes[self.node()].gate)
    }

    pub fn constant(self) -> Option<bool> {
        (self.node() == 0).then_some(self == Self::TRUE)
    }

    /// Its value on each of the 64 simulated inputs.
    pub fn samples(self) -> u64 {
        CIRCUIT.with_borrow(|circuit| circuit.samples(self))
    }

    /// Whether it depends only on uniform inputs.
    pub fn is_uniform(self) -> bool {
        CIRCUIT.with_borrow(|circuit| circuit.nodes[self.node()].is_uniform)
    }

    /// Whether this is the exclusive or of the input `term` with other things, as a bit of a sum is of each addend's.
    pub fn has_addend(self, term: Self) -> bool {
        const MAX_DEPTH: u32 = 12;
        fn search(bit: Bit, term: Bit, depth: u32) -> bool {
            match bit.gate() {
                Gate::Xor(inputs) if depth > 0 => inputs.into_iter().any(|input| search(input, term, depth - 1)),
                _ => bit.node() == term.node(),
            }
        }
        search(self, term, MAX_DEPTH)
    }

    pub fn all(bits: impl IntoIterator<Item = Self>) -> Self {
        bits.into_iter().fold(Self::TRUE, BitAnd::bitand)
    }

    pub fn any(bits: impl IntoIterator<Item = Self>) -> Self {
        bits.into_iter().fold(Self::FALSE, BitOr::bitor)
    }

    #[inline]
    pub fn select(self, if_set: Self, if_clear: Self) -> Self {
        if self.is_complement() {
            return (!self).select(if_clear, if_set);
        }
        match (if_set, if_clear) {
            _ if self == Self::FALSE || if_set == if_clear => if_clear,
            _ if if_set == Self::TRUE || if_set == self => self | if_clear,
            _ if if_set == Self::FALSE || if_set == !self => !self & if_clear,
            _ if if_clear == Self::FALSE || if_clear == self => self & if_set,
            _ if if_clear == Self::TRUE || if_clear == !self => !self | if_set,
            _ if if_set == !if_clear => self ^ if_clear,
            _ if if_set.is_complement() => !self.select(!if_set, !if_clear),
            _ => CIRCUIT.with_borrow_mut(|circuit| circuit.gate(Gate::Select([self, if_set, if_clear]))),
        }
    }
}

impl From<bool> for Bit {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl Not for Bit {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

impl BitAnd for Bit {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::FALSE, _) => Self::FALSE,
            (a, b) if a == Self::TRUE || a == b => b,
            (a, b) if a == !b => Self::FALSE,
            (a, b) => CIRCUIT.with_borrow_mut(|circuit| circuit.and(a, b)),
        }
    }
}

impl BitOr for Bit {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        !(!self & !other)
    }
}

impl BitXor for Bit {
    type Output = Self;

    #[inline]
    fn bitxor(self, other: Self) -> Self {
        let (a, b) = (Self::of_node(self.node().min(other.node())), Self::of_node(self.node().max(other.node())));
        let plain = match a {
            Self::FALSE => b,
            _ if a == b => Self::FALSE,
            _ => CIRCUIT.with_borrow_mut(|circuit| circuit.xor(a, b)),
        };
        if self.is_complement() == other.is_complement() { plain } else { !plain }
    }
}
