//! A function in the form that runs: flat steps whose operands are places and constants.

use std::ptr;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::alu::Mode;
use super::frame::Frame;
use super::globals::Globals;
use super::ops::Op;
use super::place::Place;
use super::thread_values::ThreadValues;
use super::{Interface, State, decode};
use crate::ir::{Block, Function, IdVec, Inst, InstRef, VReg};
use crate::source::{Diagnostic, Kind};
use crate::syntax::llvm_ir::{Global, IrModule, Prototype};
use crate::target::PhysReg;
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
}

impl<'m> From<&'m Function> for Subject<'m> {
    fn from(func: &'m Function) -> Self {
        Self { func, facts: func, callees: &[], ir: None, globals: None, stage: None }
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
    func.signature.is_some() || func.info("argumentInfo").is_some()
}

/// An [`IrModule`] without its lifetime, which cannot be shortened.
pub(super) trait Declarations: Sync {
    fn global(&self, name: &str) -> Result<Option<&Global<'_>>, Diagnostic>;
    fn prototype(&self, func: &Function) -> Option<Prototype<'_>>;
    fn required_threads(&self, func: &Function) -> Option<[u32; 3]>;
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
    /// The callee-saved registers that the function writes.
    pub preserved: Vec<PhysReg>,
    /// Blocks whose work depends on EXEC, so that running one without a thread shows nothing.
    pub needs_threads: FixedBitSet,
    /// How many blocks control can reach.
    pub blocks: usize,
    pub has_loop: bool,
}

pub(crate) struct Program<'m> {
    pub interface: Interface,
    /// The function itself, then those that it may call.
    pub(super) codes: Vec<Code<'m>>,
    pub(super) code_at: FxHashMap<u64, usize>,
    pub(super) globals: Globals,
    pub(super) lanes: u32,
    pub(super) mode: Mode,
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
        let interface = Interface::new(subject.func, facts, ir);
        let mut program = Self {
            globals: Globals::new(interface.lds_bytes),
            interface,
            codes: Vec::new(),
            code_at: FxHashMap::default(),
            lanes: Place::PHYSICAL_LANES,
            mode: facts.float_mode().into(),
        };
        let ir = subject.globals.unwrap_or(ir);
        program.add(subject, ir)?;
        while let Some((name, address)) = program.globals.next_function() {
            if name == subject.func.name {
                program.code_at.insert(address, 0);
            } else if let Some(callee) = subject.callees.iter().find(|callee| callee.name == name) {
                program.code_at.insert(address, program.codes.len());
                program.add(Subject { func: callee, facts: callee, stage: None, ..subject }, ir)?;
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

    /// How many of the function's blocks control can reach.
    pub fn block_count(&self) -> usize {
        self.codes[0].blocks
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
        self.steps().find_map(|(inst, op)| match op {
            Op::Unsupported(message) => Some(inst.diagnostic(Kind::Unsupported, message.clone())),
            _ => None,
        })
    }

    fn steps(&self) -> impl Iterator<Item = (InstRef<'m>, &Op)> {
        let steps = self.codes.iter().flat_map(|code| code.steps.iter().map(|step| (code.func, step)));
        steps.filter_map(|(func, step)| Some((func.inst(step.inst?), &step.op)))
    }
}
