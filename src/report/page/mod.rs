//! `lanes --html`: one page that needs no other file and no network.
//!
//! Each lane beside a definition names itself and the lanes that it is copied from, as
//! `data-lane="7.0"` and `data-from="3.1 5.0"`. The script follows those links and knows no MIR.
//! All text from the input goes through [`Escaped`].

use std::fmt::{self, Display, Write};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::findings::severity;
use super::lanes::{LaneReport, Liveness};
use crate::analysis::LaneTransfer;
use crate::ir::{Block, Id, Inst, InstRef, Reg, RegFlags, RegOperand, VReg};
use crate::source::Span;
use crate::target::LaneMask;
use crate::verify::{Finding, lane_names};

/// The page in pieces. `title` names the input.
pub(crate) fn page(title: &str, reports: &[LaneReport]) -> Vec<String> {
    let legend: String = Liveness::ALL
        .iter()
        .map(|liveness| {
            format!("<span><i class={0}></i> <b>{0}</b>: {1}</span>\n", liveness.name(), liveness.meaning())
        })
        .collect();
    let head = format!(
        "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=Content-Security-Policy \
         content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n\
         <title>Lanes of {title}</title>\n<style>\n{style}</style>\n\
         <header><h1>{title}</h1>\n<p class=legend>{legend}</p>\n\
         <p>Each square is 16 bits, lowest first. Click a register or a square to light up its flow.</p></header>\n",
        title = Escaped(title),
        style = include_str!("style.css"),
    );
    let sections = reports.par_iter().enumerate().map(|(number, report)| Section::new(report, number).to_string());
    let tail = format!("<script>\n{}</script>\n</html>\n", include_str!("flow.js"));
    [head].into_par_iter().chain(sections).chain([tail]).collect()
}

/// Text that stays text, in an element or in a quoted attribute.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '&' => out.write_str("&amp;"),
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '"' => out.write_str("&quot;"),
            _ => out.write_char(letter),
        })
    }
}

/// One function.
struct Section<'a> {
    report: &'a LaneReport<'a>,
    /// Its place on the page, which keeps its anchors apart from the others'.
    number: usize,
    /// The findings to show under each instruction, by their positions.
    under: FxHashMap<Inst, Vec<usize>>,
    /// The severity of each operand that is at fault.
    faults: FxHashMap<Span, &'static str>,
}

impl Display for Section<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let LaneReport { func, stage, findings, .. } = self.report;
        writeln!(out, "<section>\n<h2>{} <small>{stage}, {}</small></h2>", Escaped(&func.name), func.target)?;
        for (position, finding) in findings.iter().enumerate() {
            let (severity, code, message) = (severity(finding.kind), finding.rule.code(), Escaped(&finding.message));
            write!(out, "<p class=\"summary {severity}\"><b>{code}</b> {message}.")?;
            if let Some(label) = finding.labels.first() {
                let line = func.source().line_and_column(label.span).0;
                match finding.inst {
                    Some(_) => write!(out, " <a href=#f{}-{position}>Line {line}</a>", self.number)?,
                    None => write!(out, " Line {line}")?,
                }
            }
            writeln!(out, "</p>")?;
        }
        writeln!(out, "<div class=listing><table>")?;
        func.layout.iter().try_for_each(|&block| self.block(out, block))?;
        writeln!(out, "</table></div>\n</section>")
    }
}

impl<'a> Section<'a> {
    fn new(report: &'a LaneReport<'a>, number: usize) -> Self {
        let mut section = Self { report, number, under: FxHashMap::default(), faults: FxHashMap::default() };
        for (position, finding) in report.findings.iter().enumerate() {
            if let (Some(inst), Some(label)) = (finding.inst, finding.labels.first()) {
                section.under.entry(inst).or_default().push(position);
                section.faults.insert(label.span, severity(finding.kind));
            }
        }
        section
    }

    fn block(&self, out: &mut fmt::Formatter, block: Block) -> fmt::Result {
        let func = self.report.func;
        let (number, label) = (func.blocks[block].number, Escaped(func.text(func.blocks[block].label)));
        write!(out, "<tr class=block><td colspan=3><th>bb.{number}{label}<small>")?;
        for (position, next) in func.successors(block).enumerate() {
            write!(out, "{} bb.{}", if position == 0 { " →" } else { "," }, func.blocks[next].number)?;
        }
        writeln!(out, "</small>")?;
        for inst in func.block_insts(block) {
            self.inst(out, inst)?;
            for &position in self.under.get(&inst.id).into_iter().flatten() {
                self.finding(out, position, &self.report.findings[position])?;
            }
        }
        Ok(())
    }

