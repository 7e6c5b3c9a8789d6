//! Decodes a function's blocks into a flat list of steps.
//!
//! PHIs and the control-flow pseudos behave as they will after LLVM has lowered them. Each predecessor copies a PHI's
//! input to a hidden register, under its own EXEC. Threads that reconverge in a block do so at its start, before its
//! vector PHIs.
//!
//! ```text
//! bb.2:                                 EXEC |= %mask
//!   %3 = PHI %1, %bb.0, %2, %bb.1       %3 = hidden
//!   SI_END_CF %mask
//! ```

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::generic;
use super::generic_values::{Typed, selected_opcode};
use super::linked::Routine;
use super::operands::Operands;
use super::ops::{self, Condition, Control, LostLanes, Op, Transfer, lost_lanes};
use super::place::{Place, Source};
use super::preserved::Preserved;
use super::subject::{Declarations, Subject};
use super::wave_modes::{WaveMode, clears_exec};
use crate::analysis::{Cfg, LaneTransfer};
use crate::interp::Interface;
use crate::interp::globals::Globals;
use crate::ir::{Block, Function, Id, IdVec, Inst, InstRef, Operand, Reg, RegOperand};
use crate::target::{Family, Flags, op};

pub(super) struct Step {
    pub op: Op,
    /// The instruction that this step implements, perhaps in part. A step that the decoder adds, such as a
    /// fall-through, has none.
    pub inst: Option<Inst>,
    pub block: Block,
    /// Inactive threads take part as well.
    pub whole_wave: bool,
    pub writes_exec: bool,
    /// The instruction's results are in place after this step.
    pub completes: bool,
    /// This step is the first of its block or follows a write to EXEC, so coverage may need to mark the block as
    /// reached.
    pub may_reach_block: bool,
}

impl Step {
    /// Whether the step counts towards the step limit. A fall-through must, or a loop of empty blocks would never stop.
    pub fn counts(&self) -> bool {
        self.completes || matches!(self.op, Op::Control(_))
    }
}

/// The decoded instructions of one function.
pub(super) struct Code {
    pub steps: Vec<Step>,
    /// The position in `steps` at which each block starts.
    pub starts: IdVec<Block, usize>,
    /// The blocks with vector instructions. Running one with an empty EXEC does not count as reaching it.
    pub needs_threads: FixedBitSet,
    pub has_loop: bool,
}

/// A PHI's input from one predecessor.
#[derive(Clone, Copy)]
struct Incoming {
    phi: Inst,
    operand: usize,
    hidden: Place,
}

struct Decoder<'d> {
    func: &'d Function,
    operands: Operands<'d>,
    cfg: Cfg,
    steps: Vec<Step>,
    block: Block,
    /// The PHI inputs on each edge, keyed by predecessor and successor.
    incoming: FxHashMap<(Block, Block), Vec<Incoming>>,
    /// For each PHI, the register that its predecessors write.
    hidden: FxHashMap<Inst, Place>,
    needs_threads: FixedBitSet,
    /// Holds EXEC while one instruction runs in another mode.
    outer_exec: Option<Place>,
    /// See [`Self::may_drop_helpers`].
    helpers_dropped_in: Option<Block>,
}

pub(super) fn function<'m>(
    subject: Subject<'m>,
    ir: &dyn Declarations,
    interface: &Interface,
    globals: &mut Globals,
    first_lane: u32,
) -> (Routine<'m>, Code) {
    let (func, declaration) = (subject.func, subject.declaration());
    let mut decoder = Decoder {
        func,
        operands: Operands::new(subject, ir, interface, globals, first_lane),
        cfg: Cfg::new(func),
        steps: Vec::with_capacity(func.inst_count()),
        block: func.layout[0],
        incoming: FxHashMap::default(),
        hidden: FxHashMap::default(),
        needs_threads: FixedBitSet::with_capacity(func.blocks.len()),
        outer_exec: None,
        helpers_dropped_in: None,
    };
    decoder.collect_phis();
    let mut starts = IdVec::filled(func.blocks.len(), 0);
    for (position, &block) in func.layout.iter().enumerate() {
        (starts[block], decoder.block) = (decoder.steps.len(), block);
        decoder.body();
        decoder.fall_through(func.layout.get(position + 1).copied(), declaration);
    }
    let Decoder { operands: Operands { vregs, locals, frame, .. }, steps, needs_threads, cfg, .. } = decoder;
    let preserved = Preserved::new(subject, ir);
    let has_loop = cfg.order.iter().any(|&block| starts_loop(&cfg, block));
    (Routine { func, vregs, locals, frame, preserved }, Code { steps, starts, needs_threads, has_loop })
}

