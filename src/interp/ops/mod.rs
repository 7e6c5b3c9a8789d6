//! The operations. Each file decodes one kind of instruction and executes it.

mod call;
mod compute;
mod control;
mod cross_thread;
mod dpp;
mod exit;
mod graphics;
mod indirect;
mod kill;
mod lost;
mod matrix;
mod memory;
mod mode;
mod mqsad;
mod opaque;
mod stack;
mod sync;
mod transfer;

use call::Call;
use compute::AluScratch;
pub(super) use compute::Compute;
pub(super) use control::{Condition, Control, TrapWhen};
use cross_thread::CrossThread;
use exit::Return;
pub(super) use exit::return_to_epilogue;
use indirect::Indirect;
use kill::Kill;
pub(super) use lost::{LostLanes, lost_lanes};
use matrix::Wmma;
use memory::{MemoryOp, MemoryScratch};
use mode::ModeOp;
use mqsad::Mqsad;
use opaque::Opaque;
pub(crate) use opaque::only_sends;
pub(super) use sync::Sync;
use transfer::Conversion;
pub(super) use transfer::{Transfer, lane_moves};

use super::Cause;
use super::operands::Operands;
use super::outcome::Stop;
use super::place::Place;
use super::workgroup::Context;
use crate::ir::{Block, InstRef};
use crate::target::{Family, Flags, PhysReg, Role, op};

pub(super) enum Op {
    Transfer(Transfer),
    Conversion(Conversion),
    Compute(Box<Compute>),
    Dual(Box<[Compute; 2]>),
    Wmma(Box<Wmma>),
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

/// Room for the values of one step, so that no step has to make or clear its own.
pub(super) struct Scratch {
    alu: AluScratch,
    memory: MemoryScratch,
}

impl Scratch {
    pub fn new() -> Self {
        Self { alu: AluScratch::new(), memory: MemoryScratch::new() }
    }
}

/// Where a wave goes after a step.
pub(super) enum Next {
    Continue,
    Jump(Block),
    /// On, after a read that may be waiting for another wave.
    Polled,
    /// On, once all the other waves wait as well.
    Wait,
}

impl Op {
    /// `None` for an instruction that changes nothing that we model.
    pub fn decode(operands: &mut Operands, inst: InstRef) -> Option<Self> {
        let decoders: [fn(&mut Operands, InstRef) -> Option<Self>; _] = [
            transfer::decode,
            compute::decode,
            matrix::decode,
            mqsad::decode,
            memory::decode,
            control::decode,
            kill::decode,
            cross_thread::decode,
            indirect::decode,
            mode::decode,
            call::decode,
            exit::decode,
            sync::decode,
        ];
        if let Some(op) = decoders.into_iter().find_map(|decode| decode(operands, inst)) {
            return Some(op);
        }
        let unsupported = || Self::Unsupported(unsupported_message(inst));
        (!has_no_effect(inst)).then(|| opaque::decode(operands, inst).unwrap_or_else(unsupported))
    }

    #[inline]
    pub fn execute(&self, context: &mut Context, scratch: &mut Scratch) -> Result<Next, Stop> {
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
            Self::Mqsad(sums) => sums.execute(wave, active),
            Self::Wmma(product) => product.execute(wave, active),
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

    /// Whether this works out what `lane` is to hold, where that is one of the opcode's implicit results.
    fn gives_value_to(&self, lane: Place) -> bool {
        match self {
            Self::Compute(compute) => compute.writes(lane),
            Self::Transfer(transfer) => transfer.moves().any(|(to, _)| to.overlaps(lane)),
            Self::Control(Control::SetExec { scc, .. }) => scc.overlaps(lane),
            Self::Opaque(opaque) => opaque.writes(lane),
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

    pub fn has_per_thread_scc(&self) -> bool {
        matches!(self, Self::Compute(compute) if compute.has_per_thread_flag())
    }
}

pub(super) fn writes_exec(inst: InstRef) -> bool {
    inst.writes_phys(PhysReg::EXEC) || inst.desc().implicit_defs().contains(&PhysReg::EXEC)
}

/// Whether the instruction ignores EXEC, although it writes a VGPR.
pub(super) fn is_whole_wave(inst: InstRef) -> bool {
    matches!(inst.opcode(), op::WWM_COPY | op::SI_SPILL_WWM_V32_SAVE | op::SI_SPILL_WWM_V32_RESTORE)
}

fn unsupported_message(inst: InstRef) -> String {
    let what = if inst.is_inline_asm() { "inline assembly" } else { inst.opcode_name() };
    format!("mirlane cannot execute {what}")
}

/// Waits, hints and cache control. Instructions run in order here, on one memory.
fn has_no_effect(inst: InstRef) -> bool {
    use Family::*;
    const RELEASE_VGPRS: i64 = 3;
    match inst.opcode().family() {
        S_SENDMSG => inst.field(Role::Simm16) == RELEASE_VGPRS,
        S_NOP | V_NOP | V_PIPEFLUSH | DS_NOP | S_CLAUSE | S_DELAY_ALU | S_SLEEP | S_WAKEUP | S_SETPRIO
        | S_INST_PREFETCH => true,
        S_WAITCNT | S_WAITCNT_DEPCTR | S_WAITCNT_EXPCNT | S_WAITCNT_LGKMCNT | S_WAITCNT_VMCNT | S_WAITCNT_VSCNT => true,
        S_WAIT_LOADCNT | S_WAIT_STORECNT | S_WAIT_DSCNT | S_WAIT_KMCNT | S_WAIT_IDLE | S_WAIT_EVENT => true,
        S_DCACHE_INV | S_GL1_INV | S_ICACHE_INV => true,
        S_INCPERFLEVEL | S_DECPERFLEVEL | S_TTRACEDATA | S_TTRACEDATA_IMM | S_VERSION => true,
        BUNDLE | ADJCALLSTACKUP | ADJCALLSTACKDOWN | ANNOTATION_LABEL | RELOC_NONE => true,
        _ => inst.is(Flags::META) || transfer::is_empty_asm(inst),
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

    /// Each ALU opcode and each pseudo-opcode of selection is tried with fresh registers, except those that need a label
    /// or a symbol. `S_SETREG` and `S_GETREG` are given `MODE`.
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