    fn inst(&self, out: &mut fmt::Formatter, inst: InstRef) -> fmt::Result {
        let func = inst.func;
        let results = || inst.defs().filter_map(|def| Some((def.virtual_reg()?, def)));
        write!(out, "<tr><td class=line>{}<td class=threads>", func.source().line_and_column(inst.span()).0)?;
        if let Some((vreg, _)) = results().next().filter(|_| self.report.uniformity().is_some()) {
            write!(out, "<span class={0}>{0}</span>", self.report.uniformity_name(vreg))?;
        }
        out.write_str("<td class=lanes>")?;
        results().try_for_each(|(vreg, def)| self.strip(out, inst, vreg, def))?;
        out.write_str("<td class=code>")?;
        self.code(out, inst)?;
        writeln!(out)
    }

    fn strip(&self, out: &mut fmt::Formatter, inst: InstRef, vreg: VReg, def: RegOperand) -> fmt::Result {
        let transfer = LaneTransfer::of(inst).filter(|transfer| transfer.result == def);
        out.write_str("<span>")?;
        for (liveness, lane) in self.report.lane_liveness(vreg).zip(0..) {
            if !inst.func.lane_mask(def).overlaps(LaneMask::lane(lane)) {
                out.write_str("<i class=elsewhere></i>")?;
                continue;
            }
            let name = lane_names(inst.func, def.reg, LaneMask::lane(lane));
            write!(
                out,
                "<i class={0} title=\"{1}: {0}\" data-lane={2}.{lane}",
                liveness.name(),
                Escaped(&name),
                vreg.index()
            )?;
            out.write_str(" data-from=\"")?;
            for step in transfer.into_iter().flat_map(LaneTransfer::moves) {
                if let Reg::Virtual(source) = step.source.reg {
                    step.backward(LaneMask::lane(lane))
                        .iter()
                        .try_for_each(|from| write!(out, "{}.{from} ", source.index()))?;
                }
            }
            out.write_str("\"></i>")?;
        }
        out.write_str("</span>")
    }

    /// The instruction as the input has it, with a button for each virtual register.
    fn code(&self, out: &mut fmt::Formatter, inst: InstRef) -> fmt::Result {
        let (func, whole) = (inst.func, inst.span());
        let text = |start, end| Escaped(func.text(Span { start, end }));
        let mut at = whole.start;
        for (index, operand) in inst.operands().iter().enumerate() {
            let span = inst.operand_span(index);
            if span.start < at || span.end > whole.end {
                continue;
            }
            let (before, own) = (text(at, span.start), text(span.start, span.end));
            let fault = self.faults.get(&span).copied().unwrap_or_default();
            match operand.reg() {
                Some(operand @ RegOperand { reg: Reg::Virtual(vreg), .. }) => {
                    write!(out, "{before}<button class=\"{fault}\" data-lane=\"")?;
                    func.lane_mask(operand).iter().try_for_each(|lane| write!(out, "{}.{lane} ", vreg.index()))?;
                    write!(out, "\">{own}</button>")?;
                }
                _ if !fault.is_empty() => write!(out, "{before}<span class={fault}>{own}</span>")?,
                Some(operand) if operand.is(RegFlags::IMPLICIT) => write!(out, "<small>{before}{own}</small>")?,
                _ => write!(out, "{before}{own}")?,
            }
            at = span.end;
        }
        let rest = func.text(Span { start: at, end: whole.end });
        let (plain, memory) = rest.split_at(rest.find(" :: ").unwrap_or(rest.len()));
        write!(out, "{}<small>{}</small>", Escaped(plain), Escaped(memory))
    }

    fn finding(&self, out: &mut fmt::Formatter, position: usize, finding: &Finding) -> fmt::Result {
        let (severity, code) = (severity(finding.kind), finding.rule.code());
        let (message, consequence) = (Escaped(&finding.message), Escaped(&finding.consequence));
        write!(out, "<tr id=f{}-{position}><td colspan=3><td><p class=\"note {severity}\">", self.number)?;
        write!(out, "<b>{code}</b> {message}. {consequence}")?;
        if let Some(fix) = &finding.fix {
            write!(out, " Write <code>{}</code>.", Escaped(fix))?;
        }
        writeln!(out, "</p>")
    }
}
