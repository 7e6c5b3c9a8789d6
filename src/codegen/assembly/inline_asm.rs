//! Prints inline assembly, with its operands filled in.
//!
//! | In the template | Becomes |
//! |---|---|
//! | `$0`, `${0}`, `${0:r}` | The register, number or symbol of the first constraint |
//! | `${0:c}`, `${0:n}` | The number in decimal, or its negation |
//! | `${:uid}` | A number that no other inline assembly of the file has |
//! | `${:comment}`, `${:private}`, `$$` | `;`, `.L`, `$` |
//! | `$(a$|b$)` | `a`, the first dialect |

use std::fmt::{self, Write};

use super::operand;
use super::symbol::Symbol;
use super::text::FUNCTION_NUMBER;
use crate::ir::{Id, InstRef, Operand, SymbolKind};
use crate::llvm_ir::unescape;
use crate::source::{Diagnostic, Kind};

fn template(inst: InstRef) -> Option<String> {
    let Operand::Symbol(symbol) = *inst.operands().first()? else { return None };
    let SymbolKind::Global { name, .. } = inst.func.symbol(symbol).kind else { return None };
    let is_text = |text: &String| !text.contains(|next: char| next.is_control() && !next.is_whitespace());
    String::from_utf8(unescape(inst.func.text(name))).ok().filter(is_text)
}

/// An upper estimate of the size of the code, as LLVM makes it: the longest instruction for each line, or what a
/// `.space` directive says.
pub(super) fn estimated_bytes(inst: InstRef) -> u32 {
    const LONGEST_INSTRUCTION: u32 = 20;
    const LARGEST_SPACE: u32 = 1 << 24;
    let template = template(inst).unwrap_or_default();
    let statements = template.lines().filter_map(|line| line.split(';').next()).map(str::trim);
    let bytes = statements.filter(|statement| !statement.is_empty()).map(|statement| {
        let space = statement.strip_prefix(".space").and_then(|rest| rest.split(',').next()?.trim().parse().ok());
        space.unwrap_or(LONGEST_INSTRUCTION)
    });
    bytes.fold(0, u32::saturating_add).min(LARGEST_SPACE)
}

pub(super) fn print(out: &mut String, inst: InstRef) -> Result<(), Diagnostic> {
    let refuse = |problem: String| inst.diagnostic(Kind::Unsupported, problem);
    let template = template(inst).ok_or_else(|| refuse("this inline assembly is not text".into()))?;
    out.push_str("\t;;#ASMSTART\n\t");
    let (mut rest, mut is_other_dialect) = (template.as_str(), false);
    while let Some((text, after)) = rest.split_once('$') {
        let escape;
        (escape, rest) = split_escape(after);
        out.push_str(if is_other_dialect { "" } else { text });
        match escape {
            "(" | ")" => is_other_dialect = false,
            "|" => is_other_dialect = true,
            _ if is_other_dialect => {}
            _ => substitute(out, inst, escape).map_err(|_| refuse(format!("cannot fill in `${escape}`")))?,
        }
    }
    out.extend([rest, "\n\t;;#ASMEND\n"]);
    Ok(())
}

/// Splits the text after a `$` into the escape, such as `0` or `{0:c}`, and what follows it.
pub(in crate::codegen) fn split_escape(after: &str) -> (&str, &str) {
    after.split_at(match after.chars().next() {
        Some('{') => after.find('}').map_or(after.len(), |end| end + 1),
        Some('0'..='9') => after.find(|next: char| !next.is_ascii_digit()).unwrap_or(after.len()),
        other => other.map_or(0, char::len_utf8),
    })
}

fn substitute(out: &mut String, inst: InstRef, escape: &str) -> fmt::Result {
    let inner = escape.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(escape);
    let (number, modifier) = match inner.split_once(':').unwrap_or((inner, "")) {
        ("$", "") => return out.write_char('$'),
        ("", "uid") => return write!(out, "1{FUNCTION_NUMBER}{:07}", inst.id.index()),
        ("", "comment") => return out.write_char(';'),
        ("", "private") => return out.write_str(".L"),
        other => other,
    };
    let (word, _) = number.parse().ok().and_then(|number| inst.asm_groups().nth(number)).ok_or(fmt::Error)?;
    match (*inst.operands().get(word + 1).ok_or(fmt::Error)?, modifier) {
        (Operand::Reg(reg), "" | "r") => operand::register(out, reg.physical_reg().ok_or(fmt::Error)?),
        (Operand::Imm(value @ -16..=64), "" | "r") | (Operand::Imm(value), "c") => write!(out, "{value}"),
        (Operand::Imm(value), "" | "r") => write!(out, "{value:#x}"),
        (Operand::Imm(value), "n") => write!(out, "{}", value.wrapping_neg()),
        (Operand::Symbol(symbol), "" | "c") => {
            let SymbolKind::Global { name, offset, .. } = inst.func.symbol(symbol).kind else { return Err(fmt::Error) };
            write!(out, "{}", Symbol::of_global(inst.func.text(name)).ok_or(fmt::Error)?)?;
            if offset == 0 { Ok(()) } else { write!(out, "{offset:+}") }
        }
        _ => Err(fmt::Error),
    }
}
