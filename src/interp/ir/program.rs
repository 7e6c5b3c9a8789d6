//! A function of LLVM IR and its callees, decoded and ready to run.

use std::sync::OnceLock;

use super::code::Code;
use super::dataflow::dataflow;
use super::dead_code::mark_useless;
use super::decode::link;
use super::linked::Linked;
use super::placement::Placement;
use super::promises::Promises;
use super::summary::{constants, summarize};
use super::symbolic;
use super::workgroup::{self, Executed};
use crate::entity::Id;
use crate::interp::memory::Backing;
use crate::interp::symbolic::{Execution, Unprovable};
use crate::interp::{
    Address, Dataflow, Executable, Interface, Listing, Outcome, Page, RunSettings, State, Summary, Watched, Watcher,
};
use crate::llvm_ir::IrModule;
use crate::source::{Diagnostic, Kind};
use crate::target::{Capability, Target};

/// It borrows nothing from its module. The [`Executable`] is a reference to it, which the sites of an outcome point into.
///
/// The number of an instruction in its [`Listing`] is the index of its `InstId`. A greater number stands for the passing
/// of arguments and results, or for a case of a `switch`.
pub(crate) struct IrProgram {
    linked: Linked,
    codes: Vec<Code>,
    /// This and `flows` are computed on first use, since only the validator needs them.
    summary: OnceLock<Summary>,
    flows: OnceLock<Vec<Vec<Dataflow>>>,
}

impl IrProgram {
    /// Decodes the function `@name`, as llc would compile it for `target` and `triple`. Without a triple it is for HSA.
    ///
    /// Fails if the module does not define it, if it or a callee is malformed, or if the chip is not supported. An
    /// unsupported instruction only stops a run that reaches it.
    pub fn decode(ir: &IrModule, name: &str, target: Target, triple: Option<&str>) -> Result<Self, Diagnostic> {
        let missing = || Diagnostic::bad_input(format!("{} does not define `{name}`", ir.source().name()));
        let body = ir.function(name)?.ok_or_else(missing)?;
        if !target.supports(Capability::Execute) {
            let message = format!("`{name}` is for {}, a chip that mirlane does not support", target.chip.name());
            let help = format!(
                "the supported chips are {}; choose one with --mcpu",
                Target::chips_supporting(Capability::Execute)
            );
            return Err(Diagnostic::new(Kind::Unsupported, message)
                .label(ir.source(), body.header.span, "")
                .with_help(help));
        }
        let (linked, codes) = link(ir, &body, target, triple)?;
        Ok(Self { linked, codes, summary: OnceLock::new(), flows: OnceLock::new() })
    }

    /// The numbers that the code computes with, whose neighbours make good inputs.
    pub fn constants(&self) -> Vec<u64> {
        constants(&self.linked)
    }
}

impl<'m> Executable<'m> for &'m IrProgram {
    fn interface(&self) -> &Interface {
        &self.linked.interface
    }

    fn listing(&self) -> &'m dyn Listing {
        &self.linked.routines[0].listing
    }

    fn summary(&self) -> &Summary {
        self.summary.get_or_init(|| summarize(&self.linked, &self.codes))
    }

    fn run(&self, state: &State, settings: RunSettings, watcher: Option<&mut dyn Watcher<'m>>) -> Outcome<'m> {
        let IrProgram { linked, codes, flows, .. } = *self;
        let Some(watcher) = watcher else { return workgroup::run(linked, codes, state, settings, None) };
        let describe = |code: &Code| code.steps.iter().map(|step| dataflow(linked, step)).collect();
        let flows = flows.get_or_init(|| {
            let mut flows: Vec<Vec<_>> = codes.iter().map(describe).collect();
            mark_useless(linked, &codes[0], &self.summary().viable_blocks, &mut flows[0]);
            flows
        });
        let mut relay = |executed: &Executed<'_, 'm>| {
            let &Executed { wave, step, position: [code, index], site, is_in_callee, active, touches, .. } = executed;
            watcher.step(&Watched {
                site,
                block: step.block.index(),
                is_in_callee,
                first_thread: wave.first_thread,
                active,
                is_in_all_threads: active.covers(wave.launched),
                touches,
                flow: &flows[code][index],
                probe: executed,
            });
        };
        workgroup::run(linked, codes, state, settings, Some(&mut relay))
    }

    fn execute_symbolically<'s>(&'s self, execution: &mut Execution<'s>) -> Result<(), Unprovable> {
        symbolic::execute(&self.linked, &self.codes, execution)
    }

    fn initial_memory<'r>(&'r self, state: &'r State, settings: RunSettings<'r>) -> Box<dyn Fn(Address) -> Page + 'r> {
        let linked = &self.linked;
        let placement = Placement::new(&linked.lds_variables, linked.target.isa.limits.lds_bytes, state, settings);
        let image = linked.image(state, settings, &placement);
        Box::new(move |start| image.page(start))
    }

    fn may_read(&self, state: &State, thread: u32, address: u64) -> bool {
        let mut parameters = self.linked.interface.parameters.iter().flatten();
        self.linked.globals.contains(address) || parameters.any(|it| it.promises(state, thread as usize, address))
    }

    fn broken_promise(&self, state: &State, settings: RunSettings, has_overlap: bool) -> Option<Diagnostic> {
        let mut promises = Promises::new(has_overlap);
        workgroup::run(&self.linked, &self.codes, state, settings, Some(&mut |step| promises.step(step)));
        promises.broken
    }
}
