//! The table and the JSON of `lanes`: which lanes of each register are defined, used and divergent.
//!
//! The analysis ignores the input's `dead` and `undef` flags, since they may be the fault that the user is looking for.

use std::fmt::Write;

use serde::Serialize;
use serde_json::json;

use crate::analysis::{DefUse, FlagPolicy, LanePaths, Lanes, Strides, Uniformity, WorkItems};
use crate::ir::{Block, Function, IdSet, IdVec, InferredStage, InstRef, Reg, Stage, VReg};
use crate::source::{Diagnostic, Kind};
use crate::target::{Capability, LaneMask, op};
use crate::verify::{self, Finding};

pub(crate) struct LaneReport<'f> {
    pub(super) func: &'f Function,
    pub(super) def_use: DefUse,
    pub(super) lanes: Lanes,
    pub(super) stage: InferredStage,
    pub(super) findings: Vec<Finding>,
    /// Known for SSA on GFX11, where the control flow still shows where threads diverge.
    strides: Option<Strides>,
}

/// Whether a lane is defined, and whether it is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Liveness {
    Live,
    Dead,
    Undefined,
    Empty,
}

impl Liveness {
    pub const ALL: [Self; 4] = [Self::Live, Self::Dead, Self::Undefined, Self::Empty];

    pub fn name(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Dead => "dead",
            Self::Undefined => "undefined",
            Self::Empty => "empty",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Live => "defined and used",
            Self::Dead => "defined, never used",
            Self::Undefined => "used, never defined",
            Self::Empty => "neither defined nor used",
        }
    }

    fn symbol(self) -> char {
        match self {
            Self::Live => '█',
            Self::Dead => '░',
            Self::Undefined => '?',
            Self::Empty => '·',
        }
    }
}

impl<'f> LaneReport<'f> {
    pub fn new(func: &'f Function) -> Result<Self, Diagnostic> {
        verify::require_selected(func)?;
        let def_use = DefUse::new(func);
        let (stage, findings) = verify::check_at(func, None);
        let is_analysable = stage.assumed.is_ssa() && verify::require(func, Capability::Check).is_ok();
        let strides = is_analysable.then(|| Strides::new(func, &def_use, &WorkItems::of(func)));
        Ok(Self { func, lanes: Lanes::new(func, FlagPolicy::Ignore), def_use, stage, findings, strides })
    }

    /// Says why part of the report is missing, if it is.
    pub fn limitation(&self) -> Option<Diagnostic> {
        if self.stage.assumed >= Stage::Allocated && self.func.all_insts().any(|inst| inst.result().is_some()) {
            let message = format!("`{}` has no virtual registers, whose lanes this command follows", self.func.name);
            let help = "give it the MIR from before allocation, as from `llc -stop-before=greedy`";
            return Some(self.func.diagnostic(Kind::Unsupported, message).with_help(help));
        }
        verify::require(self.func, Capability::Check).err()
    }

    /// The register's defined lanes, its used ones, and where that is known its divergent ones.
    pub fn masks(&self, vreg: VReg) -> (LaneMask, LaneMask, Option<LaneMask>) {
        let all = self.func.class(vreg).lane_mask();
        let divergent = self.uniformity().map(|uniformity| uniformity.divergent_lanes(vreg));
        (self.lanes.defined[vreg] & all, self.lanes.used[vreg] & all, divergent)
    }

