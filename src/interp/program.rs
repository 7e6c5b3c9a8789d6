//! A function in the form that runs: flat steps whose operands are places and constants.

use std::ops::Range;
use std::ptr;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::frame::Frame;
use super::globals::Globals;
use super::ops::{Condition, Control, Op, Sync as SyncOp, TrapWhen};
use super::place::Place;
use super::preserved::Preserved;
use super::thread_values::ThreadValues;
use super::{Interface, Recording, Semantics, State, decode};
use crate::ir::{Block, Function, Id, IdVec, Inst, InstFlags, InstRef, VReg};
use crate::llvm_ir::{Global, IrModule, Prototype};
use crate::semantics::Mode;
use crate::source::{Diagnostic, Kind};
use crate::target::{Flags, op};
use crate::verify::{self, Stage};

/// A function to run, and where to find what its body does not say.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'m> {
    pub func: &'m Function,
    facts: &'m Function,
    callees: &'m [Function],
    ir: Option<&'m dyn Declarations>,
    globals: Option<&'m dyn Declarations>,
    pub(super) stage: Option<Stage>,
    pub(super) counterpart: Option<&'m Function>,
    pub(super) layout: Option<&'m Function>,
}

impl<'m> From<&'m Function> for Subject<'m> {
    fn from(func: &'m Function) -> Self {
        Self { func, facts: func, callees: &[], ir: None, globals: None, stage: None, counterpart: None, layout: None }
    }
}

impl<'m> Subject<'m> {
    /// Another version of the function lends its YAML keys and its IR, where this one has none.
    pub fn with_facts(self, facts: &'m Function) -> Self {
        Self { facts, ..self }
    }

    /// Calls to these functions are followed.
    pub fn with_callees(self, callees: &'m [Function]) -> Self {
        Self { callees, ..self }
    }

    /// The function's own IR module, so that a file's functions need not each index it anew.
    pub fn with_ir(self, ir: &'m IrModule<'_>) -> Self {
        Self { ir: Some(ir), ..self }
    }

    /// The module that has the globals, where the function's own IR describes the function alone.
    pub fn with_globals(self, ir: &'m IrModule<'_>) -> Self {
        Self { globals: Some(ir), ..self }
    }

    /// Says which side of the copy fixer this is on, which the code does not always show.
    pub fn at(self, stage: impl Into<Option<Stage>>) -> Self {
        Self { stage: stage.into(), ..self }
    }

    /// The version that this one is to be compared with. Stack objects lie where that one has put them, so that
    /// their addresses agree.
    pub fn beside(self, counterpart: &'m Function) -> Self {
        Self { counterpart: Some(counterpart), ..self }
    }

    /// Takes the places of stack objects from a third version, which both sides of a comparison lead to.
    pub fn laid_out_like(self, last: &'m Function) -> Self {
        Self { layout: Some(last), ..self }
    }

    pub fn counterpart(self) -> Option<&'m Function> {
        self.counterpart
    }

    /// The version whose IR has a body, which that of a dump lacks.
    pub(super) fn definition(self) -> &'m Function {
        let in_module = || self.callees.iter().find(|callee| callee.name == self.func.name);
        self.globals.and_then(|_| in_module()).unwrap_or(self.source_of_facts())
    }

    /// The function as it reads before the fixer, if it could be there and would then mean something else.
    pub fn other_reading(self) -> Option<Self> {
        let other = self.at(Stage::Selected);
        let per_thread = |subject| ThreadValues::new(subject).sgprs.iter().count();
        (self.stage.is_none() && per_thread(other) > per_thread(self)).then_some(other)
    }

    /// Takes the facts of `other` if this has none.
    pub fn informed_by(self, other: Self) -> Self {
        if has_facts(self.source_of_facts()) { self } else { self.with_facts(other.source_of_facts()) }
    }

    pub(super) fn source_of_facts(self) -> &'m Function {
        if has_facts(self.func) { self.func } else { self.facts }
    }
}

fn has_facts(func: &Function) -> bool {
    func.signature.is_some() || func.info.arguments.is_some()
}

/// An [`IrModule`] without its lifetime, which cannot be shortened.
pub(super) trait Declarations: Sync {
    fn global(&self, name: &str) -> Result<Option<&Global<'_>>, Diagnostic>;
    fn prototype(&self, func: &Function) -> Option<Prototype<'_>>;
    fn required_threads(&self, func: &Function) -> Option<[u32; 3]>;
    fn triple(&self) -> Option<&str>;
}

impl Declarations for IrModule<'_> {
    fn global(&self, name: &str) -> Result<Option<&Global<'_>>, Diagnostic> {
        IrModule::global(self, name)
    }

    fn prototype(&self, func: &Function) -> Option<Prototype<'_>> {
        IrModule::prototype(self, func).ok()?
    }

    fn required_threads(&self, func: &Function) -> Option<[u32; 3]> {
        self.required_shape(func)
    }

    fn triple(&self) -> Option<&str> {
        IrModule::triple(self)
    }
}

