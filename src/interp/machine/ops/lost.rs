//! Finds the lanes that an instruction leaves undefined, because they are dead or clobbered.
//!
//! ```text
//! dead %1 = S_MOV_B32 7                                   %1
//! undef %2.sub0 = COPY %0                                 %2.sub1
//! %3 = S_ADD_U64_PSEUDO %2, 1, implicit-def $scc          SCC, which the expansion uses for its carry
//! ```

use smallvec::SmallVec;

use super::transfer::is_empty_asm;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::Place;
use crate::ir::{InstRef, Reg, RegFlags, RegOperand};
use crate::target::calls::RETURN_ADDRESS;
use crate::target::{Flags, PhysReg, op};

/// One place for each lane.
pub(in crate::interp::machine) type LostLanes = SmallVec<[Place; 4]>;

/// The lanes that are undefined after `inst`. `gets_value` says whether the operation computes a given lane of an
/// implicit def.
pub(in crate::interp::machine) fn lost_lanes(
    operands: &Operands,
    inst: InstRef,
    gets_value: impl Fn(Place) -> bool,
) -> LostLanes {
    // A `BUNDLE` only repeats the operands of its contents. A call's defs are written later, by the callee. Selection
    // marks the result of `SI_INIT_M0` dead whether it is or not.
    if matches!(inst.opcode(), op::BUNDLE | op::SI_INIT_M0) || inst.is(Flags::CALL | Flags::RETURN) {
        return LostLanes::new();
    }
    let mut lost: LostLanes = flagged(operands, inst).collect();
    for lane in clobbered(operands, inst).flat_map(Place::each_lane) {
        if !lost.contains(&lane) && !gets_value(lane) {
            lost.push(lane);
        }
    }
    lost
}

/// LLVM may mark a def of one of these registers `dead` although something reads it without listing it.
fn is_state(def: &RegOperand) -> bool {
    [PhysReg::EXEC, PhysReg::MODE, RETURN_ADDRESS].into_iter().any(|reg| def.overlaps(reg))
}

/// The lanes that `dead` and `undef` flags on the defs make undefined.
fn flagged(operands: &Operands, inst: InstRef) -> impl Iterator<Item = Place> {
    let discarded = inst.defs().filter_map(move |def| match def.reg {
        Reg::Virtual(vreg) if def.is(RegFlags::UNDEF) && !def.sub.is_whole() => Some(operands.vregs[vreg]),
        _ => (def.is(RegFlags::DEAD) && !is_state(&def)).then(|| operands.place(inst, def)),
    });
    let live = move || inst.defs().filter(|def| !def.is(RegFlags::DEAD)).map(move |def| operands.place(inst, def));
    discarded.flat_map(Place::each_lane).filter(move |&lane| live().all(|place| !place.overlaps(lane)))
}

/// The opcode's own implicit defs of SCC, VCC and M0, and the clobbers of empty inline assembly. Any other implicit def
/// only keeps a super-register live.
fn clobbered(operands: &Operands, inst: InstRef) -> impl Iterator<Item = Place> {
    let own = inst.desc().implicit_defs().iter().filter_map(move |&reg| match reg {
        PhysReg::SCC => Some(operands.scc_result(inst)),
        PhysReg::VCC => Some(operands.vcc()),
        PhysReg::M0 => Some(Place::physical(reg)),
        _ => None,
    });
    let is_claimed = move |def: &RegOperand| {
        def.is(RegFlags::IMPLICIT) && !is_state(def) && def.physical_reg().is_some_and(|reg| !inst.reads_phys(reg))
    };
    let claimed = is_empty_asm(inst).then(|| inst.defs().filter(is_claimed)).into_iter().flatten();
    own.chain(claimed.map(move |def| operands.place(inst, def)))
}
