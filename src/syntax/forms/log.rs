//! What llc writes to standard error for `-print-after-all` and similar flags: dumps, with other output between them.

use std::fmt;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::fragment::Fragment;
use super::line::lines_with;
use super::surroundings::Surroundings;
use crate::source::token::next_line;
use crate::source::{Diagnostic, Rewrite, Source};
use crate::syntax::document::{LLC_END, is_from_llc};
use crate::target::nearest;

pub(super) const HEADER: &str = "# Machine code for function ";
const FOOTER: &str = "# End machine code for function";
pub(super) const BANNER: &str = "*** IR Dump ";

/// When a dump was made, by the name of a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment<'s> {
    Before(&'s str),
    After(&'s str),
    /// There is no banner, as in the report of a crash.
    Unknown,
    /// Not a dump, but what llc was given.
    Input,
}

impl<'s> Moment<'s> {
    /// `*** IR Dump After Title (name) ***:`, perhaps with ` on function` after the name or with no title.
    pub(super) fn of_banner(line: &'s str) -> Option<Self> {
        let (when, rest) = line.split_once(BANNER)?.1.split_once(' ')?;
        let title = rest.split(" ***").next()?;
        let named =
            title.match_indices(')').find(|&(at, _)| title[at + 1..].is_empty() || title[at..].starts_with(") on "));
        let pass = match named {
            Some((at, _)) => title[..at].rsplit('(').next()?,
            None => title.split(" on ").next()?,
        };
        Some(if when == "Before" { Self::Before(pass) } else { Self::After(pass) })
    }

    pub fn pass(self) -> Option<&'s str> {
        match self {
            Self::Before(pass) | Self::After(pass) => Some(pass),
            Self::Unknown | Self::Input => None,
        }
    }
}

impl fmt::Display for Moment<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Before(pass) => write!(out, "before {pass}"),
            Self::After(pass) => write!(out, "after {pass}"),
            Self::Unknown => write!(out, "with no banner"),
            Self::Input => write!(out, "in the input"),
        }
    }
}

/// One function at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Dump<'s> {
    pub function: &'s str,
    pub moment: Moment<'s>,
    /// Whether the line that ends a dump is there.
    pub is_whole: bool,
    /// Whether llc printed it because the code had changed, as for `-print-changed`.
    pub is_of_change: bool,
    /// Such as `IsSSA, TracksLiveness`.
    properties: &'s str,
    /// The lines between the header and the footer.
    text: &'s str,
}

impl<'s> Dump<'s> {
    pub(super) fn fragment(&self) -> Fragment<'s> {
        Fragment::dumped(self.function, self.properties, self.text)
    }

    /// The dump as a MIR file. `log` is where it lies.
    pub fn to_plain(self, log: &Arc<Source>, surroundings: &Surroundings) -> Result<Arc<Source>, Diagnostic> {
        let mut file = Rewrite::of(log);
        surroundings.write_ir(&mut file);
        self.fragment().write(&mut file, surroundings);
        file.finish()
    }

    pub fn is_allocated(&self) -> bool {
        self.properties.contains("NoVRegs")
    }

    /// Whether GlobalISel has given up on the function, and left it half done.
    pub fn has_failed_selection(&self) -> bool {
        self.properties.contains("FailedISel")
    }

    pub fn follows_selection(&self) -> bool {
        matches!(self.moment, Moment::After("amdgpu-isel" | "AMDGPUISelDAGToDAGPass" | "irtranslator"))
    }

    /// Whether a call has a truncated register mask that `earlier` lacks. We read a truncated mask as the calling
    /// convention's, which is wrong here: llc has computed this one from the callee.
    pub fn has_other_call_masks_than(&self, earlier: &Self) -> bool {
        let masks = |dump: &Self| {
            let calls = lines_with(dump.text, " more...>");
            let masks = calls.filter_map(|(_, line)| line.split_once("<regmask")?.1.split('>').next());
            masks.filter(|listed| !super::regmask::is_exact(listed)).collect::<FxHashSet<_>>()
        };
        !masks(self).is_subset(&masks(earlier))
    }

    /// Whether the two differ in slot indexes at most.
    pub fn shows_same_code(&self, other: &Self) -> bool {
        let code = |dump: &Self| dump.text.lines().map(super::line::without_slot_index);
        self.text == other.text || code(self).eq(code(other))
    }
}

/// The IR that a log holds.
#[derive(Default)]
pub(super) struct LoggedIr<'s> {
    /// The last dump of a whole module.
    pub module: Option<&'s str>,
    /// Text in which to look for single functions.
    pub all: &'s str,
}

pub(crate) struct Log<'s> {
    source: &'s Arc<Source>,
    /// The dumps of each function, in the log's order.
    pub histories: Vec<Vec<Dump<'s>>>,
}

