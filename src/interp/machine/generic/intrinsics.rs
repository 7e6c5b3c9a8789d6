//! The intrinsics that generic MIR calls through `G_INTRINSIC` and its kin.

use super::arithmetic::Lowering;
use super::builder::{Builder, Node, copy};
use super::memory::{buffer_intrinsic, load_to_lds, transposing_load};
use crate::interp::hints::is_hint;
use crate::interp::machine::calling::{WAVE_ID_MASK, WAVE_ID_REGISTER, preloaded_registers};
use crate::interp::machine::generic_values::Typed;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::ops::{Control, CrossThread, CrossThreadKind as Kind, Op, Sync, Transfer, Tuple};
use crate::interp::machine::place::{Place, Source};
use crate::interp::routing::{DppRouting, PermuteRouting};
use crate::interp::{LOCAL_APERTURE, PRIVATE_APERTURE};
use crate::ir::{Convention, InstRef, PreloadedValue};
use crate::semantics::generic::{self, Arithmetic, IntegerOp, Sign, ValueType};
use crate::semantics::{IntrinsicArgument, IntrinsicCall, Reduction, Transposition, TupleOp, Word};
use crate::target::{Features, WORKGROUP_BARRIER, Wave};

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Vec<Op>> {
    let full_name = inst.intrinsic()?;
    if let Some(op) = generic::Op::of_intrinsic(full_name, &[]) {
        let mut lowering = Lowering::new(operands, inst)?;
        let results = lowering.apply(op)?;
        let mut ops = vec![lowering.finish(operands, results)?];
        if op.needs_uniform_operand() {
            let (result, operand) = (operands.place_at(inst, 0)?, operands.source_at(inst, inst.first_input())?);
            ops.push(exchange(Kind::IfUniform, result, &[result.into(), operand]));
        }
        return Some(ops);
    }
    if full_name.strip_prefix("llvm.").is_some_and(is_hint) {
        return Some(Vec::new());
    }
    let name = full_name.strip_prefix("llvm.amdgcn.")?;
    let first_input = inst.first_input();
    let constant = |operands: &Operands, value| {
        Some(Op::Transfer(Transfer::copy(operands.place_at(inst, 0)?, Source::Constant(Word::defined(value)))))
    };
    let is_for_workgroup =
        || inst.operands().get(first_input).and_then(|id| id.imm()).map(|id| id as i16) == Some(WORKGROUP_BARRIER);
    let op = match name {
        _ if name.ends_with(".load.lds") || name == "load.to.lds" => return load_to_lds(operands, inst, name),
        _ if let Some(it) = Transposition::of_intrinsic(name, inst.func.target.wave) => {
            return transposing_load(operands, inst, it);
        }
        "if" | "if.break" | "loop" => Op::Control(Control::decode_pseudo(operands, inst)?),
        _ if name.contains(".buffer.") && name != "make.buffer.rsrc" => return buffer_intrinsic(operands, inst, name),
        _ if let Some(value) = preloaded_value(name) => preloaded(operands, inst, value)?,
        "s.barrier" => Op::Sync(Sync::Barrier),
        "s.barrier.signal" if is_for_workgroup() => Op::Sync(Sync::Signal { is_first: None }),
        "s.barrier.signal.isfirst" if is_for_workgroup() => {
            let (result, is_first) = (operands.typed(inst, 0)?, operands.temporary(2, false));
            let answer = copy(result, Typed { source: is_first.into(), is_mask: false, ..result })?;
            return Some(vec![Op::Sync(Sync::Signal { is_first: Some(is_first) }), answer]);
        }
        "wave.id" => wave_id(operands, inst)?,
        "s.barrier.wait" if is_for_workgroup() => Op::Sync(Sync::Wait),
        "wave.barrier" => Op::Sync(Sync::WaveBarrier),
        "unreachable" => Op::Control(Control::MaskedUnreachable),
        "wavefrontsize" => constant(operands, inst.func.target.wave.threads().into())?,
        "groupstaticsize" => constant(operands, operands.globals.lds_bytes)?,
        "inverse.ballot" => {
            exchange(Kind::ReadFirst, operands.place_at(inst, 0)?, &[operands.source_at(inst, first_input)?])
        }
        "strict.wwm" | "wwm" => copy(operands.typed(inst, 0)?, operands.typed(inst, first_input)?)?,
        _ if let Some(tuple) = tuple(operands, inst) => Op::Tuple(Box::new(tuple)),
        "icmp" | "fcmp" => return compared_ballot(operands, inst),
        "is.shared" | "is.private" | "addrspacecast.nonnull" | "make.buffer.rsrc" => on_pointer(operands, inst, name)?,
        _ => return cross_thread(operands, inst, name, first_input),
    };
    Some(vec![op])
}

