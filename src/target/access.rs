//! Describes loads, stores, atomics and indexed moves. LLVM records their size and operation only in their names.

use super::{Family, Flags, InstDesc, Role, op};

/// How an access forms its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Addressing {
    /// The address itself says whether it is global, LDS or scratch.
    Flat,
    /// Global memory, through a vector or a scalar instruction.
    Global,
    Scratch,
    Lds,
    /// Through a descriptor. `Vaddr` holds the index if there is one, and then the offset if there is one.
    Buffer {
        has_index: bool,
        has_offset: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub(crate) enum Atomic {
    Swap, CompareSwap, Add, Sub, ReverseSub, ClampedSub, ConditionalSub, Increment, Decrement,
    SignedMin, SignedMax, UnsignedMin, UnsignedMax, And, Or, Xor, MaskedOr,
    FloatAdd, FloatMin, FloatMax, FloatCompareSwap, PackedF16Add, PackedBf16Add,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Load,
    Store,
    Atomic(Atomic),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub addressing: Addressing,
    pub action: Action,
    /// The size of one element in memory.
    pub bytes: u32,
    /// A load extends the sign.
    pub is_signed: bool,
    /// The one lane of its register that a d16 form loads or stores.
    pub lane: Option<u32>,
    /// For the LDS forms with two elements, the bytes that one unit of `Offset0` and `Offset1` stands for.
    pub pair_stride: Option<u32>,
    /// Four times the thread's place in its wave is added to the address.
    pub adds_thread: bool,
}

impl Access {
    /// One element, in whole registers.
    pub fn plain(addressing: Addressing, action: Action, bytes: u32) -> Self {
        Self { addressing, action, bytes, is_signed: false, lane: None, pair_stride: None, adds_thread: false }
    }
}

/// How many bytes of LDS each thread takes up in a load of `bytes` to LDS.
pub(crate) fn lds_stride(bytes: u32) -> u32 {
    if bytes <= 4 { 4 } else { 16 }
}

/// How an opcode reaches the element of a tuple that a register chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Indexing {
    /// As selected, with the roles `Vector`, `Index`, `Offset` and perhaps `Value`.
    Selected,
    /// Result, tuple, element and the subregister that M0 counts from.
    WriteOfTuple { lanes: u32 },
    /// CDNA's pseudo-opcodes: result, tuple, for a write the element, the index, and the subregister that it counts from.
    IndexMode { writes: bool },
    /// M0 is added to the number of the source, or of the destination.
    Relative { writes: bool },
}

impl InstDesc {
    pub fn indexing(&self) -> Option<Indexing> {
        match self.opcode.family() {
            Family::V_MOVRELS_B32 | Family::S_MOVRELS_B32 | Family::S_MOVRELS_B64 => {
                Some(Indexing::Relative { writes: false })
            }
            Family::V_MOVRELD_B32 | Family::S_MOVRELD_B32 | Family::S_MOVRELD_B64 => {
                Some(Indexing::Relative { writes: true })
            }
            _ if self.opcode == op::V_MOV_B32_indirect_read => Some(Indexing::Relative { writes: false }),
            _ if self.opcode == op::V_MOV_B32_indirect_write => Some(Indexing::Relative { writes: true }),
            _ if self.opcode.name().contains("READ_GPR_IDX") => Some(Indexing::IndexMode { writes: false }),
            _ if self.opcode.name().contains("WRITE_GPR_IDX") => Some(Indexing::IndexMode { writes: true }),
            _ if self.has(Role::Vector) => Some(Indexing::Selected),
            _ if self.opcode.name().contains("WRITE_MOVREL_B32") => Some(Indexing::WriteOfTuple { lanes: 2 }),
            _ => self.opcode.name().contains("WRITE_MOVREL_B64").then_some(Indexing::WriteOfTuple { lanes: 4 }),
        }
    }

