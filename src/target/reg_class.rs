//! Register classes: every one that some LLVM release has, with its width, bank and members.

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use super::names::{AddedNames, NameTable};
use super::{File, LaneMask, PhysReg, SubReg};

include!(concat!(env!("OUT_DIR"), "/classes.rs"));

/// The members of all classes, as the tables spell them.
static MEMBERS: &str = include_str!(concat!(env!("OUT_DIR"), "/class_members.txt"));
/// For each class, a row with a bit for each class that contains it.
static SUPERCLASSES: &[[u8; ROWS.len().div_ceil(8)]] =
    include_bytes!(concat!(env!("OUT_DIR"), "/superclasses.bin")).as_chunks().0;

static ADDED: AddedNames<(ClassRow, Vec<Members>)> = AddedNames::after(&NAMES);

/// The kind of register that a class holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Bank {
    /// SGPRs and the special scalar registers.
    Sgpr,
    Vgpr,
    Agpr,
    /// More than one file, as in `vs_32` and `av_64`.
    Mixed,
    /// `vreg_1`: one bit for each thread, until it is lowered to a thread mask.
    Boolean,
    /// A GlobalISel value, which has a type and perhaps a bank, but no class yet.
    Unselected,
}

impl Bank {
    /// Whether each thread has its own register. Of the mixed classes, only the `av` ones can be allocated.
    pub fn is_vector(self) -> bool {
        matches!(self, Self::Vgpr | Self::Agpr | Self::Mixed)
    }
}

struct ClassRow {
    class: RegClass,
    bits: u16,
    is_allocatable: bool,
    takes_sgprs: bool,
    /// Its part of [`MEMBERS`].
    members: Range<u32>,
}

/// Registers by their first dwords, which are evenly spaced.
pub(super) struct Members {
    first: PhysReg,
    last: PhysReg,
    step_in_lanes: u8,
}

impl Members {
    /// Reads a run such as `sgpr:0:104:2`, or a special register such as `vcc`.
    pub fn parse(text: &str) -> Option<Self> {
        let [file, first, last, step] = Vec::from_iter(text.split(':'))[..] else {
            let reg = PhysReg::named(text)?.first_dword();
            return Some(Self { first: reg, last: reg, step_in_lanes: 2 });
        };
        let numbered = |number| PhysReg::named(&format!("{file}{number}"));
        let step_in_lanes = step.parse::<u8>().ok()?.checked_mul(2).filter(|&step| step > 0)?;
        Some(Self { first: numbered(first)?, last: numbered(last)?, step_in_lanes })
    }

    /// The first lane of each register.
    pub fn first_lanes(self) -> impl Iterator<Item = usize> {
        (self.first.lane_range().start..=self.last.lane_range().start).step_by(self.step_in_lanes.into())
    }

    fn include(&self, reg: PhysReg) -> bool {
        let [first, last, at] = [self.first, self.last, reg.first_dword()].map(|reg| reg.lane_range().start);
        (first..=last).contains(&at) && (at - first).is_multiple_of(self.step_in_lanes.into())
    }

    fn are_within(&self, other: &Self) -> bool {
        other.include(self.first)
            && other.include(self.last)
            && (self.first == self.last || self.step_in_lanes.is_multiple_of(other.step_in_lanes))
    }
}

/// A register class. Each release numbers them in its own way: see [`Isa::class_number`](super::Isa::class_number).
///
/// It carries its width and bank, which nearly every look at an operand asks for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(align(4))]
pub(crate) struct RegClass {
    id: u16,
    lanes: u8,
    bank: Bank,
}

/// The classes by name, in capitals: `class::VGPR_32`.
#[allow(dead_code, reason = "generated for every class")]
pub(crate) mod constants {
    use super::{Bank, RegClass};
    include!(concat!(env!("OUT_DIR"), "/class_constants.rs"));
}

use constants::*;

/// One class for each width that a register can have.
#[rustfmt::skip]
const USUAL_SGPR_CLASSES: [RegClass; 15] = [
    SGPR_LO16, SREG_32, SREG_64, SGPR_96, SGPR_128, SGPR_160, SGPR_192, SGPR_224, SGPR_256, SGPR_288, SGPR_320,
    SGPR_352, SGPR_384, SGPR_512, SGPR_1024,
];
#[rustfmt::skip]
const USUAL_VGPR_CLASSES: [RegClass; 15] = [
    VGPR_16, VGPR_32, VREG_64, VREG_96, VREG_128, VREG_160, VREG_192, VREG_224, VREG_256, VREG_288, VREG_320,
    VREG_352, VREG_384, VREG_512, VREG_1024,
];

/// The classes of tuples of one width: of VGPRs, of AGPRs and of either. The second of each pair starts at even numbers.
type TupleClasses = [[RegClass; 2]; 3];

