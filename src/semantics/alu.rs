//! One ALU instruction: its operation, its modifiers and its operands.
//!
//! [`Alu::decode`] reads an instruction once. The caller then gives [`Alu::eval`] the operands that its [`Ports`] name,
//! for any number of threads, and stores the results.
//!
//! ```text
//! V_PK_ADD_U16 8, 0x????_0001, 8, 0x0005_0002, ...   gives   0x????_0003
//! ```

use super::argument::{Argument, Inputs};
use super::batch::{Batch, MAX_THREADS, update};
use super::bit_vector::{BitVector, IntType};
use super::defined::Defined;
use super::float::{FloatFunction, FloatOp, OutputModifiers, Value};
use super::format::{Format, Rounding};
use super::integer::{Carries, IntOp};
use super::meaning::{Input, Layout, Meaning, Operation};
use super::mode::{self, Mode};
use super::ports::{self, FlagPort, Ports};
use super::sdwa::{self, Selection};
use super::table::meaning_of;
use crate::ir::{InstFlags, InstRef};
use crate::target::{Family, Flags, InstDesc, Opcode, Role, modifier, op};

/// The settings that affect a result, besides the instruction and its operands.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub mode: Mode,
    pub carries: Carries,
}

/// Reusable buffers for the arguments and flags of up to `N` threads, so that no evaluation has to allocate or clear
/// its own.
pub(crate) struct Workspace<V, const N: usize = MAX_THREADS> {
    arguments: [[V; N]; 3],
    zeros: [V; N],
    flags_in: [V; N],
    flags_out: [V; N],
    /// The results for the high halves of a packed operation.
    high: [V; N],
}

impl<V: BitVector, const N: usize> Workspace<V, N> {
    pub fn new() -> Self {
        let zeros = [V::constant(0); N];
        Self { arguments: [zeros; 3], zeros, flags_in: zeros, flags_out: zeros, high: zeros }
    }

    /// The carries, conditions or SCC from the last evaluation, if that instruction has any.
    pub fn flags(&self) -> &[V] {
        &self.flags_out
    }

    /// Whether the first two arguments of the last evaluation were equal in any of its `threads`.
    pub fn has_tie(&self, threads: usize) -> bool
    where
        V: PartialEq,
    {
        self.arguments[0].iter().zip(&self.arguments[1]).take(threads).any(|(a, b)| a == b)
    }
}

/// A decoded ALU instruction, or one half of a dual-issue pair.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alu {
    pub ports: Ports,
    /// `None` if the result fills its register.
    pub placement: Option<Placement>,
    /// The part of a dword that the result goes to, if hardware fills the rest with zeros or with its sign.
    padding: Option<Selection>,
    pub(super) meaning: Meaning,
    /// The arguments for the low or only element, and then for the high one.
    arguments: [[Argument; 3]; 2],
    output: OutputModifiers,
    /// The index of the source that is SOPK's 16-bit immediate, if there is one.
    short_constant: Option<u8>,
    pub(super) flags: InstFlags,
}

/// Where a result goes in a register that is wider than it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    pub offset: u32,
    pub bits: u32,
    /// Whether the other bits keep their old value. LLVM relies on that only where it ties the old value to the result,
    /// so elsewhere we make them undefined.
    pub keeps_rest: bool,
}

impl Alu {
    /// `None` unless this is an ALU instruction whose meaning is known. The caller must apply DPP itself.
    pub fn decode(inst: InstRef) -> Option<Self> {
        Self::decode_as(inst, inst.desc(), Ports::of(inst.desc()))
    }

    /// The halves of a `V_DUAL` pair. Both read their inputs before either writes.
    pub fn decode_dual(inst: InstRef) -> Option<[Self; 2]> {
        let halves = inst.desc().related.dual_halves?;
        let half = |index: u8| {
            let half = inst.isa().desc(halves[usize::from(index)]);
            Self::decode_as(inst, half, Ports::of_half(inst.desc(), index, half))
        };
        Some([half(0)?, half(1)?])
    }

