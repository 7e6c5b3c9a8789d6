//! Facts about a function. Each is computed on demand, and describes the function as it then was.

mod bounds;
mod cfg;
mod constants;
mod def_use;
mod divergent_flow;
mod dominators;
mod id_lists;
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
mod work_items;

pub(crate) use bounds::{Bounds, bounds};
pub(crate) use cfg::Cfg;
pub(crate) use def_use::{DefUse, Site};
pub(crate) use divergent_flow::DivergentFlow;
pub(crate) use dominators::Dominators;
pub(crate) use id_lists::Lists;
pub(crate) use lane_paths::{LanePaths, Step};
pub(crate) use lane_transfer::{LaneMove, LaneTransfer, lanes_read};
pub(crate) use lanes::{FlagPolicy, Lanes};
pub(crate) use legality::{excess_scalar_operand, is_legal, operand_fits};
pub(crate) use loops::{Loop, Loops};
pub(crate) use scc_flow::{SccFlow, is_live_out, scc_live_after};
pub(crate) use strides::Strides;
pub(crate) use thread_masks::{Masks, combines_masks, takes_mask};
pub(crate) use uniformity::Uniformity;
pub(crate) use work_items::WorkItems;
