//! Builds waterfall loops, which run an instruction once for each value of a divergent operand that must be an SGPR.
//!
//! ```text
//! before:  %saved = S_MOV_B32 $exec_lo
//! pick:    %first = V_READFIRSTLANE_B32 %value
//!          %same = V_CMP_EQ_U32_e64 %first, %value
//!          %left = S_AND_SAVEEXEC_B32 %same
//! body:    INSTRUCTION %first
//!          $exec_lo = S_XOR_B32_term $exec_lo, %left
//!          SI_WATERFALL_LOOP %pick
//! after:   $exec_lo = S_MOV_B32 %saved
//! ```

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::plan::class_of;
use crate::ir::{Block, Emitter, Function, Inst, InstRef, LiveIn, NewInst, Operand, RegFlags, RegOperand, VReg};
use crate::source::{Diagnostic, Kind};
use crate::target::{Bank, Flags, PhysReg, SubReg, class, op};

pub(super) struct Waterfall {
    pub inst: Inst,
    /// The positions of the operands that are still VGPRs.
    pub operands: Vec<usize>,
    /// The VGPR that collects a scalar result. Each iteration overwrites that result, so it copies it here for its own
    /// threads.
    pub copy_result_to: Option<RegOperand>,
}

/// The physical registers that are live, by dword.
type Live = BTreeSet<PhysReg>;

pub(super) fn wrap(func: &mut Function, waterfalls: &[Waterfall]) -> Result<(), Diagnostic> {
    if waterfalls.is_empty() {
        return Ok(());
    }
    let by_inst: FxHashMap<_, _> = waterfalls.iter().map(|waterfall| (waterfall.inst, waterfall)).collect();
    let mut layout = Vec::with_capacity(func.layout.len() + 3 * waterfalls.len());
    for block in std::mem::take(&mut func.layout) {
        // Split from the end of the block, so that earlier positions stay valid and liveness needs only one backward
        // sweep.
        let mut live = Live::new();
        live.extend(
            func.successors(block)
                .flat_map(|next| &func.blocks[next].live_ins)
                .flat_map(|live_in| live_in.reg.dwords()),
        );
        let mut added = Vec::new();
        let mut position = func.blocks[block].insts.len();
        while position > 0 {
            position -= 1;
            let Some(waterfall) = by_inst.get(&func.blocks[block].insts[position]) else { continue };
            let repeated = repeated_range(func, block, position)?;
            position = repeated.start;
            added.extend(split(func, block, repeated, waterfall, &mut live).into_iter().rev());
        }
        layout.push(block);
        layout.extend(added.into_iter().rev());
    }
    func.layout = layout;
    Ok(())
}

/// The instructions that the loop repeats. For a call, they run from the setup of its arguments to the copies of its
/// results. Otherwise it is only the instruction at `position`.
fn repeated_range(func: &Function, block: Block, position: usize) -> Result<Range<usize>, Diagnostic> {
    let insts = || func.block_insts(block).enumerate();
    let inst = func.inst(func.blocks[block].insts[position]);
    if !inst.is(Flags::CALL) {
        return Ok(position..position + 1);
    }
    let start = insts().take(position).rfind(|(_, inst)| inst.opcode() == op::ADJCALLSTACKUP);
    let end = insts().skip(position).find(|(_, inst)| inst.opcode() == op::ADJCALLSTACKDOWN);
    let (Some((start, _)), Some((end, _))) = (start, end) else {
        return Err(inst.diagnostic(
            Kind::Unsupported,
            "this call's target can differ between threads, and no ADJCALLSTACK pair marks its arguments",
        ));
    };
    let takes_result = |next: InstRef| {
        next.opcode() == op::COPY
            && next.reads().any(|read| read.physical_reg().is_some_and(|reg| inst.writes_phys(reg)))
    };
    Ok(start..end + 1 + insts().skip(end + 1).take_while(|&(_, next)| takes_result(next)).count())
}

fn step_back(func: &Function, insts: &[Inst], live: &mut Live) {
    for inst in insts.iter().rev().map(|&inst| func.inst(inst)) {
        for dword in
            inst.defs().filter_map(RegOperand::physical_reg).filter(|reg| reg.lanes() > 1).flat_map(PhysReg::dwords)
        {
            live.remove(&dword);
        }
        live.extend(inst.reads().filter_map(RegOperand::physical_reg).flat_map(PhysReg::dwords));
    }
}

fn live_ins(func: &Function, live: &Live) -> Vec<LiveIn> {
    let is_tracked =
        |reg: &&PhysReg| reg.place().is_some() || func.target.wave.vcc().contains(**reg) || **reg == PhysReg::M0;
    live.iter().filter(is_tracked).map(|&reg| reg.into()).collect()
}

