//! How arguments and results lie in the registers of a calling convention.

use super::builder::{Builder, Destination};
use super::layout::{Decoded, cannot, column_count, value_type};
use crate::interp::calling::{ArgumentRegisters, Declared, register_count, wanted_specials};
use crate::interp::ir::ops::{Field, Op, Repack};
use crate::interp::ir::registers::{Column, Columns};
use crate::ir::{Convention, PreloadedValue};
use crate::llvm_ir::address_space::{BUFFER_FAT_POINTER, BUFFER_STRIDED_POINTER};
use crate::llvm_ir::{Attributes, Header, Type, TypeKind};
use crate::semantics::generic::{self, IntegerOp, Sign, ValueType};
use crate::target::{File, PhysReg, Target, calls};

/// A function as its header describes it, or as a call and the callee's header do.
pub(super) struct Described<'d> {
    pub convention: &'d str,
    pub attributes: [Option<&'d Attributes<'d>>; 2],
}

impl<'d> Described<'d> {
    pub fn by(header: &'d Header<'d>) -> Self {
        Self { convention: header.convention, attributes: [Some(&header.attributes), None] }
    }

    /// The registers for its arguments, but for those `skipped` and for those of its preloaded inputs.
    pub fn argument_registers(&self, target: Target, skipped: &[PhysReg]) -> ArgumentRegisters {
        let specials = wanted_specials(self).filter(|_| self.convention() == Convention::Callable);
        let mut reserved = Vec::from_iter(specials.filter_map(|(value, _)| fixed_register(value)));
        reserved.extend(skipped);
        let has_caller = matches!(self.convention(), Convention::Callable | Convention::GraphicsCallable);
        reserved.extend((has_caller && target.has_buffer_scratch()).then_some(calls::SCRATCH_DESCRIPTOR));
        ArgumentRegisters::new(self, target.isa, |reg| reserved.iter().any(|reserved| reserved.overlaps(reg)))
    }

    /// One register for each dword of a result.
    pub fn result_registers(&self, ty: &Type) -> Decoded<Vec<PhysReg>> {
        let convention = self.convention();
        let allowed = self.attribute("amdgpu-num-vgpr").and_then(|count| count.parse().ok()).unwrap_or(u32::MAX);
        let (mut sgprs, mut vgprs) = (0..44, 0..allowed.min(if convention == Convention::Callable { 32 } else { 136 }));
        let register = |part: Part| match part.kind {
            TypeKind::BFloat if convention == Convention::Shader => None,
            // A shader hands its integers to its epilogue in SGPRs, and a double is two of those.
            TypeKind::Integer(_) | TypeKind::Pointer(_) | TypeKind::Double if convention == Convention::Shader => {
                sgprs.next().map(|number| File::SGPR.get(number))
            }
            _ => vgprs.next().map(|number| File::VGPR.get(number)),
        };
        let registers = parts(ty)?.into_iter().filter(|part| part.shift == 0).map(register);
        registers
            .collect::<Option<_>>()
            .ok_or_else(|| cannot("a return of this type, which is not passed in registers"))
    }
}

impl Declared for Described<'_> {
    fn convention(&self) -> Convention {
        Convention::named(self.convention).unwrap_or(Convention::Callable)
    }

    fn has_convention(&self, name: &str) -> bool {
        self.convention == name
    }

    fn attribute(&self, key: &str) -> Option<&str> {
        self.attributes.into_iter().flatten().find_map(|attributes| attributes.get(key))
    }
}

/// The SGPRs in which a caller passes a preloaded input on.
fn fixed_register(value: PreloadedValue) -> Option<PhysReg> {
    Some(match value {
        PreloadedValue::DispatchPtr => File::SGPR.tuple(4, 2),
        PreloadedValue::QueuePtr => File::SGPR.tuple(6, 2),
        PreloadedValue::ImplicitArgPtr => File::SGPR.tuple(8, 2),
        PreloadedValue::DispatchId => File::SGPR.tuple(10, 2),
        PreloadedValue::WorkgroupIdX => File::SGPR.get(12),
        PreloadedValue::WorkgroupIdY => File::SGPR.get(13),
        PreloadedValue::WorkgroupIdZ => File::SGPR.get(14),
        PreloadedValue::LdsKernelId => File::SGPR.get(15),
        _ => return None,
    })
}

