//! The last steps that affect only speed. They tell the hardware how to issue the code.

pub(super) mod clauses;
pub(super) mod delay_alu;
pub(super) mod dual;
mod dwords;
pub(super) mod release_vgprs;
#[cfg(test)]
mod tests;
