//! Recognizes a divergent `if` whose arms are single blocks, and converts it to straight-line code.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Cfg, DefUse, ValueTracking};
use crate::ir::{Block, Function, IdSet, Inst, InstRef, NewInst, Operand, RegOperand, VReg};
use crate::passes::optional::Replacement;
use crate::target::{Flags, SubReg, class, op};

/// The cost of one arm in instructions: one to narrow EXEC, two for the branch around the arm, and one to restore EXEC.
const ARM_COST: u32 = 4;

/// Threads run `arm` if their bit of the condition is `when`. All then meet in `join`.
#[derive(Clone, Copy)]
struct GuardedArm {
    arm: Block,
    join: Block,
    when: bool,
}

pub(super) struct Guard {
    pub head: Block,
    /// The SI_IF.
    pub branch: Inst,
    /// The `then` arm, and the `else` arm if there is one. The second starts at the join of the first.
    stages: SmallVec<[GuardedArm; 2]>,
    /// The SI_END_CF.
    end: Inst,
}

impl Guard {
    /// The guard whose SI_IF ends `head`.
    pub fn at(func: &Function, cfg: &Cfg, def_use: &DefUse, head: Block) -> Option<Self> {
        let branch = func.terminators(head).next().filter(|inst| inst.opcode() == op::SI_IF)?;
        branch.operands()[1].virtual_reg()?;
        let (first, mut end) = stage(func, cfg, def_use, branch, true)?;
        let mut stages = SmallVec::from_elem(first, 1);
        if end.opcode() == op::SI_ELSE {
            let (second, closer) = stage(func, cfg, def_use, end, false)?;
            stages.push(second);
            end = closer;
        }
        (end.opcode() == op::SI_END_CF).then_some(Self { head, branch: branch.id, stages, end: end.id })
    }

    /// The instructions of the arms, which only some threads run.
    pub fn body<'f>(&self, func: &'f Function) -> impl Iterator<Item = InstRef<'f>> {
        self.stages.iter().flat_map(|stage| func.block_insts(stage.arm).take(func.terminators_start(stage.arm)))
    }

    /// The cost of the branch with the moves that its PHIs need, and the number of selects that would replace it.
    pub fn costs(&self, func: &Function, def_use: &DefUse) -> Option<(u32, u32)> {
        let (mut old, mut new) = (ARM_COST * self.stages.len() as u32, 0);
        for stage in &self.stages {
            for phi in func.phis(stage.join) {
                let choice = Choice::of(phi, def_use, *stage)?;
                let class = func.class(choice.result);
                if choice.passed.is_some() {
                    let dwords = class.is_vgpr().then(|| class.lanes().div_ceil(2))?;
                    new += dwords;
                    old +=
                        if choice.passed.is_some_and(|passed| is_constant(func, def_use, passed)) { dwords } else { 0 };
                }
            }
        }
        Some((old, new))
    }
}

/// The arm that an `SI_IF` or `SI_ELSE` opens, and the instruction that reactivates the threads that skip it.
fn stage<'f>(
    func: &'f Function,
    cfg: &Cfg,
    def_use: &DefUse,
    opener: InstRef,
    when: bool,
) -> Option<(GuardedArm, InstRef<'f>)> {
    let (from, join) = (def_use.block_of(opener.id), opener.branch_target()?);
    let arm = *cfg.successors[from].iter().find(|&&next| next != join)?;
    let only_jumps = |block, skipped| func.terminators(block).skip(skipped).all(|inst| inst.opcode() == op::S_BRANCH);
    let is_triangle = cfg.successors[from].len() == 2
        && cfg.predecessors[arm] == [from]
        && cfg.successors[arm] == [join]
        && cfg.predecessors[join].len() == 2
        && cfg.position(join) > cfg.position(from)
        && only_jumps(from, 1)
        && only_jumps(arm, 0);
    let [closer] = def_use.uses[opener.result()?.virtual_reg()?] else { return None };
    let closer = func.inst(closer.inst);
    // The instructions before the closer must not depend on which threads are active.
    let mut before = func.block_insts(join).take_while(|inst| inst.id != closer.id);
    let is_virtual_copy =
        |inst: InstRef| inst.opcode() == op::COPY && inst.regs().all(|(_, reg)| reg.virtual_reg().is_some());
    let is_prompt = def_use.block_of(closer.id) == join
        && before.all(|inst| inst.is_phi() || inst.is_debug() || inst.is(Flags::META) || is_virtual_copy(inst));
    (is_triangle && is_prompt).then_some((GuardedArm { arm, join, when }, closer))
}

fn is_constant(func: &Function, def_use: &DefUse, value: RegOperand) -> bool {
    let mut def = value.virtual_reg().and_then(|vreg| def_use.defining_inst(func, vreg));
    if let Some(copy) = def.filter(|def| def.opcode() == op::COPY) {
        def = copy.reads().next().and_then(|source| def_use.defining_inst(func, source.virtual_reg()?));
    }
    let is_number = |operand: RegOperand| def_use.constant(func, operand.into()).is_some();
    is_number(value) || def.is_some_and(|def| def.opcode() == op::REG_SEQUENCE && def.reads().all(is_number))
}

/// What a PHI after an arm chooses between.
struct Choice {
    result: VReg,
    taken: RegOperand,
    /// The value for the threads that skip the arm. `None` if `taken` will do for them too, so that no select is
    /// needed.
    passed: Option<RegOperand>,
}

