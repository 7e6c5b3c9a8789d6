//! Strips the bodies from a module's IR functions. A dump needs their declarations, but may no longer match their code.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Surroundings;
use crate::ir::{Function, Module};
use crate::source::token::identifier;
use crate::syntax::embedded::Definitions;

/// All of `module`, indented as a MIR file embeds it.
pub(super) fn whole(module: &str) -> String {
    let (mut text, mut in_body) = (String::new(), false);
    for line in module.lines().map(str::trim) {
        if !in_body && !line.is_empty() && !line.starts_with(';') {
            _ = writeln!(text, "  {line}");
            in_body = line.starts_with("define ") && line.ends_with('{');
        } else if in_body && line == "}" {
            text += "    unreachable\n  }\n";
            in_body = false;
        }
    }
    text
}

/// Gives a function's dumps just the IR that describes the function, so that reading one costs the same in a module
/// of any size. Globals are left out: whoever runs a dump asks the module itself for them.
pub(crate) struct Outline<'m> {
    definitions: Definitions<'m>,
    /// The lines that define types, groups of attributes and lists of metadata, by the word that refers to each.
    statements: FxHashMap<&'m str, &'m str>,
    functions: FxHashMap<&'m str, &'m Function>,
}

impl<'m> Outline<'m> {
    /// The IR of `module` must have one statement to a line, as llc prints it.
    pub fn of(module: &'m Module) -> Self {
        let ir = module.ir.text();
        let statements = ir.lines().map(str::trim).filter_map(|line| {
            let name = reference(line.strip_prefix("attributes ").unwrap_or(line))?;
            let value = line.split_once(name)?.1.strip_prefix(" = ")?.trim_start_matches("distinct ");
            ["type ", "{", "!{"].iter().any(|start| value.starts_with(start)).then_some((name, line))
        });
        let functions = module.functions.iter().map(|func| (func.name.as_str(), func)).collect();
        Self { definitions: Definitions::scan(ir), statements: statements.collect(), functions }
    }

    pub fn function(&self, name: &str) -> Option<&'m Function> {
        self.functions.get(name).copied()
    }

    pub fn surroundings(&self, name: &str) -> Surroundings {
        let info = self.function(name).and_then(|func| Some(func.text(func.section("machineFunctionInfo")?.text)));
        let keys = info.map(|info| format!("machineFunctionInfo:{}\n", info.trim_end()));
        let ir = self.definitions.header(name).map(|header| self.definition(header));
        Surroundings::of_one(
            name,
            ir.unwrap_or_default(),
            keys.unwrap_or_default(),
            self.function(name).map(Function::isa),
        )
    }

    /// The function of `header`, and all that the header refers to.
    fn definition(&self, header: &'m str) -> String {
        let mut text = format!("  {header}{{\n    unreachable\n  }}\n");
        let (mut pending, mut seen) = (vec![header], FxHashSet::default());
        while let Some(line) = pending.pop() {
            let names = line.match_indices(SIGILS).filter_map(|(at, _)| reference(&line[at..]));
            for &statement in names.filter(|&name| seen.insert(name)).filter_map(|name| self.statements.get(name)) {
                _ = writeln!(text, "  {statement}");
                pending.push(statement);
            }
        }
        text
    }
}

const SIGILS: [char; 3] = ['%', '#', '!'];

/// The `%type`, `%"a type"`, `#0` or `!0` that `text` starts with.
fn reference(text: &str) -> Option<&str> {
    let name = text.strip_prefix(SIGILS)?;
    let rest = match name.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?.1,
        None => identifier(name).0,
    };
    Some(&text[..text.len() - rest.len()])
}
