//! What we know of the instruction that an intrinsic must become, where we do not know what either computes.
//!
//! An intrinsic is spelt much like the mnemonic of its instruction. Both spellings are reduced to an [`Operation`], and
//! an instruction can stand only for a call with the same one. A pair that this file fails to relate is inconclusive.
//!
//! ```text
//! llvm.amdgcn.image.sample.c.l.2d.v4f32.f32     image_sample_c_l ... dim:SQ_RSRC_IMG_2D
//! llvm.amdgcn.s.sendmsg.rtn.i32(i32 128)        s_sendmsg_rtn_b32 ... 128
//! ```

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use crate::semantics::{IntrinsicArgument, low_bits};

/// In the order of the `dim` field's values.
const DIMENSIONS: [&str; 8] = ["1d", "2d", "3d", "cube", "1darray", "2darray", "2dmsaa", "2darraymsaa"];

/// Other spellings in the names of image operations, from intrinsics and from RDNA4, each with the one that we use.
#[rustfmt::skip]
const SYNONYMS: &[(&str, &str)] = &[
    ("_nortn", ""), ("_g16", ""), ("get_", "get"), ("msaa_load_x", "msaa_load"),
    ("min_int", "smin"), ("max_int", "smax"), ("min_uint", "umin"), ("max_uint", "umax"),
    ("min_flt", "fmin"), ("max_flt", "fmax"), ("_uint", ""), ("bvh64", "bvh"),
];

/// The ends of names that only give a type or an encoding. What the operands hold shows whether those are right.
const SUFFIXES: [&str; 7] = ["b32", "b64", "i32", "i64", "f32", "imm32", "pseudo"];

/// A field is `None` where it does not apply, or where selection may change it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Operation {
    /// A hash of the name, or of the text of inline assembly.
    name: u64,
    /// An image's `dim`, an export's target, a typed buffer's format, an attribute, a message or a hardware register.
    variant: Option<u16>,
    /// An image's `dmask`, the channels that an export enables, or the channel of an attribute.
    channels: Option<u8>,
}

/// What is known of the instruction for one call.
pub(super) struct Selection {
    pub operation: Operation,
    /// A bit for each operand that the instruction must have in registers, in the order of the call.
    pub ordered: u64,
}

impl Operation {
    fn named(name: impl Hash) -> Self {
        Self { name: FxBuildHasher.hash_one(name), variant: None, channels: None }
    }

    pub fn assembly(text: &str) -> Self {
        Self::named(text)
    }

    /// `name` is such as `sample_c_l`.
    pub fn image(name: &str, dimension: Option<u8>, channels: Option<u8>) -> Self {
        let name = SYNONYMS.iter().fold(name.to_owned(), |name, (other, own)| name.replace(other, own));
        Self { variant: dimension.map(Into::into), channels, ..Self::named(("image", name)) }
    }

    pub fn export(is_done: bool, target: Option<u8>, channels: Option<u8>) -> Self {
        Self { variant: target.map(Into::into), channels, ..Self::named(("export", is_done)) }
    }

    /// `name` is that of the intrinsic or of the instruction.
    pub fn buffer(name: &str, format: Option<u8>) -> Self {
        let kind =
            [name.contains("tbuffer") || name.contains("format"), name.contains("tbuffer"), name.contains("store")];
        Self { variant: format.map(Into::into), ..Self::named(("buffer", kind)) }
    }

    /// `name` is such as `p10_rtz_f16`.
    pub fn interpolation(name: &str) -> Self {
        Self::named(("interpolation", name))
    }

    pub fn parameter_load(attribute: Option<u8>, channel: Option<u8>) -> Self {
        Self { variant: attribute.map(Into::into), channels: channel, ..Self::named("parameter") }
    }

