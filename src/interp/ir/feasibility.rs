//! Proves that some branches are never taken, such as one on `icmp ugt i16 %x, -1`.
//!
//! Selection deletes the blocks behind those, so no run could exercise them on both sides. The proof evaluates the
//! condition with its inputs undefined, and splits on one input bit at a time until the result is defined.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::code::Code;
use super::linked::{Initial, Linked};
use super::ops::{Compute, Index, Op, Pointer};
use super::registers::Column;
use crate::interp::interface::Special;
use crate::semantics::generic::{self, Arithmetic, Element, Environment, FpOp, IntegerOp, Operation};
use crate::semantics::{BitVector, Format, Nondeterminism, Rules, Word, low_bits};
use crate::target::{Action, Relations};

/// How many operations back from the condition an attempt looks. A deep one knows more, and a shallow one ends sooner.
const DEPTHS: [u32; 5] = [6, 4, 3, 2, 1];
const MAX_NODES: usize = 48;
/// How many cases an attempt may try, unless its inputs have so few bits that it can try them all.
const MAX_CASES: u32 = 1 << 10;
const MAX_EXHAUSTIVE_BITS: u32 = 17;
/// How many nodes may be evaluated for one function.
const BUDGET: usize = 1 << 22;

enum Definition<'c> {
    /// A PHI has several sources.
    Copy(Vec<Column>),
    Compute(&'c Compute),
    ThreadId,
}

pub(super) struct Prover<'c> {
    linked: &'c Linked,
    definitions: FxHashMap<Column, Definition<'c>>,
    has_loop: bool,
    budget: usize,
}

/// Nodes refer to earlier ones by their positions.
enum Node {
    /// With what is known of it so far, and its width.
    Input(Word, u32),
    Constant(Word),
    /// A bit that chooses, and the two values.
    Choice([usize; 3]),
    /// With its arguments, the width of its result, and that result's format if it is float arithmetic.
    Operation(Box<Operation>, generic::Op, Vec<usize>, u32, Option<Format>),
}

#[derive(Default)]
struct Formula {
    nodes: Vec<Node>,
    /// Each node with the truth that is asked of it.
    demands: Vec<(usize, bool)>,
}

/// The node of each column's current value.
type Bindings = FxHashMap<Column, usize>;

impl<'c> Prover<'c> {
    pub fn new(linked: &'c Linked, code: &'c Code, has_loop: bool) -> Self {
        let mut definitions = FxHashMap::default();
        for step in &code.steps {
            match &step.op {
                Op::Copy(pairs) => {
                    for &[to, from] in pairs.iter().filter(|[to, _]| !linked.transfer.contains(to)) {
                        if let Definition::Copy(sources) = definitions.entry(to).or_insert(Definition::Copy(Vec::new()))
                        {
                            sources.push(from);
                        }
                    }
                }
                Op::Compute(it) if it.result.count == 1 && it.arguments.iter().all(|argument| argument.count == 1) => {
                    definitions.insert(it.result.first, Definition::Compute(it));
                }
                // A masked load writes over a copy.
                Op::Memory(access) if access.guard.is_some() => {
                    access.pieces.iter().for_each(|it| _ = definitions.remove(&it.column))
                }
                &Op::Special(Special::Thread(_), result) => _ = definitions.insert(result, Definition::ThreadId),
                _ => {}
            }
        }
        merge_loads(linked, code, &mut definitions);
        Self { linked, definitions, has_loop, budget: BUDGET }
    }

    /// Whether no thread can have these truths in these columns at once. The first is the one that matters most.
    pub fn is_impossible(&mut self, conditions: &[(Column, bool)]) -> bool {
        let parts = self.conjuncts(conditions[0]);
        let alone = parts.chunks(1).filter(|&part| part != conditions);
        for depth in DEPTHS {
            for (conditions, is_whole) in [(conditions, true)].into_iter().chain(alone.clone().map(|it| (it, false))) {
                let (mut formula, mut bindings) = (Formula::default(), Bindings::default());
                for &(column, truth) in conditions {
                    let node = self.node(&mut formula, &mut bindings, column, depth);
                    formula.demands.push((node, truth));
                }
                let bits: u32 = formula.nodes.iter().map(Node::open_bits).sum();
                let mut cases = if bits <= MAX_EXHAUSTIVE_BITS { u32::MAX } else { MAX_CASES };
                match self.search(&mut formula, &mut cases) {
                    Some(false) => return true,
                    // A shallower attempt knows less, so it would find a way too.
                    Some(true) if is_whole => return false,
                    _ => {}
                }
            }
        }
        false
    }

