//! Calls of intrinsics.

use super::builder::{Builder, Destination};
use super::layout::{Decoded, cannot, value_type};
use crate::interp::atomic_names::rmw_named;
use crate::interp::hints::is_hint;
use crate::interp::interface::Special;
use crate::interp::ir::ops::{Control, ModeOp, Op, Shuffle, Stack, Sync};
use crate::interp::ir::registers::{Column, Columns};
use crate::interp::{LOCAL_APERTURE, PRIVATE_APERTURE};
use crate::ir::Convention;
use crate::llvm_ir::{Argument, Call, Callee, Instruction, ValueId};
use crate::semantics::Mode;
use crate::semantics::generic::{self, Element, IntegerOp, Sign, ValueType};
use crate::target::{Features, Relations, WORKGROUP_BARRIER};

/// The intrinsics that give their first argument.
#[rustfmt::skip]
const IDENTITIES: &[&str] = &[
    "expect", "expect.with.probability", "annotation", "ptr.annotation", "launder.invariant.group",
    "strip.invariant.group", "amdgcn.strict.wwm", "amdgcn.wwm", "amdgcn.strict.wqm", "amdgcn.wqm", "amdgcn.softwqm",
];

impl<'s> Builder<'_, '_, 's> {
    /// `name` lacks `llvm.` and the types at its end.
    pub fn intrinsic(
        &mut self,
        name: &str,
        call: &Call<'s>,
        inst: &Instruction<'s>,
        result: Destination,
    ) -> Decoded<()> {
        let (Callee::Direct(whole_name), arguments) = (call.callee, Vec::from_iter(call.values())) else {
            return Ok(());
        };
        if let Some(op) = generic::Op::of_intrinsic(whole_name, &self.metadata_strings(call)) {
            self.generic(op, inst.flags, &inst.metadata, &arguments, result)?;
            return match arguments[..] {
                [operand] if op.needs_uniform_operand() => self.undefine_unless_uniform(operand, result.0),
                _ => Ok(()),
            };
        }
        let is_known = match name.strip_prefix("amdgcn.") {
            // LDS lowering names a kernel's variables in such a call, and callees may reach them only through a table.
            _ if is_hint(name) => {
                let mut bundled = call.bundles.iter().flat_map(|bundle| &bundle.operands);
                bundled.try_for_each(|&operand| self.columns(operand).map(drop)).map(|()| true)?
            }
            _ if IDENTITIES.contains(&name) && !arguments.is_empty() => {
                let value = self.operand(arguments[0])?;
                self.copy(result.0, value).map(|()| true)?
            }
            Some("call.whole.wave") => self.whole_wave_call(&arguments, result).map(|()| true)?,
            Some(name) if name.starts_with("cs.chain") => self.chain_call(call).map(|()| true)?,
            Some(name) => {
                self.launch_value(name, result.0)?
                    || self.cross_thread(name, &arguments, result)?
                    || self.tuple(whole_name, &arguments, result.0)?
                    || self.compound_load(name, &arguments, result.0)?
                    || self.buffer(name, &arguments, result)?
                    || self.amdgcn(name, &arguments, result)?
            }
            None => self.target_independent(name, call, &arguments, result)?,
        };
        if is_known {
            return Ok(());
        }
        self.unknown_intrinsic([name, whole_name], call, &self.metadata_strings(call), result)
    }

    fn metadata_strings(&self, call: &Call<'s>) -> Vec<&'s str> {
        let strings = |argument: &Argument<'s>| match *argument {
            Argument::Metadata(text) if text.starts_with("!\"") => vec![text[1..].trim().trim_matches('"')],
            Argument::Metadata(node) => self.linker.ir.strings_under(node),
            Argument::Value(..) => Vec::new(),
        };
        call.arguments.iter().flat_map(strings).collect()
    }

