//! The counters by which code waits for memory, and for the ALUs.

use std::ops::{Index, IndexMut};

use super::{Family, Flags, InstDesc, Opcode, Role, names};

/// The names of the counters of all generations.
const NAMES: &[&str] = &["vmcnt", "lgkmcnt", "vscnt", "loadcnt", "storecnt", "dscnt", "kmcnt", "samplecnt", "bvhcnt"];

/// One generation's counter of the operations that a wave has issued and that are not yet complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Counter {
    /// The position of its name in [`NAMES`].
    name: u8,
    pub events: Events,
    /// The counter never exceeds this.
    pub max: u8,
}

impl Counter {
    /// No generation has more counters than there are kinds of event.
    pub const COUNT: usize = Events::all().bits().count_ones() as usize;

    /// For constants. A name that is not in [`NAMES`] fails the build.
    pub(super) const fn new(name: &str, events: Events, max: u8) -> Self {
        let mut position = 0;
        while !names::const_eq(NAMES[position], name) {
            position += 1;
        }
        Self { name: position as u8, events, max }
    }

    pub fn name(self) -> &'static str {
        NAMES[usize::from(self.name)]
    }

    /// Its place in a [`Wait`]. The counters of one generation have no event in common.
    const fn slot(self) -> usize {
        self.events.bits().trailing_zeros() as usize
    }

    /// A wait for the count that is in the lowest bits of `field`.
    pub(super) fn wait_in(self, field: i64) -> Wait {
        Wait::NONE.with(self, field as u8 & self.max)
    }

    /// The kinds of operation that complete in order with one of `events`. Scalar loads complete in any order.
    pub fn queue_of(self, events: Events) -> Events {
        let (own, vector) = (self.events & events, Events::VECTOR_LOAD | Events::VECTOR_STORE);
        if own.intersects(vector) { self.events & vector } else { own - Events::SCALAR_LOAD }
    }

    /// Whether it counts any of `events`.
    pub fn counts(self, events: Events) -> bool {
        self.events.intersects(events)
    }
}

/// The counters of one generation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counters {
    /// Each kind of event that the generation has is counted by exactly one of them.
    pub all: &'static [Counter],
    /// What an opcode waits for, given its immediate, if it is a wait on these counters.
    pub decode_wait: fn(Opcode, i64) -> Option<Wait>,
    /// The bits of `S_WAITCNT` that hold a count, and those among them that count exports.
    pub waitcnt_bits: i64,
    pub export_bits: i64,
    /// A flat access that may reach LDS completes in order on both of its counters.
    pub orders_flat_accesses: bool,
    /// Two vector loads into one register write it in the order of their issue.
    pub orders_register_writes: bool,
}

impl Counters {
    /// The counter of one kind of event.
    pub fn of(&self, event: Events) -> Counter {
        self.counting(event).next().expect("each kind of event has a counter")
    }

    /// The counters that count any of `events`.
    pub fn counting(&self, events: Events) -> impl Iterator<Item = Counter> + use<> {
        self.all.iter().copied().filter(move |counter| counter.counts(events))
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
        /// Only GFX12 counts these two apart from other vector loads.
        const IMAGE_SAMPLE = 1 << 5;
        const RAY_INTERSECTION = 1 << 6;

        /// The operations that can write a register.
        const WITH_RESULTS = Self::VECTOR_LOAD.bits() | Self::LDS.bits()
            | Self::SCALAR_LOAD.bits() | Self::MESSAGE.bits() | Self::IMAGE_SAMPLE.bits() | Self::RAY_INTERSECTION.bits();
    }
}

impl InstDesc {
    /// What the counters count this opcode as. A flat access is two events, since it may reach LDS.
    pub fn events(&self) -> Events {
        let is_load = self.result_count() > 0 || self.is(Flags::LOADS) && !self.is(Flags::ATOMIC);
        let vector = if is_load { Events::VECTOR_LOAD } else { Events::VECTOR_STORE };
        let name = self.opcode.name();
        match self.opcode.family() {
            Family::S_SENDMSG | Family::S_SENDMSGHALT | Family::S_SENDMSG_RTN_B32 | Family::S_SENDMSG_RTN_B64 => {
                Events::MESSAGE
            }
            Family::DS_NOP | Family::BUFFER_GL0_INV | Family::BUFFER_GL1_INV => Events::empty(),
            Family::BUFFER_INVL2 | Family::BUFFER_WBINVL1 | Family::BUFFER_WBINVL1_VOL => Events::empty(),
            Family::S_GET_BARRIER_STATE_IMM | Family::S_GET_BARRIER_STATE_M0 => Events::SCALAR_LOAD,
            Family::GLOBAL_INV | Family::BUFFER_INV => Events::VECTOR_LOAD,
            Family::GLOBAL_WB | Family::GLOBAL_WBINV | Family::BUFFER_WBL2 => Events::VECTOR_STORE,
            Family::IMAGE if name.ends_with("_gfx12") && name.contains("_BVH") => Events::RAY_INTERSECTION,
            Family::IMAGE if name.ends_with("_gfx12") && (self.has(Role::Ssamp) || name.contains("_MSAA")) => {
                Events::IMAGE_SAMPLE
            }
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
pub(crate) struct Wait([u8; Counter::COUNT]);

impl Wait {
    /// The count that stands for no wait at all on a counter.
    pub const ANY: u8 = u8::MAX;
    pub const NONE: Self = Self([Self::ANY; _]);

    /// With `count` for `counter`. A count that the counter cannot exceed is no wait.
    pub const fn with(mut self, counter: Counter, count: u8) -> Self {
        self.0[counter.slot()] = if count < counter.max { count } else { Self::ANY };
        self
    }

    /// The weakest wait that satisfies both.
    pub fn and(self, other: Self) -> Self {
        Self(std::array::from_fn(|id| self.0[id].min(other.0[id])))
    }
}

impl Index<Counter> for Wait {
    type Output = u8;
    fn index(&self, counter: Counter) -> &u8 {
        &self.0[counter.slot()]
    }
}

impl IndexMut<Counter> for Wait {
    fn index_mut(&mut self, counter: Counter) -> &mut u8 {
        &mut self.0[counter.slot()]
    }
}

/// A field of `S_WAITCNT_DEPCTR`, which waits for ALU results. The value is the field's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Dependency {
    ValuWritesVgpr = 0xf000,
    ValuWritesSgpr = 0x0e00,
    /// A memory instruction has yet to read its VGPRs.
    MemoryReadsVgpr = 0x001c,
    ValuWritesVcc = 0x0002,
    SaluWritesSgpr = 0x0001,
}

impl Dependency {
    pub const ALL: [Self; 5] =
        [Self::ValuWritesVgpr, Self::ValuWritesSgpr, Self::MemoryReadsVgpr, Self::ValuWritesVcc, Self::SaluWritesSgpr];

    pub fn name(self) -> &'static str {
        match self {
            Self::ValuWritesVgpr => "va_vdst",
            Self::ValuWritesSgpr => "va_sdst",
            Self::MemoryReadsVgpr => "vm_vsrc",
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
