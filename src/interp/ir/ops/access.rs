//! Loads, stores and atomic operations. Threads take their turns in order, so the last store wins.

use fastrand::Rng;
use smallvec::SmallVec;

use super::address::{Pointer, misses_stack_objects};
use crate::interp::ir::context::{Context, Next};
use crate::interp::ir::registers::Column;
use crate::interp::outcome::Stop;
use crate::interp::threads::Words;
use crate::interp::{
    AccessEvent, Address, EventKind, MemorySemantics, PAGE_BYTES, Recording, Space, ThreadMask, Touch,
};
use crate::semantics::generic::{Element, Environment, Operation};
use crate::semantics::{BitVector, Nondeterminism, Word, apply_atomic, low_bits};
use crate::target::{Action, Atomic};

pub(in crate::interp::ir) struct MemoryOp {
    pub pointer: Pointer,
    pub kind: AccessKind,
    pub pieces: SmallVec<[Piece; 1]>,
    pub align: u64,
    pub semantics: MemorySemantics,
    pub aliasing: Aliasing,
    /// For an element of a masked access, the condition under which a thread takes part.
    pub guard: Option<Column>,
}

/// One column of the value, and where it lies in memory.
#[derive(Clone, Copy)]
pub(in crate::interp::ir) struct Piece {
    pub column: Column,
    pub offset: u64,
    pub bits: u32,
}

pub(in crate::interp::ir) enum AccessKind {
    Load,
    /// A load of a kernel's argument, whose last byte may have anything in its spare bits.
    Argument,
    Store,
    /// The only piece gets the old value. A compare-and-swap has the expected value as its second operand.
    Atomic(Update, [Column; 2]),
}

/// What an atomic operation makes of the old value and its operands.
pub(in crate::interp::ir) enum Update {
    Native(Atomic),
    Nand,
    /// An operation on each element of this many bits, with the machine's operation that is most like it.
    Float(Box<Operation>, u32, Atomic),
}

/// What metadata says of the other accesses that one may overlap.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::interp::ir) struct Aliasing {
    pub has_scope: bool,
    pub is_noalias: bool,
    /// `!noalias.addrspace`
    pub excludes_scratch: bool,
    /// A hash of its TBAA tag.
    pub tag: Option<u64>,
}

/// One piece of an access, in all the threads that carry it out.
pub(super) struct Request<'r> {
    pub threads: ThreadMask,
    /// `None` where a buffer ignores a store, or gives zero for a load.
    pub addresses: &'r [Option<Address>],
    pub bytes: u32,
    pub action: Action,
    pub semantics: MemorySemantics,
}

impl MemoryOp {
    pub fn action(&self) -> Action {
        match self.kind {
            AccessKind::Load | AccessKind::Argument => Action::Load,
            AccessKind::Store => Action::Store,
            AccessKind::Atomic(Update::Native(atomic) | Update::Float(.., atomic), _) => Action::Atomic(atomic),
            AccessKind::Atomic(Update::Nand, _) => Action::Atomic(Atomic::And),
        }
    }

    pub(super) fn execute(
        &self,
        context: &mut Context,
        addresses: &mut [Option<Address>],
        words: &mut Words,
    ) -> Result<Next, Stop> {
        let (threads, action) = (self.threads(context)?, self.action());
        let (words, mut in_range) = (&mut words[..threads.count()], None);
        for piece in &self.pieces {
            let bytes = piece.bits.div_ceil(8);
            let addresses = self.pointer.resolve(context, threads, (piece.offset, bytes), addresses)?;
            let request = Request { threads, addresses, bytes, action, semantics: self.semantics };
            if context.group.checks_promises() {
                self.check_promises(context, &request, piece, &mut in_range)?;
            }
            match &self.kind {
                AccessKind::Load | AccessKind::Argument => self.load(context, &request, piece, words)?,
                AccessKind::Store => store(context, &request, piece, words)?,
                AccessKind::Atomic(update, operands) => update.execute(context, &request, piece, *operands, words)?,
            }
        }
        context.group.settings.check_size(&context.group.outcome.memory)?;
        Ok(if self.semantics.is_ordered() && action != Action::Store { Next::Polled } else { Next::Continue })
    }