pub(super) struct Step {
    pub op: Op,
    /// The instruction that this is, or is part of. Some steps that end a block have none.
    pub inst: Option<Inst>,
    pub block: Block,
    /// Inactive threads take part as well.
    pub whole_wave: bool,
    pub writes_exec: bool,
    /// The instruction's results are in place after this step.
    pub completes: bool,
    /// The block begins here, or threads may just have become active in it.
    pub may_reach_block: bool,
}

impl Step {
    /// A jump that only ends a block counts too, or an empty loop would never reach the limit.
    pub fn counts(&self) -> bool {
        self.completes || matches!(self.op, Op::Control(_))
    }
}

/// One decoded function.
pub(super) struct Code<'m> {
    pub func: &'m Function,
    pub steps: Vec<Step>,
    pub starts: IdVec<Block, usize>,
    pub vregs: IdVec<VReg, Place>,
    /// All the lanes that belong to this function alone.
    pub locals: Place,
    pub frame: Frame,
    pub preserved: Preserved,
    /// Blocks whose work depends on EXEC, so that running one without a thread shows nothing.
    pub needs_threads: FixedBitSet,
    pub has_loop: bool,
}

impl Code<'_> {
    fn viable_blocks(&self) -> FixedBitSet {
        let count = self.func.blocks.len();
        let (mut successors, mut predecessors) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        let mut doomed = Vec::new();
        for steps in self.steps.chunk_by(|one, next| one.block == next.block) {
            let (block, mut has_way_out) = (steps[0].block.index(), false);
            for step in steps {
                match step.op {
                    Op::Control(Control::Branch { condition, target }) => {
                        successors[block].push(target.index());
                        predecessors[target.index()].push(block);
                        has_way_out = true;
                        if matches!(condition, Condition::Always) {
                            break;
                        }
                    }
                    Op::Control(Control::MaskedUnreachable) => doomed.push((block, false)),
                    Op::Control(Control::Unreachable) if !has_way_out => doomed.push((block, true)),
                    Op::Control(Control::Trap(TrapWhen::Always) | Control::End) => break,
                    Op::Return(ref exit) if !exit.is_conditional() => break,
                    Op::Call(ref call) if call.is_last() => break,
                    Op::Unsupported(_) | Op::Return(_) | Op::Control(Control::Trap(_)) => has_way_out = true,
                    _ => {}
                }
            }
        }
        let mut viable = FixedBitSet::with_capacity(count);
        let mut pending = vec![self.func.layout[0].index()];
        while let Some(block) = pending.pop() {
            if !viable.put(block) {
                pending.extend(&successors[block]);
            }
        }
        let mut open = Vec::from_iter(successors.iter().map(Vec::len));
        while let Some((block, is_dead_end)) = doomed.pop() {
            viable.remove(block);
            for &from in predecessors[block].iter().filter(|_| is_dead_end) {
                open[from] -= 1;
                doomed.extend((open[from] == 0).then_some((from, true)));
            }
        }
        viable
    }
}

pub(crate) struct Program<'m> {
    pub interface: Interface,
    /// The function itself, then those that it may call.
    pub(super) codes: Vec<Code<'m>>,
    pub(super) code_at: FxHashMap<u64, usize>,
    pub(super) globals: Globals,
    pub(super) lanes: u32,
    pub(super) mode: Mode,
    /// The LDS that the counterpart declares and this kernel does not. No made-up launch provides it.
    pub(super) lds_given_up: Range<u64>,
}

impl<'m> Program<'m> {
    /// Whether the IR promises that `thread` can read global memory at `address`.
    pub fn may_read(&self, state: &State, thread: u32, address: u64) -> bool {
        let mut parameters = self.interface.parameters.iter().flatten();
        self.globals.contains(address) || parameters.any(|it| it.promises(state, thread as usize, address))
    }

    /// Fails if a function is not GFX11 code. An opcode without a meaning stops only a run that reaches it.
    pub fn decode(subject: Subject<'m>) -> Result<Self, Diagnostic> {
        let facts = subject.source_of_facts();
        let own_ir = IrModule::of(facts);
        let ir = subject.ir.filter(|_| ptr::eq(facts, subject.func)).unwrap_or(&own_ir);
        let interface = Interface::new(subject.func, facts, ir, subject.globals.unwrap_or(ir).triple());
        let mut program = Self {
            globals: Globals::new(interface.lds_bytes),
            lds_given_up: 0..0,
            interface,
            codes: Vec::new(),
            code_at: FxHashMap::default(),
            lanes: Place::PHYSICAL_LANES,
            mode: facts.info.mode.into(),
        };
        let ir = subject.globals.unwrap_or(ir);
        program.add(subject, ir)?;
        while let Some((name, address)) = program.globals.next_function() {
            if name == subject.func.name {
                program.code_at.insert(address, 0);
            } else if let Some(callee) = subject.callees.iter().find(|callee| callee.name == name) {
                program.code_at.insert(address, program.codes.len());
                program.add(
                    Subject { func: callee, facts: callee, stage: None, counterpart: None, layout: None, ..subject },
                    ir,
                )?;
            }
        }
        Ok(program)
    }

