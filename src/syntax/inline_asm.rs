//! Dumps spell out the flag words of inline assembly, and MIR files give them as numbers.
//!
//! ```text
//! &"..." [sideeffect] [attdialect], $0:[clobber], ...   =>   &"...", 1, 12, ...
//! ```

use crate::ir::InstRef;
use crate::source::token::natural;
use crate::target::{AsmGroup, Isa, RegClass};

/// By bit. `attdialect` is the absence of `inteldialect`.
const PROPERTIES: [&str; 7] =
    ["sideeffect", "alignstack", "inteldialect", "mayload", "maystore", "isconvergent", "unwind"];
/// Numbered from 1.
const MEMORY_CONSTRAINTS: [&str; 6] = ["es", "i", "k", "m", "o", "v"];

/// If `text` starts with a spelled-out word, the text after it and what MIR has in its place.
pub(super) fn encode<'s>(text: &'s str, isa: &Isa) -> Option<(&'s str, String)> {
    if text.starts_with(" [") {
        return properties(text).map(|(rest, bits)| (rest, format!(", {bits}")));
    }
    let (rest, description) = group(text)?;
    Some((rest, (group_flags(description, isa)? | operand_count(rest) << AsmGroup::COUNT_SHIFT).to_string()))
}

fn properties(mut text: &str) -> Option<(&str, u32)> {
    let mut bits = 0;
    for _ in PROPERTIES {
        let Some((rest, word)) = text.strip_prefix(' ').and_then(bracketed) else { break };
        if word != "attdialect" {
            bits |= 1 << PROPERTIES.iter().position(|&known| known == word)?;
        }
        text = rest;
    }
    Some((text, bits)).filter(|_| !text.starts_with(" ["))
}

/// `$0:[regdef:VGPR_32]`
fn group(text: &str) -> Option<(&str, &str)> {
    let (rest, _) = natural::<u32>(text.strip_prefix('$')?).ok()?;
    bracketed(rest.strip_prefix(':')?)
}

fn bracketed(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('[')?;
    let (words, rest) = inside.split_at(inside.find(['[', ']'])?);
    Some((rest.strip_prefix(']')?, words))
}

fn group_flags(description: &str, isa: &Isa) -> Option<u32> {
    let number_in = |names: &[&str], name| names.iter().position(|&known| known == name).map(|at| at as u32 + 1);
    description.split(' ').try_fold(0, |flags, word| {
        let bits = match word.split_once(':') {
            Some(("tiedto", group)) => {
                AsmGroup::TIED | u32::from(group.strip_prefix('$')?.parse::<u8>().ok()?) << AsmGroup::DETAIL_SHIFT
            }
            Some(("mem", code)) => {
                number_in(&AsmGroup::KINDS, "mem")? | number_in(&MEMORY_CONSTRAINTS, code)? << AsmGroup::DETAIL_SHIFT
            }
            Some((kind, class)) => {
                let class = RegClass::named(class.to_ascii_lowercase())?;
                number_in(&AsmGroup::KINDS, kind)? | (u32::from(isa.class_number(class)?) + 1) << AsmGroup::DETAIL_SHIFT
            }
            None if word == "foldable" => AsmGroup::FOLDABLE,
            None => number_in(&AsmGroup::KINDS, word)?,
        };
        Some(flags | bits)
    })
}

/// How many of the operands in `text` belong to the group that precedes it.
fn operand_count(text: &str) -> u32 {
    let Some(operands) = text.strip_prefix(", ") else { return 1 };
    let (mut explicit, mut is_past_explicit) = (0, false);
    for (count, operand) in (0..).zip(operands.split(", ")) {
        if operand.contains(":[") {
            return count;
        }
        is_past_explicit |= ["implicit", "!", "<", "debug-"].iter().any(|start| operand.starts_with(start));
        explicit += u32::from(!is_past_explicit);
    }
    // The instruction's own implicit operands and metadata follow the last group.
    explicit.max(1)
}

/// The comment that llc prints after each flag word of `inst`, by the word's position.
pub(super) fn comments(inst: InstRef) -> Vec<(usize, String)> {
    let properties = inst.operands().get(1).and_then(|word| Some((1, describe_properties(word.imm()? as u32))));
    properties
        .into_iter()
        .chain(inst.asm_groups().map(|(index, group)| (index, describe_group(inst.isa(), group))))
        .collect()
}

fn describe_properties(bits: u32) -> String {
    let is_set =
        |word: &&str| PROPERTIES.iter().position(|known| known == word).is_some_and(|bit| bits >> bit & 1 == 1);
    let words =
        ["sideeffect", "mayload", "maystore", "isconvergent", "alignstack", "unwind"].into_iter().filter(is_set);
    Vec::from_iter(words.chain([if is_set(&"inteldialect") { "inteldialect" } else { "attdialect" }])).join(" ")
}

fn describe_group(isa: &Isa, group: AsmGroup) -> String {
    let numbered = |names: &[&'static str], number: u32| names.get(number.checked_sub(1)? as usize).copied();
    let kind = numbered(&AsmGroup::KINDS, group.kind()).unwrap_or("?");
    let said = match kind {
        _ if group.has(AsmGroup::TIED) => Some(format!(" tiedto:${}", group.detail())),
        "mem" => numbered(&MEMORY_CONSTRAINTS, group.detail()).map(|code| format!(":{code}")),
        _ => group.class(isa).map(|class| format!(":{}", cased(class))),
    };
    format!("{kind}{}{}", said.unwrap_or_default(), if group.has(AsmGroup::FOLDABLE) { " foldable" } else { "" })
}

/// As LLVM's sources spell it: `SReg_32`, `VGPR_32_Lo128`.
fn cased(class: RegClass) -> String {
    let words = [("REG", "Reg"), ("ALIGN", "Align"), ("LO128", "Lo128"), ("LO256", "Lo256")];
    words.iter().fold(class.name().to_ascii_uppercase(), |name, (upper, mixed)| name.replace(upper, mixed))
}
