//! The registers of a wave, as its symbolic thread sees them.
//!
//! A scalar register holds data or a thread mask, and nothing says which. So a mask is both: its bits are uninterpreted,
//! and beside them is a formula for the thread's own bit. Bitwise operations keep that formula up to date.

use std::array;

use smallvec::{SmallVec, smallvec};

use crate::interp::machine::place::{PHYSICAL_LANES, Place, Source};
use crate::interp::symbolic::{Attempt, Execution};
use crate::semantics::Mode;
use crate::symbolic::{Bit, Cases, Guard, Guarded, SymBits, SymWord, Varies, merge, uninterpreted};
use crate::target::PhysReg;

/// One bit, which may be undefined.
pub(super) type Flag = SymBits<1>;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Lane {
    pub value: SymBits<16>,
    /// `(n, flag)` says that these are bits `16 * n` up of a mask. If the thread's own bit is among them, it is `flag`.
    pub own: Option<(u32, Flag)>,
    /// It was written as a value for each thread.
    is_per_thread: bool,
}

/// The lanes of a value of up to 64 bits.
pub(super) type Lanes = [Lane; 4];

impl From<SymBits<16>> for Lane {
    fn from(value: SymBits<16>) -> Self {
        Self { value, ..Self::default() }
    }
}

impl Lane {
    /// Part `part` of the mask in which each thread has the bit `own`.
    pub fn ballot(own: Flag, part: u32) -> Self {
        let gather = |bit: Bit| match bit.is_uniform() {
            true => [bit; 16],
            false => {
                let bits = uninterpreted("ballot", part.into(), &[bit], 16, Varies::Never);
                array::from_fn(|index| bits[index])
            }
        };
        Self::with_own_bit(SymBits::new(gather(own.bits[0]), gather(own.known[0])), part, own)
    }

    pub fn with_own_bit(value: SymBits<16>, part: u32, own: Flag) -> Self {
        Self { own: Some((part, own)), ..value.into() }
    }
}

pub(super) fn split(word: SymWord) -> Lanes {
    array::from_fn(|index| word.part(16 * index).into())
}

pub(super) fn join(lanes: &Lanes) -> SymWord {
    let mut word = SymWord::UNDEFINED;
    lanes.iter().enumerate().for_each(|(index, lane)| word.set_part(16 * index, &lane.value));
    word
}

/// `flag` in its canonical form, simplified for where `context` holds.
pub(super) fn simplified(flag: Flag, context: Guard) -> Flag {
    let simplify = |[bit]: [Bit; 1]| [Guard::of(bit).given(context).bit()];
    Flag { bits: simplify(flag.bits), known: simplify(flag.known) }
}

pub(super) fn flag_of(guard: Guard) -> Flag {
    Flag::defined(&[guard.bit()])
}

pub(super) struct Wave<'e, 'p> {
    pub execution: &'e mut Execution<'p>,
    lanes: Vec<Guarded<Lane>>,
    /// Where the wave runs the current step. It is the same for all threads.
    pub path: Guard,
    /// Whether the thread's bit of EXEC is set, and whether it takes part in the current step.
    pub exec: Guard,
    pub active: Guard,
    pub mode: Mode,
    /// The VGPRs of the threads that were not launched belong to a caller.
    pub has_caller: bool,
}

impl<'e, 'p> Wave<'e, 'p> {
    pub fn new(execution: &'e mut Execution<'p>, lanes: u32, mode: Mode) -> Self {
        let (exec, lanes) = (execution.launch.launched, vec![Guarded::default(); lanes as usize]);
        Self { execution, lanes, path: Guard::ALWAYS, exec, active: exec, mode, has_caller: false }
    }

    /// Where the thread takes part in the current step.
    pub fn guard(&self) -> Guard {
        self.path & self.active
    }

    pub fn threads(&self) -> u32 {
        self.execution.launch.wave.threads()
    }

    pub fn exec_place(&self) -> Place {
        Place::physical(self.execution.launch.wave.exec())
    }

    /// Whether `own` holds in some thread.
    pub fn any(&mut self, own: Guard) -> Guard {
        self.execution.launch.any(own.given(self.path))
    }

    /// Whether some bit of the mask with this `own` bit is set.
    pub fn is_nonzero(&mut self, own: Flag) -> Flag {
        let has_one = self.any(Guard::of(own.bits[0]));
        let known = has_one | !self.any(!Guard::of(own.known[0]));
        Flag { bits: [has_one.bit()], known: [known.bit()] }
    }

