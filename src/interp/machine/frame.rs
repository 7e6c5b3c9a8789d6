//! Lays out a function's stack frame.
//!
//! If the code still has frame indices, we place its objects one after another, above the caller's stack arguments. If
//! LLVM has laid out the frame in another version of the function, we use those offsets instead, so that an object has
//! the same address in both.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::place::Place;
use super::registers::Registers;
use super::subject::Subject;
use crate::interp::address::STACK_END;
use crate::interp::threads::ThreadMask;
use crate::interp::{Interface, Location, Parameter};
use crate::ir::{Convention, Function, InstRef, Operand, StackObject, SymbolKind};
use crate::semantics::Word;
use crate::target::calls::{self, STACK_ALIGNMENT};
use crate::target::{Flags, PhysReg, op};

pub(super) const STACK_POINTER: Place = Place::physical(calls::STACK_POINTER);
/// `$sp_reg`, the name of the stack pointer in MIR until a real register is chosen.
const STACK_POINTER_PLACEHOLDER: Place = Place::physical(PhysReg::special("sp_reg"));
/// The size of an object that the code refers to but the YAML does not describe.
const UNKNOWN_OBJECT_BYTES: u64 = 4096;

struct Object {
    /// The offset from the stack pointer for a fixed object, and otherwise from the start of the local objects.
    offset: u64,
    /// The hidden register that holds its address, if the code uses its frame index.
    address: Option<Place>,
    /// Its size, if its address could escape to a callee. Spill slots cannot, and we leave out an object that the other
    /// version of the function lacks.
    shared_bytes: Option<u64>,
}

/// A stack object of a function that has not yet returned.
pub(super) struct ObjectInUse {
    pub id: u32,
    pub bytes: Range<u64>,
    /// A callee in another module has been given its address.
    pub has_escaped: bool,
}

pub(super) struct Frame {
    /// Keyed by id, and by whether the object is fixed.
    objects: FxHashMap<(u32, bool), Object>,
    /// The size of the arguments that the caller passes on the stack.
    pub incoming_bytes: u64,
    local_bytes: u64,
    alignment: u64,
    /// The function's `stackSize` plus room for realignment, if it has one.
    laid_out_bytes: Option<u64>,
    /// The function has calls or dynamic allocas, so it may use the stack beyond its frame.
    is_open: bool,
    /// The offsets are LLVM's own, which count from the aligned stack pointer and leave room for the arguments.
    has_final_offsets: bool,
    /// It is an entry function, whose stack starts at 0 and which has no caller's stack pointer to restore.
    pub starts_at_zero: bool,
    /// It is a shader with so many arguments that one lies where the stack pointer would.
    has_argument_in_s32: bool,
    /// See `Interface::stack_scale`.
    scale: u64,
}

impl Frame {
    pub fn new(subject: Subject, interface: &Interface) -> Self {
        let takes_s32 =
            |it: &Parameter| matches!(&it.location, Location::Registers(own) if own.contains(&calls::STACK_POINTER));
        let (func, declaration, counterpart) = (subject.func, subject.declaration(), subject.counterpart);
        let described = if func.frame().lists_objects { func } else { declaration };
        let listed = &described.frame().objects;
        let mut frame = Self {
            objects: FxHashMap::default(),
            incoming_bytes: 0,
            local_bytes: 0,
            alignment: STACK_ALIGNMENT,
            laid_out_bytes: func
                .frame()
                .stack_size
                .map(|bytes| u64::from(bytes) + u64::from(func.frame().max_alignment & !15)),
            is_open: listed.iter().any(|object| object.size.is_none())
                || func.all_insts().any(|inst| inst.is(Flags::CALL)),
            has_final_offsets: false,
            starts_at_zero: matches!(declaration.convention(), Convention::Kernel | Convention::Shader),
            has_argument_in_s32: interface.parameters.iter().flatten().any(takes_s32),
            scale: interface.stack_scale(),
        };
        // Once LLVM has assigned offsets, code may address one object from the base of another, so we must use them.
        let local_offset = |object: &StackObject| Some((object.id.into(), object.local_offset?));
        let final_offsets =
            [Some(func), subject.layout, counterpart].into_iter().flatten().find_map(|it| final_offsets(it, listed));
        frame.has_final_offsets = final_offsets.is_some();
        let local_offsets: FxHashMap<_, _> =
            final_offsets.unwrap_or_else(|| described.frame().locals().filter_map(local_offset).collect());
        let chosen = |object: &StackObject| match object.fixed {
            true => Some(object.offset),
            false => local_offsets.get(&object.id.into()).copied(),
        };
        let (placed, free): (Vec<_>, Vec<_>) = listed.iter().partition(|object| chosen(object).is_some());
        placed.into_iter().chain(free).for_each(|object| frame.add(object, chosen(object)));
        let others = counterpart.map(|other| &other.frame().objects);
        for object in listed.iter().filter(|object| !object.fixed && !object.is_spill_slot) {
            let is_same =
                |other: &StackObject| (other.id, other.fixed, other.is_spill_slot) == (object.id, false, false);
            let size = object.size.filter(|_| others.is_none_or(|others| others.iter().any(is_same)));
            frame.objects.entry((object.id, false)).and_modify(|known| known.shared_bytes = size);
        }
        frame
    }

    fn add(&mut self, object: &StackObject, chosen_offset: Option<i64>) {
        let alignment = object.alignment.min(STACK_END);
        let offset = chosen_offset.map_or(self.local_bytes.next_multiple_of(alignment), |offset| offset as u64);
        let end = offset.saturating_add(object.size.unwrap_or(0)).min(STACK_END);
        let extent = if object.fixed { &mut self.incoming_bytes } else { &mut self.local_bytes };
        *extent = end.max(*extent);
        self.alignment = self.alignment.max(alignment);
        self.objects.insert((object.id, object.fixed), Object { offset, address: None, shared_bytes: None });
    }

