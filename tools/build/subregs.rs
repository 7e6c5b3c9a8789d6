//! Subregister indices.

use crate::{array, names};

pub fn rows(table: &str) -> String {
    let mut all_names = Vec::new();
    let mut rows = Vec::new();
    let mut ids = vec![[u16::MAX; 33]; 64];
    for (id, line) in table.lines().enumerate() {
        let words: Vec<_> = line.split(' ').collect();
        let [offset, lanes] = [1, 2].map(|at| words[at].parse::<usize>().expect("a bit count") / 16);
        all_names.push(words[0]);
        rows.push(format!("SubReg {{ offset: {offset}, lanes: {lanes} }}"));
        ids[offset][lanes] = id as u16;
    }
    let ids: Vec<_> = ids.iter().map(|row| format!("{row:?}")).collect();
    names::table(&all_names) + &array("BY_ID", "SubReg", &rows) + &array("ID_BY_PLACE", "[u16; 33]", &ids)
}
