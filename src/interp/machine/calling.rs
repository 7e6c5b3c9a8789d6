//! Works out a machine function's [`Interface`] from its calling convention, its function info and its IR.

use super::frame::STACK_POINTER;
use super::place::Place;
use super::subject::Declarations;
use crate::interp::Interface;
use crate::interp::calling::{ArgumentRegisters, Declared, MAX_KERNARG_BYTES, wanted_specials};
use crate::ir::{Convention, Function, Property};
use crate::target::PhysReg;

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
        let specials = wanted_specials(declaration)
            .filter_map(|(key, what)| declaration.info.argument(key).map(|it| (what, it.reg, it.mask)));
        interface.special_registers = specials.collect();
        interface.specials = interface.special_registers.iter().map(|&(what, ..)| what).collect();
        interface.kernarg_bytes =
            declaration.info.explicit_kernarg_size.map(|bytes| MAX_KERNARG_BYTES.min(bytes.into()));
        interface.lds_bytes = declaration.info.lds_size.unwrap_or(0).into();
        if let Some(prototype) = ir.prototype(declaration) {
            let is_taken =
                |reg| interface.is_special(reg) || interface.implicit_buffer.is_some_and(|it| it.overlaps(reg));
            let registers = ArgumentRegisters::new(declaration, interface.isa, is_taken);
            interface.locate_parameters(&prototype, declaration, registers, |_| true);
        }
        interface.inputs = live_ins(func).into_iter().filter(|&reg| !interface.sets_up(reg)).collect();
        interface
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