    /// `None` unless this is a plain load, store or atomic operation: formats, images and GDS counters are not.
    pub fn access(&self) -> Option<Access> {
        if !self.is(Flags::SMEM | Flags::FLAT | Flags::MUBUF | Flags::DS) || !self.is_available() {
            return None;
        }
        let words = || self.opcode.name().split('_').skip(1).filter(|&word| word != "BUFFER" && word != "ATOMIC");
        let has_word = |wanted: &str| words().any(|word| word == wanted);
        let others = ["FORMAT", "TFE", "LDS", "GS", "ADDR64", "BLOCK", "SRC2", "ASYNC"];
        if others.into_iter().any(has_word) || words().any(|word| word.starts_with("TR")) {
            return None;
        }
        if has_word("PK") {
            let sum = if has_word("BF16") { Atomic::PackedBf16Add } else { Atomic::PackedF16Add };
            return Some(Access::plain(self.addressing(), Action::Atomic(sum), 4));
        }
        let Element { bytes, kind } = words().find_map(element).unwrap_or(Element { bytes: 4, kind: 'B' });
        let verb = words().next()?;
        let (verb, pair_stride) = match (verb.strip_suffix("2ST64"), verb.strip_suffix('2')) {
            (Some(verb), _) => (verb, Some(64 * bytes)),
            (_, Some(verb)) => (verb, Some(bytes)),
            _ => (verb, None),
        };
        let action = match verb {
            "LOAD" | "READ" => Action::Load,
            "STORE" | "WRITE" => Action::Store,
            "SUB" if has_word("CLAMP") => Action::Atomic(Atomic::ClampedSub),
            _ => Action::Atomic(atomic(verb, kind)?),
        };
        let lane = has_word("D16").then(|| has_word("HI").into());
        let adds_thread = has_word("ADDTID");
        let addressing = self.addressing();
        Some(Access { addressing, action, bytes, is_signed: kind == 'I', lane, pair_stride, adds_thread })
    }

    /// All that one of RDNA4's block loads or stores may access, which is 32 dwords. M0 has a bit for each.
    pub fn block_access(&self) -> Option<Access> {
        let action = match self.opcode.family() {
            Family::GLOBAL_LOAD_BLOCK | Family::SCRATCH_LOAD_BLOCK => Action::Load,
            Family::GLOBAL_STORE_BLOCK | Family::SCRATCH_STORE_BLOCK => Action::Store,
            _ => return None,
        };
        self.is_available().then(|| Access::plain(self.addressing(), action, 128))
    }

    /// The load that this opcode makes, if it passes the data to LDS and not to a register.
    pub fn load_to_lds(&self) -> Option<Access> {
        if !self.is(Flags::VALU) || !self.is(Flags::FLAT | Flags::MUBUF) || !self.is_available() {
            return None;
        }
        let words = || self.opcode.name().split('_');
        let has_word = |wanted: &str| words().any(|word| word == wanted);
        let Element { bytes, kind } = words().find_map(element)?;
        let load = Access { is_signed: kind == 'I', ..Access::plain(self.addressing(), Action::Load, bytes) };
        (has_word("LOAD") && has_word("LDS") && !has_word("ASYNC")).then_some(load)
    }

    /// How a memory opcode forms its address.
    pub fn addressing(&self) -> Addressing {
        if self.is(Flags::DS) {
            Addressing::Lds
        } else if self.opcode.name().contains("BUFFER") {
            let (has_index, has_offset) = self.opcode.buffer_addressing();
            Addressing::Buffer { has_index, has_offset }
        } else if self.is(Flags::SCRATCH) {
            Addressing::Scratch
        } else if self.is(Flags::GLOBAL | Flags::SMEM) {
            Addressing::Global
        } else {
            Addressing::Flat
        }
    }
}

/// The type of what an access moves.
struct Element {
    bytes: u32,
    /// `B` for plain bits, `U` for unsigned, `I` for signed and `F` for float, as in the opcodes' names.
    kind: char,
}

