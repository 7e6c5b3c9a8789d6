//! Gives a wave's VGPRs back before its last stores are complete, so that the next wave can start.
//!
//! That helps only if VGPRs limit the occupancy. The message also releases the wave's scratch memory, so it is left out
//! if a store could go there.
//!
//! ```text
//! GLOBAL_STORE_DWORD ...           GLOBAL_STORE_DWORD ...
//!                            =>    S_NOP 0;  S_SENDMSG MSG_DEALLOC_VGPRS
//! S_ENDPGM 0                       S_ENDPGM 0
//! ```

use crate::codegen::abi::Abi;
use crate::codegen::blocks;
use crate::codegen::launch_bounds::{LaunchBounds, OccupancyLimit};
use crate::ir::{Function, InstRef, NewInst, Operand, RegFlags};
use crate::target::{Behaviour, Flags, PhysReg, op};

pub(in crate::codegen) fn insert(func: &mut Function, vgprs: u32) {
    let is_limited = func.target.waves_with_vgprs(vgprs) < func.isa().limits.waves_per_simd
        && LaunchBounds::of(func).occupancy_limit(vgprs) == Some(OccupancyLimit::Vgprs);
    let forbids = |inst: InstRef| {
        let may_store_to_scratch = inst.is(Flags::FLAT) && !inst.is(Flags::GLOBAL) && inst.is(Flags::STORES);
        may_store_to_scratch || inst.is(Flags::CALL | Flags::EXPORT) || inst.is_inline_asm()
    };
    let stores = |inst: InstRef| inst.is(Flags::VMEM) && inst.is(Flags::STORES);
    if !is_limited || !Abi::of(func).is_entry() || func.all_insts().any(forbids) || !func.all_insts().any(stores) {
        return;
    }

    let mut message = NewInst::listing(func.isa(), op::S_SENDMSG, [Behaviour::DEALLOC_VGPRS.into()]);
    let m0 = message.operands.iter_mut().filter_map(Operand::reg_mut).filter(|reg| reg.overlaps(PhysReg::M0));
    m0.for_each(|unused| unused.flags |= RegFlags::UNDEF);
    // Hardware needs the `S_NOP` before this message.
    let code = [NewInst::listing(func.isa(), op::S_NOP, [0.into()]), message];
    for block in func.layout.clone() {
        if func.terminators(block).next().is_some_and(|end| end.opcode() == op::S_ENDPGM) {
            let added = code.each_ref().map(|new| (func.terminators_start(block), func.add_inst(new)));
            blocks::insert(func, block, &added);
        }
    }
}
