//! The intrinsics that generic MIR calls through `G_INTRINSIC` and its kin.

use super::arithmetic::Lowering;
use super::builder::{Builder, copy};
use super::memory::buffer_intrinsic;
use crate::interp::machine::generic_values::Typed;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::ops::{Control, CrossThread, CrossThreadKind as Kind, Op, Sync, Transfer, Wmma};
use crate::interp::machine::place::{Place, Source};
use crate::interp::routing::DppRouting;
use crate::interp::{LOCAL_APERTURE, PRIVATE_APERTURE};
use crate::ir::{Convention, InstRef, PreloadedValue};
use crate::semantics::generic::{self, Arithmetic, FpOp, IntegerOp, Sign, ValueType};
use crate::semantics::{MatrixProduct, SIDE, Word, low_bits};
use crate::target::{Atomic, Relations, Wave, op};

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Vec<Op>> {
    let full_name = inst.intrinsic()?;
    if let Some(op) = generic::Op::of_intrinsic(full_name, &[]) {
        let mut lowering = Lowering::new(operands, inst)?;
        let results = lowering.apply(op)?;
        return Some(vec![lowering.finish(operands, results)?]);
    }
    let name = full_name.strip_prefix("llvm.amdgcn.")?;
    let first_input = inst.first_input();
    let constant = |operands: &Operands, value| {
        Some(Op::Transfer(Transfer::copy(operands.place_at(inst, 0)?, Source::Constant(Word::defined(value)))))
    };
    let op = match name {
        "if" | "if.break" | "loop" => Op::Control(Control::decode_pseudo(operands, inst)?),
        _ if name.contains(".buffer.") && name != "make.buffer.rsrc" => return buffer_intrinsic(operands, inst, name),
        _ if let Some(value) = preloaded_value(name) => preloaded(operands, inst, value)?,
        "s.waitcnt"
        | "s.sleep"
        | "s.nop"
        | "s.setprio"
        | "s.incperflevel"
        | "s.decperflevel"
        | "s.dcache.inv"
        | "sched.barrier"
        | "sched.group.barrier"
        | "iglp.opt" => return Some(Vec::new()),
        "s.barrier" => Op::Sync(Sync::Barrier),
        "wave.barrier" => Op::Sync(Sync::WaveBarrier),
        "unreachable" => Op::Control(Control::MaskedUnreachable),
        "wavefrontsize" => constant(operands, inst.func.target.wave.threads().into())?,
        "groupstaticsize" => constant(operands, operands.globals.lds_bytes)?,
        "inverse.ballot" => {
            exchange(Kind::ReadFirst, operands.place_at(inst, 0)?, &[operands.source_at(inst, first_input)?])
        }
        "strict.wwm" | "wwm" => copy(operands.typed(inst, 0)?, operands.typed(inst, first_input)?)?,
        _ if let Some(name) = name.strip_prefix("wmma.") => Op::Wmma(Box::new(wmma(operands, inst, name)?)),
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

/// Reads what the function was given on entry, in the register that its `argumentInfo` names.
fn preloaded(operands: &mut Operands, inst: InstRef, value: PreloadedValue) -> Option<Op> {
    use PreloadedValue::{ImplicitArgPtr, KernargSegmentPtr, WorkItemIdY, WorkItemIdZ};
    let (result, mut builder) = (operands.typed(inst, 0)?, Builder::default());
    // A kernel finds its hidden arguments after its own.
    let is_derived = value == ImplicitArgPtr && operands.declaration.convention() == Convention::Kernel;
    let node = match operands.declaration.info.argument(if is_derived { KernargSegmentPtr } else { value }) {
        Some(argument) => {
            let whole = builder.read(Typed { source: operands.on_entry(argument.reg).into(), ..result })?;
            let bits = result.ty.bits();
            if is_derived {
                let offset = builder.constant(bits, operands.hidden_arguments_offset);
                builder.integer(IntegerOp::Wrapping(Arithmetic::Add), whole, offset)?
            } else if bits == 32 {
                let (mask, shift) =
                    (builder.constant(32, argument.mask), builder.constant(32, argument.mask.trailing_zeros()));
                let field = builder.integer(IntegerOp::And, whole, mask)?;
                builder.integer(IntegerOp::ShiftRight(Sign::Unsigned), field, shift)?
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

/// `llvm.amdgcn.icmp` and `fcmp`, which number their predicates as LLVM's `CmpInst` does.
fn compared_ballot(operands: &mut Operands, inst: InstRef) -> Option<Vec<Op>> {
    const INTEGER_PREDICATES: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];
    const FLOAT_RELATIONS: [Relations; 4] =
        [Relations::EQUAL, Relations::GREATER, Relations::LESS, Relations::UNORDERED];
    let op = match usize::try_from(inst.operands().get(4)?.imm()?).ok()? {
        bits @ ..16 => generic::Op::Fp(FpOp::Compare(
            (0..4).filter(|bit| bits >> bit & 1 != 0).map(|bit| FLOAT_RELATIONS[bit]).collect(),
        )),
        number => generic::Op::of_icmp(INTEGER_PREDICATES.get(number.checked_sub(32)?)?)?,
    };
    let (mask, mut builder) = (operands.temporary(operands.exec().lanes, false), Builder::default());
    let values = [builder.read(operands.typed(inst, 2)?)?, builder.read(operands.typed(inst, 3)?)?];
    let holds = builder.apply(op, &values, ValueType::integer(1))?;
    builder.write(Typed { source: mask.into(), ty: holds.ty, is_mask: true }, holds)?;
    Some(vec![builder.finish(), exchange(Kind::Ballot, operands.place_at(inst, 0)?, &[mask.into()])])
}

fn wmma(operands: &Operands, inst: InstRef, name: &str) -> Option<Wmma> {
    let (sums, factors) = name.split_once(".16x16x16.")?;
    let immediates = Vec::from_iter(inst.operands().iter().filter_map(|operand| Some(operand.imm()? != 0)));
    let (product, factor_bits) = MatrixProduct::of_intrinsic(sums, factors, &immediates)?;
    let registers = (0..inst.explicit_operands().len()).filter_map(|index| operands.typed(inst, index));
    let [d, a, b, c] = Vec::from_iter(registers)[..] else { return None };
    // Later chips have intrinsics of the same names, whose matrices lie otherwise.
    let (row_bits, sum_bits) = (factor_bits * SIDE as u32, 32 * (SIDE * SIDE) as u32 / inst.func.target.wave.threads());
    ([a, b, c, d].map(|it| it.ty.bits()) == [row_bits, row_bits, sum_bits, sum_bits]).then_some(())?;
    Some(Wmma { product, factors: [a.source, b.source], addend: c.source, result: operands.place_at(inst, 0)? })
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
    // The positions of the sources among the inputs, and of those that hold data as wide as the result.
    let (kind, sources, data): (_, &[usize], &[usize]) = match name {
        "ballot" if operands.typed(inst, first_input)?.is_mask => {
            return Some(vec![exchange(Kind::Ballot, result, &inputs)]);
        }
        _ if let Some(name) = name.strip_prefix("wave.reduce.") => {
            return Some(vec![exchange(reduction(name, typed.ty.bits())?, result, &inputs)]);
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
        "ds.bpermute" => (Kind::Gather(0), &[0, 1], &[]),
        "ds.permute" => (Kind::Scatter(0), &[0, 1], &[]),
        "ds.swizzle" => (Kind::Swizzle(field(1)? as u32 & 0xffff), &[0], &[]),
        "permlane16" | "permlanex16" => {
            let (reads_inactive, zero_fills) = (field(4)? != 0, field(5)? != 0);
            (Kind::PermuteRow { other_row: name == "permlanex16", reads_inactive, zero_fills }, &[1, 2, 3, 0], &[0, 1])
        }
        "update.dpp" => {
            (Kind::Dpp(DppRouting::new(field(2)?, field(3)?, field(4)?, field(5)? != 0)?), &[1, 0], &[0, 1])
        }
        "mov.dpp" => (Kind::Dpp(DppRouting::new(field(1)?, field(2)?, field(3)?, field(4)? != 0)?), &[0, 0], &[0]),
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

fn reduction(name: &str, bits: u32) -> Option<Kind> {
    let (operation, identity) = match (name, bits) {
        ("fadd", 32) => return Some(Kind::ReduceFloats(op::V_ADD_F32_e64, -0.0)),
        ("fsub", 32) => return Some(Kind::ReduceFloats(op::V_SUB_F32_e64, 0.0)),
        ("fmin", 32) => return Some(Kind::ReduceFloats(op::V_MIN_F32_e64, f32::NAN)),
        ("fmax", 32) => return Some(Kind::ReduceFloats(op::V_MAX_F32_e64, f32::NAN)),
        _ if bits != 32 && bits != 64 => return None,
        ("add", _) => (Atomic::Add, 0),
        ("sub", _) => (Atomic::Sub, 0),
        ("and", _) => (Atomic::And, u64::MAX),
        ("or", _) => (Atomic::Or, 0),
        ("xor", _) => (Atomic::Xor, 0),
        ("umin", _) => (Atomic::UnsignedMin, u64::MAX),
        ("umax", _) => (Atomic::UnsignedMax, 0),
        ("min", _) => (Atomic::SignedMin, low_bits(bits - 1)),
        ("max", _) => (Atomic::SignedMax, 1 << (bits - 1)),
        _ => return None,
    };
    Some(Kind::Reduce(operation, identity))
}
