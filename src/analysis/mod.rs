//! Analyses of one function. Each is computed on demand, and is not updated when the function changes.

mod bounds;
mod cfg;
mod def_use;
mod divergent_flow;
mod dominators;
mod inst_kinds;
mod lane_paths;
mod lane_transfer;
mod lanes;
mod legality;
mod loops;
mod scc_flow;
mod strides;
pub(crate) mod terms;
mod thread_masks;
mod uniformity;
mod value_tracking;
mod work_items;

pub(crate) use crate::graph::Lists;
pub(crate) use bounds::{Bounds, bounds};
pub(crate) use cfg::Cfg;
pub(crate) use def_use::{DefUse, Site};
pub(crate) use divergent_flow::DivergentFlow;
pub(crate) use dominators::Dominators;
pub(crate) use inst_kinds::{EFFECTS, is_plain, is_pure, moved_constant, moved_operand};
pub(crate) use lane_paths::{LanePaths, LaneSite};
pub(crate) use lane_transfer::{LaneMove, LaneTransfer, lanes_read};
pub(crate) use lanes::{FlagPolicy, Lanes};
pub(crate) use legality::{excess_scalar_operand, is_legal, operand_fits};
pub(crate) use loops::{Loop, Loops};
pub(crate) use scc_flow::{SccFlow, is_live_out, scc_live_after};
pub(crate) use strides::Strides;
pub(crate) use thread_masks::{ThreadMasks, combines_masks, takes_mask};
pub(crate) use uniformity::Uniformity;
pub(crate) use value_tracking::{Piece, Value, ValueTracking, extract_lanes};
pub(crate) use work_items::WorkItems;
