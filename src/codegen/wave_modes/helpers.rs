//! Finds how long a pixel shader needs its helper threads.
//!
//! Helpers fill up the quads, so that a sample can take derivatives. They are switched on at the entry, and stay on
//! while control can still reach an instruction that needs them.

use crate::analysis::Cfg;
use crate::codegen::abi::{Abi, ShaderStage};
use crate::ir::{Block, Function, IdSet, Inst, InstRef};
use crate::target::{Flags, PhysReg, op};

#[derive(Default)]
pub(super) struct Helpers {
    pub are_needed: bool,
    /// The blocks at whose start helpers are still needed.
    pub at_start: IdSet<Block>,
    /// The same for the ends of blocks.
    pub at_end: IdSet<Block>,
    /// The instructions after which they are no longer needed.
    pub last_users: IdSet<Inst>,
}

impl Helpers {
    pub fn find(func: &Function, cfg: &Cfg) -> Self {
        let has_derivatives = Abi::of(func) == Abi::Shader(ShaderStage::Pixel);
        let has_quad_outputs = func.attribute("amdgpu-ps-wqm-outputs").is_some();
        let asks = |inst: InstRef| {
            let writes_output =
                || inst.result().and_then(|result| result.physical_reg()).is_some_and(PhysReg::is_vector);
            inst.opcode() == op::WQM
                || has_derivatives && inst.is(Flags::DERIVATIVES)
                || has_quad_outputs && writes_output()
        };
        let mut helpers = Self { are_needed: func.all_insts().any(asks), ..Self::default() };
        if !helpers.are_needed {
            return helpers;
        }

        // These two do not ask for helpers, but run in them if the shader has any.
        let uses = |inst: &InstRef| asks(*inst) || matches!(inst.opcode(), op::SOFT_WQM | op::V_SET_INACTIVE_B32);
        let last_user = |block| Some((block, func.block_insts(block).rfind(uses)?.id));
        let users = Vec::from_iter(func.layout.iter().copied().filter_map(last_user));
        let mut pending = Vec::from_iter(users.iter().map(|&(block, _)| block));
        while let Some(block) = pending.pop() {
            if helpers.at_start.insert(block) {
                cfg.predecessors[block].iter().for_each(|&from| _ = helpers.at_end.insert(from));
                pending.extend(&cfg.predecessors[block]);
            }
        }
        let last = users.into_iter().filter(|&(block, _)| !helpers.at_end.contains(block));
        helpers.last_users = last.map(|(_, user)| user).collect();
        helpers
    }
}
