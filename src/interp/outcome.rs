//! How a run ended, and what it left behind.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::site::{Listing, Site};
use super::unknown_calls::{Matching, UnknownCalls};
use super::{Address, Event, EventKind, Memory, PAGE_BYTES, Region};
use crate::semantics::{BitVector, Word};
use crate::source::{Diagnostic, Kind};
use crate::target::PhysReg;

/// Without this limit, the events of an endless loop could exhaust the host's memory before the step limit is reached.
const MAX_EVENTS: u64 = 1 << 20;

/// Why a run stopped early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The program had undefined behaviour, such as an access out of bounds.
    Fault,
    /// It executed a trap. That is defined behaviour, so AFTER must trap too.
    Trap,
    /// It took too many steps or too much memory.
    Limit,
    Unsupported,
}

/// An operation's reason to stop. The scheduler adds the instruction and the wave, to make a [`Halt`].
pub(super) struct Stop {
    pub cause: Cause,
    pub message: String,
    pub thread: Option<usize>,
    pub is_undefined: bool,
}

impl Stop {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), thread: None, is_undefined: false }
    }

    pub fn fault(thread: usize, message: impl Into<String>) -> Self {
        Self { thread: Some(thread), ..Self::new(Cause::Fault, message) }
    }

    /// This stop at an instruction of `listing`, in the wave that begins with `first_thread`.
    #[cold]
    pub fn at<'m>(self, listing: &'m dyn Listing, site: Option<Site<'m>>, first_thread: u32) -> Halt<'m> {
        let Self { cause, message, thread, is_undefined } = self;
        Halt { cause, message, is_undefined, thread: thread.map(|thread| first_thread + thread as u32), listing, site }
    }

    pub fn bad_access(thread: usize, is_load: bool, address: Address, bytes: u64, problem: &str) -> Self {
        let verb = if is_load { "load" } else { "store" };
        Self::fault(thread, format!("the {verb} of {bytes} bytes at {address} is {problem}"))
    }

    /// A fault because `what`, such as "this address", depends on undefined bits.
    pub fn undefined(thread: usize, what: &str) -> Self {
        Self { is_undefined: true, ..Self::fault(thread, format!("{what} depends on undefined bits")) }
    }
}

#[derive(Clone)]
pub(crate) struct Halt<'m> {
    pub cause: Cause,
    pub message: String,
    /// Counted within the workgroup.
    pub thread: Option<u32>,
    /// Undefined bits caused the fault.
    pub is_undefined: bool,
    pub listing: &'m dyn Listing,
    pub site: Option<Site<'m>>,
}

impl Halt<'_> {
    pub fn diagnostic(&self) -> Diagnostic {
        let kind = if matches!(self.cause, Cause::Fault | Cause::Trap) { Kind::Finding } else { Kind::Unsupported };
        let span = self.site.map_or(self.listing.span(), Site::span);
        let label = self.thread.map(|thread| format!("in thread {thread}")).unwrap_or_default();
        Diagnostic::new(kind, &self.message).label(self.listing.source(), span, label)
    }
}

/// One dword, or one lane, of the registers that a return instruction lists.
#[derive(Clone, Debug)]
pub(crate) struct Returned {
    pub name: String,
    /// Identifies its first lane by the operand's position, which register allocation preserves. See [`Self::number`].
    pub first_lane: u32,
    /// Identifies its first lane by the physical register, if it has one. A pass may reorder such operands.
    pub physical_lane: Option<u32>,
    pub lanes: u32,
    pub is_scalar: bool,
    /// For each thread of the workgroup. `None` where the thread did not return it.
    pub values: Vec<Option<Word>>,
}

impl Returned {
    /// The whole of `dword`, as the operand at `position`, with nothing yet in its `values`.
    pub(super) fn in_register(dword: PhysReg, position: u32) -> Self {
        Self {
            name: dword.to_string(),
            first_lane: Self::number(position),
            physical_lane: Some(dword.lane_range().start as u32),
            lanes: 2,
            is_scalar: !dword.is_vector(),
            values: Vec::new(),
        }
    }

    /// The number of the first lane of the operand that has this `position` among those that are returned.
    pub fn number(position: u32) -> u32 {
        64 * position
    }
}

/// How one wave left the function.
#[derive(Clone, Copy)]
pub(crate) struct Exit<'m> {
    pub site: Option<Site<'m>>,
    /// What `MODE` holds for the code that runs next. `None` if the wave has ended.
    pub mode: Option<u32>,
}

/// One way in which a comparison can come out.
#[derive(Clone, Copy)]
pub(crate) enum Decision {
    False,
    True,
    /// Its operands were equal, which is the only case in which `<` and `<=` differ.
    Tie,
}

impl Decision {
    pub const ALL: [Self; 3] = [Self::False, Self::True, Self::Tie];

    /// Its place in [`Outcome::decisions`].
    pub fn index(self, inst: usize) -> usize {
        Self::ALL.len() * inst + self as usize
    }
}

