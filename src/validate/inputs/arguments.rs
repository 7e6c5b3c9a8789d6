//! Describes a function's arguments: where each is passed, its type, and which values its attributes allow.

use smallvec::SmallVec;

use super::values::Number;
use crate::interp::{Interface, Location, Parameter, RegisterValue, State};
use crate::llvm_ir::{Scalar, TypeKind, address_space};
use crate::semantics::{BitVector, Format, Word, low_bits};
use crate::target::PhysReg;

/// Where a dword of the arguments is passed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    Kernarg,
    Register(PhysReg),
}

/// What kind of value to generate for a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Number(Number),
    /// A pointer into this address space.
    Pointer(u32),
    /// One of the four dwords of a buffer descriptor.
    Descriptor(u32),
}

/// One scalar among the arguments. A struct or vector parameter has a field for each element.
#[derive(Clone)]
pub(super) struct Field {
    /// The indices of its dwords in [`Arguments::dwords`], low first. A dword that the function does not take is
    /// `None`.
    pub dwords: SmallVec<[Option<usize>; 2]>,
    /// The bit of the first dword at which it starts.
    pub shift: u32,
    pub bits: u32,
    pub purpose: Purpose,
    /// Whether the IR declares its type. Otherwise we infer one from its uses.
    pub is_declared: bool,
    pub limits: Limits,
}

/// What the attributes of a parameter promise. See [`Parameter`].
#[derive(Clone, Copy, Default)]
pub(super) struct Limits {
    pub extension: Option<bool>,
    pub align: u64,
    pub is_noalias: bool,
    pub is_nonnull: bool,
    pub range: Option<[i128; 2]>,
    pub excluded_classes: u32,
}

pub(super) struct Arguments {
    /// The dwords of the kernel-argument segment in order, and then the argument registers.
    pub dwords: Vec<Home>,
    pub fields: Vec<Field>,
    /// For each dword, whether it may be divergent.
    is_per_thread: Vec<bool>,
}

impl Field {
    pub fn allows(&self, value: u64) -> bool {
        let Limits { align, is_nonnull, range, excluded_classes, .. } = self.limits;
        match self.purpose {
            Purpose::Number(Number::Float(format)) => excluded_classes >> format.class(value) & 1 == 0,
            Purpose::Pointer(_) => value.is_multiple_of(align.max(1)) && !(is_nonnull && value == 0),
            _ => range.is_none_or(|[low, high]| self.distance(low, value.into()) < self.distance(low, high)),
        }
    }

    /// Returns `value` if the attributes allow it, and otherwise an allowed replacement, if there is one.
    pub fn nearest_allowed(&self, value: u64) -> u64 {
        match (self.limits.range, self.purpose) {
            _ if self.allows(value) => value,
            (Some([low, high]), _) => {
                let length = self.distance(low, high).max(1);
                (low as u64).wrapping_add(value % length) & low_bits(self.bits)
            }
            (_, Purpose::Number(Number::Float(format))) => {
                // One value of each class: normal, zero, quiet NaN, infinite, subnormal and signalling NaN.
                let classes = [format.nearest(1.0), 0, format.nan(), format.infinity(), 1, format.infinity() + 1];
                let mut others = [value].into_iter().chain(classes).flat_map(|other| [other, other ^ format.sign()]);
                others.find(|&other| self.allows(other)).unwrap_or(value)
            }
            _ => value,
        }
    }

    /// `to - from`, wrapped to the width of the field.
    fn distance(&self, from: i128, to: i128) -> u64 {
        to.wrapping_sub(from) as u64 & low_bits(self.bits)
    }

    /// Writes `value` to this field in the `dwords` of one thread, extending it if the parameter is `signext` or
    /// `zeroext`.
    pub fn write(&self, dwords: &mut [u32], value: u64) {
        let (value, bits) = match self.limits.extension {
            Some(true) => (Word::defined(value).sign_extended(self.bits).bits, self.bits.max(32)),
            Some(false) => (value, self.bits.max(32)),
            None => (value, self.bits),
        };
        let (value, mask) = (value << self.shift, low_bits(bits) << self.shift);
        for (at, shift) in self.dwords.iter().zip([0, 32]).filter_map(|(at, shift)| Some(((*at)?, shift))) {
            let mask = (mask >> shift) as u32;
            dwords[at] = dwords[at] & !mask | (value >> shift) as u32 & mask;
        }
    }

