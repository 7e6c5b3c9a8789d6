//! Calls of functions.

use super::builder::{Builder, Destination};
use super::convention::{Described, parts, require_registers};
use super::layout::{Decoded, cannot, widths};
use super::scopes::intrinsic_name;
use crate::entity::Id;
use crate::interp::MemorySemantics;
use crate::interp::ir::linked::Signature;
use crate::interp::ir::ops::{self, Bulk, BulkSource, External, Op, Pointer, Shuffle, Stack};
use crate::interp::ir::registers::{Column, Columns};
use crate::llvm_ir::{Argument, Attributes, Call, Callee, InstFlags, InstId, Metadata, Operation, Type, ValueId};
use crate::semantics::generic::Element;

impl<'s> Builder<'_, '_, 's> {
    pub fn call(&mut self, id: InstId, call: &Call<'s>, result: Destination) -> Decoded<()> {
        let inst = &self.body.insts[id];
        match (call.callee, intrinsic_name(&inst.operation)) {
            (_, Some(name)) => self.intrinsic(name, call, inst, result)?,
            (Callee::InlineAsm { text, constraints, has_side_effects }, _) => {
                self.inline_assembly(call, [text, constraints], has_side_effects, result)?
            }
            (Callee::Direct(name), _) => {
                let target = self.address_of(name, 64)?;
                self.call_function(id, call, target, result)?;
            }
            (Callee::Indirect(pointer), _) => {
                let target = self.scalar(pointer)?;
                self.call_function(id, call, target, result)?;
            }
        }
        self.promise(result, &call.result_attributes, &inst.metadata);
        Ok(())
    }

    fn call_function(&mut self, id: InstId, call: &Call<'s>, target: Column, result: Destination) -> Decoded<()> {
        let (mut arguments, mut stack) = (Vec::new(), None);
        for argument in &call.arguments {
            let Argument::Value(value, attributes) = argument else { continue };
            arguments.push(match attributes.get("byval") {
                Some(pointee) => {
                    if stack.is_none() {
                        let saved = *stack.insert(self.temporary(32)?);
                        self.emit(Op::Stack(Stack::Save(saved)));
                    }
                    self.copy_to_stack(*value, pointee, attributes)?
                }
                None => self.operand(*value)?,
            });
        }
        let is_defined = |name| {
            self.linker.ir.header(name).ok().flatten().is_some_and(|it| {
                self.linker.ir.source().text()[it.span.range()].starts_with("define") && !it.is_variadic
            })
        };
        let external = match call.callee {
            Callee::Direct(name) if is_defined(name) => Err(String::new()),
            _ => self.external(id, call, &arguments, result.1),
        };
        self.pass_through_transfer(target, &arguments, false, external, result.0)?;
        stack.into_iter().for_each(|saved| self.emit(Op::Stack(Stack::Restore(saved))));
        Ok(())
    }

    /// The type in an attribute such as `byval`, and the alignment of a copy on the stack.
    pub fn by_value(&self, pointee: &'s str, attributes: &Attributes) -> Decoded<(u64, u64)> {
        let ty = self.linker.ir.type_of(Metadata::Value(pointee)).ok_or_else(|| cannot("this `byval` argument"))?;
        Ok((ty.size, attributes.number("align").unwrap_or(ty.align).clamp(4, 1 << 32)))
    }

    fn copy_to_stack(&mut self, pointer: ValueId, pointee: &'s str, attributes: &Attributes) -> Decoded<Columns> {
        let ((size, align), result, count) =
            (self.by_value(pointee, attributes)?, self.temporary(32)?, self.number(1, 32)?);
        self.linker.linked.has_allocas = true;
        self.emit(Op::Stack(Stack::Allocate { result, count, size, align }));
        let source = BulkSource::Memory { pointer: self.pointer(pointer)?, may_overlap: true };
        let (destination, length, semantics) =
            (Pointer::Private(result), self.number(size, 64)?, MemorySemantics::empty());
        self.emit(Op::Bulk(Box::new(Bulk { destination, source, length, align: [1; 2], semantics })));
        Ok(Columns::one(result))
    }

    /// Emits the call itself, with the copies of its arguments and of its result.
    pub fn pass_through_transfer(
        &mut self,
        target: Column,
        arguments: &[Columns],
        is_whole_wave: bool,
        external: Decoded<External>,
        result: Columns,
    ) -> Decoded<()> {
        let parameters = Vec::from_iter(arguments.iter().flat_map(|&argument| self.widths_of(argument)));
        let signature = Signature { parameters, result: self.widths_of(result) };
        let transfer = self.transfer(signature.parameters.len().max(result.count))?;
        let passed = arguments.iter().flat_map(|argument| argument.iter());
        if is_whole_wave {
            self.in_whole_wave(|builder| builder.copy_each(transfer.clone(), passed));
        } else {
            self.copy_each(transfer.clone(), passed);
        }
        self.emit(Op::Call(Box::new(ops::Call { target, signature, is_whole_wave, external })));
        self.copy_each(result.iter(), transfer);
        Ok(())
    }

