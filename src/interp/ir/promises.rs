//! Checks a run against what the code promises of its accesses taken together: that some memory is invariant, that some
//! accesses do not alias, and that the threads of one instruction do not race.
//!
//! LLVM may do anything on an input that breaks a promise, so such an input is no counterexample.

use rustc_hash::FxHashMap;

use super::linked::Linked;
use super::ops::{Aliasing, Op};
use super::workgroup::Executed;
use crate::interp::{Address, MemorySemantics, Space, Touch};
use crate::source::{Diagnostic, Kind};

#[derive(Clone, Copy, PartialEq, Eq)]
struct User {
    aliasing: Aliasing,
    is_invariant: bool,
    writes: bool,
}

#[derive(Default)]
pub(super) struct Promises {
    /// Pointer arguments may overlap in this run, so aliasing metadata must be checked.
    has_overlap: bool,
    /// The kinds of access that each byte has had.
    users: FxHashMap<Address, Vec<User>>,
    pub broken: Option<Diagnostic>,
}

impl Promises {
    pub fn new(has_overlap: bool) -> Self {
        Self { has_overlap, ..Self::default() }
    }

    pub fn step(&mut self, step: &Executed) {
        let (aliasing, semantics) = match &step.step.op {
            _ if self.broken.is_some() => return,
            Op::Memory(access) => (access.aliasing, access.semantics),
            Op::Bulk(bulk) => (Aliasing::default(), bulk.semantics),
            _ => return,
        };
        let is_invariant = semantics.contains(MemorySemantics::INVARIANT);
        let is_private = |touch: &Touch| matches!(touch.address.space, Space::Private(_));
        let message = if aliasing.excludes_scratch && step.touches.iter().any(is_private) {
            "this address is in scratch, which `!noalias.addrspace` rules out"
        } else if !semantics.contains(MemorySemantics::ATOMIC) && threads_collide(step.touches) {
            "the threads of this access overlap, so the result depends on how it is split into instructions"
        } else if step
            .touches
            .iter()
            .any(|it| self.aliases(step.program, it, User { aliasing, is_invariant, writes: it.writes }))
        {
            "this access overlaps one that LLVM has been told it cannot"
        } else {
            return;
        };
        self.broken = Some(step.site.diagnostic(Kind::Unsupported, message));
    }

    /// Records `touch`, and returns whether it overlaps an earlier access that it is said not to alias.
    fn aliases(&mut self, program: &Linked, touch: &Touch, own: User) -> bool {
        let has_overlap = self.has_overlap;
        let excludes = |write: User, other: User| {
            let [one, two] = [write.aliasing, other.aliasing];
            let are_disjoint = one.is_noalias && two.has_scope
                || two.is_noalias && one.has_scope
                || one.tag.zip(two.tag).is_some_and(|tags| program.disjoint_types.contains(&<[_; 2]>::from(tags)));
            write.writes && (other.is_invariant || has_overlap && are_disjoint)
        };
        let is_shared = touch.address.space == Space::Global;
        bytes_of(touch).filter(|_| is_shared).any(|address| {
            let users = self.users.entry(address).or_default();
            let is_new = !users.contains(&own);
            let is_broken = is_new && users.iter().any(|&user| excludes(user, own) || excludes(own, user));
            users.extend(is_new.then_some(own));
            is_broken
        })
    }
}

fn bytes_of(touch: &Touch) -> impl Iterator<Item = Address> + use<> {
    let start = touch.address;
    (0..touch.bytes).map(move |index| start.plus(index.into()))
}

/// Whether two threads reach one byte with different parts of their accesses, and one of them writes it.
fn threads_collide(touches: &[Touch]) -> bool {
    let (mut progress, mut first_visits) = (FxHashMap::<u32, u64>::default(), FxHashMap::default());
    touches.iter().any(|touch| {
        bytes_of(touch).any(|address| {
            let part = progress.entry(touch.thread).and_modify(|part| *part += 1).or_default();
            let &mut (other_part, other): &mut (u64, &Touch) = first_visits.entry(address).or_insert((*part, touch));
            other.thread != touch.thread && other_part != *part && (other.writes || touch.writes)
        })
    })
}
