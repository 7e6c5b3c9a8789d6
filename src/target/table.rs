//! Reads the tables that `tools/extract/run` writes. That script describes their format.
//!
//! The tables stay text. An input uses a few hundred of the 15,000 opcodes, so each is found by binary search and
//! parsed when it is first needed. Another table therefore costs neither compile time nor start-up time.

use std::cmp::Ordering;
use std::sync::OnceLock;

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::desc::{Shape, Support};
use super::related::Finder;
use super::{Flags, InstDesc, Opcode, OperandSpec, OperandType, PhysReg, RegClass, Role, SubReg, class, op};

/// The files of one folder under `tables/`.
#[derive(Clone, Copy)]
pub(super) struct Files {
    pub opcodes: &'static str,
    pub shapes: &'static str,
    pub classes: &'static str,
    pub subregs: &'static str,
}

/// The tables of one release and generation, with what has been parsed of them so far.
pub(super) struct Tables {
    files: Files,
    /// By [`Opcode::index`].
    descs: OnceLock<Vec<OnceLock<Box<InstDesc>>>>,
    classes: OnceLock<Vec<RegClass>>,
    subregs: OnceLock<Vec<SubReg>>,
}

impl Tables {
    pub const fn new(files: Files) -> Self {
        Self { files, descs: OnceLock::new(), classes: OnceLock::new(), subregs: OnceLock::new() }
    }

    #[inline]
    pub fn desc(&self, opcode: Opcode) -> &InstDesc {
        let descs = self.descs.get_or_init(|| Opcode::all().map(|_| OnceLock::new()).collect());
        descs[opcode.index()].get_or_init(|| {
            Box::new(self.files.parse_desc(opcode).unwrap_or_else(|| panic!("the table's row for {opcode} is damaged")))
        })
    }

    /// In the order of the release's numbers for them, which start at 0.
    pub fn classes(&self) -> &[RegClass] {
        self.classes.get_or_init(|| listed(self.files.classes, RegClass::named))
    }

    /// In the order of the release's numbers for them, which start at 1.
    pub fn subregs(&self) -> &[SubReg] {
        self.subregs.get_or_init(|| listed(self.files.subregs, SubReg::named))
    }
}

/// What the first word of each line names.
fn listed<T>(table: &'static str, named: fn(&'static str) -> Option<T>) -> Vec<T> {
    let parse = |line: &'static str| named(line.split_once(' ')?.0);
    table.lines().map(|line| parse(line).expect("the build script lists every name in the tables")).collect()
}

/// A line of `opcodes.txt`.
struct OpcodeRow {
    shape: &'static str,
    support: Support,
    swapped: Option<&'static str>,
}

impl Files {
    fn opcode_row(&self, opcode: Opcode) -> Option<OpcodeRow> {
        let mut words = find_line(self.opcodes, opcode.name())?.split(' ');
        let shape = words.next()?;
        let support = match words.next()? {
            "pseudo" => Support::Pseudo,
            "unavailable" => Support::Unavailable,
            mnemonic => Support::Real { mnemonic },
        };
        Some(OpcodeRow { shape, support, swapped: words.next() })
    }

    fn parse_desc(&self, opcode: Opcode) -> Option<InstDesc> {
        let Some(row) = self.opcode_row(opcode) else {
            // The name is from another release, or it is the encoding of another generation.
            let support = if opcode == op::UNKNOWN { Support::Pseudo } else { Support::Unavailable };
            return Some(InstDesc::opaque(opcode, support));
        };
        let mut shape = parse_shape(find_line(self.shapes, row.shape)?)?;
        shape.flags |= flags_from_name(opcode) | flags_from_operands(&shape);
        let is_available = &|other| self.opcode_row(other).is_some_and(|row| row.support != Support::Unavailable);
        let related = Finder { is_available }.related(opcode, shape.flags, row.swapped);
        Some(InstDesc::new(opcode, row.support, shape, related))
    }
}

/// The rest of the line whose first word is `key`, in a table that is sorted by those words.
fn find_line<'t>(mut table: &'t str, key: &str) -> Option<&'t str> {
    while !table.is_empty() {
        let start = table[..table.len() / 2].rfind('\n').map_or(0, |newline| newline + 1);
        let (line, after) = table[start..].split_once('\n')?;
        let (first_word, rest) = line.split_once(' ')?;
        match key.cmp(first_word) {
            Ordering::Less => table = &table[..start],
            Ordering::Equal => return Some(rest),
            Ordering::Greater => table = after,
        }
    }
    None
}

/// Reads `4 1 | SALU SOP1 | Sdst:=sreg_32 Src0:=sreg_32:I32 | scc |`. The lists are leaked, once for each opcode in
/// use.
fn parse_shape(line: &str) -> Option<Shape> {
    let mut columns = line.split('|').map(str::split_ascii_whitespace);
    let mut counts = columns.next()?.map(|count| count.parse::<u8>().ok());
    let (bytes, result_count) = (counts.next()??, counts.next()??);
    let flags = columns.next()?.map(Flags::from_name).collect::<Option<_>>()?;
    let mut operands: Vec<_> = columns.next()?.map(parse_operand).collect::<Option<_>>()?;
    if operands.iter().all(|operand| operand.role == Role::Other) {
        infer_roles(&mut operands, result_count.into());
    }
    let mut registers = || Some(columns.next()?.map(PhysReg::named).collect::<Option<Vec<_>>>()?.leak());
    let (implicit_defs, implicit_uses) = (registers()?, registers()?);
    Some(Shape { flags, bytes, result_count, operands: operands.leak(), implicit_defs, implicit_uses })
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

fn variant_named<'a, T: Deserialize<'a>>(name: &str) -> Option<T> {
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

#[cfg(test)]
mod tests {
    use super::find_line;

    #[test]
    fn a_line_is_found_by_its_whole_first_word() {
        let table = "A 1\nA_B 2 x\nB 3\n";
        let found = ["A", "A_B", "B", "", "A_", "C"].map(|key| find_line(table, key));
        assert_eq!(found, [Some("1"), Some("2 x"), Some("3"), None, None, None]);
    }
}
