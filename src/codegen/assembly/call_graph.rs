//! Adds the registers and the stack of each function's callees to its own.

use rustc_hash::FxHashMap;

use super::listing::Listing;
use super::resources::{Resources, Total};

/// The totals for each function. An indirect or recursive call may reach any callable function of the file, so it is
/// assumed to need as many registers as the largest.
pub(super) fn with_callees(functions: &[Listing]) -> Vec<Total> {
    let by_name = FxHashMap::from_iter(functions.iter().enumerate().map(|(index, func)| (&func.name, index)));
    let mut largest = Resources::default();
    functions.iter().filter(|func| !func.abi.is_entry()).for_each(|func| largest.widen_registers(&func.resources));
    let unknown = Total { resources: largest, frame_bytes: 0, has_dynamic_stack: true };
    let callees = |index: usize| functions[index].callees.iter().map(|name| by_name.get(name.as_ref()?).copied());

    // Sum the callees depth first. A callee that has no total yet when its caller is summed must be recursive.
    let mut totals: Vec<Option<Total>> = vec![None; functions.len()];
    let mut is_seen = vec![false; functions.len()];
    let mut stack = Vec::from_iter((0..functions.len()).map(|index| (index, false)));
    while let Some((index, callees_are_done)) = stack.pop() {
        if callees_are_done {
            let own = functions[index].resources;
            let mut total =
                Total { resources: own, frame_bytes: own.scratch_bytes, has_dynamic_stack: own.has_dynamic_objects };
            for callee in callees(index).map(|callee| callee.and_then(|it| totals[it]).unwrap_or(unknown)) {
                let scratch = own.scratch_bytes.saturating_add(callee.resources.scratch_bytes);
                total.resources.widen_registers(&callee.resources);
                total.resources.scratch_bytes = total.resources.scratch_bytes.max(scratch);
                total.has_dynamic_stack |= callee.has_dynamic_stack;
            }
            totals[index] = Some(total);
        } else if !std::mem::replace(&mut is_seen[index], true) {
            stack.push((index, true));
            stack.extend(callees(index).flatten().map(|callee| (callee, false)));
        }
    }
    totals.into_iter().flatten().collect()
}