fn preloaded_value(name: &str) -> Option<PreloadedValue> {
    Some(match name {
        "workitem.id.x" => PreloadedValue::WorkItemIdX,
        "workitem.id.y" => PreloadedValue::WorkItemIdY,
        "workitem.id.z" => PreloadedValue::WorkItemIdZ,
        "workgroup.id.x" => PreloadedValue::WorkgroupIdX,
        "workgroup.id.y" => PreloadedValue::WorkgroupIdY,
        "workgroup.id.z" => PreloadedValue::WorkgroupIdZ,
        "dispatch.ptr" => PreloadedValue::DispatchPtr,
        "dispatch.id" => PreloadedValue::DispatchId,
        "queue.ptr" => PreloadedValue::QueuePtr,
        "kernarg.segment.ptr" => PreloadedValue::KernargSegmentPtr,
        "implicitarg.ptr" => PreloadedValue::ImplicitArgPtr,
        "lds.kernel.id" => PreloadedValue::LdsKernelId,
        _ => return None,
    })
}

fn wave_id(operands: &Operands, inst: InstRef) -> Option<Op> {
    let (result, mut builder) = (operands.typed(inst, 0)?, Builder::default());
    inst.func.target.chip.has(Features::ARCHITECTED_SGPRS).then_some(())?;
    let whole = builder.read(Typed { source: Place::physical(WAVE_ID_REGISTER).into(), ..result })?;
    let id = masked_field(&mut builder, whole, WAVE_ID_MASK)?;
    builder.write(result, id)?;
    Some(builder.finish())
}

/// The bits of `dword` under `mask`, moved down to bit 0.
fn masked_field(builder: &mut Builder, dword: Node, mask: u32) -> Option<Node> {
    let (mask, shift) = (builder.constant(32, mask), builder.constant(32, mask.trailing_zeros()));
    let field = builder.integer(IntegerOp::And, dword, mask)?;
    builder.integer(IntegerOp::ShiftRight(Sign::Unsigned), field, shift)
}

/// Reads what the function was given on entry, in the register that its `argumentInfo` names.
fn preloaded(operands: &mut Operands, inst: InstRef, value: PreloadedValue) -> Option<Op> {
    use PreloadedValue::{ImplicitArgPtr, KernargSegmentPtr, WorkItemIdY, WorkItemIdZ};
    let (result, mut builder) = (operands.typed(inst, 0)?, Builder::default());
    // A kernel finds its hidden arguments after its own.
    let is_derived = value == ImplicitArgPtr && operands.declaration.convention() == Convention::Kernel;
    let wanted = if is_derived { KernargSegmentPtr } else { value };
    let node = match preloaded_registers(inst.func, operands.declaration).into_iter().find(|it| it.value == wanted) {
        Some(argument) => {
            let whole = builder.read(Typed { source: operands.on_entry(argument.reg).into(), ..result })?;
            let bits = result.ty.bits();
            if is_derived {
                let offset = builder.constant(bits, operands.hidden_arguments_offset);
                builder.integer(IntegerOp::Wrapping(Arithmetic::Add), whole, offset)?
            } else if bits == 32 {
                masked_field(&mut builder, whole, argument.mask)?
            } else {
                whole
            }
        }
        // llc drops an id that the shape of the workgroup makes zero, and a pointer to no arguments.
        None if matches!(value, WorkItemIdY | WorkItemIdZ | KernargSegmentPtr) => builder.constant(result.ty.bits(), 0),
        None => return None,
    };
    builder.write(result, node)?;
    Some(builder.finish())
}

fn on_pointer(operands: &mut Operands, inst: InstRef, name: &str) -> Option<Op> {
    let mut lowering = Lowering::new(operands, inst)?;
    let builder = &mut lowering.builder;
    let node = match (name, &lowering.inputs[..]) {
        ("addrspacecast.nonnull", &[pointer]) => builder.cast_pointer(inst, pointer, 2)?,
        ("is.shared" | "is.private", &[pointer]) => {
            let high = builder.bitcast(pointer, ValueType { count: 2, ..ValueType::integer(32) })?.element(1)?;
            builder.is_equal(high, if name == "is.shared" { LOCAL_APERTURE } else { PRIVATE_APERTURE })?
        }
        ("make.buffer.rsrc", &[base, stride, records, flags]) => {
            let mut halves = Vec::new();
            for (field, count) in [(base, 3), (stride, 1), (records, 2), (flags, 2)] {
                let field = builder.resize(field, Sign::Unsigned, 16 * count)?;
                halves.push(builder.bitcast(field, ValueType { count, ..ValueType::integer(16) })?);
            }
            builder.concatenate(&halves)?
        }
        _ => return None,
    };
    lowering.finish(operands, vec![node])
}

/// `llvm.amdgcn.icmp` and `fcmp`.
fn compared_ballot(operands: &mut Operands, inst: InstRef) -> Option<Vec<Op>> {
    let op = generic::Op::of_predicate(inst.operands().get(4)?.imm()? as u64)?;
    let (mask, mut builder) = (operands.temporary(operands.exec().lanes, false), Builder::default());
    let values = [builder.read(operands.typed(inst, 2)?)?, builder.read(operands.typed(inst, 3)?)?];
    let holds = builder.apply(op, &values, ValueType::integer(1))?;
    builder.write(Typed { source: mask.into(), ty: holds.ty, is_mask: true }, holds)?;
    Some(vec![builder.finish(), exchange(Kind::Ballot, operands.place_at(inst, 0)?, &[mask.into()])])
}

