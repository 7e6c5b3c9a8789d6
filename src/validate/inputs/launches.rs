//! Generates launches: the workgroup's size and shape, its position in the grid, and the order in which its waves run.

use fastrand::Rng;

use super::values::pick;
use crate::interp::{Executable, Interface, RegisterValue, State};
use crate::ir::Convention;
use crate::semantics::low_bits;

/// How many threads an input has. A small launch is cheap to run, and diverges less.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::validate) enum LaunchSize {
    One,
    Few,
    Wave,
    /// A partly active wave.
    Scattered,
    /// A few waves, as most real launches have.
    Waves,
    /// Any number that the function allows.
    Any,
    /// The largest workgroup that the function allows.
    Most,
}

/// A state that has a launch, but no arguments or memory yet.
pub(super) fn launch(program: &dyn Executable, launch_size: LaunchSize, rng: &mut Rng) -> State {
    let (interface, wave) = (program.interface(), program.interface().wave);
    let size = wave.threads();
    let (least, most) = thread_limits(program);
    // Hardware starts a kernel's waves from thread 0 without gaps, but a call may have any EXEC.
    let has_any_exec = !interface.is_entry() || interface.is_graphics;
    let count = match launch_size {
        LaunchSize::One => 1,
        LaunchSize::Few => rng.u32(2..=4),
        LaunchSize::Scattered if !has_any_exec => rng.u32(1..size),
        LaunchSize::Wave | LaunchSize::Scattered => size,
        LaunchSize::Waves => pick(rng, &[2 * size, 128, 256]),
        LaunchSize::Any => rng.u32(size + 1..=most.max(size + 1)),
        LaunchSize::Most => most,
    };
    let threads = interface.required_threads;
    let mut state = State {
        threads: threads.unwrap_or_else(|| shape(interface, count.clamp(least, most), least, rng)),
        ..State::new(1)
    };
    state.last_wave_first = state.thread_count() > size && rng.bool();
    place_in_grid(interface, &mut state, rng);
    if launch_size == LaunchSize::Scattered && has_any_exec && state.thread_count() == size {
        let exec = (rng.u64(..) & rng.u64(..) & low_bits(size) | 1 << rng.u32(1..size)) & !1;
        state.registers.push(RegisterValue { reg: wave.exec(), values: vec![exec] });
    }
    // Hardware gives inputs to all four threads of a quad, even if only some of them cover the primitive.
    if interface.is_graphics && threads.is_none() && state.thread_count() < 4 && most >= 4 {
        state.registers.push(RegisterValue { reg: wave.exec(), values: vec![low_bits(state.thread_count())] });
        state.threads = [4, 1, 1];
    }
    state
}

/// The least and the most threads to launch. A function that has no barrier and reads no thread id behaves the same in
/// every wave, so it gets only one, unless it is a kernel.
fn thread_limits(program: &dyn Executable) -> (u32, u32) {
    let interface = program.interface();
    let has_waves = program.summary().has_barrier || (0..3).any(|axis| interface.has_thread_id(axis));
    match (interface.convention, interface.thread_limits) {
        (Convention::Kernel, limits) => limits,
        (Convention::Shader, limits) if has_waves => limits,
        (_, (_, most)) if has_waves => (1, most),
        (_, (_, most)) => (1, most.min(program.interface().wave.threads())),
    }
}

/// Divides about `count` threads among the axes, mostly among those whose ids the function reads.
fn shape(interface: &Interface, count: u32, least: u32, rng: &mut Rng) -> [u32; 3] {
    let mut axes = vec![0];
    let is_odd_one = interface.convention == Convention::Kernel && rng.u8(..16) == 0;
    axes.extend((1..3).filter(|&axis| is_odd_one || interface.has_thread_id(axis) && rng.u8(..3) != 0));
    if rng.u8(..4) == 0 {
        rng.shuffle(&mut axes);
    }
    let (mut shape, mut left) = ([1; 3], count);
    for &axis in &axes[..axes.len() - 1] {
        let (round, any) = (1 << rng.u32(..=left.ilog2()), rng.u32(1..=left));
        shape[axis] = pick(rng, &[round, round, left.min(16), left.min(32), any]);
        left /= shape[axis];
    }
    shape[axes[axes.len() - 1]] = left;
    if shape.iter().product::<u32>() >= least { shape } else { [count, 1, 1] }
}

/// Chooses the workgroup's id and the size of the grid.
pub(super) fn place_in_grid(interface: &Interface, state: &mut State, rng: &mut Rng) {
    let reach = pick(rng, &[0, 0, 0, 2, 2, 2, 5, 32]);
    let mut grid = [1; 3];
    for (axis, count) in grid.iter_mut().enumerate() {
        // The grid's size in threads is a dword.
        let most = interface.max_grid[axis].min(u32::MAX / state.threads[axis]);
        let is_read = interface.has_workgroup_id(axis) && rng.u8(..4) != 0;
        let bits = rng.u32(reach / 2..=reach);
        let id = if is_read { rng.u64(..=low_bits(bits)) as u32 } else { 0 };
        state.workgroup[axis] = id.min(most - 1);
        let beyond = if axis == 0 || is_read { pick(rng, &[0, 0, 1, 7]) } else { 0 };
        *count = (state.workgroup[axis] + 1).saturating_add(beyond).min(most);
    }
    state.grid = (grid != state.workgroup.map(|id| id + 1)).then_some(grid);
}
