//! Scans every operand once, and records the lanes that it really touches, their values, and its register constraints.
//!
//! A copy moves only the lanes that are both defined and used. Each lane that an instruction computes gets a new value
//! number, and copies pass that number on. Lanes with the same number may share a register.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::lane_set::{RegFile, first_lane};
use super::program_points::{Point, ProgramPoints};
use crate::analysis::{Lists, Site, is_plain};
use crate::ir::{Block, Function, IdSet, IdVec, Inst, InstRef, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::target::{Bank, File, Flags, InstDesc, LaneMask, OperandSpec, PhysReg, RegClass, Role, Wave, class, op};

/// The index in [`OperandScan::values`] of the value number of a register's lane 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Contents(i32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AccessKind {
    Read,
    Write(Option<Contents>),
    /// The lanes are undefined from here on, but the instruction does not write the register.
    Forget,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct LaneAccess {
    pub action: AccessKind,
    pub lanes: LaneMask,
    pub block: Block,
    pub point: Point,
}

/// A copy within one register file. It disappears if both operands get the same register.
#[derive(Clone, Copy, Debug)]
pub(super) struct Affinity {
    pub to: RegOperand,
    pub from: RegOperand,
    pub weight: f32,
}

pub(super) struct OperandScan {
    /// The accesses to each virtual register, in program order. An instruction's reads come before its writes.
    pub accesses: Lists<VReg, LaneAccess>,
    /// The same for each dword of the physical registers that the input already uses.
    pub fixed_accesses: Vec<(PhysReg, LaneAccess)>,
    pub affinities: Vec<Affinity>,
    /// The points at which calls clobber registers.
    pub calls: Vec<Point>,
    /// The lanes that each copy moves, counted from the start of its operands.
    pub moved: IdVec<Inst, LaneMask>,
    /// The lanes that some instruction reads, directly or through copies.
    pub wanted: IdVec<VReg, LaneMask>,
    /// The operands that read only undefined lanes, and that must get an `undef` flag.
    pub undefined_reads: Vec<Site>,
    /// The registers that a VALU instruction uses as a thread mask. It has a shorter encoding if that is VCC.
    pub thread_masks: IdSet<VReg>,
    /// The registers that must lie below `v128`, because a 32-bit true16 encoding names them.
    pub low_only: IdSet<VReg>,
    /// The VGPRs that hold a small constant. A copy of one can move the constant itself, and need not wait.
    pub constants: FxHashMap<VReg, i64>,
    values: Vec<ValueNumber>,
}

type ValueNumber = u32;
const UNDEFINED: ValueNumber = 0;

impl OperandScan {
    pub fn new(func: &Function, numbering: &ProgramPoints, phi_temps: &IdSet<VReg>) -> Self {
        let (mut starts, mut lanes) = (IdVec::filled(func.vregs.len(), 0), 0);
        for (vreg, data) in func.vregs.iter() {
            starts[vreg] = lanes;
            lanes += data.class.lanes() as usize;
        }
        let mut defined = IdVec::filled(func.vregs.len(), LaneMask::NONE);
        phi_temps.iter().for_each(|phi_temp| defined[phi_temp] = LaneMask::ALL);
        let mut scanner = Scanner {
            func,
            phi_temps,
            scan: Self {
                accesses: Lists::new(0, &[]),
                fixed_accesses: Vec::with_capacity(32),
                affinities: Vec::with_capacity(numbering.end as usize / 4),
                calls: Vec::new(),
                moved: IdVec::filled(func.inst_count(), LaneMask::NONE),
                wanted: wanted_lanes(func, numbering, phi_temps),
                undefined_reads: Vec::new(),
                thread_masks: IdSet::with_capacity(func.vregs.len()),
                low_only: IdSet::default(),
                constants: FxHashMap::default(),
                values: Vec::with_capacity(lanes),
            },
            accesses: Vec::with_capacity(numbering.end as usize * 2),
            accumulations: Vec::new(),
            defined,
            starts,
            held: vec![UNDEFINED; lanes],
            last_value: UNDEFINED,
        };
        for &block in &numbering.block_info.order {
            for (point, inst) in numbering.insts(func, block) {
                if let Some(operands) = copy_operands(inst) {
                    scanner.copy(inst.id, operands, block, point, numbering.block_info.frequency[block]);
                } else if inst.opcode() == op::IMPLICIT_DEF
                    && let Some(result) = inst.result()
                {
                    scanner.forget(result, LaneMask::ALL, block, point + 1);
                } else {
                    scanner.computation(inst, block, point);
                    scanner.note_opcode(inst, numbering.block_info.frequency[block]);
                }
            }
        }
        let mut scan = scanner.scan;
        // A result that goes to a fixed register is better computed there.
        let to_fixed = scan.affinities.iter().filter(|copy| copy.to.physical_reg().is_some());
        let fixed: IdSet<VReg> = to_fixed.filter_map(|copy| copy.from.virtual_reg()).collect();
        scanner.accumulations.retain(|sum| sum.to.virtual_reg().is_some_and(|result| !fixed.contains(result)));
        scan.affinities.append(&mut scanner.accumulations);
        scan.accesses = Lists::new(func.vregs.len(), &scanner.accesses);
        scan.fixed_accesses.sort_by_key(|&(dword, _)| dword);
        scan
    }

    pub fn value(&self, contents: Contents, lane: u32) -> ValueNumber {
        self.values[(contents.0 + lane as i32) as usize]
    }
}

/// The destination and the source, if `inst` is a copy.
pub(super) fn copy_operands(inst: InstRef) -> Option<(RegOperand, RegOperand)> {
    match (inst.opcode(), inst.operands()) {
        (op::COPY, &[Operand::Reg(to), Operand::Reg(from), ..]) => Some((to, from)),
        _ => None,
    }
}

pub(super) fn file_of(func: &Function, reg: Reg) -> RegFile {
    if func.bank(reg) == Bank::Vgpr { RegFile::Vector } else { RegFile::Scalar }
}

/// Widens `lanes` to whole dwords, unless the halves of a register of `class` can be written separately.
fn in_units(func: &Function, class: RegClass, lanes: LaneMask) -> LaneMask {
    if func.target.true16 && class.is_vgpr() {
        lanes
    } else {
        (lanes | lanes.with_halves_swapped()) & class.lane_mask()
    }
}

/// The lanes that a copy must move because its destination is read there. They count from the start of its operands.
fn wanted_by(func: &Function, wanted: &IdVec<VReg, LaneMask>, to: RegOperand, from: RegOperand) -> LaneMask {
    let lanes = to.virtual_reg().map_or(LaneMask::ALL, |vreg| wanted[vreg].moved_down(to.sub.offset()));
    // No move can read the high half of an SGPR alone, so a copy from an SGPR needs whole dwords.
    let lanes = if file_of(func, from.reg) == RegFile::Scalar { lanes | lanes.with_halves_swapped() } else { lanes };
    if from.reads() { lanes & LaneMask::low(func.lanes(to).min(func.lanes(from))) } else { LaneMask::NONE }
}

/// The lanes of each register that are read. One backward sweep is enough, because only PHI temporaries cross back
/// edges.
fn wanted_lanes(func: &Function, numbering: &ProgramPoints, phi_temps: &IdSet<VReg>) -> IdVec<VReg, LaneMask> {
    let mut wanted = IdVec::filled(func.vregs.len(), LaneMask::NONE);
    phi_temps.iter().for_each(|phi_temp| wanted[phi_temp] = LaneMask::ALL);
    for &block in numbering.block_info.order.iter().rev() {
        for inst in func.block_insts(block).rev() {
            let copied =
                copy_operands(inst).map(|(to, from)| wanted_by(func, &wanted, to, from).moved_up(from.sub.offset()));
            for (_, vreg, read) in inst.virtual_regs().filter(|(_, _, operand)| operand.reads()) {
                let class = func.class(vreg);
                wanted[vreg] |= in_units(func, class, copied.unwrap_or_else(|| read.sub.mask_of(class.lanes())));
            }
        }
    }
    wanted
}

struct Scanner<'f> {
    func: &'f Function,
    phi_temps: &'f IdSet<VReg>,
    scan: OperandScan,
    accesses: Vec<(VReg, LaneAccess)>,
    /// The results of fused multiply-adds, each with its addend.
    accumulations: Vec<Affinity>,
    /// The lanes that may hold something.
    defined: IdVec<VReg, LaneMask>,
    /// The index in `held` of each register's lane 0.
    starts: IdVec<VReg, usize>,
    /// The value last written to each lane of each virtual register.
    held: Vec<ValueNumber>,
    last_value: ValueNumber,
}

