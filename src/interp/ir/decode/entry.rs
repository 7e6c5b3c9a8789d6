//! Links a program, and makes the code that calls its function as hardware or a caller would.

use super::builder::{Builder, Linker};
use super::convention::{Described, parts, require_registers};
use super::function;
use super::layout::{Decoded, cannot, widths};
use super::memory::Location as MemoryLocation;
use crate::entity::IdSet;
use crate::interp::address::STACK_POINTER_AT_ENTRY;
use crate::interp::calling::{Declared, register_count};
use crate::interp::globals::Globals;
use crate::interp::interface::Special;
use crate::interp::invention::hash;
use crate::interp::ir::code::{Code, Scope};
use crate::interp::ir::linked::{Initial, Linked};
use crate::interp::ir::listing::IrListing;
use crate::interp::ir::ops::{AccessKind, Exit, Op, Pointer};
use crate::interp::ir::registers::{Column, Columns};
use crate::interp::{Interface, Location, MemorySemantics, parse_integer};
use crate::ir::{Convention, FloatMode};
use crate::llvm_ir::{Body, IrModule, Parameter, Type, TypeKind, ValueId, address_space};
use crate::semantics::Mode;
use crate::semantics::generic::Element;
use crate::source::Diagnostic;
use crate::target::{File, Target};

/// Each pair of TBAA tags is looked up, so those beyond this many are taken to allow any overlap.
const MAX_TAGS: usize = 256;

/// Decodes `body` and all that it may call. The code for each routine comes first, and then the code that starts a wave.
pub(in crate::interp::ir) fn link<'s>(
    ir: &IrModule<'s>,
    body: &Body<'s>,
    target: Target,
    triple: Option<&str>,
) -> Result<(Linked, Vec<Code>), Diagnostic> {
    let used = used_values(body);
    let interface = interface(ir, body, target, triple, &used);
    let linked = Linked {
        target,
        mode: Mode::from(float_mode(&Described::by(&body.header))).on(target.isa.behaviour()),
        routines: Vec::new(),
        routine_at: Default::default(),
        globals: Globals::new(0),
        lds_variables: Vec::new(),
        widths: Vec::new(),
        initial: Default::default(),
        transfer: Vec::new(),
        incoming_bytes: 0,
        has_allocas: false,
        needs_whole_wave: interface.is_graphics,
        disjoint_types: Default::default(),
        interface,
    };
    let kernel_id =
        ir.attachment(&body.header.prototype, "llvm.amdgcn.lds.kernel.id").first().and_then(|id| id.natural());
    let mut linker = Linker {
        ir,
        linked,
        kernel_id: kernel_id.unwrap_or(0),
        numbers: Default::default(),
        lds_variables: Default::default(),
        tags: Vec::new(),
    };
    let mut codes = vec![function::decode(&mut linker, body)];
    let mut listing = IrListing::new(body, ir.source());
    let mut builder = Builder::new(&mut linker, body, &mut listing);
    builder.attempt(|builder| builder.start(&used));
    let start = Code { steps: builder.steps, ..Code::default() };
    while let Some((name, address)) = linker.linked.globals.next_function() {
        if name == body.header.name {
            linker.linked.routine_at.insert(address, 0);
        } else if let Some(callee) = ir.function(&name)?.filter(|callee| !callee.header.is_variadic) {
            linker.linked.routine_at.insert(address, codes.len());
            codes.push(function::decode(&mut linker, &callee));
        }
    }
    codes.push(start);
    Ok((linker.finish(), codes))
}

impl Linker<'_, '_> {
    fn finish(mut self) -> Linked {
        self.tags.sort_unstable();
        self.tags.dedup();
        self.tags.truncate(MAX_TAGS);
        for (one, other) in self.tags.iter().flat_map(|one| self.tags.iter().map(move |other| (one, other))) {
            let numbers = [one, other].map(|tag| tag.trim_start_matches('!'));
            if one != other && self.ir.tbaa_rules_out_overlap(numbers[0], numbers[1]).unwrap_or(true) {
                self.linked.disjoint_types.insert([hash(one), hash(other)]);
            }
        }
        let ends = self.linked.lds_variables.iter().filter_map(|it| Some(it.address?.saturating_add(it.size)));
        self.linked.interface.lds_bytes = ends.max().unwrap_or(0).min(self.linked.target.isa.limits.lds_bytes.into());
        self.linked
    }
}

