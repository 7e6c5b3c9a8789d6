//! The options that choose the inputs on which `equiv` and `blame` compare, and how hard they try for a proof.

use super::launch::LaunchArgs;
use crate::interp::{Executable, Program, Subject};
use crate::ir::Module;
use crate::source::Diagnostic;
use crate::symbolic::{self, Answer, Bit};
use crate::syntax::IrFile;
use crate::validate::{File, GivenInput, Options, ProofOptions};

#[derive(clap::Args)]
pub(super) struct SamplingArgs {
    /// The seed for the random inputs
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many random inputs to try. The other searches scale with it, and 0 leaves only the solver [default: 256, fewer if runs are long]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=100_000))]
    runs: Option<u32>,
    /// Multiply the work that a proof may take, and the trips that it follows round a loop. 0 tries no proof
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(0..=100))]
    effort: u32,
    /// Give the last step of each proof to this SMT-LIB solver, such as `z3` or `z3 -T:60`
    #[arg(long, value_name = "PROGRAM", value_parser = solver_command)]
    solver: Option<SolverCommand>,
    #[command(flatten)]
    pub launch: LaunchArgs,
}

#[derive(Clone)]
struct SolverCommand(Vec<String>);

/// Splits the command into words, and checks that it answers a query.
fn solver_command(text: &str) -> Result<SolverCommand, String> {
    let words = shlex::split(text).ok_or("a quotation mark is not closed")?;
    match symbolic::ask(&words, &[Bit::FALSE])? {
        Answer::Impossible => Ok(SolverCommand(words)),
        _ => Err("it does not say that `false` is unsatisfiable".into()),
    }
}

impl SamplingArgs {
    pub fn with_input(&self, given: Option<GivenInput>) -> Options {
        let solver = self.solver.clone().map(|SolverCommand(words)| words);
        let proof = ProofOptions { effort: self.effort, solver, keeps_query: false };
        Options { seed: self.seed, runs: self.runs, given, proof }
    }

    /// If the user gave an input, it applies to the `chosen` function of `module`, or else to the one that `run` would pick.
    pub fn options(&self, module: &Module, chosen: Option<&str>) -> Result<Options, Diagnostic> {
        let given = self.launch.is_given().then(|| {
            let func = module.function_to_run(chosen)?;
            let program = Program::decode(Subject::from(func).with_callees(&module.functions))?;
            let state = self.launch.state(program.interface(), func.target.wave.threads())?;
            Ok(GivenInput { function: func.name.to_string(), state })
        });
        Ok(self.with_input(given.transpose()?))
    }

    /// Like [`Self::options`], for LLVM IR that is to be compared with `other`.
    pub fn options_for_ir(&self, file: &IrFile, other: File, chosen: Option<&str>) -> Result<Options, Diagnostic> {
        let given = self.launch.is_given().then(|| {
            let program = &other.decode_beside(file, file.function_to_run(chosen)?)?;
            let state = self.launch.state(program.interface(), program.interface().wave.threads())?;
            Ok(GivenInput { function: program.listing().name().to_owned(), state })
        });
        Ok(self.with_input(given.transpose()?))
    }
}
