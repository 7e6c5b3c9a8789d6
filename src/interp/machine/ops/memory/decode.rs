//! Splits a load, a store or an atomic operation into pieces.

use smallvec::SmallVec;

use super::address::AddressForm;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::{MemorySemantics, ThreadMask};
use crate::ir::{InstRef, MemFlags};
use crate::semantics::{Transposition, low_bits};
use crate::target::{Access, Action, Atomic, Family, Flags, PhysReg, Role, lds_stride};

pub(in crate::interp::machine) struct MemoryOp {
    pub access: Access,
    pub address: AddressForm,
    pub pieces: SmallVec<[Piece; 1]>,
    /// A d16 load takes the other half of its result from here.
    pub old: Source,
    /// The wave performs the access once, regardless of EXEC.
    pub is_scalar: bool,
    pub is_smem: bool,
    /// Its memory operands are all `dereferenceable`, so the compiler may have speculated it.
    pub is_speculable: bool,
    /// It is an atomic or volatile read, so the wave may be waiting for another to write.
    pub(super) polls: bool,
    pub semantics: MemorySemantics,
    /// The threads that take part if they are active.
    pub threads: ThreadMask,
    /// It is one of RDNA4's block loads or stores, which skip each piece whose bit in M0 is clear.
    pub is_block: bool,
    /// Its instruction may have other steps, so the operands of that do not describe it.
    pub is_part: bool,
}

/// Part of an access: a dword or less of a load or store, or a whole atomic operation.
pub(in crate::interp::machine) struct Piece {
    pub offset: u64,
    pub bytes: u32,
    pub data: [Source; 2],
    pub result: Place,
}

pub(in crate::interp::machine::ops) fn decode(operands: &mut Operands, inst: InstRef) -> Option<MemoryOp> {
    let block = inst.desc().block_access();
    let access = block.or_else(|| inst.desc().access()).filter(|_| inst.field(Role::Gds) == 0)?;
    let result = inst.result().map_or(Place::NOWHERE, |result| operands.place(inst, result));
    Some(MemoryOp { is_block: block.is_some(), ..decode_as(operands, inst, access, result)? })
}

/// The load and the store that make up a load to LDS. M0 and the instruction's offset say where the data goes.
pub(in crate::interp::machine::ops) fn decode_load_to_lds(
    operands: &mut Operands,
    inst: InstRef,
) -> Option<[MemoryOp; 2]> {
    let access = inst.desc().load_to_lds()?;
    let bytes = access.bytes.max(4);
    let data = operands.temporary(bytes / 2, true);
    let load = MemoryOp { is_part: true, ..decode_as(operands, inst, access, data)? };
    let address = AddressForm::strided_lds(Place::physical(PhysReg::M0).into(), lds_stride(bytes), inst.isa());
    let semantics = MemorySemantics::of_part(inst, 0, Action::Store);
    let (extent, data) = ((inst.field(Role::Offset) as u64, bytes), [data.into(), Source::UNDEFINED]);
    Some([load, MemoryOp::generic(inst, address, (Action::Store, semantics), extent, data, Place::NOWHERE)])
}

/// The part of a transposing load that reads memory into `loaded`.
pub(in crate::interp::machine::ops) fn decode_transposing_load(
    operands: &mut Operands,
    inst: InstRef,
    transposition: Transposition,
    loaded: Place,
) -> Option<MemoryOp> {
    let access = Access::plain(inst.desc().addressing(), Action::Load, transposition.bytes);
    Some(MemoryOp { is_part: true, ..decode_as(operands, inst, access, loaded)? })
}

