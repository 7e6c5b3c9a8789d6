//! Expands the instructions that may end the wave: the traps that need more than an `S_TRAP`, and the test after a kill.
//!
//! Before: registers are physical. After: no `SIMULATED_TRAP`, `ENDPGM_TRAP` or `SI_EARLY_TERMINATE_SCC0` is left. Each
//! becomes a conditional branch to a handler at the end of the function, which never returns.
//!
//! ```text
//! ENDPGM_TRAP      =>      S_CBRANCH_EXECNZ %bb.9
//!                          ...
//!                        bb.9:
//!                          S_ENDPGM 0
//! ```

use super::abi::{Abi, ShaderStage};
use super::blocks;
use super::mask_ops::MaskOps;
use crate::ir::{Block, Function, InstRef, NewInst, Operand, RegFlags, RegOperand};
use crate::target::{File, Isa, Opcode, PhysReg, op};

pub(super) fn expand(func: &mut Function) {
    let is_trap =
        |inst: InstRef| matches!(inst.opcode(), op::SIMULATED_TRAP | op::ENDPGM_TRAP | op::SI_EARLY_TERMINATE_SCC0);
    if !func.all_insts().any(is_trap) {
        return;
    }
    let (mut simulated, mut ended, mut killed, mut handlers) = (None, None, None, Vec::new());
    for block in std::mem::take(&mut func.layout) {
        let traps = func.block_insts(block).enumerate().filter(|&(_, inst)| is_trap(inst));
        let (ends, traps): (Vec<_>, Vec<_>) = traps.map(|(at, inst)| (at + 1, inst.id)).unzip();
        let pieces = blocks::split(func, block, &ends);
        for (&piece, trap) in pieces.iter().zip(traps) {
            let (branch, handler) = match func.inst(trap).opcode() {
                op::SIMULATED_TRAP => {
                    (op::S_CBRANCH_EXECNZ, *simulated.get_or_insert_with(|| abort_queue(func, &mut handlers)))
                }
                op::ENDPGM_TRAP => {
                    (op::S_CBRANCH_EXECNZ, *ended.get_or_insert_with(|| end_program(func, &mut handlers)))
                }
                _ => (op::S_CBRANCH_SCC0, *killed.get_or_insert_with(|| end_killed_wave(func, &mut handlers))),
            };
            func.replace_inst(trap, &NewInst::listing(func.isa(), branch, [handler.into()]));
            func.blocks[piece].successors.push(handler.into());
        }
        func.layout.extend(pieces);
    }
    func.layout.extend(handlers);
}

fn with_immediate(isa: &'static Isa, opcode: Opcode, value: i64) -> NewInst {
    NewInst::listing(isa, opcode, [value.into()])
}

fn end_program(func: &mut Function, handlers: &mut Vec<Block>) -> Block {
    let block = func.new_block();
    blocks::append(func, block, [with_immediate(func.isa(), op::S_ENDPGM, 0)]);
    handlers.push(block);
    block
}

/// Hardware waits for the last export of a pixel shader that is set up to make any, so a wave without a live thread
/// must still make an empty one.
fn end_killed_wave(func: &mut Function, handlers: &mut Vec<Block>) -> Block {
    const COLOR: i64 = 0;
    const DEPTH: i64 = 8;
    let (isa, block) = (func.isa(), func.new_block());
    let exports = |attribute, default| func.attribute(attribute).map_or(default, |value| value != "0");
    let target = match [exports("amdgpu-color-export", true), exports("amdgpu-depth-export", false)] {
        _ if Abi::of(func) != Abi::Shader(ShaderStage::Pixel) => None,
        [true, _] => Some(COLOR),
        [false, has_depth] => has_depth.then_some(DEPTH),
    };
    let export = target.map(|target| {
        let unused = Operand::from(RegOperand::from(File::VGPR.get(0)).with(RegFlags::UNDEF));
        let [valid_mask, compressed, channels] = [1, 0, 0].map(Operand::Imm);
        NewInst::listing(
            isa,
            op::EXP_DONE,
            [target.into(), unused, unused, unused, unused, valid_mask, compressed, channels],
        )
    });
    let stop = MaskOps::set_exec(isa, func.target.wave, 0);
    blocks::append(func, block, [stop].into_iter().chain(export).chain([with_immediate(isa, op::S_ENDPGM, 0)]));
    handlers.push(block);
    block
}

/// `s_trap 2` does nothing in a privileged wave on gfx110x, so the wave then does the trap
/// handler's work: it interrupts the host with its queue's doorbell, and halts.
fn abort_queue(func: &mut Function, handlers: &mut Vec<Block>) -> Block {
    const HSA_TRAP: i64 = 2;
    const GET_DOORBELL: i64 = 128;
    const DOORBELL_BITS: i64 = 0x3ff;
    const WAVE_ABORT: i64 = 0x400;
    const INTERRUPT: i64 = 1;
    const FATAL_HALT: i64 = 5;

    let isa = func.isa();
    let (message, saved_m0) = (Operand::from(File::SGPR.get(0)), Operand::from(File::TTMP.get(2)));
    let (report, halt) = (func.new_block(), func.new_block());
    let code = [
        with_immediate(isa, op::S_TRAP, HSA_TRAP),
        NewInst::listing(isa, op::S_SENDMSG_RTN_B32, [message, GET_DOORBELL.into()]),
        NewInst::listing(isa, op::S_MOV_B32, [saved_m0, RegOperand::from(PhysReg::M0).with(RegFlags::UNDEF).into()]),
        NewInst::listing(isa, op::S_AND_B32, [message, message, DOORBELL_BITS.into()]),
        NewInst::listing(isa, op::S_OR_B32, [PhysReg::M0.into(), message, WAVE_ABORT.into()]),
        with_immediate(isa, op::S_SENDMSG, INTERRUPT),
        NewInst::listing(isa, op::S_MOV_B32, [PhysReg::M0.into(), saved_m0]),
    ];
    blocks::append(func, report, code);
    func.blocks[report].successors.push(halt.into());
    blocks::append(func, halt, [with_immediate(isa, op::S_SETHALT, FATAL_HALT)]);
    blocks::jump(func, halt, halt);
    handlers.extend([report, halt]);
    report
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::parse_function;

    #[test]
    fn traps_share_a_handler_that_never_returns() {
        let mut func = parse_function("bb.0:\nSIMULATED_TRAP\nS_NOP 0\nSIMULATED_TRAP\nS_ENDPGM 0");
        expand(&mut func);
        let &[first, second, end, report, halt] = &func.layout[..] else { panic!("{:?}", func.layout) };
        let successors = [first, second, end, report, halt].map(|block| Vec::from_iter(func.successors(block)));
        assert_eq!(successors, [vec![second, report], vec![end, report], vec![], vec![halt], vec![halt]]);
        assert_eq!(Vec::from_iter(func.all_insts().filter_map(InstRef::branch_target)), [report, report, halt]);
    }
}
