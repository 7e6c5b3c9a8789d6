//! The instructions and intrinsics that access memory.

use smallvec::{SmallVec, smallvec};

use super::builder::{Builder, Destination, Typed};
use super::layout::{Decoded, address_space_of, cannot, members, value_type};
use crate::interp::atomic_names::{native, rmw_named};
use crate::interp::invention::hash;
use crate::interp::ir::ops::{
    AccessKind, Aliasing, BufferAddress, Bulk, BulkSource, MemoryOp, Op, Piece, Pointer, Sync, Update,
};
use crate::interp::ir::registers::{Column, Columns};
use crate::interp::{Fence, MemorySemantics};
use crate::ir;
use crate::llvm_ir::address_space::*;
use crate::llvm_ir::{self, Access, Argument, Call, InstFlags, Instruction, RmwOp, SyncScope, Type, ValueId};
use crate::semantics::generic::{self, ElementType, FpOp, IntegerOp, Operation, Sign, ValueType};
use crate::target::{Atomic, Relations};

/// The bit of an intrinsic's cache policy that makes its access volatile.
pub(super) const VOLATILE_POLICY: u64 = 1 << 31;

/// All of an access but its kind and its value.
#[derive(Clone, Copy)]
pub(super) struct Location {
    pub pointer: Pointer,
    /// From the pointer, which is what `align` is about.
    pub offset: u64,
    pub align: u64,
    pub semantics: MemorySemantics,
    pub aliasing: Aliasing,
    pub guard: Option<Column>,
}

impl Location {
    pub fn plain(pointer: Pointer, offset: u64) -> Self {
        Self {
            pointer,
            offset,
            align: 1,
            semantics: MemorySemantics::empty(),
            aliasing: Aliasing::default(),
            guard: None,
        }
    }
}

impl<'s> Builder<'_, '_, 's> {
    fn pointer_in(&self, space: u32, value: Columns) -> Decoded<Pointer> {
        Ok(match space {
            FLAT => Pointer::Flat(value.first),
            LDS => Pointer::Local(value.first),
            SCRATCH => Pointer::Private(value.first),
            CONSTANT_32_BIT => Pointer::Global(value.first, u64::from(self.high_address_bits()) << 32),
            BUFFER_FAT_POINTER => Pointer::Fat(value),
            GDS | BUFFER_RESOURCE | BUFFER_STRIDED_POINTER => {
                return Err(cannot(format!("an access to address space {space}")));
            }
            _ => Pointer::Global(value.first, 0),
        })
    }

    pub fn pointer(&mut self, value: ValueId) -> Decoded<Pointer> {
        let columns = self.operand(value)?;
        self.pointer_in(address_space_of(self.body.type_of(value))?, columns)
    }

    pub fn location(&mut self, access: Access, inst: &Instruction<'s>) -> Decoded<Location> {
        let (pointer, metadata) = (self.pointer(access.pointer)?, &inst.metadata);
        let is_constant = matches!(address_space_of(self.body.type_of(access.pointer))?, CONSTANT | CONSTANT_32_BIT);
        // A buffer instruction has no ordering, so LLVM puts fences around it.
        let mut semantics = MemorySemantics::of_atomic(access.atomic.filter(|_| !pointer.is_in_buffer()));
        semantics.set(MemorySemantics::VOLATILE, inst.flags.contains(InstFlags::VOLATILE));
        semantics.set(MemorySemantics::INVARIANT, is_constant || metadata.has("invariant.load"));
        let tag = metadata.get("tbaa");
        self.linker.tags.extend(tag);
        let aliasing = Aliasing {
            has_scope: metadata.has("alias.scope"),
            is_noalias: metadata.has("noalias"),
            excludes_scratch: metadata.has("noalias.addrspace"),
            tag: tag.map(hash),
        };
        Ok(Location { align: access.align, semantics, aliasing, ..Location::plain(pointer, 0) })
    }

    pub fn access(&mut self, at: Location, kind: AccessKind, pieces: SmallVec<[Piece; 1]>) {
        let Location { pointer, align, semantics, aliasing, guard, .. } = at;
        self.emit(Op::Memory(Box::new(MemoryOp { pointer, kind, pieces, align, semantics, aliasing, guard })));
    }

