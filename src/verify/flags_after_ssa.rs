//! Checks the `undef` and `dead` flags of registers that may have several definitions: physical registers at any stage,
//! and virtual ones after SSA form.
//!
//! A `dead` definition must reach no read. An `undef` flag is wrong only if it is the one thing that keeps a definition
//! from being read. An `undef` operand that merely shares its register with a live value is harmless.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::checker::Checker;
use super::flags::{is_placeholder, wrong_dead, wrong_undef};
use super::{Finding, Rule};
use crate::analysis::{Cfg, DefUse, FlagPolicy, Lanes, Site, lanes_read};
use crate::ir::{Block, Function, Inst, InstRef, Reg, RegFlags, RegOperand};
use crate::source::Kind;
use crate::target::calls::{FRAME_POINTER, STACK_POINTER};
use crate::target::{Flags, LaneMask, PhysReg, op};

/// Each flag may need a search of the whole function. All searches together may visit this many blocks, plus a few for
/// each instruction.
const MAX_VISITS: usize = 1 << 21;

pub(super) fn check(checker: &mut Checker) {
    let func = checker.func;
    let mut search = FlagSearch::new(checker);
    if search.flagged.is_empty() {
        return;
    }
    for inst in func.all_insts().filter(|&inst| is_real(inst) && !inst.is(Flags::META)) {
        for (index, def) in inst.regs().filter(|(_, operand)| operand.is_def()) {
            if search.visits > MAX_VISITS + 16 * func.inst_count() {
                let reason = inst.diagnostic(Kind::Unsupported, "there are too many flags to follow from here on");
                let reason = reason.with_help("The later `dead` and `undef` flags are not checked.");
                return checker.report(Finding::from_diagnostic(Rule::NotUnderstood, &reason));
            }
            let site = Site::new(inst.id, index);
            if def.is(RegFlags::DEAD)
                && let Some(read) = search.first_read(site, FlagPolicy::Obey)
            {
                // A wider physical tuple may be read with lanes that its reader ignores, so that case is only a
                // warning.
                let is_certain = func.lanes(read.site.operand(func)) <= func.lanes(def) || def.virtual_reg().is_some();
                let finding = wrong_dead(func, site, func.lane_mask(def)).label(func, read.site, "used here");
                checker.report(finding.error_if(is_certain));
            } else if search.may_be_hidden(inst.id, def)
                && search.first_read(site, FlagPolicy::Obey).is_none()
                && let Some(Read { site: read, hidden_by: Some(flag) }) = search.first_read(site, FlagPolicy::Ignore)
            {
                let lanes = func.lane_mask(if def.virtual_reg().is_some() { def } else { flag.operand(func) });
                let finding = wrong_undef(func, flag, lanes).label(func, site, "computed here");
                // The allocator may have given an `undef` use this physical register by chance, so that case is only a
                // warning.
                checker.report(finding.label(func, read, "used here").error_if(def.virtual_reg().is_some()));
            }
        }
    }
}

/// Whether `inst` really accesses its operands. Debug instructions and bundle headers do not.
fn is_real(inst: InstRef) -> bool {
    !inst.is_debug() && inst.opcode() != op::BUNDLE
}

/// The unit of tracking: a virtual register, or one dword of a physical register.
type Unit = Reg;

/// Splits `lanes` of an operand's register into units, each with its share of the lanes.
fn units(operand: RegOperand, lanes: LaneMask) -> SmallVec<[(Unit, LaneMask); 4]> {
    let Reg::Physical(reg) = operand.reg else { return [(operand.reg, lanes)].into_iter().collect() };
    let lanes = lanes.moved_up(reg.is_high_half().into());
    let dwords = reg.dwords().zip(0..).filter(|&(dword, _)| has_reliable_flags(dword));
    dwords.map(|(dword, at)| (Reg::Physical(dword), lanes.moved_down(2 * at) & LaneMask::low(2))).collect()
}

/// Whether LLVM maintains the flags of this register. It does not for reserved ones, such as EXEC and the stack
/// pointer.
fn has_reliable_flags(dword: PhysReg) -> bool {
    let is_stack_pointer = dword == STACK_POINTER || dword == FRAME_POINTER;
    dword.place().is_some() && !is_stack_pointer || dword == PhysReg::SCC || PhysReg::VCC.contains(dword)
}

/// A block's position in reverse postorder, and an instruction's in the block.
type Position = (Option<u32>, u32);

