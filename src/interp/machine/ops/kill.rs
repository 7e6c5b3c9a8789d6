//! Kills and demotes, and the mask of the threads that are still live.
//!
//! A killed thread stops at once. A demoted one goes on as a helper while its quad has a live
//! thread. The wave ends when no thread is live.

use crate::interp::ThreadMask;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::outcome::Stop;
use crate::ir::{InstRef, Operand};
use crate::semantics::{BitVector, Word, evaluate};
use crate::target::{Family, Opcode, op};

pub(in crate::interp::machine) struct Kill {
    victims: Victims,
    live: Place,
    keeps_helpers: bool,
    /// A geometry shader must run to its end, to send its messages.
    may_end_wave: bool,
}

enum Victims {
    /// The threads whose bit in the mask has this value.
    Mask(Source, bool),
    /// The threads that fail a comparison.
    Failing(Opcode, [Source; 2]),
    /// `SI_EARLY_TERMINATE_SCC0`. si-wqm has already lowered the kill, and SCC says whether any thread is still live.
    AllUnless(Source),
}

/// The comparison for each value of the low four bits of LLVM's `ISD::CondCode`.
#[rustfmt::skip]
const COMPARISONS: [Opcode; 16] = [
    op::V_CMP_F_F32_e64, op::V_CMP_EQ_F32_e64, op::V_CMP_GT_F32_e64, op::V_CMP_GE_F32_e64,
    op::V_CMP_LT_F32_e64, op::V_CMP_LE_F32_e64, op::V_CMP_LG_F32_e64, op::V_CMP_O_F32_e64,
    op::V_CMP_U_F32_e64, op::V_CMP_NLG_F32_e64, op::V_CMP_NLE_F32_e64, op::V_CMP_NLT_F32_e64,
    op::V_CMP_NGE_F32_e64, op::V_CMP_NGT_F32_e64, op::V_CMP_NEQ_F32_e64, op::V_CMP_TRU_F32_e64,
];

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Kill> {
    use Family::*;
    let (family, live) = (inst.opcode().family(), operands.live_mask);
    let number = |index: usize| inst.operands().get(index)?.imm();
    let victims = match family {
        SI_KILL_I1_PSEUDO | SI_KILL_I1_TERMINATOR | SI_DEMOTE_I1 => {
            let mask = match *inst.operands().first()? {
                Operand::Imm(truth) => Source::Constant(Word::from(truth != 0).sign_extended(1)),
                mask => operands.source(inst, mask)?,
            };
            Victims::Mask(mask, number(1)? != 0)
        }
        SI_KILL_F32_COND_IMM_PSEUDO | SI_KILL_F32_COND_IMM_TERMINATOR => {
            let sources = [operands.source_at(inst, 0)?, operands.source_at(inst, 1)?];
            Victims::Failing(COMPARISONS[number(2)? as usize & 15], sources)
        }
        SI_EARLY_TERMINATE_SCC0 => Victims::AllUnless(operands.scc_source(inst)),
        _ => return None,
    };
    Some(Kill {
        victims,
        live,
        keeps_helpers: family == SI_DEMOTE_I1 && operands.modes.has_helpers,
        may_end_wave: !operands.declaration.has_convention("amdgpu_gs"),
    })
}

impl Kill {
    /// Returns whether the wave is to end.
    pub(super) fn execute(&self, wave: &mut Wavefront) -> Result<bool, Stop> {
        let exec = wave.exec;
        let victims = match self.victims {
            Victims::Mask(mask, true) => wave.mask(mask),
            Victims::Mask(mask, false) => !wave.mask(mask),
            Victims::Failing(comparison, [a, b]) => exec.ballot(|thread| {
                let sources = [wave.read(a, thread), wave.read(b, thread), Word::ZERO];
                !evaluate(comparison, sources, false, wave.rules).unwrap_or_default()
            }),
            Victims::AllUnless(scc) => {
                let is_any_live = wave.read(scc, exec.first()).truth();
                let is_any_live = is_any_live.ok_or_else(|| Stop::undefined(exec.first(), "whether the wave ends"))?;
                return Ok(self.may_end_wave && !is_any_live);
            }
        } & Word::defined(exec.0);
        let undefined = || Stop::undefined(ThreadMask(!victims.known).first(), "whether the thread is killed");
        let victims = victims.value().ok_or_else(undefined)?;
        let live = ThreadMask(wave.mask(self.live.into()).bits & !victims);
        wave.set(self.live, Word::defined(live.0));
        wave.set_exec(ThreadMask(exec.0 & if self.keeps_helpers { live.whole_quads().0 } else { !victims }));
        Ok(self.may_end_wave && live.is_empty())
    }
}
