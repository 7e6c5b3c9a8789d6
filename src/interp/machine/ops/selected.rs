//! Says what call an uninterpreted instruction must have been selected for. `ir::decode::selection` is the other side.
//!
//! Selection merges, splits and reorders the operands of a call. This undoes that, so that each can be compared:
//!
//! ```text
//! TBUFFER_LOAD_FORMAT_X_BOTHEN %address, %descriptor, %scalar, 8, ...
//! llvm.amdgcn.struct.tbuffer.load(%descriptor, %address.sub0, %address.sub1 + 8, %scalar, ...)
//! ```

use super::graphics;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::selection::{Channels, Field, Operation};
use crate::interp::unknown_calls::Candidate;
use crate::ir::{ImageFields, InstRef, Operand};
use crate::semantics::{BitVector, Word};
use crate::target::cache_policy::GLC;
use crate::target::{Addressing, Family, Flags, OperandSpec, OperandType, PhysReg, Role, modifier, op};

pub(super) struct Selected {
    operation: Operation,
    operands: Vec<Given>,
    immediates: Vec<i64>,
    pub channels: Option<Channels>,
}

/// Some lanes of an operand of the call.
#[derive(Clone, Copy)]
enum Given {
    Lane(Source),
    /// An address or an offset of so many lanes: a base, a dword and a constant.
    Sum(u32, [Source; 2], i64),
    /// The highest lane of a float, under these source modifiers.
    Signed(Source, i64),
}

/// The lanes of one operand that hardware reads.
pub(super) struct Input {
    pub index: usize,
    pub lanes: Vec<Source>,
}

impl Selected {
    pub fn decode(operands: &mut Operands, inst: InstRef, inputs: &[Input]) -> Option<Self> {
        let mnemonic = inst.desc().mnemonic().map_or_else(|| inst.opcode_name().to_ascii_lowercase(), str::to_owned);
        let mut selected = if inst.is_inline_asm() {
            assembly(inst, inputs)
        } else if let Some(name) = mnemonic.strip_prefix("image_") {
            image(inst, name, inputs)
        } else if inst.is(Flags::MUBUF | Flags::MTBUF) && inst.is(Flags::LOADS) != inst.is(Flags::STORES) {
            buffer(operands, inst, inputs)?
        } else if inst.is(Flags::EXPORT) {
            export(inst, inputs)
        } else if let Some(name) = mnemonic.strip_prefix("v_interp_") {
            interpolation(inst, name, inputs)
        } else if graphics::is_parameter_load(inst) {
            let mut fields = inst.plain_values();
            let operation = Operation::parameter_load().with(Field::Attribute, fields.next());
            Self::new(operation.with(Field::Channel, fields.next()), lanes_of(inst, inputs))
        } else {
            other(operands, inst, &mnemonic, inputs)?
        };
        selected.operation = selected.operation.with_flag(Field::PlainResult, has_plain_result(inst));
        Some(selected)
    }

    fn new(operation: Operation, operands: Vec<Given>) -> Self {
        Self { operation, operands, immediates: Vec::new(), channels: None }
    }

    pub fn candidate(&self, wave: &Wavefront, thread: usize) -> Candidate<'_> {
        let mut operands = Vec::with_capacity(self.operands.len());
        for &given in &self.operands {
            match given {
                Given::Lane(source) => operands.push(wave.read(source, thread).low(16)),
                Given::Sum(lanes, [base, dword], constant) => {
                    let sum = wave.read(base, thread).wrapping_add(wave.read(dword, thread).low(32));
                    let sum = sum.wrapping_add(Word::defined(constant as u64));
                    operands.extend((0..lanes).map(|lane| sum.field(16 * lane, 16)));
                }
                Given::Signed(source, modifiers) => {
                    let sign_if = |bit| Word::defined(u64::from(modifiers & bit != 0) << 15);
                    let lane = wave.read(source, thread) & !sign_if(modifier::ABS);
                    operands.push((lane ^ sign_if(modifier::NEG)).low(16));
                }
            }
        }
        Candidate { operation: &self.operation, operands, immediates: &self.immediates, channels: self.channels }
    }
}

/// Whether it writes what it computes, unchanged, where its result says. No call asks for anything else.
fn has_plain_result(inst: InstRef) -> bool {
    let is_dword = inst.result().is_some_and(|result| inst.func.lanes(result) == 2);
    let writes_high_half = is_dword && inst.field(Role::Src0Mods) & modifier::DST_OP_SEL != 0;
    let is_atomic = inst.is(Flags::LOADS) && inst.is(Flags::STORES) && inst.desc().has(Role::Cpol);
    let returns_as_it_says = !is_atomic || (inst.field(Role::Cpol) & GLC != 0) == inst.result().is_some();
    let is_modified = [Role::Clamp, Role::Omod, Role::OpSel].into_iter().any(|role| inst.field(role) != 0);
    !is_modified && !writes_high_half && returns_as_it_says
}