    pub fn address_of(&self, id: u32, fixed: bool) -> Option<Place> {
        self.objects.get(&(id, fixed))?.address
    }

    pub fn keep_address(&mut self, id: u32, fixed: bool, place: Place) {
        if !self.objects.contains_key(&(id, fixed)) {
            let size = Some(UNKNOWN_OBJECT_BYTES);
            self.add(&StackObject { id, fixed, size, alignment: STACK_ALIGNMENT, ..StackObject::default() }, None);
        }
        self.objects.entry((id, fixed)).and_modify(|object| object.address = Some(place));
    }

    /// Whether the code still has frame indices, so that the interpreter must allocate its frame.
    pub fn is_abstract(&self) -> bool {
        self.objects.values().any(|object| object.address.is_some())
    }

    pub fn has_objects(&self) -> bool {
        self.objects.keys().any(|&(_, fixed)| !fixed) || self.laid_out_bytes.is_some_and(|bytes| bytes > 0)
    }

    /// Allocates the frame above `stack_pointer`, and returns the end of the stack that the function may use.
    ///
    /// A nonzero `spacing` moves the objects and puts gaps between them. A correct program behaves the same either way.
    pub fn enter(
        &self,
        registers: &mut Registers,
        stack_pointer: u64,
        spacing: u64,
        in_use: &mut Vec<ObjectInUse>,
    ) -> u64 {
        let mut set = |place, value| registers.fill(place, ThreadMask::ALL, Word::defined(value));
        let arguments_end = stack_pointer + self.incoming_bytes;
        let (mut top, mut end) = (stack_pointer, self.laid_out_bytes.map(|bytes| arguments_end.saturating_add(bytes)));
        let is_abstract = self.is_abstract();
        let base = if self.has_final_offsets { stack_pointer } else { arguments_end }.next_multiple_of(self.alignment);
        let gap = if is_abstract { spacing * self.alignment } else { 0 };
        let mut locals_end = arguments_end.max(base + self.local_bytes);
        for (&(id, fixed), object) in &self.objects {
            let shift = gap.saturating_mul(u64::from(id) + 1).min(STACK_END);
            let start = if fixed { stack_pointer } else { base + shift };
            locals_end = locals_end.max(start + self.local_bytes);
            let address = start.wrapping_add(object.offset);
            set(object.address.unwrap_or(Place::NOWHERE), address);
            let shared = object.shared_bytes.filter(|_| self.is_open && (is_abstract || self.has_final_offsets));
            in_use.extend(shared.map(|size| ObjectInUse {
                id,
                bytes: address..address.saturating_add(size),
                has_escaped: false,
            }));
        }
        if is_abstract {
            (top, end) = (locals_end.next_multiple_of(STACK_ALIGNMENT), Some(locals_end));
        }
        if self.is_open || !self.has_argument_in_s32 {
            set(STACK_POINTER, top * self.scale);
        }
        set(STACK_POINTER_PLACEHOLDER, top * self.scale);
        end.filter(|_| !self.is_open).unwrap_or(STACK_END)
    }
}

/// The offsets that `func` gives to those of `objects` that it has, by id. `None` if its frame is not laid out yet.
fn final_offsets(func: &Function, objects: &[StackObject]) -> Option<FxHashMap<i64, i64>> {
    let is_abstract = |operand: &Operand| match *operand {
        Operand::Symbol(id) => matches!(func.symbol(id).kind, SymbolKind::Stack { .. }),
        _ => operand.virtual_reg().is_some(),
    };
    if objects.is_empty()
        || func.all_insts().filter(|inst| !inst.is_debug()).flat_map(InstRef::operands).any(is_abstract)
    {
        return None;
    }
    let is_variable = |object: &StackObject| !object.fixed && !object.is_spill_slot && object.offset >= 0;
    let sizes = FxHashMap::from_iter(objects.iter().filter(|it| is_variable(it)).map(|it| (it.id, it.size)));
    let mut placed = func.frame().objects.clone();
    placed.retain(|object| is_variable(object) && object.size.is_some() && sizes.get(&object.id) == Some(&object.size));
    placed.sort_by_key(|object| object.offset);
    // Until the frame is laid out, every offset is zero.
    let is_apart = |pair: &[StackObject]| pair[0].size <= Some((pair[1].offset - pair[0].offset).unsigned_abs());
    placed.windows(2).all(is_apart).then(|| placed.iter().map(|object| (object.id.into(), object.offset)).collect())
}

/// Whether the code has its prologue and epilogue, and so must restore its caller's registers itself. A function that
/// ends only in tail calls has no `S_SETPC_B64_return`, so we also accept the wait with which final code begins.
pub(super) fn has_epilogue(Subject { func, claims_epilogue, .. }: Subject) -> bool {
    let first = func.all_insts().find(|inst| !inst.is(Flags::META));
    let begins_with_wait =
        first.is_some_and(|first| matches!(first.opcode(), op::S_WAITCNT | op::S_WAIT_LOADCNT_DSCNT));
    let is_allocated = || func.all_insts().flat_map(InstRef::regs).all(|(_, reg)| reg.virtual_reg().is_none());
    claims_epilogue
        || begins_with_wait && is_allocated()
        || func.all_insts().any(|inst| inst.opcode() == op::S_SETPC_B64_return)
}
