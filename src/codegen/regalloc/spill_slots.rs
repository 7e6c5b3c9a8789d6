//! Allocates spill slots: stack objects for VGPRs, and single threads of whole-wave VGPRs for SGPRs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::allocatable::{Budget, surviving_calls};
use super::lane_set::{LaneSet, RegFile};
use super::program_points::Point;
use crate::codegen::abi::Callees;
use crate::ir::{Function, NewInst, Operand, SymbolKind};
use crate::target::PhysReg;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SpillSlot {
    /// `%stack.N`.
    Stack(u32),
    /// Consecutive threads that hold one dword each, starting at this index. The index runs through all whole-wave
    /// VGPRs.
    Threads(u32),
}

pub(super) struct SpillSlots {
    /// The VGPRs that can still become whole-wave ones. The best comes last.
    candidates: Vec<PhysReg>,
    /// The whole-wave VGPRs that hold [`SpillSlot::Threads`].
    holders: Vec<PhysReg>,
    max_holders: u32,
    threads_taken: u32,
    /// The whole-wave VGPR through which SGPRs pass on their way to the stack.
    staging: Option<PhysReg>,
    first_object: u32,
    /// The size of each new stack object, in dwords.
    objects: Vec<u32>,
}

impl SpillSlots {
    /// `named` holds the physical VGPRs that the input already uses.
    pub fn new(func: &Function, budget: Budget, named: LaneSet) -> Self {
        let safe = surviving_calls(Callees::of(func), RegFile::Vector);
        let firsts = (safe & !named & LaneSet::dword_starts()).iter();
        let mut candidates: Vec<_> = firsts.map(|lane| RegFile::Vector.reg(lane, 2)).collect();
        candidates.reverse();
        let objects = func.frame().locals();
        Self {
            max_holders: (budget.max_vgprs / 8).clamp(1, 32).min(candidates.len().saturating_sub(1) as u32),
            candidates,
            holders: Vec::new(),
            threads_taken: 0,
            staging: None,
            first_object: objects.map(|object| object.id.saturating_add(1)).max().unwrap_or(0),
            objects: Vec::new(),
        }
    }

    pub fn whole_wave_vgprs(&self) -> impl Iterator<Item = PhysReg> {
        self.holders.iter().copied().chain(self.staging)
    }

    /// Returns a slot for each request, which is a live range and a size in dwords. Requests whose ranges do not
    /// overlap may share a slot. Returns `None` if an SGPR needs a whole-wave VGPR and none is left.
    pub fn reserve(
        &mut self,
        func: &Function,
        file: RegFile,
        requests: &[(Range<Point>, u32)],
    ) -> Option<Vec<SpillSlot>> {
        let mut order: Vec<usize> = (0..requests.len()).collect();
        order.sort_by_key(|&at| requests[at].0.start);
        let mut slots = vec![SpillSlot::Stack(0); requests.len()];
        let mut by_size: FxHashMap<u32, BinaryHeap<Reverse<(Point, SpillSlot)>>> = FxHashMap::default();
        for at in order {
            let (span, dwords) = &requests[at];
            let taken = by_size.entry(*dwords).or_default();
            slots[at] = match taken.peek() {
                Some(&Reverse((until, slot))) if until <= span.start => {
                    taken.pop();
                    slot
                }
                _ => self.new_slot(func, file, *dwords)?,
            };
            taken.push(Reverse((span.end, slots[at])));
        }
        Some(slots)
    }

    fn new_slot(&mut self, func: &Function, file: RegFile, dwords: u32) -> Option<SpillSlot> {
        if file == RegFile::Scalar {
            let holders = (self.threads_taken + dwords).div_ceil(func.target.wave.threads());
            if holders <= self.max_holders {
                while self.holders.len() < holders as usize {
                    self.holders.push(self.candidates.pop()?);
                }
                self.threads_taken += dwords;
                return Some(SpillSlot::Threads(self.threads_taken - dwords));
            }
            self.staging = Some(self.staging.or_else(|| self.candidates.pop())?);
        }
        self.objects.push(dwords);
        self.first_object.checked_add(self.objects.len() as u32 - 1).map(SpillSlot::Stack)
    }

    /// The VGPR and the thread that `index` of a [`SpillSlot::Threads`] stands for.
    pub fn thread(&self, func: &Function, index: u32) -> (PhysReg, u32) {
        let threads = func.target.wave.threads();
        (self.holders[(index / threads) as usize], index % threads)
    }

    pub fn staging(&self) -> PhysReg {
        self.staging.expect("an SGPR has been given a stack object")
    }

    /// Adds the new stack objects to the function. It also defines the whole-wave VGPRs at the entry, because each
    /// `V_WRITELANE` reads the register that it writes.
    pub fn declare(&self, func: &mut Function) {
        for reg in self.whole_wave_vgprs() {
            let (entry, def) = (func.layout[0], func.add_inst(&NewInst::implicit_def(reg)));
            func.blocks[entry].insts.insert(0, def);
        }
        for (id, &dwords) in (self.first_object..).zip(&self.objects) {
            func.add_spill_slot(id, 4 * u64::from(dwords));
        }
    }
}

pub(super) fn stack_operand(func: &mut Function, id: u32) -> Operand {
    let text = func.add_text(&format!("%stack.{id}"));
    func.add_symbol(SymbolKind::Stack { id, fixed: false }, text)
}
