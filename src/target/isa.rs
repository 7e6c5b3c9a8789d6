//! One instruction set for each LLVM release and chip generation.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use serde::Deserialize;

use super::calls::{self, CalleeSaved, MaskNames};
use super::field::{FieldFormat, OffsetFormats};
use super::limits::Limits;
use super::table::Tables;
use super::{
    Counters, Hazards, InstDesc, MatrixUnit, MatrixWaitStates, MemoryModel, Opcode, RegClass, Role, SubReg, cdna,
    gfx10, gfx11, gfx12,
};

use Capability::*;

/// Chips that share an instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum Generation {
    /// CDNA2.
    Gfx90a,
    /// CDNA3.
    Gfx942,
    /// CDNA4.
    Gfx950,
    /// RDNA2, which is gfx103x. RDNA1 is not supported.
    Gfx10,
    /// RDNA3 and RDNA3.5.
    Gfx11,
    /// RDNA4.
    Gfx12,
}

/// What LLVM's tables do not say about a generation.
struct Hardware {
    capabilities: &'static [Capability],
    counters: Counters,
    limits: Limits,
    offsets: OffsetFormats,
    masks: MaskNames,
    dpp_controls: &'static [RangeInclusive<i64>],
    hazards: Hazards,
    matrix_wait_states: Option<fn(MatrixUnit, u8) -> MatrixWaitStates>,
    memory_model: &'static MemoryModel,
}

const RDNA3: Hardware = Hardware {
    capabilities: &[Check, Transform, Optimize, Execute, Compile],
    counters: gfx11::COUNTERS,
    limits: gfx11::LIMITS,
    offsets: gfx11::OFFSETS,
    masks: calls::MASKS,
    dpp_controls: gfx11::DPP_CONTROLS,
    hazards: gfx11::HAZARDS,
    matrix_wait_states: None,
    memory_model: &gfx11::MEMORY_MODEL,
};

/// What works on every generation.
const COMMON_CAPABILITIES: &[Capability] = &[Check, Transform, Execute];

const RDNA2: Hardware = Hardware {
    capabilities: COMMON_CAPABILITIES,
    counters: gfx10::COUNTERS,
    limits: gfx10::LIMITS,
    offsets: gfx10::OFFSETS,
    hazards: Hazards::empty(),
    memory_model: &gfx10::MEMORY_MODEL,
    ..RDNA3
};

const RDNA4: Hardware = Hardware {
    capabilities: COMMON_CAPABILITIES,
    counters: gfx12::COUNTERS,
    limits: gfx12::LIMITS,
    offsets: gfx12::OFFSETS,
    hazards: gfx12::HAZARDS,
    memory_model: &gfx12::MEMORY_MODEL,
    ..RDNA3
};

const CDNA2: Hardware = Hardware {
    capabilities: COMMON_CAPABILITIES,
    counters: cdna::COUNTERS,
    limits: cdna::LIMITS,
    offsets: cdna::OFFSETS,
    masks: calls::MASKS_WITH_AGPRS,
    dpp_controls: cdna::DPP_CONTROLS,
    hazards: Hazards::WAIT_STATES,
    matrix_wait_states: Some(cdna::gfx90a_wait_states),
    memory_model: &cdna::GFX90A_MEMORY_MODEL,
};

const CDNA3: Hardware = Hardware {
    hazards: Hazards::WAIT_STATES.union(Hazards::VALU_CO_EXECUTION),
    matrix_wait_states: Some(cdna::gfx942_wait_states),
    memory_model: &cdna::MEMORY_MODEL,
    ..CDNA2
};

const CDNA4: Hardware =
    Hardware { limits: cdna::GFX950_LIMITS, matrix_wait_states: Some(cdna::gfx950_wait_states), ..CDNA3 };

impl Generation {
    const fn hardware(self) -> Hardware {
        match self {
            Self::Gfx90a => CDNA2,
            Self::Gfx942 => CDNA3,
            Self::Gfx950 => CDNA4,
            Self::Gfx10 => RDNA2,
            Self::Gfx11 => RDNA3,
            Self::Gfx12 => RDNA4,
        }
    }
}

/// Work that needs more of an instruction set than its operand lists. A new `Isa` can gain these one at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Capability {
    /// All the rules of `check`, and the uniformity that `lanes` shows.
    Check,
    /// `fix-sgpr-copies`.
    Transform,
    /// The optional passes.
    Optimize,
    /// `run`, `equiv` and `blame`.
    Execute,
    /// `asm`. The back end is written for [`Isa::DEFAULT`] alone.
    Compile,
}