    /// Any other intrinsic or mnemonic, with its words joined by `_`. `field` counts only for messages and for hardware
    /// registers.
    pub fn other(name: &str, field: Option<u64>) -> Self {
        const SHADER_CYCLES: u64 = 29;
        const GET_REALTIME: u64 = 0x83;
        let mut name = name.strip_prefix("v_").unwrap_or(name);
        while let Some((stem, _)) = name.rsplit_once('_').filter(|(_, last)| SUFFIXES.contains(last)) {
            name = stem;
        }
        let name = match (name, field) {
            ("s_getreg", Some(field)) if field & 63 == SHADER_CYCLES => "readcyclecounter",
            ("s_memtime" | "get_shadercycleshilo", _) => "readcyclecounter",
            ("s_memrealtime", _) | ("s_sendmsg_rtn", Some(GET_REALTIME)) => "readsteadycounter",
            ("s_getreg" | "s_setreg" | "s_sendmsg" | "s_sendmsghalt" | "s_sendmsg_rtn" | "s_sethalt", _) => {
                return Self { variant: field.map(|field| field as u16), ..Self::named(name) };
            }
            ("ds_ordered_add" | "ds_ordered_swap", _) => "ds_ordered_count",
            ("ds_bvh_stack_push4_pop1_rtn", _) => "ds_bvh_stack_rtn",
            ("ds_direct_load", _) => "lds_direct_load",
            ("interp_p1ll_f16", _) => "interp_p1_f16",
            ("s_barrier_signal_var", _) => "s_barrier_signal",
            ("s_get_named_barrier_state", _) => "s_get_barrier_state",
            _ => name,
        };
        Self::named(name)
    }

    pub fn may_be(self, other: Self) -> bool {
        self.name == other.name
            && self.variant.zip(other.variant).is_none_or(|(own, other)| own == other)
            && self.channels.zip(other.channels).is_none_or(|(own, other)| own == other)
    }
}

impl Selection {
    /// `name` is the callee's whole name.
    pub fn of_intrinsic(name: &str, arguments: &[IntrinsicArgument]) -> Self {
        let words = Vec::from_iter(name.split('.').skip_while(|&word| matches!(word, "llvm" | "amdgcn")));
        let constant = |at: usize| arguments.get(at)?.constant;
        let field = |at: usize| constant(at).map(|value| value as u8);
        // The last two operands of image accesses, typed buffer accesses and exports go in fields, or in M0.
        let count = arguments.len().saturating_sub(2).min(64);
        let data = low_bits(count as u32);
        match words[..] {
            ["image", ref rest @ ..] if let Some(image) = Self::of_image(rest, data, field) => image,
            ["image", ref rest @ ..] if let Some(last) = rest.iter().position(|&word| word == "ray") => {
                // The descriptor comes last. The elements of two 16-bit directions are interleaved.
                let is_short = arguments.get(3).is_some_and(|direction| direction.bits < 96);
                let ordered = if is_short { 0b111 } else { data << 1 | 1 };
                Self { operation: Operation::image(&rest[..=last].join("_"), None, None), ordered }
            }
            ["lds", "param", "load"] => Self { operation: Operation::parameter_load(field(1), field(0)), ordered: 0 },
            ["exp", ..] => {
                let operation = Operation::export(field(count).is_some_and(|done| done != 0), field(0), field(1));
                Self { operation, ordered: data & !0b11 }
            }
            ["interp", "inreg", ref name @ ..] | ["interp", ref name @ ..] if is_in_registers(&words) => {
                // Selection may negate a constant, and set a modifier to match.
                let variables = (0..3).filter(|&at| field(at).is_none()).map(|at| 1 << at).sum();
                Self { operation: Operation::interpolation(&name.join("_")), ordered: variables }
            }
            _ if matches!(words.first(), Some(&("raw" | "struct"))) && !name.contains("buffer.atomic") => {
                let operation = Operation::buffer(name, field(count).filter(|_| words.contains(&"tbuffer")));
                // A descriptor comes before the address in IR and after it in machine code, so only data is in order.
                Self { operation, ordered: words.contains(&"store").into() }
            }
            _ => {
                // The suffixes of pointers and of vectors have no counterpart in a mnemonic.
                let is_type = |word: &&&str| word.starts_with(['p', 'v']) && word[1..].starts_with(char::is_numeric);
                let types =
                    if words.first() == Some(&"interp") { 0 } else { words.iter().rev().take_while(is_type).count() };
                Self { operation: Operation::other(&words[..words.len() - types].join("_"), constant(0)), ordered: 0 }
            }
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
