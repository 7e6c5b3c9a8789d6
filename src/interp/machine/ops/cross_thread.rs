//! Operations that move values between the threads of a wave, or that depend on a thread's index in it.

use crate::interp::ThreadMask;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::routing::{DppRouting, PermuteRouting, Route, count_below, permlane_source, swizzle_source};
use crate::interp::threads::Column;
use crate::ir::InstRef;
use crate::semantics::{BitVector, Word, apply_atomic, evaluate};
use crate::target::{Atomic, Family, Opcode, Role, modifier, op};

pub(in crate::interp::machine) struct CrossThread {
    pub kind: Kind,
    pub result: Place,
    /// The explicit inputs that are registers or constants, in order.
    pub sources: [Source; 4],
    /// The modifier fields of the first two.
    modifiers: [i64; 2],
}

#[derive(Clone, Copy)]
pub(in crate::interp::machine) enum Kind {
    /// The bits of a thread mask that belong to active threads.
    Ballot,
    /// A move with DPP. The sources are the value and the old register.
    Dpp(DppRouting),
    ReadFirst,
    Read,
    /// `V_WRITELANE`. Its sources are the value, the thread and the old register.
    Write,
    /// `V_MBCNT` counts the bits of a mask that belong to lower threads. Bit 0 of the mask belongs to the thread given
    /// here.
    CountBelow(u32),
    /// `V_PERMLANE16` and `V_PERMLANEX16`. The sources are the value, two dwords of selectors and the old register.
    PermuteRow {
        other_row: bool,
        reads_inactive: bool,
        zero_fills: bool,
    },
    SwapHalves,
    /// `V_SET_INACTIVE`. Its sources are the value for active threads, the value for inactive ones, and the mask of
    /// active threads once si-wqm has filled that in.
    SetInactive {
        has_mask: bool,
    },
    SetOnlyActive,
    /// `DS_BPERMUTE` and `DS_PERMUTE`. The sources are an address and a value. Each thread reads
    /// from, or writes to, the thread that its address selects.
    Gather(PermuteRouting),
    Scatter(PermuteRouting),
    Swizzle(u32),
    /// A reduction over the wave, with the operation's identity.
    Reduce(Atomic, u64),
    ReduceFloats(Opcode, f32),
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<CrossThread> {
    let offset = inst.field(Role::Offset);
    let selects = |role| inst.field(role) & modifier::OP_SEL != 0;
    let permute = |reads_inactive| PermuteRouting::new(inst.func.target, offset as u64, reads_inactive);
    let kind = match inst.opcode().family() {
        Family::V_READFIRSTLANE_B32 => Kind::ReadFirst,
        Family::V_READLANE_B32 | Family::SI_RESTORE_S32_FROM_VGPR => Kind::Read,
        Family::V_WRITELANE_B32 | Family::SI_SPILL_S32_TO_VGPR => Kind::Write,
        Family::V_MBCNT_LO_U32_B32 => Kind::CountBelow(0),
        Family::V_MBCNT_HI_U32_B32 => Kind::CountBelow(32),
        family @ (Family::V_PERMLANE16_B32 | Family::V_PERMLANEX16_B32) => Kind::PermuteRow {
            other_row: family == Family::V_PERMLANEX16_B32,
            reads_inactive: selects(Role::Src0Mods),
            zero_fills: selects(Role::Src1Mods),
        },
        Family::V_PERMLANE64_B32 => Kind::SwapHalves,
        Family::V_SET_INACTIVE_B32 if operands.modes.is_lowered => Kind::SetInactive { has_mask: true },
        Family::V_SET_INACTIVE_B32 if operands.modes.of(inst).is_some() => Kind::SetInactive { has_mask: false },
        // If nothing in a strict mode reads the result, LLVM lowers this to a copy.
        Family::V_SET_INACTIVE_B32 => Kind::SetOnlyActive,
        Family::DS_BPERMUTE_B32 => Kind::Gather(permute(false)),
        Family::DS_BPERMUTE_FI_B32 => Kind::Gather(permute(true)),
        Family::DS_PERMUTE_B32 => Kind::Scatter(permute(false)),
        Family::DS_SWIZZLE_B32 => Kind::Swizzle(offset as u32),
        family => reduction(family)?,
    };
    let is_value = |index: &usize| {
        !matches!(
            inst.desc().operands()[*index].role,
            Role::Src0Mods | Role::Src1Mods | Role::Src2Mods | Role::OpSel | Role::Offset | Role::Gds
        )
    };
    let mut sources = [Source::UNDEFINED; 4];
    let inputs = (inst.desc().result_count()..inst.desc().operands().len()).filter(is_value);
    for (source, index) in sources.iter_mut().zip(inputs) {
        *source = operands.source_at(inst, index)?;
    }
    let result = operands.place_at(inst, 0)?;
    // A prologue marks the old register `undef` even though its other threads hold live values, so ignore the flag.
    let old = inst.explicit_operands().last()?.reg().filter(|old| old.physical_reg().is_some());
    if let (Kind::Write, Some(old)) = (kind, old) {
        sources[2] = operands.place(inst, old).into();
    }
    let modifiers = [Role::Src0Mods, Role::Src1Mods].map(|field| inst.field(field));
    Some(CrossThread { kind, result, sources, modifiers })
}

fn reduction(family: Family) -> Option<Kind> {
    use Family::*;
    let (operation, identity) = match family {
        WAVE_REDUCE_ADD_PSEUDO_I32 | WAVE_REDUCE_ADD_PSEUDO_U64 => (Atomic::Add, 0),
        WAVE_REDUCE_SUB_PSEUDO_I32 | WAVE_REDUCE_SUB_PSEUDO_U64 => (Atomic::Sub, 0),
        WAVE_REDUCE_AND_PSEUDO_B32 | WAVE_REDUCE_AND_PSEUDO_B64 => (Atomic::And, u64::MAX),
        WAVE_REDUCE_OR_PSEUDO_B32 | WAVE_REDUCE_OR_PSEUDO_B64 => (Atomic::Or, 0),
        WAVE_REDUCE_XOR_PSEUDO_B32 | WAVE_REDUCE_XOR_PSEUDO_B64 => (Atomic::Xor, 0),
        WAVE_REDUCE_UMIN_PSEUDO_U32 | WAVE_REDUCE_UMIN_PSEUDO_U64 => (Atomic::UnsignedMin, u64::MAX),
        WAVE_REDUCE_UMAX_PSEUDO_U32 | WAVE_REDUCE_UMAX_PSEUDO_U64 => (Atomic::UnsignedMax, 0),
        WAVE_REDUCE_MIN_PSEUDO_I32 => (Atomic::SignedMin, i32::MAX as u64),
        WAVE_REDUCE_MIN_PSEUDO_I64 => (Atomic::SignedMin, i64::MAX as u64),
        WAVE_REDUCE_MAX_PSEUDO_I32 => (Atomic::SignedMax, i32::MIN as u64),
        WAVE_REDUCE_MAX_PSEUDO_I64 => (Atomic::SignedMax, i64::MIN as u64),
        WAVE_REDUCE_FADD_PSEUDO_F32 => return Some(Kind::ReduceFloats(op::V_ADD_F32_e64, -0.0)),
        WAVE_REDUCE_FSUB_PSEUDO_F32 => return Some(Kind::ReduceFloats(op::V_SUB_F32_e64, 0.0)),
        WAVE_REDUCE_FMIN_PSEUDO_F32 => return Some(Kind::ReduceFloats(op::V_MIN_F32_e64, f32::NAN)),
        WAVE_REDUCE_FMAX_PSEUDO_F32 => return Some(Kind::ReduceFloats(op::V_MAX_F32_e64, f32::NAN)),
        _ => return None,
    };
    Some(Kind::Reduce(operation, identity))
}

impl CrossThread {
    /// An operation without modifiers, as an intrinsic is.
    pub fn new(kind: Kind, result: Place, sources: &[Source]) -> Self {
        let sources = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(Source::UNDEFINED));
        Self { kind, result, sources, modifiers: [0; 2] }
    }

