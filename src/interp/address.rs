//! Address spaces, and addresses in them.

use std::fmt;
use std::ops::Range;

/// The size of a page. It is 64 so that a `u64` mask has one bit for each byte.
pub(crate) const PAGE_BYTES: u64 = 64;

/// A flat address points into LDS or into scratch if its high dword is one of these.
pub(crate) const LOCAL_APERTURE: u64 = 0x1_0000;
pub(crate) const PRIVATE_APERTURE: u64 = 0x2_0000;

/// The low half of the descriptor through which a chip without flat scratch reaches the stack. Its high half is never
/// read, since the interpreter does not interleave the threads' stacks as hardware does.
pub(super) const SCRATCH_DESCRIPTOR: u64 = 0x8000_2000_0000_0000;

/// Where the stack of a callable function starts. Its caller's objects lie below. A kernel's starts at 0.
pub(super) const STACK_POINTER_AT_ENTRY: u64 = 0x1_0000;
pub(crate) const STACK_END: u64 = 1 << 24;

/// Where the interpreter puts the LDS variables that LLVM has yet to give an address. Those that it has given one lie
/// below, and the LDS that a made-up argument points to lies above.
pub(super) const LDS_VARIABLES: Range<u64> = 0x4_0000..1 << 23;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Space {
    Global,
    /// LDS.
    Local,
    /// The scratch memory of one thread of the workgroup.
    Private(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Address {
    pub space: Space,
    pub offset: u64,
}

impl Address {
    pub fn global(offset: u64) -> Self {
        Self { space: Space::Global, offset }
    }

    /// Where `thread` of the workgroup finds the flat address `offset`, which was computed from `base`.
    pub(super) fn flat(base: u64, offset: u64, thread: u32) -> Self {
        match base >> 32 {
            LOCAL_APERTURE => Self { space: Space::Local, offset: offset & 0xffff_ffff },
            PRIVATE_APERTURE => Self { space: Space::Private(thread), offset: offset & 0xffff_ffff },
            _ => Self::global(offset),
        }
    }

    pub fn is_in_unplaced_variable(self) -> bool {
        self.space == Space::Local && LDS_VARIABLES.contains(&self.offset)
    }

    /// Whether it may lie in a stack object or an LDS variable, whose address the compiler chooses.
    pub fn may_be_in_own_object(self) -> bool {
        matches!(self.space, Space::Private(_)) || self.space == Space::Local && self.offset < LDS_VARIABLES.end
    }

    pub fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }

    /// The start of the page that holds this byte.
    pub fn page(self) -> Self {
        Self { offset: self.offset & !(PAGE_BYTES - 1), ..self }
    }

    /// This byte's index in its page, and how many of the `bytes` from here on fit in that page.
    pub(super) fn within_page(self, bytes: u32) -> (usize, u32) {
        let index = self.offset % PAGE_BYTES;
        (index as usize, bytes.min((PAGE_BYTES - index) as u32))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.space {
            Space::Global => write!(out, "address {:#x}", self.offset),
            Space::Local => write!(out, "LDS address {:#x}", self.offset),
            Space::Private(_) => write!(out, "scratch address {:#x}", self.offset),
        }
    }
}
