//! `form-dot-products`: turns sums of products of bytes or nibbles into `V_DOT4` and `V_DOT8`.
//!
//! Before and after: GFX11 SSA.
//!
//! ```text
//! %2 = V_BFE_I32 %a, 0, 8
//! %3 = V_AND_B32 %b, 255
//! %4 = V_MAD_I32_I24 %2, %3, %sum     =>    %13 = V_DOT4_I32_IU8 signed %a, unsigned %b, %sum
//! ... three more times, to %13
//! ```
//!
//! [`bits`] finds where each bit of a factor comes from, [`sum`] flattens the additions above the products, and
//! [`emit`] builds the new code. The new code is used only if it is shorter than the instructions that become dead.

mod bits;
mod emit;
mod sum;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::optional::{Remarks, Replacement, UseCounts, counted, is_removable, length};
use crate::analysis::terms::{Node, Operator, Term, Terms};
use crate::analysis::{Cfg, DefUse, DivergentFlow, FlagPolicy, Lanes};
use crate::ir::{Function, IdSet, Inst, InstRef, NewInst, VReg};
use crate::target::{Flags, LaneMask};
use bits::Bits;
use sum::{Sum, SumReader};

/// The limits to try on how many values with other users a sum may look through. Such a value stays alive, but looking
/// through it may supply the products that fill a dot product.
const SHARED_STEPS: [u32; 2] = [0, 8];

/// An instruction that may be the last addition of a sum. Only the low `width` bits of its result are used.
#[derive(Clone, Copy)]
struct Root {
    inst: Inst,
    result: VReg,
    term: Term,
    width: u32,
}

struct Proposal {
    sum: Sum,
    dying: Vec<Inst>,
    old_length: u32,
    new_length: u32,
    dots: u32,
}

pub(super) fn run(func: &mut Function, def_use: &DefUse, remarks: &mut Remarks) {
    let terms = Terms::new(func, def_use, &DivergentFlow::new(func));
    let bits = Bits::new(&terms);
    let lanes = Lanes::new(func, FlagPolicy::Ignore);
    let cfg = Cfg::new(func);
    let insts = cfg.order.iter().flat_map(|&block| func.block_insts(block));
    let roots: Vec<_> = insts.filter_map(|inst| root(inst, &terms, &lanes, def_use)).collect();

    let mut uses = UseCounts::new(func, def_use);
    let mut judged = IdSet::default();
    let mut replacements = FxHashMap::default();
    // Visit users first, so that a whole sum is considered before its partial sums.
    for root in roots.into_iter().rev() {
        if uses.is_dead(root.inst) {
            continue;
        }
        let proposals = SHARED_STEPS.map(|steps| {
            let sum = SumReader::new(func, &terms, &bits, &uses, steps).read(root.term, root.width)?;
            Some(func.tentatively(|func| propose(func, &terms, &mut uses, root, sum)))
        });
        let gain = |proposal: &Proposal| i64::from(proposal.old_length) - i64::from(proposal.new_length);
        let Some(best) = proposals.into_iter().flatten().min_by_key(|proposal| Reverse(gain(proposal))) else {
            continue;
        };
        let products = counted(best.sum.products.len(), "product");
        let (new, old) = (counted(best.new_length, "instruction"), best.old_length);
        if gain(&best) > 0 {
            let dots = counted(best.dots, "dot product");
            remarks.applied(func.inst(root.inst), format_args!("made {dots} of {products}: {new} in place of {old}"));
            let insts = replacement(func, &terms, root, &best.sum).insts;
            uses.replace(func, root.inst, &insts);
            replacements.insert(root.inst, insts);
        } else if !judged.contains(root.inst) && !func.inst(root.inst).is(Flags::DOT) {
            let why = format_args!("kept a sum of {products}: dot products would take {new}, and only {old} would die");
            remarks.declined(func.inst(root.inst), why);
            best.dying.iter().for_each(|&inst| _ = judged.insert(inst));
        }
    }
    Replacement::install(func, replacements);
}

fn root(inst: InstRef, terms: &Terms, lanes: &Lanes, def_use: &DefUse) -> Option<Root> {
    let result = inst.result()?.virtual_reg().filter(|_| inst.is(Flags::VALU) && is_removable(inst))?;
    let used = lanes.used[result];
    let carry_is_used =
        inst.defs().skip(1).filter_map(|def| def.virtual_reg()).any(|carry| !def_use.uses[carry].is_empty());
    if used.is_empty() || !LaneMask::low(2).contains(used) || carry_is_used {
        return None;
    }
    let whole = *terms.of(result).first()?;
    let (term, width) = match terms[whole] {
        Node::Pack(low, high) if terms[high] == Node::Undefined => (low, 16),
        _ => (whole, if used == LaneMask::low(1) { 16 } else { 32 }),
    };
    let adds = matches!(terms[term], Node::Binary(Operator::Add | Operator::Subtract, ..) | Node::Select { .. });
    (adds && terms.maker(term) == inst.id).then_some(Root { inst: inst.id, result, term, width })
}

fn propose(func: &mut Function, terms: &Terms, uses: &mut UseCounts, root: Root, sum: Sum) -> Proposal {
    let replacement = replacement(func, terms, root, &sum);
    let (new_length, dots) = (replacement.count(Flags::VALU), replacement.count(Flags::DOT));
    let insts: Vec<NewInst> = replacement.insts;
    let dying = uses.dying(func, root.inst, &insts);
    let old_length = dying.iter().map(|&inst| length(func.inst(inst))).sum();
    Proposal { sum, dying, old_length, new_length, dots }
}

fn replacement<'f>(func: &'f mut Function, terms: &Terms, root: Root, sum: &Sum) -> Replacement<'f> {
    let mut replacement = Replacement::new(func);
    let mut dwords = vec![None; terms.of(root.result).len()];
    dwords[0] = emit::sum(&mut replacement, terms, sum).reg();
    replacement.assign(root.result, &dwords);
    replacement
}
