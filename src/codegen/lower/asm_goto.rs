//! Lowers `asm goto` to plain inline assembly, with one more result that says which label it has jumped to.
//!
//! Ordinary branches then leave the block, so no later step meets an edge that starts in the middle of one, where it
//! could put no copy, spill or wait.
//!
//! ```text
//!                                                 INLINEASM "s_cbranch_vccz 1f;  s_mov_b32 $1, 0;  s_branch 2f
//! INLINEASM_BR "s_cbranch_vccz $0", %bb.2    =>              1: s_mov_b32 $1, 1;  2:", def %taken
//!                                                 S_CMP_EQ_U32 %taken, 1
//!                                                 S_CBRANCH_SCC1 %bb.2
//! ```

use crate::analysis::is_live_out;
use crate::codegen::assembly::split_escape;
use crate::codegen::blocks;
use crate::ir::{Block, Function, Inst, InstRef, NewInst, Operand, RegFlags, RegOperand, SymbolKind, Text, VReg};
use crate::source::{Diagnostic, Kind};
use crate::target::{AsmGroup, Dependency, PhysReg, Wave, class, op};

/// The local labels that the added text defines are numbered from here, far above those that people write.
const FIRST_LABEL: usize = 7_000_000;

pub(crate) fn run(func: &mut Function) -> Result<(), Diagnostic> {
    let (old_layout, mut layout) = (func.layout.clone(), Vec::new());
    for (position, &block) in old_layout.iter().enumerate() {
        let Some(goto) = func.block_insts(block).find(|inst| inst.opcode() == op::INLINEASM_BR) else {
            layout.push(block);
            continue;
        };
        let (goto, default) = (goto.id, func.terminators(block).find_map(InstRef::branch_target));
        let targets = other_targets(func.inst(goto), default.or(old_layout.get(position + 1).copied()));
        let taken = report_label(func, block, goto, &targets)
            .ok_or_else(|| func.inst(goto).diagnostic(Kind::Unsupported, "this `asm goto` is not as llc selects it"))?;
        layout.extend(branch_on(func, block, taken, &targets));
    }
    func.layout = layout;
    Ok(())
}

/// The distinct labels of `goto`, except for the block to which it goes anyway.
fn other_targets(goto: InstRef, default: Option<Block>) -> Vec<Block> {
    let mut targets = Vec::from_iter(goto.operands().iter().filter_map(|operand| operand.block()));
    targets.retain(|&target| Some(target) != default);
    targets.sort_unstable();
    targets.dedup();
    targets
}

/// Turns `goto` into plain inline assembly. Its new result is N if it has jumped to the Nth of `targets`, and otherwise 0.
fn report_label(func: &mut Function, block: Block, goto: Inst, targets: &[Block]) -> Option<VReg> {
    const ONE_RESULT: i64 = 2 | 1 << AsmGroup::COUNT_SHIFT;
    let inst = func.inst(goto);
    // The tests of the result clobber SCC.
    let needs_scc =
        is_live_out(func, block, PhysReg::SCC) || func.terminators(block).any(|it| it.reads_phys(PhysReg::SCC));
    if needs_scc || !targets.iter().all(|&target| func.successors(block).any(|to| to == target)) {
        return None;
    }
    let Operand::Symbol(template) = *inst.operands().first()? else { return None };
    let SymbolKind::Global { name, .. } = func.symbol(template).kind else { return None };
    let groups = Vec::from_iter(inst.asm_groups());
    let label_of = |group: usize| {
        let target = inst.operands().get(groups.get(group)?.0 + 1)?.block()?;
        Some(FIRST_LABEL + targets.binary_search(&target).map_or(0, |index| index + 1))
    };
    let template = with_labels(func.text(name), label_of) + &ending(groups.len(), targets.len(), func.target.wave);
    let groups_end = groups.last().map_or(2, |&(word, group)| word + 1 + group.operand_count());
    let mut new = NewInst { desc: func.isa().desc(op::INLINEASM), ..inst.to_new() };
    if groups_end > new.operands.len() {
        return None;
    }
    let (text, taken) = (func.add_text(&format!("&\"{template}\"")), func.new_vreg(class::SREG_32_XM0_XEXEC));
    let name = Text { start: text.start + 2, end: text.end - 1 };
    new.operands[0] = func.add_symbol(SymbolKind::Global { name, offset: 0, target_flags: Text::default() }, text);
    new.operands.iter_mut().filter(|operand| operand.block().is_some()).for_each(|label| *label = Operand::Imm(0));
    let result = [Operand::Imm(ONE_RESULT), RegOperand::from(taken).with(RegFlags::DEF).into()];
    new.operands.insert_from_slice(groups_end, &result);
    func.replace_inst(goto, &new);
    Some(taken)
}

/// `template`, with a forward reference to a local label in place of each `$N` or `${N:l}` for which `label_of` has one.
fn with_labels(mut template: &str, label_of: impl Fn(usize) -> Option<usize>) -> String {
    let mut out = String::new();
    while let Some((text, after)) = template.split_once('$') {
        let escape;
        (escape, template) = split_escape(after);
        let group = escape.trim_start_matches('{').split([':', '}']).next().and_then(|number| number.parse().ok());
        out += text;
        out += &group.and_then(&label_of).map_or_else(|| format!("${escape}"), |label| format!("{label}f"));
    }
    out + template
}

/// The text that defines the labels, and sets operand number `result` at each. Its line breaks are as MIR spells them.
fn ending(result: usize, targets: usize, wave: Wave) -> String {
    let (end, mut lines) = (FIRST_LABEL + targets + 1, Vec::new());
    for number in 0..=targets {
        lines.push(format!("{}: s_mov_b32 ${result}, {number}", FIRST_LABEL + number));
        lines.extend((number < targets).then(|| format!("s_branch {end}f")));
    }
    lines.push(format!("{end}:"));
    // The hazard recognizer does not see these moves, which may overwrite an SGPR that has served as a thread mask.
    lines.extend((wave == Wave::W64).then(|| format!("s_waitcnt_depctr {:#x}", Dependency::SaluWritesSgpr.encode())));
    lines.iter().flat_map(|line| ["\\0A\\09", line]).collect()
}

/// Makes `block` test `taken` for each of `targets` before it runs its own terminators. Returns the blocks that it becomes.
fn branch_on(func: &mut Function, block: Block, taken: VReg, targets: &[Block]) -> Vec<Block> {
    let (isa, successors) = (func.isa(), Vec::from_iter(func.successors(block)));
    let live_out = Vec::from_iter(successors.iter().flat_map(|&next| func.blocks[next].live_ins.clone()));
    func.blocks[block].successors.retain(|edge| targets.binary_search(&edge.to).is_err());
    let pieces = blocks::split(func, block, &vec![func.terminators_start(block); targets.len()]);
    for (number, (&piece, &target)) in (1_i64..).zip(pieces.iter().zip(targets)) {
        let test = NewInst::alu(isa, op::S_CMP_EQ_U32, [taken.into(), number.into()]);
        blocks::append(func, piece, [test, NewInst::listing(isa, op::S_CBRANCH_SCC1, [target.into()])]);
        func.blocks[piece].successors.push(target.into());
    }
    pieces[1..].iter().for_each(|&piece| func.blocks[piece].live_ins.clone_from(&live_out));
    for next in successors {
        func.rename_predecessor(next, block, pieces[targets.binary_search(&next).unwrap_or(targets.len())]);
    }
    pieces
}
