//! A function that lacks part of what a MIR file has: a dump, a bare body, or a document cut from its IR module.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::frame;
use super::line::{self, lines_with};
use super::surroundings::Surroundings;
use crate::source::token::{next_line, register_name};
use crate::source::{Rewrite, Source};
use crate::syntax::document;
use crate::syntax::yaml::Yaml;
use crate::target::Isa;

const LIVE_INS: &str = "Function Live Ins:";

/// A dump's names for a function's properties, and their keys in YAML.
const PROPERTIES: [(&str, &str); 9] = [
    ("Legalized", "legalized"),
    ("RegBankSelected", "regBankSelected"),
    ("Selected", "selected"),
    ("FailedISel", "failedISel"),
    ("TracksLiveness", "tracksRegLiveness"),
    ("NoPHIs", "noPhis"),
    ("IsSSA", "isSSA"),
    ("NoVRegs", "noVRegs"),
    ("TracksDebugUserValues", "tracksDebugUserValues"),
];

pub(super) struct Fragment<'s> {
    /// Owned if we made it up.
    pub name: Cow<'s, str>,
    /// What a dump's header says after the name.
    pub properties: Option<&'s str>,
    /// The keys of a YAML document, other than `name` and `body`.
    keys: Vec<(&'s str, Yaml<'s>)>,
    /// A dump's lines before its first block.
    preamble: &'s str,
    pub body: &'s str,
}

impl<'s> Fragment<'s> {
    pub fn dumped(name: &'s str, properties: &'s str, text: &'s str) -> Self {
        Self { properties: Some(properties), ..Self::bare(name.into(), text) }
    }

    fn bare(name: Cow<'s, str>, text: &'s str) -> Self {
        let is_preamble = |line: &&str| line.trim().is_empty() || line.contains(LIVE_INS) || frame::describes(line);
        let (preamble, body) = text.split_at(text.split_inclusive('\n').take_while(is_preamble).map(str::len).sum());
        Self { name, properties: None, keys: Vec::new(), preamble, body }
    }

    /// The functions of `text`, unless it is a MIR file that lacks nothing, or one too damaged to complete.
    pub fn all_in(source: &'s Source) -> Option<Vec<Self>> {
        let (text, documents) = (source.text(), document::split(source));
        let functions = Vec::from_iter(documents.functions.iter().map(|document| &text[document.range()]));
        let is_named = |document: &&str| Yaml::new(document).get("name").is_some();
        let names_ir = || {
            let mut lines = lines_with(text, "%ir.").chain(lines_with(text, "%ir-block."));
            lines.any(|(_, line)| !line.trim_start().starts_with([';', '#']))
        };
        if documents.embedded_ir.is_some() || functions.iter().all(is_named) && !names_ir() {
            return None;
        }
        let read = |(index, document): (usize, &&'s str)| {
            Self::read(if index == 0 { "fragment".to_owned() } else { format!("fragment{}", index + 1) }, document)
        };
        functions.iter().enumerate().map(read).collect()
    }

    fn read(default_name: String, document: &'s str) -> Option<Self> {
        let yaml = Yaml::new(document);
        if yaml.get("name").is_none() && yaml.get("body").is_none() {
            return Some(Self::bare(default_name.into(), document));
        }
        let mut keys: Vec<_> = yaml.entries().collect::<Result<_, _>>().ok()?;
        let mut take = |key| keys.iter().position(|entry| entry.0 == key).map(|at| keys.remove(at).1);
        let name = take("name").map_or(default_name.into(), Yaml::string);
        let body = take("body").filter(|body| body.token().starts_with('|'))?;
        Some(Self { name, properties: None, keys, preamble: "", body: next_line(body.raw()) })
    }

    pub fn states(&self, key: &str) -> bool {
        self.keys.iter().any(|entry| entry.0 == key)
    }

