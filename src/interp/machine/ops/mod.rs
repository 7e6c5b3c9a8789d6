//! The operations. Each file decodes one kind of instruction and executes it.

mod call;
mod classify;
mod compute;
mod control;
mod cross_thread;
mod dpp;
mod exit;
mod expression;
mod graphics;
mod indirect;
mod kill;
mod lost;
mod memory;
mod mode;
mod mqsad;
mod opaque;
mod selected;
mod stack;
mod sync;
mod transfer;
mod tuple;

use call::Call;
use classify::{has_no_effect, missing_register, unsupported_message};
pub(super) use classify::{is_whole_wave, writes_exec};
use compute::AluScratch;
pub(super) use compute::{Compute, FlagForm};
pub(super) use control::{Condition, Control, TrapWhen};
pub(super) use cross_thread::{CrossThread, Kind as CrossThreadKind};
pub(super) use exit::{Kind as ReturnKind, Return, return_to_epilogue};
use expression::ExpressionScratch;
pub(super) use expression::{Application, Expression, Step};
use indirect::Indirect;
use kill::Kill;
pub(super) use lost::{LostLanes, lost_lanes};
use memory::MemoryScratch;
pub(super) use memory::{AddressForm, MemoryOp};
pub(super) use mode::{Direction as ModeDirection, ModeOp};
use mqsad::Mqsad;
use opaque::Opaque;
pub(super) use sync::Sync;
use transfer::Move;
pub(super) use transfer::{Conversion, Form as ConversionForm, Transfer, lane_moves};
pub(super) use tuple::Tuple;

use super::context::{Context, Next};
use super::operands::Operands;
use super::place::Place;
use crate::interp::Cause;
use crate::interp::outcome::Stop;
use crate::ir::InstRef;
use crate::semantics::{Transposition, TupleOp};
use crate::target::Flags;

pub(super) enum Op {
    Transfer(Transfer),
    Conversion(Conversion),
    Compute(Box<Compute>),
    Dual(Box<[Compute; 2]>),
    Expression(Box<Expression>),
    Tuple(Box<Tuple>),
    Mqsad(Box<Mqsad>),
    Memory(Box<MemoryOp>),
    CrossThread(Box<CrossThread>),
    Indirect(Box<Indirect>),
    Control(Control),
    Kill(Box<Kill>),
    Mode(ModeOp),
    Call(Box<Call>),
    Return(Return),
    Opaque(Box<Opaque>),
    Sync(Sync),
    Unsupported(String),
}

/// Buffers that every step reuses, so that none has to allocate or clear its own.
pub(super) struct Scratch {
    alu: AluScratch,
    expression: ExpressionScratch,
    memory: MemoryScratch,
}

impl Scratch {
    pub fn new() -> Self {
        Self { alu: AluScratch::new(), expression: ExpressionScratch::new(), memory: MemoryScratch::new() }
    }
}

impl From<Move> for Op {
    fn from(kind: Move) -> Self {
        match kind {
            Move::Lanes(transfer) => Self::Transfer(transfer),
            Move::Converting(conversion) => Self::Conversion(conversion),
        }
    }
}

impl Op {
    /// `None` for an instruction that changes nothing that we model.
    pub fn decode(operands: &mut Operands, inst: InstRef) -> Option<Self> {
        if let Some(reg) = missing_register(inst).filter(|_| !inst.is_debug()) {
            return Some(Self::Unsupported(format!("mirlane cannot execute code that uses `{reg}`")));
        }
        if let Some(problem) = indirect::follow_index_mode(operands, inst) {
            return Some(Self::Unsupported(format!("{} {problem}", unsupported_message(inst))));
        }
        let decoders: [fn(&mut Operands, InstRef) -> Option<Self>; _] = [
            |operands, inst| transfer::decode(operands, inst).map(Self::from),
            |operands, inst| Compute::decode_pair(operands, inst).map(Box::new).map(Self::Dual),
            |operands, inst| Compute::decode(operands, inst).map(Box::new).map(Self::Compute),
            |operands, inst| tuple::decode(operands, inst).map(Box::new).map(Self::Tuple),
            |operands, inst| mqsad::decode(operands, inst).map(Box::new).map(Self::Mqsad),
            |operands, inst| memory::decode(operands, inst).map(Box::new).map(Self::Memory),
            |operands, inst| control::decode(operands, inst).map(Self::Control),
            |operands, inst| kill::decode(operands, inst).map(Box::new).map(Self::Kill),
            |operands, inst| cross_thread::decode(operands, inst).map(Box::new).map(Self::CrossThread),
            |operands, inst| indirect::decode(operands, inst).map(Box::new).map(Self::Indirect),
            |operands, inst| mode::decode(operands, inst).map(Self::Mode),
            |operands, inst| call::decode(operands, inst).map(Box::new).map(Self::Call),
            |operands, inst| exit::decode(operands, inst).map(Self::Return),
            |operands, inst| sync::decode(operands, inst).map(Self::Sync),
        ];
        if let Some(op) = decoders.into_iter().find_map(|decode| decode(operands, inst)) {
            return Some(op);
        }
        let unsupported = || Self::Unsupported(unsupported_message(inst));
        (!has_no_effect(inst))
            .then(|| opaque::decode(operands, inst).map(Box::new).map_or_else(unsupported, Self::Opaque))
    }

