//! Types, with the sizes and alignments of AMDGPU's data layout.

use std::fmt;
use std::sync::Arc;

use nom::Parser;
use nom::multi::separated_list0;
use nom::sequence::{delimited, separated_pair};

use super::IrModule;
use super::lexical::{self, keyword, name, number, punctuation, skip_whitespace, word};
use crate::source::token::{Parse, SyntaxError, expect, failure, unsupported};

/// AMDGPU's address spaces.
pub(crate) mod address_space {
    pub const FLAT: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const GDS: u32 = 2;
    pub const LDS: u32 = 3;
    pub const CONSTANT: u32 = 4;
    pub const SCRATCH: u32 = 5;
    pub const CONSTANT_32_BIT: u32 = 6;
    pub const BUFFER_FAT_POINTER: u32 = 7;
    pub const BUFFER_RESOURCE: u32 = 8;
    pub const BUFFER_STRIDED_POINTER: u32 = 9;
}

/// How deeply types and constants may nest.
pub(super) const MAX_DEPTH: u32 = 48;

/// How many members a type may have in all. A few named types that nest can otherwise stand for billions.
const MAX_PARTS: u64 = 1 << 16;

/// No address space is larger. Sums of sizes below it cannot overflow.
const MAX_BYTES: u64 = 1 << 48;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Type {
    pub kind: TypeKind,
    /// The bytes from one array element to the next, padding included.
    pub size: u64,
    pub align: u64,
    depth: u32,
    /// How many types it has when spelled out without names.
    parts: u64,
    /// How many numbers and pointers it holds. An empty aggregate counts as one.
    pub(super) scalar_count: u64,
    pub(super) widest_integer: u32,
    /// The name of a float type within it that is wider than `double`. AMDGPU can only store such a float or pass it on,
    /// so its [`TypeKind`] is that of an integer.
    pub(super) wide_float: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TypeKind {
    Void,
    Integer(u32),
    Half,
    BFloat,
    Float,
    Double,
    /// With its address space.
    Pointer(u32),
    Vector(u64, Arc<Type>),
    Array(u64, Arc<Type>),
    /// Each field with its offset.
    Struct(Arc<[(u64, Type)]>),
}

impl TypeKind {
    /// The width of a scalar or a vector, without padding.
    pub fn bits(&self) -> Option<u64> {
        use address_space::*;
        Some(match self {
            Self::Integer(bits) => (*bits).into(),
            Self::Half | Self::BFloat => 16,
            Self::Float | Self::Pointer(GDS | LDS | SCRATCH | CONSTANT_32_BIT) => 32,
            Self::Pointer(BUFFER_FAT_POINTER) => 160,
            Self::Pointer(BUFFER_RESOURCE) => 128,
            Self::Pointer(BUFFER_STRIDED_POINTER) => 192,
            Self::Double | Self::Pointer(_) => 64,
            Self::Vector(len, element) => element.kind.bits()?.checked_mul(*len)?,
            Self::Void | Self::Array(..) | Self::Struct(_) => return None,
        })
    }
}

/// A number or a pointer within a larger type.
#[derive(Clone, Debug)]
pub(crate) struct Scalar {
    pub kind: TypeKind,
    pub bits: u32,
    /// Where it lies in memory, in bytes.
    pub offset: u64,
    /// The first of the registers that a call passes it in, counted from that of the whole, and its bit there.
    pub register: u32,
    pub shift: u32,
}

impl Type {
    /// In order. Only the first few hundred are given.
    pub fn scalars(&self) -> Vec<Scalar> {
        const MAX_SCALARS: usize = 256;
        let (mut scalars, mut registers) = (Vec::new(), 0);
        let mut pending = vec![(self, 0, 0)];
        while let Some((ty, offset, shift)) = pending.pop().filter(|_| scalars.len() < MAX_SCALARS) {
            match &ty.kind {
                TypeKind::Void => {}
                TypeKind::Struct(fields) => {
                    pending.extend(fields.iter().rev().map(|(at, field)| (field, offset + at, 0)))
                }
                TypeKind::Vector(count, element) | TypeKind::Array(count, element) if element.size > 0 => {
                    // The 16-bit elements of a vector go in pairs.
                    let is_packed = matches!(ty.kind, TypeKind::Vector(..)) && element.kind.bits() == Some(16);
                    let place = |index: u64| {
                        (&**element, offset + index * element.size, if is_packed { index as u32 % 2 * 16 } else { 0 })
                    };
                    pending.extend((0..(*count).min(MAX_SCALARS as u64)).rev().map(place));
                }
                TypeKind::Vector(..) | TypeKind::Array(..) => {}
                kind => {
                    let bits = kind.bits().unwrap_or(0) as u32;
                    let register = if shift == 0 { registers } else { registers - 1 };
                    registers = register + bits.div_ceil(32);
                    scalars.push(Scalar { kind: kind.clone(), bits, offset, register, shift });
                }
            }
        }
        scalars
    }

    /// The type of a vector's elements. Any other type is its own.
    pub fn element(&self) -> &Self {
        if let TypeKind::Vector(_, element) = &self.kind { element } else { self }
    }

    /// `None` unless this is a vector.
    pub fn vector_len(&self) -> Option<u64> {
        if let TypeKind::Vector(len, _) = self.kind { Some(len) } else { None }
    }

    pub fn dword() -> Self {
        Self { kind: TypeKind::Integer(32), size: 4, align: 4, scalar_count: 1, widest_integer: 32, ..Self::VOID }
    }

    pub const VOID: Self = Self {
        kind: TypeKind::Void,
        size: 0,
        align: 1,
        depth: 0,
        parts: 1,
        scalar_count: 1,
        widest_integer: 0,
        wide_float: None,
    };

    fn bounded(kind: TypeKind, size: u64, align: u64) -> Option<Self> {
        let (depth, parts) = match &kind {
            TypeKind::Array(_, element) => (element.depth + 1, element.parts + 1),
            TypeKind::Struct(fields) => fields
                .iter()
                .fold((1, 1), |(depth, parts), (_, field)| (depth.max(field.depth + 1), parts + field.parts)),
            _ => (0, 1),
        };
        let (scalar_count, widest_integer) = match &kind {
            TypeKind::Vector(len, element) | TypeKind::Array(len, element) => {
                (element.scalar_count.saturating_mul(*len), element.widest_integer)
            }
            TypeKind::Struct(fields) => fields.iter().fold((0_u64, 0), |(count, widest), (_, field)| {
                (count.saturating_add(field.scalar_count), field.widest_integer.max(widest))
            }),
            TypeKind::Integer(bits) => (1, *bits),
            _ => (1, 0),
        };
        let wide_float = match &kind {
            TypeKind::Vector(_, element) | TypeKind::Array(_, element) => element.wide_float,
            TypeKind::Struct(fields) => fields.iter().find_map(|(_, field)| field.wide_float),
            _ => None,
        };
        let size = size.checked_next_multiple_of(align)?;
        let is_small = size <= MAX_BYTES && depth <= MAX_DEPTH && parts <= MAX_PARTS;
        is_small.then_some(Self {
            kind,
            size,
            align,
            depth,
            parts,
            scalar_count: scalar_count.max(1),
            widest_integer,
            wide_float,
        })
    }

    /// Scalars and vectors align to their size rounded up to a power of two; integers to 8 at most.
    fn plain(kind: TypeKind) -> Option<Self> {
        let bytes = kind.bits()?.div_ceil(8);
        let natural = bytes.checked_next_power_of_two()?;
        let align = if matches!(kind, TypeKind::Integer(_)) { natural.min(8) } else { natural };
        Self::bounded(kind, bytes, align)
    }

    fn wide_float(name: &'static str, bits: u32) -> Self {
        Self { size: 16, align: 16, wide_float: Some(name), ..Self::scalar(TypeKind::Integer(bits)) }
    }

    /// `kind` is a number or a pointer.
    pub fn scalar(kind: TypeKind) -> Self {
        Self::plain(kind).expect("a scalar is smaller than any limit")
    }

    /// The scalar `element`, or a vector of them as long as this one, which is the type of a value.
    pub fn with_element(&self, element: TypeKind) -> Self {
        let element = Self::scalar(element);
        let Some(len) = self.vector_len() else { return element };
        Self::vector(len, element).expect("a value has few elements")
    }

    fn vector(len: u64, element: Self) -> Option<Self> {
        let is_scalar = len > 0 && !matches!(element.kind, TypeKind::Vector(..));
        Self::plain(TypeKind::Vector(len, is_scalar.then_some(element)?.into()))
    }

    fn array(len: u64, element: Self) -> Option<Self> {
        let (size, align) = (element.size.checked_mul(len)?, element.align);
        Self::bounded(TypeKind::Array(len, element.into()), size, align)
    }

    pub(super) fn structure(members: Vec<Self>, packed: bool) -> Option<Self> {
        let (mut size, mut align) = (0_u64, 1);
        let mut fields = Vec::with_capacity(members.len());
        for member in members {
            let member_align = if packed { 1 } else { member.align };
            let offset = size.checked_next_multiple_of(member_align)?;
            (size, align) = (offset.checked_add(member.size)?, align.max(member_align));
            fields.push((offset, member));
        }
        Self::bounded(TypeKind::Struct(fields.into()), size, align)
    }

    /// The offset and type of a member of an aggregate or vector. An array index may be out of bounds.
    pub fn member(&self, index: i64) -> Option<(i64, &Self)> {
        match &self.kind {
            TypeKind::Vector(_, element) | TypeKind::Array(_, element) => {
                Some((index.wrapping_mul(element.size as i64), element))
            }
            TypeKind::Struct(fields) => {
                fields.get(usize::try_from(index).ok()?).map(|(offset, field)| (*offset as i64, field))
            }
            _ => None,
        }
    }
}

/// As IR spells it, but a struct has no name and does not say that it is packed.
impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.kind {
            TypeKind::Void => out.write_str("void"),
            TypeKind::Integer(bits) => write!(out, "i{bits}"),
            TypeKind::Half => out.write_str("half"),
            TypeKind::BFloat => out.write_str("bfloat"),
            TypeKind::Float => out.write_str("float"),
            TypeKind::Double => out.write_str("double"),
            TypeKind::Pointer(0) => out.write_str("ptr"),
            TypeKind::Pointer(space) => write!(out, "ptr addrspace({space})"),
            TypeKind::Vector(len, element) => write!(out, "<{len} x {element}>"),
            TypeKind::Array(len, element) => write!(out, "[{len} x {element}]"),
            TypeKind::Struct(fields) => {
                write!(out, "{{ {} }}", Vec::from_iter(fields.iter().map(|(_, field)| field.to_string())).join(", "))
            }
        }
    }
}

