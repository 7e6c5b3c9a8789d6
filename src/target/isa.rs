//! One instruction set for each LLVM release and chip generation.

use std::fmt;

use super::calls::CalleeSaved;
use super::field::{FieldFormat, OffsetFormats};
use super::limits::Limits;
use super::table::{Files, Tables};
use super::{Counters, InstDesc, Opcode, RegClass, Role, SubReg, gfx11};

/// Chips that share an instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generation {
    /// RDNA3 and RDNA3.5.
    Gfx11,
}

/// Work that needs more of an instruction set than its operand lists. A new `Isa` can gain these one at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Capability {
    /// All the rules of `check`, and the uniformity that `lanes` shows.
    Check,
    /// The passes that choose instructions, such as `fix-sgpr-copies`.
    Transform,
    /// `run`, `equiv` and `blame`.
    Execute,
    /// `asm`. The back end is written for [`Isa::DEFAULT`] alone.
    Compile,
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
    offsets: OffsetFormats,
    tables: Tables,
}

/// The tables in a folder under `tables/`.
macro_rules! tables {
    ($folder:literal) => {
        Tables::new(Files {
            opcodes: include_str!(concat!("tables/", $folder, "/opcodes.txt")),
            shapes: include_str!(concat!("tables/", $folder, "/shapes.txt")),
            classes: include_str!(concat!("tables/", $folder, "/classes.txt")),
            subregs: include_str!(concat!("tables/", $folder, "/subregs.txt")),
        })
    };
}

/// The default comes first.
static ALL: [Isa; 1] = [Isa {
    release: 22,
    generation: Generation::Gfx11,
    capabilities: &[Capability::Check, Capability::Transform, Capability::Execute, Capability::Compile],
    counters: gfx11::COUNTERS,
    limits: gfx11::LIMITS,
    callee_saved: CalleeSaved::SINCE_LLVM_21,
    offsets: gfx11::OFFSETS,
    tables: tables!("llvm22/gfx1150"),
}];

impl Isa {
    /// For input that names no chip and no release.
    pub const DEFAULT: &Self = &ALL[0];

    pub fn find(release: u32, generation: Generation) -> Option<&'static Self> {
        ALL.iter().find(|isa| isa.release == release && isa.generation == generation)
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
        self.tables.classes().iter().position(|&listed| listed == class).map(|number| number as u16)
    }

    pub fn class_numbered(&self, number: u16) -> Option<RegClass> {
        self.tables.classes().get(usize::from(number)).copied()
    }

    /// The subregister index that MIR may write as `number`, as in a REG_SEQUENCE.
    pub fn subreg_numbered(&self, number: i64) -> Option<SubReg> {
        self.tables.subregs().get(usize::try_from(number).ok()?.checked_sub(1)?).copied()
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
    use crate::target::{Events, Flags, PhysReg, Target, Wave, class, op};

    /// A few rows of what the extractor writes for gfx942. Only the tables differ from GFX11's.
    static GFX942: Isa = Isa {
        release: 22,
        generation: Generation::Gfx11,
        capabilities: &[],
        counters: gfx11::COUNTERS,
        limits: gfx11::LIMITS,
        callee_saved: CalleeSaved::SINCE_LLVM_21,
        offsets: gfx11::OFFSETS,
        tables: Tables::new(Files {
            opcodes: include_str!("tables/gfx942-excerpt/opcodes.txt"),
            shapes: include_str!("tables/gfx942-excerpt/shapes.txt"),
            classes: "",
            subregs: "",
        }),
    };

    fn result_class(desc: &InstDesc) -> Option<RegClass> {
        desc.operands()[0].class(Wave::W64)
    }

    #[test]
    fn one_name_has_a_descriptor_in_each_generation() {
        let both = |opcode| [Isa::DEFAULT, &GFX942].map(|isa| isa.desc(opcode));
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
        let desc = GFX942.desc(op::V_MOV_B32_dpp8_gfx11);
        assert!(!desc.is_available() && desc.is(Flags::SIDE_EFFECTS) && desc.is(Flags::VARIADIC));
    }

    #[test]
    fn instructions_follow_their_function_to_another_isa() {
        let mut func = parse_function("bb.0:\n $vgpr0 = V_ADD_U32_e32 1, $vgpr0, implicit $exec");
        func.set_target(Target { isa: &GFX942, ..func.target });
        assert_eq!(func.all_insts().next().unwrap().desc().mnemonic(), Some("v_add_u32"));
    }

    #[test]
    fn every_row_of_the_table_is_found_and_parsed() {
        let rows = include_str!("tables/llvm22/gfx1150/opcodes.txt").lines();
        for (name, rest) in rows.filter_map(|row| row.split_once(' ')) {
            let desc = Isa::DEFAULT.desc(Opcode::named(name).unwrap());
            assert_eq!(desc.is_available(), !rest.contains(" unavailable"), "{name}");
        }
    }

    #[test]
    fn no_table_has_a_damaged_row() {
        for isa in &ALL {
            assert!(isa.descs().filter(|desc| desc.is_real()).count() > 1000, "{isa:?}");
        }
    }

    #[test]
    fn each_kind_of_event_has_one_counter() {
        for isa in &ALL {
            assert!(Events::all().iter().all(|event| isa.counters.counting(event).count() == 1), "{isa:?}");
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
