//! Random functions that are all copies, tuples, ties and PHIs, with no optimiser to tidy them first.

use std::fmt::Write;
use std::ops::Range;

use super::{Budget, WAVE64, compile, parse, try_compile};
use crate::ir::Function;
use crate::target::{File, PhysReg};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Half,
    Word,
    Pair,
    Scalar,
}

impl Class {
    fn name(self) -> &'static str {
        ["vgpr_16", "vgpr_32", "vreg_64", "sreg_32"][self as usize]
    }
}

struct Generator {
    random: fastrand::Rng,
    is_wave64: bool,
    text: String,
    /// The values that the next instruction may read.
    visible: Vec<(Class, u32)>,
    names: u32,
    block: u32,
}

impl Generator {
    fn function(seed: u64, is_wave64: bool) -> String {
        let text = "bb.0:\nliveins: $vgpr0, $vgpr1, $sgpr0\n".into();
        let random = fastrand::Rng::with_seed(seed);
        let mut this = Self { random, is_wave64, text, visible: Vec::new(), names: 0, block: 0 };
        this.define(Class::Word, "COPY $vgpr0");
        this.define(Class::Word, "COPY $vgpr1");
        this.define(Class::Scalar, "COPY $sgpr0");
        this.define(Class::Pair, "REG_SEQUENCE %2, %subreg.sub0, %1, %subreg.sub1");
        this.statements(14, 0);
        for _ in 0..12 {
            let (last, other) = (this.names, this.pick(Class::Word));
            let last = if this.visible.contains(&(Class::Word, last)) { last } else { 1 };
            this.define(Class::Word, &format!("V_XAD_U32_e64 %{last}, {other}, %{last}, implicit $exec"));
        }
        this.text + &format!("$vgpr0 = COPY %{}\nSI_RETURN implicit $vgpr0", this.names)
    }

    fn name(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    fn define(&mut self, class: Class, operation: &str) {
        let name = self.name();
        writeln!(self.text, "%{name}:{} = {operation}", class.name()).unwrap();
        self.visible.push((class, name));
    }

    fn mask(&mut self, operation: &str) -> u32 {
        let name = self.name();
        writeln!(self.text, "%{name}:{} = {operation}", self.mask_class()).unwrap();
        name
    }

    fn mask_class(&self) -> &'static str {
        if self.is_wave64 { "sreg_64_xexec" } else { "sreg_32_xm0_xexec" }
    }

    /// A value of `class`, or such a part of a wider one.
    fn pick(&mut self, class: Class) -> String {
        let parts = |held: Class| match (class, held) {
            _ if class == held => &[""][..],
            (Class::Half, Class::Word) => &[".lo16", ".hi16"],
            (Class::Half, Class::Pair) => &[".sub1_hi16"],
            (Class::Word, Class::Pair) => &[".sub0", ".sub1"],
            _ => &[],
        };
        let choices = self.visible.iter().flat_map(|&(held, name)| parts(held).iter().map(move |part| (name, part)));
        let (name, part) = self.random.choice(Vec::from_iter(choices)).unwrap();
        format!("%{name}{part}")
    }

    fn vector_classes(&mut self) -> Vec<Class> {
        let classes = [Class::Word, Class::Pair, if self.is_wave64 { Class::Word } else { Class::Half }];
        (0..self.random.usize(1..5)).map(|_| classes[self.random.usize(..3)]).collect()
    }

    fn statements(&mut self, count: u32, depth: u32) {
        for _ in 0..count {
            match self.random.u32(..if depth < 3 { 12 } else { 9 }) {
                9 | 10 => self.branch(depth + 1),
                11 => self.repeat(depth + 1),
                _ => self.operation(),
            }
        }
    }

    fn operation(&mut self) {
        use Class::*;
        let [a, b, pair, s, t] = [Word, Word, Pair, Scalar, Scalar].map(|class| self.pick(class));
        let [low, high] = [Half, Half].map(|class| self.pick(class));
        let (class, operation) = match self.random.u32(..if self.is_wave64 { 10 } else { 14 }) {
            0 | 1 => (Word, format!("V_XAD_U32_e64 {a}, {s}, {b}, implicit $exec")),
            2 => (Word, format!("V_MOV_B32_e32 {}, implicit $exec", self.random.i32(..))),
            3 => (Word, format!("COPY {}", if self.random.bool() { a } else { s })),
            4 => (Pair, format!("REG_SEQUENCE {a}, %subreg.sub0, {b}, %subreg.sub1")),
            5 => (Pair, format!("INSERT_SUBREG {pair}, {a}, %subreg.sub{}", self.random.u32(..2))),
            6 => (Pair, format!("V_LSHLREV_B64_e64 3, {pair}, implicit $exec")),
            7 => (Word, format!("V_MOV_B32_dpp {a}, {b}, 228, 15, 5, 0, implicit $exec")),
            8 | 9 => (Scalar, format!("S_LSHL1_ADD_U32 {s}, {t}, implicit-def dead $scc")),
            10 | 11 => (Half, format!("V_SUB_NC_U16_t16_e64 0, {low}, 0, {high}, 0, 0, implicit $exec")),
            12 => (Word, format!("REG_SEQUENCE {low}, %subreg.lo16, {high}, %subreg.hi16")),
            _ => (Pair, format!("INSERT_SUBREG {pair}, {low}, %subreg.sub1_lo16")),
        };
        self.define(class, &operation);
    }

    fn enter(&mut self, block: u32) {
        writeln!(self.text, "bb.{block}:").unwrap();
        self.block = block;
    }