/// Up to a dword of a value. It lies at `offset` in one of the value's columns, and at `shift` in one of its registers.
pub(super) struct Part {
    kind: TypeKind,
    column: usize,
    pub offset: u32,
    pub register: usize,
    pub shift: u32,
    bits: u32,
}

pub(super) fn parts(ty: &Type) -> Decoded<Vec<Part>> {
    let (mut parts, mut first, columns) = (Vec::new(), 0, column_count(ty)?);
    for scalar in ty.scalars() {
        // LLVM passes these as a descriptor and an offset, in another order than their bits have.
        if matches!(scalar.kind, TypeKind::Pointer(BUFFER_FAT_POINTER | BUFFER_STRIDED_POINTER)) {
            return Err(cannot("code that is passed a buffer fat pointer from outside, or passes one out"));
        }
        parts.extend((0..scalar.bits.div_ceil(32)).map(|dword| Part {
            kind: scalar.kind.clone(),
            column: first + dword as usize / 2,
            offset: 32 * (dword % 2),
            register: (scalar.register + dword) as usize,
            shift: scalar.shift,
            bits: (scalar.bits - 32 * dword).min(32),
        }));
        first += scalar.bits.div_ceil(64) as usize;
    }
    let registers = parts.last().map_or(0, |part| part.register as u64 + 1);
    let is_whole = first == columns && registers == register_count(ty);
    is_whole.then_some(parts).ok_or_else(|| cannot("code that passes a value of so many parts"))
}

/// For each register that would pass `value`, the parts of it that lie there.
pub(super) fn fields_by_register(value: Columns, ty: &Type) -> Decoded<Vec<Vec<Field>>> {
    let field =
        |part: &Part| Field { from: value.first + part.column, offset: part.offset, bits: part.bits, at: part.shift };
    let parts = parts(ty)?;
    Ok(parts.chunk_by(|one, next| one.register == next.register).map(|it| it.iter().map(field).collect()).collect())
}

/// Refuses an argument that `callee` takes on the stack although it has registers to spare.
pub(super) fn require_registers(callee: &Described, ty: &Type) -> Decoded<()> {
    match callee.convention() == Convention::GraphicsCallable && ty.kind == TypeKind::Integer(1) {
        true => Err(cannot("an `i1` argument of the `amdgpu_gfx` convention")),
        false => Ok(()),
    }
}

impl Builder<'_, '_, '_> {
    /// A column for each register that passes `value`, which `signext` or `zeroext` among `attributes` may extend.
    pub fn pack(&mut self, (value, ty): Destination, attributes: &Attributes) -> Decoded<Vec<Column>> {
        let is_extended = attributes.has("signext") || attributes.has("zeroext");
        if is_extended && matches!(ty.kind, TypeKind::Integer(..32)) {
            let sign = if attributes.has("signext") { Sign::Signed } else { Sign::Unsigned };
            let resize = generic::Op::Integer(IntegerOp::Resize(sign));
            return Ok(vec![self.computed(resize, &[(value, value_type(ty)?)], ValueType::integer(32))?.0.first]);
        }
        let mut dwords = Vec::new();
        for fields in fields_by_register(value, ty)? {
            let result = self.temporary(32)?;
            self.emit(Op::Repack(Repack { result, fields: fields.into_iter().collect() }));
            dwords.push(result);
        }
        Ok(dwords)
    }

    /// The value that these registers pass.
    pub fn unpack(&mut self, dwords: &[Column], ty: &Type) -> Decoded<Columns> {
        let value = self.allocate_for(ty)?;
        let field =
            |part: &Part| Field { from: dwords[part.register], offset: part.shift, bits: part.bits, at: part.offset };
        for parts in parts(ty)?.chunk_by(|one, next| one.column == next.column) {
            self.emit(Op::Repack(Repack {
                result: value.first + parts[0].column,
                fields: parts.iter().map(field).collect(),
            }));
        }
        Ok(value)
    }
}
