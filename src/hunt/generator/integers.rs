//! Recipes for integers and booleans. Many are the shapes that selection and the IR passes look for.

use super::builder::{Builder, Recipe};
use super::graph::Value;
use super::types::{Scalar, Type, interesting_integer};
use crate::semantics::low_bits;

pub(super) const RECIPES: &[Recipe] = &[
    Recipe::new(Type::is_integer, arithmetic),
    Recipe::new(Type::is_integer, arithmetic),
    Recipe::new(|ty| !ty.is_float(), bitwise),
    Recipe::new(|ty| !ty.is_float(), logic_of_three),
    Recipe::new(Type::is_integer, shift),
    Recipe::new(Type::is_integer, narrowed),
    Recipe::new(Type::is_integer, multiply_add),
    Recipe::new(|ty| ty.is_integer() && ty.bits() <= 32, high_product),
    Recipe::new(Type::is_integer, division),
    Recipe::new(Type::is_integer, min_max),
    Recipe::new(Type::is_integer, clamp),
    Recipe::new(Type::is_integer, saturation),
    Recipe::new(Type::is_integer, carry),
    Recipe::new(Type::is_integer, bit_count),
    Recipe::new(|ty| ty.is_integer() && ty.bits() >= 16, byte_shuffle),
    Recipe::new(|ty| !ty.is_float(), resize),
    Recipe::new(|ty| ty == Type::I32, one_instruction),
    Recipe::new(Type::is_boolean, comparison),
    Recipe::new(Type::is_boolean, comparison),
];

pub(super) const WIDTHS: [Scalar; 4] =
    [Scalar::Integer(8), Scalar::Integer(16), Scalar::Integer(32), Scalar::Integer(64)];
const PREDICATES: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

fn arithmetic(b: &mut Builder, ty: Type) -> Value {
    let (family, opcode) = b.pick(&[("add", "add"), ("add", "sub"), ("multiply", "mul")]);
    let mut operands = [b.value(ty), b.operand(ty)];
    b.rng.shuffle(&mut operands);
    b.binary(family, opcode, operands[0], operands[1])
}

fn bitwise(b: &mut Builder, ty: Type) -> Value {
    let (opcode, left, right) = (b.pick(&["and", "or", "xor"]), b.value(ty), b.operand(ty));
    b.binary("bitwise", opcode, left, right)
}

/// A function of three values in which terms are shared, as `v_bfi`, `v_xor3` and `v_bitop3` compute.
fn logic_of_three(b: &mut Builder, ty: Type) -> Value {
    let mut terms = vec![b.value(ty), b.value(ty), b.operand(ty), b.integer(ty, u64::MAX)];
    let mut last = terms[0];
    for _ in 0..b.rng.u32(2..=5) {
        let (opcode, other) = (b.pick(&["and", "or", "xor"]), b.pick(&terms));
        let first = if b.chance(60) { last } else { b.pick(&terms[..2]) };
        last = b.binary("bitwise", opcode, first, other);
        terms.push(last);
    }
    last
}

fn shift(b: &mut Builder, ty: Type) -> Value {
    let (opcode, value) = (b.pick(&["shl", "lshr", "ashr"]), b.value(ty));
    if b.chance(50) {
        let amount = if b.chance(50) { b.rng.u32(..ty.bits()) } else { b.pick(&[8, 16, 24, 31, 32]) % ty.bits() };
        return shift_by(b, "shift", opcode, value, ty, amount);
    }
    let (amount, mask) = (b.value(ty), ty.integer(low_bits(ty.bits().ilog2())));
    b.operation("shift", ty, format!("$r.by = and $T $1, {mask}\n$r = {opcode} $T $0, $r.by"), &[value, amount])
}

fn shift_by(b: &mut Builder, family: &'static str, opcode: &str, value: Value, ty: Type, amount: u32) -> Value {
    b.operation(family, ty, format!("$r = {opcode} $T $0, {}", ty.integer(amount.into())), &[value])
}

/// A width below that of `ty`, most often one at which llc has a cheaper instruction.
fn smaller_width(b: &mut Builder, ty: Type) -> u32 {
    let width = b.pick(&[1, 7, 8, 8, 9, 15, 16, 16, 23, 24, 24, 25, 31, 32, 32, 33]);
    if width < ty.bits() { width } else { b.pick(&[ty.bits() / 2, ty.bits() - 1]) }
}

/// A value of which llc can tell that it fits in fewer bits.
pub(super) fn narrowed(b: &mut Builder, ty: Type) -> Value {
    let (width, is_signed) = (smaller_width(b, ty), b.chance(40));
    fitting(b, ty, width, is_signed)
}

fn fitting(b: &mut Builder, ty: Type, width: u32, is_signed: bool) -> Value {
    if b.chance(30) {
        let narrow = b.value(ty.with_bits(width));
        return b.cast("range", if is_signed { "sext" } else { "zext" }, narrow, ty);
    }
    let (mut value, unused) = (b.value(ty), ty.bits() - width);
    if b.chance(50) {
        if is_signed {
            value = shift_by(b, "range", "shl", value, ty, unused);
        } else {
            let mask = b.integer(ty, low_bits(width));
            return b.binary("range", "and", value, mask);
        }
    }
    shift_by(b, "range", if is_signed { "ashr" } else { "lshr" }, value, ty, unused)
}

