//! Assigns an offset to each stack object.

use rustc_hash::FxHashMap;

use crate::codegen::abi::{Abi, Callees};
use crate::ir::{Function, StackObject};
use crate::source::{Diagnostic, Kind};
use crate::target::PhysReg;
use crate::target::calls::{FRAME_POINTER, STACK_ALIGNMENT, STACK_POINTER};

/// The register that the offsets of stack objects are relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FrameBase {
    /// Without a caller, the frame starts at address zero and needs no register.
    Zero {
        has_stack_pointer: bool,
    },
    StackPointer,
    /// A copy of the incoming stack pointer. A function needs one if it moves the stack pointer.
    FramePointer,
    /// The incoming stack pointer rounded up, for an object that needs more alignment than the stack has.
    Realigned {
        alignment: i64,
        base_pointer: PhysReg,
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
            Self::Realigned { base_pointer, .. } => Some(base_pointer),
        }
    }

    /// The callee-saved registers that serve as frame and base pointers.
    pub fn pointers(self) -> impl Iterator<Item = PhysReg> {
        self.for_objects().into_iter().chain(self.for_arguments()).filter(|&reg| reg != STACK_POINTER)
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
    pub fn of(func: &Function, callees: Callees, saved_bytes: u64) -> Result<Self, Diagnostic> {
        let too_large = || func.diagnostic(Kind::Unsupported, "the stack frame takes too much scratch memory");
        let most = u64::from(func.target.max_scratch_bytes());
        let size = |object: &StackObject| object.size.unwrap_or(0);
        let (arguments, mut objects): (Vec<StackObject>, Vec<_>) = func.frame().objects.iter().partition(|it| it.fixed);
        let base = choose_base(func, callees, &objects);

        let stated = base.for_arguments().map_or(0, |_| func.info.bytes_in_stack_arg_area.into());
        let ends = arguments.iter().map(|argument| argument.offset.unsigned_abs().saturating_add(size(argument)));
        let saves_offset = ends.fold(stated, u64::max).min(most).next_multiple_of(4);
        let mut end = saves_offset + saved_bytes;

        // Small objects first, so that spill slots stay within reach of the offset field.
        objects.sort_by_key(|object| (size(object), object.id));
        let mut offsets = FxHashMap::from_iter(arguments.iter().map(|argument| ((argument.id, true), argument.offset)));
        for object in objects {
            let start = end.checked_next_multiple_of(object.alignment.max(4)).unwrap_or(u64::MAX);
            offsets.insert((object.id, false), start as i64);
            end = start.saturating_add(size(&object));
        }
        let slack = if let FrameBase::Realigned { alignment, .. } = base { alignment.unsigned_abs() } else { 0 };
        let unit = if matches!(base, FrameBase::Zero { has_stack_pointer: false } | FrameBase::StackPointer) {
            4
        } else {
            STACK_ALIGNMENT
        };
        let bytes = end.saturating_add(slack).checked_next_multiple_of(unit).filter(|&bytes| bytes <= most);
        let bytes = bytes.ok_or_else(too_large)? as u32;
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

fn choose_base(func: &Function, callees: Callees, objects: &[StackObject]) -> FrameBase {
    let uses_stack_above = !callees.is_empty() || has_dynamic_objects(func);
    // The code that makes an object of variable size also aligns it.
    match objects.iter().filter(|object| object.size.is_some()).map(|object| object.alignment).max() {
        _ if !Abi::of(func).has_caller() => FrameBase::Zero { has_stack_pointer: uses_stack_above },
        Some(alignment) if alignment > STACK_ALIGNMENT => {
            FrameBase::Realigned { alignment: alignment as i64, base_pointer: callees.base_pointer() }
        }
        _ if uses_stack_above => FrameBase::FramePointer,
        _ => FrameBase::StackPointer,
    }
}

/// Whether the function has a stack object whose size is known only at run time.
pub(crate) fn has_dynamic_objects(func: &Function) -> bool {
    func.frame().objects.iter().any(|object| object.size.is_none())
}
