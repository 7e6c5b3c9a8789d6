//! Physical registers, as runs of lanes in one flat space, so that overlap is a range test.

use std::fmt;
use std::ops::Range;

use super::{SubReg, names};

/// A file of numbered registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct File {
    prefix: &'static str,
    first_dword: u16,
    len: u16,
}

impl File {
    pub const SGPR: Self = Self { prefix: "sgpr", first_dword: 0, len: 106 };
    pub const TTMP: Self = Self { prefix: "ttmp", first_dword: 108, len: 16 };
    pub const VGPR: Self = Self { prefix: "vgpr", first_dword: 256, len: 1024 };
    pub const AGPR: Self = Self { prefix: "agpr", first_dword: 1280, len: 256 };
    const ALL: [Self; 4] = [Self::SGPR, Self::VGPR, Self::TTMP, Self::AGPR];

    /// The tuple of `dwords` registers from number `first`.
    pub const fn tuple(self, first: u32, dwords: u32) -> PhysReg {
        PhysReg::new((self.first_dword as u32 + first) * 2, dwords * 2)
    }

    pub const fn get(self, number: u32) -> PhysReg {
        self.tuple(number, 1)
    }
}

/// A register that has a name and no number.
struct Special {
    name: &'static str,
    reg: PhysReg,
}

const fn special(name: &'static str, first_dword: u32, dwords: u32) -> Special {
    Special { name, reg: PhysReg::new(first_dword * 2, dwords * 2) }
}

/// Those below dword 128 sit at their GFX11 encodings.
#[rustfmt::skip]
const SPECIALS: &[Special] = &[
    special("exec", 126, 2), special("exec_lo", 126, 1), special("exec_hi", 127, 1),
    special("vcc", 106, 2), special("vcc_lo", 106, 1), special("vcc_hi", 107, 1),
    special("scc", 128, 1), special("mode", 129, 1), special("m0", 125, 1), special("noreg", 0, 0),
    special("flat_scr", 130, 2), special("flat_scr_lo", 130, 1), special("flat_scr_hi", 131, 1),
    special("xnack_mask", 132, 2), special("xnack_mask_lo", 132, 1), special("xnack_mask_hi", 133, 1),
    special("tba", 134, 2), special("tba_lo", 134, 1), special("tba_hi", 135, 1),
    special("tma", 136, 2), special("tma_lo", 136, 1), special("tma_hi", 137, 1),
    special("src_shared_base", 138, 2), special("src_shared_base_lo", 138, 1),
    special("src_shared_limit", 140, 2), special("src_shared_limit_lo", 140, 1),
    special("src_private_base", 142, 2), special("src_private_base_lo", 142, 1),
    special("src_private_limit", 144, 2), special("src_private_limit_lo", 144, 1),
    special("src_shared_base_hi", 139, 1), special("src_shared_limit_hi", 141, 1),
    special("src_private_base_hi", 143, 1), special("src_private_limit_hi", 145, 1),
    special("src_flat_scratch_base", 146, 2),
    special("src_flat_scratch_base_lo", 146, 1), special("src_flat_scratch_base_hi", 147, 1),
    special("src_pops_exiting_wave_id", 148, 1),
    special("src_vccz", 149, 1), special("src_execz", 150, 1), special("src_scc", 151, 1),
    special("sgpr_null", 152, 1), special("sgpr_null_hi", 153, 1), special("sgpr_null64", 152, 2),
    special("sgpr_null128", 152, 4), special("sgpr_null256", 152, 8),
    special("private_rsrc_reg", 160, 4), special("sp_reg", 164, 1),
    special("fp_reg", 165, 1), special("pc_reg", 166, 2),
    special("lds_direct", 168, 1), special("asynccnt", 169, 1), special("tensorcnt", 170, 1),
];

/// A physical register, tuple or half: its first lane, above a byte that counts its lanes.
///
/// One word compares in one step, and lets an operand hold it where it would hold a virtual register.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct PhysReg(u32);

impl PhysReg {
    /// `$noreg`, which has no lanes.
    pub const NONE: Self = Self::special("noreg");
    pub const EXEC: Self = Self::special("exec");
    pub const EXEC_LO: Self = Self::special("exec_lo");
    pub const VCC: Self = Self::special("vcc");
    pub const VCC_LO: Self = Self::special("vcc_lo");
    pub const SCC: Self = Self::special("scc");
    pub const MODE: Self = Self::special("mode");
    pub const M0: Self = Self::special("m0");
    pub const NULL: Self = Self::special("sgpr_null");
    /// One past the last lane of any register.
    pub const LANE_SPACE: usize = (File::AGPR.first_dword + File::AGPR.len) as usize * 2;

    const fn new(first_lane: u32, lanes: u32) -> Self {
        Self(first_lane << 8 | lanes)
    }

    const fn first_lane(self) -> u32 {
        self.0 >> 8
    }

    /// The special register `$name`, for constants: an unknown name fails the build.
    pub const fn special(name: &str) -> Self {
        let mut row = 0;
        while !names::const_eq(SPECIALS[row].name, name) {
            row += 1;
        }
        SPECIALS[row].reg
    }

    /// The register that MIR writes as `$name`.
    pub fn named(name: &str) -> Option<Self> {
        let (base, half) = match name.split_at_checked(name.len().saturating_sub(5)) {
            Some((base, "_lo16")) => (base, SubReg::LO16),
            Some((base, "_hi16")) => (base, SubReg::HI16),
            _ => (name, SubReg::WHOLE),
        };
        let special = || SPECIALS.iter().find(|row| row.name == base).map(|row| row.reg);
        let whole = Self::numbered(base).or_else(special)?;
        (half.is_whole() || whole.lanes() == 2).then(|| whole.part(half))?
    }

