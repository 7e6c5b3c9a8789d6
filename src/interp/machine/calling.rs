//! Works out a machine function's [`Interface`] from its calling convention, its function info and its IR.

use super::frame::STACK_POINTER;
use super::place::Place;
use super::subject::Declarations;
use crate::interp::Interface;
use crate::interp::calling::{ArgumentRegisters, Declared, MAX_KERNARG_BYTES, wanted_specials, wants_workgroup_id};
use crate::interp::interface::Special;
use crate::ir::{ArgumentRegister, Convention, Function, PreloadedValue, Property};
use crate::target::calls::SCRATCH_DESCRIPTOR;
use crate::target::{Features, File, PhysReg};

/// The name of the stack's descriptor in MIR until a real register is chosen.
pub(super) const SCRATCH_DESCRIPTOR_PLACEHOLDER: PhysReg = PhysReg::special("private_rsrc_reg");

/// The most SGPRs that hardware fills from a kernel's descriptor and arguments.
const MAX_USER_SGPRS: u32 = 16;

/// Where RDNA4 has the workgroup's ids, in every function.
const IDS_IN_TRAP_REGISTERS: [ArgumentRegister; 3] = [
    ArgumentRegister { value: PreloadedValue::WorkgroupIdX, reg: File::TTMP.get(9), mask: u32::MAX },
    ArgumentRegister { value: PreloadedValue::WorkgroupIdY, reg: File::TTMP.get(7), mask: 0xffff },
    ArgumentRegister { value: PreloadedValue::WorkgroupIdZ, reg: File::TTMP.get(7), mask: 0xffff_0000 },
];
pub(super) const WAVE_ID_REGISTER: PhysReg = File::TTMP.get(8);
pub(super) const WAVE_ID_MASK: u32 = 0x1f << 25;

/// The registers from which `func` may read preloaded values. If a value is in two, its code reads the first.
pub(super) fn preloaded_registers(func: &Function, declaration: &Function) -> Vec<ArgumentRegister> {
    let has_ids = func.target.chip.has(Features::ARCHITECTED_SGPRS);
    let ids = (0..3).filter(|&axis| has_ids && wants_workgroup_id(declaration, axis));
    ids.map(|axis| IDS_IN_TRAP_REGISTERS[axis]).chain(declaration.info.arguments.iter().flatten().copied()).collect()
}

impl Declared for Function {
    fn convention(&self) -> Convention {
        Function::convention(self)
    }

    fn has_convention(&self, name: &str) -> bool {
        Function::has_convention(self, name)
    }

    fn attribute(&self, key: &str) -> Option<&str> {
        Function::attribute(self, key)
    }
}

impl Interface {
    pub(super) fn of_machine_function(
        func: &Function,
        declaration: &Function,
        ir: &dyn Declarations,
        triple: Option<&str>,
    ) -> Self {
        let mut interface = Self::new(declaration, func.target, triple, ir.required_threads(declaration));
        let preloaded = preloaded_registers(func, declaration);
        for (key, what) in wanted_specials(declaration) {
            let registers = preloaded.iter().filter(|it| it.value == key);
            interface.special_registers.extend(registers.map(|it| (what, it.reg, it.mask)));
        }
        if func.target.chip.has(Features::ARCHITECTED_SGPRS) {
            interface.special_registers.push((Special::Wave, WAVE_ID_REGISTER, WAVE_ID_MASK));
        }
        interface.add_scratch_registers(declaration);
        let live_ins = live_ins(func);
        if func.target.chip.has(Features::KERNARG_PRELOAD) && interface.convention == Convention::Kernel {
            interface.add_preloaded_arguments(&preloaded, &live_ins);
        }
        interface.specials = interface.special_registers.iter().map(|&(what, ..)| what).collect();
        interface.kernarg_bytes =
            declaration.info.explicit_kernarg_size.map(|bytes| MAX_KERNARG_BYTES.min(bytes.into()));
        interface.lds_bytes = declaration.info.lds_size.unwrap_or(0).into();
        if let Some(prototype) = ir.prototype(declaration) {
            let is_taken =
                |reg| interface.is_special(reg) || interface.leading_sgprs.is_some_and(|it| it.overlaps(reg));
            let registers = ArgumentRegisters::new(declaration, interface.isa, is_taken);
            interface.locate_parameters(&prototype, declaration, registers, |_| true);
        }
        interface.inputs = live_ins.into_iter().filter(|&reg| !interface.sets_up(reg)).collect();
        interface
    }

