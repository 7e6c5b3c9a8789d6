//! Loads, stores and atomic operations. Threads take their turns in order, so the last store wins.

mod address;
mod atomic;

use smallvec::SmallVec;

use address::AddressForm;
pub(super) use atomic::apply_atomic;

use super::{Next, Op};
use crate::interp::operands::Operands;
use crate::interp::outcome::Stop;
use crate::interp::place::{Place, Source};
use crate::interp::workgroup::Context;
use crate::interp::{AccessEvent, Address, Cause, EventKind, Recording, Semantics, Space, ThreadMask, Touch, Word};
use crate::ir::InstRef;
use crate::target::{Access, Action, Addressing, Flags, Role};

/// A run that may touch any address could otherwise fill the machine's own memory.
const MAX_PAGES_UNLISTED: usize = 1 << 17;
const MAX_PAGES: usize = 1 << 22;

pub(in crate::interp) struct MemoryOp {
    access: Access,
    address: AddressForm,
    pieces: SmallVec<[Piece; 1]>,
    /// The result of a d16 load keeps its other half from here.
    old: Source,
    /// The wave does this once, whichever threads are active.
    is_scalar: bool,
    is_smem: bool,
    /// The compiler knew that the load cannot fault.
    is_speculable: bool,
    /// Another wave may be expected to change what this reads.
    polls: bool,
    pub semantics: Semantics,
}

/// A dword or less, or all of an atomic operation.
struct Piece {
    offset: u64,
    bytes: u32,
    data: [Source; 2],
    result: Place,
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Op> {
    let access = inst.opcode().access().filter(|_| inst.field(Role::Gds) == 0)?;
    let address = AddressForm::decode(operands, inst, access)?;
    let result = inst.result().map_or(Place::NOWHERE, |result| operands.place(inst, result));
    let lanes = access.bytes.div_ceil(4) * 2;
    let mut first_of = |roles: &[Role]| match roles
        .iter()
        .find_map(|&role| inst.get(role).filter(|operand| operand.reg().is_none_or(|reg| reg.is_use())))
    {
        Some(operand) => operands.source(inst, operand),
        None => Some(Source::UNDEFINED),
    };
    let first = first_of(&[Role::Vdata, Role::VdataIn, Role::Data0])?;
    // A comparand follows the new value, in one register except in LDS.
    let second = if inst.opcode().has(Role::Data1) { first_of(&[Role::Data1])? } else { first.slice(lanes, lanes) };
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
    let mut described = inst.memory_accesses().peekable();
    let is_speculable = described.peek().is_some() && described.all(|access| access.says("dereferenceable"));
    let semantics = Semantics::of(inst, access.action);
    let polls = semantics.is_ordered() && access.action != Action::Store;
    let (pieces, is_scalar) = (pieces.collect(), is_smem && !result.per_thread);
    Some(Op::Memory(Box::new(MemoryOp {
        access,
        address,
        pieces,
        old,
        is_scalar,
        is_smem,
        is_speculable,
        polls,
        semantics,
    })))
}

impl MemoryOp {
    pub(super) fn execute(&self, context: &mut Context) -> Result<Next, Stop> {
        let active = context.active;
        let is_uniform = self.is_scalar || self.is_same_for_all(context);
        if context.group.surroundings.salt.is_some() {
            self.address.require_ordinary_buffer(context.wave, active)?;
        }
        let threads = if is_uniform { ThreadMask::only(active.first()) } else { active };
        if context.scratch.loaded.len() < self.pieces.len() {
            context.scratch.loaded.resize(self.pieces.len(), [Word::UNDEFINED; _]);
        }
        for (index, piece) in self.pieces.iter().enumerate() {
            for thread in threads.iter() {
                context.scratch.loaded[index][thread] = self.for_thread(context, piece, thread, is_uniform)?;
            }
        }
        // A result may overlap the address, so none is written until all are known.
        for (piece, words) in self.pieces.iter().zip(&context.scratch.loaded) {
            match is_uniform {
                true => context.wave.registers.fill(piece.result, active, words[active.first()]),
                false => context.wave.write_each(piece.result, active, words),
            }
        }
        let limit = if context.group.surroundings.unlisted_memory.is_some() { MAX_PAGES_UNLISTED } else { MAX_PAGES };
        if context.group.outcome.memory.page_count() > limit {
            return Err(Stop::new(Cause::Limit, "the program touches too much memory"));
        }
        Ok(if self.polls { Next::Polled } else { Next::Continue })
    }

    /// Whether it may write to something other than the stack.
    pub fn may_outlast(&self) -> bool {
        self.access.action != Action::Load && self.access.addressing != Addressing::Scratch
    }

