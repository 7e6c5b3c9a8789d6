//! Traces bad bits back through one thread's run of AFTER, to the instruction where they began.
//!
//! For undefined bits that is a matter of record. Wrong bits have no such mark, so BEFORE's run is
//! the guide: a lane is wrong if the register of the same name never held that value there or,
//! where the two share no names, if no register did.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::lanes_read;
use crate::interp::{Address, Executed, LaneId, Observer, Returned};
use crate::ir::{InstRef, VRegName};
use crate::semantics::{BitVector, Word};
use crate::target::{Flags, PhysReg, Role};

/// Recording stops here, and the origin is then unknown.
const MAX_WRITES: usize = 1 << 22;

/// A virtual register's number or name, and one of its lanes.
type Name<'m> = (Result<u64, &'m str>, u32);

/// One lane, as one instruction wrote it.
struct Write<'m> {
    inst: InstRef<'m>,
    value: Word,
    name: Option<Name<'m>>,
    /// The place in [`History::inputs`] of what it was made from.
    inputs: Range<usize>,
    /// Which half of its dword it is.
    half: usize,
    /// If it is just a copy of its input, what the other half of that dword held.
    passed_over: Option<Word>,
}

/// What is to be explained.
#[derive(Clone, Copy)]
pub(super) enum Symptom {
    Byte(Address),
    /// A lane of what was returned, counted through the last instruction's operands.
    Returned(u32),
    /// The inputs of the instruction that faulted.
    Fault,
}

/// All that one thread wrote.
pub(super) struct History<'m> {
    thread: u32,
    writes: Vec<Write<'m>>,
    inputs: Vec<usize>,
    by_lane: FxHashMap<usize, usize>,
    by_byte: FxHashMap<Address, usize>,
    /// The latest instruction, and for each lane that it read, its number as a returned value and its write.
    latest: Option<(InstRef<'m>, Vec<(u32, usize)>)>,
}

impl<'m> Observer<'m> for History<'m> {
    fn step(&mut self, step: &Executed<'_, 'm>) {
        let thread = self.thread.wrapping_sub(step.first_thread()) as usize;
        if thread >= step.inst.func.target.wave.threads() as usize || self.writes.len() > MAX_WRITES {
            return;
        }
        let is_ours = |lane: &LaneId| !lane.is_per_thread() || step.active.has(thread);
        let mut written = Vec::new();
        if let Some(moves) = step.moves() {
            for (to, from) in moves.filter(|(to, _)| is_ours(to)) {
                let inputs = self.note(from.and_then(|from| self.by_lane.get(&from.index()).copied()));
                written.push((to, inputs, Some(self.other_half(from))));
            }
        } else {
            let reads = self.reads(step);
            let own = self.thread;
            let ours = step.touches.iter().filter(move |touch| touch.thread == own);
            let bytes =
                ours.flat_map(|touch| (0..touch.bytes).map(move |index| (touch, touch.address.plus(index.into()))));
            let loaded = bytes
                .clone()
                .filter(|(touch, _)| touch.reads)
                .filter_map(|(_, address)| self.by_byte.get(&address).copied());
            let inputs = self.note(Vec::from_iter(loaded.chain(reads.iter().map(|&(_, write)| write))));
            self.record_stores(
                step,
                thread,
                bytes.filter(|(touch, _)| touch.writes).map(|(_, address)| address),
                &inputs,
            );
            written.extend(step.outputs().filter(is_ours).map(|lane| (lane, inputs.clone(), None)));
            self.latest = Some((step.inst, reads));
        }
        for (lane, inputs, passed_over) in written {
            self.by_lane.insert(lane.index(), self.writes.len());
            let (name, value) = (name_of(step, lane), step.value(lane, thread));
            self.writes.push(Write { inst: step.inst, value, name, inputs, half: lane.index() % 2, passed_over });
        }
    }
}

fn name_of<'m>(step: &Executed<'_, 'm>, lane: LaneId) -> Option<Name<'m>> {
    step.inst.defs().find_map(|def| {
        let (func, vreg) = (step.inst.func, def.virtual_reg()?);
        let offset = step.lanes(vreg.into()).position(|own| own.index() == lane.index())?;
        let name = match func.vregs[vreg].name {
            VRegName::Number(number) => Ok(number),
            VRegName::Named(text) => Err(func.text(text)),
        };
        Some((name, offset as u32))
    })
}

