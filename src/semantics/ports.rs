//! Finds which operands are an ALU operation's inputs, and which receive its results.

use std::ops::Range;

use super::meaning::{Input, Meaning};
use crate::target::{Family, Flags, InstDesc, PhysReg, Role};

/// Where a one-bit input or result lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FlagPort {
    Scc,
    Vcc,
    /// A thread mask. A scalar pseudo-opcode reads it as "not zero", and writes all ones or zero.
    Operand(u8),
}

/// The operand indices of an operation's inputs and results. An implicit def that is not among them is clobbered.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ports {
    pub sources: [Option<u8>; 3],
    /// The destination's old value: a tied input, or else the result operand itself.
    pub old: Option<u8>,
    pub flag_in: Option<FlagPort>,
    pub value: Option<u8>,
    pub flag_out: Option<FlagPort>,
    /// The flag goes to EXEC, as well as to any `flag_out`.
    pub writes_exec: bool,
}

impl Ports {
    pub(super) fn of(desc: &InstDesc) -> Self {
        let (results, specs) = (0..desc.result_count() as u8, desc.operands());
        let inputs = results.end..specs.len() as u8;
        let is_mask = |&index: &u8| specs[usize::from(index)].is_thread_mask() || is_untyped_mask(desc, index.into());
        let mask_among = |mut range: Range<u8>| range.find(is_mask).map(FlagPort::Operand);
        // These expand to two instructions, so the flag is only clobbered and is not a result.
        let flag_is_scratch = matches!(
            desc.opcode.family(),
            Family::S_ADD_U64_PSEUDO | Family::S_SUB_U64_PSEUDO | Family::V_ADD_U64_PSEUDO | Family::V_SUB_U64_PSEUDO
        );
        Self {
            sources: sources_among(desc, inputs.clone().filter(|index| !is_mask(index))),
            old: position(desc, Role::VdstIn).or_else(|| position(desc, Role::SdstIn)),
            flag_in: mask_among(inputs).or_else(|| flag_among(desc.implicit_uses())),
            value: results.clone().find(|index| !is_mask(index)),
            flag_out: mask_among(results).or_else(|| flag_among(desc.implicit_defs())).filter(|_| !flag_is_scratch),
            writes_exec: desc.is(Flags::VALU) && desc.implicit_defs().contains(&PhysReg::EXEC),
        }
    }

    /// The ports of half `index` of the dual-issue `pair`, which computes as `half` does.
    pub(super) fn of_half(pair: &InstDesc, index: u8, half: &InstDesc) -> Self {
        let end = pair.operands().len() as u8;
        let start_of_y = position(pair, Role::Src0Y).unwrap_or(end);
        let inputs = if index == 0 { pair.result_count() as u8..start_of_y } else { start_of_y..end };
        let flag_in = flag_among(half.implicit_uses());
        Self { sources: sources_among(pair, inputs), value: Some(index), flag_in, ..Self::default() }
    }

    /// Keeps `old` only if `meaning` reads it. `None` if the opcode lacks an operand that it needs.
    pub(super) fn fitted_to(self, meaning: &Meaning) -> Option<Self> {
        let reads_old = meaning.keeps_other_half || meaning.inputs().any(|input| input == Input::Old);
        let is_present = |input| match input {
            Input::Source(index) => self.sources[usize::from(index)].is_some(),
            Input::Old => true,
        };
        meaning.inputs().all(is_present).then_some(Self { old: self.old.or(self.value).filter(|_| reads_old), ..self })
    }
}

pub(super) fn position(desc: &InstDesc, role: Role) -> Option<u8> {
    desc.index_of(role).map(|index| index as u8)
}

/// The source operands, in operand order. That puts the constant of FMAMK second, where its FMA needs it.
fn sources_among(desc: &InstDesc, inputs: impl Iterator<Item = u8>) -> [Option<u8>; 3] {
    use Role::{Imm, ImmX, Sdst, Simm16, Src0, Src0X, Src0Y, Src1, Src1X, Src1Y, Src2, Src2X, Src2Y};
    const VALUES: [Role; 13] = [Src0, Src1, Src2, Imm, Simm16, Sdst, Src0X, Src1X, Src2X, ImmX, Src0Y, Src1Y, Src2Y];
    let mut sources = inputs.filter(|&index| VALUES.contains(&desc.operands()[usize::from(index)].role));
    std::array::from_fn(|_| sources.next())
}

/// LLVM declares this mask as 64 bits wide in wave32 as well.
fn is_untyped_mask(desc: &InstDesc, index: usize) -> bool {
    desc.opcode.family() == Family::V_CNDMASK_B64_PSEUDO && desc.operands()[index].role == Role::Src2
}

fn flag_among(implicit: &[PhysReg]) -> Option<FlagPort> {
    implicit.iter().find_map(|&reg| match reg {
        PhysReg::SCC => Some(FlagPort::Scc),
        PhysReg::VCC => Some(FlagPort::Vcc),
        _ => None,
    })
}
