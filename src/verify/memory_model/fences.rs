//! Recovers the positions of the IR's fences in machine code that no longer contains them.
//!
//! A fence synchronizes through the barrier or the atomic next to it, which we call its anchor. Anchors survive into
//! the machine code, where each is matched to the IR by its kind and the name of its pointer. If several in the IR
//! match, only the ordering that all of them have is required.
//!
//! ```text
//! fence syncscope("workgroup") release          S_WAITCNT lgkmcnt(0)
//! call void @llvm.amdgcn.s.barrier()      =>    S_BARRIER
//! fence syncscope("workgroup") acquire          BUFFER_GL0_INV
//! ```

use rustc_hash::{FxHashMap, FxHashSet};

use super::order::{Order, Orders, Scope, awaits_barrier, signals_barrier};
use crate::ir::{Function, InstRef, MemFlags};
use crate::llvm_ir::{IrFence, IrModule};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Anchor {
    /// The two halves of a barrier, which are separate instructions on RDNA4.
    Signal,
    Wait,
    Load,
    Store,
    ReadModifyWrite,
}

/// The ordering that the fences require at each anchor, keyed by its kind and its pointer. The entry without a pointer
/// holds what all anchors of that kind have in common.
pub(super) struct Fences<'s>(FxHashMap<(Anchor, Option<&'s str>), Orders>);

impl<'s> Fences<'s> {
    pub fn of(func: &'s Function) -> Self {
        let (module, mut fences) = (IrModule::of(func), FxHashMap::default());
        let lines = Vec::from_iter(module.body(func).filter(|line| !line.is_empty()));
        let body = IrCfg::new(&module, &lines);
        for (at, (anchor, pointer)) in
            lines.iter().enumerate().flat_map(|(at, line)| anchors(line).map(move |it| (at, it)))
        {
            let unless = |others: [Anchor; 2], order| if others.contains(&anchor) { Order::default() } else { order };
            let orders = Orders {
                release: unless(
                    [Anchor::Load, Anchor::Wait],
                    body.fenced(at, &body.predecessors, |fence| fence.release),
                ),
                acquire: unless(
                    [Anchor::Store, Anchor::Signal],
                    body.fenced(at, &body.successors, |fence| fence.acquire),
                ),
            };
            for key in [(anchor, pointer), (anchor, None)] {
                let Orders { release, acquire } = fences.entry(key).or_insert(orders);
                (*release, *acquire) = (release.common(orders.release), acquire.common(orders.acquire));
            }
        }
        Self(fences)
    }

    /// What the fences around `inst` ask for. `None` if the IR has nothing like it.
    pub fn around(&self, inst: InstRef) -> Option<Orders> {
        let half = |is_half: bool, anchor| {
            if is_half { self.0.get(&(anchor, None)).copied() } else { Some(Orders::default()) }
        };
        if signals_barrier(inst) || awaits_barrier(inst) {
            let (signal, wait) =
                (half(signals_barrier(inst), Anchor::Signal)?, half(awaits_barrier(inst), Anchor::Wait)?);
            return Some(Orders { release: signal.release, acquire: wait.acquire });
        }
        // An instruction with several memory operands was merged from several in the IR, so it cannot be matched to
        // one.
        let mut accesses = inst.mem_operands();
        let access = accesses.next().filter(|access| access.is_atomic() && accesses.next().is_none())?;
        let anchor = match (access.is(MemFlags::LOAD), access.is(MemFlags::STORE)) {
            (true, true) => Anchor::ReadModifyWrite,
            (true, false) => Anchor::Load,
            (false, _) => Anchor::Store,
        };
        let pointer = inst.func.pointer_of(access).and_then(|pointer| pointer.strip_prefix("%ir."));
        let orders = [pointer, None].into_iter().find_map(|pointer| self.0.get(&(anchor, pointer)));
        orders.copied().filter(|_| !access.is_unordered_atomic())
    }
}

/// The control flow between the lines of an IR function.
struct IrCfg {
    /// The ordering of each line that is a fence. It is the default for other lines, and `None` for a memory access,
    /// where a search ends.
    orders: Vec<Option<Orders>>,
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

impl IrCfg {
    /// A search gives up after this many steps, and then assumes that there is no fence.
    const MAX_STEPS: usize = 1000;

