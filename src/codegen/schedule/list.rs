//! A top-down list scheduler that hides latency within a limit on register pressure.
//!
//! Of the instructions that can issue soonest, it takes the one with the longest path of latencies after it. So loads
//! and their addresses go first, and other work fills the time until they arrive.
//!
//! A greedy scheduler can start more work than it has registers to finish. So this one takes an instruction out of turn
//! only if the rest of the region, in its original order, still stays within the limit.

use std::cmp::Reverse;

use super::graph::{Graph, for_each_region};
use crate::codegen::alias::{AliasAnalysis, Effect};
use crate::codegen::cfg_info::CfgInfo;
use crate::codegen::definitions::results;
use crate::codegen::latency::latency;
use crate::codegen::pressure::{Pressure, PressureProfile};
use crate::ir::{Function, IdVec, Inst, InstRef, VReg};

/// An instruction moves up past at most this many others, which keeps the time linear.
const WINDOW: usize = 768;

/// A load that is ready goes before the address of a like load, whose path is a little longer.
const LOAD_BONUS: u32 = 16;

/// All other work leaves this many VGPRs to the work for the next load. Otherwise the addresses of many loads, each half
/// computed, could take all the room.
const RESERVED_VGPRS: i32 = 4;

/// A node that must wait longer than this is waiting for vector memory.
const SHORT_WAIT: u32 = 64;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub in_loops: Pressure,
    pub outside: Pressure,
}

pub(super) struct Schedule {
    /// All instructions of the function.
    pub order: Vec<Inst>,
    pub peak: Pressure,
    /// An estimate of the time, in which a loop counts eight times.
    pub cycles: f64,
    /// Whether the limit has held an instruction back.
    pub is_limited: bool,
}

pub(super) fn schedule(
    func: &Function,
    flow: &CfgInfo,
    profile: &PressureProfile,
    aliases: &mut AliasAnalysis,
    limits: Limits,
) -> Schedule {
    let order = Vec::with_capacity(profile.before.len());
    let mut scheduler = Scheduler {
        func,
        profile,
        limit: limits.outside,
        graph: Graph::new(func),
        result: Schedule { order, peak: Pressure::default(), cycles: 0.0, is_limited: false },
        now: 0,
        available: IdVec::filled(func.vregs.len(), 0),
        states: Vec::with_capacity(32),
        ready: Vec::with_capacity(32),
        planned: Vec::new(),
        highest: Vec::new(),
    };
    let mut buffer = Vec::with_capacity(32);
    for &block in &func.layout {
        let start = scheduler.now;
        scheduler.limit = if flow.depth(block) > 0 { limits.in_loops } else { limits.outside };
        for_each_region(func, &func.blocks[block].insts, &mut buffer, |region| scheduler.region(region, aliases));
        scheduler.result.cycles += f64::from(scheduler.now - start) * 8_f64.powi(flow.depth(block).min(16) as i32);
    }
    scheduler.result
}

#[derive(Clone, Copy, Default)]
struct NodeState {
    /// The longest path of latencies from its issue to the end of the region.
    height: u32,
    /// The first cycle in which it can issue, as far as the placed nodes say.
    earliest: u32,
    leads_to_load: bool,
    is_placed: bool,
}

struct Scheduler<'a> {
    func: &'a Function,
    profile: &'a PressureProfile,
    limit: Pressure,
    graph: Graph,
    result: Schedule,
    /// The clock runs on from each block to the next in the layout.
    now: u32,
    /// The cycle from which each value can be read.
    available: IdVec<VReg, u32>,
    states: Vec<NodeState>,
    /// The nodes within the window that wait for no other.
    ready: Vec<usize>,
    /// The pressure before each node, if the unplaced ones follow in their original order. It is empty if no order of
    /// the region could exceed the limit.
    planned: Vec<Pressure>,
    /// The running maximum of `planned`, from the first unplaced node on.
    highest: Vec<Pressure>,
}

