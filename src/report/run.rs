//! The result of `run`: returned registers, effects and memory, as text and as JSON.

use std::fmt::Write;

use serde_json::{Map, Value, json};

use super::effects;
use super::location::{location_json, race_json};
use super::values::common;
use crate::interp::{Cause, NumberType, Outcome, Race, Region, Returned, Space, State};
use crate::semantics::{BitVector, Word};
use crate::source::Kind;

const BYTES_PER_ROW: usize = 32;

pub(crate) struct RunReport<'a> {
    pub function: &'a str,
    pub state: &'a State,
    pub outcome: &'a Outcome<'a>,
    pub race: Option<Race<'a>>,
}

impl RunReport<'_> {
    fn outcome_name(&self) -> &'static str {
        match self.outcome.halt.as_ref().map(|halt| halt.cause) {
            _ if self.race.is_some() => "fault",
            None => "finished",
            Some(Cause::Fault | Cause::Trap) => "fault",
            Some(Cause::Limit) => "limit",
            Some(Cause::Unsupported) => "unsupported",
        }
    }

    fn regions(&self) -> impl Iterator<Item = Region> {
        self.state.memory.iter().map(|region| self.outcome.contents(region))
    }

    pub fn to_json(&self) -> Value {
        let registers = self.outcome.returned.iter().map(|returned| (returned.name.clone(), register_json(returned)));
        let race = self.race.map(|race| (race_json(&race.diagnostic(Kind::Finding)), Some(race.accesses[1].thread)));
        let halt = self.outcome.halt.as_ref().map(|halt| (location_json(&halt.diagnostic()), halt.thread));
        let stop = race.or(halt).map(|(mut stop, thread)| {
            stop["thread"] = thread.into();
            stop
        });
        json!({
            "function": self.function,
            "outcome": self.outcome_name(),
            "steps": self.outcome.steps,
            "stop": stop,
            "registers": Map::from_iter(registers),
            "memory": Vec::from_iter(self.regions().map(|region| region.to_json())),
            "effects": effects::to_json(&self.outcome.events),
        })
    }

    pub fn to_text(&self, shown_as: Option<NumberType>) -> String {
        let ty = shown_as.unwrap_or(NumberType::Hex(32));
        let ending = if self.outcome.halt.is_none() { "finished" } else { "stopped" };
        let mut text = format!("{}: {ending} after {} steps\n", self.function, self.outcome.steps);
        let mut returned = &self.outcome.returned[..];
        while let Some(first) = returned.first() {
            // A 64-bit type reads the registers in pairs.
            let (group, rest) = returned.split_at(if ty.bits() == 64 { returned.len().min(2) } else { 1 });
            write_register(
                &mut text,
                group,
                if ty.bits() > 16 * first.lanes && group.len() == 1 { NumberType::Hex(16 * first.lanes) } else { ty },
            );
            returned = rest;
        }
        text += &effects::to_text(&self.outcome.events, shown_as);
        for (region, before) in self.regions().zip(&self.state.memory) {
            let owner = if let Space::Private(thread) = region.start.space {
                format!(" of thread {thread}")
            } else {
                String::new()
            };
            let is_same = region == *before;
            _ = writeln!(
                text,
                "{} bytes at {}{owner}{}",
                region.bytes.len(),
                region.start,
                if is_same { ", unchanged" } else { ":" }
            );
            if !is_same {
                write_region(&mut text, &region, ty);
            }
        }
        text
    }
}

/// A number, or hex with `?` where bits are undefined. A scalar gives one, and a vector one for each thread.
fn register_json(returned: &Returned) -> Value {
    let bits = 16 * returned.lanes;
    let value = |word: &Word| {
        word.low(bits).value().map_or_else(|| format!("0x{}", NumberType::Hex(bits).show(*word)).into(), Value::from)
    };
    match common(returned.values.iter().flatten()) {
        Some(word) if returned.is_scalar => value(word),
        _ => returned.values.iter().map(|word| word.as_ref().map_or(Value::Null, value)).collect(),
    }
}

fn write_register(text: &mut String, group: &[Returned], ty: NumberType) {
    let name = Vec::from_iter(group.iter().map(|part| &*part.name)).join(", ");
    let bits: u32 = group.iter().map(|part| 16 * part.lanes).sum();
    let shown = |thread: usize| {
        let join =
            |word: Word, (part, offset): (&Returned, u32)| Some(word.with_field(offset, 32, part.values[thread]?));
        let word = group.iter().zip([0, 32]).try_fold(Word::UNDEFINED, join)?;
        let elements = (0..bits).step_by(ty.bits() as usize).map(|offset| ty.show(word >> offset));
        Some(Vec::from_iter(elements).join(","))
    };
    let values: Vec<_> = (0..group[0].values.len()).map(shown).collect();
    if let Some(value) = common(values.iter().flatten()) {
        _ = writeln!(text, "{name} = {value}");
        return;
    }
    _ = writeln!(text, "{name}, by thread:");
    let cells = values.into_iter().map(|value| value.unwrap_or_else(|| "-".into())).collect();
    write_rows(text, cells, 8, |index| index.to_string());
}

fn write_region(text: &mut String, region: &Region, ty: NumberType) {
    let size = ty.bits() as usize / 8;
    let element = |bytes: &[Option<u8>]| {
        let byte = |byte: Option<u8>| byte.map_or(Word::UNDEFINED, |byte| Word::defined(byte.into()));
        let word =
            bytes.iter().zip(0..).fold(Word::UNDEFINED, |word, (&part, at)| word.with_field(8 * at, 8, byte(part)));
        if bytes.len() == size { ty.show(word) } else { NumberType::Hex(8 * bytes.len() as u32).show(word) }
    };
    let per_row = (BYTES_PER_ROW / size).min(16);
    write_rows(text, region.bytes.chunks(size).map(element).collect(), per_row, |index| {
        format!("+{:#x}", index * size)
    });
}

/// Aligned rows, each headed by the label of its first cell. A run of equal rows shows once.
fn write_rows(text: &mut String, cells: Vec<String>, per_row: usize, label: impl Fn(usize) -> String) {
    let width = cells.iter().map(String::len).max().unwrap_or(0);
    let label_width = label(cells.len()).len();
    let rows: Vec<_> = cells.chunks(per_row).zip((0..).step_by(per_row)).collect();
    for run in rows.chunk_by(|one, next| one.0 == next.0) {
        let (row, first) = run[0];
        _ = write!(text, "  {:>label_width$} ", label(first));
        row.iter().for_each(|cell| _ = write!(text, " {cell:>width$}"));
        _ = if run.len() > 1 { writeln!(text, "  ({} such rows)", run.len()) } else { writeln!(text) };
    }
}
