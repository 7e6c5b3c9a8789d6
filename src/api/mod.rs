//! The library's public face. Each item here is promised to later releases, so there are few.

mod check;
mod module;
mod run;
mod validate;

pub use validate::Equivalence;
