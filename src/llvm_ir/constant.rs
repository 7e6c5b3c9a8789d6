//! Initializers, as the bytes and addresses that they put in memory.

use nom::Parser;
use nom::bytes::complete::take_while1;
use nom::combinator::{opt, verify};
use nom::multi::{many0, separated_list1};
use nom::sequence::{delimited, preceded};
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::lexical::{keyword, name, parenthesised, punctuation, skip_whitespace, string, unescape, word};
use super::types::MAX_DEPTH;
use super::{IrModule, Type, TypeKind, address_space};
use crate::source::token::{Parse, expect, failure, integer};

/// The longest vector that `splat` may fill, since its length is only a number in the text.
const MAX_SPLAT: u64 = 256;

/// Part of an initializer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Chunk<'s> {
    pub offset: u64,
    pub content: Content<'s>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content<'s> {
    Bytes(Vec<u8>),
    /// The address of `@global` plus `addend`, in eight bytes.
    Address {
        global: &'s str,
        addend: i64,
    },
}

impl Content<'_> {
    pub fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Address { .. } => 8,
        }
    }
}

/// A scalar constant: bits, added to a global's address if there is one.
#[derive(Clone, Copy)]
struct Scalar<'s> {
    global: Option<&'s str>,
    bits: u128,
}

impl From<u128> for Scalar<'_> {
    fn from(bits: u128) -> Self {
        Self { global: None, bits }
    }
}

impl<'s> IrModule<'s> {
    pub(super) fn parse_constant(&self, input: &'s str, ty: &Type, chunks: &mut Vec<Chunk<'s>>) -> Parse<'s, ()> {
        Writer { module: self, chunks }.constant(input, ty, 0)
    }

    /// `ptr getelementptr (i8, ptr @g, i64 4)`, as a global and an addend.
    pub(super) fn parse_aliasee(&self, input: &'s str) -> Parse<'s, (&'s str, i64)> {
        // An expression goes without its type.
        let untyped = |input| self.scalar(input, &TypeKind::Pointer(address_space::FLAT), 0);
        let (rest, value) = (|input| self.typed_scalar(input, 0)).or(untyped).parse(input)?;
        let global =
            value.global.ok_or_else(|| failure(skip_whitespace(input), "an alias of a number is not supported"))?;
        Ok((rest, (global, value.bits as i64)))
    }

    fn typed_scalar(&self, input: &'s str, depth: u32) -> Parse<'s, Scalar<'s>> {
        let (rest, ty) = self.parse_type(input)?;
        self.scalar(rest, &ty.kind, depth + 1)
    }

    fn scalar(&self, input: &'s str, kind: &TypeKind, depth: u32) -> Parse<'s, Scalar<'s>> {
        let input = skip_whitespace(input);
        if depth > MAX_DEPTH {
            return Err(failure(input, "this constant is nested too deeply"));
        }
        if let Ok((rest, global)) = name('@', input) {
            let in_lds = (*kind == TypeKind::Pointer(address_space::LDS)).then(|| self.absolute_address(global));
            let unplaced = Scalar { global: Some(global), bits: 0 };
            return Ok((rest, in_lds.flatten().map_or(unplaced, |address| u128::from(address).into())));
        }
        let is_literal = |next: char| next.is_ascii_alphanumeric() || "+-._".contains(next);
        let (rest, token) = expect("a constant", take_while1(is_literal))(input)?;
        match token {
            "zeroinitializer" | "undef" | "poison" | "null" | "false" => Ok((rest, 0.into())),
            "true" => Ok((rest, 1.into())),
            "getelementptr" => self.element_address(rest, depth),
            "bitcast" | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "addrspacecast" | "trunc" => {
                let (rest, (_, from)) = (punctuation('('), |input| self.parse_type(input)).parse(rest)?;
                let (rest, value) = self.scalar(rest, &from.kind, depth + 1)?;
                let (rest, (_, to, _)) =
                    (keyword("to"), |input| self.parse_type(input), punctuation(')')).parse(rest)?;
                let value = cast(value, &from.kind, &to.kind);
                Ok((rest, value.ok_or_else(|| failure(token, "this cast of an address is not supported"))?))
            }
            "add" | "sub" | "xor" => {
                let operand = |input| self.typed_scalar(input, depth);
                let (rest, (_, _, a, _, b, _)) =
                    (many0(word), punctuation('('), operand, punctuation(','), operand, punctuation(')'))
                        .parse(rest)?;
                let value = arithmetic(token, a, b);
                Ok((rest, value.ok_or_else(|| failure(token, "this arithmetic on addresses is not supported"))?))
            }
            _ => {
                Ok((rest, literal(token, kind).ok_or_else(|| failure(token, "this constant is not supported"))?.into()))
            }
        }
    }

    /// `inbounds ([4 x i32], ptr @table, i64 0, i64 2)`
    fn element_address(&self, input: &'s str, depth: u32) -> Parse<'s, Scalar<'s>> {
        let range = preceded(keyword("inrange"), parenthesised);
        let (rest, (_, _, ty)) =
            (many0(range.or(word)), punctuation('('), |input| self.parse_type(input)).parse(input)?;
        let (rest, base) = preceded(punctuation(','), |input| self.typed_scalar(input, depth)).parse(rest)?;
        let (rest, indices) =
            many0(preceded((punctuation(','), word), |input| integer(skip_whitespace(input)))).parse(rest)?;
        let start = (indices.first().map_or(0, |index| index.wrapping_mul(ty.size as i64)), &ty);
        let (offset, _) = (indices.iter().skip(1))
            .try_fold(start, |(at, ty), &index| ty.member(index).map(|(offset, ty)| (at.wrapping_add(offset), ty)))
            .ok_or_else(|| failure(skip_whitespace(input), "these indices do not fit the type"))?;
        punctuation(')').map(|_| Scalar { bits: base.bits.wrapping_add(offset as u128), ..base }).parse(rest)
    }
}

