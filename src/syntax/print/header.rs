//! The sections of a function's document, other than its registers and its body.
//!
//! A section is printed as the input has it, unless a pass has changed its typed values. Even then, the keys that
//! mirlane does not model are copied from the input.

use super::printer::Printer;
use crate::ir::{Property, Section, StackObject};
use crate::syntax::yaml::Yaml;

impl Printer<'_> {
    pub fn section(&mut self, section: &Section) {
        let (key, text) = (section.key.as_str(), self.func.text(section.text));
        self.text(key);
        self.text(":");
        // llc starts a value in column 17.
        let padding = 16_usize.saturating_sub(key.len()).max(1);
        match key {
            _ if !section.is_edited => self.without_comment_lines(text),
            "name" => self.format(format_args!("{:padding$}{}", "", self.func.name)),
            "stack" => self.stack(Yaml::new(text)),
            "frameInfo" => self.frame_info(Yaml::new(text)),
            _ => {
                let property = Property::ALL.into_iter().find(|property| property.key() == key);
                let value = property.and_then(|property| self.func.property(property));
                self.format(format_args!("{:padding$}{}", "", value.expect("passes edit no other section")));
            }
        }
        self.text("\n");
    }

    fn without_comment_lines(&mut self, text: &str) {
        if memchr::memchr(b'#', text.as_bytes()).is_none() {
            return self.text(text.trim_end());
        }
        let mut lines = text.lines();
        let first = lines.next().into_iter();
        let kept: Vec<_> = first.chain(lines.filter(|line| !line.trim_start().starts_with('#'))).collect();
        self.text(kept.join("\n").trim_end());
    }

    fn frame_info(&mut self, input: Yaml) {
        for (key, value) in input.entries().flatten().filter(|(key, _)| *key != "stackSize") {
            self.format(format_args!("\n  {key}:"));
            self.without_comment_lines(value.raw());
        }
        self.format(format_args!("\n  stackSize: {}", self.func.frame().stack_size.unwrap_or(0)));
    }

    /// The objects of the `input` come first, in its order. Any others are the allocator's spill slots.
    fn stack(&mut self, input: Yaml) {
        let (frame, mut items) = (self.func.frame(), input.items());
        for object in frame.locals() {
            self.text("\n  - ");
            match items.next() {
                Some(item) if !frame.has_new_offsets && item.token().starts_with('{') => {
                    self.without_comment_lines(item.raw().trim());
                }
                item => self.stack_object(object, item),
            }
        }
    }

    fn stack_object(&mut self, object: &StackObject, input: Option<Yaml>) {
        let has_new_offset = self.func.frame().has_new_offsets;
        let mut entries = match input {
            Some(item) => {
                let kept = item.entries().flatten().filter(|(key, _)| *key != "offset" || !has_new_offset);
                Vec::from_iter(kept.map(|(key, value)| format!("{key}: {}", value.token())))
            }
            None => {
                let StackObject { id, size, alignment, .. } = object;
                vec![format!("id: {id}, type: spill-slot, size: {}, alignment: {alignment}", size.unwrap_or(0))]
            }
        };
        entries.extend(has_new_offset.then(|| format!("offset: {}", object.offset)));
        self.format(format_args!("{{ {} }}", entries.join(", ")));
    }
}