    /// `condition`, and what follows from it if it is an `and` that holds or an `or` that does not.
    fn conjuncts(&self, condition: (Column, bool)) -> Vec<(Column, bool)> {
        let (column, truth) = condition;
        let joiner = generic::Op::Integer(if truth { IntegerOp::And } else { IntegerOp::Or });
        let operands = match self.definitions.get(&self.original(column)) {
            Some(Definition::Compute(it)) if it.op == joiner => &it.arguments[..],
            _ => &[],
        };
        [condition].into_iter().chain(operands.iter().map(|it| (it.first, truth))).collect()
    }

    /// The column that `column` is a plain copy of. Those that calls pass values through hold many in turn.
    fn original(&self, column: Column) -> Column {
        let source = |column: &Column| match self.definitions.get(column)? {
            Definition::Copy(sources) if sources.len() == 1 => {
                Some(sources[0]).filter(|it| !self.linked.transfer.contains(it))
            }
            _ => None,
        };
        std::iter::successors(Some(column), source).take(MAX_NODES).last().unwrap_or(column)
    }

    fn node(&self, formula: &mut Formula, bindings: &mut Bindings, column: Column, depth: u32) -> usize {
        let (width, column) = (self.linked.widths[column], self.original(column));
        if let Some(&node) = bindings.get(&column) {
            return node;
        }
        let node = match (self.linked.initial.get(&column), self.definitions.get(&column)) {
            (Some(Initial::Constant(constant)), _) if constant.value().is_some() => formula.constant(constant.word()),
            (_, Some(Definition::ThreadId)) => formula.input(10),
            _ if depth == 0 || formula.nodes.len() > MAX_NODES => formula.input(width),
            (_, Some(Definition::Copy(sources))) if (2..=4).contains(&sources.len()) => {
                let mut choices = Vec::new();
                for &source in sources {
                    // In a loop, what a PHI was given may have come from an earlier trip.
                    let own = if self.has_loop { &mut Bindings::default() } else { &mut *bindings };
                    choices.push(self.node(formula, own, source, depth - 1));
                }
                choices.into_iter().reduce(|one, other| formula.choice(one, other)).expect("there are sources")
            }
            (_, Some(&Definition::Compute(compute))) => {
                // Leaving a `select`'s condition open costs one bit, and following it may cost many.
                let is_open = |index| index == 0 && compute.op == generic::Op::Select && depth < DEPTHS[1];
                let depths = (0..).map(|index| if is_open(index) { 0 } else { depth - 1 });
                let arguments = compute.arguments.iter().zip(depths);
                let arguments = arguments.map(|(it, depth)| self.node(formula, bindings, it.first, depth));
                let arguments = arguments.collect();
                formula.operation(compute, arguments, width)
            }
            _ => formula.input(width),
        };
        bindings.insert(column, node);
        node
    }