/// `None` where the result depends on an aperture, or on only some bits of an address that the linker chooses.
fn cast<'s>(value: Scalar<'s>, from: &TypeKind, to: &TypeKind) -> Option<Scalar<'s>> {
    use address_space::{GDS, LDS, SCRATCH};
    let from_bits = from.bits().filter(|bits| (1..=128).contains(bits))?;
    let bits = value.bits & u128::MAX >> (128 - from_bits);
    match (from, to) {
        _ if to.bits() == Some(from_bits) => Some(value),
        _ if value.global.is_some() => None,
        // Zero is an address in these spaces, so their null pointer is -1.
        (TypeKind::Pointer(LDS | GDS | SCRATCH), TypeKind::Pointer(_)) => (bits == u32::MAX.into()).then(|| 0.into()),
        (TypeKind::Pointer(_), TypeKind::Pointer(LDS | GDS | SCRATCH)) if bits == 0 => Some(u128::MAX.into()),
        (TypeKind::Pointer(_), TypeKind::Pointer(_)) => (bits == 0).then_some(value),
        _ => Some(bits.into()),
    }
}

/// `None` unless the result is a number, or one global plus a number.
fn arithmetic<'s>(operator: &str, a: Scalar<'s>, b: Scalar<'s>) -> Option<Scalar<'s>> {
    let (global, bits) = match (operator, a.global, b.global) {
        ("add", global, None) | ("add", None, global) => (global, a.bits.wrapping_add(b.bits)),
        ("sub", global, None) => (global, a.bits.wrapping_sub(b.bits)),
        ("sub", first, second) if first == second => (None, a.bits.wrapping_sub(b.bits)),
        ("xor", None, None) => (None, a.bits ^ b.bits),
        _ => return None,
    };
    Some(Scalar { global, bits })
}

struct Writer<'w, 's> {
    module: &'w IrModule<'s>,
    chunks: &'w mut Vec<Chunk<'s>>,
}

