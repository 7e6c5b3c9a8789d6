//! Lowers stack frames, calls and returns, following LLVM's calling convention.
//!
//! [`prepare`] runs before register allocation and [`build`] after it. The allocator never assigns `s30` to `s34`, so
//! this module needs no register scavenger.
//!
//! The frame of a kernel, a shader or a chain function starts at scratch address zero. A callable function's frame lies
//! above the stack pointer:
//!
//! ```text
//! incoming s32 ->  arguments on the stack
//!                  saved registers
//!                  stack objects, the smallest first
//! s32, in a call ->
//! ```
//!
//! A function that makes no call, and has no stack object of variable size, leaves `s32` where it is.

mod addresses;
mod layout;
mod prepare;
mod saves;

pub(super) use layout::has_dynamic_objects;
pub(crate) use prepare::{prepare, resolve_placeholder, static_lds_bytes};

use super::abi::{Abi, Callees};
use super::blocks;
use super::mask_ops::MaskOps;
use crate::ir::{Function, InstFlags, NewInst, RegFlags, RegOperand};
use crate::source::{Diagnostic, Kind};
use crate::target::calls::{FRAME_POINTER, RETURN_ADDRESS, STACK_POINTER};
use crate::target::{Flags, Isa, op};
use addresses::scalar;
use layout::{FrameBase, FrameLayout};
pub(super) use saves::InactiveWrites;
use saves::Saves;

/// Gives stack objects their addresses, and adds the prologue and epilogues. Returns how many bytes
/// of scratch each thread needs, not counting callees.
pub(super) fn build(func: &mut Function, inactive: &InactiveWrites) -> Result<u32, Diagnostic> {
    let (abi, callees) = (Abi::of(func), Callees::of(func));
    let mut saves = if abi.is_entry() { Saves::default() } else { Saves::of(func, abi, callees, inactive) };
    let layout = FrameLayout::of(func, callees, saves.most_bytes())?;
    require_own_pointers(func, &layout)?;
    let temporaries = addresses::resolve(func, &layout)?;
    if abi.has_caller() {
        saves.add_sgprs(temporaries.into_iter().chain(layout.base.pointers()));
    }
    let prologue = saves.store(func, layout.saves_offset).into_iter().chain(enter(func.isa(), &layout));
    let epilogue =
        Vec::from_iter(leave(func.isa(), &layout).into_iter().chain(saves.restore(func, layout.saves_offset)));
    add_prologue(func, prologue.collect());
    add_epilogues(func, &epilogue);
    layout.record(func);
    Ok(layout.bytes)
}

/// Refuses inline assembly that overwrites the frame or base pointer of a function that needs it.
fn require_own_pointers(func: &Function, layout: &FrameLayout) -> Result<(), Diagnostic> {
    for pointer in layout.base.pointers() {
        if let Some(inst) = func.all_insts().find(|inst| inst.is_inline_asm() && inst.writes_phys(pointer)) {
            return Err(inst
                .diagnostic(Kind::Unsupported, format!("this overwrites {pointer}, which points to the stack frame")));
        }
    }
    Ok(())
}

/// The part of the prologue that sets the stack, frame and base pointers.
fn enter(isa: &'static Isa, layout: &FrameLayout) -> Vec<NewInst> {
    let (stack, frame, bytes) = (STACK_POINTER.into(), FRAME_POINTER.into(), i64::from(layout.bytes).into());
    let grow = scalar(isa, op::S_ADD_I32, STACK_POINTER, [stack, bytes]);
    match layout.base {
        FrameBase::Zero { has_stack_pointer: true } => vec![scalar(isa, op::S_MOV_B32, STACK_POINTER, [bytes])],
        FrameBase::Zero { has_stack_pointer: false } | FrameBase::StackPointer => Vec::new(),
        FrameBase::FramePointer => vec![scalar(isa, op::S_MOV_B32, FRAME_POINTER, [stack]), grow],
        FrameBase::Realigned { alignment, base_pointer } => vec![
            scalar(isa, op::S_MOV_B32, base_pointer, [stack]),
            scalar(isa, op::S_ADD_I32, FRAME_POINTER, [stack, (alignment - 1).into()]),
            scalar(isa, op::S_AND_B32, FRAME_POINTER, [frame, (-alignment).into()]),
            grow,
        ],
    }
}

/// The instruction of an epilogue that restores the stack pointer, if the function moved it.
fn leave(isa: &'static Isa, layout: &FrameLayout) -> Option<NewInst> {
    let incoming = layout.base.for_arguments().filter(|&incoming| incoming != STACK_POINTER)?;
    Some(scalar(isa, op::S_MOV_B32, STACK_POINTER, [incoming.into()]))
}

fn add_prologue(func: &mut Function, prologue: Vec<NewInst>) {
    let Some(&first) = func.layout.first().filter(|_| !prologue.is_empty()) else { return };
    let mut entry = first;
    if func.layout.iter().any(|&block| func.successors(block).any(|successor| successor == first)) {
        entry = func.new_block();
        func.blocks[entry].successors.push(first.into());
        func.blocks[entry].live_ins = func.blocks[first].live_ins.clone();
        func.layout.insert(0, entry);
    }
    let body = std::mem::take(&mut func.blocks[entry].insts);
    blocks::append(func, entry, prologue.into_iter().map(|new| new.flagged(InstFlags::FRAME_SETUP)));
    func.blocks[entry].insts.extend(body);
}

fn add_epilogues(func: &mut Function, epilogue: &[NewInst]) {
    for block in func.layout.clone() {
        let last = func.block_insts(block).next_back();
        let Some(exit) = last.filter(|last| last.is(Flags::RETURN) && last.opcode() != op::S_ENDPGM) else { continue };
        let mut new = exit.to_new();
        if exit.opcode() == op::SI_RETURN {
            new.desc = func.isa().desc(op::S_SETPC_B64_return);
            new.operands.insert(0, RegOperand::from(RETURN_ADDRESS).with(RegFlags::UNDEF).into());
        }
        // A chain call says which threads the next function starts with.
        let is_chain_call = matches!(exit.opcode(), op::SI_CS_CHAIN_TC_W32 | op::SI_CS_CHAIN_TC_W64);
        let set_exec = is_chain_call.then(|| {
            new.desc = func.isa().desc(op::SI_TCRETURN_CHAIN);
            MaskOps::set_exec(func.isa(), func.target.wave, new.operands.remove(3))
        });
        func.blocks[block].insts.pop();
        let epilogue = epilogue.iter().map(|new| new.clone().flagged(InstFlags::FRAME_DESTROY));
        blocks::append(func, block, epilogue.chain(set_exec).chain([new]));
    }
}
