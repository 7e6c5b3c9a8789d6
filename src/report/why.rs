//! `lanes --why`: where a lane comes from, what keeps it alive or where it dies, and why its
//! register is in the bank that it is in.

use std::fmt::{self, Display};
use std::str::FromStr;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::lanes::{LaneReport, Liveness};
use super::values::without_memory_operands;
use crate::analysis::{LaneSite, LaneTransfer, Site, Uniformity};
use crate::ir::{Inst, InstRef, Reg, Stage, VReg};
use crate::passes::Plan;
use crate::source::Diagnostic;
use crate::target::{Bank, LaneMask, SubReg, op};
use crate::verify::{Finding, Rule, lane_names};

/// A virtual register as a user names it, such as `%38.lo16`.
#[derive(Clone)]
pub(crate) struct Question {
    register: String,
    index: SubReg,
}

impl FromStr for Question {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.starts_with('$') {
            return Err("only virtual registers, such as %38 or %38.lo16, can be followed".into());
        }
        // An operand pasted from a dump has its class after it.
        let operand = text.trim_start_matches('%').split(':').next().unwrap_or_default();
        let (name, index) = match operand.split_once('.') {
            None => (operand, SubReg::WHOLE),
            Some((name, index)) => (
                name,
                SubReg::named(index).ok_or_else(|| match SubReg::suggest(index) {
                    Some(near) => format!("`{index}` is no subregister index; did you mean `{near}`?"),
                    None => format!("`{index}` is no subregister index"),
                })?,
            ),
        };
        Ok(Self { register: format!("%{name}"), index })
    }
}

impl Question {
    pub fn register(&self) -> &str {
        &self.register
    }
}

#[derive(Serialize)]
pub(crate) struct Answer {
    function: String,
    register: String,
    class: &'static str,
    uniformity: &'static str,
    chains: Vec<Chain>,
    placement: String,
}

/// The def-use chain that some adjacent lanes share.
#[derive(Serialize)]
struct Chain {
    lanes: String,
    #[serde(rename = "fate")]
    liveness: &'static str,
    steps: Vec<Link>,
    ending: String,
    /// What `check` says about the instructions in the chain.
    findings: Vec<String>,
}

#[derive(Serialize)]
struct Link {
    line: usize,
    action: &'static str,
    /// The lanes as this instruction defines them, or for the last use, as it reads them.
    lanes: String,
    instruction: String,
}

