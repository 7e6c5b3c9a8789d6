//! Opcodes, their shapes and their families.

use std::collections::{BTreeMap, BTreeSet};

use crate::classes::Class;
use crate::{array, array_of_few, columns, constants_for, names};

/// Words in a memory opcode's name that give its addressing or its result, not its operation.
const MEMORY_FORMS: [&str; 14] = [
    "SADDR", "SVS", "ST", "RTN", "OFFEN", "IDXEN", "BOTHEN", "OFFSET", "ADDR64", "VBUFFER", "TFE", "IMM", "SGPR",
    "NORTN",
];

/// Flags that LLVM has no column for, or omits, with the opcodes that have them.
const NAMED_FLAGS: [(&str, &[&str]); 3] = [
    ("CONVERGENT", &["V_MOV_B32_dpp8_gfx11"]),
    ("COPY_LIKE", &["COPY", "PHI", "REG_SEQUENCE", "INSERT_SUBREG", "EXTRACT_SUBREG", "SUBREG_TO_REG", "IMPLICIT_DEF"]),
    ("DEBUG", &["DBG_VALUE", "DBG_VALUE_LIST", "DBG_INSTR_REF", "DBG_PHI", "DBG_LABEL"]),
];

#[derive(Clone)]
struct Shape<'a> {
    bytes: &'a str,
    defs: usize,
    flags: Vec<&'a str>,
    operands: Vec<&'a str>,
    implicit_defs: Vec<&'a str>,
    implicit_uses: Vec<&'a str>,
}

struct Opcode<'a> {
    name: &'a str,
    mnemonic: &'a str,
    swapped: Option<&'a str>,
    shape: usize,
}

pub struct Table<'a> {
    shapes: Vec<Shape<'a>>,
    opcodes: Vec<Opcode<'a>>,
}