    /// Loads or stores `value`, as `kind` says.
    pub fn transfer_value(&mut self, at: Location, kind: AccessKind, (value, ty): Destination) -> Decoded<()> {
        let (mut pieces, mut position, mut packed) = (SmallVec::new(), 0, Vec::new());
        for (offset, member) in members(ty)? {
            let ty = value_type(member)?;
            let mut own = (value.slice(position, ty.columns()), ty);
            position += ty.columns();
            // Elements that are not whole bytes lie end to end, like the bits of one integer.
            if ty.count > 1 && ty.element.bits() % 8 != 0 {
                let whole = ValueType::integer(ty.bits());
                let whole = (self.allocate(whole.column_widths())?, whole);
                packed.push((std::mem::replace(&mut own, whole), whole));
            }
            pieces.extend(pieces_of(own, at.offset + offset));
        }
        if matches!(kind, AccessKind::Store) {
            packed.drain(..).try_for_each(|(own, whole)| self.compute(generic::Op::Bitcast, &[own], whole))?;
        }
        self.access(at, kind, pieces);
        packed.into_iter().try_for_each(|(own, whole)| self.compute(generic::Op::Bitcast, &[whole], own))
    }

    pub fn atomic_rmw(&mut self, at: Location, op: RmwOp, value: ValueId, result: Columns) -> Decoded<()> {
        let (value, ty) = self.typed(value)?;
        let float = |op: FpOp, like: Atomic| {
            // The threads of a wave may add up their operands before they add the sum to memory.
            let flags = if like == Atomic::FloatAdd { ir::InstFlags::REASSOC } else { ir::InstFlags::empty() };
            let operation = Operation::new(generic::Op::Fp(op), flags, &[ty.element.into(); 2], &[ty.element.into()]);
            operation
                .map(|it| Update::Float(Box::new(it), ty.element.bits(), like))
                .ok_or_else(|| cannot("this with these types"))
        };
        let update = match op {
            RmwOp::Nand => Update::Nand,
            RmwOp::FAdd => float(FpOp::Add, Atomic::FloatAdd)?,
            RmwOp::FSub => float(FpOp::Sub, Atomic::FloatAdd)?,
            RmwOp::FMax => float(FpOp::MaxNum, Atomic::FloatMax)?,
            RmwOp::FMin => float(FpOp::MinNum, Atomic::FloatMin)?,
            RmwOp::FMaximum => float(FpOp::Maximum, Atomic::FloatMax)?,
            RmwOp::FMinimum => float(FpOp::Minimum, Atomic::FloatMin)?,
            _ => Update::Native(native(op).ok_or_else(|| cannot("this operation"))?),
        };
        if ty.count == 1 {
            return self.atomic(at, update, [value; 2], result);
        }
        let whole = ValueType::integer(ty.bits());
        let (value, old) =
            (self.computed(generic::Op::Bitcast, &[(value, ty)], whole)?.0, self.allocate(whole.column_widths())?);
        self.atomic(at, update, [value; 2], old)?;
        self.compute(generic::Op::Bitcast, &[(old, whole)], (result, ty))
    }

    fn atomic(&mut self, at: Location, update: Update, operands: [Columns; 2], old: Columns) -> Decoded<()> {
        let [bits] = self.widths_of(old)[..] else { return Err(cannot("an atomic operation on more than 64 bits")) };
        if operands.iter().any(|&operand| self.widths_of(operand) != [bits]) {
            return Err(cannot("this with these types"));
        }
        let at = Location { semantics: at.semantics | MemorySemantics::ATOMIC, ..at };
        let piece = Piece { column: old.first, offset: 0, bits };
        self.access(at, AccessKind::Atomic(update, operands.map(|operand| operand.first)), smallvec![piece]);
        Ok(())
    }

    pub fn compare_and_swap(&mut self, at: Location, [expected, new]: [ValueId; 2], result: Columns) -> Decoded<()> {
        let (expected, new) = (self.typed(expected)?, self.operand(new)?);
        let old = result.slice(0, new.count);
        self.atomic(at, Update::Native(Atomic::CompareSwap), [new, expected.0], old)?;
        let is_equal = generic::Op::Integer(IntegerOp::Compare(Relations::EQUAL, Sign::Unsigned));
        self.compute(is_equal, &[(old, expected.1), expected], (result.slice(1, 1), ValueType::integer(1)))
    }

    pub fn fence(&mut self, atomic: llvm_ir::Atomic, inst: &Instruction) {
        let ordering = MemorySemantics::of_ordering(atomic.ordering);
        // Such metadata may confine a fence to LDS, which has no cache.
        let reach =
            if inst.metadata.has("mmra") { MemorySemantics::empty() } else { MemorySemantics::of_scope(atomic.scope) };
        let scope = match atomic.scope {
            _ if atomic.has_default_scope() => Fence::SYSTEM,
            SyncScope::SingleThread if !atomic.is_one_address_space => Fence::SINGLE_THREAD,
            scope => Fence::named_scope(scope),
        };
        self.emit(Op::Sync(Sync::Fence(Fence::new(ordering, scope, reach, self.linker.linked.target))));
    }

