//! Keeps uniform conditions in SCC.
//!
//! Instruction selection turns SCC into a mask of all ones or all zeros, and later tests that mask to get SCC back.
//! This pass replaces the test with the original comparison, or removes it if SCC still holds the answer.
//!
//! Before: constants are folded, and [`super::dead_code`] has set the `dead` flags.
//!
//! ```text
//! S_CMP_EQ_U32 %a, %b                       S_CMP_EQ_U32 %a, %b
//! %m = S_CSELECT_B32 -1, 0             =>
//! dead %_ = S_AND_B32 %m, $exec_lo
//! %r = S_CSELECT_B32 %x, %y                 %r = S_CSELECT_B32 %x, %y
//! ```

use crate::analysis::is_pure;
use crate::codegen::mask_ops::MaskOps;
use crate::ir::{Function, IdVec, Inst, InstRef, Operand, RegFlags, VReg};
use crate::target::{Family, Flags, PhysReg, Role};

pub(crate) fn run(func: &mut Function) {
    // For each mask that was made from SCC, the instruction that had set SCC.
    let mut sources: IdVec<VReg, Option<Inst>> = IdVec::filled(func.vregs.len(), None);
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let mut insts = std::mem::take(&mut func.blocks[block].insts);
        // The SALU instruction that last set SCC.
        let mut setter: Option<Inst> = None;
        insts.retain(|&id| {
            if !func.inst(id).is(Flags::SALU) {
                setter = setter.filter(|_| !sets_scc(func.inst(id)));
                return true;
            }
            let behind = tested_mask(func.inst(id)).and_then(|mask| sources[mask]);
            if let Some(compare) = behind.filter(|&compare| is_repeatable(func.inst(compare))) {
                func.replace_inst(id, &func.inst(compare).to_new());
            }
            let inst = func.inst(id);
            let is_known = |&setter: &Inst| behind == Some(setter) || repeats(inst, func.inst(setter));
            if let Some(setter) = setter.filter(is_known) {
                let flag = func.operands_mut(setter).iter_mut().filter_map(Operand::reg_mut);
                flag.filter(|reg| reg.overlaps(PhysReg::SCC)).for_each(|scc| scc.flags -= RegFlags::DEAD);
                return false;
            }
            if let Some(mask) = mask_from_scc(inst) {
                sources[mask] = setter;
            }
            if sets_scc(inst) {
                setter = Some(id);
            }
            true
        });
        func.blocks[block].insts = insts;
    }
}

fn sets_scc(inst: InstRef) -> bool {
    inst.is(Flags::CALL) || inst.writes_phys(PhysReg::SCC)
}

/// The result of `inst`, if it is `S_CSELECT -1, 0`.
fn mask_from_scc(inst: InstRef) -> Option<VReg> {
    let is_select = matches!(inst.opcode().family(), Family::S_CSELECT_B32 | Family::S_CSELECT_B64);
    let sources = is_select && [inst.get(Role::Src0), inst.get(Role::Src1)] == [-1, 0].map(|bits| Some(bits.into()));
    sources.then(|| inst.result()?.virtual_reg())?
}

/// The mask that `inst` tests, if all that it does is set SCC when that mask is not zero.
fn tested_mask(inst: InstRef) -> Option<VReg> {
    let wave = inst.func.target.wave;
    let other = match inst.opcode() {
        opcode if opcode == MaskOps::of(wave).and && inst.result()?.is(RegFlags::DEAD) => wave.exec().into(),
        opcode if matches!(opcode.family(), Family::S_CMP_LG_U32 | Family::S_CMP_LG_U64) => Operand::Imm(0),
        _ => return None,
    };
    let [a, b] = [inst.get(Role::Src0)?, inst.get(Role::Src1)?];
    let (mask, _) = [(a, b), (b, a)].into_iter().find(|&(_, second)| second == other)?;
    mask.reg().filter(|mask| mask.reads() && mask.sub.is_whole())?.virtual_reg()
}

/// Whether `inst` is a comparison of virtual registers, which gives the same answer wherever it is repeated.
fn is_repeatable(inst: InstRef) -> bool {
    inst.is(Flags::SOPC) && is_pure(inst) && inst.reads().all(|read| read.virtual_reg().is_some())
}

/// Whether `inst` does nothing but set SCC to the value that `earlier` gave it.
fn repeats(inst: InstRef, earlier: InstRef) -> bool {
    let is_same = inst.opcode() == earlier.opcode() && inst.operands() == earlier.operands() && is_repeatable(inst);
    let tests_result =
        || inst.is(Flags::SOPC) && tested_mask(inst).is_some_and(|value| sets_scc_if_nonzero(earlier, value));
    is_same || tests_result()
}

/// Whether `inst` defines `value`, and sets SCC exactly when `value` is not zero.
fn sets_scc_if_nonzero(inst: InstRef, value: VReg) -> bool {
    use Family::*;
    let is_bitwise = matches!(
        inst.opcode().family(),
        S_AND_B32
            | S_AND_B64
            | S_OR_B32
            | S_OR_B64
            | S_XOR_B32
            | S_XOR_B64
            | S_ANDN2_B32
            | S_ANDN2_B64
            | S_LSHL_B32
            | S_LSHL_B64
            | S_LSHR_B32
            | S_LSHR_B64
            | S_BFE_U32
    );
    is_bitwise && inst.result().is_some_and(|result| result.virtual_reg() == Some(value))
}
