//! Predicts the flags that LLVM 22's `detect-dead-lanes` will set on a function in SSA form.
//!
//! In LLVM's lane masks, each dword has two bits with the high half first, and a 16-bit register has the lowest bit.
//! LLVM maps a mask through a subregister index by rotating it, and assumes that the source is as wide as its slot. If
//! it is not, the bit of one half ends up standing for the other half, or falls outside the register:
//!
//! ```text
//! %1:vgpr_32 = REG_SEQUENCE %0:vgpr_32, %subreg.lo16    ; uses bit 0 of %0, which is its hi16
//! %3:vgpr_32 = COPY %2.lo16:vgpr_32                     ; %3.lo16 uses bit 2 of %2, which has two
//! ```
//!
//! Most such mismatches do no harm, because the pass gives up on a copy between unrelated classes, and treats all its
//! lanes as defined and used. But it skips that test when both registers have the same class.

use rustc_hash::FxHashSet;

use crate::analysis::{DefUse, Lists, Site};
use crate::ir::{Function, IdVec, InstRef, RegFlags, VReg};
use crate::target::{Bank, RegClass, SubReg, class, op};

/// LLVM starts over each time that it marks a copy between unrelated classes, so a chain of such copies takes one round
/// for each. After this many rounds, the model marks the rest of each chain at once.
const EXACT_ROUNDS: usize = 8;

/// The definitions that LLVM will mark `dead` and the uses that it will mark `undef`.
pub(super) fn predict_flags(func: &Function, def_use: &DefUse) -> FxHashSet<Site> {
    let mut model = Model::new(func, def_use);
    for round in 0..=EXACT_ROUNDS {
        let (defined, used) = (model.defined_bits(), model.used_bits(round == EXACT_ROUNDS));
        if !model.mark(&defined, &used) {
            break;
        }
    }
    model.marked
}

/// Whether LLVM traces lanes through the source at `site`, which may then be misnumbered.
pub(super) fn follows(func: &Function, site: Site) -> bool {
    CopyEdge::at(func.inst(site.inst), site.index()).is_some_and(|edge| edge.source.is_some() && !edge.is_opaque)
}

/// Lanes in LLVM's numbering.
type LlvmLaneMask = u64;

fn all_bits(func: &Function, vreg: VReg) -> LlvmLaneMask {
    func.class(vreg).lane_mask().0
}

fn index_bits(index: SubReg) -> LlvmLaneMask {
    if index.is_whole() { LlvmLaneMask::MAX } else { index.mask_of(0).with_halves_swapped().0 }
}

/// Converts a mask of the subregister `index` into a mask of the whole register. [`inward`] does the opposite.
fn outward(index: SubReg, bits: LlvmLaneMask) -> LlvmLaneMask {
    bits.rotate_left(index_bits(index).trailing_zeros())
}

fn inward(index: SubReg, bits: LlvmLaneMask) -> LlvmLaneMask {
    (bits & index_bits(index)).rotate_right(index_bits(index).trailing_zeros())
}

/// One source of a copy-like instruction with a virtual result.
#[derive(Clone, Copy)]
struct CopyEdge {
    site: Site,
    result: VReg,
    /// `None` for a physical register.
    source: Option<VReg>,
    /// The subregister index on the source operand.
    sub: SubReg,
    /// The index operand of an EXTRACT_SUBREG.
    extracted: SubReg,
    /// The part of the result that the source fills.
    slot: SubReg,
    /// For the base of an INSERT_SUBREG, the slot that the other source takes.
    hole: Option<SubReg>,
    /// Whether the classes are unrelated, so that LLVM does not trace lanes through this source.
    is_opaque: bool,
}

impl CopyEdge {
    fn at(inst: InstRef, index: usize) -> Option<Self> {
        let (func, operands, whole) = (inst.func, inst.operands(), SubReg::WHOLE);
        let index_at = |at: usize| operands.get(at)?.sub_reg();
        let (extracted, slot, hole) = match (inst.opcode(), index) {
            (op::COPY | op::PHI, _) => (whole, whole, None),
            (op::EXTRACT_SUBREG, _) => (index_at(2)?, whole, None),
            (op::INSERT_SUBREG, 1) => (whole, whole, index_at(3)),
            (op::INSERT_SUBREG | op::REG_SEQUENCE, _) => (whole, index_at(index + 1)?, None),
            _ => return None,
        };
        let operand = operands[index].reg().filter(|operand| operand.is_use())?;
        let (result, source, sub) = (inst.result()?.virtual_reg()?, operand.virtual_reg(), operand.sub);
        let is_opaque = source.is_some_and(|source| {
            let (from, to) = (func.class(source), func.class(result));
            from != to && !sub.then(extracted).is_some_and(|part| can_share_a_register((from, part), (to, slot)))
        });
        Some(Self { site: Site::new(inst.id, index), result, source, sub, extracted, slot, hole, is_opaque })
    }

