//! `asm --validate`: executes the function after each pass, and checks that it still does what the input did.

use crate::ir::{Function, Stage};
use crate::llvm_ir::IrModule;
use crate::source::Diagnostic;
use crate::syntax::print_function;
use crate::validate::{Effort, Options, Reference, Subject, Verdict, Witness};

pub(super) struct Validator<'m, 's> {
    input: Subject<'m>,
    options: Options,
    reference: Reference<'m>,
    /// The functions of the module before compilation. Calls run these, so that a fault is reported only for its own
    /// function.
    inputs: &'m [Function],
    ir: &'m IrModule<'s>,
    /// The function after each pass that changed it, with the name of that pass.
    snapshots: Vec<(String, Function)>,
    latest_text: String,
}

impl<'m, 's> Validator<'m, 's> {
    pub fn new(input: &'m Function, inputs: &'m [Function], ir: &'m IrModule<'s>, runs: Option<u32>) -> Self {
        let options = Options { runs, ..Options::default() };
        let input = Subject::from(input).with_callees(inputs).with_ir(ir).at(Stage::Selected);
        let reference = Reference::new(input, &options);
        Self { input, options, reference, inputs, ir, snapshots: Vec::new(), latest_text: String::new() }
    }

    fn subject<'f>(&'f self, func: &'f Function) -> Subject<'f> {
        Subject::from(func).with_callees(self.inputs).with_ir(self.ir).at(Stage::Fixed)
    }

    /// Compares `func` with the input on a few runs. That catches a wrong pass before a later one fails on its output.
    pub fn after(&mut self, step: &str, func: &Function) -> Result<(), Diagnostic> {
        let text = print_function(func);
        if text == self.latest_text {
            return Ok(());
        }
        self.latest_text = text;
        self.snapshots.push((step.to_owned(), func.clone()));
        let mut verdict = self.reference.judge(self.subject(func), Effort::Brief(None));
        if let Verdict::Refuted(witness) = &verdict
            && !func.frame().objects.is_empty()
        {
            // The frame may have been laid out by now. A store that misses its stack object then goes to another
            // address than in the input, unless the input runs with the same layout.
            let laid_out = Reference::new(self.input.beside(func), &self.options);
            verdict = laid_out.judge(self.subject(func), Effort::Brief(Some(witness)));
        }
        match verdict {
            Verdict::Refuted(witness) => Err(wrong_step(step, &witness)),
            _ => Ok(()),
        }
    }

    /// Compares the final code with the input on all runs. If they differ, it looks for the first pass whose output
    /// differs too.
    pub fn finish(self) -> Result<(), Diagnostic> {
        let Some((last_step, last)) = self.snapshots.last() else { return Ok(()) };
        // Stack objects have their addresses only in the final code, so run the input again with that layout.
        let laid_out =
            (!last.frame().objects.is_empty()).then(|| Reference::new(self.input.beside(last), &self.options));
        let reference = laid_out.as_ref().unwrap_or(&self.reference);
        let witness = match reference.judge(self.subject(last), Effort::Full) {
            Verdict::Agreed => return Ok(()),
            Verdict::Inconclusive(reason) => return Err(reason.in_context("the code could not be validated")),
            Verdict::Refuted(witness) => witness,
        };
        let first_wrong = self.snapshots.iter().find_map(|(step, func)| {
            match reference.judge(self.subject(func).laid_out_like(last), Effort::Brief(Some(&witness))) {
                Verdict::Refuted(witness) => Some(wrong_step(step, &witness)),
                _ => None,
            }
        });
        Err(first_wrong.unwrap_or_else(|| wrong_step(last_step, &witness)))
    }
}

fn wrong_step(step: &str, witness: &Witness) -> Diagnostic {
    let help = format!("for the input, give the MIR from `--stop-after {step}` to `mirlane equiv --witness`");
    witness.diagnostic().in_context(&format!("the step {step} is wrong")).with_help(help)
}
