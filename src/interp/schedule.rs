//! Gives the waves of a workgroup their turns.

use super::state::State;
use crate::target::Wave;

/// How many atomic or volatile reads a wave makes before it yields, so that a spin loop lets other waves run. No pass
/// changes the number of such reads, so waves interleave in the same way in BEFORE and AFTER.
pub(super) const POLLS_PER_TURN: u32 = 64;

pub(super) const MAX_CALL_DEPTH: usize = 1024;

/// The number by which RDNA4's split barriers name the barrier of the workgroup.
pub(super) const WORKGROUP_BARRIER: i16 = -1;

/// Whether the wave that starts at `first_thread` is the first to take its turn, and so to signal each barrier.
pub(super) fn is_first_to_signal(state: &State, size: Wave, first_thread: u32) -> bool {
    if state.last_wave_first { first_thread + size.threads() >= state.thread_count() } else { first_thread == 0 }
}

/// Why a wave's turn has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    Ready,
    AtBarrier,
    Ended,
}

/// Calls `turn` with the first thread of a wave and with that wave, which `turn` makes if this is its first.
pub(super) fn take_turns<W, E>(
    state: &State,
    size: Wave,
    mut turn: impl FnMut(u32, &mut Option<W>) -> Result<Pause, E>,
) -> Result<(), E> {
    // A wave exists only from its first turn to its end, so without barriers there is one at a time.
    let first_threads = (0..state.thread_count()).step_by(size.threads() as usize);
    let mut waves = Vec::from_iter(first_threads.map(|first| (first, Pause::Ready, None)));
    if state.last_wave_first {
        waves.reverse();
    }
    while !waves.is_empty() {
        for (first_thread, pause, wave) in waves.iter_mut().filter(|(_, pause, _)| *pause == Pause::Ready) {
            *pause = turn(*first_thread, wave)?;
            wave.take_if(|_| *pause == Pause::Ended);
        }
        waves.retain(|(_, pause, _)| *pause != Pause::Ended);
        if waves.iter().all(|(_, pause, _)| *pause == Pause::AtBarrier) {
            waves.iter_mut().for_each(|(_, pause, _)| *pause = Pause::Ready);
        }
    }
    Ok(())
}
