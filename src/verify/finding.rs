//! The result of a rule: a message, labels in the input, and perhaps a fix.

use super::Rule;
use crate::analysis::Site;
use crate::ir::{Function, Inst, InstRef, Reg, RegOperand};
use crate::source::{Diagnostic, Kind, Span};
use crate::syntax::print_operand;
use crate::target::{LaneMask, SubReg};

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub rule: Rule,
    /// [`Kind::Finding`] is an error. [`Kind::Unsupported`] marks what could not be checked.
    pub kind: Kind,
    /// The instruction and the register at fault, where there are such.
    pub inst: Option<Inst>,
    pub reg: Option<Reg>,
    pub message: String,
    /// One sentence that says what will go wrong because of the fault.
    pub consequence: String,
    /// The first label points at the fault itself.
    pub labels: Vec<Label>,
    /// The operand to write in place of the one under the first label.
    pub fix: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Label {
    pub span: Span,
    pub text: String,
}

impl Finding {
    /// An error about the operand at `site`, which `label` describes.
    pub(super) fn at(func: &Function, rule: Rule, site: Site, message: String, label: impl Into<String>) -> Self {
        let reg = func.inst(site.inst).operands()[site.index()].reg().map(|operand| operand.reg);
        let (consequence, labels) = (String::new(), Vec::new());
        Self { rule, kind: Kind::Finding, inst: Some(site.inst), reg, message, consequence, labels, fix: None }
            .label(func, site, label)
    }

    /// An error about `inst` as a whole.
    pub(super) fn on(rule: Rule, inst: InstRef, message: impl Into<String>, label: &str) -> Self {
        let (message, consequence, labels) = (message.into(), String::new(), Vec::new());
        Self { rule, kind: Kind::Finding, inst: Some(inst.id), reg: None, message, consequence, labels, fix: None }
            .label_inst(inst, label)
    }

    pub(super) fn label_inst(mut self, inst: InstRef, text: &str) -> Self {
        self.labels.push(Label { span: inst.span(), text: text.to_owned() });
        self
    }

    /// Converts a diagnostic into a finding of `rule`.
    pub(super) fn from_diagnostic(rule: Rule, diagnostic: &Diagnostic) -> Self {
        let label = |(span, text): &(Span, String)| Label { span: *span, text: text.clone() };
        Self {
            rule,
            kind: diagnostic.kind(),
            inst: None,
            reg: None,
            message: diagnostic.to_string(),
            consequence: miette::Diagnostic::help(diagnostic).map(|help| help.to_string()).unwrap_or_default(),
            labels: diagnostic.labels().iter().map(label).collect(),
            fix: None,
        }
    }

    /// Adds a label on the operand at `site`. Does nothing if `site` is `None`, or if that operand has a label already.
    pub(super) fn label(mut self, func: &Function, site: impl Into<Option<Site>>, text: impl Into<String>) -> Self {
        if let Some(site) = site.into() {
            let span = func.inst(site.inst).operand_span(site.index());
            if self.labels.iter().all(|label| label.span != span) {
                self.labels.push(Label { span, text: text.into() });
            }
        }
        self
    }

    pub(super) fn with_consequence(self, consequence: impl Into<String>) -> Self {
        Self { consequence: consequence.into(), ..self }
    }

    pub(super) fn error_if(self, is_certain: bool) -> Self {
        Self { kind: if is_certain { Kind::Finding } else { Kind::Warning }, ..self }
    }

    pub(super) fn warning(self) -> Self {
        self.error_if(false)
    }

    pub(super) fn fixed_by(self, func: &Function, site: Site, operand: impl Into<Option<RegOperand>>) -> Self {
        Self { fix: operand.into().map(|operand| print_operand(func.inst(site.inst), site.index(), operand)), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.kind == Kind::Finding
    }

    pub fn to_diagnostic(&self, func: &Function) -> Diagnostic {
        let bare = Diagnostic::new(self.kind, &self.message).with_code(self.rule.code());
        let labelled = self.labels.iter().fold(bare, |all, label| all.label(func.source(), label.span, &label.text));
        match &self.fix {
            Some(fix) => labelled.with_help(format!("{}\nWrite `{fix}`.", self.consequence)),
            None if self.consequence.is_empty() => labelled,
            None => labelled.with_help(&self.consequence),
        }
    }
}

/// Names `lanes` of `reg` as operands would: `%5`, `%5.hi16`, or `%5.lo16 and %5.sub1`.
pub(crate) fn lane_names(func: &Function, reg: Reg, lanes: LaneMask) -> String {
    let width = func.reg_lanes(reg);
    if lanes.contains(LaneMask::low(width)) {
        return func.show(reg).to_string();
    }
    let mut names = Vec::new();
    let mut rest = lanes;
    while let Some(first) = rest.iter().next() {
        let run = rest.moved_down(first).0.trailing_ones();
        let longest = if matches!(reg, Reg::Physical(_)) { run.min(2) } else { run };
        let Some(index) = (1..=longest).rev().find_map(|lanes| SubReg::at(first, lanes)) else { break };
        names.extend(RegOperand::from(reg).part(index).map(|part| func.show(part).to_string()));
        rest &= !index.mask_of(width);
    }
    match names.pop() {
        Some(last) if !names.is_empty() => format!("{} and {last}", names.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// An operand that cannot be encoded.
pub(super) struct EncodingFault {
    /// The operand's position.
    pub index: usize,
    pub message: String,
    pub label: &'static str,
}
