//! Works out the [`Summary`] of a decoded program.

use fixedbitset::FixedBitSet;

use super::decode::{Code, Step};
use super::generic_values::constant_value;
use super::linked::Linked;
use super::ops::{Condition, Control, Expression, Op, TrapWhen};
use crate::interp::{BlockWork, MemorySemantics, Recording, Summary};
use crate::ir::{Block, Function, Id, InstRef};
use crate::semantics::Format;
use crate::source::{Diagnostic, Kind};
use crate::target::{Flags, OperandType, op};

/// `codes` has one entry for each of the routines of `linked`.
pub(super) fn summarize(linked: &Linked, codes: &[Code]) -> Summary {
    let func = linked.routines[0].func;
    let functions = || linked.routines.iter().map(|routine| routine.func).zip(codes);
    let ops = || codes.iter().flat_map(|code| &code.steps).map(|step| &step.op);
    let alus = || ops().flat_map(Op::computations).map(|compute| compute.alu());
    let expressions = || ops().filter_map(Op::expression);
    let is_early = |inst: InstRef| {
        matches!(inst.opcode(), op::ATOMIC_FENCE | op::G_FENCE)
            || inst.virtual_regs().next().is_some() && !inst.is_debug()
    };
    Summary {
        steps: ops().count() as u64,
        has_loop: codes.iter().any(|code| code.has_loop),
        has_barrier: ops().any(|op| matches!(op, Op::Sync(sync) if sync.waits())),
        has_stack_objects: linked.routines.iter().any(|routine| routine.frame.is_abstract()),
        may_have_effect: functions().any(|(func, code)| code.steps.iter().any(|step| may_have_effect(func, step))),
        is_ir: false,
        is_legalized: !func.all_insts().any(is_early),
        recording: ops().map(|op| recording(op, linked.interface.is_entry())).fold(Recording::Effects, Ord::max),
        flags: alus().map(|alu| alu.flags()).chain(expressions().map(Expression::flags)).collect(),
        perturbs_doubles: expressions().any(|it| it.result_format == Some(Format::F64) && !it.flags().is_empty()),
        matrix_products: ops().filter(|op| matches!(op, Op::Tuple(it) if it.op.is_matrix_product())).count() as u64,
        fused_multiply_adds: alus().filter(|alu| alu.is_fused()).count()
            + expressions().map(Expression::fused_multiply_adds).sum::<usize>(),
        viable_blocks: viable_blocks(func, &codes[0]),
        work: func.layout.iter().filter_map(|&block| work(func, block)).collect(),
        unsupported: functions().find_map(|(func, code)| first_unsupported(func, code)),
    }
}

/// The immediates that are values, and not fields such as offsets or modifiers.
pub(crate) fn constants(func: &Function) -> impl Iterator<Item = u64> {
    func.all_insts().flat_map(|inst| {
        let is_value =
            move |&(index, _): &(usize, _)| inst.spec(index).is_some_and(|spec| spec.ty != OperandType::Field);
        let immediates = inst.operands().iter().enumerate().filter(is_value).filter_map(|(_, operand)| operand.imm());
        immediates.map(|value| value as u64).chain(constant_value(inst).and_then(|value| value.try_into().ok()))
    })
}

/// Plain accesses need recording only where something orders them, or where they have a cache policy to keep.
fn recording(op: &Op, is_entry: bool) -> Recording {
    match op {
        Op::Memory(access) if access.semantics.is_ordered() => Recording::AllAccesses,
        Op::Memory(access) if access.semantics.intersects(MemorySemantics::CACHE_POLICY) => Recording::GlobalAccesses,
        Op::Sync(sync) => sync.recording(is_entry),
        Op::Call(_) => Recording::AllAccesses,
        _ => Recording::Effects,
    }
}

fn may_have_effect(func: &Function, step: &Step) -> bool {
    match &step.op {
        Op::Memory(access) => access.may_outlast(),
        Op::Return(exit) => exit.has_values(),
        // A hand-written test that just stops does not say which values matter, so assume that some do.
        Op::Control(Control::End) => func.block_insts(step.block).all(|inst| !inst.is(Flags::TERMINATOR)),
        Op::Opaque(_) => step.inst.is_some_and(|inst| func.inst(inst).is(Flags::STORES)),
        _ => false,
    }
}

fn work(func: &Function, block: Block) -> Option<BlockWork> {
    let mut spans = func
        .block_insts(block)
        .filter(|inst| !inst.is(Flags::META | Flags::BRANCH) && !inst.is_phi())
        .map(InstRef::span);
    let first = spans.next()?;
    Some(BlockWork { block: block.index(), first, last: spans.next_back().unwrap_or(first) })
}

fn first_unsupported(func: &Function, code: &Code) -> Option<Diagnostic> {
    let viable = viable_blocks(func, code);
    code.steps.iter().find_map(|step| match (&step.op, step.inst) {
        (Op::Unsupported(message), Some(inst)) if viable.contains(step.block.index()) => {
            Some(func.inst(inst).diagnostic(Kind::Unsupported, message.clone()))
        }
        _ => None,
    })
}

fn viable_blocks(func: &Function, code: &Code) -> FixedBitSet {
    let count = func.blocks.len();
    let (mut successors, mut predecessors) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    let mut doomed = Vec::new();
    for steps in code.steps.chunk_by(|one, next| one.block == next.block) {
        let (block, mut has_way_out) = (steps[0].block.index(), false);
        for step in steps {
            match step.op {
                Op::Control(Control::Branch { condition, target }) => {
                    successors[block].push(target.index());
                    predecessors[target.index()].push(block);
                    has_way_out = true;
                    if matches!(condition, Condition::Always) {
                        break;
                    }
                }
                Op::Control(Control::MaskedUnreachable) => doomed.push((block, false)),
                Op::Control(Control::Unreachable) if !has_way_out => doomed.push((block, true)),
                Op::Control(Control::Trap(TrapWhen::Always) | Control::End) => break,
                Op::Return(ref exit) if !exit.is_conditional() => break,
                Op::Call(ref call) if call.is_last() => break,
                Op::Unsupported(_) | Op::Return(_) | Op::Control(Control::Trap(_)) => has_way_out = true,
                _ => {}
            }
        }
    }
    let mut viable = FixedBitSet::with_capacity(count);
    let mut pending = vec![func.layout[0].index()];
    while let Some(block) = pending.pop() {
        if !viable.put(block) {
            pending.extend(&successors[block]);
        }
    }
    let mut open = Vec::from_iter(successors.iter().map(Vec::len));
    while let Some((block, is_dead_end)) = doomed.pop() {
        viable.remove(block);
        for &from in predecessors[block].iter().filter(|_| is_dead_end) {
            open[from] -= 1;
            doomed.extend((open[from] == 0).then_some((from, true)));
        }
    }
    viable
}
