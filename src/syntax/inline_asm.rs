//! Dumps spell out the flag words of inline assembly, and MIR files give them as numbers.
//!
//! ```text
//! &"..." [sideeffect] [attdialect], $0:[clobber], ...   =>   &"...", 1, 12, ...
//! ```

use super::token::natural;
use crate::ir::InstRef;
use crate::target::RegClass;

/// By bit. `attdialect` is the absence of `inteldialect`.
const PROPERTIES: [&str; 7] =
    ["sideeffect", "alignstack", "inteldialect", "mayload", "maystore", "isconvergent", "unwind"];
/// Numbered from 1.
const KINDS: [&str; 7] = ["reguse", "regdef", "regdef-ec", "clobber", "imm", "mem", "func"];
const MEMORY_CONSTRAINTS: [&str; 6] = ["es", "i", "k", "m", "o", "v"];

const COUNT_SHIFT: u32 = 3;
const DETAIL_SHIFT: u32 = 16;
const FOLDABLE: u32 = 1 << 30;
const TIED: u32 = 1 << 31;

/// If `text` starts with a spelled-out word, the text after it and what MIR has in its place.
pub(super) fn encode(text: &str) -> Option<(&str, String)> {
    if text.starts_with(" [") {
        return properties(text).map(|(rest, bits)| (rest, format!(", {bits}")));
    }
    let (rest, description) = group(text)?;
    Some((rest, (group_flags(description)? | operand_count(rest) << COUNT_SHIFT).to_string()))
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

fn group_flags(description: &str) -> Option<u32> {
    let number_in = |names: &[&str], name| names.iter().position(|&known| known == name).map(|at| at as u32 + 1);
    description.split(' ').try_fold(0, |flags, word| {
        let bits = match word.split_once(':') {
            Some(("tiedto", group)) => TIED | u32::from(group.strip_prefix('$')?.parse::<u8>().ok()?) << DETAIL_SHIFT,
            Some(("mem", code)) => number_in(&KINDS, "mem")? | number_in(&MEMORY_CONSTRAINTS, code)? << DETAIL_SHIFT,
            Some((kind, class)) => {
                let class = RegClass::named(&class.to_ascii_lowercase())?;
                number_in(&KINDS, kind)? | (u32::from(class.number()) + 1) << DETAIL_SHIFT
            }
            None if word == "foldable" => FOLDABLE,
            None => number_in(&KINDS, word)?,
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
    let word = |index: usize| Some((index, inst.operands().get(index)?.imm()? as u32));
    let next = |&(index, flags): &(usize, u32)| word(index + 1 + (flags as u16 >> COUNT_SHIFT) as usize);
    let groups = std::iter::successors(word(2), next).map(|(index, flags)| (index, describe_group(flags)));
    word(1).map(|(index, bits)| (index, describe_properties(bits))).into_iter().chain(groups).collect()
}

fn describe_properties(bits: u32) -> String {
    let is_set =
        |word: &&str| PROPERTIES.iter().position(|known| known == word).is_some_and(|bit| bits >> bit & 1 == 1);
    let words =
        ["sideeffect", "mayload", "maystore", "isconvergent", "alignstack", "unwind"].into_iter().filter(is_set);
    Vec::from_iter(words.chain([if is_set(&"inteldialect") { "inteldialect" } else { "attdialect" }])).join(" ")
}

fn describe_group(flags: u32) -> String {
    let numbered = |names: &[&'static str], number: u32| names.get(number.checked_sub(1)? as usize).copied();
    let kind = numbered(&KINDS, flags & ((1 << COUNT_SHIFT) - 1)).unwrap_or("?");
    let detail = (flags & !(TIED | FOLDABLE)) >> DETAIL_SHIFT;
    let said = match kind {
        _ if flags & TIED != 0 => Some(format!(" tiedto:${detail}")),
        "mem" => numbered(&MEMORY_CONSTRAINTS, detail).map(|code| format!(":{code}")),
        _ => {
            detail.checked_sub(1).and_then(|id| RegClass::numbered(id as u16)).map(|class| format!(":{}", cased(class)))
        }
    };
    format!("{kind}{}{}", said.unwrap_or_default(), if flags & FOLDABLE == 0 { "" } else { " foldable" })
}

/// As LLVM's sources spell it: `SReg_32`, `VGPR_32_Lo128`.
fn cased(class: RegClass) -> String {
    let words = [("REG", "Reg"), ("ALIGN", "Align"), ("LO128", "Lo128"), ("LO256", "Lo256")];
    words.iter().fold(class.name().to_ascii_uppercase(), |name, (upper, mixed)| name.replace(upper, mixed))
}
