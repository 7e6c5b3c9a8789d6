//! The state of one wave: its registers, its position in the code and its call stack.

use std::ops::Range;
use std::sync::Arc;

use super::concrete::Concrete;
use super::frame::{ObjectInUse, STACK_POINTER};
use super::linked::{Linked, Routine};
use super::place::{Place, Source};
use super::preserved::Preserved;
use super::registers::{Registers, Saved};
use crate::interp::address::STACK_END;
use crate::interp::outcome::Stop;
use crate::interp::schedule::MAX_CALL_DEPTH;
use crate::interp::threads::Column;
use crate::interp::{Cause, Forcing, ThreadMask};
use crate::semantics::{BitVector, Carries, MAX_THREADS, Nondeterminism, Rules, Word, low_bits};
use crate::target::{Wave, calls};

/// The progress of a call with a divergent target, which is made once for each distinct target.
pub(super) struct Turns {
    pub all: ThreadMask,
    pub waiting: ThreadMask,
    /// The SGPR arguments, which must be set again for each callee.
    pub scalar_arguments: Vec<Word>,
}

#[derive(Clone, Copy)]
pub(super) struct Position {
    pub code: usize,
    pub step: usize,
}

/// One call of a function.
struct Activation {
    code: usize,
    /// Where the caller resumes.
    resume: Option<Position>,
    exec: ThreadMask,
    stack_pointer: Saved,
    /// The part of the stack that the function must not touch.
    beyond_frame: Range<u64>,
    /// The values on entry of the registers in [`Routine::preserved`].
    preserved: Vec<Saved>,
    preserved_if_inactive: Vec<Saved>,
    /// How many of [`Wavefront::objects`] belong to the callers.
    outer_objects: usize,
    /// For a recursive call, the virtual registers of the outer call.
    outer_locals: Option<Saved>,
    turns: Option<Turns>,
    /// What the caller's register mask lets the callee overwrite, apart from its results.
    clobbered: Arc<[Place]>,
}

pub(super) struct Wavefront {
    pub registers: Registers,
    pub size: Wave,
    /// A copy of the EXEC register, which never has an undefined bit.
    pub exec: ThreadMask,
    /// EXEC at the start.
    pub launched: ThreadMask,
    pub rules: Rules,
    pub nondeterminism: Nondeterminism,
    /// Whether helper threads are switched off wherever LLVM may do so.
    pub drops_helpers: bool,
    pub forcings: Vec<Forcing>,
    /// The index in the workgroup of this wave's thread 0.
    pub first_thread: u32,
    /// The next step, or `None` if the wave has ended.
    pub next: Option<Position>,
    calls: Vec<Activation>,
    /// The stack objects of all active calls whose addresses could escape to a callee.
    pub objects: Vec<ObjectInUse>,
    /// One past the highest scratch address that the wave has written.
    pub scratch_end: u64,
    /// How many external calls and uninterpreted side effects each thread has executed. The count goes into their
    /// invented results, so that two calls with the same arguments return different values.
    effects: [u32; MAX_THREADS],
    /// How many bytes each thread has stored to what may be global memory. Merging stores does not change this.
    pub stored_bytes: [u32; MAX_THREADS],
}

impl Wavefront {
    pub fn new(program: &Linked, first_thread: u32, carries: Carries, nondeterminism: Nondeterminism) -> Self {
        Self {
            registers: Registers::new(program.lanes),
            size: program.interface.wave,
            exec: ThreadMask(0),
            launched: ThreadMask(0),
            rules: Rules { mode: program.mode, carries },
            nondeterminism,
            drops_helpers: false,
            forcings: Vec::new(),
            first_thread,
            next: None,
            calls: Vec::new(),
            objects: Vec::new(),
            scratch_end: 0,
            effects: [0; _],
            stored_bytes: [0; _],
        }
    }

    pub fn all_threads(&self) -> ThreadMask {
        ThreadMask(low_bits(self.size.threads()))
    }

    pub fn exec_place(&self) -> Place {
        Place::physical(self.size.exec())
    }

    pub fn read(&self, source: impl Into<Source>, thread: usize) -> Word {
        self.registers.read(source.into(), thread)
    }

    /// A thread mask, with zeros beyond the wave's threads.
    pub fn mask(&self, source: Source) -> Word {
        self.registers.read_mask(source).low(self.size.threads())
    }

    /// Reads a thread mask whose bits matter for inactive threads too. If each thread has its own copy of the mask, the
    /// inactive ones' copies are stale or undefined, so their bits come from the first active thread's copy.
    pub fn full_mask(&self, source: Source, active: ThreadMask) -> Word {
        self.read(source, active.first()).with_bits(active.0, self.mask(source))
    }

