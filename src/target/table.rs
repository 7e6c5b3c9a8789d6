//! Makes descriptors from the rows of a table.
//!
//! An input uses a few hundred of the 24,000 opcodes, so each row is parsed when it is first needed. Another release or
//! generation therefore costs neither compile time nor start-up time.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::built_in::{self, OpcodeRow, Sections};
use super::desc::{Shape, Support};
use super::related::Finder;
use super::{Flags, InstDesc, Opcode, OperandSpec, OperandType, PhysReg, RegClass, Role, SubReg, class, op};

/// The descriptors of this many opcodes are allocated together.
const PAGE: usize = 256;
type Page = [OnceLock<Box<InstDesc>>; PAGE];

/// The rows of one section that hold for one instruction set.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    section: &'static str,
    isa: u32,
}

impl Rows {
    /// The key and the rest of each.
    pub fn iter(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.section.lines().filter_map(move |line| {
            let mut words = line.splitn(3, ' ');
            let (key, isas) = (words.next()?, u32::from_str_radix(words.next()?, 16).ok()?);
            (isas & self.isa != 0).then(|| (key, words.next().unwrap_or_default()))
        })
    }
}

/// The rows of a table from `--tables`, by their opcode and the bit of their instruction set.
pub(super) type LoadedRows = FxHashMap<(Opcode, u32), OpcodeRow>;

/// The rows of one release and generation, with what has been parsed of them so far.
pub(super) struct Tables {
    /// The bit that marks its rows.
    isa: u32,
    sections: &'static Sections,
    /// `None` if the rows are built in.
    loaded: Option<&'static LoadedRows>,
    /// Whether the generation's VOP3 encoding can have a literal. LLVM's operand types do not say.
    pub has_vop3_literal: bool,
    /// By [`Opcode::index`].
    descs: [OnceLock<Box<Page>>; (u16::MAX as usize + 1) / PAGE],
    classes: OnceLock<Vec<Option<RegClass>>>,
    subregs: OnceLock<Vec<Option<SubReg>>>,
}

impl Tables {
    pub const fn built_in(position: u32) -> Self {
        Self::new(position, &built_in::SECTIONS, None)
    }

    /// `position` is that of the instruction set among those of its table.
    pub const fn new(position: u32, sections: &'static Sections, loaded: Option<&'static LoadedRows>) -> Self {
        Self {
            isa: 1 << position,
            sections,
            loaded,
            has_vop3_literal: true,
            descs: [const { OnceLock::new() }; _],
            classes: OnceLock::new(),
            subregs: OnceLock::new(),
        }
    }

    #[inline]
    pub fn desc(&self, opcode: Opcode) -> &InstDesc {
        let page = self.descs[opcode.index() / PAGE].get_or_init(|| Box::new([const { OnceLock::new() }; _]));
        page[opcode.index() % PAGE].get_or_init(|| {
            Box::new(self.parse_desc(opcode).unwrap_or_else(|| panic!("the table's row for {opcode} is damaged")))
        })
    }

    /// In the order of the release's numbers for them, which start at 0.
    pub fn classes(&self) -> &[Option<RegClass>] {
        self.classes.get_or_init(|| self.listed(self.sections.classes, RegClass::named))
    }

    /// In the order of the release's numbers for them, which start at 1.
    pub fn subregs(&self) -> &[Option<SubReg>] {
        self.subregs.get_or_init(|| self.listed(self.sections.subregs, SubReg::named))
    }

    /// Each chip with the names of its features.
    pub const fn chips(&self) -> Rows {
        Rows { section: self.sections.chips, isa: self.isa }
    }

    /// Each register mask with the registers that it preserves.
    pub const fn masks(&self) -> Rows {
        Rows { section: self.sections.masks, isa: self.isa }
    }

    fn listed<T>(&self, section: &'static str, named: fn(&'static str) -> Option<T>) -> Vec<Option<T>> {
        Rows { section, isa: self.isa }.iter().map(|(_, rest)| named(rest.split(' ').next()?)).collect()
    }

    fn opcode_row(&self, opcode: Opcode) -> Option<OpcodeRow> {
        match self.loaded {
            Some(rows) => rows.get(&(opcode, self.isa)).copied(),
            None => built_in::opcode_row(opcode, self.isa),
        }
    }

    fn parse_desc(&self, opcode: Opcode) -> Option<InstDesc> {
        let Some(row) = self.opcode_row(opcode) else {
            // The name is from another release, or it is the encoding of another generation.
            let support = if opcode == op::UNKNOWN { Support::Pseudo } else { Support::Unavailable };
            return Some(InstDesc::opaque(opcode, support));
        };
        let mut shape = ParsedShape::of(row.shape)?;
        if !self.has_vop3_literal && shape.flags.contains(Flags::VOP3) && row.support != Support::Pseudo {
            shape.operands.iter_mut().for_each(|operand| operand.inline_only |= operand.takes_constants());
        }
        let mut shape = shape.leak();
        shape.flags |= flags_from_name(opcode) | flags_from_operands(&shape);
        let is_available = &|other| self.opcode_row(other).is_some_and(|row| row.support != Support::Unavailable);
        let related = Finder { is_available }.related(opcode, shape.flags, row.swapped);
        Some(InstDesc::new(opcode, row.support, shape, related))
    }
}

/// A [`Shape`] that owns its lists.
pub(super) struct ParsedShape {
    flags: Flags,
    bytes: u8,
    pub result_count: u8,
    passes: u8,
    pub operands: Vec<OperandSpec>,
    implicit_defs: Vec<PhysReg>,
    implicit_uses: Vec<PhysReg>,
}

