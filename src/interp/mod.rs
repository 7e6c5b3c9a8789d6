//! The interpreter. It runs one workgroup of a function, and tracks which bits are defined.
//!
//! The files at this level are independent of the language of the code. They define a run's input ([`State`],
//! [`Interface`]), its results ([`Outcome`], [`Memory`], [`Event`]), and the [`Executable`] trait, which `machine`
//! implements for MIR and `ir` for LLVM IR. They also hold what those two share: the launch, the calling conventions,
//! globals, buffers, the routing between threads and the order of the waves.
//!
//! Waves take turns, and each instruction completes before the next begins. So a run cannot show a missing wait or a
//! hazard.

mod address;
mod atomic_names;
mod buffer;
mod calling;
mod events;
mod executable;
mod forcing;
mod globals;
mod hints;
mod interface;
mod invention;
mod ir;
mod launch;
mod machine;
mod memory;
mod number_type;
mod outcome;
mod races;
mod routing;
mod schedule;
mod selection;
mod settings;
mod site;
mod state;
mod state_file;
mod symbolic;
mod threads;
mod unknown_calls;
mod watch;

pub(crate) use address::{Address, LOCAL_APERTURE, PAGE_BYTES, PRIVATE_APERTURE, STACK_END, Space};
pub(crate) use events::{AccessEvent, Cache, Event, EventKind, Fence, MemorySemantics, Recording, Slot};
pub(crate) use executable::{BlockWork, Executable, Summary};
pub(crate) use forcing::Forcing;
pub(crate) use interface::{Interface, Location, Parameter};
pub(crate) use ir::IrProgram;
pub(crate) use machine::{Executed, Observer, Program, Subject, constants};
pub(crate) use memory::{Memory, Page};
pub(crate) use number_type::NumberType;
pub(crate) use outcome::{Cause, Decision, Exit, Halt, Outcome, Returned, Widening};
pub(crate) use races::{Race, RaceScope, find_race};
pub(crate) use settings::{DEFAULT_STEP_LIMIT, RunSettings};
pub(crate) use site::{Listing, Site, SiteKind};
pub(crate) use state::{Bytes, Region, RegisterValue, State};
pub(crate) use state_file::{from_hex, parse_integer, to_hex};
pub(crate) use symbolic::{Execution, Limits, Obligation, Template, Unprovable};
pub(crate) use threads::ThreadMask;
pub(crate) use unknown_calls::{Stray, UnknownCall};
pub(crate) use watch::{Completion, Dataflow, LaneId, LaneUse, Probe, Synchronization, Touch, Watched, Watcher};
