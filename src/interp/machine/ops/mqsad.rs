//! `V_MQSAD_U32_U8`, the one ALU instruction with a result of four dwords. Each is a `V_MSAD_U8`.

use crate::interp::ThreadMask;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::threads::Column;
use crate::ir::InstRef;
use crate::semantics::evaluate;
use crate::target::{Family, Role, op};

pub(in crate::interp::machine) struct Mqsad {
    /// Eight bytes, over which a window of four slides.
    window: Source,
    reference: Source,
    sums: Source,
    result: Place,
    clamp: bool,
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Mqsad> {
    if inst.opcode().family() != Family::V_MQSAD_U32_U8 {
        return None;
    }
    Some(Mqsad {
        window: operands.source_of(inst, Role::Src0)?,
        reference: operands.source_of(inst, Role::Src1)?,
        sums: operands.source_of(inst, Role::Src2)?,
        result: operands.place_at(inst, 0)?,
        clamp: inst.field(Role::Clamp) != 0,
    })
}

impl Mqsad {
    pub(super) fn execute(&self, wave: &mut Wavefront, active: ThreadMask) {
        let columns = [0, 1, 2, 3].map(|dword| {
            Column::of(active, false, |thread| {
                let [window, reference, sum] = [self.window, self.reference, self.sums.slice(2 * dword, 2)]
                    .map(|source| wave.read(source, thread));
                let sources = [window >> (8 * dword), reference, sum];
                evaluate(op::V_MSAD_U8_e64, sources, self.clamp, wave.rules).unwrap_or_default()
            })
        });
        for (column, dword) in columns.iter().zip(0..) {
            wave.write(self.result.slice(2 * dword, 2), active, column);
        }
    }
}
