//! Counts the instructions, registers and memory that a function uses.

use crate::codegen::frame;
use crate::codegen::launch_bounds::{LaunchBounds, OccupancyLimit};
use crate::codegen::regalloc::Allocation;
use crate::ir::{Function, InstRef};
use crate::target::{File, PhysReg};

/// What one function uses, not counting its callees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Resources {
    pub instructions: u32,
    pub code_bytes: u32,
    /// One more than the highest VGPR number in use.
    pub vgprs: u32,
    /// One more than the highest SGPR number in use. VCC is not counted.
    pub sgprs: u32,
    pub uses_vcc: bool,
    pub vgpr_spills: u32,
    pub sgpr_spills: u32,
    /// The stack size of each thread.
    pub scratch_bytes: u32,
    /// The static LDS of each workgroup.
    pub lds_bytes: u32,
    /// Whether it has a stack object whose size is known only at run time.
    pub has_dynamic_objects: bool,
}

impl Resources {
    pub(super) fn without_code(func: &Function, allocation: &Allocation, scratch_bytes: u32) -> Self {
        let (vgpr_spills, sgpr_spills) = (allocation.vgpr_spills, allocation.sgpr_spills);
        Self {
            vgpr_spills,
            sgpr_spills,
            scratch_bytes,
            lds_bytes: frame::static_lds_bytes(func),
            has_dynamic_objects: frame::has_dynamic_objects(func),
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, inst: InstRef, bytes: u32) {
        self.instructions += 1;
        self.code_bytes = self.code_bytes.saturating_add(bytes);
        inst.physical_regs().for_each(|(reg, _)| self.count(reg));
    }

    fn count(&mut self, reg: PhysReg) {
        // Test the register against both files. A branch on its own file would be unpredictable, and so slower.
        let needed = |file: File, next: PhysReg| {
            let (start, end) = (file.get(0).lane_range().start, reg.lane_range().end);
            if end <= next.lane_range().start { end.saturating_sub(start).div_ceil(2) as u32 } else { 0 }
        };
        self.vgprs = self.vgprs.max(needed(File::VGPR, File::AGPR.get(0)));
        self.sgprs = self.sgprs.max(needed(File::SGPR, PhysReg::VCC));
        self.uses_vcc |= reg.overlaps(PhysReg::VCC);
    }

    /// How many waves of `func` fit on one SIMD.
    pub fn occupancy(&self, func: &Function) -> u32 {
        LaunchBounds::of(func).occupancy(self.vgprs)
    }

    pub fn occupancy_limit(&self, func: &Function) -> Option<OccupancyLimit> {
        LaunchBounds::of(func).occupancy_limit(self.vgprs)
    }

    pub(super) fn widen_registers(&mut self, other: &Self) {
        self.vgprs = self.vgprs.max(other.vgprs);
        self.sgprs = self.sgprs.max(other.sgprs);
        self.uses_vcc |= other.uses_vcc;
    }
}

/// A function's registers and scratch, with those of all that it calls.
#[derive(Clone, Copy, Debug)]
pub(super) struct Total {
    pub resources: Resources,
    /// The scratch of the function alone.
    pub frame_bytes: u32,
    /// Recursion, an unknown callee or a stack object of variable size may take more scratch than that.
    pub has_dynamic_stack: bool,
}

impl Total {
    pub fn uses_scratch(&self) -> bool {
        self.resources.scratch_bytes > 0 || self.has_dynamic_stack
    }
}
