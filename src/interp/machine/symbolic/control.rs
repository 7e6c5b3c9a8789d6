//! Branches, changes to EXEC and to the float mode, and returns.

use super::wave::{Flag, Wave, flag_of, simplified, split};
use crate::interp::machine::ops::{Condition, Control, ModeDirection, ModeOp, Return, ReturnKind, TrapWhen};
use crate::interp::machine::place::Source;
use crate::interp::symbolic::{Attempt, ReturnedLane};
use crate::semantics::{BitVector, Mode, Word};
use crate::symbolic::{Bit, Guard, SymWord};

const UNDEFINED_BRANCH: &str = "a branch in AFTER may depend on undefined bits";

/// What `logic` makes of the thread's own bits of a mask and of EXEC. `None` unless it works bit by bit.
fn on_own_bits(logic: fn(Word, Word) -> Word, source: Flag, exec: Guard) -> Option<Flag> {
    // In each group of four bits, these have every pair of values.
    let table = logic(Word::defined(0xcccc_cccc_cccc_cccc), Word::defined(0xaaaa_aaaa_aaaa_aaaa)).value()?;
    let entry = |index: u32| table >> index & 1 != 0;
    let is_bitwise = (0..4).all(|index| {
        let [source, exec] = [2, 1].map(|bit| Word::from(index & bit != 0).sign_extended(1));
        logic(source, exec) == Word::from(entry(index)).sign_extended(1)
    });
    let given =
        |source: u32| SymWord::defined(&[exec.bit().select(entry(2 * source + 1).into(), entry(2 * source).into())]);
    is_bitwise.then(|| source.part::<64>(0).select(given(1), given(0)).part(0))
}

impl Wave<'_, '_> {
    /// The value that `flag` has in all active threads. A scalar branch faults if they differ.
    fn common_truth(&mut self, flag: Flag) -> Guard {
        let guard = self.path & self.exec;
        let flag = simplified(flag, guard);
        let own = Guard::of(flag.bits[0]);
        let truth = self.any(self.exec & own);
        self.execution.require(guard, flag.known[0], UNDEFINED_BRANCH);
        self.execution.require(
            guard & (own ^ truth),
            Bit::FALSE,
            "the threads of AFTER may disagree on a scalar branch",
        );
        truth
    }

    pub(super) fn holds(&mut self, condition: Condition) -> Attempt<Guard> {
        let (flag, wanted) = match condition {
            Condition::Always => return Ok(Guard::ALWAYS),
            Condition::ActiveThreads(mask) => return Ok(self.common_truth(self.mask(mask, self.path & self.exec)?)),
            Condition::Any(mask, wanted) => (self.is_nonzero(self.mask(mask, self.path)?), wanted),
            Condition::Scc(scc, wanted) if !scc.is_per_thread() => (self.read(scc, self.path)?.part(0), wanted),
            Condition::Scc(scc, wanted) => {
                let (flag, is_idle) = (self.read(scc, self.path & self.exec)?.part(0), !self.any(self.exec));
                // Without an active thread, the branch goes by a stale value.
                self.execution.expect(self.path & is_idle, Bit::FALSE, UNDEFINED_BRANCH);
                let is_taken_when_idle = (self.path & is_idle != Guard::NEVER).then(|| Guard::of(Bit::input(0, true)));
                (flag_of(self.common_truth(flag) | is_idle & is_taken_when_idle.unwrap_or(Guard::NEVER)), wanted)
            }
        };
        self.execution.require(self.path, flag.known[0], UNDEFINED_BRANCH);
        let truth = Guard::of(flag.bits[0]);
        Ok(if wanted { truth } else { !truth })
    }

    /// A condition that holds in at least one thread of a wave that is here.
    pub(super) fn witness(&mut self) -> Guard {
        if self.path.implies(self.any(self.exec)) { self.path & self.exec } else { self.path }
    }

