//! Prints each instruction as one line of assembly. This file also prints the operands of scalar instructions.
//!
//! ```text
//! $vgpr0_hi16 = V_ADD_F16_t16_e64 1, $vgpr1_lo16, 0, 15360, 1, 0, 0    =>    v_add_f16_e64 v0.h, -v1.l, 1.0 clamp
//! ```

use std::fmt::{self, Write};

use super::lines::LineTracker;
use super::text::FUNCTION_NUMBER;
use super::{Resources, inline_asm, operand};
use crate::ir::{Block, Function, IdSet, InstRef, Operand};
use crate::llvm_ir::IrModule;
use crate::source::{Diagnostic, Kind};
use crate::syntax::print_inst;
use crate::target::gfx11::{LGKM_CNT, VM_CNT, decode_wait};
use crate::target::{
    Dependency, Family, Features, Flags, InstDesc, OperandSpec, OperandType, Role, Target, Wait, Wave, op,
};

/// Whether the chip has `opcode` and this printer supports it. The printer may still refuse an instruction's operands.
pub(crate) fn has_encoding(desc: &InstDesc, target: Target) -> bool {
    let is_float = |spec: &OperandSpec| matches!(spec.ty, OperandType::F16 | OperandType::F32);
    let is_scalar_float = || desc.is(Flags::SALU) && desc.operands().iter().any(is_float);
    !desc.is(Flags::SDWA)
        && desc.is_real()
        && (target.wave == Wave::W32 || !desc.has(Role::VdstX))
        && (target.chip.has(Features::SALU_FLOAT) || !is_scalar_float())
}

/// The size of the instruction's encoding.
pub(crate) fn encoded_bytes(inst: InstRef) -> u32 {
    if inst.is(Flags::META) { 0 } else { bytes_as(inst, encoded_as(inst)) }
}

fn bytes_as(inst: InstRef, desc: &InstDesc) -> u32 {
    if inst.is_inline_asm() {
        return inline_asm::estimated_bytes(inst);
    }
    // An image instruction lists its further address registers in a third dword.
    if desc.is(Flags::IMAGE) && desc.index_of(Role::Vaddr0).map(|first| first + 1) != desc.index_of(Role::Srsrc) {
        return desc.bytes() + 4;
    }
    let is_literal = |(spec, operand): (&OperandSpec, &Operand)| match *operand {
        Operand::Imm(value) => spec.takes_constants() && !spec.ty.is_inline(value),
        Operand::Symbol(_) => spec.takes_constants(),
        _ => false,
    };
    let has_literal = inst.desc().operands().iter().zip(inst.operands()).any(is_literal)
        && !desc.has(Role::Imm)
        && !desc.has(Role::ImmX);
    desc.bytes() + if has_literal { 4 } else { 0 }
}

/// Prints the function's code, and adds its instructions and registers to `used`. Also returns the source files that its
/// line information names.
pub(super) fn print_body(
    func: &Function,
    module: &IrModule,
    used: &mut Resources,
) -> Result<(String, Vec<String>), Diagnostic> {
    const USUAL_LINE: usize = 40;
    let (mut targets, mut lines) = (IdSet::with_capacity(func.blocks.len()), 0);
    for &block in &func.layout {
        lines += func.blocks[block].insts.len();
        let branches = func.block_insts(block).filter(|inst| !inst.is(Flags::VALU | Flags::VMEM | Flags::SMEM));
        branches.filter_map(InstRef::branch_target).for_each(|target| _ = targets.insert(target));
    }
    let mut out = String::with_capacity(USUAL_LINE * lines);
    let mut tracker = LineTracker::start(&mut out, func, module);
    for &block in &func.layout {
        if targets.contains(block) {
            label(&mut out, func, block);
            out.push_str(":\n");
        }
        for inst in func.block_insts(block).filter(|inst| !inst.is(Flags::META)) {
            let desc = encoded_as(inst);
            if let Some(tracker) = &mut tracker {
                tracker.note(&mut out, inst);
            }
            print(&mut out, inst, desc)?;
            used.add(inst, bytes_as(inst, desc));
        }
    }
    Ok((out, tracker.map_or_else(Vec::new, |tracker| tracker.files)))
}

fn label(out: &mut String, func: &Function, block: Block) {
    out.push_str(".LBB");
    out.extend([FUNCTION_NUMBER, '_']);
    out.push_str(itoa::Buffer::new().format(func.blocks[block].number));
}

