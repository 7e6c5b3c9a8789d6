//! Infers the types of untyped arguments and of buffer elements, from the instructions that use them in a few trial
//! runs.
//!
//! Pointers have no element type, but a buffer of floats needs different values from a buffer of indices.

use super::arguments::{Arguments, Home, Purpose};
use super::pointers::owner;
use super::values::Number;
use crate::interp::{Address, Interface, LaneId, LaneUse, Space, Watched, Watcher};
use crate::validate::taint::{Labels, Taint};

/// Taint labels below this stand for argument dwords. Label `FIRST_BUFFER + n` stands for data loaded from the buffer
/// of field `n`.
const FIRST_BUFFER: usize = 80;

pub(super) struct Usage<'a> {
    arguments: &'a Arguments,
    interface: &'a Interface,
    taint: Taint,
    /// The most specific use seen for each label: a descriptor outranks a float, and a float outranks an integer.
    uses: [Option<LaneUse>; Labels::BITS as usize],
    /// The size of the first load from each buffer.
    load_bytes: [u32; Labels::BITS as usize],
}

impl<'a> Usage<'a> {
    pub fn new(arguments: &'a Arguments, interface: &'a Interface) -> Self {
        Self { arguments, interface, taint: Taint::default(), uses: [None; _], load_bytes: [0; _] }
    }

    pub fn start_run(&mut self) {
        self.taint = Taint::default();
    }

    pub fn of_dword(&self, at: usize) -> Option<LaneUse> {
        *self.uses[..FIRST_BUFFER].get(at)?
    }

    /// What the buffer of a field holds.
    pub fn of_buffer(&self, field: usize) -> Purpose {
        match self.uses.get(FIRST_BUFFER + field).copied().flatten() {
            Some(LaneUse::Integer) => {
                Purpose::Number(Number::Integer(8 * self.load_bytes[FIRST_BUFFER + field].min(4)))
            }
            Some(LaneUse::Float(format)) => Purpose::Number(Number::Float(format)),
            Some(LaneUse::Descriptor(_)) => Purpose::Descriptor(0),
            _ => Purpose::Number(Number::Unknown),
        }
    }

    fn note(&mut self, step: &Watched, lane: LaneId, found: LaneUse) {
        let rank = |found| match found {
            LaneUse::Integer => 1,
            LaneUse::Float(_) => 2,
            LaneUse::Descriptor(_) => 3,
        };
        let labels = self.taint.of_lane(step, lane);
        // If a descriptor's dword was computed from several inputs, none of them was passed in as part of a descriptor.
        if matches!(found, LaneUse::Descriptor(_)) && labels.count_ones() > 1 {
            return;
        }
        for label in (0..self.uses.len()).filter(|&label| labels >> label & 1 != 0) {
            if self.uses[label].is_none_or(|known| rank(found) > rank(known)) {
                self.uses[label] = Some(found);
            }
        }
    }

    fn label_at(&mut self, address: Address, bytes: u32) -> Labels {
        let in_arguments =
            self.interface.kernarg_offset(address).map(|offset| offset as usize / 4).filter(|&at| at < FIRST_BUFFER);
        let in_buffer =
            || owner(address.offset).filter(|_| address.space == Space::Global).map(|field| FIRST_BUFFER + field);
        let Some(label) = in_arguments.or_else(in_buffer).filter(|&label| label < self.uses.len()) else { return 0 };
        if self.load_bytes[label] == 0 {
            self.load_bytes[label] = bytes;
        }
        1 << label
    }
}

impl Watcher<'_> for Usage<'_> {
    fn step(&mut self, step: &Watched) {
        if self.taint.is_new_wave(step) {
            for (at, &home) in self.arguments.dwords.iter().enumerate().take(FIRST_BUFFER) {
                let Home::Register(reg) = home else { continue };
                step.probe.argument_lanes(reg).into_iter().for_each(|lane| self.taint.set(step, lane, 1 << at));
            }
        }
        if self.taint.follow_moves(step, false) {
            return;
        }
        step.flow.uses.iter().for_each(|&(lane, found)| self.note(step, lane, found));
        let Some(first) = step.touches.first() else {
            // The uses of a float result or of a comparison's result say nothing about the type of the inputs.
            let reads_float = step.flow.uses.iter().any(|(_, found)| matches!(found, LaneUse::Float(_)));
            let is_new = step.flow.is_comparison || step.flow.computes_float || reads_float;
            let labels = if is_new { 0 } else { self.taint.of_inputs(step) };
            return step.flow.outputs.iter().copied().for_each(|lane| self.taint.set(step, lane, labels));
        };
        let stored = step.flow.stored.iter().flatten().fold(0, |all, &lane| all | self.taint.of_lane(step, lane));
        let loaded = self.taint.through_memory(step, stored);
        let pieces = Vec::from_iter(step.touches.iter().filter(|touch| touch.thread == first.thread));
        for (lane, index) in step.flow.outputs.iter().copied().zip(0..) {
            let piece = pieces[(index / 2).min(pieces.len() - 1)];
            let labels = loaded | self.label_at(piece.address, piece.bytes);
            self.taint.set(step, lane, labels);
        }
    }
}