    /// Whether this field's value in the `dwords` of one thread satisfies its attributes.
    fn is_valid_in(&self, dwords: impl Fn(usize) -> u32) -> bool {
        let parts = self.dwords.iter().zip([0, 32]);
        let Some(whole) = parts.map(|(at, shift)| Some(u64::from(dwords((*at)?)) << shift)).sum::<Option<u64>>() else {
            return true;
        };
        let word = Word::defined(whole >> self.shift);
        let extended = |is_signed| if is_signed { word.sign_extended(self.bits) } else { word.low(self.bits) };
        self.allows(word.low(self.bits).bits)
            && self.limits.extension.is_none_or(|is_signed| extended(is_signed).low(32) == word.low(32))
    }
}

impl Arguments {
    pub fn new(interface: &Interface) -> Self {
        let kernarg_bytes = interface.kernarg_bytes.filter(|_| interface.takes_kernarg()).unwrap_or(0);
        let mut dwords = vec![Home::Kernarg; kernarg_bytes.div_ceil(4) as usize];
        dwords.extend(interface.inputs.iter().copied().map(Home::Register));
        let parameters = || interface.parameters.iter().flatten();
        let is_uniform = |reg| {
            parameters()
                .any(|it| it.is_uniform && matches!(&it.location, Location::Registers(own) if own.contains(&reg)))
        };
        let is_own = |home: &'_ Home| matches!(*home, Home::Register(reg) if reg.is_vector() && !is_uniform(reg));
        let mut arguments = Self { is_per_thread: dwords.iter().map(is_own).collect(), dwords, fields: Vec::new() };
        for parameter in parameters() {
            // A vector such as `<8 x i1>` packs its elements into parts of bytes, so we leave it untyped.
            let is_plain = !matches!(&parameter.ty.kind, TypeKind::Vector(_, element) if element.kind.bits() != Some(8 * element.size));
            // When a log has no IR, its arguments are declared as an array of dwords, which may hold anything.
            let is_untyped =
                matches!(&parameter.ty.kind, TypeKind::Array(_, element) if element.kind == TypeKind::Integer(32));
            for scalar in parameter.ty.scalars().iter().filter(|_| is_plain && !is_untyped) {
                arguments.declare(parameter, scalar);
            }
        }
        let mut is_declared = vec![false; arguments.dwords.len()];
        arguments.fields.iter().flat_map(|field| field.dwords.iter().flatten()).for_each(|&at| is_declared[at] = true);
        arguments.fields.extend((0..is_declared.len()).filter(|&at| !is_declared[at]).map(|at| Field {
            dwords: [Some(at)].into_iter().collect(),
            shift: 0,
            bits: 32,
            purpose: Purpose::Number(Number::Unknown),
            is_declared: false,
            limits: Limits::default(),
        }));
        arguments
    }

    fn declare(&mut self, parameter: &Parameter, scalar: &Scalar) {
        let Parameter { align, is_noalias, is_nonnull, range, excluded_classes, .. } = *parameter;
        let in_registers = matches!(parameter.location, Location::Registers(_));
        let extension =
            parameter.extension.filter(|_| in_registers && parameter.ty.kind == scalar.kind && scalar.bits < 32);
        let limits = Limits { extension, align, is_noalias, is_nonnull, range, excluded_classes };
        let mut add = |first: u32, bits: u32, purpose| {
            let position = |index: u32| match &parameter.location {
                Location::Kernarg(start) => {
                    let at = ((start + scalar.offset) / 4 + u64::from(index)) as usize;
                    (self.dwords.get(at) == Some(&Home::Kernarg)).then_some(at)
                }
                Location::Registers(registers) => {
                    let home = Home::Register(*registers.get((scalar.register + index) as usize)?);
                    self.dwords.iter().position(|&own| own == home)
                }
            };
            let shift = match parameter.location {
                Location::Kernarg(start) => 8 * ((start + scalar.offset) % 4) as u32,
                Location::Registers(_) => scalar.shift,
            };
            let dwords: SmallVec<_> = (first..first + bits.div_ceil(32)).map(position).collect();
            // A packed struct may put a field across a dword boundary. We leave those dwords untyped.
            if dwords.iter().any(Option::is_some) && (shift == 0 || shift + bits <= 32) {
                self.fields.push(Field { dwords, shift, bits, purpose, is_declared: true, limits });
            }
        };
        let float = |format| Purpose::Number(Number::Float(format));
        match scalar.kind {
            TypeKind::Integer(bits @ 1..=64) => add(0, bits, Purpose::Number(Number::Integer(bits))),
            TypeKind::Half => add(0, 16, float(Format::F16)),
            TypeKind::BFloat => add(0, 16, float(Format::BF16)),
            TypeKind::Float => add(0, 32, float(Format::F32)),
            TypeKind::Double => add(0, 64, float(Format::F64)),
            TypeKind::Pointer(address_space::BUFFER_RESOURCE) => {
                (0..4).for_each(|word| add(word, 32, Purpose::Descriptor(word)));
            }
            TypeKind::Pointer(space) if scalar.bits <= 64 => add(0, scalar.bits, Purpose::Pointer(space)),
            _ => {}
        }
    }

