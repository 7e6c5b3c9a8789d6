//! Register classes. Where releases differ about a class, the newest one that has it decides.

use std::collections::{BTreeMap, BTreeSet};

use crate::names;
use crate::output::{array, write_file};
use crate::tables::{Tables, columns};

/// What GlobalISel writes in place of a class: no bank yet, or a bank alone.
const BANKS: [&str; 5] = ["_", "sgpr", "vgpr", "agpr", "vcc"];

struct Class<'a> {
    name: &'a str,
    bits: u32,
    is_allocatable: bool,
    direct_superclasses: Vec<&'a str>,
    members: Vec<&'a str>,
}

pub fn write(tables: &Tables) {
    let mut classes: Vec<Class> = Vec::new();
    let mut releases = BTreeSet::new();
    for (isa, _) in tables.isas().enumerate().filter(|&(_, (release, _))| releases.insert(release)) {
        let newer = BTreeMap::from_iter(classes.iter().enumerate().map(|(id, class)| (class.name, id)));
        for class in parse(tables, isa) {
            match newer.get(class.name) {
                // It keeps its place under the classes that only the older release has, and the special registers
                // that it had there.
                Some(&id) => {
                    let older = class.direct_superclasses.into_iter().filter(|name| !newer.contains_key(name));
                    classes[id].direct_superclasses.extend(older);
                    let members = &mut classes[id].members;
                    let specials =
                        Vec::from_iter(class.members.iter().filter(|it| !it.contains(':') && !members.contains(it)));
                    members.extend(specials);
                }
                None => classes.push(class),
            }
        }
    }
    classes.extend(BANKS.map(Class::bank_alone));

    let (mut rows, mut members, mut constants) = (Vec::new(), String::new(), String::new());
    for (id, class) in classes.iter().enumerate() {
        let value =
            format!("RegClass {{ id: {id}, lanes: {}, bank: Bank::{} }}", class.bits.div_ceil(16), class.bank());
        if class.has_constant() {
            constants += &format!("pub(crate) const {}: RegClass = {value};\n", class.name.to_uppercase());
        }
        let start = members.len();
        members += &class.members.join(" ");
        rows.push(format!(
            "ClassRow {{ class: {value}, bits: {}, is_allocatable: {}, takes_sgprs: {}, members: {:?} }}",
            class.bits,
            class.is_allocatable,
            class.takes_sgprs(),
            start..members.len(),
        ));
    }
    let names = Vec::from_iter(classes.iter().map(|class| class.name));
    write_file("classes.rs", names::table("class", &names) + &array("ROWS", "ClassRow", rows));
    write_file("class_constants.rs", constants);
    write_file("class_members.txt", members);
    write_file("superclasses.bin", superclass_matrix(&classes));
}

fn parse<'a>(tables: &Tables<'a>, isa: usize) -> Vec<Class<'a>> {
    let lines: Vec<[Vec<&str>; 3]> = tables.rows_of("classes", isa).map(|row| columns(row.rest)).collect();
    let names = Vec::from_iter(lines.iter().map(|[head, ..]| head[0]));
    let named = |id: &&str| names[id.parse::<usize>().expect("a class id")];
    Vec::from_iter(lines.into_iter().map(|[head, superclasses, members]| Class {
        name: head[0],
        bits: head[1].parse().expect("a bit count"),
        is_allocatable: head[2] == "1",
        direct_superclasses: superclasses.iter().map(named).collect(),
        members,
    }))
}

/// For each class, a row with a bit for each class that contains it.
fn superclass_matrix(classes: &[Class]) -> Vec<u8> {
    let ids = BTreeMap::from_iter(classes.iter().enumerate().map(|(id, class)| (class.name, id)));
    let mut matrix = Vec::new();
    for class in classes {
        let mut row = vec![0; classes.len().div_ceil(8)];
        let (mut found, mut pending) = (BTreeSet::new(), class.direct_superclasses.clone());
        while let Some(id) = pending.pop().map(|name| ids[name]) {
            if found.insert(id) {
                row[id / 8] |= 1 << (id % 8);
                pending.extend(&classes[id].direct_superclasses);
            }
        }
        matrix.extend(row);
    }
    matrix
}

impl<'a> Class<'a> {
    fn bank_alone(name: &'a str) -> Self {
        Self { name, bits: 0, is_allocatable: true, direct_superclasses: Vec::new(), members: Vec::new() }
    }

    /// Only the classes that LLVM's authors named get a constant. TableGen infers the others.
    fn has_constant(&self) -> bool {
        !BANKS.contains(&self.name) && !self.name.contains("_with_") && !self.name.contains("_and_")
    }

    fn bank(&self) -> &'static str {
        let has = |file: &str| self.members.iter().any(|member| member.starts_with(file));
        match (has("vgpr:"), has("agpr:"), has("sgpr:")) {
            _ if BANKS.contains(&self.name) => "Unselected",
            _ if self.name == "vreg_1" => "Boolean",
            (true, false, false) => "Vgpr",
            (false, true, false) => "Agpr",
            (false, false, _) => "Sgpr",
            _ => "Mixed",
        }
    }

    fn takes_sgprs(&self) -> bool {
        let is_scalar = |member: &&str| !member.starts_with("vgpr:") && !member.starts_with("agpr:");
        match self.bank() {
            "Sgpr" => true,
            "Vgpr" => false,
            _ => self.members.iter().any(is_scalar),
        }
    }
}
