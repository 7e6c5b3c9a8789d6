//! Memory operands, and the low-level types that they share with GlobalISel's registers.
//!
//! ```text
//! (FLAGS load store SCOPE ORDERINGS (TYPE) from ADDRESS, CLAUSE, ...)
//! (volatile load syncscope("agent") acquire (s32) from %ir.p + 4, align 8, !tbaa !3, addrspace 1)
//! ```

use nom::Parser;
use nom::character::complete::char;
use nom::combinator::verify;
use nom::sequence::delimited;
use smallvec::SmallVec;

use super::keywords::MEMORY_FLAGS;
use crate::ir::{LowLevelType, MemFlags, MemOperand, MemOperandList, ScalarKind};
use crate::llvm_ir::Atomic;
use crate::source::Source;
use crate::source::token::{
    Parse, at_line_end, balanced, between, blanks, expect, failure, identifier, natural, symbol, unknown,
};
use crate::target::nearest;

/// Reads all that follows an instruction's `::`. `input` lies in `source`.
pub(super) fn operand_list<'s>(source: &Source, input: &'s str) -> Parse<'s, MemOperandList> {
    let (mut rest, mut operands) = (input, SmallVec::new());
    loop {
        let (after, operand) = operand(source, rest)?;
        operands.push(operand);
        rest = match blanks(after).strip_prefix(',') {
            Some(next) if blanks(next).starts_with('(') => blanks(next),
            // llc allows a comma after the last one.
            end => {
                let end = end.unwrap_or(after);
                return Ok((end, MemOperandList { operands, text: source.span_of(between(input, end)) }));
            }
        };
    }
}

fn operand<'s>(source: &Source, input: &'s str) -> Parse<'s, MemOperand> {
    let (rest, _) = expect("a memory operand in parentheses", char('('))(input)?;
    let (rest, flags) = flags(blanks(rest))?;
    let (rest, atomic) = Atomic::parse(rest)?;
    let (rest, ty) = size(rest)?;
    let (mut rest, pointer) = address(blanks(rest))?;

    let alignment = ty.map(LowLevelType::bytes).filter(|bytes| bytes.is_power_of_two());
    let pointer = source.span_of(pointer);
    let mut operand = MemOperand { flags, atomic, ty, pointer, alignment, ..MemOperand::default() };
    while let Some(next) = blanks(rest).strip_prefix(',') {
        (rest, ()) = clause(source, blanks(next), &mut operand)?;
    }
    match blanks(rest) {
        rest if at_line_end(rest) => Err(failure(input, "this bracket is never closed")),
        rest => Ok((expect("`,` or `)`", char(')'))(rest)?.0, operand)),
    }
}

/// The words up to and including `load` and `store`.
fn flags(mut input: &str) -> Parse<'_, MemFlags> {
    let mut flags = MemFlags::empty();
    loop {
        // A target's own flags, such as "amdgpu-noclobber", are in quotes.
        if input.starts_with('"') {
            if input.starts_with("\"amdgpu-noclobber\"") {
                flags |= MemFlags::NO_CLOBBER;
            }
            input = blanks(balanced(input, |text| text[0] == b' ')?.0);
            continue;
        }
        let (rest, word) = identifier(input);
        match MEMORY_FLAGS.iter().find(|(name, _)| *name == word) {
            Some(&(_, flag)) => (flags, input) = (flags | flag, blanks(rest)),
            None if flags.intersects(MemFlags::LOAD | MemFlags::STORE) => return Ok((input, flags)),
            None if word.is_empty() => return Err(failure(input, "expected `load` or `store`")),
            None => {
                let names = MEMORY_FLAGS.iter().map(|&(name, _)| name);
                return Err(unknown("memory operand flag", word, nearest(word, names)));
            }
        }
    }
}

/// `(s32)`, or a number of bytes as LLVM 12 wrote it. `None` for `unknown-size`, or where the size is left out.
fn size(input: &str) -> Parse<'_, Option<LowLevelType>> {
    match input.as_bytes().first() {
        Some(b'(') => delimited(symbol('('), low_level_type, expect("`)`", symbol(')'))).map(Some).parse(input),
        Some(b'0'..=b'9') => natural.map(|bytes: u32| bytes.checked_mul(8).map(LowLevelType::scalar)).parse(input),
        _ => Ok((input.strip_prefix("unknown-size").unwrap_or(input), None)),
    }
}

