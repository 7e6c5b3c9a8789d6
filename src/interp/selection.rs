//! Describes an intrinsic and an instruction in the same terms, where we do not know what either computes.
//!
//! Both are reduced to an [`Operation`], and an instruction can stand only for a call with the same one. A pair that we
//! fail to relate is inconclusive.
//!
//! ```text
//! llvm.amdgcn.image.sample.c.l.2d.v4f32.f32     image_sample_c_l ... dim:SQ_RSRC_IMG_2D
//! llvm.amdgcn.s.sendmsg.rtn.i32(i32 128)        s_sendmsg_rtn_b32 ... 128
//! ```

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use super::events::MemorySemantics;
use crate::target::Behaviour;

/// Other spellings in the names of image operations, from intrinsics and from RDNA4, each with the one that we use.
#[rustfmt::skip]
const SYNONYMS: &[(&str, &str)] = &[
    ("_nortn", ""), ("_g16", ""), ("get_", "get"), ("msaa_load_x", "msaa_load"),
    ("min_int", "smin"), ("max_int", "smax"), ("min_uint", "umin"), ("max_uint", "umax"),
    ("min_flt", "fmin"), ("max_flt", "fmax"), ("_uint", ""), ("bvh64", "bvh"),
];

/// The ends of names that only give a type or an encoding. What the operands hold shows whether those are right.
const SUFFIXES: [&str; 7] = ["b32", "b64", "i32", "i64", "f32", "imm32", "pseudo"];

/// A choice that a call makes with a constant or a type, and an instruction with a field or with its opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub(crate) enum Field {
    Dimension, IsArray, ChannelMask, Unnormalized, ShortDescriptor, ShortAddress, ShortGradients, LodWarning,
    ShortData, Status, CachePolicy,
    Format, Width, Index, Swizzle,
    Target, Enabled, Done, ValidMask, Compressed,
    Attribute, Channel, High, Parameter, PlainResult,
    Immediate,
}

impl Field {
    /// As assembly spells it, where it does.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dimension => "`dim`",
            Self::IsArray => "`da`",
            Self::ChannelMask => "`dmask`",
            Self::Unnormalized => "`unorm`",
            Self::ShortDescriptor => "`r128`",
            Self::ShortAddress => "`a16`",
            Self::ShortGradients => "`g16`",
            Self::LodWarning => "`lwe`",
            Self::ShortData => "`d16`",
            Self::Status => "`tfe`",
            Self::CachePolicy => "cache policy",
            Self::Format => "format",
            Self::Width => "width",
            Self::Index => "`idxen`",
            Self::Swizzle => "`swz`",
            Self::Target => "target",
            Self::Enabled => "`en`",
            Self::Done => "`done`",
            Self::ValidMask => "`vm`",
            Self::Compressed => "`compr`",
            Self::Attribute => "attribute",
            Self::Channel => "channel",
            Self::High => "`high`",
            Self::Parameter => "parameter",
            Self::PlainResult => "way of writing the result",
            Self::Immediate => "immediate",
        }
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct Operation {
    /// A hash of the name, or of the text of inline assembly.
    name: u64,
    /// Only those that both sides list are compared, since no generation has them all.
    fields: Vec<(Field, u32)>,
}

impl Operation {
    fn named(name: impl Hash) -> Self {
        Self { name: FxBuildHasher.hash_one(name), fields: Vec::new() }
    }

    pub fn assembly(text: &str) -> Self {
        Self::named(text)
    }

    /// `name` is such as `sample_c_l`.
    pub fn image(name: &str) -> Self {
        Self::named(("image", SYNONYMS.iter().fold(name.to_owned(), |name, (other, own)| name.replace(other, own))))
    }

    pub fn export(has_row: bool) -> Self {
        Self::named(("export", has_row))
    }

    /// `name` is that of the intrinsic or of the instruction, in lower case.
    pub fn buffer(name: &str) -> Self {
        let has = |word| name.contains(word);
        let extends_sign = has("sbyte") || has("sshort");
        Self::named((
            "buffer",
            [has("format") || has("tbuffer"), has("tbuffer"), has("store"), has("_hi"), extends_sign],
        ))
    }

    /// `name` is such as `p10_rtz_f16`.
    pub fn interpolation(name: &str) -> Self {
        Self::named(("interpolation", name.trim_end_matches("_f32").replace("p1ll", "p1")))
    }

    pub fn parameter_load() -> Self {
        Self::named("parameter")
    }

