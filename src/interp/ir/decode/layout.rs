//! How a value of each type lies in columns.

use crate::llvm_ir::{Type, TypeKind};
use crate::semantics::Format;
use crate::semantics::generic::{ElementType, ValueType};

/// The error says why an instruction cannot be executed.
pub(super) type Decoded<T> = Result<T, String>;

/// A value takes time and memory in proportion to this, although its type may be a few characters long.
const MAX_COLUMNS: u64 = 1 << 12;

/// `what` is such as "the intrinsic `llvm.foo`".
pub(super) fn cannot(what: impl AsRef<str>) -> String {
    format!("mirlane cannot execute {}", what.as_ref())
}

pub(super) fn value_type(ty: &Type) -> Decoded<ValueType> {
    column_count(ty)?;
    let element = match &ty.element().kind {
        TypeKind::Half => ElementType::Float(Format::F16),
        TypeKind::BFloat => ElementType::Float(Format::BF16),
        TypeKind::Float => ElementType::Float(Format::F32),
        TypeKind::Double => ElementType::Float(Format::F64),
        kind => ElementType::Integer(kind.bits().ok_or_else(|| cannot("this on an aggregate"))? as u32),
    };
    match ty.vector_len().unwrap_or(1) {
        0 => Err(cannot("a vector without elements")),
        count => Ok(ValueType { element, count: count as u32 }),
    }
}

pub(super) fn column_count(ty: &Type) -> Decoded<usize> {
    // An empty member counts towards the limit too, since it takes time to visit.
    fn count(ty: &Type, least: u64) -> u64 {
        let columns = match &ty.kind {
            TypeKind::Struct(fields) => {
                fields.iter().map(|(_, field)| count(field, least)).fold(0, u64::saturating_add)
            }
            TypeKind::Vector(len, element) | TypeKind::Array(len, element) => len.saturating_mul(count(element, least)),
            kind => kind.bits().unwrap_or(0).div_ceil(64),
        };
        columns.max(least)
    }
    match count(ty, 1) {
        ..=MAX_COLUMNS => Ok(count(ty, 0) as usize),
        _ => Err(cannot(format!("code with a value of more than {MAX_COLUMNS} parts"))),
    }
}

/// The scalars and vectors in a value of this type, in order, each with its offset in memory.
pub(super) fn members(ty: &Type) -> Decoded<Vec<(u64, &Type)>> {
    column_count(ty)?;
    let (mut members, mut pending) = (Vec::new(), vec![(0, ty)]);
    while let Some((offset, ty)) = pending.pop() {
        match &ty.kind {
            TypeKind::Void => {}
            TypeKind::Struct(fields) => pending.extend(fields.iter().rev().map(|(at, field)| (offset + at, field))),
            TypeKind::Array(len, element) => {
                pending.extend((0..*len).rev().map(|at| (offset + at * element.size, &**element)))
            }
            _ => members.push((offset, ty)),
        }
    }
    Ok(members)
}

pub(super) fn member_types(ty: &Type) -> Decoded<Vec<ValueType>> {
    members(ty)?.into_iter().map(|(_, member)| value_type(member)).collect()
}

/// How many bits each column of a value holds.
pub(super) fn widths(ty: &Type) -> Decoded<Vec<u32>> {
    Ok(member_types(ty)?.into_iter().flat_map(ValueType::column_widths).collect())
}

/// How many columns of an aggregate come before the member at `indices`.
pub(super) fn member_position(mut ty: &Type, indices: &[u32]) -> Decoded<usize> {
    let mut position = 0;
    for &index in indices {
        position += match &ty.kind {
            TypeKind::Array(_, element) => index as usize * column_count(element)?,
            TypeKind::Struct(fields) => {
                fields.iter().take(index as usize).map(|(_, it)| column_count(it)).sum::<Decoded<_>>()?
            }
            _ => 0,
        };
        ty = ty.member(index.into()).ok_or_else(|| cannot("these indices"))?.1;
    }
    Ok(position)
}

pub(super) fn address_space_of(ty: &Type) -> Decoded<u32> {
    match ty.element().kind {
        TypeKind::Pointer(space) => Ok(space),
        _ => Err(cannot("this on a value that is no pointer")),
    }
}
