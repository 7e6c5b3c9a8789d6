//! Sets up memory as the runtime and the hardware would.

use std::ops::Range;

use super::address::{
    Address, LDS_VARIABLES, LOCAL_APERTURE, PRIVATE_APERTURE, SCRATCH_DESCRIPTOR, STACK_END, STACK_POINTER_AT_ENTRY,
    Space,
};
use super::globals::Globals;
use super::interface::{DISPATCH_PACKET, Interface, KERNARG_HEADER_BYTES, KERNEL_ARGUMENTS, QUEUE, Special};
use super::memory::{Backing, Page};
use super::settings::RunSettings;
use super::state::{Region, State};
use crate::semantics::{BitVector, Nondeterminism, Word};

pub(super) const DISPATCH_PACKET_BYTES: usize = 64;
pub(super) const HIDDEN_ARGUMENT_BYTES: usize = 256;

/// What memory depends on besides the state.
pub(super) struct Environment<'r> {
    pub interface: &'r Interface,
    pub globals: &'r Globals,
    /// The size of the arguments that the caller passes on the stack.
    pub incoming_bytes: u64,
    /// LDS that no made-up launch provides.
    pub withheld_lds: Range<u64>,
    /// For IR that may get LDS of its own, the bytes of its variables.
    pub lds_variables: Option<Vec<Range<u64>>>,
}

/// The initial contents of memory, and the initial registers of each wave.
pub(super) struct Image<'r> {
    program: Environment<'r>,
    given: Vec<&'r Region>,
    /// The dispatch packet, the queue and the kernel arguments, in order.
    provided: [Region; 3],
    hidden_arguments: u64,
    unlisted: Option<&'r dyn Fn(Address) -> u32>,
    dynamic_lds: u64,
    /// What each byte of an LDS variable holds at first.
    uninitialized: Word,
    may_overrun_lds: bool,
}

impl<'r> Image<'r> {
    pub fn new(program: Environment<'r>, state: &'r State, settings: RunSettings<'r>) -> Self {
        let explicit = program.interface.kernarg_bytes.map_or(state.kernarg.len(), |bytes| bytes as usize);
        let hidden_offset = explicit.next_multiple_of(program.interface.hidden_alignment);
        let mut arguments = vec![None; hidden_offset];
        arguments.extend(hidden_arguments(state).map(Some));
        arguments.splice(..state.kernarg.len().min(arguments.len()), state.kernarg.iter().copied());
        let header = program.interface.has_kernarg_header.then(|| kernarg_header(state).map(Some));
        arguments.splice(..0, header.into_iter().flatten());
        let region = |address, bytes| Region { start: Address::global(address), bytes };
        Self {
            given: state.regions_in_order(),
            provided: [
                region(DISPATCH_PACKET, dispatch_packet(program.interface, state).map(Some).into()),
                region(QUEUE, queue().map(Some).into()),
                region(KERNEL_ARGUMENTS, arguments),
            ],
            hidden_arguments: KERNEL_ARGUMENTS + program.interface.hidden_arguments_offset(explicit as u64),
            unlisted: settings.unlisted_memory,
            dynamic_lds: state.dynamic_lds.into(),
            // Until it has a difference to explain, the validator takes one value, so that a run may branch on it.
            uninitialized: match (settings.unlisted_memory, settings.nondeterminism) {
                (Some(_), Nondeterminism::None) => Word::defined(0xa5),
                _ => Word::UNDEFINED,
            },
            may_overrun_lds: settings.may_overrun_lds,
            program,
        }
    }

    /// What `thread` of the workgroup is given for `special`.
    pub fn special(&self, special: Special, state: &State, thread: u32) -> Word {
        let [x, y, _] = state.threads;
        Word::defined(match special {
            Special::DispatchPacket => DISPATCH_PACKET,
            Special::Queue => QUEUE,
            Special::KernelArguments => KERNEL_ARGUMENTS,
            Special::HiddenArguments => self.hidden_arguments,
            Special::Zero => 0,
            Special::Workgroup(axis) => state.workgroup[axis].into(),
            Special::Thread(axis) => [thread % x, thread / x % y, thread / x / y][axis].into(),
            Special::Wave => (thread / self.program.interface.wave.threads()).into(),
            Special::ScratchDescriptor => SCRATCH_DESCRIPTOR,
            Special::PreloadedArgument(offset) => return self.argument_dword(offset),
        })
    }

    fn argument_dword(&self, offset: u32) -> Word {
        let [.., arguments] = &self.provided;
        let start = (self.program.interface.first_argument() - KERNEL_ARGUMENTS) as usize + offset as usize;
        let byte = |byte: &Option<u8>| byte.map_or(Word::UNDEFINED, |byte| Word::defined(byte.into()));
        let bytes = arguments.bytes.iter().skip(start).zip([0, 8, 16, 24]);
        bytes.fold(Word::UNDEFINED, |dword, (value, at)| dword.with_field(at, 8, byte(value)))
    }
}

