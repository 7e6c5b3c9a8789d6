//! Compares versions of a function, each of which is MIR or LLVM IR.
//!
//! If one version in MIR lacks its IR or its function info, it uses the other's.

use super::comparison::{Effort, compare};
use super::inputs::{Generator, Input};
use super::pair::{ForcedRun, Pair};
use super::sample::Sample;
use super::steering::Counterpart;
use super::verdict::{Evidence, Options, Verdict};
use crate::interp::{Executable, Interface, IrProgram, Location, Program, Subject, constants};
use crate::ir::{Convention, Function};
use crate::source::{Diagnostic, Kind};

/// A function at one point of its compilation.
#[derive(Clone, Copy)]
pub(crate) enum Version<'m> {
    Machine(Subject<'m>),
    Ir(&'m IrProgram),
}

impl<'m> From<Subject<'m>> for Version<'m> {
    fn from(subject: Subject<'m>) -> Self {
        Self::Machine(subject)
    }
}

impl<'m> From<&'m Function> for Version<'m> {
    fn from(func: &'m Function) -> Self {
        Self::Machine(func.into())
    }
}

impl<'m> From<&'m IrProgram> for Version<'m> {
    fn from(program: &'m IrProgram) -> Self {
        Self::Ir(program)
    }
}

impl<'m> Version<'m> {
    fn decode(self) -> Result<Decoded<'m>, Diagnostic> {
        Ok(match self {
            Self::Machine(subject) => Decoded::Machine(Box::new(Program::decode(subject)?)),
            Self::Ir(program) => Decoded::Ir(program),
        })
    }

    fn constants(self) -> Vec<u64> {
        match self {
            Self::Machine(subject) => {
                [subject.func].into_iter().chain(subject.counterpart()).flat_map(constants).collect()
            }
            Self::Ir(program) => program.constants(),
        }
    }

    /// This version, prepared for a comparison with `other`.
    fn beside(self, other: Self) -> Self {
        match (self, other) {
            (Self::Machine(own), Self::Machine(other)) => own.informed_by(other).beside(other.func).into(),
            _ => self,
        }
    }
}

enum Decoded<'m> {
    Machine(Box<Program<'m>>),
    Ir(&'m IrProgram),
}

impl<'m> Decoded<'m> {
    fn executable(&self) -> &dyn Executable<'m> {
        match self {
            Self::Machine(program) => &**program,
            Self::Ir(program) => program,
        }
    }
}

/// BEFORE and its runs, which are made once and reused for every AFTER.
pub(crate) struct Reference<'m> {
    version: Version<'m>,
    options: Options,
    sampled: Result<(Decoded<'m>, Sample<'m>), Diagnostic>,
}

impl<'m> Reference<'m> {
    pub fn new(version: impl Into<Version<'m>>, options: &Options) -> Self {
        Self::with_counterpart(version.into(), None, options)
    }

    /// Like [`Self::new`]. The inputs also include the constants of `counterpart`, which is an AFTER to come.
    pub fn with_counterpart(version: Version<'m>, counterpart: Option<Version>, options: &Options) -> Self {
        let sampled = version.decode().map(|decoded| {
            let constants = [version.constants(), counterpart.map(Version::constants).unwrap_or_default()].concat();
            let has_ir = [Some(version), counterpart].iter().any(|side| matches!(side, Some(Version::Ir(_))));
            let other = counterpart.filter(|_| has_ir).and_then(|it| it.decode().ok());
            let try_forced = |generator: &Generator, input: &Input, step_limit| {
                let (own, other): (&Decoded, Option<&Decoded>) = (&decoded, other.as_ref());
                let sides = other.map(|other| [own.executable(), other.executable()]);
                let sides = sides.filter(|&sides| incompatibility(sides).is_none());
                sides.map_or(ForcedRun::COUNTS, |[own, other]| {
                    Pair::new(own, other, generator).try_forced(input, step_limit)
                })
            };
            let counterpart = Counterpart { has_ir, try_forced: &try_forced };
            let sample = Sample::new(decoded.executable(), constants, counterpart, options);
            (decoded, sample)
        });
        Self { version, options: options.clone(), sampled }
    }

    /// Why the user's own input cannot be used: BEFORE has undefined behaviour on it, or a race.
    pub fn objection(&self) -> Option<&Diagnostic> {
        let (_, sample) = self.sampled.as_ref().ok()?;
        sample.objection.as_ref().filter(|_| !sample.cannot_run_given)
    }

