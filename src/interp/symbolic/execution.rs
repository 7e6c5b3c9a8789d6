//! The state of a symbolic comparison: what BEFORE lets us assume, and what must be shown of AFTER.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::addresses::{Addresses, Anchor, Cell, GLOBAL};
use super::launch::Launch;
use super::trace::Trace;
use crate::interp::address::SCRATCH_DESCRIPTOR;
use crate::interp::globals::Globals;
use crate::interp::interface::{DISPATCH_PACKET, Interface, KERNEL_ARGUMENTS, Location, QUEUE, Special};
use crate::interp::site::Site;
use crate::llvm_ir::TypeKind;
use crate::semantics::generic::{Operation, Term};
use crate::semantics::{BitVector, Mode};
use crate::symbolic::{Bit, Guard, Guarded, Sweeper, SymBits, SymWord, Varies, failure, spend, uninterpreted};

/// The work of one step, apart from its gates.
const STEP_COST: u64 = 60;

/// Why there is no proof.
#[derive(Clone, Debug)]
pub(crate) struct Unprovable(pub String);

pub(in crate::interp) type Attempt<T = ()> = Result<T, Unprovable>;

impl From<&str> for Unprovable {
    fn from(reason: &str) -> Self {
        Self(reason.into())
    }
}

/// A condition that no input may meet.
#[derive(Clone, Copy)]
pub(crate) struct Obligation {
    pub violation: Bit,
    /// How many of [`Execution::facts`] may be assumed. A later one may itself rest on this obligation.
    pub facts: usize,
    /// What a violation would mean, such as "AFTER may store another value".
    pub problem: &'static str,
}

/// Under which conditions each block of one side runs.
#[derive(Default)]
pub(crate) struct Reach {
    pub blocks: FxHashMap<usize, Guard>,
    /// If execution got to the end, how many of the obligations must hold for the conditions to be exact.
    pub obligations: Option<usize>,
    /// How many facts there were at the end.
    pub facts: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// The most trips round a loop that are unrolled.
    pub trips: u32,
    /// The solver's budget for merging values on the way, and the user's factor for each attempt.
    pub sweeping: u64,
    pub effort: u64,
}

/// What a side must say of itself before it runs.
pub(in crate::interp) struct Setup<'p> {
    pub interface: &'p Interface,
    pub globals: &'p Globals,
    /// The scratch addresses that the function owns. Those below are its caller's.
    pub frame: Range<u64>,
    pub has_stack_objects: bool,
}

/// The state of the side that is running.
#[derive(Default)]
pub(super) struct Side {
    pub frame: Range<u64>,
    pub stack: FxHashMap<u64, Guarded<SymBits<8>>>,
    pub has_stack_objects: bool,
    /// An access at a symbolic address may be to scratch.
    pub has_stray_scratch: bool,
    /// The cache operations that AFTER has made since its last event, and where it has made them all.
    pub cache_operations: Option<(u8, Guard)>,
}

pub(crate) struct Execution<'p> {
    pub(in crate::interp) launch: Launch,
    pub(in crate::interp) sweeper: Sweeper,
    pub(in crate::interp) trace: Trace,
    pub(super) addresses: Addresses,
    pub(super) side: Side,
    /// The trace of BEFORE, once AFTER is running.
    pub(super) before: Option<Trace>,
    pub(super) interface: &'p Interface,
    globals: Option<&'p Globals>,
    /// AFTER has waits and cache invalidations where BEFORE has fences.
    pub(super) is_legalized: bool,
    /// Where BEFORE says that a cell never changes.
    pub(super) invariant: FxHashMap<Cell, Guard>,
    /// What holds in every thread, on each input that the proof is about.
    pub facts: Vec<Bit>,
    known: FxHashSet<Bit>,
    pub obligations: Vec<Obligation>,
    /// What the proof takes on trust, beyond what every proof does.
    pub assumptions: BTreeSet<&'static str>,
    pub reach: [Reach; 2],
    /// How many trips round each loop are unrolled.
    pub trips: u32,
    /// The facts leave out inputs on which BEFORE takes more trips.
    pub is_bounded: bool,
    /// The paths that were dropped for that.
    pub(super) beyond_bound: Guard,
    /// A fault of AFTER that executing it cannot show.
    pub objection: Option<String>,
}

