//! Models what a callee can do to its caller's stack.
//!
//! It reads its stack arguments at the stack pointer, and may overwrite everything from there up. It may also read and
//! write any object whose address has escaped to it.

use std::ops::Range;

use crate::interp::machine::context::Context;
use crate::interp::{Address, Slot, Space};
use crate::semantics::{BitVector, Word};

/// We record or overwrite at most this many bytes of an object or of the stack arguments.
const MAX_BYTES: u64 = 1 << 12;

fn scratch_of(context: &Context, thread: usize) -> Space {
    Space::Private(context.wave.first_thread + thread as u32)
}

/// From the stack pointer to the highest byte that the wave has written.
fn above_stack_pointer(context: &Context) -> Range<u64> {
    let start = context.wave.stack_pointer(context.group.program).unwrap_or(u32::MAX.into());
    start..context.wave.scratch_end.min(start + 16 * MAX_BYTES)
}

/// The dwords among `bytes` that `thread` has written, each with its distance from the first.
fn written(context: &Context, thread: usize, bytes: Range<u64>) -> impl Iterator<Item = (u32, Word)> {
    let (space, memory, start) = (scratch_of(context, thread), &context.group.outcome.memory, bytes.start);
    let dword = move |offset| Some(((offset - start) as u32, memory.written_dword(Address { space, offset })?));
    bytes.step_by(4).take(MAX_BYTES as usize / 4).filter_map(dword)
}

pub(super) fn add_stack_arguments(context: &Context, thread: usize, arguments: &mut Vec<(Slot, Word)>) {
    let dwords = written(context, thread, above_stack_pointer(context));
    arguments.extend(dwords.map(|(offset, value)| (Slot::Stack(offset), value)));
}

/// Adds the contents of each escaped object to `arguments`. An object escapes if an argument or another escaped object
/// points into it, at this call or an earlier one.
pub(super) fn add_escaped_objects(context: &mut Context, thread: usize, arguments: &mut Vec<(Slot, Word)>) {
    let mut listed = vec![false; context.wave.objects.len()];
    let mut seen = 0;
    loop {
        for address in arguments[seen..].iter().filter_map(|(_, value)| value.low(32).value()) {
            context.wave.objects.iter_mut().for_each(|object| object.has_escaped |= object.bytes.contains(&address));
        }
        seen = arguments.len();
        let objects = &context.wave.objects;
        let Some(next) = (0..objects.len()).find(|&at| objects[at].has_escaped && !listed[at]) else { return };
        listed[next] = true;
        let (id, bytes) = (objects[next].id, objects[next].bytes.clone());
        arguments.extend(written(context, thread, bytes).map(|(offset, value)| (Slot::Object { id, offset }, value)));
    }
}

/// Overwrites each dword of the escaped objects with `value(id, offset)`.
pub(super) fn overwrite_escaped_objects(context: &mut Context, thread: usize, value: impl Fn(u32, u64) -> Word) {
    let (space, group) = (scratch_of(context, thread), &mut *context.group);
    for object in context.wave.objects.iter().filter(|object| object.has_escaped) {
        let Range { start, end } = object.bytes;
        for offset in (start..end.min(start + MAX_BYTES)).step_by(4) {
            let (address, bytes) = (Address { space, offset }, (end - offset).min(4) as u32);
            group.outcome.memory.store(&group.image, address, bytes, value(object.id, offset - start));
        }
    }
}

/// Makes the stack above the stack pointer undefined, since a callee may have used it.
pub(super) fn forget_above_stack_pointer(context: &mut Context) {
    let bytes = above_stack_pointer(context);
    // A callee may use the stack of every thread, even of those that did not make the call.
    for thread in context.wave.all_threads().iter().filter(|_| !bytes.is_empty()) {
        let space = scratch_of(context, thread);
        context.group.outcome.memory.forget(space, bytes.clone());
    }
}