#[rustfmt::skip]
const TUPLE_CLASSES: [TupleClasses; 14] = [
    [[VGPR_32, VGPR_32], [AGPR_32, AGPR_32], [AV_32, AV_32]],
    [[VREG_64, VREG_64_ALIGN2], [AREG_64, AREG_64_ALIGN2], [AV_64, AV_64_ALIGN2]],
    [[VREG_96, VREG_96_ALIGN2], [AREG_96, AREG_96_ALIGN2], [AV_96, AV_96_ALIGN2]],
    [[VREG_128, VREG_128_ALIGN2], [AREG_128, AREG_128_ALIGN2], [AV_128, AV_128_ALIGN2]],
    [[VREG_160, VREG_160_ALIGN2], [AREG_160, AREG_160_ALIGN2], [AV_160, AV_160_ALIGN2]],
    [[VREG_192, VREG_192_ALIGN2], [AREG_192, AREG_192_ALIGN2], [AV_192, AV_192_ALIGN2]],
    [[VREG_224, VREG_224_ALIGN2], [AREG_224, AREG_224_ALIGN2], [AV_224, AV_224_ALIGN2]],
    [[VREG_256, VREG_256_ALIGN2], [AREG_256, AREG_256_ALIGN2], [AV_256, AV_256_ALIGN2]],
    [[VREG_288, VREG_288_ALIGN2], [AREG_288, AREG_288_ALIGN2], [AV_288, AV_288_ALIGN2]],
    [[VREG_320, VREG_320_ALIGN2], [AREG_320, AREG_320_ALIGN2], [AV_320, AV_320_ALIGN2]],
    [[VREG_352, VREG_352_ALIGN2], [AREG_352, AREG_352_ALIGN2], [AV_352, AV_352_ALIGN2]],
    [[VREG_384, VREG_384_ALIGN2], [AREG_384, AREG_384_ALIGN2], [AV_384, AV_384_ALIGN2]],
    [[VREG_512, VREG_512_ALIGN2], [AREG_512, AREG_512_ALIGN2], [AV_512, AV_512_ALIGN2]],
    [[VREG_1024, VREG_1024_ALIGN2], [AREG_1024, AREG_1024_ALIGN2], [AV_1024, AV_1024_ALIGN2]],
];

impl RegClass {
    #[inline(always)]
    pub fn named(name: impl AsRef<[u8]>) -> Option<Self> {
        match NAMES.id(name.as_ref()) {
            Some(id) => Some(ROWS[usize::from(id)].class),
            None => ADDED.id(name.as_ref()).map(|id| ADDED.get(id).data.0.class),
        }
    }

    /// As [`RegClass::named`], but a new name becomes a class with these members.
    pub(super) fn intern(name: &str, bits: u16, is_allocatable: bool, members: Vec<Members>) -> Option<Self> {
        let has = |file| members.iter().any(|run| run.first.place().is_some_and(|(own, _)| own == file));
        let bank = match (has(File::VGPR), has(File::AGPR), has(File::SGPR)) {
            (true, false, false) => Bank::Vgpr,
            (false, true, false) => Bank::Agpr,
            (false, false, _) => Bank::Sgpr,
            _ => Bank::Mixed,
        };
        let takes_sgprs = bank == Bank::Sgpr || has(File::SGPR);
        let lanes = u8::try_from(bits.div_ceil(16)).ok().filter(|&lanes| Self::vgpr(lanes.into()).is_some());
        Self::named(name).or_else(|| {
            let lanes = lanes?;
            let row =
                |id| ClassRow { class: Self { id, lanes, bank }, bits, is_allocatable, takes_sgprs, members: 0..0 };
            ADDED.add(name, |id| (row(id), members)).map(|id| ADDED.get(id).data.0.class)
        })
    }

    #[inline]
    fn is_built_in(self) -> bool {
        usize::from(self.id) < ROWS.len()
    }

