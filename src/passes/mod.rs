//! The passes that users can name.

mod dead_lanes;
mod dot_products;
mod fix_sgpr_copies;
mod guarded_loads;
mod optional;
mod scalarize;

use std::fmt;
use std::str::FromStr;

pub(crate) use fix_sgpr_copies::Plan;
#[cfg(test)]
pub(crate) use optional::testing;

use crate::ir::Function;
use crate::source::Diagnostic;
use crate::target::nearest;

/// A transformation of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pass {
    /// Moves scalar work to the VALU, or reads vector values back, until each operand is legal and width-exact.
    FixSgprCopies,
    /// Marks definitions `dead` and uses `undef` where no lane's value matters.
    DetectDeadLanes,
    /// Turns sums of products of bytes or nibbles into dot products, where that is shorter.
    FormDotProducts,
    /// Turns a divergent branch around one load into a load and a select, where no thread can fault.
    SelectGuardedLoads,
    /// Computes values that a wave's threads share on the SALU, where that is cheaper.
    ScalarizeUniform,
}

impl Pass {
    /// What `mirlane opt` runs unless it is told otherwise.
    pub const DEFAULT: &[Self] = &[Self::FixSgprCopies, Self::DetectDeadLanes];
    const ALL: &[Self] = &[
        Self::FixSgprCopies,
        Self::DetectDeadLanes,
        Self::FormDotProducts,
        Self::SelectGuardedLoads,
        Self::ScalarizeUniform,
    ];

    /// The name that `--passes` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::FixSgprCopies => "fix-sgpr-copies",
            Self::DetectDeadLanes => "detect-dead-lanes",
            Self::FormDotProducts => "form-dot-products",
            Self::SelectGuardedLoads => "select-guarded-loads",
            Self::ScalarizeUniform => "scalarize-uniform",
        }
    }

    /// After an error the function is in no state to be used.
    pub(crate) fn run(self, func: &mut Function) -> Result<(), Diagnostic> {
        match self {
            Self::FixSgprCopies => fix_sgpr_copies::run(func),
            Self::DetectDeadLanes => dead_lanes::run(func),
            Self::FormDotProducts => optional::run(self.name(), func, dot_products::run),
            Self::SelectGuardedLoads => optional::run(self.name(), func, guarded_loads::run),
            Self::ScalarizeUniform => optional::run(self.name(), func, scalarize::run),
        }
    }
}

impl FromStr for Pass {
    type Err = Diagnostic;

    fn from_str(name: &str) -> Result<Self, Diagnostic> {
        let names = || Self::ALL.iter().map(|pass| pass.name());
        Self::ALL.iter().copied().find(|pass| pass.name() == name).ok_or_else(|| {
            let advice = match nearest(name, names()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the passes are {}", Vec::from_iter(names()).join(", ")),
            };
            Diagnostic::bad_input(format!("unknown pass `{name}`; {advice}"))
        })
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}
