//! Reading, transforming and printing a [`Module`].

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;

use crate::ir::{Function, Module};
use crate::passes::Pass;
use crate::source::{Diagnostic, Source};
use crate::syntax::{self, MirFile, Outcome, Parsed, TargetOptions, Work};
use crate::target::nearest;
use crate::verify;

impl Module {
    /// Parses MIR. `name` is the file name that diagnostics show.
    ///
    /// # Errors
    /// All that is malformed in the text.
    pub fn parse(name: &str, text: &str, options: &TargetOptions) -> Result<Self, Vec<Diagnostic>> {
        let source = Source::new(name, text.to_owned()).map_err(|error| vec![error])?;
        let Parsed { module, errors } = Self::load(source, options);
        if errors.is_empty() { Ok(module) } else { Err(errors) }
    }

    /// The functions that are well formed, and what is wrong with the others.
    pub(crate) fn load(source: impl Into<Arc<Source>>, options: &TargetOptions) -> Parsed {
        let source = source.into();
        let file = syntax::open(Arc::clone(&source), options);
        file.map_or_else(|error| Parsed::failure(source, error), |file| file.load())
    }

    /// The names of the functions, in order.
    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.functions.iter().map(|func| func.name.as_str())
    }

    pub(crate) fn function_named(&self, name: &str) -> Result<&Function, Diagnostic> {
        self.functions.iter().find(|func| func.name == name).ok_or_else(|| {
            let message = format!("{} has no function `{name}`", self.source.name());
            Diagnostic::bad_input(message).suggesting(nearest(name, self.function_names()))
        })
    }

    /// Runs `passes` in order on each function, with functions in parallel on rayon's current pool.
    ///
    /// # Errors
    /// One diagnostic for each function that a pass refused. The module no longer has those functions.
    pub fn run_passes(&mut self, passes: &[Pass]) -> Result<(), Vec<Diagnostic>> {
        let run = |func: &mut Function| passes.iter().try_for_each(|pass| pass.run(func));
        let results: Vec<_> = self.functions.par_iter_mut().map(run).collect();
        let mut outcomes = results.iter();
        self.functions.retain(|_| outcomes.next().is_some_and(Result::is_ok));
        let errors = Vec::from_iter(results.into_iter().filter_map(Result::err));
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    /// Takes the warnings and remarks that passes have left, in the order of the functions.
    pub fn take_notes(&mut self) -> Vec<Diagnostic> {
        self.functions.iter_mut().flat_map(|func| std::mem::take(&mut func.notes)).collect()
    }
}

impl MirFile {
    /// The functions that are well formed, and what is wrong with the others.
    pub(crate) fn load(&self) -> Parsed {
        self.parse(require_well_formed)
    }

    /// Like [`MirFile::for_each`], but `work` gets only the functions that are well formed.
    pub(crate) fn load_each<T: Send>(&self, work: impl Work<T>, deliver: impl FnMut(T) + Send) -> Vec<Diagnostic> {
        let checked = |batch: Vec<Function>| batch.into_iter().map(require_well_formed).collect();
        self.for_each(|batch| syntax::and_then(checked(batch), &work), deliver)
    }
}

fn require_well_formed(func: Function) -> Outcome<Function> {
    let errors = verify::structure(&func);
    if errors.is_empty() { Ok(func) } else { Err(errors) }
}

/// Prints MIR in llc's style.
impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        syntax::print_module(self).iter().try_for_each(|piece| out.write_str(piece))
    }
}
