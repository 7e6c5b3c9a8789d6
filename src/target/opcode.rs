//! The opcode table: every opcode that GFX11 MIR can hold, and the pseudo-opcodes of other chips.

use std::fmt;

use super::names::{NameTable, Spelling};
use super::{Bank, OperandSpec, OperandType, PhysReg, RegClass, Role};

include!(concat!(env!("OUT_DIR"), "/opcodes.rs"));
include!(concat!(env!("OUT_DIR"), "/families.rs"));

/// Bytes, results, flags, and the places of operands, implicit definitions and implicit uses.
struct Shape(u8, u8, u64, (u16, u16), (u16, u16), (u16, u16));

/// Where a shape has its operands, so that no question about them is a search.
#[derive(Clone, Copy)]
struct Layout {
    /// By role. An absent one has `u8::MAX`.
    positions: [u8; Role::Other as usize + 1],
    /// A bit for each position that reads a value, and so is no result and no mere field.
    inputs: u32,
}

static LAYOUTS: [Layout; SHAPES.len()] = {
    let mut layouts = [Layout { positions: [u8::MAX; _], inputs: 0 }; _];
    let mut shape = 0;
    while shape < SHAPES.len() {
        let Shape(_, results, _, (start, end), ..) = SHAPES[shape];
        let mut index = (end - start) as u8;
        while index > 0 {
            index -= 1;
            let spec = SPECS[start as usize + index as usize];
            layouts[shape].positions[spec.role as usize] = index;
            if index >= results && (!matches!(spec.ty, OperandType::Field) || matches!(spec.role, Role::Imm)) {
                layouts[shape].inputs |= 1 << index;
            }
        }
        shape += 1;
    }
    layouts
};

bitflags::bitflags! {
    /// LLVM's facts about an opcode.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Flags: u64 {
        const SALU = 1 << 0;
        const VALU = 1 << 1;
        const SOP1 = 1 << 2;
        const SOP2 = 1 << 3;
        const SOPC = 1 << 4;
        const SOPK = 1 << 5;
        const SOPP = 1 << 6;
        const VOP1 = 1 << 7;
        const VOP2 = 1 << 8;
        const VOPC = 1 << 9;
        const VOP3 = 1 << 10;
        const VOP3P = 1 << 11;
        const SDWA = 1 << 12;
        const DPP = 1 << 13;
        const TRANS = 1 << 14;
        const MUBUF = 1 << 15;
        const MTBUF = 1 << 16;
        const SMEM = 1 << 17;
        const IMAGE = 1 << 18;
        const EXPORT = 1 << 19;
        /// Flat, global or scratch. `GLOBAL` and `SCRATCH` narrow it.
        const FLAT = 1 << 20;
        const GLOBAL = 1 << 21;
        const SCRATCH = 1 << 22;
        const DS = 1 << 23;
        const SPILL = 1 << 24;
        const LDSDIR = 1 << 25;
        const VINTERP = 1 << 26;
        /// The source modifiers select halves.
        const OP_SEL = 1 << 27;
        const DOT = 1 << 28;
        const ATOMIC = 1 << 29;
        const WMMA = 1 << 30;
        const NEVER_UNIFORM = 1 << 31;
        const GWS = 1 << 32;
        /// More explicit operands may follow the listed ones.
        const VARIADIC = 1 << 33;
        /// Emits no code.
        const META = 1 << 34;
        const RETURN = 1 << 35;
        const CALL = 1 << 36;
        /// Control never reaches the next instruction.
        const BARRIER = 1 << 37;
        const TERMINATOR = 1 << 38;
        const BRANCH = 1 << 39;
        const LOADS = 1 << 40;
        const STORES = 1 << 41;
        const SIDE_EFFECTS = 1 << 42;
        const COMMUTABLE = 1 << 43;
        /// The result depends on which threads are active.
        const CONVERGENT = 1 << 44;
        const GLOBAL_ISEL = 1 << 45;
        /// GFX11 has no such instruction.
        const OTHER_CHIPS = 1 << 46;
        /// Assembly spells out `_e32` or `_e64`.
        const SUFFIXED = 1 << 47;
        /// Some operand takes a 16-bit register.
        const HALF_OPERANDS = 1 << 48;
        /// Some input is a thread mask.
        const MASK_INPUTS = 1 << 49;
        /// Some result is a thread mask.
        const MASK_RESULTS = 1 << 50;
        /// Only moves lanes, as COPY, PHI and REG_SEQUENCE do.
        const COPY_LIKE = 1 << 51;
        /// Names registers without using them.
        const DEBUG = 1 << 52;
        /// Writes EXEC without naming it.
        const SETS_EXEC = 1 << 53;
        /// Reads or writes VCC without naming it.
        const IMPLIES_VCC = 1 << 54;
        /// In a pixel shader it reads its operands in the whole quad. LLVM calls this flag `WQM`.
        const DERIVATIVES = 1 << 55;
        /// Helper threads must not execute it. LLVM calls this flag `DisableWQM`.
        const EXACT = 1 << 56;

        const VMEM = Self::MUBUF.bits() | Self::MTBUF.bits() | Self::IMAGE.bits() | Self::FLAT.bits();
    }
}

