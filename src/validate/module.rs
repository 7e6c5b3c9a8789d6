//! Pairs the functions of two files by name, and validates each pair.

use std::collections::VecDeque;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::machine::examine;
use super::verdict::{Evidence, Options, Verdict};
use crate::interp::Subject;
use crate::ir::{Function, Module};
use crate::llvm_ir::IrModule;
use crate::source::Kind;

pub(crate) struct FunctionVerdict {
    pub name: String,
    pub verdict: Verdict,
    pub evidence: Evidence,
}

/// Gives a verdict on every function of either file, or only on the `chosen` one. BEFORE's functions come first, in
/// order.
///
/// `progress` is called with the total number of functions each time that one is finished.
pub(crate) fn validate_modules(
    [before, after]: [&Module; 2],
    chosen: Option<&str>,
    options: &Options,
    progress: impl Fn(usize) + Sync,
) -> Vec<FunctionVerdict> {
    let [old_ir, new_ir] = [before, after].map(|module| module.functions.first().map(IrModule::of));
    let pairs = pair_up(before, after, chosen);
    let judge = |&(func, partner): &(&Function, Result<&Function, &Module>)| {
        let (verdict, evidence) = match (partner, &old_ir, &new_ir) {
            (Ok(new), Some(old_ir), Some(new_ir)) => examine(
                Subject::from(func).with_callees(&before.functions).with_ir(old_ir),
                Subject::from(new).with_callees(&after.functions).with_ir(new_ir),
                options,
            ),
            _ => {
                let file = partner.err().unwrap_or(after).source.name();
                let missing =
                    func.diagnostic(Kind::Unsupported, format!("{file} has no `{}` to compare with", func.name));
                (Verdict::Inconclusive(missing), Evidence::default())
            }
        };
        progress(pairs.len());
        FunctionVerdict { name: func.name.to_string(), verdict, evidence }
    };
    pairs.par_iter().with_max_len(1).map(judge).collect()
}

/// Each function with its counterpart, or with the module that lacks one.
fn pair_up<'m>(
    before: &'m Module,
    after: &'m Module,
    chosen: Option<&str>,
) -> Vec<(&'m Function, Result<&'m Function, &'m Module>)> {
    let wanted =
        |module: &'m Module| module.functions.iter().filter(move |func| chosen.is_none_or(|name| func.name == name));
    let mut unpaired: FxHashMap<&str, VecDeque<&Function>> = FxHashMap::default();
    wanted(after).for_each(|func| unpaired.entry(&func.name).or_default().push_back(func));
    let mut take = |name: &str| unpaired.get_mut(name)?.pop_front();
    let mut pairs: Vec<_> = wanted(before).map(|func| (func, take(&func.name).ok_or(after))).collect();
    pairs.extend(wanted(after).filter_map(|func| Some((take(&func.name)?, Err(before)))));
    pairs
}