    /// Any step but a branch.
    pub(super) fn control(&mut self, control: &Control) -> Attempt {
        let (path, exec, guard) = (self.path, flag_of(self.exec), self.path & self.exec);
        let (result, value, new_exec) = match *control {
            Control::If { result, condition } => {
                let condition = self.mask(condition, guard)?;
                (result, exec & !condition, exec & condition)
            }
            Control::Rejoin { saved, mask } => (saved, exec, exec | self.mask(mask, path)?),
            Control::Else { result, before } => {
                let before = self.mask(before.into(), guard)?;
                (result, exec & before, exec & !before)
            }
            Control::Break { result, condition, gone } => {
                (result, exec & self.mask(condition, guard)? | self.read_full_mask(gone)?, exec)
            }
            Control::SetExec { result, source, logic, saves_old, scc } => {
                let new_exec = on_own_bits(logic, self.mask(source, path)?, self.exec);
                let new_exec = simplified(new_exec.ok_or("whole-quad mode has no symbolic meaning")?, path);
                if scc.lanes > 0 {
                    let flag = self.is_nonzero(new_exec);
                    self.set_lanes(scc, path, &split(flag.part(0)));
                }
                (result, if saves_old { exec } else { new_exec }, new_exec)
            }
            Control::End => {
                self.execution.trace.exits.push((path, None));
                self.path = Guard::NEVER;
                return Ok(());
            }
            Control::MaskedUnreachable | Control::Unreachable => {
                let is_masked = matches!(control, Control::MaskedUnreachable);
                self.execution.require(
                    if is_masked { guard } else { path },
                    Bit::FALSE,
                    "AFTER may reach unreachable code",
                );
                self.path = if is_masked { path } else { Guard::NEVER };
                return Ok(());
            }
            Control::Trap(when) => {
                let traps = if when == TrapWhen::Always { self.witness() } else { guard };
                self.execution.must_show(traps, Bit::FALSE, "the function may trap");
                self.path = if when == TrapWhen::Always { Guard::NEVER } else { path };
                return Ok(());
            }
            _ => return Err("this change to EXEC has no symbolic meaning".into()),
        };
        self.set_mask(self.exec_place(), new_exec);
        self.set_mask(result, value);
        Ok(())
    }

    pub(super) fn change_mode(&mut self, operation: &ModeOp) -> Attempt {
        let (mode, &ModeOp { offset, width, .. }) = (SymWord::constant(self.mode.0.into()), operation);
        match operation.direction {
            ModeDirection::Get(result) => self.set_lanes(result, self.path, &split(mode.field(offset, width))),
            ModeDirection::Set(source) => {
                let new = mode.with_field(offset, width, self.read(source, self.path)?).low(32).value();
                let new = new.filter(|_| !source.is_per_thread()).ok_or("the float mode is set from a register")?;
                self.mode = Mode(new as u32).on(operation.behaviour);
            }
        }
        Ok(())
    }

    /// Records the results. With `to_epilogue`, only the threads that are still active have any.
    pub(super) fn leave(&mut self, exit: &Return, to_epilogue: bool) -> Attempt {
        if exit.has_kills || !matches!(exit.kind, ReturnKind::EndOfWave | ReturnKind::Finished | ReturnKind::Abstract) {
            return Err("this kind of return has no symbolic meaning".into());
        }
        let is_masked = to_epilogue && exit.kind == ReturnKind::Abstract;
        let guard = self.path & self.execution.launch.launched & if is_masked { self.exec } else { Guard::ALWAYS };
        for (returned, source) in &exit.values {
            let lanes = self.read_lanes(*source, guard)?;
            self.execution.trace.returned.extend((0..returned.lanes).zip(lanes).map(|(index, lane)| ReturnedLane {
                number: returned.first_lane + index,
                physical: returned.physical_lane.map(|first| first + index),
                guard,
                value: lane.value,
            }));
        }
        self.execution.trace.exits.push((self.path, (exit.kind != ReturnKind::EndOfWave).then_some(self.mode.0)));
        self.path = Guard::NEVER;
        Ok(())
    }

    /// AFTER must have restored EXEC, and each of `saved` to its value.
    pub(super) fn check_restored(&mut self, saved: &[(Source, SymWord)]) -> Attempt {
        let launched = self.execution.launch.launched;
        self.execution.expect(self.path & (self.exec ^ launched), Bit::FALSE, "AFTER may return with another EXEC");
        for (source, then) in saved {
            // No VGPR may be written in the other threads at all.
            let guard = if source.is_per_thread() { self.path & launched } else { self.path };
            let now = self.read(*source, guard)?.low(32);
            self.execution.expect(
                guard,
                now.refines(&then.low(32)),
                "AFTER may fail to restore a callee-saved register",
            );
        }
        Ok(())
    }
}
