//! The tokens of LLVM IR. Each parser skips the blanks, line ends and comments before its token.

use nom::Parser;
use nom::bytes::complete::take_till;
use nom::character::complete::char;
use nom::combinator::{opt, recognize, verify};
use nom::sequence::{delimited, preceded, terminated};

use crate::source::token::{Parse, balanced, expect, identifier, natural, next_line};

pub(super) fn skip_whitespace(mut input: &str) -> &str {
    loop {
        input = input.trim_ascii_start();
        if !input.starts_with(';') {
            return input;
        }
        input = next_line(input);
    }
}

pub(super) fn punctuation<'s>(wanted: char) -> impl FnMut(&'s str) -> Parse<'s, char> {
    move |input| char(wanted)(skip_whitespace(input))
}

pub(super) fn word(input: &str) -> Parse<'_, &str> {
    verify(|input| Ok(identifier(input)), |word: &str| !word.is_empty()).parse(skip_whitespace(input))
}

pub(super) fn keyword<'s>(wanted: &'static str) -> impl FnMut(&'s str) -> Parse<'s, &'s str> {
    move |input| verify(word, |word: &str| word == wanted).parse(input)
}

pub(super) fn number<T: TryFrom<u64>>(input: &str) -> Parse<'_, T> {
    natural(skip_whitespace(input))
}

/// The text between double quotes, with its escapes.
pub(super) fn string(input: &str) -> Parse<'_, &str> {
    delimited(punctuation('"'), take_till(|next| next == '"' || next == '\n'), expect("a closing quote", char('"')))
        .parse(input)
}

/// A string that may run over several lines, as inline assembly does in hand-written tests.
pub(super) fn long_string(input: &str) -> Parse<'_, &str> {
    delimited(punctuation('"'), take_till(|next| next == '"'), expect("a closing quote", char('"'))).parse(input)
}

/// The `name:` that starts a block, without the colon but with any quotes.
pub(super) fn label(input: &str) -> Parse<'_, &str> {
    terminated(recognize(string).or(word), char(':')).parse(skip_whitespace(input))
}

/// `@name`, `%"a name"` or `!7`, without the sigil and the quotes.
pub(super) fn name(sigil: char, input: &str) -> Parse<'_, &str> {
    let (rest, _) = punctuation(sigil)(input)?;
    string.or(word).parse(rest)
}

/// The text between balanced parentheses.
pub(super) fn parenthesised(input: &str) -> Parse<'_, &str> {
    delimited(punctuation('('), |input| balanced(input, |_| false), punctuation(')')).parse(input)
}

/// `addrspace(N)`, or else zero.
pub(super) fn address_space(input: &str) -> Parse<'_, u32> {
    let space = expect("an address space", delimited(punctuation('('), number, punctuation(')')));
    opt(preceded(keyword("addrspace"), space)).map(Option::unwrap_or_default).parse(input)
}

/// The number after `align`.
pub(super) fn alignment(input: &str) -> Parse<'_, u64> {
    let is_valid = |bytes: &u64| bytes.is_power_of_two() && *bytes <= 1 << 32;
    expect("a power of two", verify(number, is_valid))(skip_whitespace(input))
}

/// The bytes of a name or string, in which `\22` and `\\` are escapes.
pub(crate) fn unescape(text: &str) -> Vec<u8> {
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|value| value as u8);
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    while let [first, after @ ..] = rest {
        let escape = match rest {
            [b'\\', b'\\', after @ ..] => Some((b'\\', after)),
            [b'\\', high, low, after @ ..] => digit(*high).zip(digit(*low)).map(|(high, low)| (high << 4 | low, after)),
            _ => None,
        };
        let (byte, after) = escape.unwrap_or((*first, after));
        bytes.push(byte);
        rest = after;
    }
    bytes
}

/// Each `@name` in a piece of IR.
pub(crate) fn globals_named_in(text: &str) -> impl Iterator<Item = &str> {
    memchr::memchr_iter(b'@', text.as_bytes()).filter_map(|at| Some(name('@', &text[at..]).ok()?.1))
}
