//! The tokens and the error type that the grammars of MIR and LLVM IR share.

use std::borrow::Cow;

use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::{char, hex_digit1};
use nom::combinator::opt;
use nom::sequence::preceded;

pub(crate) type Parse<'s, T> = nom::IResult<&'s str, T, SyntaxError<'s>>;

/// A parse error. It allocates nothing unless it has a message, because nom creates and drops one for each alternative
/// that fails.
#[derive(Debug)]
pub(crate) struct SyntaxError<'s> {
    /// The text from the fault onwards.
    pub at: &'s str,
    pub problem: Option<Box<Problem>>,
}

#[derive(Debug)]
pub(crate) struct Problem {
    pub message: Cow<'static, str>,
    pub suggestion: Option<&'static str>,
    /// The text may be valid, but it needs something that mirlane does not do.
    pub is_unsupported: bool,
}

impl<'s> nom::error::ParseError<&'s str> for SyntaxError<'s> {
    fn from_error_kind(at: &'s str, _: nom::error::ErrorKind) -> Self {
        Self { at, problem: None }
    }

    fn append(_: &'s str, _: nom::error::ErrorKind, other: Self) -> Self {
        other
    }
}

/// An error that no alternative can recover from.
#[cold]
pub(crate) fn failure<'s>(at: &'s str, message: impl Into<Cow<'static, str>>) -> nom::Err<SyntaxError<'s>> {
    nom::Err::Failure(SyntaxError {
        at,
        problem: Some(Box::new(Problem { message: message.into(), suggestion: None, is_unsupported: false })),
    })
}

/// Valid text that we do not read. `what` names it, as in "a scalable vector".
#[cold]
pub(crate) fn unsupported(at: &str, what: impl std::fmt::Display) -> nom::Err<SyntaxError<'_>> {
    let problem =
        Problem { message: format!("{what} is not supported").into(), suggestion: None, is_unsupported: true };
    nom::Err::Failure(SyntaxError { at, problem: Some(problem.into()) })
}

#[cold]
pub(crate) fn unknown<'s>(what: &str, name: &'s str, suggestion: Option<&'static str>) -> nom::Err<SyntaxError<'s>> {
    let message = if name.is_empty() { format!("expected a {what}") } else { format!("unknown {what} `{name}`") };
    nom::Err::Failure(SyntaxError {
        at: name,
        problem: Some(Box::new(Problem { message: message.into(), suggestion, is_unsupported: false })),
    })
}

/// Runs `parser`, and says what was expected if it does not match.
pub(crate) fn expect<'s, T>(
    what: &'static str,
    mut parser: impl Parser<&'s str, Output = T, Error = SyntaxError<'s>>,
) -> impl FnMut(&'s str) -> Parse<'s, T> {
    move |input| match parser.parse(input) {
        Err(nom::Err::Error(_)) => Err(failure(input, format!("expected {what}"))),
        other => other,
    }
}

const DIGIT: u8 = 1;
const REGISTER: u8 = 2;
const IDENTIFIER: u8 = 4;
/// Neither a bracket, a quote nor the end of a line.
const PLAIN: u8 = 8;

static CHARACTERS: [u8; 256] = {
    let mut kinds = [PLAIN; 256];
    let mut byte = 0;
    while byte < 128 {
        kinds[byte as usize] = match byte {
            b'0'..=b'9' => PLAIN | DIGIT | REGISTER | IDENTIFIER,
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'-' | b'$' => PLAIN | REGISTER | IDENTIFIER,
            b'.' => PLAIN | IDENTIFIER,
            b'(' | b'<' | b'[' | b'{' | b')' | b'>' | b']' | b'}' | b'"' | b'`' | b'\n' | b';' => 0,
            _ => PLAIN,
        };
        byte += 1;
    }
    kinds
};

#[inline]
fn run_len(kind: u8, input: &[u8]) -> usize {
    input.iter().position(|&byte| CHARACTERS[usize::from(byte)] & kind == 0).unwrap_or(input.len())
}

/// Like nom's `take_while`, but by bytes.
#[inline]
fn run_of(kind: u8, input: &str) -> (&str, &str) {
    let (run, rest) = input.split_at(run_len(kind, input.as_bytes()));
    (rest, run)
}

/// A name, perhaps empty, and the text after it.
pub(crate) fn identifier(input: &str) -> (&str, &str) {
    run_of(IDENTIFIER, input)
}

/// A name without dots, since a dot after a register starts its subregister index.
pub(crate) fn register_name(input: &str) -> (&str, &str) {
    run_of(REGISTER, input)
}

pub(crate) fn register_name_len(input: &[u8]) -> usize {
    run_len(REGISTER, input)
}

/// Skips blanks and `/* */` comments, but not the end of the line.
#[inline(always)]
pub(crate) fn blanks(input: &str) -> &str {
    // llc puts one blank or none between tokens.
    let rest = input.strip_prefix(' ').unwrap_or(input);
    if matches!(rest.as_bytes().first(), Some(b' ' | b'\t' | b'\r' | b'/')) { more_blanks(rest) } else { rest }
}

#[inline(never)]
fn more_blanks(mut input: &str) -> &str {
    loop {
        input = &input[input.bytes().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r')).count()..];
        match input.strip_prefix("/*").and_then(|comment| comment.split_once("*/")) {
            Some((_, rest)) => input = rest,
            None => return input,
        }
    }
}

pub(crate) fn at_line_end(input: &str) -> bool {
    matches!(input.as_bytes(), [] | [b'\n' | b';', ..])
}

pub(crate) fn next_line(input: &str) -> &str {
    if let Some(next) = input.strip_prefix('\n') {
        return next;
    }
    &input[memchr::memchr(b'\n', input.as_bytes()).map_or(input.len(), |at| at + 1)..]
}

/// The text that was consumed between `start` and `rest`.
pub(crate) fn between<'s>(start: &'s str, rest: &'s str) -> &'s str {
    &start[..start.len() - rest.len()]
}

/// A character, with any blanks around it.
pub(crate) fn symbol<'s>(wanted: char) -> impl FnMut(&'s str) -> Parse<'s, ()> {
    move |input| char(wanted)(blanks(input)).map(|(rest, _)| (blanks(rest), ()))
}

