//! The two ways to judge a program with llc at hand: pass by pass, or only by the code that comes out.

use std::sync::Arc;

use super::compilation::{Compilation, Crash};
use super::llc::{IrDumps, Llc, suits_module_scope};
use super::outcome::Blame;
use super::program::{ANY_SELECTION, Program};
use crate::source::{Diagnostic, Source};
use crate::syntax::IrFile;
use crate::validate::{File, Options, Verdict, validate_modules};

/// How llc's final code compares with its input.
pub(crate) enum Ends {
    Compared(Verdict),
    Crashed(Crash),
}

impl Llc {
    /// Judges `compilation`, which is of `program`. If dumps of the whole module would show better where the IR goes
    /// wrong, it is replaced by a compilation that has them.
    pub fn blame(
        &self,
        program: &Program,
        compilation: &mut Compilation,
        wanted: Option<&str>,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Vec<Blame>, Diagnostic> {
        let functions = compilation.blame_with_progress(wanted, progress)?;
        let wants_modules = functions.iter().flat_map(|blame| &blame.ir).any(|ir| ir.wants_modules);
        if !wants_modules || !compilation.input.as_ref().is_some_and(suits_module_scope) {
            return Ok(functions);
        }
        let closer = self.compile(program, wanted, IrDumps::Modules, compilation.log.name())?;
        *compilation = Compilation { options: compilation.options.clone(), ..closer };
        compilation.blame(wanted)
    }

    /// Compares `function` in the IR of `program` with its final code. This takes one run of llc, and no dumps.
    pub fn compare_ends(&self, program: &Program, function: &str, options: &Options) -> Result<Ends, Diagnostic> {
        let flags = [program.flags_without(ANY_SELECTION), vec!["-stop-after=branch-relaxation".into()]].concat();
        let finished = self.run(program, &flags)?;
        if let Some(crash) = self.crash(program, &flags, &finished)? {
            return Ok(Ends::Crashed(crash));
        }
        let code = program.read_output(Arc::new(Source::decode("llc's final code", finished.stdout)?))?;
        let source = IrFile::new(self.ir_as_read(program)?, &program.target_options())?;
        let verdict =
            validate_modules([File::Ir(&source), File::Machine(&code)], Some(function), options, |_| {}).pop();
        let missing = || Diagnostic::bad_input(format!("{} has no function `{function}`", program.name));
        Ok(Ends::Compared(verdict.ok_or_else(missing)?.verdict))
    }
}
