//! Traces bad bits back through one thread's run of AFTER, to the instruction that first produced them.
//!
//! Undefined bits are marked, so they are easy to follow. Wrong bits are not, so we compare with BEFORE's run. A lane
//! is wrong if BEFORE's register of the same name never held that value. If the two functions share no register names,
//! it is wrong if none of BEFORE's registers held that value.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::interp::{Address, LaneId, Site, Watched, Watcher};
use crate::semantics::{BitVector, Word};

/// Recording stops here, and the origin is then unknown.
const MAX_WRITES: usize = 1 << 22;

/// [`History::unmatched`] goes back through no more writes than this.
const MAX_UNMATCHED: usize = 256;

/// One write to a lane, or to a byte of memory.
struct Write<'m> {
    site: Site<'m>,
    value: Word,
    /// Identifies the lane in both versions of the function. See `Dataflow::names`.
    name: Option<u64>,
    /// The range of [`History::inputs`] that lists the writes from which this value was computed.
    inputs: Range<usize>,
    /// Which half of its dword it is.
    half: usize,
    /// For a copy or a plain store, the value in the other half of the source dword. If that is the expected value, the
    /// instruction took the wrong half.
    other_half: Option<Word>,
}

/// Where the difference was seen, and so where tracing starts.
#[derive(Clone, Copy)]
pub(super) enum Symptom {
    Byte(Address),
    /// A returned lane, numbered across all operands of the last instruction.
    Returned(u32),
    /// The inputs of the instruction that faulted.
    Fault,
}

/// Every write that one thread made in a run.
pub(super) struct History<'m> {
    thread: u32,
    wave_threads: usize,
    writes: Vec<Write<'m>>,
    inputs: Vec<usize>,
    /// The index of the latest write to each lane, and in `by_byte` to each address.
    by_lane: FxHashMap<usize, usize>,
    by_byte: FxHashMap<Address, usize>,
    /// The latest instruction that was not a copy, and the lanes that it read. Each has its number as in
    /// [`Symptom::Returned`] and the index of its write.
    latest: Option<(Site<'m>, Vec<(u32, usize)>)>,
}

impl<'m> Watcher<'m> for History<'m> {
    fn step(&mut self, step: &Watched<'_, 'm>) {
        let thread = self.thread.wrapping_sub(step.first_thread) as usize;
        if thread >= self.wave_threads || self.writes.len() > MAX_WRITES {
            return;
        }
        let is_ours = |lane: &LaneId| !lane.is_per_thread || step.active.has(thread);
        let mut written = Vec::new();
        if let Some(moves) = &step.flow.moves {
            for (to, from) in moves.iter().copied().filter(|(to, _)| is_ours(to)) {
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
            written.extend(step.flow.outputs.iter().copied().filter(is_ours).map(|lane| (lane, inputs.clone(), None)));
            self.latest = Some((step.site, reads));
        }
        for (lane, inputs, other_half) in written {
            self.by_lane.insert(lane.index(), self.writes.len());
            let name = step.flow.names.iter().find(|(named, _)| named.index() == lane.index()).map(|&(_, name)| name);
            let value = step.probe.value(lane, thread);
            self.writes.push(Write { site: step.site, value, name, inputs, half: lane.index() % 2, other_half });
        }
    }
}

