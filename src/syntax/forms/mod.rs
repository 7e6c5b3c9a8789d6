//! Accepts dumps, fragments and pasted text, by rewriting them as a plain MIR file whose spans map back to the input.
//!
//! A whole MIR file passes through untouched. Anything else loses its wrapping, and each function in it is
//! completed with what llc needs to load it. Every choice and guess is recorded in [`Source::notes`].
//!
//! ```text
//! # Machine code for function f: IsSSA                  --- |
//! 0B  bb.0.entry:                                         define void @f() ...
//! 16B   %1:vgpr_16 = COPY %0.lo16:vgpr_32       =>      ---
//!                                                       name: f
//!                                                       body: |
//!                                                         bb.0:
//!                                                           %1:vgpr_16 = COPY %0.lo16:vgpr_32
//! ```

mod completion;
mod extras;
mod foreign;
mod fragment;
mod frame;
mod infer;
mod ir_log;
mod line;
mod log;
mod outline;
mod regmask;
mod signs;
mod surroundings;
#[cfg(test)]
mod tests;
mod wrapping;

use std::sync::Arc;

pub(crate) use foreign::Foreign;
pub(crate) use ir_log::{IrDump, IrScope};
pub(crate) use log::{Dump, Log, Moment};
pub(crate) use outline::Outline;
pub(crate) use regmask::REGISTERS_TO_LIST;
pub(crate) use surroundings::Surroundings;
pub(crate) use wrapping::unwrap;

use super::document::is_from_llc;
use super::file::{MirFile, Parsed, parse_plain};
use super::targets::{TargetOptions, Targets, data_layout};
use crate::source::{Diagnostic, Rewrite, Source};
use crate::target::Release;
use fragment::Fragment;
use log::LoggedIr;
use wrapping::without_decoration;

/// Opens MIR in any of its forms.
///
/// # Errors
/// The input is not MIR in any form.
pub(crate) fn open(source: Arc<Source>, options: &TargetOptions) -> Result<MirFile, Diagnostic> {
    // What llc wrote needs none of the searches below.
    if is_from_llc(source.text()) && options.dump.is_none() {
        return Ok(MirFile::new(without_decoration(source)?, options));
    }
    let source = unwrap(source)?;
    if let Some(log) = Log::scan(&source) {
        let (dumps, notes) = log.choose(options.dump.as_deref())?;
        let fragments = Vec::from_iter(dumps.iter().map(|dump| dump.fragment()));
        let layout = || data_layout(source.text(), "").or_else(|| data_layout(source.text(), "  "));
        let options = options.or_release(|| Release::of_data_layout(layout()?));
        return complete(&source, &fragments, log.ir_of(&dumps), notes, &options);
    }
    if options.dump.is_some() {
        return Err(Diagnostic::bad_input(format!("--dump chooses from a log, and {} has no dumps", source.name())));
    }
    if let Some(foreign) = Foreign::recognise(source.text()) {
        return Err(foreign.refusal(source.name()));
    }
    match Fragment::all_in(&source) {
        Some(fragments) => complete(&source, &fragments, LoggedIr::default(), Vec::new(), options),
        None => Ok(MirFile::new(source, options)),
    }
}

/// Reads MIR in any of its forms.
pub(crate) fn parse(source: impl Into<Arc<Source>>, options: &TargetOptions) -> Parsed {
    let source = source.into();
    open(Arc::clone(&source), options).map_or_else(|error| Parsed::failure(source, error), |file| file.parse(Ok))
}

/// Makes a MIR file of `fragments`. We parse a draft of them first, since the target, the calling convention and the
/// incoming registers that the file must state can only be inferred from the code.
fn complete(
    source: &Arc<Source>,
    fragments: &[Fragment],
    ir: LoggedIr,
    mut notes: Vec<String>,
    options: &TargetOptions,
) -> Result<MirFile, Diagnostic> {
    let mut draft = Rewrite::of(source);
    fragments.iter().for_each(|fragment| fragment.write(&mut draft, &Surroundings::default()));
    let draft = parse_plain(draft.finish()?, options).module;
    let targets = Targets::new(options, source.text(), None)?;
    let surroundings = completion::surroundings(&draft, fragments, &ir, &targets, &mut notes);

    let mut file = Rewrite::of(source);
    notes.into_iter().for_each(|note| file.note(note));
    surroundings.write_ir(&mut file);
    fragments.iter().for_each(|fragment| fragment.write(&mut file, &surroundings));
    Ok(MirFile::new(file.finish()?, options))
}