    fn decode_as(inst: InstRef, desc: &InstDesc, ports: Ports) -> Option<Self> {
        // We accept opcodes that the chip lacks, because selection emits V_ADD_CO_U32_e32 on every chip.
        let meaning = meaning_of(desc.opcode)?.adjusted_for(inst);
        if matches!(desc.opcode, op::V_MOV_B32_indirect_read | op::V_MOV_B32_indirect_write) {
            return None;
        }
        let mut ports = ports.fitted_to(&meaning)?;
        let output = output_modifiers(inst)?;
        let is_short = |port: &Option<u8>| port.is_some() && *port == ports::position(desc, Role::Simm16);
        let short_constant = ports.sources.iter().position(is_short).map(|index| index as u8);
        let result = ports.value.and_then(|index| inst.operands().get(usize::from(index))?.reg());
        let is_partial = result.is_some_and(|result| 16 * inst.func.lanes(result) != meaning.bits_written());
        let (placement, padding) = match Selection::of_result(inst) {
            Some(Selection { offset, bits, .. }) if sdwa::preserves_rest(inst) => {
                let tied = (desc.operands().len()..inst.operands().len()).find(|&at| inst.tied_def(at) == Some(0));
                ports.old = tied.map(|index| index as u8).or(ports.value);
                (Some(Placement { offset: offset.into(), bits: bits.into(), keeps_rest: true }), None)
            }
            Some(part) => (None, Some(part)),
            None if is_partial && zeroes_high_half(inst, &meaning) => {
                (None, Some(Selection { offset: 0, bits: 16, is_signed: false }))
            }
            None => ((is_partial || meaning.keeps_other_half).then(|| Placement::decode(inst, &meaning)), None),
        };
        let arguments = Argument::decode(inst, &meaning, &ports);
        Some(Self { ports, meaning, arguments, output, short_constant, placement, padding, flags: inst.flags() })
    }

    /// An instruction of `family` without source modifiers. It has no operands, so its ports only say what it has.
    pub(super) fn plain(family: Family, meaning: Meaning, clamp: bool, reads_flag: bool, writes_flag: bool) -> Self {
        let flag = |is_there: bool| is_there.then_some(FlagPort::Vcc);
        Self {
            ports: Ports { value: Some(0), flag_in: flag(reads_flag), flag_out: flag(writes_flag), ..Ports::default() },
            placement: None,
            padding: None,
            meaning,
            arguments: Argument::plain(&meaning),
            output: OutputModifiers { clamp, scale: 0, rounding: fixed_rounding(family) },
            short_constant: None,
            flags: InstFlags::empty(),
        }
    }

    pub fn with_flags(self, flags: InstFlags) -> Self {
        Self { flags: self.flags | flags, ..self }
    }

    /// The format in which source `index` is read, if it is a float.
    pub fn source_format(&self, index: usize) -> Option<Format> {
        let reads = |&argument: &usize| self.meaning.input(0, argument) == Input::Source(index as u8);
        (0..self.meaning.arity.into()).find(reads).and_then(|argument| self.meaning.types.arguments[argument].format())
    }

    pub fn flags(&self) -> InstFlags {
        self.flags
    }

    pub fn is_float(&self) -> bool {
        matches!(self.meaning.operation, Operation::Float(_))
    }

    /// Whether each bit of the result depends only on that bit of each source, and on the incoming flag.
    pub fn is_bitwise(&self) -> bool {
        use IntOp::{And, AndNot, Move, Nand, Nor, Not, Or, OrNot, Select, Xnor, Xor};
        let Meaning { operation, types, layout, arity, .. } = self.meaning;
        matches!(
            operation,
            Operation::Integer(Move | Select | Not | And | Or | Xor | Xnor | Nand | Nor | AndNot | OrNot)
        ) && (layout, self.placement.is_none(), self.padding.is_none()) == (Layout::Single, true, true)
            && self.arguments[0].iter().take(arity.into()).all(|argument| argument.is_plain(types.result.bits()))
    }

    pub fn is_fused(&self) -> bool {
        matches!(self.meaning.operation, Operation::Float(FloatOp::Fma | FloatOp::FmaInF32))
    }

    pub fn result_bits(&self) -> u32 {
        self.meaning.bits_written()
    }

    pub fn result_format(&self) -> Option<Format> {
        self.meaning.types.result.format().filter(|_| self.ports.value.is_some())
    }

