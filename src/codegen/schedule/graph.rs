//! The dependence graph of a region: a run of instructions with no [`Effect::Boundary`] among them.

use std::ops::Range;

use crate::codegen::alias::{AliasAnalysis, Effect};
use crate::codegen::latency::{self, latency};
use crate::codegen::pressure::{Pressure, PressureProfile};
use crate::ir::{Function, IdVec, Inst, InstRef, Reg, RegFlags, VReg};
use crate::target::{Flags, PhysReg, op};

/// A store is compared with at most this many earlier accesses. If there are more, it is ordered after them all.
const MAX_UNORDERED: usize = 128;

/// The physical registers that may be written within a region.
const FLAGS: [PhysReg; 3] = [PhysReg::SCC, PhysReg::VCC, PhysReg::M0];

const NO_EDGE: u32 = u32::MAX;

/// An instruction. Nodes are numbered in their original order, so every edge leads to a higher number.
pub(super) struct Node {
    pub inst: Inst,
    pub effect: Effect,
    pub latency: u32,
    /// The registers that its results take.
    pub results: Pressure,
    /// How many of its incoming edges come from nodes that are not placed yet.
    pub unplaced: u32,
    reads: Range<u32>,
    incoming: Range<u32>,
    /// The start of a linked list.
    outgoing: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub from: usize,
    pub to: usize,
    /// The cycles from the issue of one to the issue of the other.
    pub latency: u32,
    next_outgoing: u32,
}

/// A value that a node reads.
#[derive(Clone, Copy)]
pub(super) struct Read {
    pub vreg: VReg,
    /// The registers that are free after its last reader in the region. None are if it lives on.
    pub frees: Pressure,
}

/// The nodes that the next access to one of [`FLAGS`] depends on.
#[derive(Default)]
struct FlagUsers {
    writer: Option<usize>,
    readers: Vec<usize>,
    /// The nodes with a dead definition since then. They need no order among themselves.
    clobberers: Vec<usize>,
}

/// One graph serves each region in turn, so that it allocates only once.
#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    /// The position of the first node in the function.
    pub start: usize,
    edges: Vec<Edge>,
    reads: Vec<Read>,
    /// How many unplaced nodes read each value.
    readers_left: IdVec<VReg, u32>,
    flags: [FlagUsers; FLAGS.len()],
    /// The last node that is ordered after all accesses, and the accesses since.
    ordered: Option<usize>,
    accesses: Vec<usize>,
}

impl Graph {
    pub fn new(func: &Function) -> Self {
        let (nodes, edges, reads) = (Vec::with_capacity(32), Vec::with_capacity(64), Vec::with_capacity(64));
        Self { nodes, edges, reads, readers_left: IdVec::filled(func.vregs.len(), 0), ..Self::default() }
    }

    /// Makes this the graph of `region`, which is at position `start`. All nodes of the last region must have been placed.
    pub fn build(
        &mut self,
        func: &Function,
        region: &[(Inst, Effect)],
        start: usize,
        profile: &PressureProfile,
        aliases: &mut AliasAnalysis,
    ) {
        (self.start, self.ordered) = (start, None);
        self.nodes.clear();
        self.edges.clear();
        self.reads.clear();
        self.accesses.clear();
        for flag in &mut self.flags {
            flag.writer = None;
            flag.readers.clear();
            flag.clobberers.clear();
        }
        for &(id, effect) in region {
            let (inst, first_edge, first_read) = (func.inst(id), self.edges.len() as u32, self.reads.len() as u32);
            let results = self.add_operands(inst, profile, start + region.len());
            if effect != Effect::None {
                self.add_access(inst, effect, aliases);
            }
            let (incoming, reads) = (first_edge..self.edges.len() as u32, first_read..self.reads.len() as u32);
            let latency =
                if needs_move(inst, profile, start + self.nodes.len()) { latency::VALU } else { latency(inst) };
            let unplaced = incoming.len() as u32;
            self.nodes.push(Node { inst: id, effect, latency, results, unplaced, reads, incoming, outgoing: NO_EDGE });
        }
    }

    /// Adds an edge to the node that is being built.
    fn depend_on(&mut self, from: usize, latency: u32) {
        let to = self.nodes.len();
        if let Some(source) = self.nodes.get_mut(from) {
            let next_outgoing = std::mem::replace(&mut source.outgoing, self.edges.len() as u32);
            self.edges.push(Edge { from, to, latency, next_outgoing });
        }
    }

    /// Returns the registers that the results of `inst` take. The region ends before position `end`.
    fn add_operands(&mut self, inst: InstRef, profile: &PressureProfile, end: usize) -> Pressure {
        let (func, first_read, mut results, mut has_flags) = (inst.func, self.reads.len(), Pressure::default(), false);
        for (_, operand) in inst.regs() {
            let Reg::Virtual(vreg) = operand.reg else {
                has_flags |= !matches!(operand.reg, Reg::Physical(PhysReg::EXEC | PhysReg::MODE));
                continue;
            };
            let (range, size) = (profile.ranges[vreg], Pressure::of(func, vreg));
            if operand.is_def() && range.end > range.def {
                results += size;
            } else if operand.reads() && self.reads[first_read..].iter().all(|read| read.vreg != vreg) {
                self.reads
                    .push(Read { vreg, frees: if (range.end as usize) < end { size } else { Pressure::default() } });
                self.readers_left[vreg] += 1;
                let Some(from) = (range.def as usize).checked_sub(self.start).filter(|&from| from < self.nodes.len())
                else {
                    continue;
                };
                // The second half of a 64-bit addition follows the first at once, so that both can use VCC.
                let is_carry = size.vector == 0 && inst.desc().result_count() == 2 && inst.is(Flags::MASK_INPUTS);
                self.depend_on(from, if is_carry { 0 } else { self.nodes[from].latency });
            }
        }
        if has_flags {
            (0..FLAGS.len()).for_each(|flag| self.add_flag(inst, flag));
        }
        results
    }