impl Capability {
    /// Completes "mirlane cannot".
    pub fn action(self) -> &'static str {
        match self {
            Check => "check code",
            Transform => "fix copies",
            Optimize => "run this pass",
            Execute => "execute code",
            Compile => "write assembly",
        }
    }
}

/// What one LLVM release knows about one generation of chips.
pub(crate) struct Isa {
    /// LLVM's major version.
    pub release: u32,
    pub generation: Generation,
    pub(super) capabilities: &'static [Capability],
    pub counters: Counters,
    pub limits: Limits,
    pub callee_saved: CalleeSaved,
    pub hazards: Hazards,
    /// For a product on one unit that takes so many passes. `None` if the generation has no MFMA.
    pub matrix_wait_states: Option<fn(MatrixUnit, u8) -> MatrixWaitStates>,
    pub memory_model: &'static MemoryModel,
    dpp_controls: &'static [RangeInclusive<i64>],
    offsets: OffsetFormats,
    tables: Tables,
    /// The chips on which this release uses true16 unless it is told not to.
    true16_chips: OnceLock<Vec<&'static str>>,
}

// The newest release comes first, and GFX11 is the first of each release.
include!(concat!(env!("OUT_DIR"), "/isas.rs"));

impl Isa {
    /// For input that names no chip and no release.
    pub const DEFAULT: &Self = &BUILT_IN[0];

    pub(super) const fn new(release: u32, generation: Generation, mut tables: Tables) -> Self {
        let hardware = generation.hardware();
        tables.has_vop3_literal = hardware.limits.has_vop3_literal;
        Self {
            release,
            generation,
            capabilities: hardware.capabilities,
            counters: hardware.counters,
            limits: hardware.limits,
            callee_saved: CalleeSaved::new(hardware.masks, tables.masks()),
            hazards: hardware.hazards,
            matrix_wait_states: hardware.matrix_wait_states,
            memory_model: hardware.memory_model,
            dpp_controls: hardware.dpp_controls,
            offsets: hardware.offsets,
            tables,
            true16_chips: OnceLock::new(),
        }
    }

    pub(super) fn built_in() -> &'static [Self] {
        &BUILT_IN
    }

    /// Whether code may use `opcode`.
    pub fn has(&self, opcode: Opcode) -> bool {
        self.desc(opcode).is_available()
    }

    pub fn has_dpp_control(&self, control: i64) -> bool {
        self.dpp_controls.iter().any(|range| range.contains(&control))
    }

    /// Whether a release at workgroup scope waits for global accesses even if the workgroup runs on one compute unit.
    pub fn waits_within_compute_unit(&self) -> bool {
        self.memory_model.waits_within_compute_unit_since.is_some_and(|since| self.release >= since)
    }

    pub(super) fn uses_true16_by_default(&self, chip: &str) -> bool {
        let uses = |(chip, features): (_, &str)| features.contains("TRUE16_BY_DEFAULT").then_some(chip);
        self.true16_chips.get_or_init(|| self.tables.chips().iter().filter_map(uses).collect()).contains(&chip)
    }

    /// An opcode that the generation lacks has a descriptor too, which says so.
    #[inline]
    pub fn desc(&self, opcode: Opcode) -> &InstDesc {
        self.tables.desc(opcode)
    }

    #[cfg(test)]
    pub fn descs(&self) -> impl Iterator<Item = &InstDesc> {
        Opcode::all().map(|opcode| self.desc(opcode))
    }

    /// The width and sign of an immediate field. `None` for a set of flags, such as source modifiers or a cache policy,
    /// and for the numbers of a pseudo-opcode.
    pub fn field_format(&self, desc: &InstDesc, role: Role) -> Option<FieldFormat> {
        desc.field_format(role, &self.offsets)
    }

    /// The number that stands for `class` in a constraint of inline assembly.
    pub fn class_number(&self, class: RegClass) -> Option<u16> {
        self.tables.classes().iter().position(|&listed| listed == Some(class)).map(|number| number as u16)
    }

    pub fn class_numbered(&self, number: u16) -> Option<RegClass> {
        *self.tables.classes().get(usize::from(number))?
    }

    /// The subregister index that MIR may write as `number`, as in a REG_SEQUENCE.
    pub fn subreg_numbered(&self, number: i64) -> Option<SubReg> {
        *self.tables.subregs().get(usize::try_from(number).ok()?.checked_sub(1)?)?
    }
}

