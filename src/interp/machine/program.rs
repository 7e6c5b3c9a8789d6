//! A machine function and its callees, decoded and ready to run.

use std::ptr;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::dataflow::{Relay, dataflows};
use super::decode::{self, Code};
use super::generic_values::require_runnable_types;
use super::linked::Linked;
use super::observer::Observer;
use super::place::PHYSICAL_LANES;
use super::promises::Promises;
use super::subject::{Declarations, Subject};
use super::summary::summarize;
use super::{symbolic, workgroup};
use crate::interp::globals::Globals;
use crate::interp::memory::Backing;
use crate::interp::symbolic::{Execution, Unprovable};
use crate::interp::{
    Address, Dataflow, Executable, Interface, Listing, Outcome, Page, RunSettings, State, Summary, Watcher,
};
use crate::llvm_ir::IrModule;
use crate::semantics::Mode;
use crate::source::{Diagnostic, Kind};
use crate::target::Capability;
use crate::verify;

pub(crate) struct Program<'m> {
    linked: Linked<'m>,
    /// One for each of the routines of `linked`.
    pub(super) codes: Vec<Code>,
    /// This and `flows` are computed on first use, since only the validator needs them.
    summary: OnceLock<Summary>,
    flows: OnceLock<Vec<Vec<Dataflow>>>,
}

impl<'m> Program<'m> {
    /// Fails if a function is for a chip that we cannot run, or has no body. An unsupported opcode only stops a run that reaches it.
    pub fn decode(subject: Subject<'m>) -> Result<Self, Diagnostic> {
        let declaration = subject.declaration();
        let own_ir = IrModule::of(declaration);
        let ir = subject.ir.filter(|_| ptr::eq(declaration, subject.func)).unwrap_or(&own_ir);
        let interface =
            Interface::of_machine_function(subject.func, declaration, ir, subject.globals.unwrap_or(ir).triple());
        let linked = Linked {
            globals: Globals::new(interface.lds_bytes),
            interface,
            routines: Vec::new(),
            routine_at: FxHashMap::default(),
            lanes: PHYSICAL_LANES,
            mode: Mode::from(declaration.info.mode).on(subject.func.isa().behaviour()),
            lds_given_up: 0..0,
        };
        let mut program = Self { linked, codes: Vec::new(), summary: OnceLock::new(), flows: OnceLock::new() };
        let ir = subject.globals.unwrap_or(ir);
        program.add(subject, ir)?;
        while let Some((name, address)) = program.linked.globals.next_function() {
            if name == subject.func.name {
                program.linked.routine_at.insert(address, 0);
            } else if let Some(callee) = subject.callees.iter().find(|callee| callee.name == name) {
                program.linked.routine_at.insert(address, program.codes.len());
                program.add(subject.callee(callee), ir)?;
            }
        }
        Ok(program)
    }

    fn add(&mut self, subject: Subject<'m>, ir: &dyn Declarations) -> Result<(), Diagnostic> {
        let (func, linked) = (subject.func, &mut self.linked);
        verify::require_chip(func, Capability::Execute)?;
        require_runnable_types(func)?;
        if func.layout.is_empty() {
            return Err(func.diagnostic(Kind::Unsupported, format!("`{}` has no body to run", func.name)));
        }
        let (routine, code) = decode::function(subject, ir, &linked.interface, &mut linked.globals, linked.lanes);
        linked.lanes += routine.locals.lanes;
        linked.routines.push(routine);
        self.codes.push(code);
        Ok(())
    }

    /// Makes an access fault if it is to LDS that `earlier` declares and this kernel does not.
    pub fn confine_lds(&mut self, earlier: &Interface) {
        let linked = &mut self.linked;
        if linked.routines[0].func.info.lds_size.is_some() {
            linked.lds_given_up = linked.interface.lds_bytes..earlier.lds_bytes;
        }
    }

    /// Like [`Executable::run`], but it shows the instructions and their registers to `observer`.
    pub fn trace(&self, state: &State, settings: RunSettings, observer: Option<&mut dyn Observer<'m>>) -> Outcome<'m> {
        workgroup::run(&self.linked, &self.codes, state, settings, observer)
    }
}

impl<'m> Executable<'m> for Program<'m> {
    fn interface(&self) -> &Interface {
        &self.linked.interface
    }

    fn listing(&self) -> &'m dyn Listing {
        self.linked.routines[0].func
    }

    fn summary(&self) -> &Summary {
        self.summary.get_or_init(|| summarize(&self.linked, &self.codes))
    }

    fn run(&self, state: &State, settings: RunSettings, watcher: Option<&mut dyn Watcher<'m>>) -> Outcome<'m> {
        let Some(watcher) = watcher else { return self.trace(state, settings, None) };
        let describe =
            || self.linked.routines.iter().zip(&self.codes).map(|(routine, code)| dataflows(routine, code)).collect();
        self.trace(state, settings, Some(&mut Relay { flows: self.flows.get_or_init(describe), watcher }))
    }

    fn execute_symbolically<'s>(&'s self, execution: &mut Execution<'s>) -> Result<(), Unprovable> {
        symbolic::execute(&self.linked, &self.codes[0], execution)
    }

    fn initial_memory<'r>(&'r self, state: &'r State, settings: RunSettings<'r>) -> Box<dyn Fn(Address) -> Page + 'r> {
        let image = self.linked.image(state, settings);
        Box::new(move |start| image.page(start))
    }

    fn may_read(&self, state: &State, thread: u32, address: u64) -> bool {
        let mut parameters = self.linked.interface.parameters.iter().flatten();
        self.linked.globals.contains(address) || parameters.any(|it| it.promises(state, thread as usize, address))
    }

    fn broken_promise(&self, state: &State, settings: RunSettings, has_overlap: bool) -> Option<Diagnostic> {
        let mut promises = Promises::new(has_overlap);
        self.trace(state, settings, Some(&mut promises));
        promises.broken
    }
}
