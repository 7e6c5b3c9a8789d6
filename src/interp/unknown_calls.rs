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
//! This tests the code before the instruction and after it. [`super::selection`] tests its opcode and its fields.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::events::Slot;
use super::selection::{Channels, Field, Operation, Selection};
use super::site::Site;
use crate::semantics::{BitVector, Word};

/// How far from the last match to look. Selection reorders calls only within a block.
const WINDOW: usize = 64;

/// One thread's execution of inline assembly or of an unknown intrinsic.
#[derive(Clone, PartialEq)]
pub(crate) struct UnknownCall {
    /// A hash of the callee.
    pub(super) identity: u64,
    pub(super) selection: Arc<Selection>,
    pub(super) inputs: Box<[(Slot, Word)]>,
    /// The dwords of the result.
    pub(super) results: Box<[Word]>,
    pub(super) is_event: bool,
}

/// The calls of each thread of the workgroup, in order. It is empty if there were none.
pub(crate) type UnknownCalls = Vec<Vec<UnknownCall>>;

/// An uninterpreted instruction, as one thread executes it.
pub(super) struct Candidate<'a> {
    pub operation: &'a Operation,
    /// Every 16 bits of its operands, in the order of the call's where that is known.
    pub operands: Vec<Word>,
    /// The fields that `operation` does not account for. Each must be an operand of the call, unless it is zero.
    pub immediates: &'a [i64],
    pub channels: Option<Channels>,
}

impl UnknownCall {
    /// The lanes that the instruction must be given, each with whether its order is known.
    fn wanted(&self) -> impl Iterator<Item = (Word, bool)> {
        let Selection { lanes, ordered, .. } = &*self.selection;
        self.inputs.iter().filter_map(move |&(slot, word)| {
            let Slot::Operand { number, lane } = slot else { return None };
            let is_wanted = lanes[number as usize] >> lane.min(63) & 1 != 0;
            is_wanted.then_some((word, ordered >> number.min(63) & 1 != 0))
        })
    }

    fn has_operands_of(&self, candidate: &Candidate) -> bool {
        let lanes_of = |&immediate: &i64| [0, 16].map(|offset| Word::defined(immediate as u64).field(offset, 16));
        let in_fields = candidate.immediates.iter().flat_map(lanes_of).chain([Word::ZERO]);
        let in_fields = in_fields.filter(|_| !candidate.immediates.is_empty());
        let mut in_order = candidate.operands.iter();
        let anywhere = candidate.operands.iter().copied().chain(in_fields);
        let is_given = |(lane, is_ordered): (Word, bool)| match is_ordered {
            true => in_order.any(|given| given.refines(lane)),
            false => lane.known == 0 || anywhere.clone().any(|given| given.refines(lane)),
        };
        let is_asked_for = |immediate: &i64| {
            *immediate == 0 || self.wanted().any(|(lane, _)| lane.known != 0 && lanes_of(immediate)[0].refines(lane))
        };
        self.wanted().all(is_given) && candidate.immediates.iter().all(is_asked_for)
    }

    /// Whether it loads every channel that `candidate` does.
    fn has_channels_of(&self, candidate: &Candidate) -> bool {
        self.selection.channels.zip(candidate.channels).is_none_or(|(own, other)| other.mask & !own.mask == 0)
    }

    /// The dwords of the result, as an instruction that loads `channels` gives them.
    pub(super) fn results_for(&self, channels: Option<Channels>) -> Vec<Word> {
        let Some((own, wanted)) = self.selection.channels.zip(channels) else { return self.results.to_vec() };
        let dword = |channel| own.position(channel, self.results.len()).map_or(Word::UNDEFINED, |at| self.results[at]);
        wanted.iter().map(dword).collect()
    }
}

/// An uninterpreted instruction that stands for no call.
#[derive(Clone, Copy)]
pub(crate) struct Stray<'m> {
    pub site: Site<'m>,
    /// What sets it apart from a call that has its name and its operands, if there is one.
    pub field: Option<Field>,
}

/// How far a run of machine code has found its uninterpreted instructions among the calls of its IR.
#[derive(Default)]
pub(crate) struct Matching<'m> {
    /// For each thread, the position after that of its last match.
    positions: Vec<usize>,
    identities: FxHashSet<u64>,
    pub first_stray: Option<Stray<'m>>,
}

impl<'m> Matching<'m> {
    /// The call of `thread` that `candidate`, at `site`, most likely stands for. Of equally good ones, it is the next in
    /// order.
    pub(super) fn find<'c>(
        &mut self,
        calls: &'c [Vec<UnknownCall>],
        thread: usize,
        site: Site<'m>,
        candidate: &Candidate,
    ) -> Option<&'c UnknownCall> {
        self.positions.resize(calls.len(), 0);
        let (own, next) = (calls.get(thread)?, &mut self.positions[thread]);
        let nearby = (*next..own.len()).take(WINDOW).chain((0..*next).rev().take(WINDOW));
        let operation = |at: usize| &own[at].selection.operation;
        let mut alike =
            nearby.filter(|&at| operation(at).has_name_of(candidate.operation) && own[at].has_operands_of(candidate));
        let mut same = alike.clone().filter(|&at| operation(at).first_difference(candidate.operation).is_none());
        let Some(at) = same.clone().find(|&at| own[at].has_channels_of(candidate)).or_else(|| same.next()) else {
            let field = alike.next().and_then(|at| operation(at).first_difference(candidate.operation));
            self.first_stray.get_or_insert(Stray { site, field });
            return None;
        };
        *next = at + 1;
        self.identities.insert(own[at].identity);
        Some(&own[at])
    }

    /// Whether each instruction stood for one of `calls`, and each callee among them had an instruction.
    pub fn is_complete(&self, calls: &UnknownCalls) -> bool {
        let is_matched = |call: &UnknownCall| self.identities.contains(&call.identity);
        !calls.is_empty() && self.first_stray.is_none() && calls.iter().flatten().all(is_matched)
    }
}