    /// Writes a value that is the same for the whole wave.
    pub fn set(&mut self, place: Place, word: Word) {
        self.registers.fill(place, ThreadMask::ALL, word);
    }

    pub fn write(&mut self, place: Place, threads: ThreadMask, column: &Column) {
        self.write_with(place, threads, matches!(column, Column::Same(_)), |thread| column.get(thread));
    }

    /// Writes `value(thread)` to each of `threads`. If they `agree`, it calls `value` only for the first.
    #[inline]
    pub fn write_with(&mut self, place: Place, threads: ThreadMask, agree: bool, value: impl Fn(usize) -> Word) {
        if agree {
            return self.registers.fill(place, threads, value(threads.first()));
        }
        self.write_each(place, threads, &threads.pack(value)[..threads.count()]);
    }

    /// Writes one of `values` to each of `threads`, in order.
    #[inline]
    pub fn write_each<V: Concrete>(&mut self, place: Place, threads: ThreadMask, values: &[V]) {
        if place.per_thread || threads.is_empty() || !self.holds_masks(place) {
            return self.registers.write_each(place, threads, values);
        }
        // EXEC and VCC hold one mask for the wave, so take each thread's own bit from its copy.
        let with_own_bit = |mask: Word, (thread, &copy): (usize, &V)| mask.with_bits(1 << thread, copy.into());
        self.set(place, threads.iter().zip(values).fold(values[0].into(), with_own_bit));
    }

    fn holds_masks(&self, place: Place) -> bool {
        place == self.exec_place() || place == Place::physical(self.size.vcc())
    }

    pub fn set_exec(&mut self, threads: ThreadMask) {
        self.set(self.exec_place(), Word::defined(threads.0));
        self.exec = threads;
    }

    pub fn reload_exec(&mut self) -> Result<(), Stop> {
        let exec = self.mask(self.exec_place().into());
        let undefined = ThreadMask(!exec.known);
        if !undefined.is_empty() {
            return Err(Stop::undefined(undefined.first(), "whether the thread is active"));
        }
        self.exec = ThreadMask(exec.bits);
        Ok(())
    }

    /// Makes the current step run again. It can then get `turns` back from [`Self::take_turns`].
    pub fn repeat_step(&mut self, turns: Turns) {
        if let (Some(call), Some(next)) = (self.calls.last_mut(), &mut self.next) {
            (next.step, call.turns) = (next.step - 1, Some(turns));
        }
    }

    pub fn take_turns(&mut self) -> Option<Turns> {
        self.calls.last_mut()?.turns.take()
    }

    pub fn end(&mut self) {
        self.calls.clear();
        self.next = None;
    }

    /// Counts one more effect for `threads`, and returns the counts from before that.
    pub fn count_effect(&mut self, threads: ThreadMask) -> [u32; MAX_THREADS] {
        let counts = self.effects;
        threads.iter().for_each(|thread| self.effects[thread] += 1);
        counts
    }

    pub fn count_store(&mut self, threads: ThreadMask, bytes: u32) {
        threads.iter().for_each(|thread| self.stored_bytes[thread] = self.stored_bytes[thread].wrapping_add(bytes));
    }

    pub fn is_in_callee(&self) -> bool {
        self.calls.len() > 1
    }

    pub fn is_beyond_frame(&self, scratch_address: u64) -> bool {
        self.calls.last().is_some_and(|call| call.beyond_frame.contains(&scratch_address))
    }

    /// The scratch address that the stack pointer stands for, if it is defined.
    pub fn stack_pointer(&self, program: &Linked) -> Option<u64> {
        Some(self.read(STACK_POINTER, 0).low(32).value()? / program.interface.stack_scale())
    }

    /// Starts function `index` of `program`. See [`super::frame::Frame::enter`] for `spacing`.
    pub fn enter(&mut self, program: &Linked, index: usize, spacing: u64) -> Result<(), Stop> {
        if self.calls.len() == MAX_CALL_DEPTH {
            return Err(Stop::new(Cause::Limit, format!("calls are nested more than {MAX_CALL_DEPTH} deep")));
        }
        let routine = &program.routines[index];
        let is_entry = self.calls.is_empty() && program.interface.is_entry();
        let base = if is_entry { Some(0) } else { self.stack_pointer(program) };
        let base = base.ok_or_else(|| Stop::undefined(self.exec.first(), "the stack pointer"))?;
        let outer_locals =
            self.calls.iter().any(|call| call.code == index).then(|| self.registers.save(routine.locals));
        let Preserved { in_all_threads, in_inactive_threads, .. } = &routine.preserved;
        let preserved = in_all_threads.iter().map(|&reg| self.mark_and_save(Place::physical(reg))).collect();
        let preserved_if_inactive =
            in_inactive_threads.iter().map(|&reg| self.registers.save(Place::physical(reg))).collect();
        let outer_objects = self.objects.len();
        let stack_pointer = self.registers.save(STACK_POINTER);
        let frame_end = routine.frame.enter(&mut self.registers, base, spacing, &mut self.objects);
        let (exec, beyond_frame) = (self.exec, frame_end..STACK_END);
        self.calls.push(Activation {
            code: index,
            resume: self.next.replace(Position { code: index, step: 0 }),
            exec,
            stack_pointer,
            beyond_frame,
            preserved,
            preserved_if_inactive,
            outer_objects,
            outer_locals,
            turns: None,
            clobbered: Arc::default(),
        });
        Ok(())
    }

