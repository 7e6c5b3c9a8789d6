//! Refines uniformity with strides and alignment.
//!
//! [`Uniformity`] calls a value divergent if it depends on the thread index in any way. This analysis tracks how each
//! integer varies across a wave (see [`Pattern`]). It finds where a shift, a mask or a division removes the variation,
//! and then marks everything that is computed from the result as uniform.
//!
//! ```text
//! %0 = COPY $vgpr0             strided by 1, given !reqd_work_group_size {256, 1, 1}
//! %1 = V_LSHLREV_B32 2, %0     strided by 4
//! %2 = V_LSHRREV_B32 5, %0     uniform in wave32, divergent in wave64
//! ```
//!
//! If the kernel does not state its workgroup size, nothing is assumed about the ids. Each answer holds for the threads
//! that are active where the register is defined.

mod pattern;
#[cfg(test)]
mod tests;

use super::terms::{Field, Node, Operator, Term, Terms, Wide};
use super::{DefUse, Uniformity, WorkItems};
use crate::ir::{Function, IdVec, VReg};
use crate::target::{LaneMask, Wave};
use pattern::Pattern;

/// Loops whose values have not settled after this many rounds are left to [`Uniformity`].
const MAX_ROUNDS: usize = 6;
/// How many nested 64-bit additions a stride is followed through. An address rarely has more.
const MAX_WIDE_SUMS: u32 = 4;

pub(crate) struct Strides {
    /// The uniformity analysis, refined with the strides.
    pub uniformity: Uniformity,
    pub terms: Terms,
    patterns: Patterns,
}

/// `None` for a term with no known pattern.
type Patterns = IdVec<Term, Option<Pattern>>;

impl Strides {
    pub fn new(func: &Function, def_use: &DefUse, work_items: &WorkItems) -> Self {
        let plain = Uniformity::new(func, def_use);
        let terms = Terms::new(func, def_use, &plain.flow);
        let ids = work_items.packed_ids().and_then(|ids| Pattern::of_waves(&ids, func.target.wave.threads() as usize));
        let patterns = Solver { func, def_use, terms: &terms, plain: &plain, ids }.solve();
        let uniform = func.vregs.ids().map(|vreg| uniform_lanes(terms.of(vreg), &patterns)).collect();
        Self { uniformity: plain.with_uniform_lanes(func, def_use, uniform), terms, patterns }
    }

    /// The difference between the register's values in neighbouring threads, if it is constant and the register has at
    /// most 64 bits.
    pub fn stride(&self, func: &Function, vreg: VReg) -> Option<i64> {
        match *self.terms.of(vreg) {
            [half] if func.class(vreg).lanes() == 1 => Some((self.patterns[half].as_ref()?.stride()? as i16).into()),
            [dword] => Some(self.patterns[dword].as_ref()?.stride()?.into()),
            [low, high] => self.wide_stride([low, high], MAX_WIDE_SUMS),
            _ => None,
        }
    }

    fn wide_stride(&self, value: Wide, depth: u32) -> Option<i64> {
        if let Some([a, b]) = self.terms.wide_sum(value).filter(|_| depth > 0) {
            return Some(self.wide_stride(a, depth - 1)? + self.wide_stride(b, depth - 1)?);
        }
        let (low, high) = (self.patterns[value[0]].as_ref()?, self.patterns[value[1]].as_ref()?);
        let never_carries = low.is_uniform() || low.greatest().is_some_and(|greatest| greatest >> 31 == 0);
        low.stride().filter(|_| high.is_uniform() && never_carries).map(i64::from)
    }
}

fn uniform_lanes(dwords: &[Term], patterns: &Patterns) -> LaneMask {
    let is_uniform = |lane: &u32| {
        let half = Field { offset: lane % 2 * 16, bits: 16, signed: false };
        let pattern = patterns[dwords[*lane as usize / 2]].as_ref();
        pattern.is_some_and(|whole| whole.is_uniform() || whole.field(half).is_some_and(|half| half.is_uniform()))
    };
    (0..2 * dwords.len() as u32).filter(is_uniform).map(LaneMask::lane).fold(LaneMask::NONE, |all, lane| all | lane)
}

struct Solver<'a> {
    func: &'a Function,
    def_use: &'a DefUse,
    terms: &'a Terms,
    plain: &'a Uniformity,
    ids: Option<Pattern>,
}