/// An opcode of LLVM 22: its id, above the id of its shape, so that most questions take one load.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Opcode(u32);

/// The opcodes by LLVM's names: `op::V_ADD_U32_e64`. `op::UNKNOWN` stands for any other.
#[allow(dead_code, non_upper_case_globals, reason = "generated for every opcode")]
pub(crate) mod constants {
    use super::Opcode;
    include!(concat!(env!("OUT_DIR"), "/opcode_constants.rs"));
}

impl Opcode {
    const fn new(id: u16, shape: u16) -> Self {
        Self((id as u32) << 16 | shape as u32)
    }

    /// `None` past the end of the table, which is how a row says that it lacks some kin.
    fn numbered(id: u16) -> Option<Self> {
        SHAPE_OF.get(usize::from(id)).map(|&shape| Self::new(id, shape))
    }

    #[inline]
    pub fn named(name: impl AsRef<[u8]>) -> Option<Self> {
        Self::numbered(NAMES.id(name.as_ref())?)
    }

    pub fn suggest(name: &str) -> Option<&'static str> {
        NAMES.nearest(name)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        NAMES.ids().filter_map(Self::numbered)
    }

    fn id(self) -> u16 {
        (self.0 >> 16) as u16
    }

    /// Its place in the tables that have an entry for each opcode.
    fn row(self) -> usize {
        self.id().into()
    }

    fn shape(self) -> &'static Shape {
        &SHAPES[usize::from(self.0 as u16)]
    }

    fn layout(self) -> &'static Layout {
        &LAYOUTS[usize::from(self.0 as u16)]
    }

    pub fn name(self) -> &'static str {
        NAMES.name(self.id())
    }

    pub fn spelling(self) -> Spelling {
        NAMES.spelling(self.id())
    }

    pub fn family(self) -> Family {
        FAMILY_OF[self.row()]
    }

    /// The GFX11 mnemonic without its encoding suffix, unless the opcode must be expanded first.
    pub fn mnemonic(self) -> Option<&'static str> {
        let (start, end) = (MNEMONIC_START[self.row()], MNEMONIC_END[self.row()]);
        (start != end).then(|| &MNEMONICS[start.into()..end.into()])
    }

    /// Whether any of `flags` holds.
    pub fn is(self, flags: Flags) -> bool {
        self.shape().2 & flags.bits() != 0
    }

    /// The size of the encoding without a literal. For a pseudo-opcode it is LLVM's estimate.
    pub fn bytes(self) -> u32 {
        self.shape().0.into()
    }

    /// How many of the explicit operands are results. They come first.
    pub fn result_count(self) -> usize {
        self.shape().1.into()
    }

    pub fn operands(self) -> &'static [OperandSpec] {
        slice(&SPECS, self.shape().3)
    }

    pub fn implicit_defs(self) -> &'static [PhysReg] {
        slice(&IMPLICIT, self.shape().4)
    }

    pub fn implicit_uses(self) -> &'static [PhysReg] {
        slice(&IMPLICIT, self.shape().5)
    }

    pub fn index_of(self, role: Role) -> Option<usize> {
        Some(self.layout().positions[role as usize]).filter(|&index| index != u8::MAX).map(usize::from)
    }

    /// The explicit operands that read a value, with their positions: all but results and mere fields.
    #[inline]
    pub fn inputs(self) -> impl Iterator<Item = (usize, &'static OperandSpec)> {
        let (specs, mut rest) = (self.operands(), self.layout().inputs);
        std::iter::from_fn(move || {
            let index = rest.trailing_zeros() as usize;
            rest &= rest.wrapping_sub(1);
            Some((index, specs.get(index)?))
        })
    }

    pub fn has(self, role: Role) -> bool {
        self.index_of(role).is_some()
    }

    /// The opcode that computes the same once `Src0` and `Src1` are swapped.
    pub fn commuted(self) -> Option<Self> {
        Self::numbered(COMMUTED[self.row()])
    }

    /// The 32-bit encoding of a VOP3 opcode.
    pub fn as_e32(self) -> Option<Self> {
        self.reencoded().filter(|&other| other < self)
    }

    /// The VOP3 encoding of a 32-bit VALU opcode.
    pub fn as_e64(self) -> Option<Self> {
        self.reencoded().filter(|&other| other > self)
    }

    /// Opcodes are ordered by name, so the lesser of the two is the `_e32` one.
    fn reencoded(self) -> Option<Self> {
        Self::numbered(OTHER_ENCODING[self.row()])
    }

    /// The form of a VOP3 comparison that writes EXEC and nothing else.
    pub fn as_cmpx(self) -> Option<Self> {
        let test = self.name().strip_prefix("V_CMP_")?.strip_suffix("_e64")?;
        Self::joined(&["V_CMPX_", test, "_nosdst_e64"])
    }

    /// The form of a global or scratch access that takes its whole address from VGPRs.
    pub fn without_saddr(self) -> Option<Self> {
        self.respelled("_SADDR", "").or_else(|| self.respelled("_SVS", ""))
    }

    /// The form of a global access that adds a 32-bit VGPR to a base in SGPRs.
    pub fn with_saddr(self) -> Option<Self> {
        let marked = self.respelled("_t16", "_SADDR_t16").or_else(|| self.respelled("_RTN", "_SADDR_RTN"));
        marked.or_else(|| Self::joined(&[self.name(), "_SADDR"]))
    }

    /// The plain opcode behind one that is marked as a terminator, such as `S_MOV_B32_term`.
    pub fn without_term(self) -> Option<Self> {
        self.respelled("_term", "")
    }

    /// The counterpart of a true16 opcode that keeps its 16-bit values in whole VGPRs.
    pub fn without_true16(self) -> Option<Self> {
        ["_fake16", "", "_gfx9"].into_iter().find_map(|spelling| self.respelled("_t16", spelling))
    }

    /// Whether this is a form that [`Opcode::without_true16`] gives and true16 code has no use for.
    pub fn is_fake16(self) -> bool {
        self.respelled("_fake16", "_t16").is_some()
    }

    pub fn is_debug(self) -> bool {
        self.is(Flags::DEBUG)
    }

    /// The opcodes that mark a value for whole-quad or whole-wave mode. They copy within any bank.
    pub fn is_mode_copy(self) -> bool {
        use constants::*;
        matches!(self, WQM | SOFT_WQM | STRICT_WQM | STRICT_WWM)
    }

    /// The two opcodes that a `V_DUAL` pair issues together.
    pub fn dual_halves(self) -> Option<[Self; 2]> {
        let (x, y) = self.name().strip_prefix("V_DUAL_")?.strip_suffix("_gfx11")?.split_once("_X_")?;
        Some([Self::named(format!("V_{x}"))?, Self::named(format!("V_{y}"))?])
    }

    /// The VOP3 opcode, true16 if there is such a form, that is named as this SALU opcode or makes the same test.
    pub(super) fn vector_namesake(self) -> Option<Self> {
        Self::numbered(ON_VALU[self.row()])
    }

    /// The GFX11 opcode whose name has `new` where this one's has `old`, which starts with `_`.
    pub(super) fn respelled(self, old: &str, new: &str) -> Option<Self> {
        // The names are too short to repay the set-up of `str::find`.
        let name = self.name();
        let at = (0..name.len()).find(|&at| name.as_bytes()[at] == b'_' && name[at..].starts_with(old))?;
        Self::joined(&[&name[..at], new, &name[at + old.len()..]])
    }

    /// The GFX11 opcode whose name is `parts` in a row.
    fn joined(parts: &[&str]) -> Option<Self> {
        let mut buffer = [0; 96];
        let mut len = 0;
        for part in parts {
            buffer.get_mut(len..len + part.len())?.copy_from_slice(part.as_bytes());
            len += part.len();
        }
        Self::named(&buffer[..len]).filter(|opcode| !opcode.is(Flags::OTHER_CHIPS))
    }
}

