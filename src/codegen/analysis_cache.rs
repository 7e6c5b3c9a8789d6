//! What the steps on SSA form know of a function, so that they need not each work it out.
//!
//! A fact is found when it is first asked for. A step either keeps it true or forgets it, and debug
//! builds check after each step that it did.

use std::cell::OnceCell;

use super::cfg_info::CfgInfo;
use super::definitions::Definitions;
use crate::ir::{Block, Function, Id, InstRef};

#[derive(Default)]
pub(crate) struct AnalysisCache {
    flow: OnceCell<CfgInfo>,
    values: OnceCell<Definitions>,
    /// Whether a step since the last removal of dead code has left copies, dead code or stray blocks.
    pub has_leftovers: bool,
}

impl AnalysisCache {
    pub fn flow(&self, func: &Function) -> &CfgInfo {
        self.flow.get_or_init(|| CfgInfo::new(func))
    }

    pub fn values(&self, func: &Function) -> &Definitions {
        self.values.get_or_init(|| Definitions::new(func))
    }

    /// Notes that `block` now lists `inst`, which is new or has moved.
    pub fn record(&mut self, inst: InstRef, block: Block) {
        if let Some(values) = self.values.get_mut() {
            values.record(inst, block);
        }
    }

    /// Records the listed instructions that were added since the function had `count`.
    pub fn record_since(&mut self, func: &Function, count: usize) {
        for &block in &func.layout {
            let added = func.blocks[block].insts.iter().filter(|inst| inst.index() >= count);
            added.for_each(|&inst| self.record(func.inst(inst), block));
        }
    }

    pub fn forget_values(&mut self) {
        self.values.take();
    }

    /// For a step that has changed the edges between blocks.
    pub fn forget_flow(&mut self) {
        self.flow.take();
    }

    pub fn forget_all(&mut self) {
        self.forget_flow();
        self.forget_values();
    }

    pub fn are_true_of(&self, func: &Function) -> bool {
        let has_edges = |flow: &CfgInfo| {
            let has_own = |&block: &Block| func.successors(block).eq(flow.cfg.successors[block].iter().copied());
            func.layout.iter().all(has_own)
        };
        self.flow.get().is_none_or(has_edges) && self.values.get().is_none_or(|values| values.cover(func))
    }
}
