//! One instruction: `RESULTS = FLAGS OPCODE OPERANDS, ANNOTATIONS :: MEMORY`.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_until};
use nom::character::complete::char;
use nom::combinator::opt;
use nom::sequence::{delimited, preceded};

use super::scope::Scope;
use super::{fast_path, keywords, memory, normalize};
use crate::ir::{Block, Inst, InstFlags, Operand, ParsedInst, RegFlags, RegOperand, SymbolKind, VReg};
use crate::source::token::{
    Parse, at_line_end, balanced, between, blanks, expect, failure, identifier, integer, natural, register_name,
    symbol, unknown,
};
use crate::target::{Opcode, PhysReg, SubReg, op};

pub(super) fn parse<'s>(scope: &mut Scope<'s>, line: &'s str, flags: InstFlags) -> Parse<'s, Inst> {
    let mut inst = scope.func.begin_inst(flags);
    let mut rest = match fast_path::instruction(scope, line, &mut inst) {
        Some(rest) => rest,
        None => {
            scope.func.abandon_inst(inst);
            inst = scope.func.begin_inst(flags);
            by_grammar(scope, line, &mut inst)?.0
        }
    };
    if !rest.starts_with('\n')
        && let Some(memory) = blanks(rest).strip_prefix("::").map(blanks)
    {
        let (after, list) = memory::operand_list(scope.source, memory)?;
        (rest, inst.text.memory) = (after, Some(scope.func.add_mem_operands(list)));
    }
    inst.text.origin = scope.span(between(line, rest).trim_ascii_end());
    normalize::canonicalize(scope, &mut inst)?;
    Ok((rest, scope.func.finish_inst(inst)))
}

/// An instruction in any spelling, as far as its memory operands.
#[inline(never)]
fn by_grammar<'s>(scope: &mut Scope<'s>, line: &'s str, inst: &mut ParsedInst) -> Parse<'s, ()> {
    let (rest, ()) = results(scope, line)?;
    let (rest, ()) = flags_and_opcode(scope, rest, inst)?;
    let (rest, ()) = operands(scope, rest, inst)?;
    normalize::put_implicit_operands_last(scope, inst);
    Ok((rest, ()))
}

fn results<'s>(scope: &mut Scope<'s>, mut input: &'s str) -> Parse<'s, ()> {
    if !starts_register(input) {
        return Ok((input, ()));
    }
    loop {
        let (rest, result) = register_operand(scope, input, RegFlags::DEF)?;
        scope.func.push_operand(result.into(), scope.span(between(input, rest)));
        match blanks(rest).strip_prefix(',') {
            Some(next) => input = blanks(next),
            None => return expect("`=` after the results", symbol('='))(blanks(rest)),
        }
    }
}

fn flags_and_opcode<'s>(scope: &Scope<'s>, mut input: &'s str, inst: &mut ParsedInst) -> Parse<'s, ()> {
    loop {
        let (rest, word) = identifier(input);
        if word.starts_with(|first: char| first.is_ascii_uppercase()) {
            inst.desc = scope.func.isa().desc(Opcode::named(word).unwrap_or(op::UNKNOWN));
            inst.unknown_opcode = (inst.desc.opcode == op::UNKNOWN).then(|| scope.span(word));
            return Ok((rest, ()));
        }
        let flag = keywords::instruction_flag(word.as_bytes());
        inst.flags |= flag.ok_or_else(|| unknown("machine opcode", word, Opcode::suggest(word)))?;
        input = blanks(rest);
    }
}

fn operands<'s>(scope: &mut Scope<'s>, mut rest: &'s str, inst: &mut ParsedInst) -> Parse<'s, ()> {
    loop {
        let input = blanks(rest);
        if at_line_end(input) || ends_operands(input.as_bytes()) {
            return Ok((rest, ()));
        }
        let (after, found) = match inst.desc.opcode {
            op::CFI_INSTRUCTION => opaque(scope, input, SymbolKind::Other).map(|(rest, all)| (rest, Some(all)))?,
            _ => operand(scope, input)?,
        };
        let Some(found) = found else {
            let (rest, annotations) = balanced(input, ends_operands)?;
            inst.text.annotations = scope.span(annotations);
            return Ok((rest, ()));
        };
        scope.func.push_operand(found, scope.span(between(input, after)));
        match blanks(after).strip_prefix(',') {
            Some(next) => rest = next,
            None => return Ok((after, ())),
        }
    }
}

