//! Reads what `blame` is given: a log, or a program for llc.

use std::path::Path;
use std::sync::Arc;

use super::args::Args;
use crate::blame::{Compilation, Program};
use crate::cli::{input, output};
use crate::ir::Module;
use crate::source::{Diagnostic, MAX_SOURCE_BYTES, Source};
use crate::syntax::forms::{self, Foreign};

pub(super) enum Input {
    Log(Box<Compilation>),
    Program(Program),
}

pub(super) fn read(args: &Args, file: &Path) -> Result<Input, Diagnostic> {
    let (options, flags) = (args.input.target_options()?, [&args.llc_flag[..], &args.flags].concat());
    let (name, bytes) = (input::name_of(file), input::read_bytes(file, MAX_SOURCE_BYTES + 1)?);
    refuse_source_code(file)?;
    let source = forms::unwrap(Arc::new(Source::decode(&name, bytes.clone())?))?;
    if let Some(compilation) = Compilation::saved(&source, &options)? {
        if args.reduce.is_some() || args.save_log.is_some() || !flags.is_empty() {
            let refusal = Diagnostic::bad_input(format!("{name} is a log, so llc is not run"));
            return Err(
                refusal.with_help("--reduce, --save-log and llc's flags need the IR or MIR that the log came from")
            );
        }
        output::note(&compilation.reference.source);
        return Ok(Input::Log(Box::new(compilation)));
    }
    let program = match Foreign::recognise(source.text()) {
        Some(Foreign::Bitcode) => Program::ir(&name, bytes, &options, &flags)?,
        Some(Foreign::Ir) => Program::ir(&name, source.text().into(), &options, &flags)?,
        _ => {
            let mut parsed = Module::load(source, &options);
            output::note(&parsed.module.source);
            if let Some(last) = parsed.errors.pop() {
                output::report(&parsed.errors);
                return Err(last);
            }
            Program::mir(&parsed.module, &options, &flags)?
        }
    };
    Ok(Input::Program(program))
}

/// Only the user knows the flags that a source file needs, so we suggest a command and run none.
fn refuse_source_code(file: &Path) -> Result<(), Diagnostic> {
    let compiler = match file.extension().and_then(|extension| extension.to_str()) {
        Some("hip" | "cu" | "cpp" | "cc" | "cxx") => "clang++ -x hip --offload-arch=gfx1100",
        Some("cl" | "c") => "clang --target=amdgcn-amd-amdhsa -mcpu=gfx1100",
        _ => return Ok(()),
    };
    let quoted = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
    let command = format!("{compiler} -O3 -c {}", quoted(&file.to_string_lossy()));
    Err(Diagnostic::bad_input(format!("{} is source code, not IR or MIR", file.display()))
        .with_help(format!("give the command that compiles it: mirlane blame --compile {}", quoted(&command))))
}
