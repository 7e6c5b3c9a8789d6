//! Executes MIR of any stage, from selection to final code, with definedness per bit.
//!
//! [`Program::decode`] reads a function once, with its callees and globals. [`Program::run`] then
//! launches one workgroup from a [`State`], as often as wanted. The function must have passed
//! `verify::structure`. A run always ends, and its [`Outcome`] says how.
//!
//! Waves take turns, and each runs its instructions in order and at once. A missing wait or a
//! hazard therefore cannot be seen here.

mod concrete;
mod decode;
mod dword;
mod events;
mod forcing;
mod frame;
mod globals;
mod interface;
mod launch;
mod memory;
mod observer;
mod operands;
mod ops;
mod outcome;
mod place;
mod preserved;
mod program;
mod races;
mod registers;
mod slice;
mod state;
mod state_file;
#[cfg(test)]
pub(crate) mod tests;
mod thread_values;
mod threads;
mod typed;
mod wave_modes;
mod wavefront;
mod workgroup;

pub(crate) use events::{AccessEvent, Cache, Event, EventKind, Fence, Recording, Semantics, Slot};
pub(crate) use forcing::Forcing;
pub(crate) use interface::{Interface, Location, Parameter};
pub(crate) use launch::{DEFAULT_STEP_LIMIT, Surroundings};
pub(crate) use memory::{Address, LOCAL_APERTURE, Memory, PAGE_BYTES, PRIVATE_APERTURE, Page, Space};
pub(crate) use observer::{Executed, LaneId, Observer, Touch};
pub(crate) use ops::only_sends;
pub(crate) use outcome::{Cause, Decision, Exit, Halt, Outcome, Returned};
pub(crate) use program::{Program, Subject};
pub(crate) use races::{Race, Rivals};
pub(crate) use state::{Bytes, Region, Setting, State};
pub(crate) use state_file::{from_hex, parse_integer, to_hex};
pub(crate) use threads::ThreadMask;
pub(crate) use typed::NumberType;
