//! What a function's YAML document and its IR definition say about it, besides its code.

use compact_str::CompactString;

use super::{FrameInfo, FunctionInfo, Text};
use crate::source::Span;

/// The typed values of a function's YAML document, as the parser hands them over.
#[derive(Clone, Default)]
pub(crate) struct Header {
    pub properties: Properties,
    pub frame: FrameInfo,
    pub info: FunctionInfo,
}

/// A top-level key of the function's YAML document. Only the printer reads these.
#[derive(Clone, Debug)]
pub(crate) struct Section {
    pub key: CompactString,
    /// All that follows the colon in the input, up to the next key. Empty if a pass added the key.
    pub text: Text,
    /// Whether a pass has changed the function's typed values, so that `text` is out of date.
    pub is_edited: bool,
}

/// One of LLVM's `MachineFunctionProperties`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Property {
    RegBankSelected,
    Selected,
    TracksLiveness,
    NoPhis,
    IsSsa,
    NoVRegs,
}

impl Property {
    pub const ALL: [Self; 6] =
        [Self::RegBankSelected, Self::Selected, Self::TracksLiveness, Self::NoPhis, Self::IsSsa, Self::NoVRegs];

    pub fn key(self) -> &'static str {
        match self {
            Self::RegBankSelected => "regBankSelected",
            Self::Selected => "selected",
            Self::TracksLiveness => "tracksRegLiveness",
            Self::NoPhis => "noPhis",
            Self::IsSsa => "isSSA",
            Self::NoVRegs => "noVRegs",
        }
    }
}

/// The value of each [`Property`], or `None` where the input does not state it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Properties([Option<bool>; Property::ALL.len()]);

impl Properties {
    pub fn get(self, property: Property) -> Option<bool> {
        self.0[property as usize]
    }

    pub fn set(&mut self, property: Property, value: bool) {
        self.0[property as usize] = Some(value);
    }
}

/// How a function is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Convention {
    Kernel,
    /// The default convention for calls, and `fastcc`.
    Callable,
    /// `amdgpu_gfx` and `amdgpu_gfx_whole_wave`.
    GraphicsCallable,
    /// A graphics or compute shader that hardware starts.
    Shader,
}

impl Convention {
    /// `None` for a word that is not one of AMDGPU's own conventions.
    pub fn named(word: &str) -> Option<Self> {
        match word {
            "amdgpu_kernel" | "spir_kernel" => Some(Self::Kernel),
            "amdgpu_gfx" | "amdgpu_gfx_whole_wave" => Some(Self::GraphicsCallable),
            _ => word.starts_with("amdgpu_").then_some(Self::Shader),
        }
    }
}

/// A function's `define` in the IR module. The spans lie in that module's source.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Signature {
    pub convention: Convention,
    /// From `define` to the opening brace.
    pub header: Span,
    /// The attribute group that the header names.
    pub attributes: Span,
}
