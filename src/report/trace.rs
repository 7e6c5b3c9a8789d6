//! Each instruction as it runs, with its results lane by lane.
//!
//! ```text
//!   14 | %3:vgpr_32 = V_LSHLREV_B32_e64 16, %2, implicit $exec
//!      |   %3.lo16 = 0000
//!      |   %3.hi16 = 0000 0001 0002 0003
//! ```

use std::io::{self, Write};

use super::run::common;
use crate::interp::{Executed, NumberType, Observer, ThreadMask};
use crate::ir::{RegFlags, RegOperand};
use crate::syntax::print_inst;
use crate::target::{Flags, PhysReg, SubReg};

pub(crate) struct Trace<W> {
    out: W,
    /// The one thread of the workgroup to show, if not all.
    thread: Option<u32>,
    /// The first thread and the active ones of the wave that was shown last.
    heading: Option<(u32, ThreadMask)>,
    result: io::Result<()>,
}

impl<W: Write> Trace<W> {
    pub fn new(out: W, thread: Option<u32>) -> Self {
        Self { out, thread, heading: None, result: Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.result.and_then(|()| self.out.flush())
    }

    fn write(&mut self, step: &Executed) -> io::Result<()> {
        let first = step.first_thread();
        let shown = match self.thread.map(|thread| thread.wrapping_sub(first)) {
            Some(own) if own >= step.inst.func.target.wave.threads() => return Ok(()),
            Some(own) => ThreadMask(step.active.0 & 1 << own),
            None => step.active,
        };
        if self.heading.replace((first, step.active)) != Some((first, step.active)) {
            writeln!(self.out, "threads from {first}, EXEC {:#x}", step.active.0)?;
        }
        let (inst, func) = (step.inst, step.inst.func);
        let (line, _) = func.source().line_and_column(inst.span());
        writeln!(self.out, "{line:>5} | {}", print_inst(inst).split(" :: ").next().unwrap_or_default().trim())?;
        // A call's results are not there until the callee has run.
        let is_shown =
            |def: &RegOperand| !def.is(RegFlags::DEAD) && !def.overlaps(PhysReg::MODE) && !inst.is(Flags::CALL);
        for def in inst.defs().filter(is_shown) {
            let lanes: Vec<_> = step.lanes(def).collect();
            for (&lane, offset) in lanes.iter().zip(0..) {
                let threads = if lane.is_per_thread() { shown } else { ThreadMask(1) };
                let values: Vec<_> =
                    threads.iter().map(|thread| NumberType::Hex(16).show(step.value(lane, thread))).collect();
                let part = SubReg::at(offset, 1).filter(|_| lanes.len() > 1).and_then(|index| def.part(index));
                let values = common(values.iter()).cloned().unwrap_or_else(|| values.join(" "));
                if !values.is_empty() {
                    writeln!(self.out, "      |   {} = {values}", func.show(part.unwrap_or(def)))?;
                }
            }
        }
        Ok(())
    }
}

impl<W: Write> Observer<'_> for Trace<W> {
    fn step(&mut self, step: &Executed) {
        if step.completes() && self.result.is_ok() {
            self.result = self.write(step);
        }
    }
}
