//! Computes an unsigned upper bound for each term, and which of its bits can be set, as LLVM's `KnownBits` does.
//!
//! The analysis ignores branch conditions. Inside `if (id < 16)`, the bound on `id` is still the workgroup's size, so a
//! bound holds for inactive threads too.

use super::terms::{Field, Node, Operator, Term, Terms};
use super::work_items::{ID_BITS, WorkItems};
use crate::ir::IdVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bound {
    pub greatest: u32,
    pub possible_bits: u32,
}

impl Bound {
    const NONE: Self = Self::bits(u32::MAX);

    pub const fn bits(possible_bits: u32) -> Self {
        Self { greatest: possible_bits, possible_bits }
    }

    /// The bound on a multiple of `2^zeros` that is at most `greatest`. If `greatest` needs more than 32 bits the value
    /// may have wrapped, and only its low zero bits are known.
    fn up_to(greatest: u64, zeros: u32) -> Self {
        Self::bits(u32::MAX.unbounded_shl(zeros)).at_most(greatest.try_into().unwrap_or(u32::MAX))
    }

    fn at_most(self, greatest: u32) -> Self {
        let possible_bits = self.possible_bits & u32::MAX.unbounded_shr(greatest.leading_zeros());
        Self { greatest: self.greatest.min(greatest).min(possible_bits), possible_bits }
    }

    fn zeros(self) -> u32 {
        self.possible_bits.trailing_zeros()
    }

    /// The bound on a value that is one of the two, such as the result of a select.
    pub fn either(self, other: Self) -> Self {
        Self { greatest: self.greatest.max(other.greatest), possible_bits: self.possible_bits | other.possible_bits }
    }

    pub fn plus(self, other: Self) -> Self {
        let sum = Self::up_to(u64::from(self.greatest) + u64::from(other.greatest), self.zeros().min(other.zeros()));
        let never_carries = self.possible_bits & other.possible_bits == 0;
        if never_carries { Self::bits(self.possible_bits | other.possible_bits).at_most(sum.greatest) } else { sum }
    }

    pub fn times(self, other: Self) -> Self {
        Self::up_to(u64::from(self.greatest) * u64::from(other.greatest), self.zeros() + other.zeros())
    }

    pub fn field(self, field: Field) -> Self {
        let bits = Self::bits(field.apply(self.possible_bits));
        if bits.possible_bits > field.mask() { bits } else { bits.at_most(self.greatest >> field.offset) }
    }

    /// The bound on `self operator other`. `constant` is the value of the right operand, if that is a constant.
    pub fn apply(self, operator: Operator, other: Self, constant: Option<u32>) -> Self {
        let are_non_negative = (self.greatest | other.greatest) >> 31 == 0;
        match operator {
            Operator::Add => self.plus(other),
            Operator::Subtract => Self::up_to(u64::MAX, self.zeros().min(other.zeros())),
            Operator::Multiply => self.times(other),
            Operator::And => {
                Self::bits(self.possible_bits & other.possible_bits).at_most(self.greatest.min(other.greatest))
            }
            Operator::Or | Operator::Xor => Self::bits(self.possible_bits | other.possible_bits)
                .at_most(self.greatest.saturating_add(other.greatest)),
            Operator::ShiftLeft => match constant {
                Some(amount) => self.times(Self::bits(1 << (amount % 32))),
                None => Self::up_to(u64::MAX, self.zeros()),
            },
            Operator::MultiplyHigh { signed } if !signed || are_non_negative => {
                Self::up_to(operator.apply(self.greatest, other.greatest).into(), 0)
            }
            Operator::ShiftRight { signed } if !signed || are_non_negative => Self::up_to(self.greatest.into(), 0),
            Operator::Min { signed } if !signed || are_non_negative => {
                self.either(other).at_most(self.greatest.min(other.greatest))
            }
            Operator::Min { .. } | Operator::Max { .. } => self.either(other),
            Operator::MultiplyHigh { .. } | Operator::ShiftRight { .. } => Self::NONE,
        }
    }
}

pub(crate) type Bounds = IdVec<Term, Bound>;

pub(crate) fn bounds(terms: &Terms, work_items: &WorkItems) -> Bounds {
    let id = |dimension: u32| Bound::up_to(work_items.greatest_id(dimension as usize).into(), 0);
    let mut bounds = Bounds::default();
    for term in terms.all() {
        let bound = match terms[term] {
            Node::Constant(value) => Bound::bits(value),
            Node::WorkItemIds => {
                (0..3).map(|at| id(at).times(Bound::bits(1 << (at * ID_BITS)))).fold(Bound::bits(0), Bound::plus)
            }
            Node::Field(of, Field { offset, bits: ID_BITS, signed: false })
                if terms[of] == Node::WorkItemIds && offset % ID_BITS == 0 =>
            {
                id(offset / ID_BITS)
            }
            Node::ThreadsBefore { .. } => Bound::up_to(32, 0),
            Node::Field(of, field) => bounds[of].field(field),
            Node::Binary(operator, a, b) => bounds[a].apply(operator, bounds[b], terms.constant(b)),
            Node::Pack(low, high) => {
                let [low, high] = [low, high].map(|half| bounds[half].field(Field::low(16, false)));
                high.times(Bound::bits(1 << 16)).plus(low)
            }
            Node::Select { if_set, if_clear, .. } => bounds[if_set].either(bounds[if_clear]),
            Node::Phi => {
                // An input that comes round a loop has no bound yet. We assume nothing about it, and do not iterate.
                let inputs =
                    terms.phi_inputs(term).iter().map(|&input| bounds.get(input).copied().unwrap_or(Bound::NONE));
                inputs.reduce(Bound::either).unwrap_or(Bound::NONE)
            }
            Node::Undefined | Node::Opaque | Node::Escaped | Node::StackObject(_) | Node::HighSum { .. } => Bound::NONE,
        };
        bounds.push(bound);
    }
    bounds
}
