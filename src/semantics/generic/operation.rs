//! An operation with its types and flags. It takes vectors apart, and hands their elements on by their kind.

use smallvec::SmallVec;

use super::columns::{Columns, Environment, Signature, UndefinedBehaviour, ZEROS};
use super::element::{Element, ElementType, ValueType};
use super::float::Function;
use super::instruction::Instruction;
use super::op::{FpOp, IntegerOp, Op, SignOp};
use super::{freedom, integer, wide};
use crate::ir::InstFlags;
use crate::semantics::bit_vector::BitVector;
use crate::semantics::nondeterminism::Nondeterminism;
use crate::semantics::word::Word;

#[derive(Clone, Debug)]
pub(crate) struct Operation {
    pub(super) op: Op,
    pub(super) flags: InstFlags,
    accuracy: f32,
    site: usize,
    pub(super) arguments: SmallVec<[ValueType; 3]>,
    pub(super) results: SmallVec<[ValueType; 2]>,
}

impl Operation {
    /// `None` if `op` does not take these types. An intrinsic's immediate arguments count like any other, and the
    /// members of a struct that it returns are its `results`.
    pub fn new(op: Op, flags: InstFlags, arguments: &[ValueType], results: &[ValueType]) -> Option<Self> {
        let operation =
            Self { op, flags, accuracy: 0.0, site: 0, arguments: arguments.into(), results: results.into() };
        let is_sized = arguments.iter().chain(results).all(|ty| ty.element.bits() > 0 && ty.count > 0);
        (is_sized && operation.is_well_typed()).then_some(operation)
    }

    /// With the error that `!fpmath` allows, in units in the last place.
    pub fn with_accuracy(self, accuracy: f32) -> Self {
        Self { accuracy, ..self }
    }

    /// With a number that tells it from the function's other operations. LLVM may fuse one of two equal products and
    /// round the other, so a perturbed run moves the results of different sites independently.
    pub fn at_site(self, site: usize) -> Self {
        Self { site, ..self }
    }

    /// Its own flags, and those under which `Nondeterminism::Perturbed` moves its result although it lacks them:
    /// `contract` for `llvm.fmuladd`, and `afn` for a library function or `!fpmath`.
    pub fn flags(&self) -> InstFlags {
        match self.op {
            Op::Fp(op) | Op::Both(&[Op::Fp(op), _]) => self.flags | freedom::implied_flags(op, self.accuracy),
            _ => self.flags,
        }
    }

    /// Whether an ordinary run multiplies and adds with one rounding.
    pub fn is_fused(&self) -> bool {
        matches!(self.op, Op::Fp(FpOp::Fma | FpOp::MulAdd))
    }

    fn is_well_typed(&self) -> bool {
        match (self.op, &self.arguments[..], &self.results[..]) {
            (Op::Bitcast, [from], [to]) => from.bits() == to.bits(),
            (Op::Instruction(families), arguments, results) => Instruction::new(families, arguments, results).is_some(),
            (Op::Both(&[first, second]), _, &[one, other]) => self.fits(first, one) && self.fits(second, other),
            (Op::Reduce(&op), [start @ .., vector], &[result]) => {
                let is_element = |ty: &ValueType| *ty == vector.element.into();
                let step = Self::new(op, self.flags, &[result; 2], &[result]);
                start.len() <= 1 && start.iter().all(is_element) && is_element(&result) && step.is_some()
            }
            (op, _, &[result]) => self.fits(op, result),
            _ => false,
        }
    }

