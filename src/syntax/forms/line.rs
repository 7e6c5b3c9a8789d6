//! One line of a fragment's body, in the spelling of MIR files and with no reference to IR.
//!
//! ```text
//! 32B  %1:vgpr_32 = LOAD %stack.0.buf, debug-location !7 :: (load (s32) from %ir.p, !tbaa !3); a.c:2:3
//!  =>  %1:vgpr_32 = LOAD %stack.0 :: (load (s32) from unknown-address)
//! ```

use crate::source::Rewrite;
use crate::source::token::{balanced, between, identifier};
use crate::syntax::{inline_asm, keywords};
use crate::target::{Isa, Opcode, op};

/// The trimmed line, after any slot index such as `16B`.
pub(super) fn without_slot_index(line: &str) -> &str {
    let line = line.trim();
    let after_digits = line.trim_start_matches(|first: char| first.is_ascii_digit());
    let rest = after_digits.strip_prefix('B').filter(|rest| rest.starts_with([' ', '\t']));
    rest.filter(|_| after_digits.len() < line.len()).map_or(line, str::trim_start)
}

/// Whether `line` is plainly a block's label or an instruction.
pub(super) fn is_code(line: &str) -> bool {
    let line = without_slot_index(line);
    let is_label = line.strip_prefix("bb.").is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()));
    is_label && line.ends_with(':') || opcode(line).is_some()
}

fn opcode(line: &str) -> Option<Opcode> {
    let is_result = |word: &str| word.starts_with(['%', '$']) || keywords::register_flag(word).is_some();
    let rest = if is_result(line.split(' ').next()?) { line.split_once('=')?.1 } else { line };
    Opcode::named(rest.split_whitespace().find(|word| keywords::instruction_flag(word.as_bytes()).is_none())?)
}

/// `bb.3.name (%ir-block.7, align 64):` becomes `bb.3 (align 64):`.
pub(super) fn write_label(out: &mut Rewrite, line: &str) {
    let Some(label) = split_comment(line).0.strip_suffix(':') else {
        out.add("  ").keep(line).add("\n");
        return;
    };
    let after_number = label["bb.".len()..].trim_start_matches(|first: char| first.is_ascii_digit());
    let is_named = after_number.starts_with(['.', ' ']);
    out.add("  ").keep(if is_named { between(label, after_number) } else { label });
    let attributes = label.strip_suffix(')').and_then(|label| label.rsplit_once(" (")).filter(|_| is_named);
    let attributes = attributes.into_iter().flat_map(|(_, list)| list.split(','));
    let mut separator = " (";
    for attribute in attributes.filter(|attribute| !attribute.contains("ir-block")) {
        out.add(std::mem::replace(&mut separator, ", ")).keep(attribute.trim());
    }
    out.add(if separator == ", " { "):\n" } else { ":\n" });
}

/// Any line but a label. Debug instructions are dropped, since their metadata is gone.
pub(super) fn write_statement(out: &mut Rewrite, line: &str, isa: &Isa) {
    let (code, comment) = split_comment(line);
    let opcode = opcode(code);
    if opcode.is_some_and(Opcode::is_debug) || code.ends_with("<cfi directive>") {
        return;
    }
    out.add("    ");
    let is_asm = matches!(opcode, Some(op::INLINEASM | op::INLINEASM_BR));
    let (mut kept, mut rest) = (code, code);
    while let Some(next) = rest.chars().next() {
        let before = between(kept, rest);
        rest = match respell(before, rest, is_asm, isa) {
            Some(Edit { keep, add, resume }) => {
                out.keep(keep).add(&add);
                kept = resume;
                resume
            }
            None if next == '"' => after_quoted(rest),
            None if next.is_ascii_alphabetic() => identifier(rest).0,
            None => &rest[next.len_utf8()..],
        };
    }
    // A dump opens a bundle after the header's comment.
    let opens_bundle = opcode == Some(op::BUNDLE) && comment.ends_with('{') && !code.ends_with('{');
    out.keep(kept).add(if opens_bundle { " {\n" } else { "\n" });
}

