//! Tests of the `mirlane` command, as one binary with a module for each command.

mod common;
mod llc;
mod opt;