    /// Whether `op` gives a `result` from the arguments, one element at a time.
    fn fits(&self, op: Op, result: ValueType) -> bool {
        let (count, signature) = (self.arguments.len(), self.signature(&self.arguments, result));
        let [first, second, third] = signature.arguments;
        let is_float = |ty: ElementType| ty.format().is_some();
        let same = |a: ElementType, b: ElementType| a.bits() == b.bits();
        let takes_them = match op {
            Op::Integer(op) => {
                let has_flag = matches!(op, IntegerOp::Abs | IntegerOp::LeadingZeros | IntegerOp::TrailingZeros);
                (count == op.arity() || has_flag && count == 2) && integer::takes(op, &signature)
            }
            Op::Fp(op) => count == op.arity() && Function::takes(op, &signature),
            Op::Sign(SignOp::Neg | SignOp::Abs) => count == 1 && is_float(first) && same(first, result.element),
            Op::Sign(SignOp::CopySign) => {
                count == 2 && is_float(first) && is_float(second) && same(first, result.element)
            }
            Op::Sign(SignOp::IsClass) => count == 2 && is_float(first) && result.element.columns() == 1,
            Op::Select => count == 3 && same(second, result.element) && same(third, result.element),
            Op::Freeze => count == 1 && same(first, result.element),
            Op::Bitcast | Op::Both(_) | Op::Reduce(_) | Op::Instruction(_) => false,
        };
        takes_them && self.arguments.iter().all(|ty| ty.count == result.count || ty.count == 1)
    }

    pub(super) fn signature(&self, arguments: &[ValueType], result: ValueType) -> Signature {
        let arguments = [0, 1, 2].map(|index| arguments.get(index).map_or(ElementType::Integer(1), |ty| ty.element));
        Signature { arguments, result: result.element, flags: self.flags, accuracy: self.accuracy, site: self.site }
    }

    /// Computes the results of the active threads. Each of `arguments` has the columns of one argument. `results` has
    /// those of the first result and then those of the second, if there is one.
    pub fn eval(
        &self,
        environment: &Environment,
        arguments: &[&[Element]],
        results: &mut [Element],
    ) -> Result<(), UndefinedBehaviour> {
        match self.op {
            Op::Bitcast => bitcast(environment, self.arguments[0], arguments[0], self.results[0], results),
            Op::Instruction(families) => {
                let instruction = Instruction::new(families, &self.arguments, &self.results);
                instruction.expect("`new` has checked the types").eval(self.flags, environment, arguments, results);
            }
            Op::Both(&[first, second]) => {
                let (one, other) = results.split_at_mut(self.results[0].columns() * environment.threads);
                self.each_element(first, self.results[0], environment, arguments, one)?;
                self.each_element(second, self.results[1], environment, arguments, other)?;
            }
            Op::Reduce(&op) => self.reduce(op, environment, arguments, results)?,
            op => self.each_element(op, self.results[0], environment, arguments, results)?,
        }
        Ok(())
    }

    fn each_element(
        &self,
        op: Op,
        ty: ValueType,
        environment: &Environment,
        arguments: &[&[Element]],
        result: &mut [Element],
    ) -> Result<(), UndefinedBehaviour> {
        let signature = self.signature(&self.arguments, ty);
        let length = |ty: ValueType| ty.element.columns() * environment.threads;
        for (element, result) in result.chunks_exact_mut(length(ty)).take(ty.count as usize).enumerate() {
            let arguments = [0, 1, 2].map(|index| match self.arguments.get(index) {
                Some(&ty) if ty.count == 1 => &arguments[index][..length(ty)],
                Some(&ty) => &arguments[index][element * length(ty)..][..length(ty)],
                None => &ZEROS[..environment.threads],
            });
            eval_scalar(op, &signature, &mut Columns { environment, arguments, result })?;
        }
        Ok(())
    }

