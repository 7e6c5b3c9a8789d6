//! Flattens a term into a sum of narrow products and other addends.
//!
//! Only the low `width` bits of the sum matter, which is 16 if 16-bit instructions compute it. A narrow addition inside
//! a wider sum is flattened only if it cannot overflow for any values of its factors.

use super::bits::{Bit, Bits, as_constant, as_field, is_extension};
use crate::analysis::terms::{Field, Holder, Node, Operator, Term, Terms};
use crate::ir::{Function, VReg};
use crate::passes::optional::UseCounts;

/// Limits on one sum. A longer one is taken in several pieces.
const MAX_STEPS: u32 = 400;
const MAX_DEPTH: u32 = 140;

pub(super) const BYTE: u32 = 8;
pub(super) const NIBBLE: u32 = 4;

/// An aligned byte or nibble of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Element {
    pub source: Term,
    pub field: Field,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Factor {
    Element(Element),
    Constant(i32),
}

impl Factor {
    fn range(self) -> (i64, i64) {
        match self {
            Self::Element(element) => element.field.range(),
            Self::Constant(value) => (value.into(), value.into()),
        }
    }
}

/// A product counts only for the threads whose bit of `mask` is `when`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Condition {
    pub mask: VReg,
    pub when: bool,
}

/// Both factors fit in as many bits as `left` has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Product {
    pub left: Element,
    pub right: Factor,
    pub condition: Option<Condition>,
}

impl Product {
    fn range(self) -> (i64, i64) {
        let ((a, b), (c, d)) = (self.left.field.range(), self.right.range());
        let extremes = [a * c, a * d, b * c, b * d];
        extremes.into_iter().fold((0, 0), |(least, greatest), value| (value.min(least), value.max(greatest)))
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Other {
    Constant(i32),
    Added(Holder),
    Subtracted(Holder),
}

#[derive(Debug, Default)]
pub(super) struct Sum {
    pub products: Vec<Product>,
    pub others: Vec<Other>,
}

/// How a term contributes to the sum: its low `width` bits, times `scale`, for the threads that meet `condition`.
#[derive(Clone, Copy)]
struct Contribution {
    width: u32,
    scale: i32,
    condition: Option<Condition>,
    depth: u32,
}

impl Contribution {
    fn scaled(self, factor: i32) -> Option<Self> {
        Some(Self { scale: self.scale.checked_mul(factor)?, ..self })
    }

    fn under(self, condition: Option<Condition>) -> Option<Self> {
        match (self.condition, condition) {
            (Some(outer), Some(inner)) if outer != inner => None,
            _ => Some(Self { condition: self.condition.or(condition), ..self }),
        }
    }
}

pub(super) struct SumReader<'a> {
    func: &'a Function,
    terms: &'a Terms,
    bits: &'a Bits,
    uses: &'a UseCounts<'a>,
    steps: u32,
    /// How many more values with several users may be read through.
    shared_steps: u32,
    sum: Sum,
}

impl<'a> SumReader<'a> {
    pub fn new(func: &'a Function, terms: &'a Terms, bits: &'a Bits, uses: &'a UseCounts, shared_steps: u32) -> Self {
        Self { func, terms, bits, uses, steps: 0, shared_steps, sum: Sum::default() }
    }

    /// Flattens `root`. Returns `None` unless the sum has at least two products, and one of them has a factor other
    /// than 1 or -1.
    pub fn read(mut self, root: Term, width: u32) -> Option<Sum> {
        self.operation(root, Contribution { width, scale: 1, condition: None, depth: 0 })?;
        let multiplies = self.sum.products.iter().any(|product| !matches!(product.right, Factor::Constant(1 | -1)));
        (multiplies && self.sum.products.len() > 1).then_some(self.sum)
    }

    /// Adds `term` as products if it has any, and otherwise as it is.
    fn addend(&mut self, term: Term, context: Contribution) -> Option<()> {
        let (products, others) = (self.sum.products.len(), self.sum.others.len());
        self.steps += 1;
        let may_go_on = self.steps < MAX_STEPS && context.depth < MAX_DEPTH;
        let is_open = may_go_on && self.open(term, Contribution { depth: context.depth + 1, ..context }).is_some();
        let whole = self.other(term, context);
        if is_open && (self.sum.products.len() > products || whole.is_none()) {
            return Some(());
        }
        self.sum.products.truncate(products);
        self.sum.others.truncate(others);
        self.sum.others.push(whole?);
        Some(())
    }

