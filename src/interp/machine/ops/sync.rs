//! Barriers, fences and cache control.

use crate::interp::machine::context::{Context, Next};
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::Place;
use crate::interp::outcome::Stop;
use crate::interp::schedule::{self, is_first_to_signal};
use crate::interp::{Cache, Fence, MemorySemantics};
use crate::ir::InstRef;
use crate::llvm_ir::{AtomicOrdering, IrFence};
use crate::semantics::Word;
use crate::target::{Family, Role, Target, WORKGROUP_BARRIER};

pub(in crate::interp::machine) type Sync = schedule::Sync<Place>;

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Sync> {
    use Family::*;
    let is_for_workgroup = || inst.operands().first()?.imm().filter(|&id| id as i16 == WORKGROUP_BARRIER);
    let caches = Cache::reached_by(inst.opcode(), inst.field(Role::Cpol), inst.isa().behaviour());
    Some(match inst.opcode().family() {
        S_BARRIER => Sync::Barrier,
        S_BARRIER_SIGNAL_IMM => is_for_workgroup().map(|_| Sync::Signal { is_first: None })?,
        S_BARRIER_SIGNAL_ISFIRST_IMM => {
            is_for_workgroup().map(|_| Sync::Signal { is_first: Some(operands.scc_result(inst)) })?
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
        let (interface, state) = (&context.group.program.interface, context.group.state);
        for event in self.events(interface, state) {
            context.active.iter().try_for_each(|thread| context.record(thread, event.clone()))?;
        }
        if let Self::Signal { is_first: Some(place) } = self {
            let is_first = is_first_to_signal(state, interface.wave, context.wave.first_thread);
            context.wave.set(place, Word::from(is_first));
        }
        Ok(if self.waits() { Next::Wait } else { Next::Continue })
    }
}
