//! Tests of the `mirlane` command, as one binary with a module for each command.

mod check;
mod common;
mod lanes;
mod llc;
mod opt;
