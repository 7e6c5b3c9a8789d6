//! Finds where the IR's fences were, in code that no longer has them.
//!
//! A fence synchronizes through the barrier or the atomic next to it, and those survive. Each is matched to the IR by
//! its kind and the name of its pointer. Where several match, only what all of them have counts.
//!
//! ```text
//! fence syncscope("workgroup") release          S_WAITCNT lgkmcnt(0)
//! call void @llvm.amdgcn.s.barrier()      =>    S_BARRIER
//! fence syncscope("workgroup") acquire          BUFFER_GL0_INV
//! ```

use rustc_hash::FxHashMap;

use super::order::{Order, Orders, Scope};
use crate::ir::{Function, InstRef};
use crate::syntax::llvm_ir::IrModule;
use crate::target::op;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Anchor {
    Barrier,
    Load,
    Store,
    ReadModifyWrite,
}

/// By anchor and pointer. The entry with no pointer is for all anchors of that kind.
pub(super) struct Fences<'s>(FxHashMap<(Anchor, Option<&'s str>), Orders>);

impl<'s> Fences<'s> {
    pub fn of(func: &'s Function) -> Self {
        let module = IrModule::of(func);
        // Each barrier and atomic, with the fences that no other access separates from it.
        let mut anchors: Vec<(Anchor, Option<&str>, Orders)> = Vec::new();
        let (mut release, mut follows_anchor) = (Order::default(), false);
        for line in module.body(func) {
            let code = line.split_once(" = ").map_or(line, |(_, code)| code);
            if let Some(words) = code.strip_prefix("fence ") {
                let (fence, limit) = (Orders::of_words(words.split([' ', ','])), synchronized_spaces(&module, words));
                release = release.both(fence.release.common(limit));
                if let Some((.., orders)) = anchors.last_mut().filter(|_| follows_anchor) {
                    orders.acquire = orders.acquire.both(fence.acquire.common(limit));
                }
            } else if let Some(anchor) = anchor(code) {
                let release = Some(std::mem::take(&mut release)).filter(|_| anchor != Anchor::Load).unwrap_or_default();
                anchors.push((anchor, pointer(code), Orders { release, acquire: Order::default() }));
                follows_anchor = anchor != Anchor::Store;
            } else if separates(code) {
                (release, follows_anchor) = (Order::default(), false);
            }
        }
        let mut fences = FxHashMap::default();
        for (anchor, pointer, orders) in anchors {
            for key in [(anchor, pointer), (anchor, None)] {
                let Orders { release, acquire } = fences.entry(key).or_insert(orders);
                (*release, *acquire) = (release.common(orders.release), acquire.common(orders.acquire));
            }
        }
        Self(fences)
    }

    /// What the fences around `inst` ask for. `None` if the IR has nothing like it.
    pub fn around(&self, inst: InstRef) -> Option<Orders> {
        if inst.opcode() == op::S_BARRIER {
            return self.0.get(&(Anchor::Barrier, None)).copied();
        }
        // An instruction with several memory operands was merged from several places.
        let mut accesses = inst.memory_accesses();
        let access = accesses.next().filter(|access| access.is_atomic() && accesses.next().is_none())?;
        let anchor = match (access.says("load"), access.says("store")) {
            (true, true) => Anchor::ReadModifyWrite,
            (true, false) => Anchor::Load,
            (false, _) => Anchor::Store,
        };
        let pointer = access.pointer().and_then(|pointer| pointer.strip_prefix("%ir."));
        let orders = [pointer, None].into_iter().find_map(|pointer| self.0.get(&(anchor, pointer)));
        orders.copied().filter(|_| !access.says("unordered"))
    }
}

fn anchor(code: &str) -> Option<Anchor> {
    let starts = [
        ("load atomic ", Anchor::Load),
        ("store atomic ", Anchor::Store),
        ("atomicrmw ", Anchor::ReadModifyWrite),
        ("cmpxchg ", Anchor::ReadModifyWrite),
    ];
    let atomic = starts.into_iter().find(|(start, _)| code.starts_with(start)).map(|(_, anchor)| anchor);
    atomic.or(code.contains("call void @llvm.amdgcn.s.barrier()").then_some(Anchor::Barrier))
}

/// The name of an atomic's address, without its `%`. A store has its address second, and a load has its type first.
fn pointer(code: &str) -> Option<&str> {
    let operand = code.split(',').nth(usize::from(code.starts_with("load") || code.starts_with("store")))?;
    operand.split(' ').find_map(|word| word.strip_prefix('%')).filter(|name| !name.starts_with('"'))
}

/// Whether the instruction may access memory, or ends its block.
fn separates(code: &str) -> bool {
    let first = code.split(' ').next().unwrap_or_default();
    ["load", "store", "br", "switch", "ret", "unreachable", "invoke", "callbr"].contains(&first)
        || code.contains("call ") && !code.contains("@llvm.dbg.")
}

/// An `!mmra` annotation can confine a fence to global memory or to LDS.
fn synchronized_spaces(module: &IrModule, fence: &str) -> Order {
    let tags = fence.split_once("!mmra ").map(|(_, node)| module.strings_under(node)).unwrap_or_default();
    let is_confined = tags.iter().any(|tag| ["amdgpu-synchronize-as", "amdgpu-as"].contains(tag));
    let scope = |space| if !is_confined || tags.contains(&space) { Scope::Agent } else { Scope::Wave };
    Order { global: scope("global"), lds: scope("local") }
}
