//! Decides which pairs of edges a single thread can take one after the other.
//!
//! LLVM turns `if ... else` into two `if`s with a flow block between them, so the CFG has a path that skips both arms.
//! No thread takes that path. For a divergent branch, the `SI_ELSE` shows it. For a uniform one, evaluating the flow
//! block does.

use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, DefUse, ValueTracking};
use crate::ir::{Block, Function, InstRef, Operand, Reg};
use crate::target::{Family, Flags, InstDesc, PhysReg, Relations, Role, op};

/// Longer blocks are not evaluated. A flow block holds little more than its PHIs and its test.
const MAX_FLOW_LENGTH: usize = 64;

pub(super) struct ThreadPaths<'a> {
    pub func: &'a Function,
    pub def_use: &'a DefUse,
    pub cfg: &'a Cfg,
}

impl ThreadPaths<'_> {
    /// Whether a thread that comes to `block` from `from` can go on to `to`.
    pub fn continues(&self, from: Block, block: Block, to: Block) -> bool {
        let branch = self.func.terminators(block).next().filter(|_| self.cfg.successors[block].len() == 2);
        let Some(branch) = branch else { return true };
        let jumps = match branch.opcode() {
            op::SI_ELSE => self.ran_first_arm(from, block, branch),
            _ => self.jumps(from, block, branch),
        };
        jumps.zip(branch.branch_target()).is_none_or(|(jumps, target)| jumps == (to == target))
    }

    /// Whether a thread that enters `flow` from `from` has run the first arm. If it has, it skips the second, although
    /// the wave runs both.
    fn ran_first_arm(&self, from: Block, flow: Block, si_else: InstRef) -> Option<bool> {
        let si_if = self.def_use.defining_inst(self.func, si_else.operands()[1].virtual_reg()?)?;
        let head = self.def_use.block_of(si_if.id);
        let opens = si_if.opcode() == op::SI_IF && si_if.branch_target() == Some(flow);
        (opens && self.cfg.successors[head].len() == 2).then_some(from != head)
    }

    /// Whether the scalar branch of `block` is taken after an entry from `from`. It evaluates the block on the
    /// constants that its PHIs get from there.
    fn jumps(&self, from: Block, block: Block, branch: InstRef) -> Option<bool> {
        let (tested, jumps_if_set) = match branch.opcode() {
            op::S_CBRANCH_SCC0 | op::S_CBRANCH_SCC1 => (PhysReg::SCC, branch.opcode() == op::S_CBRANCH_SCC1),
            op::S_CBRANCH_VCCZ | op::S_CBRANCH_VCCNZ => {
                (self.func.target.wave.vcc(), branch.opcode() == op::S_CBRANCH_VCCNZ)
            }
            _ => return None,
        };
        let mut known = Known { paths: self, values: FxHashMap::default() };
        let body = self.func.block_insts(block).take_while(|inst| !inst.is(Flags::TERMINATOR));
        for inst in Some(body).filter(|_| self.func.blocks[block].insts.len() <= MAX_FLOW_LENGTH)? {
            let value = match inst.is_phi() {
                true => {
                    inst.incoming().find(|&(.., block)| block == from).and_then(|(_, value, _)| self.flag(value.into()))
                }
                false => known.result(inst),
            };
            let is_replaced = |reg| inst.is(Flags::CALL) || inst.writes_phys(reg);
            known.values.retain(|&reg, _| !matches!(reg, Reg::Physical(reg) if is_replaced(reg)));
            known.values.extend(inst.defs().next().map(|def| def.reg).zip(value));
        }
        known.values.get(&Reg::Physical(tested)).map(|&value| (value != 0) == jumps_if_set)
    }

    fn flag(&self, operand: Operand) -> Option<i64> {
        self.def_use.constant(self.func, operand).filter(|value| (-1..=1).contains(value))
    }
}

/// The registers that are known to hold 0, 1 or -1. In a mask, -1 stands for all active threads.
struct Known<'a> {
    paths: &'a ThreadPaths<'a>,
    values: FxHashMap<Reg, i64>,
}

impl Known<'_> {
    fn value(&self, operand: Operand) -> Option<i64> {
        let known = operand.reg().filter(|reg| reg.sub.is_whole()).and_then(|reg| self.values.get(&reg.reg));
        known.copied().or_else(|| self.paths.flag(operand))
    }

    fn mask(&self, operand: Operand) -> Option<i64> {
        let is_exec = operand.reg().is_some_and(|reg| reg.physical_reg() == Some(self.paths.func.target.wave.exec()));
        if is_exec { Some(-1) } else { self.value(operand).filter(|&value| value <= 0) }
    }

    /// The value of the first register that `inst` defines.
    fn result(&self, inst: InstRef) -> Option<i64> {
        use Family::*;
        let masks = || self.mask(inst.get(Role::Src0)?).zip(self.mask(inst.get(Role::Src1)?));
        let value = |role| self.value(inst.get(role)?);
        let is_plain = Role::SOURCES.iter().all(|&(_, modifiers)| inst.field(modifiers) == 0) && !inst.is(Flags::DPP);
        match is_plain.then(|| inst.opcode().family())? {
            COPY if !inst.writes_phys(PhysReg::SCC) && !inst.reads_phys(PhysReg::SCC) => self.value(inst.operands()[1]),
            S_AND_B32 | S_AND_B64 => masks().map(|(a, b)| a & b),
            S_ANDN2_B32 | S_ANDN2_B64 => masks().map(|(a, b)| a & !b),
            V_CNDMASK_B32 => value(if self.mask(inst.get(Role::Src2)?)? == 0 { Role::Src0 } else { Role::Src1 }),
            _ => {
                let [a, b] = [Role::Src0, Role::Src1].map(|role| value(role).filter(|&number| number >= 0));
                let holds = holds(inst.desc(), a?, b?)?;
                Some(if inst.is(Flags::VALU) { -i64::from(holds) } else { holds.into() })
            }
        }
    }
}

fn holds(desc: &InstDesc, a: i64, b: i64) -> Option<bool> {
    let relation = [Relations::LESS, Relations::EQUAL, Relations::GREATER][(a.cmp(&b) as i8 + 1) as usize];
    let is_on_integers = !desc.implicit_uses().contains(&PhysReg::MODE);
    desc.opcode.comparison().filter(|_| is_on_integers).map(|comparison| comparison.predicate.contains(relation))
}
