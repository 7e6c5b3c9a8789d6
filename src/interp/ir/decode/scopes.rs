//! Finds the instructions that run in inactive threads too, and those that are dead code.

use crate::entity::{IdSet, IdVec};
use crate::interp::ir::code::Scope;
use crate::llvm_ir::{BinaryOp, Body, Callee, Definition, InstId, Operation, ValueId};
use crate::semantics::generic::is_type;

/// The name of the intrinsic that `operation` calls, without `llvm.` and without the types at its end.
pub(super) fn intrinsic_name<'s>(operation: &Operation<'s>) -> Option<&'s str> {
    let Operation::Call(call) = operation else { return None };
    let Callee::Direct(name) = call.callee else { return None };
    let mut name = name.strip_prefix("llvm.")?;
    while let Some((stem, _)) = name.rsplit_once('.').filter(|(_, last)| is_type(last)) {
        name = stem;
    }
    Some(name)
}

/// As in LLVM, all that a call of `llvm.amdgcn.strict.wwm` or `wqm` depends on runs in its mode, back as far as
/// `set.inactive`. Here that also ends at a PHI and at an access to memory, which inactive threads then know nothing of.
pub(super) fn scopes(body: &Body) -> IdVec<InstId, Scope> {
    let (mut scopes, mut pending) = (IdVec::filled(body.insts.len(), Scope::Active), Vec::new());
    for (_, inst) in body.insts.iter() {
        let scope = match intrinsic_name(&inst.operation) {
            Some("amdgcn.strict.wwm" | "amdgcn.wwm") => Scope::WholeWave,
            Some("amdgcn.strict.wqm" | "amdgcn.wqm") => Scope::WholeQuads,
            _ => continue,
        };
        pending.extend(inst.operation.operands().into_iter().map(|operand| (operand, scope)));
    }
    while let Some((value, scope)) = pending.pop() {
        let Some(inst) = defining(body, value).filter(|&inst| scopes[inst] < scope) else { continue };
        let operation = &body.insts[inst].operation;
        if is_pure(operation) {
            scopes[inst] = scope;
            let skipped = usize::from(intrinsic_name(operation) == Some("amdgcn.set.inactive"));
            pending.extend(operation.operands().into_iter().skip(skipped).map(|operand| (operand, scope)));
        }
    }
    scopes
}

pub(super) fn defining(body: &Body, value: ValueId) -> Option<InstId> {
    if let Definition::Inst(inst) = body.values[value].definition { Some(inst) } else { None }
}

/// Whether it can run on any operands without a fault or an effect.
fn is_pure(operation: &Operation) -> bool {
    use Operation::*;
    match operation {
        Binary { op, .. } => !matches!(op, BinaryOp::UDiv | BinaryOp::SDiv | BinaryOp::URem | BinaryOp::SRem),
        Phi(_) | Alloca { .. } | Load(_) | AtomicRmw { .. } | CmpXchg { .. } => false,
        Call(_) => intrinsic_name(operation).is_some_and(|name| {
            !["load", "gather", "atomic", "stacksave", "whole.wave"].iter().any(|word| name.contains(word))
        }),
        _ => true,
    }
}

/// The instructions that compute a result from other values, and whose result some effect or branch depends on.
pub(super) fn useful_instructions(body: &Body, reachable: impl Iterator<Item = InstId>) -> IdSet<InstId> {
    let has_effect = |inst: InstId| match &body.insts[inst].operation {
        Operation::AtomicRmw { .. } | Operation::CmpXchg { .. } => true,
        call @ Operation::Call(_) if intrinsic_name(call).is_none_or(|name| name.contains("atomic")) => true,
        _ => body.insts[inst].result.is_none(),
    };
    // These only tell the compiler something, so nothing that is compared comes of their operands.
    let is_hint = |inst: InstId| {
        let name = intrinsic_name(&body.insts[inst].operation);
        matches!(name, Some("assume" | "lifetime.start" | "lifetime.end" | "prefetch" | "fake.use" | "amdgcn.end.cf"))
    };
    let mut pending = Vec::from_iter(reachable.filter(|&inst| has_effect(inst) && !is_hint(inst)));
    let (mut useful, mut seen) = (IdSet::default(), IdSet::default());
    while let Some(inst) = pending.pop() {
        let operands = body.insts[inst].operation.operands();
        let is_variable = |&value: &ValueId| !matches!(body.values[value].definition, Definition::Constant(_));
        if !has_effect(inst) && operands.iter().any(is_variable) {
            useful.insert(inst);
        }
        pending.extend(operands.into_iter().filter_map(|it| defining(body, it)).filter(|&it| seen.insert(it)));
    }
    useful
}