    /// Any other intrinsic or mnemonic, with its words joined by `_`. `immediate` counts only for messages and for
    /// hardware registers.
    pub fn other(name: &str, immediate: Option<u64>) -> Self {
        const SHADER_CYCLES: u64 = 29;
        const GET_REALTIME: u64 = 0x83;
        let mut name = name.strip_prefix("v_").unwrap_or(name);
        while let Some((stem, _)) = name.rsplit_once('_').filter(|(_, last)| SUFFIXES.contains(last)) {
            name = stem;
        }
        let name = match (name, immediate) {
            ("s_getreg", Some(register)) if register & 63 == SHADER_CYCLES => "readcyclecounter",
            ("s_memtime" | "get_shadercycleshilo", _) => "readcyclecounter",
            ("s_memrealtime", _) | ("s_sendmsg_rtn", Some(GET_REALTIME)) => "readsteadycounter",
            ("s_getreg" | "s_setreg" | "s_sendmsg" | "s_sendmsghalt" | "s_sendmsg_rtn" | "s_sethalt", _) => {
                return Self::named(name).with(Field::Immediate, immediate.map(|immediate| immediate & 0xffff));
            }
            ("ds_bvh_stack_push4_pop1_rtn", _) => "ds_bvh_stack_rtn",
            ("ds_direct_load", _) => "lds_direct_load",
            ("s_barrier_signal_var", _) => "s_barrier_signal",
            ("s_get_named_barrier_state", _) => "s_get_barrier_state",
            _ => name,
        };
        Self::named(name)
    }

    /// The immediate of `ds_ordered_count`, without the kind of shader, which no call states.
    pub fn ordered_count(immediate: Option<u64>) -> Self {
        const SHADER_KIND: u64 = 0b11 << 10;
        Self::named("ds_ordered_count").with(Field::Immediate, immediate.map(|it| it & 0xffff & !SHADER_KIND))
    }

    /// Whether it reads a clock, which chips do with different instructions and immediates.
    pub fn reads_clock(&self) -> bool {
        ["readcyclecounter", "readsteadycounter"].iter().any(|name| Self::named(name).name == self.name)
    }

    pub fn with(mut self, field: Field, value: Option<u64>) -> Self {
        self.fields.extend(value.map(|value| (field, value as u32)));
        self
    }

    pub fn with_flag(self, field: Field, is_set: impl Into<Option<bool>>) -> Self {
        self.with(field, is_set.into().map(u64::from))
    }

    pub fn with_cache_policy(self, policy: Option<u64>, is_atomic: bool, behaviour: &Behaviour) -> Self {
        let bits = |policy| MemorySemantics::of_cache_policy(policy as i64, is_atomic, behaviour).bits().into();
        self.with(Field::CachePolicy, policy.map(bits))
    }

    pub fn has_name_of(&self, other: &Self) -> bool {
        self.name == other.name
    }

    pub fn first_difference(&self, other: &Self) -> Option<Field> {
        let differs = |&&(field, value): &&(Field, u32)| other.fields.iter().any(|it| it.0 == field && it.1 != value);
        self.fields.iter().find(differs).map(|&(field, _)| field)
    }
}

/// What the instruction for one call must be.
#[derive(Clone, PartialEq)]
pub(super) struct Selection {
    pub operation: Operation,
    /// For each operand of the call, a bit for each lane that the instruction must be given. Lanes that `operation`
    /// accounts for are clear, and so are those that hardware ignores.
    pub lanes: Vec<u64>,
    /// A bit for each operand that the instruction must have in the order of the call.
    pub ordered: u64,
    /// For an image load, which channels its result holds.
    pub channels: Option<Channels>,
}

/// The dwords of an image load's result. Selection drops the channels that nothing uses.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Channels {
    pub mask: u32,
    /// `tfe` or `lwe` adds a dword at the end.
    pub has_status: bool,
}

impl Channels {
    const STATUS: u32 = 4;

    /// The channel of each dword, in order.
    pub fn iter(self) -> impl Iterator<Item = u32> {
        (0..4).filter(move |channel| self.mask >> channel & 1 != 0).chain(self.has_status.then_some(Self::STATUS))
    }

    /// Where a call whose result has so many `dwords` keeps `channel`. Its type may have room for more or for fewer.
    pub fn position(self, channel: u32, dwords: usize) -> Option<usize> {
        let position = self.iter().position(|own| own == channel)?;
        let data = dwords.checked_sub(self.has_status.into())?;
        if channel == Self::STATUS { Some(data) } else { (position < data).then_some(position) }
    }
}
