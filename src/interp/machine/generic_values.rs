//! How the virtual registers of GlobalISel's generic MIR hold their values.
//!
//! A register without a bank has a value in each thread, as in LLVM IR. One with a bank behaves as the hardware's
//! would, so that a divergent value in `sgpr` gives wrong results. The elements of a vector lie side by side.
//!
//! ```text
//! %0:_(s32)      per thread          %2:_(s1)       per thread, as a whole mask in which only its own bit counts
//! %1:sgpr(s32)   per wave            %3:vcc(s1)     one thread mask for the wave
//! ```

use num_bigint::BigInt;

use super::place::Source;
use crate::analysis::DefUse;
use crate::ir::{Function, IdSet, InstRef, LowLevelType, Reg, RegisterBank, VReg};
use crate::llvm_ir::{TypeKind, literal};
use crate::semantics::generic::{ElementType, ValueType};
use crate::source::{Diagnostic, Kind};
use crate::target::{Bank, Flags, Opcode, op};

/// An operand of a generic instruction.
#[derive(Clone, Copy)]
pub(super) struct Typed {
    pub source: Source,
    pub ty: ValueType,
    /// It is an `s1`, and each thread's value is that thread's bit of `source`.
    pub is_mask: bool,
}

pub(super) struct GenericValues {
    def_use: DefUse,
    has_banks: bool,
    /// The masks that `llvm.amdgcn.end.cf` and its kin read. They have no bank at first, but belong to the wave.
    saved_masks: IdSet<VReg>,
}

impl GenericValues {
    /// `None` if the function has been selected.
    pub fn new(func: &Function) -> Option<Self> {
        func.is_generic().then_some(())?;
        let (def_use, mut saved_masks) = (DefUse::new(func), IdSet::default());
        let reads_mask = |inst: &InstRef| {
            matches!(selected_opcode(*inst), op::SI_ELSE | op::SI_LOOP | op::SI_IF_BREAK | op::SI_END_CF)
        };
        let last_input = |inst: InstRef| inst.reads().filter_map(|read| read.virtual_reg()).next_back();
        let mut pending = Vec::from_iter(func.all_insts().filter(reads_mask).filter_map(last_input));
        while let Some(mask) = pending.pop() {
            let def = def_use.defining_inst(func, mask).filter(|def| def.is_phi() || def.opcode() == op::COPY);
            if saved_masks.insert(mask) {
                pending.extend(def.into_iter().flat_map(InstRef::reads).filter_map(|read| read.virtual_reg()));
            }
        }
        Some(Self { def_use, has_banks: func.has_register_banks(), saved_masks })
    }

    /// How many lanes a register takes, and whether each thread has its own. `None` if its class says that.
    pub fn storage(&self, func: &Function, vreg: VReg) -> Option<(u32, bool)> {
        let ty = func.low_level_type(Reg::Virtual(vreg))?;
        let (def, has_class) = (self.def_use.defining_inst(func, vreg), func.class(vreg).bank() != Bank::Unselected);
        let is_constant = def.is_some_and(|def| {
            matches!(def.opcode(), op::G_CONSTANT | op::G_FCONSTANT | op::G_GLOBAL_VALUE | op::G_FRAME_INDEX)
        });
        // The legalizer gives a class to the condition of `SI_IF`, long before a pass makes a real mask of it.
        let is_early = !self.has_banks && def.is_some_and(|def| def.is(Flags::GLOBAL_ISEL));
        let per_thread = match func.register_bank(vreg) {
            None => !is_constant && !self.saved_masks.contains(vreg),
            Some(RegisterBank::Vcc) => is_early && !is_constant,
            Some(_) if has_class => return None,
            Some(bank) => bank != RegisterBank::Sgpr,
        };
        let bits = if is_mask(func, vreg) { func.target.wave.threads() } else { ty.bits().min(MAX_BITS) as u32 };
        Some((bits.div_ceil(16), per_thread))
    }

