//! The callee-saved registers of each calling convention.

use super::frame::has_epilogue;
use super::subject::{Declarations, Subject};
use crate::ir::{Convention, InstRef};
use crate::llvm_ir::{IrModule, Linkage};
use crate::target::calls::{FIRST_CHAIN_VGPR, FRAME_POINTER, STACK_POINTER};
use crate::target::{File, Flags, PhysReg, op};

/// The dwords that a function writes and must restore before it returns.
#[derive(Default)]
pub(super) struct Preserved {
    pub in_all_threads: Vec<PhysReg>,
    /// The VGPRs that must be restored only in the threads that were inactive at the call.
    pub in_inactive_threads: Vec<PhysReg>,
    /// Only inline assembly writes the stack pointer.
    pub gives_up_stack_pointer: bool,
}

impl Preserved {
    pub fn new(subject: Subject, ir: &dyn Declarations) -> Self {
        let (func, declaration) = (subject.func, subject.declaration());
        let defs = func.all_insts().flat_map(InstRef::defs).filter_map(|def| def.physical_reg());
        let mut written = Vec::from_iter(defs.flat_map(PhysReg::dwords).filter(|&reg| reg != STACK_POINTER));
        written.sort();
        written.dedup();
        // With interprocedural register allocation, a local function may clobber anything, since LLVM tells all its
        // callers.
        let is_local = matches!(ir.global(&func.name), Ok(Some(global)) if global.linkage == Linkage::Local);
        let is_chain_vgpr = |reg: PhysReg| matches!(reg.place(), Some((File::VGPR, FIRST_CHAIN_VGPR..)));
        let is_passed_on = |reg| func.all_insts().any(|inst| inst.is(Flags::RETURN) && inst.reads_phys(reg));
        // LLVM warns that it need not restore a reserved register that inline assembly clobbers.
        let is_given_up = |reg| {
            let mut writers = func.all_insts().filter(|inst| inst.writes_phys(reg)).peekable();
            writers.peek().is_some() && writers.all(|inst| inst.is_inline_asm())
        };
        let is_saved = |reg| match declaration.convention() {
            Convention::Shader => {
                declaration.has_convention("amdgpu_cs_chain_preserve") && is_chain_vgpr(reg) && !is_passed_on(reg)
            }
            _ if is_local && has_epilogue(subject) => false,
            Convention::Callable => func.isa().callee_saved.contains(reg),
            Convention::GraphicsCallable if reg == FRAME_POINTER => !is_given_up(reg),
            Convention::GraphicsCallable => func.isa().callee_saved.contains_in_graphics(reg),
            Convention::Kernel => false,
        };
        let owns_all_threads = declaration.info.has_init_whole_wave;
        let is_shared = |reg: PhysReg| match declaration.convention() {
            Convention::Callable | Convention::GraphicsCallable => reg.is_vector(),
            _ => declaration.is_chain_function() && !owns_all_threads && is_chain_vgpr(reg),
        };
        let (in_all_threads, mut others): (Vec<_>, Vec<_>) = written.into_iter().partition(|&reg| is_saved(reg));
        // With `llvm.amdgcn.writelane` the program itself may write to an inactive thread, so we cannot check those.
        let is_intrinsic = |inst: InstRef| inst.opcode() == op::V_WRITELANE_B32 && inst.virtual_regs().next().is_some();
        let uses_writelane = match subject.counterpart {
            Some(other) => other.all_insts().any(is_intrinsic),
            None => IrModule::of(declaration).definition(&func.name).is_some_and(|it| it.1.contains(".writelane")),
        };
        others.retain(|&reg| is_shared(reg) && !uses_writelane);
        Self { in_all_threads, in_inactive_threads: others, gives_up_stack_pointer: is_given_up(STACK_POINTER) }
    }
}
