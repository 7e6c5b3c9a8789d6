//! Allocates columns and collects the steps of one function.

use rustc_hash::FxHashMap;

use super::layout::{Decoded, cannot, widths};
use crate::entity::{IdSet, IdVec};
use crate::interp::ir::code::{Scope, Step};
use crate::interp::ir::linked::{Initial, Linked};
use crate::interp::ir::listing::IrListing;
use crate::interp::ir::ops::{Compute, Field, Op, Repack};
use crate::interp::ir::registers::{Column, Columns};
use crate::ir::InstFlags;
use crate::llvm_ir::{BlockId, Body, InstId, IrModule, Type, ValueId};
use crate::semantics::generic::{self, Element, ElementType, Operation, ValueType};

/// Each column takes up to a kilobyte in each wave.
const MAX_COLUMNS: usize = 1 << 18;

/// What the functions of a program share while they are decoded.
pub(super) struct Linker<'l, 's> {
    pub ir: &'l IrModule<'s>,
    pub linked: Linked,
    /// What `llvm.amdgcn.lds.kernel.id` gives.
    pub kernel_id: u64,
    /// The column of each number, by its value and width.
    pub numbers: FxHashMap<(u64, u32), Column>,
    /// The position of each variable in `Linked::lds_variables`.
    pub lds_variables: FxHashMap<String, usize>,
    /// The TBAA tags that the accesses have.
    pub tags: Vec<&'s str>,
}

pub(super) struct Builder<'b, 'l, 's> {
    pub linker: &'b mut Linker<'l, 's>,
    pub body: &'b Body<'s>,
    pub listing: &'b mut IrListing,
    pub scopes: IdVec<InstId, Scope>,
    /// The values that have several uses.
    pub shared: IdSet<ValueId>,
    pub values: IdVec<ValueId, Option<Columns>>,
    pub steps: Vec<Step>,
    /// The steps that compute constant expressions when the function starts.
    pub prologue: Vec<Step>,
    /// These describe the steps that are emitted next.
    pub inst: usize,
    pub block: BlockId,
    pub scope: Scope,
}

/// The columns that an instruction writes, and their type.
pub(super) type Destination<'t> = (Columns, &'t Type);

/// A value with its type.
pub(super) type Typed = (Columns, ValueType);

impl<'b, 'l, 's> Builder<'b, 'l, 's> {
    pub fn new(linker: &'b mut Linker<'l, 's>, body: &'b Body<'s>, listing: &'b mut IrListing) -> Self {
        let (mut used, mut shared) = (IdSet::default(), IdSet::default());
        let operands = body.insts.iter().flat_map(|(_, inst)| inst.operation.operands());
        operands.filter(|&value| !used.insert(value)).for_each(|value| _ = shared.insert(value));
        Self {
            shared,
            linker,
            body,
            inst: listing.header,
            listing,
            scopes: IdVec::filled(body.insts.len(), Scope::Active),
            values: IdVec::filled(body.values.len(), None),
            steps: Vec::new(),
            prologue: Vec::new(),
            block: body.entry(),
            scope: Scope::Active,
        }
    }

    pub fn emit(&mut self, op: Op) {
        let &mut Self { inst, block, scope, .. } = self;
        self.steps.push(Step { op, inst, block, scope, enters_block: false, is_useful: false, completes: None });
    }

    /// Runs `decode`. If that fails, its steps are replaced by one that stops the run.
    pub fn attempt(&mut self, decode: impl FnOnce(&mut Self) -> Decoded<()>) {
        let first = self.steps.len();
        let problem = decode(self).err();
        self.finish(first, problem.as_ref());
    }

    /// Makes sure that there is a step from position `first` on. If there is a `problem`, it is one that stops the run.
    pub fn finish(&mut self, first: usize, problem: Option<&String>) {
        if let Some(problem) = problem {
            self.steps.truncate(first);
            self.emit(Op::Unsupported(problem.clone()));
        } else if self.steps.len() == first {
            self.emit(Op::nothing());
        }
    }

    /// Makes the steps of `decode` run in every thread of the wave.
    pub fn in_whole_wave<T>(&mut self, decode: impl FnOnce(&mut Self) -> T) -> T {
        let scope = std::mem::replace(&mut self.scope, Scope::WholeWave);
        self.linker.linked.needs_whole_wave = true;
        let decoded = decode(self);
        self.scope = scope;
        decoded
    }

