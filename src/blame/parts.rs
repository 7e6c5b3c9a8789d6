//! Has llc dump a large module a few functions at a time.
//!
//! llc walks the whole module for each dump that it prints, so its time grows with the square of the number of functions.
//! Functions that do not refer to each other are therefore compiled in separate modules, and the logs are joined.
//!
//! Some passes look at the whole module, such as the one that lays out LDS. So the whole is compiled too, without dumps,
//! and the parts stand for it only if they give each function the same assembly.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::llc::{CHANGED_DUMPS, Llc, flags_to_dump_ir, flags_to_dump_machine_code};
use super::program::{ANY_SELECTION, Program};
use crate::llvm_ir::{EmbeddedIr, IrModule, globals_named_in};
use crate::syntax::forms::{IrDump, IrScope};

/// With more functions than this in a part, the walks would cost more than the extra runs of llc that they save.
const FUNCTIONS_PER_PART: usize = 100;
/// A module with fewer parts than this is quicker to dump whole.
const MIN_PARTS: usize = 4;

/// What llc printed for the parts, in their order.
#[derive(Default)]
pub(super) struct Dumps {
    pub of_ir: String,
    pub of_machine_code: String,
}

impl Llc {
    /// `ir` is the text of `program`. Returns `None` if the module is small, or if its parts cannot stand for it.
    pub(super) fn dump_in_parts(&self, program: &Program, ir: &EmbeddedIr) -> Option<Dumps> {
        let module = IrModule::new(ir);
        let parts = partition(&module);
        if parts.len() < MIN_PARTS || program.has_flag_among(ANY_SELECTION) || program.has_flag_among(&["filter-"]) {
            return None;
        }
        let whole = self.run(program, &program.flags).ok().filter(|run| run.status.success())?;
        let mut expected = assembly_by_function(&whole.stdout);
        let dump = |names: &FxHashSet<&str>| {
            let text = module.with_definitions_edited(|name, text| names.contains(name).then(|| text.to_owned()));
            self.dump_part(&program.with_text(text), &expected)
        };
        let dumped: Vec<_> = parts.par_iter().with_max_len(1).map(dump).collect::<Option<_>>()?;
        let mut all = Dumps::default();
        for (dumps, compiled) in dumped {
            all.of_ir += &dumps.of_ir;
            all.of_machine_code += &dumps.of_machine_code;
            // A function that llc makes up, such as the one that calls constructors, must not come from two parts.
            compiled.iter().try_for_each(|name| expected.remove(name).map(drop))?;
        }
        (expected.is_empty() && !all.of_machine_code.is_empty()).then_some(all)
    }

    /// Returns the dumps of `part` and the names of its functions, if each has the `expected` assembly.
    fn dump_part(&self, part: &Program, expected: &BTreeMap<String, String>) -> Option<(Dumps, Vec<String>)> {
        let llc = self.with_own_files().ok()?;
        let run = |flags: Vec<String>| llc.run(part, &flags).ok().filter(|run| run.status.success());
        let late = run(flags_to_dump_machine_code(part, CHANGED_DUMPS, None))?;
        let functions = assembly_by_function(&late.stdout);
        if functions.is_empty() || functions.iter().any(|(name, code)| expected.get(name) != Some(code)) {
            return None;
        }
        let early = run(flags_to_dump_ir(part))?.stderr;
        // Dumps of functions are read as changes to the last dump of the module, which must not be another part's.
        let of_ir = IrDump::all_in(early.text()).into_iter().skip_while(|dump| dump.scope != IrScope::Module);
        let dumps =
            Dumps { of_ir: of_ir.map(|it| it.with_banner).collect(), of_machine_code: late.stderr.text().into() };
        Some((dumps, functions.into_keys().collect()))
    }
}

/// Divides the functions so that none refers to one in another part.
fn partition<'s>(module: &IrModule<'s>) -> Vec<FxHashSet<&'s str>> {
    let functions = module.defined_functions();
    let mut neighbours = FxHashMap::from_iter(functions.iter().map(|&name| (name, Vec::new())));
    for (name, text) in functions.iter().filter_map(|name| module.definition(name)) {
        for other in globals_named_in(text).filter(|&other| other != name) {
            let Some(of_other) = neighbours.get_mut(other) else { continue };
            of_other.push(name);
            neighbours.entry(name).or_default().push(other);
        }
    }
    let (mut parts, mut part) = (Vec::new(), FxHashSet::default());
    for first in functions {
        let mut pending = vec![first];
        while let Some(name) = pending.pop() {
            if let Some(others) = neighbours.remove(name) {
                part.insert(name);
                pending.extend(others);
            }
        }
        if part.len() >= FUNCTIONS_PER_PART {
            parts.push(std::mem::take(&mut part));
        }
    }
    parts.extend(Some(part).filter(|part| !part.is_empty()));
    parts
}

