//! Turns a global access to `uniform base + 32-bit offset` into its SADDR form.
//!
//! That saves a 64-bit addition and two VGPRs. Instruction selection does it only if the addition is in the access's
//! own block.
//!
//! Before: 64-bit additions are still `V_ADD_U64_PSEUDO`.
//!
//! ```text
//! %o = REG_SEQUENCE %i, sub0, %zero, sub1
//! %p = V_ADD_U64_PSEUDO %base, %o           =>   GLOBAL_STORE_DWORD_SADDR %i, %x, %base
//! GLOBAL_STORE_DWORD %p, %x
//! ```

use super::replace_each;
use crate::analysis::{Piece, Value, ValueTracking, is_legal};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::cfg_info::{CfgInfo, UseLocation};
use crate::codegen::definitions::Definitions;
use crate::ir::{Block, Function, NewInst, Operand, RegOperand};
use crate::target::{Flags, Role, op};

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    if !func.all_insts().any(|inst| inst.opcode() == op::V_ADD_U64_PSEUDO) {
        return;
    }
    let (values, flow) = (analyses.definitions(func), analyses.cfg_info(func));
    // Neighbouring accesses mostly differ only in their offset fields, so the latest address is remembered.
    let mut latest = None;
    replace_each(func, |access, block| {
        let is_vector_address = access.is(Flags::GLOBAL) && !access.desc().has(Role::Saddr);
        let place = (is_vector_address.then(|| access.get(Role::Vaddr))??, block);
        latest.take_if(|(known, _)| *known != place);
        let (_, terms) = latest.get_or_insert_with(|| (place, split(access.func, place.0, block, values, flow)));
        let (base, offset) = (*terms)?;
        let opcode = access.desc().related.with_saddr?;
        let new = NewInst::recast(access, opcode).with(Role::Saddr, base).with(Role::Vaddr, offset);
        is_legal(access.func, new.desc, &new.operands).then_some(new)
    });
}

/// The SGPRs and the VGPR whose sum is `address`, for an access in `block`.
fn split(
    func: &Function,
    address: Operand,
    block: Block,
    values: &Definitions,
    flow: &CfgInfo,
) -> Option<(RegOperand, RegOperand)> {
    let sum = values.producer(func, address).filter(|def| def.opcode() == op::V_ADD_U64_PSEUDO)?;
    let scalar_base = |term| match values.value(func, term)? {
        Value::Held(base) if flow.holds_value_at(values.block(base.vreg)?, UseLocation::within(block)) => {
            base.operand(func).filter(|_| func.class(base.vreg).is_sgpr())
        }
        _ => None,
    };
    let [a, b] = [sum.get(Role::Src0)?, sum.get(Role::Src1)?];
    [(a, b), (b, a)]
        .into_iter()
        .find_map(|(base, offset)| Some((scalar_base(base)?, zero_extended(func, offset, values)?)))
}

/// The low dword of a VGPR pair, if the high dword is zero.
fn zero_extended(func: &Function, pair: Operand, values: &Definitions) -> Option<RegOperand> {
    let pair = Piece::of(func, pair.reg().filter(|reg| reg.reads())?)?;
    let low = values.trace(func, pair.slice(0, 2), |vreg| func.class(vreg).is_vgpr())?;
    (values.value_of_piece(func, pair.slice(2, 2)) == Value::Constant(0)).then(|| low.operand(func))?
}
