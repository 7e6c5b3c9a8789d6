//! Barriers, fences and cache invalidations. The interpreter has no caches, so only a barrier affects the run. The
//! others are just recorded as events.

use crate::interp::machine::context::Context;
use crate::interp::machine::context::Next;
use crate::interp::machine::operands::Operands;
use crate::interp::outcome::Stop;
use crate::interp::{Cache, EventKind, Fence, MemorySemantics};
use crate::ir::InstRef;
use crate::llvm_ir::{AtomicOrdering, IrFence};
use crate::target::{Family, op};

#[derive(Clone, Copy)]
pub(in crate::interp::machine) enum Sync {
    Barrier,
    /// It only keeps the compiler from moving accesses across it.
    WaveBarrier,
    Fence(Fence),
    Invalidate(Cache),
    /// `llvm.debugtrap`, after which the wave goes on.
    DebugTrap,
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Sync> {
    Some(match (inst.opcode(), inst.opcode().family()) {
        (op::S_BARRIER, _) => Sync::Barrier,
        (op::WAVE_BARRIER, _) => Sync::WaveBarrier,
        (op::ATOMIC_FENCE, _) => Sync::fence(operands, inst)?,
        (_, Family::BUFFER_GL0_INV) => Sync::Invalidate(Cache::Gl0),
        (_, Family::BUFFER_GL1_INV) => Sync::Invalidate(Cache::Gl1),
        (op::S_TRAP, _) => Sync::DebugTrap,
        _ => return None,
    })
}

fn fence(operands: &Operands, inst: InstRef) -> Option<Fence> {
    let [ordering, scope] = inst.explicit_operands() else { return None };
    let ordering = MemorySemantics::of_ordering(match ordering.imm()? {
        4 => AtomicOrdering::Acquire,
        5 => AtomicOrdering::Release,
        6 => AtomicOrdering::AcqRel,
        _ => AtomicOrdering::SeqCst,
    });
    let scope = scope.imm()?;
    // Most scopes have no fixed number in MIR, so we look at each IR fence that this one could be, and take the
    // narrowest scope.
    let is_candidate = |IrFence { atomic, .. }: &IrFence| {
        MemorySemantics::of_ordering(atomic.ordering) == ordering
            && atomic.has_default_scope() == (scope == Fence::SYSTEM)
    };
    // `!mmra` metadata may restrict a fence to LDS, which has no cache.
    let reach = |fence: IrFence| {
        if fence.mmra.is_some() { MemorySemantics::empty() } else { MemorySemantics::of_scope(fence.atomic.scope) }
    };
    let narrowest = operands.fences().into_iter().filter(is_candidate).map(reach).reduce(|one, other| one & other);
    let narrowest = narrowest.filter(|_| ordering.contains(MemorySemantics::ACQUIRE) && scope != Fence::SINGLE_THREAD);
    let is_cu_mode = operands.declaration.attribute("target-features").is_some_and(|list| list.contains("+cumode"));
    Some(Fence { ordering, scope, invalidates: Fence::caches_within(narrowest.unwrap_or_default(), is_cu_mode) })
}

impl Sync {
    /// `ATOMIC_FENCE` or `G_FENCE`.
    pub fn fence(operands: &Operands, inst: InstRef) -> Option<Self> {
        fence(operands, inst).map(Self::Fence)
    }

    pub(super) fn execute(self, context: &mut Context) -> Result<Next, Stop> {
        // If the workgroup is a single wave, LLVM may drop its barriers and its workgroup-scope invalidations.
        let group = &context.group;
        let is_alone = group.program.interface.is_entry() && group.state.thread_count() <= context.wave.size.threads();
        let event = match self {
            Self::WaveBarrier => None,
            Self::Barrier => (!is_alone).then_some(EventKind::Barrier),
            Self::Fence(fence) if is_alone => Some(EventKind::Fence(fence.for_one_wave())),
            Self::Fence(fence) => Some(EventKind::Fence(fence)),
            Self::DebugTrap => Some(EventKind::Opaque(0, Box::default())),
            Self::Invalidate(cache) => Some(EventKind::Invalidate(cache)),
        };
        if let Some(event) = event {
            context.active.iter().try_for_each(|thread| context.record(thread, event.clone()))?;
        }
        Ok(if matches!(self, Self::Barrier) { Next::Wait } else { Next::Continue })
    }
}
