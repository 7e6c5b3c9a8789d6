//! Finds memory of known size: `dereferenceable` arguments, global variables, stack objects and a kernel's LDS.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::address::{MemoryLocation, Part, Space};
use crate::analysis::terms::{Node, Term, Terms, Wide};
use crate::analysis::{Bounds, DefUse};
use crate::ir::{Convention, Function, InstRef, Operand, PreloadedValue, SymbolKind, VReg};
use crate::llvm_ir::{IrModule, Linkage, Parameter, Prototype, TypeKind};
use crate::target::{File, Flags, PhysReg, Role, op};

/// Arguments past these registers are passed on the stack.
const ARGUMENT_VGPRS: u32 = 31;

struct Object {
    name: String,
    bytes: Range<i64>,
}

impl Object {
    fn new(name: String, size: u64) -> Self {
        Self { name, bytes: 0..size.try_into().unwrap_or(i64::MAX) }
    }

    fn argument(parameter: &Parameter) -> Self {
        let name = parameter.name.map_or("an argument".into(), |name| format!("the argument `%{name}`"));
        Self::new(name, parameter.dereferenceable)
    }
}

pub(super) struct Objects<'a> {
    func: &'a Function,
    def_use: &'a DefUse,
    terms: &'a Terms,
    bounds: &'a Bounds,
    module: IrModule<'a>,
    prototype: Option<Prototype<'a>>,
    stack_sizes: FxHashMap<u32, u64>,
}

impl<'a> Objects<'a> {
    pub fn new(func: &'a Function, def_use: &'a DefUse, terms: &'a Terms, bounds: &'a Bounds) -> Self {
        let module = IrModule::of(func);
        let locals = func.frame().locals();
        let stack_sizes = locals.filter_map(|object| Some((object.id, object.size?))).collect();
        Self { func, def_use, terms, bounds, prototype: module.prototype(func).ok().flatten(), module, stack_sizes }
    }

    /// If `place` lies within one such object for every thread, a description of that object for the remark.
    pub fn around(&self, place: &MemoryLocation) -> Option<String> {
        let (mut object, mut end) = (None, place.bytes.end);
        for &part in &place.base.parts {
            match (self.pointed_at(part, place.base.space), part) {
                (Some(found), _) if object.is_none() => object = Some(found),
                (None, Part::Narrow(index)) => end = end.checked_add(self.bounds[index].greatest.into())?,
                _ => return None,
            }
        }
        let Object { name, bytes } = object.or_else(|| self.lds().filter(|_| place.base.space == Space::Lds))?;
        (bytes.start <= place.bytes.start && end <= bytes.end)
            .then(|| format!("the {} bytes of {name}", bytes.end - bytes.start))
    }

    fn lds(&self) -> Option<Object> {
        let size = self.func.info.lds_size.filter(|_| self.func.convention() == Convention::Kernel)?;
        Some(Object::new("the kernel's LDS".into(), size.into()))
    }

    fn pointed_at(&self, part: Part, space: Space) -> Option<Object> {
        match (part, space) {
            (Part::Narrow(pointer), Space::Scratch) => match self.terms[pointer] {
                Node::StackObject(id) => Some(Object::new(format!("`%stack.{id}`"), *self.stack_sizes.get(&id)?)),
                _ => None,
            },
            (Part::Wide(pointer), Space::Global | Space::Flat) => {
                self.passed(pointer).or_else(|| self.computed(pointer))
            }
            _ => None,
        }
    }

