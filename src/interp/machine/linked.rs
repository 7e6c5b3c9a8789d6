//! A program's functions and globals, with their registers and addresses, but without their instructions.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::frame::Frame;
use super::place::Place;
use super::preserved::Preserved;
use crate::interp::globals::Globals;
use crate::interp::launch::{Environment, Image};
use crate::interp::{Interface, RunSettings, State};
use crate::ir::{Function, IdVec, VReg};
use crate::semantics::Mode;

/// What a wave must know to enter a function and to leave it.
pub(super) struct Routine<'m> {
    pub func: &'m Function,
    pub vregs: IdVec<VReg, Place>,
    /// The lanes of this function's virtual registers and temporaries.
    pub locals: Place,
    pub frame: Frame,
    pub preserved: Preserved,
}

pub(super) struct Linked<'m> {
    pub interface: Interface,
    /// The function itself, then those that it may call.
    pub routines: Vec<Routine<'m>>,
    /// The position in `routines` of the function at each address.
    pub routine_at: FxHashMap<u64, usize>,
    pub globals: Globals,
    /// How many lanes a wave needs, for physical registers and for those of all functions.
    pub lanes: u32,
    pub mode: Mode,
    /// The LDS that BEFORE declares and this kernel no longer does. An access to it faults, even where memory is
    /// generated.
    pub lds_given_up: Range<u64>,
}

impl Linked<'_> {
    pub fn image<'r>(&'r self, state: &'r State, settings: RunSettings<'r>) -> Image<'r> {
        let environment = Environment {
            interface: &self.interface,
            globals: &self.globals,
            incoming_bytes: self.routines[0].frame.incoming_bytes,
            withheld_lds: self.lds_given_up.clone(),
            lds_variables: None,
        };
        Image::new(environment, state, settings)
    }
}