    fn other(&self, term: Term, context: Contribution) -> Option<Other> {
        let holder = || self.terms.holder(term).filter(|holder| 16 * holder.lanes >= context.width);
        match (self.constant(term, context), context.scale) {
            _ if context.condition.is_some() => None,
            (Some(value), scale) => Some(Other::Constant(value.wrapping_mul(scale))),
            (None, 1) => holder().map(Other::Added),
            (None, -1) => holder().map(Other::Subtracted),
            _ => None,
        }
    }

    /// Adds `term` to the sum by looking through any shifts, masks and extensions that produce it.
    fn open(&mut self, term: Term, context: Contribution) -> Option<()> {
        let word = self.bits.of(term);
        let bits = &word[..context.width as usize];
        let shift = bits.iter().take_while(|&&bit| bit == Bit::Zero).count();
        let context =
            Contribution { width: context.width - shift as u32, ..context.scaled(1_i32.checked_shl(shift as u32)?)? };
        let (source, field) = as_field(&bits[shift..])?;
        let (products, others) = (self.sum.products.len(), self.sum.others.len());
        if field.offset == 0 && self.may_read_through(source) && self.extended(source, field, context).is_some() {
            return Some(());
        }
        self.sum.products.truncate(products);
        self.sum.others.truncate(others);
        let size = field.bits;
        let left = Element { source, field };
        (matches!(size, BYTE | NIBBLE) && size < context.width && self.is_readable(left)).then_some(())?;
        self.push(left, Factor::Constant(1), context)
    }

    fn may_read_through(&mut self, term: Term) -> bool {
        let is_operation = matches!(self.terms[term], Node::Binary(..) | Node::Select { .. });
        let is_shared = self.terms.holder(term).is_some_and(|holder| {
            // The two halves of a packed result each have a user of their own.
            self.uses.count(holder.vreg) > self.func.class(holder.vreg).lanes().min(2) / holder.lanes
        });
        if is_operation && is_shared && !self.is_predicated_step(term) {
            if self.shared_steps == 0 {
                return false;
            }
            self.shared_steps -= 1;
        }
        is_operation
    }

    /// Whether `term` is a partial sum in a chain of `c ? sum + x : sum`. The next link reads it twice, but it is not
    /// shared.
    fn is_predicated_step(&self, term: Term) -> bool {
        matches!(self.terms[term], Node::Select { .. })
            && self.terms.holder(term).is_some_and(|it| self.uses.count(it.vreg) == 2)
    }

    /// Adds the extension of the low bits of `source`.
    fn extended(&mut self, source: Term, field: Field, context: Contribution) -> Option<()> {
        if field.bits == context.width {
            return self.operation(source, context);
        }
        let (products, others) = (self.sum.products.len(), self.sum.others.len());
        self.operation(source, Contribution { width: field.bits, scale: 1, ..context })?;
        let ranges = self.sum.products[products..].iter().map(|product| product.range());
        let (least, greatest) = ranges.fold((0, 0), |(least, greatest), (low, high)| (least + low, greatest + high));
        let (field_min, field_max) = field.range();
        let is_exact = self.sum.others.len() == others && field_min <= least && greatest <= field_max;
        let narrow = self.sum.products.split_off(products);
        is_exact.then_some(())?;
        narrow
            .into_iter()
            .try_for_each(|it| self.push(it.left, it.right, Contribution { condition: it.condition, ..context }))
    }

    fn operation(&mut self, term: Term, context: Contribution) -> Option<()> {
        match self.terms[term] {
            Node::Binary(Operator::Add, a, b) => self.addend(a, context).and_then(|()| self.addend(b, context)),
            Node::Binary(Operator::Subtract, a, b) => {
                self.addend(a, context).and_then(|()| self.addend(b, context.scaled(-1)?))
            }
            Node::Binary(Operator::Multiply, a, b) => self.product(a, b, context),
            Node::Select { mask, if_set, if_clear } => {
                let arms = [(true, if_set, if_clear), (false, if_clear, if_set)];
                arms.into_iter()
                    .find_map(|(when, arm, base)| Some((when, self.excess(arm, base, context)?, base)))
                    .and_then(|(when, excess, base)| {
                        self.addend(excess, context.under(Some(Condition { mask, when }))?)?;
                        if self.constant(base, context) == Some(0) { Some(()) } else { self.addend(base, context) }
                    })
            }
            _ => None,
        }
    }

