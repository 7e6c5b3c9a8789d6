//! A function's interface: its parameters, its preloaded registers and the launches that it allows.

use super::address::{Address, Space};
use super::state::State;
use crate::ir::Convention;
use crate::llvm_ir::{Type, TypeKind, address_space};
use crate::target::{Isa, PhysReg, Wave};

/// The addresses at which the interpreter puts what the runtime would provide.
pub(super) const DISPATCH_PACKET: u64 = 0x2000_0000_0000_0000;
pub(super) const QUEUE: u64 = DISPATCH_PACKET + 0x1000;
pub(super) const KERNEL_ARGUMENTS: u64 = DISPATCH_PACKET + 0x2000;
pub(super) const KERNARG_HEADER_BYTES: usize = 36;

/// An input that hardware or the runtime provides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Special {
    DispatchPacket,
    Queue,
    KernelArguments,
    HiddenArguments,
    Zero,
    Workgroup(usize),
    Thread(usize),
    /// The number of the wave in its workgroup.
    Wave,
    ScratchDescriptor,
    /// The dword at this offset among a kernel's arguments, which hardware preloads into an SGPR.
    PreloadedArgument(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    /// At this offset among the kernel's arguments.
    Kernarg(u64),
    /// In these registers, one dword in each. Any part that is passed on the stack is left out.
    Registers(Vec<PhysReg>),
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub ty: Type,
    pub location: Location,
    /// `Some(true)` for `signext`, and `Some(false)` for `zeroext`.
    pub extension: Option<bool>,
    /// The size in its `dereferenceable` attribute, or zero.
    pub(super) dereferenceable: u64,
    /// The alignment of a pointer, in bytes.
    pub align: u64,
    /// It is `noalias` or `sret`.
    pub is_noalias: bool,
    pub is_nonnull: bool,
    /// It is `inreg`, so it is the same in all threads even where the SGPRs have run out.
    pub is_uniform: bool,
    /// See `llvm_ir::Parameter::range`.
    pub range: Option<[i128; 2]>,
    /// The float classes that `nofpclass` rules out, as a mask for `V_CMP_CLASS`.
    pub excluded_classes: u32,
}

impl Parameter {
    /// Whether `dereferenceable` covers the byte at `address`, given the pointer that `thread` has in `state`.
    pub(super) fn promises(&self, state: &State, thread: usize, address: u64) -> bool {
        let dword = |reg| state.registers.iter().find(|setting| setting.reg == reg)?.value(thread);
        let pointer = || match self.location {
            Location::Kernarg(offset) => {
                let bytes = state.kernarg.get(offset as usize..)?.get(..8)?;
                bytes.iter().try_rfold(0, |high, &byte| Some(high << 8 | u64::from(byte?)))
            }
            Location::Registers(ref registers) => {
                registers.iter().try_rfold(0, |high, &reg| Some(high << 32 | dword(reg)?))
            }
        };
        self.dereferenceable > 0
            && self.ty.size == 8
            && pointer().is_some_and(|start| address.wrapping_sub(start) < self.dereferenceable)
    }
}

pub(crate) struct Interface {
    pub(super) isa: &'static Isa,
    pub convention: Convention,
    pub wave: Wave,
    /// The stack is reached through a buffer descriptor, and the stack pointer counts the bytes of the whole wave.
    pub(super) has_buffer_scratch: bool,
    /// Only HSA has one. Without it `llvm.trap` ends the wave, and `llvm.debugtrap` does nothing.
    pub(super) has_trap_handler: bool,
    /// `None` without IR.
    pub parameters: Option<Vec<Parameter>>,
    /// The offsets of the hidden arguments that LLVM has appended to a kernel's parameters, to have them preloaded.
    pub(super) hidden_parameters: Vec<u64>,
    /// The size of a kernel's explicit arguments, where it is known.
    pub kernarg_bytes: Option<u64>,
    /// If the triple names no OS, a header with the sizes of the launch precedes the explicit arguments.
    pub(super) has_kernarg_header: bool,
    /// A shader's arguments come after these SGPRs, which hold Mesa's pointer and then the base of flat scratch.
    pub(super) leading_sgprs: Option<PhysReg>,
    /// The alignment of the hidden arguments, which follow the explicit ones.
    pub(super) hidden_alignment: usize,
    /// The live-in registers that a state must give values for, split into dwords.
    pub inputs: Vec<PhysReg>,
    /// The least and the most threads in a workgroup.
    pub thread_limits: (u32, u32),
    pub required_threads: Option<[u32; 3]>,
    /// The most workgroups along each axis.
    pub max_grid: [u32; 3],
    /// It is a graphics shader, so its waves may start with any EXEC.
    pub is_graphics: bool,
    /// It is the IR of a pixel shader, whose unused inputs take no registers.
    pub skips_unused_inputs: bool,
    /// What the function is told by hardware or by its caller.
    pub(super) specials: Vec<Special>,
    /// The registers that those arrive in, each with a mask of its bits. The IR of a kernel has none.
    pub(super) special_registers: Vec<(Special, PhysReg, u32)>,
    /// The LDS that a kernel declares.
    pub lds_bytes: u64,
}