fn print(out: &mut String, inst: InstRef, desc: &'static InstDesc) -> Result<(), Diagnostic> {
    match inst.opcode() {
        op::INLINEASM => return inline_asm::print(out, inst),
        op::SI_RETURN_TO_EPILOG => {
            out.push_str("\t; The shader's epilog follows.\n");
            return Ok(());
        }
        _ => {}
    }
    Line { out, inst, desc, has_operands: false }.write().map_err(|fmt::Error| {
        let message = format!("cannot encode `{}` for {}", print_inst(inst).trim(), inst.func.target);
        inst.diagnostic(Kind::Unsupported, message)
    })
}

/// The real opcode that supplies the mnemonic and the size. The operands still follow the instruction's own opcode.
fn encoded_as(inst: InstRef) -> &'static InstDesc {
    let for_half = || {
        let [low, high] = inst.desc().related.for_halves?;
        let half = inst.regs().filter_map(|(_, reg)| reg.physical_reg()).find(|reg| reg.lanes() == 1)?;
        Some(if half.is_high_half() { high } else { low })
    };
    let opcode = match inst.opcode() {
        op::SI_CALL => op::S_SWAPPC_B64,
        op::SI_TCRETURN | op::SI_TCRETURN_GFX | op::SI_TCRETURN_CHAIN | op::S_SETPC_B64_return => op::S_SETPC_B64,
        _ if inst.desc().is_real() => return inst.desc(),
        own => for_half().unwrap_or(own),
    };
    inst.isa().desc(opcode)
}

/// Writes one instruction. An error means that the target cannot encode it.
pub(super) struct Line<'a> {
    pub out: &'a mut String,
    pub inst: InstRef<'a>,
    pub desc: &'static InstDesc,
    pub has_operands: bool,
}

