//! The dumps of LLVM IR in a log of `llc -print-after-all`.
//!
//! A module pass prints the module. A function pass prints its function, and a loop or region pass only some blocks.
//! With `-print-module-scope`, all but the region passes print the module.

use super::line::lines_with;
use super::log::{BANNER, HEADER, Moment};
use crate::source::token::next_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IrScope {
    Module,
    Functions,
    Blocks,
}

#[derive(Clone, Copy)]
pub(crate) struct IrDump<'s> {
    pub moment: Moment<'s>,
    pub scope: IrScope,
    /// What follows the banner.
    pub text: &'s str,
    /// The same, from the start of the banner.
    pub with_banner: &'s str,
}

impl<'s> IrDump<'s> {
    /// Those of `log` that hold any code, in order.
    pub fn all_in(log: &'s str) -> Vec<Self> {
        let banners = Vec::from_iter(lines_with(log, BANNER));
        let ends = banners.iter().skip(1).map(|&(start, _)| start).chain([log.len()]);
        let read = |(&(start, banner), end): (&(usize, &'s str), usize)| {
            let with_banner = &log[start..end];
            // A pass on the call graph prints no line break after its banner.
            let title = banner.find(BANNER)?;
            let text = &with_banner[title + banner[title..].find(" ***")? + " ***".len()..];
            let second_line = next_line(text).trim_start();
            let scope = if second_line.starts_with(HEADER) {
                return None;
            } else if second_line.starts_with("; ModuleID") {
                IrScope::Module
            } else if definitions(text).next().is_some() {
                IrScope::Functions
            } else {
                text.contains("\n  ").then_some(IrScope::Blocks)?
            };
            Some(Self { moment: Moment::of_banner(banner)?, scope, text, with_banner })
        };
        banners.iter().zip(ends).filter_map(read).collect()
    }

    /// The text of each function, from `define` to the closing brace.
    pub fn definitions(&self) -> impl Iterator<Item = &'s str> + use<'s> {
        definitions(self.text)
    }
}

fn definitions(text: &str) -> impl Iterator<Item = &str> {
    let headers = lines_with(text, "define ").filter(|(_, line)| line.starts_with("define "));
    headers.filter_map(|(start, _)| Some(&text[start..start + text[start..].find("\n}")? + "\n}".len()]))
}