    fn is_recorded(&self, recording: Recording, space: Space) -> bool {
        match space {
            _ if self.semantics.is_ordered() => recording >= Recording::Effects,
            Space::Global => recording >= Recording::GlobalAccesses && !self.semantics.contains(Semantics::INVARIANT),
            Space::Local => recording >= Recording::AllAccesses,
            Space::Private(_) => false,
        }
    }

    /// Whether one thread can do the work of all, with nobody the wiser.
    fn is_same_for_all(&self, context: &Context) -> bool {
        let agree = |source| context.wave.registers.agree(source, context.active);
        !context.active.is_empty()
            && context.group.touches.is_none()
            && !matches!(self.access.action, Action::Atomic(_))
            && self.address.is_shared(agree)
            && self.pieces.iter().all(|piece| agree(piece.data[0]))
            && agree(self.old)
    }

    fn for_thread(&self, context: &mut Context, piece: &Piece, thread: usize, is_for_all: bool) -> Result<Word, Stop> {
        let wave = &*context.wave;
        let mut data = piece.data.map(|source| wave.read(source, thread));
        data[0] = data[0] >> (16 * self.access.lane.unwrap_or(0));
        // A buffer ignores a store that is out of range, and gives zero for a load.
        let loaded = match self.address.resolve(wave, thread, piece.offset, piece.bytes)? {
            Some(address) => {
                if self.is_recorded(context.group.surroundings.recording, address.space) {
                    let (action, semantics, bytes) = (self.access.action, self.semantics, piece.bytes as u8);
                    let data = if action == Action::Load { Word::UNDEFINED } else { data[0].only_low(8 * piece.bytes) };
                    let event = AccessEvent { address, bytes, action, semantics, data };
                    let threads = if is_for_all { context.active } else { ThreadMask::only(thread) };
                    threads.iter().try_for_each(|thread| context.record(thread, EventKind::Access(event)))?;
                }
                self.touch(context, thread, address, piece.bytes, data)?
            }
            None => Word::ZERO,
        };
        let loaded = if self.access.is_signed { loaded.sign_extended(8 * piece.bytes) } else { loaded };
        Ok(self
            .access
            .lane
            .map_or(loaded, |lane| context.wave.read(self.old, thread).with_field(16 * lane, 16, loaded)))
    }

    fn touch(
        &self,
        context: &mut Context,
        thread: usize,
        address: Address,
        bytes: u32,
        data: [Word; 2],
    ) -> Result<Word, Stop> {
        let action = self.access.action;
        let fault = |problem: &str| {
            let verb = if action == Action::Load { "load" } else { "store" };
            Stop::fault(thread, format!("the {verb} of {bytes} bytes at {address} is {problem}"))
        };
        // Hardware would quietly round the address down.
        if self.is_smem && !address.offset.is_multiple_of(bytes.into()) {
            return Err(fault("not aligned, as a scalar one must be"));
        }
        if matches!(address.space, Space::Private(_))
            && context.wave.is_beyond_frame(address.offset + u64::from(bytes) - 1)
        {
            return Err(fault("beyond the stack frame"));
        }
        if matches!(address.space, Space::Private(_)) && action != Action::Load {
            context.wave.scratch_end = context.wave.scratch_end.max(address.offset + u64::from(bytes));
        }
        let site = context.inst().filter(|_| !self.is_speculable);
        let group = &mut *context.group;
        let (memory, image) = (&mut group.outcome.memory, &group.image);
        let known_pages = memory.page_count();
        let is_watched = group.touches.is_some() && action != Action::Load;
        let old = is_watched.then(|| memory.load(image, address, bytes)).flatten();
        let mut perform = || match action {
            Action::Load => memory.load(image, address, bytes),
            Action::Store => memory.store(image, address, bytes, data[0]).map(|()| Word::UNDEFINED),
            Action::Atomic(operation) => {
                let old = memory.load(image, address, bytes)?;
                memory.store(image, address, bytes, apply_atomic(operation, 8 * bytes, old, data)).map(|()| old)
            }
        };
        let value = perform();
        if let Some(touches) = &mut group.touches {
            let new = old.and_then(|_| memory.load(image, address, bytes));
            let byte = |word: Option<Word>, index: u32| word.map(|word| word.field(8 * index, 8));
            let changed = (0..bytes).map(|index| u8::from(byte(old, index) != byte(new, index)) << index).sum();
            let (reads, writes) = (action != Action::Store, action != Action::Load);
            let threads = if self.is_scalar { context.active } else { ThreadMask::only(thread) };
            let threads = threads.iter().map(|thread| context.wave.first_thread + thread as u32);
            touches.extend(threads.map(|thread| Touch { thread, address, bytes, reads, writes, changed }));
        }
        let value = value.ok_or_else(|| fault("out of bounds"))?;
        if let Some(inst) = site.filter(|_| address.space == Space::Global && memory.page_count() > known_pages) {
            group.outcome.first_touches.push((address, context.wave.first_thread + thread as u32, inst));
        }
        Ok(value)
    }
}
