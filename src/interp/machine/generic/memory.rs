//! Generic loads, stores and atomic operations, through pointers and through buffer descriptors.

use super::builder::Builder;
use crate::interp::MemorySemantics;
use crate::interp::atomic_names::{native, rmw_named};
use crate::interp::machine::generic_values::{Typed, value_type};
use crate::interp::machine::operands::Operands;
use crate::interp::machine::ops::{AddressForm, CrossThread, CrossThreadKind, MemoryOp, Op, Transfer};
use crate::interp::machine::place::{Place, Source};
use crate::ir::{InstRef, Operand, ScalarKind};
use crate::llvm_ir::address_space::{CONSTANT, FLAT, GLOBAL, LDS, SCRATCH};
use crate::semantics::Transposition;
use crate::semantics::generic::{self, Sign, ValueType};
use crate::target::{Action, Addressing, Atomic, Family, lds_stride};

/// The most bytes that `G_MEMCPY` and its kin may move. llc turns longer ones into loops before GlobalISel starts.
const MAX_BULK_BYTES: u64 = 4096;

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Vec<Op>> {
    use Family::*;
    let family = inst.opcode().family();
    if let Some(name) = inst.opcode_name().strip_prefix("G_AMDGPU_BUFFER_") {
        return buffer_opcode(operands, inst, name);
    }
    let pointer = inst.explicit_result_count().max(1);
    match family {
        G_MEMCPY | G_MEMCPY_INLINE | G_MEMMOVE | G_MEMSET => bulk(operands, inst),
        G_AMDGPU_S_BUFFER_LOAD => scalar_buffer_load(operands, inst, 1),
        G_AMDGPU_S_BUFFER_LOAD_UBYTE | G_AMDGPU_S_BUFFER_LOAD_USHORT => {
            Access::in_scalar_buffer(operands, inst, 1)?.load(operands, Some(Sign::Unsigned))
        }
        G_AMDGPU_S_BUFFER_LOAD_SBYTE | G_AMDGPU_S_BUFFER_LOAD_SSHORT => {
            Access::in_scalar_buffer(operands, inst, 1)?.load(operands, Some(Sign::Signed))
        }
        G_AMDGPU_S_BUFFER_PREFETCH => Some(Vec::new()),
        G_LOAD => Access::through(operands, inst, 1)?.load(operands, None),
        G_ZEXTLOAD => Access::through(operands, inst, 1)?.load(operands, Some(Sign::Unsigned)),
        G_SEXTLOAD => Access::through(operands, inst, 1)?.load(operands, Some(Sign::Signed)),
        G_STORE => Access::through(operands, inst, 1)?.store(operands, 0),
        G_ATOMIC_CMPXCHG | G_ATOMIC_CMPXCHG_WITH_SUCCESS => {
            let (expected, new) = (operands.typed(inst, pointer + 1)?, operands.typed(inst, pointer + 2)?);
            let access = Access::through(operands, inst, pointer)?;
            let mut ops = access.atomic(operands, Atomic::CompareSwap, [new.source, expected.source])?;
            if family == G_ATOMIC_CMPXCHG_WITH_SUCCESS {
                let (mut builder, success) = (Builder::default(), operands.typed(inst, 1)?);
                let values = [builder.read(operands.typed(inst, 0)?)?, builder.read(expected)?];
                let is_equal = builder.apply(generic::Op::of_icmp("eq")?, &values, success.ty)?;
                builder.write(success, is_equal)?;
                ops.push(builder.finish());
            }
            Some(ops)
        }
        G_AMDGPU_ATOMIC_CMPXCHG => {
            let pair = operands.typed(inst, 2)?;
            let lanes = pair.ty.bits() / 32;
            let data = [0, lanes].map(|offset| pair.source.slice(offset, lanes));
            Access::through(operands, inst, 1)?.atomic(operands, Atomic::CompareSwap, data)
        }
        _ => {
            let operation = atomic(inst.opcode_name().strip_prefix("G_ATOMICRMW_")?)?;
            let data = [operands.typed(inst, 2)?.source, Source::UNDEFINED];
            Access::through(operands, inst, 1)?.atomic(operands, operation, data)
        }
    }
}

/// The operation that ends the name of an opcode or an intrinsic.
fn atomic(name: &str) -> Option<Atomic> {
    match name.to_ascii_lowercase().as_str() {
        "cmpswap" => Some(Atomic::CompareSwap),
        name => native(rmw_named(name)?),
    }
}

