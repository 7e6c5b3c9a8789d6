//! Reading LLVM IR.

use crate::llvm_ir::{EmbeddedIr, IrModule};
use crate::source::{Diagnostic, Source};

/// Reads every function of a module of LLVM IR, and returns what is malformed or not supported. Messages call the text
/// `name`.
///
/// ```
/// let errors = mirlane::check_llvm_ir("f.ll", "define i32 @f() {\n  ret i32 %x\n}");
/// assert_eq!(errors[0].to_string(), "`%x` is not defined");
/// assert_eq!(errors[0].location(), Some(("f.ll", 2, 11)));
/// ```
pub fn check_llvm_ir(name: &str, text: &str) -> Vec<Diagnostic> {
    match Source::new(name, text.to_owned()) {
        Ok(source) => IrModule::new(&EmbeddedIr::whole(source.into())).errors(),
        Err(error) => vec![error],
    }
}
