//! A program's functions, constants and globals, without their steps.

use rustc_hash::{FxHashMap, FxHashSet};

use super::listing::IrListing;
use super::placement::{LdsVariable, Placement};
use super::registers::{Column, Columns};
use crate::interp::globals::Globals;
use crate::interp::launch::{Environment, Image};
use crate::interp::{Interface, RunSettings, State};
use crate::semantics::Mode;
use crate::semantics::generic::Element;
use crate::target::{PhysReg, Target};

/// What a column holds from the start of a wave.
#[derive(Clone, Copy)]
pub(super) enum Initial {
    Constant(Element),
    /// The address of one of [`Linked::lds_variables`].
    LdsVariable(usize),
    /// The dword that the state gives this register.
    Register(PhysReg),
}

/// The widths of the columns of a function's parameters and of its result. A call must have the same.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Signature {
    pub parameters: Vec<u32>,
    pub result: Vec<u32>,
}

pub(super) struct Routine {
    pub listing: IrListing,
    /// Those of its values, which a recursive call must put back.
    pub columns: Columns,
    pub signature: Signature,
}

pub(super) struct Linked {
    pub interface: Interface,
    pub target: Target,
    pub mode: Mode,
    /// The function itself, then those that it may call.
    pub routines: Vec<Routine>,
    /// The position in `routines` of the function at each address.
    pub routine_at: FxHashMap<u64, usize>,
    pub globals: Globals,
    pub lds_variables: Vec<LdsVariable>,
    /// How many bits each column holds.
    pub widths: Vec<u32>,
    pub initial: FxHashMap<Column, Initial>,
    /// The columns through which every call passes its arguments and its result.
    pub transfer: Vec<Column>,
    /// The size of the arguments that the caller passes on the stack.
    pub incoming_bytes: u64,
    pub has_allocas: bool,
    /// Some step runs in threads that the launch may not have.
    pub needs_whole_wave: bool,
    /// The pairs of TBAA tags, by their hashes, whose accesses cannot overlap.
    pub disjoint_types: FxHashSet<[u64; 2]>,
}

impl Linked {
    pub fn image<'r>(&'r self, state: &'r State, settings: RunSettings<'r>, placement: &Placement) -> Image<'r> {
        let environment = Environment {
            interface: &self.interface,
            globals: &self.globals,
            incoming_bytes: self.incoming_bytes,
            withheld_lds: 0..0,
            // LLVM may move a stack object to LDS.
            lds_variables: (self.has_allocas || !placement.lds.is_empty()).then(|| placement.lds.clone()),
        };
        Image::new(environment, state, settings)
    }
}
