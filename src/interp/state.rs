//! What a launch is given, and the state file that holds it. See docs/state-file.md.

use std::fmt;
use std::sync::Arc;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::{Value, json};

use super::place::Place;
use super::word::low_bits;
use super::{Address, Space};
use crate::source::{Diagnostic, Source, Span};
use crate::target::PhysReg;

pub(crate) const MAX_WORKGROUP_THREADS: u32 = 1024;
const VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct State {
    /// The workgroup's size in x, y and z.
    pub threads: [u32; 3],
    /// The workgroup's place in the grid.
    pub workgroup: [u32; 3],
    /// A kernel's explicit arguments.
    pub kernarg: Bytes,
    pub registers: Vec<Setting>,
    pub memory: Vec<Region>,
}

/// `None` is an undefined byte.
pub(crate) type Bytes = Vec<Option<u8>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Setting {
    pub reg: PhysReg,
    /// One for all threads, or one for each.
    pub values: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    pub start: Address,
    pub bytes: Bytes,
}

impl Region {
    /// The last byte, or the start of an empty region.
    pub fn last(&self) -> Address {
        self.start.plus(self.bytes.len().saturating_sub(1) as u64)
    }

    pub fn to_json(&self) -> Value {
        let mut object = match self.start.space {
            Space::Global => json!({}),
            Space::Local => json!({"space": "local"}),
            Space::Private(thread) => json!({"space": "private", "thread": thread}),
        };
        object["address"] = self.start.offset.into();
        object["hex"] = to_hex(&self.bytes).into();
        object
    }
}

impl Setting {
    /// Negative values stand for their two's complement.
    pub fn new(name: &str, values: &[i128]) -> Result<Self, String> {
        let reg = name.strip_prefix('$').and_then(PhysReg::named).filter(|&reg| Place::physical(reg).lanes != 0);
        let reg = reg.ok_or_else(|| format!("`{name}` is not a physical register of GFX11, such as `$vgpr0`"))?;
        let bits = if reg == PhysReg::SCC { 1 } else { 16 * reg.lanes() };
        if bits > 64 {
            return Err(format!("`{name}` is wider than 64 bits; give its parts one by one"));
        }
        if values.len() != 1 && !reg.is_vector() {
            return Err(format!("`{name}` is scalar, so it takes one number"));
        }
        match values.iter().find(|value| !(-1 << (bits - 1)..1 << bits).contains(*value)) {
            Some(value) => Err(format!("{value} does not fit the {bits} bits of `{name}`")),
            None => Ok(Self { reg, values: values.iter().map(|&value| value as u64 & low_bits(bits)).collect() }),
        }
    }

    pub fn value(&self, thread: usize) -> Option<u64> {
        if let [all] = self.values[..] { Some(all) } else { self.values.get(thread).copied() }
    }
}

impl State {
    pub fn new(threads: u32) -> Self {
        Self { threads: [threads, 1, 1], workgroup: [0; 3], kernarg: vec![], registers: vec![], memory: vec![] }
    }

    pub fn thread_count(&self) -> u32 {
        self.threads.into_iter().fold(1, u32::saturating_mul)
    }

