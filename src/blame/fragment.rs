//! Completes a hand-written test function, so that its dumps can be run and compared.
//!
//! Such a function often takes its inputs from `IMPLICIT_DEF`, stores nothing, and just stops. Each dump gets the same
//! inputs, and ends by returning the values that nothing has read.
//!
//! ```text
//! %0:vgpr_32 = IMPLICIT_DEF                     %0:vgpr_32 = COPY $vgpr255
//! %1:vgpr_32 = V_NOT_B32_e32 %0, ...     =>     %1:vgpr_32 = V_NOT_B32_e32 %0, ...
//!                                               S_ENDPGM 0, implicit %1
//! ```
//!
//! LLVM allows a pass to delete such a value or to mark it dead, so only those that every dump keeps are compared.

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Function, Inst, InstRef, NewInst, Reg, RegFlags, RegOperand};
use crate::target::{Bank, File, Flags, PhysReg, SubReg, op};

/// What a function lacked.
#[derive(Clone, Copy, Default)]
pub(crate) struct Completion {
    /// How many `IMPLICIT_DEF`s now have a value.
    pub inputs: usize,
    /// How many registers are now compared at the end.
    pub results: usize,
}

/// `versions` are the dumps of one function from one run of llc, so they number their registers alike.
pub(super) fn complete(versions: &mut [&mut Function]) -> Completion {
    let results = shared_results(versions);
    let inputs = shared_inputs(versions);
    let mut live_ins = read_before_written(versions[0]);
    live_ins.extend(inputs.iter().map(|input| input.source));
    for (at, func) in versions.iter_mut().enumerate() {
        func.live_ins.extend(live_ins.iter().map(|&reg| (reg, None)));
        for Input { insts, source } in &inputs {
            let result = func.inst(insts[at]).result().expect("`placeholders` has checked it");
            func.replace_inst(insts[at], &NewInst::copy(result, *source));
        }
        return_at_ends(func, &Vec::from_iter(results.iter().map(|result| result[at])));
    }
    Completion { inputs: inputs.len(), results: results.len() }
}

/// An `IMPLICIT_DEF`, as each version has it, and the spare register that is to give it a value.
struct Input {
    insts: Vec<Inst>,
    source: PhysReg,
}

fn shared_inputs(versions: &[&mut Function]) -> Vec<Input> {
    let mut spare = SpareRegisters::new(versions);
    let by_name = Vec::from_iter(versions.iter().map(|func| FxHashMap::from_iter(placeholders(func))));
    let first = &*versions[0];
    let operands = first.all_insts().flat_map(|inst| inst.regs().map(move |(index, reg)| (inst, index, reg)));
    let computed_with = operands.filter(|&(inst, index, reg)| reg.reads() && !is_filler(inst, index));
    let computed_with = FxHashSet::from_iter(computed_with.filter_map(|(.., reg)| reg.virtual_reg()));
    let input = |(name, inst)| {
        let reg = first.inst(inst).result()?.reg;
        let is_wanted = !matches!(reg, Reg::Virtual(vreg) if !computed_with.contains(&vreg));
        let insts = by_name.iter().map(|own| own.get(&name).copied()).collect::<Option<_>>().filter(|_| is_wanted)?;
        Some(Input { insts, source: spare.take(first.bank(reg), first.reg_lanes(reg))? })
    };
    placeholders(first).into_iter().filter_map(input).collect()
}

/// Whether an undefined register as operand `index` means "do not care", which passes are meant to exploit.
fn is_filler(inst: InstRef, index: usize) -> bool {
    matches!(inst.opcode(), op::REG_SEQUENCE | op::INSERT_SUBREG)
        || inst.is_phi()
        || inst.is(Flags::DPP) && inst.tied_def(index).is_some()
}

/// Each `IMPLICIT_DEF` of a whole register, under that register's name and the number of earlier ones.
fn placeholders(func: &Function) -> Vec<((String, usize), Inst)> {
    let mut counts = FxHashMap::default();
    let placeholder = |inst: InstRef| {
        let result = inst.result().filter(|it| it.sub.is_whole() && it.physical_reg().is_none_or(holds_data))?;
        let name = func.show(result).to_string();
        let count = counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(0);
        Some(((name, *count), inst.id))
    };
    func.all_insts().filter(|inst| inst.opcode() == op::IMPLICIT_DEF).filter_map(placeholder).collect()
}

fn holds_data(reg: PhysReg) -> bool {
    reg.place().is_some() || reg.overlaps(PhysReg::VCC) || reg == PhysReg::M0
}

/// The lanes that some version uses, or that have been taken.
struct SpareRegisters(FixedBitSet);

impl SpareRegisters {
    /// Calling conventions use the registers below this number without naming them.
    const FIRST: u32 = 40;

    fn new(versions: &[&mut Function]) -> Self {
        let mut used = FixedBitSet::with_capacity(PhysReg::LANE_SPACE);
        for inst in versions.iter().flat_map(|func| func.all_insts()) {
            inst.physical_regs().for_each(|(reg, _)| used.insert_range(reg.lane_range()));
        }
        Self(used)
    }