fn ends_operands(text: &[u8]) -> bool {
    matches!(text, [b':', b':', ..] | [b'{' | b'}', ..])
}

fn starts_register(input: &str) -> bool {
    match input.as_bytes().first() {
        Some(b'%' | b'$') => true,
        Some(b'A'..=b'Z') => false,
        _ => matches!(identifier(input).1, word if word == "_" || keywords::register_flag(word).is_some()),
    }
}

/// `None` where the annotations begin.
fn operand<'s>(scope: &mut Scope<'s>, input: &'s str) -> Parse<'s, Option<Operand>> {
    let register = |scope| register_operand(scope, input, RegFlags::empty()).map(|(rest, reg)| (rest, reg.into()));
    let (rest, operand) = match input.as_bytes() {
        [b'%', b'0'..=b'9', ..] | [b'$', ..] => register(scope)?,
        [b'0'..=b'9' | b'-', ..] => expect("a number", integer.map(Operand::Imm))(input)?,
        [b'%', ..] => match register_name(&input[1..]) {
            (rest, "bb") if rest.starts_with('.') => {
                block_reference(scope, input).map(|(rest, block)| (rest, block.into()))?
            }
            (rest, "subreg") if rest.starts_with('.') => subregister(rest).map(|(rest, index)| (rest, index.into()))?,
            (rest, kind @ ("stack" | "fixed-stack")) if rest.starts_with('.') => {
                let (_, id) = expect("a stack object's number", natural)(&rest[1..])?;
                opaque(scope, input, SymbolKind::Stack { id, fixed: kind != "stack" })?
            }
            (rest, "const" | "jump-table") if rest.starts_with('.') => opaque(scope, input, SymbolKind::Other)?,
            _ => register(scope)?,
        },
        [b'@' | b'&', ..] => global(scope, input)?,
        [b'!' | b'<' | b'.', ..] => opaque(scope, input, SymbolKind::Other)?,
        _ if starts_register(input) => register(scope)?,
        _ => match identifier(input).1 {
            "target-flags" => global(scope, input)?,
            word if keywords::is_annotation(word) => return Ok((input, None)),
            word if keywords::is_register_mask(word) => opaque(scope, input, SymbolKind::RegMask)?,
            word if keywords::starts_opaque_operand(word) => opaque(scope, input, SymbolKind::Other)?,
            _ => return Err(failure(input, "expected an operand")),
        },
    };
    Ok((rest, Some(operand)))
}

fn opaque<'s>(scope: &mut Scope<'s>, input: &'s str, kind: SymbolKind) -> Parse<'s, Operand> {
    let (rest, text) = balanced(input, |text| text[0] == b',' || text.starts_with(b"/*") || ends_operands(text))?;
    let text = scope.span(text);
    Ok((rest, scope.func.add_symbol(kind, text)))
}

/// `target-flags(FLAGS) @name + 4`, where `&name` may stand for `@name`.
fn global<'s>(scope: &mut Scope<'s>, input: &'s str) -> Parse<'s, Operand> {
    let flags = delimited(tag("target-flags("), |text| balanced(text, |_| false), symbol(')'));
    let quoted = delimited(char('"'), take_until("\""), char('"'));
    let name = preceded(alt((char('@'), char('&'))), alt((quoted, |text| Ok(identifier(text)))));
    let offset = alt((preceded(symbol('+'), integer), preceded(symbol('-'), integer).map(i64::wrapping_neg)));
    let kind = match (opt(flags), opt(name), opt(offset)).parse(input)?.1 {
        (flags, Some(name), offset) => SymbolKind::Global {
            name: scope.span(name),
            offset: offset.unwrap_or(0),
            target_flags: scope.span(flags.unwrap_or_default()),
        },
        _ => SymbolKind::Other,
    };
    opaque(scope, input, kind)
}