    /// `llvm.memcpy`, `llvm.memmove` or `llvm.memset`, by the `name` of the intrinsic.
    pub fn bulk(
        &mut self,
        name: &str,
        call: &Call,
        [destination, source, length, is_volatile]: [ValueId; 4],
    ) -> Decoded<()> {
        let source = match name.starts_with("memset") {
            true => BulkSource::Byte(self.scalar(source)?),
            false => BulkSource::Memory { pointer: self.pointer(source)?, may_overlap: name == "memmove" },
        };
        let mut semantics = MemorySemantics::empty();
        semantics.set(MemorySemantics::VOLATILE, self.body.immediate(is_volatile) == Some(1));
        let (destination, length) = (self.pointer(destination)?, self.scalar(length)?);
        let align = [0, 1].map(|index| alignment_of(call, index));
        self.emit(Op::Bulk(Box::new(Bulk { destination, source, length, align, semantics })));
        Ok(())
    }

    /// A masked load or gather into `value`, or a masked store or scatter of it. The pointer is argument `position`.
    pub fn masked(&mut self, call: &Call, position: usize, is_load: bool, (value, ty): Destination) -> Decoded<()> {
        let arguments = Vec::from_iter(call.values().skip(position));
        let (pointer, align, mask) = match arguments[..arguments.len().saturating_sub(is_load.into())] {
            [pointer, mask] => (pointer, alignment_of(call, position), mask),
            // Until LLVM 22 the alignment was an argument.
            [pointer, align, mask] => (pointer, self.body.immediate(align).unwrap_or(1).max(1), mask),
            _ => return Err(cannot("this with these arguments")),
        };
        let (space, len, element) =
            (address_space_of(self.body.type_of(pointer))?, value_type(ty)?.count as usize, ty.element());
        let ((pointers, pointer_type), mask) = (self.typed(pointer)?, self.operand(mask)?);
        let is_gather = self.body.type_of(pointer).vector_len().is_some();
        if mask.count != len
            || is_gather && pointer_type.count as usize != len
            || element.kind.bits() != Some(8 * element.size)
        {
            return Err(cannot("this with these types"));
        }
        if is_load {
            let unloaded = self.operand(arguments[arguments.len() - 1])?;
            self.copy(value, unloaded)?;
        }
        for index in 0..len {
            let (pointer, offset) =
                if is_gather { (pointers.element(index, len), 0) } else { (pointers, index as u64 * element.size) };
            let at = Location {
                align,
                guard: Some(mask.first + index),
                ..Location::plain(self.pointer_in(space, pointer)?, offset)
            };
            let kind = if is_load { AccessKind::Load } else { AccessKind::Store };
            self.transfer_value(at, kind, (value.element(index, len), element))?;
        }
        Ok(())
    }

    /// A buffer intrinsic such as `raw.ptr.buffer.load`. Returns false if `name` is none that we know.
    pub fn buffer(&mut self, name: &str, arguments: &[ValueId], result: Destination) -> Decoded<bool> {
        let Some((form, action)) = name.split_once(".buffer.") else { return Ok(false) };
        let rmw = action.strip_prefix("atomic.").and_then(rmw_named);
        let data = match action {
            "load" if value_type(result.1).is_ok() => 0,
            "atomic.cmpswap" => 2,
            _ if action == "store" || rmw.is_some() => 1,
            _ => return Ok(false),
        };
        let (data, address) = arguments.split_at(data.min(arguments.len()));
        let at = self.buffer_location(form, address, action.starts_with("atomic"))?;
        match (data, rmw) {
            (&[value], Some(op)) => self.atomic_rmw(at, op, value, result.0)?,
            (&[new, expected], _) => {
                let operands = [self.operand(new)?, self.operand(expected)?];
                self.atomic(at, Update::Native(Atomic::CompareSwap), operands, result.0)?;
            }
            (&[value], None) => {
                let value = self.typed(value)?;
                let dwords = self.computed(generic::Op::Bitcast, &[value], as_dwords(value.1))?;
                self.access(at, AccessKind::Store, pieces_of(dwords, 0).collect());
            }
            _ => {
                let ty = value_type(result.1)?;
                let at = Location { align: at.align.min(ty.bits().div_ceil(8).next_power_of_two().into()), ..at };
                let dwords = (self.allocate(as_dwords(ty).column_widths())?, as_dwords(ty));
                self.access(at, AccessKind::Load, pieces_of(dwords, 0).collect());
                self.compute(generic::Op::Bitcast, &[dwords], (result.0, ty))?;
            }
        }
        Ok(true)
    }

