//! Running generated programs on plain random inputs: a second opinion that shares nothing with the
//! validator but the interpreter.

use fastrand::Rng;
use mirlane::Module;
use serde_json::{Value, json};

use crate::generator::THREAD_BYTES;

const OUTPUT: u64 = 0x10_0000;
const INPUT: u64 = 0x20_0000;

fn dword(rng: &mut Rng) -> u32 {
    match rng.u8(..8) {
        0 | 1 => rng.u32(..8),
        2 => (rng.f32() * 8.0 - 4.0).to_bits(),
        3 => !rng.u32(..4) >> rng.u32(..2),
        _ => rng.u32(..),
    }
}

fn hex(dwords: impl Iterator<Item = u32>) -> String {
    dwords.map(|dword| format!("{:08x}", dword.swap_bytes())).collect()
}

/// A state file for the generated `program`.
pub fn random_state(program: &str, rng: &mut Rng) -> String {
    let Some((_, rest)) = program.split_once("!0 = !{i32 ") else {
        let mut state = json!({"threads": 29});
        for number in 0..4 {
            state["registers"][format!("$sgpr{number}")] = dword(rng).into();
            state["registers"][format!("$vgpr{number}")] = (0..29).map(|_| dword(rng)).collect();
        }
        return state.to_string();
    };
    let threads: u32 = rest.split(',').next().unwrap().parse().unwrap();
    let pointers = [OUTPUT as u32, 0, INPUT as u32, 0];
    let kernarg = hex(pointers.into_iter().chain((0..4).map(|_| dword(rng))));
    let region = |address| json!({"address": address, "hex": hex((0..threads * THREAD_BYTES / 4).map(|_| dword(rng)))});
    let memory = [OUTPUT, INPUT].map(region);
    json!({"threads": threads, "kernarg": kernarg, "memory": memory}).to_string()
}

pub fn run(module: &Module, state: &str) -> Value {
    serde_json::from_str(&module.run(None, state).unwrap()).unwrap()
}

/// Whether `after` ended as `before` did, and gave at least its defined results.
pub fn refines(after: &Value, before: &Value) -> bool {
    ["outcome", "registers", "memory"].iter().all(|key| covers(&after[key], &before[key]))
}

fn covers(after: &Value, before: &Value) -> bool {
    match (after, before) {
        (Value::Object(_), Value::Object(old)) => old.iter().all(|(key, old)| covers(&after[key], old)),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| covers(new, old))
        }
        (Value::String(new), Value::String(old)) => {
            new.len() == old.len() && new.bytes().zip(old.bytes()).all(|(new, old)| new == old || old == b'?')
        }
        (Value::Number(new), Value::String(old)) => {
            covers(&format!("{:#01$x}", new.as_u64().unwrap(), old.len()).into(), before)
        }
        _ => before.is_null() || after == before,
    }
}