impl<'p> Execution<'p> {
    /// `interface` is that of BEFORE.
    pub fn new(interface: &'p Interface, is_legalized: bool, limits: Limits) -> Self {
        let mut execution = Self {
            launch: Launch::new(interface),
            sweeper: Sweeper::new(limits.sweeping, limits.effort),
            trace: Trace::default(),
            addresses: Addresses::new(),
            side: Side::default(),
            before: None,
            interface,
            globals: None,
            is_legalized,
            invariant: FxHashMap::default(),
            facts: Vec::new(),
            known: FxHashSet::default(),
            obligations: Vec::new(),
            assumptions: BTreeSet::new(),
            reach: Default::default(),
            trips: limits.trips,
            is_bounded: false,
            beyond_bound: Guard::NEVER,
            objection: None,
        };
        let pointers = interface.parameters.iter().flatten();
        for parameter in pointers.filter(|it| matches!(it.ty.kind, TypeKind::Pointer(_)) && it.ty.size == 8) {
            let high = match parameter.location {
                Location::Kernarg(offset) => execution.argument_dword(offset + 4),
                Location::Registers(ref registers) if let [_, high] = registers[..] => Launch::on_entry(high),
                Location::Registers(_) => continue,
            };
            execution.addresses.anchors.push(Anchor { top_bit: high.bits[31], is_noalias: parameter.is_noalias });
        }
        execution
    }

    /// Starts BEFORE, or AFTER if this is the second call.
    pub(in crate::interp) fn start(
        &mut self,
        Setup { interface, globals, frame, has_stack_objects }: Setup<'p>,
    ) -> Attempt {
        if let Some(earlier) = self.globals.replace(globals) {
            let launch = |it: &Interface| {
                (it.wave, it.convention, it.lds_bytes, it.first_argument(), it.hidden_arguments_offset(0))
            };
            if launch(interface) != launch(self.interface) {
                return Err("the two differ in their wave size, calling convention, arguments or LDS".into());
            } else if !globals.agrees_with(earlier) {
                return Err("the two define a global differently".into());
            }
            self.before = Some(std::mem::take(&mut self.trace));
            self.sweeper.start_after();
        }
        // What is the caller's to BEFORE is not AFTER's to overwrite.
        let frame = frame.start.max(self.side.frame.start)..frame.end;
        self.side = Side { frame, has_stack_objects, ..Side::default() };
        Ok(())
    }

    /// Ends the side that is running.
    pub(in crate::interp) fn finish(&mut self) -> Attempt {
        if self.side.has_stray_scratch && (self.side.has_stack_objects || !self.side.stack.is_empty()) {
            return Err("an address that is not constant may lie in the function's own stack frame".into());
        }
        self.step()?;
        let reach = &mut self.reach[usize::from(self.before.is_some())];
        (reach.obligations, reach.facts) = (Some(self.obligations.len()), self.facts.len());
        Ok(())
    }

    pub(in crate::interp) fn is_after(&self) -> bool {
        self.before.is_some()
    }

    /// Pays for one step, and fails if the work has run out.
    pub(in crate::interp) fn step(&self) -> Attempt {
        spend(STEP_COST);
        failure().map_or(Ok(()), |reason| Err(reason.into()))
    }

    pub(in crate::interp) fn note_reached(&mut self, block: usize, guard: Guard) {
        let so_far = self.reach[usize::from(self.before.is_some())].blocks.entry(block).or_insert(Guard::NEVER);
        *so_far = *so_far | guard;
    }

    pub(super) fn add_fact(&mut self, fact: Bit) {
        if fact != Bit::TRUE && self.known.insert(fact) {
            self.facts.push(fact);
        }
    }