    /// The bits of the operand that these bits of the result use.
    fn backward(&self, func: &Function, used: LlvmLaneMask) -> LlvmLaneMask {
        match self.hole {
            Some(hole) if is_made_of_its_parts(func.class(self.result)) => used & !index_bits(hole),
            Some(_) => all_bits(func, self.result),
            None => outward(self.extracted, inward(self.slot, used)),
        }
    }

    /// The bits of the result that these bits of the operand define.
    fn forward(&self, func: &Function, defined: LlvmLaneMask) -> LlvmLaneMask {
        let placed = outward(self.slot, inward(self.extracted, defined)) & index_bits(self.slot);
        placed & !self.hole.map_or(0, index_bits) & all_bits(func, self.result)
    }
}

/// Whether the two parts could be the same physical register.
fn can_share_a_register((a, a_part): (RegClass, SubReg), (b, b_part): (RegClass, SubReg)) -> bool {
    let alignment = |class: RegClass| match class.bank() {
        Bank::Sgpr => class.lanes().next_power_of_two().clamp(2, 8),
        _ => class.lanes().clamp(1, 2),
    };
    let shares_bank = match (a.bank(), b.bank()) {
        (Bank::Mixed, other) | (other, Bank::Mixed) => matches!(other, Bank::Vgpr | Bank::Agpr | Bank::Mixed),
        (first, second) => first == second,
    };
    shares_bank
        && a_part.lanes_of(a.lanes()) == b_part.lanes_of(b.lanes())
        && a_part.offset().abs_diff(b_part.offset()).is_multiple_of(alignment(a).min(alignment(b)))
}

/// Whether LLVM considers a register of `class` to be covered by its subregisters. If not, it treats the whole base of
/// an INSERT_SUBREG as used.
fn is_made_of_its_parts(class: RegClass) -> bool {
    match class.lanes() {
        1 => false,
        2 => class.is_vgpr(),
        4 => !class.is_sgpr() || class.is_within(class::SGPR_64),
        _ => true,
    }
}

struct Model<'a> {
    func: &'a Function,
    def_use: &'a DefUse,
    /// The edges into, and out of, each register.
    into: Lists<VReg, CopyEdge>,
    out_of: Lists<VReg, CopyEdge>,
    marked: FxHashSet<Site>,
}

impl<'a> Model<'a> {
    fn new(func: &'a Function, def_use: &'a DefUse) -> Self {
        let insts = func.vregs.ids().filter_map(|vreg| def_use.only_def(vreg)).filter(|def| def.index() == 0);
        let edges = insts
            .map(|def| func.inst(def.inst))
            .flat_map(|inst| (1..inst.operands().len()).filter_map(move |index| CopyEdge::at(inst, index)));
        let into: Vec<_> = edges.map(|edge| (edge.result, edge)).collect();
        let out_of: Vec<_> = into.iter().filter_map(|&(_, edge)| Some((edge.source?, edge))).collect();
        let lists = |pairs| Lists::new(func.vregs.len(), pairs);
        Self { func, def_use, into: lists(&into), out_of: lists(&out_of), marked: FxHashSet::default() }
    }

    fn is_flagged(&self, site: Site) -> bool {
        site.operand(self.func).is(RegFlags::DEAD | RegFlags::UNDEF) || self.marked.contains(&site)
    }

