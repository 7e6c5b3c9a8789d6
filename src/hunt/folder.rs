//! A campaign's results on disk.
//!
//! ```text
//! journal/0-1f3a....jsonl                       a line for each program that is done
//! findings/amdgpu-isel-fsub-8c01d2e4/test.ll    with witness.json, report.md and finding.json
//! crashes/crash-in-legalizer-...-5b77a0c9/      the same, without a witness
//! signatures.txt                                all that was found, in the form that `--known` reads
//! ```
//!
//! Names depend only on contents, so copying one folder over another merges the two.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{BuildHasher, Hash};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::finding::{FORMAT, Finding, Group, Verdict};
use crate::source::{Diagnostic, replace_file};

/// One line of a journal.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub format: u32,
    /// A hash of the program, its flags and the build of llc.
    pub id: String,
    pub seed: u64,
    pub verdict: Verdict,
    /// The signature of the fault, or the reason why there is no verdict.
    pub detail: String,
}

pub(crate) struct Folder {
    path: PathBuf,
    /// By id.
    entries: FxHashMap<String, Entry>,
    /// By signature, each with the folder that holds its example.
    groups: BTreeMap<String, (Group, PathBuf)>,
    journal: Option<File>,
}

/// All that a folder holds.
pub(crate) struct Summary<'f> {
    /// How many programs had each verdict.
    pub counts: BTreeMap<Verdict, usize>,
    /// Each with its folder and the number of its programs, the commonest first.
    pub groups: Vec<(&'f Group, &'f Path, usize)>,
    /// Why programs had no verdict, the commonest reason first.
    pub reasons: Vec<(&'f str, usize)>,
}

pub(super) fn hash(value: impl Hash) -> String {
    format!("{:016x}", FxBuildHasher.hash_one(value))
}

impl Folder {
    /// Makes the folder, or reads what earlier runs left in it.
    pub fn open(path: &Path) -> Result<Self, Diagnostic> {
        let (entries, groups) = Default::default();
        let mut folder = Self { path: path.to_owned(), entries, groups, journal: None };
        for journal in folder.children("journal")? {
            let file = File::open(&journal).map_err(|error| failed("read", &journal, &error))?;
            // A line that an interruption cut short does not parse, and its program is tried again.
            for line in BufReader::new(file).split(b'\n').map_while(Result::ok) {
                let Ok(entry) = serde_json::from_slice::<Entry>(&line) else { continue };
                require_known_format(entry.format, &journal)?;
                folder.entries.insert(entry.id.clone(), entry);
            }
        }
        for home in [folder.children("findings")?, folder.children("crashes")?].concat() {
            let file = home.join("finding.json");
            let Ok(text) = fs::read(&file) else { continue };
            let group: Group = serde_json::from_slice(&text).map_err(|error| failed("read", &file, &error))?;
            require_known_format(group.format, &file)?;
            folder.groups.insert(group.signature.clone(), (group, home));
        }
        // A fault whose example has been deleted is looked into again.
        let has_group = |verdict| matches!(verdict, Verdict::Differs | Verdict::Crash | Verdict::Hang);
        folder.entries.retain(|_, entry| !has_group(entry.verdict) || folder.groups.contains_key(&entry.detail));
        Ok(folder)
    }

    fn children(&self, name: &str) -> Result<Vec<PathBuf>, Diagnostic> {
        let path = self.path.join(name);
        let list = || fs::create_dir_all(&path).and_then(|()| fs::read_dir(&path)?.map(|it| Ok(it?.path())).collect());
        list().map_err(|error| failed("use", &path, &error))
    }

    pub(super) fn has_done(&self, id: &str) -> bool {
        self.entries.contains_key(id)
    }

    pub(super) fn example_of(&self, signature: &str) -> Option<&Group> {
        self.groups.get(signature).map(|(group, _)| group)
    }

    /// Writes `finding`, with its `report`, unless its fault has a better example.
    pub(super) fn keep(&mut self, finding: &Finding, report: &str) -> Result<(), Diagnostic> {
        let group = &finding.group;
        if self.example_of(&group.signature).is_some_and(|kept| kept.rank() <= group.rank()) {
            return Ok(());
        }
        let words = group.signature.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let name = format!("{:.60}-{:.8}", Vec::from_iter(words).join("-").to_lowercase(), hash(&group.signature));
        let home = self.path.join(if group.verdict == Verdict::Differs { "findings" } else { "crashes" }).join(name);
        write(&home.join("test.ll"), &finding.lit_test)?;
        write(&home.join("report.md"), report)?;
        finding.witness.iter().try_for_each(|witness| write(&home.join("witness.json"), witness))?;
        write(&home.join("finding.json"), &format!("{:#}\n", serde_json::json!(group)))?;
        self.groups.insert(group.signature.clone(), (group.clone(), home));
        Ok(())
    }

    /// Each run has a journal of its own, which is named after its first entry.
    pub(super) fn record(&mut self, entry: Entry) -> Result<(), Diagnostic> {
        let path = self.path.join("journal").join(format!("{}-{}.jsonl", entry.seed, entry.id));
        let mut append = || {
            let file = match &mut self.journal {
                Some(file) => file,
                none => none.insert(File::options().create(true).append(true).open(&path)?),
            };
            // The line break comes first, in case the file ends in a line that was cut short.
            file.write_all(format!("\n{}", serde_json::json!(entry)).as_bytes())
        };
        append().map_err(|error: io::Error| failed("write", &path, &error))?;
        self.entries.insert(entry.id.clone(), entry);
        Ok(())
    }

    pub fn write_file(&self, name: &str, text: &str) -> Result<(), Diagnostic> {
        write(&self.path.join(name), text)
    }

    pub fn summary(&self) -> Summary<'_> {
        let (mut counts, mut details) = (BTreeMap::new(), BTreeMap::<&str, usize>::new());
        for entry in self.entries.values() {
            *counts.entry(entry.verdict).or_default() += 1;
            *details.entry(&entry.detail).or_default() += usize::from(entry.verdict != Verdict::Agreed);
        }
        // An interruption may come between a finding and its line in the journal.
        let mut count = |group: &Group| details.remove(&*group.signature).unwrap_or(1);
        let mut groups = Vec::from_iter(self.groups.values().map(|(group, home)| (group, &**home, count(group))));
        let mut reasons = Vec::from_iter(details.into_iter().filter(|&(_, count)| count != 0));
        groups.sort_by_key(|&(.., count)| std::cmp::Reverse(count));
        reasons.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        Summary { counts, groups, reasons }
    }
}

fn require_known_format(format: u32, file: &Path) -> Result<(), Diagnostic> {
    let refusal = || Diagnostic::bad_input(format!("{} has format {format}, from a later mirlane", file.display()));
    (format <= FORMAT).then_some(()).ok_or_else(refusal)
}

fn write(path: &Path, text: &str) -> Result<(), Diagnostic> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    let written = made.and_then(|()| replace_file(path, |mut file| file.write_all(text.as_bytes())));
    written.map_err(|error| failed("write", path, &error))
}

fn failed(action: &str, path: &Path, error: &dyn std::error::Error) -> Diagnostic {
    Diagnostic::bad_input(format!("cannot {action} {}: {error}", path.display()))
}
