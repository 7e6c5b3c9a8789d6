//! What one release and generation says about one opcode.

use std::fmt;

use super::related::Related;
use super::{Flags, Opcode, OperandSpec, OperandType, PhysReg, Role, op};

/// Whether a generation's hardware has an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Support {
    /// It has an encoding. The mnemonic has no `_e32` or `_e64`.
    Real { mnemonic: &'static str },
    /// The compiler expands it before it emits code.
    Pseudo,
    /// It is for other generations.
    Unavailable,
}

impl Support {
    /// Reads what a table has in place of a mnemonic.
    pub fn spelled(word: &'static str) -> Self {
        match word {
            "pseudo" => Self::Pseudo,
            "unavailable" => Self::Unavailable,
            mnemonic => Self::Real { mnemonic },
        }
    }
}

/// The part of a descriptor that many opcodes share, and that the tables list once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub flags: Flags,
    pub bytes: u8,
    pub result_count: u8,
    pub passes: u8,
    pub operands: &'static [OperandSpec],
    pub implicit_defs: &'static [PhysReg],
    pub implicit_uses: &'static [PhysReg],
}

impl Shape {
    const EMPTY: Self = Self {
        flags: Flags::empty(),
        bytes: 0,
        result_count: 0,
        passes: 0,
        operands: &[],
        implicit_defs: &[],
        implicit_uses: &[],
    };
}

/// An opcode's descriptor, like LLVM's `MCInstrDesc`. It comes from an [`Isa`](super::Isa), and each instruction
/// carries its own.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct InstDesc {
    pub opcode: Opcode,
    pub related: Related,
    support: Support,
    shape: Shape,
    /// For each role, the position of the first operand that has it.
    positions: [Option<u8>; Role::Other as usize + 1],
    /// A bit for each position that [`InstDesc::inputs`] gives.
    input_bits: u32,
}

impl InstDesc {
    pub(super) const MAX_OPERANDS: usize = 32;
    pub(super) const MAX_PASSES: u8 = 64;

    // These are the same for every target of LLVM, so code can make them with no `Isa` at hand.
    pub const COPY: &Self = &Self::copy_like(op::COPY, Flags::empty(), &[OperandSpec::ANY; 2]);
    pub const IMPLICIT_DEF: &Self = &Self::copy_like(op::IMPLICIT_DEF, Flags::META, &[OperandSpec::ANY]);
    pub const PHI: &Self = &Self::copy_like(op::PHI, Flags::VARIADIC, &[OperandSpec::ANY]);
    pub const REG_SEQUENCE: &Self = &Self::copy_like(op::REG_SEQUENCE, Flags::VARIADIC, &[OperandSpec::ANY; 2]);

    /// For a name that no table has.
    pub const UNKNOWN: &Self = &Self::opaque(op::UNKNOWN, Support::Pseudo);

    pub(super) const fn new(opcode: Opcode, support: Support, shape: Shape, related: Related) -> Self {
        let (mut positions, mut input_bits) = ([None; _], 0);
        let mut index = shape.operands.len() as u8;
        while index > 0 {
            index -= 1;
            let OperandSpec { role, ty, .. } = shape.operands[index as usize];
            positions[role as usize] = Some(index);
            if index >= shape.result_count && (!matches!(ty, OperandType::Field) || matches!(role, Role::Imm)) {
                input_bits |= 1 << index;
            }
        }
        Self { opcode, related, support, shape, positions, input_bits }
    }

    const fn copy_like(opcode: Opcode, flags: Flags, operands: &'static [OperandSpec]) -> Self {
        let flags = flags.union(Flags::COPY_LIKE);
        let shape = Shape { flags, result_count: 1, operands, ..Shape::EMPTY };
        Self::new(opcode, Support::Pseudo, shape, Related::NONE)
    }

    /// For an opcode with no known shape. It may have any operands, and do anything.
    pub(super) const fn opaque(opcode: Opcode, support: Support) -> Self {
        let flags = Flags::VARIADIC.union(Flags::SIDE_EFFECTS).union(Flags::LOADS).union(Flags::STORES);
        let shape = Shape { flags, ..Shape::EMPTY };
        Self::new(opcode, support, shape, Related::NONE)
    }

    /// Whether code for this generation may use the opcode, be it real or a pseudo-opcode.
    pub fn is_available(&self) -> bool {
        self.support != Support::Unavailable
    }

    /// Whether the generation can encode the opcode as it is.
    pub fn is_real(&self) -> bool {
        matches!(self.support, Support::Real { .. })
    }

    /// How assembly spells a real opcode, without `_e32` or `_e64`.
    pub fn mnemonic(&self) -> Option<&'static str> {
        match self.support {
            Support::Real { mnemonic } => Some(mnemonic),
            Support::Pseudo | Support::Unavailable => None,
        }
    }

    pub fn flags(&self) -> Flags {
        self.shape.flags
    }

    /// Whether any of `flags` holds.
    pub fn is(&self, flags: Flags) -> bool {
        self.shape.flags.intersects(flags)
    }

    /// The size of the encoding without a literal. For a pseudo-opcode it is LLVM's estimate.
    pub fn bytes(&self) -> u32 {
        self.shape.bytes.into()
    }

    /// How many passes an MFMA takes. `None` for other opcodes, and where the operands decide.
    pub fn passes(&self) -> Option<u8> {
        Some(self.shape.passes).filter(|&passes| passes > 0)
    }

    /// How many of the explicit operands are results. They come first.
    pub fn result_count(&self) -> usize {
        self.shape.result_count.into()
    }

    pub fn operands(&self) -> &'static [OperandSpec] {
        self.shape.operands
    }

    pub fn implicit_defs(&self) -> &'static [PhysReg] {
        self.shape.implicit_defs
    }

    pub fn implicit_uses(&self) -> &'static [PhysReg] {
        self.shape.implicit_uses
    }

    pub fn index_of(&self, role: Role) -> Option<usize> {
        self.positions[role as usize].map(usize::from)
    }

    pub fn has(&self, role: Role) -> bool {
        self.index_of(role).is_some()
    }

    /// The explicit operands that read a value, with their positions. That leaves out results, and fields such as
    /// modifiers and offsets.
    #[inline]
    pub fn inputs(&self) -> impl Iterator<Item = (usize, &'static OperandSpec)> + use<> {
        let (specs, mut rest) = (self.operands(), self.input_bits);
        std::iter::from_fn(move || {
            let index = rest.trailing_zeros() as usize;
            rest &= rest.wrapping_sub(1);
            Some((index, specs.get(index)?))
        })
    }
}

impl fmt::Display for InstDesc {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.opcode.fmt(out)
    }
}
