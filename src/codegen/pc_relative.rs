//! Expands `SI_PC_ADD_REL_OFFSET`, which computes the address of a global from the program counter.
//!
//! Before: registers are physical. After: each address is an `S_GETPC_B64` and two additions.
//!
//! A relocation gives the distance from the literal that holds it, but the sum starts from the end of `S_GETPC_B64`. So
//! each offset must include the bytes between the two. A later pass that may insert code there, as the hazard pass
//! does, must run inside [`keeping_addresses`].
//!
//! ```text
//!                                                              $sgpr0_sgpr1 = S_GETPC_B64
//! $sgpr0_sgpr1 = SI_PC_ADD_REL_OFFSET lo @g, hi @g     =>      $sgpr0 = S_ADD_U32 $sgpr0, lo @g + 4
//!                                                              $sgpr1 = S_ADDC_U32 $sgpr1, hi @g + 12
//! ```

use super::assembly::encoded_bytes;
use crate::ir::{Function, Inst, NewInst, Operand, SymbolKind, Text};
use crate::target::{Role, op};

pub(super) fn expand(func: &mut Function) {
    if !func.all_insts().any(|inst| inst.opcode() == op::SI_PC_ADD_REL_OFFSET) {
        return;
    }
    keeping_addresses(func, expand_sums);
}

fn expand_sums(func: &mut Function) {
    let isa = func.isa();
    func.expand_insts(|out, id| {
        let inst = out.func.inst(id);
        let (op::SI_PC_ADD_REL_OFFSET, &[_, low, high]) = (inst.opcode(), inst.explicit_operands()) else {
            return None;
        };
        let address = inst.result()?.physical_reg()?;
        out.emit(NewInst::listing(isa, op::S_GETPC_B64, [address.into()]));
        for (half, (opcode, distance)) in address.dwords().zip([(op::S_ADD_U32, low), (op::S_ADDC_U32, high)]) {
            out.emit(NewInst::listing(isa, opcode, [half.into(), half.into(), distance]));
        }
        Some(())
    });
}

/// Runs `step`, and corrects the PC-relative offsets for any code that it inserts.
pub(super) fn keeping_addresses<T>(func: &mut Function, step: impl FnOnce(&mut Function) -> T) -> T {
    if !func.has_symbols() {
        return step(func);
    }
    add_gaps(func, -1);
    let outcome = step(func);
    add_gaps(func, 1);
    outcome
}

/// Adds to each PC-relative literal its distance from the preceding `S_GETPC_B64`, or subtracts that if `sign` is -1.
fn add_gaps(func: &mut Function, sign: i64) {
    let mut gaps = Vec::new();
    let mut since_pc = 0_i64;
    for inst in func.all_insts().skip_while(|inst| inst.opcode() != op::S_GETPC_B64) {
        if matches!(inst.opcode(), op::S_ADD_U32 | op::S_ADDC_U32) {
            let literal = inst.get(Role::Src1).filter(|operand| matches!(operand, Operand::Symbol(_)));
            gaps.extend(literal.map(|literal| (inst.id, literal, since_pc + i64::from(inst.desc().bytes()))));
        }
        since_pc = if inst.opcode() == op::S_GETPC_B64 { 0 } else { since_pc + i64::from(encoded_bytes(inst)) };
    }
    for (inst, literal, gap) in gaps {
        add_to_offset(func, inst, literal, sign * gap);
    }
}

fn add_to_offset(func: &mut Function, inst: Inst, literal: Operand, gap: i64) {
    let Operand::Symbol(id) = literal else { return };
    let symbol = func.symbol(id);
    let SymbolKind::Global { name, offset, target_flags } = symbol.kind else { return };
    if !func.text(target_flags).contains("rel32") {
        return;
    }
    let offset = offset.wrapping_add(gap);
    // Keep the symbol's text up to the end of its name, with any closing quote, and write the new offset after it.
    let text = func.text(symbol.text);
    let (start, rest) = text.split_at((name.end - symbol.text.start) as usize);
    let quote = if rest.starts_with('"') { "\"" } else { "" };
    let text = format!("{start}{quote} {} {}", if offset < 0 { '-' } else { '+' }, offset.unsigned_abs());
    let text = func.add_text(&text);
    let rebased = |at: u32| at - symbol.text.start + text.start;
    let name = Text { start: rebased(name.start), end: rebased(name.end) };
    let moved = func.add_symbol(SymbolKind::Global { name, offset, target_flags }, text);
    func.replace_inst(inst, &func.inst(inst).to_new().with(Role::Src1, moved));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codegen::assembly::assembly_of;
    use crate::codegen::hazards;
    use crate::syntax::parse_function_for;

    #[test]
    fn offsets_count_the_hazard_fixes_in_between() {
        let mut func = parse_function_for(
            "-mattr=+wavefrontsize64",
            "bb.0:
               $vgpr0 = V_CNDMASK_B32_e64 0, 0, 0, 1, $sgpr0_sgpr1
               $sgpr0_sgpr1 = SI_PC_ADD_REL_OFFSET target-flags(amdgpu-rel32-lo) &g - 20, \
                                                   target-flags(amdgpu-rel32-hi) &g - 20",
        );
        expand(&mut func);
        keeping_addresses(&mut func, hazards::fix);
        let expected = [
            "s_getpc_b64 s[0:1]",
            "s_waitcnt_depctr depctr_sa_sdst(0)",
            "s_add_u32 s0, s0, g@rel32@lo-12",
            "s_addc_u32 s1, s1, g@rel32@hi-4",
        ];
        assert_eq!(Vec::from_iter(func.all_insts().skip(1).map(assembly_of)), expected);
    }
}