impl<'s> IrModule<'s> {
    pub(super) fn parse_type(&self, input: &'s str) -> Parse<'s, Type> {
        self.type_at_depth(input, 0)
    }

    fn type_at_depth(&self, input: &'s str, depth: u32) -> Parse<'s, Type> {
        let input = skip_whitespace(input);
        if depth > MAX_DEPTH {
            return Err(failure(input, "this type is nested too deeply"));
        }
        let inner = |input| expect("a type", |input| self.type_at_depth(input, depth + 1))(input);
        let sequence =
            |open, close| delimited(punctuation(open), separated_pair(number, keyword("x"), inner), punctuation(close));
        let fields = || {
            let none = (punctuation('{'), punctuation('}')).map(|_| Vec::new());
            none.or(delimited(punctuation('{'), separated_list0(punctuation(','), inner), punctuation('}')))
        };
        let (rest, ty) = match input.as_bytes() {
            [b'%', ..] => self.named_type(input, depth).map(|(rest, ty)| (rest, Some(ty))),
            [b'[', ..] => sequence('[', ']').map(|(len, element)| Type::array(len, element)).parse(input),
            [b'{', ..] => fields().map(|fields| Type::structure(fields, false)).parse(input),
            [b'<', b'{', ..] => delimited(punctuation('<'), fields(), punctuation('>'))
                .map(|fields| Type::structure(fields, true))
                .parse(input),
            [b'<', ..] if keyword("vscale")(&input[1..]).is_ok() => Err(unsupported(input, "a scalable vector")),
            [b'<', ..] => sequence('<', '>').map(|(len, element)| Type::vector(len, element)).parse(input),
            _ => scalar(input),
        }?;
        let (mut rest, mut ty) =
            (rest, ty.ok_or_else(|| failure(input, "this type is too large or too deeply nested"))?);
        // LLVM still reads `i32 addrspace(1)*`, as `ptr addrspace(1)`.
        while skip_whitespace(rest).starts_with(['*', 'a'])
            && let Ok((after, (space, _))) = (lexical::address_space, punctuation('*')).parse(rest)
        {
            (rest, ty) = (after, Type::scalar(TypeKind::Pointer(space)));
        }
        Ok((rest, ty))
    }

    /// Remembers each answer, since types that each name the last one twice would take forever.
    fn named_type(&self, input: &'s str, depth: u32) -> Parse<'s, Type> {
        let (rest, name) = name('%', input)?;
        if let Some(ty) = self.named_types.get(name) {
            return Ok((rest, ty.clone()));
        }
        let body =
            self.statement(&self.index().types, name).ok_or_else(|| failure(input, "this type is not defined"))?;
        let opaque = keyword("opaque").map(|_| Type::VOID);
        let (_, ty) = opaque.or(|body| self.type_at_depth(body, depth + 1)).parse(body)?;
        Ok((rest, self.named_types.insert(name.into(), ty.into()).clone()))
    }
}

fn scalar(input: &str) -> Parse<'_, Option<Type>> {
    let (rest, word) = word(input)?;
    let (rest, kind) = match word {
        // Only the parameters of an intrinsic can be metadata, and they hold no value.
        "void" | "metadata" => return Ok((rest, Some(Type::VOID))),
        "token" => (rest, TypeKind::Integer(1)),
        "fp128" => return Ok((rest, Some(Type::wide_float("fp128", 128)))),
        "ppc_fp128" => return Ok((rest, Some(Type::wide_float("ppc_fp128", 128)))),
        "x86_fp80" => return Ok((rest, Some(Type::wide_float("x86_fp80", 80)))),
        "x86_amx" | "target" => {
            return Err(unsupported(word, format!("the type `{word}`")));
        }
        "half" => (rest, TypeKind::Half),
        "bfloat" => (rest, TypeKind::BFloat),
        "float" => (rest, TypeKind::Float),
        "double" => (rest, TypeKind::Double),
        "ptr" => lexical::address_space.map(TypeKind::Pointer).parse(rest)?,
        _ => match word.strip_prefix('i').and_then(|bits| bits.parse().ok()) {
            Some(bits @ 1..) => (rest, TypeKind::Integer(bits)),
            _ => return Err(nom::Err::Error(SyntaxError { at: input, problem: None })),
        },
    };
    Ok((rest, Type::plain(kind)))
}
