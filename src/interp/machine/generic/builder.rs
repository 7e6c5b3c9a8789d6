//! Builds the [`Expression`] of one instruction. Each method gives `None` if the types do not fit.

use std::ops::Range;

use num_bigint::BigInt;

use crate::interp::machine::generic_values::Typed;
use crate::interp::machine::ops::{Application, Expression, Op, Step, Transfer};
use crate::interp::machine::place::Source;
use crate::ir::InstFlags;
use crate::semantics::generic::{self, Element, ElementType, IntegerOp, Operation, Sign, ValueType};
use crate::semantics::{BitVector, Word, low_bits};
use crate::target::Relations;

/// A value that the expression has computed.
#[derive(Clone, Copy)]
pub(super) struct Node {
    first: usize,
    pub ty: ValueType,
}

impl Node {
    fn columns(self) -> Range<usize> {
        self.first..self.first + self.ty.columns()
    }

    pub fn element(self, index: u32) -> Option<Self> {
        let first = self.first + index as usize * self.ty.element.columns();
        (index < self.ty.count).then_some(Self { first, ty: self.ty.element.into() })
    }

    pub fn elements(self) -> impl Iterator<Item = Self> {
        (0..self.ty.count).filter_map(move |index| self.element(index))
    }
}

/// `ty` with elements of another width.
pub(super) fn with_width(ty: ValueType, bits: u32) -> ValueType {
    ValueType { element: ElementType::Integer(bits), ..ty }
}

/// The type in which a register is read or written, so that each column starts at a lane.
fn in_lanes(ty: ValueType) -> ValueType {
    if ty.element.bits().is_multiple_of(16) { ty } else { ValueType::integer(ty.bits()) }
}

#[derive(Default)]
pub(super) struct Builder {
    pub expression: Expression,
    /// See `Operation::at_site`.
    pub site: usize,
    columns: usize,
}

impl Builder {
    fn add(&mut self, steps: impl IntoIterator<Item = Step>, ty: ValueType) -> Node {
        self.expression.steps.extend(steps);
        self.columns += ty.columns();
        Node { first: self.columns - ty.columns(), ty }
    }

    pub fn read(&mut self, input: Typed) -> Option<Node> {
        let ty = in_lanes(input.ty);
        let node = self.add([Step::Read(Typed { ty, ..input })], ty);
        self.bitcast(node, input.ty)
    }

    /// `node` must have the size of `result`.
    pub fn write(&mut self, result: Typed, node: Node) -> Option<()> {
        let node = self.bitcast(node, in_lanes(result.ty))?;
        self.expression.results.push((Typed { ty: node.ty, ..result }, node.first));
        Some(())
    }

    pub fn finish(self) -> Op {
        Op::Expression(Box::new(self.expression))
    }

    /// A scalar whose 64 bits from each offset up are what `word` makes of that offset.
    fn scalar(&mut self, bits: u32, word: impl Fn(u32) -> Word) -> Node {
        let column = |start| Step::Constant(Element::from(word(start).low(bits - start)));
        self.add((0..bits).step_by(64).map(column), ValueType::integer(bits))
    }

    /// A scalar, which an operation on vectors uses for each element.
    pub fn constant(&mut self, bits: u32, value: impl Into<BigInt>) -> Node {
        let value: BigInt = value.into();
        self.scalar(bits, |start| Word::defined(((&value >> start) & BigInt::from(u64::MAX)).try_into().unwrap_or(0)))
    }

    /// A scalar that has `zeros` defined zeros, and undefined bits above them.
    pub fn undefined_above(&mut self, zeros: u32, bits: u32) -> Node {
        self.scalar(bits, |start| Word::new(0, low_bits(zeros.saturating_sub(start))))
    }

    /// The vector of all the elements of `parts`.
    pub fn concatenate(&mut self, parts: &[Node]) -> Option<Node> {
        let element = parts.first()?.ty.element;
        parts.iter().all(|part| part.ty.element == element).then_some(())?;
        let ty = ValueType { element, count: parts.iter().map(|part| part.ty.count).sum() };
        Some(self.add(parts.iter().map(|part| Step::Copy(part.columns())), ty))
    }

    /// One node for each of `results`.
    pub fn apply_with(
        &mut self,
        op: generic::Op,
        flags: InstFlags,
        arguments: &[Node],
        results: &[ValueType],
    ) -> Option<Vec<Node>> {
        let types = Vec::from_iter(arguments.iter().map(|argument| argument.ty));
        self.expression.steps.push(Step::Apply(Box::new(Application {
            ordinary: Operation::new(op, InstFlags::empty(), &types, results)?,
            with_flags: Operation::new(op, flags, &types, results)?.at_site(self.site),
            arguments: arguments.iter().map(|argument| argument.columns()).collect(),
            result_columns: results.iter().map(|ty| ty.columns()).sum(),
            is_arithmetic: !matches!(op, generic::Op::Bitcast | generic::Op::Select),
        })));
        Some(results.iter().map(|&ty| self.add([], ty)).collect())
    }

    pub fn apply(&mut self, op: generic::Op, arguments: &[Node], result: ValueType) -> Option<Node> {
        self.apply_with(op, InstFlags::empty(), arguments, &[result])?.pop()
    }

    /// An operation whose result has the type of its first argument.
    pub fn integer(&mut self, op: IntegerOp, a: Node, b: Node) -> Option<Node> {
        self.apply(generic::Op::Integer(op), &[a, b], a.ty)
    }

    pub fn bitcast(&mut self, node: Node, ty: ValueType) -> Option<Node> {
        if node.ty == ty { Some(node) } else { self.apply(generic::Op::Bitcast, &[node], ty) }
    }

    /// Extends or truncates each element.
    pub fn resize(&mut self, node: Node, sign: Sign, bits: u32) -> Option<Node> {
        let ty = with_width(node.ty, bits);
        if node.ty == ty { Some(node) } else { self.apply(generic::Op::Integer(IntegerOp::Resize(sign)), &[node], ty) }
    }

    /// Like [`Self::resize`], but the new bits are undefined.
    pub fn any_extend(&mut self, node: Node, bits: u32) -> Option<Node> {
        let (wide, high) =
            (self.resize(node, Sign::Unsigned, bits)?, self.undefined_above(node.ty.element.bits(), bits));
        self.integer(IntegerOp::Or, wide, high)
    }

    pub fn is_equal(&mut self, node: Node, value: u64) -> Option<Node> {
        let value = self.constant(node.ty.element.bits(), value);
        let equals = generic::Op::Integer(IntegerOp::Compare(Relations::EQUAL, Sign::Unsigned));
        self.apply(equals, &[node, value], with_width(node.ty, 1))
    }

    pub fn select(&mut self, condition: Node, if_set: Node, if_clear: Node) -> Option<Node> {
        let ty = ValueType { count: if_set.ty.count.max(if_clear.ty.count), ..if_set.ty };
        self.apply(generic::Op::Select, &[condition, if_set, if_clear], ty)
    }
}

/// A copy, which for an `s1` may have to turn a bit into a thread mask, or the reverse.
pub(in crate::interp::machine) fn copy(to: Typed, from: Typed) -> Option<Op> {
    let Source::Register(place) = to.source else { return None };
    let gathers = from.is_mask && from.source.is_per_thread() && !place.per_thread;
    if to.ty.bits() == 1 && from.ty.bits() == 1 && (to.is_mask != from.is_mask || gathers) {
        let mut builder = Builder::default();
        let value = builder.read(from)?;
        builder.write(to, value)?;
        return Some(builder.finish());
    }
    Some(Op::Transfer(Transfer::copy(place, from.source)))
}
