//! Float operations and conversions.
//!
//! Unlike an integer operation, a float operation is not built from smaller steps. Each [`Value`] type evaluates it as
//! a whole, given a [`FloatFunction`].

mod angle;
mod circuit;
mod cube;
mod division;
mod exact;
mod formula;
mod host;
mod operation;
mod value;

pub(super) use exact::{cosine_of_turns, relation, sine_of_turns};
pub(crate) use formula::Formula;
pub(crate) use operation::{FloatFunction, FloatOp, OutputModifiers};
pub(crate) use value::Value;
