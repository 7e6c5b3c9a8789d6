//! Reorders a crowded block so that each value is computed just before it is needed.
//!
//! Selection emits vector code one operation at a time across all elements, which keeps every
//! element's temporaries alive at once. Memory accesses, and whatever else is tied to its place,
//! keep their order. A new order is taken only if it needs fewer VGPRs.
//!
//! ```text
//! %a1 = f %a;  %b1 = f %b;  %a2 = g %a1;  %b2 = g %b1   =>   %a1;  %a2;  %b1;  %b2
//! ```

use rustc_hash::{FxHashMap, FxHashSet};

use super::changes_context;
use crate::analysis::{DefUse, is_live_out, is_pure};
use crate::codegen::definitions::results;
use crate::ir::{Block, Function, Inst, InstRef, RegOperand, VReg};
use crate::target::{Flags, PhysReg};

/// With fewer lanes than this in use, waves are plentiful, and the given order hides latency better.
const CROWDED_LANES: u32 = 2 * 48;

/// `max_vgprs` is the allocator's budget.
pub(crate) fn run(func: &mut Function, max_vgprs: u32) {
    let limit = CROWDED_LANES.min(2 * max_vgprs);
    let lanes_defined = |block| func.block_insts(block).map(|inst| vgpr_lanes(func, results(inst))).sum::<u32>();
    let large = Vec::from_iter(func.layout.iter().copied().filter(|&block| lanes_defined(block) > limit));
    if large.is_empty() {
        return;
    }
    let def_use = DefUse::new(func);
    for block in large {
        let before = peak_lanes(func, &def_use, block, &func.blocks[block].insts);
        let order = (before > limit).then(|| Runs::new(func, &def_use, block)).flatten().map(Runs::on_demand);
        if let Some(order) = order.filter(|order| peak_lanes(func, &def_use, block, order) < before) {
            func.blocks[block].insts = order;
        }
    }
}

fn vgpr_lanes(func: &Function, vregs: impl Iterator<Item = VReg>) -> u32 {
    vregs.map(|vreg| func.class(vreg)).map(|class| class.lanes() * u32::from(class.is_vgpr())).sum()
}

const FLAGS: [PhysReg; 2] = [PhysReg::SCC, PhysReg::VCC];

/// Whether `inst` can go anywhere between its sources and its users, once its flags go with it.
fn floats(inst: InstRef) -> bool {
    let is_unbound = |operand: RegOperand| {
        let is_context = operand.is_use() && (operand.overlaps(PhysReg::EXEC) || operand.overlaps(PhysReg::MODE));
        operand.virtual_reg().is_some() || is_context || FLAGS.into_iter().any(|flag| operand.overlaps(flag))
    };
    is_pure(inst)
        && !inst.is_phi()
        && inst.defs().next().is_some()
        && inst.regs().all(|(_, operand)| is_unbound(operand))
}

/// A block, cut wherever neither SCC nor VCC holds a value. Each run between cuts moves as one.
struct Runs<'a> {
    func: &'a Function,
    def_use: &'a DefUse,
    block: Block,
    /// The position at which each run starts, and then the block's length.
    starts: Vec<usize>,
    is_placed: Vec<bool>,
    order: Vec<Inst>,
}

impl<'a> Runs<'a> {
    /// `None` if a flag comes from another block.
    fn new(func: &'a Function, def_use: &'a DefUse, block: Block) -> Option<Self> {
        let mut live = FLAGS.map(|flag| is_live_out(func, block, flag));
        let whole = [PhysReg::SCC, func.target.wave.vcc()];
        let mut starts = vec![func.blocks[block].insts.len()];
        for (position, inst) in func.block_insts(block).enumerate().rev() {
            for ((is_live, flag), whole) in live.iter_mut().zip(FLAGS).zip(whole) {
                let sets = inst.defs().filter_map(RegOperand::physical_reg).any(|def| def.contains(whole));
                *is_live = inst.reads_phys(flag) || *is_live && !sets;
            }
            starts.extend((live == [false; 2]).then_some(position));
        }
        starts.reverse();
        (starts[0] == 0).then(|| Self {
            func,
            def_use,
            block,
            is_placed: vec![false; starts.len()],
            starts,
            order: Vec::new(),
        })
    }

