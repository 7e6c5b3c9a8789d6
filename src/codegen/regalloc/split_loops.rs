//! Splits live ranges around innermost loops, before anything is spilled.
//!
//! A value is often spilled because registers are short somewhere else than in the loop that uses it. If the loop has
//! room, its part of the live range gets virtual registers of its own, which are not coalesced with the rest. Then only
//! the rest is spilled, and the copies at the loop's borders become one load before it and one store after it.
//!
//! ```text
//! bb.0:  ...                                bb.0:  %k1 = COPY %k
//! bb.1:  %s = V_ADD_U32_e64 %k, %i    =>    bb.1:  %s = V_ADD_U32_e64 %k1, %i
//! bb.2:  ...                                bb.2:  %s1 = COPY %s
//!        STORE %p, %s                              STORE %p, %s1
//! ```

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::allocatable::Pool;
use super::assign::AllocProblem;
use super::lane_set::RegFile;
use super::operand_scan::{AccessKind, LaneAccess};
use crate::analysis::{Loop, Loops};
use crate::codegen::blocks;
use crate::codegen::cfg_info::CfgInfo;
use crate::codegen::exec_restores::is_restore;
use crate::ir::{Block, Function, IdSet, IdVec, Inst, NewInst, Operand, Reg, VReg};
use crate::target::{Flags, PhysReg, Role, op};

/// A place for a copy: just before this position in the block.
type Border = (Block, usize);

/// An innermost loop that has a preheader and no call.
struct SimpleLoop {
    /// The end of the preheader, where all threads that run the loop are active.
    entry: Border,
    /// The first place after the loop where they are all active again, if there is exactly one.
    exit: Option<Border>,
    /// How many lanes are free throughout the loop.
    room: i32,
}

/// What happens to one virtual register.
struct Split {
    vreg: VReg,
    /// Whether it stays the register of a loop that writes it.
    is_loop_part: bool,
    /// The copy that takes its value out of that loop.
    exit: Option<BorderCopy>,
    /// The copies that take its value into the loops that only read it.
    entries: Vec<BorderCopy>,
}

struct BorderCopy {
    border: Border,
    /// The instructions that read the copy from now on.
    readers: Vec<Inst>,
}

#[derive(Default)]
pub(super) struct LoopSplits(Vec<Split>);

