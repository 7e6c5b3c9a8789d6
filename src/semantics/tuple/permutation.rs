//! Moves between threads: the permlanes of RDNA4 and CDNA4, and the transposition that some loads make.

use super::operands::{Dwords, IntrinsicCall, TupleOperands};
use crate::ir::InstRef;
use crate::semantics::word::Word;
use crate::target::{Family, Role, Wave, modifier};

pub(crate) struct Permutation {
    kind: Kind,
    reads_inactive: bool,
    /// Whether a thread that may not read an inactive one gets zero. Otherwise it keeps its old value.
    zero_fills: bool,
}

#[derive(Clone, Copy)]
enum Kind {
    /// `V_PERMLANE16_VAR` and `V_PERMLANEX16_VAR`. The operands are the old destination, the value, and the place in
    /// the row that each thread reads.
    Gather { other_row: bool },
    /// `V_PERMLANE16_SWAP` and `V_PERMLANE32_SWAP`. The odd groups of threads of the first operand change places with
    /// the even groups of the second. Both operands are results too.
    Swap { group: usize },
}

impl Permutation {
    pub(super) fn decode(inst: InstRef) -> Option<(Self, Vec<usize>)> {
        let (kind, roles): (_, &[Role]) = match inst.opcode().family() {
            Family::V_PERMLANE16_VAR_B32 => {
                (Kind::Gather { other_row: false }, &[Role::VdstIn, Role::Src0, Role::Src1])
            }
            Family::V_PERMLANEX16_VAR_B32 => {
                (Kind::Gather { other_row: true }, &[Role::VdstIn, Role::Src0, Role::Src1])
            }
            Family::V_PERMLANE16_SWAP_B32 => (Kind::Swap { group: 16 }, &[Role::VdstIn, Role::Src0]),
            Family::V_PERMLANE32_SWAP_B32 => (Kind::Swap { group: 32 }, &[Role::VdstIn, Role::Src0]),
            _ => return None,
        };
        let is_set = |field, modifiers| inst.field(field) != 0 || inst.field(modifiers) & modifier::OP_SEL != 0;
        let (reads_inactive, zero_fills) =
            (is_set(Role::FetchInactive, Role::Src0Mods), is_set(Role::BoundCtrl, Role::Src1Mods));
        let operands = roles.iter().map(|&role| inst.desc().index_of(role)).collect::<Option<_>>()?;
        Some((Self { kind, reads_inactive, zero_fills }, operands))
    }

    pub(super) fn of_intrinsic(call: &IntrinsicCall, words: &[&str]) -> Option<(Self, Vec<usize>)> {
        let (kind, count) = match words {
            ["permlane16", "var"] => (Kind::Gather { other_row: false }, 3),
            ["permlanex16", "var"] => (Kind::Gather { other_row: true }, 3),
            ["permlane16", "swap"] => (Kind::Swap { group: 16 }, 2),
            ["permlane32", "swap"] => (Kind::Swap { group: 32 }, 2),
            _ => return None,
        };
        Some((
            Self { kind, reads_inactive: call.flag(count)?, zero_fills: call.flag(count + 1)? },
            (0..count).collect(),
        ))
    }

    pub(super) fn eval(&self, operands: &TupleOperands) -> Dwords {
        let mut result = Dwords::new(64);
        for thread in operands.active_threads() {
            let own = |operand| operands.field(operand, thread, 0, 32);
            let fetch = |operand, other, old| match operands.is_active(other) || self.reads_inactive {
                true => operands.field(operand, other, 0, 32),
                false if self.zero_fills => Word::ZERO,
                false => old,
            };
            let dwords = match self.kind {
                Kind::Gather { other_row } => {
                    let row = thread & !15 ^ if other_row { 16 } else { 0 };
                    let place = operands.field(2, thread, 0, 4).value();
                    [place.map_or(Word::UNDEFINED, |place| fetch(1, row | place as usize, own(0))), Word::UNDEFINED]
                }
                Kind::Swap { group } if thread & group == 0 => [own(0), fetch(0, thread + group, own(1))],
                Kind::Swap { group } => [fetch(1, thread - group, own(0)), own(1)],
            };
            result.set(thread, 0, 32, dwords[0]);
            result.set(thread, 32, 32, dwords[1]);
        }
        result
    }
}

/// The elements that a group of threads has loaded form a matrix, row after row. Each thread then gets one column.
#[derive(Clone, Copy)]
pub(crate) struct Transposition {
    element_bits: u32,
    group: usize,
    /// What each thread loads.
    pub bytes: u32,
    /// Only this many threads load. In RDNA4's wave64 the others get the later half of each column.
    pub loaders: u32,
}

impl Transposition {
    /// `None` also for the load of 6-bit elements, whose layout we do not know.
    pub fn of_opcode(family: Family, wave: Wave) -> Option<Self> {
        let (element_bits, group, bytes, loaders) = match family {
            Family::DS_READ_B64_TR_B4 => (4, 16, 8, wave.threads()),
            Family::DS_READ_B64_TR_B8 => (8, 16, 8, wave.threads()),
            Family::DS_READ_B64_TR_B16 => (16, 16, 8, wave.threads()),
            Family::GLOBAL_LOAD_TR_B64 => (8, 8, 8, 32),
            Family::GLOBAL_LOAD_TR_B128 => (16, 8, 16, 32),
            _ => return None,
        };
        Some(Self { element_bits, group, bytes, loaders })
    }

    /// `name` lacks `llvm.amdgcn.` and the types at its end.
    pub fn of_intrinsic(name: &str, wave: Wave) -> Option<Self> {
        let family = match name {
            "ds.read.tr4.b64" => Family::DS_READ_B64_TR_B4,
            "ds.read.tr8.b64" => Family::DS_READ_B64_TR_B8,
            "ds.read.tr16.b64" => Family::DS_READ_B64_TR_B16,
            "global.load.tr.b64" => Family::GLOBAL_LOAD_TR_B64,
            "global.load.tr.b128" => Family::GLOBAL_LOAD_TR_B128,
            _ => return None,
        };
        Self::of_opcode(family, wave)
    }

    pub(super) fn eval(self, operands: &TupleOperands) -> Dwords {
        let (bits, loaders) = (self.element_bits, self.loaders as usize);
        let loaded = (8 * self.bytes / bits) as usize;
        let received = loaded * loaders / operands.threads();
        let mut result = Dwords::new(received as u32 * bits);
        for thread in operands.active_threads() {
            let (first, column) = (thread % loaders / self.group * self.group, thread % self.group);
            for item in 0..received {
                let position = (thread / loaders * received + item) * self.group + column;
                let element =
                    operands.active_field(0, first + position / loaded, (position % loaded) as u32 * bits, bits);
                result.set(thread, item as u32 * bits, bits, element);
            }
        }
        result
    }
}
