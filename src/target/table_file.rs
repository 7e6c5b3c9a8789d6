//! Reads a table that `tools/extract/run` wrote, for `--tables`. The built-in `tables.txt` has the same form.
//!
//! ```text
//! mirlane tables 1
//! [isas]                                      RELEASE GENERATION
//! 22 Gfx11
//! [chips]                                     Each other row is KEY ISAS REST. ISAS is a hexadecimal set of
//! gfx1100 1 TRUE16 MOVREL                     the instruction sets that it holds for, the first being bit 0.
//! [classes]
//! 0038 3f vgpr_32 32 1 | 30 31 | vgpr:0:255:1         number; name, bits, allocatable | superclasses | members
//! [masks]
//! csr_amdgpu_agprs 3f agpr:32:255:1                   the registers that a call preserves
//! [opcodes]
//! V_SUB_U32_e32 1 c07f1a2b v_sub_nc_u32 V_SUBREV_U32_e32      shape, mnemonic, commuted opcode
//! [shapes]
//! 5e0c11d9 3f 4 1 | SALU SOP1 | Sdst:=sreg_32 Src0:=sreg_32:I32 | scc |
//! [subregs]                                   A shape is: bytes, results, passes | flags | operands | defs | uses
//! 0003 3f sub0 0 32 3                                 number; name, first bit, bits, LLVM's lane mask
//! ```
//!
//! An opcode keeps its meaning by its name and the roles of its operands. A new name can be read, printed and checked,
//! but has no meaning. Neither has an opcode that lacks an operand which all the built-in releases give it.
//!
//! A table describes one release. It may add names until there are 65,536 opcodes or classes, and an opcode may have 32
//! operands. What is loaded stays in memory until the process ends.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::built_in::{self, OpcodeRow, Sections};
use super::desc::Support;
use super::reg_class::Members;
use super::table::{LoadedRows, ParsedShape, Tables, variant_named};
use super::{Generation, Isa, Opcode, RegClass, Release, Role};
use crate::source::{Diagnostic, Source};

const HEADER: &str = "mirlane tables 1";
const SECTIONS: [&str; 7] = ["isas", "chips", "classes", "masks", "opcodes", "shapes", "subregs"];

/// The text at fault, and what should be there.
struct Damage<'s> {
    at: &'s str,
    expected: String,
}

fn expected<'s>(what: impl Into<String>, at: &'s str) -> Damage<'s> {
    Damage { at, expected: what.into() }
}

struct Row<'s> {
    line: &'s str,
    key: &'s str,
    isas: u32,
    rest: &'s str,
}

/// A table that has been cut into rows. No name in it has been looked up yet.
struct TableFile<'s> {
    release: u32,
    generations: Vec<Generation>,
    /// The text of each of [`SECTIONS`].
    sections: [&'s str; SECTIONS.len()],
    classes: Vec<Row<'s>>,
    opcodes: Vec<Row<'s>>,
    shapes: Vec<Row<'s>>,
}

impl Release {
    pub fn load(source: Source) -> Result<Self, Diagnostic> {
        let source: &'static Arc<Source> = Box::leak(Box::new(Arc::new(source)));
        TableFile::parse(source.text()).and_then(TableFile::install).map_err(|Damage { at, expected }| {
            Diagnostic::bad_input(format!("expected {expected}"))
                .label(source, source.span_of(at), "")
                .with_help("write the table with the `tools/extract/run` of this version of mirlane")
        })
    }
}

/// Reads as much of a table as needs no memory to be kept.
#[cfg(feature = "fuzzing")]
pub fn read_table(text: &str) {
    for row in TableFile::parse(text).iter().flat_map(|file| file.shapes.iter().chain(&file.classes)) {
        _ = (ParsedShape::of(row.rest), parse_class(row.rest));
    }
}