    /// Returns its last block, and a value of each class.
    fn arm(&mut self, classes: &[Class], depth: u32) -> (u32, Vec<String>) {
        let (block, outside, count) = (self.name(), self.visible.len(), self.random.u32(..4));
        self.enter(block);
        self.statements(count, depth);
        let results = classes.iter().map(|&class| self.pick(class)).collect();
        self.visible.truncate(outside);
        (self.block, results)
    }

    fn branch(&mut self, depth: u32) {
        let (classes, tested, flow, fork) = (self.vector_classes(), self.pick(Class::Word), self.name(), self.block);
        // With the same test twice over, an inner arm could never run.
        let condition = self.mask(&format!("V_CMP_GT_I32_e64 {tested}, {}, implicit $exec", flow % 64));
        let mut saved = self.mask(&format!("SI_IF %{condition}, %bb.{flow}, EXEC!"));
        let mut skipped = (fork, classes.iter().map(|&class| self.pick(class)).collect());
        let mut taken = self.arm(&classes, depth);
        self.enter(flow);
        if self.random.bool() {
            let outside = self.visible.len();
            self.phis(&classes, &skipped, &taken);
            skipped = (flow, self.visible.drain(outside..).map(|(_, name)| format!("%{name}")).collect());
            if self.random.u32(..4) == 0 {
                self.operation();
            }
            let join = self.name();
            saved = self.mask(&format!("SI_ELSE %{saved}, %bb.{join}, EXEC!"));
            taken = self.arm(&classes, depth);
            self.enter(join);
        }
        self.phis(&classes, &skipped, &taken);
        writeln!(self.text, "SI_END_CF %{saved}, EXEC!").unwrap();
    }

    fn phis(&mut self, classes: &[Class], (a, from_a): &(u32, Vec<String>), (b, from_b): &(u32, Vec<String>)) {
        for ((&class, x), y) in classes.iter().zip(from_a).zip(from_b) {
            self.define(class, &format!("PHI {x}, %bb.{a}, {y}, %bb.{b}"));
        }
    }

    /// A loop that each thread runs up to three times. Its PHIs often feed one another.
    fn repeat(&mut self, depth: u32) {
        let (mut classes, before, [header, exit]) = (self.vector_classes(), self.block, [(); 2].map(|()| self.name()));
        classes.push(Class::Word);
        let (starts, nobody) = (Vec::from_iter(classes.iter().map(|&class| self.pick(class))), self.mask_of_nobody());
        self.enter(header);
        let (phis_at, outside) = (self.text.len(), self.visible.len());
        let (left, carried) = (self.name(), Vec::from_iter(classes.iter().map(|&class| (class, self.name()))));
        self.visible.extend(&carried);
        self.statements(3, depth);
        let mut ends: Vec<_> = classes[1..].iter().enumerate().map(|(at, _)| self.pick(classes[at])).collect();
        self.define(Class::Word, &format!("V_LSHRREV_B32_e32 11, %{}, implicit $exec", carried[ends.len()].1));
        ends.push(format!("%{}", self.names));
        let is_done = self.mask(&format!("V_CMP_EQ_U32_e64 %{}, 0, implicit $exec", self.names));
        let leaving = self.mask(&format!("SI_IF_BREAK %{is_done}, %{left}, implicit-def dead $scc"));
        writeln!(self.text, "SI_LOOP %{leaving}, %bb.{header}, EXEC!").unwrap();

        let phi = |name, class, start: &str, end: &str| {
            format!("%{name}:{class} = PHI {start}, %bb.{before}, {end}, %bb.{}\n", self.block)
        };
        let mut phis = phi(left, self.mask_class(), &format!("%{nobody}"), &format!("%{leaving}"));
        phis.extend(
            carried.iter().zip(starts.iter().zip(&ends)).map(|(&(class, name), (a, b))| phi(name, class.name(), a, b)),
        );
        self.text.insert_str(phis_at, &phis);
        let inside = self.visible.split_off(outside);
        self.visible.extend(inside.into_iter().filter(|&(class, _)| class != Class::Scalar));
        self.enter(exit);
        writeln!(self.text, "SI_END_CF %{leaving}, EXEC!").unwrap();
    }

    fn mask_of_nobody(&mut self) -> u32 {
        self.mask(if self.is_wave64 { "S_MOV_B64 0" } else { "S_MOV_B32 0" })
    }
}

const BUDGETS: [(u32, u32); 3] = [(256, 106), (9, 10), (5, 4)];

fn cases(seeds: Range<u64>) -> impl Iterator<Item = (Function, Budget)> {
    seeds.flat_map(|seed| {
        let is_wave64 = seed % 3 == 0;
        let input = parse(if is_wave64 { WAVE64 } else { "" }, &Generator::function(seed, is_wave64));
        BUDGETS.map(|(max_vgprs, max_sgprs)| (input.clone(), Budget { max_vgprs, max_sgprs }))
    })
}

#[test]
fn random_functions_pass_the_checker_within_their_budgets() {
    let mut spilled_both = 0;
    for (input, budget) in cases(0..24) {
        let (func, allocation) = try_compile(&input, budget).unwrap();
        let named = func.all_insts().flat_map(|inst| inst.regs()).filter_map(|(_, operand)| operand.physical_reg());
        for (file, number) in named.flat_map(PhysReg::dwords).filter_map(PhysReg::place) {
            assert!(number < if file == File::VGPR { budget.max_vgprs } else { budget.max_sgprs }, "{budget:?}");
        }
        spilled_both += u32::from(allocation.vgpr_spills > 0 && allocation.sgpr_spills > 0);
    }
    assert!(spilled_both > 10);
}

#[test]
fn random_functions_keep_their_meaning() {
    cases(0..2).for_each(|(input, budget)| _ = compile(&input, budget));
}