fn used_values(body: &Body) -> IdSet<ValueId> {
    let mut used = IdSet::default();
    body.insts.iter().flat_map(|(_, inst)| inst.operation.operands()).for_each(|value| _ = used.insert(value));
    used
}

fn interface<'s>(
    ir: &IrModule<'s>,
    body: &Body<'s>,
    target: Target,
    triple: Option<&str>,
    used: &IdSet<ValueId>,
) -> Interface {
    let (func, prototype) = (Described::by(&body.header), &body.header.prototype);
    let mut interface = Interface::new(&func, target, triple, ir.required_threads(prototype));
    let (is_passed, skipped_vgprs) = pixel_inputs(body, used);
    let skipped = (0..skipped_vgprs).map(|number| File::VGPR.get(number)).chain(interface.leading_sgprs);
    let registers = func.argument_registers(target, &Vec::from_iter(skipped));
    interface.locate_parameters(prototype, &func, registers, |index| is_passed[index]);
    interface.skips_unused_inputs = func.has_convention("amdgpu_ps");
    interface.specials.extend((interface.convention == Convention::Kernel).then_some(Special::KernelArguments));
    for parameter in interface.parameters.iter().flatten() {
        if let Location::Registers(registers) = &parameter.location {
            interface.inputs.extend(registers);
        }
    }
    interface.inputs.sort();
    interface
}

/// Whether each parameter is passed, and how many VGPRs come before the first.
///
/// Hardware gives a pixel shader only those of its first 16 inputs that it uses or asks for. It must give it one of the
/// interpolation weights, though, so a shader that wants none gets the first pair.
fn pixel_inputs(body: &Body, used: &IdSet<ValueId>) -> (Vec<bool>, u32) {
    const FIXED_POINT_POSITION: u64 = 1 << 11;
    let mut is_passed = vec![true; body.parameters.len()];
    if body.header.convention != "amdgpu_ps" {
        return (is_passed, 0);
    }
    let asked = body.header.attributes.get("InitialPSInputAddr").and_then(parse_integer);
    let mut enabled = asked.unwrap_or(0) as u64;
    let inputs = body.header.prototype.parameters.iter().enumerate().filter(|(_, declared)| !declared.has("inreg"));
    for ((index, _), number) in inputs.zip(0..16) {
        enabled |= u64::from(used.contains(body.parameters[index])) << number;
        is_passed[index] = enabled >> number & 1 != 0;
    }
    let lacks_weights = enabled & 0x7f == 0 || enabled & 0xf == 0 && enabled & FIXED_POINT_POSITION != 0;
    (is_passed, if lacks_weights { 2 } else { 0 })
}

fn float_mode(func: &Described) -> FloatMode {
    let flag = |key, default| func.attribute(key).map_or(default, |value| value == "true");
    let keeps_denormals = |mode: Option<&str>| {
        let mode = mode.unwrap_or_default();
        let (output, input) = mode.split_once(',').unwrap_or((mode, mode));
        [input, output].map(|it| it != "preserve-sign")
    };
    let general = func.attribute("denormal-fp-math");
    let [f32_input_denormals, f32_output_denormals] =
        keeps_denormals(func.attribute("denormal-fp-math-f32").or(general));
    let [f16_f64_input_denormals, f16_f64_output_denormals] = keeps_denormals(general);
    FloatMode {
        ieee: flag("amdgpu-ieee", func.convention() != Convention::Shader),
        dx10_clamp: flag("amdgpu-dx10-clamp", true),
        f32_input_denormals,
        f32_output_denormals,
        f16_f64_input_denormals,
        f16_f64_output_denormals,
    }
}