/// A sum of products of narrow values, as `v_mad_u32_u24`, `v_mad_u64_u32` and the dot products compute.
fn multiply_add(b: &mut Builder, ty: Type) -> Value {
    let (width, is_signed) = (smaller_width(b, ty), b.chance(40));
    let mut sum = None;
    for _ in 0..b.pick(&[1, 1, 1, 2, 4]) {
        let left = fitting(b, ty, width, is_signed);
        let right = if b.chance(75) { fitting(b, ty, width, is_signed) } else { narrowed(b, ty) };
        let (product, addend) = (b.binary("multiply", "mul", left, right), sum.unwrap_or_else(|| b.operand(ty)));
        sum = Some(b.binary("add", "add", product, addend));
    }
    sum.expect("there is one product at least")
}

fn high_product(b: &mut Builder, ty: Type) -> Value {
    let (wide, extension) = (ty.with_bits(2 * ty.bits()), b.pick(&["zext", "sext"]));
    let [left, right] = [(); 2].map(|()| {
        let value = if b.chance(50) { narrowed(b, ty) } else { b.operand(ty) };
        b.cast("range", extension, value, wide)
    });
    let product = b.binary("multiply", "mul", left, right);
    let high = shift_by(b, "shift", "lshr", product, wide, ty.bits());
    b.cast("range", "trunc", high, ty)
}

/// Each form rules out a zero divisor, and the one signed quotient that overflows, in its own text.
fn division(b: &mut Builder, ty: Type) -> Value {
    let (opcode, is_signed) = b.pick(&[("udiv", false), ("urem", false), ("sdiv", true), ("srem", true)]);
    let family = if is_signed { "signed-divide" } else { "unsigned-divide" };
    let (width, one) = (smaller_width(b, ty), ty.integer(1));
    if b.chance(30) {
        let divisor =
            Some(interesting_integer(ty.bits(), &mut b.rng)).filter(|&it| it != 0 && it != low_bits(ty.bits()));
        let dividend = if b.chance(50) { narrowed(b, ty) } else { b.value(ty) };
        return b.operation(
            family,
            ty,
            format!("$r = {opcode} $T $0, {}", ty.integer(divisor.unwrap_or(1))),
            &[dividend],
        );
    }
    let is_narrow = b.chance(70);
    let operands = [(); 2].map(|()| if is_narrow && !is_signed { fitting(b, ty, width, false) } else { b.value(ty) });
    let (unused, zero) = (ty.integer((ty.bits() - width).into()), ty.integer(0));
    let text = match (is_signed, is_narrow) {
        (false, _) => format!("$r.d = or $T $1, {one}\n$r = {opcode} $T $0, $r.d"),
        (true, true) => format!(
            "$r.n = ashr $T $0, {unused}\n$r.m = ashr $T $1, {unused}\n$r.d = or $T $r.m, {one}\n$r = {opcode} $T $r.n, $r.d"
        ),
        (true, false) => format!(
            "$r.n = or $T $0, {one}\n$r.z = icmp eq $T $1, {zero}\n$r.d = select $B $r.z, $T {one}, $T $1\n$r = {opcode} $T $r.n, $r.d"
        ),
    };
    b.operation(family, ty, text, &operands)
}

fn min_max(b: &mut Builder, ty: Type) -> Value {
    let (left, right) = (b.value(ty), b.operand(ty));
    match b.pick(&["umin", "umax", "smin", "smax", "abs", "select"]) {
        "abs" => {
            let difference = b.binary("add", "sub", left, right);
            b.operation("min-max", ty, "$r = call $T @llvm.abs.$t($T $0, i1 false)", &[difference])
        }
        "select" => {
            let predicate = b.pick(&PREDICATES);
            let condition = b.compare(&format!("icmp {predicate}"), left, right);
            b.select(condition, left, right)
        }
        name => b.intrinsic("min-max", name, &[left, right]),
    }
}

/// The bounds may cross, and the value may come from a wider type, as when it is packed with saturation.
fn clamp(b: &mut Builder, ty: Type) -> Value {
    let wide = if b.chance(40) { ty.with_bits(b.pick(&[32, 64]).max(ty.bits())) } else { ty };
    let mut names = b.pick(&[["smax", "smin"], ["smin", "smax"], ["umax", "umin"], ["smax", "umin"]]).into_iter();
    let half = 1u64 << (smaller_width(b, wide) - 1);
    let mut value = b.value(wide);
    for name in &mut names {
        let limit = if name.ends_with("min") { half - 1 } else { half.wrapping_neg() };
        let bound = if b.chance(40) { b.integer(wide, limit) } else { b.any_constant(wide) };
        value = b.intrinsic("min-max", name, &[value, bound]);
    }
    if wide == ty { value } else { b.cast("range", "trunc", value, ty) }
}

