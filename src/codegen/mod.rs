//! The GFX11 back end.

mod control_flow;
mod regalloc;
