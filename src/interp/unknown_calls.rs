//! Lets machine code follow its IR through inline assembly and through intrinsics whose meaning we lack.
//!
//! Both run as uninterpreted functions, but an intrinsic and the instruction selected for it are different functions
//! to us. So a run of the IR lists these calls with their operands and their invented results. When machine code meets
//! an uninterpreted instruction, it looks for a call whose operands it has been given, and takes that call's results.
//!
//! ```text
//! %t = call <4 x float> @llvm.amdgcn.image.sample.2d(i32 15, float %u, float %v, <8 x i32> %image, ...)
//! %9:vreg_128 = IMAGE_SAMPLE_V4_V2_nsa_gfx11 %u, %v, %image, ...
//! ```
//!
//! This tests the code before the instruction and after it. It tests the opcode and the order of the operands as far
//! as [`super::selection`] knows them.

use rustc_hash::FxHashSet;

use super::events::Slot;
use super::selection::Operation;
use crate::semantics::Word;

/// How far from the last match to look. Selection reorders calls only within a block.
const WINDOW: usize = 64;

/// One thread's execution of inline assembly or of an unknown intrinsic.
#[derive(Clone, PartialEq)]
pub(crate) struct UnknownCall {
    /// A hash of the callee.
    pub(super) identity: u64,
    pub(super) operation: Operation,
    pub(super) inputs: Box<[(Slot, Word)]>,
    /// A bit for each operand that the instruction need not have as it is, since selection may encode it.
    pub(super) encoded: u64,
    /// A bit for each operand that the instruction must have in registers, in this order.
    pub(super) ordered: u64,
    /// The dwords of the result.
    pub(super) results: Box<[Word]>,
    /// For an image load, its `dmask`. Selection drops the channels that nothing uses.
    pub(super) channels: Option<u32>,
    pub(super) is_event: bool,
}

/// The calls of each thread of the workgroup, in order. It is empty if there were none.
pub(crate) type UnknownCalls = Vec<Vec<UnknownCall>>;

/// An uninterpreted instruction, as one thread executes it.
pub(super) struct Candidate {
    pub operation: Operation,
    /// Every 16 bits of its operands, in order.
    pub operands: Vec<Word>,
    /// The lanes that its immediate fields may stand for.
    pub fields: Vec<Word>,
}

impl UnknownCall {
    /// How many lanes of its encoded operands `candidate` lacks. `None` if it cannot stand for this call at all.
    fn distance_to(&self, candidate: &Candidate) -> Option<usize> {
        (self.operation.may_be(candidate.operation) && self.is_in_order(&candidate.operands)).then_some(())?;
        let is_given = |lane| candidate.operands.iter().chain(&candidate.fields).any(|it| it.refines(lane));
        let mut missing = self.inputs.iter().filter(|&&(_, lane)| !is_given(lane));
        missing.try_fold(0, |count, (slot, _)| match *slot {
            Slot::Operand { number: 0, .. } if self.channels.is_some() => Some(count),
            Slot::Operand { number, .. } if self.encoded.unbounded_shr(number) & 1 != 0 => Some(count + 1),
            _ => None,
        })
    }

    /// Whether the lanes of the ordered operands are a subsequence of `given`.
    fn is_in_order(&self, given: &[Word]) -> bool {
        let is_ordered =
            |slot| matches!(slot, Slot::Operand { number, .. } if self.ordered.unbounded_shr(number) & 1 != 0);
        let (mut given, wanted) = (given.iter(), self.inputs.iter());
        wanted
            .filter(|&&(slot, lane)| is_ordered(slot) && lane.known != 0)
            .all(|&(_, lane)| given.any(|it| it.refines(lane)))
    }

    /// The dword of the result that holds `channel` of an image.
    pub(super) fn channel(&self, channel: usize) -> Option<Word> {
        let mask = self.channels.filter(|mask| mask >> channel & 1 != 0)?;
        self.results.get((mask & ((1 << channel) - 1)).count_ones() as usize).copied()
    }
}

/// How far a run of machine code has found its uninterpreted instructions among the calls of its IR.
#[derive(Default)]
pub(crate) struct Matching {
    /// For each thread, the position after that of its last match.
    positions: Vec<usize>,
    identities: FxHashSet<u64>,
    /// Some instruction matched no call.
    pub has_stray: bool,
}

impl Matching {
    /// The call of `thread` that `candidate` most likely stands for. Of equally good ones, it is the next in order.
    pub(super) fn find<'c>(
        &mut self,
        calls: &'c [Vec<UnknownCall>],
        thread: usize,
        candidate: &Candidate,
    ) -> Option<&'c UnknownCall> {
        self.positions.resize(calls.len(), 0);
        let (own, next) = (calls.get(thread)?, &mut self.positions[thread]);
        let nearby = (*next..own.len()).take(WINDOW).chain((0..*next).rev().take(WINDOW));
        let mut best = None;
        for (distance, at) in nearby.filter_map(|at| Some((own[at].distance_to(candidate)?, at))) {
            if best.is_none_or(|(least, _)| distance < least) {
                best = Some((distance, at));
            }
            if distance == 0 {
                break;
            }
        }
        self.has_stray |= best.is_none();
        let (_, at) = best?;
        *next = at + 1;
        self.identities.insert(own[at].identity);
        Some(&own[at])
    }

    /// Whether each instruction stood for one of `calls`, and each callee among them had an instruction.
    pub fn is_complete(&self, calls: &UnknownCalls) -> bool {
        let is_matched = |call: &UnknownCall| self.identities.contains(&call.identity);
        !calls.is_empty() && !self.has_stray && calls.iter().flatten().all(is_matched)
    }
}
