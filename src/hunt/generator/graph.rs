//! A generated kernel, as a graph of values.

use fixedbitset::FixedBitSet;

use super::types::Type;

pub(in crate::hunt) const KERNEL_NAME: &str = "k";

/// An index into [`Kernel::nodes`]. A node's operands come before it.
pub(super) type Value = usize;

#[derive(Clone)]
pub(in crate::hunt) struct Kernel {
    pub(super) nodes: Vec<Node>,
    /// Each thread stores each of these to a buffer of its own.
    pub(super) outputs: Vec<Value>,
    pub(super) threads: u32,
    /// How many SGPRs and VGPRs the allocator may use, if it is to run short.
    pub(super) register_limit: Option<u32>,
}

#[derive(Clone)]
pub(super) struct Node {
    pub ty: Type,
    pub kind: Kind,
    pub operands: Vec<Value>,
    /// It is computed where it is first needed, inside a branch, loop or callee. All others are computed in order.
    pub is_nested: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Kind {
    Constant(String),
    /// A kernel argument if it is uniform, and otherwise the thread's element of a buffer.
    Input {
        is_uniform: bool,
    },
    /// Lines of IR, with the placeholders that `print` describes. Faults are grouped by their operations' `family`.
    Operation {
        family: &'static str,
        text: String,
    },
    /// Like `select`, with control flow.
    Branch,
    /// The operands are a number whose low bits give the trips, a [`Kind::Carried`], and that value for the next trip.
    Loop,
    /// Its operand on the first trip of its loop.
    Carried,
    /// Its operand, computed by a function.
    Call,
}

impl Kernel {
    /// The nodes that `roots` depend on, themselves included.
    pub(super) fn needed_by(&self, roots: &[Value]) -> FixedBitSet {
        let mut needed = FixedBitSet::with_capacity(self.nodes.len());
        needed.extend(roots.iter().copied());
        for value in (0..self.nodes.len()).rev() {
            if needed.contains(value) {
                needed.extend(self.nodes[value].operands.iter().copied());
            }
        }
        needed
    }

    pub(super) fn live(&self) -> FixedBitSet {
        self.needed_by(&self.outputs)
    }
}
