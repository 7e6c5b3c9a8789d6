//! `llvm.memcpy`, `llvm.memmove` and `llvm.memset`.

use super::access::{Request, poison_at, set_poison};
use super::address::Pointer;
use crate::interp::ir::context::Context;
use crate::interp::ir::registers::Column;
use crate::interp::outcome::Stop;
use crate::interp::{Address, Cause, MemorySemantics, ThreadMask};
use crate::semantics::{BitVector, Word};
use crate::target::Action;

/// All that is copied is read before any is written, so a longer copy would take too much of the host's memory.
const MAX_BYTES: u64 = 1 << 20;

pub(in crate::interp::ir) struct Bulk {
    pub destination: Pointer,
    pub source: BulkSource,
    pub length: Column,
    /// Of the destination and of the source.
    pub align: [u64; 2],
    pub semantics: MemorySemantics,
}

#[derive(Clone, Copy)]
pub(in crate::interp::ir) enum BulkSource {
    Byte(Column),
    Memory { pointer: Pointer, may_overlap: bool },
}

/// Up to a dword at one offset, in each of the threads that have that much left.
struct Chunk {
    threads: ThreadMask,
    offset: u64,
    bytes: u32,
    words: Vec<Word>,
    /// For each thread, the bytes that are poison. It is empty while the run has stored none.
    poison: Vec<u8>,
}

impl Bulk {
    pub(super) fn execute(&self, context: &mut Context, addresses: &mut [Option<Address>]) -> Result<(), Stop> {
        let length_of = |thread| Ok((thread, context.wave.registers.number(self.length, thread, "this length")?));
        let lengths = context.active.iter().map(length_of).collect::<Result<Vec<_>, Stop>>()?;
        let longest = lengths.iter().map(|&(_, length)| length).max().unwrap_or(0);
        if longest > MAX_BYTES {
            return Err(Stop::new(Cause::Limit, format!("this length is more than the limit of {MAX_BYTES} bytes")));
        }
        context.group.outcome.steps += longest / 4;
        context.group.outcome.thread_steps += lengths.iter().map(|&(_, length)| length / 2).sum::<u64>();
        context.group.settings.check_steps(context.group.outcome.steps)?;
        for &(thread, length) in lengths.iter().filter(|&&(_, length)| length > 0 && context.group.checks_promises()) {
            self.check_promises(context, thread, length)?;
        }
        let mut chunks = Vec::new();
        for (offset, bytes) in (0..longest).step_by(4).flat_map(|offset| (1..=4).map(move |bytes| (offset, bytes))) {
            let own = lengths.iter().filter(|&&(_, length)| length.saturating_sub(offset).min(4) == u64::from(bytes));
            let threads = ThreadMask(own.map(|&(thread, _)| 1 << thread).sum());
            if !threads.is_empty() {
                let mut chunk = Chunk { threads, offset, bytes, words: Vec::new(), poison: Vec::new() };
                self.read(context, &mut chunk, addresses)?;
                chunks.push(chunk);
            }
        }
        chunks.iter_mut().try_for_each(|chunk| self.write(context, chunk, addresses))
    }

    fn check_promises(&self, context: &Context, thread: usize, length: u64) -> Result<(), Stop> {
        let start = |pointer: Pointer| Ok(pointer.resolve(context, ThreadMask::only(thread), (0, 1), &mut [None])?[0]);
        let (source, may_overlap) = match self.source {
            BulkSource::Memory { pointer, may_overlap } => (start(pointer)?, may_overlap),
            BulkSource::Byte(_) => (None, true),
        };
        let destination = start(self.destination)?;
        for ((address, align), is_load) in [destination, source].into_iter().zip(self.align).zip([false, true]) {
            if let Some(address) = address.filter(|address| !address.offset.is_multiple_of(align)) {
                return Err(Stop::bad_access(
                    thread,
                    is_load,
                    address,
                    length,
                    &format!("not aligned to {align} bytes"),
                ));
            }
        }
        let overlap =
            |(a, b): (Address, Address)| a.space == b.space && (1..length).contains(&a.offset.abs_diff(b.offset));
        match !may_overlap && source.zip(destination).is_some_and(overlap) {
            true => Err(Stop::fault(thread, "the source and the destination of this copy overlap")),
            false => Ok(()),
        }
    }

    fn read(&self, context: &mut Context, chunk: &mut Chunk, addresses: &mut [Option<Address>]) -> Result<(), Stop> {
        let &mut Chunk { threads, offset, bytes, .. } = chunk;
        match self.source {
            BulkSource::Byte(column) => {
                let repeated = |byte: Word| (1..4).fold(byte, |word, index| word.with_field(8 * index, 8, byte));
                chunk.words.extend(threads.iter().map(|thread| repeated(context.wave.registers.word(column, thread))));
            }
            BulkSource::Memory { pointer, .. } => {
                let addresses = pointer.resolve(context, threads, (offset, bytes), addresses)?;
                chunk.words.resize(threads.count(), Word::UNDEFINED);
                let request = Request { threads, addresses, bytes, action: Action::Load, semantics: self.semantics };
                request.carry_out(context, &mut chunk.words)?;
                let poison = addresses.iter().map(|address| address.map_or(0, |it| poison_at(context, it, bytes)));
                chunk.poison.extend(poison.take_while(|_| !context.group.poisoned.is_empty()));
            }
        }
        context.group.settings.check_size(&context.group.outcome.memory)
    }

    fn write(&self, context: &mut Context, chunk: &mut Chunk, addresses: &mut [Option<Address>]) -> Result<(), Stop> {
        let &mut Chunk { threads, offset, bytes, .. } = chunk;
        let addresses = self.destination.resolve(context, threads, (offset, bytes), addresses)?;
        let request = Request { threads, addresses, bytes, action: Action::Store, semantics: self.semantics };
        request.carry_out(context, &mut chunk.words)?;
        if !context.group.poisoned.is_empty() {
            for (_, index, address) in request.in_range() {
                set_poison(context, address, bytes, chunk.poison.get(index).copied().unwrap_or(0));
            }
        }
        context.group.settings.check_size(&context.group.outcome.memory)
    }
}