fn slice<T>(pool: &'static [T], (start, end): (u16, u16)) -> &'static [T] {
    &pool[start.into()..end.into()]
}

impl fmt::Debug for Opcode {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::{Wave, class, op};

    #[test]
    fn every_name_finds_its_opcode() {
        assert!(Opcode::all().all(|opcode| Opcode::named(opcode.name()) == Some(opcode)));
        assert_eq!(Opcode::named("V_ADD_F17_e64"), None);
        assert_eq!(Opcode::suggest("V_ADD_U32_e46"), Some("V_ADD_U32_e64"));
    }

    #[test]
    fn operands_are_found_by_role() {
        let add = op::V_ADDC_U32_e64;
        let carry = &add.operands()[add.index_of(Role::Src2).unwrap()];
        assert_eq!(carry.class(Wave::W64), Some(class::SREG_64_XEXEC));
        assert!(carry.is_thread_mask() && add.is(Flags::VOP3) && add.result_count() == 2);
        assert_eq!(op::S_ADD_CO_PSEUDO.index_of(Role::CarryOut), Some(1));
        assert_eq!(op::V_ADD_F32_e32.implicit_uses(), [PhysReg::MODE, PhysReg::EXEC]);
    }

    #[test]
    fn related_opcodes() {
        assert_eq!(op::V_ADD_F16_t16_e64.as_e32(), Some(op::V_ADD_F16_t16_e32));
        assert_eq!(op::V_ADD_F16_t16_e32.as_e64(), Some(op::V_ADD_F16_t16_e64));
        assert_eq!((op::V_ADD_F16_t16_e32.as_e32(), op::V_ADD_F16_t16_e64.as_e64()), (None, None));
        assert_eq!(op::S_CMPK_LG_U32.vector_namesake(), Some(op::V_CMP_NE_U32_e64));
        assert_eq!(op::V_ADD_F16_t16_e64.family(), op::V_ADD_F16_fake16_e32.family());
        assert_eq!(op::V_SUB_U32_e64.commuted(), Some(op::V_SUBREV_U32_e64));
        assert_eq!(op::V_LSHLREV_B32_e64.commuted(), None);
        assert_eq!(op::GLOBAL_LOAD_DWORD_SADDR.without_saddr(), Some(op::GLOBAL_LOAD_DWORD));
        assert_eq!(op::V_ADD_U32_e32.mnemonic(), Some("v_add_nc_u32"));
    }
}
