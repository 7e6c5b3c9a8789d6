//! Gives each bundle of one register file the lowest registers that are free wherever the bundle is live.
//!
//! A bundle is never evicted, so the result depends only on the order. [`AssignOrder::Packed`] is tried first, and aims
//! at using few registers. If that fails, [`AssignOrder::ByWeight`] puts last the bundles that are cheapest to spill.

use std::cell::OnceCell;
use std::cmp::Reverse;

use super::allocatable::Pool;
use super::coalesce::Bundles;
use super::interference::Interference;
use super::lane_set::{LaneSet, RegFile, every, first_lane};
use super::liveness::{Liveness, Segment};
use super::operand_scan::{AccessKind, OperandScan, file_of};
use super::program_points::ProgramPoints;
use crate::analysis::{Lists, moved_constant};
use crate::ir::{Function, IdSet, IdVec, Inst, Reg, RegOperand, VReg};
use crate::target::{File, LaneMask, PhysReg, class};

/// With more VGPRs than this, a few less may raise the occupancy, so a second order is worth a try.
const MANY_VGPRS: u32 = 48;

#[derive(Clone, Copy)]
enum AssignOrder {
    /// Wide bundles first, so that narrow ones can fill the gaps. Bundles of equal width go by their start.
    Packed,
    /// Long live ranges first. They then lie side by side, and leave one large space for short-lived tuples.
    LongestFirst,
    /// Spill temporaries first, and then by spill weight: a bundle's uses divided by the length of its live range.
    ByWeight,
}

/// A copy disappears if the bundle starts `offset` lanes below `other`.
#[derive(Clone, Copy)]
struct Hint {
    offset: u32,
    other: RegOperand,
}

/// Everything that one attempt at assignment needs to know about the function.
pub(super) struct AllocProblem<'a> {
    pub func: &'a Function,
    pub numbering: ProgramPoints<'a>,
    pub scan: OperandScan,
    pub liveness: Liveness,
    pub bundles: Bundles,
    /// The hints of each bundle, indexed by its leader.
    hints: Lists<VReg, Hint>,
    /// The registers that spilling has added. Spilling them again would not help.
    temporaries: &'a IdSet<VReg>,
    /// The registers that hold a loop's part of a live range that has been split.
    loop_parts: &'a IdSet<VReg>,
}

/// The first lane of each bundle's registers, indexed by the bundle's leader.
pub(super) struct Assignment(IdVec<VReg, Option<u32>>);

impl<'a> AllocProblem<'a> {
    pub fn new(
        func: &'a Function,
        numbering: ProgramPoints<'a>,
        phi_temps: &IdSet<VReg>,
        temporaries: &'a IdSet<VReg>,
        loop_parts: &'a IdSet<VReg>,
    ) -> Self {
        let scan = OperandScan::new(func, &numbering, phi_temps);
        let liveness = Liveness::new(func, &numbering, &scan);
        let bundles = Bundles::new(func, &scan, &liveness, loop_parts);
        let mut hints = Vec::new();
        for affinity in &scan.affinities {
            for (own, other) in [(affinity.to, affinity.from), (affinity.from, affinity.to)] {
                let Some(vreg) = own.virtual_reg() else { continue };
                let (leader, offset) = (bundles.leader(vreg), bundles.offset(vreg));
                if other.virtual_reg().is_none_or(|other| bundles.leader(other) != leader) {
                    hints.push((leader, Hint { offset: offset + own.sub.offset(), other }));
                }
            }
        }
        let hints = Lists::new(func.vregs.len(), &hints);
        Self { func, numbering, scan, liveness, bundles, hints, temporaries, loop_parts }
    }

    /// Assigns registers to every bundle of the pool's file. Returns `None` if no order succeeds.
    pub fn assign(&self, pool: &Pool) -> Option<Assignment> {
        let packed = self.assign_in_order(pool, AssignOrder::Packed);
        let is_tight =
            pool.file == RegFile::Vector && packed.as_ref().is_none_or(|it| self.end_of(it) > 2 * MANY_VGPRS);
        let other = is_tight.then(|| self.assign_in_order(pool, AssignOrder::LongestFirst)).flatten();
        let best = match (packed, other) {
            (Some(packed), Some(other)) if self.end_of(&other) < self.end_of(&packed) => Some(other),
            (packed, other) => packed.or(other),
        };
        best.or_else(|| {
            let mut assigner = Assigner::new(self, pool.file);
            let is_complete = assigner.assign_by_weight(pool, 0).next().is_none();
            is_complete.then_some(assigner.assignment)
        })
    }

