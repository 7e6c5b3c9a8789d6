//! The names of opcodes, their families, and an index of their rows.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::names;
use crate::output::{array, included, write_file};
use crate::tables::{Tables, columns};

/// The name of `op::UNKNOWN`. No MIR token can spell it.
const UNKNOWN: &str = "?";

/// An opcode with one of these in its name gets no constant. There are thousands, and no code names one of them.
const WITHOUT_CONSTANT: [&str; 9] =
    ["IMAGE_", "TBUFFER_", "VBUFFER", "ADDR64", "_gfx80", "_sdwa", "_agpr", "MFMA", "V_DUAL_"];

/// All the opcodes that start with one of these and `_` form one family.
const MERGED_FAMILIES: [&str; 3] = ["IMAGE", "V_DUAL", "TBUFFER"];

/// Words in a memory opcode's name that give its addressing or its result, not its operation.
const MEMORY_FORMS: [&str; 14] = [
    "SADDR", "SVS", "ST", "RTN", "OFFEN", "IDXEN", "BOTHEN", "OFFSET", "ADDR64", "VBUFFER", "TFE", "IMM", "SGPR",
    "NORTN",
];

pub fn write(tables: &Tables) {
    let family_of = families_by_opcode(tables);
    let opcodes = Vec::from_iter(family_of.keys().copied());
    let families = Vec::from_iter(BTreeSet::from_iter(family_of.values().map(String::as_str)));
    let number = |family: &String| families.binary_search(&family.as_str()).expect("a listed family") as u16;
    let family_numbers = included("opcode_families.bin", family_of.values().map(number).map(u16::to_le_bytes));

    let code = names::table("opcode", &opcodes)
        + &family_enum(&families)
        + &array("FAMILIES", "Family", families.iter().map(|family| format!("Family::{family}")))
        + &format!("static FAMILY_NUMBERS: &[[u8; 2]] = {family_numbers};\n");
    write_file("opcodes.rs", code);
    write_file("opcode_constants.rs", constants(&opcodes));
    write_rows(tables, &opcodes);
}

/// Lays out what `src/target/built_in.rs` reads.
fn write_rows(tables: &Tables, opcodes: &[&str]) {
    // Shapes and mnemonics are lines of one text, and a row has their offsets.
    let (mut text, mut offsets) = (String::new(), HashMap::new());
    let mut intern = |line| {
        *offsets.entry(line).or_insert_with(|| {
            let offset = text.len() as u32;
            text.extend([line, "\n"]);
            offset
        })
    };
    let shapes = HashMap::<_, _>::from_iter(tables.rows("shapes").map(|row| (row.key, row.rest)));
    assert_eq!(shapes.len(), tables.rows("shapes").count(), "two shapes have one hash");
    let id = |name| opcodes.binary_search(&name).expect("a listed opcode");

    let mut rows = vec![Vec::new(); opcodes.len()];
    for row in tables.rows("opcodes") {
        let words = Vec::from_iter(row.rest.split(' '));
        let swapped = words.get(2).map_or(u32::MAX, |&name| id(name) as u32);
        rows[id(row.key)].push([row.isas, intern(shapes[words[0]]), intern(words[1]), swapped]);
    }
    let mut starts = vec![0];
    for (id, own) in rows.iter().enumerate() {
        starts.push(starts[id] + own.len() as u32);
    }
    write_file("opcode_text.txt", text);
    write_file("opcode_starts.bin", Vec::from_iter(starts.into_iter().flat_map(u32::to_le_bytes)));
    write_file("opcode_rows.bin", Vec::from_iter(rows.into_iter().flatten().flatten().flat_map(u32::to_le_bytes)));
}

fn families_by_opcode<'a>(tables: &Tables<'a>) -> BTreeMap<&'a str, String> {
    let memory_shapes = BTreeSet::from_iter(tables.rows("shapes").filter_map(|row| {
        let [_, flags] = columns(row.rest);
        ["SMEM", "FLAT", "MUBUF", "DS"].iter().any(|flag| flags.contains(flag)).then_some(row.key)
    }));
    let mut families = BTreeMap::from([(UNKNOWN, "UNKNOWN".to_owned())]);
    for row in tables.rows("opcodes") {
        let (shape, _) = row.rest.split_once(' ').expect("a shape and a mnemonic");
        families.entry(row.key).or_insert_with(|| family(row.key, memory_shapes.contains(shape)));
    }
    families
}

fn family(opcode: &str, is_memory: bool) -> String {
    let is_member = |family: &&str| opcode.strip_prefix(family).is_some_and(|rest| rest.starts_with('_'));
    if let Some(family) = MERGED_FAMILIES.into_iter().find(is_member) {
        return family.to_owned();
    }
    // LLVM writes encodings and flavours in lower case, as in `_t16_e64`.
    let is_form = |word: &str| word.starts_with(char::is_lowercase) || is_memory && MEMORY_FORMS.contains(&word);
    Vec::from_iter(opcode.split('_').filter(|word| !is_form(word))).join("_")
}

fn family_enum(families: &[&str]) -> String {
    format!(
        "/// What an opcode is apart from its encoding, its 16-bit flavour and its addressing:\n\
         /// `V_ADD_F16` for `V_ADD_F16_t16_e64`, `GLOBAL_ATOMIC_ADD` for `GLOBAL_ATOMIC_ADD_SADDR_RTN`.\n\
         #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]\n\
         #[allow(non_camel_case_types, clippy::upper_case_acronyms)]\n\
         pub(crate) enum Family {{\n{}\n}}\n",
        families.join(",\n"),
    )
}

fn constants(opcodes: &[&str]) -> String {
    let mut code = String::new();
    for (id, &name) in opcodes.iter().enumerate() {
        if !WITHOUT_CONSTANT.iter().any(|word| name.contains(word)) {
            let name = if name == UNKNOWN { "UNKNOWN" } else { name };
            code += &format!("pub(crate) const {name}: Opcode = Opcode({id});\n");
        }
    }
    code
}
