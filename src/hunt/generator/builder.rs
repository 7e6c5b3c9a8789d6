//! Grows a kernel's graph from its outputs towards its inputs.
//!
//! Each kernel draws on only a few types and recipes. Operations that fold together then meet far more often than if
//! all were equally likely everywhere. This is swarm testing, after Groce and others, 2012.

use fastrand::Rng;

use super::graph::{Kernel, Kind, Node, Value};
use super::types::{Scalar, Type};
use crate::target::Wave;

/// How deeply recipes may call each other.
const MAX_DEPTH: u32 = 6;

/// One way to compute a value.
#[derive(Clone, Copy)]
pub(super) struct Recipe {
    /// Which types it can make.
    makes: fn(Type) -> bool,
    /// The innermost scope in which it may stand.
    scope: Scope,
    build: fn(&mut Builder, Type) -> Value,
}

impl Recipe {
    pub const fn new(makes: fn(Type) -> bool, build: fn(&mut Builder, Type) -> Value) -> Self {
        Self { makes, scope: Scope::Callee, build }
    }

    pub const fn within(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    /// All threads are active.
    Top,
    /// In a branch or loop of the kernel.
    Nested,
    /// The kernel's buffers are out of reach.
    Callee,
}

pub(super) struct Builder {
    pub rng: Rng,
    pub wave: Wave,
    pub for_global_isel: bool,
    /// Some operation reads other threads, so the waves must be full.
    pub needs_whole_waves: bool,
    nodes: Vec<Node>,
    /// The values that are in scope.
    available: Vec<Value>,
    all_recipes: Vec<Recipe>,
    favourite_recipes: Vec<Recipe>,
    scalars: Vec<Scalar>,
    /// The share of inputs that are uniform, in percent.
    uniform_inputs: u32,
    /// How many more recipes may be used.
    budget: u32,
    depth: u32,
    scope: Scope,
}

impl Builder {
    pub fn new(mut rng: Rng, recipes: Vec<Recipe>, wave: Wave, for_global_isel: bool) -> Self {
        use Scalar::{BFloat, Double, Float, Half, Integer};
        let (odd, narrow_float) = (Integer(rng.u32(2..64)), if for_global_isel { Half } else { BFloat });
        let integers = [Integer(8), Integer(16), Integer(16), Integer(32), Integer(32), Integer(32), Integer(64), odd];
        let floats = [Half, Half, Float, Float, Float, Double, narrow_float];
        let count = rng.usize(1..=3);
        let scalars = rng.choose_multiple(integers.into_iter().chain(floats), count);
        let share = rng.u32(15..50);
        Self {
            favourite_recipes: recipes.iter().copied().filter(|_| rng.u32(..100) < share).collect(),
            all_recipes: recipes,
            uniform_inputs: [0, 0, 30, 60, 100][rng.usize(..5)],
            rng,
            wave,
            for_global_isel,
            needs_whole_waves: false,
            nodes: Vec::new(),
            available: Vec::new(),
            scalars,
            budget: 0,
            depth: 0,
            scope: Scope::Top,
        }
    }

