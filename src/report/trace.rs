//! `run --trace`: each instruction as it runs, and then each of its results on one line, with a value for each thread.
//!
//! ```text
//!   14 | %3:vgpr_32 = V_LSHLREV_B32_e64 16, %2, implicit $exec
//!      |   %3 = 00000000 00010000 00020000 00030000
//! ```

use std::io::{self, Write};

use super::values::{join_lanes, one_or_each, show_lanes, without_memory_operands};
use crate::interp::{
    Address, Completion, Executed, Interface, LaneId, NumberType, Observer, State, ThreadMask, Watched, Watcher,
};
use crate::ir::{InstRef, RegFlags, RegOperand};
use crate::semantics::Word;
use crate::target::{Flags, PhysReg};

pub(crate) struct Trace<'r, W> {
    out: W,
    interface: &'r Interface,
    state: &'r State,
    /// The one thread of the workgroup to show, if not all.
    thread: Option<u32>,
    shown_as: Option<NumberType>,
    /// The first thread and the active ones of the wave that was shown last.
    heading: Option<(u32, ThreadMask)>,
    result: io::Result<()>,
}

impl<'r, W: Write> Trace<'r, W> {
    pub fn new(
        out: W,
        interface: &'r Interface,
        state: &'r State,
        thread: Option<u32>,
        shown_as: Option<NumberType>,
    ) -> Self {
        Self { out, interface, state, thread, shown_as, heading: None, result: Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.result.and_then(|()| self.out.flush())
    }

    /// Prints a value as `ty`, except that a pointer to a buffer or to the kernel arguments is never cut into elements.
    fn show(&self, lanes: &[Word], ty: Option<NumberType>) -> String {
        let is_mapped = |address: Address| {
            self.interface.kernarg_offset(address).is_some()
                || self.state.memory.iter().any(|region| (region.start..=region.last()).contains(&address))
        };
        // A small number is more likely to be data than the address of a region that a state file put there.
        let address = || join_lanes(lanes).value().filter(|&value| value > u32::MAX.into()).map(Address::global);
        let is_pointer = lanes.len() == 4 && address().is_some_and(is_mapped);
        show_lanes(lanes, ty.filter(|ty| ty.bits() == 64 || !is_pointer))
    }

    /// Starts a step of the wave that begins with thread `first`. Returns the threads to show, if it is shown at all.
    fn begin(&mut self, first: u32, active: ThreadMask) -> io::Result<Option<ThreadMask>> {
        let shown = match self.thread.map(|thread| thread.wrapping_sub(first)) {
            Some(own) if own >= self.interface.wave.threads() => return Ok(None),
            Some(own) => ThreadMask(active.0 & 1 << own),
            None => active,
        };
        if self.heading.replace((first, active)) != Some((first, active)) {
            writeln!(self.out, "threads from {first}, EXEC {:#x}", active.0)?;
        }
        Ok(Some(shown))
    }

    /// Writes an instruction of LLVM IR.
    fn write_ir(&mut self, step: &Watched, Completion { name, elements }: &Completion) -> io::Result<()> {
        let Some(shown) = self.begin(step.first_thread, step.active)? else { return Ok(()) };
        writeln!(self.out, "{:>5} | {}", step.site.line(), step.site.text())?;
        let element = |thread, (bits, lanes): &(u32, Vec<LaneId>)| {
            let lanes = Vec::from_iter(lanes.iter().map(|&lane| step.probe.value(lane, thread)));
            match bits {
                1 => lanes[0].truth().map_or("?".into(), |truth| u8::from(truth).to_string()),
                ..=8 => self.shown_as.filter(|ty| ty.bits() == 8).unwrap_or(NumberType::Hex(8)).show(lanes[0]),
                _ => self.show(&lanes, self.shown_as),
            }
        };
        let value = |thread| Vec::from_iter(elements.iter().map(|it| element(thread, it))).join(",");
        let values = Vec::from_iter(shown.iter().filter(|_| !elements.is_empty()).map(value));
        match (&name[..], values.is_empty()) {
            (_, true) => Ok(()),
            ("", _) => writeln!(self.out, "      |   = {}", one_or_each(&values)),
            _ => writeln!(self.out, "      |   %{name} = {}", one_or_each(&values)),
        }
    }

    fn write(&mut self, step: &Executed) -> io::Result<()> {
        let Some(shown) = self.begin(step.first_thread(), step.present())? else { return Ok(()) };
        let (inst, func) = (step.inst, step.inst.func);
        let (line, _) = func.source().line_and_column(inst.span());
        writeln!(self.out, "{line:>5} | {}", without_memory_operands(inst.into()))?;
        // A call's results are not there until the callee has run.
        let is_shown =
            |def: &RegOperand| !def.is(RegFlags::DEAD) && !def.overlaps(PhysReg::MODE) && !inst.is(Flags::CALL);
        for def in inst.defs().filter(is_shown) {
            let lanes = Vec::from_iter(step.lanes(def));
            let Some(first) = lanes.first() else { continue };
            let threads = if first.is_per_thread { shown } else { ThreadMask(1) };
            let ty = self.shown_as.filter(|_| !is_condition(inst, def));
            let value = |thread| self.show(&Vec::from_iter(lanes.iter().map(|&lane| step.value(lane, thread))), ty);
            let values = Vec::from_iter(threads.iter().map(value));
            if !values.is_empty() {
                writeln!(self.out, "      |   {} = {}", func.show(def), one_or_each(&values))?;
            }
        }
        Ok(())
    }
}

/// Thread masks and SCC are not numbers, so they stay in hex whatever `--as` says.
fn is_condition(inst: InstRef, def: RegOperand) -> bool {
    let conditions = [PhysReg::EXEC, PhysReg::VCC, PhysReg::SCC];
    inst.opcode().comparison().is_some() || conditions.into_iter().any(|reg| def.overlaps(reg))
}

impl<W: Write> Observer<'_> for Trace<'_, W> {
    fn step(&mut self, step: &Executed) {
        if step.completes() && self.result.is_ok() {
            self.result = self.write(step);
        }
    }
}

impl<W: Write> Watcher<'_> for Trace<'_, W> {
    fn step(&mut self, step: &Watched) {
        if let (Some(completion), Ok(())) = (&step.flow.completion, &self.result) {
            self.result = self.write_ir(step, completion);
        }
    }
}
