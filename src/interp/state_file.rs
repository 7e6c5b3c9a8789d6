//! Reads and writes a [`State`] as JSON. See docs/state-file.md.

use std::fmt;
use std::sync::Arc;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::{Value, json};

use super::{Address, Bytes, Region, RegisterValue, Space, State};
use crate::source::{Diagnostic, Source, Span};

const VERSION: u64 = 1;

impl State {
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
            grid: file.grid.map(|grid| grid.0.map(|size| size.unwrap_or(1))),
            dynamic_lds: file.dynamic_lds,
            last_wave_first: file.last_wave_first,
            kernarg: file.kernarg.0,
            registers: file.registers.0,
            memory: file.memory,
        };
        state.check().map(|()| state).map_err(|(key, message)| {
            let found = text.find(&format!("\"{key}\"")).map(|start| &text[start..start + key.len() + 2]);
            at(format!("bad state file: {message}"), source.span_of(found.unwrap_or_default()))
        })
    }

    /// A state file, without the keys that are at their defaults.
    pub fn to_json(&self) -> Value {
        let mut file = json!({"threads": if let [x, 1, 1] = self.threads { json!(x) } else { json!(self.threads) }});
        if self.workgroup != [0; 3] {
            file["workgroup"] = json!(self.workgroup);
        }
        if let Some(grid) = self.grid {
            file["grid"] = json!(grid);
        }
        if self.dynamic_lds != 0 {
            file["dynamic_lds"] = self.dynamic_lds.into();
        }
        if self.last_wave_first {
            file["last_wave_first"] = true.into();
        }
        if !self.kernarg.is_empty() {
            file["kernarg"] = to_hex(&self.kernarg).into();
        }
        for RegisterValue { reg, values } in &self.registers {
            file["registers"][reg.to_string()] = if let [all] = values[..] { json!(all) } else { json!(values) };
        }
        if !self.memory.is_empty() {
            file["memory"] = self.memory.iter().map(Region::to_json).collect();
        }
        file
    }
}

impl Region {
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
    grid: Option<Triple>,
    #[serde(default)]
    dynamic_lds: u32,
    #[serde(default)]
    last_wave_first: bool,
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
struct Settings(Vec<RegisterValue>);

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
            let setting =
                numbers(&value).and_then(|values| RegisterValue::new(&name, &values)).map_err(de::Error::custom)?;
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
        let text = r#"{"threads":[2,1,2],"workgroup":[7,0,0],"grid":[9,1,1],"dynamic_lds":64,"last_wave_first":true,"kernarg":"00ff??","registers":{"$sgpr0":7,"$vgpr2_hi16":[0,1,2,3]},"memory":[{"address":4096,"hex":"003c"},{"space":"private","thread":3,"address":8,"hex":"??"}]}"#;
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
            (r#""grid": [4, 0]"#, "outside the grid"),
            (r#""dynamic_lds": 163841"#, "at most 163840 bytes"),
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
