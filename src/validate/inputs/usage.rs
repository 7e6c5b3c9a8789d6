//! Learns what untyped arguments and buffers hold, from what a few trial runs do with them.
//!
//! Pointers have no element type, and a buffer of floats needs other values than a buffer of indices.

use super::arguments::{Arguments, Home, Purpose};
use super::pointers::owner;
use super::values::Number;
use crate::interp::{Address, Executed, Interface, LaneId, Observer, Space};
use crate::target::{Addressing, Flags, Role};
use crate::validate::taint::{Labels, Taint};

/// The labels below this stand for dwords of the arguments, and the others for the buffers of the first fields.
const FIRST_BUFFER: usize = 80;

/// The later ones win where a value has several uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Use {
    #[default]
    None,
    /// An index or a bound.
    Integer,
    Float(Number),
    /// With the dword's place in the descriptor.
    Descriptor(u32),
}

pub(super) struct Usage<'a> {
    arguments: &'a Arguments,
    interface: &'a Interface,
    taint: Taint,
    uses: [Use; Labels::BITS as usize],
    /// The size of the first load from each buffer.
    load_bytes: [u32; Labels::BITS as usize],
}

impl<'a> Usage<'a> {
    pub fn new(arguments: &'a Arguments, interface: &'a Interface) -> Self {
        Self { arguments, interface, taint: Taint::default(), uses: [Use::None; _], load_bytes: [0; _] }
    }

    pub fn start_run(&mut self) {
        self.taint = Taint::default();
    }

    pub fn of_dword(&self, at: usize) -> Use {
        if at < FIRST_BUFFER { self.uses[at] } else { Use::None }
    }

    /// What the buffer of a field holds.
    pub fn of_buffer(&self, field: usize) -> Purpose {
        match self.uses.get(FIRST_BUFFER + field) {
            Some(Use::Integer) => Purpose::Number(Number::Integer(8 * self.load_bytes[FIRST_BUFFER + field].min(4))),
            Some(&Use::Float(number)) => Purpose::Number(number),
            Some(Use::Descriptor(_)) => Purpose::Descriptor(0),
            _ => Purpose::Number(Number::Unknown),
        }
    }

    fn note(&mut self, step: &Executed, lane: LaneId, found: Use) {
        let rank = |found: Use| match found {
            Use::None => 0,
            Use::Integer => 1,
            Use::Float(_) => 2,
            Use::Descriptor(_) => 3,
        };
        let labels = self.taint.of_lane(step, lane);
        // A dword that is computed from several is no dword of a descriptor as it came.
        if matches!(found, Use::Descriptor(_)) && labels.count_ones() > 1 {
            return;
        }
        for label in (0..self.uses.len()).filter(|&label| labels >> label & 1 != 0) {
            if rank(found) > rank(self.uses[label]) {
                self.uses[label] = found;
            }
        }
    }

    fn note_operands(&mut self, step: &Executed) {
        let inst = step.inst;
        for (lane, format) in step.float_inputs() {
            self.note(step, lane, Use::Float(Number::Float(format)));
        }
        let addresses =
            [Role::Vaddr, Role::Addr, Role::Soffset, Role::Saddr].into_iter().filter_map(|role| inst.reg(role));
        let compared = inst.reads().filter(|_| step.is_comparison());
        for lane in addresses.chain(compared).flat_map(|operand| step.lanes(operand)) {
            self.note(step, lane, Use::Integer);
        }
        if inst.desc().access().is_some_and(|access| matches!(access.addressing, Addressing::Buffer { .. })) {
            let descriptor = inst.reg(if inst.is(Flags::SMEM) { Role::Sbase } else { Role::Srsrc });
            for (lane, index) in descriptor.into_iter().flat_map(|operand| step.lanes(operand)).zip(0..8) {
                self.note(step, lane, Use::Descriptor(index / 2));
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

impl Observer<'_> for Usage<'_> {
    fn step(&mut self, step: &Executed) {
        if self.taint.is_new_wave(step) {
            for (at, &home) in self.arguments.dwords.iter().enumerate().take(FIRST_BUFFER) {
                let Home::Register(reg) = home else { continue };
                step.lanes(reg.into()).for_each(|lane| self.taint.set(step, lane, 1 << at));
            }
        }
        if self.taint.follow_moves(step, false) {
            return;
        }
        self.note_operands(step);
        let Some(first) = step.touches.first() else {
            // What is computed from a float, or from a comparison, is no longer the value that came in.
            let is_new = step.is_comparison() || step.computes_float() || step.float_inputs().next().is_some();
            let labels = if is_new { 0 } else { self.taint.of_inputs(step) };
            return step.outputs().for_each(|lane| self.taint.set(step, lane, labels));
        };
        let data =
            [Role::Vdata, Role::Data0].into_iter().filter_map(|role| step.inst.reg(role)).filter(|data| data.is_use());
        let stored = data.flat_map(|data| step.lanes(data)).fold(0, |all, lane| all | self.taint.of_lane(step, lane));
        let loaded = self.taint.through_memory(step, stored);
        let pieces = Vec::from_iter(step.touches.iter().filter(|touch| touch.thread == first.thread));
        for (lane, index) in step.outputs().zip(0..) {
            let piece = pieces[(index / 2).min(pieces.len() - 1)];
            let labels = loaded | self.label_at(piece.address, piece.bytes);
            self.taint.set(step, lane, labels);
        }
    }
}