    /// The object behind a pointer that is loaded from the kernel's arguments, or that is the address of a global
    /// variable.
    fn computed(&self, pointer: Wide) -> Option<Object> {
        let (def, offset) = self.definition(pointer)?;
        if def.opcode() == op::SI_PC_ADD_REL_OFFSET {
            return self.variable(def, "amdgpu-rel32-lo");
        }
        let is_plain = def.is(Flags::SMEM) && !def.desc().has(Role::Soffset);
        let table = self.terms.operand(def.id, Role::Sbase).filter(|_| is_plain)?;
        let (source, 0) = self.definition(table)? else { return None };
        let offset = def.field(Role::Offset).checked_add(offset)?;
        if source.opcode() == op::SI_PC_ADD_REL_OFFSET {
            return self.variable(source, "amdgpu-gotprel32-lo").filter(|_| offset == 0);
        }
        let segment = self.func.info.argument(PreloadedValue::KernargSegmentPtr)?.reg;
        (self.func.convention() == Convention::Kernel && self.incoming(source)? == segment).then_some(())?;
        let layout = self.prototype.as_ref()?.kernel_arguments();
        let argument = layout
            .arguments
            .iter()
            .find(|argument| i64::try_from(argument.offset) == Ok(offset) && argument.ty.size == 8)?;
        argument.parameter.by_reference.is_none().then(|| Object::argument(argument.parameter))
    }

    /// The object behind a pointer argument of a callable function. It handles only parameters up to the first one that
    /// is not a scalar in VGPRs.
    fn passed(&self, pointer: Wide) -> Option<Object> {
        let registers = pointer.map(|dword| self.incoming(self.opaque(dword)?.0));
        let mut next = 0;
        for parameter in &self.prototype.as_ref().filter(|_| self.func.convention() == Convention::Callable)?.parameters
        {
            let is_scalar = parameter.ty.size <= 8
                && !matches!(parameter.ty.kind, TypeKind::Vector(..) | TypeKind::Array(..) | TypeKind::Struct(_));
            if !is_scalar
                || next + 2 > ARGUMENT_VGPRS
                || ["inreg", "byval"].iter().any(|it| parameter.has(it))
                || parameter.by_reference.is_some()
            {
                return None;
            }
            if parameter.ty.size == 8 && registers == [next, next + 1].map(|number| Some(File::VGPR.get(number))) {
                return Some(Object::argument(parameter));
            }
            next += parameter.ty.size.div_ceil(4) as u32;
        }
        None
    }

    fn variable(&self, address: InstRef, relocation: &str) -> Option<Object> {
        let Operand::Symbol(id) = *address.operands().get(1)? else { return None };
        let SymbolKind::Global { name, offset, target_flags } = self.func.symbol(id).kind else { return None };
        let name = self.func.text(name);
        let global = self.module.global(name).ok()?.filter(|global| global.linkage != Linkage::Weak)?;
        let size = i64::try_from(global.variable.as_ref()?.size).ok()?;
        let bytes = offset.checked_neg()?..size.checked_sub(offset)?;
        self.func.text(target_flags).contains(relocation).then(|| Object { name: format!("`@{name}`"), bytes })
    }

    /// The instruction that defines both dwords side by side, and how many bytes into its result they are.
    fn definition(&self, pointer: Wide) -> Option<(InstRef<'a>, i64)> {
        let [(def, vreg, lane), (_, high_vreg, high_lane)] = [self.opaque(pointer[0])?, self.opaque(pointer[1])?];
        (vreg == high_vreg && lane + 2 == high_lane).then_some((def, 2 * i64::from(lane)))
    }

    fn opaque(&self, term: Term) -> Option<(InstRef<'a>, VReg, u32)> {
        let holder = self.terms.holder(term).filter(|_| self.terms[term] == Node::Opaque)?;
        Some((self.func.inst(self.terms.maker(term)), holder.vreg, holder.lane))
    }

    /// The physical register that `copy` reads, if it still holds its value from the function's entry.
    fn incoming(&self, copy: InstRef) -> Option<PhysReg> {
        let source = copy.reads().next()?.physical_reg().filter(|_| copy.opcode() == op::COPY)?;
        let (block, position) = self.def_use.place(copy.id);
        let mut earlier = self.func.block_insts(block).take(position as usize);
        let is_intact = Some(&block) == self.func.layout.first()
            && !earlier.any(|inst| inst.writes_phys(source) || inst.is(Flags::CALL));
        is_intact.then_some(source)
    }
}
