//! The passes that `--passes` can name. Each is one entry of the table below.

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

use crate::analysis::DefUse;
use crate::ir::Function;
use crate::source::Diagnostic;
use crate::target::nearest;

/// Defines [`Pass`] from each pass's documentation, variant, name and body.
macro_rules! passes {
    ($($(#[$doc:meta])* $variant:ident $name:literal => $body:expr,)*) => {
        /// A transformation of one function.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Pass {
            $($(#[$doc])* $variant,)*
        }

        impl Pass {
            const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name that `--passes` takes.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            fn body(self) -> PassBody {
                match self {
                    $(Self::$variant => $body,)*
                }
            }
        }
    };
}

passes! {
    /// Moves scalar work to the VALU, or reads vector values back, until each operand is legal and width-exact.
    FixSgprCopies "fix-sgpr-copies" => PassBody::Plain(fix_sgpr_copies::run),
    /// Marks definitions `dead` and uses `undef` where no lane's value matters.
    DetectDeadLanes "detect-dead-lanes" => PassBody::Plain(dead_lanes::run),
    /// Turns sums of products of bytes or nibbles into dot products, where that is shorter.
    FormDotProducts "form-dot-products" => PassBody::Optional(dot_products::run),
    /// Turns a divergent branch around one load into a load and a select, where no thread can fault.
    SelectGuardedLoads "select-guarded-loads" => PassBody::Optional(guarded_loads::run),
    /// Computes values that a wave's threads share on the SALU, where that is cheaper.
    ScalarizeUniform "scalarize-uniform" => PassBody::Optional(scalarize::run),
}

enum PassBody {
    /// A pass that checks its own input.
    Plain(fn(&mut Function) -> Result<(), Diagnostic>),
    /// An optimization of GFX11 SSA that leaves remarks. [`optional::run`] checks its input.
    Optional(fn(&mut Function, &DefUse, &mut optional::Remarks)),
}

impl Pass {
    /// What `mirlane opt` runs unless it is told otherwise.
    pub const DEFAULT: &[Self] = &[Self::FixSgprCopies, Self::DetectDeadLanes];

    /// Runs the pass. After an error, `func` may be half rewritten and must not be used.
    pub(crate) fn run(self, func: &mut Function) -> Result<(), Diagnostic> {
        match self.body() {
            PassBody::Plain(run) => run(func),
            PassBody::Optional(run) => optional::run(self.name(), func, run),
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