/// Splits `block`, and builds the loop around `repeated`. Returns the three new blocks. `live` holds the registers that
/// are live at the end of `block`, and is updated for its new end.
fn split(
    func: &mut Function,
    block: Block,
    repeated: Range<usize>,
    waterfall: &Waterfall,
    live: &mut Live,
) -> [Block; 3] {
    let isa = func.isa();
    let wave = func.target.wave;
    let [pick, body, after] = [(); 3].map(|()| func.new_block());
    let rest = func.blocks[block].insts.split_off(repeated.end);
    let mut inside = func.blocks[block].insts.split_off(repeated.start);
    // A call's target may be computed among its arguments. That is done once, before the loop.
    let is_call = inside.len() > 1;
    let call_at = inside.iter().position(|&inst| inst == waterfall.inst).unwrap_or(0);
    let can_hoist = |inst: InstRef| {
        inst.defs().count() > 0
            && !inst.is(Flags::STORES | Flags::SIDE_EFFECTS)
            && inst.defs().all(|def| def.virtual_reg().is_some() || def.overlaps(PhysReg::SCC))
            && inst.opcode() != op::ADJCALLSTACKUP
    };
    let hoisted: Vec<_> = inside.extract_if(..call_at, |&mut inst| is_call && can_hoist(func.inst(inst))).collect();

    func.blocks[after].successors =
        std::mem::replace(&mut func.blocks[block].successors, [pick.into()].into_iter().collect());
    for next in func.successors(after).collect::<Vec<_>>() {
        func.rename_predecessor(next, block, after);
    }
    func.blocks[pick].successors.push(body.into());
    func.blocks[body].successors.extend([pick.into(), after.into()]);

    step_back(func, &rest, live);
    let keeps_scc = live.contains(&PhysReg::SCC);
    func.blocks[after].live_ins = live_ins(func, live);
    step_back(func, &inside, live);
    for around in [pick, body] {
        func.blocks[around].live_ins = live_ins(func, live);
    }

    let mut out = Emitter::new(func);
    out.origin = out.func.inst(waterfall.inst).text().origin;
    out.insts = std::mem::take(&mut out.func.blocks[block].insts);
    out.insts.extend(hoisted);
    let saved_scc =
        keeps_scc.then(|| out.define(class::SREG_32, NewInst::alu(isa, op::S_CSELECT_B32, [1.into(), 0.into()])));
    let move_mask = wave.pick(op::S_MOV_B32, op::S_MOV_B64);
    let saved_exec = out.define(wave.mask_class(), NewInst::alu(isa, move_mask, [wave.exec().into()]));
    out.finish(block);

    let same = pick_first_values(&mut out, waterfall);
    let narrow = NewInst::alu(isa, wave.pick(op::S_AND_SAVEEXEC_B32, op::S_AND_SAVEEXEC_B64), [same.into()]);
    let left = out.define(wave.mask_class(), narrow.clobbering(PhysReg::SCC));
    out.finish(pick);

    for inst in inside {
        out.func
            .operands_mut(inst)
            .iter_mut()
            .filter_map(Operand::reg_mut)
            .for_each(|operand| operand.flags.remove(RegFlags::KILLED));
        out.keep(inst);
    }
    if let (Some(vector), Some(scalar)) = (waterfall.copy_result_to, out.func.inst(waterfall.inst).result()) {
        out.emit(NewInst::copy(vector, scalar).implicit(PhysReg::EXEC));
    }
    let retire =
        NewInst::alu(isa, wave.pick(op::S_XOR_B32_term, op::S_XOR_B64_term), [wave.exec().into(), left.into()]);
    out.emit(retire.defining(wave.exec()).clobbering(PhysReg::SCC));
    out.emit(NewInst::listing(isa, op::SI_WATERFALL_LOOP, [pick.into()]));
    out.finish(body);

    out.emit(NewInst::alu(isa, move_mask, [saved_exec.into()]).defining(wave.exec()));
    if let Some(saved) = saved_scc {
        out.emit(NewInst::alu(isa, op::S_CMP_LG_U32, [saved.into(), 0.into()]));
    }
    out.insts.extend(rest);
    out.finish(after);
    [pick, body, after]
}

/// Makes the instruction read the first active thread's operands. Returns a mask of the threads that have the same
/// values.
fn pick_first_values(out: &mut Emitter, waterfall: &Waterfall) -> VReg {
    let isa = out.isa();
    let wave = out.func.target.wave;
    let mut all_same = None;
    for &index in &waterfall.operands {
        let inst = out.func.inst(waterfall.inst);
        let (Some(value), Some(class)) =
            (inst.operands()[index].reg(), inst.spec(index).and_then(|spec| spec.class(wave)))
        else {
            continue;
        };
        let dwords = class.lanes() / 2;
        let mut firsts = Vec::new();
        for slot in (0..dwords).map(SubReg::dword) {
            let dword = value.as_use().part(slot).filter(|_| dwords > 1).unwrap_or(value.as_use());
            let first =
                out.define(class::SREG_32_XM0_XEXEC, NewInst::alu(isa, op::V_READFIRSTLANE_B32, [dword.into()]));
            let same =
                out.define(wave.mask_class(), NewInst::alu(isa, op::V_CMP_EQ_U32_e64, [first.into(), dword.into()]));
            all_same = Some(all_same.map_or(same, |so_far: VReg| {
                let both = NewInst::alu(isa, wave.pick(op::S_AND_B32, op::S_AND_B64), [so_far.into(), same.into()]);
                out.define(wave.mask_class(), both.clobbering(PhysReg::SCC))
            }));
            firsts.push((RegOperand::from(first), slot));
        }
        let mut scalar = firsts[0].0;
        if dwords > 1 {
            scalar = out.func.new_vreg(class_of(Bank::Sgpr, class.lanes()).common(class).unwrap_or(class)).into();
            out.emit(NewInst::reg_sequence(scalar, firsts));
        }
        out.func.operands_mut(waterfall.inst)[index] = scalar.into();
    }
    all_same.expect("a waterfall has an operand")
}