    pub(super) fn execute(&self, wave: &mut Wavefront, active: ThreadMask) {
        let everyone = wave.all_threads();
        let (threads, agree) = match self.kind {
            Kind::Ballot | Kind::ReadFirst | Kind::Read | Kind::Reduce(..) | Kind::ReduceFloats(..) => (active, true),
            Kind::Write | Kind::SetInactive { has_mask: false } => (everyone, false),
            _ => (active, false),
        };
        let column = Column::of(threads, agree, |thread| self.value(wave, active, thread).unwrap_or(Word::UNDEFINED));
        wave.write(self.result, threads, &column);
    }

    /// A source after `abs` and `neg`.
    fn with_signs(&self, wave: &Wavefront, source: usize, thread: usize) -> Word {
        let sign_if = |bit| Word::from(self.modifiers[source] & bit != 0) << 31;
        wave.read(self.sources[source], thread) & !sign_if(modifier::ABS) ^ sign_if(modifier::NEG)
    }

    /// The result in `thread`. `None` if undefined bits select the thread to read from.
    fn value(&self, wave: &Wavefront, active: ThreadMask, thread: usize) -> Option<Word> {
        let [a, b, c, d] = self.sources;
        let scalar = |source| wave.read(source, active.first());
        let named_thread = |source| Some(scalar(source).low(wave.size.threads().ilog2()).value()? as usize);
        let if_active = |source, other| if active.has(other) { wave.read(source, other) } else { Word::ZERO };
        let addressed = |from: usize, routing: PermuteRouting| routing.addressed(wave.read(a, from), from);
        Some(match self.kind {
            Kind::Ballot => wave.mask(a) & Word::defined(active.0),
            Kind::Dpp(routing) => match routing.route(thread, active) {
                Route::From(other) => wave.read(a, other),
                Route::Zero => Word::ZERO,
                Route::Keep => wave.read(b, thread),
            },
            Kind::ReadFirst => scalar(a),
            Kind::Read => wave.read(a, named_thread(b)?),
            Kind::Write if thread == named_thread(b)? => scalar(a),
            Kind::Write => wave.read(c, thread),
            Kind::CountBelow(first) => {
                wave.read(b, thread).wrapping_add(count_below(wave.read(a, thread), first, thread)?)
            }
            Kind::PermuteRow { other_row, reads_inactive, zero_fills } => {
                let other = permlane_source([b, c].map(scalar), other_row, thread)?;
                match active.has(other) || reads_inactive {
                    true => wave.read(a, other),
                    false if zero_fills => Word::ZERO,
                    false => wave.read(d, thread),
                }
            }
            Kind::SwapHalves => wave.read(a, thread ^ 32),
            Kind::SetInactive { has_mask } => {
                let own = if has_mask { wave.mask(c) } else { Word::defined(wave.exec.0) };
                own.bit(thread as u32).select(self.with_signs(wave, 0, thread), self.with_signs(wave, 1, thread))
            }
            Kind::SetOnlyActive => self.with_signs(wave, 0, thread),
            Kind::Gather(routing) if routing.reads_inactive => wave.read(b, addressed(thread, routing)?),
            Kind::Gather(routing) => if_active(b, addressed(thread, routing)?),
            Kind::Scatter(routing) => active.iter().try_fold(Word::ZERO, |received, sender| {
                Some(if addressed(sender, routing)? == thread { wave.read(b, sender) } else { received })
            })?,
            Kind::Swizzle(pattern) => if_active(a, swizzle_source(pattern, thread)),
            Kind::Reduce(operation, identity) => {
                let bits = 16 * self.result.lanes.clamp(2, 4);
                let add = |total, other| apply_atomic(operation, bits, total, [wave.read(a, other), Word::ZERO]);
                active.iter().fold(Word::defined(identity), add)
            }
            Kind::ReduceFloats(opcode, identity) => {
                let apply = |opcode, a, b| evaluate(opcode, [a, b, Word::ZERO], false, wave.rules).unwrap_or_default();
                let float = |value: f32| Word::defined(value.to_bits().into());
                let count = active.0.count_ones() as f32;
                // Round as LLVM's expansion does: fold from the lowest thread up, or multiply by the count if the value
                // is in an SGPR.
                match opcode {
                    _ if a.is_per_thread() => {
                        active.iter().fold(float(identity), |total, other| apply(opcode, total, wave.read(a, other)))
                    }
                    op::V_ADD_F32_e64 => apply(op::V_MUL_F32_e64, scalar(a), float(count)),
                    op::V_SUB_F32_e64 => apply(op::V_MUL_F32_e64, scalar(a), float(-count)),
                    _ => scalar(a),
                }
            }
        })
    }
}