    pub fn kernel(mut self) -> Kernel {
        // All outputs are live until the end, so many of them make the allocator split and spill.
        let has_pressure = self.chance(4);
        let (outputs, budget) = if has_pressure { (self.rng.u32(12..24), 2) } else { (self.rng.u32(1..=4), 7) };
        let output = |_| {
            let count = self.pick(if has_pressure { &[1, 2, 4] } else { &[1, 1, 1, 1, 1, 2, 2, 2, 3, 4] });
            let ty = Type { scalar: self.scalar(), count };
            self.budget = self.rng.u32(1..=budget);
            self.computed(ty)
        };
        let outputs = (0..outputs).map(output).collect();
        let threads = if self.needs_whole_waves || self.chance(70) { 64 } else { self.rng.u32(2..64) };
        Kernel { nodes: self.nodes, outputs, threads, register_limit: has_pressure.then_some(self.rng.u32(40..64)) }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// One of the types that this kernel favours.
    pub fn scalar(&mut self) -> Scalar {
        self.scalars[self.rng.usize(..self.scalars.len())]
    }

    /// A favoured type for which `is_wanted` holds, or else one of `others`.
    pub fn scalar_where(&mut self, is_wanted: impl Fn(Type) -> bool, others: &[Scalar]) -> Scalar {
        let favourite = self.scalar();
        let others = Vec::from_iter(others.iter().copied().filter(|&other| is_wanted(Type::of(other))));
        if is_wanted(Type::of(favourite)) { favourite } else { self.pick(&others) }
    }

    /// Any value of `ty` but a constant.
    pub fn value(&mut self, ty: Type) -> Value {
        let earlier = self.available.iter().rev().copied().filter(|&value| self.nodes[value].ty == ty).take(6);
        let earlier = Vec::from_iter(earlier);
        let is_leaf = self.budget == 0 || self.depth == MAX_DEPTH || self.chance(20);
        if !earlier.is_empty() && self.chance(if is_leaf { 45 } else { 15 }) {
            self.pick(&earlier)
        } else if is_leaf {
            self.input(ty)
        } else {
            self.computed(ty)
        }
    }

    /// A value or a constant.
    pub fn operand(&mut self, ty: Type) -> Value {
        if self.chance(30) { self.any_constant(ty) } else { self.value(ty) }
    }

    /// A value that a recipe computes, whatever is left of the budget.
    pub fn computed(&mut self, ty: Type) -> Value {
        let fits = |recipe: &&Recipe| (recipe.makes)(ty) && self.scope <= recipe.scope;
        let mut choices = Vec::from_iter(self.favourite_recipes.iter().filter(fits).copied());
        if choices.len() < 2 {
            choices.extend(self.all_recipes.iter().filter(fits));
        }
        let (recipe, depth) = (self.pick(&choices), self.depth);
        (self.budget, self.depth) = (self.budget.saturating_sub(1), MAX_DEPTH.min(depth + 1));
        let value = (recipe.build)(self, ty);
        self.depth = depth;
        value
    }

    pub fn input(&mut self, ty: Type) -> Value {
        let is_uniform = self.chance(self.uniform_inputs);
        self.add(ty, Kind::Input { is_uniform }, &[])
    }

    pub fn constant(&mut self, ty: Type, text: String) -> Value {
        self.nodes.push(Node { ty, kind: Kind::Constant(text), operands: Vec::new(), is_nested: false });
        self.nodes.len() - 1
    }

    pub fn integer(&mut self, ty: Type, value: u64) -> Value {
        self.constant(ty, ty.integer(value))
    }

    pub fn any_constant(&mut self, ty: Type) -> Value {
        let text = ty.random_constant(&mut self.rng);
        self.constant(ty, text)
    }

    pub fn add(&mut self, ty: Type, kind: Kind, operands: &[Value]) -> Value {
        let is_nested = self.scope != Scope::Top && !matches!(kind, Kind::Input { .. });
        self.available.push(self.nodes.len());
        self.nodes.push(Node { ty, kind, operands: operands.to_vec(), is_nested });
        self.nodes.len() - 1
    }

    /// Runs `build` in `scope`. What it computes is not available afterwards.
    pub fn nested<T>(&mut self, scope: Scope, build: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, available) = (self.scope, self.available.len());
        self.scope = outer.max(scope);
        let result = build(self);
        self.scope = outer;
        self.available.truncate(available);
        result
    }

    pub fn operation(&mut self, family: &'static str, ty: Type, text: impl Into<String>, operands: &[Value]) -> Value {
        self.add(ty, Kind::Operation { family, text: text.into() }, operands)
    }

    pub fn binary(&mut self, family: &'static str, opcode: &str, left: Value, right: Value) -> Value {
        self.operation(family, self.nodes[left].ty, format!("$r = {opcode} $T $0, $1"), &[left, right])
    }

    /// Calls `llvm.NAME`, whose operands all have the type of its result.
    pub fn intrinsic(&mut self, family: &'static str, name: &str, operands: &[Value]) -> Value {
        let arguments = Vec::from_iter((0..operands.len()).map(|index| format!("$T ${index}"))).join(", ");
        self.operation(
            family,
            self.nodes[operands[0]].ty,
            format!("$r = call $T @llvm.{name}.$t({arguments})"),
            operands,
        )
    }

    pub fn cast(&mut self, family: &'static str, opcode: &str, value: Value, to: Type) -> Value {
        self.operation(family, to, format!("$r = {opcode} $S $0 to $T"), &[value])
    }

    /// `predicate` is such as `icmp ult`.
    pub fn compare(&mut self, predicate: &str, left: Value, right: Value) -> Value {
        let ty = self.nodes[left].ty.with_bits(1);
        self.operation("compare", ty, format!("$r = {predicate} $S $0, $1"), &[left, right])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        let text = "$r = select $S $0, $T $1, $T $2";
        self.operation("select", self.nodes[if_true].ty, text, &[condition, if_true, if_false])
    }
}