impl<'s> Log<'s> {
    /// `None` if the text has no dump of machine code.
    pub fn scan(source: &'s Arc<Source>) -> Option<Self> {
        let text = source.text();
        let is_commented = |line: &str| line.split(HEADER).next().is_some_and(|before| before.contains([';', '#']));
        let headers = Vec::from_iter(lines_with(text, HEADER).filter(|(_, line)| !is_commented(line)));
        let ends = headers.iter().skip(1).map(|&(start, _)| start).chain([text.len()]);
        let mut log = Self { source, histories: Vec::new() };
        let mut positions = FxHashMap::default();
        for (&(start, header), end) in headers.iter().zip(ends) {
            let dump = read_dump(&text[..start], header, next_line(&text[start..end]));
            let position = *positions.entry(dump.function).or_insert(log.histories.len());
            log.histories.resize_with(positions.len(), Vec::new);
            log.histories[position].push(dump);
        }
        // In a MIR file, a header is a comment.
        let is_file = || lines_with(text, "body:").any(|(_, line)| line.starts_with("body:"));
        let has_whole_dump = log.histories.iter().flatten().any(|dump| dump.is_whole);
        (has_whole_dump || !headers.is_empty() && !is_file()).then_some(log)
    }

    /// One dump of each function, and notes that say which. `wanted` is as for `--dump`.
    pub(super) fn choose(&self, wanted: Option<&str>) -> Result<(Vec<Dump<'s>>, Vec<String>), Diagnostic> {
        let (mut dumps, mut notes) = (Vec::new(), Vec::new());
        for history in &self.histories {
            let name = history[0].function;
            let Some(&dump) = wanted.map_or(history.first(), |wanted| find(history, wanted)) else {
                notes.push(format!("left out `{name}`, which has no such dump"));
                continue;
            };
            let line = self.source.line_and_column(self.source.span_of(dump.function)).0;
            if history.len() > 1 && wanted.is_none() {
                let (count, moment) = (history.len(), dump.moment);
                notes.push(format!(
                    "read only the first of {count} dumps of `{name}`, {moment} (line {line}); \
                     --dump PASS chooses another, and `mirlane blame` judges them all"
                ));
            }
            if !dump.is_whole {
                notes.push(format!(
                    "the dump of `{name}` at line {line} lacks its `{FOOTER}` line, so it may be cut short"
                ));
            }
            dumps.push(dump);
        }
        match wanted {
            Some(wanted) if dumps.is_empty() => {
                let passes = self.histories.iter().flatten().filter_map(|dump| dump.moment.pass());
                let message = format!("{} has no dump for `{wanted}`", self.source.name());
                Err(Diagnostic::bad_input(message).suggesting(nearest(wanted, passes)))
            }
            _ => Ok((dumps, notes)),
        }
    }

    /// What the dumps of IR say about the functions of `dumps`.
    pub(super) fn ir_of(&self, dumps: &[Dump<'s>]) -> LoggedIr<'s> {
        let text = self.source.text();
        let first = dumps.first().map_or(0, |dump| self.source.span_of(dump.function).start as usize);
        let module = lines_with(&text[..first], "; ModuleID = ").last().map(|(start, _)| &text[start..first]);
        let module = module.and_then(|module| Some(&module[..lines_with(module, BANNER).next()?.0]));
        // The module may be that of a MIR file, whose functions follow it.
        let module = module.map(|module| module.split_once("\n...\n").map_or(module, |(ir, _)| ir));
        LoggedIr { module, all: text }
    }

    /// The MIR file that precedes the dumps in a log from `mirlane blame --save-log`.
    pub fn leading_file(&self) -> Option<&'s str> {
        let text = self.source.text();
        let before = &text[..lines_with(text, BANNER).next()?.0];
        let file = &before[..before.rfind(LLC_END)? + LLC_END.len()];
        (is_from_llc(file) && !file.contains(HEADER)).then_some(file)
    }
}

/// `before` and `after` are the text on each side of the header, the latter up to the next header.
fn read_dump<'s>(before: &'s str, header: &'s str, after: &'s str) -> Dump<'s> {
    let title = header.split_once(HEADER).map_or(header, |(_, title)| title).trim_end();
    let (function, properties) = title.rsplit_once(':').unwrap_or((title, ""));
    let previous_line = before.trim_end().rsplit('\n').next().unwrap_or_default().trim();
    let moment = match previous_line {
        "# After Instruction Selection:" => Moment::After("amdgpu-isel"),
        line => Moment::of_banner(line).unwrap_or(Moment::Unknown),
    };
    let footer = lines_with(after, FOOTER).next();
    let end = footer.or_else(|| lines_with(after, BANNER).next()).map_or(after.len(), |(start, _)| start);
    let is_of_change = previous_line.starts_with(BANNER);
    Dump { function, moment, is_whole: footer.is_some(), is_of_change, properties, text: &after[..end] }
}

/// `first`, `last`, `PASS`, or as llc counts a pass's runs from 0, `PASS,N`.
fn find<'h, 's>(history: &'h [Dump<'s>], wanted: &str) -> Option<&'h Dump<'s>> {
    match wanted {
        "first" => return history.first(),
        "last" => return history.last(),
        _ => {}
    }
    let (pass, run) =
        wanted.split_once(',').map_or(Some((wanted, 0)), |(pass, run)| Some((pass, run.parse().ok()?)))?;
    let at = |moment| history.iter().filter(|dump| dump.moment == moment).nth(run);
    at(Moment::After(pass)).or_else(|| at(Moment::Before(pass)))
}