    pub fn parse(source: Source) -> Result<Self, Diagnostic> {
        let source = Arc::new(source);
        let text = source.text();
        let at = |message: String, span| Diagnostic::bad_input(message).label(&source, span, "");
        if !text.trim_start().starts_with('{') {
            let refusal = Diagnostic::bad_input(format!("bad state file: {} is not a JSON object", source.name()));
            return Err(refusal.with_help(r#"a state file holds only JSON, such as {"threads": 32}"#));
        }
        let file: File = serde_json::from_str(text).map_err(|error| {
            let message = error.to_string();
            let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
            at(format!("bad state file: {}", message.replace("field", "key")), span_of(text, &error))
        })?;
        let state = Self {
            threads: file.threads.0.map(|size| size.unwrap_or(1)),
            workgroup: file.workgroup.0.map(|id| id.unwrap_or(0)),
            kernarg: file.kernarg.0,
            registers: file.registers.0,
            memory: file.memory,
        };
        state.check().map(|()| state).map_err(|(key, message)| {
            let found = text.find(&format!("\"{key}\"")).map(|start| &text[start..start + key.len() + 2]);
            at(format!("bad state file: {message}"), source.span_of(found.unwrap_or_default()))
        })
    }

    /// If the parts do not fit together, the key at fault and what is wrong.
    pub fn check(&self) -> Result<(), (String, String)> {
        let threads = self.thread_count();
        if !(1..=MAX_WORKGROUP_THREADS).contains(&threads) {
            return Err(("threads".into(), format!("a workgroup has from 1 to {MAX_WORKGROUP_THREADS} threads")));
        }
        if let Some(Setting { reg, values }) =
            self.registers.iter().find(|setting| ![1, threads as usize].contains(&setting.values.len()))
        {
            return Err((reg.to_string(), format!("`{reg}` has {} values for {threads} threads", values.len())));
        }
        let regions = self.regions_in_order();
        let is_stray = |region: &&&Region| matches!(region.start.space, Space::Private(thread) if thread >= threads);
        if let Some(region) = regions.iter().find(is_stray) {
            return Err(("memory".into(), format!("the region at {} is for a thread that is not there", region.start)));
        }
        match regions.windows(2).find(|pair| pair[0].last() >= pair[1].start) {
            Some(pair) => Err(("memory".into(), format!("two regions overlap at {}", pair[1].start))),
            None => Ok(()),
        }
    }

    /// Those that are not empty.
    pub(super) fn regions_in_order(&self) -> Vec<&Region> {
        let mut regions = Vec::from_iter(self.memory.iter().filter(|region| !region.bytes.is_empty()));
        regions.sort_by_key(|region| region.start);
        regions
    }

    /// A state file, without the keys that are at their defaults.
    pub fn to_json(&self) -> Value {
        let mut file = json!({"threads": if let [x, 1, 1] = self.threads { json!(x) } else { json!(self.threads) }});
        if self.workgroup != [0; 3] {
            file["workgroup"] = json!(self.workgroup);
        }
        if !self.kernarg.is_empty() {
            file["kernarg"] = to_hex(&self.kernarg).into();
        }
        for Setting { reg, values } in &self.registers {
            file["registers"][reg.to_string()] = if let [all] = values[..] { json!(all) } else { json!(values) };
        }
        if !self.memory.is_empty() {
            file["memory"] = self.memory.iter().map(Region::to_json).collect();
        }
        file
    }
}

/// Lower-case hex, with `??` for an undefined byte.
pub(crate) fn to_hex(bytes: &[Option<u8>]) -> String {
    let digit = |nibble: Option<u8>| nibble.and_then(|nibble| char::from_digit(nibble.into(), 16)).unwrap_or('?');
    bytes.iter().flat_map(|byte| [byte.map(|byte| byte >> 4), byte.map(|byte| byte & 15)]).map(digit).collect()
}

pub(crate) fn from_hex(hex: &str) -> Result<Bytes, String> {
    let byte = |pair: &[u8]| match *pair {
        [b'?', b'?'] => Some(None),
        [high, low] => Some(Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8)),
        _ => None,
    };
    let bytes = hex.as_bytes().chunks(2).enumerate();
    bytes.map(|(at, pair)| byte(pair).ok_or_else(|| format!("byte {at} is neither two hex digits nor `??`"))).collect()
}

/// A decimal or `0x` number, perhaps negative.
pub(crate) fn parse_integer(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let magnitude = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
    Some(sign * i128::from(magnitude.ok()?))
}

fn span_of(text: &str, error: &serde_json::Error) -> Span {
    let line_start: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let wanted = (line_start + error.column().saturating_sub(1)).min(text.len());
    let start = (0..=wanted).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0) as u32;
    Span { start, end: start }
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with the key `threads`")]
struct File {
    #[serde(default, rename = "version", deserialize_with = "version")]
    _version: (),
    threads: Triple,
    #[serde(default)]
    workgroup: Triple,
    #[serde(default)]
    kernarg: Hex,
    #[serde(default)]
    registers: Settings,
    #[serde(default)]
    memory: Vec<Region>,
}

fn version<'de, D: Deserializer<'de>>(from: D) -> Result<(), D::Error> {
    match u64::deserialize(from)? {
        VERSION => Ok(()),
        other => Err(de::Error::custom(format!("this mirlane reads version {VERSION}, not {other}"))),
    }
}

/// One number, or a list of them.
fn numbers(value: &Value) -> Result<Vec<i128>, String> {
    let number = |value: &Value| match value {
        Value::Number(number) => number.as_i128(),
        Value::String(text) => parse_integer(text),
        _ => None,
    };
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    values.iter().map(|value| number(value).ok_or("expected a whole number of at most 64 bits".into())).collect()
}

#[derive(Default, serde::Deserialize)]
#[serde(try_from = "Value")]
struct Triple([Option<u32>; 3]);

impl TryFrom<Value> for Triple {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match numbers(&value)?.into_iter().map(u32::try_from).collect::<Result<Vec<_>, _>>() {
            Ok(list) if (1..=3).contains(&list.len()) => Ok(Self([0, 1, 2].map(|axis| list.get(axis).copied()))),
            _ => Err("expected an unsigned 32-bit number, or a list of up to three for x, y and z".into()),
        }
    }
}