    pub fn allocate(&mut self, widths: impl IntoIterator<Item = u32>) -> Decoded<Columns> {
        let all = &mut self.linker.linked.widths;
        let first = all.len();
        if first > MAX_COLUMNS {
            return Err(cannot(format!("a program with more than {MAX_COLUMNS} values")));
        }
        all.extend(widths);
        Ok(Columns { first, count: all.len() - first })
    }

    pub fn allocate_for(&mut self, ty: &Type) -> Decoded<Columns> {
        self.allocate(widths(ty)?)
    }

    pub fn temporary(&mut self, bits: u32) -> Decoded<Column> {
        Ok(self.allocate([bits])?.first)
    }

    pub fn widths_of(&self, value: Columns) -> Vec<u32> {
        self.linker.linked.widths[value.iter()].to_vec()
    }

    /// New columns that hold what `element` makes of each one's width.
    pub fn filled(&mut self, widths: Vec<u32>, element: impl Fn(u32) -> Element) -> Decoded<Columns> {
        let columns = self.allocate(widths.iter().copied())?;
        let initial = widths.into_iter().map(|width| Initial::Constant(element(width)));
        self.linker.linked.initial.extend(columns.iter().zip(initial));
        Ok(columns)
    }

    pub fn number(&mut self, value: u64, bits: u32) -> Decoded<Column> {
        if let Some(&column) = self.linker.numbers.get(&(value, bits)) {
            return Ok(column);
        }
        let column = self.filled(vec![bits], |_| Element::defined(value))?.first;
        self.linker.numbers.insert((value, bits), column);
        Ok(column)
    }

    pub fn typed_number(&mut self, value: u64, bits: u32) -> Decoded<Typed> {
        Ok((Columns::one(self.number(value, bits)?), ValueType::integer(bits)))
    }

    /// The first `count` of the columns that calls pass values through.
    pub fn transfer(&mut self, count: usize) -> Decoded<Vec<Column>> {
        let more = self.allocate(vec![64; count.saturating_sub(self.linker.linked.transfer.len())])?;
        self.linker.linked.transfer.extend(more.iter());
        Ok(self.linker.linked.transfer[..count].to_vec())
    }

    pub fn copy_each(&mut self, to: impl IntoIterator<Item = Column>, from: impl IntoIterator<Item = Column>) {
        self.emit(Op::Copy(to.into_iter().zip(from).map(<[_; 2]>::from).collect()));
    }

    pub fn copy(&mut self, to: Columns, from: Columns) -> Decoded<()> {
        if self.widths_of(to) != self.widths_of(from) {
            return Err(cannot("this with these types"));
        }
        self.copy_each(to.iter(), from.iter());
        Ok(())
    }

    /// Puts `result` together from `parts`, from the lowest up. Each is a column, an offset in it and a width.
    pub fn concatenate(&mut self, result: Column, parts: &[(Column, u32, u32)]) {
        let (mut fields, mut at) = (Vec::new(), 0);
        for &(from, offset, bits) in parts {
            fields.push(Field { from, offset, bits, at });
            at += bits;
        }
        self.emit(Op::Repack(Repack { result, fields }));
    }

    /// `result` has the columns of all of `types`.
    pub fn compute_all(
        &mut self,
        op: generic::Op,
        (flags, accuracy): (InstFlags, f32),
        arguments: &[Typed],
        result: Columns,
        types: &[ValueType],
    ) -> Decoded<()> {
        let (arguments, argument_types): (_, smallvec::SmallVec<_>) = arguments.iter().copied().unzip();
        let operation =
            Operation::new(op, flags, &argument_types, types).ok_or_else(|| cannot("this with these types"))?;
        let only_moves =
            matches!(op, generic::Op::Select | generic::Op::Freeze | generic::Op::Bitcast | generic::Op::Sign(_));
        let format = match types.first().map(|ty| ty.element) {
            Some(ElementType::Float(format)) if !only_moves => Some(format),
            _ => None,
        };
        let operation = operation.with_accuracy(accuracy).at_site(self.steps.len());
        self.emit(Op::Compute(Box::new(Compute { op, operation, arguments, argument_types, result, format })));
        Ok(())
    }

    pub fn compute(&mut self, op: generic::Op, arguments: &[Typed], (result, ty): Typed) -> Decoded<()> {
        self.compute_all(op, Default::default(), arguments, result, &[ty])
    }

    /// Like [`Self::compute`], into new columns.
    pub fn computed(&mut self, op: generic::Op, arguments: &[Typed], ty: ValueType) -> Decoded<Typed> {
        let result = (self.allocate(ty.column_widths())?, ty);
        self.compute(op, arguments, result).map(|()| result)
    }
}