impl ParsedShape {
    /// Reads `4 1 | SALU SOP1 | Sdst:=sreg_32 Src0:=sreg_32:I32 | scc |`.
    pub fn of(line: &str) -> Option<Self> {
        let mut columns = line.split('|').map(str::split_ascii_whitespace);
        let mut counts = columns.next()?.map(|count| count.parse::<u8>().ok());
        let (bytes, result_count) = (counts.next()??, counts.next()??);
        let passes = counts.next().unwrap_or(Some(0))?;
        let flags = columns.next()?.map(Flags::from_name).collect::<Option<_>>()?;
        let mut operands: Vec<_> = columns.next()?.map(parse_operand).collect::<Option<_>>()?;
        if operands.iter().all(|operand| operand.role == Role::Other) {
            infer_roles(&mut operands, result_count.into());
        }
        // No MIR that mirlane can parse names a register that it does not know, so such a one can be left out.
        let mut registers = || Some(columns.next()?.filter_map(PhysReg::named).collect());
        let (implicit_defs, implicit_uses) = (registers()?, registers()?);
        let is_sound = operands.len() <= InstDesc::MAX_OPERANDS
            && usize::from(result_count) <= operands.len()
            && passes <= InstDesc::MAX_PASSES
            && operands.iter().filter_map(|operand| operand.tied_to).all(|tied| usize::from(tied) < operands.len());
        is_sound.then_some(Self { flags, bytes, result_count, passes, operands, implicit_defs, implicit_uses })
    }

    /// The lists are leaked, once for each opcode in use.
    fn leak(self) -> Shape {
        let Self { flags, bytes, result_count, passes, .. } = self;
        let (implicit_defs, implicit_uses) = (self.implicit_defs.leak(), self.implicit_uses.leak());
        Shape { flags, bytes, result_count, passes, operands: self.operands.leak(), implicit_defs, implicit_uses }
    }
}

/// Reads `Src2:=sreg_32_xexec/sreg_64_xexec` or `Src0:=vs_32:F32:inline`.
fn parse_operand(text: &str) -> Option<OperandSpec> {
    let mut words = text.split(':');
    let mut spec = OperandSpec { role: variant_named(words.next()?)?, ..OperandSpec::ANY };
    for word in words {
        if let Some(names) = word.strip_prefix('=') {
            let (wave32, wave64) = names.split_once('/').unwrap_or((names, names));
            spec.classes = Some([RegClass::named(wave32)?, RegClass::named(wave64)?]);
            spec.ty = OperandType::Register;
        } else if let Some(index) = word.strip_prefix("tied") {
            spec.tied_to = Some(index.parse().ok()?);
        } else {
            match word {
                "inline" => spec.inline_only = true,
                "early" => spec.early_clobber = true,
                _ => spec.ty = variant_named(word)?,
            }
        }
    }
    Some(spec)
}

pub(super) fn variant_named<'a, T: Deserialize<'a>>(name: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<Error>::new(name)).ok()
}

/// LLVM leaves the operands of most pseudo-opcodes unnamed. Their registers get the roles that a real opcode's would
/// have.
fn infer_roles(operands: &mut [OperandSpec], result_count: usize) {
    let first_class = operands.first().and_then(|operand| operand.classes).map(|[wave32, _]| wave32);
    let is_vector = first_class.is_some_and(RegClass::takes_vgprs);
    let mut results = if is_vector { [Role::Vdst, Role::Sdst] } else { [Role::Sdst, Role::CarryOut] }.into_iter();
    let mut sources = [Role::Src0, Role::Src1, Role::Src2].into_iter();
    for (index, operand) in operands.iter_mut().enumerate().filter(|(_, operand)| operand.classes.is_some()) {
        operand.role = if index < result_count { results.next() } else { sources.next() }.unwrap_or(Role::Other);
    }
}

/// The flags that LLVM has no column for, or omits.
fn flags_from_name(opcode: Opcode) -> Flags {
    match opcode {
        op::COPY | op::PHI | op::IMPLICIT_DEF => Flags::COPY_LIKE,
        op::REG_SEQUENCE | op::INSERT_SUBREG | op::EXTRACT_SUBREG | op::SUBREG_TO_REG => Flags::COPY_LIKE,
        _ if opcode.is_debug() => Flags::DEBUG,
        _ if opcode.name().starts_with("V_MOV_B32_dpp8") => Flags::CONVERGENT,
        _ if opcode.name().starts_with("V_S_") => Flags::PSEUDO_SCALAR,
        // These give each thread what another has, or has loaded.
        _ if ["V_PERMLANE16_SWAP", "V_PERMLANE32_SWAP", "_TR_B"].iter().any(|word| opcode.name().contains(word)) => {
            Flags::NEVER_UNIFORM
        }
        _ => Flags::empty(),
    }
}

/// The flags that spare a caller a look at each operand.
fn flags_from_operands(shape: &Shape) -> Flags {
    let (results, inputs) = shape.operands.split_at(shape.operands.len().min(shape.result_count.into()));
    let takes_half =
        |spec: &OperandSpec| spec.classes.is_some_and(|[own, _]| own.is_within(class::VS_16) && own.takes_vgprs());
    let mut flags = Flags::empty();
    flags.set(Flags::HALF_OPERANDS, shape.operands.iter().any(takes_half));
    flags.set(Flags::MASK_INPUTS, inputs.iter().any(OperandSpec::is_thread_mask));
    flags.set(Flags::MASK_RESULTS, results.iter().any(OperandSpec::is_thread_mask));
    flags.set(Flags::SETS_EXEC, shape.implicit_defs.contains(&PhysReg::EXEC));
    flags
        .set(Flags::IMPLIES_VCC, shape.implicit_defs.iter().chain(shape.implicit_uses).any(|&reg| reg == PhysReg::VCC));
    flags
}