#[derive(Default, serde::Deserialize)]
#[serde(try_from = "String")]
struct Hex(Bytes);

impl TryFrom<String> for Hex {
    type Error = String;

    fn try_from(hex: String) -> Result<Self, String> {
        from_hex(&hex).map(Self)
    }
}

#[derive(Default)]
struct Settings(Vec<Setting>);

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self::default())
    }
}

/// Goes entry by entry, so that an error has the entry's line.
impl<'de> Visitor<'de> for Settings {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object such as {\"$sgpr0\": 7}")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((name, value)) = map.next_entry::<String, Value>()? {
            let setting = numbers(&value).and_then(|values| Setting::new(&name, &values)).map_err(de::Error::custom)?;
            if let Some(earlier) = self.0.iter().find(|earlier| earlier.reg.overlaps(setting.reg)) {
                return Err(de::Error::custom(format!("`{name}` overlaps `{}`, which is already given", earlier.reg)));
            }
            self.0.push(setting);
        }
        Ok(self)
    }
}

#[derive(Default, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum SpaceName {
    #[default]
    Global,
    Local,
    Private,
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with the keys `address` and `hex`")]
struct FileRegion {
    #[serde(default)]
    space: SpaceName,
    thread: Option<u32>,
    address: Value,
    hex: Hex,
}

impl<'de> Deserialize<'de> for Region {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let FileRegion { space, thread, address, hex: Hex(bytes) } = FileRegion::deserialize(from)?;
        let (space, bits) = match (space, thread) {
            (SpaceName::Global, None) => (Space::Global, 64),
            (SpaceName::Local, None) => (Space::Local, 32),
            (SpaceName::Private, Some(thread)) => (Space::Private(thread), 32),
            _ => return Err(de::Error::custom("a private region has the key `thread`, and no other region has")),
        };
        match numbers(&address).map_err(de::Error::custom)?[..] {
            [offset] if offset >= 0 && offset + bytes.len() as i128 <= 1 << bits => {
                Ok(Self { start: Address { space, offset: offset as u64 }, bytes })
            }
            _ => Err(de::Error::custom(format!("this region does not lie within {bits}-bit addresses"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<State, Diagnostic> {
        State::parse(Source::new("state.json", text.into()).unwrap())
    }

    #[test]
    fn a_state_prints_as_it_was_read() {
        let text = r#"{"threads":[2,1,2],"workgroup":[7,0,0],"kernarg":"00ff??","registers":{"$sgpr0":7,"$vgpr2_hi16":[0,1,2,3]},"memory":[{"address":4096,"hex":"003c"},{"space":"private","thread":3,"address":8,"hex":"??"}]}"#;
        assert_eq!(parse(text).unwrap().to_json().to_string(), text);
    }

    #[test]
    fn numbers_may_be_negative_or_hex() {
        let state = parse(r#"{"version": 1, "threads": 2, "registers": {"$vgpr0": [-1, "0x10"]}}"#).unwrap();
        assert_eq!(state.registers[0].values, [0xffff_ffff, 16]);
    }

    #[test]
    fn each_mistake_is_named_at_its_line() {
        for (entry, message) in [
            (r#""thread": 1"#, "unknown key `thread`"),
            (r#""version": 2"#, "reads version 1, not 2"),
            (r#""kernarg": "0""#, "byte 0 is neither"),
            (r#""registers": {"$vgpr0": [1, 2, 3]}"#, "3 values for 2 threads"),
            (r#""registers": {"$sgpr0": [1, 2]}"#, "is scalar"),
            (r#""registers": {"$vgpr0_lo16": 65536}"#, "does not fit"),
            (r#""registers": {"%0": 1}"#, "not a physical register"),
            (r#""registers": {"$vcc": 1, "$vcc_lo": 1}"#, "overlaps `$vcc`"),
            (r#""memory": [{"address": 0, "hex": "0000"}, {"address": 1, "hex": "00"}]"#, "overlap at address 0x1"),
            (r#""memory": [{"address": 18446744073709551615, "hex": "0000"}]"#, "within 64-bit addresses"),
        ] {
            let error = parse(&format!("{{\"threads\": 2,\n{entry}}}")).unwrap_err();
            assert!(error.to_string().contains(message), "{error}");
            assert_eq!(error.location().unwrap().1, 2, "{error}");
        }
    }
}