    /// `llvm.amdgcn.call.whole.wave`, whose first argument is the callee.
    pub fn whole_wave_call(&mut self, arguments: &[ValueId], result: Destination) -> Decoded<()> {
        let columns = arguments.iter().map(|&argument| self.operand(argument)).collect::<Decoded<Vec<_>>>()?;
        let [Columns { first: target, count: 1 }, ref arguments @ ..] = columns[..] else {
            return Err(cannot("this with these arguments"));
        };
        self.call_in_whole_wave(target, arguments, result.0)
    }

    /// The callee is first told which threads were active. In the others, its arguments are poison.
    pub fn call_in_whole_wave(&mut self, target: Column, arguments: &[Columns], result: Columns) -> Decoded<()> {
        let mut pairs = vec![[self.number(1, 1)?, self.number(0, 1)?].map(Columns::one)];
        for &argument in arguments {
            pairs.push([argument, self.filled(self.widths_of(argument), |_| Element::POISON)?]);
        }
        let mut widened = Vec::new();
        for [active, inactive] in pairs {
            let merged = self.allocate(self.widths_of(active))?;
            self.in_whole_wave(|builder| {
                builder.shuffle(Shuffle::SetInactive, active, inactive, [active.first; 2], merged)
            })?;
            widened.push(merged);
        }
        let external = Err(cannot("a whole-wave call to another module"));
        self.pass_through_transfer(target, &widened, true, external, result)
    }

    /// `llvm.amdgcn.cs.chain`, whose arguments are the callee, its EXEC, its SGPRs and its VGPRs. A request for
    /// more VGPRs always succeeds here, so the arguments for that do not matter.
    pub fn chain_call(&mut self, call: &Call<'s>) -> Decoded<()> {
        let [callee, exec, scalars, vectors, _flags, ..] = Vec::from_iter(call.values())[..] else {
            return Err(cannot("a chain call with these arguments"));
        };
        let convention = Described { convention: "amdgpu_cs_chain", attributes: [None; 2] };
        let (mut free, mut arguments) = (convention.argument_registers(self.linker.linked.target, &[]), Vec::new());
        for (value, is_inreg) in [(scalars, true), (vectors, false)] {
            let columns = self.operand(value)?;
            for dword in self.pack((columns, self.body.type_of(value)), &Attributes::default())? {
                arguments.push((free.next(is_inreg).ok_or_else(|| cannot("so many arguments"))?, dword));
            }
        }
        let (target, chain_exec) = (self.scalar(callee)?, Some(self.scalar(exec)?));
        let external =
            External { arguments, results: Vec::new(), never_returns: true, has_unknown_result: false, chain_exec };
        self.pass_through_transfer(target, &[], false, Ok(external), Columns::default())
    }

    /// Prepares the call in case its callee is in another module.
    fn external(&mut self, id: InstId, call: &Call<'s>, arguments: &[Columns], ty: &Type) -> Decoded<External> {
        let header =
            if let Callee::Direct(name) = call.callee { self.linker.ir.header(name).ok().flatten() } else { None };
        if header.as_ref().is_some_and(|header| header.is_variadic) {
            return Err(cannot("a call of a variadic function"));
        }
        let attributes = [Some(&call.attributes), header.as_ref().map(|header| &header.attributes)];
        let callee = Described { convention: call.convention, attributes };
        let (mut free, mut passed) = (callee.argument_registers(self.linker.linked.target, &[]), Vec::new());
        for (index, (argument, &columns)) in call.arguments.iter().zip(arguments).enumerate() {
            let Argument::Value(value, own) = argument else { continue };
            let declared = header.as_ref().and_then(|header| header.prototype.parameters.get(index));
            let attributes =
                Attributes(own.0.iter().chain(declared.iter().flat_map(|it| &it.attributes.0)).copied().collect());
            require_registers(&callee, self.body.type_of(*value))?;
            for dword in self.pack((columns, self.body.type_of(*value)), &attributes)? {
                let reg = free.next(attributes.has("inreg")).filter(|_| !attributes.has("byval"));
                passed.push((
                    reg.ok_or_else(|| cannot("a call that passes arguments on the stack to another module"))?,
                    dword,
                ));
            }
        }
        let registers = callee.result_registers(ty)?;
        let starts = parts(ty)?.into_iter().filter(|part| part.offset == 0);
        let pair = |first: usize| [first, first + 1].map(|index| registers[index.min(registers.len() - 1)]);
        let results = starts.zip(widths(ty)?).map(|(part, bits)| (pair(part.register), part.shift, bits)).collect();

        let next = &self.body.insts[InstId::new(id.index() + 1)].operation;
        let is_tail_call =
            self.body.insts[id].flags.intersects(InstFlags::TAIL | InstFlags::MUSTTAIL) && next.is_terminator();
        let result_attributes =
            [Some(&call.result_attributes), header.as_ref().map(|header| &header.result_attributes)];
        let is_restricted = |attributes: &Attributes| {
            ["zeroext", "signext", "range", "nofpclass", "nonnull", "align"].iter().any(|it| attributes.has(it))
        };
        Ok(External {
            arguments: passed,
            results,
            never_returns: matches!(next, Operation::Unreachable),
            has_unknown_result: is_tail_call || result_attributes.into_iter().flatten().any(is_restricted),
            chain_exec: None,
        })
    }
}