/// Where an instruction accesses memory, and how.
struct Access<'f> {
    inst: InstRef<'f>,
    address: AddressForm,
    offset: u64,
    cache_policy: i64,
}

impl<'f> Access<'f> {
    /// Through the pointer that is operand `index`.
    fn through(operands: &mut Operands, inst: InstRef<'f>, index: usize) -> Option<Self> {
        let ty = inst.func.low_level_type(inst.operands().get(index)?.reg()?.reg)?;
        let addressing = match Some(ty.number).filter(|_| ty.kind == ScalarKind::Pointer && ty.elements == 0)? {
            FLAT => Addressing::Flat,
            GLOBAL | CONSTANT => Addressing::Global,
            LDS => Addressing::Lds,
            SCRATCH => Addressing::Scratch,
            _ => return None,
        };
        let address = AddressForm::pointer(addressing, operands.source_at(inst, index)?, inst.isa());
        Some(Self { inst, address, offset: 0, cache_policy: 0 })
    }

    /// `offsets` are the thread's own and the scalar one.
    fn in_buffer(
        operands: &mut Operands,
        inst: InstRef<'f>,
        (descriptor, index): (Operand, Option<Operand>),
        offsets: [Operand; 2],
        policy: Operand,
    ) -> Option<Self> {
        let (mut source, cache_policy) = (|operand| operands.source(inst, operand), policy.imm()?);
        let index = if let Some(index) = index { Some(source(index)?) } else { None };
        let allows_swizzle = cache_policy & inst.isa().behaviour().cache_policy.swizzle_bit() != 0;
        let offsets = [source(offsets[0])?, source(offsets[1])?];
        let address = AddressForm::buffer(source(descriptor)?, index, offsets, allows_swizzle, inst.isa());
        Some(Self { inst, address, offset: 0, cache_policy })
    }

    /// The descriptor is operand `first_input`.
    fn in_scalar_buffer(operands: &mut Operands, inst: InstRef<'f>, first_input: usize) -> Option<Self> {
        let (descriptor, offset) = (operands.source_at(inst, first_input)?, operands.source_at(inst, first_input + 1)?);
        let address = AddressForm::scalar_buffer(descriptor, offset, inst.isa());
        Some(Self { inst, address, offset: 0, cache_policy: inst.operands().get(first_input + 2)?.imm()? })
    }

    fn part(&self, action: Action, bytes: u32, data: [Source; 2], result: Place) -> MemoryOp {
        let semantics = MemorySemantics::of_part(self.inst, self.cache_policy, action);
        MemoryOp::generic(self.inst, self.address.clone(), (action, semantics), (self.offset, bytes), data, result)
    }

    fn operation(&self, action: Action, bytes: u32, data: [Source; 2], result: Place) -> Op {
        Op::Memory(Box::new(self.part(action, bytes, data, result)))
    }

    /// How many bits of `value` are in memory. `None` if each element of a vector would have to change its width.
    fn bits_in_memory(&self, value: Typed) -> Option<u32> {
        let stated = self.inst.mem_operands().next().and_then(|operand| operand.ty);
        let bits = stated.map_or(Some(value.ty), value_type)?.bits();
        (bits == value.ty.bits() || bits < value.ty.bits() && value.ty.count == 1).then_some(bits)
    }

    /// Without an `extension`, the bits of the result that are not in memory are undefined.
    fn load(&self, operands: &mut Operands, extension: Option<Sign>) -> Option<Vec<Op>> {
        let (result, place) = (operands.typed(self.inst, 0)?, operands.place_at(self.inst, 0)?);
        let bits = self.bits_in_memory(result)?;
        let load = |place| self.operation(Action::Load, bits.div_ceil(8), [Source::UNDEFINED; 2], place);
        if bits == result.ty.bits() && !result.is_mask {
            return Some(vec![load(place)]);
        }
        let (loaded, mut builder) = (operands.temporary(bits.div_ceil(16), place.per_thread), Builder::default());
        let narrow = builder.read(Typed { source: loaded.into(), ty: ValueType::integer(bits), is_mask: false })?;
        let wide = match extension {
            Some(sign) => builder.resize(narrow, sign, result.ty.bits())?,
            None => builder.any_extend(narrow, result.ty.bits())?,
        };
        builder.write(result, wide)?;
        Some(vec![load(loaded), builder.finish()])
    }

