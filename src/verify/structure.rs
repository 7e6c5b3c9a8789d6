//! Checks the shape of each instruction. Other code relies on this before it looks up an operand by its role.
//!
//! - An instruction has as many explicit operands as its opcode, with results first and implicit operands last.
//! - Registers, fields, labels and subregister indices stand where the opcode expects them.
//! - A PHI pairs values with blocks, and a REG_SEQUENCE pairs values with indices.
//!
//! Classes and lanes are left to the rules of `check`.

use crate::ir::{Function, InstRef, Operand, OperandKinds, RegOperand};
use crate::source::{Diagnostic, Kind};
use crate::target::{Bank, Capability, Flags, Opcode, OperandSpec, OperandType, PhysReg, SubReg, Target, op};

/// The most diagnostics to report for one function. Further ones usually have the same cause.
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

/// Refuses a function in which GlobalISel has not yet given every register a class, since such a register has no lanes.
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

/// Checks what a pass needs before it splits registers: each subregister index fits its register, and each thread mask
/// that an instruction defines is as wide as the wave.
pub(crate) fn require_valid_widths(func: &Function) -> Result<(), Diagnostic> {
    for &block in &func.layout {
        for inst in func.block_insts(block) {
            let makes_masks = inst.is(Flags::MASK_RESULTS);
            if !makes_masks && !inst.may_have(OperandKinds::SUBREG) {
                continue;
            }
            for (index, operand) in inst.operands().iter().enumerate() {
                match *operand {
                    Operand::Reg(mask) if makes_masks && mask.is_def() && is_mask(inst, index) => {
                        require_wave_wide(inst, index, mask)?;
                    }
                    Operand::Reg(reg) if !reg.sub.is_whole() => {
                        require_part(inst, index, reg.sub, func.reg_lanes(reg.reg))?;
                    }
                    Operand::SubReg(slot) => {
                        let whole = inst.operands()[usize::from(inst.opcode() == op::EXTRACT_SUBREG)].reg();
                        require_part(inst, index, slot, whole.map_or(u32::MAX, |whole| func.lanes(whole)))?;
                    }
                    _ => {}
                }
            }
        }
    }
    Ok(())
}

fn is_mask(inst: InstRef, index: usize) -> bool {
    inst.spec(index).is_some_and(OperandSpec::is_thread_mask)
}

#[inline(never)]
fn require_wave_wide(inst: InstRef, index: usize, mask: RegOperand) -> Result<(), Diagnostic> {
    let (target, bits) = (inst.func.target, inst.func.lanes(mask) * 16);
    if bits == target.wave.threads() || mask.overlaps(PhysReg::NULL) {
        return Ok(());
    }
    let message = format!("this thread mask has {bits} bits, and the target is {target}");
    let help = format!("for the other wave size, pass --mattr=+wavefrontsize{}", target.wave.pick(64, 32));
    Err(inst.operand_diagnostic(index, Kind::BadInput, message).with_help(help))
}

#[inline(never)]
fn require_part(inst: InstRef, index: usize, part: SubReg, lanes: u32) -> Result<(), Diagnostic> {
    if part.range_of(lanes).end <= lanes {
        return Ok(());
    }
    let message = format!("a register of {} bits has no `{}`", lanes * 16, part.name());
    Err(inst.operand_diagnostic(index, Kind::BadInput, message))
}

/// Like [`require_chip`], and it also refuses GlobalISel's generic MIR.
pub(crate) fn require(func: &Function, capability: Capability) -> Result<(), Diagnostic> {
    require_chip(func, capability).and_then(|()| require_selected(func))
}

/// Refuses a function whose chip lacks `capability`, or in which some opcode has no known meaning.
pub(crate) fn require_chip(func: &Function, capability: Capability) -> Result<(), Diagnostic> {
    if !func.target.supports(capability) {
        let (name, chip) = (&func.name, func.target.chip.name());
        let message = match func.target.has_own_isa() {
            true => format!(
                "`{name}` is for {chip} on LLVM {}, where mirlane cannot {}",
                func.isa().release,
                capability.action()
            ),
            false => format!("`{name}` is for {chip}, a chip that mirlane does not support"),
        };
        let help = format!("the supported chips are {}; choose one with --mcpu", Target::chips_supporting(capability));
        return Err(func.diagnostic(Kind::Unsupported, message).with_help(help));
    }
    unknown_opcodes(func, Kind::Unsupported).next().map_or(Ok(()), Err)
}