/// Of the text so far keep `keep`, then add `add`, and go on at `resume`.
struct Edit<'s> {
    keep: &'s str,
    add: String,
    resume: &'s str,
}

/// The edit that `rest` needs at its start, if any. `before` is the text since the last edit.
fn respell<'s>(before: &'s str, rest: &'s str, is_asm: bool, isa: &Isa) -> Option<Edit<'s>> {
    let replace = |add: &str, resume| Some(Edit { keep: before, add: add.to_owned(), resume });
    let drop_clause = || {
        let ends = |text: &[u8]| text[0] == b',' || text.starts_with(b" ::") || text.starts_with(b" {");
        // What does not parse is left whole for the parser to report.
        let Ok((resume, _)) = balanced(rest, ends) else { return replace(rest, &rest[rest.len()..]) };
        Some(Edit { keep: before.trim_end().trim_end_matches(','), add: String::new(), resume })
    };
    match rest.as_bytes()[0] {
        b'%' => match rest[1..].split_at_checked(identifier(&rest[1..]).1.find('.')? + 1)? {
            ("ir." | "ir-block.", name) => replace("unknown-address", after_name(name)),
            ("stack." | "bb.", number) => {
                let name = number.trim_start_matches(|first: char| first.is_ascii_digit());
                name.strip_prefix('.').and_then(|after_dot| replace(between(rest, name), after_name(after_dot)))
            }
            _ => None,
        },
        b'!' => drop_clause(),
        b'a'..=b'z' if keywords::names_metadata(identifier(rest).1) => drop_clause(),
        b'<' if rest.starts_with("<0x") => drop_clause(),
        b'<' if rest.starts_with("<regmask") => {
            let (listed, resume) = rest.split_once('>').unwrap_or((rest, &rest[rest.len()..]));
            replace(&super::regmask::spell(listed, isa), resume)
        }
        // llc ties an opcode's own operands itself, and refuses to tie them twice.
        b'(' if !is_asm
            && rest.starts_with("(tied-def ")
            && !before.rsplit([',', ')']).next()?.contains("implicit") =>
        {
            replace(
                "",
                rest["(tied-def ".len()..]
                    .trim_start_matches(|first: char| first.is_ascii_digit())
                    .strip_prefix(')')?,
            )
        }
        b' ' | b'$' if is_asm => inline_asm::encode(rest, isa).and_then(|(resume, number)| replace(&number, resume)),
        _ => None,
    }
}

/// The globals that `body` names, as it spells them.
pub(super) fn globals(body: &str) -> impl Iterator<Item = &str> {
    let lines = lines_with(body, "@").map(|(_, line)| split_comment(line).0);
    let names = lines.flat_map(|code| code.match_indices('@').map(move |(at, _)| &code[at + 1..]));
    names.map(|name| between(name, after_name(name))).filter(|name| !name.is_empty() && !name.starts_with("llvm."))
}

/// The text after an IR value's name, which may be quoted.
fn after_name(name: &str) -> &str {
    match name.strip_prefix("<badref>") {
        Some(rest) => rest,
        None if name.starts_with('"') => after_quoted(name),
        None => identifier(name).0,
    }
}

fn after_quoted(text: &str) -> &str {
    &text[text[1..].find('"').map_or(text.len(), |len| len + 2)..]
}

fn split_comment(line: &str) -> (&str, &str) {
    let mut is_quoted = false;
    let start = line.bytes().position(|byte| {
        is_quoted ^= byte == b'"';
        byte == b';' && !is_quoted
    });
    let (code, comment) = line.split_at(start.unwrap_or(line.len()));
    (code.trim_end(), comment)
}

/// The start of each line of `text` that holds `needle`, with the line.
pub(super) fn lines_with<'s>(text: &'s str, needle: &'static str) -> impl Iterator<Item = (usize, &'s str)> {
    let (finder, mut from) = (memchr::memmem::Finder::new(needle), 0);
    std::iter::from_fn(move || {
        let at = from + finder.find(&text.as_bytes()[from..])?;
        let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
        from = text[at..].find('\n').map_or(text.len(), |end| at + end);
        Some((start, &text[start..from]))
    })
}