impl Choice {
    fn of(phi: InstRef, def_use: &DefUse, stage: GuardedArm) -> Option<Self> {
        let input = |from_arm| {
            phi.incoming().find_map(|(_, value, from)| ((from == stage.arm) == from_arm).then(|| value.as_use()))
        };
        let (result, taken, passed) = (phi.result()?.virtual_reg()?, input(true)?, input(false)?);
        Some(match () {
            () if def_use.is_undefined(phi.func, taken) => Self { result, taken: passed, passed: None },
            () if def_use.is_undefined(phi.func, passed) || passed == taken => Self { result, taken, passed: None },
            () => Self { result, taken, passed: Some(passed) },
        })
    }

    fn emit(&self, replacement: &mut Replacement, mask: VReg, when: bool) {
        let Some(passed) = self.passed else { return replacement.insts.push(NewInst::copy(self.result, self.taken)) };
        let class = replacement.func.class(self.result);
        let sides = if when { [passed, self.taken] } else { [self.taken, passed] };
        let sides = sides.map(|side| match side.virtual_reg() {
            Some(vreg) if replacement.func.class(vreg) == class && side.sub.is_whole() => side,
            _ => replacement.copy(class, side).into(),
        });
        let isa = replacement.func.isa();
        let select = |opcode, sub| {
            let [if_clear, if_set] = sides.map(|side| Operand::from(RegOperand { sub, ..side }));
            NewInst::alu(isa, opcode, [if_clear, if_set, mask.into()])
        };
        match class.lanes() {
            1 => replacement.push(select(op::V_CNDMASK_B16_t16_e64, SubReg::WHOLE).defining(self.result)),
            2 => replacement.push(select(op::V_CNDMASK_B32_e64, SubReg::WHOLE).defining(self.result)),
            lanes => {
                let part = |slot| (replacement.plain(class::VGPR_32, select(op::V_CNDMASK_B32_e64, slot)).into(), slot);
                let parts: Vec<_> = (0..lanes / 2).map(SubReg::dword).map(part).collect();
                replacement.insts.push(NewInst::reg_sequence(self.result, parts));
            }
        }
    }
}

/// Merges the blocks of each guard into its head. A guard must come after any whose join is its head.
pub(super) fn flatten(func: &mut Function, def_use: &DefUse, guards: &[Guard]) {
    let next_in_layout: FxHashMap<_, _> = func.layout.windows(2).map(|pair| (pair[0], pair[1])).collect();
    // Build all selects first, while the blocks are still as the cost check saw them.
    let selects: Vec<_> = guards.iter().map(|guard| selects(func, def_use, guard)).collect();
    let (mut merged_into, mut gone) = (FxHashMap::default(), IdSet::default());
    for (guard, selects) in guards.iter().zip(selects) {
        let head = merged_into.remove(&guard.head).unwrap_or(guard.head);
        let mut insts = body_of(func, head);
        for (stage, selects) in guard.stages.iter().zip(selects) {
            insts.extend(body_of(func, stage.arm));
            insts.extend(selects);
            let rest = func.block_insts(stage.join).filter(|inst| !inst.is_phi() && inst.id != guard.end);
            let is_last = stage.join == def_use.block_of(guard.end);
            insts.extend(rest.filter(|inst| is_last || !inst.is(Flags::TERMINATOR)).map(|inst| inst.id));
            gone.insert(stage.arm);
            gone.insert(stage.join);
        }
        let join = def_use.block_of(guard.end);
        let fallthrough = next_in_layout.get(&join).filter(|&&next| func.successors(join).any(|it| it == next));
        if let Some(&next) = fallthrough.filter(|_| func.falls_through(join)) {
            insts.push(func.add_inst(&NewInst::listing(func.isa(), op::S_BRANCH, [next.into()])));
        }
        func.blocks[head].insts = insts;
        func.blocks[head].successors = std::mem::take(&mut func.blocks[join].successors);
        merged_into.insert(join, head);
    }
    func.layout.retain(|&block| !gone.contains(block));
    gone.iter().for_each(|block| func.blocks[block] = Default::default());
    let phis: Vec<_> = func.layout.iter().flat_map(|&block| func.phis(block)).map(|phi| phi.id).collect();
    for phi in phis {
        for operand in func.operands_mut(phi) {
            *operand = operand.block().and_then(|from| merged_into.get(&from)).map_or(*operand, |&head| head.into());
        }
    }
}

/// Takes a block's instructions, and drops its terminators.
fn body_of(func: &mut Function, block: Block) -> Vec<Inst> {
    let end = func.terminators_start(block);
    let mut insts = std::mem::take(&mut func.blocks[block].insts);
    insts.truncate(end);
    insts
}

/// For each stage, what replaces the PHIs of its join.
fn selects(func: &mut Function, def_use: &DefUse, guard: &Guard) -> Vec<Vec<Inst>> {
    let branch = func.inst(guard.branch);
    let (condition, origin) = (branch.operands()[1].reg().expect("a guard has a condition"), branch.text().origin);
    let mask_class = func.target.wave.mask_class();
    let mut mask = None;
    let replace_phis = |stage: &GuardedArm| {
        let choices: Vec<_> = func.phis(stage.join).filter_map(|phi| Choice::of(phi, def_use, *stage)).collect();
        let mut replacement = Replacement::new(func);
        let mask = *mask.get_or_insert_with(|| replacement.copy(mask_class, condition));
        choices.iter().for_each(|choice| choice.emit(&mut replacement, mask, stage.when));
        let add = |mut new: NewInst| {
            new.text.origin = origin;
            replacement.func.add_inst(&new)
        };
        replacement.insts.into_iter().map(add).collect()
    };
    guard.stages.iter().map(replace_phis).collect()
}
