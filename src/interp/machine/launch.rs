//! Sets up registers as the runtime and the hardware would.

use super::context::Workgroup;
use super::frame::STACK_POINTER;
use super::place::Place;
use super::wavefront::Wavefront;
use crate::interp::ThreadMask;
use crate::interp::address::STACK_POINTER_AT_ENTRY;
use crate::interp::threads::Column;
use crate::semantics::{Nondeterminism, Word, low_bits};
use crate::target::PhysReg;

/// The wave whose first thread is `first_thread`, about to enter the function.
pub(super) fn wave(group: &Workgroup, first_thread: u32) -> Wavefront {
    let &Workgroup { program, state, settings, ref image, .. } = group;
    let mut wave = Wavefront::new(program, first_thread, settings.carries, settings.nondeterminism);
    wave.drops_helpers = settings.nondeterminism != Nondeterminism::None && !settings.keeps_helpers;
    wave.forcings = settings.forcings.to_vec();
    let launched = ThreadMask(low_bits((state.thread_count() - first_thread).min(wave.size.threads())));
    let registers = &mut wave.registers;
    registers.fill(Place::physical(PhysReg::EXEC), launched, Word::defined(launched.0));
    if !program.interface.is_entry() {
        registers.fill(
            STACK_POINTER,
            launched,
            Word::defined(STACK_POINTER_AT_ENTRY * program.interface.stack_scale()),
        );
    }
    for &(_, reg, _) in &program.interface.special_registers {
        registers.fill(Place::physical(reg), launched, Word::ZERO);
    }
    for &(special, reg, mask) in &program.interface.special_registers {
        let place = Place::physical(reg);
        let value =
            |thread| image.special(special, state, first_thread + thread as u32) << (mask.trailing_zeros() % 32);
        let merged = |thread| registers.read(place.into(), thread) | value(thread);
        let column = Column::of(launched, !place.per_thread, merged);
        registers.write(place, launched, &column);
    }
    for setting in &state.registers {
        let value = |thread| setting.value(first_thread as usize + thread).map_or(Word::UNDEFINED, Word::defined);
        let column = Column::of(launched, setting.values.len() == 1, value);
        registers.write(Place::physical(setting.reg), launched, &column);
    }
    let exec = registers.read(Place::physical(PhysReg::EXEC).into(), 0).bits & launched.0;
    registers.fill(Place::physical(PhysReg::EXEC), launched, Word::defined(exec));
    (wave.exec, wave.launched) = (ThreadMask(exec), ThreadMask(exec));
    wave
}
