//! Infers a function's target, calling convention and incoming registers from its code.

use rustc_hash::FxHashMap;

use crate::ir::{Convention, Function, InstRef, MemFlags, Reg, RegFlags, RegOperand};
use crate::target::{Bank, Chip, File, Flags, PhysReg, Role, Target, Wave, op};

/// The target that the functions of one compilation point to. Where they say nothing, it is the default.
pub(super) fn target(functions: &[Function]) -> Target {
    let insts = || functions.iter().flat_map(Function::all_insts);
    let has_scalar_floats = insts().any(|inst| {
        inst.is(Flags::SOP1 | Flags::SOP2 | Flags::SOPC) && inst.desc().implicit_uses().contains(&PhysReg::MODE)
    });
    let names_half =
        |inst: InstRef| inst.regs().any(|(_, reg)| inst.func.lanes(reg) == 1 && inst.func.bank(reg.reg) == Bank::Vgpr);
    let votes_for_wave64: i64 = insts().filter_map(wave).map(|wave| wave.pick(-1, 1)).sum();
    Target {
        wave: if votes_for_wave64 > 0 { Wave::W64 } else { Wave::W32 },
        true16: insts().any(names_half) || !insts().any(|inst| inst.desc().related.true16.is_some()),
        ..Target::new(if has_scalar_floats { Chip::GFX1150 } else { Chip::GFX1100 })
    }
}

/// By the width of a thread mask, or of EXEC where an instruction names it.
fn wave(inst: InstRef) -> Option<Wave> {
    inst.regs().find_map(|(index, reg)| {
        let is_named = !reg.is(RegFlags::IMPLICIT);
        let is_mask = match reg.physical_reg() {
            Some(PhysReg::EXEC) => is_named,
            Some(PhysReg::VCC_LO) if !is_named => true,
            // Wave64 code reads each half of EXEC on its own too, as for V_MBCNT.
            Some(PhysReg::EXEC_LO) => is_named && (reg.is_def() || inst.is(Flags::SOP2)),
            _ => inst.spec(index).is_some_and(|spec| spec.is_thread_mask()),
        };
        [Wave::W32, Wave::W64].into_iter().find(|wave| is_mask && wave.exec().lanes() == inst.func.lanes(reg))
    })
}

/// The registers that the entry block reads before it writes them.
pub(super) fn entry_live_ins(func: &Function) -> Vec<PhysReg> {
    let (mut live_ins, mut is_known) = (Vec::new(), vec![false; PhysReg::LANE_SPACE]);
    for inst in func.layout.first().into_iter().flat_map(|&entry| func.block_insts(entry)) {
        for operand in inst.reads().chain(inst.defs()) {
            let Some(reg) = operand.physical_reg().filter(|reg| reg.place().is_some()) else { continue };
            if operand.is_use() && is_known[reg.lane_range()].contains(&false) {
                live_ins.push(reg);
            }
            is_known[reg.lane_range()].fill(true);
        }
    }
    live_ins
}

/// The registers that hold something when a function starts.
pub(super) struct Entry {
    /// In rising order.
    registers: Vec<PhysReg>,
    /// The pointer to a kernel's arguments, and how many bytes of them it loads.
    pub kernarg: Option<(PhysReg, i64)>,
}

impl Entry {
    pub fn of(func: &Function) -> Self {
        let listed = func.layout.first().into_iter().flat_map(|&entry| &func.blocks[entry].live_ins);
        let mut registers = entry_live_ins(func);
        registers.extend(listed.map(|live_in| live_in.reg).chain(func.live_ins.iter().map(|live_in| live_in.0)));
        registers.sort_unstable();
        registers.dedup();
        Self { kernarg: kernarg(func, &registers), registers }
    }

    /// Hand-written code ends in `S_ENDPGM` whatever it is, so only in a dump does that alone make an entry point.
    pub fn convention(&self, func: &Function, is_dump: bool) -> Convention {
        let has = |opcode| func.all_insts().any(|inst| inst.opcode() == opcode);
        let takes_shader_inputs = self.pointers().next().is_none()
            && self.registers.iter().any(|&reg| {
                reg.place().is_some_and(|(file, number)| if file == File::VGPR { number > 0 } else { number == 0 })
            });
        match (has(op::S_ENDPGM), is_dump) {
            _ if has(op::SI_RETURN_TO_EPILOG) => Convention::Shader,
            (true, _) if self.kernarg.is_some() => Convention::Kernel,
            (true, true) if takes_shader_inputs || func.all_insts().any(|inst| inst.is(Flags::EXPORT)) => {
                Convention::Shader
            }
            (true, true) => Convention::Kernel,
            _ => Convention::Callable,
        }
    }

