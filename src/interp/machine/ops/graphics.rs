//! What we know of image, interpolation and parameter-load instructions, which run as uninterpreted functions.
//!
//! Their results are hashes of their inputs. So that a correct pass does not change a hash, this file says which
//! operands and lanes hardware ignores, and which values come from other threads of the quad.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::{Event, EventKind, SiteKind, ThreadMask};
use crate::ir::{ImageFields, InstRef};
use crate::semantics::{Nondeterminism, low_bits};
use crate::target::{Family, Flags, PhysReg, Role, modifier, op};

/// Whether the field at `index` has no effect on the value of any result. A wait count has none, and neither has a
/// `dmask` that only selects channels.
pub(super) fn is_incidental(inst: InstRef, index: usize) -> bool {
    inst.is(Flags::VINTERP) && inst.plain_fields().last() == Some(index)
        // The fields of a parameter load are its attribute and its channel, and then its wait counts.
        || inst.is(Flags::LDSDIR) && inst.plain_fields().skip(if is_parameter_load(inst) { 2 } else { 0 }).any(|at| at == index)
        || inst.plain_fields().next() == Some(index) && channels(inst).is_some()
}

pub(super) fn is_parameter_load(inst: InstRef) -> bool {
    matches!(inst.opcode(), op::LDS_PARAM_LOAD | op::DS_PARAM_LOAD)
}

/// Whether operand `index` continues the address in the operand before it. LLVM merges such operands into one tuple if
/// their registers are consecutive, so we treat them as one.
pub(super) fn continues_address(inst: InstRef, index: usize) -> bool {
    let position = |role| inst.desc().index_of(role);
    position(Role::Vaddr0).zip(position(Role::Srsrc)).is_some_and(|(first, end)| first < index && index < end)
}

/// A mask of the address lanes that hardware reads. Packed 16-bit components leave gaps, which may hold anything.
fn address_lanes(fields: &ImageFields, mnemonic: &str) -> u64 {
    let has = |words: &[&str]| u32::from(mnemonic.split('_').any(|word| words.contains(&word)));
    // For 1D, 2D, 3D, cube, 1D array, 2D array, 2D MSAA and 2D MSAA array.
    let (coordinates, gradients) =
        [(1, 1), (2, 2), (3, 3), (3, 2), (2, 1), (3, 2), (3, 2), (4, 2)][fields.dimension.unwrap_or(0) as usize & 7];
    let position = if has(&["resinfo"]) == 1 { 1 } else { coordinates + has(&["l", "cl", "mip"]) };
    let gradients = (gradients * has(&["d", "cd"]), has(&["g16"]) == 1);
    let (offset, bias, depth) = ((has(&["o"]), false), (has(&["b"]), fields.has_short_address), (has(&["c"]), false));
    let (mut used, mut first) = (0, 0);
    // Each group starts in a new dword.
    for (count, is_short) in [offset, bias, depth, gradients, gradients, (position, fields.has_short_address)] {
        let lanes = if is_short { count } else { 2 * count };
        used |= low_bits(lanes) << first;
        first += lanes.next_multiple_of(2);
    }
    used
}

/// A bit for each lane of operand `index`, which is clear if hardware ignores that lane.
pub(super) fn used_lanes(inst: InstRef, index: usize) -> u64 {
    if inst.is(Flags::VINTERP) {
        return interpolated_lanes(inst, index);
    }
    let (Some(fields), Some(mnemonic)) = (ImageFields::of(inst), inst.desc().mnemonic()) else { return u64::MAX };
    match inst.desc().index_of(Role::Vaddr0) {
        Some(first) if index == first || continues_address(inst, index) => {
            let earlier = inst.regs().filter(|&(at, _)| (first..index).contains(&at));
            address_lanes(&fields, mnemonic).unbounded_shr(earlier.map(|(_, reg)| inst.func.lanes(reg)).sum())
        }
        _ if fields.has_short_data && inst.desc().index_of(Role::Vdata) == Some(index) => {
            low_bits(fields.channel_mask.count_ones())
        }
        _ => u64::MAX,
    }
}

