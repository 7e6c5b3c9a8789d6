//! Which types an instruction accepts.

use super::cursor::Read;
use crate::llvm_ir::{BinaryOp, CastOp, RmwOp, Type, TypeKind};
use crate::source::token::{failure, unsupported};

const MAX_INTEGER_BITS: u32 = 4096;
const MAX_SCALARS: u64 = 1 << 14;
const MAX_VALUE_BYTES: u64 = 1 << 16;

/// A class of types, and how an error describes it.
pub(super) struct Class {
    name: &'static str,
    accepts: fn(&Type) -> bool,
}

pub(super) const ANY: Class = Class { name: "a value", accepts: |_| true };
pub(super) const INTEGER: Class = Class { name: "an integer", accepts: |ty| matches!(ty.kind, TypeKind::Integer(_)) };
pub(super) const INTEGERS: Class = Class { name: "an integer or a vector of them", accepts: has_integers };
pub(super) const FLOATS: Class = Class { name: "a float or a vector of them", accepts: has_floats };
pub(super) const POINTER: Class = Class { name: "a pointer", accepts: |ty| matches!(ty.kind, TypeKind::Pointer(_)) };
pub(super) const POINTERS: Class = Class { name: "a pointer or a vector of them", accepts: has_pointers };
pub(super) const COMPARABLE: Class =
    Class { name: "integers or pointers", accepts: |ty| has_integers(ty) || has_pointers(ty) };
pub(super) const BOOLEAN: Class = Class { name: "`i1`", accepts: |ty| ty.kind == TypeKind::Integer(1) };
pub(super) const BOOLEANS: Class =
    Class { name: "`i1` or a vector of them", accepts: |ty| ty.element().kind == TypeKind::Integer(1) };
pub(super) const VECTOR: Class = Class { name: "a vector", accepts: |ty| ty.vector_len().is_some() };
pub(super) const PLAIN: Class = Class { name: "a scalar or a vector", accepts: |ty| ty.kind.bits().is_some() };

impl Class {
    pub fn require<'s>(&self, at: &'s str, ty: &Type) -> Read<'s, ()> {
        require_value_type(at, ty)?;
        if (self.accepts)(ty) { Ok(()) } else { Err(failure(at, format!("expected {}, not `{ty}`", self.name))) }
    }

    pub fn of_binary(op: BinaryOp) -> Self {
        use BinaryOp::*;
        if matches!(op, FAdd | FSub | FMul | FDiv | FRem) { FLOATS } else { INTEGERS }
    }

    pub fn of_rmw(op: RmwOp) -> Self {
        use RmwOp::*;
        match op {
            Xchg => PLAIN,
            FAdd | FSub | FMax | FMin | FMaximum | FMinimum => FLOATS,
            _ => INTEGER,
        }
    }
}

fn has_integers(ty: &Type) -> bool {
    matches!(ty.element().kind, TypeKind::Integer(_))
}

fn has_floats(ty: &Type) -> bool {
    matches!(ty.element().kind, TypeKind::Half | TypeKind::BFloat | TypeKind::Float | TypeKind::Double)
}

fn has_pointers(ty: &Type) -> bool {
    matches!(ty.element().kind, TypeKind::Pointer(_))
}

/// Memory may have any type, but a value must be small enough for each thread to hold a copy.
pub(super) fn require_value_type<'s>(at: &'s str, ty: &Type) -> Read<'s, ()> {
    if ty.kind == TypeKind::Void {
        Err(failure(at, "a value cannot have this type"))
    } else if let Some(name) = ty.wide_float {
        Err(unsupported(at, format!("the type `{name}`")))
    } else if ty.widest_integer > MAX_INTEGER_BITS {
        Err(unsupported(at, format!("an integer of more than {MAX_INTEGER_BITS} bits")))
    } else if ty.scalar_count > MAX_SCALARS || ty.size > MAX_VALUE_BYTES {
        Err(unsupported(at, format!("a value of more than {MAX_SCALARS} scalars or {MAX_VALUE_BYTES} bytes")))
    } else {
        Ok(())
    }
}

pub(super) fn is_valid_cast(op: CastOp, from: &Type, to: &Type) -> bool {
    let (narrow, wide) = (from.element().kind.bits(), to.element().kind.bits());
    let between = |first: fn(&Type) -> bool, second: fn(&Type) -> bool| {
        first(from) && second(to) && from.vector_len() == to.vector_len()
    };
    match op {
        CastOp::Trunc => between(has_integers, has_integers) && narrow > wide,
        CastOp::ZExt | CastOp::SExt => between(has_integers, has_integers) && narrow < wide,
        CastOp::FpTrunc => between(has_floats, has_floats) && narrow > wide,
        CastOp::FpExt => between(has_floats, has_floats) && narrow < wide,
        CastOp::FpToUi | CastOp::FpToSi => between(has_floats, has_integers),
        CastOp::UiToFp | CastOp::SiToFp => between(has_integers, has_floats),
        CastOp::PtrToInt | CastOp::PtrToAddr => between(has_pointers, has_integers),
        CastOp::IntToPtr => between(has_integers, has_pointers),
        CastOp::AddrSpaceCast => between(has_pointers, has_pointers) && from.element() != to.element(),
        CastOp::Bitcast => {
            let keeps_pointers = !(has_pointers(from) || has_pointers(to)) || from.element() == to.element();
            keeps_pointers && from.kind.bits().is_some() && from.kind.bits() == to.kind.bits()
        }
    }
}

/// The type of a field of a struct or an element of an array, if there is one at `index`.
pub(super) fn aggregate_member(ty: &Type, index: u32) -> Option<&Type> {
    match &ty.kind {
        TypeKind::Array(len, element) if u64::from(index) < *len => Some(element),
        TypeKind::Struct(fields) => fields.get(index as usize).map(|(_, field)| field),
        _ => None,
    }
}
