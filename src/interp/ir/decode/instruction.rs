//! The instructions that only compute a value, which may also be constant expressions.

use super::builder::{Builder, Destination, Typed};
use super::convention::Described;
use super::layout::{Decoded, address_space_of, cannot, member_position, member_types, value_type};
use super::scopes::defining;
use crate::interp::calling::{float_classes, implied_flags};
use crate::interp::ir::code::Scope;
use crate::interp::ir::ops::{Gep, Index, Indexed, Op, Promise, SpaceCast};
use crate::interp::ir::registers::Columns;
use crate::interp::parse_integer;
use crate::ir;
use crate::llvm_ir::address_space::{
    BUFFER_FAT_POINTER, BUFFER_RESOURCE, CONSTANT, CONSTANT_32_BIT, FLAT, GDS, GLOBAL,
};
use crate::llvm_ir::{Attributes, BinaryOp, CastOp, InstFlags, InstMetadata, Operation, Type, TypeKind, ValueId};
use crate::semantics::generic::{self, Element, ElementType, FpOp, IntegerOp, Sign, ValueType};
use crate::semantics::low_bits;

impl<'s> Builder<'_, '_, 's> {
    pub fn expression(
        &mut self,
        operation: &Operation,
        flags: InstFlags,
        metadata: &InstMetadata,
        result: Destination,
    ) -> Decoded<()> {
        let op = match *operation {
            Operation::Binary { op, .. } => generic::Op::of_instruction(op.keyword()),
            Operation::Cast { op: CastOp::AddrSpaceCast, value } => return self.space_cast(value, false, result),
            Operation::Cast { op, .. } => generic::Op::of_instruction(op.keyword()),
            Operation::FNeg(_) => generic::Op::of_instruction("fneg"),
            Operation::ICmp { predicate, .. } => generic::Op::of_icmp(predicate.keyword()),
            Operation::FCmp { predicate, .. } => generic::Op::of_fcmp(predicate.keyword()),
            Operation::Freeze(value) => return self.each_member(generic::Op::Freeze, flags, None, &[value], result),
            Operation::Select { condition, if_true, if_false } => {
                return self.each_member(generic::Op::Select, flags, Some(condition), &[if_true, if_false], result);
            }
            Operation::GetElementPtr { ref ty, base, ref indices } => {
                return self.gep(ty, base, indices, flags, result);
            }
            _ => return self.rearrange(operation, result.0),
        };
        self.generic(op.ok_or_else(|| cannot("this instruction"))?, flags, metadata, &operation.operands(), result)
    }

    pub fn generic(
        &mut self,
        op: generic::Op,
        flags: InstFlags,
        metadata: &InstMetadata,
        operands: &[ValueId],
        (result, ty): Destination,
    ) -> Decoded<()> {
        let may_fuse = flags.contains(InstFlags::CONTRACT) && matches!(op, generic::Op::Fp(FpOp::Add | FpOp::Sub));
        let argument = |&operand: &ValueId| if may_fuse { self.term(operand) } else { self.typed(operand) };
        let arguments = operands.iter().map(argument).collect::<Decoded<Vec<_>>>()?;
        if op == generic::Op::Bitcast
            && arguments.len() == 1
            && self.widths_of(arguments[0].0) == self.widths_of(result)
        {
            return self.copy(result, arguments[0].0);
        }
        let types = member_types(ty)?;
        let flags = self.flags(op, flags, arguments.iter().map(|argument| argument.1).chain(types.iter().copied()));
        self.compute_all(op, (flags, metadata.fpmath.unwrap_or(0.0)), &arguments, result, &types)
    }

    /// An operand of a sum that allows contraction. The compiler may fuse a product into one of its users and not into
    /// another, so this sum computes a shared one again, for a perturbed run to round on its own.
    fn term(&mut self, value: ValueId) -> Decoded<Typed> {
        let (body, own) = (self.body, self.typed(value)?);
        let inst = defining(body, value).map(|inst| &body.insts[inst]).filter(|_| self.shared.contains(value));
        match inst.map(|inst| (&inst.operation, inst.flags)) {
            Some((product @ Operation::Binary { op: BinaryOp::FMul, .. }, flags))
                if flags.contains(InstFlags::CONTRACT) =>
            {
                let again = self.allocate(self.widths_of(own.0))?;
                self.expression(product, flags, &InstMetadata::default(), (again, body.type_of(value)))?;
                Ok((again, own.1))
            }
            _ => Ok(own),
        }
    }

