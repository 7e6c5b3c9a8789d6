//! The waits, cache operations and cache policies that LLVM's memory model asks of GFX11.
//!
//! Before: atomics, fences and volatile accesses say what they need in their memory operands.
//! After: the code provides it, and no `ATOMIC_FENCE` is left. The waits are soft ones.
//!
//! ```text
//!                                                               $vgpr0 = GLOBAL_LOAD_DWORD ... glc
//! $vgpr0 = GLOBAL_LOAD_DWORD ... :: (load acquire)      =>      S_WAITCNT_soft vmcnt(0)
//!                                                               BUFFER_GL1_INV
//!                                                               BUFFER_GL0_INV
//! ```
//!
//! Each compute unit has an L0 cache, and each group of them an L1. A workgroup spans two units,
//! unless it is in CU mode. L2 is coherent for the whole device.

use std::convert::Infallible;

use super::waits;
use crate::ir::{Emitter, Function, Inst, InstRef, NewInst, Operand};
use crate::syntax::llvm_ir::{IrModule, address_space};
use crate::target::cache_policy::{DLC, GLC, SLC};
use crate::target::{Counter, Flags, Role, Wait, op};

/// The threads that must agree on an order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    /// One wave's accesses are in order as they are.
    #[default]
    Wave,
    Workgroup,
    /// The device or the system, which take the same code.
    Device,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    struct Spaces: u8 {
        const GLOBAL = 1 << 0;
        const LDS = 1 << 1;
        const SCRATCH = 1 << 2;
    }
}

/// What an access or a fence promises.
#[derive(Clone, Copy, Debug, Default)]
struct Ordering {
    is_atomic: bool,
    acquires: bool,
    releases: bool,
    scope: Scope,
    /// Whether it orders every address space, not just its own as the `one-as` scopes do.
    spans_spaces: bool,
}

impl Ordering {
    const STRONGEST: Self =
        Self { is_atomic: true, acquires: true, releases: true, scope: Scope::Device, spans_spaces: true };

    /// From the words of a memory operand or of an IR fence, such as `syncscope("agent") acquire`.
    fn parse<'w>(words: impl Iterator<Item = &'w str>) -> Self {
        let mut found = Self { scope: Scope::Device, spans_spaces: true, ..Self::default() };
        for word in words {
            found.acquires |= matches!(word, "acquire" | "acq_rel" | "seq_cst");
            found.releases |= matches!(word, "release" | "acq_rel" | "seq_cst");
            found.is_atomic |= found.acquires || found.releases || word == "monotonic";
            if let Some(name) = word.strip_prefix("syncscope(\"") {
                found.spans_spaces = !name.contains("one-as");
                found.scope = match name.split(['-', '"']).next() {
                    Some("singlethread" | "wavefront") => Scope::Wave,
                    Some("workgroup") => Scope::Workgroup,
                    _ => Scope::Device,
                };
            }
        }
        if found.is_atomic { found } else { Self::default() }
    }

    fn strongest_of(self, other: Self) -> Self {
        Self {
            is_atomic: self.is_atomic || other.is_atomic,
            acquires: self.acquires || other.acquires,
            releases: self.releases || other.releases,
            scope: self.scope.max(other.scope),
            spans_spaces: self.spans_spaces || other.spans_spaces,
        }
    }
}

pub(super) fn enforce(func: &mut Function, module: &IrModule) {
    let has_fences = func.all_insts().any(|inst| inst.opcode() == op::ATOMIC_FENCE);
    let fences = if has_fences { Fences::of(func, module) } else { Fences::default() };
    let Ok(()) = func.rewrite::<Infallible>(|out, _, id| {
        let inst = out.func.inst(id);
        if inst.opcode() == op::ATOMIC_FENCE {
            let ordering = fences.ordering(inst);
            Needs { ordering, ordered: Spaces::all(), out }.fence();
        } else if inst.is(Flags::VMEM | Flags::DS) && inst.is(Flags::LOADS | Flags::STORES) {
            access(out, id);
        } else {
            out.keep(id);
        }
        Ok(())
    });
}

/// MIR gives a fence's scope as a number that depends on the order in which some earlier process met
/// the names. So a fence gets the widest scope that the IR function has for a fence of its kind.
#[derive(Default)]
struct Fences([[Option<Ordering>; 2]; 2]);

impl Fences {
    fn of(func: &Function, module: &IrModule) -> Self {
        let mut fences = Self::default();
        for fence in module.fences(func).map(|text| Ordering::parse(text.split([' ', ',']))) {
            let widest = &mut fences.0[usize::from(fence.acquires)][usize::from(fence.releases)];
            *widest = Some(widest.unwrap_or_default().strongest_of(fence));
        }
        fences
    }

