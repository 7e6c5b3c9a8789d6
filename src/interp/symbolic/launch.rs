//! The symbolic thread's place in its launch, and the registers that it is given.

use std::array;
use std::collections::BTreeMap;

use crate::interp::interface::{Interface, Location};
use crate::semantics::{BitVector, IntType};
use crate::symbolic::{Bit, Guard, SymWord, Varies, uninterpreted};
use crate::target::{PhysReg, Wave};

/// How many uniform conditions [`Launch::any`] takes out of a mask. Each doubles its work.
const MAX_UNIFORM_CONDITIONS: u32 = 6;

pub(in crate::interp) struct Launch {
    pub wave: Wave,
    /// Whether the thread is active at the start. It stands for the wave's other lanes too, which a mask may switch on.
    pub launched: Guard,
    /// Its number in the wave. Nothing relates that to its ids.
    pub lane: Vec<Guard>,
    pub thread: [SymWord; 3],
    pub workgroup: [SymWord; 3],
    /// The dwords that the caller sets.
    pub registers: BTreeMap<PhysReg, SymWord>,
    /// Each says that some other thread has its bit set in a mask.
    pub others: Vec<Bit>,
}

fn number(bits: u32, is_uniform: bool) -> SymWord {
    SymWord::defined(&Vec::from_iter((0..bits as usize).map(|position| Bit::input(position, is_uniform))))
}

impl Launch {
    pub fn new(interface: &Interface) -> Self {
        let below = |limit: u32| u32::BITS - limit.saturating_sub(1).leading_zeros();
        let most = interface.required_threads.unwrap_or([interface.thread_limits.1; 3]);
        let mut launch = Self {
            wave: interface.wave,
            launched: Guard::of(Bit::likely_input()),
            lane: (0..interface.wave.threads().ilog2()).map(|_| Guard::of(Bit::input(0, false))).collect(),
            thread: most.map(|limit| number(below(limit), false)),
            workgroup: array::from_fn(|axis| number(below(interface.max_grid[axis]), true)),
            registers: interface.inputs.iter().map(|&reg| (reg, Self::on_entry(reg))).collect(),
            others: Vec::new(),
        };
        for parameter in interface.parameters.iter().flatten() {
            let Location::Registers(registers) = &parameter.location else { continue };
            let narrow = parameter.ty.kind.bits().filter(|&bits| bits < 32).zip(parameter.extension);
            let ty = narrow.map_or(IntType::unsigned(32), |(bits, signed)| IntType { bits: bits as u32, signed });
            launch.registers.extend(registers.iter().map(|&reg| (reg, Self::on_entry(reg).extended(ty).low(32))));
        }
        launch
    }

    /// What the dword `reg` happens to hold at the start.
    pub fn on_entry(reg: PhysReg) -> SymWord {
        let (width, varies) = (if reg == PhysReg::SCC { 1 } else { 32 }, reg.is_vector());
        let varies = if varies { Varies::Always } else { Varies::Never };
        SymWord::defined(&uninterpreted("register", reg.lane_range().start as u64, &[], width, varies))
    }

    /// Whether `own` holds in some lane of the wave.
    ///
    /// This is `own` or a new input for the other lanes, so that the guards themselves know that an active thread makes
    /// its wave take the branch.
    pub fn any(&mut self, own: Guard) -> Guard {
        self.any_within(own, MAX_UNIFORM_CONDITIONS)
    }

    fn any_within(&mut self, own: Guard, conditions_left: u32) -> Guard {
        match own.uniform_atom().filter(|_| conditions_left > 0) {
            _ if self.launched.implies(own) => Guard::ALWAYS,
            _ if own.bit().is_uniform() => own,
            Some(atom) => {
                let [if_set, if_clear] =
                    [atom, !atom].map(|case| self.any_within(own.given(case), conditions_left - 1));
                atom.select(if_set, if_clear)
            }
            None => {
                let others = uninterpreted("others", 0, &[own.bit()], 1, Varies::Always)[0];
                self.others.push(others);
                own | Guard::of(others)
            }
        }
    }
}