    /// The value of an `immediate` as source `index`.
    ///
    /// MIR writes inline constants and literals as the bits that the operand reads, even for packed and 64-bit types.
    /// Only SOPK's 16-bit immediate still needs extending.
    pub fn constant(&self, index: usize, immediate: i64) -> u64 {
        let bits = if self.short_constant == Some(index as u8) { 16 } else { 64 };
        Defined(immediate as u64).extended(IntType { bits, ..self.meaning.types.arguments[0].as_int() }).0
    }

    /// Puts one result for each thread in `values`, and leaves the flags in `workspace`. Bits above the result's width
    /// are garbage. Returns `None` if `inputs` cannot supply an operand as a `V`.
    #[inline]
    pub fn eval<V: Value, const N: usize>(
        &self,
        inputs: &(impl Inputs<V> + ?Sized),
        rules: Rules,
        workspace: &mut Workspace<V, N>,
        values: &mut [V],
    ) -> Option<()> {
        self.eval_with(inputs, workspace, values, |batch, output| self.meaning.compute(batch, output, rules))
    }

    /// Whether it is one operation that fills its register, and has no flags. Most VALU instructions are.
    #[inline]
    pub fn is_simple(&self) -> bool {
        let Ports { flag_in, flag_out, writes_exec, .. } = self.ports;
        let has_flags = flag_in.is_some() || flag_out.is_some() || writes_exec;
        !has_flags && self.meaning.layout == Layout::Single && self.padding.is_none() && self.placement.is_none()
    }

    /// [`Self::eval`] for an instruction that [is simple](Self::is_simple), without the steps that it does not need.
    #[inline(always)]
    pub fn eval_simple(
        &self,
        inputs: &(impl Inputs<Defined> + ?Sized),
        rules: Rules,
        Workspace { arguments, zeros, .. }: &mut Workspace<Defined>,
        values: &mut [Defined],
    ) -> Option<()> {
        let arity = self.meaning.arity.into();
        for (argument, column) in self.arguments[0].iter().zip(&mut *arguments).take(arity) {
            argument.read(inputs, &mut column[..values.len()])?;
        }
        let arguments = arguments.each_mut().map(|column| &mut column[..]);
        let mut batch = Batch { arguments, arity, zeros, flags_in: zeros, values, flags_out: &mut [] };
        self.meaning.compute(&mut batch, self.output, rules);
        Some(())
    }

    /// Calls `compute` with the arguments of each element.
    #[inline]
    pub(super) fn eval_with<V: BitVector, const N: usize>(
        &self,
        inputs: &(impl Inputs<V> + ?Sized),
        Workspace { arguments, zeros, flags_in, flags_out, high }: &mut Workspace<V, N>,
        values: &mut [V],
        mut compute: impl FnMut(&mut Batch<V>, OutputModifiers),
    ) -> Option<()> {
        let (layout, bits, threads) = (self.meaning.layout, self.meaning.types.result.bits(), values.len());
        let flags_in = match self.ports.flag_in {
            Some(_) => inputs.read_flags(&mut flags_in[..threads]).map(|()| &*flags_in)?,
            None => &*zeros,
        };
        let has_flags = self.ports.flag_out.is_some() || self.ports.writes_exec;
        let (arity, flags_out) = (self.meaning.arity.into(), &mut flags_out[..if has_flags { threads } else { 0 }]);
        let mut element = |element: usize, running_sum: Option<&[V]>, output, values: &mut [V]| {
            for (argument, column) in self.arguments[element].iter().zip(&mut *arguments).take(arity) {
                argument.read(inputs, &mut column[..threads])?;
            }
            for (addend, sum) in arguments[2].iter_mut().zip(running_sum.unwrap_or_default()) {
                // A sum of integers stays exact, so that it can be clamped at the end.
                *addend = if self.is_float() { sum.low(bits) } else { *sum };
            }
            let arguments = arguments.each_mut().map(|column| &mut column[..]);
            compute(&mut Batch { arguments, arity, zeros, flags_in, values, flags_out }, output);
            Some(())
        };
        match layout {
            Layout::Single => element(0, None, self.output, values),
            Layout::Packed | Layout::Paired => {
                element(0, None, self.output, values)?;
                element(1, None, self.output, &mut high[..threads])?;
                values.iter_mut().zip(high).for_each(|(low, high)| *low = low.low(bits).with_field(bits, bits, *high));
                Some(())
            }
            Layout::Accumulated => {
                // A running sum is clamped only at its end.
                element(0, None, OutputModifiers { clamp: false, ..self.output }, &mut high[..threads])?;
                element(1, Some(&high[..threads]), self.output, values)
            }
        }?;
        if let Some(part) = self.padding {
            update(values, |value| part.widen(value));
        }
        Some(())
    }
}

