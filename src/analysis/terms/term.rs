//! Terms, and the table that holds those of a function.

use std::ops::Index;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Id, IdVec, Inst, VReg};
use crate::target::Role;

/// Terms are numbered after their operands, but for the inputs of a [`Node::Phi`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Term(u32);

impl Id for Term {
    fn new(index: usize) -> Self {
        Self(index as u32)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

/// The low and the high dword of a 64-bit value.
pub(crate) type Wide = [Term; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Constant(u32),
    Undefined,
    /// Whatever its holder's definition computes.
    Opaque,
    /// Its holder, read after a loop that threads left at different times.
    Escaped,
    Phi,
    /// The packed work-item ids that a kernel starts with.
    WorkItemIds,
    /// How many threads of the low or the high half of a wave64 come before this one.
    ThreadsBefore {
        in_high_half: bool,
    },
    /// The address of `%stack.N`.
    StackObject(u32),
    Binary(Operator, Term, Term),
    Field(Term, Field),
    /// The low halves of two terms, side by side.
    Pack(Term, Term),
    /// The high dword of a 64-bit sum. `low` is the `Add` of the low dwords.
    HighSum {
        low: Term,
        addends: [Term; 2],
    },
    Select {
        mask: VReg,
        if_set: Term,
        if_clear: Term,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    MultiplyHigh {
        signed: bool,
    },
    And,
    Or,
    Xor,
    ShiftLeft,
    /// By a constant, it is a [`Field`] instead.
    ShiftRight {
        signed: bool,
    },
    Min {
        signed: bool,
    },
    Max {
        signed: bool,
    },
}

impl Operator {
    pub fn apply(self, a: u32, b: u32) -> u32 {
        let number = |bits: u32, signed| if signed { i128::from(bits as i32) } else { i128::from(bits) };
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::MultiplyHigh { signed } => ((number(a, signed) * number(b, signed)) >> 32) as u32,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::ShiftLeft => a.wrapping_shl(b),
            Self::ShiftRight { signed } => (number(a, signed) >> (b % 32)) as u32,
            Self::Min { signed } => number(a, signed).min(number(b, signed)) as u32,
            Self::Max { signed } => number(a, signed).max(number(b, signed)) as u32,
        }
    }
}

/// A run of bits within a dword, extended to 32 bits. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Field {
    pub offset: u32,
    pub bits: u32,
    pub signed: bool,
}

impl Field {
    pub const fn low(bits: u32, signed: bool) -> Self {
        Self { offset: 0, bits, signed }
    }

    /// What a shift to the right by `offset` keeps of a value of `width` bits.
    pub const fn above(offset: u32, width: u32, signed: bool) -> Self {
        Self { offset, bits: width - offset, signed }
    }

    /// The greatest value of its bits, read as unsigned.
    pub const fn mask(self) -> u32 {
        u32::MAX >> (32 - self.bits)
    }

    /// The least and the greatest number that it can stand for.
    pub fn range(self) -> (i64, i64) {
        let count = 1 << self.bits;
        if self.signed { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }

    pub fn apply(self, value: u32) -> u32 {
        Operator::ShiftRight { signed: self.signed }.apply(value << (32 - self.offset - self.bits), 32 - self.bits)
    }
}

/// The lanes of a register in which a term can be read. One lane has only its low half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Holder {
    pub vreg: VReg,
    pub lane: u32,
    pub lanes: u32,
}

pub(super) struct TermData {
    pub node: Node,
    pub holder: Option<Holder>,
    pub maker: Inst,
}

pub(crate) struct Terms {
    pub(super) terms: IdVec<Term, TermData>,
    pub(super) dwords: IdVec<VReg, SmallVec<[Term; 2]>>,
    pub(super) phi_inputs: FxHashMap<Term, Vec<Term>>,
    pub(super) operands: FxHashMap<(Inst, Role), Wide>,
}

impl Terms {
    pub fn len(&self) -> usize {
        self.terms.len()
    }

    pub fn all(&self) -> impl Iterator<Item = Term> + use<> {
        self.terms.ids()
    }

    /// One for each dword. None for a register that is unreachable or not in SSA form.
    pub fn of(&self, vreg: VReg) -> &[Term] {
        self.dwords.get(vreg).map_or(&[], |dwords| dwords)
    }

    pub fn constant(&self, term: Term) -> Option<u32> {
        match self[term] {
            Node::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// `None` for a constant, and for a step within one instruction.
    pub fn holder(&self, term: Term) -> Option<Holder> {
        self.terms[term].holder
    }

    /// The instruction that computes the term, or first reads it.
    pub fn maker(&self, term: Term) -> Inst {
        self.terms[term].maker
    }

    /// Empty if one of them is unknown.
    pub fn phi_inputs(&self, phi: Term) -> &[Term] {
        self.phi_inputs.get(&phi).map_or(&[], |inputs| inputs)
    }

    /// A source or an address of an instruction whose results are opaque. A dword is extended with zeros.
    pub fn operand(&self, inst: Inst, role: Role) -> Option<Wide> {
        self.operands.get(&(inst, role)).copied()
    }

    /// The two addends, if `value` is a 64-bit sum.
    pub fn wide_sum(&self, value: Wide) -> Option<[Wide; 2]> {
        match value.map(|dword| self[dword]) {
            [Node::Binary(Operator::Add, a, b), Node::HighSum { low, addends }] if low == value[0] => {
                Some([[a, addends[0]], [b, addends[1]]])
            }
            _ => None,
        }
    }
}

impl Index<Term> for Terms {
    type Output = Node;
    fn index(&self, term: Term) -> &Node {
        &self.terms[term].node
    }
}
