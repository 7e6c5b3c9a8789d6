//! Manages the wave's priority around exports, which gfx1150 and its kin need to keep exports moving.
//!
//! A graphics shader runs at a raised priority, and lowers it after each run of exports until those have left.
//!
//! ```text
//!                          S_SETPRIO 2
//! EXP 12, ...              EXP 12, ...
//! EXP_DONE 13, ...   =>    EXP_DONE 13, ...
//!                          S_SETPRIO 0;  S_WAITCNT_EXPCNT 0;  S_NOP 0;  S_NOP 0;  S_SETPRIO 2
//! ```

use super::abi::{Abi, ShaderStage};
use super::blocks;
use crate::ir::{Emitter, Function, NewInst, RegFlags, RegOperand};
use crate::target::{Features, Flags, PhysReg, Role, op};

const NORMAL: i64 = 2;
const HIGHEST: i64 = 3;

pub(super) fn insert(func: &mut Function) {
    if !func.target.chip.has(Features::REQUIRED_EXPORT_PRIORITY) {
        return;
    }
    let (isa, abi) = (func.isa(), Abi::of(func));
    let is_compute = matches!(abi, Abi::Kernel | Abi::Shader(ShaderStage::Compute) | Abi::Chain | Abi::ChainPreserve);
    // A callee may export too.
    let may_export = if abi.is_entry() { Flags::EXPORT | Flags::CALL } else { Flags::EXPORT };
    if is_compute || !func.all_insts().any(|inst| inst.is(may_export)) {
        return;
    }
    let with = |opcode, value: i64| NewInst::listing(isa, opcode, [value.into()]);
    let mut out = Emitter::new(func);
    for block in out.func.layout.clone() {
        let insts = out.func.blocks[block].insts.clone();
        for (position, &id) in insts.iter().enumerate() {
            let (inst, next) = (out.func.inst(id), insts.get(position + 1).map(|&next| out.func.inst(next)));
            let ends_exports = inst.is(Flags::EXPORT) && !next.is_some_and(|next| next.is(Flags::EXPORT));
            let goes_on = next.is_none_or(|next| next.opcode() != op::S_ENDPGM);
            if inst.opcode() == op::S_SETPRIO {
                let raised = with(op::S_SETPRIO, (inst.field(Role::Simm16) + NORMAL).min(HIGHEST));
                out.func.replace_inst(id, &raised);
            }
            out.keep(id);
            if ends_exports {
                let no_register = RegOperand::from(PhysReg::NULL).with(RegFlags::UNDEF);
                let wait = goes_on.then(|| NewInst::listing(isa, op::S_WAITCNT_EXPCNT, [no_register.into(), 0.into()]));
                let pause = [with(op::S_SETPRIO, 0)].into_iter().chain(wait).chain([0, 0].map(|_| with(op::S_NOP, 0)));
                pause.chain(goes_on.then(|| with(op::S_SETPRIO, NORMAL))).for_each(|new| _ = out.emit(new));
            }
        }
        out.finish(block);
    }
    if abi.is_entry() {
        let raise = func.add_inst(&with(op::S_SETPRIO, NORMAL));
        blocks::insert(func, func.layout[0], &[(0, raise)]);
    }
}