impl<'m> History<'m> {
    pub fn new(thread: u32) -> Self {
        let (by_lane, by_byte) = Default::default();
        Self { thread, writes: Vec::new(), inputs: Vec::new(), by_lane, by_byte, latest: None }
    }

    fn note(&mut self, writes: impl IntoIterator<Item = usize>) -> Range<usize> {
        let start = self.inputs.len();
        self.inputs.extend(writes);
        start..self.inputs.len()
    }

    fn other_half(&self, lane: Option<LaneId>) -> Word {
        let write = lane.and_then(|lane| self.by_lane.get(&(lane.index() ^ 1)));
        write.map_or(Word::UNDEFINED, |&write| self.writes[write].value)
    }

    fn reads(&self, step: &Executed) -> Vec<(u32, usize)> {
        let inst = step.inst;
        let is_state = |reg| [PhysReg::EXEC, PhysReg::MODE].into_iter().any(|state| state.overlaps(reg));
        let (mut reads, mut position) = (Vec::new(), 0);
        for (index, operand) in
            inst.regs().filter(|(_, operand)| operand.is_use() && !operand.physical_reg().is_some_and(is_state))
        {
            let wanted = lanes_read(inst, index).moved_down(operand.sub.offset());
            let first = Returned::number(position);
            for (lane, offset) in
                step.lanes(operand).zip(0..).filter(|&(_, offset)| operand.reads() && wanted.0 >> offset & 1 != 0)
            {
                reads.extend(self.by_lane.get(&lane.index()).map(|&write| (first + offset, write)));
            }
            position += u32::from(inst.spec(index).is_none());
        }
        reads
    }

    /// A plain store gives each byte one lane of its data. Any other is made from all its inputs.
    fn record_stores(
        &mut self,
        step: &Executed<'_, 'm>,
        thread: usize,
        bytes: impl Iterator<Item = Address>,
        all: &Range<usize>,
    ) {
        let inst = step.inst;
        let data = [Role::Vdata, Role::Data0, Role::Data1].into_iter().filter_map(|role| inst.reg(role));
        let data: Vec<_> =
            data.flat_map(|operand| step.lanes(operand).map(move |lane| operand.reads().then_some(lane))).collect();
        let first_lane = inst.desc().access().and_then(|access| access.lane).unwrap_or(0) as usize;
        for (index, address) in bytes.enumerate() {
            let lane = data.get(first_lane + index / 2).copied().flatten();
            let writer = lane.and_then(|lane| self.by_lane.get(&lane.index()).copied());
            let inputs = if inst.is(Flags::LOADS) { all.clone() } else { self.note(writer) };
            let passed_over = (!inst.is(Flags::LOADS)).then(|| self.other_half(lane));
            self.by_byte.insert(address, self.writes.len());
            let value = lane.map_or(Word::UNDEFINED, |lane| step.value(lane, thread));
            self.writes.push(Write { inst, value, name: None, inputs, half: 0, passed_over });
        }
    }

    fn inputs_of(&self, write: usize) -> impl Iterator<Item = usize> + Clone {
        self.inputs[self.writes[write].inputs.clone()].iter().copied()
    }

    /// The write that gave the stored or returned value.
    fn write_of(&self, symptom: Symptom) -> Option<usize> {
        match symptom {
            Symptom::Byte(address) => self.by_byte.get(&address).copied(),
            Symptom::Returned(lane) => self.latest.as_ref()?.1.iter().find(|read| read.0 == lane).map(|read| read.1),
            Symptom::Fault => None,
        }
    }

