//! Reports the functions that llc deletes. They have no machine code, so they would otherwise go unmentioned.

use rustc_hash::FxHashSet;

use super::compilation::Compilation;
use super::ir_history::{Deletion, IrLog};
use super::outcome::{Blame, NotJudged};
use crate::llvm_ir::unescape;
use crate::source::Diagnostic;
use crate::syntax::forms::Moment;
use crate::validate::Evidence;

/// This pass deletes each function whose `target-features` ask for more than the chip has.
const REMOVES_INCOMPATIBLE: [&str; 2] =
    ["amdgpu-remove-incompatible-functions", "AMDGPURemoveIncompatibleFunctionsPass"];

/// No other module can rely on a function with one of these, so it may go once it is inlined or unused.
const DISCARDABLE_LINKAGES: [&str; 5] = ["internal", "private", "linkonce", "linkonce_odr", "available_externally"];

impl Compilation {
    /// Whether llc compiled a function `name`, or deleted it.
    pub fn has_function(&self, name: &str) -> bool {
        self.reference.function_names().any(|own| own == name)
            || !self.deleted_functions(&self.ir_log(), Some(name)).is_empty()
    }

    /// Each function that llc deleted, or only the one named `wanted`, as one that was not judged. A function that is
    /// no longer needed is left out, unless the user asked for it or nothing else is left.
    pub(super) fn deleted_functions(&self, log: &IrLog, wanted: Option<&str>) -> Vec<Blame> {
        let compiled = FxHashSet::from_iter(self.reference.function_names());
        let readable = |name: &str| String::from_utf8_lossy(&unescape(name)).into_owned();
        let is_sought = |name: &str| {
            let name = readable(name);
            !compiled.contains(&*name) && wanted.is_none_or(|wanted| name == wanted)
        };
        let report = |Deletion { name, definition, moment }| {
            let (name, pass) = (readable(name), moment.pass().filter(|_| matches!(moment, Moment::After(_))));
            let is_incompatible = pass.is_some_and(|pass| REMOVES_INCOMPATIBLE.contains(&pass));
            let linkage = definition.split_whitespace().nth(1);
            let is_discardable = linkage.is_some_and(|linkage| DISCARDABLE_LINKAGES.contains(&linkage));
            let reason = match is_incompatible {
                true => {
                    Diagnostic::unsupported(format!("llc deleted `{name}`, which needs a feature that the chip lacks"))
                        .with_help("see its `target-features`, or choose another chip with --mcpu")
                }
                false if is_discardable && wanted.is_none() && !compiled.is_empty() => return None,
                false => Diagnostic::unsupported(format!("llc deleted `{name}`, so it has no machine code")),
            };
            Some(Blame {
                name,
                baseline: Moment::Input.to_string(),
                last_dump: moment.to_string(),
                changes: 0,
                fault: None,
                not_judged: vec![NotJudged { passes: Vec::from_iter(pass.map(str::to_owned)), reason }],
                evidence: Evidence::default(),
                ir: None,
                completion: None,
            })
        };
        log.deletions(is_sought).into_iter().filter_map(report).collect()
    }
}