impl<'s> TableFile<'s> {
    fn parse(text: &'s str) -> Result<Self, Damage<'s>> {
        let first_line = |text: &'s str| text.lines().next().unwrap_or(text);
        let after = |line: &str, text: &'s str| {
            let rest = text.strip_prefix(line).and_then(|rest| rest.strip_prefix('\n').or(rest.strip_prefix("\r\n")));
            rest.ok_or_else(|| expected(format!("`{line}`"), first_line(text)))
        };
        let (mut rest, mut sections) = (after(HEADER, text)?, [""; SECTIONS.len()]);
        for (name, section) in SECTIONS.iter().zip(&mut sections) {
            let body = after(&format!("[{name}]"), rest)?;
            (*section, rest) = body.split_at(body.find("\n[").map_or(body.len(), |end| end + 1));
        }
        let [isas, chips, classes, masks, opcodes, shapes, subregs] = sections;
        for section in [chips, masks, subregs] {
            rows(section)?;
        }
        let (release, generations) = parse_isas(isas)?;
        Ok(Self {
            release,
            generations,
            sections,
            classes: rows(classes)?,
            opcodes: rows(opcodes)?,
            shapes: rows(shapes)?,
        })
    }
}

fn rows(section: &str) -> Result<Vec<Row<'_>>, Damage<'_>> {
    let row = |line| {
        let mut words = str::splitn(line, 3, ' ');
        let (key, isas) = (words.next()?, u32::from_str_radix(words.next()?, 16).ok()?);
        Some(Row { line, key, isas, rest: words.next().unwrap_or_default() })
    };
    section.lines().map(|line| row(line).ok_or_else(|| expected("a key and a hexadecimal number", line))).collect()
}

fn parse_isas(section: &str) -> Result<(u32, Vec<Generation>), Damage<'_>> {
    let (mut release, mut generations) = (None, Vec::new());
    for line in section.lines() {
        let parsed = line.split_once(' ').and_then(|(number, name)| number.parse().ok().zip(variant_named(name)));
        let (number, generation) = parsed.ok_or_else(|| expected("a release and a generation", line))?;
        if *release.get_or_insert(number) != number || generations.contains(&generation) {
            return Err(expected("one build of LLVM, and this line starts another", line));
        }
        generations.push(generation);
    }
    let is_whole = generations.len() == Release::default().0.len();
    release
        .filter(|_| is_whole)
        .map(|release| (release, generations))
        .ok_or_else(|| expected("every generation", section))
}

/// The name, the width, whether the class is allocatable, and those of its members that mirlane knows.
fn parse_class(rest: &str) -> Option<(&str, u16, bool, Vec<Members>)> {
    let [head, _, members] = Vec::from_iter(rest.split('|'))[..] else { return None };
    let [name, bits, is_allocatable] = Vec::from_iter(head.split_whitespace())[..] else { return None };
    Some((
        name,
        bits.parse().ok()?,
        is_allocatable == "1",
        members.split_whitespace().filter_map(Members::parse).collect(),
    ))
}

impl TableFile<'static> {
    fn install(self) -> Result<Release, Damage<'static>> {
        for row in &self.classes {
            let (name, bits, is_allocatable, members) =
                parse_class(row.rest).ok_or_else(|| expected("a register class", row.line))?;
            // A class of a width that no register has can be left out, unless a shape below names it.
            RegClass::intern(name, bits, is_allocatable, members);
        }
        let opcodes: &'static LoadedRows = Box::leak(Box::new(self.opcode_rows()?));
        let [_, chips, classes, masks, _, _, subregs] = self.sections;
        let sections: &'static Sections = Box::leak(Box::new(Sections { chips, classes, masks, subregs }));
        let isa =
            |(generation, position)| Isa::new(self.release, generation, Tables::new(position, sections, Some(opcodes)));
        Ok(Release(Vec::from_iter(self.generations.iter().copied().zip(0..).map(isa)).leak()))
    }

    fn opcode_rows(&self) -> Result<LoadedRows, Damage<'static>> {
        let mut shapes = FxHashMap::default();
        for row in &self.shapes {
            let parsed = ParsedShape::of(row.rest).ok_or_else(|| expected("the shape of an opcode", row.line))?;
            shapes.insert(row.key, (row.rest, parsed));
        }
        let mut rows = LoadedRows::default();
        for row in &self.opcodes {
            let mut words = row.rest.split(' ');
            let (Some((shape, parsed)), Some(mnemonic)) = (words.next().and_then(|key| shapes.get(key)), words.next())
            else {
                return Err(expected("the key of a shape, and a mnemonic", row.line));
            };
            let intern = |name| Opcode::intern(name).ok_or_else(|| expected("fewer opcodes", row.line));
            let (opcode, swapped) = (intern(row.key)?, words.next().map(intern).transpose()?);
            if keeps_its_operands(opcode, shape, parsed) {
                let loaded = OpcodeRow { shape, support: Support::spelled(mnemonic), swapped };
                let bits = (0..self.generations.len()).map(|position| 1 << position).filter(|bit| row.isas & bit != 0);
                rows.extend(bits.map(|bit| ((opcode, bit), loaded)));
            }
        }
        Ok(rows)
    }
}

