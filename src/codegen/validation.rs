//! `--validate`: after each step the function must still do what the input did.

use crate::ir::Function;
use crate::source::Diagnostic;
use crate::syntax::llvm_ir::IrModule;
use crate::syntax::print_function;
use crate::validate::{Options, Reference, Subject, Verdict};
use crate::verify::Stage;

pub(super) struct Validator<'m, 's> {
    reference: Reference<'m>,
    /// The module as it came, so that each function is judged by its own changes.
    inputs: &'m [Function],
    ir: &'m IrModule<'s>,
    /// The version that was judged last, and why that settled nothing.
    judged: String,
    doubt: Option<Diagnostic>,
}

impl<'m, 's> Validator<'m, 's> {
    pub fn new(input: &'m Function, inputs: &'m [Function], ir: &'m IrModule<'s>) -> Self {
        let reference = Reference::new(
            Subject::from(input).with_callees(inputs).with_ir(ir).at(Stage::Selected),
            &Options::default(),
        );
        Self { reference, inputs, ir, judged: String::new(), doubt: None }
    }

    pub fn after(&mut self, step: &str, func: &Function) -> Result<(), Diagnostic> {
        let text = print_function(func);
        if text == self.judged {
            return Ok(());
        }
        self.judged = text;
        let subject = Subject::from(func).with_callees(self.inputs).with_ir(self.ir).at(Stage::Fixed);
        self.doubt = match self.reference.judge(subject) {
            Verdict::Agreed => None,
            Verdict::Inconclusive(reason) => Some(reason),
            Verdict::Refuted(witness) => {
                let help =
                    format!("for the input, give the MIR from `--stop-after {step}` to `mirlane equiv --witness`");
                return Err(witness.diagnostic().in_context(&format!("the step {step} is wrong")).with_help(help));
            }
        };
        Ok(())
    }

    /// Each version is compared with the input, so agreement on the last one settles earlier doubts.
    pub fn finish(self) -> Result<(), Diagnostic> {
        self.doubt.map_or(Ok(()), |reason| Err(reason.in_context("the code could not be validated")))
    }
}