    /// Saves a callee-saved register. If it is undefined it first gets a distinctive value, since otherwise overwriting
    /// it with another undefined value would look like restoring it.
    fn mark_and_save(&mut self, place: Place) -> Saved {
        if self.registers.agree(place.into(), ThreadMask::ALL) && self.read(place, 0).known == 0 {
            self.set(place, Word::defined(0xca11_0000 | u64::from(place.first)));
        }
        self.registers.save(place)
    }

    /// Checks that code with an epilogue has restored the callee-saved registers and the stack pointer.
    pub fn check_restored(&self, routine: &Routine) -> Result<(), Stop> {
        let Some(call) = self.calls.last() else { return Ok(()) };
        let has_caller = self.calls.len() > 1 || !routine.frame.starts_at_zero;
        let is_owed = has_caller && !routine.preserved.gives_up_stack_pointer;
        let stack_pointer = is_owed.then_some((&calls::STACK_POINTER, &call.stack_pointer));
        for (&reg, then) in routine.preserved.in_all_threads.iter().zip(&call.preserved).chain(stack_pointer) {
            if let Some(thread) = self.registers.first_change(then, self.all_threads()) {
                return Err(Stop::fault(thread, format!("the function returns without restoring `{reg}`")));
            }
        }
        let inactive = ThreadMask(self.all_threads().0 & !call.exec.0);
        for (&reg, then) in routine.preserved.in_inactive_threads.iter().zip(&call.preserved_if_inactive) {
            // `dead` and `IMPLICIT_DEF` make a register undefined without writing to it.
            let written = inactive.ballot(|thread| (self.read(Place::physical(reg), thread).known != 0).into());
            if let Some(thread) = self.registers.first_change(then, ThreadMask(written.bits)) {
                let message = format!("the function returns with `{reg}` changed in a thread that did not call it");
                return Err(Stop::fault(thread, message));
            }
        }
        Ok(())
    }

    /// Whether all of `threads` have the same value of `source`, which has at most 64 bits.
    pub fn is_uniform(&self, source: Source, threads: ThreadMask) -> bool {
        threads.iter().all(|thread| self.read(source, thread) == self.read(source, threads.first()))
    }

    pub fn check_exec_restored(&self) -> Result<(), Stop> {
        let changed = ThreadMask(self.calls.last().map_or(0, |call| self.exec.0 ^ call.exec.0));
        match changed.is_empty() {
            true => Ok(()),
            false => {
                Err(Stop::fault(changed.first(), "the function returns with another EXEC than it was called with"))
            }
        }
    }

    /// Sets the registers that become undefined when the innermost call returns, and gives back the previous set.
    pub fn replace_clobbered(&mut self, clobbered: Arc<[Place]>) -> Arc<[Place]> {
        self.calls.last_mut().map(|call| std::mem::replace(&mut call.clobbered, clobbered)).unwrap_or_default()
    }

    /// Activates just the threads that made the innermost call.
    pub fn restore_exec(&mut self) {
        self.set_exec(self.calls.last().map_or(self.exec, |call| call.exec));
    }

    /// Ends the innermost call, doing what an epilogue would for code that has none yet.
    pub fn leave(&mut self) {
        let Some(call) = self.calls.pop() else { return };
        self.next = call.resume;
        self.objects.truncate(call.outer_objects);
        for saved in call.preserved.iter().chain([&call.stack_pointer]).chain(&call.outer_locals) {
            self.registers.restore(saved);
        }
        // The callee may not be register-allocated yet, so clobber all that it could come to use.
        call.clobbered.iter().for_each(|&place| self.registers.fill(place, call.exec, Word::UNDEFINED));
        for saved in call.preserved_if_inactive.iter().filter(|_| call.resume.is_some()) {
            self.registers.restore_in(saved, ThreadMask(self.all_threads().0 & !call.exec.0));
        }
    }
}
