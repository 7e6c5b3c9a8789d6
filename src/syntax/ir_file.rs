//! A file of LLVM IR, with what says which target it is for.

use std::sync::Arc;

use super::embedded;
use super::forms::Foreign;
use super::targets::{Signs, TargetOptions, Targets};
use crate::llvm_ir::{EmbeddedIr, IrModule};
use crate::source::{Diagnostic, Source};
use crate::target::Target;

pub(crate) struct IrFile {
    ir: EmbeddedIr,
    options: TargetOptions,
}

impl IrFile {
    /// Whether `text` is LLVM IR, and not MIR or a log.
    pub fn recognises(text: &str) -> bool {
        Foreign::recognise(text) == Some(Foreign::Ir)
            && !text.contains("*** IR Dump")
            && !text.contains("# Machine code for")
    }

    /// Fails if the file or the options name a target that is not AMDGPU.
    pub fn new(source: Arc<Source>, options: &TargetOptions) -> Result<Self, Diagnostic> {
        let triple = options.triple_of(source.text(), embedded::triple(source.text()));
        let file = Self { ir: EmbeddedIr::whole(Arc::clone(&source)).with_triple(triple), options: options.clone() };
        file.targets().map(drop).map(|()| file)
    }

    pub fn module(&self) -> IrModule<'_> {
        IrModule::new(&self.ir)
    }

    fn targets(&self) -> Result<Targets<'_>, Diagnostic> {
        Targets::new(&self.options, self.ir.text(), self.triple())
    }

    /// From the options, or else from the module, or else from its first `RUN:` line.
    pub fn triple(&self) -> Option<&str> {
        self.module().triple()
    }

    /// The target of the function `@name`, and whether its own attributes name a chip.
    pub fn target_of(&self, name: &str) -> Result<(Target, bool), Diagnostic> {
        let attributes = self.module().header(name)?.map(|header| header.attributes).unwrap_or_default();
        let cpu = attributes.get("target-cpu");
        Ok((self.targets()?.resolve(cpu, attributes.get("target-features"), Signs::default()), cpu.is_some()))
    }
}
