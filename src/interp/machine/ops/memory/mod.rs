//! Loads, stores and atomic operations. Threads take their turns in order, so the last store wins.

mod address;
mod flags;

use smallvec::SmallVec;

use address::{AddressForm, Addresses};

use crate::interp::machine::context::Context;
use crate::interp::machine::context::Next;
use crate::interp::machine::launch::Image;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::memory::Memory;
use crate::interp::outcome::Stop;
use crate::interp::threads::Words;
use crate::interp::{AccessEvent, Address, Cause, EventKind, MemorySemantics, Recording, Space, ThreadMask, Touch};
use crate::ir::{InstRef, MemFlags};
use crate::semantics::{BitVector, Word, apply_atomic};
use crate::target::{Access, Action, Addressing, Flags, Role};

/// A run that may touch any address could otherwise fill the machine's own memory.
const MAX_PAGES_UNLISTED: usize = 1 << 17;
const MAX_PAGES: usize = 1 << 22;

pub(in crate::interp::machine) struct MemoryOp {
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
    pub semantics: MemorySemantics,
}

/// A dword or less, or all of an atomic operation.
struct Piece {
    offset: u64,
    bytes: u32,
    data: [Source; 2],
    result: Place,
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<MemoryOp> {
    let access = inst.desc().access().filter(|_| inst.field(Role::Gds) == 0)?;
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
    let second = if inst.desc().has(Role::Data1) { first_of(&[Role::Data1])? } else { first.slice(lanes, lanes) };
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
    let mut described = inst.mem_operands().peekable();
    let is_speculable = described.peek().is_some() && described.all(|access| access.is(MemFlags::DEREFERENCEABLE));
    let semantics = MemorySemantics::of(inst, access.action);
    let polls = semantics.is_ordered() && access.action != Action::Store;
    let (pieces, is_scalar) = (pieces.collect(), is_smem && !result.per_thread);
    Some(MemoryOp { access, address, pieces, old, is_scalar, is_smem, is_speculable, polls, semantics })
}

/// Room for what one access reads and writes. Each column has one entry for each thread that takes part.
pub(in crate::interp::machine) struct MemoryScratch {
    addresses: Addresses,
    data: [Words; 2],
    /// One column for each piece.
    loaded: Vec<Words>,
}

impl MemoryScratch {
    pub fn new() -> Self {
        Self { addresses: Addresses::new(), data: [[Word::UNDEFINED; _]; _], loaded: Vec::new() }
    }
}

/// One piece of an access, in all the threads that carry it out.
struct Request<'r> {
    threads: ThreadMask,
    /// The only thread stands for all that are active.
    is_for_all: bool,
    bytes: u32,
    addresses: &'r [Option<Address>],
    data: &'r [Words; 2],
}

impl Request<'_> {
    /// Each thread that reaches memory, with its place in the columns and its address. A buffer ignores a store that is
    /// out of range, and gives zero for such a load.
    fn in_range(&self) -> impl Iterator<Item = (usize, usize, Address)> {
        let threads = self.threads.iter().zip(self.addresses).enumerate();
        threads.filter_map(|(index, (thread, &address))| Some((thread, index, address?)))
    }
}