    /// What the one lane of `source` may hold where `context` does.
    pub fn cases(&self, source: Source, context: Guard) -> Attempt<Cases<Lane>> {
        let place = match source {
            Source::Register(place) if place.lanes > 0 => place,
            Source::Register(_) => return Ok(smallvec![(context, Lane::default())]),
            Source::Constant(word) => return Ok(smallvec![(context, SymBits::from(word).into())]),
        };
        let read = |context| match self.lanes[place.first as usize].cases(context) {
            cases if !place.per_thread && cases.iter().any(|(_, lane)| lane.is_per_thread) => {
                Attempt::Err("a register is written for each thread, and read for the wave".into())
            }
            cases => Ok(cases),
        };
        let cases = read(context)?;
        match cases.iter().find_map(|(_, lane)| lane.own).filter(|_| cases.len() > 1 && !place.per_thread) {
            // The conditions of the cases name the thread, so merging the bits of a mask would hide that it is uniform.
            Some((part, _)) => {
                let own = merge(read(self.path)?.iter().map(|(guard, lane)| (*guard, self.own_bit(lane, part))));
                Ok(smallvec![(context, Lane::ballot(simplified(own, self.path), part))])
            }
            None => Ok(cases),
        }
    }

    fn merged(&mut self, cases: &Cases<Lane>, context: Guard) -> Lane {
        if let [(_, only)] = cases[..] {
            return only;
        }
        let value = merge(cases.iter().map(|(guard, lane)| (*guard, lane.value)));
        let own = |(part, _)| (part, merge(cases.iter().map(|(guard, lane)| (*guard, self.own_bit(lane, part)))));
        match cases.iter().find_map(|(_, lane)| lane.own).map(own) {
            Some(own) => Lane { own: Some(own), ..value.into() },
            None => self.execution.sweeper.sweep(value, context.bit()).into(),
        }
    }

    pub fn read_lanes(&mut self, source: Source, context: Guard) -> Attempt<Lanes> {
        let mut lanes = Lanes::default();
        for (index, lane) in (0..).zip(&mut lanes) {
            *lane = self.merged(&self.cases(source.slice(index, 1), context)?, context);
        }
        Ok(lanes)
    }

    /// The low 64 bits. Those above a narrower register are undefined.
    pub fn read(&mut self, source: Source, context: Guard) -> Attempt<SymWord> {
        Ok(join(&self.read_lanes(source, context)?))
    }

    /// Picks the entry of `flags` that the thread's number gives, from bit `first` of that up.
    fn pick(&self, flags: &[Flag], first: usize) -> Flag {
        if flags.iter().all(|flag| *flag == flags[0]) {
            return flags[0];
        }
        let (low, high) = flags.split_at(flags.len() / 2);
        let bit = self.execution.launch.lane[first + low.len().ilog2() as usize].bit();
        Flag::choose(bit, &self.pick(high, first), &self.pick(low, first))
    }

    /// The thread's own bit of a mask, if that lies in `lane`, which is this `part` of it.
    pub fn own_bit(&self, lane: &Lane, part: u32) -> Flag {
        match lane.own {
            Some((known_part, own)) if known_part == part => own,
            _ => simplified(self.pick(&array::from_fn::<_, 16, _>(|index| lane.value.part(index)), 0), Guard::ALWAYS),
        }
    }

    pub fn own_bit_of(&self, lanes: &Lanes) -> Flag {
        let parts: SmallVec<[_; 4]> =
            (0..self.threads() / 16).map(|part| self.own_bit(&lanes[part as usize], part)).collect();
        self.pick(&parts, 4)
    }

    /// The thread's own bit of `source`, wherever `context` holds.
    pub fn mask(&self, source: Source, context: Guard) -> Attempt<Flag> {
        let part = |part| {
            let cases = self.cases(source.slice(part, 1), context)?;
            Ok(simplified(merge(cases.iter().map(|(guard, lane)| (*guard, self.own_bit(lane, part)))), Guard::ALWAYS))
        };
        Ok(self.pick(&(0..self.threads() / 16).map(part).collect::<Attempt<SmallVec<[_; 4]>>>()?, 4))
    }