    fn take(&mut self, bank: Bank, lanes: u32) -> Option<PhysReg> {
        let (file, end) = match bank {
            Bank::Boolean => return None,
            Bank::Sgpr => (File::SGPR, 102u32),
            _ => (File::VGPR, 256),
        };
        let dwords = Some(lanes.div_ceil(2)).filter(|&dwords| dwords != 0)?;
        let mut tuples = (Self::FIRST..=end.saturating_sub(dwords)).rev().map(|first| file.tuple(first, dwords));
        let tuple = tuples.find(|tuple| !self.0.contains_any_in_range(tuple.lane_range()))?;
        self.0.insert_range(tuple.lane_range());
        Some(tuple.slice(0, lanes))
    }
}

fn read_before_written(func: &Function) -> Vec<PhysReg> {
    let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
    func.for_each_working_inst(|inst| {
        let reads = inst.reads().filter_map(RegOperand::physical_reg).flat_map(PhysReg::dwords);
        found.extend(reads.filter(|&reg| (holds_data(reg) || reg == PhysReg::SCC) && seen.insert(reg)));
        seen.extend(inst.defs().filter_map(RegOperand::physical_reg).flat_map(PhysReg::dwords));
    });
    found
}

/// The registers that are written, not marked dead, and then never read, in order. A physical one counts by dwords.
fn unread_results(func: &Function) -> Vec<Reg> {
    let parts = |operand: RegOperand| match operand.reg {
        Reg::Virtual(_) => vec![operand.reg],
        Reg::Physical(reg) => reg.dwords().filter(|&dword| holds_data(dword)).map(Reg::Physical).collect(),
    };
    let (mut unread, mut position) = (FxHashMap::default(), 0);
    func.for_each_working_inst(|inst| {
        inst.reads().flat_map(parts).for_each(|reg| _ = unread.remove(&reg));
        for (def, reg) in inst.defs().flat_map(|def| parts(def).into_iter().map(move |reg| (def, reg))) {
            position += 1;
            match def.is(RegFlags::DEAD) || inst.opcode() == op::IMPLICIT_DEF {
                true => unread.remove(&reg),
                false => unread.insert(reg, position),
            };
        }
    });
    let mut results = Vec::from_iter(unread.keys().copied());
    results.sort_by_key(|reg| unread[reg]);
    results
}

/// Each unread result of the first version that all versions have, with the register that holds it in each.
fn shared_results(versions: &[&mut Function]) -> Vec<Vec<RegOperand>> {
    let results = unread_results(versions[0]);
    let found = Vec::from_iter(versions.iter().map(|func| counterparts(versions[0], &results, func)));
    let shared = |at: usize| {
        let regs = found.iter().map(|own| own[at]).collect::<Option<Vec<_>>>()?;
        // The copy fixer may move a 16-bit value from a whole SGPR to half a VGPR.
        let lanes = versions.iter().zip(&regs).map(|(func, &reg)| func.reg_lanes(reg)).min()?;
        let narrowed = |(func, reg): (&&mut Function, Reg)| match RegOperand::from(reg) {
            whole if func.reg_lanes(reg) == lanes => Some(whole),
            wider => wider.part(SubReg::at(0, lanes)?),
        };
        versions.iter().zip(regs).map(narrowed).collect()
    };
    (0..results.len()).filter_map(shared).collect()
}

/// Where `later` has each of the `results` of `first`. They go by name. If as many names have vanished as have
/// appeared, the pass has renamed them, and they go by order.
fn counterparts(first: &Function, results: &[Reg], later: &Function) -> Vec<Option<Reg>> {
    let name = |func: &Function, reg: Reg| func.show(reg).to_string();
    let [old_names, new_names] = [first, later]
        .map(|func| FxHashSet::from_iter(func.all_insts().flat_map(InstRef::defs).map(|def| name(func, def.reg))));
    let is_missing =
        |func, reg, names: &FxHashSet<_>| matches!(reg, Reg::Virtual(_)) && !names.contains(&name(func, reg));
    let own = unread_results(later);
    let by_name = FxHashMap::from_iter(own.iter().map(|&reg| (name(later, reg), reg)));
    let vanished = Vec::from_iter(results.iter().copied().filter(|&reg| is_missing(first, reg, &new_names)));
    let appeared = Vec::from_iter(own.iter().copied().filter(|&reg| is_missing(later, reg, &old_names)));
    let is_renaming = vanished.len() == appeared.len();
    let renamed = FxHashMap::from_iter(vanished.into_iter().zip(appeared).filter(|_| is_renaming));
    results.iter().map(|&reg| by_name.get(&name(first, reg)).or(renamed.get(&reg)).copied()).collect()
}

/// Makes each block without successors return `results`.
fn return_at_ends(func: &mut Function, results: &[RegOperand]) {
    let listing = |exit: NewInst| results.iter().fold(exit, |exit, &result| exit.implicit(result));
    let ends = Vec::from_iter(func.layout.iter().copied().filter(|&block| func.successors(block).next().is_none()));
    for block in ends {
        let last = func.block_insts(block).rfind(|inst| !inst.is_debug());
        match last.filter(|last| last.is(Flags::RETURN)).map(|exit| (exit.id, listing(exit.to_new()))) {
            Some((exit, new)) => func.replace_inst(exit, &new),
            None => {
                let mut exit = listing(NewInst::new(func.isa(), op::S_ENDPGM));
                exit.text.origin = last.map_or(func.span, InstRef::span);
                let exit = func.add_inst(&exit);
                func.blocks[block].insts.push(exit);
            }
        }
    }
}