fn decode_as(operands: &mut Operands, inst: InstRef, access: Access, result: Place) -> Option<MemoryOp> {
    let address = AddressForm::decode(operands, inst, access)?;
    let access = Access { addressing: address.addressing, ..access };
    let lanes = access.bytes.div_ceil(4) * 2;
    let mut first_of = |roles: &[Role]| match roles
        .iter()
        .find_map(|&role| inst.get(role).filter(|operand| operand.reg().is_none_or(|reg| reg.is_use())))
    {
        Some(operand) => operands.source(inst, operand),
        None => Some(Source::UNDEFINED),
    };
    let first = first_of(&[Role::Vdata, Role::VdataIn, Role::Sdata, Role::Data0])?;
    // A compare-and-swap has its comparand after the new value in one tuple, except in LDS, where it is a separate
    // operand.
    let second = if inst.desc().has(Role::Data1) { first_of(&[Role::Data1])? } else { first.slice(lanes, lanes) };
    // Before RDNA3, the comparand comes first in LDS.
    let is_reversed = matches!(
        inst.opcode().family(),
        Family::DS_CMPST_B32 | Family::DS_CMPST_B64 | Family::DS_CMPST_F32 | Family::DS_CMPST_F64
    );
    let (first, second) = if is_reversed { (second, first) } else { (first, second) };
    let old = first_of(&[Role::VdstIn, Role::VdataIn])?;

    let elements: SmallVec<[_; 2]> = match access.pair_stride {
        Some(stride) => {
            let offset = |role| inst.field(role) as u64 * u64::from(stride);
            let pair = [(offset(Role::Offset0), first, 0), (offset(Role::Offset1), second, lanes)];
            pair.map(|(offset, data, at)| (offset, [data, Source::UNDEFINED], result.slice(at, lanes))).into()
        }
        None => [(inst.field(Role::Offset) as u64, [first, second], result)].into_iter().collect(),
    };
    let piece_bytes = if matches!(access.action, Action::Atomic(_)) { access.bytes } else { access.bytes.min(4) };
    let pieces = elements.into_iter().flat_map(|(offset, data, result)| {
        (0..access.bytes / piece_bytes).map(move |index| {
            let lanes = piece_bytes.div_ceil(4) * 2;
            let (data, result) =
                (data.map(|data| data.slice(index * lanes, lanes)), result.slice(index * lanes, lanes));
            Piece { offset: offset.wrapping_add((index * piece_bytes).into()), bytes: piece_bytes, data, result }
        })
    });
    let is_smem = inst.is(Flags::SMEM);
    let is_speculable = is_speculable(inst);
    let semantics = MemorySemantics::of(inst, access.action);
    let polls = semantics.is_ordered() && access.action != Action::Store;
    let (pieces, is_scalar) = (pieces.collect(), is_smem && !result.per_thread);
    Some(MemoryOp {
        access,
        address,
        pieces,
        old,
        is_scalar,
        is_smem,
        is_speculable,
        polls,
        semantics,
        threads: ThreadMask::ALL,
        is_block: false,
        is_part: false,
    })
}

fn is_speculable(inst: InstRef) -> bool {
    inst.mem_operands().len() > 0 && inst.mem_operands().all(|access| access.is(MemFlags::DEREFERENCEABLE))
}

impl MemoryOp {
    /// The access of a generic instruction to `bytes` bytes, which lie at `offset` from its address.
    pub fn generic(
        inst: InstRef,
        address: AddressForm,
        (action, semantics): (Action, MemorySemantics),
        (offset, bytes): (u64, u32),
        data: [Source; 2],
        result: Place,
    ) -> Self {
        let piece_bytes = if matches!(action, Action::Atomic(_)) { bytes } else { 4 };
        let piece = |start: u32| {
            let bytes = piece_bytes.min(bytes - start);
            let (lane, lanes) = (start / 2, bytes.div_ceil(2));
            let (data, result) = (data.map(|data| data.slice(lane, lanes)), result.slice(lane, lanes));
            Piece { offset: offset.wrapping_add(start.into()), bytes, data, result }
        };
        Self {
            access: Access::plain(address.addressing, action, bytes),
            address,
            pieces: (0..bytes).step_by(piece_bytes as usize).map(piece).collect(),
            old: Source::UNDEFINED,
            is_scalar: action == Action::Load && !result.per_thread,
            is_smem: false,
            is_speculable: is_speculable(inst),
            polls: semantics.is_ordered() && action != Action::Store,
            semantics,
            threads: ThreadMask::ALL,
            is_block: false,
            is_part: true,
        }
    }

    pub fn in_first_threads(self, count: u32) -> Self {
        Self { threads: ThreadMask(low_bits(count)), ..self }
    }

    /// What it stores, in the order of the bytes. The comparand of a compare-and-swap comes last.
    pub fn data(&self) -> impl Iterator<Item = Source> {
        let is_swap = self.access.action == Action::Atomic(Atomic::CompareSwap);
        self.pieces.iter().flat_map(move |piece| piece.data.into_iter().take(1 + usize::from(is_swap)))
    }

    pub fn results(&self) -> impl Iterator<Item = Place> {
        self.pieces.iter().map(|piece| piece.result)
    }
}