    pub(super) fn paths(&self) -> LanePaths<'_> {
        LanePaths::new(self.func, &self.def_use, &self.lanes)
    }

    pub(super) fn liveness(&self, vreg: VReg, lane: u32) -> Liveness {
        let has = |lanes: LaneMask| lanes.overlaps(LaneMask::lane(lane));
        match (has(self.lanes.defined[vreg]), has(self.lanes.used[vreg])) {
            (true, true) => Liveness::Live,
            (true, false) => Liveness::Dead,
            (false, true) => Liveness::Undefined,
            (false, false) => Liveness::Empty,
        }
    }

    pub(super) fn lane_liveness(&self, vreg: VReg) -> impl Iterator<Item = Liveness> {
        (0..self.func.class(vreg).lanes()).map(move |lane| self.liveness(vreg, lane))
    }

    fn lanes_with(&self, vreg: VReg, liveness: Liveness) -> LaneMask {
        let lanes = self.lane_liveness(vreg).zip(0..).filter(|&(own, _)| own == liveness);
        lanes.fold(LaneMask::NONE, |mask, (_, lane)| mask | LaneMask::lane(lane))
    }

    pub(super) fn uniformity(&self) -> Option<&Uniformity> {
        self.strides.as_ref().map(|strides| &strides.uniformity)
    }

    /// What a value that is not uniform grows by from each thread to the next.
    fn stride(&self, vreg: VReg) -> Option<i64> {
        self.strides.as_ref()?.stride(self.func, vreg).filter(|&stride| stride != 0)
    }

    /// How the register's value varies among threads.
    pub(super) fn uniformity_name(&self, vreg: VReg) -> &'static str {
        let Some(uniformity) = self.uniformity() else { return "unknown" };
        let divergent = uniformity.divergent_lanes(vreg);
        if uniformity.masks.is_only_mask(vreg) && uniformity.is_mixed_mask(vreg) {
            "mask"
        } else if divergent.is_empty() {
            "uniform"
        } else if self.stride(vreg).is_some() {
            "strided"
        } else if divergent.contains(self.lanes.defined[vreg]) {
            "divergent"
        } else {
            "mixed"
        }
    }

    /// Each register that the function defines or reads, with the first instruction to define it,
    /// or else to read it, and that instruction's block.
    fn rows(&self) -> Vec<(Block, InstRef<'f>, VReg)> {
        let mut seen = IdSet::with_capacity(self.func.vregs.len());
        let mut rows = Vec::new();
        for &block in &self.func.layout {
            for inst in self.func.block_insts(block) {
                for vreg in inst.regs().filter_map(|(_, operand)| operand.virtual_reg()) {
                    let first = self.def_use.defs[vreg].first().or(self.def_use.uses[vreg].first());
                    if first.is_some_and(|site| site.inst == inst.id) && seen.insert(vreg) {
                        rows.push((block, inst, vreg));
                    }
                }
            }
        }
        rows
    }

    fn defining_opcode(&self, inst: InstRef<'f>, vreg: VReg) -> Option<&'f str> {
        (!self.def_use.defs[vreg].is_empty()).then(|| inst.opcode_name())
    }

    /// The codes of the findings about each register.
    fn codes(&self) -> IdVec<VReg, Vec<&'static str>> {
        let mut codes = IdVec::filled(self.func.vregs.len(), Vec::new());
        for finding in &self.findings {
            if let Some(Reg::Virtual(vreg)) = finding.reg
                && !codes[vreg].contains(&finding.rule.code())
            {
                codes[vreg].push(finding.rule.code());
            }
        }
        codes
    }

    pub fn to_table(&self) -> String {
        let (func, codes) = (self.func, self.codes());
        let heading = ["register", "class", "threads", "defined by", "lanes", ""].map(str::to_owned);
        let mut lines = vec![(None, heading)];
        for (block, inst, vreg) in self.rows() {
            let cells = [
                func.show(vreg).to_string(),
                func.class(vreg).to_string(),
                self.uniformity_name(vreg).to_owned(),
                self.defining_opcode(inst, vreg).unwrap_or("nothing").to_owned(),
                self.strip(vreg),
                self.remarks(inst, vreg, &codes[vreg]),
            ];
            lines.push((Some(block), cells));
        }
        // One huge tuple or name should not push every other row apart.
        let widest = |column: usize| lines.iter().map(|(_, cells)| cells[column].chars().count()).max().unwrap_or(0);
        let widths = [(0, 24), (1, 24), (2, 24), (3, 36), (4, 11)].map(|(column, limit)| widest(column).min(limit));

        let mut text = format!("{} ({})\n\n", func.name, self.stage);
        let mut last_block = None;
        for (block, cells) in &lines {
            if let Some(block) = block.filter(|_| *block != last_block && func.layout.len() > 1) {
                _ = writeln!(text, "bb.{}", func.blocks[block].number);
            }
            last_block = *block;
            for (cell, width) in cells.iter().zip(widths.into_iter().chain([0])) {
                _ = write!(text, "  {cell:width$}");
            }
            text.truncate(text.trim_end_matches(' ').len());
            text.push('\n');
        }
        text + "\n"
    }

    /// One mark for each lane, lowest first, with a gap after each dword.
    fn strip(&self, vreg: VReg) -> String {
        let marks = self.lane_liveness(vreg).zip(0..).flat_map(|(liveness, lane)| {
            (lane > 0 && lane % 2 == 0).then_some(' ').into_iter().chain([liveness.symbol()])
        });
        marks.collect()
    }

    fn remarks(&self, inst: InstRef, vreg: VReg, codes: &[&str]) -> String {
        let remark = |liveness: Liveness| match self.lanes_with(vreg, liveness) {
            LaneMask::NONE => None,
            lanes if lanes == self.func.class(vreg).lane_mask() => Some(liveness.name().to_owned()),
            lanes => Some(format!("{} {}", verify::lane_names(self.func, Reg::Virtual(vreg), lanes), liveness.name())),
        };
        let is_notable = |_: &Liveness| inst.opcode() != op::IMPLICIT_DEF;
        let lane_liveness = [Liveness::Dead, Liveness::Undefined].into_iter().filter(is_notable).filter_map(remark);
        Vec::from_iter(lane_liveness.chain(codes.iter().map(|code| format!("[{code}]")))).join(", ")
    }

    pub fn legend() -> String {
        let entries = Liveness::ALL.map(|liveness| format!("{} {}", liveness.symbol(), liveness.name()));
        format!("Each mark is 16 bits, lowest first: {}\n", entries.join("  "))
    }

    /// One line for each register, so that the output can be searched as text too.
    pub fn to_json(&self) -> String {
        let (func, codes) = (self.func, self.codes());
        let positions = |lanes: LaneMask| Vec::from_iter(lanes.iter());
        let (name, stage, possible) =
            (json!(*func.name), json!(self.stage.assumed.name()), json!(self.stage.possible_names()));
        let mut text = format!("{{\"name\":{name},\"stage\":{stage},\"possible_stages\":{possible},\"registers\":[");
        for (position, (block, inst, vreg)) in self.rows().into_iter().enumerate() {
            let (defined, used, divergent) = self.masks(vreg);
            let row = Row {
                register: func.show(vreg).to_string(),
                class: func.class(vreg).name(),
                uniformity: self.uniformity_name(vreg),
                stride: self.stride(vreg),
                block: func.blocks[block].number,
                line: func.source().line_and_column(inst.span()).0,
                defined_by: self.defining_opcode(inst, vreg),
                lanes: func.class(vreg).lanes(),
                defined: positions(defined),
                used: positions(used),
                dead: positions(self.lanes_with(vreg, Liveness::Dead)),
                divergent: divergent.map(positions),
                findings: &codes[vreg],
            };
            text += if position == 0 { "\n" } else { ",\n" };
            text += &serde_json::to_string(&row).expect("a row has no maps");
        }
        text + "]}"
    }
}

/// A register in JSON.
#[derive(Serialize)]
struct Row<'a> {
    register: String,
    class: &'a str,
    uniformity: &'a str,
    stride: Option<i64>,
    block: u64,
    line: usize,
    defined_by: Option<&'a str>,
    lanes: u32,
    defined: Vec<u32>,
    used: Vec<u32>,
    dead: Vec<u32>,
    divergent: Option<Vec<u32>>,
    findings: &'a [&'a str],
}
