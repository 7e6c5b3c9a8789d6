//! The header of a `define` or `declare`.

use nom::Parser;
use nom::combinator::{opt, verify};
use nom::multi::many0_count;

use super::attributes::convention;
use super::lexical::{address_space, keyword, name, parenthesised, skip_whitespace, string, word};
use super::metadata::node_text;
use super::{Header, IrModule, Prototype};
use crate::source::token::{Parse, between, expect, unsupported};

/// The linkages, visibilities and the like that may come before the calling convention.
const QUALIFIERS: &str = "private internal available_externally linkonce linkonce_odr weak weak_odr extern_weak \
    external dso_local dso_preemptable default hidden protected dllimport dllexport";

impl<'s> IrModule<'s> {
    pub(super) fn parse_header(&self, start: &'s str) -> Parse<'s, Header<'s>> {
        let attachments = || many0_count((|input| name('!', input), expect("a metadata node", node_text)));
        let qualifier = verify(word, |word: &str| QUALIFIERS.split(' ').any(|known| known == word));
        let (rest, statement) = word(start)?;
        let (rest, (_, _, convention)) = (attachments(), many0_count(qualifier), convention).parse(rest)?;
        let (signature, result_attributes) = self.parse_attributes(rest)?;
        let (rest, _) = expect("a type", |input| self.parse_type(input))(skip_whitespace(signature))?;
        let (_, function) = expect("the function's name", |input| name('@', input))(skip_whitespace(rest))?;
        let (tail, prototype) = self.parse_prototype(signature)?;
        let parameters = between(signature, tail).trim_end_matches(')').trim_end();
        let is_variadic = parameters.strip_suffix("...").is_some_and(|others| others.trim_end().ends_with(['(', ',']));

        let unnamed = opt(keyword("unnamed_addr").or(keyword("local_unnamed_addr")));
        let (rest, _) = (unnamed, address_space).parse(tail)?;
        let (mut rest, mut attributes) = self.parse_attributes(rest)?;
        while let Ok((after, word)) = word(rest) {
            let after = match word {
                "section" | "partition" | "gc" => expect("a string", string)(after)?.0,
                "comdat" => opt(parenthesised).parse(after)?.0,
                "prefix" | "prologue" | "personality" => return Err(unsupported(word, format!("`{word}`"))),
                _ => break,
            };
            let more;
            (rest, more) = self.parse_attributes(after)?;
            attributes.0.extend(more.0);
        }
        if statement == "define" {
            (rest, _) = attachments().parse(rest)?;
        }
        let prototype = Prototype { tail: between(tail, rest), ..prototype };
        let span = self.source().span_of(between(start, rest));
        Ok((rest, Header { name: function, convention, prototype, is_variadic, result_attributes, attributes, span }))
    }
}