    /// The leaders of the bundles to spill, so that the rest leave the highest `headroom` registers to temporaries.
    pub fn victims(&self, pool: &Pool, headroom: u32) -> Vec<VReg> {
        Assigner::new(self, pool.file).assign_by_weight(pool, headroom).collect()
    }

    /// One past the highest lane that `assignment` uses.
    pub fn end_of(&self, assignment: &Assignment) -> u32 {
        let ends = self
            .liveness
            .vregs
            .iter()
            .filter_map(|&leader| Some(assignment.0[leader]? + self.bundles.get(leader).lanes()));
        ends.max().unwrap_or(0)
    }

    fn assign_in_order(&self, pool: &Pool, order: AssignOrder) -> Option<Assignment> {
        let (mut assigner, mut leaders) = (Assigner::new(self, pool.file), self.leaders(pool.file, order));
        // A bundle that is copied to or from a physical register gets the first chance to take that register.
        leaders.retain(|&leader| {
            let is_assigned =
                !self.hints[leader].is_empty() && assigner.try_assign(leader, pool, Candidates::HintsOnly);
            !is_assigned
        });
        let is_complete = leaders.into_iter().all(|leader| assigner.try_assign(leader, pool, Candidates::Anywhere));
        is_complete.then_some(assigner.assignment)
    }

    /// The lanes that the function's own physical registers occupy.
    fn fixed_interference(&self, file: RegFile) -> Interference {
        let mut interference = Interference::new(self.numbering.end);
        for (dword, segments) in self.liveness.fixed().filter(|&(dword, _)| RegFile::of(dword) == file) {
            take(&mut interference, segments, first_lane(dword));
        }
        interference
    }

    /// The physical register of each virtual one. `assignments` is indexed by [`RegFile`]. A register that is never
    /// live gets the first of its file.
    pub fn registers(&self, assignments: [&Assignment; 2]) -> IdVec<VReg, PhysReg> {
        let first_of_file = |vreg| file_of(self.func, Reg::Virtual(vreg)).reg(0, self.func.class(vreg).lanes());
        let mut registers: IdVec<VReg, _> = self.func.vregs.ids().map(first_of_file).collect();
        for &vreg in &self.liveness.vregs {
            let (leader, offset) = (self.bundles.leader(vreg), self.bundles.offset(vreg));
            let first = assignments[self.bundles.get(leader).file as usize].0[leader].unwrap_or(0);
            registers[vreg] = registers[vreg].slice(first + offset, registers[vreg].lanes());
        }
        registers
    }

    /// The lanes of the physical VGPRs that the input already uses.
    pub fn named_vgprs(&self) -> LaneSet {
        let named = self.liveness.fixed().map(|(dword, _)| dword).filter(|dword| dword.is_vector());
        named.fold(LaneSet::default(), |all, dword| all | LaneSet::of(dword))
    }

    /// The instruction that defines the bundle, if the bundle is a single register that holds a constant.
    pub fn constant_definition(&self, leader: VReg) -> Option<Inst> {
        let mut writes = self.scan.accesses[leader].iter().filter(|access| access.action != AccessKind::Read);
        let is_alone = self.bundles.members(leader).nth(1).is_none();
        let write = writes.next().filter(|_| is_alone && writes.next().is_none())?;
        let inst = self.numbering.inst_at(self.func, write.block, write.point);
        (moved_constant(inst).is_some() && inst.result()?.sub.is_whole()).then_some(inst.id)
    }

    pub fn is_temporary(&self, leader: VReg) -> bool {
        self.bundles.members(leader).all(|(vreg, _)| self.temporaries.contains(vreg))
    }

    /// Whether it could help to split the bundle around loops. A constant is cheaper to rematerialize.
    pub fn can_split(&self, leader: VReg) -> bool {
        !self.is_temporary(leader) && !self.loop_parts.contains(leader) && self.constant_definition(leader).is_none()
    }

