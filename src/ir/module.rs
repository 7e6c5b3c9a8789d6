//! A MIR file, and what its IR module says of each machine function.

use std::sync::Arc;

use super::Function;
use crate::llvm_ir::{Body, EmbeddedIr, IrFence, IrModule, Prototype};
use crate::source::{Diagnostic, Source, Span};

/// The functions of one MIR file, with the IR module that it embeds.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) source: Arc<Source>,
    pub(crate) ir: Arc<EmbeddedIr>,
    pub(crate) functions: Vec<Function>,
}

impl Module {
    /// With the IR at `ir`, if there is any, and no functions yet.
    pub(crate) fn new(source: Arc<Source>, ir: Option<Span>, triple: Option<&str>) -> Self {
        let ir = Arc::new(EmbeddedIr::new(Arc::clone(&source), ir).with_triple(triple));
        Self { source, ir, functions: Vec::new() }
    }

    /// The error for a command that needs a function, if the file has none.
    pub(crate) fn empty_error(&self) -> Diagnostic {
        Diagnostic::bad_input(format!("{} has no machine function", self.source.name()))
    }
}

impl<'s> IrModule<'s> {
    /// The module that `func` and the other functions of its file belong to. It may be empty.
    pub fn of(func: &'s Function) -> Self {
        Self::new(&func.ir)
    }

    /// The parameters of `func`, if the module defines it.
    pub fn prototype(&self, func: &Function) -> Result<Option<Prototype<'s>>, Diagnostic> {
        func.signature.map(|signature| self.prototype_at(signature.header)).transpose()
    }

    /// The instructions of `func`. `None` if the module does not define it, or if we cannot read it.
    pub fn parsed_body(&self, func: &Function) -> Option<Body<'s>> {
        self.function_at(func.signature?.header).ok()
    }

    pub fn fences(&self, func: &Function) -> impl Iterator<Item = IrFence<'s>> + use<'s> {
        self.body(func).filter_map(IrFence::parse)
    }

    /// The lines of `func` after its header, without their indentation.
    pub fn body(&self, func: &Function) -> impl Iterator<Item = &'s str> + use<'s> {
        func.signature.map(|signature| self.lines_after(signature.header)).into_iter().flatten()
    }

    /// What `!reqd_work_group_size` says of `func`.
    pub fn required_shape(&self, func: &Function) -> Option<[u32; 3]> {
        self.required_threads(&self.prototype(func).ok()??)
    }

    /// Like [`Self::required_shape`], for the function with this prototype.
    pub fn required_threads(&self, prototype: &Prototype) -> Option<[u32; 3]> {
        let sizes = self.attachment(prototype, "reqd_work_group_size");
        let sizes: Option<Vec<u32>> = sizes.iter().map(|size| size.natural()?.try_into().ok()).collect();
        sizes?.try_into().ok()
    }
}
