//! Makes far branches share their targets, in a function that has too many for branch relaxation.
//!
//! Relaxation needs one hop for each distinct target, and only so many hops fit within the reach of a branch. So targets
//! that lie near each other form a group. A far branch puts its target's number in an SGPR and goes to the first of the
//! group, and a test before each target passes it on until the number is right.
//!
//! Before: registers are physical, and the frame is not built yet. So the frame will save that SGPR, if it must.
//!
//! ```text
//!                             S_MOV_B32 $sgpr30, 1;  S_BRANCH %bb.20
//! S_BRANCH %bb.9              ...
//! ...                         bb.20: S_CMP_LG_U32 $sgpr30, 0;  S_CBRANCH_SCC1 %bb.21
//! bb.8: ...             =>    bb.8:  ...;  S_BRANCH %bb.9
//! bb.9: ...                   bb.21:
//!                             bb.9:  ...
//! ```

use super::abi::{SAVED_SCC, SPARE_SGPR};
use super::blocks;
use super::mask_ops::MaskOps;
use crate::ir::{Block, Function, IdVec, InstRef, NewInst};
use crate::target::{PhysReg, op};

/// A branch is far if it passes more blocks than this, and the far ones are left with at most this many targets. So the
/// branches that cross any point have at most about three times as many, which relaxation has room for.
const MAX_TARGETS: usize = 2048;

/// How a far branch gets to one target.
#[derive(Clone, Copy)]
struct Route {
    number: i64,
    /// The test of the group's first target, that of this one, and that of the next one if there is one.
    first_test: Block,
    own_test: Block,
    next_test: Option<Block>,
}

pub(super) fn dispatch(func: &mut Function) {
    if func.layout.len() > MAX_TARGETS {
        dispatch_beyond(func, MAX_TARGETS);
    }
}

fn dispatch_beyond(func: &mut Function, max_targets: usize) {
    let far_targets = far_targets(func, max_targets);
    let mut is_target = IdVec::filled(func.blocks.len(), false);
    far_targets.iter().flatten().for_each(|&target| is_target[target] = true);
    let targets = Vec::from_iter(func.layout.iter().copied().filter(|&block| is_target[block]));
    if targets.len() <= max_targets {
        return;
    }
    let mut routes = IdVec::filled(func.blocks.len(), None);
    for group in targets.chunks(targets.len().div_ceil(max_targets)) {
        let tests = Vec::from_iter(group.iter().map(|_| func.new_block()));
        for (index, &target) in group.iter().enumerate() {
            let next_test = tests.get(index + 1).copied();
            routes[target] =
                Some(Route { number: index as i64, first_test: tests[0], own_test: tests[index], next_test });
        }
    }
    let old_layout = std::mem::take(&mut func.layout);
    for (position, &block) in old_layout.iter().enumerate() {
        if let Some(route) = routes[block] {
            add_test(func, block, route);
        }
        func.layout.push(block);
        if let Some(&next) = old_layout.get(position + 1)
            && (routes[next].is_some() || !far_targets[position].is_empty())
            && func.falls_through(block)
            && func.successors(block).any(|successor| successor == next)
        {
            blocks::append(func, block, [NewInst::listing(func.isa(), op::S_BRANCH, [next.into()])]);
        }
        for &target in &far_targets[position] {
            add_departure(func, block, target, routes[target].expect("each far target has a route"));
        }
    }
}

/// For each position in the layout, the targets of its branches that are more than `distance` blocks away. The entry is
/// left out, because nothing can stand before it.
fn far_targets(func: &Function, distance: usize) -> Vec<Vec<Block>> {
    let mut positions = IdVec::filled(func.blocks.len(), 0);
    func.layout.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
    let of_block = |&block: &Block| {
        let is_far = |&target: &Block| positions[target] > 0 && positions[target].abs_diff(positions[block]) > distance;
        let mut targets = Vec::from_iter(func.terminators(block).filter_map(InstRef::branch_target).filter(is_far));
        targets.dedup();
        targets
    };
    func.layout.iter().map(of_block).collect()
}

fn needs_scc(func: &Function, block: Block) -> bool {
    func.blocks[block].live_ins.iter().any(|live_in| live_in.reg == PhysReg::SCC)
}

/// Lays out a block that sets out on `route`, and sends the branch from `from` to `target` there.
fn add_departure(func: &mut Function, from: Block, target: Block, route: Route) {
    let (isa, departure) = (func.isa(), func.new_block());
    let save = needs_scc(func, target).then(|| MaskOps::of_width(2).scc_to_mask(isa).defining(SAVED_SCC));
    let number = NewInst::alu(isa, op::S_MOV_B32, [route.number.into()]).defining(SPARE_SGPR);
    blocks::append(func, departure, save.into_iter().chain([number]));
    blocks::jump(func, departure, route.first_test);
    func.blocks[departure].live_ins = func.blocks[target].live_ins.clone();
    func.redirect(from, target, departure);
    func.layout.push(departure);
}

/// Lays out the blocks that run on into `target` if its number is the one that was asked for.
fn add_test(func: &mut Function, target: Block, route: Route) {
    let (isa, test, arrival) = (func.isa(), route.own_test, func.new_block());
    if let Some(next_test) = route.next_test {
        let compare = NewInst::alu(isa, op::S_CMP_LG_U32, [SPARE_SGPR.into(), route.number.into()]);
        blocks::append(func, test, [compare, NewInst::listing(isa, op::S_CBRANCH_SCC1, [next_test.into()])]);
        func.blocks[test].successors.push(next_test.into());
    }
    func.blocks[test].successors.push(arrival.into());
    let restore = needs_scc(func, target).then(|| MaskOps::of_width(2).test(isa, SAVED_SCC));
    blocks::append(func, arrival, restore);
    func.blocks[arrival].successors.push(target.into());
    func.layout.extend([test, arrival]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::parse_function;
    use crate::validate::{Options, Verdict, validate};

    #[test]
    fn far_branches_share_targets_and_keep_scc() {
        let test = |bit: usize| format!("bb.{bit}:\nS_BITCMP1_B32 $sgpr0, {bit}\nS_CBRANCH_SCC1 %bb.{}\n", bit + 6);
        let target =
            |bit: usize| format!("bb.{}:\nliveins: $scc\n$sgpr1 = S_ADDC_U32 $sgpr1, {}\n", bit + 6, 100 << bit);
        let body = String::from_iter((0..6).map(test).chain((0..6).map(target))) + "SI_RETURN implicit $sgpr1";
        let before = parse_function(&body.replacen('\n', "\nliveins: $sgpr0, $sgpr1\n", 1));
        let mut after = before.clone();
        dispatch_beyond(&mut after, 2);
        let departures =
            after.layout.iter().filter(|&&block| after.block_insts(block).any(|it| it.writes_phys(SPARE_SGPR)));
        let mut shared = Vec::from_iter(departures.flat_map(|&block| after.successors(block)));
        assert_eq!(shared.len(), 6);
        shared.dedup();
        assert_eq!(shared.len(), 2);
        let verdict = validate(&before, &after, &Options::default());
        assert!(matches!(verdict, Verdict::Agreed), "{}", verdict.diagnostic().unwrap());
    }
}
