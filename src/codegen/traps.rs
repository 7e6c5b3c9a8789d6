//! Expands the traps that need more than an `S_TRAP`.
//!
//! Before: registers are physical. After: no `SIMULATED_TRAP` or `ENDPGM_TRAP` is left. Each becomes a branch that is
//! taken if any thread is active. It leads to a handler at the end of the function, which never returns.
//!
//! ```text
//! ENDPGM_TRAP      =>      S_CBRANCH_EXECNZ %bb.9
//!                          ...
//!                        bb.9:
//!                          S_ENDPGM 0
//! ```

use super::blocks;
use crate::ir::{Block, Function, InstRef, NewInst, Operand, RegFlags, RegOperand};
use crate::target::{File, Isa, Opcode, PhysReg, op};

pub(super) fn expand(func: &mut Function) {
    let is_trap = |inst: InstRef| matches!(inst.opcode(), op::SIMULATED_TRAP | op::ENDPGM_TRAP);
    if !func.all_insts().any(is_trap) {
        return;
    }
    let (mut simulated, mut ended, mut handlers) = (None, None, Vec::new());
    for block in std::mem::take(&mut func.layout) {
        let traps = func.block_insts(block).enumerate().filter(|&(_, inst)| is_trap(inst));
        let (ends, traps): (Vec<_>, Vec<_>) = traps.map(|(at, inst)| (at + 1, inst.id)).unzip();
        let pieces = blocks::split(func, block, &ends);
        for (&piece, trap) in pieces.iter().zip(traps) {
            let handler = match func.inst(trap).opcode() {
                op::SIMULATED_TRAP => *simulated.get_or_insert_with(|| abort_queue(func, &mut handlers)),
                _ => *ended.get_or_insert_with(|| end_program(func, &mut handlers)),
            };
            func.replace_inst(trap, &NewInst::listing(func.isa(), op::S_CBRANCH_EXECNZ, [handler.into()]));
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

/// `s_trap 2` does nothing in a privileged wave on gfx110x, so the wave then does the trap
/// handler's work: it interrupts the host with its queue's doorbell, and halts.
fn abort_queue(func: &mut Function, handlers: &mut Vec<Block>) -> Block {
    let isa = func.isa();
    const HSA_TRAP: i64 = 2;
    const GET_DOORBELL: i64 = 128;
    const DOORBELL_BITS: i64 = 0x3ff;
    const WAVE_ABORT: i64 = 0x400;
    const INTERRUPT: i64 = 1;
    const FATAL_HALT: i64 = 5;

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