impl Backing for Image<'_> {
    fn page(&self, start: Address) -> Page {
        let (program, at) = (&self.program, start.offset);
        let mut page = Page::UNMAPPED;
        let map_variables = |page: &mut Page| {
            let variables = program.lds_variables.iter().flatten();
            variables
                .for_each(|bytes| page.map(at, bytes.start, bytes.end - bytes.start, false, |_| self.uninitialized));
        };
        let has_own_lds = program.interface.is_entry() && program.lds_variables.is_some();
        match start.space {
            Space::Global => {
                page.map_regions(start, &self.provided.each_ref(), false);
                program.globals.map(&mut page, at, self.unlisted.is_some());
            }
            Space::Local if self.unlisted.is_none() => {
                // Dynamic LDS starts at the alignment of its variables, which may leave a gap after the static LDS.
                let declared = program.interface.lds_bytes;
                let bytes =
                    if self.dynamic_lds == 0 { declared } else { program.globals.dynamic_lds_start + self.dynamic_lds };
                page.map(at, 0, bytes, false, |_| Word::UNDEFINED);
                map_variables(&mut page);
            }
            // Another version may lay its variables out anywhere here, so nothing else may lie between them.
            Space::Local if has_own_lds && at < LDS_VARIABLES.end => {
                if self.may_overrun_lds {
                    page.map(at, 0, LDS_VARIABLES.end, false, |_| Word::UNDEFINED);
                }
                map_variables(&mut page);
                return page;
            }
            Space::Local => {}
            Space::Private(_) => {
                let incoming = program.incoming_bytes;
                let (arguments, own) = match program.interface.is_entry() {
                    true => (0, 0),
                    false => (STACK_POINTER_AT_ENTRY, STACK_POINTER_AT_ENTRY + incoming),
                };
                let first = if self.unlisted.is_some() { own } else { arguments };
                page.map(at, first, STACK_END.saturating_sub(first), false, |_| Word::UNDEFINED);
            }
        }
        page.map_regions(start, &self.given, true);
        let has_no_caller = matches!(start.space, Space::Private(_)) && !program.interface.sees_other_scratch();
        if let Some(unlisted) = self.unlisted.filter(|_| !has_no_caller) {
            page.map_rest(|offset| unlisted(start.plus(offset)));
        }
        if start.space == Space::Local {
            page.unmap(at, &program.withheld_lds);
        }
        page
    }
}

/// A zero-filled struct with these little-endian fields, each given as offset, size and value.
fn record<const BYTES: usize>(fields: impl IntoIterator<Item = (usize, usize, u64)>) -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    for (offset, size, value) in fields {
        bytes[offset..offset + size].copy_from_slice(&value.to_le_bytes()[..size]);
    }
    bytes
}

/// The number of workgroups along each axis, and the number of dimensions.
fn grid(state: &State) -> ([u64; 3], u64) {
    let workgroups = state.grid.map_or(state.workgroup.map(|id| u64::from(id) + 1), |grid| grid.map(u64::from));
    let last_used = (0..3).rfind(|&axis| workgroups[axis] > 1 || state.threads[axis] > 1);
    (workgroups, last_used.unwrap_or(0) as u64 + 1)
}

/// HSA's `hsa_kernel_dispatch_packet_t`.
fn dispatch_packet(interface: &Interface, state: &State) -> [u8; DISPATCH_PACKET_BYTES] {
    let (workgroups, dimensions) = grid(state);
    let sizes = (0..3).flat_map(|axis| {
        let threads = u64::from(state.threads[axis]);
        [(4 + 2 * axis, 2, threads), (12 + 4 * axis, 4, threads * workgroups[axis])]
    });
    let lds_bytes = interface.lds_bytes + u64::from(state.dynamic_lds);
    record(sizes.chain([(2, 2, dimensions), (28, 4, lds_bytes), (40, 8, KERNEL_ARGUMENTS)]))
}

/// The header that precedes the arguments if the triple names no OS: the grid's size in workgroups and in threads, and
/// the size of a workgroup.
fn kernarg_header(state: &State) -> [u8; KERNARG_HEADER_BYTES] {
    let (workgroups, _) = grid(state);
    record((0..3).flat_map(|axis| {
        let threads = u64::from(state.threads[axis]);
        [(4 * axis, 4, workgroups[axis]), (12 + 4 * axis, 4, threads * workgroups[axis]), (24 + 4 * axis, 4, threads)]
    }))
}

/// HSA's `amd_queue_t`. Compiled code reads only its apertures.
fn queue() -> [u8; 72] {
    record([(64, 4, LOCAL_APERTURE), (68, 4, PRIVATE_APERTURE)])
}

/// The hidden kernel arguments, in the layout of code object version 5.
fn hidden_arguments(state: &State) -> [u8; HIDDEN_ARGUMENT_BYTES] {
    let (workgroups, dimensions) = grid(state);
    let sizes =
        (0..3).flat_map(|axis| [(4 * axis, 4, workgroups[axis]), (12 + 2 * axis, 2, state.threads[axis].into())]);
    let launch = [(64, 2, dimensions), (120, 4, state.dynamic_lds.into())];
    record(sizes.chain(launch).chain([(192, 4, PRIVATE_APERTURE), (196, 4, LOCAL_APERTURE), (200, 8, QUEUE)]))
}
