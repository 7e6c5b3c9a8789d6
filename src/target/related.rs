//! Finds the other forms of an opcode, which LLVM's names give away: `V_ADD_F32_e32` for `V_ADD_F32_e64`.

use super::{Flags, Opcode, op};

/// The other forms of one opcode. Each is there only if the generation has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Related {
    /// The opcode that computes the same once `Src0` and `Src1` are swapped.
    pub commuted: Option<Opcode>,
    /// The 32-bit encoding of a VOP3 opcode.
    pub e32: Option<Opcode>,
    /// The VOP3 encoding of a 32-bit VALU opcode.
    pub e64: Option<Opcode>,
    /// The form of a VOP3 comparison that writes EXEC and nothing else.
    pub cmpx: Option<Opcode>,
    /// The VOP3 opcode that has this SALU opcode's name or makes the same test. It is the true16 form if there is one.
    pub valu: Option<Opcode>,
    /// The form of a global access that adds a 32-bit VGPR to a base in SGPRs.
    pub with_saddr: Option<Opcode>,
    /// The form of a global or scratch access that takes its whole address from VGPRs.
    pub without_saddr: Option<Opcode>,
    /// The form of a scratch access that adds no SGPR to its address.
    pub without_scratch_base: Option<Opcode>,
    /// The plain opcode behind one that is marked as a terminator, such as `S_MOV_B32_term`.
    pub without_term: Option<Opcode>,
    /// The true16 counterpart of a `_fake16` opcode.
    pub true16: Option<Opcode>,
    /// The counterpart of a true16 opcode that keeps its 16-bit values in whole VGPRs.
    pub without_true16: Option<Opcode>,
    /// What the generation has in place of an opcode that it lacks, under another name.
    pub renamed: Option<Opcode>,
    /// The real opcodes behind a true16 pseudo-opcode, for when its 16-bit operand is the low half and when it is the
    /// high half. Assembly names the whole register.
    pub for_halves: Option<[Opcode; 2]>,
    /// The two opcodes that a `V_DUAL` pair issues together.
    pub dual_halves: Option<[Opcode; 2]>,
}

impl Related {
    pub(super) const NONE: Self = Self {
        commuted: None,
        e32: None,
        e64: None,
        cmpx: None,
        valu: None,
        with_saddr: None,
        without_saddr: None,
        without_scratch_base: None,
        without_term: None,
        true16: None,
        without_true16: None,
        renamed: None,
        for_halves: None,
        dual_halves: None,
    };
}

/// Looks for opcodes by name among those that one generation has.
pub(super) struct Finder<'a> {
    pub is_available: &'a dyn Fn(Opcode) -> bool,
}

