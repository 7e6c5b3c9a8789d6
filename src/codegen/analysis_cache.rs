//! Caches the analyses that the back end's SSA passes share.
//!
//! An analysis is computed when a pass first asks for it. A pass that changes the function must update the analysis or
//! invalidate it. Debug builds check that after each pass.

use std::cell::OnceCell;

use super::cfg_info::CfgInfo;
use super::definitions::Definitions;
use crate::ir::{Block, Function, Id, InstRef};

#[derive(Default)]
pub(crate) struct AnalysisCache {
    cfg_info: OnceCell<CfgInfo>,
    definitions: OnceCell<Definitions>,
    /// Whether a pass has left copies, dead code or unreachable blocks behind since dead code was last removed.
    pub needs_cleanup: bool,
}

impl AnalysisCache {
    pub fn cfg_info(&self, func: &Function) -> &CfgInfo {
        self.cfg_info.get_or_init(|| CfgInfo::new(func))
    }

    pub fn definitions(&self, func: &Function) -> &Definitions {
        self.definitions.get_or_init(|| Definitions::new(func))
    }

    /// Records the definitions of `inst`, which is new in `block` or has moved there.
    pub fn record(&mut self, inst: InstRef, block: Block) {
        if let Some(definitions) = self.definitions.get_mut() {
            definitions.record(inst, block);
        }
    }

    /// Records all instructions that were added since the function had `count` of them.
    pub fn record_since(&mut self, func: &Function, count: usize) {
        for &block in &func.layout {
            let added = func.blocks[block].insts.iter().filter(|inst| inst.index() >= count);
            added.for_each(|&inst| self.record(func.inst(inst), block));
        }
    }

    pub fn invalidate_definitions(&mut self) {
        self.definitions.take();
    }

    /// A pass calls this when it has changed the edges between blocks.
    pub fn invalidate_cfg(&mut self) {
        self.cfg_info.take();
    }

    pub fn invalidate_all(&mut self) {
        self.invalidate_cfg();
        self.invalidate_definitions();
    }

    /// Whether the cached analyses still describe `func`.
    pub fn is_up_to_date(&self, func: &Function) -> bool {
        let has_edges = |cfg_info: &CfgInfo| {
            let has_own = |&block: &Block| func.successors(block).eq(cfg_info.cfg.successors[block].iter().copied());
            func.layout.iter().all(has_own)
        };
        self.cfg_info.get().is_none_or(has_edges)
            && self.definitions.get().is_none_or(|definitions| definitions.cover(func))
    }
}
