//! The options that choose the inputs on which `equiv` and `blame` compare.

use super::launch::LaunchArgs;
use crate::interp::{Program, Subject};
use crate::ir::Module;
use crate::source::Diagnostic;
use crate::validate::{GivenInput, Options};

#[derive(clap::Args)]
pub(super) struct SamplingArgs {
    /// The same seed gives the same inputs
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many random inputs to try, besides boundary values and steered ones [default: 256, or fewer long ones]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    runs: Option<u32>,
    #[command(flatten)]
    pub launch: LaunchArgs,
}

impl SamplingArgs {
    /// An input of the user's own is for the `chosen` function of `module`, or for the one that `run` would take.
    pub fn options(&self, module: &Module, chosen: Option<&str>) -> Result<Options, Diagnostic> {
        let given = self.launch.is_given().then(|| {
            let func = module.function_to_run(chosen)?;
            let program = Program::decode(Subject::from(func).with_callees(&module.functions))?;
            let state = self.launch.state(&program.interface, func.target.wave.threads())?;
            Ok(GivenInput { function: func.name.to_string(), state })
        });
        Ok(Options { seed: self.seed, runs: self.runs, given: given.transpose()? })
    }
}
