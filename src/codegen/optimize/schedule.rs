//! Reorders a block with high register pressure, so that each value is computed just before it is needed.
//!
//! Instruction selection emits a vector operation for all elements before it starts the next operation. That keeps the
//! temporaries of every element live at once.
//!
//! Memory accesses and other instructions with side effects keep their order. The pass keeps the new order only if it
//! needs fewer VGPRs.
//!
//! ```text
//! %a1 = f %a;  %b1 = f %b;  %a2 = g %a1;  %b2 = g %b1   =>   %a1;  %a2;  %b1;  %b2
//! ```

use rustc_hash::{FxHashMap, FxHashSet};

use super::changes_exec_or_mode;
use crate::analysis::{DefUse, is_live_out, is_pure};
use crate::codegen::definitions::results;
use crate::ir::{Block, Function, Inst, InstRef, RegOperand, VReg};
use crate::target::{Flags, PhysReg};

/// A block that needs no more lanes than this is left alone. Its occupancy is good, and its order hides latency better.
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

/// Whether `inst` may go anywhere between its sources and its users, provided that SCC and VCC stay with it.
fn floats(inst: InstRef) -> bool {
    let is_unbound = |operand: RegOperand| {
        let is_exec_or_mode = operand.is_use() && (operand.overlaps(PhysReg::EXEC) || operand.overlaps(PhysReg::MODE));
        operand.virtual_reg().is_some() || is_exec_or_mode || FLAGS.into_iter().any(|flag| operand.overlaps(flag))
    };
    is_pure(inst)
        && !inst.is_phi()
        && inst.defs().next().is_some()
        && inst.regs().all(|(_, operand)| is_unbound(operand))
}

/// A block, divided at each point where neither SCC nor VCC is live. The instructions of one run move together.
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
    /// Returns `None` if SCC or VCC is live into the block.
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

    /// The new order. Each movable run goes just before its first user, but never across a change of EXEC or MODE.
    fn on_demand(mut self) -> Vec<Inst> {
        let mut waiting = Vec::new();
        for run in 0..self.starts.len() - 1 {
            if self.insts(run).all(floats) {
                waiting.push(run);
                continue;
            }
            if self
                .insts(run)
                .any(|inst| inst.is(Flags::TERMINATOR) || changes_exec_or_mode(inst) || writes_argument(inst))
            {
                self.place_all(&mut waiting);
            }
            self.place(run);
        }
        self.place_all(&mut waiting);
        self.order
    }

    /// Emits all waiting runs. It starts from those that no other waiting run reads, so that each brings its inputs
    /// along.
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

    /// Emits `root`, after any of its inputs that have not been emitted yet.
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

/// Whether `inst` sets up an argument or a result. Nothing moves in among those copies, whose registers are already
/// taken.
fn writes_argument(inst: InstRef) -> bool {
    inst.result().and_then(|result| result.physical_reg()).is_some_and(|reg| reg.place().is_some())
}

fn is_used_elsewhere(func: &Function, def_use: &DefUse, block: Block, vreg: VReg) -> bool {
    def_use.uses[vreg].iter().any(|site| def_use.block_of(site.inst) != block || func.inst(site.inst).is_phi())
}

/// The most VGPR lanes that the block's own values occupy at once, if its instructions run in `order`.
fn peak_lanes(func: &Function, def_use: &DefUse, block: Block, order: &[Inst]) -> u32 {
    let defined = order.iter().flat_map(|&inst| results(func.inst(inst)));
    let mut is_live: FxHashMap<VReg, bool> =
        defined.map(|vreg| (vreg, is_used_elsewhere(func, def_use, block, vreg))).collect();
    let mut lanes = vgpr_lanes(func, is_live.iter().filter_map(|(&vreg, &is_live)| is_live.then_some(vreg)));
    let mut peak = lanes;
    for inst in order.iter().rev().map(|&inst| func.inst(inst)).filter(|inst| !inst.is_phi()) {
        lanes -= vgpr_lanes(func, results(inst).filter(|vreg| is_live.remove(vreg) == Some(true)));
        for vreg in inst.reads().filter_map(|read| read.virtual_reg()) {
            if let Some(live @ false) = is_live.get_mut(&vreg) {
                *live = true;
                lanes += vgpr_lanes(func, std::iter::once(vreg));
            }
        }
        peak = peak.max(lanes);
    }
    peak
}