    pub fn buffer_location(&mut self, form: &str, arguments: &[ValueId], is_atomic: bool) -> Decoded<Location> {
        let (descriptor, numbers, policy) = match (form.split('.').next(), arguments) {
            (Some("s"), &[descriptor, offset, policy]) => (descriptor, [None, Some(offset), None], policy),
            (Some("raw"), &[descriptor, own, scalar, policy]) => (descriptor, [None, Some(own), Some(scalar)], policy),
            (Some("struct"), &[descriptor, index, own, scalar, policy]) => {
                (descriptor, [index, own, scalar].map(Some), policy)
            }
            _ => return Err(cannot("this with these arguments")),
        };
        let index = numbers[0].map(|value| self.scalar(value)).transpose()?;
        let [offset, scalar_offset] = [numbers[1], numbers[2]].map(|it| match it {
            Some(value) => self.scalar(value),
            None => self.number(0, 32),
        });
        let ((descriptor, ty), policy, is_scalar) =
            (self.typed(descriptor)?, self.body.immediate(policy).unwrap_or(0), form == "s");
        if ty.bits() != 128 || !matches!(descriptor.count, 2 | 4) {
            return Err(cannot("this with these types"));
        }
        let allows_swizzle = policy as i64 & self.linker.linked.target.isa.behaviour().cache_policy.swizzle_bit() != 0;
        let address = BufferAddress {
            descriptor,
            index,
            offset: offset?,
            scalar_offset: scalar_offset?,
            is_scalar,
            allows_swizzle,
        };
        let mut semantics = self.semantics_of_policy(policy, is_atomic);
        if is_scalar {
            semantics = (semantics - MemorySemantics::VOLATILE) | MemorySemantics::INVARIANT;
        }
        Ok(Location { semantics, align: if is_scalar { 4 } else { 1 }, ..Location::plain(Pointer::Buffer(address), 0) })
    }

    /// What the last argument of an intrinsic that accesses memory asks for.
    pub fn semantics_of_policy(&self, policy: u64, is_atomic: bool) -> MemorySemantics {
        let behaviour = self.linker.linked.target.isa.behaviour();
        let mut semantics = MemorySemantics::of_cache_policy(policy as i64, is_atomic, behaviour);
        semantics.set(MemorySemantics::VOLATILE, policy & VOLATILE_POLICY != 0);
        semantics.remove(if is_atomic { MemorySemantics::DLC } else { MemorySemantics::empty() });
        semantics
    }

    /// An intrinsic such as `global.atomic.csub`, with a pointer and a value.
    pub fn atomic_intrinsic(&mut self, op: RmwOp, [pointer, value]: [ValueId; 2], result: Columns) -> Decoded<()> {
        let at = Location::plain(self.pointer(pointer)?, 0);
        self.atomic_rmw(at, op, value, result)
    }

    /// `llvm.amdgcn.make.buffer.rsrc`, which gives a descriptor or a buffer fat pointer.
    pub fn make_descriptor(&mut self, arguments: [ValueId; 4], (result, ty): (Columns, &Type)) -> Decoded<()> {
        let [base, stride, records, flags] = arguments.map(|argument| self.scalar(argument));
        let descriptor = self.allocate([64, 64])?;
        self.concatenate(descriptor.first, &[(base?, 0, 48), (stride?, 0, 16)]);
        self.concatenate(descriptor.first + 1, &[(records?, 0, 32), (flags?, 0, 32)]);
        match address_space_of(ty)? {
            BUFFER_FAT_POINTER => self.fat_pointer(descriptor, result),
            _ => self.copy(result, descriptor),
        }
    }
}

pub(super) fn pieces_of((value, ty): Typed, mut offset: u64) -> impl Iterator<Item = Piece> {
    value.iter().zip(ty.column_widths()).map(move |(column, bits)| {
        let piece = Piece { column, offset, bits };
        offset = offset.wrapping_add(bits.div_ceil(8).into());
        piece
    })
}

/// A buffer checks its bounds for each dword, so an access that fills whole ones is made in those.
pub(super) fn as_dwords(ty: ValueType) -> ValueType {
    match ty.bits() {
        bits if bits % 32 == 0 => ValueType { element: ElementType::Integer(32), count: bits / 32 },
        bits @ ..32 => ValueType::integer(bits),
        _ => ty,
    }
}

fn alignment_of(call: &Call, position: usize) -> u64 {
    match call.arguments.get(position) {
        Some(Argument::Value(_, attributes)) => attributes.number("align").unwrap_or(1).max(1),
        _ => 1,
    }
}
