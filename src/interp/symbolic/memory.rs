//! Loads, stores and synchronization.
//!
//! Between two events the thread sees its own stores, and otherwise what memory held after the first of them. That is
//! unknown, but the same on both sides, because all threads have done the same up to there.

use super::addresses::{Aperture, Cell, GLOBAL, PRIVATE};
use super::execution::{Attempt, Execution};
use super::trace::{Event, Store, Synchronization, Use};
use crate::interp::address::STACK_END;
use crate::interp::events::MemorySemantics;
use crate::interp::interface::{DISPATCH_PACKET, Interface, KERNEL_ARGUMENTS};
use crate::interp::launch::{DISPATCH_PACKET_BYTES, HIDDEN_ARGUMENT_BYTES};
use crate::semantics::BitVector;
use crate::symbolic::{Bit, Guard, SymBits, SymWord, Varies, equal, merge, spend, uninterpreted};
use crate::target::{Action, Addressing};

#[derive(Clone, Copy)]
pub(in crate::interp) struct Pointer {
    pub addressing: Addressing,
    pub base: SymWord,
    /// A second register that is added to the first.
    pub index: SymWord,
}

/// An access of up to eight bytes.
pub(in crate::interp) struct Request {
    pub pointer: Pointer,
    pub offset: u64,
    pub bytes: u32,
    pub action: Action,
    pub semantics: MemorySemantics,
    pub is_speculable: bool,
    /// The code faults unless the address is a multiple of this power of two.
    pub alignment: u64,
    /// What is stored, and the second operand of an atomic operation.
    pub data: [SymWord; 2],
    pub guard: Guard,
}

impl Cell {
    /// Whether the runtime provides it, as it does a kernel's arguments.
    pub fn is_provided(self, interface: &Interface) -> bool {
        let end = KERNEL_ARGUMENTS + interface.hidden_arguments_offset(0) + HIDDEN_ARGUMENT_BYTES as u64;
        let regions = [DISPATCH_PACKET..DISPATCH_PACKET + DISPATCH_PACKET_BYTES as u64, KERNEL_ARGUMENTS..end];
        self.base == GLOBAL && regions.iter().any(|region| region.contains(&self.offset))
    }
}

