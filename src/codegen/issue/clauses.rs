//! Puts `S_CLAUSE` before each run of like loads. No other wave's loads then come between them, so they share more
//! cache lines.
//!
//! Before: all waits are in place. So a load that needs another's result is not next to it.

use std::ops::Range;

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
        let (block, mut runs) = (func.layout[index], SmallVec::<[(LoadKind, Range<usize>); 4]>::new());
        for (position, inst) in func.block_insts(block).enumerate() {
            let Some(kind) = LoadKind::of(inst) else { continue };
            match runs.last_mut() {
                Some((same, run)) if *same == kind && run.end == position && run.len() < MAX_LENGTH => run.end += 1,
                _ => runs.push((kind, position..position + 1)),
            }
        }
        let mut added = SmallVec::<[_; 4]>::new();
        for (_, run) in runs.iter().filter(|(_, run)| run.len() > 1) {
            let clause = NewInst::listing(func.isa(), op::S_CLAUSE, [(run.len() as i64 - 1).into()]);
            added.push((run.start, func.add_inst(&clause)));
        }
        blocks::insert(func, block, &added);
    }
}