    /// Stores operand `index`. A value that does not fill its last byte is extended with zeros.
    fn store(&self, operands: &mut Operands, index: usize) -> Option<Vec<Op>> {
        let value = operands.typed(self.inst, index)?;
        let bits = self.bits_in_memory(value)?;
        let store = |data| self.operation(Action::Store, bits.div_ceil(8), [data, Source::UNDEFINED], Place::NOWHERE);
        if bits.is_multiple_of(8) {
            return Some(vec![store(value.source)]);
        }
        let (padded, mut builder) = (operands.temporary(bits.div_ceil(16), true), Builder::default());
        let narrow = builder.read(Typed { ty: ValueType::integer(bits), ..value })?;
        builder.write(Typed { source: padded.into(), ty: narrow.ty, is_mask: false }, narrow)?;
        Some(vec![builder.finish(), store(padded.into())])
    }

    fn atomic(&self, operands: &mut Operands, operation: Atomic, data: [Source; 2]) -> Option<Vec<Op>> {
        let (result, place) = (operands.typed(self.inst, 0)?, operands.place_at(self.inst, 0)?);
        // Generic MIR cannot tell bf16 from f16, and GlobalISel takes both for f16.
        let is_packed = operation == Atomic::FloatAdd && (result.ty.count, result.ty.bits()) == (2, 32);
        let operation = if is_packed { Atomic::PackedF16Add } else { operation };
        let is_known = (result.ty.count == 1 || matches!(operation, Atomic::Swap | Atomic::PackedF16Add))
            && matches!(result.ty.bits(), 32 | 64);
        (is_known && self.bits_in_memory(result)? == result.ty.bits())
            .then(|| vec![self.operation(Action::Atomic(operation), result.ty.bits() / 8, data, place)])
    }

    /// A load, a store or an atomic operation by its name, such as `load_ubyte` or `atomic.add`. Its data starts at
    /// operand `first_input`.
    fn by_name(&self, operands: &mut Operands, name: &str, first_input: usize) -> Option<Vec<Op>> {
        match name {
            "load" => self.load(operands, None),
            "load_ubyte" | "load_ushort" => self.load(operands, Some(Sign::Unsigned)),
            "load_sbyte" | "load_sshort" => self.load(operands, Some(Sign::Signed)),
            "store" | "store_byte" | "store_short" => self.store(operands, first_input),
            _ => {
                let operation = atomic(name.strip_prefix("atomic")?.get(1..)?)?;
                let data =
                    [operands.source_at(self.inst, first_input)?, operands.source_at(self.inst, first_input + 1)?];
                self.atomic(operands, operation, data)
            }
        }
    }
}

/// `G_AMDGPU_BUFFER_LOAD` and its kin, which all end in the same operands.
fn buffer_opcode(operands: &mut Operands, inst: InstRef, name: &str) -> Option<Vec<Op>> {
    let &[descriptor, index, offset, scalar_offset, constant, policy, has_index] =
        inst.explicit_operands().last_chunk()?;
    let buffer = (descriptor, (has_index.imm()? != 0).then_some(index));
    let access = Access::in_buffer(operands, inst, buffer, [offset, scalar_offset], policy)?;
    let access = Access { offset: constant.imm()? as u64, ..access };
    (inst.explicit_result_count() <= 1).then_some(())?;
    access.by_name(operands, &name.to_ascii_lowercase(), inst.explicit_result_count())
}

/// `llvm.amdgcn.raw.ptr.buffer.load` and its kin. `name` lacks `llvm.amdgcn.`.
pub(super) fn buffer_intrinsic(operands: &mut Operands, inst: InstRef, name: &str) -> Option<Vec<Op>> {
    let (form, name) = name.split_once(".buffer.")?;
    let first_input = inst.first_input();
    (inst.explicit_result_count() <= 1).then_some(())?;
    let (rest, &[offset, scalar_offset, policy]) = inst.explicit_operands().split_last_chunk()?;
    let buffer = match (form.trim_end_matches(".atomic").trim_end_matches(".ptr"), rest) {
        ("s", _) if name == "load" => return scalar_buffer_load(operands, inst, first_input),
        ("raw", &[.., descriptor]) => (descriptor, None),
        ("struct", &[.., descriptor, index]) => (descriptor, Some(index)),
        _ => return None,
    };
    Access::in_buffer(operands, inst, buffer, [offset, scalar_offset], policy)?.by_name(operands, name, first_input)
}