impl MemoryOp {
    pub(super) fn execute(&self, context: &mut Context, scratch: &mut MemoryScratch) -> Result<Next, Stop> {
        let active = context.active;
        let is_for_all = self.is_scalar || self.is_same_for_all(context);
        if context.group.settings.salt.is_some() {
            self.address.require_ordinary_buffer(context.wave, active)?;
        }
        let threads = if is_for_all { ThreadMask::only(active.first()) } else { active };
        let (MemoryScratch { addresses, data, loaded }, count) = (scratch, threads.count());
        if loaded.len() < self.pieces.len() {
            loaded.resize(self.pieces.len(), [Word::UNDEFINED; _]);
        }
        for (piece, loaded) in self.pieces.iter().zip(&mut *loaded) {
            let addresses = self.address.resolve(context.wave, threads, (piece.offset, piece.bytes), addresses)?;
            self.read_data(context.wave, piece, threads, data);
            let request = Request { threads, is_for_all, bytes: piece.bytes, addresses, data };
            self.check(context.wave, &request)?;
            self.record(context, &request)?;
            self.transfer(context, &request, &mut loaded[..count])?;
            self.extend(context.wave, &request, &mut loaded[..count]);
        }
        // A result may overlap the address, so none is written until all are known.
        for (piece, words) in self.pieces.iter().zip(loaded) {
            match is_for_all {
                true => context.wave.registers.fill(piece.result, active, words[0]),
                false => context.wave.write_each(piece.result, active, &words[..count]),
            }
        }
        let limit = if context.group.settings.unlisted_memory.is_some() { MAX_PAGES_UNLISTED } else { MAX_PAGES };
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
            Space::Global => {
                recording >= Recording::GlobalAccesses && !self.semantics.contains(MemorySemantics::INVARIANT)
            }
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

    fn read_data(&self, wave: &Wavefront, piece: &Piece, threads: ThreadMask, data: &mut [Words; 2]) {
        let columns = match self.access.action {
            Action::Load => 0,
            Action::Store => 1,
            Action::Atomic(_) => 2,
        };
        let field = (16 * self.access.lane.unwrap_or(0), 8 * piece.bytes);
        for (source, column) in piece.data.iter().zip(data).take(columns) {
            wave.registers.read_each(source, threads, field, &mut column[..threads.count()]);
        }
    }

    /// Refuses the addresses that are wrong whatever memory holds, and notes how far the stack has been written.
    fn check(&self, wave: &mut Wavefront, request: &Request) -> Result<(), Stop> {
        if !self.is_smem && !self.address.may_be_private() {
            return Ok(());
        }
        for (thread, _, address) in request.in_range() {
            // Hardware would quietly round the address down.
            if self.is_smem && !address.offset.is_multiple_of(request.bytes.into()) {
                return Err(self.fault(thread, address, request.bytes, "not aligned, as a scalar one must be"));
            }
            if let Space::Private(_) = address.space {
                let end = address.offset + u64::from(request.bytes);
                if wave.is_beyond_frame(end - 1) {
                    return Err(self.fault(thread, address, request.bytes, "beyond the stack frame"));
                }
                if self.access.action != Action::Load {
                    wave.scratch_end = wave.scratch_end.max(end);
                }
            }
        }
        Ok(())
    }

    fn record(&self, context: &mut Context, request: &Request) -> Result<(), Stop> {
        let recording = context.group.settings.recording;
        if !self.is_recorded(recording, Space::Global) && !self.is_recorded(recording, Space::Local) {
            return Ok(());
        }
        let (action, semantics, bytes) = (self.access.action, self.semantics, request.bytes);
        for (thread, index, address) in request.in_range().filter(|(.., it)| self.is_recorded(recording, it.space)) {
            let data =
                if action == Action::Load { Word::UNDEFINED } else { request.data[0][index].only_low(8 * bytes) };
            let event = AccessEvent { address, bytes: bytes as u8, action, semantics, data };
            let threads = if request.is_for_all { context.active } else { ThreadMask::only(thread) };
            threads.iter().try_for_each(|thread| context.record(thread, EventKind::Access(event)))?;
        }
        Ok(())
    }

    /// Reads and writes memory, one thread after another.
    fn transfer(&self, context: &mut Context, request: &Request, loaded: &mut [Word]) -> Result<(), Stop> {
        let (bytes, [first, second]) = (request.bytes, request.data);
        match self.access.action {
            Action::Load => self.for_each_address(context, request, loaded, |memory, image, address, _| {
                memory.load(image, address, bytes)
            }),
            Action::Store => self.for_each_address(context, request, loaded, |memory, image, address, index| {
                memory.store(image, address, bytes, first[index]).map(|()| Word::UNDEFINED)
            }),
            Action::Atomic(operation) => {
                self.for_each_address(context, request, loaded, |memory, image, address, index| {
                    let old = memory.load(image, address, bytes)?;
                    let new = apply_atomic(operation, 8 * bytes, old, [first[index], second[index]]);
                    memory.store(image, address, bytes, new).map(|()| old)
                })
            }
        }
    }

    /// Calls `perform` with each address and its place in the columns. It gives `None` if the bytes are not mapped.
    #[inline]
    fn for_each_address(
        &self,
        context: &mut Context,
        request: &Request,
        loaded: &mut [Word],
        perform: impl Fn(&mut Memory, &Image, Address, usize) -> Option<Word>,
    ) -> Result<(), Stop> {
        let thread_at = |index: usize| request.threads.iter().nth(index).unwrap_or(0);
        for (index, (loaded, &address)) in loaded.iter_mut().zip(request.addresses).enumerate() {
            let Some(address) = address else {
                *loaded = Word::ZERO;
                continue;
            };
            let group = &mut *context.group;
            let known_pages = group.outcome.memory.page_count();
            let value = match group.touches {
                None => perform(&mut group.outcome.memory, &group.image, address, index),
                Some(_) => self.observe(context, thread_at(index), address, request.bytes, &|memory, image| {
                    perform(memory, image, address, index)
                }),
            };
            *loaded = value.ok_or_else(|| self.fault(thread_at(index), address, request.bytes, "out of bounds"))?;
            if context.group.outcome.memory.page_count() > known_pages {
                self.note_first_touch(context, thread_at(index), address);
            }
        }
        Ok(())
    }

    /// Performs one thread's access, and describes it to the run's observer.
    #[inline(never)]
    fn observe(
        &self,
        context: &mut Context,
        thread: usize,
        address: Address,
        bytes: u32,
        perform: &dyn Fn(&mut Memory, &Image) -> Option<Word>,
    ) -> Option<Word> {
        let (reads, writes) = (self.access.action != Action::Store, self.access.action != Action::Load);
        let group = &mut *context.group;
        let (memory, image) = (&mut group.outcome.memory, &group.image);
        let old = writes.then(|| memory.load(image, address, bytes)).flatten();
        let value = perform(memory, image);
        let changed = old.zip(old.and_then(|_| memory.load(image, address, bytes))).map_or(0, |(old, new)| {
            (0..bytes).map(|index| u8::from(old.field(8 * index, 8) != new.field(8 * index, 8)) << index).sum()
        });
        let threads = if self.is_scalar { context.active } else { ThreadMask::only(thread) };
        let threads = threads.iter().map(|thread| context.wave.first_thread + thread as u32);
        group.touches.as_mut()?.extend(threads.map(|thread| Touch { thread, address, bytes, reads, writes, changed }));
        value
    }

    #[cold]
    fn note_first_touch(&self, context: &mut Context, thread: usize, address: Address) {
        if let Some(inst) = context.inst().filter(|_| address.space == Space::Global && !self.is_speculable) {
            context.group.outcome.first_touches.push((address, context.wave.first_thread + thread as u32, inst.into()));
        }
    }

    /// Turns what was loaded into all that the register is to hold.
    fn extend(&self, wave: &Wavefront, request: &Request, loaded: &mut [Word]) {
        if self.access.is_signed {
            loaded.iter_mut().for_each(|word| *word = word.sign_extended(8 * request.bytes));
        }
        if let Some(lane) = self.access.lane.filter(|_| self.access.action == Action::Load) {
            for (word, thread) in loaded.iter_mut().zip(request.threads.iter()) {
                *word = wave.read(self.old, thread).with_field(16 * lane, 16, *word);
            }
        }
    }

    #[cold]
    fn fault(&self, thread: usize, address: Address, bytes: u32, problem: &str) -> Stop {
        let verb = if self.access.action == Action::Load { "load" } else { "store" };
        Stop::fault(thread, format!("the {verb} of {bytes} bytes at {address} is {problem}"))
    }
}
