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

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::order::{Order, Orders, Scope, awaits_barrier, signals_barrier};
use crate::entity::IdVec;
use crate::ir::{Function, InstRef, MemFlags};
use crate::llvm_ir::{Access, Body, Callee, InstId, Instruction, IrModule, Operation, TypeKind};
use crate::target::WORKGROUP_BARRIER;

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
type Anchors<'s> = FxHashMap<(Anchor, Option<&'s str>), Orders>;

pub(super) struct Fences<'s> {
    func: &'s Function,
    /// Most functions have no barrier or atomic, so the IR is read only when one is met.
    anchors: OnceCell<Anchors<'s>>,
}

impl<'s> Fences<'s> {
    pub fn of(func: &'s Function) -> Self {
        Self { func, anchors: OnceCell::new() }
    }

    fn at(&self, anchor: Anchor, pointer: Option<&str>) -> Option<Orders> {
        let read = || {
            let module = IrModule::of(self.func);
            module.parsed_body(self.func).map(|body| fenced_anchors(&module, &body)).unwrap_or_default()
        };
        self.anchors.get_or_init(read).get(&(anchor, pointer)).copied()
    }

    /// What the fences around `inst` ask for. `None` if the IR has nothing like it.
    pub fn around(&self, inst: InstRef) -> Option<Orders> {
        let half = |is_half: bool, anchor| {
            if is_half { self.at(anchor, None) } else { Some(Orders::default()) }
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
        let orders = [pointer, None].into_iter().find_map(|pointer| self.at(anchor, pointer));
        orders.filter(|_| !access.is_unordered_atomic())
    }
}

fn fenced_anchors<'s>(module: &IrModule<'s>, body: &Body<'s>) -> Anchors<'s> {
    let (cfg, mut all) = (IrCfg::new(module, body), Anchors::default());
    for (at, inst) in body.insts.iter() {
        for (anchor, pointer) in anchors(body, inst) {
            let mut orders = Orders::default();
            if !matches!(anchor, Anchor::Load | Anchor::Wait) {
                orders.release = cfg.fenced(at, &cfg.predecessors, |fence| fence.release);
            }
            if !matches!(anchor, Anchor::Store | Anchor::Signal) {
                orders.acquire = cfg.fenced(at, &cfg.successors, |fence| fence.acquire);
            }
            for key in [(anchor, pointer), (anchor, None)] {
                let Orders { release, acquire } = all.entry(key).or_insert(orders);
                (*release, *acquire) = (release.common(orders.release), acquire.common(orders.acquire));
            }
        }
    }
    all
}

type Edges = IdVec<InstId, SmallVec<[InstId; 2]>>;

/// The control flow between the instructions of an IR function.
struct IrCfg {
    /// The ordering of each fence. It is the default for other instructions, and `None` for a memory access, where a
    /// search ends.
    orders: IdVec<InstId, Option<Orders>>,
    successors: Edges,
    predecessors: Edges,
}

impl IrCfg {
    /// A search gives up after this many steps, and then assumes that there is no fence.
    const MAX_STEPS: usize = 1000;

    fn new<'s>(module: &IrModule<'s>, body: &Body<'s>) -> Self {
        let mut successors = Edges::filled(body.insts.len(), SmallVec::new());
        let mut predecessors = successors.clone();
        for (id, block) in body.blocks.iter() {
            let branches = body.successors(id).into_iter().map(|to| (block.terminator, body.blocks[to].first));
            for (from, to) in block.insts().zip(block.insts().skip(1)).chain(branches) {
                successors[from].push(to);
                predecessors[to].push(from);
            }
        }
        let orders = body.insts.iter().map(|(_, inst)| match inst.operation {
            Operation::Fence(atomic) => {
                let (fence, limit) = (Orders::of_atomic(atomic), synchronized_spaces(module, inst));
                Some(Orders { release: fence.release.common(limit), acquire: fence.acquire.common(limit) })
            }
            _ => (anchors(body, inst).is_empty() && !may_access_memory(body, inst)).then(Orders::default),
        });
        Self { orders: orders.collect(), successors, predecessors }
    }

    /// What the fences order on every path from `start` to another access, or to an end of the function.
    fn fenced(&self, start: InstId, neighbours: &Edges, side: fn(Orders) -> Order) -> Order {
        let (mut pending, mut seen, mut common) = (vec![(start, Order::default())], FxHashSet::default(), None);
        while let Some((at, order)) = pending.pop() {
            let mut end = |order: Order| common = Some(common.map_or(order, |common| order.common(common)));
            if neighbours[at].is_empty() {
                end(order);
            }
            // Do not stop at `start` itself, since a loop that spins on a flag repeats its atomic without a fence.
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

/// The halves of a barrier, or an atomic with the name of its pointer.
fn anchors<'s>(body: &Body<'s>, inst: &Instruction) -> SmallVec<[(Anchor, Option<&'s str>); 2]> {
    let atomic = |anchor, access: Access| access.atomic.map(|_| (anchor, body.values[access.pointer].name));
    let anchor = match inst.operation {
        Operation::Load(access) => atomic(Anchor::Load, access),
        Operation::Store { access, .. } => atomic(Anchor::Store, access),
        Operation::AtomicRmw { access, .. } | Operation::CmpXchg { access, .. } => {
            atomic(Anchor::ReadModifyWrite, access)
        }
        Operation::Call(ref call) if let Callee::Direct(name) = call.callee => {
            let barrier = call.values().next().and_then(|barrier| body.immediate(barrier));
            let is_for_workgroup = barrier.is_some_and(|number| number as i16 == WORKGROUP_BARRIER);
            match name.strip_prefix("llvm.amdgcn.s.barrier") {
                Some("") => return smallvec![(Anchor::Signal, None), (Anchor::Wait, None)],
                Some(".signal" | ".signal.isfirst") if is_for_workgroup => Some((Anchor::Signal, None)),
                Some(".wait") if is_for_workgroup => Some((Anchor::Wait, None)),
                _ => None,
            }
        }
        _ => None,
    };
    anchor.into_iter().collect()
}

/// Whether an instruction that is no anchor may access memory. An intrinsic may if it takes a pointer or a descriptor,
/// and one that can end the wave is treated the same.
fn may_access_memory(body: &Body, inst: &Instruction) -> bool {
    match &inst.operation {
        Operation::Store { .. } => true,
        Operation::Load(_) => !inst.metadata.has("invariant.load"),
        Operation::Call(call) => match call.callee {
            Callee::Direct(name) if name.starts_with("llvm.") => {
                ["buffer", "image", "kill", "demote"].iter().any(|word| name.contains(word))
                    || call.values().any(|value| matches!(body.type_of(value).element().kind, TypeKind::Pointer(_)))
            }
            _ => true,
        },
        _ => false,
    }
}

/// An `!mmra` annotation can confine a fence to global memory or to LDS.
fn synchronized_spaces<'s>(module: &IrModule<'s>, fence: &Instruction<'s>) -> Order {
    let tags = fence.metadata.get("mmra").map(|node| module.strings_under(node)).unwrap_or_default();
    let is_confined = tags.iter().any(|tag| ["amdgpu-synchronize-as", "amdgpu-as"].contains(tag));
    let scope = |space| if !is_confined || tags.contains(&space) { Scope::System } else { Scope::Wave };
    Order { global: scope("global"), lds: scope("local") }
}
