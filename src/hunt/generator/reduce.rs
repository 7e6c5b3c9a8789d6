//! Shrinks a kernel while it still shows a fault, and finds the operations that the fault needs.

use std::collections::BTreeSet;

use super::graph::{Kernel, Kind, Node, Value};
use super::types::Scalar;

/// These families only bring a value into the shape that another operation's fault needs.
const PREPARATION: [&str; 5] = ["range", "bitcast", "vector", "compare", "thread-id"];

impl Kernel {
    /// A kernel on which `fails` still holds, and from which no single step could take more.
    pub fn reduced(mut self, mut fails: impl FnMut(&Self) -> bool) -> Self {
        loop {
            let size = self.size();
            self.keep_fewer_outputs(&mut fails);
            // Going down from the outputs, one cut removes all that only the cut value needed.
            for value in (0..self.nodes.len()).rev() {
                if self.live().contains(value)
                    && let Some(smaller) = self.replacements(value).into_iter().find(&mut fails)
                {
                    self = smaller;
                }
            }
            if self.size() == size {
                break;
            }
        }
        Some(Self { register_limit: None, ..self.clone() })
            .filter(|plainer| self.register_limit.is_some() && fails(plainer))
            .unwrap_or(self)
    }

    fn size(&self) -> usize {
        self.outputs.len() + self.live().ones().filter(|&value| !self.is_leaf(value)).count()
    }

    fn is_leaf(&self, value: Value) -> bool {
        matches!(self.nodes[value].kind, Kind::Constant(_) | Kind::Input { .. })
    }

    /// Drops outputs, and then stores the earliest value that shows the fault.
    fn keep_fewer_outputs(&mut self, fails: &mut impl FnMut(&Self) -> bool) {
        let mut length = self.outputs.len();
        while length > 1 {
            length = length.div_ceil(2);
            for start in (0..self.outputs.len()).step_by(length).rev() {
                let mut fewer = self.clone();
                fewer.outputs.drain(start..self.outputs.len().min(start + length));
                if !fewer.outputs.is_empty() && fails(&fewer) {
                    *self = fewer;
                }
            }
        }
        while let [output] = self.outputs[..] {
            let operands = self.nodes[output].operands.iter().filter(|&&operand| !self.is_leaf(operand));
            let storing = |&operand: &Value| Self { outputs: vec![operand], ..self.clone() };
            let Some(earlier) = operands.map(storing).find(&mut *fails) else { break };
            *self = earlier;
        }
    }

    /// The kernels in which an input, or one of its own operands, takes the place of `value`.
    fn replacements(&self, value: Value) -> Vec<Self> {
        let node = &self.nodes[value];
        if self.is_leaf(value) || node.kind == Kind::Carried {
            return Vec::new();
        }
        let is_divergent = |other: Value| self.nodes[other].kind == Kind::Input { is_uniform: false };
        let is_uniform = !self.needed_by(&[value]).ones().any(is_divergent);
        let mut with_input = self.clone();
        with_input.nodes[value] =
            Node { ty: node.ty, kind: Kind::Input { is_uniform }, operands: Vec::new(), is_nested: false };
        let bypassed = |&operand: &Value| {
            let mut kernel = self.clone();
            let uses = kernel.nodes.iter_mut().flat_map(|node| &mut node.operands).chain(&mut kernel.outputs);
            uses.filter(|used| **used == value).for_each(|used| *used = operand);
            kernel
        };
        let alike = BTreeSet::from_iter(node.operands.iter().filter(|&&operand| self.nodes[operand].ty == node.ty));
        let alike = alike.into_iter().rev().filter(|&&operand| !self.is_leaf(operand) || self.outputs != [value]);
        Vec::from_iter(Some(with_input).filter(|_| self.outputs != [value]).into_iter().chain(alike.map(bypassed)))
    }

    /// The families of the operations without which `fails` does not hold. One that another can stand in for is only
    /// there to use a value, and would split one fault into many groups.
    pub fn essential_operations(&self, mut fails: impl FnMut(&Self) -> bool) -> BTreeSet<String> {
        let (mut essential, mut others) = (BTreeSet::new(), BTreeSet::new());
        for value in self.live().ones() {
            let family = match self.nodes[value].kind {
                Kind::Operation { family, .. } => family,
                Kind::Branch => "branch",
                Kind::Loop => "loop",
                Kind::Call => "call",
                Kind::Constant(_) | Kind::Input { .. } | Kind::Carried => continue,
            };
            let is_incidental =
                PREPARATION.contains(&family) || self.with_stand_in(value, family).is_some_and(|it| fails(&it));
            if is_incidental { &mut others } else { &mut essential }.insert(family.to_owned());
        }
        let mut families = if essential.is_empty() { others } else { essential };
        families.extend(self.with_half_for_bfloat().filter(|it| !fails(it)).map(|_| "bfloat".into()));
        families.extend(self.register_limit.map(|_| "register-pressure".into()));
        families
    }

    /// `None` if the kernel has no `bfloat`. The result is malformed if some constant or operation spells that type out.
    fn with_half_for_bfloat(&self) -> Option<Self> {
        let values = Vec::from_iter(self.live().ones().filter(|&value| self.nodes[value].ty.scalar == Scalar::BFloat));
        let mut kernel = self.clone();
        values.iter().for_each(|&value| kernel.nodes[value].ty.scalar = Scalar::Half);
        (!values.is_empty()).then_some(kernel)
    }

    /// The kernel in which a plain operation of another family takes the operands of `value`.
    fn with_stand_in(&self, value: Value, family: &str) -> Option<Self> {
        let node = &self.nodes[value];
        let alike = Vec::from_iter(node.operands.iter().copied().filter(|&operand| self.nodes[operand].ty == node.ty));
        let operands = vec![*alike.first()?, *alike.last()?];
        let opcode = match (node.ty.is_float(), family) {
            (true, "fmul") => "fadd",
            (true, _) => "fmul",
            (false, "bitwise") => "add",
            (false, _) => "xor",
        };
        let mut kernel = self.clone();
        let kind = Kind::Operation { family: opcode, text: format!("$r = {opcode} $T $0, $1") };
        kernel.nodes[value] = Node { kind, operands, ..node.clone() };
        Some(kernel)
    }
}
