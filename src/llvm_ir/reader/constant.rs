//! Operands: the names of values, and constants.

use nom::bytes::complete::take_while1;
use nom::character::complete::char;
use nom::combinator::opt;
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};
use smallvec::{SmallVec, smallvec};

use super::cursor::{Read, Reader};
use super::scope::local;
use super::typing::{self, Class};
use crate::llvm_ir::constant::literal;
use crate::llvm_ir::lexical::{name, punctuation, string, unescape};
use crate::llvm_ir::types::MAX_DEPTH;
use crate::llvm_ir::{Constant, Type, TypeKind, ValueId};
use crate::source::token::{failure, unsupported};

/// `splat` makes many elements from little text, so their number needs a limit of its own.
const MAX_ELEMENTS: u64 = 1 << 22;

type Words = SmallVec<[u64; 2]>;

impl<'s> Reader<'_, 's> {
    /// A type of `class`, and a value of that type.
    pub fn operand(&mut self, class: Class) -> Read<'s, (ValueId, Type)> {
        let (at, ty) = (self.here(), self.ty()?);
        class.require(at, &ty)?;
        Ok((self.value(&ty)?, ty))
    }

    /// A type, which must be `wanted`, and a value.
    pub fn operand_of(&mut self, wanted: &Type) -> Read<'s, ValueId> {
        let (at, ty) = (self.here(), self.ty()?);
        require_same(at, &ty, wanted)?;
        typing::require_value_type(at, &ty)?;
        self.value(&ty)
    }

    pub fn value(&mut self, ty: &Type) -> Read<'s, ValueId> {
        let at = self.here();
        if let Some(spelling) = self.take(opt(local))? {
            if self.depth > 0 {
                return Err(failure(at, "a constant cannot use this value"));
            }
            return self.scope.value(at, spelling, ty);
        }
        if self.depth > MAX_DEPTH {
            return Err(unsupported(at, format!("a constant that is nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let value = self.constant(ty)?;
        self.depth -= 1;
        Ok(value)
    }

    fn constant(&mut self, ty: &Type) -> Read<'s, ValueId> {
        let at = self.here();
        let constant = match (at.as_bytes(), &ty.kind) {
            ([b'@', ..], _) => self.global_address(ty)?,
            ([b'c', b'"', ..], TypeKind::Array(len, element)) if element.kind == TypeKind::Integer(8) => {
                self.expect("a string", char('c'))?;
                let bytes = unescape(self.expect("a string", string)?);
                if bytes.len() as u64 != *len {
                    return Err(failure(at, format!("expected a string of {len} bytes")));
                }
                let byte = |byte: u8| self.scope.constant(element, Constant::Bits(smallvec![byte.into()]));
                Constant::Aggregate(bytes.into_iter().map(byte).collect())
            }
            ([b'[', ..], TypeKind::Array(len, _)) => self.members(('[', ']'), *len, ty)?,
            ([b'<', ..], TypeKind::Vector(len, _)) => self.members(('<', '>'), *len, ty)?,
            ([b'{' | b'<', ..], TypeKind::Struct(fields)) => {
                let is_packed = self.eat(punctuation('<'))?;
                let members = self.members(('{', '}'), fields.len() as u64, ty)?;
                if is_packed {
                    self.expect("`>`", punctuation('>'))?;
                }
                members
            }
            _ => return self.spelled_constant(ty),
        };
        Ok(self.scope.constant(ty, constant))
    }

    /// A constant that starts with a number or a keyword.
    fn spelled_constant(&mut self, ty: &Type) -> Read<'s, ValueId> {
        let is_part = |next: char| next.is_ascii_alphanumeric() || "+-._".contains(next);
        let token = self.expect("a value", take_while1(is_part))?;
        let is_scalar = ty.kind.bits().is_some() && ty.vector_len().is_none();
        let constant = match (token, &ty.kind) {
            ("undef", _) => Constant::Undef,
            ("poison", _) => Constant::Poison,
            ("zeroinitializer", _) if !is_scalar => Constant::Zero,
            ("splat", TypeKind::Vector(len, element)) => {
                self.elements += len;
                if self.elements > MAX_ELEMENTS {
                    return Err(unsupported(token, format!("a function with over {MAX_ELEMENTS} constant elements")));
                }
                self.expect("`(`", punctuation('('))?;
                let value = self.operand_of(element)?;
                self.expect("`)`", punctuation(')'))?;
                Constant::Aggregate(vec![value; *len as usize])
            }
            ("blockaddress" | "dso_local_equivalent" | "no_cfi" | "ptrauth", _) => {
                return Err(unsupported(token, format!("`{token}`")));
            }
            _ => match self.expression(token)? {
                Some(typed) => {
                    require_same(token, &typed.ty, ty)?;
                    Constant::Expression(typed.operation.into(), typed.flags)
                }
                None => return self.literal(token, ty),
            },
        };
        Ok(self.scope.constant(ty, constant))
    }

    fn literal(&mut self, token: &'s str, ty: &Type) -> Read<'s, ValueId> {
        let misfit = || failure(token, format!("this is not a constant of the type `{ty}`"));
        let bits = ty.kind.bits().filter(|_| ty.vector_len().is_none()).ok_or_else(misfit)?;
        if let Some(&value) = self.scope.literals.get(&(ty.clone(), token)) {
            return Ok(value);
        }
        let words = match (token, &ty.kind) {
            ("zeroinitializer", _) | ("null", TypeKind::Pointer(_)) | ("false" | "none", TypeKind::Integer(1)) => {
                integer("0", bits)
            }
            ("true", TypeKind::Integer(1)) => integer("1", bits),
            (_, TypeKind::Integer(_)) => integer(token, bits),
            (_, TypeKind::Pointer(_)) => None,
            (_, kind) => float(token, kind).map(|bits| smallvec![bits]),
        };
        let value = self.scope.constant(ty, Constant::Bits(words.ok_or_else(misfit)?));
        self.scope.literals.insert((ty.clone(), token), value);
        Ok(value)
    }

    fn global_address(&mut self, ty: &Type) -> Read<'s, Constant<'s>> {
        let at = self.here();
        let global = self.global_name()?;
        // What we cannot read of the global is reported to whoever needs its contents.
        let variable = self.module.global(global).ok().flatten().and_then(|global| global.variable.as_ref());
        match (&ty.kind, variable) {
            (TypeKind::Pointer(space), Some(variable)) if *space != variable.address_space => {
                Err(failure(at, format!("`@{global}` is in address space {}", variable.address_space)))
            }
            (TypeKind::Pointer(_), _) => Ok(Constant::Global(global)),
            _ => Err(failure(at, format!("`@{global}` is a pointer, not `{ty}`"))),
        }
    }

    /// LLVM declares an intrinsic where it is first used.
    pub fn global_name(&mut self) -> Read<'s, &'s str> {
        let at = self.here();
        let global = self.expect("the name of a global", |input| name('@', input))?;
        let is_known = global.starts_with("llvm.") || self.module.index().globals.contains_key(global);
        if is_known { Ok(global) } else { Err(failure(at, format!("`@{global}` is not defined"))) }
    }

    fn members(&mut self, brackets: (char, char), len: u64, ty: &Type) -> Read<'s, Constant<'s>> {
        self.expect("an aggregate", punctuation(brackets.0))?;
        let mut members = Vec::new();
        for (_, member) in (0..len).map_while(|index| ty.member(index as i64)) {
            if !members.is_empty() {
                self.expect("`,` and another member", punctuation(','))?;
            }
            members.push(self.operand_of(member)?);
        }
        self.expect("the end of the constant", punctuation(brackets.1))?;
        Ok(Constant::Aggregate(members))
    }
}

pub(super) fn require_same<'s>(at: &'s str, ty: &Type, wanted: &Type) -> Read<'s, ()> {
    if ty == wanted { Ok(()) } else { Err(failure(at, format!("expected `{wanted}`, not `{ty}`"))) }
}