impl<'a> Table<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (mut shapes, mut opcodes) = (Vec::new(), Vec::new());
        for line in text.lines() {
            if line.starts_with(' ') {
                let words: Vec<_> = line.split_whitespace().collect();
                opcodes.push(Opcode {
                    name: words[0],
                    mnemonic: words.get(1).filter(|word| !word.starts_with('~')).unwrap_or(&""),
                    swapped: words.iter().find_map(|word| word.strip_prefix('~')),
                    shape: shapes.len() - 1,
                });
            } else {
                let [head, flags, operands, implicit_defs, implicit_uses] = columns(line);
                let defs = head[1].parse().expect("a count of definitions");
                shapes.push(Shape { bytes: head[0], defs, flags, operands, implicit_defs, implicit_uses });
            }
        }
        // Stands for every opcode that the table lacks. No MIR token can spell its name.
        let [flags, none] = [vec!["VARIADIC", "SIDE_EFFECTS", "LOADS", "STORES"], Vec::new()];
        let (operands, implicit_defs) = (none.clone(), none.clone());
        opcodes.push(Opcode { name: "?", mnemonic: "", swapped: None, shape: shapes.len() });
        shapes.push(Shape { bytes: "0", defs: 0, flags, operands, implicit_defs, implicit_uses: none });
        for opcode in &mut opcodes {
            for &(flag, _) in NAMED_FLAGS.iter().filter(|(_, names)| names.contains(&opcode.name)) {
                let mut own = shapes[opcode.shape].clone();
                own.flags.push(flag);
                opcode.shape = shapes.len();
                shapes.push(own);
            }
        }
        opcodes.sort_by_key(|opcode| opcode.name);
        Self { shapes, opcodes }
    }

    pub fn constants(&self) -> String {
        let rare = ["IMAGE_", "TBUFFER_", "VBUFFER", "ADDR64", "_gfx80", "_sdwa", "_agpr", "MFMA", "V_DUAL_"];
        let named =
            self.opcodes.iter().enumerate().filter(|(_, opcode)| !rare.iter().any(|word| opcode.name.contains(word)));
        named
            .map(|(id, opcode)| (id, opcode.shape, if opcode.name == "?" { "UNKNOWN" } else { opcode.name }))
            .map(|(id, shape, name)| format!("pub(crate) const {name}: Opcode = Opcode({});\n", id << 16 | shape))
            .collect()
    }

    pub fn families(&self) -> String {
        let families: BTreeSet<_> = self.opcodes.iter().map(|opcode| self.family(opcode)).collect();
        format!(
            "/// What an opcode is apart from its encoding, its 16-bit flavour and its addressing:\n\
             /// `V_ADD_F16` for `V_ADD_F16_t16_e64`, `GLOBAL_ATOMIC_ADD` for `GLOBAL_ATOMIC_ADD_SADDR_RTN`.\n\
             #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]\n\
             #[allow(non_camel_case_types, clippy::upper_case_acronyms)]\n\
             pub(crate) enum Family {{\n{}\n}}\n",
            Vec::from_iter(families).join(",\n"),
        )
    }

    fn family(&self, opcode: &Opcode) -> String {
        let flags = &self.shapes[opcode.shape].flags;
        let merged = [("?", "UNKNOWN"), ("IMAGE_", "IMAGE"), ("V_DUAL_", "V_DUAL"), ("TBUFFER_", "TBUFFER")];
        if let Some((_, family)) = merged.iter().find(|(prefix, _)| opcode.name.starts_with(prefix)) {
            return (*family).to_owned();
        }
        let is_memory = ["SMEM", "FLAT", "MUBUF", "DS"].iter().any(|flag| flags.contains(flag));
        let words = opcode.name.split('_').filter(|word| !word.starts_with(char::is_lowercase));
        words.filter(|word| !(is_memory && MEMORY_FORMS.contains(word))).collect::<Vec<_>>().join("_")
    }

    pub fn rows(&self, classes: &[Class]) -> String {
        let all_names: Vec<_> = self.opcodes.iter().map(|opcode| opcode.name).collect();
        let (mut mnemonics, mut places) = (String::new(), BTreeMap::new());
        let spans = Vec::from_iter(self.opcodes.iter().map(|opcode| {
            *places.entry(opcode.mnemonic).or_insert_with(|| {
                mnemonics += opcode.mnemonic;
                [mnemonics.len() - opcode.mnemonic.len(), mnemonics.len()]
            })
        }));
        let kin =
            Vec::from_iter(self.opcodes.iter().map(|opcode| self.kin(opcode).map(|id| id.unwrap_or(u16::MAX.into()))));
        // Columns of plain numbers take rustc far less time than rows of structs.
        let column = |name, value: &dyn Fn(usize) -> usize| {
            array(name, "u16", &Vec::from_iter((0..self.opcodes.len()).map(|id| value(id).to_string())))
        };
        let families = Vec::from_iter(self.opcodes.iter().map(|opcode| format!("Family::{}", self.family(opcode))));
        names::table(&all_names)
            + &format!("static MNEMONICS: &str = {mnemonics:?};\n")
            + &column("SHAPE_OF", &|id| self.opcodes[id].shape)
            + &column("MNEMONIC_START", &|id| spans[id][0])
            + &column("MNEMONIC_END", &|id| spans[id][1])
            + &column("COMMUTED", &|id| kin[id][0])
            + &column("OTHER_ENCODING", &|id| kin[id][1])
            + &column("ON_VALU", &|id| kin[id][2])
            + &array_of_few("FAMILY_OF", "Family", &families)
            + &self.shape_rows(classes)
    }

    /// The id of the GFX11 opcode `name`.
    fn find(&self, name: &str) -> Option<usize> {
        let id = self.opcodes.binary_search_by_key(&name, |opcode| opcode.name).ok()?;
        (!self.shapes[self.opcodes[id].shape].flags.contains(&"OTHER_CHIPS")).then_some(id)
    }

    /// The opcode with its sources swapped, in its other encoding, and on the VALU.
    fn kin(&self, opcode: &Opcode) -> [Option<usize>; 3] {
        let name = opcode.name;
        let commutes = self.shapes[opcode.shape].flags.contains(&"COMMUTABLE");
        let swapped = self.find(opcode.swapped.unwrap_or(name)).filter(|_| commutes);
        let encodings = [("_e64", "_e32"), ("_e32", "_e64")].into_iter().filter(|(own, _)| name.contains(own));
        let reencoded = encodings.filter_map(|(own, other)| self.find(&name.replacen(own, other, 1))).next();
        let vop3 = |name: &str| ["_t16_e64", "_e64"].iter().find_map(|form| self.find(&format!("V_{name}{form}")));
        // Between integers, the VALU calls "less or greater" "not equal".
        let operation = name.strip_prefix("S_").map(|operation| operation.replace("CMPK_", "CMP_"));
        let vector = operation.and_then(|name| vop3(&name).or_else(|| vop3(&name.replace("CMP_LG_", "CMP_NE_"))));
        [swapped, reencoded, vector]
    }

    fn shape_rows(&self, classes: &[Class]) -> String {
        let (mut specs, mut implicit) = (Pool::default(), Pool::default());
        let (mut rows, mut all_flags) = (Vec::new(), Vec::new());
        for shape in &self.shapes {
            let roles = shape.roles();
            let operands = specs.add(shape.operands.iter().zip(roles).map(|(text, role)| operand(text, role, classes)));
            let [defs, uses] = [&shape.implicit_defs, &shape.implicit_uses]
                .map(|regs| implicit.add(regs.iter().map(|name| format!("PhysReg::special({name:?})"))));
            let flags = shape.flags.iter().copied().chain(shape.derived_flags());
            let flags = Vec::from_iter(flags.map(|flag| format!("Flags::{flag}.bits()")));
            all_flags.push(if flags.is_empty() { "0".to_owned() } else { flags.join(" | ") });
            rows.push(format!("{}, {}, FLAGS, {operands:?}, {defs:?}, {uses:?}", shape.bytes, shape.defs));
        }
        let (constants, flags) = constants_for("FLAGS", "u64", &all_flags);
        let rows = Vec::from_iter(
            rows.iter().zip(flags).map(|(row, flags)| format!("Shape({})", row.replace("FLAGS", &flags))),
        );
        constants
            + &array("SHAPES", "Shape", &rows)
            + &array_of_few("SPECS", "OperandSpec", &specs.items)
            + &array_of_few("IMPLICIT", "PhysReg", &implicit.items)
    }
}

