//! Turns `vreg_1` values into thread masks, as LLVM's `si-i1-copies` does.
//!
//! Before: SSA form. After: no register has the class `vreg_1`.
//!
//! An instruction writes a `vreg_1` only for the active threads, but it writes an SGPR for all of them. That matters
//! only where threads arrive at different times: at the join of an `SI_IF` or `SI_ELSE`, and after the exit of an
//! `SI_LOOP`. There the pass merges the new bits with those of the threads that wait.
//!
//! ```text
//! bb.0:  SI_IF %c, %bb.2                  bb.0:  SI_IF %c, %bb.2
//! bb.1:  %b:vreg_1 = ...             =>   bb.1:  %m = (%a & ~$exec) | (%b & $exec)
//! bb.2:  PHI %a, %bb.0, %b, %bb.1         bb.2:  PHI %a, %bb.0, %m, %bb.1
//! ```

use rustc_hash::FxHashMap;

use crate::analysis::{Value, ValueTracking, scc_live_after};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::cfg_info::{CfgInfo, DivergentLoop, UseLocation};
use crate::codegen::definitions::Definitions;
use crate::codegen::mask_ops::MaskOps;
use crate::ir::{Block, Emitter, Function, IdSet, IdVec, Inst, InstRef, NewInst, Operand, RegFlags, RegOperand, VReg};
use crate::target::{Bank, Opcode, PhysReg, Role, SubReg, class, op};

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    let booleans: IdSet<VReg> = func.vregs.ids().filter(|&vreg| func.class(vreg).bank() == Bank::Boolean).collect();
    if booleans.iter().next().is_none() {
        return;
    }
    func.expand_insts(convert_copy);
    for vreg in booleans.iter() {
        func.vregs[vreg].class = func.target.wave.mask_class();
    }
    analyses.invalidate_definitions();
    let flow = analyses.cfg_info(func);
    let mut lowering = BooleanLowering {
        values: Definitions::new(func),
        tails: IdVec::filled(func.blocks.len(), Vec::new()),
        phis: IdVec::filled(func.blocks.len(), Vec::new()),
        gathered: FxHashMap::default(),
        flow,
        func,
    };
    lowering.gather_at_exits(&booleans);
    flow.cfg.order.iter().for_each(|&block| lowering.merge_at_join(block, &booleans));
    lowering.insert();
}

/// Turns a copy from an integer to a `vreg_1` into a comparison, and the opposite copy into a select.
fn convert_copy(out: &mut Emitter, inst: Inst) -> Option<()> {
    let isa = out.isa();
    let func = &*out.func;
    let (op::COPY, &[Operand::Reg(to), Operand::Reg(from), ..]) =
        (func.inst(inst).opcode(), func.inst(inst).operands())
    else {
        return None;
    };
    let is_number = |reg: RegOperand| match func.bank(reg.reg) {
        Bank::Sgpr => !reg.overlaps(PhysReg::SCC) && func.lanes(reg) < func.target.wave.mask_class().lanes(),
        bank => bank == Bank::Vgpr,
    };
    let is_half = |reg| func.lanes(reg) == 1;
    match [to, from].map(|reg| func.bank(reg.reg)) {
        [Bank::Boolean, _] if is_number(from) => {
            let compare = if is_half(from) { op::V_CMP_NE_U16_t16_e64 } else { op::V_CMP_NE_U32_e64 };
            let low = if func.lanes(from) > 2 { from.part(SubReg::SUB0).unwrap_or(from) } else { from };
            out.emit(NewInst::alu(isa, compare, [low.into(), Operand::Imm(0)]).defining(to));
        }
        [Bank::Vgpr, Bank::Boolean] => {
            let select = if is_half(to) { op::V_CNDMASK_B16_t16_e64 } else { op::V_CNDMASK_B32_e64 };
            out.emit(NewInst::alu(isa, select, [Operand::Imm(0), Operand::Imm(-1), from.into()]).defining(to));
        }
        _ => return None,
    }
    Some(())
}