    /// The two operations of a load that passes its data on, to LDS or to other threads. `None` for anything else.
    pub fn decode_compound(operands: &mut Operands, inst: InstRef) -> Option<Vec<Self>> {
        let Some(transposition) = Transposition::of_opcode(inst.opcode().family(), inst.func.target.wave) else {
            return Some(memory::decode_load_to_lds(operands, inst)?.map(Box::new).map(Self::Memory).into());
        };
        let loaded = operands.temporary(transposition.bytes / 2, true);
        let load = memory::decode_transposing_load(operands, inst, transposition, loaded)?;
        Some(Self::transposing(load, transposition, loaded, operands.place_at(inst, 0)?))
    }

    /// `load` writes `loaded`, which is then transposed into `result`.
    pub fn transposing(load: MemoryOp, transposition: Transposition, loaded: Place, result: Place) -> Vec<Self> {
        let transpose = Tuple::new(TupleOp::Transposition(transposition), vec![loaded.into()], vec![result]);
        vec![Self::Memory(Box::new(load.in_first_threads(transposition.loaders))), Self::Tuple(Box::new(transpose))]
    }

    /// Most steps are simple VALU work, so that is tried first.
    #[inline(always)]
    pub fn execute(&self, context: &mut Context, scratch: &mut Scratch) -> Result<Next, Stop> {
        if let Self::Compute(compute) = self
            && compute.execute_simple(context.wave, context.active, &mut scratch.alu).is_some()
        {
            return Ok(Next::Continue);
        }
        self.execute_any(context, scratch)
    }

    #[inline(never)]
    fn execute_any(&self, context: &mut Context, scratch: &mut Scratch) -> Result<Next, Stop> {
        let (wave, active) = (&mut *context.wave, context.active);
        match self {
            Self::Transfer(transfer) => transfer.execute(&mut wave.registers, active),
            Self::Conversion(conversion) => conversion.execute(wave, active),
            Self::Compute(compute) => {
                let (flags, has_tie) = compute.execute(wave, active, &mut scratch.alu);
                if compute.is_comparison() {
                    context.note_decision(flags, has_tie);
                }
            }
            Self::Dual(halves) => Compute::execute_pair(halves, wave, active, &mut scratch.alu),
            Self::Expression(expression) => expression.execute(context, &mut scratch.expression)?,
            Self::Mqsad(sums) => sums.execute(wave, active),
            Self::Tuple(tuple) => tuple.execute(wave, active),
            Self::Memory(access) => return access.execute(context, &mut scratch.memory),
            Self::CrossThread(exchange) => exchange.execute(wave, active),
            Self::Indirect(indirect) => indirect.execute(wave, active)?,
            Self::Control(control) => return control.execute(wave),
            Self::Kill(kill) => {
                if kill.execute(wave)? {
                    Return::END_OF_WAVE.execute(context)?;
                }
            }
            Self::Mode(mode) => mode.execute(wave)?,
            Self::Call(call) => call.execute(context)?,
            Self::Return(exit) => exit.execute(context)?,
            Self::Opaque(opaque) => opaque.execute(context)?,
            Self::Sync(sync) => return sync.execute(context),
            Self::Unsupported(message) => return Err(Stop::new(Cause::Unsupported, message)),
        }
        Ok(Next::Continue)
    }

