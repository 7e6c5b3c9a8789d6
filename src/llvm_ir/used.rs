//! What a module puts in its code object although no instruction refers to it.

use super::lexical::{globals_named_in, word};
use super::{Chunk, Content, IrModule, Linkage};
use crate::source::Diagnostic;

/// An entry of `llvm.global_ctors` or `llvm.global_dtors`.
pub(crate) struct Constructor<'s> {
    pub priority: u32,
    pub function: &'s str,
}

impl<'s> IrModule<'s> {
    /// The variables and aliases that the host or the linker can find: by name, through their section, or because
    /// `llvm.used` or `llvm.compiler.used` lists them. They come in the module's order.
    pub fn retained_globals(&self) -> Result<Vec<&str>, Diagnostic> {
        let line = |name| self.statement(&self.index().globals, name).and_then(|text| text.lines().next());
        let lists = ["llvm.used", "llvm.compiler.used"].into_iter().filter_map(line);
        let used = rustc_hash::FxHashSet::from_iter(lists.flat_map(globals_named_in));
        let mut names = Vec::from_iter(self.index().globals.iter().map(|(name, &start)| (start, name.as_str())));
        names.sort_unstable();

        let mut retained = Vec::new();
        for (start, name) in names.into_iter().filter(|(_, name)| !name.starts_with("llvm.")) {
            // A local variable that nothing needs is not even read, so it may be one that we cannot read.
            let may_be_kept = match word(&self.text[start..]).map_or("", |(_, first)| first) {
                "define" | "declare" | "external" | "extern_weak" | "available_externally" => false,
                "internal" | "private" => used.contains(name) || line(name).is_some_and(|it| it.contains(", section")),
                _ => true,
            };
            let is_metadata = line(name).is_some_and(|it| it.contains(", section \"llvm.metadata\""));
            if may_be_kept
                && !is_metadata
                && let Some(global) = self.global(name)?
            {
                let is_kept = global.linkage != Linkage::Local || global.section.is_some() || used.contains(name);
                retained.extend(is_kept.then_some(name));
            }
        }
        Ok(retained)
    }

    /// The entries of `@list` by rising priority.
    pub fn constructors(&self, list: &str) -> Result<Vec<Constructor<'s>>, Diagnostic> {
        // An entry is `{ i32 priority, ptr function, ptr data }`.
        const ENTRY_BYTES: u64 = 24;
        const FUNCTION_OFFSET: u64 = 8;

        let variable = self.global(list)?.and_then(|global| global.variable.as_ref());
        let chunks = variable.and_then(|variable| variable.initializer.as_deref()).unwrap_or_default();
        let mut entries = Vec::new();
        let mut before: Option<&Chunk> = None;
        for chunk in chunks {
            if let Content::Address { global, .. } = chunk.content
                && chunk.offset % ENTRY_BYTES == FUNCTION_OFFSET
            {
                // Padding follows the priority, so it ends the chunk before.
                let priority = match before {
                    Some(Chunk { offset, content: Content::Bytes(run) })
                        if offset + run.len() as u64 + 4 == chunk.offset =>
                    {
                        run.last_chunk().copied().map_or(0, u32::from_le_bytes)
                    }
                    _ => 0,
                };
                entries.push(Constructor { priority, function: global });
            }
            before = Some(chunk);
        }
        entries.sort_by_key(|entry| entry.priority);
        Ok(entries)
    }

    /// Points at the definition of `@name`.
    pub fn refuse_global(&self, name: &str, message: String) -> Diagnostic {
        let line = self.statement(&self.index().globals, name).and_then(|text| text.split([' ', '\n']).next());
        let source = &self.ir.source;
        Diagnostic::unsupported(message).label(source, source.span_of(line.unwrap_or(&self.text[..0])), "")
    }

    /// The lines of `module asm`, with their escapes.
    pub fn assembly(&self) -> impl Iterator<Item = &'s str> {
        let lines = self.index().module_asm.into_iter().flat_map(|start| self.text[start..].lines());
        lines.filter_map(|line| line.trim_start().strip_prefix("module asm")?.split('"').nth(1))
    }
}
