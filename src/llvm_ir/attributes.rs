//! The attributes of functions, parameters, results and calls.

use nom::Parser;
use nom::character::complete::{char, digit1};
use nom::combinator::{not, opt, recognize, verify};
use nom::multi::many0;
use nom::sequence::{delimited, preceded};

use super::IrModule;
use super::lexical::{keyword, label, parenthesised, punctuation, skip_whitespace, string, word};
use crate::source::token::{Parse, expect};

/// `nounwind`, `align 4`, `range(i32 0, 64)` or `"amdgpu-ieee"="false"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Attribute<'s> {
    /// Without quotes.
    pub key: &'s str,
    /// Without quotes or parentheses. Empty if the attribute has none.
    pub value: &'s str,
}

/// A list of attributes, in which each group such as `#0` has been replaced by its members.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Attributes<'s>(pub Vec<Attribute<'s>>);

impl<'s> Attributes<'s> {
    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// As in LLVM, the last of several values holds.
    pub fn get(&self, key: &str) -> Option<&'s str> {
        self.0.iter().rfind(|attribute| attribute.key == key).map(|attribute| attribute.value)
    }

    /// The value of an attribute such as `align` or `dereferenceable`.
    pub fn number(&self, key: &str) -> Option<u64> {
        self.get(key)?.trim().parse().ok()
    }

    /// The bounds of `range(i32 0, 256)`: from the first up to the second, which is left out, perhaps wrapping round.
    pub fn range(&self) -> Option<[i128; 2]> {
        let (low, high) = self.get("range")?.trim().split_once(' ')?.1.split_once(',')?;
        Some([low.trim().parse().ok()?, high.trim().parse().ok()?])
    }
}

/// LLVM's own attributes, in sorted order. Nothing else marks the end of a list, which the next instruction may follow.
#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "align", "alignstack", "allocalign", "allockind", "allocptr", "allocsize", "alwaysinline", "argmemonly",
    "builtin", "byref", "byval", "captures", "cold", "convergent", "coro_elide_safe",
    "coro_only_destroy_when_complete", "dead_on_return", "dead_on_unwind", "denormal_fpenv", "dereferenceable",
    "dereferenceable_or_null", "disable_sanitizer_instrumentation", "elementtype", "fn_ret_thunk_extern", "hot",
    "hybrid_patchable", "immarg", "inaccessiblemem_or_argmemonly", "inaccessiblememonly", "inalloca", "initializes",
    "inlinehint", "inreg", "jumptable", "memory", "minsize", "mustprogress", "naked", "nest", "noalias",
    "nobuiltin", "nocallback", "nocapture", "nocf_check", "nocreateundeforpoison", "nodivergencesource",
    "noduplicate", "noext", "nofpclass", "nofree", "noimplicitfloat", "noinline", "nomerge", "nonlazybind",
    "nonnull", "nooutline", "noprofile", "norecurse", "noredzone", "noreturn", "nosanitize_bounds",
    "nosanitize_coverage", "nosync", "noundef", "nounwind", "null_pointer_is_valid", "optdebug", "optforfuzzing",
    "optnone", "optsize", "preallocated", "presplitcoroutine", "range", "readnone", "readonly", "returned",
    "returns_twice", "safestack", "shadowcallstack", "signext", "skipprofile", "speculatable",
    "speculative_load_hardening", "sret", "ssp", "sspreq", "sspstrong", "strictfp", "swiftasync", "swifterror",
    "swiftself", "uwtable", "vscale_range", "willreturn", "writable", "writeonly", "zeroext",
];

impl<'s> IrModule<'s> {
    /// Any number of attributes and groups. As in LLVM, a group that is not defined is empty.
    pub(super) fn parse_attributes(&self, mut input: &'s str) -> Parse<'s, Attributes<'s>> {
        let mut attributes = Attributes::default();
        loop {
            if let Ok((rest, group)) = preceded(punctuation('#'), digit1).parse(input) {
                if let Some(text) = self.statement(&self.index().attribute_groups, group) {
                    let members = many0(attribute(|_| true));
                    let close = |input| expect("an attribute or `}`", punctuation('}'))(skip_whitespace(input));
                    attributes.0.extend(delimited(expect("`{`", punctuation('{')), members, close).parse(text)?.1);
                }
                input = rest;
                continue;
            }
            let is_keyword = |word: &str| KEYWORDS.binary_search(&word).is_ok() || word.starts_with("sanitize_");
            let (rest, Some(next)) = opt(preceded(not(label), attribute(is_keyword))).parse(input)? else {
                return Ok((input, attributes));
            };
            attributes.0.push(next);
            input = rest;
        }
    }
}

/// `noalias`, `align 4`, `dereferenceable(8)` or `"key"="value"`.
pub(super) fn attribute<'s>(is_key: fn(&str) -> bool) -> impl FnMut(&'s str) -> Parse<'s, Attribute<'s>> {
    move |input| {
        let (rest, key) = string.or(verify(word, is_key)).parse(input)?;
        let assigned = preceded(punctuation('='), string.or(word));
        let spaced = verify(word, |_: &str| key == "align");
        let (rest, value) = opt(parenthesised.or(assigned).or(spaced)).parse(rest)?;
        Ok((rest, Attribute { key, value: value.unwrap_or_default() }))
    }
}

/// A calling convention such as `fastcc`, `amdgpu_kernel` or `cc 10`. The default is empty.
pub(super) fn convention(input: &str) -> Parse<'_, &str> {
    let is_named = |word: &str| {
        word.ends_with("cc")
            || word.strip_prefix("cc").is_some_and(|number| number.parse::<u32>().is_ok())
            || ["amdgpu_", "spir_", "ptx_"].iter().any(|target| word.starts_with(target))
    };
    let numbered = recognize((keyword("cc"), char(' '), digit1));
    let (rest, found) = opt(numbered.or(verify(word, is_named))).parse(skip_whitespace(input))?;
    Ok((rest, found.filter(|&found| found != "ccc").unwrap_or_default()))
}