    fn unflagged<'e>(&self, edges: &'e [CopyEdge]) -> impl Iterator<Item = &'e CopyEdge> {
        edges.iter().filter(|edge| !self.is_flagged(edge.site))
    }

    fn defined_bits(&self) -> IdVec<VReg, LlvmLaneMask> {
        let func = self.func;
        let at_first = |vreg| match self.def_use.only_def(vreg) {
            None => LlvmLaneMask::MAX,
            Some(def) if self.is_flagged(def) || func.inst(def.inst).opcode() == op::IMPLICIT_DEF => 0,
            Some(_) if self.into[vreg].is_empty() => all_bits(func, vreg),
            Some(_) => {
                let unseen = self.unflagged(&self.into[vreg]).filter(|edge| edge.is_opaque || edge.source.is_none());
                unseen.fold(0, |bits, edge| bits | edge.forward(func, LlvmLaneMask::MAX))
            }
        };
        spread(func.vregs.ids().map(at_first).collect(), |vreg, bits| {
            let edges = self.unflagged(&self.out_of[vreg]);
            edges.map(move |edge| (edge.result, edge.forward(func, inward(edge.sub, bits & all_bits(func, vreg)))))
        })
    }

    /// If `is_last_round`, an opaque copy uses its source only when its own result is used.
    fn used_bits(&self, is_last_round: bool) -> IdVec<VReg, LlvmLaneMask> {
        let func = self.func;
        let at_first = |vreg| {
            let is_final = |site: &&Site| {
                let inst = func.inst(site.inst);
                let is_traced = CopyEdge::at(inst, site.index()).is_some_and(|edge| is_last_round || !edge.is_opaque);
                !is_traced && !self.is_flagged(**site) && inst.opcode() != op::KILL
            };
            let named = self.def_use.uses[vreg].iter().filter(is_final).map(|site| index_bits(site.operand(func).sub));
            named.fold(0, |all, bits| all | bits) & all_bits(func, vreg)
        };
        spread(func.vregs.ids().map(at_first).collect(), |vreg, bits| {
            self.unflagged(&self.into[vreg]).filter_map(move |edge| {
                let (source, used) = (edge.source?, edge.backward(func, bits));
                let named = if edge.is_opaque && used != 0 { index_bits(edge.sub) } else { 0 };
                Some((source, (outward(edge.sub, used) | named) & all_bits(func, source)))
            })
        })
    }

    /// Marks the operands that LLVM would flag in one round, and returns whether LLVM would then start over.
    fn mark(&mut self, defined: &IdVec<VReg, LlvmLaneMask>, used: &IdVec<VReg, LlvmLaneMask>) -> bool {
        let (func, def_use) = (self.func, self.def_use);
        let mut starts_over = false;
        for vreg in func.vregs.ids() {
            if used[vreg] == 0 {
                self.marked.extend(&def_use.defs[vreg]);
            }
            for &site in &def_use.uses[vreg] {
                if self.is_flagged(site) {
                    continue;
                }
                if defined[vreg] & used[vreg] & index_bits(site.operand(func).sub) == 0 {
                    self.marked.insert(site);
                } else if let Some(edge) = CopyEdge::at(func.inst(site.inst), site.index())
                    && edge.backward(func, used[edge.result]) == 0
                {
                    self.marked.insert(site);
                    starts_over |= edge.is_opaque;
                }
            }
        }
        starts_over
    }
}