    fn pointers(&self) -> impl Iterator<Item = PhysReg> {
        self.registers.iter().copied().filter(|&reg| is_pointer(reg))
    }

    /// A kernel's `argumentInfo`. Hardware sets up the inputs that are asked for in a fixed order with no gaps,
    /// so the place of the argument pointer tells which came before it. `wants` says what the IR rules out.
    pub fn kernel_inputs(&self, target: Target, wants: impl Fn(&str) -> Option<bool>) -> Vec<(&'static str, PhysReg)> {
        let kernarg_at = self.kernarg.and_then(|(reg, _)| reg.place()).map(|(_, number)| number);
        let has_all_inputs = kernarg_at == Some(4);
        let has_pointer_at = |number| self.pointers().any(|reg| reg == File::SGPR.tuple(number, 2));
        let pointers = [
            ("dispatchPtr", kernarg_at.map_or(has_pointer_at(0), |at| at >= 2)),
            ("queuePtr", has_all_inputs),
            ("kernargSegmentPtr", kernarg_at.is_some()),
            (
                "dispatchID",
                wants("dispatch-id").unwrap_or(has_all_inputs || kernarg_at.is_some_and(|at| has_pointer_at(at + 2))),
            ),
        ];
        let present = pointers.into_iter().filter(|pointer| pointer.1).zip((0..).step_by(2));
        let mut inputs = Vec::from_iter(present.map(|((name, _), first)| (name, File::SGPR.tuple(first, 2))));

        let after_pointers = 2 * inputs.len() as u32;
        let singles = self.registers.iter().filter(|reg| reg.lanes() == 2).filter_map(|reg| reg.place());
        let used = singles.filter(|&(file, number)| file == File::SGPR && number >= after_pointers).count();
        let axes = [("workGroupIDX", "x"), ("workGroupIDY", "y"), ("workGroupIDZ", "z")].into_iter().enumerate();
        let is_set_up = |&(index, (_, axis)): &(usize, (_, _))| {
            index == 0 || wants(&format!("workgroup-id-{axis}")).unwrap_or(has_all_inputs || index < used)
        };
        let ids = Vec::from_iter(axes.filter(is_set_up).map(|(_, (name, _))| name));
        let first = if target.pads_preloaded_sgprs() { 16 - ids.len() as u32 } else { after_pointers };
        inputs.extend(ids.into_iter().zip(first..).map(|(name, number)| (name, File::SGPR.get(number))));
        inputs
    }
}

fn is_pointer(reg: PhysReg) -> bool {
    reg.lanes() == 4 && reg.place().is_some_and(|(file, number)| file == File::SGPR && number <= 6)
}

/// Of the pointers that constants are loaded through, the one to the arguments is set up last.
fn kernarg(func: &Function, live_ins: &[PhysReg]) -> Option<(PhysReg, i64)> {
    let pointers = Vec::from_iter(live_ins.iter().copied().filter(|&reg| is_pointer(reg)));
    let mut holds: FxHashMap<Reg, PhysReg> = pointers.iter().map(|&reg| (Reg::Physical(reg), reg)).collect();
    let mut found = None;
    for inst in func.all_insts() {
        let held = |reg: Option<RegOperand>| holds.get(&reg?.reg).copied();
        let is_constant = inst.mem_operands().any(|access| access.is(MemFlags::INVARIANT));
        if let (Some(pointer), Some(result)) = (held(inst.reg(Role::Sbase)).filter(|_| is_constant), inst.result()) {
            found = found
                .max(Some((pointer, inst.field(Role::Offset).clamp(0, 1 << 20) + 2 * i64::from(func.lanes(result)))));
        }
        let copied = held(inst.reads().next()).filter(|_| inst.opcode() == op::COPY);
        for def in inst.defs() {
            for &overwritten in pointers.iter().filter(|&&reg| def.overlaps(reg)) {
                holds.remove(&Reg::Physical(overwritten));
            }
            holds.extend(copied.filter(|_| def.virtual_reg().is_some()).map(|pointer| (def.reg, pointer)));
        }
    }
    found
}
