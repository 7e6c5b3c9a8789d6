//! The types in which an operation reads its arguments and writes its result.

use super::bit_vector::IntType;
use super::format::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Signed(u8),
    Unsigned(u8),
    Float(Format),
}

impl Type {
    pub fn bits(self) -> u32 {
        match self {
            Self::Signed(bits) | Self::Unsigned(bits) => bits.into(),
            Self::Float(format) => format.bits(),
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Signed(_))
    }

    /// A float counts as its bits, unsigned.
    pub fn as_int(self) -> IntType {
        IntType { bits: self.bits(), signed: self.is_signed() }
    }

    pub fn format(self) -> Option<Format> {
        match self {
            Self::Float(format) => Some(format),
            _ => None,
        }
    }

    /// The least and greatest value of an integer type narrower than 64 bits.
    pub fn range(self) -> (i64, i64) {
        let count = 1 << self.bits();
        if self.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Signature {
    /// An argument that the operation lacks has the type `Unsigned(32)`.
    pub arguments: [Type; 3],
    pub result: Type,
}
