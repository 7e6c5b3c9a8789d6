//! Carries out an access for a whole wave. Threads take their turns in order, so the last store wins.

use super::address::Addresses;
use super::decode::{MemoryOp, Piece};
use crate::interp::machine::context::{Context, Next};
use crate::interp::machine::place::Place;
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::outcome::Stop;
use crate::interp::threads::Words;
use crate::interp::{AccessEvent, Address, EventKind, Space, ThreadMask, Touch};
use crate::semantics::{BitVector, Word, apply_atomic};
use crate::target::{Action, Addressing, PhysReg};

/// Reusable buffers for what one access reads and writes. Each column has one entry for each thread that takes part.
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
    /// The access is uniform, so one thread performs it for all that are active.
    is_for_all: bool,
    bytes: u32,
    addresses: &'r [Option<Address>],
    data: &'r [Words; 2],
}

impl Request<'_> {
    /// Each thread whose access is in range, with its index in the columns and its address. A buffer ignores a store
    /// that is out of range, and gives zero for such a load.
    fn in_range(&self) -> impl Iterator<Item = (usize, usize, Address)> {
        let threads = self.threads.iter().zip(self.addresses).enumerate();
        threads.filter_map(|(index, (thread, &address))| Some((thread, index, address?)))
    }
}

/// A bit for each dword that a block load or store moves.
#[cold]
fn block_mask(wave: &Wavefront) -> Result<u32, Stop> {
    let mask = wave.read(Place::physical(PhysReg::M0), 0).low(32).value();
    mask.map(|mask| mask as u32).ok_or_else(|| Stop::undefined(wave.exec.first(), "the mask of this access"))
}

impl MemoryOp {
    #[inline(never)]
    pub(in crate::interp::machine::ops) fn execute(
        &self,
        context: &mut Context,
        scratch: &mut MemoryScratch,
    ) -> Result<Next, Stop> {
        context.active.0 &= self.threads.0;
        let active = context.active;
        let is_for_all = self.is_scalar || self.is_same_for_all(context);
        if context.group.settings.salt.is_some() {
            self.address.require_ordinary_buffer(context.wave, active)?;
            if self.may_outlast() && self.access.addressing != Addressing::Lds {
                context.wave.count_store(active, self.access.bytes);
            }
        }
        let threads = if is_for_all { ThreadMask::only(active.first()) } else { active };
        let (MemoryScratch { addresses, data, loaded }, count) = (scratch, threads.count());
        if loaded.len() < self.pieces.len() {
            loaded.resize(self.pieces.len(), [Word::UNDEFINED; _]);
        }
        let skipped = if self.is_block { !block_mask(context.wave)? } else { 0 };
        let pieces = self.pieces.iter().enumerate().filter(|&(index, _)| skipped.unbounded_shr(index as u32) & 1 == 0);
        for ((_, piece), loaded) in pieces.clone().zip(&mut *loaded) {
            let addresses = self.address.resolve(context.wave, threads, (piece.offset, piece.bytes), addresses)?;
            self.read_data(context.wave, piece, threads, data);
            let request = Request { threads, is_for_all, bytes: piece.bytes, addresses, data };
            self.check(context.wave, &request)?;
            self.record(context, &request)?;
            self.transfer(context, &request, &mut loaded[..count])?;
            self.extend(context.wave, &request, &mut loaded[..count]);
        }
        // A result may overlap the address, so none is written until all are known.
        for ((_, piece), words) in pieces.zip(loaded) {
            match is_for_all {
                true => context.wave.registers.fill(piece.result, active, words[0]),
                false => context.wave.write_each(piece.result, active, &words[..count]),
            }
        }
        context.group.settings.check_size(&context.group.outcome.memory)?;
        Ok(if self.polls { Next::Polled } else { Next::Continue })
    }

    /// Whether it may write to something other than the stack.
    pub fn may_outlast(&self) -> bool {
        self.access.action != Action::Load && self.access.addressing != Addressing::Scratch
    }

    /// Whether the access is uniform, so that one thread can perform it for all. Not if an observer wants each thread's
    /// access.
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

