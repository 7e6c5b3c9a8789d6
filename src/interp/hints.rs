//! The intrinsics that only tell the compiler or the hardware something, so that a run skips them.

#[rustfmt::skip]
const TARGET_INDEPENDENT: &[&str] = &[
    "donothing", "sideeffect", "fake.use", "prefetch", "pseudoprobe", "var.annotation", "invariant.start", "invariant.end",
    "experimental.noalias.scope.decl", "experimental.convergence.anchor", "experimental.convergence.entry",
    "experimental.convergence.loop",
];

#[rustfmt::skip]
const AMDGCN: &[&str] = &[
    "sched.barrier", "sched.group.barrier", "iglp.opt", "s.waitcnt", "s.nop", "s.sleep", "s.sleep.var", "s.setprio",
    "s.ttracedata", "s.ttracedata.imm", "s.incperflevel", "s.decperflevel", "s.prefetch.data", "s.buffer.prefetch.data",
    "s.dcache.inv", "s.dcache.inv.vol", "s.dcache.wb", "s.dcache.wb.vol",
];

/// `name` lacks `llvm.` and the types at its end.
pub(super) fn is_hint(name: &str) -> bool {
    match name.strip_prefix("amdgcn.") {
        Some(name) => AMDGCN.contains(&name) || name.starts_with("s.wait."),
        None => TARGET_INDEPENDENT.contains(&name),
    }
}
