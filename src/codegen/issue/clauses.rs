//! Puts `S_CLAUSE` before each run of like loads. No other wave's loads then come between them, so they share more
//! cache lines.
//!
//! Before: all waits are in place. So a load that needs another's result is not next to it.

use smallvec::SmallVec;

use crate::codegen::blocks;
use crate::ir::{Function, InstRef, NewInst};
use crate::target::{Flags, Role, op};

/// The field has room for 63, but GFX11 can hang on a clause of more than this.
const MAX_LENGTH: usize = 32;

/// The kinds of load that cannot share a clause.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LoadKind {
    Scalar,
    /// Global, scratch and buffer loads.
    Vector,
    Flat,
    Sample,
}

impl LoadKind {
    fn of(inst: InstRef) -> Option<Self> {
        if !inst.is(Flags::LOADS) || inst.is(Flags::STORES) || inst.desc().result_count() == 0 {
            None
        } else if inst.is(Flags::SMEM) {
            Some(Self::Scalar)
        } else if inst.is(Flags::GLOBAL | Flags::SCRATCH | Flags::MUBUF | Flags::MTBUF) {
            Some(Self::Vector)
        } else if inst.is(Flags::FLAT) {
            Some(Self::Flat)
        } else {
            inst.desc().has(Role::Ssamp).then_some(Self::Sample)
        }
    }
}

pub(in crate::codegen) fn form(func: &mut Function) {
    for index in 0..func.layout.len() {
        let (block, mut position, mut clauses) = (func.layout[index], 0, SmallVec::<[_; 4]>::new());
        let kind = |&inst: &_| LoadKind::of(func.inst(inst));
        let runs = func.blocks[block].insts.chunk_by(|a, b| kind(a).is_some() && kind(a) == kind(b));
        for clause in runs.flat_map(|run| run.chunks(MAX_LENGTH)) {
            clauses.extend((clause.len() > 1).then_some((position, clause.len() as i64 - 1)));
            position += clause.len();
        }
        let start = |(position, further): (usize, i64)| {
            (position, func.add_inst(&NewInst::listing(func.isa(), op::S_CLAUSE, [further.into()])))
        };
        let added = SmallVec::<[_; 4]>::from_iter(clauses.into_iter().map(start));
        blocks::insert(func, block, &added);
    }
}
