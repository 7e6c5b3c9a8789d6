//! Executing a function of a [`Module`].

use crate::interp::{
    DEFAULT_STEP_LIMIT, Executable, Program, RaceScope, Recording, RunSettings, State, Subject, find_race,
};
use crate::ir::{Convention, Function, Module};
use crate::report::RunReport;
use crate::source::{Diagnostic, Source};

impl Module {
    /// Runs one workgroup from the text of a state file, and returns what `mirlane run --format json` prints.
    ///
    /// Without a name it takes the only function, or else the only kernel. A fault is no error: the
    /// result's `outcome` reports it.
    ///
    /// # Errors
    /// If there is no such function, if it is not GFX11 code, or if the state is malformed.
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
        let file = self.source.name();
        let is_wanted = |func: &&Function| self.functions.len() == 1 || func.convention() == Convention::Kernel;
        match Vec::from_iter(self.functions.iter().filter(is_wanted).take(2))[..] {
            [func] => Ok(func),
            _ if self.functions.is_empty() => Err(Diagnostic::bad_input(format!("{file} has no machine function"))),
            _ => {
                let some = Vec::from_iter(self.function_names().take(5)).join(", ");
                let message = format!("{file} has {} functions", self.functions.len());
                Err(Diagnostic::bad_input(message).with_help(format!("choose one with --function, such as {some}")))
            }
        }
    }
}