impl Interface {
    /// Where a kernel's explicit arguments begin.
    pub(super) fn first_argument(&self) -> u64 {
        KERNEL_ARGUMENTS + if self.has_kernarg_header { KERNARG_HEADER_BYTES as u64 } else { 0 }
    }

    /// How far the hidden arguments lie from the start of the kernarg segment. `given` is the size of the explicit
    /// arguments, for a kernel that does not state it.
    pub(super) fn hidden_arguments_offset(&self, given: u64) -> u64 {
        let explicit = self.kernarg_bytes.unwrap_or(given).next_multiple_of(self.hidden_alignment as u64);
        self.first_argument() - KERNEL_ARGUMENTS + explicit
    }

    /// The offset of `address` in a kernel's explicit arguments, if it lies in them.
    pub fn kernarg_offset(&self, address: Address) -> Option<u64> {
        let offset = address.offset.checked_sub(self.first_argument()).filter(|_| address.space == Space::Global)?;
        Some(offset).filter(|&offset| Some(offset) < self.kernarg_bytes)
    }

    /// How many units of the stack pointer make one byte of a thread's stack.
    pub(super) fn stack_scale(&self) -> u64 {
        if self.has_buffer_scratch { self.wave.threads().into() } else { 1 }
    }

    /// Whether hardware starts the function, with a stack of its own.
    pub fn is_entry(&self) -> bool {
        matches!(self.convention, Convention::Kernel | Convention::Shader)
    }

    /// Whether a workgroup has one wave if the run has this many threads. A callee's run need not hold all of its
    /// workgroup, so there only the function's own limit counts.
    pub fn is_one_wave(&self, threads: u32) -> bool {
        (if self.is_entry() { threads } else { self.thread_limits.1 }) <= self.wave.threads()
    }

    /// Whether there is scratch besides the function's own stack. A kernel has no caller, but may take a pointer to some.
    pub(super) fn sees_other_scratch(&self) -> bool {
        let is_scratch = |parameter: &Parameter| parameter.ty.kind == TypeKind::Pointer(address_space::SCRATCH);
        !self.is_entry() || self.convention == Convention::Kernel && self.parameters.iter().flatten().any(is_scratch)
    }

    /// Whether this is a kernel whose `argumentInfo` is known, so that any arguments come from the kernarg segment.
    pub fn takes_kernarg(&self) -> bool {
        let is_listed = |special: &Special| !matches!(special, Special::Workgroup(_) | Special::Wave);
        self.convention == Convention::Kernel && self.specials.iter().any(is_listed)
    }

    /// Whether returning from the function ends the wave, so that no caller or epilogue runs after it.
    pub(super) fn ends_with_wave(&self) -> bool {
        self.convention == Convention::Kernel
    }

    /// Whether the function is told its threads' ids along `axis`.
    pub fn has_thread_id(&self, axis: usize) -> bool {
        self.specials.contains(&Special::Thread(axis))
    }

    pub fn has_workgroup_id(&self, axis: usize) -> bool {
        self.specials.contains(&Special::Workgroup(axis))
    }

    /// The size that the function demands of its workgroup, or else as near to one wave as it allows.
    pub fn usual_threads(&self, wave_threads: u32) -> [u32; 3] {
        let (least, most) = self.thread_limits;
        self.required_threads.unwrap_or([wave_threads.clamp(least, most), 1, 1])
    }

    /// Names an input that `state` leaves undefined.
    pub fn first_missing_input(&self, state: &State) -> Option<String> {
        if self.kernarg_bytes.is_some_and(|bytes| bytes > state.kernarg.len() as u64) {
            return Some(format!("the kernel's arguments from byte {} on", state.kernarg.len()));
        }
        let is_given = |reg: &PhysReg| {
            self.isa.callee_saved.contains(*reg) || state.registers.iter().any(|setting| setting.reg.overlaps(*reg))
        };
        self.inputs.iter().find(|reg| !is_given(reg)).map(|reg| format!("`{reg}`"))
    }
}
