//! A fragment's stack objects.
//!
//! ```text
//! fi#0: size=8, align=4, at location [SP+16]   =>   - { id: 0, offset: 16, size: 8, alignment: 4 }
//! ```

use crate::source::Rewrite;
use crate::syntax::yaml::Yaml;

/// Whether `line` is one of those in which a dump describes the frame.
pub(super) fn describes(line: &str) -> bool {
    ["Frame Objects:", "fi#", "save/restore points:", "save points", "restore points", "%bb."]
        .iter()
        .any(|start| line.trim_start().starts_with(start))
}

/// Fixed objects have negative indices, and operands number them from the lowest.
pub(super) fn write_objects(out: &mut Rewrite, preamble: &str) {
    let objects = preamble.lines().filter_map(|line| line.trim().strip_prefix("fi#")?.split_once(':'));
    let (fixed, others): (Vec<_>, Vec<_>) = objects.partition(|(index, _)| index.starts_with('-'));
    let fixed = fixed.iter().enumerate().map(|(id, &(_, fields))| (id.to_string(), fields));
    write_section(out, "fixedStack", fixed);
    write_section(out, "stack", others.iter().map(|&(id, fields)| (id.to_owned(), fields)));
}

fn write_section<'s>(out: &mut Rewrite, key: &str, objects: impl Iterator<Item = (String, &'s str)>) {
    for (index, (id, fields)) in objects.filter(|(_, fields)| !fields.ends_with("dead")).enumerate() {
        if index == 0 {
            out.add(key).add(":\n");
        }
        out.keep(&fields[..0]).add("  - { id: ").add(&id);
        for field in fields.split([' ', ',']) {
            let offset = field.strip_prefix("[SP").and_then(|rest| rest.strip_suffix(']'));
            match (field.split_once('='), offset) {
                (Some(("size", size)), _) => out.add(", size: ").keep(size),
                (Some(("align", align)), _) => out.add(", alignment: ").keep(align),
                (Some(("id", "1")), _) => out.add(", type: spill-slot, stack-id: sgpr-spill"),
                (_, Some(offset)) if !offset.is_empty() => out.add(", offset: ").keep(offset.trim_start_matches('+')),
                _ if field == "variable" => out.add(", type: variable-sized"),
                _ => continue,
            };
        }
        out.add(" }\n");
    }
}

/// A document's own list of objects, less their allocas and debug variables.
pub(super) fn write_without_ir(out: &mut Rewrite, key: &str, objects: Yaml) {
    out.keep(key).add(if objects.items().next().is_some() { ":\n" } else { ": []\n" });
    for object in objects.items() {
        let fields = object.entries().flatten().filter(|(key, _)| *key != "name" && !key.starts_with("debug-info"));
        out.add("  - {");
        for (index, (key, value)) in fields.enumerate() {
            out.add(if index == 0 { " " } else { ", " }).keep(key).add(": ").keep(value.token());
        }
        out.add(" }\n");
    }
}
