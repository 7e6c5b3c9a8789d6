//! The terms of every opcode, against the numbers that its semantics give.

use fastrand::Rng;

use super::*;
use crate::analysis::{DefUse, DivergentFlow};
use crate::ir::{Function, InstRef, NewInst, Operand, VReg};
use crate::semantics::{Alu, BitVector, Carries, Defined, Input, Inputs, Mode, Rules, Workspace};
use crate::syntax::parse_function;
use crate::target::{File, Flags, InstDesc, RegClass, Role, Wave, class};

/// One instruction, with a number in each register that it reads.
struct Case<'c> {
    inst: InstRef<'c>,
    alu: Alu,
    terms: &'c Terms,
    values: &'c [(VReg, u64)],
}

impl Case<'_> {
    fn value(&self, vreg: VReg) -> Option<u64> {
        self.values.iter().find(|(known, _)| *known == vreg).map(|&(_, value)| value)
    }

    fn operand(&self, index: u8) -> Option<u64> {
        self.value(self.inst.operands()[usize::from(index)].virtual_reg()?)
    }

    /// `None` if the term depends on the instruction's own result, which is then not understood.
    fn evaluate(&self, term: Term) -> Option<u32> {
        Some(match self.terms[term] {
            Node::Constant(value) => value,
            Node::Undefined => 0xdead_beef,
            Node::Binary(operator, a, b) => operator.apply(self.evaluate(a)?, self.evaluate(b)?),
            Node::Field(of, field) => field.apply(self.evaluate(of)?),
            Node::Pack(low, high) => self.evaluate(low)? & 0xffff | self.evaluate(high)? << 16,
            Node::HighSum { low, addends: [a, b] } => {
                let Node::Binary(Operator::Add, low_addend, _) = self.terms[low] else { panic!("{low:?} is no sum") };
                let carry = self.evaluate(low)? < self.evaluate(low_addend)?;
                self.evaluate(a)?.wrapping_add(self.evaluate(b)?).wrapping_add(carry.into())
            }
            Node::Select { mask, if_set, if_clear } => {
                self.evaluate(if self.value(mask)? & 1 != 0 { if_set } else { if_clear })?
            }
            _ => {
                let holder = self.terms.holder(term)?;
                (self.value(holder.vreg)? >> (16 * holder.lane)) as u32
            }
        })
    }
}

impl Inputs<Defined> for Case<'_> {
    fn read(&self, input: Input, offset: u32, width: u32, column: &mut [Defined]) -> Option<()> {
        let Input::Source(number) = input else { return None };
        let index = self.alu.ports.sources[usize::from(number)]?;
        let constant = self.inst.operands()[usize::from(index)].imm().map(|it| self.alu.constant(number.into(), it));
        column.fill(Defined(constant.or_else(|| self.operand(index))?).field(offset, width));
        Some(())
    }

    fn read_flags(&self, column: &mut [Defined]) -> Option<()> {
        column.fill(Defined(self.operand(self.inst.desc().index_of(Role::Src2)? as u8)? & 1));
        Some(())
    }
}

/// Appends `opcode` with random constants, modifiers and registers. Returns what those registers hold.
fn append(func: &mut Function, desc: &InstDesc, rng: &mut Rng) -> Vec<(VReg, u64)> {
    let (block, mut values) = (func.layout[0], Vec::new());
    let mut operands = Vec::new();
    for (index, spec) in desc.operands().iter().enumerate() {
        let number = [rng.u64(..), rng.u64(..70), !rng.u64(..70), rng.u64(..) & 0x0f0f_0f0f][rng.usize(..4)];
        operands.push(match spec.class(Wave::W32) {
            None if spec.takes_constants() || spec.role == Role::Simm16 => Operand::from(number as i64),
            None => Operand::from(if spec.role != Role::Clamp && rng.bool() { rng.i64(0..16) } else { 0 }),
            Some(_) if spec.takes_constants() && rng.u8(..3) == 0 => Operand::from(number as i64),
            Some(class) => {
                let vreg = func.new_vreg(RegClass::vgpr(class.lanes()).unwrap_or(class::VGPR_32));
                if index >= desc.result_count() {
                    let copy = func.add_inst(&NewInst::copy(vreg, File::VGPR.get(0)));
                    func.blocks[block].insts.push(copy);
                    values.push((vreg, number));
                }
                vreg.into()
            }
        });
    }
    let inst = func.add_inst(&NewInst::listing(func.isa(), desc.opcode, operands));
    func.blocks[block].insts.push(inst);
    values
}

#[test]
fn terms_compute_what_the_semantics_do() {
    let (empty, mut rng, mut understood) = (parse_function("bb.0:"), Rng::with_seed(1), 0);
    let has_result = |desc: &&InstDesc| desc.is(Flags::SALU | Flags::VALU) && desc.result_count() > 0;
    for desc in empty.isa().descs().filter(has_result).flat_map(|desc| [desc; 12]) {
        let mut func = empty.clone();
        let values = append(&mut func, desc, &mut rng);
        let inst = func.all_insts().last().unwrap();
        let Some((alu, result)) = Alu::decode(inst).zip(inst.operands()[0].virtual_reg()) else { continue };
        let terms = Terms::new(&func, &DefUse::new(&func), &DivergentFlow::new(&func));
        let case = Case { inst, alu, terms: &terms, values: &values };
        let dwords = terms.of(result).iter().map(|&term| case.evaluate(term));
        let Some(actual) = dwords.rev().try_fold(0, |high, dword| Some(high << 32 | u64::from(dword?))) else {
            continue;
        };
        let (mut expected, rules) = ([Defined(0)], Rules { mode: Mode(0), carries: Carries::Bounded });
        alu.eval(&case, rules, &mut Workspace::<_, 1>::new(), &mut expected).unwrap();
        let (offset, bits) = alu.placement.map_or((0, 16 * func.class(result).lanes()), |at| (at.offset, at.bits));
        assert_eq!(
            Defined(actual).field(offset, bits),
            expected[0].low(bits),
            "{} {:x?} {values:x?}",
            desc.opcode,
            inst.operands()
        );
        understood += 1;
    }
    assert!(understood > 2000, "only {understood} cases have terms");
}
