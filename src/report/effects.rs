//! What a run did besides changing memory: its exports, messages, debug traps and calls to other modules.
//!
//! The interpreter keeps a list of events for each thread. Threads that ran the same instructions are shown together.
//!
//! ```text
//! effects of threads 0-3, in order:
//!    12 | S_SENDMSG 1, implicit $exec, implicit $m0
//!       |   input 0 = 00000005
//! ```

use std::fmt::Write;

use serde_json::{Map, Value, json};

use super::values::{one_or_each, show_lanes, without_memory_operands};
use crate::interp::{Event, EventKind, NumberType, Site, SiteKind, Slot};
use crate::semantics::Word;
use crate::target::PhysReg;

/// A loop can make thousands of effects. The text shows this many for each group of threads, and JSON has them all.
const MAX_SHOWN: usize = 50;

/// One execution of an instruction by a group of threads.
struct Effect<'m> {
    site: Site<'m>,
    inputs: Vec<Input>,
}

/// An operand of an effect, or an argument of a call.
struct Input {
    name: String,
    /// Its 16-bit lanes in each thread of the group. There are none in a thread that lacks this input.
    lanes: Vec<Vec<Word>>,
}

pub(super) fn to_text(events: &[Vec<Event>], ty: Option<NumberType>) -> String {
    let mut text = String::new();
    for threads in thread_groups(events) {
        let plural = if threads.len() == 1 { "" } else { "s" };
        _ = writeln!(text, "effects of thread{plural} {}, in order:", ranges(&threads));
        for Effect { site, inputs } in effects(events, &threads).take(MAX_SHOWN) {
            _ = writeln!(text, "{:>5} | {}", site.line(), without_memory_operands(site));
            for Input { name, lanes } in inputs {
                let show = |lanes: &Vec<Word>| if lanes.is_empty() { "-".into() } else { show_lanes(lanes, ty) };
                _ = writeln!(text, "      |   {name} = {}", one_or_each(&Vec::from_iter(lanes.iter().map(show))));
            }
        }
        if let Some(more @ 1..) = events[threads[0]].len().checked_sub(MAX_SHOWN) {
            _ = writeln!(text, "  ... and {more} more, which --format json lists");
        }
    }
    text
}

pub(super) fn to_json(events: &[Vec<Event>]) -> Vec<Value> {
    let hex = |lanes: &Vec<Word>| {
        let digits = lanes.iter().rev().map(|&lane| NumberType::Hex(16).show(lane));
        (!lanes.is_empty()).then(|| format!("0x{}", String::from_iter(digits)))
    };
    let mut list = Vec::new();
    for threads in thread_groups(events) {
        for Effect { site, inputs } in effects(events, &threads) {
            let inputs = inputs.into_iter().map(|input| (input.name, Value::from_iter(input.lanes.iter().map(hex))));
            list.push(json!({
                "kind": kind_of(site),
                "line": site.line(),
                "instruction": without_memory_operands(site),
                "threads": threads,
                "inputs": Map::from_iter(inputs),
            }));
        }
    }
    list
}

/// Groups the threads that have events by the sequence of instructions that made them.
fn thread_groups(events: &[Vec<Event>]) -> Vec<Vec<usize>> {
    let sites = |thread: usize| events[thread].iter().map(|event| event.site);
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for thread in (0..events.len()).filter(|&thread| !events[thread].is_empty()) {
        match groups.iter_mut().find(|group| sites(group[0]).eq(sites(thread))) {
            Some(group) => group.push(thread),
            None => groups.push(vec![thread]),
        }
    }
    groups
}

fn effects<'m>(events: &[Vec<Event<'m>>], threads: &[usize]) -> impl Iterator<Item = Effect<'m>> {
    events[threads[0]].iter().enumerate().map(move |(position, first)| {
        let mut inputs: Vec<Input> = Vec::new();
        for (column, &thread) in threads.iter().enumerate() {
            let (EventKind::Call(_, values) | EventKind::Opaque(_, values)) = &events[thread][position].kind else {
                continue;
            };
            for &(slot, value) in values.iter().filter(|(slot, _)| *slot != Slot::Register(PhysReg::MODE)) {
                let name = name_of(slot);
                let row = inputs.iter().position(|input| input.name == name).unwrap_or_else(|| {
                    inputs.push(Input { name, lanes: vec![Vec::new(); threads.len()] });
                    inputs.len() - 1
                });
                inputs[row].lanes[column].extend((0..slot.bits()).step_by(16).map(|offset| value >> offset));
            }
        }
        Effect { site: first.site, inputs }
    })
}

/// Slots with the same name are the successive parts of one input.
fn name_of(slot: Slot) -> String {
    match slot {
        Slot::Operand { number, .. } => format!("input {number}"),
        Slot::Register(reg) => reg.to_string(),
        Slot::Stack(offset) => format!("stack argument +{offset}"),
        Slot::Object { id, offset } => format!("%stack.{id} +{offset}"),
    }
}

fn kind_of(site: Site) -> &'static str {
    match site.kind() {
        SiteKind::Message => "message",
        SiteKind::Trap => "trap",
        SiteKind::Export { .. } => "export",
        SiteKind::Call => "call",
        SiteKind::Other { .. } => "other",
    }
}

/// Such as `0-3, 8`.
fn ranges(threads: &[usize]) -> String {
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    Vec::from_iter(threads.chunk_by(|one, next| one + 1 == *next).map(range)).join(", ")
}