impl Finder<'_> {
    /// `swapped` is the opcode that LLVM pairs with this one, as it pairs V_SUBREV with V_SUB.
    pub fn related(&self, opcode: Opcode, flags: Flags, swapped: Option<Opcode>) -> Related {
        let name = opcode.name();
        let first_of = |edits: &[(&str, &str)]| edits.iter().find_map(|(old, new)| self.renamed(opcode, old, new));
        let test = name.strip_prefix("V_CMP_").and_then(|rest| rest.strip_suffix("_e64"));
        Related {
            commuted: Some(swapped.unwrap_or(opcode))
                .filter(|&other| flags.contains(Flags::COMMUTABLE) && (self.is_available)(other)),
            e32: first_of(&[("_e64", "_e32")]),
            e64: first_of(&[("_e32", "_e64")]),
            cmpx: test.and_then(|test| self.named(&format!("V_CMPX_{test}_nosdst_e64"))),
            valu: self.valu(name),
            with_saddr: first_of(&[("_t16", "_SADDR_t16"), ("_RTN", "_SADDR_RTN")])
                .or_else(|| self.named(&format!("{name}_SADDR"))),
            without_saddr: first_of(&[("_SADDR", ""), ("_SVS", "")]),
            without_scratch_base: first_of(&[("_SADDR", "_ST"), ("_SVS", "")]),
            without_term: first_of(&[("_term", "")]),
            true16: first_of(&[("_fake16", "_t16")]),
            without_true16: first_of(&[("_t16", "_fake16"), ("_t16", ""), ("_t16", "_gfx9")]),
            renamed: first_of(&[("_e64", "_pseudo_e64"), ("_OFFEN", "_VBUFFER_OFFEN")])
                .filter(|_| !(self.is_available)(opcode)),
            for_halves: self.for_halves(opcode, flags),
            dual_halves: dual_halves(name),
        }
    }

    fn named(&self, name: &str) -> Option<Opcode> {
        Opcode::named(name).filter(|&opcode| (self.is_available)(opcode))
    }

    /// The opcode whose name has `new` where that of `opcode` has `old`.
    fn renamed(&self, opcode: Opcode, old: &str, new: &str) -> Option<Opcode> {
        let name = opcode.name();
        name.contains(old).then(|| self.named(&name.replacen(old, new, 1)))?
    }

    fn valu(&self, scalar: &str) -> Option<Opcode> {
        let vop3 = |name: &str| ["_t16_e64", "_e64"].iter().find_map(|form| self.named(&format!("V_{name}{form}")));
        let operation =
            scalar.trim_start_matches("V_").trim_end_matches("_e64").strip_prefix("S_")?.replace("CMPK_", "CMP_");
        // Between integers, the VALU calls "less or greater" "not equal".
        vop3(&operation).or_else(|| vop3(&operation.replace("CMP_LG_", "CMP_NE_")))
    }

    fn for_halves(&self, opcode: Opcode, flags: Flags) -> Option<[Opcode; 2]> {
        Some(match opcode {
            op::V_FMA_MIX_F16_t16 => [op::V_FMA_MIXLO_F16, op::V_FMA_MIXHI_F16],
            op::DS_WRITE_B8_t16 => [op::DS_WRITE_B8_gfx9, op::DS_WRITE_B8_D16_HI],
            op::DS_WRITE_B16_t16 => [op::DS_WRITE_B16_gfx9, op::DS_WRITE_B16_D16_HI],
            _ if flags.intersects(Flags::DS) => {
                [self.renamed(opcode, "_t16", "_D16")?, self.renamed(opcode, "_t16", "_D16_HI")?]
            }
            _ if flags.intersects(Flags::VMEM) => {
                let low = self.renamed(opcode, "_t16", "")?;
                let edits = [("_D16", "_D16_HI"), ("_BYTE", "_BYTE_D16_HI"), ("_SHORT", "_SHORT_D16_HI")];
                [low, edits.iter().find_map(|(old, new)| self.renamed(low, old, new))?]
            }
            _ => return None,
        })
    }
}

/// `V_DUAL_MOV_B32_e32_X_ADD_F32_e32_gfx11` issues `V_MOV_B32_e32` and `V_ADD_F32_e32`.
fn dual_halves(name: &str) -> Option<[Opcode; 2]> {
    let (both, _generation) = name.strip_prefix("V_DUAL_")?.rsplit_once('_')?;
    let (x, y) = both.split_once("_X_")?;
    Some([Opcode::named(format!("V_{x}"))?, Opcode::named(format!("V_{y}"))?])
}

#[cfg(test)]
mod tests {
    use crate::target::{Isa, op};

    #[test]
    fn other_forms_are_found_only_where_the_generation_has_them() {
        let related = |opcode| Isa::DEFAULT.desc(opcode).related;
        assert_eq!(related(op::V_ADD_F16_t16_e64).e32, Some(op::V_ADD_F16_t16_e32));
        assert_eq!(related(op::V_ADD_F16_t16_e32).e64, Some(op::V_ADD_F16_t16_e64));
        assert_eq!((related(op::V_ADD_F16_t16_e32).e32, related(op::V_ADD_F16_t16_e64).e64), (None, None));
        assert_eq!(related(op::S_CMPK_LG_U32).valu, Some(op::V_CMP_NE_U32_e64));
        assert_eq!(related(op::V_SUB_U32_e64).commuted, Some(op::V_SUBREV_U32_e64));
        assert_eq!(related(op::V_LSHLREV_B32_e64).commuted, None);
        assert_eq!(related(op::GLOBAL_LOAD_DWORD_SADDR).without_saddr, Some(op::GLOBAL_LOAD_DWORD));
    }
}