    /// The registers from which a prologue sets the stack up, on chips whose hardware does not.
    fn add_scratch_registers(&mut self, declaration: &Function) {
        let listed = |value| declaration.info.argument(value).map(|it| it.reg);
        let descriptor =
            if self.is_entry() { listed(PreloadedValue::PrivateSegmentBuffer) } else { Some(SCRATCH_DESCRIPTOR) };
        if let Some(descriptor) = descriptor.filter(|_| self.has_buffer_scratch) {
            let names = [descriptor, SCRATCH_DESCRIPTOR_PLACEHOLDER];
            self.special_registers.extend(names.map(|reg| (Special::ScratchDescriptor, reg, u32::MAX)));
        }
        // These two kinds of shader list the wave's offset among their own parameters.
        let lists_offset = declaration.has_convention("amdgpu_hs") || declaration.has_convention("amdgpu_gs");
        let wave_offset = listed(PreloadedValue::PrivateSegmentWaveByteOffset).filter(|_| !lists_offset);
        let zeros = wave_offset.into_iter().chain(listed(PreloadedValue::FlatScratchInit));
        self.special_registers.extend(zeros.map(|reg| (Special::Zero, reg, u32::MAX)));
    }

    /// Hardware copies the first dwords of the arguments to the SGPRs that follow the kernel's pointers.
    fn add_preloaded_arguments(&mut self, listed: &[ArgumentRegister], live_ins: &[PhysReg]) {
        use PreloadedValue::{DispatchId, FlatScratchInit, KernargSegmentPtr, PrivateSegmentSize};
        let number = |reg: PhysReg| reg.place().filter(|&(file, _)| file == File::SGPR).map(|(_, number)| number);
        let comes_before = |it: &&ArgumentRegister| {
            matches!(it.value, KernargSegmentPtr | DispatchId | FlatScratchInit | PrivateSegmentSize)
        };
        let ends = listed.iter().filter(comes_before).filter_map(|it| Some(number(it.reg)? + it.reg.lanes() / 2));
        let Some(first) = ends.max() else { return };
        for &reg in live_ins {
            if let Some(number) = number(reg).filter(|it| (first..MAX_USER_SGPRS).contains(it) && !self.is_special(reg))
            {
                self.special_registers.push((Special::PreloadedArgument(4 * (number - first)), reg, u32::MAX));
            }
        }
    }

    fn sets_up(&self, reg: PhysReg) -> bool {
        let is_stack_pointer = Place::physical(reg) == STACK_POINTER && !self.is_entry();
        is_stack_pointer || reg.overlaps(PhysReg::EXEC) || self.is_special(reg)
    }

    fn is_special(&self, reg: PhysReg) -> bool {
        self.special_registers.iter().any(|(_, special, _)| special.overlaps(reg))
    }
}

/// The live-in dwords, sorted. If the MIR lists none and does not track liveness, they are the registers that it reads
/// before writing them.
fn live_ins(func: &Function) -> Vec<PhysReg> {
    let in_entry = func.layout.first().into_iter().flat_map(|&entry| &func.blocks[entry].live_ins);
    let mut listed: Vec<_> = in_entry.map(|live| live.reg).chain(func.live_ins.iter().map(|&(reg, _)| reg)).collect();
    if listed.is_empty() && func.property(Property::TracksLiveness) != Some(true) {
        let mut written = rustc_hash::FxHashSet::default();
        for inst in func.all_insts() {
            let reads = inst.reads().filter_map(|read| read.physical_reg()).flat_map(PhysReg::dwords);
            listed.extend(reads.filter(|reg| reg.place().is_some() && !written.contains(reg)));
            written.extend(inst.defs().filter_map(|def| def.physical_reg()).flat_map(PhysReg::dwords));
        }
    }
    let mut dwords: Vec<_> = listed.into_iter().flat_map(PhysReg::dwords).collect();
    dwords.retain(|&reg| Place::physical(reg).lanes != 0);
    dwords.sort();
    dwords.dedup();
    dwords
}
