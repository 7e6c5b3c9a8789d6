//! Decodes the blocks of a function, in the order in which a wave visits them.

use rustc_hash::FxHashMap;

use super::builder::{Builder, Destination, Linker};
use super::layout::{Decoded, address_space_of, cannot, widths};
use super::scopes::{scopes, useful_instructions};
use crate::entity::{Id, IdVec};
use crate::interp::ir::code::{Code, Defined, Scope};
use crate::interp::ir::linked::{Routine, Signature};
use crate::interp::ir::listing::IrListing;
use crate::interp::ir::ops::{AccessKind, Control, Op, Stack};
use crate::interp::ir::order::{BlockOrder, successors};
use crate::interp::ir::registers::{Column, Columns};
use crate::interp::{BlockWork, MemorySemantics};
use crate::llvm_ir::{Attributes, BlockId, Body, InstId, InstMetadata, Operation, Type, ValueId, address_space};
use crate::semantics::generic::{self, IntegerOp, Sign, ValueType};
use crate::target::Relations;

/// Adds the function to the routines of `linker`, and returns its code.
pub(super) fn decode<'s>(linker: &mut Linker<'_, 's>, body: &Body<'s>) -> Code {
    let (first, mut listing) = (linker.linked.widths.len(), IrListing::new(body, linker.ir.source()));
    let order = BlockOrder::new(body);
    let mut builder = Builder { scopes: scopes(body), ..Builder::new(linker, body, &mut listing) };
    builder.linker.linked.needs_whole_wave |= builder.scopes.iter().any(|(_, &scope)| scope != Scope::Active);
    builder.attempt(Builder::receive_arguments);
    let mut decoder = Decoder { builder, order: &order, incoming: FxHashMap::default() };
    let mut extents = IdVec::filled(body.blocks.len(), [0; 2]);
    order.blocks.iter().for_each(|&block| extents[block] = decoder.block(block));

    let Builder { mut prologue, steps, .. } = decoder.builder;
    order.blocks.iter().for_each(|&block| extents[block] = extents[block].map(|step| step + prologue.len()));
    prologue.extend(steps);
    let useful = useful_instructions(body, order.blocks.iter().flat_map(|&block| body.blocks[block].insts()));
    prologue.iter_mut().for_each(|step| step.is_useful = useful.contains(InstId::new(step.inst)));
    let prototype = &body.header.prototype;
    let signature = Signature {
        parameters: prototype.parameters.iter().flat_map(|it| widths(&it.ty).unwrap_or_default()).collect(),
        result: widths(&prototype.result).unwrap_or_default(),
    };
    let columns = Columns { first, count: linker.linked.widths.len() - first };
    linker.linked.routines.push(Routine { listing, columns, signature });
    let work = body.blocks.ids().filter_map(|block| work(body, block)).collect();
    Code { routine: linker.linked.routines.len() - 1, steps: prologue, extents, work }
}

fn work(body: &Body, block: BlockId) -> Option<BlockWork> {
    let only_branches =
        |operation: &Operation| matches!(operation, Operation::Phi(_) | Operation::Br(_) | Operation::CondBr { .. });
    let insts = body.blocks[block].insts().map(|inst| &body.insts[inst]);
    let mut spans = insts.filter(|inst| !only_branches(&inst.operation)).map(|inst| inst.span);
    let first = spans.next()?;
    Some(BlockWork { block: block.index(), first, last: spans.next_back().unwrap_or(first) })
}

impl Builder<'_, '_, '_> {
    fn receive_arguments(&mut self) -> Decoded<()> {
        let body = self.body;
        let values = body.parameters.iter().map(|&value| self.columns(value)).collect::<Decoded<Vec<_>>>()?;
        let transfer = self.transfer(values.iter().map(|value| value.count).sum())?;
        self.scope = if self.linker.linked.interface.is_graphics { Scope::WholeQuads } else { Scope::Active };
        self.copy_each(values.iter().flat_map(|value| value.iter()), transfer);
        for (&value, declared) in values.iter().zip(&body.header.prototype.parameters) {
            self.promise((value, &declared.ty), &declared.attributes, &InstMetadata::default());
        }
        Ok(())
    }
}

struct Decoder<'d, 'b, 'l, 's> {
    builder: Builder<'b, 'l, 's>,
    order: &'d BlockOrder,
    /// For each PHI, the columns in which its predecessors leave its next value.
    incoming: FxHashMap<InstId, Columns>,
}

impl Decoder<'_, '_, '_, '_> {
    /// Returns the positions of its first and its last step.
    fn block(&mut self, block: BlockId) -> [usize; 2] {
        let (body, first) = (self.builder.body, self.builder.steps.len());
        self.builder.block = block;
        for id in body.blocks[block].insts() {
            if id == body.blocks[block].terminator {
                self.feed_phis(block);
            }
            let start = self.builder.steps.len();
            (self.builder.inst, self.builder.scope) = (id.index(), self.builder.scopes[id]);
            let decoded = self.instruction(id);
            self.builder.finish(start, decoded.as_ref().err());
            let name = body.insts[id].result.and_then(|result| body.values[result].name).unwrap_or_default();
            // Some threads may leave at each step of a terminator, so only the first is sure to run.
            let last = if id == body.blocks[block].terminator { start } else { self.builder.steps.len() - 1 };
            self.builder.steps[last].completes =
                Some(Box::new(Defined { name: name.into(), columns: decoded.unwrap_or_default() }));
        }
        self.builder.steps[first].enters_block = true;
        [first, self.builder.steps.len() - 1]
    }

