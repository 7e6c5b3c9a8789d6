//! Executing a function of a [`Module`].

use crate::interp::{
    DEFAULT_STEP_LIMIT, Executable, Program, RaceScope, Recording, RunSettings, State, Subject, find_race,
};
use crate::ir::{Convention, Function, Module};
use crate::llvm_ir::unescape;
use crate::report::RunReport;
use crate::source::{Diagnostic, Source};
use crate::syntax::IrFile;
use crate::target::nearest;

impl Module {
    /// Runs one workgroup from the text of a state file, and returns what `mirlane run --format json` prints.
    ///
    /// Without a name it takes the only function, or else the only kernel. A fault is no error: the
    /// result's `outcome` reports it.
    ///
    /// # Errors
    /// If there is no such function, if its chip is not supported, or if the state is malformed.
    pub fn run(&self, function: Option<&str>, state: &str) -> Result<String, Diagnostic> {
        let func = self.function_to_run(function)?;
        let state = State::parse(Source::new("state", state.to_owned())?)?;
        let program = Program::decode(Subject::from(func).with_callees(&self.functions))?;
        let strict = RunSettings::strict(DEFAULT_STEP_LIMIT);
        let outcome = program.run(&state, RunSettings { recording: Recording::Outputs, ..strict }, None);
        let race = find_race(&program, &state, strict, &outcome, RaceScope::Waves);
        Ok(RunReport { function: &func.name, state: &state, outcome: &outcome, race }.to_json().to_string())
    }

    pub(crate) fn function_to_run(&self, name: Option<&str>) -> Result<&Function, Diagnostic> {
        if let Some(name) = name {
            return self.function_named(name);
        }
        let functions = Vec::from_iter(self.functions.iter().map(|func| (func.name.as_str(), func.convention())));
        if functions.is_empty() {
            return Err(self.empty_error());
        }
        only_function_or_kernel(self.source.name(), &functions).map(|index| &self.functions[index])
    }
}

impl IrFile {
    /// Like [`Module::function_to_run`]. It returns the function's name, with its escapes.
    pub(crate) fn function_to_run(&self, name: Option<&str>) -> Result<&str, Diagnostic> {
        let (module, file) = (self.module(), self.module().source().name());
        let names = module.defined_functions();
        if let Some(name) = name {
            return names.iter().copied().find(|own| unescape(own) == name.as_bytes()).ok_or_else(|| {
                Diagnostic::bad_input(format!("{file} has no function `{name}`"))
                    .suggesting(nearest(name, names.iter().copied()))
            });
        }
        if names.is_empty() {
            return Err(Diagnostic::bad_input(format!("{file} defines no function")));
        }
        let convention = |name| Convention::named(module.header(name).ok()??.convention);
        let functions =
            Vec::from_iter(names.iter().map(|&name| (name, convention(name).unwrap_or(Convention::Callable))));
        only_function_or_kernel(file, &functions).map(|index| names[index])
    }
}

fn only_function_or_kernel(file: &str, functions: &[(&str, Convention)]) -> Result<usize, Diagnostic> {
    let is_wanted = |&index: &usize| functions.len() == 1 || functions[index].1 == Convention::Kernel;
    if let [index] = Vec::from_iter((0..functions.len()).filter(is_wanted).take(2))[..] {
        return Ok(index);
    }
    let some = Vec::from_iter(functions.iter().take(5).map(|&(name, _)| name)).join(", ");
    let message = format!("{file} has {} functions", functions.len());
    Err(Diagnostic::bad_input(message).with_help(format!("choose one with --function, such as {some}")))
}
