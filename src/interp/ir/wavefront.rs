//! One wave: its values, its stack of calls, and the places where its threads wait.

use std::ops::Range;

use super::linked::{Initial, Linked};
use super::placement::Placement;
use super::registers::Registers;
use crate::interp::{State, ThreadMask};
use crate::semantics::generic::Element;
use crate::semantics::{BitVector, MAX_THREADS, Mode, low_bits};

/// Of the threads that wait, those with the lowest rank go on first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    after: usize,
    /// Where several loops end at one step, the innermost repeats first.
    outwards: usize,
}

impl Rank {
    pub fn of_step(step: usize) -> Self {
        Self { after: step, outwards: 0 }
    }

    /// For threads that are to repeat the loop from step `header`, once its `last` step has run.
    pub fn of_back_edge(header: usize, last: usize) -> Self {
        Self { after: last, outwards: usize::MAX - header }
    }
}

struct Waiting {
    rank: Rank,
    step: usize,
    threads: ThreadMask,
}

/// One call of a function.
pub(super) struct Frame {
    pub code: usize,
    /// The lowest rank comes last.
    waiting: Vec<Waiting>,
    /// How many stack objects belong to the callers.
    pub outer_objects: usize,
    /// The values of an earlier call of the same function.
    pub outer_values: Option<Vec<Element>>,
}

pub(super) struct Wavefront {
    pub registers: Registers,
    /// The workgroup's number for thread 0.
    pub first_thread: u32,
    /// The threads that the wave started with.
    pub launched: ThreadMask,
    /// The threads that are at `step` of the innermost frame's code.
    pub exec: ThreadMask,
    pub step: usize,
    pub frames: Vec<Frame>,
    /// The stack objects of all calls under way, in order of address. Each thread has its own copy.
    pub objects: Vec<Range<u64>>,
    pub mode: Mode,
    /// How many calls to other modules and unknown effects each thread has been through.
    pub effects: [u32; MAX_THREADS],
}

impl Wavefront {
    /// `spare` has the registers of a wave that has ended, which already hold the constants.
    pub fn new(
        program: &Linked,
        state: &State,
        placement: &Placement,
        first_thread: u32,
        spare: Option<Registers>,
    ) -> Self {
        let size = program.interface.wave.threads();
        let present = ThreadMask(low_bits((state.thread_count() - first_thread).min(size)));
        let has_constants = spare.is_some();
        let threads = if program.needs_whole_wave { size } else { size.min(state.thread_count()) };
        let mut registers = spare.unwrap_or_else(|| Registers::new(program.widths.len(), threads as usize));
        let all = ThreadMask(low_bits(threads));
        for (&column, &initial) in &program.initial {
            match initial {
                Initial::Register(reg) => present.iter().for_each(|thread| {
                    registers.set(column, thread, state.register(reg, first_thread as usize + thread).low(32))
                }),
                _ if has_constants => {}
                Initial::Constant(element) => registers.fill(column, all, element),
                Initial::LdsVariable(index) => {
                    registers.fill(column, all, Element::defined(placement.lds[index].start & low_bits(32)))
                }
            }
        }
        let launched = ThreadMask(present.0 & state.register(program.interface.wave.exec(), 0).greatest());
        Self {
            registers,
            first_thread,
            launched,
            exec: launched,
            step: 0,
            frames: Vec::new(),
            objects: Vec::new(),
            mode: program.mode,
            effects: [0; _],
        }
    }

    pub fn all_threads(&self) -> ThreadMask {
        ThreadMask(low_bits(self.registers.threads as u32))
    }

    /// Starts `code` for `threads`.
    pub fn enter(&mut self, code: usize, threads: ThreadMask, outer_values: Option<Vec<Element>>) {
        self.frames.push(Frame { code, waiting: Vec::new(), outer_objects: self.objects.len(), outer_values });
        (self.step, self.exec) = (0, threads);
    }

    /// Makes `threads` wait until they may go on from `step`.
    pub fn park(&mut self, threads: ThreadMask, step: usize, rank: Rank) {
        self.exec.0 &= !threads.0;
        let Some(Frame { waiting, .. }) = self.frames.last_mut().filter(|_| !threads.is_empty()) else { return };
        match waiting.binary_search_by(|other| rank.cmp(&other.rank)) {
            Ok(at) => waiting[at].threads.0 |= threads.0,
            Err(at) => waiting.insert(at, Waiting { rank, step, threads }),
        }
    }

    /// Makes `callers` wait behind the call that was the last step, and the other active threads wait before it.
    pub fn part_at_call(&mut self, callers: ThreadMask) {
        self.park(callers, self.step, Rank::of_step(self.step));
        self.park(self.exec, self.step - 1, Rank::of_step(self.step - 1));
    }

    /// Ends `threads` for good. Returns whether any others are left.
    pub fn retire(&mut self, threads: ThreadMask) -> bool {
        let waiting = self.frames.iter_mut().flat_map(|frame| &mut frame.waiting).map(|it| &mut it.threads);
        let mut left = 0;
        for mask in waiting.chain([&mut self.exec]) {
            mask.0 &= !threads.0;
            left |= mask.0;
        }
        left != 0
    }

    /// Activates the next threads that wait in the innermost call. Returns false if they have all returned.
    pub fn resume(&mut self) -> bool {
        let next = self.frames.last_mut().and_then(|frame| frame.waiting.pop());
        next.map(|next| (self.step, self.exec) = (next.step, next.threads)).is_some()
    }

    /// Whether one stack object holds all of `bytes`.
    pub fn has_object(&self, bytes: Range<u64>) -> bool {
        let next = self.objects.partition_point(|object| object.end < bytes.end);
        self.objects.get(next).is_some_and(|object| object.start <= bytes.start)
    }
}
