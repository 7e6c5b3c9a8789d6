//! Branches and loops, in the shapes that the structurizer and instruction selection give them.

use super::values::{Bank, Kind, Value, Wanted, Width};
use super::{Block, Generator};

pub(super) const CHANGES_EXEC: &str = "implicit-def dead $exec, {dead}";

/// A PHI that is still gathering its inputs.
struct Join {
    width: Width,
    /// Whether only uniform inputs are chosen, and threads cannot arrive by different edges.
    is_uniform: bool,
    inputs: Vec<String>,
}

impl Join {
    fn has_vreg_1(&self) -> bool {
        self.width == Width::Mask && !self.is_uniform
    }
}

impl Generator<'_> {
    pub(super) fn current(&mut self) -> &mut Block {
        let here = self.here();
        &mut self.blocks[here]
    }

    pub(super) fn here(&self) -> usize {
        *self.layout.last().expect("the entry block")
    }

    pub(super) fn new_blocks<const N: usize>(&mut self) -> [usize; N] {
        [(); N].map(|()| {
            self.blocks.push(Block::default());
            self.blocks.len() - 1
        })
    }

    /// Ends the current block by going to `target`, and starts `next`.
    pub(super) fn jump(&mut self, target: usize, next: usize) {
        self.current().successors.push(target);
        if target != next || !self.choices.one_in(2) {
            self.emit(&format!("S_BRANCH %bb.{target}"));
        }
        self.layout.push(next);
    }

    /// Some statements, whose values leave only through `joins`.
    fn region(&mut self, joins: &mut [Join]) {
        let outer = self.values.len();
        self.depth += 1;
        for _ in 0..self.choices.below(6) {
            self.statement();
        }
        self.feed(joins);
        self.observe_unused(outer);
        self.values.truncate(outer);
        self.depth -= 1;
    }

    fn new_joins(&mut self, can_be_uniform: bool) -> Vec<Join> {
        let count = self.choices.below(4);
        let join = |_| Join {
            width: self.choices.pick(&[Width::Dword, Width::Half, Width::Half, Width::Double, Width::Mask]),
            is_uniform: can_be_uniform && self.choices.one_in(2),
            inputs: Vec::new(),
        };
        (0..count).map(join).collect()
    }

    /// Gives each join its input from the current block.
    fn feed(&mut self, joins: &mut [Join]) {
        for join in joins {
            let value = self.choose(Wanted { uniform: join.is_uniform, ..Wanted::any(join.width) });
            let name =
                if join.has_vreg_1() { self.temporary("vreg_1", &format!("COPY {}", value.name)) } else { value.name };
            join.inputs.push(format!("{name}, %bb.{}", self.here()));
        }
    }

    /// Names the result of `join` in the current block, and makes it available.
    fn open(&mut self, join: &Join) -> String {
        let is_scalar = join.width == Width::Mask || self.choices.one_in(2);
        let kind = if is_scalar { Kind::scalar(join.width) } else { Kind::vector(join.width) };
        let value = self.new_value(kind, join.is_uniform);
        let mut definition = format!("{}:{}", value.name, self.setting.class(kind));
        if join.has_vreg_1() {
            let phi = self.new_name();
            self.emit(&format!("{definition} = COPY {phi}"));
            definition = format!("{phi}:vreg_1");
        }
        self.values.push(value);
        definition
    }

    fn close(&mut self, block: usize, definition: &str, join: &Join) {
        self.blocks[block].phis.push(format!("{definition} = PHI {}", join.inputs.join(", ")));
    }

    fn merge(&mut self, joins: &[Join]) {
        for join in joins {
            let definition = self.open(join);
            self.close(self.here(), &definition, join);
        }
    }

    /// Starts a terminator that goes to `taken` on a uniform condition.
    fn branch_uniformly(&mut self, taken: usize) {
        let pattern = if self.choices.one_in(3) {
            "%#m:{masks} = S_AND_{B} {exec}, {mask}, {dead}
             {vcc} = COPY %#m
             S_CBRANCH_[VCCNZ|VCCZ] TAKEN, implicit $vcc"
        } else {
            "S_CMP_[LT_U32|GT_I32|LG_U32] {s32}, {s32}, {scc}
             S_CBRANCH_[SCC0|SCC1] TAKEN, implicit $scc"
        };
        self.emit_uniform(&pattern.replace("TAKEN", &format!("%bb.{taken}")));
        self.current().successors.push(taken);
    }

    pub(super) fn uniform_if(&mut self) {
        let mut joins = self.new_joins(true);
        let [then, end] = self.new_blocks();
        let otherwise = self.choices.one_in(2).then(|| self.new_blocks::<1>()[0]);
        if otherwise.is_none() {
            self.feed(&mut joins);
        }
        self.branch_uniformly(otherwise.unwrap_or(end));
        self.jump(then, then);
        self.region(&mut joins);
        if let Some(otherwise) = otherwise {
            self.jump(end, otherwise);
            self.region(&mut joins);
        }
        self.jump(end, end);
        self.merge(&joins);
    }

    /// Ends the block with `SI_IF` or `SI_ELSE`, which is `start`. Gives the mask that it saves.
    pub(super) fn narrow_exec(&mut self, start: &str, inside: usize, after: usize) -> String {
        let saved = self.temporary("{masks}", &format!("{start}, %bb.{after}, {CHANGES_EXEC}"));
        self.current().successors.push(after);
        self.emit(&format!("S_BRANCH %bb.{inside}"));
        self.current().successors.push(inside);
        self.layout.push(inside);
        saved
    }

    pub(super) fn divergent_if(&mut self) {
        let mut joins = self.new_joins(false);
        let has_else = self.choices.one_in(2);
        let [then, mut end] = self.new_blocks();
        if has_else {
            self.feed_undefined(&mut joins);
        } else {
            self.feed(&mut joins);
        }
        let mut saved = self.narrow_exec("SI_IF {mask}", then, end);
        self.region(&mut joins);
        self.jump(end, end);
        if has_else {
            self.carry_through_flow(&mut joins);
            let otherwise;
            [otherwise, end] = self.new_blocks();
            saved = self.narrow_exec(&format!("SI_ELSE {saved}"), otherwise, end);
            self.region(&mut joins);
            self.jump(end, end);
        }
        self.emit(&format!("SI_END_CF {saved}, {CHANGES_EXEC}"));
        self.merge(&joins);
    }

    fn carrier_class(&self, join: &Join) -> &'static str {
        if join.has_vreg_1() { "vreg_1" } else { self.setting.class(Kind::vector(join.width)) }
    }

    /// The threads that skip the first arm have no value until the second.
    fn feed_undefined(&mut self, joins: &mut [Join]) {
        for join in joins {
            let name = self.temporary(self.carrier_class(join), "IMPLICIT_DEF");
            join.inputs.push(format!("{name}, %bb.{}", self.here()));
        }
    }

    /// The block between two arms holds the first arm's results for the join after the second.
    fn carry_through_flow(&mut self, joins: &mut [Join]) {
        for join in joins {
            let name = self.new_name();
            self.close(self.here(), &format!("{name}:{}", self.carrier_class(join)), join);
            join.inputs = vec![format!("{name}, %bb.{}", self.here())];
        }
    }

    /// Starts a loop and fills it. Gives its header and its count of finished rounds.
    fn loop_body(&mut self) -> (usize, String) {
        let mut carried = self.new_joins(true);
        self.feed(&mut carried);
        let (zero, before) = (self.temporary("sreg_32", "S_MOV_B32 0"), self.here());
        let [header] = self.new_blocks();
        self.jump(header, header);

        let definitions = Vec::from_iter(carried.iter().map(|join| self.open(join)));
        let counter = self.new_value(Kind::scalar(Width::Dword), true);
        self.values.push(Value { is_used: true, ..counter.clone() });
        self.depth += 1;
        for _ in 0..self.choices.below(6) {
            self.statement();
        }
        self.depth -= 1;
        self.feed(&mut carried);
        carried.iter().zip(&definitions).for_each(|(join, definition)| self.close(header, definition, join));

        let next = self.temporary("sreg_32", &format!("S_ADD_I32 {}, 1, {{dead}}", counter.name));
        let phi = format!("{}:sreg_32 = PHI {zero}, %bb.{before}, {next}, %bb.{}", counter.name, self.here());
        self.blocks[header].phis.push(phi);
        (header, next)
    }

    /// From zero to three, taken from a value.
    fn round_limit(&mut self, uniform: bool) -> String {
        let value = self.choose(Wanted { bank: Some(Bank::Scalar), width: Width::Dword, uniform });
        self.temporary("sreg_32", &format!("S_AND_B32 {}, 3, {{dead}}", value.name))
    }

    pub(super) fn uniform_loop(&mut self) {
        let limit = self.round_limit(true);
        let (header, rounds) = self.loop_body();
        self.emit(&format!("S_CMP_LT_U32 {rounds}, {limit}, {{scc}} \n S_CBRANCH_SCC1 %bb.{header}, implicit $scc"));
        self.current().successors.push(header);
        let [exit] = self.new_blocks();
        self.jump(exit, exit);
    }

    /// Selection sometimes shares this zero with a divergent value that it folded, and so takes it from a VGPR.
    fn empty_mask(&mut self) -> String {
        if self.choices.below(4) < 3 {
            return self.temporary("{masks}", "S_MOV_{B} 0");
        }
        let (class, zero) = self.setting.by_wave(("vgpr_32", "V_MOV_B32_e32 0"), ("vreg_64", "V_MOV_B64_PSEUDO 0"));
        let zero = self.temporary(class, zero);
        self.temporary("{masks}", &format!("COPY {zero}"))
    }

    /// Threads leave in different rounds, so even a uniform value is divergent after the loop.
    pub(super) fn divergent_loop(&mut self) {
        let limit = self.round_limit(false);
        let (nobody, before, outer) = (self.empty_mask(), self.here(), self.values.len());
        let (header, rounds) = self.loop_body();
        let mut leaving = self.new_joins(false);
        self.feed(&mut leaving);
        // Data may also be read after the loop with no PHI. A mask then has only the last round's threads.
        let mut inner = self.values.split_off(outer);
        inner.retain(|value| value.kind.width != Width::Mask);
        self.values.extend(inner.into_iter().map(|value| Value { is_uniform: false, ..value }));

        let (earlier, latch) = (self.new_name(), self.here());
        let done = self.temporary("{masks}", &format!("V_CMP_GE_U32_e64 {rounds}, {limit}"));
        let left = self.temporary("{masks}", &format!("SI_IF_BREAK {done}, {earlier}, {{dead}}"));
        let masks = self.setting.class(Kind::scalar(Width::Mask));
        self.blocks[header].phis.push(format!("{earlier}:{masks} = PHI {nobody}, %bb.{before}, {left}, %bb.{latch}"));

        let [exit] = self.new_blocks();
        self.emit(&format!("SI_LOOP {left}, %bb.{header}, {CHANGES_EXEC} \n S_BRANCH %bb.{exit}"));
        self.current().successors.extend([header, exit]);
        self.layout.push(exit);
        let all = self.new_name();
        self.current().phis.push(format!("{all}:{masks} = PHI {left}, %bb.{latch}"));
        self.emit(&format!("SI_END_CF {all}, {CHANGES_EXEC}"));
        self.merge(&leaving);
    }
}
