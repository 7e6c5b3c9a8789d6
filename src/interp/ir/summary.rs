//! Works out the [`Summary`] of a decoded program.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::code::Code;
use super::feasibility::Prover;
use super::linked::{Initial, Linked};
use super::ops::{AccessKind, Control, Op, Pointer, Shuffle, Update};
use super::registers::{Column, Columns};
use crate::entity::Id;
use crate::interp::{MemorySemantics, Recording, Summary};
use crate::ir::InstFlags;
use crate::semantics::{Format, generic};
use crate::source::Kind;
use crate::target::{Action, Wave};

pub(super) fn summarize(linked: &Linked, codes: &[Code]) -> Summary {
    let ops = || codes.iter().flat_map(|code| &code.steps).map(|step| &step.op);
    let unsupported = |code: &Code| {
        code.steps.iter().find(|step| matches!(step.op, Op::Unsupported(_)))?;
        let viable = viable_blocks(linked, code);
        code.steps.iter().filter(|step| code.extents.len() == 0 || viable.contains(step.block.index())).find_map(
            |step| {
                let Op::Unsupported(message) = &step.op else { return None };
                Some(linked.routines[code.routine].listing.site(step.inst).diagnostic(Kind::Unsupported, message))
            },
        )
    };
    let poison = poison_columns(linked, ops());
    Summary {
        steps: ops().map(|op| op.size() as u64).sum(),
        has_loop: ops().any(|op| is_back_edge(op) || matches!(op, Op::Bulk(_))),
        has_barrier: ops().any(|op| matches!(op, Op::Sync(sync) if sync.waits())),
        has_stack_objects: linked.has_allocas || linked.lds_variables.iter().any(|variable| variable.address.is_none()),
        may_have_effect: ops().any(|op| may_have_effect(op, linked, &poison)),
        is_ir: true,
        is_legalized: false,
        recording: ops().map(|op| recording(op, linked)).fold(Recording::Effects, Ord::max),
        flags: ops().map(flags).collect(),
        perturbs_doubles: ops().any(|op| !flags(op).is_empty()) && ops().any(computes_doubles),
        fused_multiply_adds: ops().filter(|op| matches!(op, Op::Compute(it) if it.operation.is_fused())).count(),
        matrix_products: ops().filter(|op| matches!(op, Op::Tuple(it) if it.op.is_matrix_product())).count() as u64,
        viable_blocks: viable_blocks(linked, &codes[0]),
        work: codes[0].work.clone(),
        unsupported: codes.iter().find_map(unsupported),
    }
}

/// The numbers that the code computes with.
pub(super) fn constants(linked: &Linked) -> Vec<u64> {
    let number = |initial: &Initial| if let Initial::Constant(element) = initial { element.value() } else { None };
    linked.initial.values().filter_map(number).collect()
}

fn flags(op: &Op) -> InstFlags {
    match op {
        Op::Compute(compute) => compute.operation.flags(),
        Op::Memory(access) if let AccessKind::Atomic(Update::Float(operation, ..), _) = &access.kind => {
            operation.flags()
        }
        _ => InstFlags::empty(),
    }
}

fn computes_doubles(op: &Op) -> bool {
    match op {
        Op::Compute(compute) => compute.format == Some(Format::F64),
        Op::Memory(access) => matches!(access.kind, AccessKind::Atomic(Update::Float(_, 64, _), _)),
        _ => false,
    }
}

/// Plain accesses need recording only where something orders them, or where they have a cache policy to keep.
fn recording(op: &Op, linked: &Linked) -> Recording {
    match op {
        Op::Memory(access) if access.semantics.is_ordered() => Recording::AllAccesses,
        Op::Memory(access) if access.semantics.intersects(MemorySemantics::CACHE_POLICY) => Recording::GlobalAccesses,
        Op::Sync(sync) => sync.recording(linked.interface.is_entry()),
        Op::Call(call) if call.external.is_ok() => Recording::AllAccesses,
        _ => Recording::Effects,
    }
}

