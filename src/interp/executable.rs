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
use super::symbolic::{Execution, Unprovable};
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

    /// Runs one symbolic thread, as BEFORE or else as AFTER.
    fn execute_symbolically<'s>(&'s self, execution: &mut Execution<'s>) -> Result<(), Unprovable>;

    /// Returns a function that gives the contents of any page at the start of such a run.
    fn initial_memory<'r>(&'r self, state: &'r State, settings: RunSettings<'r>) -> Box<dyn Fn(Address) -> Page + 'r>;

    /// Whether `thread` may load from the global `address` speculatively, as it may through a `dereferenceable`
    /// pointer.
    fn may_read(&self, state: &State, thread: u32, address: u64) -> bool;

    /// Runs the code and reports the first access that breaks an assumption stated in it, such as an alignment.
    /// `has_overlap` says that pointer arguments may overlap.
    fn broken_promise(&self, state: &State, settings: RunSettings, has_overlap: bool) -> Option<Diagnostic>;
}

/// Static properties of an executable.
pub(crate) struct Summary {
    /// How many steps a run takes if it executes each instruction once.
    pub steps: u64,
    pub has_loop: bool,
    pub has_barrier: bool,
    /// The code still has frame indices, or is IR with allocas or unplaced LDS variables, so the interpreter chooses
    /// the addresses of those objects.
    pub has_stack_objects: bool,
    /// Some instruction may store or return a value.
    pub may_have_effect: bool,
    /// The code is LLVM IR. Its accesses have yet to get their final shape, and a perturbed run moves its objects.
    pub is_ir: bool,
    /// Its fences, if it had any, have become waits and cache invalidations.
    pub is_legalized: bool,
    /// What a run must record for the order of its accesses to be compared.
    pub recording: Recording,
    /// The union of the flags, such as `nsz`, of its ALU instructions.
    pub flags: InstFlags,
    /// It is IR or generic MIR with arithmetic on doubles that a perturbed run may move.
    pub perturbs_doubles: bool,
    pub fused_multiply_adds: usize,
    pub matrix_products: u64,
    /// The blocks that coverage should reach, by number: those reachable from the entry without passing a trap or a
    /// call that never returns, except those that lead only to `unreachable`.
    pub viable_blocks: FixedBitSet,
    /// The extent of each block, in layout order. A block that only branches is left out.
    pub work: Vec<BlockWork>,
    /// The first instruction in a viable block that the interpreter cannot execute.
    pub unsupported: Option<Diagnostic>,
}

/// The first and the last instruction of a block that do more than branch.
#[derive(Clone, Copy)]
pub(crate) struct BlockWork {
    pub block: usize,
    pub first: Span,
    pub last: Span,
}