impl Scanner<'_> {
    fn copy(&mut self, inst: Inst, (to, from): (RegOperand, RegOperand), block: Block, point: Point, frequency: f32) {
        let func = self.func;
        let moved = wanted_by(func, &self.scan.wanted, to, from) & self.defined(from).moved_down(from.sub.offset());
        self.scan.moved[inst] = moved;
        self.record(from, AccessKind::Read, moved.moved_up(from.sub.offset()), block, point);
        self.forget(to, !moved.moved_up(to.sub.offset()), block, point + 1);
        if moved.is_empty() {
            return;
        }
        let stays_in_file = file_of(func, to.reg) == file_of(func, from.reg);
        if stays_in_file {
            self.scan.affinities.push(Affinity { to, from, weight: frequency * moved.count().div_ceil(2) as f32 });
        }
        // A VGPR keeps the value that the SGPR had when each thread was last active, so a copy between files makes a
        // new value.
        let source = self.tracked(from).filter(|_| stays_in_file);
        self.write(to, moved, source, block, point + 1);
    }

    fn computation(&mut self, inst: InstRef, block: Block, point: Point) {
        let func = self.func;
        let is_mask = |index| is_mask_operand(inst.desc(), index);
        // A wave64 instruction runs in two passes. The first writes its half of the mask before the second reads its
        // sources.
        let writes_mask_early = func.target.wave == Wave::W64 && (0..inst.desc().result_count()).any(is_mask);
        let clobbers_early = || inst.defs().any(|def| def.is(RegFlags::EARLY_CLOBBER));
        let mut defs = SmallVec::<[RegOperand; 2]>::new();
        for (index, operand) in inst.regs().filter(|&(_, operand)| is_allocatable(operand.reg)) {
            self.note_constraints(inst, index, operand);
            if operand.is_def() {
                defs.push(operand);
                continue;
            }
            if !operand.reads() && !clobbers_early() {
                continue;
            }
            let (named, defined) = (func.lane_mask(operand), self.defined(operand));
            if !named.overlaps(defined) {
                self.scan.undefined_reads.push(Site::new(inst.id, index));
            }
            let is_late = writes_mask_early && !is_mask(index) && file_of(func, operand.reg) == RegFile::Scalar;
            let point = point + Point::from(is_late);
            self.record(operand, AccessKind::Read, named & defined, block, point);
            // An early-clobber result must not overlap a source even where that is undefined, so reserve those lanes
            // too.
            if !defined.contains(named) && (is_late || clobbers_early()) {
                self.record(operand, AccessKind::Write(None), named & !defined, block, point);
            }
        }
        for &def in &defs {
            let is_early = def.is(RegFlags::EARLY_CLOBBER);
            self.write(def, LaneMask::low(func.lanes(def)), None, block, point + Point::from(!is_early));
            if is_early {
                self.record(def, AccessKind::Read, func.lane_mask(def), block, point + 1);
            }
        }
        if inst.is(Flags::CALL) {
            self.scan.calls.push(point + 1);
        }
    }

    fn note_opcode(&mut self, inst: InstRef, frequency: f32) {
        let is_virtual_vgpr =
            |operand: &RegOperand| operand.virtual_reg().is_some_and(|vreg| self.func.class(vreg).is_vgpr());
        match (inst.opcode(), inst.operands()) {
            // In place it becomes `V_FMAC`, which is shorter and can be paired. That is worth less than saving a copy.
            (op::V_FMA_F32_e64, &[Operand::Reg(to), ..]) if is_plain(inst) && is_virtual_vgpr(&to) => {
                let addend = inst.reg(Role::Src2).filter(is_virtual_vgpr).filter(|addend| addend.reads());
                self.accumulations.extend(addend.map(|from| Affinity { to, from, weight: frequency / 2.0 }));
            }
            (op::V_MOV_B32_e32, &[Operand::Reg(to), Operand::Imm(value @ -16..=64), ..]) if to.sub.is_whole() => {
                self.scan.constants.extend(to.virtual_reg().map(|vreg| (vreg, value)));
            }
            _ => {}
        }
    }

    fn note_constraints(&mut self, inst: InstRef, index: usize, operand: RegOperand) {
        match operand.virtual_reg().filter(|_| inst.is(Flags::VALU)) {
            Some(vreg) if is_mask_operand(inst.desc(), index) => _ = self.scan.thread_masks.insert(vreg),
            Some(vreg) if is_low_only(inst, index) => _ = self.scan.low_only.insert(vreg),
            _ => {}
        }
    }

    /// The index in `held` of the operand's first lane. `None` if its value depends on the path taken.
    fn tracked(&self, operand: RegOperand) -> Option<usize> {
        let vreg = operand.virtual_reg().filter(|&vreg| !self.phi_temps.contains(vreg))?;
        Some(self.starts[vreg] + operand.sub.offset() as usize)
    }

    /// Which lanes of the operand's register may hold something.
    fn defined(&self, operand: RegOperand) -> LaneMask {
        operand.virtual_reg().map_or(LaneMask::ALL, |vreg| self.defined[vreg])
    }

    /// Records a write of `lanes`, counted from the start of `to`. They get the value numbers at index `source` of
    /// `held`, or new ones if there is no source.
    fn write(&mut self, to: RegOperand, lanes: LaneMask, source: Option<usize>, block: Block, point: Point) {
        let contents = to.virtual_reg().map(|vreg| {
            self.defined[vreg] |= lanes.moved_up(to.sub.offset());
            let first = self.starts[vreg] + to.sub.offset() as usize;
            for lane in lanes.iter().map(|lane| lane as usize) {
                self.last_value += 1;
                self.held[first + lane] = source.map_or(self.last_value, |source| self.held[source + lane]);
            }
            let contents = Contents(self.scan.values.len() as i32 - to.sub.offset() as i32);
            self.scan.values.extend_from_slice(&self.held[first..first + self.func.lanes(to) as usize]);
            contents
        });
        self.record(to, AccessKind::Write(contents), lanes.moved_up(to.sub.offset()), block, point);
    }

    /// Records that `lanes` become undefined. For a physical register the IMPLICIT_DEF stays in the code, so it counts
    /// as a write.
    fn forget(&mut self, operand: RegOperand, lanes: LaneMask, block: Block, point: Point) {
        let action = if operand.virtual_reg().is_some() { AccessKind::Forget } else { AccessKind::Write(None) };
        self.record(operand, action, lanes & self.func.lane_mask(operand), block, point);
    }

    fn record(&mut self, operand: RegOperand, action: AccessKind, lanes: LaneMask, block: Block, point: Point) {
        match operand.reg {
            _ if lanes.is_empty() => {}
            Reg::Virtual(vreg) => self.accesses.push((vreg, LaneAccess { action, lanes, block, point })),
            Reg::Physical(reg) if is_allocatable(operand.reg) => {
                let lanes = lanes.moved_up(reg.is_high_half().into());
                for (dword, at) in reg.dwords().zip((0..).step_by(2)) {
                    let lanes = lanes.moved_down(at) & LaneMask::low(2);
                    self.scan.fixed_accesses.push((dword, LaneAccess { action, lanes, block, point }));
                }
            }
            Reg::Physical(_) => {}
        }
    }
}

/// Whether `reg` is virtual, or is a physical register that the allocator could assign.
fn is_allocatable(reg: Reg) -> bool {
    match reg {
        Reg::Virtual(_) => true,
        Reg::Physical(reg) => reg.is_vector() || first_lane(reg) < first_lane(File::TTMP.get(0)),
    }
}

pub(super) fn is_mask_operand(desc: &InstDesc, index: usize) -> bool {
    desc.is(Flags::VALU) && desc.operands().get(index).is_some_and(OperandSpec::is_thread_mask)
}

fn is_low_only(inst: InstRef, index: usize) -> bool {
    let is_low = |class: RegClass| class.is_within(class::VS_16_LO128) || class.is_within(class::VS_32_LO128);
    let class = || inst.spec(index)?.class(inst.func.target.wave);
    !inst.is(Flags::VOP3) && class().is_some_and(|class| class.takes_vgprs() && is_low(class))
}