    pub fn judge<'a>(&self, after: impl Into<Version<'a>>, effort: Effort) -> Verdict {
        self.examine(after, effort).0
    }

    pub fn examine<'a>(&self, after: impl Into<Version<'a>>, effort: Effort) -> (Verdict, Evidence) {
        self.try_examine(after.into(), effort)
            .unwrap_or_else(|reason| (Verdict::Inconclusive(reason), Evidence::default()))
    }

    fn try_examine(&self, after: Version, effort: Effort) -> Result<(Verdict, Evidence), Diagnostic> {
        let (before, sample): &(Decoded, _) = self.sampled.as_ref().map_err(Diagnostic::clone)?;
        let mut after = after.beside(self.version).decode()?;
        if let (Decoded::Machine(before), Decoded::Machine(after)) = (before, &mut after) {
            after.confine_lds(before.interface());
        }
        let sides = [before.executable(), after.executable()];
        let doubt = |problem: &str| sides[1].listing().diagnostic(Kind::Unsupported, problem.into());
        if let Some(problem) = incompatibility(sides) {
            return Err(doubt(problem));
        }
        match compare(sample, sides[0], sides[1], effort, &self.options) {
            (Verdict::Refuted(_), _) if may_number_inputs_differently(sides) => {
                Err(doubt("the two differ, but they may not be given the same inputs of a pixel shader"))
            }
            examined => Ok(examined),
        }
    }
}

/// Why one input would not mean the same to both, where one of them is IR.
fn incompatibility(sides: [&dyn Executable; 2]) -> Option<&'static str> {
    let ([old, new], are_ir) = (sides.map(|side| side.interface()), sides.map(|side| side.summary().is_ir));
    let parameters = |interface: &Interface| {
        Vec::from_iter(interface.parameters.iter().flatten().map(|it| (it.ty.size, it.location.clone())))
    };
    if are_ir == [false; 2] {
        None
    } else if old.wave != new.wave {
        Some("the two are for different wave sizes")
    } else if old.convention != new.convention {
        Some("the two have different calling conventions, or the MIR does not say which it has")
    } else if old.takes_kernarg() != new.takes_kernarg() {
        Some("the MIR does not say where the kernel finds its arguments")
    } else if are_ir == [true; 2] && parameters(old) != parameters(new)
        || old.convention == Convention::Kernel && old.kernarg_bytes != new.kernarg_bytes
    {
        Some("the two have different parameters")
    } else {
        None
    }
}

/// A pass that deletes the last use of a pixel shader's input moves the later ones to other registers.
fn may_number_inputs_differently(sides: [&dyn Executable; 2]) -> bool {
    let (ir, machine) = match sides.map(|side| side.summary().is_ir) {
        [true, false] => (sides[0].interface(), sides[1].interface()),
        [false, true] => (sides[1].interface(), sides[0].interface()),
        _ => return false,
    };
    let last_input = ir.parameters.iter().flatten().rev().find_map(|parameter| match &parameter.location {
        Location::Registers(registers) => registers.last().filter(|reg| reg.is_vector()),
        Location::Kernarg(_) => None,
    });
    ir.skips_unused_inputs && last_input != machine.inputs.iter().filter(|reg| reg.is_vector()).max()
}

/// Compares two versions of a function. To compare several with one BEFORE, keep a [`Reference`] instead.
pub(crate) fn validate<'m>(
    before: impl Into<Version<'m>>,
    after: impl Into<Version<'m>>,
    options: &Options,
) -> Verdict {
    examine(before.into(), after.into(), options).0
}

/// What the solver alone can show of two versions of a function.
#[cfg(test)]
pub(crate) fn proof_of<'m>(before: impl Into<Version<'m>>, after: impl Into<Version<'m>>) -> super::ProofStatus {
    examine(before.into(), after.into(), &Options { runs: Some(0), ..Options::default() }).1.proof.status
}

pub(super) fn examine<'m>(before: Version<'m>, after: Version<'m>, options: &Options) -> (Verdict, Evidence) {
    let before = before.beside(after);
    let against = |reading| Reference::with_counterpart(reading, Some(after), options).examine(after, Effort::Full);
    let is_refuted = |(verdict, _): &(Verdict, Evidence)| matches!(verdict, Verdict::Refuted(_));
    let first = against(before);
    let (true, Version::Machine(before)) = (is_refuted(&first), before) else { return first };
    // We may not know whether BEFORE comes before or after the copy fixer, and its copies mean different things in the
    // two cases. A refutation must hold in both. We report the first, because that is how `run` reads BEFORE.
    let Some(mut second) = before.other_reading().map(|other| against(other.into())).filter(|it| !is_refuted(it))
    else {
        return first;
    };
    let assumptions = &mut second.1.proof.assumptions;
    assumptions.extend((!assumptions.is_empty()).then_some("BEFORE comes before the copy fixer"));
    second
}