    fn ordering(&self, fence: InstRef) -> Ordering {
        const ACQUIRE: Operand = Operand::Imm(4);
        const RELEASE: Operand = Operand::Imm(5);
        const SINGLE_THREAD: Operand = Operand::Imm(0);
        const SYSTEM: Operand = Operand::Imm(1);

        let &[kind, scope] = fence.explicit_operands() else { return Ordering::STRONGEST };
        let system = Ordering { acquires: kind != RELEASE, releases: kind != ACQUIRE, ..Ordering::STRONGEST };
        match scope {
            SINGLE_THREAD => Ordering::default(),
            SYSTEM => system,
            _ => self.0[usize::from(system.acquires)][usize::from(system.releases)].unwrap_or(system),
        }
    }
}

/// What a memory instruction's operands say of it. With none, it may be anything.
struct Access {
    ordering: Ordering,
    spaces: Spaces,
    is_volatile: bool,
    is_non_temporal: bool,
}

impl Access {
    fn of(inst: InstRef) -> Self {
        let reachable = match inst.opcode() {
            opcode if opcode.is(Flags::DS) => Spaces::LDS,
            opcode if opcode.is(Flags::SCRATCH) => Spaces::SCRATCH,
            opcode if opcode.is(Flags::FLAT) && !opcode.is(Flags::GLOBAL) => Spaces::all(),
            _ => Spaces::GLOBAL,
        };
        let unknown =
            Self { ordering: Ordering::STRONGEST, spaces: reachable, is_volatile: false, is_non_temporal: false };
        let each = inst.memory_accesses().map(|access| Self {
            ordering: Ordering::parse(access.words()),
            spaces: match access.address_space() {
                address_space::GLOBAL if reachable.is_all() => Spaces::GLOBAL,
                _ => reachable,
            },
            is_volatile: access.says("volatile"),
            is_non_temporal: access.says("non-temporal"),
        });
        let both = |a: Self, b: Self| Self {
            ordering: a.ordering.strongest_of(b.ordering),
            spaces: a.spaces | b.spaces,
            is_volatile: a.is_volatile || b.is_volatile,
            is_non_temporal: a.is_non_temporal && b.is_non_temporal,
        };
        let mut found = each.reduce(both).unwrap_or(unknown);
        // No thread outside a workgroup sees its LDS, and no other thread sees scratch.
        found.ordering.scope = found.ordering.scope.min(match found.spaces {
            Spaces::SCRATCH => Scope::Wave,
            Spaces::LDS => Scope::Workgroup,
            _ => Scope::Device,
        });
        found
    }
}

fn access(out: &mut Emitter, id: Inst) {
    let inst = out.func.inst(id);
    let Access { ordering, spaces, is_volatile, is_non_temporal } = Access::of(inst);
    let (loads, stores) = (inst.is(Flags::LOADS), inst.is(Flags::STORES));
    let own_counter = if inst.result().is_some() { Counter::Vm } else { Counter::Vs };
    let ordered = if ordering.spans_spaces { Spaces::all() } else { spaces };
    let mut needs = Needs { ordering, ordered, out };

    let is_plain = !ordering.is_atomic && loads != stores;
    let policy = match (is_plain, loads) {
        (false, _) if !stores && spaces.contains(Spaces::GLOBAL) && needs.leaves_l0() => GLC,
        (false, _) => 0,
        (true, true) if is_volatile => GLC | DLC,
        (true, false) if is_volatile => DLC,
        (true, true) if is_non_temporal => SLC | DLC,
        (true, false) if is_non_temporal => GLC | SLC | DLC,
        (true, _) => 0,
    };
    if ordering.releases {
        needs.wait(ordered, &[Counter::Vm, Counter::Vs]);
    }
    needs.keep_with_policy(id, policy);
    if ordering.acquires && loads {
        needs.wait(spaces, &[own_counter]);
        needs.invalidate();
    } else if is_plain && is_volatile && spaces != Spaces::LDS {
        needs.emit_wait([own_counter]);
    }
}

/// Emits what one ordering needs.
struct Needs<'e, 'f> {
    ordering: Ordering,
    /// The address spaces that it orders.
    ordered: Spaces,
    out: &'e mut Emitter<'f>,
}

impl Needs<'_, '_> {
    /// Whether the threads in scope may use different L0 caches.
    fn leaves_l0(&self) -> bool {
        self.ordering.scope > if self.out.func.target.cu_mode { Scope::Workgroup } else { Scope::Wave }
    }

