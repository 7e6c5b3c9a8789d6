//! Handles temporal divergence: scalar values that are used after a divergent loop.
//!
//! An SGPR keeps only the value from the wave's last iteration, but a thread that left earlier needs the value from its
//! own last iteration. A copy to a VGPR inside the loop keeps that value for each thread.

use std::convert::Infallible;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{DefUse, Site, Uniformity};
use crate::ir::{Function, Inst, NewInst, Operand, Reg, RegFlags, VReg};
use crate::target::{Flags, PhysReg, RegClass};

/// The uses that read scalar data from after the divergent loop that computed it.
pub(super) fn find(func: &Function, def_use: &DefUse, uniformity: &Uniformity) -> Vec<(VReg, Site)> {
    if !uniformity.flow.has_divergent_loops() {
        return Vec::new();
    }
    let stays_scalar = |&vreg: &VReg| {
        func.class(vreg).is_sgpr()
            && !uniformity.is_divergent(vreg)
            && !uniformity.masks.is_mask(vreg)
            && def_use.defining_inst(func, vreg).is_some_and(|def| !def.is(Flags::TERMINATOR))
    };
    let uses =
        func.vregs.ids().filter(stays_scalar).flat_map(|vreg| def_use.uses[vreg].iter().map(move |&site| (vreg, site)));
    uses.filter(|&(_, site)| uniformity.leaves_divergent_loop(func, def_use, site)).collect()
}

/// Copies each such SGPR to a VGPR right after its definition, and makes the `uses` read the VGPR.
pub(super) fn copy_out(func: &mut Function, def_use: &DefUse, uses: &[(VReg, Site)]) {
    let mut copies = FxHashMap::<Inst, SmallVec<[(VReg, VReg); 1]>>::default();
    for same_value in uses.chunk_by(|a, b| a.0 == b.0) {
        let scalar = same_value[0].0;
        let vector = func.new_vreg(RegClass::vgpr(func.class(scalar).lanes()).expect("each width has a VGPR class"));
        for (_, site) in same_value {
            if let Operand::Reg(operand) = &mut func.operands_mut(site.inst)[site.index()] {
                operand.reg = Reg::Virtual(vector);
                operand.flags.remove(RegFlags::KILLED);
            }
        }
        copies.entry(def_use.defs[scalar][0].inst).or_default().push((vector, scalar));
    }

    let mut due = Vec::new();
    let Ok(()) = func.rewrite(|out, block, inst| {
        out.keep(inst);
        due.extend(copies.remove(&inst).into_iter().flatten());
        let (_, position) = def_use.place(inst);
        let next = out.func.blocks[block].insts.get(position as usize + 1);
        if !next.map(|&next| out.func.inst(next)).is_some_and(|next| next.is_phi() || next.is_bundled()) {
            for (vector, scalar) in due.drain(..) {
                // Reading EXEC keeps later passes from looking through the copy, or sinking it out of the loop.
                out.emit(NewInst::copy(vector, scalar).implicit(PhysReg::EXEC));
            }
        }
        Ok::<_, Infallible>(())
    });
}