/// The instructions, block labels and kernel descriptor of each function, without the function's number in its module.
fn assembly_by_function(assembly: &[u8]) -> BTreeMap<String, String> {
    let without_number = |line: &str| match line.split_once(".LBB") {
        Some((before, label)) => [before, label.trim_start_matches(|next: char| next.is_ascii_digit()), "\n"].concat(),
        None => format!("{line}\n"),
    };
    let is_code = |line: &&str| {
        !line.is_empty() && (!line.starts_with('.') || line.starts_with(".LBB") || line.starts_with(".amdhsa_"))
    };
    let function = |text: &str| {
        let (name, body) = text.split_once("; -- End function")?.0.split_once('\n')?;
        let lines = body.lines().filter_map(|line| Some(line.split(';').next()?.trim()));
        Some((name.to_owned(), lines.filter(is_code).map(without_number).collect()))
    };
    String::from_utf8_lossy(assembly).split("; -- Begin function ").skip(1).filter_map(function).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::blame::{Compilation, IrDumps};
    use crate::source::Source;
    use crate::syntax::TargetOptions;

    /// Compiles a module with 320 functions between `first` and `last`. Also says in how many parts it was dumped.
    fn compile_among_many(first: &str, last: &str) -> (Compilation, usize) {
        let others = String::from_iter((0..320).map(|number| format!("define void @f{number}() {{\n  ret void\n}}\n")));
        let program = Program::ir("", [first, &others, last].concat().into(), &TargetOptions::default(), &[]).unwrap();
        let llc = Llc::find(Some("llc-22".as_ref())).unwrap();
        let compilation = llc.compile(&program, None, IrDumps::Functions, "log").unwrap();
        let parts = compilation.log.text().matches("(pre-isel-intrinsic-lowering) ***").count();
        (compilation, parts)
    }

    #[test]
    #[ignore = "needs LLVM 22"]
    fn a_large_module_is_dumped_in_parts_and_its_faults_are_still_named() {
        let last = "define i32 @narrowed(i32 %x) {
            %n = ashr i32 %x, 24\n  %low = shl i32 %x, 31\n  %sign = ashr i32 %low, 31\n  %d = or i32 %sign, 1
            %q = sdiv i32 %n, %d\n  ret i32 %q\n}
            \ndefine void @lost() \"target-features\"=\"+dot1-insts\" {\n  ret void\n}\n";
        let (compilation, parts) = compile_among_many("", last);
        let [sound, narrowed, lost] =
            ["f150", "narrowed", "lost"].map(|it| compilation.blame(Some(it)).unwrap().remove(0));
        assert_eq!(parts, 4);
        assert!(sound.fault.is_none() && sound.not_judged.is_empty() && sound.ir.unwrap().evidence.is_some());
        assert_eq!(narrowed.fault.unwrap().changed_by(), Some("amdgpu-codegenprepare"));
        assert_eq!(lost.not_judged[0].passes, ["amdgpu-remove-incompatible-functions"]);
    }

    #[test]
    #[ignore = "needs LLVM 22"]
    fn a_module_whose_parts_compile_differently_is_dumped_whole() {
        // llc lays out the variables that callees use for the whole module at once.
        let sharing = |name: &str| {
            let kernel = |it| {
                format!("define amdgpu_kernel void @{it}_{name}() {{\n  call void @set_{name}()\n  ret void\n}}\n")
            };
            let setter =
                format!("define void @set_{name}() {{\n  store i32 1, ptr addrspace(3) @{name}\n  ret void\n}}\n");
            [format!("@{name} = internal addrspace(3) global i32 poison\n"), setter, kernel("one"), kernel("other")]
                .concat()
        };
        assert_eq!(compile_among_many(&sharing("a"), &sharing("b")).1, 1);
    }

    #[test]
    fn a_caller_and_its_callee_share_a_part() {
        let define = |number: usize| {
            let call = if number == 249 { "  call void @f0()\n" } else { "" };
            format!("define void @f{number}() {{\n{call}  ret void\n}}\n")
        };
        let ir = EmbeddedIr::whole(Source::new("f.ll", String::from_iter((0..250).map(define))).unwrap().into());
        let parts = partition(&IrModule::new(&ir));
        assert_eq!(Vec::from_iter(parts.iter().map(FxHashSet::len)), [100, 100, 50]);
        assert!(parts[0].contains("f0") && parts[0].contains("f249"));
    }

    #[test]
    fn assembly_is_the_same_at_any_place_in_a_module_but_not_with_other_code() {
        let function = |number: u32, offset: u32| {
            let text = format!(
                "\t.globl f ; -- Begin function f\nf:\n.LBB{number}_1: ; Loop BB{number}_1\n\tds_store_b32 v0, v1 offset:{offset}
                 \ts_branch .LBB{number}_1\n.Lfunc_end{number}:\n ; -- End function\n"
            );
            assembly_by_function(text.as_bytes())
        };
        assert_eq!(function(3, 4), function(120, 4));
        assert_ne!(function(3, 4), function(3, 8));
    }
}
