//! How far through the back end a function has come. MIR does not say, so `verify::infer_stage` works it out.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// SSA as instruction selection leaves it: an SGPR may still hold a VGPR's value.
    Selected,
    /// SSA after the copy fixer.
    Fixed,
    /// Virtual registers that may have several definitions, and no PHIs.
    OutOfSsa,
    /// Physical registers only, before waits are inserted.
    Allocated,
    /// Physical registers only, with all the waits that the code needs.
    Final,
}

impl Stage {
    pub const ALL: [Self; 5] = [Self::Selected, Self::Fixed, Self::OutOfSsa, Self::Allocated, Self::Final];

    /// The name in `--stage` and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Selected => "selected",
            Self::Fixed => "fixed",
            Self::OutOfSsa => "out-of-ssa",
            Self::Allocated => "allocated",
            Self::Final => "final",
        }
    }

    /// The stage that llc's `pass` starts, if it starts one. Each pass has a name in both of LLVM's two pass managers.
    pub fn after_pass(pass: &str) -> Option<Self> {
        match pass {
            "amdgpu-isel" | "AMDGPUISelDAGToDAGPass" => Some(Self::Selected),
            "si-fix-sgpr-copies" | "SIFixSGPRCopiesPass" => Some(Self::Fixed),
            "si-insert-waitcnts" | "SIInsertWaitcntsPass" => Some(Self::Final),
            _ => None,
        }
    }

    pub fn is_ssa(self) -> bool {
        self <= Self::Fixed
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Selected => "as selected",
            Self::Fixed => "after the copy fixer",
            Self::OutOfSsa => "out of SSA",
            Self::Allocated => "allocated",
            Self::Final => "final code",
        })
    }
}

/// The stage whose rules a function is held to, and how sure that is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct InferredStage {
    pub assumed: Stage,
    pub certainty: Certainty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Certainty {
    Certain,
    /// The function may be at the stage before. A fault that would be fine there is only a warning.
    Likely,
    /// The function is in SSA and has no copy that the fixer would remove, so nothing shows whether the fixer has run.
    EitherSideOfFixer,
    /// The function is allocated and has no wait at all, on a chip for which no later pass of llc need leave a trace.
    EitherSideOfWaits,
}

impl InferredStage {
    pub fn certain(assumed: Stage) -> Self {
        Self { assumed, certainty: Certainty::Certain }
    }

    pub fn likely(assumed: Stage) -> Self {
        Self { assumed, certainty: Certainty::Likely }
    }

    /// The names of the stages that the function may be at, in order.
    pub fn possible_names(self) -> Vec<&'static str> {
        let last = self.assumed as usize;
        let first = if self.certainty == Certainty::Certain { last } else { last.saturating_sub(1) };
        Stage::ALL[first..=last].iter().map(|stage| stage.name()).collect()
    }
}

impl fmt::Display for InferredStage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.certainty {
            Certainty::Certain => write!(out, "{}", self.assumed),
            Certainty::Likely => write!(out, "probably {}", self.assumed),
            Certainty::EitherSideOfFixer => out.write_str("in SSA, before or after the copy fixer"),
            Certainty::EitherSideOfWaits => out.write_str("allocated, before or after waits are inserted"),
        }
    }
}
