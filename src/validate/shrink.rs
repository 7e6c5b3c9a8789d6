//! Makes a failing input small: few threads, and zero wherever the value does not matter.

use std::collections::VecDeque;

use super::inputs::{Generator, Input};
use crate::interp::{Executable, RegisterValue, Space, State};
use crate::target::PhysReg;

/// Tries several ways to remove the threads other than `culprit`, and returns the first input that `still_fails`.
pub(super) fn fewer_threads(
    program: &dyn Executable,
    input: Input,
    culprit: u32,
    mut still_fails: impl FnMut(&Input) -> bool,
) -> Input {
    let (state, wave) = (&input.state, program.interface().wave);
    let exec = state
        .registers
        .iter()
        .find(|setting| setting.reg.overlaps(PhysReg::EXEC))
        .map_or(u64::MAX, |exec| exec.values[0]);
    let (own, first) = (culprit % wave.threads(), exec.trailing_zeros());
    let least = match program.interface().required_threads {
        _ if !program.interface().is_entry() => 1,
        Some(_) => u32::MAX,
        None => program.interface().thread_limits.0,
    };
    // Try the culprit alone, then with the first active thread, whose value `V_READFIRSTLANE_B32` reads, and then with
    // all threads before it.
    let subsets = [
        vec![culprit],
        vec![culprit - own + first, culprit],
        (0..=culprit.max(least.min(state.thread_count()) - 1)).collect(),
    ];
    let renumbered = subsets.iter().filter(|kept| kept.len() as u32 >= least).map(|kept| keeping(state, kept));
    let masked = [1 << own, 1 << own | 1 << first].map(|mask| {
        let mut state = if culprit + 1 >= least && state.threads[0] > culprit {
            keeping(state, &subsets[2])
        } else {
            state.clone()
        };
        state.registers.retain(|setting| !setting.reg.overlaps(PhysReg::EXEC));
        state.registers.push(RegisterValue { reg: wave.exec(), values: vec![mask] });
        state
    });
    let mut candidates: Vec<_> = renumbered.collect();
    candidates.splice(candidates.len().min(2)..candidates.len().min(2), masked);
    // Only a call or a graphics shader can start with some of a wave's threads off.
    let may_have_gaps = !program.interface().is_entry() || program.interface().is_graphics;
    candidates
        .retain(|state| may_have_gaps || state.registers.iter().all(|setting| !setting.reg.overlaps(PhysReg::EXEC)));
    let smaller = candidates.into_iter().map(|state| input.with_state(state)).find(|input| still_fails(input));
    smaller.unwrap_or(input)
}

/// A workgroup of just these threads, all active.
fn keeping(state: &State, threads: &[u32]) -> State {
    let settings = state.registers.iter().filter(|setting| !setting.reg.overlaps(PhysReg::EXEC)).map(|setting| {
        let kept = threads.iter().filter_map(|&thread| setting.value(thread as usize));
        RegisterValue { reg: setting.reg, values: kept.take(setting.values.len()).collect() }
    });
    let exists = |space| !matches!(space, Space::Private(thread) if thread as usize >= threads.len());
    let memory = state.memory.iter().filter(|region| exists(region.start.space)).cloned().collect();
    State { threads: [threads.len() as u32, 1, 1], registers: settings.collect(), memory, ..state.clone() }
}

/// Sets as many dwords of the input to zero as it can in `attempts` tries. If a range cannot be zeroed, it tries each
/// half.
pub(super) fn plainer_values(
    generator: &Generator,
    mut input: Input,
    attempts: usize,
    mut still_fails: impl FnMut(&Input) -> bool,
) -> Input {
    let at_origin = input.with_state(State { workgroup: [0; 3], grid: None, ..input.state.clone() });
    if input.state.workgroup != [0; 3] && still_fails(&at_origin) {
        input = at_origin;
    }
    let mut count = 0;
    generator.edit(&mut input.state, |_, _| count += 1);
    let mut pending = VecDeque::from_iter(std::iter::once(0..count));
    for _ in 0..attempts {
        let Some(range) = pending.pop_front() else { break };
        let (mut candidate, mut index) = (input.clone(), 0_usize);
        generator.edit(&mut candidate.state, |dword, is_data| {
            *dword = if is_data && range.contains(&index) { 0 } else { *dword };
            index += 1;
        });
        if candidate.state == input.state || still_fails(&candidate) {
            input = candidate;
        } else if range.len() > 1 {
            let middle = range.start.midpoint(range.end);
            pending.extend([range.start..middle, middle..range.end]);
        }
    }
    for setting in &mut input.state.registers {
        if setting.values.iter().all(|&value| value == setting.values[0]) {
            setting.values.truncate(1);
        }
    }
    input
}