/// Each instruction set exists once.
impl PartialEq for Isa {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Isa {}

impl fmt::Debug for Isa {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:?} on LLVM {}", self.generation, self.release)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::parse_function;
    use crate::target::{Chip, Events, Flags, PhysReg, Target, Wave, class, op};

    fn gfx942() -> &'static Isa {
        Target::new(Chip::named("gfx942").unwrap()).isa
    }

    fn result_class(desc: &InstDesc) -> Option<RegClass> {
        desc.operands()[0].class(Wave::W64)
    }

    #[test]
    fn one_name_has_a_descriptor_in_each_generation() {
        let both = |opcode| [Isa::DEFAULT, gfx942()].map(|isa| isa.desc(opcode));
        assert_eq!(both(op::V_ADD_U32_e32).map(InstDesc::mnemonic), [Some("v_add_nc_u32"), Some("v_add_u32")]);
        assert_eq!(both(op::V_FMA_F64_e64).map(result_class), [Some(class::VREG_64), Some(class::VREG_64_ALIGN2)]);
        assert_eq!(both(op::V_ADD_F16_t16_e64).map(InstDesc::is_available), [true, false]);
        assert_eq!(both(op::V_ADD_CO_U32_e64).map(|desc| desc.related.e32), [None, Some(op::V_ADD_CO_U32_e32)]);

        let mfma = both(Opcode::named("V_MFMA_F32_4X4X1F32_e64").unwrap());
        assert_eq!(mfma.map(InstDesc::is_available), [false, true]);
        assert_eq!(mfma.map(result_class), [Some(class::AREG_128), Some(class::AREG_128_ALIGN2)]);
    }

    #[test]
    fn a_name_that_a_table_lacks_is_unavailable_and_may_do_anything() {
        let desc = gfx942().desc(op::V_MOV_B32_dpp8_gfx11);
        assert!(!desc.is_available() && desc.is(Flags::SIDE_EFFECTS) && desc.is(Flags::VARIADIC));
    }

    #[test]
    fn instructions_follow_their_function_to_another_isa() {
        let mut func = parse_function("bb.0:\n $vgpr0 = V_ADD_U32_e32 1, $vgpr0, implicit $exec");
        func.set_target(Target { isa: gfx942(), ..func.target });
        assert_eq!(func.all_insts().next().unwrap().desc().mnemonic(), Some("v_add_u32"));
    }

    #[test]
    fn no_table_has_a_damaged_row() {
        for isa in &BUILT_IN {
            assert!(isa.descs().filter(|desc| desc.is_real()).count() > 1000, "{isa:?}");
        }
    }

    #[test]
    fn each_kind_of_event_has_one_counter() {
        for isa in &BUILT_IN {
            let is_gfx12s = |event| matches!(event, Events::IMAGE_SAMPLE | Events::RAY_INTERSECTION);
            for event in Events::all().iter().filter(|&event| isa.generation == Generation::Gfx12 || !is_gfx12s(event))
            {
                assert_eq!(isa.counters.counting(event).count(), 1, "{isa:?}");
            }
        }
    }

    #[test]
    fn the_built_in_descriptors_match_the_table() {
        for desc in [InstDesc::COPY, InstDesc::IMPLICIT_DEF, InstDesc::PHI, InstDesc::REG_SEQUENCE, InstDesc::UNKNOWN] {
            assert_eq!(desc, Isa::DEFAULT.desc(desc.opcode));
        }
    }

    #[test]
    fn operands_are_found_by_role() {
        let add = Isa::DEFAULT.desc(op::V_ADDC_U32_e64);
        let carry = &add.operands()[add.index_of(Role::Src2).unwrap()];
        assert_eq!(carry.class(Wave::W64), Some(class::SREG_64_XEXEC));
        assert!(carry.is_thread_mask() && add.is(Flags::VOP3) && add.result_count() == 2);
        assert_eq!(Isa::DEFAULT.desc(op::S_ADD_CO_PSEUDO).index_of(Role::CarryOut), Some(1));
        assert_eq!(Isa::DEFAULT.desc(op::V_ADD_F32_e32).implicit_uses(), [PhysReg::MODE, PhysReg::EXEC]);
    }

    #[test]
    fn classes_and_subregister_indices_have_the_numbers_of_the_release() {
        assert_eq!(Isa::DEFAULT.class_numbered(3), Some(class::VGPR_16));
        assert_eq!(Isa::DEFAULT.class_number(class::VGPR_16), Some(3));
        assert_eq!([0, 3].map(|number| Isa::DEFAULT.subreg_numbered(number)), [None, Some(SubReg::SUB0)]);
    }
}