impl Solver<'_> {
    /// Assumes that each loop's PHIs keep the pattern that they have on entry, and iterates until that is consistent.
    fn solve(&self) -> Patterns {
        let mut previous = Patterns::default();
        for _ in 0..MAX_ROUNDS {
            let patterns = self.round(|phi, earlier| self.merge(phi, earlier, &previous));
            let is_settled = |phi| self.merge(phi, &patterns, &patterns).or_else(|| self.unknown(phi)) == patterns[phi];
            if self.terms.all().filter(|&term| self.terms[term] == Node::Phi).all(is_settled) {
                return patterns;
            }
            previous = patterns;
        }
        self.round(|_, _| None)
    }

    fn round(&self, phi: impl Fn(Term, &Patterns) -> Option<Pattern>) -> Patterns {
        let mut patterns = Patterns::default();
        for term in self.terms.all() {
            let found =
                if self.terms[term] == Node::Phi { phi(term, &patterns) } else { self.compute(term, &patterns) };
            patterns.push(found.or_else(|| self.unknown(term)));
        }
        patterns
    }

    /// The pattern of a PHI. An input from a back edge takes its pattern from the `previous` round, if there was one.
    fn merge(&self, phi: Term, earlier: &Patterns, previous: &Patterns) -> Option<Pattern> {
        if self.plain.flow.is_join(self.def_use.block_of(self.terms.maker(phi))) {
            return None;
        }
        let inputs = self.terms.phi_inputs(phi);
        let mut known = inputs.iter().filter_map(|&input| earlier.get(input).or_else(|| previous.get(input)));
        let first = earlier.get(*inputs.iter().min()?)?.clone()?;
        let merged = known.try_fold(first, |merged, input| merged.either(input.as_ref()?))?;
        Some(if inputs.iter().any(|&input| input >= phi) { merged.widened() } else { merged })
    }

    /// The pattern of a term that the strides say nothing about. It is uniform if [`Uniformity`] says so.
    fn unknown(&self, term: Term) -> Option<Pattern> {
        let holder = self.terms.holder(term).filter(|_| self.terms[term] != Node::Escaped)?;
        let lanes = LaneMask::low(holder.lanes).moved_up(holder.lane);
        // The high half of a term that only one lane holds may vary, but nothing reads it.
        (!self.plain.divergent_lanes(holder.vreg).overlaps(lanes)).then(|| Pattern::uniform(u32::MAX))
    }

    fn compute(&self, term: Term, patterns: &Patterns) -> Option<Pattern> {
        let of = |operand: Term| patterns[operand].as_ref();
        match self.terms[term] {
            Node::Constant(value) => Some(Pattern::constant(value)),
            Node::Undefined | Node::StackObject(_) => Some(Pattern::uniform(u32::MAX)),
            Node::WorkItemIds => self.ids.clone(),
            Node::ThreadsBefore { in_high_half } => Some(threads_before(self.func.target.wave, in_high_half)),
            Node::Binary(operator, a, b) => of(a)?.apply(operator, of(b)?),
            Node::Field(whole, field) => of(whole)
                .and_then(|whole| whole.field(field))
                .filter(Pattern::is_uniform)
                .or_else(|| self.quotient(whole, field, patterns).or_else(|| of(whole)?.field(field))),
            Node::Pack(low, high) => {
                let high = of(high)?.apply(Operator::ShiftLeft, &Pattern::constant(16))?;
                of(low)?.field(Field::low(16, false))?.apply(Operator::Add, &high)
            }
            Node::HighSum { low, addends: [a, b] } => {
                let Node::Binary(_, low_a, low_b) = self.terms[low] else { return None };
                let (low_a, low_b) = (of(low_a)?, of(low_b)?);
                let never_carries =
                    low_a.greatest().zip(low_b.greatest()).is_some_and(|(a, b)| a.checked_add(b).is_some());
                let carry = (never_carries || low_a.is_uniform() && low_b.is_uniform()).then(|| Pattern::uniform(1))?;
                of(a)?.apply(Operator::Add, of(b)?)?.apply(Operator::Add, &carry)
            }
            Node::Select { mask, if_set, if_clear } => {
                of(if_set)?.either(of(if_clear)?).filter(|_| self.is_uniform_mask(mask, term))
            }
            Node::Opaque | Node::Escaped | Node::Phi => None,
        }
    }

    /// Recognizes a field of a product as a division by a constant, and returns a uniform pattern if the quotient is
    /// uniform.
    fn quotient(&self, product: Term, field: Field, patterns: &Patterns) -> Option<Pattern> {
        let (dividend, factor, shift) = match self.terms[product] {
            Node::Binary(Operator::Multiply, a, b) => (a, b, field.offset),
            Node::Binary(Operator::MultiplyHigh { signed: false }, a, b) => (a, b, 32 + field.offset),
            _ => return None,
        };
        let is_uniform = patterns[dividend].as_ref()?.has_one_quotient(self.terms.constant(factor)?, shift);
        is_uniform.then(|| Pattern::uniform(field.apply(u32::MAX)))
    }

    /// Whether the mask that `select` reads is the same for all active threads.
    fn is_uniform_mask(&self, mask: VReg, select: Term) -> bool {
        let reader = self.def_use.block_of(self.terms.maker(select));
        let stays = |def| !self.plain.flow.leaves_divergent_loop(self.def_use.block_of(def), reader);
        !self.plain.is_mixed_mask(mask) && self.def_use.only_def(mask).is_some_and(|def| stays(def.inst))
    }
}

fn threads_before(wave: Wave, in_high_half: bool) -> Pattern {
    Pattern::new(
        0,
        (0..wave.threads()).map(|thread| if in_high_half { thread.saturating_sub(32) } else { thread.min(32) }),
    )
}