    fn target_independent(
        &mut self,
        name: &str,
        call: &Call<'s>,
        arguments: &[ValueId],
        result: Destination,
    ) -> Decoded<bool> {
        let (body, columns) = (self.body, result.0);
        let has_trap_handler = self.linker.linked.interface.has_trap_handler;
        let op = match (name, arguments) {
            ("assume", &[condition]) => Op::Control(Control::Assume(self.scalar(condition)?)),
            ("trap" | "ubsantrap", _) => Op::Control(if has_trap_handler { Control::Trap } else { Control::EndOfWave }),
            ("debugtrap", []) if has_trap_handler => Op::Sync(Sync::DebugTrap),
            ("debugtrap", []) => Op::nothing(),
            ("lifetime.start" | "lifetime.end", &[.., pointer]) => Op::Stack(Stack::Forget(self.scalar(pointer)?)),
            ("stacksave", []) => Op::Stack(Stack::Save(only(columns)?)),
            ("stackrestore", &[pointer]) => Op::Stack(Stack::Restore(self.scalar(pointer)?)),
            ("set.rounding", &[mode]) => Op::Mode(ModeOp::SetRounding(self.scalar(mode)?)),
            ("read_register", []) if let ["exec" | "exec_lo"] = self.metadata_strings(call)[..] => {
                let one = Columns::one(self.number(1, 1)?);
                return self.shuffle(Shuffle::Ballot, one, one, [one.first; 2], columns).map(|()| true);
            }
            ("get.fpmode", []) => Op::Mode(ModeOp::GetField { result: only(columns)?, offset: 0, width: 19 }),
            ("get.rounding", []) => Op::Mode(ModeOp::GetRounding(only(columns)?)),
            ("memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline", &[a, b, c, d]) => {
                return self.bulk(name, call, [a, b, c, d]).map(|()| true);
            }
            ("masked.load" | "masked.gather", _) => return self.masked(call, 0, true, result).map(|()| true),
            ("masked.store" | "masked.scatter", &[value, ..]) => {
                let value = (self.operand(value)?, body.type_of(value));
                return self.masked(call, 1, false, value).map(|()| true);
            }
            ("ptrmask", &[pointer, mask]) => {
                let arguments = [self.typed(pointer)?, self.typed(mask)?];
                let and = generic::Op::Integer(IntegerOp::And);
                return self.compute(and, &arguments, (columns, value_type(result.1)?)).map(|()| true);
            }
            ("vector.extract" | "vector.insert", &[vector, ref part @ .., index]) => {
                let ((whole, ty), part) = (self.typed(vector)?, part.first().map(|&it| self.operand(it)).transpose()?);
                let position = body.immediate(index).map(|index| (index as usize).saturating_mul(ty.element.columns()));
                match (position.filter(|it| it.saturating_add(part.unwrap_or(columns).count) <= whole.count), part) {
                    (Some(position), Some(part)) if columns.count == whole.count => {
                        self.replace(columns, whole, position, part)
                    }
                    (Some(position), None) => self.copy(columns, whole.slice(position, columns.count))?,
                    _ => return Err(cannot("this with these arguments")),
                }
                return Ok(true);
            }
            _ => return Ok(false),
        };
        self.emit(op);
        Ok(true)
    }

    /// The intrinsics without arguments that give what hardware or the runtime provides.
    fn launch_value(&mut self, name: &str, result: Columns) -> Decoded<bool> {
        let axis = |prefix| ["x", "y", "z"].iter().position(|&axis| name.strip_prefix(prefix) == Some(axis));
        let interface = &self.linker.linked.interface;
        let is_kernel = Convention::named(self.body.header.convention) == Some(Convention::Kernel);
        let has_ids_everywhere =
            self.linker.linked.target.chip.has(Features::ARCHITECTED_SGPRS) && !interface.is_graphics;
        let special = match name {
            "wavefrontsize" => return self.set_number(result, interface.wave.threads().into()),
            "lds.kernel.id" => return self.set_number(result, self.linker.kernel_id),
            "kernarg.segment.ptr" if !is_kernel => return self.set_number(result, 0),
            "wave.id" if has_ids_everywhere => Special::Wave,
            _ if let Some(axis) = axis("workgroup.id.").filter(|_| has_ids_everywhere) => Special::Workgroup(axis),
            _ if !matches!(interface.convention, Convention::Kernel | Convention::Callable) => return Ok(false),
            "kernarg.segment.ptr" => Special::KernelArguments,
            "implicitarg.ptr" => Special::HiddenArguments,
            "dispatch.ptr" => Special::DispatchPacket,
            "queue.ptr" => Special::Queue,
            "dispatch.id" => Special::Zero,
            _ if let Some(axis) = axis("workitem.id.") => Special::Thread(axis),
            _ if let Some(axis) = axis("workgroup.id.") => Special::Workgroup(axis),
            _ => return Ok(false),
        };
        let bits = if matches!(special, Special::Thread(_) | Special::Workgroup(_) | Special::Wave) { 32 } else { 64 };
        if self.widths_of(result) != [bits] {
            return Err(cannot("this with these types"));
        }
        self.linker.linked.interface.specials.push(special);
        self.emit(Op::Special(special, result.first));
        Ok(true)
    }