    /// What the first active thread has where this one has `lane`. It may be anything if no thread is active.
    pub fn in_first_thread(&mut self, lane: Lane) -> Cases<Lane> {
        let of_bits =
            |bits: &[Bit]| SymBits::<16>::new(array::from_fn(|at| bits[at]), array::from_fn(|at| bits[16 + at]));
        let first = match lane.value {
            value if value.is_uniform() => lane,
            value => {
                let arguments = [&value.bits[..], &value.known, &[self.active.bit()]].concat();
                let bits = uninterpreted("first thread", 0, &arguments, 32, Varies::Never);
                if value.is_defined() == Bit::TRUE { SymBits::defined(&bits[..16]) } else { of_bits(&bits) }.into()
            }
        };
        let is_busy = self.any(self.active);
        let mut cases: Cases<Lane> = smallvec![(self.path & is_busy, first)];
        if !self.path.implies(is_busy) {
            let anything = of_bits(&array::from_fn::<_, 32, _>(|at| Bit::input(at % 16, true)));
            cases.push((self.path.and_not(is_busy), anything.into()));
        }
        cases
    }

    /// The thread's own bit of `lanes` if it is active, and otherwise its bit of the first active thread's.
    pub fn full_mask(&mut self, lanes: Lanes) -> Flag {
        let mut first = lanes;
        for (part, lane) in (0..self.threads() / 16).zip(&mut first) {
            let cases = self.in_first_thread(*lane);
            lane.own = Some((part, merge(cases.iter().map(|(guard, lane)| (*guard, self.own_bit(lane, part))))));
        }
        Flag::choose(self.active.bit(), &self.own_bit_of(&lanes), &self.own_bit_of(&first))
    }

    /// Writes the first lane of `place`, wherever `guard` holds.
    pub fn set(&mut self, place: Place, guard: Guard, lane: Lane) {
        if place.lanes == 0 {
            return;
        }
        if self.has_caller
            && place.per_thread
            && place.first < PHYSICAL_LANES
            && place.first != Place::physical(PhysReg::SCC).first
        {
            let in_callers_thread = guard.and_not(self.execution.launch.launched);
            self.execution.expect(
                in_callers_thread,
                Bit::FALSE,
                "AFTER may write a VGPR in a thread that did not call it",
            );
        }
        let is_per_thread = place.per_thread && lane.value != SymBits::UNDEFINED;
        self.lanes[place.first as usize].set(guard, Lane { is_per_thread, ..lane });
    }

    /// The lanes of `place` beyond the first four become undefined.
    pub fn set_lanes(&mut self, place: Place, guard: Guard, lanes: &Lanes) {
        for (index, to) in place.each_lane().enumerate() {
            self.set(to, guard, lanes.get(index).copied().unwrap_or_default());
        }
    }

    /// The mask in which each thread has the bit `own`.
    pub fn mask_lanes(&self, own: Flag) -> Lanes {
        let (own, parts) = (simplified(own, self.path), self.threads() / 16);
        [0, 1, 2, 3].map(|part| if part < parts { Lane::ballot(own, part) } else { SymBits::ZERO.into() })
    }

    pub fn set_mask(&mut self, place: Place, own: Flag) {
        self.set_lanes(place, self.path, &self.mask_lanes(own));
    }

    /// Writes what each active thread has computed. A scalar register takes the first one's value, except that EXEC and
    /// VCC take each thread's own bit from it.
    pub fn write(&mut self, place: Place, lanes: &Lanes) {
        if place.per_thread {
            self.set_lanes(place, self.guard(), lanes);
        } else if place == self.exec_place() || place == Place::physical(self.execution.launch.wave.vcc()) {
            let own = self.full_mask(*lanes);
            self.set_mask(place, own);
        } else {
            for (index, to) in place.each_lane().enumerate() {
                let cases = self.in_first_thread(lanes.get(index).copied().unwrap_or_default());
                cases.into_iter().for_each(|(guard, lane)| self.set(to, guard, lane));
            }
        }
    }

    /// Like [`Self::write`]. If `is_scalar`, the value was computed once for the wave, whichever threads are active.
    pub fn write_result(&mut self, place: Place, lanes: &Lanes, is_scalar: bool) {
        match is_scalar && !place.per_thread {
            true => self.set_lanes(place, self.path, lanes),
            false => self.write(place, lanes),
        }
    }

    pub fn reload_exec(&mut self) -> Attempt {
        let own = simplified(self.mask(self.exec_place().into(), self.path)?, self.path);
        self.execution.require(self.path, own.known[0], "EXEC may be undefined in AFTER");
        self.exec = Guard::of(own.bits[0]);
        self.set_mask(self.exec_place(), flag_of(self.exec));
        Ok(())
    }
}
