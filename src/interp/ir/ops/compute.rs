//! The operations of `semantics::generic`, and the attributes that restrict a value.

use fastrand::Rng;
use smallvec::SmallVec;

use crate::interp::ir::context::Context;
use crate::interp::ir::registers::{Columns, Registers};
use crate::interp::outcome::Stop;
use crate::interp::{Cause, Decision};
use crate::ir::InstFlags;
use crate::semantics::generic::{Element, ElementType, Environment, FpOp, IntegerOp, Op, Operation, ValueType};
use crate::semantics::{Format, Nondeterminism, Word, low_bits};
use crate::target::Relations;

pub(in crate::interp::ir) struct Compute {
    pub op: Op,
    pub operation: Operation,
    pub arguments: SmallVec<[Columns; 3]>,
    pub argument_types: SmallVec<[ValueType; 3]>,
    pub result: Columns,
    /// That of the first result, if it holds floats that the operation computes.
    pub format: Option<Format>,
}

impl Compute {
    /// For a comparison of numbers that each fit a column, the relations in which it holds.
    pub fn predicate(&self) -> Option<Relations> {
        let (Op::Integer(IntegerOp::Compare(predicate, _)) | Op::Fp(FpOp::Compare(predicate))) = self.op else {
            return None;
        };
        (self.argument_types[0].element.columns() == 1).then_some(predicate)
    }

    /// What a comparison compares for one of its elements.
    pub fn operands(&self, registers: &Registers, element: usize, thread: usize) -> [Word; 2] {
        [0, 1].map(|index| registers.word(self.arguments[index].first + element % self.arguments[index].count, thread))
    }

    pub(super) fn execute(&self, context: &mut Context) -> Result<(), Stop> {
        if !context.wave.mode.is_usual_for_ir() && matches!(self.op, Op::Fp(_)) {
            let message = "mirlane cannot execute this float operation of LLVM IR once the rounding mode or `FP16_OVFL` has changed";
            return Err(Stop::new(Cause::Unsupported, message));
        }
        let environment = context.environment();
        self.eval(&environment, &mut context.wave.registers)?;
        if let Nondeterminism::Perturbed { flags, seed, lean: None } = environment.nondeterminism
            && (self.operation.flags() & flags).intersects(InstFlags::CONTRACT | InstFlags::REASSOC)
            && Rng::with_seed(!seed).bool()
        {
            self.exaggerate(context)?;
        }
        if let Some(predicate) = self.predicate() {
            self.decide(context, predicate);
        }
        Ok(())
    }

    fn eval(&self, environment: &Environment, registers: &mut Registers) -> Result<(), Stop> {
        let (result, other) = registers.split(self.result);
        let arguments: SmallVec<[_; 8]> = self.arguments.iter().map(|&argument| other(argument)).collect();
        let evaluated = self.operation.eval(environment, &arguments, result);
        evaluated.map_err(|error| Stop::fault(error.thread, format!("this {}", error.action)))
    }

    /// Multiplies the error that a perturbed run has given a sum or a product.
    ///
    /// A chain of these can be rounded in far more ways than a few runs can try. If the runs erred only as much as the
    /// compiler does, one of its results in a dozen would lie outside all of theirs. An exact result stays exact.
    fn exaggerate(&self, context: &mut Context) -> Result<(), Stop> {
        let is_step = |op| matches!(op, Op::Fp(FpOp::Add | FpOp::Sub | FpOp::Mul | FpOp::Fma | FpOp::MulAdd));
        let is_chained = is_step(self.op) || matches!(self.op, Op::Reduce(&op) if is_step(op));
        let Some(format) = self.format.filter(|_| is_chained) else { return Ok(()) };
        let environment = Environment { nondeterminism: Nondeterminism::None, ..context.environment() };
        let registers = &mut context.wave.registers;
        let perturbed = registers.all(self.result).to_vec();
        self.eval(&environment, registers)?;
        let factor = if format.bits() == 16 { 4.0 } else { 8.0 };
        for (result, perturbed) in registers.all_mut(self.result).iter_mut().zip(perturbed) {
            let numbers = result.value().zip(perturbed.value()).filter(|(exact, moved)| exact != moved);
            let numbers = numbers.map(|(exact, moved)| (format.decode(exact), format.decode(moved)));
            let further = numbers.map(|(exact, moved)| format.nearest(exact + factor * (moved - exact)));
            *result = further.filter(|&bits| format.decode(bits).is_finite()).map_or(perturbed, Element::defined);
        }
        Ok(())
    }

