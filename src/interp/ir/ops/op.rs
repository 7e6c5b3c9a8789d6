//! The kinds of step.

use smallvec::SmallVec;

use super::access::MemoryOp;
use super::bulk::Bulk;
use super::call::{Call, Exit};
use super::compute::{Compute, Promise};
use super::control::Control;
use super::cross_thread::CrossThread;
use super::opaque::Opaque;
use super::pointer::{Gep, SpaceCast};
use super::stack::Stack;
use super::sync::{ModeOp, Sync};
use super::transfer::{Indexed, Repack};
use super::tuple::Tuple;
use crate::interp::interface::Special;
use crate::interp::ir::context::{Context, Next};
use crate::interp::ir::registers::Column;
use crate::interp::outcome::Stop;
use crate::interp::threads::Words;
use crate::interp::{Address, Cause};
use crate::semantics::generic::Element;
use crate::semantics::{MAX_THREADS, Word};

pub(in crate::interp::ir) enum Op {
    /// Each pair is a column and the one that it is copied from.
    Copy(SmallVec<[[Column; 2]; 1]>),
    Repack(Repack),
    Indexed(Box<Indexed>),
    Compute(Box<Compute>),
    Promise(Box<Promise>),
    Gep(Box<Gep>),
    SpaceCast(SpaceCast),
    Special(Special, Column),
    Memory(Box<MemoryOp>),
    Bulk(Box<Bulk>),
    Stack(Stack),
    Sync(Sync),
    Mode(ModeOp),
    CrossThread(Box<CrossThread>),
    Tuple(Box<Tuple>),
    Control(Control),
    Call(Box<Call>),
    Exit(Exit),
    Opaque(Box<Opaque>),
    Unsupported(String),
}

/// Room for the addresses and the data of one access, with an entry for each thread that takes part.
pub(in crate::interp::ir) struct Scratch {
    addresses: [Option<Address>; MAX_THREADS],
    words: Words,
}

impl Scratch {
    pub fn new() -> Self {
        Self { addresses: [None; _], words: [Word::UNDEFINED; _] }
    }
}

impl Op {
    pub fn nothing() -> Self {
        Self::Copy(SmallVec::new())
    }

    /// How many machine instructions it is worth, for the validator's budgets.
    #[inline]
    pub fn size(&self) -> usize {
        match self {
            Self::Copy(pairs) => pairs.len(),
            Self::Compute(compute) => compute.result.count,
            Self::Memory(access) => access.pieces.len(),
            _ => 1,
        }
    }

    #[inline]
    pub fn execute(&self, context: &mut Context, scratch: &mut Scratch) -> Result<Next, Stop> {
        let active = context.active;
        match self {
            Self::Copy(pairs) => pairs.iter().for_each(|&[to, from]| context.wave.registers.copy(to, from, active)),
            Self::Repack(repack) => repack.execute(context),
            Self::Indexed(indexed) => indexed.execute(context),
            Self::Compute(compute) => compute.execute(context)?,
            Self::Promise(promise) => promise.execute(context)?,
            Self::Gep(gep) => gep.execute(context),
            Self::SpaceCast(cast) => cast.execute(context),
            &Self::Special(special, column) => {
                for thread in active.iter() {
                    let value = context.group.image.special(special, context.group.state, context.in_workgroup(thread));
                    // Hardware gives no id to a thread that it has not started.
                    let is_missing = matches!(special, Special::Thread(_)) && !context.wave.launched.has(thread);
                    let value = if is_missing { Element::undefined(32) } else { value.into() };
                    context.wave.registers.set(column, thread, value);
                }
            }
            Self::Memory(access) => return access.execute(context, &mut scratch.addresses, &mut scratch.words),
            Self::Bulk(bulk) => bulk.execute(context, &mut scratch.addresses)?,
            Self::Stack(stack) => stack.execute(context)?,
            Self::Sync(sync) => return sync.execute(context),
            Self::Mode(mode) => mode.execute(context)?,
            Self::CrossThread(cross) => cross.execute(context),
            Self::Tuple(tuple) => tuple.execute(context),
            Self::Control(control) => return control.execute(context),
            Self::Call(call) => return call.execute(context),
            Self::Exit(exit) => return Ok(exit.execute(context)),
            Self::Opaque(opaque) => opaque.execute(context)?,
            Self::Unsupported(message) => return Err(Stop::new(Cause::Unsupported, message)),
        }
        Ok(Next::Continue)
    }
}