/// Whether `opcode` has the results and the roles that it has in some built-in table. Code relies on finding those.
fn keeps_its_operands(opcode: Opcode, text: &str, shape: &ParsedShape) -> bool {
    let has = |role| role == Role::Other || shape.operands.iter().any(|operand| operand.role == role);
    let is_kept = |known: ParsedShape| {
        known.result_count == shape.result_count
            && known.operands.len() <= shape.operands.len()
            && known.operands.iter().all(|operand| has(operand.role))
    };
    let known = || built_in::shapes_of(opcode);
    known().next().is_none() || known().any(|known| known == text) || known().filter_map(ParsedShape::of).any(is_kept)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::{Chip, Family, Target, class, op};

    /// The rows of LLVM 22, with a new class and a new opcode, and with an opcode that has lost an operand.
    fn later_table() -> String {
        let text = include_str!("tables.txt");
        let (isas, rest) = (&text[..text.find("21 Gfx11").unwrap()], &text[text.find("[chips]").unwrap()..]);
        let new_opcodes = "V_FUTURE_B32 3f new v_future_b32\nS_NOT_B32 3f new s_not_b32\n";
        let rest = String::from_iter(rest.split_inclusive('\n').filter(|line| !line.starts_with("S_NOT_B32 ")))
            .replace("[masks]\n", "9999 3f vgpr_32_even 32 1 | | vgpr:0:254:2\n[masks]\n")
            .replace(
                "[shapes]\n",
                &format!("{new_opcodes}[shapes]\nnew 3f 4 1 | VALU | Vdst:=vgpr_32_even | | exec\n"),
            );
        isas.replace("22 ", "23 ") + &rest
    }

    fn load(text: &str) -> Result<Release, Diagnostic> {
        Release::load(Source::new("later.tables", text.to_owned()).unwrap())
    }

    #[test]
    fn a_loaded_table_keeps_old_meanings_and_adds_new_names() {
        let isa = Target::in_release(Chip::named("gfx1150").unwrap(), load(&later_table()).unwrap()).isa;
        assert_eq!((isa.release, isa.desc(op::V_ADD_F32_e64)), (23, Isa::DEFAULT.desc(op::V_ADD_F32_e64)));
        assert!(!isa.has(op::S_NOT_B32));

        let (future, even) = (Opcode::named("V_FUTURE_B32").unwrap(), RegClass::named("vgpr_32_even").unwrap());
        assert_eq!((future.name(), future.family()), ("V_FUTURE_B32", Family::UNKNOWN));
        assert!(isa.has(future) && !Isa::DEFAULT.has(future));
        assert!(even.is_vgpr() && even.is_within(class::VS_32) && !class::VGPR_32.is_within(even));
        assert_eq!(class::VS_32.common(even), Some(even));
    }

    #[test]
    fn damage_is_reported_at_its_line() {
        let text = later_table();
        let line_of = |text: &str| load(text).unwrap_err().location().unwrap().1;
        assert_eq!(line_of("mirlane tables 2\n"), 1);
        assert_eq!(line_of(include_str!("tables.txt")), 9);
        assert_eq!(line_of(&text.replacen("gfx1030 4104", "gfx1030 x", 1)), 11);
        let cut = &text[..text.find("[subregs]").unwrap()];
        assert_eq!(line_of(cut), cut.lines().count() + 1);
    }
}