/// A number in decimal, or in hexadecimal after `u0x` or `s0x`. As in LLVM, one that is too large wraps round.
fn integer(token: &str, bits: u64) -> Option<Words> {
    let (digits, radix) = match token.strip_prefix("u0x").or(token.strip_prefix("s0x")) {
        Some(digits) => (digits, 16),
        None => (token.strip_prefix('-').unwrap_or(token), 10),
    };
    let mut words: Words = smallvec![0; bits.div_ceil(64) as usize];
    let multiply_add = |words: &mut Words, factor: u32, addend: u32| {
        let mut carry = u128::from(addend);
        for word in words {
            carry += u128::from(*word) * u128::from(factor);
            (*word, carry) = (carry as u64, carry >> 64);
        }
    };
    for digit in digits.chars() {
        multiply_add(&mut words, radix, digit.to_digit(radix)?);
    }
    if token.starts_with('-') {
        words.iter_mut().for_each(|word| *word = !*word);
        multiply_add(&mut words, 1, 1);
    } else if token.starts_with('s')
        && let Some(top) = words.iter().rposition(|&word| word != 0)
    {
        // The highest bit that is set is the sign.
        words[top] |= u64::MAX << words[top].ilog2();
        words[top + 1..].fill(u64::MAX);
    }
    *words.last_mut()? &= u64::MAX >> (bits.wrapping_neg() % 64);
    (!digits.is_empty()).then_some(words)
}

/// LLVM takes a number that is written as a double only if the type holds it exactly.
fn float(token: &str, kind: &TypeKind) -> Option<u64> {
    fn fits<F: Float>(double: f64) -> bool
    where
        Double: FloatConvert<F>,
    {
        let mut loses_info = false;
        let _: F = Double::from_bits(double.to_bits().into()).convert(&mut loses_info).value;
        !loses_info || double.is_nan()
    }
    let is_valid = match (token.get(..3), kind) {
        (Some("0xH"), _) => *kind == TypeKind::Half && token.len() <= 7,
        (Some("0xR"), _) => *kind == TypeKind::BFloat && token.len() <= 7,
        _ if !token.starts_with("0x") && !token.contains('.') => false,
        _ => {
            let double = f64::from_bits(literal(token, &TypeKind::Double)? as u64);
            match kind {
                TypeKind::Half => fits::<Half>(double),
                TypeKind::BFloat => fits::<BFloat>(double),
                TypeKind::Float => fits::<Single>(double),
                _ => true,
            }
        }
    };
    literal(token, kind).filter(|_| is_valid).map(|bits| bits as u64)
}
