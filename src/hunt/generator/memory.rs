//! Recipes that go through memory. Each has memory of its own, and threads share an address only through atomics.

use super::builder::{Builder, Recipe, Scope};
use super::graph::Value;
use super::types::Type;

pub(super) const RECIPES: &[Recipe] = &[
    Recipe::new(is_storable, unaligned_load).within(Scope::Nested),
    Recipe::new(is_storable, private_array).within(Scope::Nested),
    Recipe::new(is_storable, through_lds).within(Scope::Top),
    Recipe::new(|ty| is_storable(ty) && ty.bits() >= 16 && ty.bits() * ty.count <= 128 && ty.count != 3, buffer)
        .within(Scope::Nested),
    Recipe::new(|ty| is_storable(ty) && ty.is_integer() && ty.count == 1, atomic).within(Scope::Nested),
];

fn is_storable(ty: Type) -> bool {
    ty == ty.in_memory()
}

/// The offset is split into a variable and a constant part, which llc may fold into the instruction.
fn unaligned_load(b: &mut Builder, ty: Type) -> Value {
    let (index, mask) = (b.value(Type::I32), b.pick(&[7, 255, 4095]));
    let align = b.pick(&[1, 2, 4]);
    let offset = align * b.pick(&[0, 1, 3, 1023, 1024, 4096, -1, -1025]);
    let text = format!(
        "$r.i = and i32 $0, {mask}
         $r.p = getelementptr i32, ptr addrspace(1) $P, i32 $r.i
         $r.q = getelementptr i8, ptr addrspace(1) $r.p, i32 {offset}
         $r = load $T, ptr addrspace(1) $r.q, align {align}"
    );
    b.operation("load", ty, text, &[index])
}

fn private_array(b: &mut Builder, ty: Type) -> Value {
    let operands = [b.operand(ty), b.operand(Type::I32), b.value(Type::I32)];
    let fill = Vec::from_iter((0..8).map(|_| format!("$T {}", ty.random_constant(&mut b.rng)))).join(", ");
    let text = format!(
        "store [8 x $T] [{fill}], ptr addrspace(5) $A
         $r.i = and i32 $1, 7
         $r.p = getelementptr $T, ptr addrspace(5) $A, i32 $r.i
         store $T $0, ptr addrspace(5) $r.p
         $r.j = and i32 $2, 7
         $r.q = getelementptr $T, ptr addrspace(5) $A, i32 $r.j
         $r = load $T, ptr addrspace(5) $r.q"
    );
    b.operation("alloca", ty, text, &operands)
}

fn through_lds(b: &mut Builder, ty: Type) -> Value {
    b.needs_whole_waves = true;
    let (value, neighbour) = (b.value(ty), b.rng.u32(..64));
    let text = format!(
        r#"$r.p = getelementptr $T, ptr addrspace(3) $L, i32 %tid
           store $T $0, ptr addrspace(3) $r.p
           fence syncscope("workgroup") release
           call void @llvm.amdgcn.s.barrier()
           fence syncscope("workgroup") acquire
           $r.i = xor i32 %tid, {neighbour}
           $r.q = getelementptr $T, ptr addrspace(3) $L, i32 $r.i
           $r = load $T, ptr addrspace(3) $r.q"#
    );
    b.operation("lds", ty, text, &[value])
}

/// Each thread has 64 bytes. It loads from their first half, and stores to the second.
fn buffer(b: &mut Builder, ty: Type) -> Value {
    let (value, base) = (b.value(ty), b.pick(&[0, 16, 4080, 4096, 65536]));
    let text = format!(
        "$r.own = shl i32 %tid, 6
         $r.from = add i32 $r.own, {base}
         $r = call $T @llvm.amdgcn.raw.ptr.buffer.load.$t(ptr addrspace(8) $R, i32 $r.from, i32 0, i32 0)
         $r.to = add i32 $r.from, 32
         call void @llvm.amdgcn.raw.ptr.buffer.store.$t($T $0, ptr addrspace(8) $R, i32 $r.to, i32 0, i32 0)"
    );
    b.operation("buffer", ty, text, &[value])
}

/// On an address that all threads share, the result would depend on their order, so the operand is passed on instead.
fn atomic(b: &mut Builder, ty: Type) -> Value {
    let (value, is_shared) = (b.operand(ty), b.chance(50));
    let operation = b.pick(&["add", "sub", "and", "or", "xor", "min", "max", "umin", "umax"]);
    let update =
        |address| format!("atomicrmw {operation} ptr addrspace(1) {address}, $T $0 syncscope(\"agent\") monotonic");
    let text = match is_shared {
        true => format!("$r.old = {}\n$r = bitcast $T $0 to $T", update("$P")),
        false => format!("$r.p = getelementptr $T, ptr addrspace(1) $P, i32 %tid\n$r = {}", update("$r.p")),
    };
    b.operation("atomic", ty, text, &[value])
}
