//! Exit statuses.

use std::process::ExitCode;

use crate::source::{Diagnostic, Kind};

pub(super) const HELP: &str = "Exit status: 0 fine; 1 a finding; 2 bad input or usage; 3 unsupported or inconclusive.";

/// A command's status, or the one error that stopped it.
pub(super) type Outcome = Result<Status, Diagnostic>;

/// In rising order of precedence: a batch exits with the greatest status among its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Fine,
    Unsupported,
    Finding,
    BadInput,
}

impl From<Kind> for Status {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Remark | Kind::Warning => Self::Fine,
            Kind::Finding => Self::Finding,
            Kind::BadInput => Self::BadInput,
            Kind::Unsupported => Self::Unsupported,
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Fine => 0,
            Status::Finding => 1,
            Status::BadInput => 2,
            Status::Unsupported => 3,
        })
    }
}
