//! Path conditions and thread masks, as binary decision diagrams over the results of comparisons.
//!
//! The form is canonical, so the conditions of two arms add up to exactly the condition from before the branch, however a
//! pass has arranged the blocks. The comparisons are independent atoms here. Only the solver knows how they relate.

use std::cell::RefCell;
use std::ops::{BitAnd, BitOr, BitXor, Not};

use rustc_hash::FxHashMap;

use super::circuit::{Bit, Gate, fail, failure, spend};

/// The operations recurse over a diagram, so this protects the stack.
const MAX_HEIGHT: u16 = 400;
/// How many gates we look through for known conditions, before we make a bit an atom of its own.
const MAX_GATES: u32 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Guard(u32);

/// Newer atoms are nearer the root, so that one more condition adds one node. A constant has atom 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Decision {
    atom: u32,
    if_set: Guard,
    if_clear: Guard,
}

#[derive(Clone, Copy)]
struct Node {
    decision: Decision,
    height: u16,
    /// One of the uniform atoms that it depends on.
    uniform_atom: Option<u32>,
    bit: Option<Bit>,
}

struct Diagrams {
    nodes: Vec<Node>,
    index: FxHashMap<Decision, Guard>,
    atoms: Vec<Bit>,
    /// For a node of the circuit, the guard that it is known to equal.
    of_node: FxHashMap<usize, Guard>,
    selections: FxHashMap<[Guard; 3], Guard>,
    restrictions: FxHashMap<[Guard; 2], Guard>,
}

thread_local! {
    static DIAGRAMS: RefCell<Diagrams> = RefCell::new(Diagrams::new());
}

pub(super) fn reset() {
    DIAGRAMS.set(Diagrams::new());
}

impl Diagrams {
    fn new() -> Self {
        let leaf = |guard, bit| {
            let decision = Decision { atom: 0, if_set: guard, if_clear: guard };
            Node { decision, height: 0, uniform_atom: None, bit: Some(bit) }
        };
        Self {
            nodes: vec![leaf(Guard::NEVER, Bit::FALSE), leaf(Guard::ALWAYS, Bit::TRUE)],
            index: FxHashMap::default(),
            atoms: vec![Bit::FALSE],
            of_node: FxHashMap::from_iter([(Bit::FALSE.node(), Guard::NEVER)]),
            selections: FxHashMap::default(),
            restrictions: FxHashMap::default(),
        }
    }

    fn node(&self, guard: Guard) -> Node {
        self.nodes[guard.0 as usize]
    }

    fn decide(&mut self, atom: u32, if_set: Guard, if_clear: Guard) -> Guard {
        let decision = Decision { atom, if_set, if_clear };
        if let Some(known) = (if_set == if_clear).then_some(if_set).or_else(|| self.index.get(&decision).copied()) {
            return known;
        }
        let (one, other) = (self.node(if_set), self.node(if_clear));
        let height = 1 + one.height.max(other.height);
        if height > MAX_HEIGHT {
            fail("a path depends on too many conditions");
            return Guard::NEVER;
        }
        let own = self.atoms[atom as usize].is_uniform().then_some(atom);
        let guard = Guard(self.nodes.len() as u32);
        self.nodes.push(Node {
            decision,
            height,
            uniform_atom: own.or(one.uniform_atom).or(other.uniform_atom),
            bit: None,
        });
        self.index.insert(decision, guard);
        guard
    }

    /// What `guard` is if `atom`, which is no older than its root, is set, and if it is clear.
    fn cofactors(&self, guard: Guard, atom: u32) -> [Guard; 2] {
        let root = self.node(guard).decision;
        if root.atom == atom { [root.if_set, root.if_clear] } else { [guard; 2] }
    }

    fn select(&mut self, operands @ [condition, if_set, if_clear]: [Guard; 3]) -> Guard {
        match condition {
            Guard::ALWAYS => return if_set,
            _ if condition == Guard::NEVER || if_set == if_clear => return if_clear,
            _ if [if_set, if_clear] == [Guard::ALWAYS, Guard::NEVER] => return condition,
            _ if let Some(&known) = self.selections.get(&operands) => return known,
            // A diagram can grow exponentially, so one operation must be able to stop half way.
            _ if failure().is_some() => return Guard::NEVER,
            _ => spend(2),
        }
        let atom = operands.map(|guard| self.node(guard).decision.atom).into_iter().fold(0, u32::max);
        let cofactors = operands.map(|guard| self.cofactors(guard, atom));
        let [if_set, if_clear] = [0, 1].map(|side| self.select(cofactors.map(|pair| pair[side])));
        let result = self.decide(atom, if_set, if_clear);
        self.selections.insert(operands, result);
        result
    }

