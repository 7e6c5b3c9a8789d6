//! Recipes whose values cross threads. They stand where all threads are active, so each thread that they read has a value.

use super::builder::{Builder, Recipe, Scope};
use super::graph::Value;
use super::types::Type;

pub(super) const RECIPES: &[Recipe] = &[
    Recipe::new(|ty| ty == Type::I32, thread_id).within(Scope::Nested),
    Recipe::new(|ty| ty.count == 1 && ty == ty.in_memory() && ty.bits() >= 16, read_lane).within(Scope::Top),
    Recipe::new(|ty| ty.count == 1 && ty.bits() == 32, dpp).within(Scope::Top),
    Recipe::new(|ty| ty == Type::I32, exchange).within(Scope::Top),
    Recipe::new(|ty| ty.count == 1 && ty.is_integer() && ty.bits() < 32 || ty == Type::I32, ballot).within(Scope::Top),
];

fn thread_id(b: &mut Builder, ty: Type) -> Value {
    let (opcode, other) = (b.pick(&["add", "mul", "xor", "sub"]), b.operand(ty));
    b.operation("thread-id", ty, format!("$r = {opcode} i32 %tid, $0"), &[other])
}

fn across_threads(b: &mut Builder, family: &'static str, ty: Type, text: String, operands: &[Value]) -> Value {
    b.needs_whole_waves = true;
    b.operation(family, ty, text, operands)
}

fn read_lane(b: &mut Builder, ty: Type) -> Value {
    let (value, thread) = (b.value(ty), b.rng.u32(..b.wave.threads()));
    let text = match b.chance(50) {
        true => "$r = call $T @llvm.amdgcn.readfirstlane.$t($T $0)".to_owned(),
        false => format!("$r = call $T @llvm.amdgcn.readlane.$t($T $0, i32 {thread})"),
    };
    across_threads(b, "readlane", ty, text, &[value])
}

/// Only the controls that every chip has: permutations of a quad, and shifts, rotations and mirrors of a row.
fn dpp(b: &mut Builder, ty: Type) -> Value {
    let (quad, distance) = (b.rng.u32(..0x100), b.rng.u32(1..16));
    let control = b.pick(&[quad, 0x100 + distance, 0x110 + distance, 0x120 + distance, 0x140, 0x141]);
    let [rows, banks] = [(); 2].map(|()| if b.chance(75) { 15 } else { b.rng.u32(1..16) });
    let zero = b.constant(ty, if ty.is_float() { "0.0" } else { "0" }.into());
    let (old, is_bounded) = (if b.chance(50) { zero } else { b.operand(ty) }, b.chance(50));
    let text = format!(
        "$r = call $T @llvm.amdgcn.update.dpp.$t($T $0, $T $1, i32 {control}, i32 {rows}, i32 {banks}, i1 {is_bounded})"
    );
    let operands = [old, b.operand(ty)];
    across_threads(b, "dpp", ty, text, &operands)
}

fn exchange(b: &mut Builder, ty: Type) -> Value {
    let value = b.operand(ty);
    if b.chance(30) {
        let text = "$r.from = and i32 $1, 124\n$r = call i32 @llvm.amdgcn.ds.bpermute(i32 $r.from, i32 $0)";
        let operands = [value, b.value(ty)];
        return across_threads(b, "bpermute", ty, text.into(), &operands);
    }
    let (family, call) = match b.pick(&["swizzle", "umin", "umax"]) {
        "swizzle" => ("swizzle", format!("ds.swizzle(i32 $0, i32 {})", b.rng.u32(..0x8100))),
        name => ("wave-reduce", format!("wave.reduce.{name}.i32(i32 $0, i32 0)")),
    };
    across_threads(b, family, ty, format!("$r = call i32 @llvm.amdgcn.{call}"), &[value])
}

fn ballot(b: &mut Builder, ty: Type) -> Value {
    let (condition, mask) = (b.value(Type::I1), Type::I32.with_bits(b.wave.threads()));
    let text = "$r = call $T @llvm.amdgcn.ballot.$t(i1 $0)";
    let mut value = across_threads(b, "ballot", mask, text.into(), &[condition]);
    if b.chance(50) {
        value = b.intrinsic("bit-count", "ctpop", &[value]);
    }
    if mask == ty { value } else { b.cast("range", "trunc", value, ty) }
}
