//! The ids of the parts of a machine function.

use crate::entity::ids;
use crate::source::Span;

/// Text that belongs to a function: a span of its source, or past that, text that a pass added.
pub(crate) type Text = Span;

ids! {
    /// A basic block. Its number in the text is a separate matter.
    Block,
    Inst,
    /// A virtual register. Its number or name in the text is a separate matter.
    VReg,
    SymbolId,
    /// The memory operands of an instruction. Its copies share them.
    MemOperandsId,
}