    /// Where the bits behind `symptom` began, given the same thread's history in BEFORE.
    pub fn origin(&self, symptom: Symptom, is_undefined: bool, before: &History<'m>) -> Option<InstRef<'m>> {
        let (last, reads) = self.latest.as_ref().filter(|_| self.writes.len() <= MAX_WRITES)?;
        let guide = Guide::new(before, self);
        let mut at = match (symptom, self.write_of(symptom)) {
            (Symptom::Fault, _) => self.culprit(reads.iter().map(|read| read.1), 0, is_undefined, &guide),
            // The store went elsewhere or never ran, so an address or a condition was wrong.
            (Symptom::Byte(_), None) => {
                return self.writes.iter().find(|write| guide.contradicts(write) == Some(true)).map(|write| write.inst);
            }
            (_, Some(write)) if !is_undefined => {
                let expected = before.write_of(symptom).map(|write| before.writes[write].value);
                Some(self.back_through_copies(write, expected, &guide))
            }
            (_, write) => write,
        };
        let mut origin = *last;
        while let Some(write) = at {
            origin = self.writes[write].inst;
            at = self.culprit(self.inputs_of(write), self.writes[write].half, is_undefined, &guide);
        }
        Some(origin)
    }

    /// A copy of the wrong value was wrong before, unless it was given the right one and took the other half.
    fn back_through_copies(&self, mut write: usize, expected: Option<Word>, guide: &Guide<'m>) -> usize {
        let writes = &self.writes;
        while let (Some(passed_over), Some(input)) = (writes[write].passed_over, self.inputs_of(write).next()) {
            if Some(passed_over) == expected || guide.contradicts(&writes[input]) == Some(false) {
                break;
            }
            write = input;
        }
        write
    }

    /// The one among `inputs` that was already bad, if any.
    fn culprit(
        &self,
        inputs: impl Iterator<Item = usize> + Clone,
        half: usize,
        is_undefined: bool,
        guide: &Guide<'m>,
    ) -> Option<usize> {
        let writes = &self.writes;
        if is_undefined {
            // The high half of a 16-bit value is undefined by right, and a low half depends on no high one.
            let undefined = inputs.filter(|&write| writes[write].value.low(16).value().is_none());
            let rank = |&write: &usize| {
                (
                    guide.contradicts(&writes[write]).map_or(1, |wrong| if wrong { 0 } else { 2 }),
                    writes[write].half != half,
                )
            };
            return undefined.min_by_key(rank);
        }
        // Look through the registers that only AFTER has, for one that BEFORE has too.
        let (mut pending, mut seen) = (Vec::from_iter(inputs.clone()), FxHashSet::default());
        while let Some(write) = pending.pop().filter(|_| guide.shares_names && seen.len() < 256) {
            match guide.contradicts(&writes[write]) {
                Some(true) => return Some(write),
                None if seen.insert(write) => pending.extend(self.inputs_of(write)),
                _ => {}
            }
        }
        let is_new =
            |write: &Write| !write.inputs.is_empty() && write.value.known != 0 && !guide.values.contains(&write.value);
        inputs
            .filter(|&write| guide.contradicts(&writes[write]).is_none() && is_new(&writes[write]))
            .min_by_key(|&write| writes[write].half != half)
    }
}

/// What BEFORE's registers held.
struct Guide<'m> {
    values: FxHashSet<Word>,
    by_name: FxHashMap<Name<'m>, FxHashSet<Word>>,
    /// The same name means the same value in both, as it does unless a pass has renumbered them.
    shares_names: bool,
}

impl<'m> Guide<'m> {
    fn new(before: &History<'m>, after: &History<'m>) -> Self {
        let mut guide = Self { values: FxHashSet::default(), by_name: FxHashMap::default(), shares_names: true };
        for write in &before.writes {
            guide.values.insert(write.value);
            if let Some(name) = write.name {
                guide.by_name.entry(name).or_default().insert(write.value);
            }
        }
        // All that follows a fault may be wrong, so only the beginning can tell.
        let mut judged = after.writes.iter().filter_map(|write| guide.contradicts(write)).take(4).peekable();
        guide.shares_names = judged.peek().is_some() && judged.filter(|&is_wrong| is_wrong).count() <= 2;
        guide
    }

    /// `None` unless BEFORE has a lane of the same name.
    fn contradicts(&self, write: &Write<'m>) -> Option<bool> {
        let known = self.by_name.get(&write.name?).filter(|_| self.shares_names)?;
        Some(!known.contains(&write.value) && !known.iter().take(64).any(|&earlier| write.value.refines(earlier)))
    }
}
