//! A function's body: block labels, their successors and live-ins, and bundles.

use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::char;
use nom::combinator::opt;
use nom::multi::separated_list0;
use nom::sequence::{delimited, preceded};
use rustc_hash::FxHashSet;

use super::fast_path;
use super::instruction::{self, block_reference, physical_register};
use super::scope::{Fallible, Scope};
use crate::ir::{Block, Edge, Function, Id, IdSet, Inst, InstFlags, LiveIn, OperandKinds};
use crate::source::token::{
    Parse, at_line_end, balanced, blanks, expect, failure, hex_or_decimal, natural, next_line, symbol,
};
use crate::target::LaneMask;

/// Generous guesses, so that the pools seldom grow, even when passes add to them.
const BYTES_PER_INST: usize = 44;
const BYTES_PER_OPERAND: usize = 10;

pub(super) fn parse<'s>(scope: &mut Scope<'s>, mut text: &'s str) {
    scope.func.reserve(text.len() / BYTES_PER_INST, text.len() / BYTES_PER_OPERAND);
    let mut body = Body { scope, block: None, listed: 0, bundle: None, stated: IdSet::default() };
    while !text.is_empty() && !body.scope.has_too_many_errors() {
        let line = blanks(text.strip_prefix("    ").unwrap_or(text));
        text = body.line(line).unwrap_or_else(|error| {
            body.scope.report(error);
            next_line(line)
        });
    }
    body.close_block();
    if let Err(error) = body.require_no_bundle() {
        body.scope.report(error);
    }
    infer_successors(&mut body.scope.func, &body.stated);
}

struct Body<'a, 's> {
    scope: &'a mut Scope<'s>,
    block: Option<Block>,
    /// How many instructions the blocks before it have.
    listed: usize,
    /// The brace of the bundle that is open.
    bundle: Option<&'s str>,
    /// The blocks whose successors the text lists.
    stated: IdSet<Block>,
}

impl<'s> Body<'_, 's> {
    /// Parses one line, or in a bundle one statement, and returns what follows.
    fn line(&mut self, line: &'s str) -> Fallible<'s, &'s str> {
        if line.starts_with('%') && self.block.is_some() {
            return self.instruction(line);
        }
        if at_line_end(line) || line.starts_with('#') {
            return Ok(next_line(line));
        }
        if line.starts_with("bb.") {
            return self.label(line);
        }
        if let Some(rest) = line.strip_prefix('}') {
            return self.bundle.take().map(|_| rest).ok_or_else(|| failure(line, "this closes no bundle"));
        }
        let Some(block) = self.block else {
            self.block = Some(self.scope.block(0, self.scope.span(line)));
            return Err(failure(line, "expected a block label, such as `bb.0:`, before the first instruction"));
        };
        let (rest, ()) = if let Some(list) = line.strip_prefix("successors") {
            if let Some((rest, edges)) = fast_path::successors(self.scope, list) {
                self.add_successors(block, edges);
                return Ok(rest);
            }
            self.successors(block, list)?
        } else if let Some(list) = line.strip_prefix("liveins") {
            self.live_ins(block, list)?
        } else {
            return self.instruction(line);
        };
        end_of_line(rest)
    }

    fn label(&mut self, line: &'s str) -> Fallible<'s, &'s str> {
        let (rest, number) = preceded(tag("bb."), expect("a block number", natural)).parse(line)?;
        let block = self.scope.define_block(number, line)?;
        self.close_block();
        self.block = Some(block);
        let (rest, label) = balanced(rest, |text| text[0] == b':')?;
        self.scope.func.blocks[block].label = self.scope.span(label);
        let (rest, ()) = expect("`:` after the block's label", symbol(':'))(rest)?;
        self.require_no_bundle()?;
        Ok(rest)
    }

    /// Lists the instructions since the last label.
    fn close_block(&mut self) {
        let func = &mut self.scope.func;
        let insts = std::mem::replace(&mut self.listed, func.inst_count())..func.inst_count();
        if let Some(block) = self.block {
            func.blocks[block].insts.extend(insts.map(Inst::new));
        }
    }

    fn require_no_bundle(&mut self) -> Fallible<'s, ()> {
        self.bundle.take().map_or(Ok(()), |brace| Err(failure(brace, "this bundle is never closed")))
    }

    fn successors(&mut self, block: Block, input: &'s str) -> Parse<'s, ()> {
        let probability = delimited(symbol('('), expect("a probability", hex_or_decimal), expect("`)`", symbol(')')));
        let edge = (|input| block_reference(self.scope, input), opt(probability));
        let (rest, edges) = preceded(expect("`:`", symbol(':')), separated_list0(symbol(','), edge)).parse(input)?;
        self.add_successors(block, edges.into_iter().map(|(to, probability)| Edge { to, probability }));
        Ok((rest, ()))
    }

    fn add_successors(&mut self, block: Block, edges: impl IntoIterator<Item = Edge>) {
        self.scope.func.blocks[block].successors.extend(edges);
        self.stated.insert(block);
    }

    fn live_ins(&mut self, block: Block, input: &'s str) -> Parse<'s, ()> {
        let lanes =
            preceded(char(':'), expect("a lane mask", hex_or_decimal)).map(|mask| LaneMask(mask).with_halves_swapped());
        let live_in =
            (physical_register, opt(lanes)).map(|(reg, lanes)| LiveIn { reg, lanes: lanes.unwrap_or(LaneMask::ALL) });
        let (rest, live_ins) =
            preceded(expect("`:`", symbol(':')), separated_list0(symbol(','), live_in)).parse(input)?;
        self.scope.func.blocks[block].live_ins.extend(live_ins);
        Ok((rest, ()))
    }

    fn instruction(&mut self, line: &'s str) -> Fallible<'s, &'s str> {
        let flags = if self.bundle.is_some() { InstFlags::BUNDLED } else { InstFlags::empty() };
        let (rest, _) = instruction::parse(self.scope, line, flags)?;
        let rest = blanks(rest);
        match rest.as_bytes().first() {
            Some(b'\n') => Ok(&rest[1..]),
            Some(b'{') if self.bundle.replace(rest).is_some() => Err(failure(rest, "bundles do not nest")),
            Some(b'{') => Ok(&rest[1..]),
            Some(b'}') => Ok(rest),
            _ => end_of_line(rest),
        }
    }
}

fn end_of_line(input: &str) -> Fallible<'_, &str> {
    let input = blanks(input);
    let input = input.strip_prefix(',').map(blanks).filter(|rest| at_line_end(rest)).unwrap_or(input);
    if at_line_end(input) { Ok(next_line(input)) } else { Err(failure(input, "expected `,` or the end of the line")) }
}

/// As llc does: every block that an instruction names, then the next one if control can reach it.
fn infer_successors(func: &mut Function, stated: &IdSet<Block>) {
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        if !stated.contains(block) {
            func.blocks[block].successors = implied_successors(func, position).into_iter().map(Edge::from).collect();
        }
    }
}

pub(super) fn implied_successors(func: &Function, position: usize) -> Vec<Block> {
    let block = func.layout[position];
    let (mut named, mut seen) = (Vec::new(), FxHashSet::default());
    for inst in func.block_insts(block).filter(|inst| inst.may_have(OperandKinds::BLOCK) && !inst.is_phi()) {
        inst.operands().iter().filter_map(|operand| operand.block()).for_each(|to| named.push(to));
    }
    named.extend(func.layout.get(position + 1).filter(|_| func.falls_through(block)));
    named.retain(|&to| seen.insert(to));
    named
}
