//! Assigns an offset to each stack object.

use rustc_hash::FxHashMap;

use crate::ir::{Convention, Function, StackObject};
use crate::source::{Diagnostic, Kind};
use crate::target::calls::{BASE_POINTER, FRAME_POINTER, STACK_ALIGNMENT, STACK_POINTER};
use crate::target::gfx11::MAX_SCRATCH_OFFSET;
use crate::target::{Flags, PhysReg};

/// The register that the offsets of stack objects are relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FrameBase {
    /// A kernel's frame starts at address zero, so it needs no register.
    Zero {
        calls: bool,
    },
    StackPointer,
    /// A copy of the incoming stack pointer. A function that calls needs one, since it moves the stack pointer.
    FramePointer,
    /// The incoming stack pointer rounded up, for an object that needs more alignment than the stack has.
    Realigned {
        alignment: i64,
    },
}

impl FrameBase {
    fn for_objects(self) -> Option<PhysReg> {
        if let Self::Realigned { .. } = self { Some(FRAME_POINTER) } else { self.for_arguments() }
    }

    /// The register that holds the incoming stack pointer.
    pub fn for_arguments(self) -> Option<PhysReg> {
        match self {
            Self::Zero { .. } => None,
            Self::StackPointer => Some(STACK_POINTER),
            Self::FramePointer => Some(FRAME_POINTER),
            Self::Realigned { .. } => Some(BASE_POINTER),
        }
    }

    /// The callee-saved registers that serve as frame and base pointers.
    pub fn pointers(self) -> &'static [PhysReg] {
        match self {
            Self::Zero { .. } | Self::StackPointer => &[],
            Self::FramePointer => &[FRAME_POINTER],
            Self::Realigned { .. } => &[FRAME_POINTER, BASE_POINTER],
        }
    }
}

pub(super) struct FrameLayout {
    pub base: FrameBase,
    /// The offset of each object. The key is its id, and whether it is a fixed object.
    offsets: FxHashMap<(u32, bool), i64>,
    /// The offset of the saved registers from the incoming stack pointer.
    pub saves_offset: i64,
    pub bytes: u32,
}

impl FrameLayout {
    pub fn of(func: &Function, saved_bytes: u64) -> Result<Self, Diagnostic> {
        let too_large = |what| func.diagnostic(Kind::Unsupported, format!("{what} too much scratch memory"));
        let most = u64::from(func.target.max_scratch_bytes());
        let size = |object: &StackObject| object.size.unwrap_or(0);
        let (arguments, mut objects): (Vec<StackObject>, Vec<_>) = func.frame().objects.iter().partition(|it| it.fixed);
        let base = choose_base(func, &objects);

        let stated = base.for_arguments().map_or(0, |_| func.info.bytes_in_stack_arg_area.into());
        let ends = arguments.iter().map(|argument| argument.offset.unsigned_abs().saturating_add(size(argument)));
        let saves_offset = ends.fold(stated, u64::max).min(most).next_multiple_of(4);
        let mut end = saves_offset + saved_bytes;
        if end > MAX_SCRATCH_OFFSET as u64 {
            return Err(too_large("the arguments take"));
        }

        // Small objects first, so that spill slots stay within reach of the offset field.
        objects.sort_by_key(|object| (size(object), object.id));
        let mut offsets = FxHashMap::from_iter(arguments.iter().map(|argument| ((argument.id, true), argument.offset)));
        for object in objects {
            let start = end.checked_next_multiple_of(object.alignment.max(4)).unwrap_or(u64::MAX);
            offsets.insert((object.id, false), start as i64);
            end = start.saturating_add(size(&object));
        }
        let slack = if let FrameBase::Realigned { alignment } = base { alignment.unsigned_abs() } else { 0 };
        let unit = if matches!(base, FrameBase::Zero { calls: false } | FrameBase::StackPointer) {
            4
        } else {
            STACK_ALIGNMENT
        };
        let bytes = end.saturating_add(slack).checked_next_multiple_of(unit).filter(|&bytes| bytes <= most);
        let bytes = bytes.ok_or_else(|| too_large("the stack frame takes"))? as u32;
        Ok(Self { base, offsets, saves_offset: saves_offset as i64, bytes })
    }

    /// The address of a stack object, as a base register, if it needs one, and an offset.
    pub fn place(&self, id: u32, fixed: bool) -> Option<(Option<PhysReg>, i64)> {
        let base = if fixed { self.base.for_arguments() } else { self.base.for_objects() };
        Some((base, *self.offsets.get(&(id, fixed))?))
    }

    /// Gives the function's stack objects their offsets.
    pub fn record(&self, func: &mut Function) {
        func.lay_out_frame(self.bytes, |object| self.offsets[&(object.id, false)]);
    }
}

fn choose_base(func: &Function, objects: &[StackObject]) -> FrameBase {
    let calls = makes_calls(func);
    match objects.iter().map(|object| object.alignment).max() {
        _ if func.convention() == Convention::Kernel => FrameBase::Zero { calls },
        Some(alignment) if alignment > STACK_ALIGNMENT => FrameBase::Realigned { alignment: alignment as i64 },
        _ if calls => FrameBase::FramePointer,
        _ => FrameBase::StackPointer,
    }
}

/// Whether `func` makes a call that returns to it. A tail call does not count.
pub(crate) fn makes_calls(func: &Function) -> bool {
    func.all_insts().any(|inst| inst.is(Flags::CALL) && !inst.is(Flags::RETURN))
}
