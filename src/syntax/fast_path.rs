//! A fast parser for the three kinds of line that make up nearly all of a file from llc.
//!
//! It knows only llc's own spelling, and reports no errors. Where it gives `None`, the nom grammar reads the line
//! again. All that it may have done by then is to mention registers and blocks, in the order in which the grammar will.
//! `differential.rs` tests that the two agree.
//!
//! ```text
//! - { id: 27, class: vgpr_32, preferred-register: '', flags: [  ] }
//! successors: %bb.1(0x40000000), %bb.2(0x40000000)
//! %27:vgpr_32 = nsw V_AND_B32_e64 %9.sub0, killed %26, implicit $exec
//! ```

use smallvec::SmallVec;

use super::keywords::{self, COMMON_IMPLICIT_OPERANDS, DEFAULT_DECLARATION_END};
use super::scope::Scope;
use crate::ir::{Block, Edge, Operand, ParsedInst, RegFlags, RegOperand, VReg};
use crate::source::Span;
use crate::source::token::register_name_len;
use crate::target::{Opcode, PhysReg, SubReg, op};

/// Reads an item of `registers:`, from the end of the line before. Returns what follows it.
#[inline]
pub(super) fn register_declaration<'s>(scope: &mut Scope<'s>, text: &'s str) -> Option<&'s str> {
    let mut line = Line::new(scope, text)?;
    line.require("\n  - { id: ")?;
    let start = line.offset();
    let number = line.number()?.try_into().ok()?;
    let id = line.span_from(start);
    line.require(", class: ")?;
    let class = line.word();
    line.require(DEFAULT_DECLARATION_END)?;
    // Anything but the next item or the end of the list might belong to this item.
    (line.rest == b"\n" || line.rest.starts_with(b"\n  - ")).then_some(())?;
    let vreg = line.scope.numbered_vreg(number, id);
    line.scope.accepts_class(vreg, class).then(|| line.rest_of(text))
}

/// Reads an instruction as far as its memory operands. Returns what follows it.
#[inline]
pub(super) fn instruction<'s>(scope: &mut Scope<'s>, text: &'s str, inst: &mut ParsedInst) -> Option<&'s str> {
    let mut line = Line::new(scope, text)?;
    if matches!(line.peek(), b'%' | b'$') || text.starts_with("dead ") {
        loop {
            let start = line.offset();
            let flags = if line.skip("dead ") { RegFlags::DEF | RegFlags::DEAD } else { RegFlags::DEF };
            let result = line.register()?.with(flags);
            line.push(result.into(), start);
            if line.skip(" = ") {
                break;
            }
            line.require(", ")?;
        }
    }
    inst.printable_from = Some(line.offset());
    line.shows_class = false;
    while line.peek().is_ascii_lowercase() {
        inst.flags |= keywords::instruction_flag(line.word())?;
        line.require(" ")?;
    }
    let opcode = Opcode::named(line.word()).filter(|&opcode| !has_own_grammar(opcode))?;
    inst.desc = line.scope.func.isa().desc(opcode);
    let mut has_more = !line.is_at_end() && line.skip(" ");
    let mut has_implicit = false;
    while has_more {
        let start = line.offset();
        let is_implicit = line.peek() == b'i';
        let operand = line.operand().filter(|_| is_implicit || !has_implicit)?;
        has_implicit = is_implicit;
        line.push(operand, start);
        has_more = line.skip(", ");
    }
    // A pass may change the class that an input shows.
    inst.printable_from.take_if(|_| line.shows_class);
    line.is_at_end().then(|| line.rest_of(text))
}

/// Reads what follows `successors`, to the end of its line.
pub(super) fn successors<'s>(scope: &mut Scope<'s>, text: &'s str) -> Option<(&'s str, SmallVec<[Edge; 2]>)> {
    let (mut line, mut edges) = (Line::new(scope, text)?, SmallVec::new());
    line.require(": ")?;
    loop {
        let to = line.block()?;
        line.require("(0x")?;
        let digits = line.word().iter().map(|&digit| char::from(digit).to_digit(16));
        let digits = Some(digits).filter(|digits| digits.len() == 8)?;
        let probability = digits.rev().zip(0..).map(|(digit, place)| Some(digit? << (4 * place))).sum::<Option<_>>()?;
        edges.push(Edge { to, probability: Some(probability) });
        if line.skip(")\n") {
            return Some((line.rest_of(text), edges));
        }
        line.require("), ")?;
    }
}

fn has_own_grammar(opcode: Opcode) -> bool {
    matches!(opcode, op::CFI_INSTRUCTION | op::UNKNOWN)
}

struct Line<'a, 's> {
    scope: &'a mut Scope<'s>,
    rest: &'s [u8],
    /// Where `rest` ends in the source.
    end: u32,
    /// Whether a register has been read with its class.
    shows_class: bool,
}

impl<'a, 's> Line<'a, 's> {
    #[inline(always)]
    fn new(scope: &'a mut Scope<'s>, text: &'s str) -> Option<Self> {
        scope.uses_fast_path.then(|| Self {
            end: scope.span(text).end,
            scope,
            rest: text.as_bytes(),
            shows_class: false,
        })
    }