    fn add_flag(&mut self, inst: InstRef, flag: usize) {
        let (mut reads, mut writes, mut is_live) = (false, false, false);
        for (_, operand) in inst.physical_regs().filter(|(reg, _)| reg.overlaps(FLAGS[flag])) {
            reads |= operand.is_use();
            writes |= operand.is_def();
            is_live |= operand.is_def() && !operand.is(RegFlags::DEAD);
        }
        if !reads && !writes {
            return;
        }
        let (this, mut users) = (self.nodes.len(), std::mem::take(&mut self.flags[flag]));
        if let Some(writer) = users.writer {
            self.depend_on(writer, if reads { self.nodes[writer].latency } else { 0 });
        }
        if writes {
            users.readers.iter().for_each(|&reader| self.depend_on(reader, 0));
            // The last of several readers stands for them all from here on, which keeps the edges few.
            if users.readers.len() > 1 {
                users.readers.clear();
                users.readers.push(this);
            }
        }
        if is_live {
            users.clobberers.drain(..).for_each(|clobberer| self.depend_on(clobberer, 0));
            users.readers.clear();
            users.writer = Some(this);
        } else {
            users.readers.extend(reads.then_some(this));
            users.clobberers.extend(writes.then_some(this));
        }
        self.flags[flag] = users;
    }

    fn add_access(&mut self, inst: InstRef, effect: Effect, aliases: &mut AliasAnalysis) {
        let orders_all = effect == Effect::Ordered || self.accesses.len() >= MAX_UNORDERED;
        if let Some(ordered) = self.ordered {
            self.depend_on(ordered, 0);
        }
        for index in 0..self.accesses.len() {
            let from = self.accesses[index];
            let Node { inst: earlier, effect: earlier_effect, latency, .. } = self.nodes[from];
            let has_store = effect == Effect::Store || earlier_effect == Effect::Store;
            if orders_all || has_store && aliases.may_alias(inst.func.inst(earlier), inst) {
                // A fence or a barrier waits until the accesses before it are complete.
                self.depend_on(from, if inst.is(Flags::VMEM | Flags::DS | Flags::SMEM) { 0 } else { latency });
            }
        }
        if orders_all {
            self.accesses.clear();
            self.ordered = Some(self.nodes.len());
        } else {
            self.accesses.push(self.nodes.len());
        }
    }

    /// The edges that lead to `node`.
    pub fn incoming(&self, node: usize) -> &[Edge] {
        let Range { start, end } = self.nodes[node].incoming;
        &self.edges[start as usize..end as usize]
    }

    pub fn has_outgoing(&self, node: usize) -> bool {
        self.nodes[node].outgoing != NO_EDGE
    }

    pub fn reads(&self, node: usize) -> &[Read] {
        let Range { start, end } = self.nodes[node].reads;
        &self.reads[start as usize..end as usize]
    }

    /// The values of which `node` is the only reader that is not placed yet.
    pub fn last_reads(&self, node: usize) -> impl Iterator<Item = &Read> {
        self.reads(node).iter().filter(|read| self.readers_left[read.vreg] == 1)
    }

    /// How the pressure changes if `node` is placed next.
    pub fn growth(&self, node: usize) -> Pressure {
        self.last_reads(node).fold(self.nodes[node].results, |growth, read| growth - read.frees)
    }

    /// Marks `node` as placed. Calls `visit` with each edge from it, and with whether that was the last that its target
    /// waited for.
    pub fn place(&mut self, node: usize, mut visit: impl FnMut(Edge, bool)) {
        let Range { start, end } = self.nodes[node].reads;
        self.reads[start as usize..end as usize].iter().for_each(|read| self.readers_left[read.vreg] -= 1);
        let mut next = self.nodes[node].outgoing;
        while let Some(&edge) = self.edges.get(next as usize) {
            self.nodes[edge.to].unplaced -= 1;
            visit(edge, self.nodes[edge.to].unplaced == 0);
            next = edge.next_outgoing;
        }
    }
}

/// Whether `inst`, at `position`, builds a tuple from a VGPR that is unlikely to be in its place: one that is part of
/// another tuple, or that is read again.
fn needs_move(inst: InstRef, profile: &PressureProfile, position: usize) -> bool {
    inst.opcode() == op::REG_SEQUENCE
        && inst.virtual_regs().any(|(_, vreg, source)| {
            source.reads()
                && inst.func.class(vreg).is_vgpr()
                && (!source.sub.is_whole() || profile.ranges[vreg].end as usize > position)
        })
}

/// Calls `visit` with each region of `insts`, and with each boundary on its own.
pub(super) fn for_each_region(
    func: &Function,
    insts: &[Inst],
    region: &mut Vec<(Inst, Effect)>,
    visit: impl FnMut(&[(Inst, Effect)]),
) {
    // An argument is copied out of its register at once, so that the register is free.
    let takes_argument =
        |inst: InstRef| inst.is(Flags::COPY_LIKE) && inst.physical_regs().any(|(reg, _)| reg.place().is_some());
    let effect = |inst| if takes_argument(inst) { Effect::Boundary } else { Effect::of(inst) };
    region.clear();
    region.extend(insts.iter().map(|&inst| (inst, effect(func.inst(inst)))));
    region.chunk_by(|a, b| a.1 != Effect::Boundary && b.1 != Effect::Boundary).for_each(visit);
}
