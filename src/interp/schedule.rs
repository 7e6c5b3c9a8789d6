//! Gives the waves of a workgroup their turns, and says what each barrier and fence does to them.

use smallvec::{SmallVec, smallvec};

use super::events::{Cache, EventKind, Fence, Recording};
use super::interface::Interface;
use super::state::State;
use super::watch::Synchronization;
use crate::target::Wave;

/// How many atomic or volatile reads a wave makes before it yields, so that a spin loop lets other waves run. No pass
/// changes the number of such reads, so waves interleave in the same way in BEFORE and AFTER.
pub(super) const POLLS_PER_TURN: u32 = 64;

pub(super) const MAX_CALL_DEPTH: usize = 1024;

/// Whether the wave that starts at `first_thread` is the first to take its turn, and so to signal each barrier.
pub(super) fn is_first_to_signal(state: &State, size: Wave, first_thread: u32) -> bool {
    if state.last_wave_first { first_thread + size.threads() >= state.thread_count() } else { first_thread == 0 }
}

/// A barrier, a fence or cache control. The interpreter has no caches, so only a barrier affects the run, and the others
/// are just recorded as events. `R` names a register.
#[derive(Clone, Copy)]
pub(super) enum Sync<R> {
    Barrier,
    /// The first half of a split barrier. `is_first` learns whether no other wave has signalled it yet.
    Signal {
        is_first: Option<R>,
    },
    /// The second half. The wave goes on once all the others have come as far.
    Wait,
    /// It only keeps the compiler from moving accesses across it.
    WaveBarrier,
    Fence(Fence),
    /// Cache control, which writes some caches back and then invalidates some.
    Caches {
        written_back: &'static [Cache],
        invalidated: &'static [Cache],
    },
    /// `llvm.debugtrap`, after which the wave goes on.
    DebugTrap,
}

impl<R> Sync<R> {
    /// What each active thread records. A wave that is alone in its workgroup has nobody to wait for and nobody on
    /// another compute unit, so LLVM may drop its barriers and its workgroup-scope invalidations.
    pub fn events(self, interface: &Interface, state: &State) -> SmallVec<[EventKind; 2]> {
        let (is_alone, behaviour) = (interface.is_one_wave(state.thread_count()), interface.isa.behaviour());
        match self {
            Self::WaveBarrier => smallvec![],
            Self::Barrier | Self::Signal { .. } | Self::Wait if is_alone => smallvec![],
            Self::Barrier if behaviour.has_split_barriers => smallvec![EventKind::Barrier, EventKind::BarrierWait],
            Self::Barrier | Self::Signal { .. } => smallvec![EventKind::Barrier],
            Self::Wait => smallvec![EventKind::BarrierWait],
            Self::Fence(fence) => smallvec![EventKind::Fence(if is_alone { fence.for_one_wave() } else { fence })],
            Self::DebugTrap => smallvec![EventKind::Opaque(0, Box::default())],
            Self::Caches { written_back, invalidated } => {
                let write_backs = written_back.iter().copied().map(EventKind::WriteBack);
                write_backs.chain(invalidated.iter().copied().map(EventKind::Invalidate)).collect()
            }
        }
    }

    /// Whether the wave stops here until the others have reached a barrier too.
    pub fn waits(self) -> bool {
        matches!(self, Self::Barrier | Self::Wait)
    }

    pub fn synchronization(self) -> Synchronization {
        if self.waits() { Synchronization::Barrier } else { Synchronization::Fence }
    }

    /// What a run must record to show that no access has crossed this.
    pub fn recording(self, is_entry: bool) -> Recording {
        match self {
            Self::WaveBarrier | Self::DebugTrap => Recording::Effects,
            _ if is_entry => Recording::GlobalAccesses,
            _ => Recording::AllAccesses,
        }
    }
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