impl Execution<'_> {
    /// Returns what is loaded, extended with zeros.
    pub(in crate::interp) fn access(&mut self, request: &Request) -> Attempt<SymWord> {
        let &Request { pointer: Pointer { addressing, base, index }, offset, bytes, action, semantics, guard, .. } =
            request;
        self.require(guard, base.is_defined() & index.is_defined(), "an address in AFTER may be undefined");
        let address = SymWord::defined(&base.bits).wrapping_add(SymWord::defined(&index.bits));
        let low = address.low(request.alignment.ilog2()).wrapping_add(SymWord::constant(offset));
        let is_aligned = equal(&low.bits[..request.alignment.ilog2() as usize], &[Bit::FALSE; 64]);
        self.require(guard, is_aligned, "an access in AFTER may be misaligned");
        let aperture = Aperture::of(addressing, base).ok_or("buffer accesses have no symbolic meaning")?;
        let cell = self.addresses.locate(aperture, address, offset, guard, &mut self.sweeper);
        let cell = cell.ok_or("an access has a huge offset")?;
        self.side.has_stray_scratch |= !cell.is_constant() && aperture.is_private != Bit::FALSE;

        let is_in_frame =
            |cell: Cell| cell.base == PRIVATE && (self.side.frame.start..STACK_END).contains(&cell.offset);
        let (first_is_own, last_is_own) = (is_in_frame(cell), is_in_frame(cell.plus(bytes - 1)));
        if cell.base == PRIVATE && (first_is_own != last_is_own || cell.offset + u64::from(bytes) > self.side.frame.end)
        {
            return Err("an access may lie outside the stack frame".into());
        } else if cell.is_provided(self.interface) && action != Action::Load {
            return Err("the function stores to its kernel's arguments".into());
        } else if semantics.is_ordered() || matches!(action, Action::Atomic(_)) {
            return if first_is_own {
                Err("an access to the stack is volatile or atomic".into())
            } else {
                self.ordered(cell, request)
            };
        }
        let (mut loaded, aligned) = (SymWord::ZERO, (request.alignment == u64::from(bytes)).then_some((cell, bytes)));
        for (cell, at) in (0..bytes).map(|byte| (cell.plus(byte), 8 * byte as usize)) {
            let (is_store, value) = (action == Action::Store, request.data[0].part(at));
            if first_is_own {
                let byte = self.side.stack.entry(cell.offset).or_default();
                if is_store {
                    byte.set(guard, value)
                } else {
                    loaded.set_part(at, &merge(byte.cases(guard)))
                }
                continue;
            }
            let cache_policy = semantics & MemorySemantics::CACHE_POLICY;
            let used = Use {
                guard,
                is_store,
                is_speculable: request.is_speculable,
                block: aligned.unwrap_or((cell, 1)),
                cache_policy,
            };
            self.trace.uses.entry(cell).or_default().push(used);
            match self.trace.stores.last_mut().filter(|_| is_store) {
                Some(stores) => stores.push(Store { cell, guard, value }),
                None => loaded.set_part(at, &self.load(cell, guard, semantics)),
            }
        }
        Ok(self.sweep(loaded, bytes.div_ceil(2), guard))
    }

    fn load(&mut self, cell: Cell, context: Guard, semantics: MemorySemantics) -> SymBits<8> {
        if cell.is_provided(self.interface) {
            return self.addresses.initial(0, cell);
        }
        if semantics.contains(MemorySemantics::INVARIANT) && !self.is_after() {
            self.assumptions.insert("nothing stores to what BEFORE loads as `invariant`");
            let known = self.invariant.entry(cell).or_insert(Guard::NEVER);
            *known = *known | context;
        }
        // Each source, from the latest back, with the condition under which it counts if no later one does.
        let (mut sources, mut open) = (Vec::new(), context);
        let add_certain = |sources: &mut Vec<_>, open: &mut Guard, guard: Guard, value| {
            sources.push((guard.given(*open).bit(), value));
            *open = open.and_not(guard);
        };
        if let Some(&invariant) = self.invariant.get(&cell) {
            add_certain(&mut sources, &mut open, invariant, self.addresses.initial(0, cell));
        }
        for (epoch, stores) in self.trace.stores.iter().enumerate().rev() {
            spend(1 + stores.len() as u64 / 4);
            for store in stores.iter().rev() {
                if open == Guard::NEVER {
                    break;
                } else if store.cell == cell {
                    add_certain(&mut sources, &mut open, store.guard, store.value);
                } else if store.cell.base != cell.base && !self.addresses.are_apart(store.cell.base, cell.base) {
                    let guard = store.guard.given(open).bit();
                    sources.push((guard & self.addresses.overlap(store.cell, cell), store.value));
                }
            }
            if open == Guard::NEVER {
                break;
            }
            let since = epoch.checked_sub(1).map_or(Guard::ALWAYS, |event| self.trace.events[event].path);
            add_certain(&mut sources, &mut open, since, self.addresses.initial(epoch, cell));
        }
        sources
            .iter()
            .rfold(SymBits::UNDEFINED, |earlier, (condition, value)| SymBits::choose(*condition, value, &earlier))
    }

    fn ordered(&mut self, cell: Cell, request: &Request) -> Attempt<SymWord> {
        let &Request { action, bytes, semantics, guard, .. } = request;
        let data = request.data.map(|data| data.low(8 * bytes));
        let kind = Synchronization::Access(action, bytes, semantics - MemorySemantics::INVARIANT);
        self.record(Event { kind, path: guard, active: guard, access: Some((cell, data)) })?;
        let number = self.trace.events.len() as u64;
        Ok(SymWord::defined(&uninterpreted("event", number, &[], 8 * bytes as usize, Varies::Always)))
    }

    /// `path` says where the wave gets here, and `active` where the thread takes part.
    pub(in crate::interp) fn synchronize(&mut self, kind: Synchronization, path: Guard, active: Guard) -> Attempt {
        let (interface, mut active) = (self.interface, active);
        let expected = self.before.as_ref().map(|before| before.events.get(self.trace.events.len()).map(|it| it.kind));
        let kind = match (kind, expected) {
            (Synchronization::Fence(fence), None) if self.is_legalized => {
                let is_alone = interface.is_one_wave(interface.thread_limits.1);
                let fence = if is_alone { fence.for_one_wave() } else { fence };
                Synchronization::caches(fence.written_back(), fence.invalidated())
            }
            // AFTER may do more to the caches than BEFORE, and may take several instructions for it.
            (Synchronization::Caches(own), Some(Some(Synchronization::Caches(wanted)))) if own & wanted != 0 => {
                let (earlier, guard) = self.side.cache_operations.unwrap_or((0, active));
                active = active & guard;
                self.side.cache_operations = Some((earlier | own, active));
                Synchronization::Caches(if wanted & !(earlier | own) == 0 { wanted } else { 0 })
            }
            (Synchronization::Caches(_), Some(_)) => return Ok(()),
            _ => kind,
        };
        let path = if matches!(kind, Synchronization::Fence(_) | Synchronization::Caches(_)) { active } else { path };
        match kind {
            Synchronization::Caches(0) => Ok(()),
            _ => self.record(Event { kind, path, active, access: None }),
        }
    }

    fn record(&mut self, event: Event) -> Attempt {
        if let Some(before) = &self.before {
            let old = before.events.get(self.trace.events.len()).filter(|old| match (old.kind, event.kind) {
                (Synchronization::Access(action, bytes, owed), Synchronization::Access(own, own_bytes, given)) => {
                    (action, bytes) == (own, own_bytes) && given.contains(owed - MemorySemantics::UNSTATED)
                }
                (old, new) => old == new,
            });
            let old = old.cloned().ok_or("the two differ in their barriers, fences, or volatile or atomic accesses")?;
            let differs = (old.path ^ event.path) & self.launch.launched | old.active ^ event.active;
            self.must_show(differs, Bit::FALSE, "the two may synchronize under different conditions");
            if let Some(((expected, operands), (cell, data))) = old.access.zip(event.access) {
                let is_same = self.addresses.overlap(expected, cell)
                    & data[0].refines(&operands[0])
                    & data[1].refines(&operands[1]);
                self.must_show(event.active, is_same, "a volatile or atomic access may have another address or value");
            }
        }
        self.side.cache_operations = None;
        self.trace.events.push(event);
        self.trace.stores.push(Vec::new());
        Ok(())
    }
}