    /// Turns the dwords `low` and `low + 1` into one pointer to global memory, if both are untyped.
    pub fn join_into_pointer(&mut self, low: usize) {
        let is_at = |field: &Field, at| !field.is_declared && field.dwords[..] == [Some(at)];
        let [first, second] = [low, low + 1].map(|at| self.fields.iter().position(|field| is_at(field, at)));
        if let (Some(first), Some(second)) = (first, second) {
            let field = &mut self.fields[first];
            (field.bits, field.purpose) = (64, Purpose::Pointer(address_space::GLOBAL));
            // We cannot know which attributes the compiler relied on, so we assume strong ones.
            field.limits = Limits { is_noalias: true, align: 64, ..Limits::default() };
            field.dwords.push(Some(low + 1));
            self.fields.remove(second);
        }
    }

    pub fn is_per_thread(&self, field: &Field) -> bool {
        field.dwords.iter().flatten().all(|&at| self.is_per_thread[at])
    }

    /// Writes the arguments to `state`, given the dwords of each thread. Uniform arguments are taken from thread 0.
    pub fn store(&self, state: &mut State, threads: &[Vec<u32>]) {
        for (at, &home) in self.dwords.iter().enumerate() {
            match home {
                Home::Kernarg => state.kernarg.extend(threads[0][at].to_le_bytes().map(Some)),
                Home::Register(reg) => {
                    let owners = if self.is_per_thread[at] { threads } else { &threads[..1] };
                    let mask = if reg == PhysReg::SCC { 1 } else { u32::MAX };
                    let values = owners.iter().map(|dwords| u64::from(dwords[at] & mask)).collect();
                    state.registers.push(RegisterValue { reg, values });
                }
            }
        }
    }

    /// Whether the arguments in `state` satisfy all attributes. Steering and shrinking ask this after they edit a
    /// state.
    pub fn admit(&self, state: &State) -> bool {
        let dword = |at: usize, thread: u32| match self.dwords[at] {
            Home::Kernarg => read_dword(state.kernarg.get(4 * at..).unwrap_or_default()),
            Home::Register(reg) => {
                let setting = state.registers.iter().find(|setting| setting.reg == reg);
                setting.and_then(|setting| setting.value(thread as usize)).unwrap_or(0) as u32
            }
        };
        self.fields.iter().filter(|field| field.is_declared).all(|field| {
            let threads = if self.is_per_thread(field) { state.thread_count() } else { 1 };
            (0..threads).all(|thread| field.is_valid_in(|at| dword(at, thread)))
        })
    }

    /// Calls `edit` on each dword of the arguments. Its second argument is false for part of a pointer or a descriptor.
    pub fn edit(&self, state: &mut State, mut edit: impl FnMut(&mut u32, bool)) {
        let mut is_number = vec![true; self.dwords.len()];
        for field in self.fields.iter().filter(|field| !matches!(field.purpose, Purpose::Number(_))) {
            field.dwords.iter().flatten().for_each(|&at| is_number[at] = false);
        }
        for (bytes, &is_number) in state.kernarg.chunks_mut(4).zip(&is_number) {
            edit_dword(bytes, |dword| edit(dword, is_number));
        }
        for setting in state.registers.iter_mut().filter(|setting| setting.reg != PhysReg::SCC) {
            let Some(at) = self.dwords.iter().position(|&home| home == Home::Register(setting.reg)) else { continue };
            for value in &mut setting.values {
                let mut dword = *value as u32;
                edit(&mut dword, is_number[at]);
                *value = dword.into();
            }
        }
    }
}

fn read_dword(bytes: &[Option<u8>]) -> u32 {
    bytes.iter().take(4).rev().fold(0, |dword, byte| dword << 8 | u32::from(byte.unwrap_or(0)))
}

pub(super) fn edit_dword(bytes: &mut [Option<u8>], edit: impl FnOnce(&mut u32)) {
    let old = read_dword(bytes);
    let mut dword = old;
    edit(&mut dword);
    if dword != old {
        bytes.iter_mut().zip(dword.to_le_bytes()).for_each(|(byte, new)| *byte = Some(new));
    }
}
