//! Reads and changes what a function says about itself before its body.
//!
//! Each change here also marks a [`Section`] as edited, so that the printer shows the new value.

use super::{Convention, FrameInfo, Function, Header, Property, Section, StackObject, Text};

impl Function {
    /// Takes the values that the parser has read. They agree with the sections' text, so nothing is marked.
    pub fn set_header(&mut self, header: Header) {
        (self.properties, self.frame, self.info) = (header.properties, header.frame, header.info);
    }

    /// `None` where the input does not state it. llc then works it out from the code.
    pub fn property(&self, property: Property) -> Option<bool> {
        self.properties.get(property)
    }

    pub fn set_property(&mut self, property: Property, value: bool) {
        self.properties.set(property, value);
        self.mark_edited(property.key());
    }

    /// Changes a property only if the input states it.
    pub fn update_property(&mut self, property: Property, value: bool) {
        if self.property(property).is_some() {
            self.set_property(property, value);
        }
    }

    pub fn frame(&self) -> &FrameInfo {
        &self.frame
    }

    /// Adds a stack object that is aligned to a dword.
    pub fn add_spill_slot(&mut self, id: u32, bytes: u64) {
        let slot = StackObject { id, size: Some(bytes), alignment: 4, is_spill_slot: true, ..StackObject::default() };
        self.frame.objects.push(slot);
        self.frame.lists_objects = true;
        self.mark_edited("stack");
    }

    /// Records the frame's size, and the offset of each object that is not fixed.
    pub fn lay_out_frame(&mut self, bytes: u32, offset_of: impl Fn(&StackObject) -> i64) {
        for object in self.frame.objects.iter_mut().filter(|object| !object.fixed) {
            object.offset = offset_of(object);
            self.frame.has_new_offsets = true;
        }
        if self.frame.has_new_offsets {
            self.mark_edited("stack");
        }
        if bytes > 0 {
            self.frame.stack_size = Some(bytes);
            self.mark_edited("frameInfo");
        }
    }

    pub fn section(&self, key: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.key == key)
    }

    /// Makes the printer build the section `key` from typed values. A new section goes just before the body.
    pub fn mark_edited(&mut self, key: &str) {
        let position = |key| self.sections.iter().position(|section| section.key == key);
        match position(key) {
            Some(at) => self.sections[at].is_edited = true,
            None => {
                let at = position("body").unwrap_or(self.sections.len());
                self.sections.insert(at, Section { key: key.into(), text: Text::default(), is_edited: true });
            }
        }
    }

    /// The value of the IR attribute `"key"="value"`. It is empty for a bare `"key"`.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        let signature = self.signature?;
        [signature.header, signature.attributes].into_iter().find_map(|text| {
            let text = self.ir.part(text);
            let is_key =
                |&at: &usize| text.as_bytes().get(at + key.len()) == Some(&b'"') && text[at..].starts_with(key);
            let at = memchr::memchr_iter(b'"', text.as_bytes()).map(|quote| quote + 1).find(is_key)?;
            let value = text[at + key.len() + 1..].strip_prefix("=\"").and_then(|rest| rest.split('"').next());
            Some(value.unwrap_or(""))
        })
    }

    pub fn convention(&self) -> Convention {
        match self.signature {
            Some(signature) => signature.convention,
            None if self.info.is_entry_function => Convention::Kernel,
            None => Convention::Callable,
        }
    }

    /// Whether the IR gives the function the calling convention `name`, such as `amdgpu_ps`.
    pub fn has_convention(&self, name: &str) -> bool {
        let header = self.signature.map_or("", |signature| self.ir.part(signature.header));
        header.split('@').next().unwrap_or_default().split(' ').any(|word| word == name)
    }

    pub fn is_chain_function(&self) -> bool {
        self.has_convention("amdgpu_cs_chain") || self.has_convention("amdgpu_cs_chain_preserve")
    }
}
