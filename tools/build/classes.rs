//! Register classes.

use std::collections::BTreeSet;

use crate::{array, columns, names};

/// What GlobalISel writes in place of a class: no bank yet, or a bank alone.
const BANKS: [&str; 5] = ["_", "sgpr", "vgpr", "agpr", "vcc"];

pub struct Class<'a> {
    pub name: &'a str,
    /// The expression for its `RegClass`.
    pub value: String,
}

pub fn all(table: &str) -> Vec<Class<'_>> {
    let listed = table.lines().map(columns).map(|[head, _, members]| {
        (head[0], head[1].parse::<u32>().expect("a bit count").div_ceil(16), bank(head[0], &members))
    });
    let class =
        |(id, (name, lanes, bank))| Class { name, value: format!("RegClass::new({id}, {lanes}, Bank::{bank})") };
    listed.chain(BANKS.map(|name| (name, 0, "Unselected"))).enumerate().map(class).collect()
}

/// Constants for the classes that people name; LLVM infers the others.
pub fn constants(table: &str) -> String {
    let is_named =
        |name: &str| name.contains('_') && name != "_" && !name.contains("_with_") && !name.contains("_and_");
    let named = all(table).into_iter().filter(|class| is_named(class.name));
    named
        .map(|class| format!("pub(crate) const {}: RegClass = {};\n", class.name.to_uppercase(), class.value))
        .collect()
}

pub fn rows(table: &str) -> String {
    let classes: Vec<[Vec<&str>; 3]> = table.lines().map(columns).collect();
    let (mut rows, mut members, count) = (Vec::new(), Vec::new(), classes.len() + BANKS.len());
    let mut supers = vec![vec![0_u64; count.div_ceil(64)]; count];
    for (id, [head, _, listed]) in classes.iter().enumerate() {
        let start = members.len();
        ancestors(&classes, id).iter().for_each(|other| supers[id][other / 64] |= 1 << (other % 64));
        members.extend(listed.iter().map(|member| member_range(member)));
        rows.push(format!(
            "ClassRow {{ bits: {}, allocatable: {}, members: {:?} }}",
            head[1],
            head[2] == "1",
            (start, members.len()),
        ));
    }
    rows.extend(BANKS.map(|_| "ClassRow { bits: 0, allocatable: true, members: (0, 0) }".to_owned()));
    let (names, values): (Vec<_>, Vec<_>) = all(table).into_iter().map(|class| (class.name, class.value)).unzip();
    names::table(&names)
        + &array("CLASSES", "RegClass", &values)
        + &array("ROWS", "ClassRow", &rows)
        + &array(
            "SUPERS",
            &format!("[u64; {}]", supers[0].len()),
            &Vec::from_iter(supers.iter().map(|row| format!("{row:?}"))),
        )
        + &array("MEMBERS", "Members", &members)
}

fn ancestors(classes: &[[Vec<&str>; 3]], id: usize) -> BTreeSet<usize> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![id]);
    while let Some(class) = pending.pop() {
        let direct = classes[class][1].iter().map(|id| id.parse().expect("a class id"));
        pending.extend(direct.filter(|&parent| found.insert(parent)));
    }
    found
}

fn bank(name: &str, members: &[&str]) -> &'static str {
    let has = |file: &str| members.iter().any(|member| member.starts_with(file));
    match (has("vgpr:"), has("agpr:"), has("sgpr:")) {
        _ if name == "vreg_1" => "Boolean",
        (true, false, false) => "Vgpr",
        (false, true, false) => "Agpr",
        (false, false, _) => "Sgpr",
        _ => "Mixed",
    }
}

fn member_range(member: &str) -> String {
    match member.split(':').collect::<Vec<_>>()[..] {
        [file, first, last, step] => {
            format!("Members::numbered(File::{}, {first}, {last}, {step})", file.to_uppercase())
        }
        _ => format!("Members::special({:?})", member.trim_end_matches("_lo16")),
    }
}