impl<'m> History<'m> {
    pub fn new(thread: u32, wave_threads: u32) -> Self {
        let (by_lane, by_byte) = Default::default();
        Self {
            thread,
            wave_threads: wave_threads as usize,
            writes: Vec::new(),
            inputs: Vec::new(),
            by_lane,
            by_byte,
            latest: None,
        }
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

    fn reads(&self, step: &Watched) -> Vec<(u32, usize)> {
        let write_of = |&(number, lane): &(u32, LaneId)| Some((number, *self.by_lane.get(&lane.index())?));
        step.flow.needed.iter().filter_map(write_of).collect()
    }

    /// Records a write for each stored byte. A byte of a plain store depends on one lane of the data, and a byte of an
    /// atomic on `all` inputs.
    fn record_stores(
        &mut self,
        step: &Watched<'_, 'm>,
        thread: usize,
        bytes: impl Iterator<Item = Address>,
        all: &Range<usize>,
    ) {
        let is_atomic = step.touches.iter().any(|touch| touch.reads);
        for (index, address) in bytes.enumerate() {
            let lane = step.flow.stored.get(index / 2).copied().flatten();
            let writer = lane.and_then(|lane| self.by_lane.get(&lane.index()).copied());
            let inputs = if is_atomic { all.clone() } else { self.note(writer) };
            let other_half = (!is_atomic).then(|| self.other_half(lane));
            self.by_byte.insert(address, self.writes.len());
            let value = lane.map_or(Word::UNDEFINED, |lane| step.probe.value(lane, thread));
            self.writes.push(Write { site: step.site, value, name: None, inputs, half: 0, other_half });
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

    /// The instruction that first produced the bad bits of `symptom`. `before` is the same thread's history in BEFORE.
    pub fn origin(&self, symptom: Symptom, is_undefined: bool, before: &History<'m>) -> Option<Site<'m>> {
        let (last, reads) = self.latest.as_ref().filter(|_| self.writes.len() <= MAX_WRITES)?;
        let guide = Guide::new(before, self);
        let mut at = match (symptom, self.write_of(symptom)) {
            (Symptom::Fault, _) => self.culprit(reads.iter().map(|read| read.1), 0, is_undefined, &guide),
            // The store went elsewhere or never ran, so an address or a condition was wrong.
            (Symptom::Byte(_), None) => {
                return self.writes.iter().find(|write| guide.contradicts(write) == Some(true)).map(|write| write.site);
            }
            (_, Some(write)) if !is_undefined => {
                let expected = before.write_of(symptom).map(|write| before.writes[write].value);
                Some(self.back_through_copies(write, expected, &guide))
            }
            (_, write) => write,
        };
        let mut origin = *last;
        while let Some(write) = at {
            origin = self.writes[write].site;
            at = self.culprit(self.inputs_of(write), self.writes[write].half, is_undefined, &guide);
        }
        Some(origin)
    }

    /// The instructions that lead to `symptom` from the last values that `other` also computes, in the order of the run.
    /// This needs no common names, so it can set IR beside the machine code that was selected for it.
    pub fn unmatched(&self, symptom: Symptom, other: &History<'m>) -> Vec<Site<'m>> {
        let shared = FxHashSet::from_iter(other.writes.iter().map(|write| write.value.low(16)));
        let last = self.write_of(symptom).filter(|_| self.writes.len() <= MAX_WRITES);
        let (mut found, mut pending) = (BTreeSet::from_iter(last), Vec::from_iter(last));
        // The wrong value may be one that `other` computes for another purpose, so follow it as far as it is only moved.
        let mut is_moved = true;
        while let Some(write) = pending.pop().filter(|_| found.len() < MAX_UNMATCHED) {
            is_moved &= self.writes[write].other_half.is_some() || Some(write) == last;
            let is_own = |&input: &usize| {
                is_moved || self.is_computed_zero(input) || !shared.contains(&self.writes[input].value.low(16))
            };
            pending.extend(self.inputs_of(write).filter(is_own).filter(|&input| found.insert(input)));
        }
        let mut seen = FxHashSet::default();
        found.into_iter().map(|write| self.writes[write].site).filter(|site| seen.insert(site.span())).collect()
    }

    /// Whether the write is half of a dword of zeros that came from other values. Any run has zeros, so finding one in
    /// the other run shows nothing.
    fn is_computed_zero(&self, at: usize) -> bool {
        let write = &self.writes[at];
        let pair = self.writes.get(at.saturating_sub(write.half)..).unwrap_or_default().iter().take(2);
        let mut halves = pair.filter(|half| half.site.span() == write.site.span());
        !write.inputs.is_empty() && halves.all(|half| half.value.low(16).value() == Some(0))
    }

    /// Follows a wrong value back through copies. It stops at a copy whose source was right, or whose source had the
    /// `expected` value in its other half, since that copy is itself at fault.
    fn back_through_copies(&self, mut write: usize, expected: Option<Word>, guide: &Guide) -> usize {
        let writes = &self.writes;
        while let (Some(other_half), Some(input)) = (writes[write].other_half, self.inputs_of(write).next()) {
            if Some(other_half) == expected || guide.contradicts(&writes[input]) == Some(false) {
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
        guide: &Guide,
    ) -> Option<usize> {
        let writes = &self.writes;
        if is_undefined {
            // The high half of a 16-bit value may rightly be undefined, and a low half rarely depends on a high one. So
            // prefer an input that BEFORE had defined, and then one in the same half as the result.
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

/// The values that BEFORE's registers held during its run.
struct Guide {
    values: FxHashSet<Word>,
    by_name: FxHashMap<u64, FxHashSet<Word>>,
    /// Whether a register name means the same value in both functions. It does unless a pass has renumbered registers.
    shares_names: bool,
}

impl Guide {
    fn new(before: &History, after: &History) -> Self {
        let mut guide = Self { values: FxHashSet::default(), by_name: FxHashMap::default(), shares_names: true };
        for write in &before.writes {
            guide.values.insert(write.value);
            if let Some(name) = write.name {
                guide.by_name.entry(name).or_default().insert(write.value);
            }
        }
        // Everything after the bug may be wrong, so we judge by the first few writes whether the names match.
        let mut judged = after.writes.iter().filter_map(|write| guide.contradicts(write)).take(4).peekable();
        guide.shares_names = judged.peek().is_some() && judged.filter(|&is_wrong| is_wrong).count() <= 2;
        guide
    }

    /// Whether BEFORE's lane of the same name never held this value. `None` if BEFORE has no such lane.
    fn contradicts(&self, write: &Write) -> Option<bool> {
        let known = self.by_name.get(&write.name?).filter(|_| self.shares_names)?;
        Some(!known.contains(&write.value) && !known.iter().take(64).any(|&earlier| write.value.refines(earlier)))
    }
}
