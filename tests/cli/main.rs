//! Tests of the `mirlane` command, as one binary with a module for each command.

mod asm;
mod blame;
mod check;
mod chips;
mod common;
mod equiv;
mod frames;
mod hunt;
mod input;
mod lanes;
mod limits;
mod llc;
mod manual;
mod operations;
mod opt;
mod proofs;
mod run;
mod safety;
mod samples;
mod schedule;
mod shaders;
mod suites;
mod systems;
mod targets;
mod uninterpreted;