    fn threads(&self, context: &Context) -> Result<ThreadMask, Stop> {
        let Some(guard) = self.guard else { return Ok(context.active) };
        let bit = |thread| Ok(context.wave.registers.number(guard, thread, "the mask of this access")? << thread);
        context.active.iter().map(bit).sum::<Result<_, _>>().map(ThreadMask)
    }

    /// `in_range` has the threads whose earlier pieces lay within their buffer.
    fn check_promises(
        &self,
        context: &Context,
        request: &Request,
        piece: &Piece,
        in_range: &mut Option<u64>,
    ) -> Result<(), Stop> {
        let is_aligned = |address: Address| address.offset.wrapping_sub(piece.offset).is_multiple_of(self.align);
        if let Some((thread, _, address)) = request.in_range().find(|&(.., address)| !is_aligned(address)) {
            return Err(request.fault(thread, address, &format!("not aligned to {} bytes", self.align)));
        }
        // Hardware checks bounds for each instruction, and the compiler chooses which instructions a value takes.
        if let (Pointer::Fat(_), true) = (self.pointer, context.group.is_free()) {
            let own = request.in_range().map(|(thread, ..)| 1 << thread).sum();
            let straddling = ThreadMask(own ^ *in_range.get_or_insert(own));
            if !straddling.is_empty() {
                return Err(Stop::fault(straddling.first(), "this access lies partly outside its buffer"));
            }
        }
        Ok(())
    }

    fn load(&self, context: &mut Context, request: &Request, piece: &Piece, words: &mut [Word]) -> Result<(), Stop> {
        request.carry_out(context, words)?;
        let checks_spare_bits = context.group.is_free() && matches!(self.kind, AccessKind::Load);
        for ((thread, &word), address) in request.threads.iter().zip(&*words).zip(request.addresses) {
            let element = match word.value() {
                None if address.is_some_and(|address| holds_poison(context, address, request.bytes)) => Element::POISON,
                // An `i1` has a value only if it was stored as one.
                _ if checks_spare_bits && word.bits > low_bits(piece.bits) => Element::POISON,
                _ => word.low(piece.bits).into(),
            };
            context.wave.registers.set(piece.column, thread, element);
        }
        Ok(())
    }
}

fn store(context: &mut Context, request: &Request, piece: &Piece, words: &mut [Word]) -> Result<(), Stop> {
    let (known, mut poison) = (if context.group.is_free() { piece.bits } else { 64 }, 0);
    for (thread, word) in request.threads.iter().zip(&mut *words) {
        let element = context.wave.registers.get(piece.column, thread);
        poison |= u64::from(element.is_poison()) << thread;
        *word = element.word().only_low(known);
    }
    request.carry_out(context, words)?;
    if poison != 0 || !context.group.poisoned.is_empty() {
        for (thread, _, address) in request.in_range() {
            set_poison(context, address, request.bytes, if ThreadMask(poison).has(thread) { u8::MAX } else { 0 });
        }
    }
    Ok(())
}

fn holds_poison(context: &Context, address: Address, bytes: u32) -> bool {
    poison_at(context, address, bytes) != 0
}

/// One bit for each of `bytes` that holds poison.
pub(super) fn poison_at(context: &Context, address: Address, bytes: u32) -> u8 {
    let bit =
        |at: Address| context.group.poisoned.get(&at.page()).map_or(0, |mask| mask >> (at.offset % PAGE_BYTES) & 1);
    (0..bytes).map(|index| (bit(address.plus(index.into())) as u8) << index).sum()
}

