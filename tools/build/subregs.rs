//! Subregister indices.

use std::collections::BTreeMap;

use crate::names;
use crate::output::{array, write_file};
use crate::tables::Tables;

pub fn write(tables: &Tables) {
    let lines = tables.rows("subregs").map(|row| row.rest);
    let indices = BTreeMap::from_iter(lines.map(|line| line.split_once(' ').expect("a name and a place")));

    let mut rows = Vec::new();
    let mut id_by_place = vec![[u16::MAX; 33]; 64];
    for (id, place) in indices.values().enumerate() {
        let words = Vec::from_iter(place.split(' '));
        let [offset, lanes] = [words[0], words[1]].map(|bits| bits.parse::<usize>().expect("a bit count") / 16);
        rows.push(format!("SubReg {{ offset: {offset}, lanes: {lanes} }}"));
        id_by_place[offset][lanes] = id as u16;
    }
    let code = names::table("subreg", &Vec::from_iter(indices.into_keys()))
        + &array("BY_ID", "SubReg", rows)
        + &array("ID_BY_PLACE", "[u16; 33]", id_by_place.iter().map(|row| format!("{row:?}")));
    write_file("subregs.rs", code);
}