#[derive(Default)]
pub(crate) struct Outcome<'m> {
    /// `None` if every wave ran to its end.
    pub halt: Option<Halt<'m>>,
    pub memory: Memory,
    pub returned: Vec<Returned>,
    pub exits: Vec<Exit<'m>>,
    /// For each thread, in order. It is empty if none was recorded.
    pub events: Vec<Vec<Event<'m>>>,
    pub event_count: u64,
    /// The uninterpreted instructions and external calls that ran, one for each opcode.
    pub uninterpreted: Vec<Site<'m>>,
    /// For IR, those that it made. For machine code, the validator puts here those that it was to follow.
    pub unknown_calls: Arc<UnknownCalls>,
    pub matching: Matching<'m>,
    /// The first access to each page of global memory, with its thread. A `dereferenceable` access is left out.
    pub first_touches: Vec<(Address, u32, Site<'m>)>,
    /// The function's blocks that ran, by number. A block with vector instructions counts only if some thread was
    /// active.
    pub reached: FixedBitSet,
    /// The results that its comparisons had. See [`Decision::index`].
    pub decisions: FixedBitSet,
    /// A wave made so many atomic or volatile reads that it had to give up its turn.
    pub was_preempted: bool,
    pub steps: u64,
    /// The sum, over the steps, of the threads that were active.
    pub thread_steps: u64,
}

impl<'m> Outcome<'m> {
    /// Adds to the events of `thread`, which is one of `threads`.
    pub(super) fn record(&mut self, thread: u32, threads: u32, event: Event<'m>) -> Result<(), Stop> {
        self.events.resize(threads as usize, Vec::new());
        let count = match &event.kind {
            EventKind::Call(_, arguments) | EventKind::Opaque(_, arguments) => 1 + arguments.len() as u64 / 4,
            _ => 1,
        };
        if let Some(events) = self.events.get_mut(thread as usize) {
            events.push(event);
        }
        self.count_events(count)
    }

    pub(super) fn count_events(&mut self, count: u64) -> Result<(), Stop> {
        self.event_count += count;
        match self.event_count {
            ..MAX_EVENTS => Ok(()),
            _ => Err(Stop::new(Cause::Limit, format!("no end after {MAX_EVENTS} accesses, calls or effects"))),
        }
    }

    pub(super) fn note_uninterpreted(&mut self, site: Site<'m>) {
        if self.uninterpreted.iter().all(|known| known.opcode() != site.opcode()) {
            self.uninterpreted.push(site);
        }
    }

    /// Whether the run ended or trapped, so that its results can be compared.
    pub fn is_defined(&self) -> bool {
        self.halt.as_ref().is_none_or(|halt| halt.cause == Cause::Trap)
    }

    /// Widens each result to cover its value in `other` too, by making undefined the bits that could vary between the
    /// two. Fails if the two runs took different paths.
    pub fn widen(&mut self, other: &Self, widening: Widening) -> Option<()> {
        let is_alike = self.halt.is_some() == other.halt.is_some() && self.event_count == other.event_count;
        (is_alike && self.returned.len() == other.returned.len()).then_some(())?;
        let widen = |own: &mut [&mut Word], other: &[Word]| widen_dwords(own, other, widening);
        for thread in 0..self.returned.first().map_or(0, |first| first.values.len()) {
            let mut own = Vec::from_iter(self.returned.iter_mut().filter_map(|it| it.values[thread].as_mut()));
            own.iter_mut().for_each(|word| **word = word.low(32));
            widen(&mut own, &Vec::from_iter(other.returned.iter().filter_map(|it| Some(it.values[thread]?.low(32)))));
        }
        for (own, other) in self.events.iter_mut().zip(&other.events) {
            let mut own = Vec::from_iter(own.iter_mut().flat_map(|event| event.kind.values_mut()));
            let mut other = other.clone();
            widen(&mut own, &Vec::from_iter(other.iter_mut().flat_map(|event| event.kind.values_mut()).map(|it| *it)));
        }
        self.memory.widen(&other.memory, widen)
    }

    /// What `region` of the state holds now. A byte with any undefined bit counts as undefined.
    pub fn contents(&self, region: &Region) -> Region {
        let now = |(&initial, index): (&Option<u8>, u64)| {
            let at: Address = region.start.plus(index);
            let Some(page) = self.memory.page(at.page()) else { return initial };
            page.byte((at.offset % PAGE_BYTES) as usize).low(8).value().map(|byte| byte as u8)
        };
        Region { start: region.start, bytes: region.bytes.iter().zip(0..).map(now).collect() }
    }
}

/// Which bits of a dword become undefined if it differs between two runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Widening {
    /// Those that could vary in a number between the two.
    Between,
    /// If it is the second of a pair, also all of the first, which may be the low half of the same double.
    BetweenDoubles,
    All,
}

fn widen_dwords(own: &mut [&mut Word], other: &[Word], widening: Widening) {
    for index in 0..own.len().min(other.len()) {
        let varies =
            |index: usize| own.get(index).zip(other.get(index)).is_some_and(|(own, &other)| (**own ^ other).bits != 0);
        let is_lost = match widening {
            Widening::Between => false,
            Widening::BetweenDoubles => index % 2 == 0 && varies(index + 1),
            Widening::All => varies(index),
        };
        *own[index] = if is_lost { Word::UNDEFINED } else { own[index].between(other[index]) };
    }
}