    fn leaders(&self, file: RegFile, order: AssignOrder) -> Vec<VReg> {
        let mut leaders = self.liveness.vregs.clone();
        leaders.retain(|&vreg| {
            let bundle = self.bundles.get(vreg);
            !bundle.span.is_empty() && bundle.file == file && self.bundles.leader(vreg) == vreg
        });
        leaders.sort_by_cached_key(|&leader| {
            let bundle = self.bundles.get(leader);
            let rank = match order {
                AssignOrder::ByWeight if self.is_temporary(leader) => 0,
                // The bits of a positive float sort as the number does.
                AssignOrder::ByWeight => u32::MAX - self.weight(leader).to_bits(),
                // A mask in VCC allows a shorter encoding. Short-lived masks choose first, so that VCC serves as many
                // as possible.
                AssignOrder::Packed if self.is_thread_mask(leader) => bundle.span.len() as u32,
                AssignOrder::Packed => u32::MAX,
                AssignOrder::LongestFirst => u32::MAX - bundle.span.len() as u32,
            };
            (rank, Reverse(bundle.lanes()), bundle.span.start)
        });
        leaders
    }

    fn is_thread_mask(&self, leader: VReg) -> bool {
        self.bundles.members(leader).any(|(vreg, _)| self.scan.thread_masks.contains(vreg))
    }

    fn weight(&self, leader: VReg) -> f32 {
        let members = self.bundles.members(leader).map(|(vreg, _)| vreg);
        let accesses = members.clone().flat_map(|vreg| &self.scan.accesses[vreg]);
        let uses: f32 = accesses
            .filter(|access| access.action != AccessKind::Forget)
            .map(|access| self.numbering.block_info.frequency[access.block])
            .sum();
        let points: usize = members.flat_map(|vreg| self.liveness.of(vreg)).map(|segment| segment.points.len()).sum();
        let discount = if self.constant_definition(leader).is_some() { 0.25 } else { 1.0 };
        discount * uses / points as f32
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Candidates {
    HintsOnly,
    Anywhere,
}

struct Assigner<'a> {
    problem: &'a AllocProblem<'a>,
    interference: Interference,
    assignment: Assignment,
}

impl<'a> Assigner<'a> {
    fn new(problem: &'a AllocProblem<'a>, file: RegFile) -> Self {
        let assignment = Assignment(IdVec::filled(problem.func.vregs.len(), None));
        Self { problem, interference: problem.fixed_interference(file), assignment }
    }

    /// Assigns bundles in order of spill weight, and yields those that get no registers. It is lazy, so a caller can
    /// stop at the first.
    fn assign_by_weight(&mut self, pool: &Pool, headroom: u32) -> impl Iterator<Item = VReg> {
        let (problem, narrowed, fixed) = (self.problem, pool.without(pool.top(headroom)), OnceCell::new());
        problem.leaders(pool.file, AssignOrder::ByWeight).into_iter().filter(move |&leader| {
            let mut try_assign = |pool: &Pool| self.try_assign(leader, pool, Candidates::Anywhere);
            if !problem.is_temporary(leader) {
                return !try_assign(&narrowed);
            }
            // Arguments and results alone can fill the budget. A temporary that is live beside them may go beyond it.
            let meets_fixed = || {
                let fixed = fixed.get_or_init(|| problem.fixed_interference(pool.file));
                let span = &problem.bundles.get(leader).span;
                (0..LaneSet::WORDS).any(|word| fixed.taken(span, word) & pool.usable.0[word] != 0)
            };
            !(try_assign(pool) || meets_fixed() && try_assign(&pool.past_budget()))
        })
    }

    /// Gives the bundle registers from `pool` if any are free, and returns whether it did.
    fn try_assign(&mut self, leader: VReg, pool: &Pool, search: Candidates) -> bool {
        let Some(first) = self.choose(leader, pool, search) else { return false };
        self.assignment.0[leader] = Some(first);
        for (vreg, offset) in self.problem.bundles.members(leader) {
            take(&mut self.interference, self.problem.liveness.of(vreg), first + offset);
        }
        true
    }

