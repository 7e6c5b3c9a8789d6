//! Barriers, fences and cache invalidations. The interpreter has no caches, so only a barrier affects the run. The
//! others are just recorded as events.

use crate::interp::machine::context::Context;
use crate::interp::machine::context::Next;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::Place;
use crate::interp::outcome::Stop;
use crate::interp::schedule::{WORKGROUP_BARRIER, is_first_to_signal};
use crate::interp::{Cache, EventKind, Fence, MemorySemantics};
use crate::ir::InstRef;
use crate::llvm_ir::{AtomicOrdering, IrFence};
use crate::semantics::Word;
use crate::target::{Family, Role, Target};

#[derive(Clone, Copy)]
pub(in crate::interp::machine) enum Sync {
    Barrier,
    /// The first half of a split barrier. `is_first` learns whether no other wave has signalled it yet.
    Signal {
        is_first: Place,
    },
    /// The second half. The wave goes on once all the others have come as far.
    Wait,
    /// It only keeps the compiler from moving accesses across it.
    WaveBarrier,
    Fence(Fence),
    /// Cache control, which writes some caches back and then invalidates some.
    Caches {
        written_back: &'static [Cache],
        invalidated: &'static [Cache],
    },
    /// `llvm.debugtrap`, after which the wave goes on.
    DebugTrap,
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Sync> {
    use Family::*;
    let is_for_workgroup = || inst.operands().first()?.imm().filter(|&id| id as i16 == WORKGROUP_BARRIER);
    let caches = Cache::reached_by(inst.opcode(), inst.field(Role::Cpol), inst.isa().behaviour());
    Some(match inst.opcode().family() {
        S_BARRIER => Sync::Barrier,
        S_BARRIER_SIGNAL_IMM => is_for_workgroup().map(|_| Sync::Signal { is_first: Place::NOWHERE })?,
        S_BARRIER_SIGNAL_ISFIRST_IMM => {
            is_for_workgroup().map(|_| Sync::Signal { is_first: operands.scc_result(inst) })?
        }
        S_BARRIER_WAIT => is_for_workgroup().map(|_| Sync::Wait)?,
        WAVE_BARRIER => Sync::WaveBarrier,
        // A function may have a `G_FENCE` and no typed register to show that it is generic.
        ATOMIC_FENCE | G_FENCE => Sync::fence(operands, inst)?,
        BUFFER_GL0_INV | BUFFER_GL1_INV | BUFFER_WBINVL1 | BUFFER_WBINVL1_VOL | BUFFER_INVL2 | BUFFER_INV
        | GLOBAL_INV => Sync::Caches { written_back: &[], invalidated: caches },
        BUFFER_WBL2 | GLOBAL_WB => Sync::Caches { written_back: caches, invalidated: &[] },
        GLOBAL_WBINV => Sync::Caches { written_back: caches, invalidated: caches },
        S_TRAP => Sync::DebugTrap,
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
    let narrowest = narrowest.filter(|_| scope != Fence::SINGLE_THREAD);
    let is_cu_mode = operands.declaration.attribute("target-features").is_some_and(|list| list.contains("+cumode"));
    let target = Target { cu_mode: is_cu_mode || inst.func.target.cu_mode, ..inst.func.target };
    Some(Fence::new(ordering, scope, narrowest.unwrap_or_default(), target))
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
        let (state, active, is_split) =
            (group.state, context.active, group.program.interface.isa.behaviour().has_split_barriers);
        let mut record = |event: EventKind| active.iter().try_for_each(|thread| context.record(thread, event.clone()));
        match self {
            Self::WaveBarrier => {}
            Self::Barrier | Self::Signal { .. } | Self::Wait if is_alone => {}
            Self::Barrier if is_split => {
                [EventKind::Barrier, EventKind::BarrierWait].into_iter().try_for_each(record)?
            }
            Self::Barrier | Self::Signal { .. } => record(EventKind::Barrier)?,
            Self::Wait => record(EventKind::BarrierWait)?,
            Self::Fence(fence) => record(EventKind::Fence(if is_alone { fence.for_one_wave() } else { fence }))?,
            Self::DebugTrap => record(EventKind::Opaque(0, Box::default()))?,
            Self::Caches { written_back, invalidated } => {
                written_back.iter().try_for_each(|&cache| record(EventKind::WriteBack(cache)))?;
                invalidated.iter().try_for_each(|&cache| record(EventKind::Invalidate(cache)))?;
            }
        }
        if let Self::Signal { is_first } = self {
            let wave = &mut *context.wave;
            wave.set(is_first, Word::from(is_first_to_signal(state, wave.size, wave.first_thread)));
        }
        Ok(if matches!(self, Self::Barrier | Self::Wait) { Next::Wait } else { Next::Continue })
    }
}