impl LoopSplits {
    /// Plans the splits of the bundles that would be spilled from `pool`. Those with the most accesses for their size
    /// get a loop's room first.
    pub fn plan(&mut self, problem: &AllocProblem, flow: &CfgInfo, pool: &Pool, headroom: u32) {
        let Some(loops) = &flow.loops else { return };
        let victims = problem.victims(pool, headroom);
        let capacity = pool.usable.count() as i32 - 2 * headroom as i32;
        let mut simple = simple_loops(problem, flow, loops, pool.file, capacity, &victims);
        let mut accesses = FxHashMap::<(VReg, Loop), u32>::default();
        for &leader in victims.iter().filter(|&&leader| problem.can_split(leader)) {
            let own = problem.bundles.members(leader).flat_map(|(vreg, _)| &problem.scan.accesses[vreg]);
            own.filter_map(|access| loops.innermost(access.block))
                .for_each(|around| *accesses.entry((leader, around)).or_default() += 1);
        }
        let lanes = |leader| problem.bundles.get(leader).lanes();
        let mut wanted = Vec::from_iter(accesses);
        wanted.sort_by_key(|&((leader, around), count)| (Reverse(64 * count / lanes(leader)), leader, around.header));
        let mut chosen = FxHashSet::default();
        for ((leader, around), _) in wanted {
            if let Some(fitting) = simple.get_mut(&around).filter(|it| it.room >= lanes(leader) as i32) {
                fitting.room -= lanes(leader) as i32;
                chosen.insert((leader, around));
            }
        }
        for leader in victims {
            let loop_of = |block| {
                let around = loops.innermost(block).filter(|&around| chosen.contains(&(leader, around)))?;
                Some((around, &simple[&around]))
            };
            self.0.extend(problem.bundles.members(leader).filter_map(|(vreg, _)| split(problem, vreg, loop_of)));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Inserts the copies, and adds the registers that now belong to a loop to `loop_parts`.
    pub fn apply(self, func: &mut Function, loop_parts: &mut IdSet<VReg>) {
        let mut added = IdVec::filled(func.blocks.len(), Vec::new());
        let mut copy = |BorderCopy { border: (block, position), readers }, old: VReg, source: VReg| {
            let new = func.new_vreg(func.class(old));
            added[block].push((position, func.add_inst(&NewInst::copy(new, source))));
            for reader in readers {
                let operands = func.operands_mut(reader).iter_mut().filter_map(Operand::reg_mut);
                operands.filter(|read| read.reg == Reg::Virtual(old)).for_each(|read| read.reg = Reg::Virtual(new));
            }
            new
        };
        for Split { vreg, is_loop_part, exit, entries } in self.0 {
            let outside = exit.map_or(vreg, |exit| copy(exit, vreg, vreg));
            let parts = entries.into_iter().map(|entry| copy(entry, vreg, outside));
            parts.chain(is_loop_part.then_some(vreg)).for_each(|part| _ = loop_parts.insert(part));
        }
        for block in added.ids() {
            added[block].sort_unstable();
            blocks::insert(func, block, &added[block]);
        }
    }
}

/// How to split `vreg`. `loop_of` gives the loop around a block, if the register's bundle is split around it.
fn split<'l>(
    problem: &AllocProblem,
    vreg: VReg,
    loop_of: impl Fn(Block) -> Option<(Loop, &'l SimpleLoop)>,
) -> Option<Split> {
    let (reads, writes): (Vec<&LaneAccess>, Vec<_>) =
        problem.scan.accesses[vreg].iter().partition(|access| access.action == AccessKind::Read);
    let around = |access: &&LaneAccess| loop_of(access.block).map(|(around, _)| around);
    let (mut entries, mut others) = (Vec::<BorderCopy>::new(), Vec::new());
    let writing = writes.iter().find_map(|write| loop_of(write.block));
    for read in reads.iter().filter(|read| writing.is_none_or(|(own, _)| around(read) != Some(own))) {
        let reader = problem.numbering.inst_at(problem.func, read.block, read.point).id;
        match (loop_of(read.block), entries.last_mut()) {
            (None, _) => others.push(reader),
            (Some((_, entered)), Some(last)) if last.border == entered.entry => last.readers.push(reader),
            (Some((_, entered)), _) => entries.push(BorderCopy { border: entered.entry, readers: vec![reader] }),
        }
    }
    let exit = match writing {
        None if entries.is_empty() => return None,
        Some((own, written)) if !others.is_empty() || !entries.is_empty() => {
            // A PHI's temporary may also be written elsewhere, and then no copy at the exit can stand for it.
            let border = written.exit.filter(|_| writes.iter().all(|write| around(write) == Some(own)))?;
            Some(BorderCopy { border, readers: others })
        }
        _ => None,
    };
    Some(Split { vreg, is_loop_part: writing.is_some(), exit, entries })
}

/// The simple loops, with the room that they have once the bundles of `victims` are gone.
fn simple_loops(
    problem: &AllocProblem,
    flow: &CfgInfo,
    loops: &Loops,
    file: RegFile,
    capacity: i32,
    victims: &[VReg],
) -> FxHashMap<Loop, SimpleLoop> {
    let (func, pressure) = (problem.func, pressure_without(problem, file, victims));
    let (mut blocks, mut outer) = (FxHashMap::<Loop, Vec<Block>>::default(), FxHashSet::default());
    for (block, around) in func.layout.iter().filter_map(|&block| Some((block, loops.innermost(block)?))) {
        blocks.entry(around).or_default().push(block);
        outer.extend(loops.parent(around));
    }
    let describe = |(around, blocks): (Loop, Vec<Block>)| {
        let has_call = blocks.iter().flat_map(|&block| func.block_insts(block)).any(|inst| inst.is(Flags::CALL));
        let preheader = flow.preheader(func, around).filter(|_| !has_call && !outer.contains(&around))?;
        let edges = blocks.iter().flat_map(|&from| flow.cfg.successors[from].iter().map(move |&to| (from, to)));
        let exit = match Vec::from_iter(edges.filter(|&(_, to)| !loops.contains(around, to)))[..] {
            [(from, to)] if flow.cfg.predecessors[to].len() == 1 => after_exit(func, file, from, to),
            _ => None,
        };
        let points = blocks.iter().flat_map(|&block| problem.numbering.points(block));
        let room = capacity - points.map(|point| pressure[point as usize]).max()?;
        Some((around, SimpleLoop { entry: (preheader, func.terminators_start(preheader)), exit, room }))
    };
    blocks.into_iter().filter(|_| loops.is_reducible).filter_map(describe).collect()
}

/// Where to copy a register of `file` once the edge from `from` to `to` has left a loop. After a divergent loop, a VGPR
/// must wait until the threads that left are active again.
fn after_exit(func: &Function, file: RegFile, from: Block, to: Block) -> Option<Border> {
    let uses_exec = func.terminators(from).find(|inst| inst.regs().any(|(_, reg)| reg.overlaps(PhysReg::EXEC)));
    let Some(leave) = uses_exec.filter(|_| file == RegFile::Vector) else { return Some((to, 0)) };
    let (position, restore) = func.block_insts(to).enumerate().find(|(_, inst)| inst.writes_phys(PhysReg::EXEC))?;
    let undoes_leave = matches!(leave.opcode(), op::S_ANDN2_B32_term | op::S_ANDN2_B64_term)
        && is_restore(restore)
        && restore.get(Role::Src1) == leave.get(Role::Src1);
    undoes_leave.then_some((to, position + 1))
}

/// How many lanes of `file` are occupied at each point, not counting the bundles of `victims`.
fn pressure_without(problem: &AllocProblem, file: RegFile, victims: &[VReg]) -> Vec<i32> {
    let (victims, bundles) = (IdSet::from_iter(victims.iter().copied()), &problem.bundles);
    let stays =
        |&&vreg: &&VReg| bundles.get(bundles.leader(vreg)).file == file && !victims.contains(bundles.leader(vreg));
    let kept = problem.liveness.vregs.iter().filter(stays).map(|&vreg| problem.liveness.of(vreg));
    let fixed = problem.liveness.fixed().filter(|&(dword, _)| RegFile::of(dword) == file);
    let mut pressure = vec![0; problem.numbering.end as usize + 1];
    for segment in kept.chain(fixed.map(|(_, segments)| segments)).flatten() {
        pressure[segment.points.start as usize] += segment.lanes.count() as i32;
        pressure[segment.points.end as usize] -= segment.lanes.count() as i32;
    }
    for point in 1..pressure.len() {
        pressure[point] += pressure[point - 1];
    }
    pressure
}
