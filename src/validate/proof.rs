//! Tries to prove that AFTER refines BEFORE, and otherwise to find the input on which it does not.
//!
//! Nothing that the solver finds is believed until the interpreter has run it.

use std::ops::ControlFlow;

use super::inputs::Input;
use super::pair::Pair;
use crate::interp::{Execution, Limits, Obligation, Template, Unprovable};
use crate::symbolic::{self, Answer, Bit, Model, Solver};

/// The budgets for each unit of `--effort`: gates, propagations on the way, and propagations at the end.
const BUILDING: u64 = 1_500_000;
const SWEEPING: u64 = 1_000_000;
const SOLVING: u64 = 2_000_000;
/// A function with a loop gets this fraction of the last, since it can seldom be proved for all inputs.
const SHARE_WITH_LOOPS: u64 = 8;
/// The propagations for finding inputs that reach blocks.
const REACHING: u64 = 1_000_000;
/// How many trips round a loop are unrolled for each unit of `--effort`, and at most.
const TRIPS: u32 = 4;
const MAX_TRIPS: u32 = 64;
/// How often a query is repeated with more of the truth about float arithmetic.
const MAX_CORRECTIONS: usize = 12;
/// How many obligations may fail before we stop looking for a counterexample.
const MAX_FAILURES: usize = 4;

const ALWAYS_ASSUMED: [&str; 4] = [
    "threads do not race, and nothing stores to a kernel's arguments",
    "float operations give what the interpreter does, whatever a fast-math flag or a NaN leaves open",
    "the kernel's arguments, the globals and the stack lie where the interpreter puts them",
    "the dispatch id and the LDS kernel id are zero",
];

#[derive(Clone, Debug)]
pub(crate) struct ProofOptions {
    /// The factor for all budgets. With zero, no proof is tried.
    pub effort: u32,
    /// The command of an SMT-LIB solver, which then answers the final query.
    pub solver: Option<Vec<String>>,
    /// Whether to keep the final query in SMT-LIB.
    pub keeps_query: bool,
}

