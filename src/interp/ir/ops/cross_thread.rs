//! Intrinsics that move values between the threads of a wave, or depend on a thread's place in it.
//!
//! No pass keeps what an inactive thread holds, so to read that gives undefined bits.

use crate::interp::ThreadMask;
use crate::interp::ir::context::Context;
use crate::interp::ir::registers::{Column, Columns, Registers};
use crate::interp::routing::{DppRouting, PermuteRouting, Route, count_below, permlane_source, swizzle_source};
use crate::semantics::generic::{Element, Environment};
use crate::semantics::{BitVector, Reduction, Word};

pub(in crate::interp::ir) struct CrossThread {
    pub kind: Shuffle,
    pub value: Columns,
    /// What a thread gets if it takes nothing from `value`. Only some kinds read it.
    pub old: Columns,
    /// Lane numbers, addresses, selectors or masks, as the kind says.
    pub controls: [Column; 2],
    pub result: Columns,
}

pub(in crate::interp::ir) enum Shuffle {
    ReadFirst,
    /// The first control names the thread.
    Read,
    Write,
    SetInactive,
    Dpp(DppRouting),
    PermuteRow {
        other_row: bool,
        reads_inactive: bool,
        zero_fills: bool,
    },
    SwapHalves,
    /// Each thread fetches from, or sends to, the thread whose address is its first control.
    Gather(PermuteRouting),
    Scatter(PermuteRouting),
    Swizzle(u32),
    Ballot,
    /// Whether the bit is set in some active thread of the quad.
    QuadVote,
    /// The thread's own bit of its own copy of a mask.
    OwnBit,
    /// The same, of a mask that all threads must share.
    InverseBallot,
    /// The thread's own value, if all threads share the first control.
    IfUniform,
    /// Adds to `old` the bits of a mask that stand for earlier threads, where bit 0 stands for this thread.
    CountBelow(u32),
    Reduce(Reduction),
}

impl CrossThread {
    pub(super) fn execute(&self, context: &mut Context) {
        let (program, active, exec) = (context.group.program, context.active, context.wave.exec);
        let (environment, registers) = (context.environment(), &mut context.wave.registers);
        let wave = View { registers, active, exec, size: program.interface.wave.threads(), environment };
        let is_uniform = matches!(self.kind, Shuffle::ReadFirst | Shuffle::Read | Shuffle::Ballot | Shuffle::Reduce(_));
        let threads = if is_uniform { ThreadMask::only(active.first()) } else { active };
        let mut results = Vec::with_capacity(self.result.count * threads.count());
        for (index, width) in self.result.iter().map(|column| program.widths[column]).enumerate() {
            let element = |thread| self.element(&wave, index, width, thread).unwrap_or(Element::undefined(width));
            results.extend(threads.iter().map(element));
        }
        for (column, results) in self.result.iter().zip(results.chunks(threads.count())) {
            active
                .iter()
                .zip(results.iter().cycle())
                .for_each(|(thread, &result)| registers.set(column, thread, result));
        }
    }

    /// Column `index` of the result in `thread`. `None` where that is undefined.
    fn element(&self, wave: &View, index: usize, width: u32, thread: usize) -> Option<Element> {
        let &View { registers, active, .. } = wave;
        let (value, [first, second]) = (self.value.first + index, self.controls);
        let read = |other| active.has(other).then(|| registers.get(value, other));
        let read_or_zero = |other| read(other).unwrap_or(Element::ZERO);
        let old = || registers.get(self.old.first + index, thread);
        let addressed = |thread, routing: PermuteRouting| routing.addressed(registers.word(first, thread), thread);
        Some(match self.kind {
            Shuffle::ReadFirst => read(active.first())?,
            Shuffle::Read => read(wave.named_thread(first)?)?,
            Shuffle::Write if thread == wave.named_thread(first)? => wave.uniform(value)?,
            Shuffle::SetInactive if wave.exec.has(thread) => read(thread)?,
            Shuffle::Write | Shuffle::SetInactive => old(),
            Shuffle::Dpp(ref routing) => match routing.route(thread, active) {
                Route::From(other) => read(other)?,
                Route::Zero => Element::ZERO,
                Route::Keep => old(),
            },
            Shuffle::PermuteRow { other_row, reads_inactive, zero_fills } => {
                let selectors = [wave.uniform(first)?.word(), wave.uniform(second)?.word()];
                match read(permlane_source(selectors, other_row, thread)?) {
                    found if reads_inactive => found?,
                    found => found.unwrap_or_else(|| if zero_fills { Element::ZERO } else { old() }),
                }
            }
            Shuffle::SwapHalves => read(thread ^ 32)?,
            Shuffle::Gather(routing) if routing.reads_inactive => read(addressed(thread, routing)?)?,
            Shuffle::Gather(routing) => read_or_zero(addressed(thread, routing)?),
            Shuffle::Scatter(routing) => active.iter().try_fold(Element::ZERO, |received, sender| {
                if addressed(sender, routing)? == thread { read(sender) } else { Some(received) }
            })?,
            Shuffle::Swizzle(pattern) => read_or_zero(swizzle_source(pattern, thread)),
            Shuffle::Ballot => active.ballot(|other| registers.word(self.value.first, other)).low(width).into(),
            Shuffle::QuadVote => {
                let quad = ThreadMask(ThreadMask::only(thread).whole_quads().0 & active.0);
                quad.iter().fold(Word::ZERO, |any, other| any | registers.word(value, other)).into()
            }
            Shuffle::OwnBit => registers.word(value, thread).bit(thread as u32).into(),
            Shuffle::InverseBallot => wave.uniform(value)?.word().bit(thread as u32).into(),
            Shuffle::IfUniform => wave.uniform(first).and(read(thread))?,
            Shuffle::CountBelow(start) => {
                old().word().wrapping_add(count_below(registers.word(value, thread), start, thread)?).low(width).into()
            }
            Shuffle::Reduce(reduction) => {
                let values = &active.pack(|other| registers.word(value, other))[..active.count()];
                reduction.eval(values, false, wave.environment.rules, wave.environment.nondeterminism).into()
            }
        })
    }
}

struct View<'v> {
    registers: &'v Registers,
    active: ThreadMask,
    /// The threads that are active outside whole-wave mode.
    exec: ThreadMask,
    size: u32,
    environment: Environment,
}

impl View<'_> {
    /// An operand that must be the same in all threads. In whole-wave mode, only those of `exec` are sure to have it.
    fn uniform(&self, column: Column) -> Option<Element> {
        let first = self.registers.get(column, self.exec.first());
        self.exec.iter().all(|thread| self.registers.get(column, thread) == first).then_some(first)
    }

    fn named_thread(&self, column: Column) -> Option<usize> {
        Some((self.uniform(column)?.value()? % u64::from(self.size)) as usize)
    }
}
