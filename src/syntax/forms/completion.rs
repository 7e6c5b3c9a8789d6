//! Works out the [`Surroundings`] of fragments, from their code and from any IR that their log holds.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use super::extras::Evidence;
use super::fragment::Fragment;
use super::infer::Entry;
use super::log::LoggedIr;
use super::surroundings::Surroundings;
use super::{line, outline, signs};
use crate::ir::{Convention, Function, Module, Operand, SymbolKind};
use crate::syntax::embedded::{self, Definitions};
use crate::syntax::targets::Targets;
use crate::target::{Flags, Target};

/// `draft` holds those of the fragments that parse.
pub(super) fn surroundings(
    draft: &Module,
    fragments: &[Fragment],
    ir: &LoggedIr,
    targets: &Targets,
    notes: &mut Vec<String>,
) -> Surroundings {
    let definitions = Definitions::scan(ir.module.unwrap_or_default());
    let module = ir.module.filter(|_| fragments.iter().all(|fragment| definitions.header(&fragment.name).is_some()));
    let definitions = if module.is_some() { definitions } else { Definitions::scan(ir.all) };
    let target = targets.without_ir(signs::of(&draft.functions, targets.release()));
    let drafts: FxHashMap<_, _> = draft.functions.iter().map(|func| (func.name.as_str(), func)).collect();

    let (mut stubs, mut functions) = (String::new(), FxHashMap::default());
    for fragment in fragments {
        let Some(&func) = drafts.get(&*fragment.name) else { continue };
        let (entry, header) = (Entry::of(func), definitions.header(&func.name));
        let convention = match header {
            Some(header) => embedded::convention(header),
            None if fragment.states("machineFunctionInfo") => func.convention(),
            None => entry.convention(func, fragment.properties.is_some()),
        };
        let attributes = header.filter(|_| module.is_some()).map(|header| definitions.attributes(header));
        let target = attributes.map_or(target, |attributes| targets.with_attributes(attributes));
        if module.is_none() {
            stubs += &stub(func, header, convention, &entry);
            notes.push(guess(func, convention, target));
        }
        let evidence = Evidence { func, fragment, convention, entry, target, attributes };
        functions.insert(func.name.to_string(), evidence.extras());
    }
    let ir = module.map_or_else(|| stub_module(&stubs, draft, fragments, target, targets.triple), outline::whole);
    Surroundings { ir, functions }
}

fn guess(func: &Function, convention: Convention, target: Target) -> String {
    let kind = match convention {
        Convention::Kernel => "a kernel",
        Convention::Shader => "a shader",
        Convention::Callable | Convention::GraphicsCallable => "a callable function",
    };
    format!(
        "`{}` comes with no IR module, and is taken for {kind} for {target}; --mcpu and --mattr say otherwise",
        func.name
    )
}

/// A definition with no code. It has the parameters of `header`, unless those need a type that is not here.
fn stub(func: &Function, header: Option<&str>, convention: Convention, entry: &Entry) -> String {
    let prototype = header.and_then(|header| header.get(..=header.rfind(')')?));
    let names_type = |prototype: &&str| ["(%", ", %", " x %", "{ %"].iter().any(|sign| prototype.contains(sign));
    let prototype = prototype.filter(|prototype| !names_type(prototype)).map_or_else(
        || {
            let (word, parameters) = match (convention, entry.kernarg) {
                (Convention::Kernel, Some((_, size))) => {
                    ("amdgpu_kernel ", format!("[{} x i32] %arguments", (size + 3) / 4))
                }
                (Convention::Kernel, None) => ("amdgpu_kernel ", String::new()),
                (Convention::Shader, _) => ("amdgpu_cs ", String::new()),
                (Convention::GraphicsCallable, _) => ("amdgpu_gfx ", String::new()),
                (Convention::Callable, _) => ("", String::new()),
            };
            format!("define {word}void @{}({parameters})", embedded::quoted_if_needed(&func.name))
        },
        str::to_owned,
    );
    format!("  {prototype} #0 {{\n    unreachable\n  }}\n")
}

/// The stubs, a declaration of each other global that the code names, and the target.
fn stub_module(stubs: &str, draft: &Module, fragments: &[Fragment], target: Target, triple: Option<&str>) -> String {
    let mut callees = FxHashSet::default();
    for call in draft.functions.iter().flat_map(Function::all_insts).filter(|inst| inst.is(Flags::CALL)) {
        callees.extend(call.operands().iter().filter_map(|&operand| match operand {
            Operand::Symbol(id) => match call.func.symbol(id).kind {
                SymbolKind::Global { name, .. } => Some(call.func.text(name)),
                _ => None,
            },
            _ => None,
        }));
    }
    let mut known: FxHashSet<_> = draft.functions.iter().map(|func| func.name.as_str()).collect();
    let mut text = format!("  target triple = \"{}\"\n{stubs}", triple.unwrap_or("amdgcn-amd-amdhsa"));
    for global in fragments.iter().flat_map(|fragment| line::globals(fragment.body)) {
        _ = match global.trim_matches('"') {
            name if !known.insert(name) => continue,
            name if callees.contains(name) => writeln!(text, "  declare void @{global}()"),
            _ => writeln!(text, "  @{global} = external addrspace(1) global i8"),
        };
    }
    let (chip, features) = (target.chip.name(), target.features());
    text + &format!("  attributes #0 = {{ \"target-cpu\"=\"{chip}\" \"target-features\"=\"{features}\" }}\n")
}
