//! What we know of the instruction that an intrinsic must become, where we do not know what either computes.
//!
//! Image accesses, formatted buffer accesses, exports and interpolation are spelt much alike in IR and in assembly.
//! Both spellings are reduced to an [`Operation`], and an instruction can stand only for a call with the same one.
//!
//! ```text
//! llvm.amdgcn.image.sample.c.l.2d.v4f32.f32     image_sample_c_l ... dim:SQ_RSRC_IMG_2D
//! ```

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use crate::semantics::low_bits;

/// In the order of the `dim` field's values.
const DIMENSIONS: [&str; 8] = ["1d", "2d", "3d", "cube", "1darray", "2darray", "2dmsaa", "2darraymsaa"];

/// Other spellings in the names of image operations, from intrinsics and from RDNA4, each with the one that we use.
#[rustfmt::skip]
const SYNONYMS: &[(&str, &str)] = &[
    ("_nortn", ""), ("_g16", ""), ("get_", "get"), ("msaa_load_x", "msaa_load"),
    ("min_int", "smin"), ("max_int", "smax"), ("min_uint", "umin"), ("max_uint", "umax"),
    ("min_flt", "fmin"), ("max_flt", "fmax"), ("_uint", ""),
];

/// The default stands for any operation that we cannot name on both sides. A field is `None` where it does not apply,
/// or where selection may change it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Operation {
    /// A hash of the name, or of the text of inline assembly.
    name: Option<u64>,
    /// An image's `dim`, an export's target, or a typed buffer's format.
    variant: Option<u8>,
    /// An image's `dmask`, or the channels that an export enables.
    channels: Option<u8>,
}

/// What is known of the instruction for one call.
#[derive(Default)]
pub(super) struct Selection {
    pub operation: Operation,
    /// A bit for each operand that the instruction must have in registers, in the order of the call.
    pub ordered: u64,
}

impl Operation {
    fn named(name: impl Hash) -> Self {
        Self { name: Some(FxBuildHasher.hash_one(name)), ..Self::default() }
    }

    pub fn assembly(text: &str) -> Self {
        Self::named(text)
    }

    /// `name` is such as `sample_c_l`. Ray tracing has no regular names or operands.
    pub fn image(name: &str, dimension: Option<u8>, channels: Option<u8>) -> Self {
        if name.starts_with("bvh") {
            return Self::default();
        }
        let name = SYNONYMS.iter().fold(name.to_owned(), |name, (other, own)| name.replace(other, own));
        Self { variant: dimension, channels, ..Self::named(("image", name)) }
    }

    pub fn export(is_done: bool, target: Option<u8>, channels: Option<u8>) -> Self {
        Self { variant: target, channels, ..Self::named(("export", is_done)) }
    }

    /// `name` is that of the intrinsic or of the instruction.
    pub fn formatted_buffer(name: &str, format: Option<u8>) -> Self {
        let kind = ["tbuffer", "store"].map(|word| name.contains(word));
        Self { variant: format, ..Self::named(("buffer", kind)) }
    }

    /// `name` is such as `p10_rtz_f16`.
    pub fn interpolation(name: &str) -> Self {
        Self::named(("interpolation", name))
    }

    pub fn may_be(self, other: Self) -> bool {
        let agree = |own: Option<u8>, other| own.zip(other).is_none_or(|(own, other)| own == other);
        self.name == other.name && agree(self.variant, other.variant) && agree(self.channels, other.channels)
    }
}

impl Selection {
    /// `name` is the callee's whole name, and `immediates` has each operand's value if that is a constant.
    pub fn of_intrinsic(name: &str, immediates: &[Option<u64>]) -> Self {
        let words = Vec::from_iter(name.split('.').skip_while(|&word| word != "amdgcn").skip(1));
        let field = |at: usize| immediates.get(at).copied().flatten().map(|value| value as u8);
        // The last two operands of image accesses, typed buffer accesses and exports go in fields, or in M0.
        let count = immediates.len().saturating_sub(2).min(64);
        let data = low_bits(count as u32);
        match words[..] {
            ["image", ref rest @ ..] => Self::of_image(rest, data, field).unwrap_or_default(),
            ["exp", ..] => {
                let operation = Operation::export(field(count).is_some_and(|done| done != 0), field(0), field(1));
                Self { operation, ordered: data & !0b11 }
            }
            ["interp", "inreg", ref name @ ..] | ["interp", ref name @ ..] if is_in_registers(&words) => {
                // Selection may negate a constant, and set a modifier to match.
                let variables = (0..3).filter(|&at| field(at).is_none()).map(|at| 1 << at).sum();
                Self { operation: Operation::interpolation(&name.join("_")), ordered: variables }
            }
            _ if words.contains(&"tbuffer") || words.contains(&"buffer") && words.contains(&"format") => {
                let operation = Operation::formatted_buffer(name, field(count).filter(|_| words.contains(&"tbuffer")));
                // A descriptor comes before the address in IR and after it in machine code, so only data is in order.
                Self { operation, ordered: words.contains(&"store").into() }
            }
            _ => Self::default(),
        }
    }

    fn of_image(words: &[&str], data: u64, field: impl Fn(usize) -> Option<u8>) -> Option<Self> {
        let dimension_of = |word: &&str| DIMENSIONS.iter().position(|dimension| dimension == word);
        let (end, dimension) = words.iter().enumerate().find_map(|(at, word)| Some((at, dimension_of(word)?)))?;
        // Selection drops the channels of a load that nothing uses. A gather's mask chooses one channel of four texels.
        let (mask_operand, channels) = match words[0] {
            "atomic" => (0, None),
            "store" => (0b10, field(1)),
            "gather4" => (0b1, field(0)),
            _ => (0b1, None),
        };
        let operation = Operation::image(&words[..end].join("_"), Some(dimension as u8), channels);
        Some(Self { operation, ordered: data & !mask_operand })
    }
}

/// Whether an interpolation takes its parameters from registers, as from GFX11 on, and not from LDS.
fn is_in_registers(words: &[&str]) -> bool {
    words.contains(&"inreg") || words.contains(&"rtz")
}