impl<'s> Builder<'_, '_, 's> {
    /// Fetches the arguments, calls the function, and hands its result on.
    fn start(&mut self, used: &IdSet<ValueId>) -> Decoded<()> {
        let header = &self.body.header;
        if header.is_variadic {
            return Err(cannot("a variadic function"));
        }
        let (func, is_whole_wave) = (Described::by(header), header.convention == "amdgpu_gfx_whole_wave");
        let interface = &self.linker.linked.interface;
        let mut locations = Vec::from_iter(interface.parameters.iter().flatten().map(|it| it.location.clone()));
        locations.extend(interface.hidden_parameters.iter().map(|&offset| Location::Kernarg(offset)));
        let mut arguments = Vec::new();
        self.scope = if self.linker.linked.interface.is_graphics { Scope::WholeQuads } else { Scope::Active };
        for (index, (declared, location)) in
            header.prototype.parameters.iter().zip(locations).enumerate().skip(is_whole_wave.into())
        {
            require_registers(&func, &declared.ty)?;
            let is_used = used.contains(self.body.parameters[index]);
            arguments.push(match location {
                Location::Kernarg(offset) => self.kernel_argument(declared, offset, is_used)?,
                Location::Registers(registers) => {
                    let mut dwords = Vec::new();
                    for reg in registers {
                        dwords.push(self.temporary(32)?);
                        self.linker.linked.initial.insert(dwords[dwords.len() - 1], Initial::Register(reg));
                    }
                    self.passed_argument(declared, dwords)?
                }
            });
        }
        self.scope = Scope::Active;
        let (target, ty) = (self.address_of(header.name, 64)?, &header.prototype.result);
        let result = self.allocate_for(ty)?;
        match is_whole_wave {
            true => self.call_in_whole_wave(target, &arguments, result)?,
            false => self.pass_through_transfer(target, &arguments, false, Err(String::new()), result)?,
        }
        let results =
            func.result_registers(ty)?.into_iter().zip(self.pack((result, ty), &header.result_attributes)?).collect();
        let ends_wave = func.convention() == Convention::Shader && ty.kind == TypeKind::Void;
        self.emit(Op::Exit(Exit { results, ends_wave }));
        Ok(())
    }

    fn kernel_argument(&mut self, declared: &Parameter, offset: u64, is_used: bool) -> Decoded<Columns> {
        let address = self.number(self.linker.linked.interface.first_argument().wrapping_add(offset), 64)?;
        if declared.by_reference.is_some() {
            return Ok(Columns::one(address));
        }
        if !is_used {
            return self.filled(widths(&declared.ty)?, Element::undefined);
        }
        if declared.ty.element().kind == TypeKind::Pointer(address_space::BUFFER_FAT_POINTER) {
            parts(&declared.ty)?;
        }
        let value = self.allocate_for(&declared.ty)?;
        let at = MemoryLocation {
            semantics: MemorySemantics::INVARIANT,
            ..MemoryLocation::plain(Pointer::Global(address, 0), 0)
        };
        self.transfer_value(at, AccessKind::Argument, (value, &declared.ty)).map(|()| value)
    }

    /// The argument that begins in the registers `dwords`, and goes on on the stack.
    fn passed_argument(&mut self, declared: &Parameter<'s>, mut dwords: Vec<Column>) -> Decoded<Columns> {
        if let Some(pointee) = declared.attributes.get("byval") {
            let (size, align) = self.by_value(pointee, &declared.attributes)?;
            return self.stack_argument(size.max(4), align).map(Columns::one);
        }
        parts(&declared.ty)?;
        while (dwords.len() as u64) < register_count(&declared.ty) {
            let dword = match self.linker.linked.interface.is_entry() {
                true => self.filled(vec![32], Element::undefined)?,
                false => {
                    let (address, dword) = (self.stack_argument(4, 4)?, self.allocate([32])?);
                    let at = MemoryLocation::plain(Pointer::Private(address), 0);
                    self.transfer_value(at, AccessKind::Argument, (dword, &Type::dword())).map(|()| dword)?
                }
            };
            dwords.push(dword.first);
        }
        self.unpack(&dwords, &declared.ty)
    }

    /// A column with the address of the next argument on the stack.
    fn stack_argument(&mut self, size: u64, align: u64) -> Decoded<Column> {
        let offset = self.linker.linked.incoming_bytes.next_multiple_of(align);
        if offset.saturating_add(size) > STACK_POINTER_AT_ENTRY {
            return Err(cannot("a function with more than 64 KiB of arguments on the stack"));
        }
        self.linker.linked.incoming_bytes = offset + size;
        self.number(STACK_POINTER_AT_ENTRY + offset, 32)
    }
}
