//! Reads a kernel's workgroup size, and derives the work-item ids that its threads start with.
//!
//! The hardware numbers work-items with x varying fastest, and fills each wave in that order.

use crate::ir::{Convention, Function, PreloadedValue};
use crate::llvm_ir::IrModule;
use crate::target::Features;

/// Each id has this many bits of the register, with x lowest.
pub(crate) const ID_BITS: u32 = 10;
const MAX_WORK_ITEMS: u32 = 1024;

pub(crate) struct WorkItems {
    /// `!reqd_work_group_size`.
    shape: Option<[u32; 3]>,
    /// The most work-items that a workgroup can have.
    limit: u32,
    /// How many of the three ids the register holds.
    dimensions: usize,
    /// The grid may end in smaller workgroups, whose rows are shorter.
    may_be_partial: bool,
}

impl WorkItems {
    pub fn of(func: &Function) -> Self {
        let limit =
            func.attribute("amdgpu-flat-work-group-size").and_then(|sizes| sizes.split_once(',')?.1.parse().ok());
        let last = PreloadedValue::WORK_ITEM_IDS.iter().rposition(|&id| func.info.argument(id).is_some());
        let is_packed = func.target.chip.has(Features::PACKED_TID);
        Self {
            shape: required_shape(func),
            limit: limit.unwrap_or(MAX_WORK_ITEMS).clamp(1, MAX_WORK_ITEMS),
            dimensions: last.map_or(0, |last| if is_packed { last + 1 } else { 1 }),
            may_be_partial: func.attribute("uniform-work-group-size") == Some("false"),
        }
    }

    pub fn greatest_id(&self, dimension: usize) -> u32 {
        if dimension < self.dimensions { self.shape.map_or(self.limit, |shape| shape[dimension]) - 1 } else { 0 }
    }

    /// The packed ids of all threads of a workgroup, in order. `None` unless the kernel's attributes determine them.
    pub fn packed_ids(&self) -> Option<Vec<u32>> {
        let [x, y, z] = self.shape.filter(|&[_, y, z]| y * z == 1 || !self.may_be_partial)?;
        let pack = |ids: [u32; 3]| ids[..self.dimensions].iter().rfold(0, |packed, id| packed << ID_BITS | id);
        Some((0..x * y * z).map(|flat| pack([flat % x, flat / x % y, flat / (x * y)])).collect())
    }
}

fn required_shape(func: &Function) -> Option<[u32; 3]> {
    let shape = IrModule::of(func).required_shape(func).filter(|_| func.convention() == Convention::Kernel)?;
    let total = shape.into_iter().try_fold(1, u32::checked_mul)?;
    (1..=MAX_WORK_ITEMS).contains(&total).then_some(shape)
}