    /// Faults on a misaligned scalar access or on one beyond the stack frame, and records how far the stack has been
    /// written.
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
        let is_recorded = |space| recording.includes_access(self.semantics, space);
        if !is_recorded(Space::Global) && !is_recorded(Space::Local) {
            return Ok(());
        }
        let (action, semantics, bytes) = (self.access.action, self.semantics, request.bytes);
        for (thread, index, address) in request.in_range().filter(|(.., it)| is_recorded(it.space)) {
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
        let mut done = 0;
        loop {
            // Most accesses are to recent pages, and need nothing of what `transfer_one` looks out for.
            let (memory, addresses) = (&mut context.group.outcome.memory, &request.addresses[done..]);
            done += match self.access.action {
                _ if context.group.touches.is_some() => 0,
                Action::Load => memory.load_recent(addresses, request.bytes, &mut loaded[done..]),
                Action::Store => memory.store_recent(addresses, request.bytes, &request.data[0][done..]),
                Action::Atomic(_) => 0,
            };
            let Some(value) = loaded.get_mut(done) else { return Ok(()) };
            *value = self.transfer_one(context, request, done)?;
            done += 1;
        }
    }

    /// Carries out the access at position `index` in the columns, and returns what it loads.
    #[inline(never)]
    fn transfer_one(&self, context: &mut Context, request: &Request, index: usize) -> Result<Word, Stop> {
        let Some(address) = request.addresses[index] else { return Ok(Word::ZERO) };
        let (action, bytes, data) =
            (self.access.action, request.bytes, request.data.each_ref().map(|data| data[index]));
        let thread = || request.threads.nth(index);
        let group = &mut *context.group;
        let (memory, image) = (&mut group.outcome.memory, &group.image);
        let known_pages = memory.page_count();
        let old =
            (action != Action::Store || group.touches.is_some()).then(|| memory.load(image, address, bytes)).flatten();
        let new = match action {
            Action::Load => None,
            Action::Store => Some(data[0]),
            Action::Atomic(operation) => old.map(|old| apply_atomic(operation, 8 * bytes, old, data)),
        };
        let is_mapped = new.map_or(old.is_some(), |new| memory.store(image, address, bytes, new).is_some());
        if let Some(touches) = &mut group.touches {
            let changed = old.zip(new).map_or(0, |(old, new)| Touch::changed_bytes(old, new, bytes));
            let (reads, writes) = (action != Action::Store, action != Action::Load);
            let threads = if self.is_scalar { context.active } else { ThreadMask::only(thread()) };
            let threads = threads.iter().map(|thread| context.wave.first_thread + thread as u32);
            touches.extend(threads.map(|thread| Touch { thread, address, bytes, reads, writes, changed }));
        }
        if !is_mapped {
            return Err(self.fault(thread(), address, bytes, "out of bounds"));
        }
        if memory.page_count() > known_pages {
            self.note_first_touch(context, thread(), address);
        }
        Ok(old.unwrap_or_default())
    }

    #[cold]
    fn note_first_touch(&self, context: &mut Context, thread: usize, address: Address) {
        if let Some(inst) = context.inst().filter(|_| address.space == Space::Global && !self.is_speculable) {
            context.group.outcome.first_touches.push((address, context.wave.first_thread + thread as u32, inst.into()));
        }
    }

    /// Sign-extends what was loaded, or merges it into one half of the register, as the opcode requires.
    fn extend(&self, wave: &Wavefront, request: &Request, loaded: &mut [Word]) {
        if self.access.is_signed {
            loaded.iter_mut().for_each(|word| *word = word.sign_extended(8 * request.bytes));
        }
        if let Some(lane) = self.access.lane.filter(|_| self.pieces[0].result.lanes > 1) {
            for (word, thread) in loaded.iter_mut().zip(request.threads.iter()) {
                *word = wave.read(self.old, thread).with_field(16 * lane, 16, *word);
            }
        }
    }

    #[cold]
    fn fault(&self, thread: usize, address: Address, bytes: u32, problem: &str) -> Stop {
        Stop::bad_access(thread, self.access.action == Action::Load, address, bytes.into(), problem)
    }
}