    /// The lane at which the bundle should start.
    fn choose(&self, leader: VReg, pool: &Pool, search: Candidates) -> Option<u32> {
        let AllocProblem { bundles, hints, .. } = self.problem;
        let mut hinted =
            hints[leader].iter().filter_map(|hint| self.lane_of(hint.other)?.checked_sub(hint.offset)).peekable();
        if search == Candidates::HintsOnly {
            hinted.peek()?;
        }
        // Most bundles fit in the first registers, so compute the free starts 64 lanes at a time, and only on demand.
        let known: [OnceCell<u64>; LaneSet::WORDS] = Default::default();
        let starts =
            |word: usize| known.get(word).map_or(0, |it| *it.get_or_init(|| self.free_starts(leader, pool, word)));
        let is_accepted =
            |&start: &u32| bundles.members(leader).all(|(vreg, offset)| self.accepts(vreg, pool.file, start + offset));
        let fits = |start: &u32| starts(*start as usize / 64) >> (start % 64) & 1 != 0 && is_accepted(start);
        let lowest_in = |set: &LaneSet| {
            (0..LaneSet::WORDS).filter(|&word| set.0[word] != 0).find_map(|word| {
                let candidates = LaneMask(starts(word) & set.holding(bundles.get(leader).lanes(), word));
                candidates.iter().map(|lane| 64 * word as u32 + lane).find(is_accepted)
            })
        };
        match hinted.find(fits) {
            None if search == Candidates::Anywhere => {
                let vcc = self.problem.is_thread_mask(leader).then(|| first_lane(PhysReg::VCC));
                vcc.filter(fits).or_else(|| lowest_in(&pool.cheap)).or_else(|| lowest_in(&pool.usable))
            }
            found => found,
        }
    }

    /// The aligned lanes, among the 64 of `word`, at which the bundle could start without interference.
    fn free_starts(&self, leader: VReg, pool: &Pool, word: usize) -> u64 {
        let AllocProblem { bundles, liveness, .. } = self.problem;
        let bundle = bundles.get(leader);
        let mut starts = every(bundle.alignment) << bundle.phase() & pool.usable.holding(bundle.lanes(), word);
        let reaches_next_word = bundle.phase() + bundle.lanes() > bundle.alignment;
        for (vreg, offset) in bundles.members(leader) {
            for segment in liveness.of(vreg) {
                if starts == 0 {
                    return 0;
                }
                let mut free = pool.usable.window(word);
                if self.crosses_call(segment) {
                    free &= pool.preserved.window(word);
                }
                free &= !u128::from(self.interference.taken(&segment.points, word));
                if reaches_next_word {
                    free &= !(u128::from(self.interference.taken(&segment.points, word + 1)) << 64);
                }
                segment.lanes.iter().for_each(|lane| starts &= (free >> (offset + lane)) as u64);
            }
        }
        starts
    }

    fn crosses_call(&self, segment: &Segment) -> bool {
        let calls = &self.problem.scan.calls;
        let next = calls.get(calls.partition_point(|&call| call <= segment.points.start));
        next.is_some_and(|&call| call < segment.points.end)
    }

    fn lane_of(&self, operand: RegOperand) -> Option<u32> {
        match operand.reg {
            Reg::Physical(reg) => Some(first_lane(reg)),
            Reg::Virtual(vreg) => {
                let bundles = &self.problem.bundles;
                Some(self.assignment.0[bundles.leader(vreg)]? + bundles.offset(vreg) + operand.sub.offset())
            }
        }
    }

    fn accepts(&self, vreg: VReg, file: RegFile, lane: u32) -> bool {
        let class = self.problem.func.class(vreg);
        let is_high = file == RegFile::Vector && lane + class.lanes() > first_lane(File::VGPR.get(128));
        // These two have every aligned register of their width, and most registers are of one of them.
        let takes_any = class == class::VGPR_32 || class == class::VGPR_16;
        !(is_high && self.problem.scan.low_only.contains(vreg))
            && (takes_any || class.contains(file.reg(lane, class.lanes())))
    }
}

fn take(interference: &mut Interference, segments: &[Segment], first: u32) {
    for segment in segments {
        interference.take(segment.points.clone(), segment.lanes, first);
    }
}