fn tuple(operands: &mut Operands, inst: InstRef) -> Option<Tuple> {
    let (first_input, values) = (inst.first_input(), operands.generic.as_ref()?);
    let bits = |index| operands.typed(inst, index).map_or(0, |it| it.ty.bits());
    let arguments = (first_input..inst.explicit_operands().len())
        .map(|index| IntrinsicArgument { bits: bits(index), constant: values.constant(inst, index) });
    let (op, positions) = TupleOp::of_intrinsic(&IntrinsicCall {
        name: inst.intrinsic()?,
        arguments: &Vec::from_iter(arguments),
        result_bits: (0..inst.explicit_result_count()).map(bits).sum(),
        target: inst.func.target,
    })?;
    let sources = positions.into_iter().map(|at| operands.source_at(inst, first_input + at)).collect::<Option<_>>()?;
    let results =
        (0..inst.explicit_result_count()).map(|index| operands.place_at(inst, index)).collect::<Option<_>>()?;
    Some(Tuple::new(op, sources, results))
}

fn exchange(kind: Kind, result: Place, sources: &[Source]) -> Op {
    Op::CrossThread(Box::new(CrossThread::new(kind, result, sources)))
}

fn cross_thread(operands: &mut Operands, inst: InstRef, name: &str, first_input: usize) -> Option<Vec<Op>> {
    let inputs = first_input..inst.explicit_operands().len();
    let inputs: Vec<_> = inputs.map(|index| operands.source_at(inst, index)).collect::<Option<_>>()?;
    let (typed, result) = (operands.typed(inst, 0)?, operands.place_at(inst, 0)?);
    (!typed.is_mask).then_some(())?;
    let field = |index: usize| inst.operands().get(first_input + index)?.imm();
    let permute = |reads_inactive| PermuteRouting::new(inst.func.target, 0, reads_inactive);
    let dpp = |at| DppRouting::new(field(at)?, [field(at + 1)?, field(at + 2)?], field(at + 3)? != 0, inst.isa());
    // The positions of the sources among the inputs, and of those that hold data as wide as the result.
    let (kind, sources, data): (_, &[usize], &[usize]) = match name {
        "ballot" if operands.typed(inst, first_input)?.is_mask => {
            return Some(vec![exchange(Kind::Ballot, result, &inputs)]);
        }
        _ if let Some(reduction) = Reduction::of_intrinsic(name, typed.ty.bits()) => {
            return Some(vec![exchange(Kind::Reduce(reduction), result, &inputs)]);
        }
        // A wave of 32 threads has no halves to swap, and the instruction leaves its result alone.
        "permlane64" if inst.func.target.wave == Wave::W32 => return Some(Vec::new()),
        "permlane64" => (Kind::SwapHalves, &[0], &[0]),
        "set.inactive" if operands.modes.of(inst).is_some() => {
            (Kind::SetInactive { has_mask: false }, &[0, 1], &[0, 1])
        }
        "set.inactive" => (Kind::SetOnlyActive, &[0], &[0]),
        "readfirstlane" => (Kind::ReadFirst, &[0], &[0]),
        "readlane" => (Kind::Read, &[0, 1], &[0]),
        "writelane" => (Kind::Write, &[0, 1, 2], &[0, 2]),
        "mbcnt.lo" => (Kind::CountBelow(0), &[0, 1], &[]),
        "mbcnt.hi" => (Kind::CountBelow(32), &[0, 1], &[]),
        "ds.bpermute" => (Kind::Gather(permute(false)), &[0, 1], &[]),
        "ds.bpermute.fi.b32" => (Kind::Gather(permute(true)), &[0, 1], &[]),
        "wave.shuffle" => (Kind::Gather(PermuteRouting::of_shuffle(inst.func.target.wave)), &[1, 0], &[0]),
        "ds.permute" => (Kind::Scatter(permute(false)), &[0, 1], &[]),
        "ds.swizzle" => (Kind::Swizzle(field(1)? as u32 & 0xffff), &[0], &[]),
        "permlane16" | "permlanex16" => {
            let (reads_inactive, zero_fills) = (field(4)? != 0, field(5)? != 0);
            (Kind::PermuteRow { other_row: name == "permlanex16", reads_inactive, zero_fills }, &[1, 2, 3, 0], &[0, 1])
        }
        "update.dpp" => (Kind::Dpp(dpp(2)?), &[1, 0], &[0, 1]),
        "mov.dpp" => (Kind::Dpp(dpp(1)?), &[0, 0], &[0]),
        "mov.dpp8" => (Kind::Dpp(DppRouting::of_eight(field(1)?, false)), &[0], &[0]),
        _ => return None,
    };
    // The instructions move a dword at a time.
    let dword = |lane| {
        let source =
            |&at: &usize| inputs.get(at).map(|&input| if data.contains(&at) { input.slice(lane, 2) } else { input });
        Some(exchange(kind, result.slice(lane, 2), &sources.iter().map(source).collect::<Option<Vec<_>>>()?))
    };
    (0..result.lanes).step_by(2).map(dword).collect()
}
