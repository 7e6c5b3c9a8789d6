//! Resolves what instruction selection leaves open about calls, the stack and LDS.
//!
//! Before: SSA form. After: calls define the return address, and LDS addresses are numbers. A stack object appears only
//! where its address can later be filled in without a spare register: as the `Saddr` of a scratch access, or as the
//! source of `S_MOV_B32` or `V_MOV_B32_e32`.
//!
//! ```text
//!                                                     %9:sreg_32 = S_MOV_B32 %stack.0
//! %2:sreg_32 = S_ADD_I32 %stack.0, %1         =>      %2:sreg_32 = S_ADD_I32 %9, %1
//! ```

use super::addresses::stack_object;
use crate::codegen::abi::Abi;
use crate::ir::{Emitter, Function, Inst, NewInst, Operand, RegFlags, RegOperand, SymbolKind};
use crate::llvm_ir::IrModule;
use crate::source::{Diagnostic, Kind};
use crate::target::calls::{FRAME_POINTER, GRAPHICS_REGISTER_MASK, REGISTER_MASK, RETURN_ADDRESS, STACK_POINTER};
use crate::target::{Flags, PhysReg, Role, class, op};

pub(crate) fn prepare(func: &mut Function, module: &IrModule) -> Result<(), Diagnostic> {
    let isa = func.isa();
    func.rewrite(|out, _, id| {
        let inst = out.func.inst(id);
        match inst.opcode() {
            // A call needs no stack adjustment, because its arguments go above the stack pointer.
            op::ADJCALLSTACKUP | op::ADJCALLSTACKDOWN => return Ok(()),
            op::GET_GROUPSTATICSIZE => {
                let size = Operand::Imm(static_lds_bytes(out.func).into());
                let new = NewInst::listing(isa, op::S_MOV_B32, inst.operands().iter().copied().take(1).chain([size]));
                out.func.replace_inst(id, &new);
            }
            op::SI_RETURN if !Abi::of(out.func).has_caller() => {
                out.func.replace_inst(id, &NewInst::new(isa, op::S_ENDPGM));
            }
            _ if inst.is(Flags::CALL) => call(out.func, id)?,
            _ if out.func.has_symbols() => resolve_symbols(out, module, id)?,
            _ => {}
        }
        out.keep(id);
        Ok(())
    })
}

/// Maps the placeholders `$sp_reg` and `$fp_reg` to real registers. Any other register maps to itself.
pub(crate) fn resolve_placeholder(reg: PhysReg) -> PhysReg {
    const STACK: PhysReg = PhysReg::special("sp_reg");
    const FRAME: PhysReg = PhysReg::special("fp_reg");
    match reg {
        STACK => STACK_POINTER,
        FRAME => FRAME_POINTER,
        _ => reg,
    }
}

/// The bytes of LDS that a kernel's variables take. Dynamic LDS begins at this offset.
pub(crate) fn static_lds_bytes(func: &Function) -> u32 {
    let Some(size @ 1..) = func.info.lds_size else { return 0 };
    size.checked_next_multiple_of(func.info.dynamic_lds_align.unwrap_or(1)).unwrap_or(size)
}

fn call(func: &mut Function, id: Inst) -> Result<(), Diagnostic> {
    let inst = func.inst(id);
    let is_known = |mask| inst.is(Flags::RETURN) || matches!(mask, REGISTER_MASK | GRAPHICS_REGISTER_MASK);
    if let Some(mask) = inst.register_mask().filter(|&mask| !is_known(mask)) {
        return Err(inst.diagnostic(Kind::Unsupported, format!("no calling convention of GFX11 preserves `{mask}`")));
    }
    if inst.opcode() == op::SI_CALL_ISEL {
        let mut new = NewInst { desc: inst.isa().desc(op::SI_CALL), ..inst.to_new() };
        new.operands.insert(0, RegOperand::from(RETURN_ADDRESS).with(RegFlags::DEF).into());
        func.replace_inst(id, &new);
    }
    Ok(())
}

fn resolve_symbols(out: &mut Emitter, module: &IrModule, id: Inst) -> Result<(), Diagnostic> {
    for index in 0..out.func.inst(id).operands().len() {
        let inst = out.func.inst(id);
        let operand @ Operand::Symbol(_) = inst.operands()[index] else { continue };
        if index == 0 && inst.is_inline_asm() {
            continue;
        }
        let lds_address = lds_address(inst.func, module, operand)?;
        let is_saddr = inst.is(Flags::SCRATCH) && inst.desc().index_of(Role::Saddr) == Some(index);
        let is_moved = matches!(inst.opcode(), op::S_MOV_B32 | op::V_MOV_B32_e32);
        let is_offset =
            inst.is_inline_asm() || inst.spec(index).is_some_and(|spec| spec.class(inst.func.target.wave).is_none());
        out.func.operands_mut(id)[index] = match lds_address {
            Some(address) if is_moved || is_offset => address,
            Some(address) => move_to_register(out, id, index, address),
            None if is_saddr || is_moved || stack_object(inst.func, operand).is_none() => continue,
            None => move_to_register(out, id, index, operand),
        };
    }
    Ok(())
}

fn lds_address(func: &Function, module: &IrModule, operand: Operand) -> Result<Option<Operand>, Diagnostic> {
    let Operand::Symbol(symbol) = operand else { return Ok(None) };
    let SymbolKind::Global { name, offset, .. } = func.symbol(symbol).kind else { return Ok(None) };
    let address = module.global(func.text(name))?.and_then(|global| global.variable.as_ref()?.absolute_address);
    Ok(address.map(|address| offset.wrapping_add_unsigned(address).into()))
}

/// Moves `value` to a new register, of a class that operand `index` of `user` accepts.
fn move_to_register(out: &mut Emitter, user: Inst, index: usize, value: Operand) -> Operand {
    let wanted = out.func.inst(user).spec(index).and_then(|spec| spec.class(out.func.target.wave));
    let (opcode, class) = match wanted {
        Some(wanted) if wanted.is_vgpr() => (op::V_MOV_B32_e32, class::VGPR_32),
        _ => (op::S_MOV_B32, class::SGPR_32),
    };
    out.define(class, NewInst::alu(out.isa(), opcode, [value])).into()
}
