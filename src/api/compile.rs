//! Compiling a [`Module`] to GFX11 assembly.

use crate::codegen::{self, Budget, Scope};
use crate::ir::Module;
use crate::llvm_ir::IrModule;
use crate::passes::Pass;
use crate::source::Diagnostic;

/// The options of `mirlane asm`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompileOptions {
    /// Optional passes to run after the copy fixer.
    pub passes: Vec<Pass>,
    /// Use no more VGPRs than this, and spill the rest.
    pub max_vgprs: Option<u32>,
    /// Use no more SGPRs than this, and spill the rest.
    pub max_sgprs: Option<u32>,
    /// Check each step by execution, and check the allocation and the waits.
    pub validate: bool,
    /// How many random inputs `validate` tries, as for `mirlane equiv --runs`.
    pub validation_runs: Option<u32>,
}

impl Module {
    /// Turns selected MIR into final MIR, and gives its assembly.
    ///
    /// # Errors
    /// One diagnostic for each function that could not be compiled. The module then has no functions.
    pub fn compile(&mut self, options: &CompileOptions) -> Result<String, Vec<Diagnostic>> {
        let limit = |wanted: Option<u32>, most: u32| wanted.map_or(most, |wanted| wanted.clamp(1, most));
        let budget = Budget {
            max_vgprs: limit(options.max_vgprs, Budget::default().max_vgprs),
            max_sgprs: limit(options.max_sgprs, Budget::default().max_sgprs),
        };
        let (passes, validate) = (options.passes.clone(), options.validate);
        let validation_runs = options.validation_runs.map(|runs| runs.max(1));
        let options = codegen::Options { passes, budget, validate, validation_runs, ..codegen::Options::default() };

        let ir = IrModule::new(&self.ir);
        let callees = if validate { self.functions.clone() } else { Vec::new() };
        let (mut listings, mut errors) = (Vec::new(), Vec::new());
        for result in codegen::compile(&mut self.functions, &callees, &ir, &options) {
            match result {
                Ok(compiled) => listings.extend(compiled.listing),
                Err(error) => errors.push(error),
            }
        }
        if !errors.is_empty() {
            self.functions.clear();
            return Err(errors);
        }
        codegen::code_object(&ir, &listings, Scope::Module).map(String::from_iter).map_err(|error| vec![error])
    }
}
