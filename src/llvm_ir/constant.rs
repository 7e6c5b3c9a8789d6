//! Initializers, as the bytes and addresses that they put in memory.

use bitvec::field::BitField;
use bitvec::prelude::{BitVec, Lsb0};
use nom::Parser;
use nom::bytes::complete::take_while1;
use nom::combinator::{opt, verify};
use nom::multi::{many0, separated_list1};
use nom::sequence::{delimited, preceded};
use num_bigint::BigInt;
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::lexical::{keyword, name, parenthesised, punctuation, skip_whitespace, string, unescape, word};
use super::types::MAX_DEPTH;
use super::{IrModule, Type, TypeKind, address_space};
use crate::source::token::{Parse, expect, failure, integer};

/// The longest vector that `splat` may fill, since its length is only a number in the text.
const MAX_SPLAT: u64 = 4096;
/// The widest integer, for the same reason.
const MAX_INTEGER_BITS: u32 = 4096;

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
    /// The address of `@to` minus that of `@from`, plus `addend`, in `size` bytes.
    Distance {
        to: &'s str,
        from: &'s str,
        addend: i64,
        size: u64,
    },
}

impl Content<'_> {
    pub fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Address { .. } => 8,
            Self::Distance { size, .. } => *size,
        }
    }
}

/// A scalar constant: bits, added to a global's address if there is one.
#[derive(Clone, Copy)]
struct Scalar<'s> {
    global: Option<&'s str>,
    /// A second global, whose address is subtracted from that of the first.
    minus: Option<&'s str>,
    bits: u128,
}

impl From<u128> for Scalar<'_> {
    fn from(bits: u128) -> Self {
        Self { global: None, minus: None, bits }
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
        let global = value
            .global
            .filter(|_| value.minus.is_none())
            .ok_or_else(|| failure(skip_whitespace(input), "an alias of a number is not supported"))?;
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
            let unplaced = Scalar { global: Some(global), minus: None, bits: 0 };
            return Ok((rest, in_lds.flatten().map_or(unplaced, |address| u128::from(address).into())));
        }
        let is_literal = |next: char| next.is_ascii_alphanumeric() || "+-._".contains(next);
        let (rest, token) = expect("a constant", take_while1(is_literal))(input)?;
        match token {
            "zeroinitializer" | "undef" | "poison" | "null" | "false" => Ok((rest, 0.into())),
            "true" => Ok((rest, 1.into())),
            "no_cfi" | "dso_local_equivalent" => self.scalar(rest, kind, depth + 1),
            // AMDGPU has no indirect branch, so all that code may do with a block's address is compare it with null. The
            // function's address gives the same answer.
            "blockaddress" => {
                let function = |input| self.scalar(input, kind, depth + 1);
                let label = |input| name('%', skip_whitespace(input));
                delimited(punctuation('('), function, (punctuation(','), label, punctuation(')'))).parse(rest)
            }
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
                let bits = wide_float(token).or_else(|| literal(token, kind));
                Ok((rest, bits.ok_or_else(|| failure(token, "this constant is not supported"))?.into()))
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
        _ if value.minus.is_some() && to.bits() < Some(from_bits) => Some(value),
        _ if value.global.is_some() => None,
        // Zero is an address in these spaces, so their null pointer is -1.
        (TypeKind::Pointer(LDS | GDS | SCRATCH), TypeKind::Pointer(_)) => (bits == u32::MAX.into()).then(|| 0.into()),
        (TypeKind::Pointer(_), TypeKind::Pointer(LDS | GDS | SCRATCH)) if bits == 0 => Some(u128::MAX.into()),
        (TypeKind::Pointer(_), TypeKind::Pointer(_)) => (bits == 0).then_some(value),
        _ => Some(bits.into()),
    }
}

/// `None` unless the result is a number, added to at most one address or one distance between two.
fn arithmetic<'s>(operator: &str, a: Scalar<'s>, b: Scalar<'s>) -> Option<Scalar<'s>> {
    let (sum, difference) = (a.bits.wrapping_add(b.bits), a.bits.wrapping_sub(b.bits));
    Some(match (operator, a.global, b.global) {
        ("add", _, None) => Scalar { bits: sum, ..a },
        ("add", None, _) => Scalar { bits: sum, ..b },
        ("sub", _, None) => Scalar { bits: difference, ..a },
        ("sub", first, second) if (first, a.minus) == (second, b.minus) => difference.into(),
        ("sub", Some(_), minus) if a.minus.or(b.minus).is_none() => Scalar { minus, bits: difference, ..a },
        ("xor", None, None) => (a.bits ^ b.bits).into(),
        _ => return None,
    })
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
            TypeKind::Vector(len, element) if !input.starts_with("bitcast") => {
                self.vector(input, *len, element, offset)
            }
            TypeKind::Integer(bits @ 129..=MAX_INTEGER_BITS) => self.wide_integer(input, *bits, offset),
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

    fn wide_integer(&mut self, input: &'s str, bits: u32, offset: u64) -> Parse<'s, ()> {
        let digits = take_while1(|next: char| next.is_ascii_digit() || next == '-');
        let number = |digits: &str| digits.parse::<BigInt>().ok();
        let is_short = |digits: &str| digits.len() <= bits as usize;
        let (rest, value) = expect("a number", verify(digits, is_short).map_opt(number))(input)?;
        let (_, bytes) = (value & ((BigInt::from(1) << bits) - 1_u32)).to_bytes_le();
        self.put(offset, &bytes);
        Ok((rest, ()))
    }

    /// Lays `values` end to end, as a vector does. `at` is where the text has them.
    fn put_scalars(&mut self, at: &'s str, values: &[Scalar<'s>], kind: &TypeKind, offset: u64) -> Parse<'s, ()> {
        match kind.bits() {
            Some(bits @ 1..=128) if bits % 8 != 0 && values.iter().all(|value| value.global.is_none()) => {
                let mut packed = BitVec::<u8, Lsb0>::repeat(false, values.len() * bits as usize);
                packed.chunks_mut(bits as usize).zip(values).for_each(|(field, value)| field.store_le(value.bits));
                packed.set_uninitialized(false);
                self.put(offset, packed.as_raw_slice());
            }
            Some(bits @ 8..=128) if bits % 8 == 0 => {
                let size = bits / 8;
                for (value, offset) in values.iter().zip((offset..).step_by(size as usize)) {
                    let addend = value.bits as i64;
                    let content = match (value.global, value.minus, size) {
                        (None, ..) => {
                            self.put(offset, &value.bits.to_le_bytes()[..size as usize]);
                            continue;
                        }
                        (Some(global), None, 8) => Content::Address { global, addend },
                        (Some(to), Some(from), 1 | 2 | 4 | 8) => {
                            let addend = addend << (64 - bits) >> (64 - bits);
                            Content::Distance { to, from, addend, size }
                        }
                        _ => {
                            let problem =
                                "this needs an address that is neither 64 bits wide nor fixed by `!absolute_symbol`";
                            return Err(failure(at, problem));
                        }
                    };
                    self.chunks.push(Chunk { offset, content });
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

/// The bits of an `x86_fp80` (`0xK`), or of a 128-bit float (`0xL` and `0xM`), whose lower half is spelled first.
fn wide_float(token: &str) -> Option<u128> {
    let (prefix, digits) = token.split_at_checked(3)?;
    let bits = || u128::from_str_radix(digits, 16).ok();
    match prefix {
        "0xK" => bits(),
        "0xL" | "0xM" => Some(bits()?.rotate_left(64)),
        _ => None,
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