    pub fn suggest(name: &str) -> Option<&'static str> {
        NAMES.nearest(name)
    }

    /// The usual SGPR class of `lanes` lanes.
    pub fn sgpr(lanes: u32) -> Option<Self> {
        USUAL_SGPR_CLASSES.into_iter().find(|class| class.lanes() == lanes)
    }

    /// The usual VGPR class of `lanes` lanes.
    pub fn vgpr(lanes: u32) -> Option<Self> {
        USUAL_VGPR_CLASSES.into_iter().find(|class| class.lanes() == lanes)
    }

    /// The usual class of `lanes` lanes in a vector bank. Its tuples start at even numbers if `is_aligned`.
    pub fn vector(bank: Bank, lanes: u32, is_aligned: bool) -> Option<Self> {
        let classes = TUPLE_CLASSES.iter().find(|classes| classes[0][0].lanes() == lanes)?;
        classes.iter().map(|pair| pair[usize::from(is_aligned)]).find(|class| class.bank() == bank)
    }

    /// The largest class within this one whose tuples of VGPRs or AGPRs start at even numbers.
    pub fn aligned(self) -> Self {
        Self::vector(self.bank(), self.lanes(), true).and_then(|aligned| self.common(aligned)).unwrap_or(self)
    }

    /// Whether it holds only tuples of VGPRs or AGPRs that start at even numbers.
    pub fn is_aligned(self) -> bool {
        self.lanes() > 2 && Self::vector(self.bank(), self.lanes(), true).is_some_and(|aligned| self.is_within(aligned))
    }

    fn row(self) -> &'static ClassRow {
        ROWS.get(usize::from(self.id)).unwrap_or_else(|| &ADDED.get(self.id).data.0)
    }

    pub fn name(self) -> &'static str {
        if self.is_built_in() { NAMES.name(self.id) } else { ADDED.get(self.id).name }
    }

    #[inline(always)]
    pub fn is_named(self, name: &[u8]) -> bool {
        if self.is_built_in() { NAMES.is(self.id, name) } else { self.name().as_bytes() == name }
    }

    pub fn bits(self) -> u32 {
        self.row().bits.into()
    }

    /// `vreg_1` counts as one lane, and a GlobalISel value as none.
    pub fn lanes(self) -> u32 {
        self.lanes.into()
    }

    pub fn lane_mask(self) -> LaneMask {
        LaneMask::low(self.lanes())
    }

    pub fn bank(self) -> Bank {
        self.bank
    }

    pub fn is_sgpr(self) -> bool {
        self.bank() == Bank::Sgpr
    }

    pub fn is_vgpr(self) -> bool {
        self.bank() == Bank::Vgpr
    }

    /// Whether a virtual register may have this class.
    pub fn is_allocatable(self) -> bool {
        self.row().is_allocatable
    }

    fn members(self) -> &'static [Members] {
        static PARSED: [OnceLock<Vec<Members>>; ROWS.len()] = [const { OnceLock::new() }; _];
        let Some(parsed) = PARSED.get(usize::from(self.id)) else { return &ADDED.get(self.id).data.1 };
        parsed.get_or_init(|| {
            let Range { start, end } = self.row().members;
            let words = MEMBERS[start as usize..end as usize].split_whitespace();
            words.map(|word| Members::parse(word).expect("the tables list known registers")).collect()
        })
    }

    /// Whether some members are SGPRs, as for `sreg_32` and `vs_32`.
    pub fn takes_sgprs(self) -> bool {
        self.row().takes_sgprs
    }

    /// Whether some members are VGPRs, as for `vgpr_32`, `vs_32` and `av_32`.
    pub fn takes_vgprs(self) -> bool {
        matches!(self.bank(), Bank::Vgpr | Bank::Mixed)
    }

    pub fn contains(self, reg: PhysReg) -> bool {
        // A 16-bit VALU operand names a whole SGPR.
        let scalar_source = self.lanes() == 1 && self.bank() == Bank::Mixed && !reg.is_vector();
        let lanes = if scalar_source { 2 } else { self.lanes() };
        reg.lanes() == lanes && self.members().iter().any(|members| members.include(reg))
    }

    /// Whether every member is also one of `other`'s.
    #[inline]
    pub fn is_within(self, other: Self) -> bool {
        let (own, theirs) = (usize::from(self.id), usize::from(other.id));
        if own.max(theirs) >= ROWS.len() {
            return self.has_members_within(other);
        }
        own == theirs || SUPERCLASSES[own][theirs / 8] >> (theirs % 8) & 1 != 0
    }

    #[cold]
    fn has_members_within(self, other: Self) -> bool {
        let is_scalar_source =
            (self.bank(), self.lanes(), other.bank(), other.lanes()) == (Bank::Sgpr, 2, Bank::Mixed, 1);
        let is_held = |run: &Members| other.members().iter().any(|theirs| run.are_within(theirs));
        self == other
            || (self.lanes() == other.lanes() || is_scalar_source)
                && !self.members().is_empty()
                && self.members().iter().all(is_held)
    }

    /// The largest allocatable class within both.
    pub fn common(self, other: Self) -> Option<Self> {
        let fits = |class: &Self| class.is_allocatable() && class.is_within(self) && class.is_within(other);
        // LLVM lists a class before its subclasses, so the search can start at the later of the two.
        let later = ROWS.get(self.id.max(other.id).into()..).filter(|rest| !rest.is_empty()).unwrap_or(&ROWS);
        let later = later.iter().map(|row| row.class);
        [self, other].into_iter().chain(later).find(fits)
    }

    /// A class that holds the part `index` of every member, if the members have that part.
    #[inline]
    pub fn part(self, index: SubReg) -> Option<Self> {
        if index.is_whole() { Some(self) } else { self.narrower_part(index) }
    }

    fn narrower_part(self, index: SubReg) -> Option<Self> {
        let lanes = index.fits(self.lanes()).then(|| index.lanes_of(self.lanes()))?;
        match (self.bank(), lanes) {
            (Bank::Vgpr, 1) if self.is_within(VGPR_32_LO128) => Some(VGPR_16_LO128),
            (Bank::Vgpr, 1) => Some(VGPR_16),
            (Bank::Vgpr, 2) => Some(VGPR_32),
            (Bank::Agpr, 1) => Some(AGPR_LO16),
            (bank @ (Bank::Vgpr | Bank::Agpr | Bank::Mixed), _) if !self.takes_sgprs() => {
                Self::vector(bank, lanes, index.offset().is_multiple_of(4) && self.is_aligned())
            }
            (Bank::Sgpr, 1) => Some(if index.offset() % 2 == 1 { SGPR_HI16 } else { SGPR_LO16 }),
            (Bank::Sgpr, 2) if self.contains(PhysReg::EXEC) => Some(SREG_32_XM0),
            (Bank::Sgpr, 2) if self.lanes() == 4 && !self.is_within(SGPR_64) => Some(SREG_32_XM0_XEXEC),
            (Bank::Sgpr, 2) => Some(SGPR_32),
            (Bank::Sgpr, _) if !index.offset().is_multiple_of(lanes.next_power_of_two().min(8)) => None,
            (Bank::Sgpr, 4) => Some(SGPR_64),
            (Bank::Sgpr, _) => Self::sgpr(lanes),
            _ => None,
        }
    }
}