    /// Whether this may write EXEC although its instruction does not list it.
    pub fn writes_exec(&self) -> bool {
        matches!(self, Self::Control(control) if !matches!(control, Control::Branch { .. }))
            || matches!(self, Self::Kill(_))
    }

    /// Whether this operation computes a value for `lane`, which is part of one of the opcode's implicit defs.
    pub fn gives_value_to(&self, lane: Place) -> bool {
        match self {
            Self::Compute(compute) => compute.writes(lane),
            Self::Transfer(transfer) => transfer.moves().any(|(to, _)| to.overlaps(lane)),
            Self::Control(Control::SetExec { scc, .. }) => scc.overlaps(lane),
            Self::Opaque(opaque) => opaque.writes(lane),
            Self::Sync(Sync::Signal { is_first: Some(is_first) }) => is_first.overlaps(lane),
            _ => false,
        }
    }

    pub fn computations(&self) -> &[Compute] {
        match self {
            Self::Compute(compute) => std::slice::from_ref(compute),
            Self::Dual(halves) => &halves[..],
            _ => &[],
        }
    }

    pub fn expression(&self) -> Option<&Expression> {
        if let Self::Expression(expression) = self { Some(expression) } else { None }
    }

    /// Whether this is the work of a generic instruction that does nothing while no thread is active.
    pub fn is_generic_vector_work(&self, inst: InstRef) -> bool {
        match self {
            Self::Expression(expression) => !expression.is_scalar() && inst.is(Flags::GLOBAL_ISEL),
            Self::Memory(access) => !access.is_scalar && inst.is(Flags::GLOBAL_ISEL),
            _ => false,
        }
    }

    pub fn has_per_thread_scc(&self) -> bool {
        matches!(self, Self::Compute(compute) if compute.has_per_thread_flag())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::interp::Program;
    use crate::ir::{NewInst, Operand};
    use crate::syntax::parse_function;
    use crate::target::{InstDesc, Isa, OperandType, Wave, class};
    use crate::target::{Role, op};

    /// Lists the ALU opcodes and `SI_` pseudos that the interpreter cannot execute. It decodes each with fresh
    /// registers, except those that need a label or a symbol. `S_SETREG` and `S_GETREG` are given `MODE`.
    #[test]
    fn the_opcodes_without_a_meaning_are_known() {
        let elsewhere = Flags::SDWA | Flags::DPP | Flags::SPILL | Flags::CALL | Flags::BRANCH;
        let is_wanted = |desc: &&InstDesc| {
            let opcode = desc.opcode;
            // LLVM does not mark all the encodings of other chips, but they lack a mnemonic here.
            let is_encoding = desc.is(Flags::VOP1 | Flags::VOP2 | Flags::VOPC | Flags::VOP3 | Flags::SOPP);
            (desc.is(Flags::SALU | Flags::VALU) || opcode.name().starts_with("SI_"))
                && (desc.is_real() || !is_encoding || opcode.name().contains("PSEUDO"))
                && !opcode.name().contains("GPR_IDX")
                && !opcode.name().contains("_w64")
                && !matches!(opcode, op::SI_IF | op::SI_ELSE | op::SI_PC_ADD_REL_OFFSET)
                && !desc.is(elsewhere | Flags::VMEM | Flags::DS | Flags::SMEM)
                && desc.is_available()
                && desc.indexing().is_none()
        };
        let mut func = parse_function("bb.0:");
        for desc in Isa::DEFAULT.descs().filter(is_wanted) {
            let operands = desc.operands().iter().map(|spec| match spec.class(Wave::W32) {
                None if spec.ty != OperandType::Any => Operand::from(i64::from(spec.role == Role::Simm16)),
                class => func.new_vreg(class.unwrap_or(class::VGPR_32)).into(),
            });
            let new = NewInst::listing(Isa::DEFAULT, desc.opcode, operands);
            let (inst, block) = (func.add_inst(&new), func.new_block());
            func.blocks[block].insts.push(inst);
            func.layout.push(block);
        }
        let program = Program::decode((&func).into()).unwrap();
        let steps = program.codes[0].steps.iter().filter(|step| matches!(step.op, Op::Opaque(_) | Op::Unsupported(_)));
        let families = steps.map(|step| format!("{:?}", func.inst(step.inst.unwrap()).opcode().family()));
        insta::assert_snapshot!(Vec::from_iter(BTreeSet::from_iter(families)).join("\n"));
    }
}
