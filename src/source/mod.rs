//! Input text, spans in it, and the diagnostics that point at them.

mod contents;
mod decode;
mod diagnostic;
mod excerpt;
mod printable;
mod replace;
mod rewrite;
mod text;
pub(crate) mod token;

pub(crate) use decode::MAX_SOURCE_BYTES;
pub use diagnostic::{Diagnostic, Kind};
pub(crate) use printable::printable;
pub(crate) use replace::replace_file;
pub(crate) use rewrite::Rewrite;
pub(crate) use text::{Source, Span};