/// Reads `from ADDRESS`, if it is there. Gives the IR value in it, which is empty for a stack object and the like.
fn address(input: &str) -> Parse<'_, &str> {
    let (rest, "from" | "into" | "on") = identifier(input) else { return Ok((input, "")) };
    let (rest, address) = balanced(blanks(rest), |text| text[0] == b',')?;
    if address.is_empty() {
        return Err(failure(rest, "expected an address"));
    }
    let is_ir_value = address.starts_with("%ir.") || address.starts_with(['@', '`']);
    let before_offset = address.trim_end_matches(|last: char| last.is_ascii_digit());
    let value = before_offset.strip_suffix(" + ").or(before_offset.strip_suffix(" - ")).unwrap_or(address);
    Ok((rest, if is_ir_value { value } else { "" }))
}

/// One of the clauses after the address, such as `align 4` or `!range !7`.
fn clause<'s>(source: &Source, input: &'s str, operand: &mut MemOperand) -> Parse<'s, ()> {
    if let Some(metadata) = input.strip_prefix('!') {
        let (rest, kind) = identifier(metadata);
        let (rest, node) = balanced(blanks(rest), |text| text[0] == b',')?;
        match kind {
            _ if node.is_empty() => return Err(failure(rest, "expected a metadata node")),
            "tbaa" => operand.tbaa = source.span_of(node),
            "range" => operand.range = source.span_of(node),
            "alias.scope" => {
                (operand.flags, operand.alias_scope) = (operand.flags | MemFlags::ALIAS_SCOPE, source.span_of(node))
            }
            "noalias" => (operand.flags, operand.noalias) = (operand.flags | MemFlags::NOALIAS, source.span_of(node)),
            "noalias.addrspace" => operand.flags |= MemFlags::NOALIAS_ADDRSPACE,
            _ => {}
        }
        return Ok((rest, ()));
    }
    let (rest, word) = identifier(input);
    let (value, alignment) = (blanks(rest), verify(natural, |bytes: &u64| bytes.is_power_of_two()));
    match word {
        "align" => expect("a power of two", alignment).map(|bytes| operand.alignment = Some(bytes)).parse(value),
        "basealign" => expect("a power of two", alignment).map(drop).parse(value),
        "addrspace" => expect("an address space", natural).map(|space| operand.address_space = space).parse(value),
        _ => Err(failure(input, "expected `align`, `basealign`, `addrspace` or metadata")),
    }
}

/// `s32`, `p1` or `<2 x s16>`.
pub(super) fn low_level_type(input: &str) -> Parse<'_, LowLevelType> {
    let Some(inside) = input.strip_prefix('<') else { return scalar_type(input) };
    let length = expect("a vector's length", verify(natural, |&elements: &u16| elements > 0));
    let mut vector = (length, expect("`x`", symbol('x')), scalar_type, expect("`>`", symbol('>')));
    let (rest, (elements, (), element, ())) = vector.parse(blanks(inside))?;
    Ok((rest, LowLevelType { elements, ..element }))
}

fn scalar_type(input: &str) -> Parse<'_, LowLevelType> {
    let with_kind = |kind: ScalarKind| {
        let (rest, number) = natural(input.strip_prefix(kind.prefix())?).ok()?;
        Some((rest, LowLevelType { kind, number, elements: 0 }))
    };
    let found = ScalarKind::ALL.into_iter().find_map(with_kind);
    found.ok_or_else(|| failure(input, "expected a type, such as `s32`, `p1` or `<2 x s16>`"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llvm_ir::{AtomicOrdering, SyncScope};

    #[test]
    fn each_part_of_an_operand_is_read() {
        let text = "(volatile \"amdgpu-noclobber\" load store syncscope(\"agent\") seq_cst monotonic (s64) \
             on %ir.\"a, b\" + 8, align 4, basealign 16, !tbaa !3, !noalias !{!1, !2}, addrspace 1), \
             (load (<2 x p3>) from %stack.0), (store unknown-size)";
        let source = Source::new("test.mir", text.to_owned()).unwrap();
        let (_, list) = operand_list(&source, source.text()).unwrap();
        let [first, second, third] = list.operands[..] else { panic!("not three operands") };

        assert_eq!(
            first.flags,
            MemFlags::VOLATILE | MemFlags::LOAD | MemFlags::STORE | MemFlags::NOALIAS | MemFlags::NO_CLOBBER
        );
        assert_eq!(first.atomic.map(|it| (it.ordering, it.scope)), Some((AtomicOrdering::SeqCst, SyncScope::Agent)));
        assert_eq!((&text[first.pointer.range()], &text[first.tbaa.range()]), ("%ir.\"a, b\"", "!3"));
        assert_eq!((first.ty, first.alignment, first.address_space), (Some(LowLevelType::scalar(64)), Some(4), 1));
        assert_eq!((second.ty.unwrap().to_string().as_str(), second.alignment), ("<2 x p3>", Some(8)));
        assert!(second.pointer.is_empty() && second.is_simple());
        assert_eq!((third.flags, third.ty, third.alignment), (MemFlags::STORE, None, None));
    }
}
