//! Which lanes of each virtual register are defined, and which are used.
//!
//! Definedness flows forwards through the copy-like opcodes and use flows backwards, each to a
//! fixed point. A mask only grows, so a register is revisited at most once for each of its lanes.
//! The answer does not depend on order, so it also holds, less sharply, outside SSA.

use super::{LaneMove, LaneTransfer, Lists, Site, lanes_read};
use crate::ir::{Function, IdSet, IdVec, InstRef, Operand, Reg, RegFlags, RegOperand, VReg};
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

/// What the operands that name a register do to it. Most touch all of it, which spares working out their lanes.
#[derive(Clone, Copy, Default)]
struct Mentions {
    is_written: bool,
    is_all_written: bool,
    is_read: bool,
    is_all_read: bool,
}

impl Mentions {
    fn add(&mut self, operand: RegOperand, is_all: bool) {
        if operand.is_def() {
            self.is_written = true;
            self.is_all_written |= is_all;
        } else {
            self.is_read |= operand.reads();
            self.is_all_read |= is_all;
        }
    }
}

/// A move from one virtual register to another.
struct Link {
    source: VReg,
    result: VReg,
    step: LaneMove,
    /// False if the result is flagged dead.
    defines: bool,
}

impl Lanes {
    pub fn new(func: &Function, policy: FlagPolicy) -> Self {
        let none = || IdVec::filled(func.vregs.len(), LaneMask::NONE);
        let mut lanes = Self { defined: none(), used: none(), policy };
        let links = lanes.seed(func);
        let forward = |link: &Link, lanes| if link.defines { link.step.forward(lanes) } else { LaneMask::NONE };
        spread(&mut lanes.defined, links.iter(), |link| (link.source, link.result), forward);
        let backward = |link: &Link, lanes| link.step.backward(lanes);
        spread(&mut lanes.used, links.iter().rev(), |link| (link.result, link.source), backward);
        lanes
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
            Some((transfer, step)) => {
                step.backward(transfer.result.virtual_reg().map_or(LaneMask::ALL, |vreg| self.used[vreg]))
            }
            None => lanes_read(inst, index),
        }
    }

    fn is_flagged(&self, operand: RegOperand, flag: RegFlags) -> bool {
        self.policy == FlagPolicy::Obey && operand.is(flag)
    }

    /// Sets the lanes that do not depend on other registers' lanes, and returns the links for those that do.
    fn seed(&mut self, func: &Function) -> Vec<Link> {
        let mut links = Vec::with_capacity(func.inst_count() / 2);
        let mut mentions = IdVec::filled(func.vregs.len(), Mentions::default());
        func.for_each_working_inst(|inst| {
            let is_plain = LaneTransfer::of(inst).is_none() && !inst.is(Flags::HALF_OPERANDS) && !only_ends_lives(inst);
            let mut is_settled = is_plain;
            for operand in inst.operands() {
                let Operand::Reg(operand @ RegOperand { reg: Reg::Virtual(vreg), .. }) = *operand else { continue };
                let is_all = is_plain && operand.sub.is_whole() && !operand.is(RegFlags::DEAD | RegFlags::UNDEF);
                mentions[vreg].add(operand, is_all);
                is_settled &= is_all;
            }
            if !is_settled {
                self.seed_by_lane(inst, &mut links);
            }
        });
        for (vreg, mentions) in mentions.iter() {
            let all_if = |holds| if holds { func.class(vreg).lane_mask() } else { LaneMask::NONE };
            // A register that is read without a definition comes from somewhere that we cannot see.
            self.defined[vreg] |= all_if(mentions.is_all_written || mentions.is_read && !mentions.is_written);
            self.used[vreg] |= all_if(mentions.is_all_read);
        }
        links
    }

    #[inline(never)]
    fn seed_by_lane(&mut self, inst: InstRef, links: &mut Vec<Link>) {
        let transfer = LaneTransfer::of(inst);
        for (index, operand) in inst.regs() {
            if let Some((result, step)) = transfer.and_then(|all| Some((all.result, all.move_from(index)?))) {
                links.extend(self.seed_move(result, step));
                continue;
            }
            let Some(vreg) = operand.virtual_reg() else { continue };
            if operand.is_def() && !self.is_flagged(operand, RegFlags::DEAD) {
                let transfer = transfer.filter(|_| index == 0);
                self.defined[vreg] |= transfer.map_or_else(|| inst.func.lane_mask(operand), LaneTransfer::zeroed);
            } else if operand.is_use() && !self.is_flagged(operand, RegFlags::UNDEF) && !only_ends_lives(inst) {
                self.used[vreg] |= lanes_read(inst, index);
            }
        }
    }

    /// A physical register has all that is read from it, and needs all that is written to it.
    fn seed_move(&mut self, result: RegOperand, step: LaneMove) -> Option<Link> {
        let defines = !self.is_flagged(result, RegFlags::DEAD);
        match (step.source.virtual_reg(), result.virtual_reg()) {
            _ if self.is_flagged(step.source, RegFlags::UNDEF) => {}
            (Some(source), Some(result)) => return Some(Link { source, result, step, defines }),
            (Some(source), None) => self.used[source] |= step.backward(LaneMask::ALL),
            (None, Some(result)) if defines && step.source.reads() => self.defined[result] |= step.filled,
            (None, _) => {}
        }
        None
    }
}

fn only_ends_lives(inst: InstRef) -> bool {
    inst.opcode() == op::KILL && inst.result().is_none()
}

/// Carries masks over the links, each from the first of its `ends` to the second, until none grows.
///
/// Taking the links in order settles all but what goes around a loop, so only that needs a worklist.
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