    /// Gives the PHIs of all successors their values from `block`. A thread that goes elsewhere overwrites them again
    /// before it comes to one of those PHIs.
    fn feed_phis(&mut self, block: BlockId) {
        let (body, mut targets) = (self.builder.body, successors(self.builder.body, block));
        targets.sort_by_key(|target| target.index());
        targets.dedup();
        for target in targets {
            for id in body.blocks[target].insts() {
                let Operation::Phi(values) = &body.insts[id].operation else { break };
                let Some(&(_, value)) = values.iter().find(|(from, _)| *from == block) else { continue };
                (self.builder.inst, self.builder.scope) = (id.index(), Scope::Active);
                let incoming = self.incoming(id, body.type_of(value));
                self.builder.attempt(|builder| builder.columns(value).and_then(|value| builder.copy(incoming?, value)));
            }
        }
    }

    fn incoming(&mut self, phi: InstId, ty: &Type) -> Decoded<Columns> {
        let columns = self.incoming.get(&phi).copied().map_or_else(|| self.builder.allocate_for(ty), Ok)?;
        self.incoming.insert(phi, columns);
        Ok(columns)
    }

    /// Returns the columns of its result.
    fn instruction(&mut self, id: InstId) -> Decoded<Columns> {
        let (body, void) = (self.builder.body, Type::VOID);
        let inst = &body.insts[id];
        let result: Destination = match inst.result {
            Some(value) => (self.builder.columns(value)?, body.type_of(value)),
            None => (Columns::default(), &void),
        };
        let builder = &mut self.builder;
        match inst.operation {
            Operation::Phi(_) => {
                let incoming = self.incoming(id, result.1)?;
                self.builder.copy(result.0, incoming)?;
            }
            Operation::Alloca { ref ty, count, align } => {
                let count = match count {
                    Some(count) => builder.scalar(count)?,
                    None => builder.number(1, 32)?,
                };
                builder.allocate_object(result, count, ty.size, align)?;
            }
            Operation::Load(access) => {
                let at = builder.location(access, inst)?;
                builder.transfer_value(at, AccessKind::Load, result)?;
                builder.promise(result, &Attributes::default(), &inst.metadata);
            }
            Operation::Store { access, value } => {
                let (at, value) = (builder.location(access, inst)?, (builder.operand(value)?, body.type_of(value)));
                builder.transfer_value(at, AccessKind::Store, value)?;
            }
            Operation::AtomicRmw { op, access, value } => {
                let at = builder.location(access, inst)?;
                builder.atomic_rmw(at, op, value, result.0)?;
            }
            Operation::CmpXchg { access, expected, new, failure } => {
                let mut at = builder.location(access, inst)?;
                at.semantics.extend((!at.pointer.is_in_buffer()).then(|| MemorySemantics::of_ordering(failure)));
                builder.compare_and_swap(at, [expected, new], result.0)?;
            }
            Operation::Fence(atomic) => builder.fence(atomic, inst),
            Operation::Call(ref call) => builder.call(id, call, result)?,
            ref terminator if terminator.is_terminator() => self.terminator(terminator)?,
            ref operation => builder.expression(operation, inst.flags, &inst.metadata, result)?,
        }
        Ok(result.0)
    }

    fn terminator(&mut self, operation: &Operation) -> Decoded<()> {
        let (builder, order) = (&mut self.builder, self.order);
        let (body, block) = (builder.body, builder.block);
        let last = match *operation {
            Operation::Ret(value) => {
                value.map(|value| builder.hand_back(value)).transpose()?;
                Control::Return
            }
            Operation::Switch { value, default, ref cases } => {
                let (value, own) = (builder.typed(value)?, builder.inst);
                for &(case, target) in cases {
                    builder.inst = builder.listing.renumber(own);
                    let is_equal = generic::Op::Integer(IntegerOp::Compare(Relations::EQUAL, Sign::Unsigned));
                    let arguments = [value, builder.typed(case)?];
                    let matches = builder.computed(is_equal, &arguments, ValueType::integer(1))?.0.first;
                    builder.emit(Op::Control(Control::Branch(matches, order.edge(block, target))));
                }
                Control::Jump(order.edge(block, default))
            }
            _ => match (&successors(body, block)[..], operation) {
                (&[if_true, if_false], &Operation::CondBr { condition, .. }) => {
                    let condition = builder.scalar(condition)?;
                    builder.emit(Op::Control(Control::Branch(condition, order.edge(block, if_true))));
                    Control::Jump(order.edge(block, if_false))
                }
                (&[target], _) => Control::Jump(order.edge(block, target)),
                _ => Control::Unreachable,
            },
        };
        builder.emit(Op::Control(last));
        Ok(())
    }
}

impl Builder<'_, '_, '_> {
    fn allocate_object(&mut self, (result, ty): Destination, count: Column, size: u64, align: u64) -> Decoded<()> {
        if address_space_of(ty)? != address_space::SCRATCH {
            return Err(cannot("an `alloca` outside address space 5"));
        }
        self.linker.linked.has_allocas = true;
        self.emit(Op::Stack(Stack::Allocate { result: result.first, count, size, align }));
        Ok(())
    }

    /// Leaves the function's result where its caller finds it.
    fn hand_back(&mut self, value: ValueId) -> Decoded<()> {
        let (body, columns) = (self.body, self.operand(value)?);
        let transfer = self.transfer(columns.count)?;
        let checked = self.allocate(self.widths_of(columns))?;
        self.copy(checked, columns)?;
        self.promise((checked, body.type_of(value)), &body.header.result_attributes, &InstMetadata::default());
        self.copy_each(transfer, checked.iter());
        Ok(())
    }
}