    fn insts(&self, run: usize) -> impl Iterator<Item = InstRef<'a>> + use<'a> {
        let func = self.func;
        func.blocks[self.block].insts[self.starts[run]..self.starts[run + 1]].iter().map(|&inst| func.inst(inst))
    }

    /// The block's instructions, with each floating run as late as its first user and the context allow.
    fn on_demand(mut self) -> Vec<Inst> {
        let mut waiting = Vec::new();
        for run in 0..self.starts.len() - 1 {
            if self.insts(run).all(floats) {
                waiting.push(run);
                continue;
            }
            if self.insts(run).any(|inst| inst.is(Flags::TERMINATOR) || changes_context(inst) || writes_argument(inst))
            {
                self.place_all(&mut waiting);
            }
            self.place(run);
        }
        self.place_all(&mut waiting);
        self.order
    }

    /// Starts from the runs that no waiting run reads, so that each takes along what only it needs.
    fn place_all(&mut self, waiting: &mut Vec<usize>) {
        let read: FxHashSet<usize> = waiting.iter().flat_map(|&run| self.sources(run)).collect();
        waiting.drain(..).filter(|run| !read.contains(run)).for_each(|run| self.place(run));
    }

    /// The other runs whose results `run` reads.
    fn sources(&self, run: usize) -> impl Iterator<Item = usize> {
        let reads = self.insts(run).filter(|inst| !inst.is_phi()).flat_map(InstRef::reads);
        let places =
            reads.filter_map(|read| Some(self.def_use.place(self.def_use.only_def(read.virtual_reg()?)?.inst)));
        let here = places.filter(|&(block, _)| block == self.block);
        here.map(|(_, at)| self.starts.partition_point(|&start| start <= at as usize) - 1)
            .filter(move |&other| other < run)
    }

    /// Lists `root` after all that it reads.
    fn place(&mut self, root: usize) {
        let mut pending = vec![(root, false)];
        while let Some((run, is_ready)) = pending.pop() {
            if is_ready {
                self.order.extend(self.insts(run).map(|inst| inst.id));
            } else if !std::mem::replace(&mut self.is_placed[run], true) {
                pending.push((run, true));
                let from = pending.len();
                pending.extend(self.sources(run).map(|source| (source, false)));
                pending[from..].reverse();
            }
        }
    }
}

/// Nothing is put among the copies that set up a call or a return, whose registers are already taken.
fn writes_argument(inst: InstRef) -> bool {
    inst.result().and_then(|result| result.physical_reg()).is_some_and(|reg| reg.place().is_some())
}

fn is_used_elsewhere(func: &Function, def_use: &DefUse, block: Block, vreg: VReg) -> bool {
    def_use.uses[vreg].iter().any(|site| def_use.block_of(site.inst) != block || func.inst(site.inst).is_phi())
}

/// The most lanes that the values defined in the block take at once.
fn peak_lanes(func: &Function, def_use: &DefUse, block: Block, order: &[Inst]) -> u32 {
    let defined = order.iter().flat_map(|&inst| results(func.inst(inst)));
    let mut is_live: FxHashMap<VReg, bool> =
        defined.map(|vreg| (vreg, is_used_elsewhere(func, def_use, block, vreg))).collect();
    let mut lanes = vgpr_lanes(func, is_live.iter().filter(|entry| *entry.1).map(|entry| *entry.0));
    let mut peak = lanes;
    for inst in order.iter().rev().map(|&inst| func.inst(inst)).filter(|inst| !inst.is_phi()) {
        lanes -= vgpr_lanes(func, results(inst).filter(|vreg| is_live.remove(vreg) == Some(true)));
        let reads = inst.reads().filter_map(|read| read.virtual_reg());
        lanes += vgpr_lanes(
            func,
            reads.filter(|vreg| is_live.get_mut(vreg).is_some_and(|live| !std::mem::replace(live, true))),
        );
        peak = peak.max(lanes);
    }
    peak
}