impl<'a> Shape<'a> {
    /// The flags that sum up the operands.
    fn derived_flags(&self) -> impl Iterator<Item = &'a str> {
        let (results, inputs) = self.operands.split_at(self.defs.min(self.operands.len()));
        let has_mask = |operands: &[&str]| operands.iter().any(|text| text.contains('/'));
        let flags = [
            ("HALF_OPERANDS", self.operands.iter().any(|text| text.contains("=vs_16") || text.contains("=vgpr_16"))),
            ("MASK_INPUTS", has_mask(inputs)),
            ("MASK_RESULTS", has_mask(results)),
            ("SETS_EXEC", self.implicit_defs.contains(&"exec")),
            ("IMPLIES_VCC", self.implicit_defs.contains(&"vcc") || self.implicit_uses.contains(&"vcc")),
        ];
        flags.into_iter().filter_map(|(flag, holds)| holds.then_some(flag))
    }

    /// LLVM leaves the operands of most pseudo-opcodes unnamed; they take the roles of their real kin.
    fn roles(&self) -> Vec<&str> {
        let given: Vec<_> = self.operands.iter().filter_map(|text| text.split(':').next()).collect();
        if given.iter().any(|&role| role != "Other") {
            return given;
        }
        let vector_result = self.operands.first().is_some_and(|text| text.contains("=v") || text.contains("=av"));
        let mut results = if vector_result { ["Vdst", "Sdst"] } else { ["Sdst", "CarryOut"] }.into_iter();
        let mut sources = ["Src0", "Src1", "Src2"].into_iter();
        let role = |(index, text): (usize, &&str)| match (text.contains('='), index < self.defs) {
            (false, _) => "Other",
            (true, true) => results.next().unwrap_or("Other"),
            (true, false) => sources.next().unwrap_or("Other"),
        };
        self.operands.iter().enumerate().map(role).collect()
    }
}

fn operand(text: &str, role: &str, classes: &[Class]) -> String {
    let id = |name: &str| &classes.iter().find(|class| class.name == name).expect("a known class").value;
    let (mut class, mut ty, mut tied) = ("None".to_owned(), "Register", "None".to_owned());
    let (mut inline_only, mut early) = (false, false);
    for word in text.split(':').skip(1) {
        if let Some(names) = word.strip_prefix('=') {
            let (wave32, wave64) = names.split_once('/').unwrap_or((names, names));
            class = format!("Some([{}, {}])", id(wave32), id(wave64));
        } else if let Some(index) = word.strip_prefix("tied") {
            tied = format!("Some({index})");
        } else {
            match word {
                "inline" => inline_only = true,
                "early" => early = true,
                _ => ty = word,
            }
        }
    }
    if ty == "Register" && class == "None" {
        ty = "Any";
    }
    format!("OperandSpec::new(Role::{role}, {class}, OperandType::{ty}, {inline_only}, {tied}, {early})")
}

/// Lists laid end to end, each distinct one once.
#[derive(Default)]
struct Pool {
    items: Vec<String>,
    places: BTreeMap<Vec<String>, (usize, usize)>,
}

impl Pool {
    fn add(&mut self, list: impl Iterator<Item = String>) -> (usize, usize) {
        *self.places.entry(list.collect()).or_insert_with_key(|list| {
            self.items.extend_from_slice(list);
            (self.items.len() - list.len(), self.items.len())
        })
    }
}
