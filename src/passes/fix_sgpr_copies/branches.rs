//! Which scalar branches the embedded IR promises to be uniform.
//!
//! LLVM selects `S_CBRANCH_SCC` only for a branch that it has marked uniform, and it knows things that the machine code
//! does not show, such as that an `inreg` argument is uniform even when it arrives in a VGPR.

use rustc_hash::FxHashMap;

use crate::ir::{Block, Function, IdSet};
use crate::syntax::llvm_ir::IrModule;

/// The blocks whose IR block ends in a branch that is marked uniform.
pub(super) fn promised_uniform(func: &Function) -> IdSet<Block> {
    // An entry block without a name has no label, so it goes by the name that MIR gives it.
    let mut current = func.layout.first().and_then(|&entry| ir_block(func, entry));
    let mut is_uniform = FxHashMap::default();
    for line in IrModule::of(func).body(func) {
        if line.starts_with("br ") {
            is_uniform.insert(current, line.contains("!amdgpu.uniform") || line.contains("!structurizecfg.uniform"));
        } else if let Some((label, rest)) = split_name(line)
            && rest.starts_with(':')
        {
            current = Some(label);
        }
    }
    let mut blocks = IdSet::default();
    for &block in &func.layout {
        if ir_block(func, block).is_some_and(|name| is_uniform.get(&Some(name)) == Some(&true)) {
            blocks.insert(block);
        }
    }
    blocks
}

/// The IR block in `bb.1.name` or `bb.1 (%ir-block.7)`.
fn ir_block(func: &Function, block: Block) -> Option<&str> {
    let label = func.text(func.blocks[block].label);
    let text = label.strip_prefix('.').or_else(|| Some(label.split_once("%ir-block.")?.1))?;
    Some(split_name(text)?.0)
}

/// The name at the start of `text`, without any quotes, and what follows it.
fn split_name(text: &str) -> Option<(&str, &str)> {
    match text.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"'),
        None => Some(text.split_at(text.find([' ', ':', ',', ')']).unwrap_or(text.len()))),
    }
}