    fn numbered(name: &str) -> Option<Self> {
        let file = File::ALL.into_iter().find(|file| name.starts_with(file.prefix))?;
        let mut numbers = name.split('_').map(|word| word.strip_prefix(file.prefix)?.parse::<u16>().ok());
        let first = numbers.next()??;
        let dwords = numbers.try_fold(1, |count, number| (number?.checked_sub(first)? == count).then(|| count + 1))?;
        let exists = matches!(dwords, 1..=12 | 16 | 32) && first < file.len && first + dwords <= file.len;
        let is_scalar = file.first_dword < File::VGPR.first_dword;
        let aligned = !is_scalar || first % dwords.next_power_of_two().min(4) == 0;
        (exists && aligned).then(|| file.tuple(first.into(), dwords.into()))
    }

    pub fn suggest(name: &str) -> Option<&'static str> {
        names::nearest(name, SPECIALS.iter().map(|row| row.name))
    }

    pub const fn lanes(self) -> u32 {
        self.0 & 0xff
    }

    /// Where the register lies among all lanes, below [`PhysReg::LANE_SPACE`].
    pub const fn lane_range(self) -> Range<usize> {
        self.first_lane() as usize..(self.first_lane() + self.lanes()) as usize
    }

    pub const fn overlaps(self, other: Self) -> bool {
        let (a, b) = (self.lane_range(), other.lane_range());
        a.start < b.end && b.start < a.end
    }

    pub const fn contains(self, other: Self) -> bool {
        let (a, b) = (self.lane_range(), other.lane_range());
        other.lanes() != 0 && a.start <= b.start && b.end <= a.end
    }

    /// The file, and the number of the first register in it, unless this is a special register.
    pub fn place(self) -> Option<(File, u32)> {
        let dword = (self.first_lane() / 2) as u16;
        let file =
            File::ALL.into_iter().find(|file| (file.first_dword..file.first_dword + file.len).contains(&dword))?;
        (self.lanes() != 0).then(|| (file, (dword - file.first_dword).into()))
    }

    /// Whether each thread has its own value: a VGPR or an AGPR.
    pub const fn is_vector(self) -> bool {
        self.first_lane() >= File::VGPR.first_dword as u32 * 2
    }

    pub const fn is_agpr(self) -> bool {
        self.first_lane() >= File::AGPR.first_dword as u32 * 2
    }

    pub const fn is_high_half(self) -> bool {
        self.first_lane() % 2 == 1
    }

    /// The subregister `index`, if the register reaches that far.
    pub fn part(self, index: SubReg) -> Option<Self> {
        let range = index.range_of(self.lanes());
        (range.end <= self.lanes()).then(|| self.slice(range.start, range.end - range.start))
    }

    /// `lanes` lanes starting `offset` lanes in.
    pub const fn slice(self, offset: u32, lanes: u32) -> Self {
        Self::new(self.first_lane() + offset, lanes)
    }

    /// The 32-bit register that holds the first lane.
    pub const fn first_dword(self) -> Self {
        Self::new(self.first_lane() & !1, 2)
    }

    /// The 32-bit registers that hold this one.
    pub fn dwords(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        (0..self.lanes().div_ceil(2)).map(move |dword| self.first_dword().slice(dword * 2, 2))
    }

    /// Writes the name that MIR uses, without the `$`.
    pub fn write_name(self, out: &mut impl fmt::Write) -> fmt::Result {
        if self.lanes() == 1 {
            self.first_dword().write_name(out)?;
            return out.write_str(if self.is_high_half() { "_hi16" } else { "_lo16" });
        }
        let Some((file, first)) = self.place() else {
            let special = SPECIALS.iter().find(|row| row.reg == self);
            return out.write_str(special.map_or("noreg", |row| row.name));
        };
        for number in first..first + self.lanes() / 2 {
            out.write_str(if number == first { "" } else { "_" })?;
            out.write_str(file.prefix)?;
            out.write_str(itoa::Buffer::new().format(number))?;
        }
        Ok(())
    }
}

impl fmt::Display for PhysReg {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("$")?;
        self.write_name(out)
    }
}

impl fmt::Debug for PhysReg {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_print_back() {
        let numbered = ["sgpr4_sgpr5", "vgpr7_hi16", "vgpr1_vgpr2_vgpr3", "ttmp9", "agpr0_lo16", "vcc_hi_lo16"];
        for name in numbered.into_iter().chain(SPECIALS.iter().map(|row| row.name)) {
            assert_eq!(PhysReg::named(name).unwrap().to_string(), format!("${name}"));
        }
    }

    #[test]
    fn tuples_that_llvm_lacks_are_refused() {
        for name in ["sgpr1_sgpr2", "sgpr106", "vgpr0_vgpr2", "vgpr0_sgpr1", "vcc_lo16", "vgpr65535", "vgpr"] {
            assert_eq!(PhysReg::named(name), None, "{name}");
        }
    }

    #[test]
    fn overlap_follows_lanes() {
        let [pair, low, high] = ["vgpr2_vgpr3", "vgpr3_lo16", "vgpr3_hi16"].map(|name| PhysReg::named(name).unwrap());
        assert!(pair.contains(high) && pair.overlaps(low) && !low.overlaps(high));
        assert!(PhysReg::EXEC.contains(PhysReg::EXEC_LO) && !PhysReg::NONE.overlaps(File::SGPR.get(0)));
    }
}