impl LaneReport<'_> {
    /// `None` if the function has no such register.
    pub fn answer(&self, question: &Question) -> Option<Result<Answer, Diagnostic>> {
        let func = self.func;
        let vreg = func.vregs.ids().find(|&vreg| func.show(vreg).to_string() == question.register)?;
        let (class, index) = (func.class(vreg), question.index);
        if !class.lane_mask().contains(index.mask_of(class.lanes())) {
            let message =
                format!("{} of `{}` is `{class}`, and has no `{}`", question.register, func.name, index.name());
            return Some(Err(Diagnostic::bad_input(message)));
        }
        let paths: Vec<_> = index.range_of(class.lanes()).map(|lane| (lane, self.path(vreg, lane))).collect();
        let together = |(low, first): &(u32, Vec<LaneSite>), (high, second): &(u32, Vec<LaneSite>)| {
            let next = first.iter().map(|step| LaneSite { lane: step.lane + 1, ..*step });
            self.liveness(vreg, *low) == self.liveness(vreg, *high) && next.eq(second.iter().copied())
        };
        let chains = paths.chunk_by(together).map(|run| self.chain(vreg, run[0].0, run.len() as u32, &run[0].1));
        Some(Ok(Answer {
            function: func.name.to_string(),
            register: question.register.clone(),
            class: class.name(),
            uniformity: self.uniformity_name(vreg),
            chains: chains.collect(),
            placement: self.placement(vreg),
        }))
    }

    /// The definitions that the lane is copied through, and then the use that keeps it alive, if there is one.
    fn path(&self, vreg: VReg, lane: u32) -> Vec<LaneSite> {
        let paths = self.paths();
        let onward = paths.to_end(vreg, lane).into_iter().map(|step| match paths.moved(step).first() {
            Some(&(_, lane)) => LaneSite { site: Site::new(step.site.inst, 0), lane },
            None => step,
        });
        paths.to_origin(vreg, lane).into_iter().chain(onward).collect()
    }

    fn chain(&self, vreg: VReg, first_lane: u32, count: u32, path: &[LaneSite]) -> Chain {
        let (func, liveness) = (self.func, self.liveness(vreg, first_lane));
        let names = |reg, lane| lane_names(func, reg, LaneMask::low(count).moved_up(lane));
        let link = |(position, step): (usize, &LaneSite)| {
            let (inst, operand) = (func.inst(step.site.inst), step.site.operand(func));
            let action = match liveness {
                _ if operand.is_use() => "used",
                _ if position > 0 => "copied",
                Liveness::Undefined | Liveness::Empty => "not defined",
                _ if LaneTransfer::of(inst).is_some() => "comes in",
                _ => "computed",
            };
            Link { line: self.line(inst.id), action, lanes: names(operand.reg, step.lane), instruction: brief(inst) }
        };
        let insts: FxHashSet<_> = path.iter().map(|step| step.site.inst).collect();
        let regs: FxHashSet<_> = path.iter().map(|step| step.site.operand(func).reg).collect();
        // A register may have a fault in one lane and none in the next.
        let concerns_lane = |finding: &&Finding| match finding.rule {
            Rule::UndefinedStore => liveness == Liveness::Undefined,
            Rule::LostLane | Rule::UndefOnUsedLane | Rule::DeadOnUsedLane => liveness == Liveness::Live,
            _ => true,
        };
        let findings = self.findings.iter().filter(concerns_lane).filter_map(|finding| {
            let inst = finding
                .inst
                .filter(|inst| insts.contains(inst) && finding.reg.is_some_and(|reg| regs.contains(&reg)))?;
            Some(format!("{} on line {}: {}", finding.rule.code(), self.line(inst), finding.message))
        });
        Chain {
            lanes: names(Reg::Virtual(vreg), first_lane),
            liveness: liveness.name(),
            steps: path.iter().enumerate().map(link).collect(),
            ending: self.ending(liveness, path.last()),
            findings: findings.collect(),
        }
    }

    fn ending(&self, liveness: Liveness, last: Option<&LaneSite>) -> String {
        let func = self.func;
        let Some(last) = last else { return "It goes round a loop of copies, and nothing else touches it.".into() };
        let (inst, holder) = (func.inst(last.site.inst), last.site.operand(func).without_index());
        let reader = holder.virtual_reg().and_then(|vreg| self.def_use.uses[vreg].first());
        match (liveness, reader) {
            (Liveness::Live, _) => format!("{} on line {} keeps it alive.", inst.opcode_name(), self.line(inst.id)),
            (Liveness::Undefined, _) => {
                format!("{} on line {} reads garbage there.", inst.opcode_name(), self.line(inst.id))
            }
            (_, None) => format!("It dies in {}, which nothing reads.", func.show(holder)),
            (_, Some(reader)) => format!(
                "It dies in {}, whose uses need other lanes or none. The first is on line {}:\n  {}",
                func.show(holder),
                self.line(reader.inst),
                brief(func.inst(reader.inst))
            ),
        }
    }

    /// Why the register is, or after the copy fixer will be, in its bank.
    fn placement(&self, vreg: VReg) -> String {
        let (func, name) = (self.func, self.func.show(vreg));
        let (Some(uniformity), Some(def)) = (self.uniformity(), self.def_use.defining_inst(func, vreg)) else {
            return format!("The copy fixer has no plan for {name}: it works on SSA values for GFX11.");
        };
        let is_scalar = func.class(vreg).is_sgpr();
        if self.stage.assumed == Stage::Selected && is_scalar {
            match Plan::new(func, &self.def_use, Uniformity::new(func, &self.def_use)).map(|plan| plan.reason(def.id)) {
                Ok(None) => {}
                Ok(Some(reason)) => return format!("The copy fixer's plan for {name}: {reason}."),
                Err(refusal) => return format!("The copy fixer refuses this function: {refusal}."),
            }
        }
        let why = if func.class(vreg).bank() == Bank::Boolean || uniformity.masks.is_only_mask(vreg) {
            "is a thread mask, so it belongs in SGPRs, with one bit for each thread".to_owned()
        } else if is_scalar && def.opcode() == op::V_READFIRSTLANE_B32 {
            "is in an SGPR behind a readfirstlane".to_owned()
        } else if is_scalar {
            format!("stays in an SGPR, where {} leaves it: nothing forces it into a VGPR", def.opcode())
        } else if uniformity.is_divergent(vreg) {
            "needs a VGPR, since it can differ between threads".to_owned()
        } else if LaneTransfer::of(def).is_none() {
            format!("is uniform, and in a VGPR because {} writes one", def.opcode())
        } else if self.stage.assumed == Stage::Selected {
            "is uniform, and in a VGPR because selection put it there".to_owned()
        } else {
            "is uniform, and selection or the copy fixer put it in a VGPR; the MIR from before the fixer shows which"
                .to_owned()
        };
        format!("{name} {why}.")
    }

    fn line(&self, inst: Inst) -> usize {
        self.func.source().line_and_column(self.func.inst(inst).span()).0
    }
}

/// The instruction without its memory operands and the implicit ones that every such instruction has.
fn brief(inst: InstRef) -> String {
    without_memory_operands(inst.into()).replace(", implicit $mode", "").replace(", implicit $exec", "")
}

impl Display for Answer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{} in `{}`: {}, {}\n", self.register, self.function, self.class, self.uniformity)?;
        for chain in &self.chains {
            writeln!(out, "{} is {}:", chain.lanes, chain.liveness)?;
            let width = |cell: fn(&Link) -> usize| chain.steps.iter().map(cell).max().unwrap_or(0);
            let line_width = width(|link| link.line.to_string().len());
            let (action_width, lanes_width) = (width(|link| link.action.len()), width(|link| link.lanes.len()).min(40));
            for Link { line, action, lanes, instruction } in &chain.steps {
                writeln!(out, "  {line:line_width$}  {action:action_width$}  {lanes:lanes_width$}  {instruction}")?;
            }
            writeln!(out, "{}", chain.ending)?;
            chain.findings.iter().try_for_each(|finding| writeln!(out, "But see {finding}."))?;
            writeln!(out)?;
        }
        writeln!(out, "{}", self.placement)
    }
}
