//! Metadata nodes that are plain lists, such as `!reqd_work_group_size`.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::{opt, recognize, verify};
use nom::multi::separated_list0;
use nom::sequence::{delimited, preceded, terminated};

use super::lexical::{keyword, name, parenthesised, punctuation, skip_whitespace, string, word};
use super::{IrModule, Prototype, Type};
use crate::source::token::{Parse, balanced, integer};

/// An element of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Metadata<'s> {
    Integer(i64),
    /// With its escapes.
    String(&'s str),
    /// The number of another node.
    Node(&'s str),
    /// Any other constant, with its type: `ptr @g` or `<4 x float> poison`.
    Value(&'s str),
}

impl<'s> Metadata<'s> {
    pub fn integer(&self) -> Option<i64> {
        match *self {
            Self::Integer(value) => Some(value),
            _ => None,
        }
    }

    pub fn natural(&self) -> Option<u64> {
        self.integer()?.try_into().ok()
    }

    pub fn string(&self) -> Option<&'s str> {
        match *self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }
}

impl<'s> IrModule<'s> {
    /// The elements of `!name`. It has none if it is missing or is no list.
    pub fn node(&self, name: &str) -> Vec<Metadata<'s>> {
        self.statement(&self.index().metadata, name).map_or_else(Vec::new, list)
    }

    /// The elements of the node that `text` starts with, which is a reference such as `!3` or a list such as `!{}`.
    pub fn elements(&self, text: &'s str) -> Vec<Metadata<'s>> {
        name('!', text).map_or_else(|_| list(text), |(_, node)| self.node(node))
    }

    /// The node that a function's header attaches as `!kind`.
    pub fn attachment(&self, prototype: &Prototype, kind: &str) -> Vec<Metadata<'s>> {
        let mut names = prototype.tail.split_whitespace().filter_map(|word| word.strip_prefix('!'));
        names.find(|&name| name == kind).and_then(|_| names.next()).map_or_else(Vec::new, |node| self.node(node))
    }

    /// The strings of the node that `reference` starts with, as in `!3`, and of the nodes that it lists.
    pub fn strings_under(&self, reference: &'s str) -> Vec<&'s str> {
        let top = self.elements(reference);
        let below = |element| if let Metadata::Node(node) = element { self.node(node) } else { vec![element] };
        top.into_iter().flat_map(below).filter_map(|element| element.string()).collect()
    }

    /// The type of an element that is a constant, other than an integer literal.
    pub fn type_of(&self, element: Metadata<'s>) -> Option<Type> {
        let Metadata::Value(text) = element else { return None };
        Some(self.parse_type(text).ok()?.1)
    }

    /// The nodes that named metadata such as `!llvm.module.flags` lists.
    pub fn named_metadata(&self, name: &str) -> impl Iterator<Item = Vec<Metadata<'s>>> {
        self.node(name).into_iter().filter_map(|element| match element {
            Metadata::Node(node) => Some(self.node(node)),
            _ => None,
        })
    }

    pub fn module_flag(&self, key: &str) -> Option<u64> {
        self.named_metadata("llvm.module.flags").find_map(|flag| match flag[..] {
            [_, Metadata::String(name), value] if name == key => value.natural(),
            _ => None,
        })
    }
}

/// The text of `!3`, `!{i32 0, i32 8}` or `!DILocation(line: 1)`.
pub(super) fn node_text(input: &str) -> Parse<'_, &str> {
    let list = delimited(punctuation('{'), |input| balanced(input, |_| false), punctuation('}'));
    recognize((punctuation('!'), list.or(terminated(word, opt(parenthesised))))).parse(skip_whitespace(input))
}

fn list(text: &str) -> Vec<Metadata<'_>> {
    let elements = separated_list0(punctuation(','), element);
    let mut list =
        delimited((opt(keyword("distinct")), punctuation('!'), punctuation('{')), elements, punctuation('}'));
    list.parse(text).map_or_else(|_| Vec::new(), |(_, list)| list)
}

fn element(input: &str) -> Parse<'_, Metadata<'_>> {
    alt((
        preceded(punctuation('!'), string).map(Metadata::String),
        (|input| name('!', input)).map(Metadata::Node),
        preceded(verify(word, |ty: &str| ty.starts_with('i')), |input| integer(skip_whitespace(input)))
            .map(Metadata::Integer),
        verify(|input| balanced(skip_whitespace(input), |rest| rest.starts_with(b",")), |text: &str| !text.is_empty())
            .map(Metadata::Value),
    ))
    .parse(input)
}
