//! Executes MIR, with definedness per bit.

mod alu;
mod word;

pub(crate) use word::Word;
