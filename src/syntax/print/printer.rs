//! The state that the printers of sections, blocks and instructions share.

use std::cell::OnceCell;
use std::fmt::Write;

use crate::ir::{Function, IdSet, InstRef, RegFlags, RegOperand, VReg, VRegName};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Plain,
    /// With llc's blanks on empty lines and its comments in inline assembly, for [`crate::syntax::restyle`]d functions.
    Llc,
    /// The same, as with `-simplify-mir`.
    SimplifiedLlc,
}

pub(super) struct Printer<'f> {
    pub func: &'f Function,
    pub style: Style,
    pub out: String,
    /// Whether it prints a function that has `registers:`. No input needs to show its class then, so the text of an
    /// unedited instruction can be copied.
    pub lists_classes: bool,
    /// For a whole function, the registers whose class a result has shown so far.
    shown: Option<IdSet<VReg>>,
    /// Those whose class is shown anywhere. Only a read that comes before all definitions needs to know.
    ever_shown: OnceCell<IdSet<VReg>>,
}

impl<'f> Printer<'f> {
    pub fn new(func: &'f Function, capacity: usize) -> Self {
        let out = String::with_capacity(capacity);
        Self { func, style: Style::Plain, out, lists_classes: false, shown: None, ever_shown: OnceCell::new() }
    }

    /// For printing the whole of `func`, in which a register need show its class only once.
    pub fn for_function(func: &'f Function, style: Style, capacity: usize) -> Self {
        let lists_classes = func.section("registers").is_some();
        Self { style, lists_classes, shown: Some(IdSet::with_capacity(func.vregs.len())), ..Self::new(func, capacity) }
    }

    /// Whether this mention of the register must show its class: a result does, and so does all else if nothing would.
    #[inline]
    pub fn shows_class(&mut self, vreg: VReg, is_result: bool) -> bool {
        let Some(shown) = &mut self.shown else { return is_result };
        if is_result {
            shown.insert(vreg);
            return true;
        }
        !shown.contains(vreg)
            && !self.ever_shown.get_or_init(|| ever_shown(self.func, self.lists_classes)).contains(vreg)
    }

    #[inline(always)]
    pub fn text(&mut self, text: &str) {
        self.out.push_str(text);
    }

    #[inline(always)]
    pub fn number(&mut self, number: impl itoa::Integer) {
        self.text(itoa::Buffer::new().format(number));
    }

    /// Writing to a string cannot fail.
    pub fn format(&mut self, arguments: std::fmt::Arguments) {
        _ = self.out.write_fmt(arguments);
    }
}

/// The registers whose class is shown by a result, or by `registers:` for one that is defined.
fn ever_shown(func: &Function, is_listed: bool) -> IdSet<VReg> {
    let mut shown = IdSet::with_capacity(func.vregs.len());
    func.all_insts().for_each(|inst| {
        for (index, vreg, _) in inst.virtual_regs().filter(|(_, _, operand)| operand.is_def()) {
            if is_listed && matches!(func.vregs[vreg].name, VRegName::Number(_)) || index < result_count(inst) {
                shown.insert(vreg);
            }
        }
    });
    shown
}

/// How many operands stand before the `=`.
pub(super) fn result_count(inst: InstRef) -> usize {
    inst.operands().iter().take_while(|operand| operand.reg().as_ref().is_some_and(is_result)).count()
}

pub(super) fn is_result(operand: &RegOperand) -> bool {
    operand.is_def() && !operand.is(RegFlags::IMPLICIT)
}