    fn reduce(
        &self,
        op: Op,
        environment: &Environment,
        arguments: &[&[Element]],
        result: &mut [Element],
    ) -> Result<(), UndefinedBehaviour> {
        let ty = self.results[0];
        let (signature, length) = (self.signature(&[ty; 2], ty), ty.columns() * environment.threads);
        let mut terms = (arguments.iter().zip(&self.arguments))
            .flat_map(|(columns, ty)| columns.chunks_exact(length).take(ty.count as usize));
        let mut total = terms.next().unwrap_or_default().to_vec();
        let mut next = total.clone();
        for term in terms {
            let arguments = [&total, term, &ZEROS[..environment.threads]];
            eval_scalar(op, &signature, &mut Columns { environment, arguments, result: &mut next })?;
            std::mem::swap(&mut total, &mut next);
        }
        bitcast(environment, ty, &total, ty, result);
        Ok(())
    }
}

fn eval_scalar(op: Op, signature: &Signature, columns: &mut Columns) -> Result<(), UndefinedBehaviour> {
    let is_wide = signature.result.bits() > 64 || signature.arguments.iter().any(|ty| ty.bits() > 64);
    match op {
        Op::Integer(op) if is_wide => wide::eval(op, signature, columns)?,
        Op::Integer(op) => integer::eval(op, signature, columns)?,
        Op::Fp(op) if is_wide => wide::convert(op, signature, columns),
        Op::Fp(op) => freedom::eval(&Function::new(op, signature, columns.environment.rules.mode), columns),
        Op::Sign(op) => freedom::eval_on_bits(op, signature, columns),
        Op::Select => select(signature, columns),
        Op::Freeze => freeze(signature.result, columns),
        Op::Bitcast | Op::Both(_) | Op::Reduce(_) | Op::Instruction(_) => unreachable!("{op:?} takes whole values"),
    }
    Ok(())
}

fn select(signature: &Signature, Columns { environment, arguments: [condition, a, b], result }: &mut Columns) {
    let threads = environment.threads;
    for (result, (a, b)) in result.chunks_exact_mut(threads).zip(a.chunks_exact(threads).zip(b.chunks_exact(threads))) {
        let mut columns = Columns { environment, arguments: [condition, a, b], result };
        columns.update(|[condition, a, b], _| match condition.word().truth() {
            Some(true) => a,
            Some(false) => b,
            None if condition.is_poison() || a.is_poison() || b.is_poison() => Element::POISON,
            None => a.word().either(b.word()).into(),
        });
        freedom::apply_flags(signature.result, signature.flags, &mut columns);
    }
}

fn freeze(ty: ElementType, Columns { environment, arguments: [value, ..], result }: &mut Columns) {
    for (column, width) in ValueType::from(ty).column_widths().enumerate() {
        for at in environment.active_threads().map(|thread| column * environment.threads + thread) {
            result[at] = match environment.nondeterminism {
                Nondeterminism::None => Element::defined(value[at].word().bits),
                _ => value[at].word().low(width).into(),
            };
        }
    }
}

/// An element of the result is poison if any of its bits comes from poison.
fn bitcast(environment: &Environment, from: ValueType, value: &[Element], to: ValueType, result: &mut [Element]) {
    let threads = environment.threads;
    let mut sources = from.column_widths().zip(value.chunks_exact(threads)).peekable();
    let mut used = 0;
    for (width, column) in to.column_widths().zip(result.chunks_exact_mut(threads)) {
        environment.active_threads().for_each(|thread| column[thread] = Element::ZERO);
        let mut filled = 0;
        while let Some(&(source_width, source)) = sources.peek().filter(|_| filled < width) {
            let count = (source_width - used).min(width - filled);
            for thread in environment.active_threads() {
                let (so_far, piece): (Word, _) = (column[thread].word(), source[thread].word() >> used);
                let is_poison = column[thread].is_poison() || source[thread].is_poison();
                column[thread] =
                    if is_poison { Element::POISON } else { so_far.with_field(filled, count, piece).into() };
            }
            (filled, used) = (filled + count, (used + count) % source_width);
            sources.next_if(|_| used == 0);
        }
    }
    if to.element.columns() > 1 {
        for element in result.chunks_exact_mut(to.element.columns() * threads).take(to.count as usize) {
            wide::spread_poison(environment, element);
        }
    }
}