fn lanes_of<'a>(inst: InstRef, inputs: impl IntoIterator<Item = &'a Input>) -> Vec<Given> {
    let mut given = Vec::new();
    for Input { index, lanes } in inputs {
        given.extend(lanes.iter().map(|&lane| Given::Lane(lane)));
        let role = inst.spec(*index).map(|spec| spec.role);
        if let Some(&(_, modifiers)) = Role::SOURCES.iter().find(|&&(source, _)| Some(source) == role)
            && let Some((last, &lane)) = given.last_mut().zip(lanes.last())
        {
            *last = Given::Signed(lane, inst.field(modifiers));
        }
    }
    given
}

fn with_role<'a>(inst: InstRef, inputs: &'a [Input], role: Role) -> Option<&'a Input> {
    inputs.iter().find(|input| inst.desc().index_of(role) == Some(input.index))
}

fn assembly(inst: InstRef, inputs: &[Input]) -> Selected {
    let text = match inst.operands().first() {
        Some(&Operand::Symbol(id)) => inst.func.text(inst.func.symbol(id).text),
        _ => "",
    };
    let mut given = Vec::new();
    for (index, _) in inst.asm_constraints() {
        match inst.operands()[index].imm() {
            Some(constant) => given.push(Given::Sum(4, [Source::ZERO; 2], constant)),
            None => given.extend(lanes_of(inst, inputs.iter().find(|input| input.index == index))),
        }
    }
    Selected::new(Operation::assembly(text.trim_start_matches('&').trim_matches('"')), given)
}

fn image(inst: InstRef, name: &str, inputs: &[Input]) -> Selected {
    let (operation, mut given) = (Operation::image(name), lanes_of(inst, inputs));
    let Some(fields) = ImageFields::of(inst) else {
        let has_short_directions = inst.plain_values().next().is_some_and(|a16| a16 != 0);
        // In an operand of their own, the elements of two 16-bit directions take turns.
        if let [.., directions, descriptor] = inputs
            && has_short_directions
            && directions.lanes.len() == 6
        {
            let start = given.len() - descriptor.lanes.len() - 6;
            given.splice(start..start + 6, [0, 2, 4, 1, 3, 5].map(|lane| Given::Lane(directions.lanes[lane])));
        }
        return Selected::new(operation.with_flag(Field::ShortAddress, has_short_directions), given);
    };
    let (is_atomic, policy) = (name.starts_with("atomic"), inst.field(Role::Cpol) as u64);
    let operation = operation
        .with(Field::Dimension, fields.dimension)
        .with_flag(Field::IsArray, fields.is_array)
        .with(Field::ChannelMask, Some(fields.channel_mask))
        .with_flag(Field::Unnormalized, fields.is_unnormalized)
        .with_flag(Field::ShortDescriptor, fields.has_short_descriptor)
        .with_flag(Field::ShortAddress, fields.has_short_address)
        .with_flag(Field::ShortGradients, name.ends_with("_g16"))
        .with_flag(Field::ShortData, fields.has_short_data)
        .with_flag(Field::Status, fields.reports_failure)
        .with_flag(Field::LodWarning, fields.warns_of_lod)
        .with_cache_policy(Some(policy), is_atomic, inst.isa().behaviour());
    let channels = Channels { mask: fields.channel_mask as u32, has_status: fields.has_status() };
    Selected { channels: Some(channels), ..Selected::new(operation, given) }
}

fn buffer(operands: &mut Operands, inst: InstRef, inputs: &[Input]) -> Option<Selected> {
    let name = inst.opcode_name().to_ascii_lowercase();
    let has = |wanted: &str| name.split('_').any(|word| word == wanted);
    let bits = name.split('_').find_map(|word| match word {
        "x" | "xy" | "xyz" | "xyzw" => Some(word.len() as u64 * if has("d16") { 16 } else { 32 }),
        "ubyte" | "sbyte" => Some(8),
        "ushort" | "sshort" => Some(16),
        "dword" => Some(32),
        _ => word.strip_prefix("dwordx")?.parse().ok().map(|dwords: u64| 32 * dwords),
    });
    let data_lanes = bits.map_or(usize::MAX, |bits| bits.div_ceil(16) as usize);
    let Addressing::Buffer { has_index, has_offset } = inst.desc().addressing() else { return None };
    let operation = Operation::buffer(&name)
        .with(Field::Format, inst.get(Role::Format).and_then(Operand::imm).map(|format| format as u64))
        .with(Field::Width, bits)
        .with_flag(Field::ShortData, Some(has("d16")).filter(|_| has("format")))
        .with_flag(Field::Status, has("tfe"))
        .with_flag(Field::Index, has_index)
        .with_flag(Field::Swizzle, inst.field(Role::Swz) != 0)
        .with_cache_policy(Some(inst.field(Role::Cpol) as u64), false, inst.isa().behaviour());

    let lanes = |role| lanes_of(inst, with_role(inst, inputs, role));
    let address = operands.source_or_zero(inst, Role::Vaddr)?;
    let offset = if has_offset { address.slice(2 * u32::from(has_index), 2) } else { Source::ZERO };
    let mut given = lanes(Role::Vdata);
    given.truncate(data_lanes);
    given.extend(lanes(Role::Srsrc));
    given.extend(has_index.then(|| Given::Sum(2, [Source::ZERO, address.slice(0, 2)], 0)));
    given.push(Given::Sum(2, [Source::ZERO, offset], inst.field(Role::Offset)));
    Some(Selected::new(operation, [given, lanes(Role::Soffset)].concat()))
}