impl Meaning {
    pub(super) fn compute<V: Value>(&self, batch: &mut Batch<V>, output: OutputModifiers, rules: Rules) {
        match self.operation {
            Operation::Integer(operation) => operation.eval(&self.types, batch, rules.carries, output.clamp),
            Operation::Float(operation) => {
                FloatFunction { operation, types: self.types, output, mode: rules.mode }.eval(batch)
            }
        }
    }
}

/// Evaluates `opcode` on one thread's values, without source modifiers. This is for instructions that are defined in
/// terms of others, such as a reduction over a wave. A comparison returns its flag. `None` if the opcode's meaning is
/// not known.
pub(crate) fn evaluate<V: Value>(opcode: Opcode, sources: [V; 3], clamp: bool, rules: Rules) -> Option<V> {
    let meaning = meaning_of(opcode)?;
    let mut columns = [0, 1, 2].map(|index| [sources[index].extended(meaning.types.arguments[index].as_int())]);
    let [zeros, mut value, mut flag] = [[V::constant(0)]; 3];
    let mut batch = Batch {
        arguments: columns.each_mut().map(|column| &mut column[..]),
        arity: meaning.arity.into(),
        zeros: &zeros,
        flags_in: &zeros,
        values: &mut value,
        flags_out: &mut flag,
    };
    meaning.compute(&mut batch, OutputModifiers { clamp, ..OutputModifiers::default() }, rules);
    Some(if opcode.comparison().is_some() { flag[0] } else { value[0] })
}

fn fixed_rounding(family: Family) -> Option<Rounding> {
    match family {
        Family::V_CVT_PKRTZ_F16_F32 | Family::S_CVT_PK_RTZ_F16_F32 => Some(Rounding::TowardZero),
        Family::V_CVT_PK_F16_F32 | Family::V_CVT_PK_BF16_F32 => Some(Rounding::NearestTiesToEven),
        _ => None,
    }
}

fn zeroes_high_half(inst: InstRef, meaning: &Meaning) -> bool {
    let is_plain = meaning.bits_written() == 16 && !inst.is(Flags::OP_SEL | Flags::VOP3P);
    // LLVM takes these to preserve the half.
    let is_exempt = matches!(inst.opcode().family(), Family::V_MAC_F16 | Family::V_MADAK_F16 | Family::V_MADMK_F16);
    is_plain && !is_exempt && inst.isa().behaviour().zeroes_high_half
}

fn output_modifiers(inst: InstRef) -> Option<OutputModifiers> {
    let clamp = inst.field(Role::Clamp) != 0;
    let rounding = match inst.opcode().family() {
        Family::FPTRUNC_ROUND_F16_F32_PSEUDO | Family::FPTRUNC_ROUND_F32_F64_PSEUDO => {
            Some(mode::rounding(inst.explicit_operands().last()?.imm()? as u32))
        }
        family => fixed_rounding(family),
    };
    let scale = [0, 1, 2, -1][inst.field(Role::Omod) as usize & 3];
    Some(OutputModifiers { clamp, scale, rounding })
}

impl Placement {
    fn decode(inst: InstRef, meaning: &Meaning) -> Self {
        let is_half_of_dword =
            meaning.bits_written() == 16 && inst.result().is_some_and(|result| inst.func.lanes(result) > 1);
        let is_selected = inst.is(Flags::OP_SEL) && inst.field(Role::Src0Mods) & modifier::DST_OP_SEL != 0;
        let is_high = is_half_of_dword && (is_selected || inst.opcode().family() == Family::V_FMA_MIXHI_F16);
        Self {
            offset: if is_high { 16 } else { 0 },
            bits: meaning.bits_written(),
            keeps_rest: meaning.keeps_other_half,
        }
    }
}