#[derive(Clone, Copy)]
struct RegAccess {
    /// The instruction's position in its block. Its reads are listed before its writes.
    position: u32,
    is_write: bool,
    site: Site,
    lanes: LaneMask,
}

#[derive(Clone, Copy)]
struct Read {
    site: Site,
    /// The `undef` operand that stands between the definition and this read.
    hidden_by: Option<Site>,
}

/// The reads and writes, block by block, of each unit that has a `dead` or `undef` flag somewhere.
struct FlagSearch<'a> {
    func: &'a Function,
    def_use: &'a DefUse,
    lanes: &'a Lanes,
    cfg: &'a Cfg,
    /// Those units, each with the last position at which an `undef` flag could hide an earlier definition.
    flagged: FxHashMap<Unit, Option<Position>>,
    events: FxHashMap<(Unit, Block), SmallVec<[RegAccess; 2]>>,
    /// The positions of each block's calls. A search for a physical register stops at a call.
    calls: FxHashMap<Block, Vec<u32>>,
    /// A cache of the lanes that reach no read from the start of a block. The boolean says whether flags were ignored.
    unread: FxHashMap<(Unit, Block, bool), LaneMask>,
    visits: usize,
}

impl<'a> FlagSearch<'a> {
    fn new(checker: &Checker<'a>) -> Self {
        let Checker { func, def_use, lanes, cfg, .. } = *checker;
        let (flagged, events, calls, unread) = Default::default();
        let mut search = Self { func, def_use, lanes, cfg, flagged, events, calls, unread, visits: 0 };
        let is_ours = |operand: RegOperand| operand.physical_reg().is_some() || !checker.stage.is_ssa();
        for inst in func.all_insts() {
            for (_, operand) in inst.regs().filter(|&(_, reg)| reg.is(RegFlags::DEAD | RegFlags::UNDEF) && is_ours(reg))
            {
                search.note_flag(inst, operand);
            }
        }
        for &block in &func.layout {
            for (inst, position) in func.block_insts(block).zip(0..).filter(|&(inst, _)| is_real(inst)) {
                search.record(block, position, inst);
            }
        }
        // A unit that is never read needs no search, however far its definitions reach.
        let read = search.events.iter().filter(|(_, events)| events.iter().any(|event| !event.is_write));
        let read: FxHashSet<Unit> = read.map(|(&(unit, _), _)| unit).collect();
        search.flagged.retain(|unit, _| read.contains(unit));
        search
    }

    fn place(&self, inst: Inst) -> Position {
        let (block, position) = self.def_use.place(inst);
        (self.cfg.position(block), position)
    }

    /// Records a flag on `operand`. An `undef` definition can hide only earlier definitions. Most come first in their
    /// register, so recording the position avoids a search for each later partial definition.
    fn note_flag(&mut self, inst: InstRef, operand: RegOperand) {
        let reach = if operand.is_def() { self.place(inst.id) } else { (Some(u32::MAX), 0) };
        for (unit, _) in units(operand, LaneMask::ALL) {
            let last = self.flagged.entry(unit).or_default();
            *last = (*last).max(operand.is(RegFlags::UNDEF).then_some(reach));
        }
    }

    fn record(&mut self, block: Block, position: u32, inst: InstRef) {
        if inst.is(Flags::CALL) {
            self.calls.entry(block).or_default().push(position);
        }
        let uses = inst
            .regs()
            .filter(|&(index, operand)| operand.is_use() && !is_placeholder(self.func, Site::new(inst.id, index)));
        for (index, operand) in uses.chain(inst.regs().filter(|(_, operand)| operand.is_def())) {
            let lanes = match operand.reg {
                _ if operand.is_def() => self.func.lane_mask(operand),
                Reg::Virtual(_) => self.lanes.demand(self.func, Site::new(inst.id, index)),
                // An opcode's own `$vcc` stands for `$vcc_lo` in wave32.
                Reg::Physical(PhysReg::VCC) if operand.is(RegFlags::IMPLICIT) => {
                    LaneMask::low(self.func.target.wave.vcc().lanes())
                }
                Reg::Physical(_) => lanes_read(inst, index),
            };
            for (unit, lanes) in units(operand, lanes).into_iter().filter(|(unit, _)| self.flagged.contains_key(unit)) {
                let event = RegAccess { position, is_write: operand.is_def(), site: Site::new(inst.id, index), lanes };
                self.events.entry((unit, block)).or_default().push(event);
            }
        }
    }

