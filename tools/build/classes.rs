//! Register classes.

use std::collections::BTreeSet;

use crate::{array, columns, names};

/// What GlobalISel writes in place of a class: no bank yet, or a bank alone.
const BANKS: [&str; 5] = ["_", "sgpr", "vgpr", "agpr", "vcc"];

pub fn names(table: &str) -> Vec<&str> {
    table.lines().filter_map(|line| line.split(' ').next()).chain(BANKS).collect()
}

/// Constants for the classes that people name; LLVM infers the others.
pub fn constants(table: &str) -> String {
    let named = names(table).into_iter().enumerate();
    named
        .filter(|(_, name)| name.contains('_') && *name != "_" && !name.contains("_with_") && !name.contains("_and_"))
        .map(|(id, name)| format!("pub(crate) const {}: RegClass = RegClass({id});\n", name.to_uppercase()))
        .collect()
}

pub fn rows(table: &str) -> String {
    let classes: Vec<[Vec<&str>; 3]> = table.lines().map(columns).collect();
    let (mut rows, mut supers, mut members) = (Vec::new(), Vec::new(), Vec::new());
    for (id, [head, _, listed]) in classes.iter().enumerate() {
        let starts = (supers.len(), members.len());
        supers.extend(ancestors(&classes, id).iter().map(usize::to_string));
        members.extend(listed.iter().map(|member| member_range(member)));
        rows.push(format!(
            "ClassRow {{ bits: {}, lanes: {}, bank: Bank::{}, allocatable: {}, supers: {:?}, members: {:?} }}",
            head[1],
            head[1].parse::<u32>().expect("a bit count").div_ceil(16),
            bank(head[0], listed),
            head[2] == "1",
            (starts.0, supers.len()),
            (starts.1, members.len()),
        ));
    }
    let unselected =
        "ClassRow { bits: 0, lanes: 0, bank: Bank::Unselected, allocatable: true, supers: (0, 0), members: (0, 0) }";
    rows.extend(BANKS.map(|_| unselected.to_owned()));
    names::table(&names(table))
        + &array("ROWS", "ClassRow", &rows)
        + &array("SUPERS", "u16", &supers)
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