impl Line<'_> {
    fn write(&mut self) -> fmt::Result {
        let desc = self.desc;
        if !has_encoding(desc, self.inst.func.target) {
            return Err(fmt::Error);
        }
        self.out.write_char('\t')?;
        if let Some(halves) = desc.related.dual_halves {
            self.dual_halves(halves)?;
            return self.out.write_char('\n');
        }
        self.mnemonic()?;
        if desc.is(Flags::IMAGE) {
            self.image_operands()?;
        } else if desc.is(Flags::EXPORT) {
            self.export_operands()?;
        } else if desc.is(Flags::LDSDIR) {
            self.parameter_operands()?;
        } else if desc.is(Flags::VMEM | Flags::DS | Flags::SMEM) {
            self.memory_operands()?;
        } else if desc.is(Flags::VALU) {
            self.vector_operands()?;
        } else {
            self.scalar_operands()?;
        }
        self.out.write_char('\n')
    }

    fn mnemonic(&mut self) -> fmt::Result {
        let desc = self.desc;
        let mnemonic = desc.mnemonic().ok_or(fmt::Error)?;
        self.out.write_str(mnemonic.strip_suffix("_e64_dpp").unwrap_or(mnemonic))?;
        match (desc.is(Flags::DPP), desc.is(Flags::VOP3)) {
            (true, true) => self.out.write_str("_e64_dpp"),
            (true, false) if desc.is(Flags::VOPC) => Ok(()),
            (true, false) => self.out.write_str("_dpp"),
            (false, _) if !desc.is(Flags::SUFFIXED) || desc.operands().is_empty() => Ok(()),
            (false, is_wide) => self.out.write_str(if is_wide { "_e64" } else { "_e32" }),
        }
    }

    /// Writes the separator before the next operand, and returns the text to append that operand to.
    pub fn next(&mut self) -> &mut String {
        if std::mem::replace(&mut self.has_operands, true) {
            self.out.push(',');
        }
        self.out.push(' ');
        self.out
    }

    pub fn operand(&mut self, index: usize) -> fmt::Result {
        self.next();
        self.value(index)
    }

    pub fn value(&mut self, index: usize) -> fmt::Result {
        let (func, ty) = (self.inst.func, self.inst.spec(index).ok_or(fmt::Error)?.ty);
        match self.inst.operands()[index] {
            Operand::Reg(reg) => match reg.physical_reg().ok_or(fmt::Error)? {
                reg if reg.lanes() != 1 => operand::register(self.out, reg),
                half if self.desc.opcode != self.inst.opcode() => operand::register(self.out, half.first_dword()),
                half if func.target.true16 => operand::register(self.out, half),
                _ => Err(fmt::Error),
            },
            Operand::Imm(value) => operand::constant(self.out, value, ty),
            Operand::Block(block) => {
                label(self.out, func, block);
                Ok(())
            }
            other => operand::relocation(self.out, func, other),
        }
    }

    pub fn flag(&mut self, is_set: bool, word: &str) -> fmt::Result {
        if is_set { write!(self.out, " {word}") } else { Ok(()) }
    }

    fn scalar_operands(&mut self) -> fmt::Result {
        let immediate = self.inst.field(Role::Simm16) & 0xffff;
        match self.desc.opcode.family() {
            Family::S_WAITCNT => return self.wait_counts(immediate),
            Family::S_WAITCNT_DEPCTR => return self.dependency(immediate),
            Family::S_DELAY_ALU => return self.delays(immediate),
            Family::S_ENDPGM if immediate == 0 => return Ok(()),
            Family::S_SETREG_B32 | Family::S_SETREG_IMM32_B32 => self.hardware_register(immediate)?,
            _ => {}
        }
        for (index, spec) in self.inst.desc().operands().iter().enumerate().filter(|(_, it)| it.tied_to.is_none()) {
            match (spec.role, self.desc.opcode.family()) {
                (Role::Callee | Role::Other, _) | (Role::Simm16, Family::S_SETREG_B32 | Family::S_SETREG_IMM32_B32) => {
                }
                (Role::Simm16, Family::S_GETREG_B32) => self.hardware_register(immediate)?,
                (Role::Simm16, _) if spec.ty != OperandType::Label => {
                    operand::constant(self.next(), immediate, OperandType::I32)?;
                }
                _ => self.operand(index)?,
            }
        }
        Ok(())
    }

    fn wait_counts(&mut self, immediate: i64) -> fmt::Result {
        const EXPORT_COUNT: i64 = 7;
        let wait = decode_wait(self.desc.opcode, immediate);
        let wait = wait.filter(|&wait| wait != Wait::NONE || immediate & EXPORT_COUNT != EXPORT_COUNT);
        let Some(wait) = wait else { return write!(self.out, " {immediate:#x}") };
        for counter in [VM_CNT, LGKM_CNT].into_iter().filter(|&counter| wait[counter] != Wait::ANY) {
            self.out.extend([" ", counter.name(), "(", itoa::Buffer::new().format(wait[counter]), ")"]);
        }
        match immediate & EXPORT_COUNT {
            EXPORT_COUNT => Ok(()),
            count => write!(self.out, " expcnt({count})"),
        }
    }

    fn dependency(&mut self, immediate: i64) -> fmt::Result {
        match Dependency::ALL.into_iter().find(|dependency| dependency.encode() == immediate) {
            Some(dependency) => write!(self.out, " depctr_{}(0)", dependency.name()),
            None => write!(self.out, " {immediate:#x}"),
        }
    }

    fn delays(&mut self, immediate: i64) -> fmt::Result {
        #[rustfmt::skip]
        const DELAYS: [&str; 12] = [
            "NO_DEP", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2",
            "TRANS32_DEP_3", "FMA_ACCUM_CYCLE_1", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3",
        ];
        const SKIPS: [&str; 6] = ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];
        let name = |names: &[&'static str], field: i64| names.get(field as usize).copied().ok_or(fmt::Error);
        self.out.extend([" instid0(", name(&DELAYS, immediate & 15)?, ")"]);
        if immediate > 15 {
            let (skip, second) = (name(&SKIPS, immediate >> 4 & 7)?, name(&DELAYS, immediate >> 7)?);
            self.out.extend([" | instskip(", skip, ") | instid1(", second, ")"]);
        }
        Ok(())
    }

    fn hardware_register(&mut self, bits: i64) -> fmt::Result {
        write!(self.next(), "hwreg({}, {}, {})", bits & 63, bits >> 6 & 31, (bits >> 11) + 1)
    }
}

#[cfg(test)]
pub(crate) fn assembly_of(inst: InstRef) -> String {
    let mut line = String::new();
    let printed = if inst.is(Flags::META) { Ok(()) } else { print(&mut line, inst, encoded_as(inst)) };
    printed.map_or_else(|refusal| refusal.to_string(), |()| line.trim().replace(FUNCTION_NUMBER, "0"))
}
