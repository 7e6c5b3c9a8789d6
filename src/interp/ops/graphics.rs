//! What is known of images, interpolation and parameter loads, although their results are made up.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::interp::ThreadMask;
use crate::interp::operands::Operands;
use crate::interp::place::Source;
use crate::interp::wavefront::Wavefront;
use crate::ir::InstRef;
use crate::target::{Flags, OperandType, Role, op};

/// The positions of the fields that have no role, such as an image's `dmask`, `dim` and `tfe`.
pub(super) fn plain_fields(inst: InstRef) -> impl Iterator<Item = usize> + use<> {
    let specs = inst.opcode().operands().iter().enumerate();
    specs.filter(|(_, spec)| spec.role == Role::Other && spec.ty == OperandType::Field).map(|(index, _)| index)
}

/// Whether the field at `index` leaves the value of each result alone: a wait, or a choice of channels.
pub(super) fn is_incidental(inst: InstRef, index: usize) -> bool {
    inst.is(Flags::VINTERP | Flags::LDSDIR) && plain_fields(inst).last() == Some(index)
        || plain_fields(inst).next() == Some(index) && channels(inst).is_some()
}

/// Whether operand `index` continues the address of the one before it. Registers that come to lie in a row become
/// one tuple.
pub(super) fn continues_address(inst: InstRef, index: usize) -> bool {
    let position = |role| inst.opcode().index_of(role);
    position(Role::Vaddr0).zip(position(Role::Srsrc)).is_some_and(|(first, end)| first < index && index < end)
}

/// The channel in each dword of an image load that could be merged with one of other channels.
pub(super) fn channels(inst: InstRef) -> Option<Vec<usize>> {
    let mnemonic = inst.opcode().mnemonic().filter(|_| inst.is(Flags::IMAGE) && !inst.is(Flags::STORES))?;
    let fields: Vec<i64> = plain_fields(inst).map(|index| inst.operands().get(index)?.imm()).collect::<Option<_>>()?;
    // After `dmask`, `dim`, `unorm`, `r128` and `a16` come `tfe`, `lwe` and `d16`, which change the result's layout.
    let (&[mask, ..], layout) = fields.split_first_chunk::<5>()?;
    let channels = Vec::from_iter((0..4).filter(|channel| mask >> channel & 1 != 0));
    let reads_four_texels = mnemonic.contains("gather") || mnemonic.contains("msaa");
    let fills_result = 2 * channels.len() as u32 == inst.func.lanes(inst.result()?);
    (fills_result && !reads_four_texels && layout.iter().all(|&field| field == 0)).then_some(channels)
}

/// What a thread's result owes to the other threads of its quad.
#[derive(Default)]
pub(super) struct Quad {
    /// The lanes that are read in all four.
    shared: Vec<Source>,
    /// Until si-wqm has run, only the values of active threads are sure to be kept.
    must_be_active: bool,
    /// Each thread gets another part of the result.
    is_spread: bool,
}

impl Quad {
    pub fn decode(operands: &Operands, inst: InstRef) -> Self {
        let has_derivatives = inst.is(Flags::DERIVATIVES) && operands.modes.has_derivatives;
        let is_first_step = inst.opcode().mnemonic().is_some_and(|name| name.starts_with("v_interp_p10"));
        let is_shared = |index| match inst.spec(index).map(|spec| spec.role) {
            Some(Role::Src0) => inst.is(Flags::VINTERP),
            Some(Role::Src2) => is_first_step,
            role => has_derivatives && (role == Some(Role::Vaddr0) || continues_address(inst, index)),
        };
        let lanes = |(_, reg)| (0..inst.func.lanes(reg)).map(move |lane| operands.read(inst, reg).slice(lane, 1));
        Self {
            shared: inst.regs().filter(|&(index, _)| is_shared(index)).flat_map(lanes).collect(),
            must_be_active: has_derivatives && !operands.modes.is_lowered,
            is_spread: inst.opcode() == op::LDS_PARAM_LOAD,
        }
    }

    /// A hash of all that. `None` if another thread of the quad lacks a value that this one has.
    pub fn digest(&self, wave: &Wavefront, thread: usize) -> Option<u64> {
        let quad = ThreadMask::only(thread).whole_quads();
        if self.must_be_active && !wave.exec.covers(quad) {
            return None;
        }
        let mut digest = if self.is_spread { thread as u64 } else { 0 };
        for &lane in &self.shared {
            let own = wave.read(lane, thread).only_low(16);
            for other in quad.iter().map(|other| wave.read(lane, other)) {
                if own.known & !other.known != 0 {
                    return None;
                }
                digest = FxBuildHasher.hash_one((digest, other.bits & own.known));
            }
        }
        Some(digest)
    }
}
