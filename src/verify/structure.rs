//! What must hold before anything may look at an instruction by role:
//!
//! - it has as many explicit operands as its opcode, with results first and implicit ones last;
//! - registers, fields, labels and subregister indices stand where the opcode has them;
//! - a PHI pairs values with blocks, and a REG_SEQUENCE pairs values with indices.
//!
//! Whether classes and lanes make sense is a matter for `check`.

use crate::ir::{Function, InstRef, Operand};
use crate::source::{Diagnostic, Kind};
use crate::target::{Bank, Flags, Opcode, OperandSpec, OperandType, PhysReg, op};

/// More diagnostics than this about one function are rarely news.
const MAX_REPORTED: usize = 20;

pub(crate) fn structure(func: &Function) -> Vec<Diagnostic> {
    func.all_insts().filter_map(|inst| instruction(inst).err()).take(MAX_REPORTED).collect()
}

/// One diagnostic of `kind` for each opcode that the table lacks.
pub(crate) fn unknown_opcodes(func: &Function, kind: Kind) -> impl Iterator<Item = Diagnostic> {
    let suspects = func.has_unknown_opcodes().then(|| func.all_insts()).into_iter().flatten();
    let unknown = suspects.filter(|inst| inst.opcode() == op::UNKNOWN).take(MAX_REPORTED);
    unknown.map(move |inst| {
        let name = inst.opcode_name();
        let diagnostic = Diagnostic::new(kind, format!("unknown opcode `{name}`"));
        diagnostic.label(func.source(), inst.unknown_opcode_span(), "").suggesting(Opcode::suggest(name))
    })
}

/// Lanes mean nothing until GlobalISel has given each register a class.
pub(crate) fn require_selected(func: &Function) -> Result<(), Diagnostic> {
    if func.vregs.iter().all(|(_, data)| data.class.bank() != Bank::Unselected) {
        return Ok(());
    }
    let is_unselected = |inst: &InstRef| inst.regs().any(|(_, operand)| func.bank(operand.reg) == Bank::Unselected);
    match func.all_insts().find(is_unselected) {
        Some(inst) => Err(inst
            .diagnostic(Kind::Unsupported, "GlobalISel values have no register classes yet")
            .with_help("give mirlane the MIR from after instruction selection")),
        None => Ok(()),
    }
}

/// For work that takes registers apart: each index names lanes that its register has, and each
/// thread mask that an instruction makes is as wide as the wave.
pub(crate) fn require_valid_widths(func: &Function) -> Result<(), Diagnostic> {
    let wave = func.target.wave;
    for inst in func.all_insts() {
        let specs = inst.opcode().operands();
        for (index, operand) in inst.operands().iter().enumerate() {
            let (part, lanes) = match *operand {
                Operand::Reg(mask) if mask.is_def() && specs.get(index).is_some_and(OperandSpec::is_thread_mask) => {
                    if func.lanes(mask) * 16 == wave.threads() || mask.overlaps(PhysReg::NULL) {
                        continue;
                    }
                    let message = format!(
                        "this thread mask has {} bits, and the target is {}",
                        func.lanes(mask) * 16,
                        func.target
                    );
                    let help = format!("for the other wave size, pass --mattr=+wavefrontsize{}", wave.pick(64, 32));
                    return Err(inst.operand_diagnostic(index, Kind::BadInput, message).with_help(help));
                }
                Operand::Reg(reg) if !reg.sub.is_whole() => (reg.sub, func.reg_lanes(reg.reg)),
                Operand::SubReg(slot) => {
                    let whole = inst.operands()[usize::from(inst.opcode() == op::EXTRACT_SUBREG)].reg();
                    (slot, whole.map_or(u32::MAX, |whole| func.lanes(whole)))
                }
                _ => continue,
            };
            if part.range_of(lanes).end > lanes {
                let message = format!("a register of {} bits has no `{}`", lanes * 16, part.name());
                return Err(inst.operand_diagnostic(index, Kind::BadInput, message));
            }
        }
    }
    Ok(())
}

/// For work that needs the chip's facts and each opcode's meaning.
pub(crate) fn require_gfx11(func: &Function) -> Result<(), Diagnostic> {
    if !func.target.chip.is_gfx11() {
        let message = format!("`{}` is for {}, whose facts mirlane lacks", func.name, func.target.chip.name());
        let help = "the supported chips are gfx1100 to gfx1103 and gfx1150 to gfx1153; choose one with --mcpu";
        return Err(func.diagnostic(Kind::Unsupported, message).with_help(help));
    }
    require_selected(func)?;
    unknown_opcodes(func, Kind::Unsupported).next().map_or(Ok(()), Err)
}