/// Without true16, an f16 parameter is the half of a whole register that `op_sel` chooses.
fn interpolated_lanes(inst: InstRef, index: usize) -> u64 {
    let mnemonic = inst.desc().mnemonic().unwrap_or_default();
    let modifiers = match inst.spec(index).map(|spec| spec.role) {
        Some(Role::Src0) => Role::Src0Mods,
        Some(Role::Src2) if mnemonic.contains("p10") => Role::Src2Mods,
        _ => return u64::MAX,
    };
    let is_half_of_dword = mnemonic.contains("f16") && !inst.is(Flags::HALF_OPERANDS);
    if is_half_of_dword { 1 << u32::from(inst.field(modifiers) & modifier::OP_SEL != 0) } else { u64::MAX }
}

/// The channel that each dword of an image load's result holds. `None` unless LLVM could merge the load with one of
/// other channels.
pub(super) fn channels(inst: InstRef) -> Option<Vec<usize>> {
    let (fields, mnemonic) = (ImageFields::of(inst)?, inst.desc().mnemonic()?);
    let channels = Vec::from_iter((0..4).filter(|channel| fields.channel_mask >> channel & 1 != 0));
    let reads_four_texels = mnemonic.contains("gather") || mnemonic.contains("msaa");
    let is_plain = !(inst.is(Flags::STORES) || reads_four_texels || fields.has_status() || fields.has_short_data);
    (is_plain && 2 * channels.len() as u32 == inst.func.lanes(inst.result()?)).then_some(channels)
}

/// For a load with `tfe` or `lwe`, the lanes of its result that it need not write, each with its value before. Hardware
/// writes the status only if the load fails, and the data only if it succeeds. LLVM sets both to zero first, or the status
/// alone if `enable-prt-strict-null` is off.
pub(super) fn preset_lanes(operands: &Operands, inst: InstRef) -> Vec<(Place, Source)> {
    let Some(result) = inst.result().filter(|_| inst.returns_status()) else { return Vec::new() };
    let old = match inst.tied_to_result() {
        Some(tied) => operands.read(inst, tied),
        // `finalize-isel` has yet to add the zeros.
        None if result.virtual_reg().is_some() => return Vec::new(),
        None => operands.place(inst, result).into(),
    };
    let is_strict = !inst.func.attribute("target-features").is_some_and(|it| it.contains("-enable-prt-strict-null"));
    let (place, lanes) = (operands.place(inst, result), inst.func.lanes(result));
    let first = if is_strict { 0 } else { lanes.saturating_sub(2) };
    (first..lanes).map(|lane| (place.slice(lane, 1), old.slice(lane, 1))).collect()
}

/// The divergent descriptors of `inst`, in 64-bit parts. The copy fixer will compare them in a waterfall loop, so they
/// must be fully defined.
pub(super) fn divergent_descriptors(operands: &Operands, inst: InstRef) -> Vec<Source> {
    let descriptors = [Role::Srsrc, Role::Ssamp].into_iter().filter_map(|role| inst.reg(role));
    let parts = |reg| (0..inst.func.lanes(reg) / 4).map(move |part| operands.read(inst, reg).slice(4 * part, 4));
    descriptors.flat_map(parts).filter(|part| part.is_per_thread()).collect()
}

/// Whether the block of `inst` ends as a waterfall loop does: it switches off the threads that have had their turn, and
/// goes round again if any is left.
fn is_in_waterfall_loop(inst: InstRef) -> bool {
    let func = inst.func;
    let rest_of = |&block| func.block_insts(block).skip_while(move |other| other.id != inst.id);
    let retires_threads = |it: &InstRef| {
        matches!(it.opcode().family(), Family::S_XOR_B32 | Family::S_XOR_B64) && it.writes_phys(PhysReg::EXEC)
    };
    let repeats = |it: InstRef| matches!(it.opcode(), op::SI_WATERFALL_LOOP | op::S_CBRANCH_EXECNZ);
    func.layout.iter().flat_map(rest_of).skip_while(|it| !retires_threads(it)).any(repeats)
}

