//! A function to run, with the context that its body lacks.

use crate::interp::globals::Symbols;
use crate::ir::{Function, Stage};
use crate::llvm_ir::{IrModule, Prototype};

/// A function to run, and where to find its declaration, its callees and its globals.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'m> {
    pub func: &'m Function,
    declaration: &'m Function,
    pub(super) callees: &'m [Function],
    pub(super) ir: Option<&'m dyn Declarations>,
    pub(super) globals: Option<&'m dyn Declarations>,
    pub(super) stage: Option<Stage>,
    pub(super) counterpart: Option<&'m Function>,
    pub(super) layout: Option<&'m Function>,
    pub(super) claims_epilogue: bool,
}

impl<'m> From<&'m Function> for Subject<'m> {
    fn from(func: &'m Function) -> Self {
        Self {
            func,
            declaration: func,
            callees: &[],
            ir: None,
            globals: None,
            stage: None,
            counterpart: None,
            layout: None,
            claims_epilogue: false,
        }
    }
}

impl<'m> Subject<'m> {
    /// Takes the YAML keys and the IR from another version of the function, if this one has none.
    pub fn with_declaration(self, declaration: &'m Function) -> Self {
        Self { declaration, ..self }
    }

    /// Calls to these functions are followed.
    pub fn with_callees(self, callees: &'m [Function]) -> Self {
        Self { callees, ..self }
    }

    /// Supplies the function's IR module, so that it is indexed once for all the functions of a file.
    pub fn with_ir(self, ir: &'m IrModule<'_>) -> Self {
        Self { ir: Some(ir), ..self }
    }

    /// Supplies the module that defines the globals, for a function whose own IR declares only the function.
    pub fn with_globals(self, ir: &'m IrModule<'_>) -> Self {
        Self { globals: Some(ir), ..self }
    }

    /// Says whether the function is before or after the copy fixer, which the code does not always show.
    pub fn at(self, stage: impl Into<Option<Stage>>) -> Self {
        Self { stage: stage.into(), ..self }
    }

    /// Names the version that this one will be compared with. If that one has a laid-out frame, this one uses its
    /// offsets, so that the addresses of stack objects agree.
    pub fn beside(self, counterpart: &'m Function) -> Self {
        Self { counterpart: Some(counterpart), ..self }
    }

    /// Takes the offsets of stack objects from a third, later version, for when neither side of a comparison has them.
    pub fn laid_out_like(self, last: &'m Function) -> Self {
        Self { layout: Some(last), ..self }
    }

    /// Says that the function restores its caller's registers itself, even if its code does not show that yet.
    pub fn with_epilogue(self, claims_epilogue: bool) -> Self {
        Self { claims_epilogue, ..self }
    }

    pub fn counterpart(self) -> Option<&'m Function> {
        self.counterpart
    }

    /// The version of the function whose IR has a body. The IR of a dump has only a declaration.
    pub(super) fn definition(self) -> &'m Function {
        let in_module = || self.callees.iter().find(|callee| callee.name == self.func.name);
        self.globals.and_then(|_| in_module()).unwrap_or(self.declaration())
    }

    /// The subject for one of the functions that this one calls.
    pub(super) fn callee(self, func: &'m Function) -> Self {
        Self { func, declaration: func, stage: None, counterpart: None, layout: None, claims_epilogue: false, ..self }
    }

    /// Takes the declaration of `other` if this subject has none.
    pub fn informed_by(self, other: Self) -> Self {
        if has_declaration(self.declaration()) { self } else { self.with_declaration(other.declaration()) }
    }

    pub(super) fn declaration(self) -> &'m Function {
        if has_declaration(self.func) { self.func } else { self.declaration }
    }
}

fn has_declaration(func: &Function) -> bool {
    func.signature.is_some() || func.info.arguments.is_some()
}

/// An [`IrModule`] behind a trait object. That type is invariant in its lifetime, and [`Subject`] must be covariant.
pub(super) trait Declarations: Symbols {
    fn prototype(&self, func: &Function) -> Option<Prototype<'_>>;
    fn required_threads(&self, func: &Function) -> Option<[u32; 3]>;
    fn triple(&self) -> Option<&str>;
}

impl Declarations for IrModule<'_> {
    fn prototype(&self, func: &Function) -> Option<Prototype<'_>> {
        IrModule::prototype(self, func).ok()?
    }

    fn required_threads(&self, func: &Function) -> Option<[u32; 3]> {
        self.required_shape(func)
    }

    fn triple(&self) -> Option<&str> {
        IrModule::triple(self)
    }
}