#[derive(Clone, Copy)]
enum Expected {
    Result,
    Input,
    Value,
    Field,
    Label,
    Index,
    Anything,
}

impl Expected {
    fn by_spec(spec: &OperandSpec) -> Self {
        match spec.ty {
            OperandType::Field => Self::Field,
            OperandType::Any => Self::Anything,
            OperandType::Label => Self::Label,
            _ => Self::Value,
        }
    }

    /// For the opcodes whose operands the table leaves open.
    fn on_generic(opcode: Opcode, index: usize) -> Option<Self> {
        Some(match (opcode, index) {
            (op::PHI, _) if index.is_multiple_of(2) => Self::Label,
            (op::REG_SEQUENCE | op::EXTRACT_SUBREG, _) if index.is_multiple_of(2) => Self::Index,
            (op::INSERT_SUBREG | op::SUBREG_TO_REG, 3) => Self::Index,
            (op::SUBREG_TO_REG, 1) => Self::Field,
            (op::COPY | op::PHI | op::REG_SEQUENCE | op::INSERT_SUBREG | op::EXTRACT_SUBREG | op::SUBREG_TO_REG, _) => {
                Self::Input
            }
            (op::S_CALL_B64, _) => Self::Anything,
            (op::SI_IF | op::SI_ELSE, 2) | (op::SI_LOOP, 1) => Self::Label,
            _ => return None,
        })
    }

    /// What was wanted, if `operand` is not that.
    fn mismatch(self, operand: Operand) -> Option<&'static str> {
        let is_input = operand.reg().is_some_and(|reg| reg.is_use());
        let is_constant = matches!(operand, Operand::Imm(_) | Operand::Symbol(_));
        let (fits, wanted) = match self {
            Self::Result => (operand.reg().is_some_and(|reg| reg.is_def()), "a result, before the `=`"),
            Self::Input => (is_input, "a register to read"),
            Self::Value => (is_input || is_constant, "a register to read or a constant"),
            Self::Field => (is_constant, "a number"),
            Self::Label => (matches!(operand, Operand::Block(_)), "a block, such as `%bb.1`"),
            Self::Index => (matches!(operand, Operand::SubReg(_)), "an index, such as `%subreg.sub0`"),
            Self::Anything => (true, ""),
        };
        (!fits).then_some(wanted)
    }
}

fn instruction(inst: InstRef) -> Result<(), Diagnostic> {
    let (opcode, explicit) = (inst.opcode(), inst.explicit_operands());
    if opcode == op::UNKNOWN || opcode.is(Flags::GLOBAL_ISEL) || inst.is_inline_asm() {
        return Ok(());
    }
    let listed = opcode.operands().len();
    let is_paired = matches!(opcode, op::PHI | op::REG_SEQUENCE);
    let has_excess = explicit.iter().skip(listed).any(|operand| !matches!(operand, Operand::Symbol(_)));
    if explicit.len() < listed || has_excess && !opcode.is(Flags::VARIADIC) {
        let roles: Vec<_> = opcode.operands().iter().map(|spec| format!("{:?}", spec.role).to_lowercase()).collect();
        let message =
            format!("{opcode} takes {listed} explicit operands, results included, and this has {}", explicit.len());
        let diagnostic = inst.diagnostic(Kind::BadInput, message);
        let is_named = roles.iter().any(|role| role != "other");
        return Err(if is_named { diagnostic.with_help(format!("they are {}", roles.join(", "))) } else { diagnostic });
    }
    if is_paired && explicit.len().is_multiple_of(2) {
        return Err(inst.diagnostic(Kind::BadInput, format!("the inputs of {opcode} come in pairs")));
    }
    let is_generic = !opcode.is(Flags::VALU | Flags::VMEM | Flags::SOP1 | Flags::SOP2 | Flags::SOPC);
    let (specs, results) = (opcode.operands(), opcode.result_count());
    for (index, &operand) in explicit.iter().enumerate() {
        let expected = match specs.get(index) {
            _ if index < results => Expected::Result,
            _ if is_generic && let Some(expected) = Expected::on_generic(opcode, index) => expected,
            spec => spec.map_or(Expected::Anything, Expected::by_spec),
        };
        if let Some(wanted) = expected.mismatch(operand) {
            return Err(inst.operand_diagnostic(index, Kind::BadInput, format!("here {opcode} takes {wanted}")));
        }
    }
    Ok(())
}