impl fmt::Debug for RegClass {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl fmt::Display for RegClass {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reg(name: &str) -> PhysReg {
        PhysReg::named(name).unwrap()
    }

    #[test]
    fn each_width_has_a_class_in_both_banks() {
        for bits in [16, 32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 512, 1024] {
            let (scalar, vector) = (RegClass::sgpr(bits / 16).unwrap(), RegClass::vgpr(bits / 16).unwrap());
            assert_eq!(
                (scalar.bits(), scalar.bank(), vector.bits(), vector.bank()),
                (bits, Bank::Sgpr, bits, Bank::Vgpr)
            );
        }
    }

    #[test]
    fn membership_knows_specials_limits_and_widths() {
        assert!(SREG_32.contains(PhysReg::M0) && !SREG_32_XM0.contains(PhysReg::M0));
        assert!(VGPR_16_LO128.contains(reg("vgpr127_hi16")) && !VGPR_16_LO128.contains(reg("vgpr128_lo16")));
        assert!(VS_16.contains(reg("sgpr3")) && VS_16.contains(reg("vgpr3_lo16")) && !VS_16.contains(reg("vgpr3")));
    }

    #[test]
    fn every_class_contains_its_first_member() {
        for class in ROWS.iter().map(|row| row.class) {
            assert!(class.members().iter().all(|members| members.include(members.first)), "{class}");
        }
    }

    #[test]
    fn common_classes_are_allocatable() {
        assert_eq!(SREG_32_XM0.common(SREG_32_XEXEC), Some(SREG_32_XM0_XEXEC));
        assert_eq!(SREG_128.common(SREG_128_XNULL), Some(SGPR_128));
        assert_eq!(VS_32.common(VGPR_32), Some(VGPR_32));
        assert_eq!(SREG_32.common(VGPR_32), None);
    }

    #[test]
    fn scalar_parts_must_be_aligned() {
        let index = |name| SubReg::named(name).unwrap();
        assert_eq!(SGPR_128.part(index("sub2_sub3")), Some(SGPR_64));
        assert_eq!(SGPR_128.part(index("sub1_sub2")), None);
        assert_eq!(VREG_128.part(index("sub1_sub2")), Some(VREG_64));
    }

    #[test]
    fn a_part_of_an_aligned_tuple_is_aligned_if_it_starts_at_an_even_dword() {
        let parts = |class: RegClass| ["sub2_sub3", "sub1_sub2", "sub1"].map(|name| class.part(SubReg::named(name)?));
        assert_eq!(parts(VREG_128_ALIGN2), [VREG_64_ALIGN2, VREG_64, VGPR_32].map(Some));
        assert_eq!(parts(AREG_128_ALIGN2), [AREG_64_ALIGN2, AREG_64, AGPR_32].map(Some));
        assert_eq!(parts(AV_128), [AV_64, AV_64, AV_32].map(Some));
    }
}
