//! Finds which lanes of each virtual register are defined, and which are used.
//!
//! Defined lanes propagate forwards through the copy-like opcodes and used lanes propagate backwards, each to a fixed
//! point. A mask only grows, so a register is revisited at most once for each of its lanes. The analysis ignores the
//! order of instructions, so it is also valid outside SSA form, though less precise there.

use super::{DefUse, LaneMove, LaneTransfer, Lists, Site, lanes_read};
use crate::ir::{Function, IdSet, IdVec, InstRef, Operand, RegFlags, RegOperand, VReg};
use crate::target::{Flags, LaneMask, op};

/// Whether to believe the `dead` and `undef` flags that the function already has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FlagPolicy {
    Obey,
    Ignore,
}

pub(crate) struct Lanes {
    /// The lanes that hold a value on some path.
    pub defined: IdVec<VReg, LaneMask>,
    /// The lanes that reach something other than a copy into a virtual register.
    pub used: IdVec<VReg, LaneMask>,
    policy: FlagPolicy,
}

bitflags::bitflags! {
    /// How a register is accessed. Most operands access a whole register, and then no lane masks need computing.
    #[derive(Clone, Copy, PartialEq, Eq)]
    struct Mentions: u8 {
        const WRITTEN = 1 << 0;
        const ALL_WRITTEN = 1 << 1;
        const READ = 1 << 2;
        const ALL_READ = 1 << 3;
    }
}

impl Mentions {
    fn of(operand: &RegOperand, is_all: bool) -> Self {
        let (some, all) =
            if operand.is_def() { (Self::WRITTEN, Self::ALL_WRITTEN) } else { (Self::READ, Self::ALL_READ) };
        let only_if = |holds, mentions| if holds { mentions } else { Self::empty() };
        only_if(operand.is_def() || operand.reads(), some) | only_if(is_all, all)
    }
}

/// A move from one virtual register to another.
struct Link {
    source: VReg,
    result: VReg,
    lane_move: LaneMove,
    /// False if the result is flagged dead.
    defines: bool,
}

impl Lanes {
    pub fn new(func: &Function, policy: FlagPolicy) -> Self {
        let mut seeds = Seeds::new(func, policy, func.inst_count() / 2);
        func.for_each_working_inst(|inst| seeds.add(inst));
        seeds.grow(func.vregs.ids())
    }

    /// The [live](Self::live) lanes of the `wanted` registers. It analyzes only the instructions that can affect them,
    /// which is cheaper than [`Self::new`] if they are few.
    pub fn live_in_each(func: &Function, def_use: &DefUse, policy: FlagPolicy, wanted: &[VReg]) -> Vec<LaneMask> {
        let (mut insts, mut vregs) = (IdSet::with_capacity(func.inst_count()), IdSet::with_capacity(func.vregs.len()));
        // Definedness comes from the sources of a register's definitions, and use from the results of its uses.
        for (sites, follows_results) in [(&def_use.defs, false), (&def_use.uses, true)] {
            let (mut reached, mut crossed) = (IdSet::with_capacity(func.vregs.len()), IdSet::default());
            let mut pending = wanted.to_vec();
            while let Some(vreg) = pending.pop() {
                if !reached.insert(vreg) {
                    continue;
                }
                vregs.insert(vreg);
                for inst in sites[vreg].iter().map(|site| func.inst(site.inst)) {
                    insts.insert(inst.id);
                    if inst.is(Flags::COPY_LIKE) && crossed.insert(inst.id) {
                        let onward = inst.virtual_regs().filter(|(_, _, operand)| operand.is_def() == follows_results);
                        onward.for_each(|(_, next, _)| pending.push(next));
                    }
                }
            }
        }
        let mut seeds = Seeds::new(func, policy, wanted.len() * 2);
        insts.iter().for_each(|inst| seeds.add(func.inst(inst)));
        let lanes = seeds.grow(vregs.iter());
        wanted.iter().map(|&vreg| lanes.live(vreg)).collect()
    }

    /// The lanes whose values matter: both defined and used.
    pub fn live(&self, vreg: VReg) -> LaneMask {
        self.defined[vreg] & self.used[vreg]
    }

    /// The lanes of its register that the use at `site` needs.
    pub fn demand(&self, func: &Function, site: Site) -> LaneMask {
        let (inst, index) = (func.inst(site.inst), site.index());
        if self.is_flagged(site.operand(func), RegFlags::UNDEF) || only_ends_lives(inst) {
            return LaneMask::NONE;
        }
        match LaneTransfer::with_source(inst, index) {
            Some((transfer, lane_move)) => {
                lane_move.backward(transfer.result.virtual_reg().map_or(LaneMask::ALL, |vreg| self.used[vreg]))
            }
            None => lanes_read(inst, index),
        }
    }

    fn is_flagged(&self, operand: RegOperand, flag: RegFlags) -> bool {
        self.policy == FlagPolicy::Obey && operand.is(flag)
    }