    /// Coudert and Madre's `restrict`.
    fn restrict(&mut self, operands @ [guard, context]: [Guard; 2]) -> Guard {
        let [own, outer] = operands.map(|guard| self.node(guard).decision);
        match self.restrictions.get(&operands) {
            _ if own.atom == 0 || outer.atom == 0 || failure().is_some() => return guard,
            Some(&known) => return known,
            None => spend(2),
        }
        let result = match self.cofactors(context, own.atom) {
            _ if outer.atom > own.atom => {
                let either = self.select([outer.if_set, Guard::ALWAYS, outer.if_clear]);
                self.restrict([guard, either])
            }
            [context, Guard::NEVER] => self.restrict([own.if_set, context]),
            [Guard::NEVER, context] => self.restrict([own.if_clear, context]),
            [one, other] => {
                let (if_set, if_clear) = (self.restrict([own.if_set, one]), self.restrict([own.if_clear, other]));
                self.decide(own.atom, if_set, if_clear)
            }
        };
        self.restrictions.insert(operands, result);
        result
    }

    fn complement_if(&mut self, guard: Guard, is_complement: bool) -> Guard {
        if is_complement { self.select([guard, Guard::NEVER, Guard::ALWAYS]) } else { guard }
    }

    fn bit(&mut self, guard: Guard) -> Bit {
        let Node { decision: Decision { atom, if_set, if_clear }, bit, .. } = self.node(guard);
        bit.unwrap_or_else(|| {
            let (if_set, if_clear) = (self.bit(if_set), self.bit(if_clear));
            let bit = self.atoms[atom as usize].select(if_set, if_clear);
            self.nodes[guard.0 as usize].bit = Some(bit);
            let plain = self.complement_if(guard, bit.is_complement());
            self.of_node.entry(bit.node()).or_insert(plain);
            bit
        })
    }

    fn new_atom(&mut self, bit: Bit) -> Guard {
        self.atoms.push(Bit::of_node(bit.node()));
        let plain = self.decide(self.atoms.len() as u32 - 1, Guard::ALWAYS, Guard::NEVER);
        self.of_node.insert(bit.node(), plain);
        self.complement_if(plain, bit.is_complement())
    }

    /// The guard for `bit`, if a few gates combine known conditions into it.
    fn combine(&mut self, bit: Bit, gates_left: &mut u32) -> Option<Guard> {
        if let Some(&known) = self.of_node.get(&bit.node()) {
            return Some(self.complement_if(known, bit.is_complement()));
        }
        *gates_left = gates_left.checked_sub(1)?;
        let gate = bit.gate();
        let inputs: Vec<_> =
            gate.inputs().iter().map(|&input| self.combine(input, gates_left)).collect::<Option<_>>()?;
        let operands = match (gate, &inputs[..]) {
            (Gate::Xor(_), &[a, b]) => [a, self.complement_if(b, true), b],
            (_, &[a, b]) => [a, b, Guard::NEVER],
            (_, inputs) => inputs.try_into().ok()?,
        };
        let plain = self.select(operands);
        self.of_node.insert(bit.node(), plain);
        Some(self.complement_if(plain, bit.is_complement()))
    }
}

impl Guard {
    pub const NEVER: Self = Self(0);
    pub const ALWAYS: Self = Self(1);

    pub fn of(bit: Bit) -> Self {
        DIAGRAMS.with_borrow_mut(|all| all.combine(bit, &mut { MAX_GATES }).unwrap_or_else(|| all.new_atom(bit)))
    }

    pub fn bit(self) -> Bit {
        DIAGRAMS.with_borrow_mut(|all| all.bit(self))
    }

    pub fn select(self, if_set: Self, if_clear: Self) -> Self {
        DIAGRAMS.with_borrow_mut(|all| all.select([self, if_set, if_clear]))
    }

    pub fn and_not(self, other: Self) -> Self {
        other.select(Self::NEVER, self)
    }

    pub fn implies(self, other: Self) -> bool {
        self == other || self.and_not(other) == Self::NEVER
    }

    /// A guard that equals this one wherever `context` holds, and is usually simpler.
    pub fn given(self, context: Self) -> Self {
        match self & context {
            Self::NEVER => Self::NEVER,
            both if both == context => Self::ALWAYS,
            _ => DIAGRAMS.with_borrow_mut(|all| all.restrict([self, context])),
        }
    }

    /// One of the uniform comparisons that it depends on.
    pub fn uniform_atom(self) -> Option<Self> {
        DIAGRAMS
            .with_borrow_mut(|all| all.node(self).uniform_atom.map(|atom| all.decide(atom, Self::ALWAYS, Self::NEVER)))
    }
}

impl Not for Guard {
    type Output = Self;

    fn not(self) -> Self {
        Self::ALWAYS.and_not(self)
    }
}

impl BitAnd for Guard {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.select(other, Self::NEVER)
    }
}

impl BitOr for Guard {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.select(Self::ALWAYS, other)
    }
}

impl BitXor for Guard {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        self.select(!other, other)
    }
}