impl Scheduler<'_> {
    fn region(&mut self, region: &[(Inst, Effect)], aliases: &mut AliasAnalysis) {
        let start = self.result.order.len();
        let mut live = self.profile.before[start];
        if let [(only, _)] = *region {
            let inst = self.func.inst(only);
            let reads = inst.virtual_regs().filter(|_| !inst.is_phi()).map(|(_, vreg, _)| self.available[vreg]);
            self.result.peak = self.result.peak.max(live);
            return self.issue(inst, reads.max().unwrap_or(0), latency(inst));
        }
        self.graph.build(self.func, region, start, self.profile, aliases);
        self.measure(live);

        let (mut first, mut admitted) = (0, 0);
        while first < region.len() {
            let end = region.len().min(first + WINDOW);
            self.ready.extend((admitted..end).filter(|&node| self.graph.nodes[node].unplaced == 0));
            admitted = end;

            let choice = self.choose(first);
            let node = self.ready.swap_remove(choice);
            live += self.graph.growth(node);
            self.result.peak = self.result.peak.max(live);
            self.place(node, first, admitted);
            first += self.states[first..].iter().take_while(|state| state.is_placed).count();
        }
    }

    /// Sets up the state for a new region, before which the pressure is `live`.
    fn measure(&mut self, live: Pressure) {
        let (graph, states) = (&self.graph, &mut self.states);
        states.clear();
        states.resize(graph.nodes.len(), NodeState::default());
        let mut most = live;
        for (number, node) in graph.nodes.iter().enumerate().rev() {
            let state = &mut states[number];
            state.height = state.height.max(if node.effect == Effect::Store { 0 } else { node.latency });
            state.leads_to_load |= node.effect == Effect::Load;
            state.earliest = graph.reads(number).iter().map(|read| self.available[read.vreg]).max().unwrap_or(0);
            let NodeState { height, leads_to_load, .. } = *state;
            state.height += if node.effect == Effect::Load { LOAD_BONUS } else { 0 };
            for edge in graph.incoming(number) {
                states[edge.from].height = states[edge.from].height.max(height + edge.latency);
                states[edge.from].leads_to_load |= leads_to_load;
            }
            most += node.results;
        }
        self.planned.clear();
        if !most.fits(self.limit) {
            self.planned.extend(&self.profile.before[graph.start..][..graph.nodes.len()]);
        }
    }

    /// The position in `ready` of the node to place next. The node `first` is the earliest that is not placed.
    fn choose(&mut self, first: usize) -> usize {
        let rank = |node: usize| (self.states[node].earliest.max(self.now), Reverse(self.states[node].height), node);
        let candidates = || self.ready.iter().copied().enumerate();
        let (best, best_node) = candidates().min_by_key(|&(_, node)| rank(node)).expect("the first node is ready");
        if self.planned.is_empty() || best_node == first {
            return best;
        }

        let last = self.ready.iter().copied().max().unwrap_or(first);
        self.highest.clear();
        self.highest.extend(self.planned[first..=last].iter().scan(Pressure::default(), |highest, &pressure| {
            *highest = highest.max(pressure);
            Some(*highest)
        }));
        let is_urgent =
            |&node: &usize| self.states[node].leads_to_load && self.states[node].earliest <= self.now + SHORT_WAIT;
        let urgent = self.ready.iter().copied().filter(is_urgent).min();
        let fits = |node: usize| {
            let reserved = if urgent.is_none_or(|urgent| urgent == node) { 0 } else { RESERVED_VGPRS };
            let room = self.limit - Pressure::of_registers(reserved, 0) - self.highest[node - first];
            node == first || self.graph.growth(node).fits(room)
        };
        if fits(best_node) {
            return best;
        }
        self.result.is_limited = true;
        let fitting = candidates().filter(|&(_, node)| fits(node));
        fitting.min_by_key(|&(_, node)| rank(node)).expect("the first node always fits").0
    }

    /// Places `node`. The window holds the nodes from `first` up to `admitted`.
    fn place(&mut self, node: usize, first: usize, admitted: usize) {
        if !self.planned.is_empty() {
            let results = self.graph.nodes[node].results;
            self.planned[first..=node].iter_mut().for_each(|pressure| *pressure += results);
            for read in self.graph.last_reads(node).filter(|read| read.frees != Pressure::default()) {
                let end = self.profile.ranges[read.vreg].end as usize - self.graph.start;
                self.planned.iter_mut().take(end + 1).skip(first).for_each(|pressure| *pressure -= read.frees);
            }
        }
        let (inst, latency) = (self.graph.nodes[node].inst, self.graph.nodes[node].latency);
        let issued = self.states[node].earliest.max(self.now);
        self.issue(self.func.inst(inst), issued, latency);
        self.states[node].is_placed = true;
        self.graph.place(node, |edge, is_ready| {
            self.states[edge.to].earliest = self.states[edge.to].earliest.max(issued + edge.latency);
            self.ready.extend((is_ready && edge.to < admitted).then_some(edge.to));
        });
    }

    fn issue(&mut self, inst: InstRef, earliest: u32, latency: u32) {
        let issued = earliest.max(self.now);
        // A copy that will be removed takes no time, and so waits for nothing.
        if latency > 0 {
            self.now = issued + 1;
        }
        results(inst).for_each(|result| self.available[result] = issued + latency);
        self.result.order.push(inst.id);
    }
}