/// Grows `bits` to a fixed point. `flow` gives what one register's bits add to others.
fn spread<Flow: Iterator<Item = (VReg, LlvmLaneMask)>>(
    mut bits: IdVec<VReg, LlvmLaneMask>,
    flow: impl Fn(VReg, LlvmLaneMask) -> Flow,
) -> IdVec<VReg, LlvmLaneMask> {
    let mut pending: Vec<_> = bits.ids().collect();
    while let Some(vreg) = pending.pop() {
        for (next, more) in flow(vreg, bits[vreg]) {
            if more & !bits[next] != 0 {
                bits[next] |= more;
                pending.push(next);
            }
        }
    }
    bits
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;
    use std::process::Command;

    use super::*;
    use crate::ir::Module;
    use crate::syntax::{TargetOptions, parse_function};

    /// Each flag as its instruction's position and its operand's, whether set already or predicted.
    fn flags(func: &Function, predicted: &FxHashSet<Site>) -> Vec<(usize, usize)> {
        let operands = func.all_insts().enumerate().flat_map(|(at, inst)| inst.regs().map(move |reg| (at, inst, reg)));
        let flagged = operands.filter(|&(_, inst, (index, operand))| {
            operand.is(RegFlags::DEAD | RegFlags::UNDEF) || predicted.contains(&Site::new(inst.id, index))
        });
        flagged.map(|(at, _, (index, _))| (at, index)).collect()
    }

    fn predicted(func: &Function) -> Vec<(usize, usize)> {
        flags(func, &predict_flags(func, &DefUse::new(func)))
    }

    #[test]
    fn only_a_source_of_the_same_class_is_misnumbered() {
        let with_class = |class| {
            predicted(&parse_function(&format!(
                "bb.0:
                   S_NOP 0, implicit-def %0:vgpr_16, implicit-def %1:vgpr_16
                   %2:vgpr_32 = REG_SEQUENCE %0, %subreg.lo16, %1, %subreg.hi16
                   %3:{class} = REG_SEQUENCE %2, %subreg.lo16
                   S_NOP 0, implicit %3"
            )))
        };
        assert_eq!(with_class("vgpr_32"), [(0, 1), (1, 1)]);
        assert_eq!(with_class("vreg_64"), []);
    }

    /// Copy-like instructions among registers of any width and bank, matched or not.
    fn random_function(seed: u64) -> String {
        const CLASSES: [&str; 9] =
            ["vgpr_16", "vgpr_16", "vgpr_32", "vgpr_32", "vgpr_32", "sreg_32", "vreg_64", "sreg_64", "sgpr_64"];
        let mut rng = fastrand::Rng::with_seed(seed);
        let classes: Vec<_> = (0..10).map(|_| RegClass::named(rng.choice(CLASSES).unwrap()).unwrap()).collect();
        let indices = |class: RegClass| {
            let halves = ["lo16", "hi16", "sub1_lo16", "sub1_hi16"].into_iter().filter(move |_| class.is_vgpr());
            halves.chain(["sub0", "sub1"]).filter(move |name| SubReg::named(name).unwrap().fits(class.lanes()))
        };
        let operand = |rng: &mut fastrand::Rng, below: usize| {
            let reg = rng.usize(below.saturating_sub(4)..below);
            let index = rng.choice(Vec::from_iter(indices(classes[reg]))).filter(|_| rng.bool());
            format!("%{reg}{}", index.map(|name| format!(".{name}")).unwrap_or_default())
        };
        let mut text = format!("---\nname: f{seed}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n");
        for (reg, &class) in classes.iter().enumerate() {
            let mut slots = Vec::from_iter(indices(class));
            rng.shuffle(&mut slots);
            let slots = &slots[..slots.len().min(rng.usize(1..3))];
            let inst = match (if reg < 2 { rng.u8(..2) } else { rng.u8(..8) }, slots) {
                (0, _) => "IMPLICIT_DEF".to_owned(),
                (1, _) => {
                    _ = writeln!(text, "    S_NOP 0, implicit-def %{reg}:{class}");
                    continue;
                }
                (2 | 3, _) | (_, []) => format!("COPY {}", operand(&mut rng, reg)),
                (4, [slot, ..]) => {
                    // The verifier refuses to insert more than fits.
                    let room = SubReg::named(slot).unwrap().lanes_of(0);
                    let last = |fits: &dyn Fn(&RegClass) -> bool| classes[..reg].iter().rposition(fits);
                    match (last(&|&other| other == class), last(&|other| other.lanes() <= room)) {
                        (Some(base), Some(part)) => format!("INSERT_SUBREG %{base}, %{part}, %subreg.{slot}"),
                        _ => "IMPLICIT_DEF".to_owned(),
                    }
                }
                _ => {
                    let parts = slots.iter().map(|slot| format!("{}, %subreg.{slot}", operand(&mut rng, reg)));
                    format!("REG_SEQUENCE {}", Vec::from_iter(parts).join(", "))
                }
            };
            _ = writeln!(text, "    %{reg}:{class} = {inst}");
        }
        let [first, second] = [7, 10].map(|below| operand(&mut rng, below));
        text + &format!("    S_ENDPGM 0, implicit {first}, implicit {second}\n...\n")
    }

    #[test]
    #[ignore = "needs llc-22"]
    fn llc_sets_exactly_the_predicted_flags() {
        let text: String = (0..3000).map(random_function).collect();
        let file = tempfile::Builder::new().suffix(".mir").tempfile().unwrap();
        std::fs::write(&file, &text).unwrap();
        let args = ["-mtriple=amdgcn", "-mcpu=gfx1100", "-run-pass=detect-dead-lanes", "-o", "-"];
        let done = Command::new("llc-22").args(args).arg(file.path()).output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));

        let parse = |text: &str| Module::parse("test.mir", text, &TargetOptions::default()).unwrap().functions;
        let (before, after) = (parse(&text), parse(str::from_utf8(&done.stdout).unwrap()));
        assert_eq!(before.len(), after.len());
        for ((ours, theirs), seed) in before.iter().zip(&after).zip(0..) {
            assert_eq!(predicted(ours), flags(theirs, &FxHashSet::default()), "{}", random_function(seed));
        }
    }
}
