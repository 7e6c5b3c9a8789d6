//! One function's way through llc's IR passes: each version of the IR in which it, or something that it uses, changed.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::llvm_ir::{EmbeddedIr, IrModule, globals_named_in};
use crate::source::Source;
use crate::syntax::forms::{IrDump, IrScope, Moment};

/// A log with fewer dumps of IR than this does not have one for each pass, so it cannot show which made a change.
const MIN_DUMPS: usize = 10;

/// This pass only attaches metadata. It follows `structurizecfg`, whose dumps never show a whole function.
const ANNOTATOR: &str = "amdgpu-annotate-uniform";

/// The dumps of IR from one run of llc, which all its functions share.
pub(super) struct IrLog<'s> {
    /// What llc was given.
    input: Option<&'s EmbeddedIr>,
    dumps: Vec<LoggedIr<'s>>,
    /// The positions in `dumps` of those that show the module, and of those that show each function alone.
    of_module: Vec<usize>,
    of_function: FxHashMap<&'s str, Vec<usize>>,
    /// What instruction selection was given, as the MIR that llc printed has it.
    last: Option<&'s EmbeddedIr>,
    /// Whether function passes printed the whole module.
    has_module_scope: bool,
}

/// A dump of the module or of whole functions.
struct LoggedIr<'s> {
    dump: IrDump<'s>,
    module: Option<EmbeddedIr>,
    /// The passes just before it that printed only a few blocks.
    unseen: Vec<&'s str>,
}

/// The module at one moment.
pub(super) struct IrVersion<'s> {
    pub module: IrModule<'s>,
    /// Such as `after early-cse`.
    pub moment: String,
    /// The passes that ran since the version before. There are several if some printed only a few blocks.
    pub passes: Vec<&'s str>,
    /// The function, and then the functions and variables that it uses.
    pub definitions: Vec<(&'s str, &'s str)>,
    /// False if a definition comes from the dump of a lone function. Its metadata is then lost, and with it some of the
    /// freedom that later passes have, such as that of `!fpmath`.
    pub is_whole: bool,
}

/// A function that llc was given, and that a later dump of the module lacks.
pub(super) struct Deletion<'s> {
    /// With its escapes.
    pub name: &'s str,
    pub definition: &'s str,
    /// That of the first such dump.
    pub moment: Moment<'s>,
}

impl<'s> IrLog<'s> {
    pub fn new(log: &'s Arc<Source>, input: Option<&'s EmbeddedIr>, last: Option<&'s EmbeddedIr>) -> Self {
        let mut dumps = IrDump::all_in(log.text());
        if dumps.len() < MIN_DUMPS {
            dumps.clear();
        }
        let has_module_scope = dumps.iter().all(|dump| dump.scope != IrScope::Functions);
        let (of_module, of_function) = Default::default();
        let mut this = Self { input, dumps: Vec::new(), of_module, of_function, last, has_module_scope };
        let mut unseen = Vec::new();
        for dump in dumps {
            let (at, mut module) = (this.dumps.len(), None);
            match dump.scope {
                IrScope::Blocks => {
                    unseen.extend(dump.moment.pass().filter(|pass| !unseen.contains(pass)));
                    continue;
                }
                IrScope::Module => {
                    module = Some(EmbeddedIr::new(Arc::clone(log), Some(log.span_of(dump.text))));
                    this.of_module.push(at);
                }
                IrScope::Functions => {
                    named_definitions(&dump).for_each(|(name, _)| this.of_function.entry(name).or_default().push(at));
                }
            }
            this.dumps.push(LoggedIr { dump, module, unseen: std::mem::take(&mut unseen) });
        }
        this
    }

