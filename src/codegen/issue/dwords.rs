//! A table with an entry for each 32-bit register.

use crate::target::{File, PhysReg};

const DWORDS: usize = File::VGPR.get(256).lane_range().start / 2;

pub(super) struct DwordTable<T>([T; DWORDS]);

impl<T: Copy + Default> DwordTable<T> {
    pub fn new() -> Self {
        Self([T::default(); DWORDS])
    }

    /// The entries of the dwords that hold `reg`.
    pub fn of(&mut self, reg: PhysReg) -> &mut [T] {
        let lanes = reg.lane_range();
        self.0.get_mut(lanes.start / 2..lanes.end.div_ceil(2)).unwrap_or_default()
    }
}