impl Default for ProofOptions {
    fn default() -> Self {
        Self { effort: 1, solver: None, keeps_query: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ProofStatus {
    /// AFTER refines BEFORE on all inputs.
    Proved,
    /// It does on all inputs on which no loop of BEFORE takes more than this many trips.
    Bounded(u32),
    /// There is no proof, for this reason.
    None(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Proof {
    pub status: ProofStatus,
    pub assumptions: Vec<&'static str>,
    /// A script that is unsatisfiable if the proof holds.
    pub query: Option<String>,
}

impl Proof {
    pub(super) fn none(reason: impl Into<String>) -> Self {
        Self { status: ProofStatus::None(reason.into()), assumptions: Vec::new(), query: None }
    }
}

impl Default for Proof {
    fn default() -> Self {
        Self::none("no proof was tried")
    }
}

/// What the comparison wants of the solver besides a proof.
pub(super) trait Client {
    /// Runs both sides on an input that the solver has found. Breaks if that settles the verdict.
    fn try_input(&mut self, input: &Input) -> ControlFlow<()>;

    /// The blocks of BEFORE, for `side` 0, or of AFTER that no run has reached.
    fn unreached(&self, side: usize) -> Vec<usize>;

    fn exempt(&mut self, side: usize, block: usize);
}

/// `template` is an ordinary input, which a counterexample takes its pointers from.
pub(super) fn prove(pair: Pair, template: &Input, options: &ProofOptions, client: &mut dyn Client) -> Proof {
    let effort = u64::from(options.effort);
    symbolic::scope(BUILDING * effort, || {
        let limits = Limits { trips: MAX_TRIPS.min(TRIPS * options.effort), sweeping: SWEEPING * effort, effort };
        let execution = Execution::new(pair.before.interface(), pair.after.summary().is_legalized, limits);
        let solver = Solver::new(SOLVING * effort / if pair.before.summary().has_loop { SHARE_WITH_LOOPS } else { 1 });
        let mut prover = Prover {
            pair,
            template,
            options,
            client,
            execution,
            solver,
            settled: 0,
            has_verdict: false,
            query: None,
            truths: Vec::new(),
        };
        let status = prover.prove().unwrap_or_else(|Unprovable(reason)| ProofStatus::None(reason));
        if status != ProofStatus::Proved {
            (prover.solver, prover.truths) = (Solver::new(REACHING * effort), Vec::new());
            _ = prover.reach_blocks();
        }
        let assumptions = ALWAYS_ASSUMED.into_iter().chain(prover.execution.assumptions);
        let assumptions = if matches!(status, ProofStatus::None(_)) { Vec::new() } else { assumptions.collect() };
        Proof { status, assumptions, query: prover.query }
    })
}

struct Prover<'a, 'p> {
    pair: Pair<'p>,
    template: &'a Input,
    options: &'a ProofOptions,
    client: &'a mut dyn Client,
    execution: Execution<'p>,
    solver: Solver,
    /// How many of the obligations have been proved.
    settled: usize,
    /// One of the solver's inputs has ended the comparison.
    has_verdict: bool,
    query: Option<String>,
    /// What has been learnt of uninterpreted float operations.
    truths: Vec<Bit>,
}

impl Prover<'_, '_> {
    fn prove(&mut self) -> Result<ProofStatus, Unprovable> {
        self.pair.before.execute_symbolically(&mut self.execution)?;
        self.pair.after.execute_symbolically(&mut self.execution)?;
        let has_effect = self.execution.compare()?;
        if self.options.keeps_query {
            self.query = Some(symbolic::to_smt_lib(&[self.any_violation()]));
        }
        let obligations = match self.options.solver {
            Some(_) => vec![Obligation { violation: self.any_violation(), facts: 0, problem: "the two may differ" }],
            None => self.execution.obligations.clone(),
        };
        let mut failures = Vec::new();
        for obligation in obligations {
            // A later obligation may still have a counterexample.
            if failures.len() == MAX_FAILURES || self.has_verdict {
                break;
            }
            failures.extend(self.discharge(obligation).err());
            self.settled += usize::from(failures.is_empty() && self.options.solver.is_none());
        }
        failures.into_iter().next().map_or(Ok(()), Err)?;
        self.settled = self.execution.obligations.len();
        self.execution.objection.take().map_or(Ok(()), |reason| Err(Unprovable(reason)))?;

        // Everything is true of no input at all, and any code refines code that has no defined result.
        let expects_effect = self.pair.expects_results() || has_effect != Bit::FALSE;
        let conditions = [&[if expects_effect { has_effect } else { Bit::TRUE }], &self.execution.facts[..]].concat();
        let is_simulated = conditions.iter().fold(u64::MAX, |all, bit| all & bit.samples()) != 0;
        if !is_simulated && !matches!(self.solver.solve(&conditions, u64::MAX), Answer::Possible(_)) {
            return Err("no input was found on which BEFORE has a defined result within the bound".into());
        }
        self.check_circuit()?;
        Ok(if self.execution.is_bounded { ProofStatus::Bounded(self.execution.trips) } else { ProofStatus::Proved })
    }

    fn check_circuit(&self) -> Result<(), Unprovable> {
        symbolic::failure().map_or(Ok(()), |reason| Err(reason.into()))
    }

    fn any_violation(&self) -> Bit {
        let mut assumed = vec![Bit::TRUE];
        for (count, &fact) in self.execution.facts.iter().enumerate() {
            assumed.push(assumed[count] & fact);
        }
        Bit::any(self.execution.obligations.iter().map(|it| assumed[it.facts] & it.violation))
    }

    /// Looks for a model of `conditions` in which the float operations are right.
    fn search(&mut self, conditions: &[Bit], allowance: u64) -> Result<Answer, Unprovable> {
        let reserve = self.solver.work_left().saturating_sub(allowance);
        for _ in 0..MAX_CORRECTIONS {
            let conditions = [conditions, &self.truths].concat();
            let answer = match &self.options.solver {
                Some(command) => symbolic::ask(command, &conditions).map_err(Unprovable)?,
                None => self.solver.solve(&conditions, self.solver.work_left().saturating_sub(reserve)),
            };
            let Answer::Possible(model) = &answer else { return Ok(answer) };
            match symbolic::correct_floats(model) {
                truths if truths.is_empty() => return Ok(answer),
                truths => self.truths.extend(truths),
            }
            self.check_circuit()?;
        }
        Ok(Answer::Unknown)
    }

    fn discharge(&mut self, Obligation { violation, facts, problem }: Obligation) -> Result<(), Unprovable> {
        let conditions = [&[violation], &self.execution.facts[..facts]].concat();
        let (work, is_embedded) = (self.solver.work_left(), self.options.solver.is_none());
        // Most obligations need none of the facts, which would only distract the solver.
        let answer = match is_embedded && facts > 0 && self.solver.rules_out(&[violation], work / 16) {
            true => Answer::Impossible,
            false => self.search(&conditions, work / 2)?,
        };
        if let Answer::Impossible = answer {
            return Ok(());
        }
        // Fixing the launch and the pointers makes the query easier, so it is worth trying even after a failure.
        self.try_inputs(&conditions, self.solver.work_left() / 2)?;
        Err(Unprovable(match answer {
            Answer::Possible(_) => format!("{problem}, for all that the solver can tell"),
            _ => format!("the solver ran out of work on whether {problem}"),
        }))
    }

    /// Gives the client inputs that may meet `conditions`, until one settles the verdict.
    fn try_inputs(&mut self, conditions: &[Bit], allowance: u64) -> Result<(), Unprovable> {
        let (Pair { before, generator, .. }, plain) = (self.pair, self.template);
        let mut inverted = plain.state.clone();
        generator.edit_arguments(&mut inverted, |dword, is_number| *dword ^= if is_number { u32::MAX } else { 0 });
        generator.with_initial_memory(before, plain, |page| {
            let template = Template { state: &plain.state, inverted: &inverted, page };
            for keeps_launch in [true, false] {
                let conditions = [conditions, &self.execution.fitting(&template, keeps_launch)].concat();
                let Answer::Possible(model) = self.search(&conditions, allowance)? else { continue };
                let input = self.input(&model, &template);
                if input.is_some_and(|input| self.client.try_input(&input).is_break()) {
                    self.has_verdict = true;
                    break;
                }
            }
            Ok(())
        })
    }

    fn input(&self, model: &Model, template: &Template) -> Option<Input> {
        // A chosen index may lead from one buffer into another, so the promises about aliasing must be checked.
        let input = Input { has_overlap: true, ..self.template.with_state(self.execution.input(model, template)?) };
        self.pair.generator.admits(&input).then_some(input)
    }

    /// Finds an input for each block that sampling has missed, or shows that there is none.
    fn reach_blocks(&mut self) -> Result<(), Unprovable> {
        for side in 0..2 {
            let is_exact = self.execution.reach[side].obligations.is_some_and(|count| count <= self.settled)
                && !self.execution.is_bounded;
            for block in self.client.unreached(side) {
                self.check_circuit()?;
                let guard = self.execution.reach[side].blocks.get(&block).map_or(Bit::FALSE, |guard| guard.bit());
                if guard == Bit::FALSE && !is_exact || !self.client.unreached(side).contains(&block) {
                    continue;
                }
                let (conditions, allowance) =
                    ([&[guard], &self.execution.facts[..]].concat(), self.solver.work_left() / 4);
                // The facts of AFTER may rest on obligations that have failed.
                let assumed = &conditions[..1 + self.execution.reach[0].facts];
                if is_exact && matches!(self.search(assumed, allowance)?, Answer::Impossible) {
                    self.check_circuit()?;
                    self.client.exempt(side, block);
                } else {
                    self.try_inputs(assumed, allowance)?;
                }
            }
        }
        Ok(())
    }
}
