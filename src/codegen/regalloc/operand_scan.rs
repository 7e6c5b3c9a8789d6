//! One look at every operand: which lanes it really touches, what they hold, and what it asks for.
//!
//! A copy moves only the lanes that are both defined and wanted. Each lane that an instruction
//! computes gets a new value, which copies pass on, so that lanes known to be equal may share a register.

use smallvec::SmallVec;

use super::lane_set::{Side, first_lane};
use super::program_points::{Point, Timeline};
use crate::analysis::{Lists, Site};
use crate::ir::{Block, Function, IdSet, IdVec, Inst, InstRef, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::target::{Bank, File, Flags, InstDesc, LaneMask, OperandSpec, PhysReg, RegClass, Wave, class, op};

/// Where [`Survey::values`] has lane 0 of a register's contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Contents(i32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Read,
    Write(Option<Contents>),
    /// The lanes hold nothing from here on, and the register is not touched.
    Forget,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Access {
    pub action: Action,
    pub lanes: LaneMask,
    pub block: Block,
    pub point: Point,
}

/// A copy within one file, which vanishes if both operands get the same register.
#[derive(Clone, Copy, Debug)]
pub(super) struct Affinity {
    pub to: RegOperand,
    pub from: RegOperand,
    pub weight: f32,
}

pub(super) struct Survey {
    /// In the order of the timeline, an instruction's reads before its writes.
    pub accesses: Lists<VReg, Access>,
    /// Likewise for each dword of the registers that the function names itself.
    pub fixed_accesses: Vec<(PhysReg, Access)>,
    pub affinities: Vec<Affinity>,
    /// The points at which calls write.
    pub calls: Vec<Point>,
    /// The lanes that each copy moves, counted from the start of its operands.
    pub moved: IdVec<Inst, LaneMask>,
    /// The lanes that something reads, through copies or not.
    pub wanted: IdVec<VReg, LaneMask>,
    /// The operands that read nothing defined, and do not say so.
    pub undefined_reads: Vec<Site>,
    /// A VALU instruction has these as thread masks, and is shorter if that is VCC.
    pub thread_masks: IdSet<VReg>,
    /// A 32-bit true16 encoding names these, and reaches only as far as `v127`.
    pub low_only: IdSet<VReg>,
    values: Vec<Value>,
}

type Value = u32;
const UNDEFINED: Value = 0;

impl Survey {
    pub fn new(func: &Function, timeline: &Timeline, carriers: &IdSet<VReg>) -> Self {
        let mut lanes = 0;
        let starts = func.vregs.iter().map(|(_, data)| (lanes, lanes += data.class.lanes() as usize).0).collect();
        let mut defined = IdVec::filled(func.vregs.len(), LaneMask::NONE);
        carriers.iter().for_each(|carrier| defined[carrier] = LaneMask::ALL);
        let mut surveyor = Surveyor {
            func,
            carriers,
            survey: Self {
                accesses: Lists::new(0, &[]),
                fixed_accesses: Vec::with_capacity(32),
                affinities: Vec::with_capacity(timeline.end as usize / 4),
                calls: Vec::new(),
                moved: IdVec::filled(func.inst_count(), LaneMask::NONE),
                wanted: wanted_lanes(func, timeline, carriers),
                undefined_reads: Vec::new(),
                thread_masks: IdSet::with_capacity(func.vregs.len()),
                low_only: IdSet::default(),
                values: Vec::with_capacity(lanes),
            },
            accesses: Vec::with_capacity(timeline.end as usize * 2),
            defined,
            starts,
            held: vec![UNDEFINED; lanes],
            last_value: UNDEFINED,
        };
        for &block in &timeline.shape.order {
            for (point, inst) in timeline.insts(func, block) {
                if let Some(operands) = copy_operands(inst) {
                    surveyor.copy(inst.id, operands, block, point, timeline.shape.frequency[block]);
                } else if inst.opcode() == op::IMPLICIT_DEF
                    && let Some(result) = inst.result()
                {
                    surveyor.forget(result, LaneMask::ALL, block, point + 1);
                } else {
                    surveyor.computation(inst, block, point);
                }
            }
        }
        let mut survey = surveyor.survey;
        survey.accesses = Lists::new(func.vregs.len(), &surveyor.accesses);
        survey.fixed_accesses.sort_by_key(|&(dword, _)| dword);
        survey
    }

    pub fn value(&self, contents: Contents, lane: u32) -> Value {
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

pub(super) fn side(func: &Function, reg: Reg) -> Side {
    if func.bank(reg) == Bank::Vgpr { Side::Vector } else { Side::Scalar }
}

/// `lanes` of a register of `class`, widened to whole dwords unless its halves can be written apart.
fn in_units(func: &Function, class: RegClass, lanes: LaneMask) -> LaneMask {
    if func.target.true16 && class.is_vgpr() {
        lanes
    } else {
        (lanes | lanes.with_halves_swapped()) & class.lane_mask()
    }
}

/// The lanes of a copy's operands that its destination wants.
fn wanted_by(func: &Function, wanted: &IdVec<VReg, LaneMask>, to: RegOperand, from: RegOperand) -> LaneMask {
    let lanes = to.virtual_reg().map_or(LaneMask::ALL, |vreg| wanted[vreg].moved_down(to.sub.offset()));
    // No move reads the high half of an SGPR alone.
    let lanes = if side(func, from.reg) == Side::Scalar { lanes | lanes.with_halves_swapped() } else { lanes };
    if from.reads() { lanes & LaneMask::low(func.lanes(to).min(func.lanes(from))) } else { LaneMask::NONE }
}

/// One backward sweep is enough, because only carriers are read before they are written.
fn wanted_lanes(func: &Function, timeline: &Timeline, carriers: &IdSet<VReg>) -> IdVec<VReg, LaneMask> {
    let mut wanted = IdVec::filled(func.vregs.len(), LaneMask::NONE);
    carriers.iter().for_each(|carrier| wanted[carrier] = LaneMask::ALL);
    for &block in timeline.shape.order.iter().rev() {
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

struct Surveyor<'f> {
    func: &'f Function,
    carriers: &'f IdSet<VReg>,
    survey: Survey,
    accesses: Vec<(VReg, Access)>,
    /// The lanes that may hold something.
    defined: IdVec<VReg, LaneMask>,
    /// Where `held` has each register's lane 0.
    starts: IdVec<VReg, usize>,
    /// The value last written to each lane of each virtual register.
    held: Vec<Value>,
    last_value: Value,
}

impl Surveyor<'_> {
    fn copy(&mut self, inst: Inst, (to, from): (RegOperand, RegOperand), block: Block, point: Point, frequency: f32) {
        let func = self.func;
        let moved = wanted_by(func, &self.survey.wanted, to, from) & self.defined(from).moved_down(from.sub.offset());
        self.survey.moved[inst] = moved;
        self.record(from, Action::Read, moved.moved_up(from.sub.offset()), block, point);
        self.forget(to, !moved.moved_up(to.sub.offset()), block, point + 1);
        if moved.is_empty() {
            return;
        }
        let stays_on_side = side(func, to.reg) == side(func, from.reg);
        if stays_on_side {
            self.survey.affinities.push(Affinity { to, from, weight: frequency * moved.count().div_ceil(2) as f32 });
        }
        // A VGPR keeps what an SGPR held when its thread was last active, so that is a new value.
        let source = self.tracked(from).filter(|_| stays_on_side);
        self.write(to, moved, source, block, point + 1);
    }

    fn computation(&mut self, inst: InstRef, block: Block, point: Point) {
        let func = self.func;
        let is_mask = |index| is_mask_operand(inst.desc(), index);
        // A wave64 instruction runs in two passes, and the first writes its half of a mask before the second reads.
        let writes_mask_early = func.target.wave == Wave::W64 && (0..inst.desc().result_count()).any(is_mask);
        let clobbers_early = || inst.defs().any(|def| def.is(RegFlags::EARLY_CLOBBER));
        let mut defs = SmallVec::<[RegOperand; 2]>::new();
        for (index, operand) in inst.regs().filter(|&(_, operand)| is_allocatable(operand.reg)) {
            self.note_wishes(inst, index, operand);
            if operand.is_def() {
                defs.push(operand);
                continue;
            }
            if !operand.reads() && !clobbers_early() {
                continue;
            }
            let (named, defined) = (func.lane_mask(operand), self.defined(operand));
            if !named.overlaps(defined) {
                self.survey.undefined_reads.push(Site::new(inst.id, index));
            }
            let is_late = writes_mask_early && !is_mask(index) && side(func, operand.reg) == Side::Scalar;
            let point = point + Point::from(is_late);
            self.record(operand, Action::Read, named & defined, block, point);
            // The rules against overlap are about registers, so they hold for undefined lanes too.
            if !defined.contains(named) && (is_late || clobbers_early()) {
                self.record(operand, Action::Write(None), named & !defined, block, point);
            }
        }
        for &def in &defs {
            let is_early = def.is(RegFlags::EARLY_CLOBBER);
            self.write(def, LaneMask::low(func.lanes(def)), None, block, point + Point::from(!is_early));
            if is_early {
                self.record(def, Action::Read, func.lane_mask(def), block, point + 1);
            }
        }
        if inst.is(Flags::CALL) {
            self.survey.calls.push(point + 1);
        }
    }

    fn note_wishes(&mut self, inst: InstRef, index: usize, operand: RegOperand) {
        match operand.virtual_reg().filter(|_| inst.is(Flags::VALU)) {
            Some(vreg) if is_mask_operand(inst.desc(), index) => _ = self.survey.thread_masks.insert(vreg),
            Some(vreg) if is_low_only(inst, index) => _ = self.survey.low_only.insert(vreg),
            _ => {}
        }
    }

    /// Where `held` has the operand's first lane, unless what it holds depends on the path taken.
    fn tracked(&self, operand: RegOperand) -> Option<usize> {
        let vreg = operand.virtual_reg().filter(|&vreg| !self.carriers.contains(vreg))?;
        Some(self.starts[vreg] + operand.sub.offset() as usize)
    }

    /// Which lanes of the operand's register may hold something.
    fn defined(&self, operand: RegOperand) -> LaneMask {
        operand.virtual_reg().map_or(LaneMask::ALL, |vreg| self.defined[vreg])
    }

    /// `lanes` count from the start of `to`. They get the values that `held` has from `source` on, or new ones.
    fn write(&mut self, to: RegOperand, lanes: LaneMask, source: Option<usize>, block: Block, point: Point) {
        let contents = to.virtual_reg().map(|vreg| {
            self.defined[vreg] |= lanes.moved_up(to.sub.offset());
            let first = self.starts[vreg] + to.sub.offset() as usize;
            for lane in lanes.iter().map(|lane| lane as usize) {
                self.last_value += 1;
                self.held[first + lane] = source.map_or(self.last_value, |source| self.held[source + lane]);
            }
            let contents = Contents(self.survey.values.len() as i32 - to.sub.offset() as i32);
            self.survey.values.extend_from_slice(&self.held[first..first + self.func.lanes(to) as usize]);
            contents
        });
        self.record(to, Action::Write(contents), lanes.moved_up(to.sub.offset()), block, point);
    }

    /// A physical register keeps its IMPLICIT_DEF, which counts as a write.
    fn forget(&mut self, operand: RegOperand, lanes: LaneMask, block: Block, point: Point) {
        let action = if operand.virtual_reg().is_some() { Action::Forget } else { Action::Write(None) };
        self.record(operand, action, lanes & self.func.lane_mask(operand), block, point);
    }

    fn record(&mut self, operand: RegOperand, action: Action, lanes: LaneMask, block: Block, point: Point) {
        match operand.reg {
            _ if lanes.is_empty() => {}
            Reg::Virtual(vreg) => self.accesses.push((vreg, Access { action, lanes, block, point })),
            Reg::Physical(reg) if is_allocatable(operand.reg) => {
                let lanes = lanes.moved_up(reg.is_high_half().into());
                for (dword, at) in reg.dwords().zip((0..).step_by(2)) {
                    let lanes = lanes.moved_down(at) & LaneMask::low(2);
                    self.survey.fixed_accesses.push((dword, Access { action, lanes, block, point }));
                }
            }
            Reg::Physical(_) => {}
        }
    }
}

/// Whether the register is one that the allocator could give out, or must replace.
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