/// If the last of `events` is a position export, moves it ahead of the other exports just before it. LLVM's scheduler
/// does the same, so this makes the order equal before and after scheduling.
pub(super) fn put_position_first(events: &mut [Event]) {
    let is_position = |event: &Event| match event.site.kind() {
        SiteKind::Export { is_position } => Some(is_position),
        _ => None,
    };
    let Some((_, earlier)) = events.split_last().filter(|(last, _)| is_position(last) == Some(true)) else { return };
    let is_plain_access =
        |event: &Event| matches!(event.kind, EventKind::Access(access) if !access.semantics.is_ordered());
    let stays = earlier.iter().rposition(|event| is_position(event) != Some(false) && !is_plain_access(event));
    events[stays.map_or(0, |index| index + 1)..].rotate_right(1);
}

/// How a thread's result depends on the other threads of its quad.
#[derive(Default)]
pub(super) struct Quad {
    /// The input lanes that are read in all four threads.
    shared: Vec<Source>,
    /// All four threads must be active. Until si-wqm has run, LLVM need not preserve the values of inactive ones.
    must_be_active: bool,
    /// All four threads must have the same values of these divergent descriptors. A waterfall loop would otherwise run
    /// them at different times, and it need not keep the coordinates of a thread that has had its turn.
    descriptors: Vec<Source>,
    /// Each thread of the quad gets a different part of the result.
    is_spread: bool,
}

impl Quad {
    pub fn decode(operands: &Operands, inst: InstRef) -> Self {
        let has_derivatives = inst.is(Flags::DERIVATIVES) && operands.modes.has_derivatives;
        let is_first_step = inst.desc().mnemonic().is_some_and(|name| name.starts_with("v_interp_p10"));
        let is_shared = |index| match inst.spec(index).map(|spec| spec.role) {
            Some(Role::Src0) => inst.is(Flags::VINTERP),
            Some(Role::Src2) => is_first_step,
            role => has_derivatives && (role == Some(Role::Vaddr0) || continues_address(inst, index)),
        };
        let lanes = |(index, reg)| {
            let used = used_lanes(inst, index);
            let lanes = (0..inst.func.lanes(reg)).filter(move |lane| used >> lane & 1 != 0);
            lanes.map(move |lane| operands.read(inst, reg).slice(lane, 1))
        };
        Self {
            shared: inst.regs().filter(|&(index, _)| is_shared(index)).flat_map(lanes).collect(),
            must_be_active: has_derivatives && (!operands.modes.is_lowered || is_in_waterfall_loop(inst)),
            descriptors: if has_derivatives { divergent_descriptors(operands, inst) } else { Vec::new() },
            is_spread: is_parameter_load(inst),
        }
    }

    /// Whether each shared bit that is defined in `thread` is defined in the other three too.
    pub fn has_inputs(&self, wave: &Wavefront, thread: usize) -> bool {
        self.shared.iter().all(|&lane| {
            let own = wave.read(lane, thread).only_low(16);
            ThreadMask::only(thread).whole_quads().iter().all(|other| own.known & !wave.read(lane, other).known == 0)
        })
    }

    /// A hash of what `thread` reads from its quad. `None` if that is undefined.
    pub fn digest(&self, wave: &Wavefront, thread: usize) -> Option<u64> {
        let quad = ThreadMask::only(thread).whole_quads();
        let is_split = || {
            self.must_be_active && !wave.exec.covers(quad)
                || !self.descriptors.iter().all(|&part| wave.is_uniform(part, quad))
        };
        if wave.nondeterminism != Nondeterminism::None && is_split() {
            return None;
        }
        self.has_inputs(wave, thread).then_some(())?;
        let mut digest = if self.is_spread { thread as u64 } else { 0 };
        for &lane in &self.shared {
            let own = wave.read(lane, thread).only_low(16);
            for other in quad.iter() {
                digest = FxBuildHasher.hash_one((digest, wave.read(lane, other).bits & own.known));
            }
        }
        Some(digest)
    }
}