    fn new<'s>(module: &IrModule<'s>, lines: &[&'s str]) -> Self {
        let labels = FxHashMap::from_iter(lines.iter().enumerate().filter_map(|(at, line)| Some((label(line)?, at))));
        let (mut successors, mut predecessors) = (Vec::new(), vec![Vec::new(); lines.len()]);
        for (at, line) in lines.iter().enumerate() {
            let named = line.split("label %").skip(1).map(|rest| labels.get(rest.split([',', ' ']).next()?).copied());
            let next = lines.get(at + 1).filter(|next| label(next).is_none()).map(|_| Some(at + 1));
            let all: Vec<_> = named.chain(next).collect::<Option<_>>().unwrap_or_default();
            all.iter().for_each(|&to| predecessors[to].push(at));
            successors.push(all);
        }
        // A branch that could not be followed may lead anywhere.
        if lines.iter().zip(&successors).any(|(line, all)| line.contains("label %") && all.is_empty()) {
            labels.values().for_each(|&at| predecessors[at].clear());
        }
        let orders = lines.iter().map(|line| match IrFence::parse(line) {
            Some(fence) => {
                let (fence, limit) = (Orders::of_atomic(fence.atomic), synchronized_spaces(module, fence));
                Some(Orders { release: fence.release.common(limit), acquire: fence.acquire.common(limit) })
            }
            None => (anchors(line).next().is_none() && !may_access_memory(code(line))).then(Orders::default),
        });
        Self { orders: orders.collect(), successors, predecessors }
    }

    /// What the fences order on every path from the line `start` to another access, or to an end of the function.
    fn fenced(&self, start: usize, neighbours: &[Vec<usize>], side: fn(Orders) -> Order) -> Order {
        let (mut pending, mut seen, mut common) = (vec![(start, Order::default())], FxHashSet::default(), None);
        while let Some((at, order)) = pending.pop() {
            let mut end = |order: Order| common = Some(common.map_or(order, |common| order.common(common)));
            if neighbours[at].is_empty() {
                end(order);
            }
            // Do not stop at the starting line itself, since a loop that spins on a flag repeats its atomic without a
            // fence.
            for &next in neighbours[at].iter().filter(|&&next| next != start && seen.insert((next, order))) {
                match self.orders[next] {
                    Some(fence) => pending.push((next, order.both(side(fence)))),
                    None => end(order),
                }
            }
            if seen.len() > Self::MAX_STEPS || common == Some(Order::default()) {
                return Order::default();
            }
        }
        common.unwrap_or_default()
    }
}

fn label(line: &str) -> Option<&str> {
    line.split(" ;").next()?.trim_end().strip_suffix(':')
}

/// The instruction without its result.
fn code(line: &str) -> &str {
    line.split_once(" = ").filter(|_| line.starts_with('%')).map_or(line, |(_, code)| code)
}

/// The halves of a barrier, or an atomic with the name of its pointer.
fn anchors(line: &str) -> impl Iterator<Item = (Anchor, Option<&str>)> {
    let code = code(line);
    let starts = [
        ("load atomic ", Anchor::Load),
        ("store atomic ", Anchor::Store),
        ("atomicrmw ", Anchor::ReadModifyWrite),
        ("cmpxchg ", Anchor::ReadModifyWrite),
    ];
    let atomic =
        starts.into_iter().find(|(start, _)| code.starts_with(start)).map(|(_, anchor)| (anchor, pointer(code)));
    let halves: &[_] = match code.split_once("call void @llvm.amdgcn.s.barrier").map(|(_, rest)| rest) {
        Some(rest) if rest.starts_with("()") => &[Anchor::Signal, Anchor::Wait],
        Some(rest) if rest.starts_with(".signal(i32 -1)") => &[Anchor::Signal],
        Some(rest) if rest.starts_with(".wait(i16 -1)") => &[Anchor::Wait],
        _ => &[],
    };
    atomic.into_iter().chain(halves.iter().map(|&half| (half, None)))
}

/// The name of an atomic's address, without its `%`. A store has its address second, and a load has its type first.
fn pointer(code: &str) -> Option<&str> {
    let operand = code.split(',').nth(usize::from(code.starts_with("load") || code.starts_with("store")))?;
    operand.split(' ').find_map(|word| word.strip_prefix('%')).filter(|name| !name.starts_with('"'))
}

/// Whether an IR instruction may access memory. An intrinsic may if it takes a pointer or a descriptor, and one that
/// can end the wave is treated the same.
fn may_access_memory(code: &str) -> bool {
    let is_pure = || {
        code.contains("@llvm.") && !["ptr", "buffer", "image", "kill", "demote"].iter().any(|word| code.contains(word))
    };
    code.starts_with("store ")
        || code.starts_with("load ") && !code.contains("!invariant.load")
        || (code.starts_with("call ") || code.contains(" call ")) && !is_pure()
}

/// An `!mmra` annotation can confine a fence to global memory or to LDS.
fn synchronized_spaces<'s>(module: &IrModule<'s>, fence: IrFence<'s>) -> Order {
    let tags = fence.mmra.map(|node| module.strings_under(node)).unwrap_or_default();
    let is_confined = tags.iter().any(|tag| ["amdgpu-synchronize-as", "amdgpu-as"].contains(tag));
    let scope = |space| if !is_confined || tags.contains(&space) { Scope::System } else { Scope::Wave };
    Order { global: scope("global"), lds: scope("local") }
}
