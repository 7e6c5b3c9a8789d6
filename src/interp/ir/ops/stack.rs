//! `alloca`, and the intrinsics that end the life of stack objects.

use crate::interp::ir::context::Context;
use crate::interp::ir::placement::OWN_STACK;
use crate::interp::ir::registers::Column;
use crate::interp::outcome::Stop;
use crate::interp::{Cause, Space};
use crate::semantics::generic::Element;

#[derive(Clone, Copy)]
pub(in crate::interp::ir) enum Stack {
    /// As in compiled code, every thread gets as much as the one that asks for the most.
    Allocate {
        result: Column,
        count: Column,
        size: u64,
        align: u64,
    },
    Save(Column),
    Restore(Column),
    /// Makes the object at this address undefined, as the start and the end of its lifetime do.
    Forget(Column),
}

impl Stack {
    pub(super) fn execute(self, context: &mut Context) -> Result<(), Stop> {
        let Context { group, wave, active, .. } = context;
        match self {
            Self::Allocate { result, count, size, align } => {
                let mut counts = active.iter().map(|thread| wave.registers.number(count, thread, "this size"));
                let most = counts.try_fold(0, |most, count| count.map(|count| count.max(most)))?;
                let start = group.placement.next_object(&wave.objects, align);
                let end = start.saturating_add(size.saturating_mul(most));
                if end > OWN_STACK.end {
                    return Err(Stop::new(Cause::Limit, "the stack is full"));
                }
                // Freeing the object takes time for each of its pages.
                group.outcome.steps += (end - start) / 0x400;
                wave.objects.push(start..end);
                wave.registers.fill(result, *active, Element::defined(start));
            }
            Self::Save(result) => {
                let top = group.placement.next_object(&wave.objects, 1);
                wave.registers.fill(result, *active, Element::defined(top));
            }
            Self::Restore(pointer) => {
                let top = wave.registers.number(pointer, active.first(), "this stack pointer")?;
                let kept = wave.objects.partition_point(|object| object.start < top);
                group.free_objects(wave, kept);
            }
            Self::Forget(pointer) => {
                for thread in active.iter() {
                    let address = wave.registers.get(pointer, thread).value();
                    if let Some(object) = wave.objects.iter().rfind(|object| Some(object.start) == address) {
                        group.outcome.memory.forget(Space::Private(wave.first_thread + thread as u32), object.clone());
                    }
                }
            }
        }
        Ok(())
    }
}