    /// The flags of an operation on these types, with those that the function's attributes add.
    pub fn flags(
        &self,
        op: generic::Op,
        flags: InstFlags,
        mut types: impl Iterator<Item = ValueType>,
    ) -> ir::InstFlags {
        let own = flags.iter_names().filter_map(|(name, _)| ir::InstFlags::from_name(name));
        let is_float = op != generic::Op::Bitcast && types.any(|ty| matches!(ty.element, ElementType::Float(_)));
        own.chain(is_float.then(|| implied_flags(&Described::by(&self.body.header), self.linker.linked.target)))
            .collect()
    }

    /// `select` and `freeze`, which take aggregates too.
    fn each_member(
        &mut self,
        op: generic::Op,
        flags: InstFlags,
        condition: Option<ValueId>,
        values: &[ValueId],
        (result, ty): Destination,
    ) -> Decoded<()> {
        let condition = condition.map(|condition| self.typed(condition)).transpose()?;
        let values = values.iter().map(|&value| self.operand(value)).collect::<Decoded<Vec<_>>>()?;
        let mut position = 0;
        for ty in member_types(ty)? {
            let member = |value: Columns| value.slice(position, ty.columns());
            let arguments = Vec::from_iter(condition.into_iter().chain(values.iter().map(|&it| (member(it), ty))));
            self.compute_all(op, (self.flags(op, flags, [ty].into_iter()), 0.0), &arguments, member(result), &[ty])?;
            position += ty.columns();
        }
        Ok(())
    }

    /// The instructions that take vectors and aggregates apart, and put them together.
    fn rearrange(&mut self, operation: &Operation, result: Columns) -> Decoded<()> {
        let body = self.body;
        match *operation {
            Operation::ExtractElement { vector, index } => self.indexed(vector, index, None, result)?,
            Operation::InsertElement { vector, element, index } => {
                self.indexed(vector, index, Some(element), result)?
            }
            Operation::ShuffleVector { left, right, ref mask } => {
                let len = value_type(body.type_of(left))?.count as usize;
                let sources = [self.operand(left)?, self.operand(right)?];
                let poison = self.filled(self.widths_of(sources[0].element(0, len)), |_| Element::POISON)?;
                let element = |index: usize| Some(sources.get(index / len)?.element(index % len, len));
                let chosen =
                    mask.iter().flat_map(|index| index.and_then(|it| element(it as usize)).unwrap_or(poison).iter());
                self.copy_each(result.iter(), chosen);
            }
            Operation::ExtractValue { aggregate, ref indices } => {
                let whole = self.operand(aggregate)?;
                self.copy(result, whole.slice(member_position(body.type_of(aggregate), indices)?, result.count))?;
            }
            Operation::InsertValue { aggregate, member, ref indices } => {
                let (whole, member) = (self.operand(aggregate)?, self.operand(member)?);
                self.replace(result, whole, member_position(body.type_of(aggregate), indices)?, member);
            }
            _ => return Err(cannot("this instruction")),
        }
        Ok(())
    }

    /// Copies `whole`, with `part` in place of its columns from `position` on.
    pub fn replace(&mut self, result: Columns, whole: Columns, position: usize, part: Columns) {
        let columns = whole.iter().take(position).chain(part.iter()).chain(whole.iter().skip(position + part.count));
        self.copy_each(result.iter(), columns);
    }

    fn indexed(&mut self, vector: ValueId, index: ValueId, element: Option<ValueId>, result: Columns) -> Decoded<()> {
        let ((vector, ty), column) = (self.typed(vector)?, self.scalar(index)?);
        let (element, len) = (element.map(|element| self.operand(element)).transpose()?, ty.count as usize);
        match (self.body.immediate(index).filter(|&index| index < len as u64), element) {
            (Some(index), None) => self.copy(result, vector.element(index as usize, len))?,
            (Some(index), Some(element)) => self.replace(result, vector, index as usize * element.count, element),
            (None, _) => self.emit(Op::Indexed(Box::new(Indexed { vector, len, index: column, element, result }))),
        }
        Ok(())
    }