pub(super) fn set_poison(context: &mut Context, address: Address, bytes: u32, mask: u8) {
    for (index, at) in (0..bytes).map(|index| (index, address.plus(index.into()))) {
        let (poisoned, bit) = (&mut context.group.poisoned, 1 << (at.offset % PAGE_BYTES));
        match mask >> index & 1 {
            0 => poisoned.get_mut(&at.page()).into_iter().for_each(|page| *page &= !bit),
            _ => *poisoned.entry(at.page()).or_default() |= bit,
        }
    }
}

impl Update {
    fn execute(
        &self,
        context: &mut Context,
        request: &Request,
        piece: &Piece,
        operands: [Column; 2],
        words: &mut [Word],
    ) -> Result<(), Stop> {
        for (thread, word) in request.threads.iter().zip(&mut *words) {
            // One thread may add its wave's sum, in which even a lone float is flushed or made quiet.
            let is_float = matches!(self, Self::Float(..));
            *word = if is_float { Word::UNDEFINED } else { context.wave.registers.word(operands[0], thread) };
        }
        request.prepare(context, words)?;
        context.wave.registers.fill(piece.column, request.threads, Element::ZERO);
        let environment = Environment { threads: 1, active: 1, ..context.environment() };
        for (thread, _, address) in request.in_range() {
            let data = operands.map(|operand| context.wave.registers.word(operand, thread));
            let old =
                request.access(context, thread, address, |old| self.apply(&environment, piece.bits, old, data))?;
            context.wave.registers.set(piece.column, thread, old);
        }
        Ok(())
    }

    fn apply(&self, environment: &Environment, bits: u32, old: Word, data: [Word; 2]) -> Word {
        let native = |atomic| apply_atomic(atomic, bits, old, data);
        match self {
            &Self::Native(atomic) => native(atomic),
            Self::Nand => !native(Atomic::And),
            Self::Float(operation, width, like) => (0..bits).step_by(*width as usize).fold(old, |word, at| {
                let ([a, b], mut result) = ([old, data[0]].map(|it| [it.field(at, *width).into()]), [Element::POISON]);
                let is_defined = operation.eval(environment, &[&a, &b], &mut result).is_ok();
                let result = if is_defined { result[0].word() } else { Word::UNDEFINED };
                word.with_field(
                    at,
                    *width,
                    if *like == Atomic::FloatAdd { drifted(result, *width, environment) } else { result },
                )
            }),
        }
    }
}

/// The rounding errors of many equal terms add up, where random ones would cancel. So a perturbed run also moves every
/// sum one step, the same way throughout.
fn drifted(sum: Word, bits: u32, environment: &Environment) -> Word {
    let (Nondeterminism::Perturbed { seed, .. }, Some(number)) = (environment.nondeterminism, sum.value()) else {
        return sum;
    };
    let moved = number.wrapping_add_signed(if Rng::with_seed(seed).bool() { 1 } else { -1 });
    // Seven bits are within the fraction of every format, so zeros and infinities stay as they are.
    if (number ^ moved) >> 7 == 0 && number & low_bits(7) != 0 { Word::defined(moved).low(bits) } else { sum }
}