impl<'s> Writer<'_, 's> {
    /// Recursion follows `ty`, whose depth is bounded.
    fn constant(&mut self, input: &'s str, ty: &Type, offset: u64) -> Parse<'s, ()> {
        let input = skip_whitespace(input);
        if let Ok((rest, "zeroinitializer" | "undef" | "poison")) = word(input) {
            return Ok((rest, ()));
        }
        match &ty.kind {
            TypeKind::Array(..) if input.starts_with("c\"") => {
                let fits = |bytes: &Vec<u8>| bytes.len() as u64 == ty.size;
                let (rest, bytes) = expect("a string of this length", verify(string.map(unescape), fits))(&input[1..])?;
                self.put(offset, &bytes);
                Ok((rest, ()))
            }
            TypeKind::Array(len, _) => self.members(input, ('[', ']'), *len, ty, offset),
            TypeKind::Struct(fields) => {
                let members = |input| self.members(input, ('{', '}'), fields.len() as u64, ty, offset);
                let close = |rest| if input.starts_with('<') { punctuation('>')(rest) } else { Ok((rest, '>')) };
                delimited(opt(punctuation('<')), members, close).parse(input)
            }
            TypeKind::Vector(len, element) => self.vector(input, *len, element, offset),
            kind => {
                let (rest, value) = self.module.scalar(input, kind, 0)?;
                self.put_scalars(input, &[value], kind, offset).map(|(_, ())| (rest, ()))
            }
        }
    }

    fn members(&mut self, input: &'s str, brackets: (char, char), len: u64, ty: &Type, offset: u64) -> Parse<'s, ()> {
        let (mut rest, _) = expect("an aggregate", punctuation(brackets.0))(skip_whitespace(input))?;
        for (index, (at, member)) in (0..len).map_while(|index| ty.member(index as i64)).enumerate() {
            if index > 0 {
                (rest, _) = expect("another member", punctuation(','))(rest)?;
            }
            (rest, _) = self.module.parse_type(rest)?;
            (rest, ()) = self.constant(rest, member, offset + at as u64)?;
        }
        expect("the end of the aggregate", punctuation(brackets.1).map(drop))(rest)
    }

    fn vector(&mut self, input: &'s str, len: u64, element: &Type, offset: u64) -> Parse<'s, ()> {
        let scalar = |input| self.module.typed_scalar(input, 0);
        let splat = delimited((keyword("splat"), punctuation('(')), scalar, punctuation(')'));
        let listed = delimited(punctuation('<'), separated_list1(punctuation(','), scalar), punctuation('>'));
        let values = splat.map(|value| vec![value; len.min(MAX_SPLAT) as usize]).or(listed);
        let is_complete = |values: &Vec<_>| values.len() as u64 == len;
        let (rest, values) = expect("a value for each element", verify(values, is_complete))(input)?;
        self.put_scalars(input, &values, &element.kind, offset).map(|(_, ())| (rest, ()))
    }

    /// Lays `values` end to end, as a vector does. `at` is where the text has them.
    fn put_scalars(&mut self, at: &'s str, values: &[Scalar<'s>], kind: &TypeKind, offset: u64) -> Parse<'s, ()> {
        match kind.bits() {
            Some(1) => {
                let byte = |bits: &[Scalar]| bits.iter().rfold(0, |byte, bit| byte << 1 | bit.bits as u8 & 1);
                self.put(offset, &Vec::from_iter(values.chunks(8).map(byte)));
            }
            Some(bits @ 2..=128) if bits % 8 == 0 || values.len() == 1 => {
                let bytes = bits.div_ceil(8) as usize;
                for (value, offset) in values.iter().zip((offset..).step_by(bytes)) {
                    match value.global {
                        None => self.put(offset, &(value.bits & u128::MAX >> (128 - bits)).to_le_bytes()[..bytes]),
                        Some(global) if bits == 64 => {
                            let content = Content::Address { global, addend: value.bits as i64 };
                            self.chunks.push(Chunk { offset, content });
                        }
                        Some(_) => {
                            return Err(failure(
                                at,
                                "this needs an address that is neither 64 bits wide nor fixed by `!absolute_symbol`",
                            ));
                        }
                    }
                }
            }
            _ => return Err(failure(at, "constants of this width are not supported")),
        }
        Ok((at, ()))
    }

    fn put(&mut self, offset: u64, bytes: &[u8]) {
        match self.chunks.last_mut() {
            Some(Chunk { offset: start, content: Content::Bytes(run) }) if *start + run.len() as u64 == offset => {
                run.extend_from_slice(bytes);
            }
            _ => self.chunks.push(Chunk { offset, content: Content::Bytes(bytes.to_vec()) }),
        }
    }
}

/// Floats are spelled as doubles, in decimal or as bits, except for `0xH` halves and `0xR` bfloats.
pub(crate) fn literal(token: &str, kind: &TypeKind) -> Option<u128> {
    fn narrowed<F: Float>(double: u64) -> u128
    where
        Double: FloatConvert<F>,
    {
        Double::from_bits(double.into()).convert(&mut false).value.to_bits()
    }
    if let TypeKind::Integer(_) = kind {
        return token.parse::<i128>().map(|value| value as u128).or_else(|_| token.parse()).ok();
    }
    let double = match token.strip_prefix("0x") {
        Some(hex) if hex.starts_with(['H', 'R']) => return u128::from_str_radix(&hex[1..], 16).ok(),
        Some(hex) => u64::from_str_radix(hex, 16).ok()?,
        None => token.parse::<f64>().ok()?.to_bits(),
    };
    match kind {
        TypeKind::Double => Some(double.into()),
        // Conversion would make a signalling NaN quiet.
        TypeKind::Float if f64::from_bits(double).is_nan() => {
            Some((double >> 63 << 31 | double >> 29 & 0x7fff_ffff).into())
        }
        TypeKind::Float => Some(narrowed::<Single>(double)),
        TypeKind::Half => Some(narrowed::<Half>(double)),
        TypeKind::BFloat => Some(narrowed::<BFloat>(double)),
        _ => None,
    }
}
