//! The input of one run: launch size, arguments, registers and memory.

use super::{Address, Space};
use crate::semantics::{BitVector, Word, low_bits};
use crate::target::{File, PhysReg};

pub(crate) const MAX_WORKGROUP_THREADS: u32 = 1024;
/// The end of the lanes of the VGPRs that a supported chip can name.
pub(super) const ADDRESSABLE_VGPRS_END: usize = File::VGPR.get(255).lane_range().end;
/// That of gfx950. The other chips have 64 KiB.
const MAX_LDS_BYTES: u32 = 160 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct State {
    /// The workgroup's size in x, y and z.
    pub threads: [u32; 3],
    /// The workgroup's place in the grid.
    pub workgroup: [u32; 3],
    /// How many workgroups the grid has along each axis. By default it ends with this one.
    pub grid: Option<[u32; 3]>,
    /// The bytes of LDS that the launch adds to those that the kernel declares.
    pub dynamic_lds: u32,
    /// The waves take their turns from the last to the first.
    pub last_wave_first: bool,
    /// A kernel's explicit arguments.
    pub kernarg: Bytes,
    pub registers: Vec<RegisterValue>,
    pub memory: Vec<Region>,
}

/// `None` is an undefined byte.
pub(crate) type Bytes = Vec<Option<u8>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RegisterValue {
    pub reg: PhysReg,
    /// One for all threads, or one for each.
    pub values: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    pub start: Address,
    pub bytes: Bytes,
}

impl Region {
    /// The last byte, or the start of an empty region.
    pub fn last(&self) -> Address {
        self.start.plus(self.bytes.len().saturating_sub(1) as u64)
    }
}

impl RegisterValue {
    /// Negative values stand for their two's complement.
    pub fn new(name: &str, values: &[i128]) -> Result<Self, String> {
        let reg = name.strip_prefix('$').and_then(PhysReg::named).filter(|&reg| {
            reg.lane_range().end <= ADDRESSABLE_VGPRS_END || matches!(reg.place(), Some((File::AGPR, _)))
        });
        let reg = reg.ok_or_else(|| format!("`{name}` is not a physical register, such as `$vgpr0`"))?;
        let bits = if reg == PhysReg::SCC { 1 } else { 16 * reg.lanes() };
        if bits > 64 {
            return Err(format!("`{name}` is wider than 64 bits; give its parts one by one"));
        }
        if values.len() != 1 && !reg.is_vector() {
            return Err(format!("`{name}` is scalar, so it takes one number"));
        }
        match values.iter().find(|value| !(-1 << (bits - 1)..1 << bits).contains(*value)) {
            Some(value) => Err(format!("{value} does not fit the {bits} bits of `{name}`")),
            None => Ok(Self { reg, values: values.iter().map(|&value| value as u64 & low_bits(bits)).collect() }),
        }
    }

    pub fn value(&self, thread: usize) -> Option<u64> {
        if let [all] = self.values[..] { Some(all) } else { self.values.get(thread).copied() }
    }
}

impl State {
    pub fn new(threads: u32) -> Self {
        Self {
            threads: [threads, 1, 1],
            workgroup: [0; 3],
            grid: None,
            dynamic_lds: 0,
            last_wave_first: false,
            kernarg: vec![],
            registers: vec![],
            memory: vec![],
        }
    }

    /// What the state gives `reg` in `thread`. That may come from registers that only overlap it.
    pub(super) fn register(&self, reg: PhysReg, thread: usize) -> Word {
        let mut word = Word::UNDEFINED;
        for setting in self.registers.iter().filter(|setting| setting.reg.overlaps(reg)) {
            let (value, given) =
                (setting.value(thread).map_or(Word::UNDEFINED, Word::defined), setting.reg.lane_range());
            for (lane, at) in reg.lane_range().zip((0..64).step_by(16)).filter(|(lane, _)| given.contains(lane)) {
                word = word.with_field(at, 16, value >> (16 * (lane - given.start) as u32));
            }
        }
        word
    }

    pub fn thread_count(&self) -> u32 {
        self.threads.into_iter().fold(1, u32::saturating_mul)
    }

    /// Checks that the state is consistent. An error has the state file's key that is at fault, and a message.
    pub fn check(&self) -> Result<(), (String, String)> {
        let threads = self.thread_count();
        if !(1..=MAX_WORKGROUP_THREADS).contains(&threads) {
            return Err(("threads".into(), format!("a workgroup has from 1 to {MAX_WORKGROUP_THREADS} threads")));
        }
        if self.grid.is_some_and(|grid| (0..3).any(|axis| self.workgroup[axis] >= grid[axis])) {
            return Err(("grid".into(), "the workgroup lies outside the grid".into()));
        }
        if self.dynamic_lds > MAX_LDS_BYTES {
            return Err(("dynamic_lds".into(), format!("a workgroup has at most {MAX_LDS_BYTES} bytes of LDS")));
        }
        if let Some(RegisterValue { reg, values }) =
            self.registers.iter().find(|setting| ![1, threads as usize].contains(&setting.values.len()))
        {
            return Err((reg.to_string(), format!("`{reg}` has {} values for {threads} threads", values.len())));
        }
        let regions = self.regions_in_order();
        let is_stray = |region: &&&Region| matches!(region.start.space, Space::Private(thread) if thread >= threads);
        if let Some(region) = regions.iter().find(is_stray) {
            return Err(("memory".into(), format!("the region at {} is for a thread that is not there", region.start)));
        }
        match regions.windows(2).find(|pair| pair[0].last() >= pair[1].start) {
            Some(pair) => Err(("memory".into(), format!("two regions overlap at {}", pair[1].start))),
            None => Ok(()),
        }
    }

    /// The regions that are not empty, sorted by address.
    pub(super) fn regions_in_order(&self) -> Vec<&Region> {
        let mut regions = Vec::from_iter(self.memory.iter().filter(|region| !region.bytes.is_empty()));
        regions.sort_by_key(|region| region.start);
        regions
    }
}