    fn add(&mut self, subject: Subject<'m>, ir: &dyn Declarations) -> Result<(), Diagnostic> {
        let func = subject.func;
        verify::require_gfx11(func)?;
        if func.layout.is_empty() {
            return Err(func.diagnostic(Kind::Unsupported, format!("`{}` has no body to run", func.name)));
        }
        let code = decode::function(subject, ir, &mut self.globals, self.lanes);
        self.lanes += code.locals.lanes;
        self.codes.push(code);
        Ok(())
    }

    pub fn func(&self) -> &'m Function {
        self.codes[0].func
    }

    /// Keeps a kernel from using LDS that it has ceased to declare since `earlier`.
    pub fn confine_lds(&mut self, earlier: &Program) {
        if self.func().info.lds_size.is_some() {
            self.lds_given_up = self.interface.lds_bytes..earlier.interface.lds_bytes;
        }
    }

    /// The blocks, by id, that a run with a meaning could pass through. None lies behind a trap, and none leads only
    /// to unreachable code.
    pub fn viable_blocks(&self) -> FixedBitSet {
        self.codes[0].viable_blocks()
    }

    /// What a run must record for the order of this function's accesses to be compared.
    pub fn recording(&self) -> Recording {
        let needs = |(_, op): (_, &Op)| match op {
            Op::Memory(access) if access.semantics.is_ordered() => Recording::AllAccesses,
            Op::Memory(access) if access.semantics.intersects(Semantics::CACHE_POLICY) => Recording::GlobalAccesses,
            Op::Sync(SyncOp::WaveBarrier | SyncOp::DebugTrap) => Recording::Effects,
            Op::Sync(_) if self.interface.is_entry() => Recording::GlobalAccesses,
            Op::Sync(_) | Op::Call(_) => Recording::AllAccesses,
            _ => Recording::Effects,
        };
        self.steps().map(needs).max().unwrap_or(Recording::Effects)
    }

    /// All the flags that its arithmetic has.
    pub fn flags(&self) -> InstFlags {
        self.steps().flat_map(|(_, op)| op.computations()).map(|compute| compute.alu().flags()).collect()
    }

    /// How many of its operations are fused multiply-adds.
    pub fn fused_count(&self) -> usize {
        self.steps().flat_map(|(_, op)| op.computations()).filter(|compute| compute.alu().is_fused()).count()
    }

    /// Whether fences, if it had any, have become waits and invalidations.
    pub fn is_legalized(&self) -> bool {
        let is_early = |inst: InstRef| {
            inst.opcode() == op::ATOMIC_FENCE || inst.virtual_regs().next().is_some() && !inst.is_debug()
        };
        !self.func().all_insts().any(is_early)
    }

    pub fn has_barrier(&self) -> bool {
        self.steps().any(|(_, op)| matches!(op, Op::Sync(SyncOp::Barrier)))
    }

    /// Whether any instruction could leave something to compare.
    pub fn may_have_effect(&self) -> bool {
        let steps = self.codes.iter().flat_map(|code| code.steps.iter().map(move |step| (code.func, step)));
        steps.into_iter().any(|(func, step)| match &step.op {
            Op::Memory(access) => access.may_outlast(),
            Op::Return(exit) => exit.has_values(),
            // Without an end, a test does not say what counts.
            Op::Control(Control::End) => func.block_insts(step.block).all(|inst| !inst.is(Flags::TERMINATOR)),
            Op::Opaque(_) => step.inst.is_some_and(|inst| func.inst(inst).is(Flags::STORES)),
            _ => false,
        })
    }

    /// Whether the code names stack objects, whose addresses are then ours to choose.
    pub fn has_stack_objects(&self) -> bool {
        self.codes.iter().any(|code| code.frame.is_abstract())
    }

    /// Whether a run may take more steps than there are, calls aside.
    pub fn has_loop(&self) -> bool {
        self.codes.iter().any(|code| code.has_loop)
    }

    pub fn step_count(&self) -> usize {
        self.codes.iter().map(|code| code.steps.len()).sum()
    }

    /// The first instruction that no run can get past, if there is one.
    pub fn first_unsupported(&self) -> Option<Diagnostic> {
        self.codes.iter().find_map(|code| {
            let viable = code.viable_blocks();
            code.steps.iter().find_map(|step| match (&step.op, step.inst) {
                (Op::Unsupported(message), Some(inst)) if viable.contains(step.block.index()) => {
                    Some(code.func.inst(inst).diagnostic(Kind::Unsupported, message.clone()))
                }
                _ => None,
            })
        })
    }

    fn steps(&self) -> impl Iterator<Item = (InstRef<'m>, &Op)> {
        let steps = self.codes.iter().flat_map(|code| code.steps.iter().map(|step| (code.func, step)));
        steps.filter_map(|(func, step)| Some((func.inst(step.inst?), &step.op)))
    }
}
