//! Says which instructions may be reordered: what each does besides computing, and which accesses may overlap.
//!
//! Two accesses are disjoint if they are in different memories, if they lie at different offsets from one address, or
//! if the IR promises it: by `!invariant.load`, `amdgpu-noclobber`, `!tbaa`, `!alias.scope` or a `noalias` argument.

use rustc_hash::FxHashMap;

use crate::analysis::EFFECTS;
use crate::ir::{Function, InstRef, MemFlags, MemOperand, Operand, Text};
use crate::llvm_ir::{IrModule, Provenance};
use crate::target::{Flags, PhysReg, Role, op};

/// What restricts the movement of an instruction, apart from its operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    None,
    Load,
    Store,
    /// No access may cross it: a fence, a barrier, or a volatile or atomic access.
    Ordered,
    /// Nothing may cross it. It changes EXEC, MODE or a numbered physical register, or does something that is not known.
    Boundary,
}

impl Effect {
    pub fn of(inst: InstRef) -> Self {
        let is_fixed = |reg: PhysReg| match reg {
            PhysReg::SCC | PhysReg::M0 | PhysReg::VCC | PhysReg::VCC_LO => false,
            _ => !reg.overlaps(PhysReg::NULL),
        };
        if inst.physical_regs().any(|(reg, operand)| operand.is_def() && is_fixed(reg)) {
            return Self::Boundary;
        }
        if !inst.is(EFFECTS | Flags::LOADS | Flags::VARIADIC | Flags::LDSDIR) || inst.opcode() == op::REG_SEQUENCE {
            return Self::None;
        }
        if matches!(inst.opcode(), op::ATOMIC_FENCE | op::S_BARRIER | op::WAVE_BARRIER) {
            return Self::Ordered;
        }
        if !inst.is(Flags::VMEM | Flags::DS | Flags::SMEM) || inst.is_gds() || inst.mem_operands().len() == 0 {
            return Self::Boundary;
        }
        match (inst.is(Flags::LOADS), inst.is(Flags::STORES)) {
            _ if inst.is(Flags::SIDE_EFFECTS) || !inst.mem_operands().all(MemOperand::is_simple) => Self::Ordered,
            (true, false) => Self::Load,
            (false, true) => Self::Store,
            _ => Self::Ordered,
        }
    }
}

/// The alias analysis of one function. It reads the IR only when the instructions themselves do not give the answer.
pub(super) struct AliasAnalysis<'a, 's> {
    ir: &'a IrModule<'s>,
    provenance: Option<Option<Provenance<'s>>>,
    /// Whether two metadata nodes rule an overlap out: two `!tbaa` tags, or an `!alias.scope` and a `!noalias` list.
    by_metadata: FxHashMap<[u32; 2], bool>,
}

impl<'a, 's> AliasAnalysis<'a, 's> {
    pub fn new(ir: &'a IrModule<'s>) -> Self {
        Self { ir, provenance: None, by_metadata: FxHashMap::default() }
    }

    /// Whether the order of two plain accesses may matter, given that at least one is a store. No [`Effect::Boundary`]
    /// may lie between them.
    pub fn may_alias(&mut self, earlier: InstRef, later: InstRef) -> bool {
        let mut pairs = earlier.mem_operands().flat_map(|a| later.mem_operands().map(move |b| (a, b)));
        memories(earlier).intersects(memories(later))
            && !are_side_by_side(earlier, later)
            && pairs.any(|(a, b)| !b.is(MemFlags::NO_CLOBBER) && !self.are_promised_disjoint(earlier.func, a, b))
    }

    fn are_promised_disjoint(&mut self, func: &Function, one: &MemOperand, other: &MemOperand) -> bool {
        let by_type = |ir: &IrModule, one: &str, other: &str| ir.tbaa_rules_out_overlap(one, other) == Some(true);
        let by_scope = |ir: &IrModule, scopes: &str, excluded: &str| ir.scopes_rule_out_overlap(scopes, excluded);
        (one.flags | other.flags).contains(MemFlags::INVARIANT)
            || self.ask(func, [one.tbaa, other.tbaa], by_type)
            || self.ask(func, [one.alias_scope, other.noalias], by_scope)
            || self.ask(func, [other.alias_scope, one.noalias], by_scope)
            // Reading the IR function takes long. It pays only for a load, since nothing is gained by an early store.
            || other.is(MemFlags::LOAD) && self.are_from_distinct_arguments(func, [one, other])
    }

    fn ask(&mut self, func: &Function, nodes: [Text; 2], question: impl Fn(&IrModule, &str, &str) -> bool) -> bool {
        let names = nodes.map(|node| func.text(node).trim_start_matches('!'));
        let [Ok(one), Ok(other)] = names.map(str::parse) else { return false };
        *self.by_metadata.entry([one, other]).or_insert_with(|| question(self.ir, names[0], names[1]))
    }

    fn are_from_distinct_arguments(&mut self, func: &Function, accesses: [&MemOperand; 2]) -> bool {
        let names = accesses.map(|access| func.pointer_of(access)?.strip_prefix("%ir."));
        let [Some(one), Some(other)] = names else { return false };
        let provenance = self.provenance.get_or_insert_with(|| {
            func.signature.filter(|signature| func.ir.part(signature.header).contains("noalias"))?;
            Some(Provenance::new(self.ir.function_alone(&func.name).ok()??))
        });
        provenance.as_mut().is_some_and(|provenance| provenance.are_disjoint(one, other))
    }
}

/// The memories that `access` can reach, each named by the flag of the instructions that reach no other.
fn memories(access: InstRef) -> Flags {
    if access.is(Flags::DS) {
        Flags::DS
    } else if access.is(Flags::SCRATCH) {
        Flags::SCRATCH
    } else if access.is(Flags::FLAT) && !access.is(Flags::GLOBAL) {
        Flags::DS | Flags::SCRATCH | Flags::GLOBAL
    } else {
        Flags::GLOBAL
    }
}

/// Whether two flat, global, scratch or LDS accesses differ in their addresses only by their offset fields.
pub(super) fn have_same_base(one: InstRef, other: InstRef) -> bool {
    let is_offset_from_base =
        |inst: InstRef| inst.desc().has(Role::Offset) && (inst.is(Flags::FLAT) || inst.desc().has(Role::Addr));
    let is_same = |role| one.get(role).map(Operand::as_use) == other.get(role).map(Operand::as_use);
    [Role::Vaddr, Role::Addr, Role::Saddr].into_iter().all(is_same)
        && is_offset_from_base(one)
        && is_offset_from_base(other)
        && memories(one) == memories(other)
}

fn are_side_by_side(one: InstRef, other: InstRef) -> bool {
    let ends_before = |low: InstRef, high: InstRef| {
        let bytes: Option<u64> = low.mem_operands().map(|access| Some(access.ty?.bytes())).sum();
        bytes.is_some_and(|bytes| low.field(Role::Offset).saturating_add_unsigned(bytes) <= high.field(Role::Offset))
    };
    have_same_base(one, other) && (ends_before(one, other) || ends_before(other, one))
}
