//! Recipes that serve any type: selects, vectors, branches, loops and calls.

use super::builder::{Builder, Recipe, Scope};
use super::floats::FORMATS;
use super::graph::{Kind, Value};
use super::integers::WIDTHS;
use super::types::{Scalar, Type};

pub(super) const RECIPES: &[Recipe] = &[
    Recipe::new(|_| true, select),
    Recipe::new(
        |ty| !ty.is_boolean() && ty == ty.in_memory() && [16, 32, 64].contains(&(ty.count * ty.bits())),
        bitcast,
    ),
    Recipe::new(|ty| ty.count > 1, insert),
    Recipe::new(|ty| ty.count > 1, shuffle),
    Recipe::new(|ty| ty.count == 1, extract),
    Recipe::new(|ty| ty.count == 1 && !ty.is_float(), reduce),
    Recipe::new(|_| true, branch),
    Recipe::new(|_| true, repeat),
    Recipe::new(|_| true, call).within(Scope::Top),
];

fn select(b: &mut Builder, ty: Type) -> Value {
    let shape = if b.chance(50) { Type::I1 } else { ty.with_bits(1) };
    let (condition, if_true, if_false) = (b.value(shape), b.operand(ty), b.operand(ty));
    b.select(condition, if_true, if_false)
}

fn bitcast(b: &mut Builder, ty: Type) -> Value {
    let bits = ty.count * ty.bits();
    let fits = |it: Type| it == it.in_memory() && it.bits() <= bits && it.scalar != ty.scalar;
    let scalar = b.scalar_where(fits, &[&WIDTHS[..], &FORMATS].concat());
    let value = b.value(Type { scalar, count: bits / Type::of(scalar).bits() });
    b.cast("bitcast", "bitcast", value, ty)
}

/// The index of one of `count` elements. It comes with the line that keeps a variable one in range, given that it is
/// operand `$0`.
fn index(b: &mut Builder, count: u32) -> (Value, String) {
    let value = if b.chance(25) { b.value(Type::I32) } else { b.any_constant(Type::I32) };
    (value, format!("$r.at = urem i32 $0, {count}"))
}

fn insert(b: &mut Builder, ty: Type) -> Value {
    let (element, mut vector) = (Type::of(ty.scalar), b.operand(ty));
    if b.chance(25) {
        let ((index, line), value) = (index(b, ty.count), b.value(element));
        let text = format!("{line}\n$r = insertelement $T $1, {element} $2, i32 $r.at");
        return b.operation("vector", ty, text, &[index, vector, value]);
    }
    for at in b.rng.u32(..ty.count)..ty.count {
        let operands = [vector, b.operand(element)];
        vector = b.operation("vector", ty, format!("$r = insertelement $T $0, {element} $1, i32 {at}"), &operands);
    }
    vector
}

fn shuffle(b: &mut Builder, ty: Type) -> Value {
    let from = Type { count: b.pick(&[ty.count, ty.count, 2, 4]), ..ty };
    let operands = [b.value(from), b.operand(from)];
    let mask = Vec::from_iter((0..ty.count).map(|_| format!("i32 {}", b.rng.u32(..2 * from.count)))).join(", ");
    b.operation("vector", ty, format!("$r = shufflevector $S $0, $S $1, {} <{mask}>", ty.with_bits(32)), &operands)
}

fn extract(b: &mut Builder, ty: Type) -> Value {
    let from = Type { count: b.pick(&[2, 2, 3, 4, 8]), ..ty };
    let (vector, at) = (b.value(from), b.rng.u32(..from.count));
    if b.chance(70) {
        return b.operation("vector", ty, format!("$r = extractelement $S $0, i32 {at}"), &[vector]);
    }
    let (index, line) = index(b, from.count);
    b.operation("vector", ty, format!("{line}\n$r = extractelement {from} $1, i32 $r.at"), &[index, vector])
}

fn reduce(b: &mut Builder, ty: Type) -> Value {
    let count = b.pick(&[2, 3, 4]);
    let (vector, name) = (b.value(Type { count, ..ty }), b.pick(&["add", "mul", "and", "or", "xor", "smin", "umax"]));
    b.operation("reduce", ty, format!("$r = call $T @llvm.vector.reduce.{name}.$s($S $0)"), &[vector])
}

/// The condition compares an input, so that each arm can be reached.
fn branch(b: &mut Builder, ty: Type) -> Value {
    let of = Type::of(b.scalar_where(|it| it.bits() >= 8, &[Scalar::Integer(32)]));
    let predicate = b.pick(if of.is_float() { &["fcmp olt", "fcmp uge"] } else { &["icmp ult", "icmp sge"] });
    let (left, right) = (
        b.input(of),
        if b.chance(50) { b.input(of) } else { b.constant(of, of.splat(if of.is_float() { "1.0" } else { "9" })) },
    );
    let condition = b.compare(predicate, left, right);
    let if_true = b.nested(Scope::Nested, |b| b.computed(ty));
    let if_false = b.nested(Scope::Nested, |b| b.operand(ty));
    b.add(ty, Kind::Branch, &[condition, if_true, if_false])
}

fn repeat(b: &mut Builder, ty: Type) -> Value {
    let (trips, first) = (b.input(Type::I32), b.operand(ty));
    let [carried, next] = b.nested(Scope::Nested, |b| {
        let carried = b.add(ty, Kind::Carried, &[first]);
        let step = b.value(ty);
        let (family, opcode) = if ty.is_float() { ("fadd", "fadd") } else { ("add", "add") };
        [carried, b.binary(family, opcode, carried, step)]
    });
    b.add(ty, Kind::Loop, &[trips, carried, next])
}

fn call(b: &mut Builder, ty: Type) -> Value {
    let result = b.nested(Scope::Callee, |b| b.computed(ty));
    b.add(ty, Kind::Call, &[result])
}