    /// The deletions among the functions whose names `is_sought` accepts.
    pub fn deletions(&self, is_sought: impl Fn(&str) -> bool) -> Vec<Deletion<'_>> {
        let modules = self.dumps.iter().filter_map(|it| Some((it.module.as_ref()?, it.dump.moment)));
        let Some(first) = self.input.or(modules.clone().next().map(|(module, _)| module)).map(IrModule::new) else {
            return Vec::new();
        };
        let deletion = |name| {
            // The log of a module that was dumped in parts has modules that never had the function.
            let lacks = |(module, _): &(&EmbeddedIr, _)| IrModule::new(module).definition(name).is_none();
            let (_, moment) = modules.clone().rev().take_while(lacks).last()?;
            Some(Deletion { name, definition: first.definition(name)?.1, moment })
        };
        first.defined_functions().into_iter().filter(|name| is_sought(name)).filter_map(deletion).collect()
    }

    /// The position of the first dump from `start` on that shows any of `names`.
    fn next_showing(&self, names: &FxHashSet<&str>, start: usize) -> Option<usize> {
        let lists = names.iter().filter_map(|name| self.of_function.get(name)).chain([&self.of_module]);
        lists.filter_map(|list| list.get(list.partition_point(|&at| at < start)).copied()).min()
    }

    /// The versions of the function `name`. Its machine code starts at `end` in the log, and later dumps do not count.
    pub fn versions(&'s self, name: &'s str, end: Option<&str>) -> Vec<IrVersion<'s>> {
        let mut versions = Vec::new();
        if self.dumps.is_empty() {
            return versions;
        }
        let mut add = |module: IrModule<'s>, moment: String, passes: Vec<&'s str>, is_last: bool| {
            let definitions = module.definitions_used_by(name);
            let is_whole = definitions.iter().all(|(name, _)| !module.is_replaced(name));
            let version = IrVersion { module, moment, passes, definitions, is_whole };
            let is_new = |before: &IrVersion<'s>| is_last && !before.is_whole || !self.is_same_code(before, &version);
            if !version.definitions.is_empty() && versions.last().is_none_or(is_new) {
                versions.push(version);
            }
            FxHashSet::from_iter(versions.last().iter().flat_map(|it| &it.definitions).map(|&(name, _)| name))
        };
        let mut used = FxHashSet::default();
        if let Some(input) = self.input {
            used = add(IrModule::new(input), Moment::Input.to_string(), Vec::new(), false);
        }

        let (mut module, mut replaced) = (None, FxHashMap::default());
        let (mut announced, mut start) = (None, 0);
        let is_early = |&at: &usize| end.is_none_or(|end| self.dumps[at].dump.text.as_ptr() < end.as_ptr());
        while let Some(at) = self.next_showing(&used, start).filter(is_early) {
            let LoggedIr { dump, module: whole, unseen } = &self.dumps[at];
            start = at + 1;
            if whole.is_some() {
                (module, replaced) = (whole.as_ref(), FxHashMap::default());
            } else {
                replaced.extend(named_definitions(dump).filter(|(name, _)| used.contains(name)));
            }
            // With `-print-before-all`, a dump shows the work of the pass that the dump before it announced.
            let mut passes = Vec::from_iter(announced.take().into_iter().chain(unseen.iter().copied()));
            match dump.moment {
                Moment::After(pass) if passes.contains(&pass) || pass == ANNOTATOR && !passes.is_empty() => {}
                Moment::After(pass) => passes.push(pass),
                moment => announced = moment.pass(),
            }
            if let Some(module) = module {
                let module = IrModule::new(module).with_functions(replaced.clone());
                used = add(module, dump.moment.to_string(), passes, false);
            }
        }
        if let Some(last) = self.last.filter(|_| !self.has_module_scope) {
            add(IrModule::new(last), "before instruction selection".into(), Vec::new(), true);
        }
        versions
    }

    fn is_same_code(&self, first: &IrVersion<'s>, second: &IrVersion<'s>) -> bool {
        let is_same = |(first, second): (&(_, &'s str), &(_, &'s str))| {
            first.1 == second.1 || !self.has_module_scope && code_lines(first.1).eq(code_lines(second.1))
        };
        first.definitions.len() == second.definitions.len()
            && first.definitions.iter().zip(&second.definitions).all(is_same)
    }
}

fn named_definitions<'s>(dump: &IrDump<'s>) -> impl Iterator<Item = (&'s str, &'s str)> + use<'s> {
    dump.definitions().filter_map(|text| Some((globals_named_in(text).next()?, text)))
}

/// The lines of `text` without comments and debug records, and without the references to metadata and attribute groups,
/// which each dump numbers in its own way.
pub(super) fn code_lines(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with([';', '#']));
    lines.map(|line| {
        // A string may hold anything.
        let (strings, rest) = line.split_at(line.rfind('"').map_or(0, |quote| quote + 1));
        let end = [", !", " !dbg", " ;"].iter().filter_map(|mark| rest.find(mark)).min().unwrap_or(rest.len());
        match rest[..end].split_once(" #") {
            Some((code, group)) => {
                [strings, code, group.trim_start_matches(|next: char| next.is_ascii_digit())].concat().into()
            }
            None => line[..strings.len() + end].trim_end().into(),
        }
    })
}
