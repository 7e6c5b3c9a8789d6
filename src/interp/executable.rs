//! What the validator needs of a piece of code: its interface, a way to run it, and a way to locate its instructions.

use fixedbitset::FixedBitSet;

use super::address::Address;
use super::events::Recording;
use super::interface::Interface;
use super::memory::Page;
use super::outcome::Outcome;
use super::settings::RunSettings;
use super::site::Listing;
use super::state::State;
use super::watch::Watcher;
use crate::ir::InstFlags;
use crate::source::{Diagnostic, Span};

/// A function that is ready to run, with all that it may call. Two executables can be compared if they take the same
/// inputs.
pub(crate) trait Executable<'m>: Sync {
    fn interface(&self) -> &Interface;

    /// The function's own text. The sites in an outcome may also lie in its callees.
    fn listing(&self) -> &'m dyn Listing;

    fn summary(&self) -> &Summary;

    /// Runs one workgroup. The same arguments always give the same outcome. `state` must have passed [`State::check`].
    fn run(&self, state: &State, settings: RunSettings, watcher: Option<&mut dyn Watcher<'m>>) -> Outcome<'m>;

    /// Says what any page holds at the start of such a run.
    fn initial_memory<'r>(&'r self, state: &'r State, settings: RunSettings<'r>) -> Box<dyn Fn(Address) -> Page + 'r>;

    /// Whether the code is promised that `thread` can read global memory at `address`.
    fn may_read(&self, state: &State, thread: u32, address: u64) -> bool;

    /// The first promise about its accesses to memory that the code makes and such a run breaks, such as an alignment.
    /// `has_overlap` says that pointer arguments may overlap.
    fn broken_promise(&self, state: &State, settings: RunSettings, has_overlap: bool) -> Option<Diagnostic>;
}

/// What can be said of an executable without running it.
pub(crate) struct Summary {
    /// How many steps a run takes if it executes each instruction once.
    pub steps: u64,
    pub has_loop: bool,
    pub has_barrier: bool,
    /// The code names stack objects, and leaves it to the interpreter to choose their addresses.
    pub has_stack_objects: bool,
    /// Some instruction could leave something to compare.
    pub may_have_effect: bool,
    /// Its fences, if it had any, have become waits and cache invalidations.
    pub is_legalized: bool,
    /// What a run must record for the order of its accesses to be compared.
    pub recording: Recording,
    /// All the flags that its arithmetic has.
    pub flags: InstFlags,
    pub fused_multiply_adds: usize,
    /// The blocks, by number, that a run without a fault could pass through. None lies behind a trap, and none leads only
    /// to unreachable code.
    pub viable_blocks: FixedBitSet,
    /// In the order of the text. A block that only branches is left out.
    pub work: Vec<BlockWork>,
    /// The first instruction that no run can get past.
    pub unsupported: Option<Diagnostic>,
}

/// The first and the last instruction of a block that do more than branch.
#[derive(Clone, Copy)]
pub(crate) struct BlockWork {
    pub block: usize,
    pub first: Span,
    pub last: Span,
}
