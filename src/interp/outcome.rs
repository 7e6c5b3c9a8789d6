//! How a run ended, and what it left behind.

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use super::{Address, Memory, PAGE_BYTES, Region, Word};
use crate::ir::{Function, Inst, InstRef, Reg, RegOperand};
use crate::source::{Diagnostic, Kind};
use crate::target::PhysReg;

/// Why a run stopped early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The program did something that has no meaning.
    Fault,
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

#[derive(Clone, Debug)]
pub(crate) struct Halt<'m> {
    pub cause: Cause,
    pub message: String,
    /// Counted within the workgroup.
    pub thread: Option<u32>,
    /// Undefined bits are to blame, and not wrong ones.
    pub is_undefined: bool,
    pub func: &'m Function,
    pub inst: Option<Inst>,
}

impl Halt<'_> {
    pub fn diagnostic(&self) -> Diagnostic {
        let kind = if self.cause == Cause::Fault { Kind::Finding } else { Kind::Unsupported };
        let span = self.inst.map_or(self.func.span, |inst| self.func.inst(inst).span());
        let label = self.thread.map(|thread| format!("in thread {thread}")).unwrap_or_default();
        Diagnostic::new(kind, &self.message).label(self.func.source(), span, label)
    }
}

/// At most one dword of what a return instruction lists.
#[derive(Clone, Debug)]
pub(crate) struct Returned {
    pub name: String,
    /// Numbers the first lane alike in all versions of a function: by register if it is physical, else by position.
    pub first_lane: u32,
    pub lanes: u32,
    pub is_scalar: bool,
    /// For each thread of the workgroup. `None` where the thread did not return it.
    pub values: Vec<Option<Word>>,
}

impl Returned {
    /// The number of the first lane of `operand`, which has this `position` among those that are returned.
    pub fn number(operand: RegOperand, position: u32) -> u32 {
        match operand.reg {
            Reg::Physical(reg) => reg.lane_range().start as u32,
            Reg::Virtual(_) => PhysReg::LANE_SPACE as u32 + 64 * position,
        }
    }
}

/// One thread's part in a call to another module, or in an effect that we do not model.
#[derive(Clone)]
pub(crate) struct Event<'m> {
    pub inst: InstRef<'m>,
    /// Stands for the callee or the operation.
    pub identity: Word,
    /// Each with a number for the register or operand that held it.
    pub arguments: SmallVec<[(u32, Word); 4]>,
}

#[derive(Default)]
pub(crate) struct Outcome<'m> {
    /// `None` if every wave ran to its end.
    pub halt: Option<Halt<'m>>,
    pub memory: Memory,
    pub returned: Vec<Returned>,
    /// For each thread, in order. It is empty if there were none.
    pub events: Vec<Vec<Event<'m>>>,
    /// The instructions whose results were made up.
    pub uninterpreted: Vec<InstRef<'m>>,
    /// For each page of global memory, the access that came to it first, unless that one cannot fault.
    pub first_touches: Vec<(Address, u32, InstRef<'m>)>,
    /// The function's blocks, by id, that ran to some purpose.
    pub reached: FixedBitSet,
    /// Two bits for each of its instructions: whether it is a comparison that came out false, and true.
    pub decisions: FixedBitSet,
    pub steps: u64,
    /// The sum, over the steps, of the threads that were active.
    pub thread_steps: u64,
}

impl Outcome<'_> {
    /// Whether it ran into a limit, and might have ended but for that.
    pub fn is_cut_off(&self) -> bool {
        self.halt.as_ref().is_some_and(|halt| halt.cause == Cause::Limit)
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
