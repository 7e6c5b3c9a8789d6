//! One instruction set for each LLVM release and chip generation.

use std::fmt;

use super::table::{Files, Tables};
use super::{InstDesc, Opcode, RegClass, SubReg};

/// What one LLVM release knows about one generation of chips.
pub(crate) struct Isa {
    name: &'static str,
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

static LLVM22_GFX11: Isa = Isa { name: "GFX11 on LLVM 22", tables: tables!("llvm22/gfx1150") };

impl Isa {
    /// For input that names no chip.
    pub const DEFAULT: &Self = &LLVM22_GFX11;

    /// An opcode that the generation lacks has a descriptor too, which says so.
    #[inline]
    pub fn desc(&self, opcode: Opcode) -> &InstDesc {
        self.tables.desc(opcode)
    }

    #[cfg(test)]
    pub fn descs(&self) -> impl Iterator<Item = &InstDesc> {
        Opcode::all().map(|opcode| self.desc(opcode))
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

/// Each instruction set is one `static`.
impl PartialEq for Isa {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Isa {}

impl fmt::Debug for Isa {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::parse_function;
    use crate::target::{Flags, PhysReg, Role, Target, Wave, class, op};

    /// A few rows of what the extractor writes for gfx942.
    static GFX942: Isa = Isa {
        name: "part of gfx942",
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
        let both = |opcode| [&LLVM22_GFX11, &GFX942].map(|isa| isa.desc(opcode));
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
            let desc = LLVM22_GFX11.desc(Opcode::named(name).unwrap());
            assert_eq!(desc.is_available(), !rest.contains(" unavailable"), "{name}");
        }
    }

    #[test]
    fn the_built_in_descriptors_match_the_table() {
        for desc in [InstDesc::COPY, InstDesc::IMPLICIT_DEF, InstDesc::PHI, InstDesc::REG_SEQUENCE, InstDesc::UNKNOWN] {
            assert_eq!(desc, LLVM22_GFX11.desc(desc.opcode));
        }
    }

    #[test]
    fn operands_are_found_by_role() {
        let add = LLVM22_GFX11.desc(op::V_ADDC_U32_e64);
        let carry = &add.operands()[add.index_of(Role::Src2).unwrap()];
        assert_eq!(carry.class(Wave::W64), Some(class::SREG_64_XEXEC));
        assert!(carry.is_thread_mask() && add.is(Flags::VOP3) && add.result_count() == 2);
        assert_eq!(LLVM22_GFX11.desc(op::S_ADD_CO_PSEUDO).index_of(Role::CarryOut), Some(1));
        assert_eq!(LLVM22_GFX11.desc(op::V_ADD_F32_e32).implicit_uses(), [PhysReg::MODE, PhysReg::EXEC]);
    }

    #[test]
    fn classes_and_subregister_indices_have_the_numbers_of_the_release() {
        assert_eq!(LLVM22_GFX11.class_numbered(3), Some(class::VGPR_16));
        assert_eq!(LLVM22_GFX11.class_number(class::VGPR_16), Some(3));
        assert_eq!([0, 3].map(|number| LLVM22_GFX11.subreg_numbered(number)), [None, Some(SubReg::SUB0)]);
    }
}