    #[inline(never)]
    fn seed_by_lane(&mut self, inst: InstRef, links: &mut Vec<Link>) {
        let transfer = LaneTransfer::of(inst);
        for (index, operand) in inst.operands().iter().enumerate() {
            let Operand::Reg(operand) = *operand else { continue };
            if operand.is_def() {
                if let Some(vreg) = operand.virtual_reg().filter(|_| !self.is_flagged(operand, RegFlags::DEAD)) {
                    let transfer = transfer.filter(|_| index == 0);
                    self.defined[vreg] |= transfer.map_or_else(|| inst.func.lane_mask(operand), LaneTransfer::zeroed);
                }
            } else if let Some(transfer) = transfer
                && let Some(lane_move) = transfer.move_from(index)
            {
                links.extend(self.seed_move(transfer.result, lane_move));
            } else if let Some(vreg) = operand.virtual_reg()
                && !self.is_flagged(operand, RegFlags::UNDEF)
                && !only_ends_lives(inst)
            {
                self.used[vreg] |= lanes_read(inst, index);
            }
        }
    }

    /// Returns the link for a move between virtual registers. A physical source counts as fully defined, and a physical
    /// result as fully used.
    fn seed_move(&mut self, result: RegOperand, lane_move: LaneMove) -> Option<Link> {
        let defines = !self.is_flagged(result, RegFlags::DEAD);
        match (lane_move.source.virtual_reg(), result.virtual_reg()) {
            _ if self.is_flagged(lane_move.source, RegFlags::UNDEF) => {}
            (Some(source), Some(result)) => return Some(Link { source, result, lane_move, defines }),
            (Some(source), None) => self.used[source] |= lane_move.backward(LaneMask::ALL),
            (None, Some(result)) if defines && lane_move.source.reads() => self.defined[result] |= lane_move.filled,
            (None, _) => {}
        }
        None
    }
}

/// The starting point of the propagation: the lanes that are known directly, and the links along which they spread.
struct Seeds<'f> {
    func: &'f Function,
    lanes: Lanes,
    mentions: IdVec<VReg, Mentions>,
    links: Vec<Link>,
}

impl<'f> Seeds<'f> {
    fn new(func: &'f Function, policy: FlagPolicy, links: usize) -> Self {
        let none = || IdVec::filled(func.vregs.len(), LaneMask::NONE);
        let mentions = IdVec::filled(func.vregs.len(), Mentions::empty());
        Self {
            func,
            lanes: Lanes { defined: none(), used: none(), policy },
            mentions,
            links: Vec::with_capacity(links),
        }
    }

    #[inline(always)]
    fn add(&mut self, inst: InstRef) {
        let is_plain = !inst.is(Flags::COPY_LIKE | Flags::HALF_OPERANDS) && !only_ends_lives(inst);
        let mut is_settled = is_plain;
        for (_, vreg, operand) in inst.virtual_regs() {
            let is_all = is_plain && operand.sub.is_whole() && !operand.is(RegFlags::DEAD | RegFlags::UNDEF);
            self.mentions[vreg] |= Mentions::of(operand, is_all);
            is_settled &= is_all;
        }
        if !is_settled {
            self.lanes.seed_by_lane(inst, &mut self.links);
        }
    }

    /// The fixed point, for `vregs`.
    fn grow(self, vregs: impl Iterator<Item = VReg>) -> Lanes {
        let Self { func, mut lanes, mentions, links } = self;
        for vreg in vregs {
            let (mentions, all) = (mentions[vreg], func.class(vreg).lane_mask());
            // A register that is read but never written gets its value from outside the function, so treat it as
            // defined.
            let is_from_elsewhere = mentions & (Mentions::READ | Mentions::WRITTEN) == Mentions::READ;
            if mentions.contains(Mentions::ALL_WRITTEN) || is_from_elsewhere {
                lanes.defined[vreg] |= all;
            }
            if mentions.contains(Mentions::ALL_READ) {
                lanes.used[vreg] |= all;
            }
        }
        let forward = |link: &Link, lanes| if link.defines { link.lane_move.forward(lanes) } else { LaneMask::NONE };
        spread(&mut lanes.defined, links.iter(), |link| (link.source, link.result), forward);
        let backward = |link: &Link, lanes| link.lane_move.backward(lanes);
        spread(&mut lanes.used, links.iter().rev(), |link| (link.result, link.source), backward);
        lanes
    }
}

fn only_ends_lives(inst: InstRef) -> bool {
    inst.opcode() == op::KILL && inst.result().is_none()
}

/// Propagates `masks` along the links to a fixed point. `ends` gives the register that a link reads and the one that it
/// updates.
///
/// One pass over the links in order is enough except around loops, so only those need a worklist.
fn spread<'a>(
    masks: &mut IdVec<VReg, LaneMask>,
    links: impl Iterator<Item = &'a Link> + Clone,
    ends: impl Fn(&Link) -> (VReg, VReg),
    carry: impl Fn(&Link, LaneMask) -> LaneMask,
) {
    let registers = masks.len();
    let mut follow = |link: &Link| {
        let (from, to) = ends(link);
        let lanes = carry(link, masks[from]);
        let grows = !masks[to].contains(lanes);
        masks[to] |= lanes;
        grows.then_some(to)
    };
    let (mut passed_on, mut pending) = (IdSet::with_capacity(registers), Vec::new());
    for link in links.clone() {
        passed_on.insert(ends(link).0);
        pending.extend(follow(link).filter(|&grown| passed_on.contains(grown)));
    }
    if !pending.is_empty() {
        let onward = Lists::new(registers, &Vec::from_iter(links.map(|link| (ends(link).0, link))));
        while let Some(vreg) = pending.pop() {
            pending.extend(onward[vreg].iter().filter_map(|link| follow(link)));
        }
    }
}