/// Reads a word such as `SSHORT`, `DWORDX2` or `F32`.
fn element(word: &str) -> Option<Element> {
    let (bytes, kind) = match word {
        "BYTE" | "UBYTE" => (1, 'U'),
        "SBYTE" => (1, 'I'),
        "SHORT" | "USHORT" => (2, 'U'),
        "SSHORT" => (2, 'I'),
        "DWORD" => (4, 'B'),
        "X2" => (8, 'B'),
        _ => match word.strip_prefix("DWORDX") {
            Some(dwords) => (4 * dwords.parse::<u32>().ok()?, 'B'),
            None => (word.strip_prefix(['B', 'U', 'I', 'F'])?.parse::<u32>().ok()? / 8, word.chars().next()?),
        },
    };
    Some(Element { bytes, kind })
}

fn atomic(verb: &str, kind: char) -> Option<Atomic> {
    Some(match (verb, kind) {
        ("ADD", 'F') => Atomic::FloatAdd,
        ("FMIN", _) | ("MIN", 'F') => Atomic::FloatMin,
        ("FMAX", _) | ("MAX", 'F') => Atomic::FloatMax,
        ("FCMPSWAP", _) | ("CMPSTORE" | "CMPST", 'F') => Atomic::FloatCompareSwap,
        ("SMIN", _) | ("MIN", 'I') => Atomic::SignedMin,
        ("SMAX", _) | ("MAX", 'I') => Atomic::SignedMax,
        ("UMIN" | "MIN", _) => Atomic::UnsignedMin,
        ("UMAX" | "MAX", _) => Atomic::UnsignedMax,
        ("SWAP" | "WRXCHG", _) => Atomic::Swap,
        ("CMPSWAP" | "CMPSTORE" | "CMPST", _) => Atomic::CompareSwap,
        ("ADD", _) => Atomic::Add,
        ("SUB", _) => Atomic::Sub,
        ("RSUB", _) => Atomic::ReverseSub,
        ("CSUB", _) => Atomic::ClampedSub,
        ("COND", _) => Atomic::ConditionalSub,
        ("INC", _) => Atomic::Increment,
        ("DEC", _) => Atomic::Decrement,
        ("AND", _) => Atomic::And,
        ("OR", _) => Atomic::Or,
        ("XOR", _) => Atomic::Xor,
        ("MSKOR", _) => Atomic::MaskedOr,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::{Isa, Wave, op};

    #[test]
    fn names_give_size_sign_and_half() {
        let load = Isa::DEFAULT.desc(op::GLOBAL_LOAD_SBYTE_D16_HI_SADDR).access().unwrap();
        assert_eq!((load.addressing, load.bytes, load.is_signed, load.lane), (Addressing::Global, 1, true, Some(1)));
        assert_eq!(Isa::DEFAULT.desc(op::DS_READ2ST64_B64_gfx9).access().unwrap().pair_stride, Some(512));
        assert_eq!(
            Isa::DEFAULT.desc(op::DS_MIN_RTN_I64_gfx9).access().unwrap().action,
            Action::Atomic(Atomic::SignedMin)
        );
        assert_eq!(Isa::DEFAULT.desc(op::DS_BPERMUTE_B32).access(), None);
        assert_eq!(Isa::DEFAULT.desc(op::BUFFER_GL0_INV).access(), None);
    }

    #[test]
    fn every_load_fills_the_register_that_the_table_gives_it() {
        let loads = Isa::DEFAULT.descs().filter_map(|desc| Some((desc, desc.access()?)));
        for (desc, access) in loads.filter(|(_, access)| access.action == Action::Load && access.bytes >= 4) {
            let result = [Role::Vdst, Role::Sdst, Role::Vdata].into_iter().find_map(|role| desc.index_of(role));
            let class = desc.operands()[result.unwrap()].class(Wave::W32).unwrap();
            let elements = if access.pair_stride.is_some() { 2 } else { 1 };
            assert_eq!(class.bits(), 8 * access.bytes * elements, "{desc}");
        }
    }
}