    /// If `arm` is `base + x`, returns `x`.
    fn excess(&self, arm: Term, base: Term, context: Contribution) -> Option<Term> {
        let low = |term| self.bits.of(term).into_iter().take(context.width as usize);
        match self.terms[arm] {
            _ if self.constant(base, context) == Some(0) => Some(arm),
            Node::Binary(Operator::Add, a, b) => {
                [(a, b), (b, a)].into_iter().find(|&(it, _)| low(it).eq(low(base))).map(|(_, excess)| excess)
            }
            _ => None,
        }
    }

    fn product(&mut self, a: Term, b: Term, context: Contribution) -> Option<()> {
        if let Some((factor, other)) =
            [(b, a), (a, b)].into_iter().find_map(|(it, other)| Some((self.constant(it, context)?, other)))
        {
            return if factor == 0 { Some(()) } else { self.addend(other, context.scaled(factor)?) };
        }
        let pair = |size| Some((self.element(a, size, context)?, self.element(b, size, context)?));
        let ((left, first), (right, second)) = pair(NIBBLE).or_else(|| pair(BYTE))?;
        self.push(left.min(right), Factor::Element(left.max(right)), context.under(first)?.under(second)?)
    }

    /// If `factor` is the extension of an element of `size` bits, returns that element. If it is a select between such
    /// a value and zero, also returns the condition.
    fn element(&self, factor: Term, size: u32, context: Contribution) -> Option<(Element, Option<Condition>)> {
        let (mut word, mut condition) = (self.bits.of(factor), None);
        let width = context.width as usize;
        if let Some((source, _)) = as_field(&word[..width])
            && let Node::Select { mask, if_set, if_clear } = self.terms[source]
            && let Some(when) = [if_set, if_clear].iter().position(|&arm| self.terms.constant(arm) == Some(0))
        {
            let arm = self.bits.of([if_clear, if_set][when]);
            word = word.map(|bit| match bit {
                Bit::Of(of, at) if of == source => arm[usize::from(at)],
                _ => bit,
            });
            condition = Some(Condition { mask, when: when == 1 });
        }
        let in_place = as_field(&word[..width]).map(|(source, field)| Element { source, field });
        if let Some(element) = in_place.filter(|&element| element.field.bits == size && self.is_readable(element)) {
            return Some((element, condition));
        }
        // Any other small value is the low byte of the register that it was computed in.
        let field = [false, true]
            .map(|signed| Field::low(size, signed))
            .into_iter()
            .find(|&it| is_extension(&word[..width], it))?;
        let computed = [factor, self.narrowed(factor)].map(|source| Element { source, field });
        computed.into_iter().find(|&element| size == BYTE && self.is_readable(element)).map(|element| (element, None))
    }

    /// The wider term whose low bits are `factor`, as when a 24-bit or 16-bit multiply truncates its source.
    fn narrowed(&self, factor: Term) -> Term {
        match self.terms[factor] {
            Node::Field(of, Field { offset: 0, bits: BYTE.., .. }) => of,
            _ => factor,
        }
    }

    fn is_readable(&self, Element { source, field }: Element) -> bool {
        let holder = self.terms.holder(source);
        field.offset % field.bits == 0 && holder.is_some_and(|holder| field.offset + field.bits <= 16 * holder.lanes)
    }

    /// Adds a product. It fails if there is a scale and no constant factor to fold it into.
    fn push(&mut self, left: Element, right: Factor, context: Contribution) -> Option<()> {
        let fits = |value: &i32| (-1 << (left.field.bits - 1)..1 << left.field.bits).contains(value);
        let right = match right {
            Factor::Constant(value) => Factor::Constant(value.checked_mul(context.scale).filter(fits)?),
            Factor::Element(_) => Some(right).filter(|_| context.scale == 1)?,
        };
        self.sum.products.push(Product { left, right, condition: context.condition });
        Some(())
    }

    fn constant(&self, term: Term, context: Contribution) -> Option<i32> {
        as_constant(&self.bits.of(term)[..context.width as usize])
    }
}