    /// Whether the demands can be met. `None` if the search gave up.
    fn search(&mut self, formula: &mut Formula, cases: &mut u32) -> Option<bool> {
        (*cases, self.budget) = (cases.checked_sub(1)?, self.budget.checked_sub(formula.nodes.len())?);
        let (values, demands) = (formula.evaluate(self.linked), &formula.demands);
        if demands
            .iter()
            .any(|&(node, truth)| values[node].truth() == Some(!truth) || demands.contains(&(node, !truth)))
        {
            return Some(false);
        }
        let is_met = demands.iter().all(|&(node, _)| values[node].truth().is_some());
        // Choices come first, and then the high bits of all inputs in turn.
        let open = (0..values.len()).filter(|&node| !is_met && formula.nodes[node].open_bits() > 0);
        let progress = |&node: &usize| formula.width_of(node) - formula.nodes[node].open_bits();
        let Some(node) = open.min_by_key(|node| (formula.width_of(*node) > 1, progress(node))) else {
            return Some(true);
        };
        let (word, bit) = (values[node], formula.nodes[node].open_bits() - 1);
        for value in [false, true] {
            formula.nodes[node] = Node::Input(word.with_field(bit, 1, value.into()), formula.width_of(node));
            if self.search(formula, cases)? {
                return Some(true);
            }
        }
        formula.nodes[node] = Node::Input(word, formula.width_of(node));
        Some(false)
    }
}

/// Makes a load a copy of an earlier one in its block, if both read one address and nothing between them could write.
fn merge_loads(linked: &Linked, code: &Code, definitions: &mut FxHashMap<Column, Definition>) {
    let (mut addresses, mut loaded) = (FxHashMap::<Column, (Column, u64)>::default(), FxHashMap::default());
    let offset = |index: &Index| match linked.initial.get(&index.column)? {
        Initial::Constant(number) => Some(index.scale.wrapping_mul(number.word().sign_extended(index.bits).value()?)),
        _ => None,
    };
    for step in &code.steps {
        if step.enters_block {
            (addresses, loaded) = Default::default();
        }
        let address = |column| addresses.get(&column).copied().unwrap_or((column, 0));
        match &step.op {
            Op::Gep(gep) => {
                let (base, start) = address(gep.base);
                let sum = gep.indices.iter().try_fold(start, |sum, index| Some(sum.wrapping_add(offset(index)?)));
                addresses.extend(sum.map(|sum| (gep.result, (base, sum))));
            }
            Op::Memory(access) if access.action() == Action::Load && !access.semantics.is_ordered() => {
                let (Pointer::Global(pointer, _), None) = (access.pointer, access.guard) else { continue };
                for piece in &access.pieces {
                    let first = *loaded.entry((address(pointer), piece.offset, piece.bits)).or_insert(piece.column);
                    definitions.extend((first != piece.column).then(|| (piece.column, Definition::Copy(vec![first]))));
                }
            }
            Op::Memory(_) | Op::Bulk(_) | Op::Sync(_) | Op::Call(_) | Op::Opaque(_) => loaded.clear(),
            _ => {}
        }
    }
}

impl Node {
    fn open_bits(&self) -> u32 {
        if let Self::Input(word, _) = self { word.known.count_zeros() } else { 0 }
    }
}

