//! Branches, and the instructions that decide which threads are active.

use crate::interp::machine::context::Next;
use crate::interp::machine::generic_values::selected_opcode;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::wave_modes::WaveMode;
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::outcome::Stop;
use crate::interp::{Cause, ThreadMask};
use crate::ir::{Block, InstRef};
use crate::semantics::{BitVector, Word, low_bits};
use crate::target::{Family, Flags, PhysReg, Role, op};

/// A function of an operand and EXEC.
type Logic = fn(Word, Word) -> Word;

#[derive(Clone, Copy)]
pub(in crate::interp::machine) enum Condition {
    Always,
    /// Whether SCC has this value.
    Scc(Source, bool),
    /// Whether "some bit of this thread mask is set" has this value.
    Any(Source, bool),
    /// Whether the active threads have their bits set in a thread mask. They must agree.
    ActiveThreads(Source),
}

pub(in crate::interp::machine) enum Control {
    Branch {
        condition: Condition,
        target: Block,
    },
    /// `SI_IF`. The result is the threads that wait for the other arm.
    If {
        result: Place,
        condition: Source,
    },
    /// `SI_END_CF`, and the first half of `SI_ELSE`.
    Rejoin {
        saved: Place,
        mask: Source,
    },
    /// The second half of `SI_ELSE`, which switches off the threads that were active `before` the first half.
    Else {
        result: Place,
        before: Place,
    },
    /// `SI_IF_BREAK` adds the threads that now leave a loop to those that are already `gone`.
    Break {
        result: Place,
        condition: Source,
        gone: Source,
    },
    /// `S_AND_SAVEEXEC` and similar instructions. The result is the old EXEC if `saves_old`, and otherwise the new one.
    SetExec {
        result: Place,
        source: Source,
        logic: Logic,
        saves_old: bool,
        /// [`Place::NOWHERE`] for the pseudos that do not define the value of SCC.
        scc: Place,
    },
    /// Saves EXEC where LLVM is free to switch the helper threads off. Some runs then do so, and the others keep them.
    MayDropHelpers {
        saved: Place,
        live: Place,
    },
    /// `SI_INIT_EXEC_FROM_INPUT`: seven bits of an argument say how many threads are active.
    FirstThreads {
        source: Source,
        shift: u32,
    },
    End,
    Unreachable,
    /// Active threads must not get here.
    MaskedUnreachable,
    Trap(TrapWhen),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::interp::machine) enum TrapWhen {
    Always,
    /// The pseudo-opcode is skipped while no thread is active.
    AnyActive,
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Control> {
    const DEBUG_TRAP: i64 = 3;
    let family = inst.opcode().family();
    let result = inst.result().map_or(Place::NOWHERE, |result| operands.place(inst, result));
    let first_input = inst.desc().result_count();
    Some(match family {
        Family::SI_IF | Family::SI_IF_BREAK | Family::SI_LOOP => Control::decode_pseudo(operands, inst)?,
        Family::SI_WHOLE_WAVE_FUNC_SETUP => Control::enter(WaveMode::WholeWave, result, Place::NOWHERE),
        Family::SI_MASKED_UNREACHABLE => Control::MaskedUnreachable,
        Family::S_TRAP if inst.field(Role::Simm16) != DEBUG_TRAP => Control::Trap(TrapWhen::Always),
        Family::SIMULATED_TRAP => Control::Trap(TrapWhen::AnyActive),
        _ => {
            let (logic, saves_old) = exec_logic(family)?;
            let scc = Place::physical(PhysReg::SCC);
            Control::SetExec { result, source: operands.source_at(inst, first_input)?, logic, saves_old, scc }
        }
    })
}

fn exec_logic(family: Family) -> Option<(Logic, bool)> {
    use Family::*;
    let logic: Logic = match family {
        S_AND_SAVEEXEC_B32 | S_AND_SAVEEXEC_B64 => |source, exec| source & exec,
        S_OR_SAVEEXEC_B32 | S_OR_SAVEEXEC_B64 | ENTER_STRICT_WWM => |source, exec| source | exec,
        S_XOR_SAVEEXEC_B32 | S_XOR_SAVEEXEC_B64 => |source, exec| source ^ exec,
        S_NAND_SAVEEXEC_B32 | S_NAND_SAVEEXEC_B64 => |source, exec| !(source & exec),
        S_NOR_SAVEEXEC_B32 | S_NOR_SAVEEXEC_B64 => |source, exec| !(source | exec),
        S_XNOR_SAVEEXEC_B32 | S_XNOR_SAVEEXEC_B64 => |source, exec| !(source ^ exec),
        S_ANDN1_SAVEEXEC_B32 | S_ANDN1_SAVEEXEC_B64 | S_ANDN1_WREXEC_B32 | S_ANDN1_WREXEC_B64 => {
            |source, exec| !source & exec
        }
        S_ANDN2_SAVEEXEC_B32 | S_ANDN2_SAVEEXEC_B64 | S_ANDN2_WREXEC_B32 | S_ANDN2_WREXEC_B64 => {
            |source, exec| source & !exec
        }
        S_ORN1_SAVEEXEC_B32 | S_ORN1_SAVEEXEC_B64 => |source, exec| !source | exec,
        S_ORN2_SAVEEXEC_B32 | S_ORN2_SAVEEXEC_B64 => |source, exec| source | !exec,
        ENTER_STRICT_WQM => whole_quads,
        _ => return None,
    };
    Some((logic, !matches!(family, S_ANDN1_WREXEC_B32 | S_ANDN1_WREXEC_B64 | S_ANDN2_WREXEC_B32 | S_ANDN2_WREXEC_B64)))
}

fn whole_quads(_: Word, exec: Word) -> Word {
    Word::defined(ThreadMask(exec.bits).whole_quads().0)
}

impl Control {
    /// `SI_IF`, `SI_IF_BREAK` or `SI_LOOP`, or the intrinsic that becomes one of them, without its branch.
    pub fn decode_pseudo(operands: &mut Operands, inst: InstRef) -> Option<Self> {
        let result = operands.place_at(inst, inst.explicit_result_count().saturating_sub(1));
        let input = operands.source_at(inst, inst.first_input())?;
        Some(match selected_opcode(inst) {
            op::SI_IF => Self::If { result: result?, condition: input },
            op::SI_IF_BREAK => Self::Break {
                result: result?,
                condition: input,
                gone: operands.source_at(inst, inst.first_input() + 1)?,
            },
            op::SI_LOOP => Self::switch(Place::NOWHERE, input, |gone, exec| !gone & exec),
            _ => return None,
        })
    }

    fn switch(saved: Place, source: Source, logic: Logic) -> Self {
        Self::SetExec { result: saved, source, logic, saves_old: true, scc: Place::NOWHERE }
    }

    /// Saves EXEC, and activates the threads of `mode`.
    pub fn enter(mode: WaveMode, saved: Place, live: Place) -> Self {
        match mode {
            WaveMode::WholeWave => Self::switch(saved, Source::ZERO, |none, _| !none),
            WaveMode::WholeQuads => Self::switch(saved, Source::ZERO, whole_quads),
            WaveMode::Exact => Self::switch(saved, live.into(), |live, exec| live & exec),
            WaveMode::Either => Self::MayDropHelpers { saved, live },
        }
    }

    pub fn restore(saved: Place) -> Self {
        Self::switch(Place::NOWHERE, saved.into(), |saved, _| saved)
    }

    /// Decodes `SI_INIT_EXEC` and its variants, which take effect at the start of their block.
    pub fn initial_exec(operands: &mut Operands, inst: InstRef) -> Option<Self> {
        Some(match inst.opcode() {
            op::SI_INIT_EXEC => Self::switch(Place::NOWHERE, operands.source_at(inst, 0)?, |mask, _| mask),
            op::SI_INIT_WHOLE_WAVE => Self::enter(WaveMode::WholeWave, operands.place_at(inst, 0)?, Place::NOWHERE),
            op::SI_INIT_EXEC_FROM_INPUT => {
                // This runs before the `COPY` that defines its input, so read the source of that copy instead.
                let input = inst.operands().first()?.reg()?;
                let is_copy =
                    |def: &InstRef| def.opcode() == op::COPY && def.result().is_some_and(|to| to.reg == input.reg);
                let copy =
                    inst.func.block_insts(inst.func.layout[0]).find(is_copy).filter(|_| input.virtual_reg().is_some());
                let source = copy.map_or(Some(operands.read(inst, input)), |copy| operands.source_at(copy, 1))?;
                Self::FirstThreads { source, shift: inst.operands().get(1)?.imm()? as u32 % 32 }
            }
            _ => return None,
        })
    }

    /// The condition under which `inst` branches, and its target if an operand names one.
    pub fn branch(operands: &mut Operands, inst: InstRef) -> Option<(Condition, Option<Block>)> {
        let exec = operands.exec().into();
        let condition = match inst.opcode().family() {
            Family::S_BRANCH => Condition::Always,
            Family::S_SETPC_B64 if !inst.is(Flags::RETURN) => Condition::Always,
            Family::S_CBRANCH_SCC0 => Condition::Scc(operands.scc_source(inst), false),
            Family::S_CBRANCH_SCC1 => Condition::Scc(operands.scc_source(inst), true),
            Family::SI_BR_UNDEF => Condition::Scc(Source::UNDEFINED, true),
            Family::S_CBRANCH_VCCZ => Condition::Any(operands.vcc_source(inst), false),
            Family::S_CBRANCH_VCCNZ => Condition::Any(operands.vcc_source(inst), true),
            Family::S_CBRANCH_EXECZ | Family::SI_IF | Family::SI_ELSE => Condition::Any(exec, false),
            Family::S_CBRANCH_EXECNZ | Family::SI_LOOP | Family::SI_WATERFALL_LOOP => Condition::Any(exec, true),
            _ => return None,
        };
        Some((condition, inst.branch_target()))
    }

    pub(super) fn execute(&self, wave: &mut Wavefront) -> Result<Next, Stop> {
        let (exec, thread) = (Word::defined(wave.exec.0), wave.exec.first());
        let (result, value, new_exec) = match *self {
            Self::Branch { condition, target } => {
                return Ok(if condition.holds(wave)? { Next::Jump(target) } else { Next::Continue });
            }
            Self::If { result, condition } => (result, exec & !wave.mask(condition), exec & wave.mask(condition)),
            Self::Rejoin { saved, mask } => (saved, exec, exec | wave.mask(mask)),
            Self::Else { result, before } => {
                (result, exec & wave.mask(before.into()), exec & !wave.mask(before.into()))
            }
            Self::Break { result, condition, gone } => {
                let gone = wave.full_mask(gone, wave.exec).low(wave.size.threads());
                (result, exec & wave.mask(condition) | gone, exec)
            }
            Self::SetExec { result, source, logic, saves_old, scc } => {
                let new_exec = logic(wave.mask(source), exec).low(wave.size.threads());
                wave.set(scc, new_exec.is_nonzero());
                (result, if saves_old { exec } else { new_exec }, new_exec)
            }
            Self::MayDropHelpers { saved, .. } if !wave.drops_helpers => (saved, exec, exec),
            Self::MayDropHelpers { saved, live } => (saved, exec, exec & wave.mask(live.into())),
            Self::FirstThreads { source, shift } => {
                let (count, all) = (wave.read(source, thread).low(32).field(shift, 7).value(), wave.size.threads());
                let mask = |count| Word::defined(low_bits(if count == all { all } else { count % all }));
                (Place::NOWHERE, exec, count.map_or(Word::UNDEFINED, |count| mask(count as u32)))
            }
            Self::End => {
                wave.end();
                return Ok(Next::Continue);
            }
            Self::MaskedUnreachable if wave.exec.is_empty() => return Ok(Next::Continue),
            Self::MaskedUnreachable => {
                return Err(Stop::fault(thread, "control reaches code that is marked unreachable"));
            }
            Self::Unreachable => return Err(Stop::fault(thread, "control runs off the end of a block")),
            Self::Trap(TrapWhen::AnyActive) if wave.exec.is_empty() => return Ok(Next::Continue),
            Self::Trap(_) => return Err(Stop { cause: Cause::Trap, ..Stop::fault(thread, "the program traps") }),
        };
        wave.set(wave.exec_place(), new_exec);
        wave.set(result, value);
        Ok(Next::Continue)
    }
}

impl Condition {
    fn holds(self, wave: &Wavefront) -> Result<bool, Stop> {
        let undefined = |thread| Stop::undefined(thread, "this branch");
        match self {
            Self::Always => Ok(true),
            Self::Any(mask, wanted) => {
                let mask = wave.mask(mask);
                let culprit = ThreadMask(!mask.known).first();
                Ok(mask.is_nonzero().truth().ok_or_else(|| undefined(culprit))? == wanted)
            }
            Self::ActiveThreads(_) if wave.exec.is_empty() => Ok(false),
            Self::ActiveThreads(mask) => {
                let mask = wave.mask(mask);
                common_truth(wave, wave.exec.agree_in(mask), |thread| mask.bit(thread as u32))
            }
            Self::Scc(scc, wanted) => {
                let agree = wave.registers.agree(scc, wave.exec);
                Ok(common_truth(wave, agree, |thread| wave.read(scc, thread))? == wanted)
            }
        }
    }
}

/// The `flag` that all active threads have. A scalar branch faults if they differ, unless they are known to `agree`.
fn common_truth(wave: &Wavefront, agree: bool, flag: impl Fn(usize) -> Word) -> Result<bool, Stop> {
    let truth = |thread| flag(thread).truth().ok_or_else(|| Stop::undefined(thread, "this branch"));
    let first = wave.exec.first();
    let taken = truth(first)?;
    for thread in wave.exec.iter().take_while(|_| !agree) {
        if truth(thread)? != taken {
            let other = wave.first_thread as usize + first;
            return Err(Stop::fault(thread, format!("this scalar branch goes another way than for thread {other}")));
        }
    }
    Ok(taken)
}
