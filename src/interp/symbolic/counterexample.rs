//! Turns a solver's model into an input that the interpreter can replay.
//!
//! The model knows only one thread, and nothing of which pointers a launch may have. So it fills the numbers into an
//! ordinary generated input, whose pointers the solver has been told to keep.

use std::collections::BTreeMap;

use super::addresses::{Cell, GLOBAL};
use super::execution::Execution;
use crate::interp::address::{Address, PAGE_BYTES, Space};
use crate::interp::memory::Page;
use crate::interp::state::{Region, State};
use crate::semantics::low_bits;
use crate::symbolic::{Bit, Model, SymWord};
use crate::target::PhysReg;

pub(crate) struct Template<'t> {
    pub state: &'t State,
    /// The same state with every bit inverted that the solver may choose.
    pub inverted: &'t State,
    /// The contents of any page at the start of a run on `state`.
    pub page: &'t dyn Fn(Address) -> Page,
}

impl Template<'_> {
    /// The byte at `address`, unless it is an input that a state may set.
    fn fixed_byte(&self, address: Address) -> Option<u64> {
        let (page, index) = ((self.page)(address.page()), address.offset % PAGE_BYTES);
        (page.inputs >> index & 1 == 0).then(|| page.byte(index as usize).bits)
    }
}

/// The conditions under which those of `bits` that are in `mask` spell `value`.
fn spelling(bits: &[Bit], value: u64, mask: u64) -> impl Iterator<Item = Bit> {
    let wanted = bits.iter().enumerate().filter(move |(at, bit)| mask >> at & 1 != 0 && bit.constant().is_none());
    wanted.map(move |(at, &bit)| if value >> at & 1 != 0 { bit } else { !bit })
}

impl Execution<'_> {
    /// The cells whose first contents the sides have read, in order.
    fn initial_cells(&self) -> BTreeMap<Cell, &[Bit]> {
        let initial = self.addresses.contents.iter().filter(|((epoch, _), _)| *epoch == 0);
        initial.map(|((_, cell), byte)| (*cell, &byte.bits[..])).collect()
    }

    fn argument_index(&self, cell: Cell, state: &State) -> Option<usize> {
        let index = cell.offset.checked_sub(self.interface.first_argument()).filter(|_| cell.base == GLOBAL)?;
        (index < state.kernarg.len() as u64).then_some(index as usize)
    }

    /// The conditions under which a model fits `template`. With `keeps_launch` it also has the same launch, and is about
    /// a lone first thread.
    pub fn fitting(&self, template: &Template, keeps_launch: bool) -> Vec<Bit> {
        let (state, launch) = (template.state, &self.launch);
        let mut conditions = vec![launch.launched.bit()];
        for (&reg, word) in &launch.registers {
            let [value, inverted] = [state, template.inverted].map(|state| state.register(reg, 0));
            conditions.extend(spelling(&word.bits, value.bits, value.known & !(value.bits ^ inverted.bits)));
        }
        for (cell, bits) in self.initial_cells().into_iter().filter(|(cell, _)| cell.base == GLOBAL) {
            if let Some(index) = self.argument_index(cell, state) {
                let [value, inverted] = [state, template.inverted].map(|state| state.kernarg[index].unwrap_or(0));
                conditions.extend(spelling(bits, value.into(), (!(value ^ inverted)).into()));
            } else if let Some(value) = template.fixed_byte(Address::global(cell.offset)) {
                conditions.extend(spelling(
                    bits,
                    value,
                    if keeps_launch || !cell.is_provided(self.interface) { 0xff } else { 0 },
                ));
            }
        }
        if keeps_launch {
            for axis in 0..3 {
                conditions.extend(spelling(&launch.thread[axis].bits, 0, u64::MAX));
                conditions.extend(spelling(&launch.workgroup[axis].bits, state.workgroup[axis].into(), u64::MAX));
            }
            conditions
                .extend(launch.lane.iter().map(|bit| bit.bit()).chain(launch.others.iter().copied()).map(|bit| !bit));
        }
        conditions
    }

    /// `None` if the model has a launch that the function does not allow.
    pub fn input(&self, model: &Model, template: &Template) -> Option<State> {
        let (value, launch, interface) = (model.values(), &self.launch, self.interface);
        // An input that the query does not depend on keeps its value from the template.
        let updated = |old: u64, bits: &[Bit]| {
            let update = |word: u64, (at, &bit): (usize, &Bit)| match bit.constant().is_some() || model.constrains(bit)
            {
                true => word & !(1 << at) | u64::from(value(bit) == Some(true)) << at,
                false => word,
            };
            bits.iter().enumerate().fold(old, update)
        };
        let number = |word: &SymWord| Some(word.evaluate(&value)?.bits);
        let mut state = template.state.clone();
        for axis in 0..3 {
            state.threads[axis] = state.threads[axis].max(number(&launch.thread[axis])? as u32 + 1);
            state.workgroup[axis] = updated(state.workgroup[axis].into(), &launch.workgroup[axis].bits) as u32;
        }
        state.grid = state.grid.filter(|_| state.workgroup == template.state.workgroup);
        let has_grown = state.threads != template.state.threads;
        state.registers.retain(|setting| !setting.reg.overlaps(PhysReg::EXEC));
        for setting in &mut state.registers {
            setting.values.truncate(if has_grown { 1 } else { usize::MAX });
            if let Some(word) = launch.registers.get(&setting.reg) {
                let first = updated(setting.values[0], &word.bits);
                if first != setting.values[0] {
                    setting.values = vec![first];
                }
            }
        }
        let mut memory = BTreeMap::new();
        for (cell, bits) in
            self.initial_cells().into_iter().filter(|(_, bits)| bits.iter().any(|&bit| model.constrains(bit)))
        {
            let base = &self.addresses.bases[cell.base];
            let offset = number(&base.address)?.wrapping_add(cell.offset);
            let address = match [base.aperture.is_local, base.aperture.is_private].map(&value) {
                [Some(true), _] => Address { space: Space::Local, offset: offset & low_bits(32) },
                [_, Some(true)] => Address { space: Space::Private(0), offset: offset & low_bits(32) },
                _ => Address::global(offset),
            };
            if let Some(index) = self.argument_index(cell, &state) {
                state.kernarg[index] = Some(updated(state.kernarg[index].unwrap_or(0).into(), bits) as u8);
            } else if template.fixed_byte(address).is_none() {
                memory.insert(address, updated(0, bits) as u8);
            }
        }
        for (start, byte) in memory {
            match state.memory.last_mut() {
                Some(region) if region.last().offset != u64::MAX && region.last().plus(1) == start => {
                    region.bytes.push(Some(byte))
                }
                _ => state.memory.push(Region { start, bytes: vec![Some(byte)] }),
            }
        }
        let fits_workgroup =
            !has_grown || interface.required_threads.is_none() && state.thread_count() <= interface.thread_limits.1;
        let fits_grid =
            (0..3).all(|axis| state.workgroup[axis] < interface.max_grid[axis].min(u32::MAX / state.threads[axis]));
        (fits_workgroup && fits_grid && state.check().is_ok()).then_some(state)
    }
}