/// The kinds of operand that a position accepts, as a bit set.
#[derive(Clone, Copy)]
enum Expected {
    Result = 0b00001,
    Input = 0b00010,
    Field = 0b00100,
    Value = 0b00110,
    Label = 0b01000,
    Index = 0b10000,
    Anything = 0b11111,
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

    /// What a generic opcode such as PHI expects at `index`. The opcode table does not describe their operands.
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

    fn admits(self, operand: &Operand) -> bool {
        let kind = match operand {
            Operand::Reg(reg) if reg.is_def() => Self::Result,
            Operand::Reg(_) => Self::Input,
            Operand::Imm(_) | Operand::Symbol(_) => Self::Field,
            Operand::Block(_) => Self::Label,
            Operand::SubReg(_) => Self::Index,
        };
        self as u8 & kind as u8 != 0
    }

    fn description(self) -> &'static str {
        match self {
            Self::Result => "a result, before the `=`",
            Self::Input => "a register to read",
            Self::Value => "a register to read or a constant",
            Self::Field => "a number",
            Self::Label => "a block, such as `%bb.1`",
            Self::Index => "an index, such as `%subreg.sub0`",
            Self::Anything => "an operand",
        }
    }
}

fn instruction(inst: InstRef) -> Result<(), Diagnostic> {
    let (opcode, desc) = (inst.opcode(), inst.desc());
    if opcode == op::UNKNOWN || desc.is(Flags::GLOBAL_ISEL) || inst.is_inline_asm() {
        return Ok(());
    }
    let (explicit, listed) = (inst.explicit_operands(), desc.operands().len());
    let is_paired = matches!(opcode, op::PHI | op::REG_SEQUENCE);
    let has_excess = || explicit[listed..].iter().any(|operand| !matches!(operand, Operand::Symbol(_)));
    if explicit.len() != listed && (explicit.len() < listed || !desc.is(Flags::VARIADIC) && has_excess()) {
        return Err(miscounted(inst));
    }
    if is_paired && explicit.len().is_multiple_of(2) {
        return Err(inst.diagnostic(Kind::BadInput, format!("the inputs of {opcode} come in pairs")));
    }
    let is_generic = desc.is(Flags::COPY_LIKE | Flags::TERMINATOR | Flags::CALL);
    let (specs, results) = (desc.operands(), desc.result_count());
    for (index, operand) in explicit.iter().enumerate() {
        let expected = match specs.get(index) {
            _ if index < results => Expected::Result,
            _ if is_generic && let Some(expected) = Expected::on_generic(opcode, index) => expected,
            spec => spec.map_or(Expected::Anything, Expected::by_spec),
        };
        if !expected.admits(operand) {
            return Err(misplaced(inst, index, expected));
        }
    }
    Ok(())
}

#[cold]
fn miscounted(inst: InstRef) -> Diagnostic {
    let (opcode, count) = (inst.opcode(), inst.explicit_operands().len());
    let roles: Vec<_> = inst.desc().operands().iter().map(|spec| format!("{:?}", spec.role).to_lowercase()).collect();
    let message = format!("{opcode} takes {} explicit operands, results included, and this has {count}", roles.len());
    let diagnostic = inst.diagnostic(Kind::BadInput, message);
    let is_named = roles.iter().any(|role| role != "other");
    if is_named { diagnostic.with_help(format!("they are {}", roles.join(", "))) } else { diagnostic }
}

#[cold]
fn misplaced(inst: InstRef, index: usize, expected: Expected) -> Diagnostic {
    inst.operand_diagnostic(index, Kind::BadInput, format!("here {} takes {}", inst.opcode(), expected.description()))
}
