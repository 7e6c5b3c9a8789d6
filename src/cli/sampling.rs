//! The options that choose the inputs on which `equiv` and `blame` compare.

use super::launch::LaunchArgs;
use crate::interp::{Executable, Program, Subject};
use crate::ir::Module;
use crate::source::Diagnostic;
use crate::syntax::IrFile;
use crate::validate::{File, GivenInput, Options};

#[derive(clap::Args)]
pub(super) struct SamplingArgs {
    /// The seed for the random inputs
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many random inputs to try. The other searches scale with it [default: 256, fewer if runs are long]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    runs: Option<u32>,
    #[command(flatten)]
    pub launch: LaunchArgs,
}

impl SamplingArgs {
    pub fn without_own_input(&self) -> Options {
        Options { seed: self.seed, runs: self.runs, given: None }
    }

    /// If the user gave an input, it applies to the `chosen` function of `module`, or else to the one that `run` would pick.
    pub fn options(&self, module: &Module, chosen: Option<&str>) -> Result<Options, Diagnostic> {
        let given = self.launch.is_given().then(|| {
            let func = module.function_to_run(chosen)?;
            let program = Program::decode(Subject::from(func).with_callees(&module.functions))?;
            let state = self.launch.state(program.interface(), func.target.wave.threads())?;
            Ok(GivenInput { function: func.name.to_string(), state })
        });
        Ok(Options { given: given.transpose()?, ..self.without_own_input() })
    }

    /// Like [`Self::options`], for LLVM IR that is to be compared with `other`.
    pub fn options_for_ir(&self, file: &IrFile, other: File, chosen: Option<&str>) -> Result<Options, Diagnostic> {
        let given = self.launch.is_given().then(|| {
            let program = &other.decode_beside(file, file.function_to_run(chosen)?)?;
            let state = self.launch.state(program.interface(), program.interface().wave.threads())?;
            Ok(GivenInput { function: program.listing().name().to_owned(), state })
        });
        Ok(Options { given: given.transpose()?, ..self.without_own_input() })
    }
}