    /// What is left of the `text` that the line started with.
    #[inline(always)]
    fn rest_of(&self, text: &'s str) -> &'s str {
        &text[text.len() - self.rest.len()..]
    }

    #[inline(always)]
    fn text_from(&self, start: u32) -> &'s str {
        &self.scope.source.text()[self.span_from(start).range()]
    }

    #[inline(always)]
    fn offset(&self) -> u32 {
        self.end - self.rest.len() as u32
    }

    #[inline(always)]
    fn span_from(&self, start: u32) -> Span {
        Span { start, end: self.offset() }
    }

    #[inline(always)]
    fn push(&mut self, operand: Operand, start: u32) {
        let span = self.span_from(start);
        self.scope.func.push_operand(operand, span);
    }

    #[inline(always)]
    fn peek(&self) -> u8 {
        self.rest.first().copied().unwrap_or(b'\n')
    }

    #[inline(always)]
    fn is_at_end(&self) -> bool {
        self.peek() == b'\n' || self.rest.starts_with(b" :: ")
    }

    #[inline(always)]
    fn require(&mut self, text: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(text.as_bytes())?;
        Some(())
    }

    #[inline(always)]
    fn skip(&mut self, text: &str) -> bool {
        self.require(text).is_some()
    }

    /// Up to the next blank, comma or bracket, found eight bytes at a time. Looking it up is what checks it.
    #[inline(always)]
    fn word(&mut self) -> &'s [u8] {
        const EACH_BYTE: u64 = u64::MAX / 0xff;
        let mut len = 0;
        for chunk in self.rest.as_chunks::<8>().0 {
            let bytes = u64::from_le_bytes(*chunk);
            let below_hyphen = bytes.wrapping_sub(EACH_BYTE * u64::from(b'-')) & !bytes & (EACH_BYTE << 7);
            if below_hyphen != 0 {
                let word;
                (word, self.rest) = self.rest.split_at(len + below_hyphen.trailing_zeros() as usize / 8);
                return word;
            }
            len += 8;
        }
        &[]
    }

    /// A number that is too short to overflow.
    #[inline(always)]
    fn number(&mut self) -> Option<i64> {
        let (mut value, mut len) = (0_i64, 0);
        while let Some(digit @ 0..=9) = self.rest.get(len).map(|byte| byte.wrapping_sub(b'0')) {
            (value, len) = (value.wrapping_mul(10).wrapping_add(digit.into()), len + 1);
        }
        self.rest = &self.rest[len..];
        (1..=18).contains(&len).then_some(value)
    }

    #[inline(always)]
    fn operand(&mut self) -> Option<Operand> {
        let flags = match self.peek() {
            b'0'..=b'9' => return self.number().map(Operand::Imm),
            b'-' if self.skip("-") => return self.number().map(|value| Operand::Imm(-value)),
            b'%' if self.rest.get(1).is_some_and(u8::is_ascii_digit) => RegFlags::empty(),
            b'%' if self.skip("%subreg.") => return SubReg::named(self.word()).map(Operand::SubReg),
            b'%' => return self.block().map(Operand::Block),
            b'k' if self.skip("killed ") => RegFlags::KILLED,
            b'u' if self.skip("undef ") => RegFlags::UNDEF,
            b'i' => {
                for &(text, reg, flags) in &COMMON_IMPLICIT_OPERANDS {
                    if let Some(rest) = self.rest.strip_prefix(text.as_bytes())
                        && matches!(rest, [b',' | b' ' | b'\n', ..])
                    {
                        self.rest = rest;
                        return Some(RegOperand::from(reg).with(flags).into());
                    }
                }
                self.implicit_flags()?
            }
            _ => RegFlags::empty(),
        };
        Some(self.register()?.with(flags).into())
    }

    fn block(&mut self) -> Option<Block> {
        let start = self.offset();
        self.require("%bb.")?;
        let number = self.number().filter(|_| self.peek() != b'.')?.try_into().ok()?;
        Some(self.scope.block(number, self.span_from(start)))
    }

    fn implicit_flags(&mut self) -> Option<RegFlags> {
        if self.skip("implicit ") {
            return Some(RegFlags::IMPLICIT);
        }
        self.require("implicit-def ")?;
        Some(RegFlags::IMPLICIT | RegFlags::DEF | if self.skip("dead ") { RegFlags::DEAD } else { RegFlags::empty() })
    }

    /// `%0.INDEX:CLASS` or `$vgpr0`.
    #[inline(always)]
    fn register(&mut self) -> Option<RegOperand> {
        if self.skip("$") {
            let start = self.offset();
            self.word();
            return PhysReg::named(self.text_from(start)).map(RegOperand::from);
        }
        let mut operand = RegOperand::from(self.virtual_register()?);
        if self.skip(".") {
            let name;
            (name, self.rest) = self.rest.split_at(register_name_len(self.rest));
            operand.sub = SubReg::named(name)?;
        }
        if self.skip(":") {
            let class = self.word();
            self.shows_class = true;
            self.scope.accepts_class(operand.virtual_reg()?, class).then_some(())?;
        }
        Some(operand)
    }

    #[inline(always)]
    fn virtual_register(&mut self) -> Option<VReg> {
        let start = self.offset();
        self.require("%")?;
        let number = self.number()?.try_into().ok()?;
        Some(self.scope.numbered_vreg(number, self.span_from(start)))
    }
}