struct BooleanLowering<'a> {
    func: &'a mut Function,
    flow: &'a CfgInfo,
    values: Definitions,
    /// The new instructions for the end of each block.
    tails: IdVec<Block, Vec<Inst>>,
    /// The new PHIs for the start of each block.
    phis: IdVec<Block, Vec<Inst>>,
    /// For a value and a loop, the register that uses after that loop must read instead.
    gathered: FxHashMap<(VReg, DivergentLoop), VReg>,
}

impl BooleanLowering<'_> {
    /// Makes each use after a divergent loop read the bit that each thread had when it left the loop.
    fn gather_at_exits(&mut self, booleans: &IdSet<VReg>) {
        let flow = self.flow;
        for &block in &flow.cfg.order {
            for position in 0..self.func.blocks[block].insts.len() {
                let inst = self.func.blocks[block].insts[position];
                for index in 0..self.func.inst(inst).operands().len() {
                    let operand = self.func.inst(inst).operands()[index];
                    let Some(vreg) = operand.virtual_reg().filter(|&vreg| booleans.contains(vreg)) else { continue };
                    let varies = matches!(self.values.value(self.func, operand), Some(Value::Held(_)));
                    let Some(def) = self.values.block(vreg).filter(|_| varies) else { continue };
                    let left = flow.exited_loops(def, UseLocation::of_operand(self.func.inst(inst), index, block));
                    self.func.operands_mut(inst)[index] =
                        left.fold(vreg, |value, left| self.gather(value, left)).into();
                }
            }
        }
    }

    /// Adds a PHI that carries each thread's latest bit of `value` around the loop, and returns the merged mask.
    fn gather(&mut self, value: VReg, left: DivergentLoop) -> VReg {
        if let Some(&known) = self.gathered.get(&(value, left)) {
            return known;
        }
        let wave = self.func.target.wave;
        let earlier = self.func.new_vreg(wave.mask_class());
        let latest = self.select_bits(left.latch, wave.exec().into(), value.into(), earlier.into());
        let incoming = self.flow.cfg.predecessors[left.header].iter().map(|&from| match from {
            _ if from == left.latch => (latest.into(), from),
            _ if self.flow.dominators().dominates(left.header, from) => (earlier.into(), from),
            _ => (RegOperand::from(earlier).with(RegFlags::UNDEF), from),
        });
        let phi = self.func.add_inst(&NewInst::phi(earlier, incoming));
        self.phis[left.header].push(phi);
        self.gathered.insert((value, left), latest);
        latest
    }

    /// Merges into each input of the boolean PHIs of `join` the bits of the threads that already wait there.
    fn merge_at_join(&mut self, join: Block, booleans: &IdSet<VReg>) {
        let is_boolean =
            |phi: &InstRef| phi.result().and_then(RegOperand::virtual_reg).is_some_and(|own| booleans.contains(own));
        let phis: Vec<Inst> = self.func.phis(join).filter(is_boolean).map(|phi| phi.id).collect();
        if phis.is_empty() {
            return;
        }
        let late = self.late_arrivals(join);
        for phi in phis {
            let places: FxHashMap<_, _> =
                self.func.inst(phi).incoming().map(|(index, _, from)| (from, index)).collect();
            for &(from, waiting) in &late {
                let (Some(&new), Some(&old)) = (places.get(&from), places.get(&waiting)) else { continue };
                let [arriving, waiting] = [new, old].map(|index| self.func.inst(phi).operands()[index]);
                self.func.operands_mut(phi)[new] = self.merge(from, arriving, waiting);
            }
        }
    }

    /// Lists the predecessors of `join` that run while other threads wait for it. Each is paired with the nearest block
    /// whose `SI_IF` or `SI_ELSE` made threads wait. Outer blocks come first.
    fn late_arrivals(&self, join: Block) -> Vec<(Block, Block)> {
        let dominators = self.flow.dominators();
        let mut predecessors = self.flow.cfg.predecessors[join].to_vec();
        predecessors.sort_by_key(|&from| dominators.preorder_position(from));
        predecessors.dedup();
        let (mut senders, mut late) = (Vec::new(), Vec::new());
        for from in predecessors {
            while senders.last().is_some_and(|&sender| !dominators.dominates(sender, from)) {
                senders.pop();
            }
            late.extend(senders.last().map(|&sender| (from, sender)));
            let skips =
                |inst: InstRef| matches!(inst.opcode(), op::SI_IF | op::SI_ELSE) && inst.branch_target() == Some(join);
            if self.func.terminators(from).any(skips) {
                senders.push(from);
            }
        }
        late
    }

    /// A mask that has the bits of `arriving` for the threads that go from `block` to the join, and those of `waiting`
    /// for the others.
    fn merge(&mut self, block: Block, arriving: Operand, waiting: Operand) -> Operand {
        let wave = self.func.target.wave;
        // At a latch, the arriving threads are all those that have left the loop.
        let left = self.func.terminators(block).find(|inst| inst.opcode() == op::SI_LOOP);
        let threads = left.and_then(|branch| branch.get(Role::Src0)).unwrap_or(wave.exec().into());
        let ops = MaskOps::of(wave);
        let (opcode, kept) = match [arriving, waiting].map(|mask| self.values.value(self.func, mask)) {
            [_, Some(Value::Undefined)] => return arriving,
            [Some(Value::Undefined), _] => return waiting,
            [_, Some(Value::Constant(0))] => (ops.and, arriving),
            [_, Some(Value::Constant(-1))] => (ops.or_not, arriving),
            [Some(Value::Constant(0)), _] => (ops.and_not, waiting),
            [Some(Value::Constant(-1)), _] => (ops.or, waiting),
            _ => return self.select_bits(block, threads, arriving, waiting).into(),
        };
        self.append(block, opcode, [kept, threads]).into()
    }

    fn select_bits(&mut self, block: Block, threads: Operand, inside: Operand, outside: Operand) -> VReg {
        let ops = MaskOps::of(self.func.target.wave);
        let outside = self.append(block, ops.and_not, [outside, threads]);
        let inside = self.append(block, ops.and, [inside, threads]);
        self.append(block, ops.or, [outside.into(), inside.into()])
    }

    fn append(&mut self, block: Block, opcode: Opcode, sources: [Operand; 2]) -> VReg {
        let result = self.func.new_vreg(self.func.target.wave.mask_class());
        let inst = self
            .func
            .add_inst(&NewInst::alu(self.func.isa(), opcode, sources).defining(result).clobbering(PhysReg::SCC));
        self.tails[block].push(inst);
        result
    }

    /// Puts the new instructions in their blocks. They clobber SCC, so it is saved around them if a branch reads it.
    fn insert(self) {
        let scc_live = scc_live_after(self.func);
        let mut out = Emitter::new(self.func);
        for (block, tail) in self.tails.iter().filter(|&(block, tail)| !tail.is_empty() || !self.phis[block].is_empty())
        {
            let old = out.func.blocks[block].insts.clone();
            let (body, terminators) = old.split_at(out.func.terminators_start(block));
            out.insts.extend(self.phis[block].iter().chain(body));
            let must_save = !tail.is_empty() && body.last().is_some_and(|&last| scc_live.contains(last));
            let ops = MaskOps::of_width(2);
            let saved = must_save.then(|| out.define(class::SREG_32_XM0_XEXEC, ops.scc_to_mask(out.isa())));
            out.insts.extend(tail);
            if let Some(saved) = saved {
                out.emit(ops.test(out.isa(), saved));
            }
            out.insts.extend(terminators);
            out.finish(block);
        }
    }
}