#[inline]
pub(crate) fn natural<'s, T: TryFrom<u64>>(input: &'s str) -> Parse<'s, T> {
    let (rest, digits) = run_of(DIGIT, input);
    if digits.is_empty() {
        return Err(nom::Err::Error(SyntaxError { at: input, problem: None }));
    }
    let value =
        digits.bytes().try_fold(0_u64, |value, digit| value.checked_mul(10)?.checked_add((digit - b'0').into()));
    let value = value.and_then(|value| value.try_into().ok());
    Ok((rest, value.ok_or_else(|| failure(digits, "this number is too large"))?))
}

/// A signed or unsigned 64-bit number.
pub(crate) fn integer(input: &str) -> Parse<'_, i64> {
    match (opt(char('-')), natural::<u64>).parse(input)? {
        (rest, (None, value)) => Ok((rest, value as i64)),
        (rest, (_, value)) if value <= 1 << 63 => Ok((rest, (value as i64).wrapping_neg())),
        _ => Err(failure(input, "this number is too large")),
    }
}

pub(crate) fn hex_or_decimal<'s, T: TryFrom<u64>>(input: &'s str) -> Parse<'s, T> {
    let Ok((rest, digits)) = preceded(tag::<_, _, SyntaxError>("0x"), hex_digit1).parse(input) else {
        return natural(input);
    };
    let value = u64::from_str_radix(digits, 16).ok().and_then(|value| value.try_into().ok());
    Ok((rest, value.ok_or_else(|| failure(input, "this number is too large"))?))
}

/// Text with balanced brackets and quotes, up to the end of the line or to where `stops` holds outside them.
pub(crate) fn balanced<'s>(input: &'s str, stops: impl Fn(&[u8]) -> bool) -> Parse<'s, &'s str> {
    let bytes = input.as_bytes();
    let (mut at, mut depth, mut opened) = (0, 0_usize, 0);
    while at < bytes.len() && !matches!(bytes[at], b'\n' | b';') && (depth > 0 || !stops(&bytes[at..])) {
        match bytes[at] {
            b'"' | b'`' => match memchr::memchr2(bytes[at], b'\n', &bytes[at + 1..]) {
                Some(len) if bytes[at + 1 + len] != b'\n' => at += len + 1,
                _ => return Err(failure(&input[at..], "this quote is never closed")),
            },
            b'(' | b'<' | b'[' | b'{' => {
                opened = if depth == 0 { at } else { opened };
                depth += 1;
            }
            b')' | b'>' | b']' | b'}' if depth == 0 => break,
            b')' | b'>' | b']' | b'}' => depth -= 1,
            _ => {}
        }
        at += 1;
        if depth > 0 {
            at += run_len(PLAIN, &bytes[at..]);
        }
    }
    if depth > 0 {
        return Err(failure(&input[opened..], "this bracket is never closed"));
    }
    let text = input[..at].trim_end();
    Ok((&input[text.len()..], text))
}