    /// Applies the run's forcings to a comparison, and notes which ways it went.
    fn decide(&self, context: &mut Context, predicate: Relations) {
        let (registers, forcings) = (&mut context.wave.registers, context.group.settings.forcings);
        let mut happened = [false; Decision::ALL.len()];
        for (element, column) in self.result.iter().enumerate() {
            for thread in context.active.iter() {
                let operands = self.operands(registers, element, thread);
                if let Some(relation) = forcings.iter().find_map(|forcing| forcing.relation_of(operands)) {
                    registers.set(column, thread, Word::from(predicate.contains(relation)));
                }
                if let Some(truth) = registers.word(column, thread).truth() {
                    happened[if truth { Decision::True } else { Decision::False } as usize] = true;
                    happened[Decision::Tie as usize] |= operands[0] == operands[1];
                }
            }
        }
        for decision in Decision::ALL.into_iter().filter(|&it| happened[it as usize] && !context.is_in_callee) {
            context.group.outcome.decisions.insert(decision.index(context.site.index));
        }
    }
}

/// What attributes or metadata say of a value. One that breaks them becomes poison.
#[derive(Default)]
pub(in crate::interp::ir) struct Promise {
    pub value: Columns,
    /// `None` unless it is a scalar or a vector whose elements each fit a column.
    pub element: Option<ElementType>,
    /// It lies in one of these, if there are any. See `llvm_ir::Parameter::range`.
    pub ranges: Vec<[i128; 2]>,
    /// What `nofpclass` rules out, as a mask of `V_CMP_CLASS`.
    pub excluded_classes: u32,
    pub is_nonnull: bool,
    pub align: Option<u64>,
    /// Poison is undefined behaviour.
    pub is_noundef: bool,
}

impl Promise {
    pub fn says_anything(&self) -> bool {
        !self.ranges.is_empty()
            || self.excluded_classes != 0
            || self.is_nonnull
            || self.align.is_some()
            || self.is_noundef
    }

    fn allows(&self, ty: ElementType, word: Word) -> bool {
        // The bits that are left to the compiler, such as the sign of a NaN, may have any value.
        [word.bits, word.greatest()].into_iter().all(|value| match ty {
            ElementType::Float(format) => self.excluded_classes >> format.class(value) & 1 == 0,
            ElementType::Integer(bits) => {
                let distance = |from: i128, to: u64| to.wrapping_sub(from as u64) & low_bits(bits);
                let holds = |&[low, high]: &[i128; 2]| distance(low, value) < distance(low, high as u64);
                (self.ranges.is_empty() || self.ranges.iter().any(holds))
                    && !(self.is_nonnull && value == 0)
                    && value.is_multiple_of(self.align.unwrap_or(1))
            }
        })
    }

    pub(super) fn execute(&self, context: &mut Context) -> Result<(), Stop> {
        let registers = &mut context.wave.registers;
        for column in self.value.iter().filter(|_| context.group.checks_promises()) {
            for thread in context.active.iter() {
                let element = registers.get(column, thread);
                if !element.is_poison() && self.element.is_none_or(|ty| self.allows(ty, element.word())) {
                    continue;
                }
                if self.is_noundef {
                    let what = if element.is_poison() { "is poison" } else { "lies outside what its attributes allow" };
                    return Err(Stop::fault(thread, format!("a value that is `noundef` {what}")));
                }
                registers.set(column, thread, Element::POISON);
            }
        }
        Ok(())
    }
}
