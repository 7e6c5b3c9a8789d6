//! Recipes for floats, and for what is converted from them. None has a fast-math flag, so each has one right answer.

use super::builder::{Builder, Recipe};
use super::graph::Value;
use super::integers::{WIDTHS, narrowed};
use super::types::{Scalar, Type};

pub(super) const RECIPES: &[Recipe] = &[
    Recipe::new(Type::is_float, arithmetic),
    Recipe::new(Type::is_float, arithmetic),
    Recipe::new(Type::is_float, fused),
    Recipe::new(Type::is_float, sign),
    Recipe::new(Type::is_float, min_max),
    Recipe::new(Type::is_float, clamp),
    Recipe::new(Type::is_float, rounding),
    Recipe::new(Type::is_float, resize),
    Recipe::new(Type::is_float, from_integer),
    Recipe::new(|ty| ty.is_integer() && ty.bits() >= 8, to_integer),
    Recipe::new(Type::is_boolean, comparison),
];

pub(super) const FORMATS: [Scalar; 3] = [Scalar::Half, Scalar::Float, Scalar::Double];
const PREDICATES: [&str; 14] =
    ["oeq", "one", "olt", "ole", "ogt", "oge", "ord", "ueq", "une", "ult", "ule", "ugt", "uge", "uno"];

/// A value that is often negated or made absolute, which llc folds into its user.
fn modified(b: &mut Builder, ty: Type) -> Value {
    let value = b.value(ty);
    if b.chance(25) { with_modifier(b, value, ty) } else { value }
}

fn with_modifier(b: &mut Builder, value: Value, ty: Type) -> Value {
    if b.chance(50) {
        b.intrinsic("sign", "fabs", &[value])
    } else {
        b.operation("sign", ty, "$r = fneg $T $0", &[value])
    }
}

fn arithmetic(b: &mut Builder, ty: Type) -> Value {
    let (family, opcode) = b.pick(&[("fadd", "fadd"), ("fsub", "fsub"), ("fmul", "fmul")]);
    let mut operands = [modified(b, ty), b.operand(ty)];
    b.rng.shuffle(&mut operands);
    b.binary(family, opcode, operands[0], operands[1])
}

/// Some operands come from another format, as `v_fma_mix` takes them.
fn fused(b: &mut Builder, ty: Type) -> Value {
    let operands = [(); 3].map(|()| match b.rng.u8(..4) {
        0 => resize(b, ty),
        1 => b.operand(ty),
        _ => modified(b, ty),
    });
    b.intrinsic("fma", "fma", &operands)
}

fn sign(b: &mut Builder, ty: Type) -> Value {
    let value = b.value(ty);
    if b.chance(60) {
        return with_modifier(b, value, ty);
    }
    let other = if b.chance(30) { resize(b, ty) } else { b.operand(ty) };
    b.intrinsic("sign", "copysign", &[value, other])
}

fn min_max(b: &mut Builder, ty: Type) -> Value {
    let left = modified(b, ty);
    let right = if b.chance(20) { with_modifier(b, left, ty) } else { b.operand(ty) };
    match b.pick(&["minnum", "maxnum", "minimum", "maximum", "select"]) {
        "select" => {
            let predicate = b.pick(&PREDICATES);
            let condition = b.compare(&format!("fcmp {predicate}"), left, right);
            b.select(condition, left, right)
        }
        name => b.intrinsic("float-min-max", name, &[left, right]),
    }
}

fn clamp(b: &mut Builder, ty: Type) -> Value {
    let mut steps = [("maxnum", "0.0"), ("minnum", "1.0")];
    b.rng.shuffle(&mut steps);
    steps.into_iter().fold(modified(b, ty), |value, (name, bound)| {
        let bound = if b.chance(75) { b.constant(ty, ty.splat(bound)) } else { b.any_constant(ty) };
        b.intrinsic("float-min-max", name, &[value, bound])
    })
}

fn rounding(b: &mut Builder, ty: Type) -> Value {
    let value = modified(b, ty);
    match b.pick(&["floor", "ceil", "trunc", "roundeven", "round", "canonicalize", "fraction", "ldexp"]) {
        "fraction" => {
            let floor = b.intrinsic("round", "floor", &[value]);
            b.binary("fsub", "fsub", value, floor)
        }
        "ldexp" => {
            let integers = ty.with_bits(32);
            let exponent = narrowed(b, integers);
            let text = format!("$r = call $T @llvm.ldexp.$t.{}($T $0, {integers} $1)", integers.mangled());
            b.operation("ldexp", ty, text, &[value, exponent])
        }
        "canonicalize" => b.intrinsic("canonicalize", "canonicalize", &[value]),
        name => b.intrinsic("round", name, &[value]),
    }
}

fn resize(b: &mut Builder, ty: Type) -> Value {
    let from = ty.with(b.scalar_where(|it| it.is_float() && it.bits() != ty.bits(), &FORMATS));
    let (value, opcode) = (modified(b, from), if from.bits() > ty.bits() { "fptrunc" } else { "fpext" });
    b.cast(opcode, opcode, value, ty)
}

fn from_integer(b: &mut Builder, ty: Type) -> Value {
    let from = ty.with(b.scalar_where(Type::is_integer, &WIDTHS));
    let (value, opcode) = (if b.chance(50) { narrowed(b, from) } else { b.value(from) }, b.pick(&["sitofp", "uitofp"]));
    b.cast("int-to-float", opcode, value, ty)
}

/// A plain conversion gives poison out of range, so its operand is clamped first.
fn to_integer(b: &mut Builder, ty: Type) -> Value {
    let from = ty.with(b.scalar_where(Type::is_float, &FORMATS));
    let (value, (opcode, low)) = (modified(b, from), b.pick(&[("fptosi", "-128.0"), ("fptoui", "0.0")]));
    let (low, high, zero) = (from.splat(low), from.splat("127.0"), from.splat("0.0"));
    let text = match b.chance(60) && !b.for_global_isel {
        true => format!("$r = call $T @llvm.{opcode}.sat.$t.$s($S $0)"),
        false => format!(
            "$r.low = fcmp oge $S $0, {low}\n$r.high = fcmp ole $S $0, {high}\n$r.fits = and $B $r.low, $r.high
             $r.x = select $B $r.fits, $S $0, $S {zero}\n$r = {opcode} $S $r.x to $T"
        ),
    };
    b.operation("float-to-int", ty, text, &[value])
}

fn comparison(b: &mut Builder, ty: Type) -> Value {
    let of = ty.with(b.scalar_where(Type::is_float, &FORMATS));
    let left = modified(b, of);
    if b.chance(20) {
        // Arithmetic may or may not quiet a NaN, so the two kinds go together.
        let classes = b.rng.u32(1..256) << 2 | b.pick(&[0, 3]);
        return b.operation("class", ty, format!("$r = call $T @llvm.is.fpclass.$s($S $0, i32 {classes})"), &[left]);
    }
    let (predicate, right) = (b.pick(&PREDICATES), b.operand(of));
    b.compare(&format!("fcmp {predicate}"), left, right)
}