fn saturation(b: &mut Builder, ty: Type) -> Value {
    let (name, operands) = (b.pick(&["uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"]), [b.value(ty), b.operand(ty)]);
    b.intrinsic("saturate", name, &operands)
}

/// Adds the carry of one operation, or any boolean, to a sum.
fn carry(b: &mut Builder, ty: Type) -> Value {
    let (left, right, boolean) = (b.value(ty), b.operand(ty), ty.with_bits(1));
    let flag = match b.pick(&["uadd", "usub", "sadd", "ssub", "umul", "smul", "compare", "compare", "any"]) {
        "compare" => {
            let sum = b.binary("add", "add", left, right);
            b.compare("icmp ult", sum, left)
        }
        "any" => b.value(boolean),
        name => {
            let call = format!("$r.both = call {{ $S, $T }} @llvm.{name}.with.overflow.$s($S $0, $S $1)");
            b.operation("overflow", boolean, call + "\n$r = extractvalue { $S, $T } $r.both, 1", &[left, right])
        }
    };
    let (extension, opcodes) = (b.pick(&["zext", "zext", "sext"]), [(); 2].map(|()| b.pick(&["add", "sub"])));
    let (flag, other) = (b.cast("range", extension, flag, ty), b.operand(ty));
    let sum = b.binary("add", opcodes[0], left, other);
    b.binary("add", opcodes[1], sum, flag)
}

fn bit_count(b: &mut Builder, ty: Type) -> Value {
    let value = b.value(ty);
    match b.pick(&["ctpop", "ctlz", "cttz", "bitreverse", "bswap", "fshl", "fshr"]) {
        name @ ("ctlz" | "cttz") => {
            let text = format!("$r = call $T @llvm.{name}.$t($T $0, i1 false)");
            let count = b.operation("bit-count", ty, text, &[value]);
            if b.chance(60) {
                return count;
            }
            let [zero, all_ones] = [0, u64::MAX].map(|it| b.integer(ty, it));
            let is_zero = b.compare("icmp eq", value, zero);
            b.select(is_zero, all_ones, count)
        }
        name @ ("fshl" | "fshr") => {
            let operands = [value, b.operand(ty), b.operand(ty)];
            b.intrinsic("funnel-shift", name, &operands)
        }
        "bswap" if ty.bits().is_multiple_of(16) => b.intrinsic("reverse", "bswap", &[value]),
        "ctpop" => b.intrinsic("bit-count", "ctpop", &[value]),
        _ => b.intrinsic("reverse", "bitreverse", &[value]),
    }
}

/// Gathers bytes or halves of two values, as `v_perm`, SDWA and the packing instructions do.
fn byte_shuffle(b: &mut Builder, ty: Type) -> Value {
    let (sources, width) = ([b.value(ty), b.value(ty)], if ty.bits() < 32 { 8 } else { b.pick(&[8, 8, 16]) });
    let fields = (ty.bits() / width).min(4);
    let field = |b: &mut Builder, to: u32| {
        let (source, from, opcode) = (b.pick(&sources), b.rng.u32(..fields), b.pick(&["lshr", "lshr", "ashr"]));
        let (low, mask) = (shift_by(b, "shift", opcode, source, ty, from * width), b.integer(ty, low_bits(width)));
        let alone = b.binary("range", "and", low, mask);
        shift_by(b, "shift", "shl", alone, ty, to * width)
    };
    (1..fields).fold(field(b, 0), |so_far, to| {
        let next = field(b, to);
        b.binary("bitwise", "or", so_far, next)
    })
}

fn resize(b: &mut Builder, ty: Type) -> Value {
    let from = ty.with(b.scalar_where(|it| !it.is_float() && it.bits() != ty.bits(), &WIDTHS));
    let (value, extension) = (b.value(from), b.pick(&["zext", "sext"]));
    b.cast("range", if from.bits() > ty.bits() { "trunc" } else { extension }, value, ty)
}

fn one_instruction(b: &mut Builder, ty: Type) -> Value {
    let (family, name, count) = b.pick(&[
        ("bit-field", "ubfe.i32", 3),
        ("bit-field", "sbfe.i32", 3),
        ("perm", "perm", 3),
        ("perm", "alignbyte", 3),
        ("sad", "sad.u8", 3),
        ("sad", "lerp", 3),
        ("multiply", "mul.u24", 2),
        ("multiply", "mul.i24", 2),
        ("multiply", "mulhi.u24", 2),
        ("multiply", "mulhi.i24", 2),
    ]);
    let operands = Vec::from_iter((0..count).map(|index| if index == 0 { b.value(ty) } else { b.operand(ty) }));
    let arguments = ["i32 $0", "i32 $1", "i32 $2"][..count].join(", ");
    b.operation(family, ty, format!("$r = call i32 @llvm.amdgcn.{name}({arguments})"), &operands)
}

pub(super) fn comparison(b: &mut Builder, ty: Type) -> Value {
    let of = ty.with(b.scalar_where(Type::is_integer, &WIDTHS));
    let (predicate, left, right) = (b.pick(&PREDICATES), b.value(of), b.operand(of));
    b.compare(&format!("icmp {predicate}"), left, right)
}