    fn fence(&mut self) {
        self.wait(self.ordered, &[Counter::Vm, Counter::Vs]);
        if self.ordering.acquires {
            self.invalidate();
        }
    }

    /// Completes the earlier accesses to `spaces`; of the vector ones, those that `counters` count.
    fn wait(&mut self, spaces: Spaces, counters: &[Counter]) {
        if self.ordering.scope == Scope::Wave {
            return;
        }
        // All waves see LDS in one order, so it needs a wait only to be ordered with other memory.
        let lds = (spaces.contains(Spaces::LDS) && self.ordering.spans_spaces).then_some(Counter::Lgkm);
        let global = counters.iter().copied().filter(|_| spaces.contains(Spaces::GLOBAL));
        self.emit_wait(global.chain(lds));
    }

    fn emit_wait(&mut self, counters: impl IntoIterator<Item = Counter>) {
        let mut wait = Wait::NONE;
        counters.into_iter().for_each(|counter| wait[counter] = 0);
        for new in waits::soft(wait) {
            self.out.emit(new);
        }
    }

    /// L1 goes first, or L0 could fill again from stale lines.
    fn invalidate(&mut self) {
        if self.ordered.contains(Spaces::GLOBAL) && self.leaves_l0() {
            if self.ordering.scope == Scope::Device {
                self.out.emit(NewInst::new(op::BUFFER_GL1_INV));
            }
            self.out.emit(NewInst::new(op::BUFFER_GL0_INV));
        }
    }

    fn keep_with_policy(&mut self, id: Inst, policy: i64) {
        let inst = self.out.func.inst(id);
        if policy != 0 && inst.opcode().has(Role::Cpol) {
            let new = inst.to_new().with(Role::Cpol, inst.field(Role::Cpol) | policy);
            self.out.func.replace_inst(id, &new);
        }
        self.out.keep(id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codegen::assembly::assembly_of;
    use crate::syntax::parse_function_for;

    /// What `inst` becomes in a called function, after an LDS store.
    fn compiled(flags: &str, inst: &str) -> String {
        let store = "DS_WRITE_B32_gfx9 $vgpr0, $vgpr0, 0, 0 :: (store (s32), addrspace 3)";
        let mut func = parse_function_for(flags, &format!("bb.0:\n{store}\n{inst}"));
        enforce(&mut func, &IrModule::of(&parse_function_for("", "")));
        waits::insert(&mut func);
        Vec::from_iter(func.all_insts().skip(2).map(assembly_of)).join("; ")
    }

    fn load(flags: &str, words: &str) -> String {
        let text =
            compiled(flags, &format!("$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0 :: ({words} (s32), addrspace 1)"));
        text.replace("global_load_b32 v2, v[0:1], off", "load")
    }

    #[test]
    fn an_acquire_invalidates_the_caches_that_its_scope_spans() {
        assert_eq!(load("", "load acquire"), "load glc; s_waitcnt vmcnt(0); buffer_gl1_inv; buffer_gl0_inv");
        let workgroup = "load syncscope(\"workgroup\") acquire";
        assert_eq!(load("", workgroup), "load glc; s_waitcnt vmcnt(0); buffer_gl0_inv");
        assert_eq!(load("-mattr=+cumode", workgroup), "load; s_waitcnt vmcnt(0)");
        assert_eq!(load("", "load syncscope(\"wavefront\") acquire"), "load");
    }

    #[test]
    fn a_release_completes_what_came_before() {
        let store = |words| {
            let text =
                compiled("", &format!("GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0 :: ({words} (s32), addrspace 1)"));
            text.replace("global_store_b32 v[0:1], v2, off", "store")
        };
        assert_eq!(store("store release"), "s_waitcnt lgkmcnt(0); s_waitcnt_vscnt null, 0; store");
        assert_eq!(store("store syncscope(\"agent-one-as\") release"), "s_waitcnt_vscnt null, 0; store");
        assert_eq!(store("store monotonic"), "store");
    }

    #[test]
    fn volatile_and_streaming_accesses_set_the_cache_policy() {
        assert_eq!(load("", "volatile load"), "load glc dlc; s_waitcnt vmcnt(0)");
        assert_eq!(load("", "non-temporal load"), "load slc dlc");
        assert_eq!(load("", "load"), "load");
    }

    #[test]
    fn a_fence_of_unknown_scope_is_a_system_fence() {
        let expected = "s_waitcnt lgkmcnt(0); s_waitcnt_vscnt null, 0; buffer_gl1_inv; buffer_gl0_inv";
        assert_eq!(compiled("", "ATOMIC_FENCE 6, 3"), expected);
        assert_eq!(compiled("", "ATOMIC_FENCE 6, 0"), "");
    }
}