    /// Whether an `undef` flag later in the function could hide the definition `def`.
    fn may_be_hidden(&self, inst: Inst, def: RegOperand) -> bool {
        // The allocator may give an `undef` use any register, so a dead or clobbered physical register proves nothing.
        let is_clobber = def.is(RegFlags::IMPLICIT) && self.func.inst(inst).opcode().comparison().is_none();
        let is_meant = def.virtual_reg().is_some() || !def.is(RegFlags::DEAD) && !is_clobber;
        let has_later_flag = |unit| self.flagged.get(unit).is_some_and(|&last| last > Some(self.place(inst)));
        is_meant && units(def, LaneMask::ALL).iter().any(|(unit, _)| has_later_flag(unit))
    }

    /// A read that the definition at `site` reaches.
    fn first_read(&mut self, site: Site, policy: FlagPolicy) -> Option<Read> {
        let (func, def) = (self.func, site.operand(self.func));
        let (block, position) = self.def_use.place(site.inst);
        let is_live_def = |other: &RegOperand| def.is(RegFlags::DEAD) && !other.is(RegFlags::DEAD);
        let also_written: SmallVec<[_; 4]> = func
            .inst(site.inst)
            .defs()
            .filter(is_live_def)
            .flat_map(|other| units(other, func.lane_mask(other)))
            .collect();
        units(def, func.lane_mask(def)).into_iter().find_map(|(unit, lanes)| {
            let lanes = also_written
                .iter()
                .filter(|&&(other, _)| other == unit)
                .fold(lanes, |lanes, &(_, written)| lanes & !written);
            self.flagged.contains_key(&unit).then(|| self.search(unit, block, position + 1, lanes, policy))?
        })
    }

    fn search(&mut self, unit: Unit, block: Block, from: u32, lanes: LaneMask, policy: FlagPolicy) -> Option<Read> {
        let key = |block| (unit, block, policy == FlagPolicy::Ignore);
        let mut visited = Vec::new();
        let mut pending = VecDeque::from([(block, from, lanes, None)]);
        while let Some((block, from, lanes, hidden_by)) = pending.pop_front() {
            self.visits += 1;
            let (lanes, hidden_by) = match self.scan(unit, block, from, (lanes, hidden_by), policy) {
                Ok(survivors) => survivors,
                Err(read) => {
                    visited.into_iter().for_each(|block| _ = self.unread.remove(&key(block)));
                    return Some(read);
                }
            };
            for next in self.func.successors(block).filter(|_| !lanes.is_empty()) {
                let known = self.unread.entry(key(next)).or_default();
                if !known.contains(lanes) {
                    pending.push_back((next, 0, lanes & !*known, hidden_by));
                    *known |= lanes;
                    visited.push(next);
                }
            }
        }
        None
    }

    /// Follows `lanes` from position `from` to the end of the block. Returns the lanes that survive, or else the read
    /// that it meets as an `Err`.
    fn scan(
        &self,
        unit: Unit,
        block: Block,
        from: u32,
        (mut lanes, mut hidden_by): (LaneMask, Option<Site>),
        policy: FlagPolicy,
    ) -> Result<(LaneMask, Option<Site>), Read> {
        let calls = self.calls.get(&block).filter(|_| matches!(unit, Reg::Physical(_))).map_or(&[][..], Vec::as_slice);
        let call = calls.get(calls.partition_point(|&call| call < from)).copied();
        let events = self.events.get(&(unit, block)).map_or(&[][..], SmallVec::as_slice);
        let events = &events[events.partition_point(|event| event.position < from)..];
        for event in events.iter().take_while(|event| call.is_none_or(|call| event.position <= call)) {
            let operand = event.site.operand(self.func);
            let flag = operand.is(RegFlags::UNDEF).then_some(event.site);
            match (operand.is_def(), policy) {
                (false, FlagPolicy::Obey) if flag.is_some() => {}
                (false, _) if event.lanes.overlaps(lanes) => {
                    return Err(Read { site: event.site, hidden_by: hidden_by.or(flag) });
                }
                (false, _) => {}
                (true, FlagPolicy::Obey) if flag.is_some() && operand.virtual_reg().is_some() => lanes = LaneMask::NONE,
                (true, _) => (lanes, hidden_by) = (lanes & !event.lanes, hidden_by.or(flag)),
            }
            if lanes.is_empty() {
                break;
            }
        }
        Ok((if call.is_some() { LaneMask::NONE } else { lanes }, hidden_by))
    }
}