    /// It must be shown that `condition` holds wherever `guard` does, whichever side is running.
    pub(in crate::interp) fn must_show(&mut self, guard: Guard, condition: Bit, problem: &'static str) {
        if condition == Bit::TRUE || guard == Guard::NEVER || self.known.contains(&condition) {
            return;
        }
        let violation = guard.bit() & !condition;
        let is_repeated = self.obligations.last().is_some_and(|last| last.violation == violation);
        if violation != Bit::FALSE && !self.known.contains(&!violation) && !is_repeated {
            self.obligations.push(Obligation { violation, facts: self.facts.len(), problem });
        }
    }

    /// Like [`Self::must_show`], but only of AFTER.
    pub(in crate::interp) fn expect(&mut self, guard: Guard, condition: Bit, problem: &'static str) {
        if self.is_after() {
            self.must_show(guard, condition, problem);
        }
    }

    /// The code faults where `guard` holds and `condition` does not. BEFORE promises nothing on such an input.
    pub(in crate::interp) fn require(&mut self, guard: Guard, condition: Bit, problem: &'static str) {
        match self.is_after() {
            true => self.must_show(guard, condition, problem),
            false if condition == Bit::TRUE => {}
            false => {
                // A scalar instruction of AFTER may rely on it in a lane that is not active.
                let guard =
                    if condition.is_uniform() && condition != Bit::FALSE { self.launch.any(guard) } else { guard };
                self.add_fact(!guard.bit() | condition);
            }
        }
    }

    /// Gives each lane of `word` to the sweeper.
    pub(in crate::interp) fn sweep(&mut self, mut word: SymWord, lanes: u32, context: Guard) -> SymWord {
        for offset in (0..64).step_by(16).take(lanes as usize) {
            let lane = self.sweeper.sweep(word.part(offset), context.bit());
            word.set_part(offset, &lane);
        }
        word
    }

    /// The results of `operation` where `context` holds, and whether it has undefined behaviour.
    pub(in crate::interp) fn evaluate(
        &mut self,
        operation: &Operation,
        mode: Mode,
        arguments: &[&[Term<SymWord>]],
        context: Guard,
    ) -> Attempt<(Vec<Term<SymWord>>, Bit)> {
        let evaluation = operation.formula(mode, arguments, |word| word.value());
        let evaluation = evaluation.ok_or("this operation has no symbolic meaning at these types")?;
        self.must_show(context, evaluation.is_exact.bits[0], "arithmetic or `freeze` may meet undefined bits");
        Ok((evaluation.results, evaluation.is_undefined_behaviour.greatest()[0]))
    }

    /// Says where `reason` arose, unless it is only that the work ran out, or already says so.
    pub(in crate::interp) fn located(&self, reason: &str, site: Site) -> Unprovable {
        let side = if self.is_after() { "AFTER" } else { "BEFORE" };
        Unprovable(match failure() {
            Some(failure) => failure.into(),
            None if reason.ends_with(')') => reason.into(),
            None => format!("{reason} ({} at line {} of {side})", site.opcode(), site.line()),
        })
    }

    fn argument_dword(&mut self, offset: u64) -> SymWord {
        let (start, mut dword) =
            (Cell { base: GLOBAL, offset: self.interface.first_argument() + offset }, SymWord::ZERO);
        (0..4).for_each(|byte| dword.set_part(8 * byte as usize, &self.addresses.initial(0, start.plus(byte))));
        dword
    }

    /// What the thread is given for `special`.
    pub(in crate::interp) fn special(&mut self, special: Special) -> SymWord {
        SymWord::constant(match special {
            Special::DispatchPacket => DISPATCH_PACKET,
            Special::Queue => QUEUE,
            Special::KernelArguments => KERNEL_ARGUMENTS,
            Special::HiddenArguments => KERNEL_ARGUMENTS + self.interface.hidden_arguments_offset(0),
            Special::ScratchDescriptor => SCRATCH_DESCRIPTOR,
            Special::Zero => 0,
            Special::Workgroup(axis) => return self.launch.workgroup[axis],
            Special::Thread(axis) => return self.launch.thread[axis],
            Special::Wave => return SymWord::defined(&uninterpreted("wave", 0, &[], 5, Varies::Never)),
            Special::PreloadedArgument(offset) => return self.argument_dword(offset.into()),
        })
    }
}
