//! Infers a function's calling convention and incoming registers from its code.

use rustc_hash::FxHashMap;

use crate::ir::{Convention, Function, MemFlags, Reg, RegOperand};
use crate::target::{Features, File, Flags, PhysReg, Role, Target, op};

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

    /// Whether a kernel's inputs start four SGPRs late, as they do behind the descriptor of a scratch buffer.
    pub fn leaves_room_for_scratch_buffer(&self) -> bool {
        let is_at = |number| self.kernarg.is_some_and(|(reg, _)| reg == File::SGPR.tuple(number, 2));
        // With all its inputs, a kernel has its ids from `$sgpr8` on, or in trap registers.
        let has_early_id =
            self.registers.contains(&File::SGPR.get(6)) && !self.registers.contains(&File::SGPR.tuple(6, 2));
        is_at(6)
            || is_at(8)
            || is_at(4) && has_early_id && self.registers.iter().all(|reg| !reg.overlaps(File::SGPR.tuple(0, 4)))
    }

    /// A kernel's `argumentInfo`. Hardware sets up the inputs that are asked for in a fixed order with no gaps,
    /// so the place of the argument pointer tells which came before it. `wants` says what the IR rules out.
    pub fn kernel_inputs(&self, target: Target, wants: impl Fn(&str) -> Option<bool>) -> Vec<(&'static str, PhysReg)> {
        let (has_scratch_buffer, sets_up_scratch) =
            (target.has_buffer_scratch(), !target.chip.has(Features::ARCHITECTED_FLAT_SCRATCH));
        let start = if has_scratch_buffer { 4 } else { 0 };
        let kernarg_at = self.kernarg.and_then(|(reg, _)| reg.place()).map(|(_, number)| number.saturating_sub(start));
        let has_all_inputs = kernarg_at == Some(4);
        let has_pointer_at = |number| self.pointers().any(|reg| reg == File::SGPR.tuple(start + number, 2));
        let pointers = [
            ("dispatchPtr", kernarg_at.map_or(has_pointer_at(0), |at| at >= 2)),
            ("queuePtr", has_all_inputs),
            ("kernargSegmentPtr", kernarg_at.is_some()),
            (
                "dispatchID",
                wants("dispatch-id").unwrap_or(has_all_inputs || kernarg_at.is_some_and(|at| has_pointer_at(at + 2))),
            ),
            (
                "flatScratchInit",
                sets_up_scratch && (target.flat_scratch || wants("flat-scratch-init").unwrap_or(has_all_inputs)),
            ),
        ];
        let present = pointers.into_iter().filter(|pointer| pointer.1).zip((start..).step_by(2));
        let mut inputs = Vec::from_iter(present.map(|((name, _), first)| (name, File::SGPR.tuple(first, 2))));
        let after_pointers = start + 2 * inputs.len() as u32;
        inputs.extend(has_scratch_buffer.then_some(("privateSegmentBuffer", File::SGPR.tuple(0, 4))));
        if target.chip.has(Features::ARCHITECTED_SGPRS) {
            return inputs;
        }

        let singles = self.registers.iter().filter(|reg| reg.lanes() == 2).filter_map(|reg| reg.place());
        let used = singles.filter(|&(file, number)| file == File::SGPR && number >= after_pointers).count();
        let axes = [("workGroupIDX", "x"), ("workGroupIDY", "y"), ("workGroupIDZ", "z")].into_iter().enumerate();
        let is_set_up = |&(index, (_, axis)): &(usize, (_, _))| {
            index == 0 || wants(&format!("workgroup-id-{axis}")).unwrap_or(has_all_inputs || index < used)
        };
        let mut ids = Vec::from_iter(axes.filter(is_set_up).map(|(_, (name, _))| name));
        ids.extend(sets_up_scratch.then_some("privateSegmentWaveByteOffset"));
        let first = if target.pads_preloaded_sgprs() { 16 - ids.len() as u32 } else { after_pointers };
        inputs.extend(ids.into_iter().zip(first..).map(|(name, number)| (name, File::SGPR.get(number))));
        inputs
    }
}

fn is_pointer(reg: PhysReg) -> bool {
    reg.lanes() == 4 && reg.place().is_some_and(|(file, number)| file == File::SGPR && number <= 10)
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
    // Until GlobalISel lowers this intrinsic, the entry block lists no other pointer.
    let is_generic = || func.all_insts().any(|inst| inst.intrinsic() == Some("llvm.amdgcn.kernarg.segment.ptr"));
    let mut listed = func.layout.first().into_iter().flat_map(|&entry| &func.blocks[entry].live_ins);
    found.or_else(|| listed.find(|it| is_pointer(it.reg) && is_generic()).map(|it| (it.reg, 0)))
}