    /// The instruction that defines operand `index`, seen through copies.
    pub fn definition<'f>(&self, inst: InstRef<'f>, index: usize) -> Option<InstRef<'f>> {
        const MOST_COPIES: usize = 8;
        let def = |inst: InstRef<'f>, index: usize| {
            self.def_use.defining_inst(inst.func, inst.operands().get(index)?.virtual_reg()?)
        };
        let copied = |&copy: &InstRef<'f>| def(copy, 1).filter(|_| copy.opcode() == op::COPY);
        std::iter::successors(def(inst, index), copied).take(MOST_COPIES).last()
    }

    /// The value of operand `index`, if it is an immediate or a `G_CONSTANT` of at most 64 bits.
    pub fn constant(&self, inst: InstRef, index: usize) -> Option<u64> {
        let immediate = inst.operands().get(index)?.imm().map(|value| value as u64);
        immediate.or_else(|| self.definition(inst, index).and_then(constant_value)?.try_into().ok())
    }
}

/// The widest value that runs. The limit keeps a huge type in the input from causing a huge allocation.
const MAX_BITS: u64 = 1 << 16;

/// `None` for a type that is empty or too wide to run.
pub(super) fn value_type(ty: LowLevelType) -> Option<ValueType> {
    let count = u32::from(ty.elements.max(1));
    (1..=MAX_BITS)
        .contains(&ty.bits())
        .then(|| ValueType { element: ElementType::Integer(ty.bits() as u32 / count), count })
}

/// Refuses a function with a register whose width is not known, or is too great.
pub(super) fn require_runnable_types(func: &Function) -> Result<(), Diagnostic> {
    let is_refused = |vreg: VReg| match func.low_level_type(Reg::Virtual(vreg)) {
        Some(ty) => value_type(ty).is_none(),
        None => func.class(vreg).bank() == Bank::Unselected,
    };
    let suspects = func.vregs.ids().any(is_refused).then(|| func.all_insts()).into_iter().flatten();
    for inst in suspects.filter(|inst| !inst.is_debug()) {
        if let Some((index, ..)) = inst.virtual_regs().find(|&(_, vreg, _)| is_refused(vreg)) {
            let message = format!("a register needs a class, or a type of 1 to {MAX_BITS} bits, to run");
            return Err(inst.operand_diagnostic(index, Kind::Unsupported, message));
        }
    }
    Ok(())
}

pub(super) fn is_mask(func: &Function, vreg: VReg) -> bool {
    func.low_level_type(Reg::Virtual(vreg)) == Some(LowLevelType::scalar(1))
        && matches!(func.register_bank(vreg), None | Some(RegisterBank::Vcc))
}

/// The opcode of `inst`, or the pseudo-opcode that its intrinsic will become if that decides which threads run.
pub(super) fn selected_opcode(inst: InstRef) -> Opcode {
    match inst.intrinsic().and_then(|name| name.strip_prefix("llvm.amdgcn.")) {
        Some("if") => op::SI_IF,
        Some("else") => op::SI_ELSE,
        Some("loop") => op::SI_LOOP,
        Some("if.break") => op::SI_IF_BREAK,
        Some("end.cf") => op::SI_END_CF,
        Some("strict.wwm" | "wwm") => op::STRICT_WWM,
        Some("set.inactive") => op::V_SET_INACTIVE_B32,
        _ => inst.opcode(),
    }
}

/// The bits of a `G_CONSTANT` or a `G_FCONSTANT`, as a number that is not negative.
pub(super) fn constant_value(inst: InstRef) -> Option<BigInt> {
    matches!(inst.opcode(), op::G_CONSTANT | op::G_FCONSTANT).then_some(())?;
    let bits = value_type(inst.func.low_level_type(inst.result()?.reg)?)?.bits();
    let (ty, text) = inst.spelling(1)?.split_once(' ')?;
    let value = match (ty, text.trim()) {
        ("half", text) => literal(text, &TypeKind::Half)?.into(),
        ("bfloat", text) => literal(text, &TypeKind::BFloat)?.into(),
        ("float", text) => literal(text, &TypeKind::Float)?.into(),
        ("double", text) => literal(text, &TypeKind::Double)?.into(),
        (_, "true") => BigInt::from(1),
        (_, "false") => BigInt::ZERO,
        (_, text) => text.parse().ok()?,
    };
    Some(value & ((BigInt::from(1) << bits) - 1))
}