    fn set_number(&mut self, result: Columns, value: u64) -> Decoded<bool> {
        let bits = self.linker.linked.widths[only(result)?];
        let number = self.number(value, bits)?;
        self.copy(result, Columns::one(number)).map(|()| true)
    }

    fn amdgcn(&mut self, name: &str, arguments: &[ValueId], result: Destination) -> Decoded<bool> {
        let (body, columns) = (self.body, result.0);
        let mode_field = |hwreg| Mode::field(body.immediate(hwreg)? as u32);
        let is_for_workgroup = |id| body.immediate(id).map(|id| id as i16) == Some(WORKGROUP_BARRIER);
        let behaviour = self.linker.linked.target.isa.behaviour();
        let releases_vgprs =
            |message| body.immediate(message).is_some_and(|it| behaviour.only_releases_vgprs(it as i64));
        let atomic = || rmw_named(name.strip_prefix("global.atomic.").or(name.strip_prefix("flat.atomic."))?);
        let op = match (name, arguments) {
            ("s.barrier", []) => Op::Sync(Sync::Barrier),
            ("s.barrier.signal", &[id]) if is_for_workgroup(id) => Op::Sync(Sync::Signal { is_first: None }),
            ("s.barrier.signal.isfirst", &[id]) if is_for_workgroup(id) => {
                Op::Sync(Sync::Signal { is_first: Some(only(columns)?) })
            }
            ("s.barrier.wait", &[id]) if is_for_workgroup(id) => Op::Sync(Sync::Wait),
            ("s.sendmsg", &[message, _]) if releases_vgprs(message) => return Ok(true),
            ("wave.barrier", []) => Op::Sync(Sync::WaveBarrier),
            ("endpgm", []) => Op::Control(Control::EndOfWave),
            ("kill", &[survives]) => Op::Control(Control::Kill(self.scalar(survives)?)),
            ("init.exec", &[mask]) => Op::Control(Control::InitExec(self.scalar(mask)?)),
            ("init.exec.from.input", &[input, shift]) if let Some(shift) = body.immediate(shift) => {
                Op::Control(Control::InitExecFromCount { input: self.scalar(input)?, shift: shift as u32 % 32 })
            }
            ("unreachable", []) => Op::Control(Control::Unreachable),
            ("s.setreg", &[field, value]) if let Some((offset, width)) = mode_field(field) => {
                Op::Mode(ModeOp::SetField { value: self.scalar(value)?, offset, width })
            }
            ("s.getreg", &[field]) if let Some((offset, width)) = mode_field(field) => {
                Op::Mode(ModeOp::GetField { result: only(columns)?, offset, width })
            }
            // The name of an aggregate type is still on the end.
            (_, []) if name.split('.').next() == Some("dead") => {
                let poison = self.filled(self.widths_of(columns), |_| Element::POISON)?;
                return self.copy(columns, poison).map(|()| true);
            }
            ("is.shared" | "is.private", &[pointer]) => {
                let (pointer, high) = (self.scalar(pointer)?, self.temporary(32)?);
                self.concatenate(high, &[(pointer, 32, 32)]);
                let aperture =
                    self.typed_number(if name == "is.shared" { LOCAL_APERTURE } else { PRIVATE_APERTURE }, 32)?;
                let is_equal = generic::Op::Integer(IntegerOp::Compare(Relations::EQUAL, Sign::Unsigned));
                let arguments = [(Columns::one(high), ValueType::integer(32)), aperture];
                return self.compute(is_equal, &arguments, (columns, value_type(result.1)?)).map(|()| true);
            }
            ("addrspacecast.nonnull", &[pointer]) => return self.space_cast(pointer, true, result).map(|()| true),
            ("make.buffer.rsrc", &[a, b, c, d]) => return self.make_descriptor([a, b, c, d], result).map(|()| true),
            (_, &[a, b]) if let Some(op) = atomic() => {
                return self.atomic_intrinsic(op, [a, b], columns).map(|()| true);
            }
            _ => return Ok(false),
        };
        self.emit(op);
        Ok(true)
    }
}

fn only(value: Columns) -> Decoded<Column> {
    (value.count == 1).then_some(value.first).ok_or_else(|| cannot("this with these types"))
}