    /// Writes the function's document.
    pub fn write(&self, out: &mut Rewrite, surroundings: &Surroundings) {
        self.write_name(out);
        for (flag, key) in PROPERTIES {
            let holds = self.properties.map(|properties| properties.split(',').any(|said| said.trim() == flag));
            // Left unsaid, this one would be worked out from the code.
            if let Some(holds) = holds.filter(|&holds| holds || key == "isSSA") {
                out.add(&format!("{:17}{holds}\n", format!("{key}: ")));
            }
        }
        self.write_keys(out);
        self.write_live_ins(out);
        frame::write_objects(out, self.preamble);
        let extras = surroundings.functions.get(&*self.name);
        out.add(extras.map_or("", |extras| &extras.keys));
        let isa = extras.and_then(|extras| extras.isa).unwrap_or(Isa::DEFAULT);
        self.write_body(out, extras.map_or("", |extras| &extras.entry_live_ins), isa);
        out.add("...\n");
    }

    fn write_name(&self, out: &mut Rewrite) {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte);
        let quote = if self.name.bytes().all(is_plain) { "" } else { "'" };
        out.keep(&self.body[..0]).add("---\nname:            ").add(quote);
        match &self.name {
            Cow::Borrowed(name) if !name.contains('\'') => out.keep(name),
            name => out.add(&name.replace('\'', "''")),
        };
        out.add(quote).add("\n");
    }

    /// All but what refers to the IR module.
    fn write_keys(&self, out: &mut Rewrite) {
        for &(key, value) in &self.keys {
            match key {
                "machineMetadataNodes" | "entry_values" | "callSites" | "calledGlobals" => {}
                "stack" | "fixedStack" => frame::write_without_ir(out, key, value),
                _ => _ = out.keep(key).add(":").keep(value.raw().trim_end()).add("\n"),
            }
        }
    }

    /// `Function Live Ins: $sgpr4_sgpr5 in %11, $vgpr0`. A copy that the body never names has no class to give.
    fn write_live_ins(&self, out: &mut Rewrite) {
        let Some((_, list)) = self.preamble.lines().find_map(|line| line.split_once(LIVE_INS)) else { return };
        let named: FxHashSet<_> = self.body.split('%').skip(1).map(|rest| register_name(rest).1).collect();
        out.add("liveins:\n");
        for entry in list.split(',').map(str::trim) {
            let (reg, copy) = entry.split_once(" in ").unwrap_or((entry, &entry[entry.len()..]));
            let is_named = named.contains(copy.trim_start_matches('%'));
            out.add("  - { reg: '").keep(reg).add("', virtual-reg: '");
            out.keep(if is_named { copy } else { &copy[..0] }).add("' }\n");
        }
    }

    fn write_body(&self, out: &mut Rewrite, mut entry_live_ins: &str, isa: &Isa) {
        out.add("body:             |\n");
        let lines = self.body.lines().map(line::without_slot_index);
        let mut lines =
            lines.filter(|line| !line.is_empty() && !line.starts_with([';', '#']) && *line != "...").peekable();
        if lines.peek().is_some_and(|first| !first.starts_with("bb.")) {
            let taken: FxHashSet<_> = self.body.split("bb.").skip(1).map(|rest| register_name(rest).1).collect();
            let number = (0..).map(|number: usize| number.to_string()).find(|number| !taken.contains(&**number));
            out.keep(&self.body[..0]).add("  bb.").add(&number.unwrap_or_default()).add(":\n");
            out.add(std::mem::take(&mut entry_live_ins));
        }
        while let Some(text) = lines.next() {
            if !text.starts_with("bb.") {
                line::write_statement(out, text, isa);
                continue;
            }
            line::write_label(out, text);
            out.add(std::mem::take(&mut entry_live_ins));
            // A dump lists every successor, where a MIR file leaves them to be inferred.
            if self.properties.is_some() && lines.peek().is_none_or(|next| !next.starts_with("successors")) {
                out.add("    successors:\n");
            }
        }
    }
}