impl Formula {
    fn add(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn width_of(&self, node: usize) -> u32 {
        if let Node::Input(_, width) = self.nodes[node] { width } else { 0 }
    }

    fn input(&mut self, width: u32) -> usize {
        self.add(Node::Input(Word::new(0, !low_bits(width)), width))
    }

    fn constant(&mut self, word: Word) -> usize {
        let known = self.nodes.iter().position(|node| matches!(node, Node::Constant(own) if *own == word));
        known.unwrap_or_else(|| self.add(Node::Constant(word)))
    }

    fn choice(&mut self, one: usize, other: usize) -> usize {
        if one == other {
            return one;
        }
        let bit = self.input(1);
        self.add(Node::Choice([bit, one, other]))
    }

    /// Splitting cannot show that a value equals itself without trying every value, so those cases are folded here.
    fn operation(&mut self, compute: &Compute, arguments: Vec<usize>, width: u32) -> usize {
        use generic::Op::{Fp, Integer, Select};
        let equal = Relations::EQUAL | Relations::UNORDERED;
        match (compute.op, &arguments[..]) {
            (Select, &[_, a, b]) if a == b => return a,
            (Integer(IntegerOp::And | IntegerOp::Or | IntegerOp::Min(_) | IntegerOp::Max(_)), &[a, b]) if a == b => {
                return a;
            }
            (Integer(IntegerOp::Xor | IntegerOp::Wrapping(Arithmetic::Sub)), &[a, b]) if a == b => {
                return self.constant(Word::ZERO);
            }
            (Integer(IntegerOp::Compare(holds, _)), &[a, b]) if a == b => {
                return self.constant(holds.contains(Relations::EQUAL).into());
            }
            (Fp(FpOp::Compare(holds)), &[a, b]) if a == b && holds.contains(equal) == holds.intersects(equal) => {
                return self.constant(holds.contains(equal).into());
            }
            (Integer(IntegerOp::Compare(..)), &[a, b]) if let Some(node) = self.compare_extreme(compute, a, b) => {
                return node;
            }
            // Fast-math flags leave the compiler more results than one evaluation shows.
            _ if compute.format.is_some() && !compute.operation.flags().is_empty() => return self.input(width),
            _ => {}
        }
        let is_same = |node: &Node| matches!(node, Node::Operation(_, op, own, bits, _) if (*op, own, *bits) == (compute.op, &arguments, width));
        let is_function = matches!(compute.op, Integer(IntegerOp::Compare(..)) | Fp(FpOp::Compare(_)))
            && arguments.iter().all(|&it| !matches!(self.nodes[it], Node::Constant(_)));
        let known = self.nodes.iter().position(is_same).filter(|_| is_function);
        known.unwrap_or_else(|| {
            self.add(Node::Operation(Box::new(compute.operation.clone()), compute.op, arguments, width, compute.format))
        })
    }

    /// Compares both arguments of a minimum or a maximum with `bound`, since known bits say little of its result.
    /// `umax(a, b) > c` becomes `a > c || b > c`.
    fn compare_extreme(&mut self, comparison: &Compute, extreme: usize, bound: usize) -> Option<usize> {
        let generic::Op::Integer(IntegerOp::Compare(holds, sign)) = comparison.op else { return None };
        let Node::Operation(_, generic::Op::Integer(op), ref arguments, ..) = self.nodes[extreme] else { return None };
        let is_greater = holds.contains(Relations::GREATER);
        if is_greater == holds.contains(Relations::LESS) || ![IntegerOp::Min(sign), IntegerOp::Max(sign)].contains(&op)
        {
            return None;
        }
        let compared = |argument| {
            Node::Operation(Box::new(comparison.operation.clone()), comparison.op, vec![argument, bound], 1, None)
        };
        let [one, other] = [arguments[0], arguments[1]].map(compared).map(|node| self.add(node));
        let needs_either = is_greater == (op == IntegerOp::Max(sign));
        let decided = self.constant(needs_either.into());
        Some(self.add(Node::Choice(if needs_either { [one, decided, other] } else { [one, other, decided] })))
    }

    fn evaluate(&self, linked: &Linked) -> Vec<Word> {
        let rules = Rules { mode: linked.mode, carries: Default::default() };
        let environment = Environment { threads: 1, active: 1, rules, nondeterminism: Nondeterminism::Undefined };
        let mut values: Vec<Word> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            values.push(match *node {
                Node::Input(word, _) | Node::Constant(word) => word,
                Node::Choice([bit, one, other]) => values[bit].select(values[one], values[other]),
                Node::Operation(ref operation, _, ref arguments, width, format) => {
                    let elements: SmallVec<[_; 4]> = arguments.iter().map(|&it| [Element::from(values[it])]).collect();
                    let (columns, mut result): (SmallVec<[_; 4]>, _) =
                        (elements.iter().map(|it| &it[..]).collect(), [Element::POISON]);
                    // Poison and undefined behaviour may be only possible, so they count as any value.
                    let is_defined = operation.eval(&environment, &columns, &mut result).is_ok();
                    let word = if is_defined { result[0].word() } else { Word::UNDEFINED }.low(width);
                    // A NaN that may be left signalling has no certain bit in its fraction, and would pass for infinity.
                    let is_nan = |format: &Format| {
                        word.bits & format.infinity() == format.infinity() && word.known & format.nan() != format.nan()
                    };
                    format.filter(is_nan).map_or(word, |format| word | Word::defined(format.nan()))
                }
            });
        }
        values
    }
}
