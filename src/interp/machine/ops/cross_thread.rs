//! Operations that move values between the threads of a wave, or that depend on a thread's index in it.

use super::dpp::Dpp;
use crate::interp::ThreadMask;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::routing::{DppRouting, PermuteRouting, Route, count_below, permlane_source, swizzle_source};
use crate::interp::threads::Column;
use crate::ir::InstRef;
use crate::semantics::{BitVector, Reduction, Word};
use crate::target::{Family, Flags, Role, modifier};

pub(in crate::interp::machine) struct CrossThread {
    pub kind: Kind,
    pub result: Place,
    /// The explicit inputs that are registers or constants, in order.
    pub sources: [Source; 4],
    /// The modifier fields of the first two.
    modifiers: [i64; 2],
    /// Of these opcodes, only `V_MBCNT` has a DPP form.
    dpp: Option<Dpp>,
}

#[derive(Clone, Copy)]
pub(in crate::interp::machine) enum Kind {
    /// The bits of a thread mask that belong to active threads.
    Ballot,
    /// A move with DPP. The sources are the value and the old register.
    Dpp(DppRouting),
    ReadFirst,
    /// The first source, or undefined bits if the threads disagree on the second.
    IfUniform,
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
    Reduce(Reduction),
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
        family => Kind::Reduce(Reduction::of_opcode(family, 16 * inst.func.lanes(inst.result()?))?),
    };
    let is_value = |index: &usize| {
        !matches!(
            inst.desc().operands()[*index].role,
            Role::Src0Mods | Role::Src1Mods | Role::Src2Mods | Role::OpSel | Role::Old | Role::Offset | Role::Gds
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
    let dpp = if inst.is(Flags::DPP) { Some(Dpp::decode(operands, inst)?) } else { None };
    (!inst.is(Flags::SDWA)).then_some(CrossThread { kind, result, sources, modifiers, dpp })
}

impl CrossThread {
    /// An operation without modifiers, as an intrinsic is.
    pub fn new(kind: Kind, result: Place, sources: &[Source]) -> Self {
        let sources = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(Source::UNDEFINED));
        Self { kind, result, sources, modifiers: [0; 2], dpp: None }
    }

    pub fn has_dpp(&self) -> bool {
        self.dpp.is_some()
    }

    pub(super) fn execute(&self, wave: &mut Wavefront, active: ThreadMask) {
        let everyone = wave.all_threads();
        let (threads, agree) = match self.kind {
            Kind::Ballot | Kind::ReadFirst | Kind::Read | Kind::Reduce(_) => (active, true),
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
            Kind::IfUniform => wave.is_uniform(b, active).then(|| wave.read(a, thread))?,
            Kind::Read => wave.read(a, named_thread(b)?),
            Kind::Write if thread == named_thread(b)? => scalar(a),
            Kind::Write => wave.read(c, thread),
            Kind::CountBelow(first) => {
                let mask = match &self.dpp {
                    Some(dpp) if !dpp.writes(thread, active) => return Some(wave.read(dpp.old, thread)),
                    Some(dpp) => dpp.read(wave, a, thread, active),
                    None => wave.read(a, thread),
                };
                wave.read(b, thread).wrapping_add(count_below(mask, first, thread)?)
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
            Kind::Reduce(reduction) => {
                let values = &active.pack(|other| wave.read(a, other))[..active.count()];
                reduction.eval(values, !a.is_per_thread(), wave.rules, wave.nondeterminism)
            }
        })
    }
}
