//! LLVM's low-level types, which GlobalISel gives to registers and which give a memory operand its size.

use std::fmt;

use crate::llvm_ir::TypeKind;

/// Such as `s32`, `p1` or `<2 x s16>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LowLevelType {
    pub kind: ScalarKind,
    /// The number after the letter: an address space for a pointer, and otherwise a width in bits.
    pub number: u32,
    /// The length of a vector, or zero for a scalar.
    pub elements: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScalarKind {
    /// Bits with no stated meaning.
    Bits,
    Pointer,
    Integer,
    Float,
    BFloat,
}

impl ScalarKind {
    pub const ALL: [Self; 5] = [Self::Bits, Self::Pointer, Self::Integer, Self::Float, Self::BFloat];

    pub fn prefix(self) -> &'static str {
        match self {
            Self::Bits => "s",
            Self::Pointer => "p",
            Self::Integer => "i",
            Self::Float => "f",
            Self::BFloat => "bf",
        }
    }
}

impl LowLevelType {
    pub fn scalar(bits: u32) -> Self {
        Self { kind: ScalarKind::Bits, number: bits, elements: 0 }
    }

    pub fn bytes(self) -> u64 {
        self.bits().div_ceil(8)
    }

    pub fn bits(self) -> u64 {
        let pointer_bits = TypeKind::Pointer(self.number).bits().filter(|_| self.kind == ScalarKind::Pointer);
        pointer_bits.unwrap_or(self.number.into()) * u64::from(self.elements.max(1))
    }
}

impl fmt::Display for LowLevelType {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.elements {
            0 => write!(out, "{}{}", self.kind.prefix(), self.number),
            elements => write!(out, "<{elements} x {}{}>", self.kind.prefix(), self.number),
        }
    }
}