    fn gep(
        &mut self,
        pointee: &Type,
        base: ValueId,
        indices: &[ValueId],
        flags: InstFlags,
        (result, ty): Destination,
    ) -> Decoded<()> {
        let (space, whole, (base, base_type)) = (address_space_of(ty)?, value_type(ty)?, self.typed(base)?);
        let bits = match whole.element.bits() {
            _ if space == BUFFER_FAT_POINTER => 32,
            bits @ ..=64 => bits,
            _ => return Err(cannot(format!("`getelementptr` in address space {space}"))),
        };
        let (mut terms, mut current) = (Vec::new(), None::<&Type>);
        for &index in indices {
            let (term, scale, next) = match current.map(|ty| (ty, &ty.kind)) {
                None => (self.typed(index)?, pointee.size, pointee),
                Some((_, TypeKind::Vector(_, element) | TypeKind::Array(_, element))) => {
                    (self.typed(index)?, element.size, &**element)
                }
                Some((ty, _)) => {
                    let member = self.body.immediate(index).and_then(|index| ty.member(index as i64));
                    let (offset, field) = member.ok_or_else(|| cannot("these indices"))?;
                    (self.typed_number(1, 32)?, offset as u64, field)
                }
            };
            current = Some(next);
            let narrow = ValueType { element: ElementType::Integer(64), ..term.1 };
            let term = match term.1.element.bits() {
                ..=64 => term,
                _ => self.computed(generic::Op::Integer(IntegerOp::Resize(Sign::Unsigned)), &[term], narrow)?,
            };
            terms.extend((self.body.immediate(index) != Some(0)).then_some((term, scale)));
        }
        for element in 0..whole.count as usize {
            let own = |value: Columns, count: u32| value.element(element % count as usize, count as usize);
            let index = |&((value, ty), scale): &((Columns, ValueType), u64)| Index {
                column: own(value, ty.count).first,
                bits: ty.element.bits(),
                scale,
            };
            let (base, result, indices) =
                (own(base, base_type.count), own(result, whole.count), terms.iter().map(index).collect());
            if result.count > 1 {
                self.copy_each(result.iter().skip(1), base.iter().skip(1));
            }
            self.emit(Op::Gep(Box::new(Gep {
                base: base.first,
                result: result.first,
                indices,
                bits,
                flags,
                is_flat: space == FLAT,
            })));
        }
        Ok(())
    }

    pub fn space_cast(&mut self, value: ValueId, is_nonnull: bool, (result, ty): Destination) -> Decoded<()> {
        let (from, to, pointers) =
            (address_space_of(self.body.type_of(value))?, address_space_of(ty)?, self.operand(value)?);
        let len = value_type(ty)?.count as usize;
        if pointers.count == len && result.count == len && from != GDS && to != GDS {
            let high_bits = self.high_address_bits();
            for (pointer, result) in pointers.iter().zip(result.iter()) {
                self.emit(Op::SpaceCast(SpaceCast { pointer, result, from, to, high_bits, is_nonnull }));
            }
            return Ok(());
        }
        if (from, to, pointers.count) != (BUFFER_RESOURCE, BUFFER_FAT_POINTER, 2 * len) {
            return Err(cannot(format!("a cast from address space {from} to {to}")));
        }
        (0..len).try_for_each(|element| self.fat_pointer(pointers.element(element, len), result.element(element, len)))
    }

    /// The buffer fat pointer to the start of the buffer with this descriptor.
    pub fn fat_pointer(&mut self, descriptor: Columns, result: Columns) -> Decoded<()> {
        let (zero, [low, high]) = (self.number(0, 32)?, [descriptor.first, descriptor.first + 1]);
        self.concatenate(result.first, &[(zero, 0, 32), (low, 0, 32)]);
        self.concatenate(result.first + 1, &[(low, 32, 32), (high, 0, 32)]);
        self.concatenate(result.first + 2, &[(high, 32, 32)]);
        Ok(())
    }

    /// The high dword of the 32-bit constant address space.
    pub fn high_address_bits(&self) -> u32 {
        let attribute = self.body.header.attributes.get("amdgpu-32bit-address-high-bits");
        attribute.and_then(parse_integer).map_or(0, |bits| (bits as u64 & low_bits(32)) as u32)
    }

    /// Holds a value to its attributes and its metadata.
    pub fn promise(&mut self, (value, ty): Destination, attributes: &Attributes, metadata: &InstMetadata<'s>) {
        let promise = Promise {
            value,
            element: value_type(ty).ok().map(|ty| ty.element).filter(|element| element.columns() == 1),
            ranges: attributes.range().map_or_else(|| metadata.range.clone(), |range| vec![range]),
            excluded_classes: attributes.get("nofpclass").map_or(0, float_classes),
            // Zero is the address of some object in the other spaces.
            is_nonnull: (attributes.has("nonnull") || metadata.has("nonnull"))
                && matches!(ty.kind, TypeKind::Pointer(FLAT | GLOBAL | CONSTANT | CONSTANT_32_BIT)),
            align: attributes
                .number("align")
                .or_else(|| self.linker.ir.elements(metadata.get("align")?).first()?.natural())
                .filter(|&align| align > 1),
            is_noundef: attributes.has("noundef") || metadata.has("noundef"),
        };
        if promise.says_anything() {
            let scope = std::mem::replace(&mut self.scope, Scope::Active);
            self.emit(Op::Promise(Box::new(promise)));
            self.scope = scope;
        }
    }
}
