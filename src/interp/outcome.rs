//! How a run ended, and what it left behind.

use fixedbitset::FixedBitSet;

use super::site::{Listing, Site};
use super::{Address, Event, EventKind, Memory, PAGE_BYTES, Region};
use crate::semantics::{BitVector, Word};
use crate::source::{Diagnostic, Kind};

/// Why a run stopped early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The program did something that has no meaning.
    Fault,
    /// It stopped itself on purpose, which another version must do too.
    Trap,
    /// It took too many steps or too much memory.
    Limit,
    Unsupported,
}

/// A [`Halt`] as an operation raises it, knowing neither its instruction nor its wave.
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

    /// `what` is such as "this address".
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
    /// Undefined bits are to blame, and not wrong ones.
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

/// At most one dword of what a return instruction lists.
#[derive(Clone, Debug)]
pub(crate) struct Returned {
    pub name: String,
    /// Numbers the first lane by the operand's position, which register allocation keeps.
    pub first_lane: u32,
    /// Numbers it by the register, if that is physical. A pass may list those in another order.
    pub physical_lane: Option<u32>,
    pub lanes: u32,
    pub is_scalar: bool,
    /// For each thread of the workgroup. `None` where the thread did not return it.
    pub values: Vec<Option<Word>>,
}

impl Returned {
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
    /// Its operands are equal, which is where `<` and `<=` part.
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
    /// The instructions whose results were made up.
    pub uninterpreted: Vec<Site<'m>>,
    /// For each page of global memory, the access that came to it first, unless that one cannot fault.
    pub first_touches: Vec<(Address, u32, Site<'m>)>,
    /// The function's blocks, by number, that ran to some purpose.
    pub reached: FixedBitSet,
    /// The ways in which its comparisons came out. See [`Decision::index`].
    pub decisions: FixedBitSet,
    pub steps: u64,
    /// The sum, over the steps, of the threads that were active.
    pub thread_steps: u64,
}

impl Outcome<'_> {
    /// Whether it ended in a way that has a meaning.
    pub fn is_defined(&self) -> bool {
        self.halt.as_ref().is_none_or(|halt| halt.cause == Cause::Trap)
    }

    /// Keeps only what is certain of a run whose values lie between these and those of `other`. Fails if the two took
    /// different paths.
    pub fn widen(&mut self, other: &Self) -> Option<()> {
        let is_alike = self.halt.is_some() == other.halt.is_some() && self.event_count == other.event_count;
        (is_alike && self.returned.len() == other.returned.len()).then_some(())?;
        let values = self
            .returned
            .iter_mut()
            .zip(&other.returned)
            .flat_map(|(own, other)| own.values.iter_mut().zip(&other.values));
        values.for_each(|(own, other)| *own = own.zip(*other).map(|(own, other)| own.low(32).between(other.low(32))));
        for (own, other) in self.events.iter_mut().flatten().zip(other.events.iter().flatten()) {
            match (&mut own.kind, &other.kind) {
                (EventKind::Access(own), EventKind::Access(other)) => own.data = own.data.between(other.data),
                (EventKind::Call(_, own), EventKind::Call(_, other))
                | (EventKind::Opaque(_, own), EventKind::Opaque(_, other)) => {
                    own.iter_mut().zip(other).for_each(|(own, other)| own.1 = own.1.between(other.1));
                }
                _ => {}
            }
        }
        self.memory.widen(&other.memory)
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
