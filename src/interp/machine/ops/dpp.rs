//! Data-parallel primitives: an ALU operation takes its first source from another thread of its wave.

use crate::interp::ThreadMask;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::Source;
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::routing::{DppRouting, Route};
use crate::ir::InstRef;
use crate::semantics::Word;
use crate::target::{Role, modifier};

pub(super) struct Dpp {
    routing: DppRouting,
    pub old: Source,
}

impl Dpp {
    /// `None` for a control that the chip lacks.
    pub fn decode(operands: &mut Operands, inst: InstRef) -> Option<Self> {
        if let Some(selectors) = inst.get(Role::Dpp8).and_then(|selectors| selectors.imm()) {
            let reads_inactive = inst.field(Role::FetchInactive) == modifier::DPP8_FETCHES_INACTIVE;
            return Some(Self { routing: DppRouting::of_eight(selectors, reads_inactive), old: Source::UNDEFINED });
        }
        let (control, zero_fills) = (inst.get(Role::DppCtrl)?.imm()?, inst.field(Role::BoundCtrl) != 0);
        let routing =
            DppRouting::new(control, [Role::RowMask, Role::BankMask].map(|it| inst.field(it)), zero_fills, inst.isa())?;
        let tied = (0..inst.operands().len()).find(|&index| inst.tied_def(index) == Some(0));
        let old = inst.desc().index_of(Role::Old).or(tied);
        Some(Self { routing, old: old.map_or(Some(Source::UNDEFINED), |index| operands.source_at(inst, index))? })
    }

    /// Whether `thread` writes a result. Otherwise it keeps its old value.
    pub fn writes(&self, thread: usize, active: ThreadMask) -> bool {
        self.routing.route(thread, active) != Route::Keep
    }

    /// The active threads that write a result.
    pub fn routed(&self, active: ThreadMask) -> ThreadMask {
        ThreadMask(active.ballot(|thread| self.writes(thread, active).into()).bits)
    }

    /// What `thread` gets for `source`.
    pub fn read(&self, wave: &Wavefront, source: Source, thread: usize, active: ThreadMask) -> Word {
        match self.routing.route(thread, active) {
            Route::From(other) => wave.read(source, other),
            Route::Zero | Route::Keep => Word::ZERO,
        }
    }
}