impl Request<'_> {
    /// Each thread that reaches memory, with its place among the threads and its address.
    pub fn in_range(&self) -> impl Iterator<Item = (usize, usize, Address)> {
        let threads = self.threads.iter().zip(self.addresses).enumerate();
        threads.filter_map(|(index, (thread, &address))| Some((thread, index, address?)))
    }

    /// Stores `words`, or loads into them.
    pub fn carry_out(&self, context: &mut Context, words: &mut [Word]) -> Result<(), Stop> {
        self.prepare(context, words)?;
        let mut done = 0;
        loop {
            // Most accesses are to recent pages, and need nothing of what `access` looks out for.
            let (memory, addresses) = (&mut context.group.outcome.memory, &self.addresses[done..]);
            done += match self.action {
                _ if context.group.touches.is_some() => 0,
                Action::Load => memory.load_recent(addresses, self.bytes, &mut words[done..]),
                _ => memory.store_recent(addresses, self.bytes, &words[done..]),
            };
            let Some(word) = words.get_mut(done) else { return Ok(()) };
            let old =
                self.addresses[done].map(|address| self.access(context, self.threads.nth(done), address, |_| *word));
            *word = old.transpose()?.unwrap_or(Word::ZERO);
            done += 1;
        }
    }

    /// Refuses an address that is wrong whatever memory holds, and records the events, with `data` as what is stored.
    fn prepare(&self, context: &mut Context, data: &[Word]) -> Result<(), Stop> {
        if let Some((thread, _, address)) = self.in_range().find(|it| misses_stack_objects(context, it.2, self.bytes)) {
            return Err(self.fault(thread, address, "outside every stack object"));
        }
        if self.action != Action::Load
            && self.addresses.first().is_some_and(|it| it.is_some_and(|it| it.space == Space::Global))
        {
            context.group.stored_bytes += u64::from(self.bytes) * self.addresses.len() as u64;
        }
        let recording = context.group.settings.recording;
        if recording < Recording::GlobalAccesses && !self.semantics.is_ordered() {
            return Ok(());
        }
        // An atomic operation is one event, and any other access is one for each dword, as in machine code.
        let size = if matches!(self.action, Action::Atomic(_)) { self.bytes } else { 4 };
        for (thread, index, address) in self.in_range().filter(|it| self.is_recorded(recording, it.2)) {
            for offset in (0..self.bytes).step_by(size as usize) {
                let (address, bytes) = (address.plus(offset.into()), size.min(self.bytes - offset));
                let stored = if self.action == Action::Load { 0 } else { 8 * bytes };
                let data = (data[index] >> (8 * offset)).only_low(stored);
                let event =
                    AccessEvent { address, bytes: bytes as u8, action: self.action, semantics: self.semantics, data };
                context.record(thread, EventKind::Access(event))?;
            }
        }
        Ok(())
    }

    fn is_recorded(&self, recording: Recording, address: Address) -> bool {
        match address.space {
            // No other thread can see scratch, so LLVM makes its atomic accesses plain ones.
            Space::Private(_) if self.semantics.contains(MemorySemantics::ATOMIC) => false,
            // Another version has the variable somewhere else.
            _ if address.is_in_unplaced_variable() && !self.semantics.is_ordered() => false,
            space => recording.includes_access(self.semantics, space),
        }
    }

    /// Carries out one thread's access, and returns what was there. Unless it is a load, it leaves what `update` says.
    #[inline(never)]
    fn access(
        &self,
        context: &mut Context,
        thread: usize,
        address: Address,
        update: impl Fn(Word) -> Word,
    ) -> Result<Word, Stop> {
        let (in_workgroup, group, bytes) = (context.in_workgroup(thread), &mut *context.group, self.bytes);
        let (memory, image) = (&mut group.outcome.memory, &group.image);
        let known_pages = memory.page_count();
        let old = memory.load(image, address, bytes);
        let new = old.filter(|_| self.action != Action::Load).map(update);
        if let Some(new) = new {
            memory.store(image, address, bytes, new);
        }
        if let Some(touches) = &mut group.touches {
            let changed = old.zip(new).map_or(0, |(old, new)| Touch::changed_bytes(old, new, bytes));
            let (reads, writes) = (self.action != Action::Store, self.action != Action::Load);
            touches.push(Touch { thread: in_workgroup, address, bytes, reads, writes, changed });
        }
        if memory.page_count() > known_pages && address.space == Space::Global {
            group.outcome.first_touches.push((address, in_workgroup, context.site));
        }
        old.ok_or_else(|| self.fault(thread, address, "out of bounds"))
    }

    #[cold]
    fn fault(&self, thread: usize, address: Address, problem: &str) -> Stop {
        Stop::bad_access(thread, self.action == Action::Load, address, self.bytes.into(), problem)
    }
}
