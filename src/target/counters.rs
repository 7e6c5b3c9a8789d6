//! The counters by which GFX11 code waits for memory, and for the ALUs.

use std::ops::{Index, IndexMut};

use super::{Family, Flags, InstDesc, Opcode};

/// Counts the operations that a wave has issued and that are not yet complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Counter {
    /// Vector loads, and atomics that return a value.
    Vm,
    /// LDS accesses, scalar loads and messages.
    Lgkm,
    /// Vector stores.
    Vs,
}

impl Counter {
    pub const ALL: [Self; 3] = [Self::Vm, Self::Lgkm, Self::Vs];

    pub fn name(self) -> &'static str {
        ["vmcnt", "lgkmcnt", "vscnt"][self as usize]
    }

    pub fn events(self) -> Events {
        match self {
            Self::Vm => Events::VECTOR_LOAD,
            Self::Lgkm => Events::LDS | Events::SCALAR_LOAD | Events::MESSAGE,
            Self::Vs => Events::VECTOR_STORE,
        }
    }
}

bitflags::bitflags! {
    /// Kinds of counted operation. Those of one kind complete in order, except for scalar loads.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct Events: u8 {
        const VECTOR_LOAD = 1 << 0;
        const VECTOR_STORE = 1 << 1;
        const LDS = 1 << 2;
        const SCALAR_LOAD = 1 << 3;
        const MESSAGE = 1 << 4;
    }
}

impl InstDesc {
    /// What the counters count this opcode as. A flat access is two events, since it may reach LDS.
    pub fn events(&self) -> Events {
        let vector = if self.result_count() > 0 { Events::VECTOR_LOAD } else { Events::VECTOR_STORE };
        match self.opcode.family() {
            Family::S_SENDMSG | Family::S_SENDMSGHALT | Family::S_SENDMSG_RTN_B32 | Family::S_SENDMSG_RTN_B64 => {
                Events::MESSAGE
            }
            Family::DS_NOP | Family::BUFFER_GL0_INV | Family::BUFFER_GL1_INV => Events::empty(),
            _ if self.is(Flags::SMEM) => Events::SCALAR_LOAD,
            _ if self.is(Flags::DS) => Events::LDS,
            _ if self.is(Flags::FLAT) && !self.is(Flags::GLOBAL | Flags::SCRATCH) => vector | Events::LDS,
            _ if self.is(Flags::VMEM) => vector,
            _ => Events::empty(),
        }
    }
}

/// For each counter, how many operations may still be outstanding afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Wait([u8; 3]);

impl Wait {
    /// No counter exceeds this, so waiting for it does nothing.
    pub const ANY: u8 = 63;
    pub const NONE: Self = Self([Self::ANY; 3]);
    /// What the calling convention drains on entry and return: all but the stores.
    pub const RESULTS: Self = Self([0, 0, Self::ANY]);
    pub const ALL: Self = Self([0; 3]);

    /// What `opcode` waits for with `immediate` as its count, if it is a wait on these counters.
    pub fn decode(opcode: Opcode, immediate: i64) -> Option<Self> {
        let field = |shift: u32| (immediate >> shift) as u8 & Self::ANY;
        Some(Self(match opcode.family() {
            Family::S_WAITCNT => [field(10), field(4), Self::ANY],
            Family::S_WAITCNT_VMCNT => [field(0), Self::ANY, Self::ANY],
            Family::S_WAITCNT_LGKMCNT => [Self::ANY, field(0), Self::ANY],
            Family::S_WAITCNT_VSCNT => [Self::ANY, Self::ANY, field(0)],
            _ => return None,
        }))
    }

    /// The immediate of `S_WAITCNT`, which has no field for stores. It lets exports go on.
    pub fn encode(self) -> i64 {
        i64::from(self[Counter::Vm]) << 10 | i64::from(self[Counter::Lgkm]) << 4 | 7
    }

    /// The weakest wait that satisfies both.
    pub fn and(self, other: Self) -> Self {
        Self(Counter::ALL.map(|counter| self[counter].min(other[counter])))
    }
}

impl Index<Counter> for Wait {
    type Output = u8;
    fn index(&self, counter: Counter) -> &u8 {
        &self.0[counter as usize]
    }
}

impl IndexMut<Counter> for Wait {
    fn index_mut(&mut self, counter: Counter) -> &mut u8 {
        &mut self.0[counter as usize]
    }
}

/// A field of `S_WAITCNT_DEPCTR`, which waits for ALU results. The value is the field's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Dependency {
    ValuWritesVgpr = 0xf000,
    ValuWritesSgpr = 0x0e00,
    ValuWritesVcc = 0x0002,
    SaluWritesSgpr = 0x0001,
}

impl Dependency {
    pub const ALL: [Self; 4] = [Self::ValuWritesVgpr, Self::ValuWritesSgpr, Self::ValuWritesVcc, Self::SaluWritesSgpr];

    pub fn name(self) -> &'static str {
        match self {
            Self::ValuWritesVgpr => "va_vdst",
            Self::ValuWritesSgpr => "va_sdst",
            Self::ValuWritesVcc => "va_vcc",
            Self::SaluWritesSgpr => "sa_sdst",
        }
    }

    /// The immediate that waits for all such writes, and for nothing else.
    pub fn encode(self) -> i64 {
        const NO_WAIT: i64 = 0xff9f;
        NO_WAIT & !(self as i64)
    }

    pub fn is_drained_by(self, immediate: i64) -> bool {
        immediate & self as i64 == 0
    }
}
