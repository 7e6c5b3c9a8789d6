//! Diffs the dumps before and after a pass, and isolates the edits that change behaviour.
//!
//! This is delta debugging. Hunks are applied to the earlier code a few at a time, and kept if the patched function
//! still agrees with the baseline. Those left over are guilty. A malformed patch does not agree, so it can add an
//! innocent hunk to the answer but cannot hide a guilty one.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::ir::{Function, Inst, InstRef};
use crate::source::Source;
use crate::syntax::{self, TargetOptions, print_function};
use crate::target::RegClass;
use crate::verify;

/// How many patched functions may be validated.
const MAX_TRIALS: usize = 96;
/// If more groups of hunks than this are left over, the search has not isolated anything useful.
const MAX_GUILTY: usize = 12;

/// One hunk, as the text of its instructions in the two dumps. Either side may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Edit {
    pub before: Vec<String>,
    pub after: Vec<String>,
}

/// Indices for the two sides of a [`Diff`] and of a [`Hunk`].
pub(super) const BEFORE: usize = 0;
pub(super) const AFTER: usize = 1;

/// The lines that differ at one place, on each side.
pub(super) type Hunk = [Range<usize>; 2];

struct Line {
    text: String,
    inst: Option<Inst>,
}

impl Line {
    /// The line without its block name or memory operands, which only refer to the IR.
    fn code(&self) -> &str {
        match self.text.trim() {
            label if label.starts_with("bb.") => {
                let end = label[3..].find(|next: char| !next.is_ascii_digit());
                &label[..end.map_or(label.len(), |len| 3 + len)]
            }
            line => line.split(" :: ").next().unwrap_or(line),
        }
    }
}

struct Listing<'f> {
    func: &'f Function,
    /// The document up to its body.
    head: String,
    lines: Vec<Line>,
}

impl<'f> Listing<'f> {
    fn new(func: &'f Function) -> Self {
        let printed = print_function(func);
        let (head, body) = printed.split_once("\nbody:").unwrap_or((&printed, ""));
        let mut insts = func.all_insts().map(|inst| inst.id);
        let lines = body.lines().skip(1).filter(|text| text.starts_with(' ')).map(|text| {
            let is_inst = !["bb.", "successors:", "liveins:", "}"].iter().any(|start| text.trim().starts_with(start));
            Line { text: text.to_owned(), inst: if is_inst { insts.next() } else { None } }
        });
        Self { func, head: head.to_owned(), lines: lines.collect() }
    }

    fn insts(&self, range: &Range<usize>) -> impl Iterator<Item = InstRef<'f>> {
        self.lines[range.clone()].iter().filter_map(|line| Some(self.func.inst(line.inst?)))
    }

    /// The keys by which the diff matches lines. Two that define the same virtual register are the same instruction.
    fn diff_keys(&self) -> Vec<String> {
        let result =
            |line: &Line| Some(self.func.show(self.func.inst(line.inst?).result()?.virtual_reg()?).to_string());
        self.lines.iter().map(|line| result(line).unwrap_or_else(|| line.code().to_owned())).collect()
    }

    fn classes(&self) -> FxHashMap<String, RegClass> {
        let named = self.func.all_insts().flat_map(InstRef::regs).filter_map(|(_, reg)| reg.virtual_reg());
        named.map(|vreg| (self.func.show(vreg).to_string(), self.func.class(vreg))).collect()
    }
}

pub(super) struct Diff<'f> {
    sides: [Listing<'f>; 2],
    pub hunks: Vec<Hunk>,
}

impl<'f> Diff<'f> {
    pub fn new(before: &'f Function, after: &'f Function) -> Self {
        let sides = [before, after].map(Listing::new);
        let [old, new] = sides.each_ref().map(Listing::diff_keys);
        let mut hunks = Vec::new();
        for operation in capture_diff_slices_deadline(Algorithm::Patience, &old, &new, None) {
            match operation.as_tag_tuple() {
                (tag, old, new) if tag == DiffTag::Equal || old.len() == new.len() => {
                    let differs = |&(old, new): &(usize, usize)| {
                        sides[BEFORE].lines[old].code() != sides[AFTER].lines[new].code()
                    };
                    hunks.extend(old.zip(new).filter(differs).map(|(old, new)| [old..old + 1, new..new + 1]));
                }
                (_, old, new) => hunks.push([old, new]),
            }
        }
        Self { sides, hunks }
    }