/// `%bb.3`, perhaps followed by the block's name.
pub(super) fn block_reference<'s>(scope: &mut Scope<'s>, input: &'s str) -> Parse<'s, Block> {
    let (rest, number) = preceded(tag("%bb."), expect("a block number", natural)).parse(input)?;
    let rest = if rest.starts_with('.') { identifier(rest).0 } else { rest };
    Ok((rest, scope.block(number, scope.span(between(input, rest)))))
}

pub(super) fn physical_register(input: &str) -> Parse<'_, PhysReg> {
    let (rest, name) = register_name(char('$')(input)?.0);
    Ok((rest, PhysReg::named(name).ok_or_else(|| unknown("register", name, PhysReg::suggest(name)))?))
}

pub(super) fn virtual_register<'s>(scope: &mut Scope<'s>, input: &'s str) -> Parse<'s, VReg> {
    let (name, _) = char('%')(input)?;
    match opt(natural).parse(name)? {
        (rest, Some(number)) => Ok((rest, scope.numbered_vreg(number, scope.span(between(input, rest))))),
        _ => match register_name(name) {
            (_, "") => Err(failure(input, "expected a register's number or name after `%`")),
            (rest, name) => Ok((rest, scope.named_vreg(name))),
        },
    }
}

/// `.sub0`
fn subregister(input: &str) -> Parse<'_, SubReg> {
    let (rest, name) = register_name(char('.')(input)?.0);
    Ok((rest, SubReg::named(name).ok_or_else(|| unknown("subregister index", name, SubReg::suggest(name)))?))
}

/// `FLAGS %0.INDEX:CLASS(TYPE)` or `FLAGS $vgpr0`, then perhaps `(tied-def N)`.
fn register_operand<'s>(scope: &mut Scope<'s>, mut input: &'s str, mut flags: RegFlags) -> Parse<'s, RegOperand> {
    let (mut rest, mut operand) = loop {
        match input.as_bytes().first() {
            Some(b'%') => break virtual_operand(scope, input)?,
            Some(b'$') => break physical_register.map(RegOperand::from).parse(input)?,
            _ => match identifier(input) {
                (rest, "_") => break (rest, PhysReg::NONE.into()),
                (rest, word) => {
                    flags |= keywords::register_flag(word).ok_or_else(|| failure(input, "expected a register"))?;
                    input = blanks(rest);
                }
            },
        }
    };
    operand.flags = flags;
    while let Some(inside) = blanks(rest).strip_prefix('(').map(blanks) {
        let after = if let Some(index) = inside.strip_prefix("tied-def") {
            let (after, index) = expect("an operand's position", natural)(blanks(index))?;
            operand.spelled_tie = Some(index);
            after
        } else {
            let vreg = operand.virtual_reg().ok_or_else(|| failure(inside, "a physical register has no type"))?;
            let (after, ty) = memory::low_level_type(inside)?;
            scope.func.vregs[vreg].ty = Some((ty, scope.span(between(inside, after))));
            operand.flags |= RegFlags::SHOWS_TYPE;
            after
        };
        (rest, _) = expect("`)`", char(')'))(blanks(after))?;
    }
    Ok((rest, operand))
}

fn virtual_operand<'s>(scope: &mut Scope<'s>, input: &'s str) -> Parse<'s, RegOperand> {
    let (rest, vreg) = virtual_register(scope, input)?;
    let (mut rest, sub) = opt(subregister).parse(rest)?;
    if let Some(class) = blanks(rest).strip_prefix(':').filter(|class| !class.starts_with(':')) {
        let (after, name) = register_name(blanks(class));
        scope.set_class(vreg, name)?;
        rest = after;
    }
    Ok((rest, RegOperand { sub: sub.unwrap_or_default(), ..vreg.into() }))
}