/// `llvm.amdgcn.global.load.lds` and the other intrinsics that load to LDS. `name` lacks `llvm.amdgcn.`.
pub(super) fn load_to_lds(operands: &mut Operands, inst: InstRef, name: &str) -> Option<Vec<Op>> {
    let first = inst.first_input();
    let &[source, lds, size, ref place @ .., offset, policy] = inst.explicit_operands().get(first..)? else {
        return None;
    };
    let from = match (name.contains(".buffer."), place) {
        (false, []) => Access { cache_policy: policy.imm()?, ..Access::through(operands, inst, first)? },
        (true, &[own, scalar]) => Access::in_buffer(operands, inst, (source, None), [own, scalar], policy)?,
        (true, &[index, own, scalar]) => {
            Access::in_buffer(operands, inst, (source, Some(index)), [own, scalar], policy)?
        }
        _ => return None,
    };
    let (bytes, offset) = (size.imm().filter(|size| matches!(size, 1 | 2 | 4 | 12 | 16))? as u32, offset.imm()? as u64);
    let base = operands.temporary(2, false);
    let address = AddressForm::strided_lds(base.into(), lds_stride(bytes), inst.isa());
    let (data, to) = (operands.temporary(bytes.max(4) / 2, true), Access { inst, address, offset, cache_policy: 0 });
    Some(vec![
        // The pointer goes in M0, so llc takes it from the first thread.
        Op::CrossThread(Box::new(CrossThread::new(CrossThreadKind::ReadFirst, base, &[operands.source(inst, lds)?]))),
        // A byte or a half is extended with zeros.
        Op::Transfer(Transfer::copy(data, Source::ZERO)),
        Access { offset, ..from }.operation(Action::Load, bytes, [Source::UNDEFINED; 2], data),
        to.operation(Action::Store, bytes.max(4), [data.into(), Source::UNDEFINED], Place::NOWHERE),
    ])
}

pub(super) fn transposing_load(
    operands: &mut Operands,
    inst: InstRef,
    transposition: Transposition,
) -> Option<Vec<Op>> {
    let (from, loaded) =
        (Access::through(operands, inst, inst.first_input())?, operands.temporary(transposition.bytes / 2, true));
    let load = from.part(Action::Load, transposition.bytes, [Source::UNDEFINED; 2], loaded);
    Some(Op::transposing(load, transposition, loaded, operands.place_at(inst, 0)?))
}

fn scalar_buffer_load(operands: &mut Operands, inst: InstRef, first_input: usize) -> Option<Vec<Op>> {
    let access = Access::in_scalar_buffer(operands, inst, first_input)?;
    // The legalizer widens the result to a power of two, and leaves the memory operand as it was.
    let (bytes, result) = (operands.typed(inst, 0)?.ty.bits().div_ceil(8), operands.place_at(inst, 0)?);
    Some(vec![access.operation(Action::Load, bytes, [Source::UNDEFINED; 2], result)])
}

/// `G_MEMCPY`, `G_MEMMOVE` or `G_MEMSET` of a constant length. All the bytes pass through one hidden register.
fn bulk(operands: &mut Operands, inst: InstRef) -> Option<Vec<Op>> {
    let bytes = operands.generic.as_ref()?.constant(inst, 2).filter(|&bytes| bytes <= MAX_BULK_BYTES)? as u32;
    if bytes == 0 {
        return Some(Vec::new());
    }
    let (data, nothing) = (operands.temporary(bytes.div_ceil(2), true), [Source::UNDEFINED; 2]);
    let fill = if inst.opcode().family() == Family::G_MEMSET {
        let mut builder = Builder::default();
        let byte = builder.read(operands.typed(inst, 1)?)?;
        let byte = builder.resize(byte, Sign::Unsigned, 8)?;
        let all = builder.concatenate(&vec![byte; bytes as usize])?;
        builder.write(Typed { source: data.into(), ty: all.ty, is_mask: false }, all)?;
        builder.finish()
    } else {
        Access::through(operands, inst, 1)?.operation(Action::Load, bytes, nothing, data)
    };
    let destination = Access::through(operands, inst, 0)?;
    Some(vec![fill, destination.operation(Action::Store, bytes, [data.into(), Source::UNDEFINED], Place::NOWHERE)])
}