    /// The instructions of `hunk` on one side.
    pub fn insts(&self, hunk: &Hunk, side: usize) -> impl Iterator<Item = InstRef<'f>> {
        self.sides[side].insts(&hunk[side])
    }

    pub fn edit(&self, hunk: &Hunk) -> Edit {
        let [before, after] = [BEFORE, AFTER].map(|side| {
            let Listing { func, lines, .. } = &self.sides[side];
            let spelled =
                |line: &Line| line.inst.map_or(line.text.trim(), |inst| func.text(func.inst(inst).span())).to_owned();
            let without_memory = |text: String| text.split(" :: ").next().unwrap_or_default().to_owned();
            lines[hunk[side].clone()].iter().map(spelled).map(without_memory).collect()
        });
        Edit { before, after }
    }

    /// A sort key that puts the likeliest culprits first: the hunk with `origin`, where the wrong bits begin, then those
    /// that drop a subregister index, then those that replace an instruction.
    pub fn rank(&self, hunk: &Hunk, origin: Option<Inst>) -> impl Ord + use<> {
        let indices =
            |side| self.insts(hunk, side).flat_map(InstRef::regs).filter(|(_, reg)| !reg.sub.is_whole()).count();
        let is_replacement = !hunk[BEFORE].is_empty() && !hunk[AFTER].is_empty();
        (
            self.insts(hunk, AFTER).all(|inst| Some(inst.id) != origin),
            indices(BEFORE) <= indices(AFTER),
            !is_replacement,
        )
    }

    /// Finds a few hunks such that the later side `agrees` once they are undone.
    pub fn isolate(&self, agrees: impl Fn(&Function) -> bool) -> Option<Vec<&Hunk>> {
        let (group_of, groups) = self.groups();
        let mut applied = vec![false; groups];
        let mut trials = 0;
        let mut try_with = |range: Range<usize>| {
            trials += 1;
            applied[range.clone()].fill(true);
            let is_whole = !applied.contains(&false);
            let patched = || self.patched(|hunk| applied[group_of[hunk]]);
            let is_kept = !is_whole && trials <= MAX_TRIALS && patched().is_some_and(|patched| agrees(&patched));
            applied[range].fill(is_kept);
            is_kept
        };
        let (mut pending, mut left) = (Vec::from_iter(Some(0..groups).filter(|all| !all.is_empty())), Vec::new());
        while let Some(range) = pending.pop().filter(|_| left.len() <= 2 * MAX_GUILTY) {
            let middle = range.start.midpoint(range.end);
            match try_with(range.clone()) {
                true => {}
                false if range.len() == 1 => left.push(range.start),
                // Later changes go first: a definition can only go once its uses have.
                false => pending.extend([range.start..middle, middle..range.end]),
            }
        }
        // A group may have failed only because it needs another, which has been applied since.
        left.retain(|&group| !try_with(group..group + 1));
        let guilty = self.hunks.iter().zip(&group_of).filter(|&(_, &group)| !applied[group]).map(|(hunk, _)| hunk);
        let count = applied.iter().filter(|&&is_applied| !is_applied).count();
        (1..=MAX_GUILTY).contains(&count).then(|| guilty.collect())
    }

    /// Groups the hunks that must be applied together: those that share a register which the pass added, removed or
    /// gave another class, and the two ends of a moved instruction. Returns each hunk's group and the number of groups.
    fn groups(&self) -> (Vec<usize>, usize) {
        let [old, new] = self.sides.each_ref().map(Listing::classes);
        let ties = |hunk: &Hunk| {
            let insts = (0..2).flat_map(|side| self.insts(hunk, side));
            let names = insts.flat_map(|inst| {
                inst.regs().filter_map(move |(_, reg)| Some(inst.func.show(reg.virtual_reg()?).to_string()))
            });
            let moved = (0..2).filter(|&side| hunk[1 - side].len() != hunk[side].len());
            let lines =
                moved.flat_map(|side| &self.sides[side].lines[hunk[side].clone()]).map(|line| line.code().to_owned());
            Vec::from_iter(names.filter(|name| old.get(name) != new.get(name)).chain(lines))
        };
        let ties = Vec::from_iter(self.hunks.iter().map(ties));
        let mut holders: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        for (hunk, ties) in ties.iter().enumerate() {
            ties.iter().for_each(|tie| holders.entry(tie).or_default().push(hunk));
        }
        let (mut group_of, mut seen, mut groups) = (vec![0; ties.len()], FxHashSet::default(), 0);
        for first in 0..ties.len() {
            let mut pending = Vec::from_iter(seen.insert(first).then_some(first));
            groups += pending.len();
            while let Some(hunk) = pending.pop() {
                group_of[hunk] = groups - 1;
                let others = ties[hunk].iter().filter_map(|tie| holders.remove(&**tie)).flatten();
                pending.extend(others.filter(|&other| seen.insert(other)));
            }
        }
        (group_of, groups)
    }

    /// The earlier code with the chosen hunks applied, if that is well formed.
    fn patched(&self, is_applied: impl Fn(usize) -> bool) -> Option<Function> {
        let [old, new] = &self.sides;
        let (mut lines, mut next) = (Vec::new(), 0);
        for (_, [from, to]) in self.hunks.iter().enumerate().filter(|&(index, _)| is_applied(index)) {
            lines.extend(old.lines[next..from.start].iter().chain(&new.lines[to.clone()]));
            next = from.end;
        }
        let body = Vec::from_iter(lines.into_iter().chain(&old.lines[next..]).map(|line| line.text.as_str()));
        let source = Source::new("patched", format!("{}\nbody: |\n{}\n", new.head, body.join("\n"))).ok()?;
        let mut func = syntax::parse_plain(Arc::new(source), &TargetOptions::default()).module.functions.pop()?;
        func.set_target(new.func.target);
        verify::structure(&func).is_empty().then_some(func)
    }
}