fn export(inst: InstRef, inputs: &[Input]) -> Selected {
    let mut fields = inst.operands().iter().filter_map(|operand| Some(operand.imm()? as u64));
    let [target, valid_mask, compressed, enabled] = std::array::from_fn(|_| fields.next());
    let is_compressed = compressed != Some(0);
    let operation = Operation::export(matches!(inst.opcode(), op::EXP_ROW | op::EXP_ROW_DONE))
        .with_flag(Field::Done, matches!(inst.opcode(), op::EXP_DONE | op::EXP_ROW_DONE))
        .with(Field::Target, target)
        .with_flag(Field::ValidMask, valid_mask != Some(0))
        .with_flag(Field::Compressed, is_compressed)
        .with(Field::Enabled, enabled);
    Selected::new(operation, lanes_of(inst, inputs.iter().take(if is_compressed { 2 } else { usize::MAX })))
}

fn interpolation(inst: InstRef, name: &str, inputs: &[Input]) -> Selected {
    let (operation, mut inputs) = (Operation::interpolation(name), Vec::from_iter(inputs));
    if inst.is(Flags::VINTERP) {
        return Selected::new(operation, lanes_of(inst, inputs));
    }
    // A call has the result of the first step first.
    if name == "p2_f16" && inputs.len() > 1 {
        inputs.swap(0, 1);
    }
    let mut fields = inst.plain_values();
    let operation = operation
        .with(Field::Parameter, name.starts_with("mov").then(|| fields.next()).flatten())
        .with(Field::Attribute, fields.next())
        .with(Field::Channel, fields.next())
        .with_flag(Field::High, fields.next().map(|high| high != 0));
    Selected::new(operation, lanes_of(inst, inputs))
}

fn other(operands: &mut Operands, inst: InstRef, name: &str, inputs: &[Input]) -> Option<Selected> {
    let last = inst.explicit_operands().last().and_then(|operand| Some(operand.imm()? as u64));
    let (operation, offset) = (Operation::other(name, last), inst.field(Role::Offset));
    if inst.opcode().family() == Family::DS_ORDERED_COUNT {
        return Some(Selected::new(Operation::ordered_count(last), lanes_of(inst, inputs.iter().rev())));
    }
    let mut given = lanes_of(inst, inputs);
    if name.starts_with("ds_gws_") {
        // The call has the number of the resource in place of M0.
        given.truncate(given.len().saturating_sub(2));
        given.push(Given::Sum(1, [Source::ZERO, Place::physical(PhysReg::M0).slice(1, 1).into()], offset));
        return Some(Selected::new(operation, given));
    }
    if inst.is(Flags::FLAT) {
        let [scalar, vector] = [Role::Saddr, Role::Vaddr].map(|role| operands.source_or_zero(inst, role));
        let parts = if inst.desc().has(Role::Saddr) { [scalar?, vector?] } else { [vector?, Source::ZERO] };
        let data = lanes_of(inst, with_role(inst, inputs, Role::Vdata));
        return Some(Selected::new(operation, [vec![Given::Sum(4, parts, offset)], data].concat()));
    }
    let is_argument = |&(index, _): &(usize, &Operand)| {
        let is_field = |spec: &&OperandSpec| matches!(spec.ty, OperandType::Field | OperandType::Any);
        let role = inst.spec(index).filter(is_field).map(|spec| spec.role);
        matches!(role, Some(Role::Other | Role::Offset | Role::Simm16 | Role::Src0))
            && !graphics::is_incidental(inst, index)
            && !operation.reads_clock()
    };
    let immediates = inst.operands().iter().enumerate().filter(is_argument).filter_map(|(_, field)| field.imm());
    let immediates = immediates.collect();
    Some(Selected { immediates, ..Selected::new(operation, given) })
}
