//! Finds the operations for a generic instruction, by its kind.

use super::builder::{Builder, copy};
use super::{arithmetic, intrinsics, memory};
use crate::interp::machine::generic_values::{Typed, constant_value, selected_opcode};
use crate::interp::machine::operands::Operands;
use crate::interp::machine::ops::{Condition, Control, Op, Return, ReturnKind, Sync, Transfer, TrapWhen};
use crate::interp::machine::place::Source;
use crate::ir::{Block, InstRef};
use crate::semantics::{BitVector, Word};
use crate::target::{Family, Flags, op};

/// The operations in order. `None` if the instruction decodes as it would in selected code.
pub(in crate::interp::machine) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Vec<Op>> {
    operands.generic.as_ref()?;
    let has_type = || inst.regs().any(|(_, operand)| inst.func.low_level_type(operand.reg).is_some());
    let is_generic =
        inst.is(Flags::GLOBAL_ISEL) && !inst.is(Flags::CALL | Flags::RETURN) || inst.opcode() == op::COPY && has_type();
    is_generic.then(|| {
        let name = inst.intrinsic().unwrap_or(inst.opcode_name());
        operations(operands, inst).unwrap_or_else(|| vec![Op::Unsupported(format!("mirlane cannot execute {name}"))])
    })
}

fn operations(operands: &mut Operands, inst: InstRef) -> Option<Vec<Op>> {
    use Family::*;
    let op = match inst.opcode().family() {
        _ if inst.intrinsic().is_some() => return intrinsics::decode(operands, inst),
        G_PREFETCH => return Some(Vec::new()),
        // Selection makes a copy of `G_FREEZE`, so the bits that were undefined stay so here as well.
        COPY | G_FREEZE | G_CONSTANT_FOLD_BARRIER | G_ASSERT_ALIGN => {
            copy(operands.typed(inst, 0)?, operands.typed(inst, 1)?)?
        }
        G_IMPLICIT_DEF => Op::Transfer(Transfer::copy(operands.place_at(inst, 0)?, Source::UNDEFINED)),
        G_CONSTANT | G_FCONSTANT => constant(operands.typed(inst, 0)?, inst)?,
        G_FRAME_INDEX => Op::Transfer(Transfer::copy(operands.place_at(inst, 0)?, operands.source_at(inst, 1)?)),
        G_GLOBAL_VALUE => {
            let (address, _) = operands.symbol_address(*inst.operands().get(1)?)?;
            Op::Transfer(Transfer::copy(operands.place_at(inst, 0)?, Source::Constant(Word::defined(address))))
        }
        G_FENCE => Op::Sync(Sync::fence(operands, inst)?),
        G_TRAP | G_UBSANTRAP if operands.has_trap_handler => Op::Control(Control::Trap(TrapWhen::AnyActive)),
        G_TRAP | G_UBSANTRAP => Op::Return(Return { kind: ReturnKind::EndOfWaveIfActive, ..Return::END_OF_WAVE }),
        G_DEBUGTRAP if operands.has_trap_handler => Op::Sync(Sync::DebugTrap),
        G_DEBUGTRAP => return Some(Vec::new()),
        _ if inst.is(Flags::LOADS | Flags::STORES) => return memory::decode(operands, inst),
        _ if let Some(transfer) = whole_lanes(operands, inst) => Op::Transfer(transfer),
        _ => arithmetic::decode(operands, inst)?,
    };
    Some(vec![op])
}

/// An instruction that only moves whole lanes. As a transfer, it lets the validator follow an input to its uses.
fn whole_lanes(operands: &Operands, inst: InstRef) -> Option<Transfer> {
    use Family::*;
    let family = inst.opcode().family();
    let resizes = matches!(family, G_TRUNC | G_ANYEXT);
    let regroups = matches!(family, G_MERGE_VALUES | G_UNMERGE_VALUES | G_BUILD_VECTOR | G_CONCAT_VECTORS);
    (resizes || regroups || matches!(family, G_BITCAST | G_INTTOPTR | G_PTRTOINT)).then_some(())?;
    let (mut results, mut inputs) = (Vec::new(), Vec::new());
    for index in 0..inst.explicit_operands().len() {
        let Typed { source, ty, .. } = operands.typed(inst, index)?;
        (ty.bits().is_multiple_of(16) && (ty.count == 1 || !resizes)).then_some(())?;
        match index < inst.explicit_result_count() {
            true => results.extend(operands.place_at(inst, index)?.slice(0, ty.bits() / 16).each_lane()),
            false => inputs.extend((0..ty.bits() / 16).map(|lane| source.slice(lane, 1))),
        }
    }
    (resizes || results.len() == inputs.len()).then_some(())?;
    inputs.resize(results.len(), Source::UNDEFINED);
    Some(Transfer::new(results.into_iter().zip(inputs)))
}

fn constant(result: Typed, inst: InstRef) -> Option<Op> {
    let value = constant_value(inst)?;
    if let (Source::Register(place), Ok(bits), ..=64) = (result.source, u64::try_from(&value), result.ty.bits()) {
        let word = if result.is_mask { Word::defined(bits).sign_extended(1) } else { Word::defined(bits) };
        return Some(Op::Transfer(Transfer::copy(place, Source::Constant(word))));
    }
    let mut builder = Builder::default();
    let node = builder.constant(result.ty.bits(), value);
    builder.write(result, node)?;
    Some(builder.finish())
}

/// When `G_BR` or `G_BRCOND` branches, and where to.
pub(in crate::interp::machine) fn branch(operands: &mut Operands, inst: InstRef) -> Option<(Condition, Option<Block>)> {
    let condition = match inst.opcode() {
        op::G_BR => Condition::Always,
        op::G_BRCOND => match (needs_active_threads(operands, inst), operands.typed(inst, 0)?) {
            (Some(wanted), _) => Condition::Any(operands.exec().into(), wanted),
            (None, Typed { source, is_mask: true, .. }) => Condition::ActiveThreads(source),
            (None, Typed { source, .. }) => Condition::Scc(source, true),
        },
        _ => return None,
    };
    Some((condition, inst.branch_target()))
}

/// For a branch on `llvm.amdgcn.if`, `else` or `loop`, whether it is taken if that leaves any thread active.
fn needs_active_threads(operands: &Operands, branch: InstRef) -> Option<bool> {
    let values = operands.generic.as_ref()?;
    let def = values.definition(branch, 0)?;
    let is_negated = def.opcode() == op::G_XOR && values.constant(def, 2) == Some(1);
    let def = if is_negated { values.definition(def, 1)? } else { def };
    match selected_opcode(def) {
        op::SI_IF | op::SI_ELSE => Some(!is_negated),
        op::SI_LOOP => Some(is_negated),
        _ => None,
    }
}