/// The columns that hold no value on any input, such as those that are computed from the constant `poison`.
fn poison_columns<'o>(linked: &Linked, ops: impl Iterator<Item = &'o Op>) -> FxHashSet<Column> {
    let constants = linked.initial.iter().filter(|(_, it)| matches!(it, Initial::Constant(it) if it.is_poison()));
    let mut poison = FxHashSet::from_iter(constants.map(|(&column, _)| column));
    for op in ops {
        let is_poison = |value: &Columns| value.iter().all(|column| poison.contains(&column));
        let result = match op {
            Op::Compute(it) if matches!(it.op, generic::Op::Select | generic::Op::Freeze) => continue,
            Op::Compute(it) if it.arguments.iter().any(is_poison) => it.result,
            Op::CrossThread(it) if matches!(it.kind, Shuffle::Reduce(_)) && is_poison(&it.value) => it.result,
            // In wave32 there is no other half to read.
            Op::CrossThread(it) if matches!(it.kind, Shuffle::SwapHalves) && linked.interface.wave == Wave::W32 => {
                it.result
            }
            _ => continue,
        };
        poison.extend(result.iter());
    }
    poison
}

fn may_have_effect(op: &Op, linked: &Linked, poison: &FxHashSet<Column>) -> bool {
    // A kernel's LDS variables end with it.
    let has_own_lds = linked.interface.is_entry() && !linked.lds_variables.is_empty();
    let lasts = |pointer| !matches!((pointer, has_own_lds), (Pointer::Private(_), _) | (Pointer::Local(_), true));
    match op {
        Op::Memory(access) if access.action() == Action::Load || !lasts(access.pointer) => false,
        Op::Memory(access) => access.pieces.iter().any(|piece| !poison.contains(&piece.column)),
        Op::Bulk(bulk) => lasts(bulk.destination),
        Op::Exit(exit) => !exit.results.is_empty(),
        _ => false,
    }
}

fn is_back_edge(op: &Op) -> bool {
    matches!(op, Op::Control(Control::Branch(_, edge) | Control::Jump(edge)) if edge.after.is_some())
}

/// The blocks that a run can reach without passing a trap or a branch that is never taken, except those that lead only
/// to undefined behaviour.
fn viable_blocks(linked: &Linked, code: &Code) -> FixedBitSet {
    const MAX_CONDITIONS: usize = 4;
    let count = code.extents.len();
    let (mut successors, mut predecessors, mut doomed) = (vec![Vec::new(); count], vec![Vec::new(); count], Vec::new());
    let is_undefined =
        |column| matches!(linked.initial.get(&column), Some(Initial::Constant(it)) if it.value().is_none());
    let has_loop = code.steps.iter().any(|step| is_back_edge(&step.op));
    let mut prover = Prover::new(linked, code, has_loop);
    // For each block, conditions that hold on every edge to it so far, the latest first. A later trip of a loop computes
    // them anew, so code with one gets none.
    let mut known: Vec<Option<Vec<(Column, bool)>>> = vec![None; count];
    let steps = Vec::from_iter(code.steps.iter().skip_while(|step| !step.enters_block));
    for steps in steps.chunk_by(|_, next| !next.enters_block) {
        let block = steps[0].block.index();
        let (mut conditions, mut is_new) = (known[block].take().filter(|_| !has_loop).unwrap_or_default(), false);
        for step in steps {
            let (edge, own) = match step.op {
                Op::Control(Control::Branch(condition, edge)) if !is_undefined(condition) => {
                    let own = [&[(condition, true)], &conditions[..]].concat();
                    conditions.insert(0, (condition, false));
                    conditions.truncate(MAX_CONDITIONS);
                    is_new = true;
                    (edge, own)
                }
                Op::Control(Control::Jump(edge)) => (edge, conditions.clone()),
                Op::Control(Control::Unreachable | Control::Branch(..)) => {
                    doomed.push(block);
                    break;
                }
                Op::Control(Control::Trap | Control::EndOfWave) => break,
                Op::Call(ref call) if call.external.as_ref().is_ok_and(|call| call.never_returns) => break,
                _ => continue,
            };
            if is_new && prover.is_impossible(&own) {
                continue;
            }
            let target = edge.target.index();
            known[target].get_or_insert_with(|| own.clone()).retain(|condition| own.contains(condition));
            successors[block].push(target);
            predecessors[target].push(block);
        }
    }
    let mut viable = FixedBitSet::with_capacity(count);
    let mut pending = Vec::from_iter((count > 0).then_some(0));
    while let Some(block) = pending.pop() {
        if !viable.put(block) {
            pending.extend(&successors[block]);
        }
    }
    let mut open = Vec::from_iter(successors.iter().map(Vec::len));
    while let Some(block) = doomed.pop() {
        viable.remove(block);
        for &from in &predecessors[block] {
            open[from] -= 1;
            doomed.extend((open[from] == 0).then_some(from));
        }
    }
    viable
}