impl Decoder<'_> {
    fn collect_phis(&mut self) {
        for &block in &self.func.layout {
            for phi in self.func.block_insts(block).filter(|inst| inst.is_phi()) {
                let result = self.operands.place_at(phi, 0).unwrap_or(Place::NOWHERE);
                let hidden = self.operands.temporary(result.lanes, result.per_thread);
                self.hidden.insert(phi.id, hidden);
                for (operand, _, from) in phi.incoming() {
                    self.incoming.entry((from, block)).or_default().push(Incoming { phi: phi.id, operand, hidden });
                }
            }
        }
    }

    /// Adds a step. If its instruction runs in a [`WaveMode`] of its own, steps before and after it switch EXEC.
    fn push(&mut self, inst: Option<InstRef>, op: Op) -> &mut Step {
        let can_switch = |inst: &InstRef| {
            !matches!(op, Op::Control(_) | Op::Kill(_))
                && !ops::writes_exec(*inst)
                && selected_opcode(*inst) != op::V_SET_INACTIVE_B32
        };
        let Some(mode) = inst.filter(can_switch).and_then(|inst| self.operands.modes.of(inst)) else {
            return self.push_step(inst, op);
        };
        let lanes = self.operands.exec().lanes;
        let saved = *self.outer_exec.get_or_insert_with(|| self.operands.temporary(lanes, false));
        self.push_step(None, Op::Control(Control::enter(mode, saved, self.operands.live_mask)));
        let index = self.steps.len();
        self.push_step(inst, op).may_reach_block = false;
        self.push_step(None, Op::Control(Control::restore(saved)));
        &mut self.steps[index]
    }

    fn push_step(&mut self, inst: Option<InstRef>, op: Op) -> &mut Step {
        let whole_wave = inst.is_some_and(ops::is_whole_wave);
        let writes_exec = op.writes_exec() || inst.is_some_and(ops::writes_exec);
        self.helpers_dropped_in.take_if(|_| writes_exec);
        let (inst, block) = (inst.map(|inst| inst.id), self.block);
        let may_reach_block = self.steps.last().is_none_or(|last| last.block != block || last.writes_exec);
        self.steps.push(Step { op, inst, block, whole_wave, writes_exec, completes: false, may_reach_block });
        self.steps.last_mut().expect("just pushed")
    }

    fn body(&mut self) {
        let (func, block) = (self.func, self.block);
        let insts: Vec<_> = func.block_insts(block).collect();
        let (body, terminators) = insts.split_at(func.terminators_start(block));
        let (phis, body): (Vec<InstRef>, Vec<InstRef>) = body.iter().partition(|inst| inst.is_phi());
        let (scalar_phis, vector_phis): (Vec<_>, Vec<_>) =
            phis.into_iter().partition(|phi| !self.hidden[&phi.id].per_thread);

        // The legalizer moves these intrinsics down to the branch that reads them, and so past the copies for PHIs.
        let steers = |inst: &InstRef| matches!(selected_opcode(*inst), op::SI_IF | op::SI_ELSE | op::SI_LOOP);
        let (steering, body): (Vec<_>, Vec<_>) = body.into_iter().partition(steers);

        let body = self.start_threads(body);
        scalar_phis.into_iter().for_each(|phi| self.phi(phi, false));
        let mut rejoined = self.rejoin(&insts);
        // A vector PHI is normally copied in all threads. In a loop header that would overwrite the values which
        // threads that have left the loop still need.
        let all_threads = !starts_loop(&self.cfg, block);
        vector_phis.into_iter().for_each(|phi| self.phi(phi, all_threads));
        let mut has_no_threads = false;
        for inst in body {
            // llc ends a killed wave with an export under an empty EXEC, which must not count as an effect.
            if !(has_no_threads && inst.is(Flags::EXPORT)) {
                self.instruction(inst, &mut rejoined);
            }
            if ops::writes_exec(inst) {
                has_no_threads = clears_exec(inst);
            }
        }
        func.successors(block).for_each(|to| self.feed_phis(to, true));
        steering.into_iter().for_each(|inst| self.instruction(inst, &mut rejoined));

        // `SI_IF`, `SI_ELSE` and `SI_LOOP` change EXEC where they stand, but branch only after any terminator copies
        // that follow them.
        let mut postponed = None;
        for &inst in terminators {
            if inst.is(Flags::BRANCH | Flags::RETURN) {
                postponed.take().into_iter().for_each(|(inst, branch)| self.branch(inst, branch));
            }
            let branch =
                Control::branch(&mut self.operands, inst).or_else(|| generic::branch(&mut self.operands, inst));
            if matches!(inst.opcode(), op::SI_IF | op::SI_ELSE | op::SI_LOOP) {
                self.instruction(inst, &mut rejoined);
                postponed = branch.map(|branch| (inst, branch));
            } else if let Some(branch) = branch {
                self.branch(inst, branch);
            } else {
                self.instruction(inst, &mut rejoined);
            }
        }
        postponed.into_iter().for_each(|(inst, branch)| self.branch(inst, branch));
    }

    /// Adds the EXEC setup that si-wqm will put at the start of the block. Returns `body` without its `SI_INIT_EXEC`
    /// pseudos.
    fn start_threads<'f>(&mut self, mut body: Vec<InstRef<'f>>) -> Vec<InstRef<'f>> {
        body.retain(|&inst| {
            let control = Control::initial_exec(&mut self.operands, inst);
            control.map(|control| self.push(Some(inst), Op::Control(control)).completes = true).is_none()
        });
        let (live, exec) = (self.operands.live_mask, self.operands.exec());
        if self.block == self.func.layout[0] {
            for (reg, copy) in self.operands.entry_copies.clone() {
                self.push(None, Op::Transfer(Transfer::copy(copy, Place::physical(reg).into())));
            }
        }
        if self.block == self.func.layout[0] && self.operands.modes.has_live_mask {
            self.push(None, Op::Transfer(Transfer::copy(live, exec.into())));
        }
        if self.block == self.func.layout[0] && self.operands.modes.has_helpers {
            self.push(None, Op::Control(Control::enter(WaveMode::WholeQuads, Place::NOWHERE, live)));
        }
        body
    }

    /// Restores EXEC at the start of the block for each `SI_END_CF` and `SI_ELSE` whose mask is available there.
    /// Returns those instructions, each with the register that saves the earlier EXEC.
    fn rejoin(&mut self, insts: &[InstRef]) -> FxHashMap<Inst, Place> {
        let mut rejoined = FxHashMap::default();
        if !insts.iter().any(|&inst| rejoins(inst)) {
            return rejoined;
        }
        // For each register that the block has written so far, what it is a copy of.
        let mut written: FxHashMap<Reg, Option<RegOperand>> = FxHashMap::default();
        for &inst in insts.iter().filter(|inst| !inst.is_phi()) {
            let on_entry = |read: RegOperand| {
                written.get(&read.reg).map_or(Some(read), |copied| copied.filter(|_| read.sub.is_whole()))
            };
            let input = inst.explicit_operands().iter().filter_map(|operand| operand.reg()).find(|reg| reg.is_use());
            let input = input.and_then(on_entry);
            if let Some(mask) = input.filter(|_| rejoins(inst)) {
                rejoined.insert(inst.id, self.restore_exec(inst, self.operands.read(inst, mask)));
            }
            let copied = |def: RegOperand| input.filter(|_| inst.opcode() == op::COPY && def.sub.is_whole());
            written.extend(inst.defs().map(|def| (def.reg, copied(def))));
        }
        rejoined
    }

    fn restore_exec(&mut self, inst: InstRef, mask: Source) -> Place {
        let saved = self.operands.temporary(self.operands.exec().lanes, false);
        self.push(Some(inst), Op::Control(Control::Rejoin { saved, mask })).completes =
            selected_opcode(inst) == op::SI_END_CF;
        saved
    }

    fn phi(&mut self, phi: InstRef, all_threads: bool) {
        let result = self.operands.place_at(phi, 0).unwrap_or(Place::NOWHERE);
        let step = self.push(Some(phi), Op::Transfer(Transfer::copy(result, self.hidden[&phi.id].into())));
        (step.whole_wave, step.completes) = (step.whole_wave || all_threads, true);
        self.forget(phi, lost_lanes(&self.operands, phi, |_| false));
    }

    /// Copies this block's inputs to the hidden registers of the PHIs in `to`. `per_thread` selects the vector PHIs or
    /// the scalar ones.
    fn feed_phis(&mut self, to: Block, per_thread: bool) {
        let inputs = self.incoming.get(&(self.block, to)).into_iter().flatten();
        let inputs: Vec<_> = inputs.filter(|input| input.hidden.per_thread == per_thread).copied().collect();
        for Incoming { phi, operand, hidden } in inputs {
            let phi = self.func.inst(phi);
            if self.operands.generic.is_some()
                && let Some((result, input)) = self.operands.typed(phi, 0).zip(self.operands.typed(phi, operand))
            {
                generic::copy(Typed { source: hidden.into(), ..result }, input)
                    .into_iter()
                    .for_each(|op| _ = self.push(Some(phi), op));
                continue;
            }
            let moved = LaneTransfer::of(phi).and_then(|transfer| transfer.move_from(operand));
            let op = ops::lane_moves(&self.operands, phi, hidden, moved.into_iter());
            self.push(Some(phi), op.into());
        }
    }

    fn instruction(&mut self, inst: InstRef, rejoined: &mut FxHashMap<Inst, Place>) {
        self.may_drop_helpers(inst);
        if rejoins(inst) && !rejoined.contains_key(&inst.id) {
            let mask = self.operands.source_at(inst, inst.first_input()).unwrap_or(Source::UNDEFINED);
            rejoined.insert(inst.id, self.restore_exec(inst, mask));
        }
        let mut op = match selected_opcode(inst) {
            op::SI_END_CF => None,
            op::SI_ELSE => self
                .operands
                .place_at(inst, inst.explicit_result_count().saturating_sub(1))
                .map(|result| Op::Control(Control::Else { result, before: rejoined[&inst.id] })),
            _ if let Some(mut ops) =
                generic::decode(&mut self.operands, inst).or_else(|| Op::decode_compound(&mut self.operands, inst)) =>
            {
                let last = ops.pop();
                ops.into_iter().for_each(|op| _ = self.push(Some(inst), op));
                last
            }
            _ => Op::decode(&mut self.operands, inst),
        };
        let mut lost = lost_lanes(&self.operands, inst, |lane| op.as_ref().is_some_and(|op| op.gives_value_to(lane)));
        if let Some(Op::Compute(compute)) = &mut op {
            compute.take_over_forgetting(&mut lost);
        }
        if let Some(op) = op {
            let is_vector = inst.is(Flags::VALU | Flags::VMEM | Flags::DS) && !inst.is(Flags::SPILL);
            if is_vector || op.is_generic_vector_work(inst) {
                self.needs_threads.insert(self.block.index());
            }
            self.push(Some(inst), op).completes = true;
        }
        self.forget(inst, lost);
        if ops::writes_exec(inst) {
            let switches_all_on =
                matches!(inst.opcode(), op::ENTER_STRICT_WWM | op::S_OR_SAVEEXEC_B32 | op::S_OR_SAVEEXEC_B64)
                    && inst.operands()[1].imm() == Some(-1);
            self.operands.saved_exec = inst.result().filter(|_| switches_all_on).map(|saved| saved.reg);
        }
        if inst.opcode().family() == Family::S_GETPC_B64 {
            self.operands.getpc_result = inst.result().map(|result| result.reg);
        } else if inst.opcode() == op::S_ADDC_U32 {
            self.operands.getpc_result = None;
        }
        self.operands.bytes_since_getpc = match inst.opcode().family() {
            Family::S_GETPC_B64 => 0,
            _ => self.operands.bytes_since_getpc.wrapping_add(bytes(inst)),
        };
    }

    /// Adds a step that may switch the helper threads off, if nothing from `inst` on needs them. A write to EXEC can
    /// bring helpers back, so the step is repeated after each one.
    fn may_drop_helpers(&mut self, inst: InstRef) {
        if self.operands.modes.is_past_helpers(inst) && self.helpers_dropped_in != Some(self.block) {
            self.push(None, Op::Control(Control::enter(WaveMode::Either, Place::NOWHERE, self.operands.live_mask)));
            self.helpers_dropped_in = Some(self.block);
        }
    }

    /// Adds a step that makes `lanes` undefined.
    fn forget(&mut self, inst: InstRef, lanes: LostLanes) {
        if !lanes.is_empty() {
            self.push(Some(inst), Op::Transfer(Transfer::forgetting(lanes)));
        }
    }

    fn branch(&mut self, inst: InstRef, (condition, target): (Condition, Option<Block>)) {
        self.may_drop_helpers(inst);
        // A long branch computes its target in registers, so we take the target from the block's only successor.
        let only_successor =
            (self.func.successors(self.block).count() == 1).then(|| self.func.blocks[self.block].successors[0].to);
        let op = match target.or(only_successor) {
            Some(target) => {
                self.feed_phis(target, false);
                Op::Control(Control::Branch { condition, target })
            }
            None => Op::Unsupported("the target of this branch is not known".into()),
        };
        self.push(Some(inst), op).completes = !matches!(inst.opcode(), op::SI_IF | op::SI_ELSE | op::SI_LOOP);
    }

    fn fall_through(&mut self, next: Option<Block>, declaration: &Function) {
        let control = match next {
            Some(target) if self.func.successors(self.block).any(|to| to == target) => {
                self.feed_phis(target, false);
                Control::Branch { condition: Condition::Always, target }
            }
            // A shader's epilogue is appended to its last block.
            None if let Some(exit) = ops::return_to_epilogue(&self.operands, self.block) => {
                self.push(None, Op::Return(exit));
                return;
            }
            // A hand-written test without IR often has no return. In compiled code, a missing one means `unreachable`.
            None if declaration.signature.is_none() => Control::End,
            _ => Control::Unreachable,
        };
        self.push(None, Op::Control(control));
    }
}

fn rejoins(inst: InstRef) -> bool {
    matches!(selected_opcode(inst), op::SI_END_CF | op::SI_ELSE)
}

fn starts_loop(cfg: &Cfg, block: Block) -> bool {
    cfg.predecessors[block].iter().any(|&from| cfg.position(from) >= cfg.position(block))
}

/// The encoded size of `inst`. It need only be right between an `S_GETPC_B64` and its relocations, where there are just
/// additions with literals, and waits.
fn bytes(inst: InstRef) -> u32 {
    let has_literal = inst.operands().iter().any(|operand| matches!(operand, Operand::Symbol(_)));
    inst.desc().bytes() + 4 * u32::from(has_literal)
}
