//! Reads the body of a function, and checks it as [`Body`] promises.
//!
//! Only constants nest, and no deeper than [`MAX_DEPTH`](super::types::MAX_DEPTH). A value may have at most 16,384
//! scalars and 64 KiB, and an integer 4,096 bits. The constants of a function may have four million elements in all.

mod call;
mod constant;
mod control_flow;
mod cursor;
mod operation;
mod scope;
#[cfg(test)]
mod tests;
mod typing;

use nom::Parser;
use nom::character::complete::char;
use nom::combinator::opt;
use nom::sequence::{preceded, terminated};

use super::lexical::{keyword, label, name, parenthesised, punctuation, skip_whitespace, word};
use super::metadata::node_text;
use super::{
    Body, Definition, Header, InstId, InstMetadata, Instruction, IrBlock, IrModule, Metadata, Operation, Type,
    TypeKind, ValueId,
};
use crate::entity::{Id, IdVec};
use crate::source::token::{Parse, between, expect, failure, natural, next_line, unsupported};
use cursor::{Read, Reader};
use scope::local;

impl<'s> IrModule<'s> {
    /// `input` starts at the opening brace.
    pub(super) fn parse_body(&self, header: Header<'s>, input: &'s str) -> Parse<'s, Body<'s>> {
        let mut reader = Reader::new(self, header.prototype.result.clone(), input);
        reader.drops_references = self.is_replaced(header.name);
        let mut parameters = Vec::new();
        for parameter in &header.prototype.parameters {
            let at = parameter.spelling.unwrap_or(&self.source().text()[header.span.range()]);
            typing::require_value_type(at, &parameter.ty)?;
            let name = parameter.spelling.map(local).transpose()?.map(|(_, name)| name);
            parameters.push(reader.scope.define(at, name, parameter.ty.clone(), Definition::Parameter)?);
        }

        let (mut blocks, mut insts) = (IdVec::default(), IdVec::default());
        reader.expect("`{`", punctuation('{'))?;
        loop {
            blocks.push(reader.block(&mut insts)?);
            reader.skip_use_list_orders();
            if reader.eat(punctuation('}'))? {
                break;
            }
        }
        let values = reader.scope.finish(&mut insts)?;
        let body = Body { header, parameters, blocks, insts, values };
        control_flow::check(&body, self.source().text())?;
        Ok((reader.rest, body))
    }
}

impl<'s> Reader<'_, 's> {
    fn block(&mut self, insts: &mut IdVec<InstId, Instruction<'s>>) -> Read<'s, IrBlock<'s>> {
        let at = self.here();
        let name = self.take(opt(label))?;
        self.scope.define_block(at, name)?;
        let first = InstId::new(insts.len());
        loop {
            let debug_record = (punctuation('#'), word, parenthesised);
            if self.here().starts_with("#dbg_") {
                self.expect("a debug record", debug_record)?;
                continue;
            }
            if self.here().is_empty() || self.here().starts_with('}') || label(self.here()).is_ok() {
                return Err(failure(self.here(), "the block before this has no terminator, such as `br` or `ret`"));
            }
            let Some(inst) = self.instruction(InstId::new(insts.len()))? else { continue };
            let is_last = inst.operation.is_terminator();
            let terminator = insts.push(inst);
            if is_last {
                return Ok(IrBlock { name: name.map(|name| name.trim_matches('"')), first, terminator });
            }
        }
    }

    /// `None` for a call that only carries debug information.
    fn instruction(&mut self, id: InstId) -> Read<'s, Option<Instruction<'s>>> {
        let start = self.here();
        let name = self.take(opt(terminated(local, expect("`=`", punctuation('=')))))?;
        let typed = self.operation()?;
        let span = self.module.source().span_of(between(start, self.rest).trim_end());
        let metadata = self.attachments()?;
        let result = match typed.ty.kind {
            TypeKind::Void if name.is_some() => return Err(failure(start, "this instruction has no result to name")),
            TypeKind::Void => None,
            _ => Some(self.define(start, name, typed.ty, id)?),
        };
        let is_debug = matches!(&typed.operation, Operation::Call(call) if result.is_none() && call.is_debug_info());
        let inst = Instruction { operation: typed.operation, result, flags: typed.flags, metadata, span };
        Ok((!is_debug).then_some(inst))
    }

    fn define(&mut self, at: &'s str, name: Option<&'s str>, ty: Type, id: InstId) -> Read<'s, ValueId> {
        typing::require_value_type(at, &ty)?;
        self.scope.define(at, name, ty, Definition::Inst(id))
    }

    /// `, !range !0, !noundef !{}`
    fn attachments(&mut self) -> Read<'s, InstMetadata<'s>> {
        let mut metadata = InstMetadata::default();
        while self.eat(punctuation(','))? {
            let kind = self.expect("metadata, such as `!range !0`", |input| name('!', input))?;
            let node = self.expect("a metadata node", node_text)?;
            if self.drops_references {
                continue;
            }
            let number = preceded(char('!'), natural::<u64>).parse(node);
            if number.is_ok() && !self.module.index().metadata.contains_key(&node[1..]) {
                return Err(failure(node, format!("`{node}` is not defined")));
            }
            match kind {
                "fpmath" => metadata.fpmath = Some(self.accuracy(node)?),
                "range" => metadata.range = self.intervals(node)?,
                _ => {}
            }
            metadata.attachments.push((kind, node));
        }
        Ok(metadata)
    }

    fn accuracy(&self, node: &'s str) -> Read<'s, f32> {
        let bits = match self.module.elements(node)[..] {
            [Metadata::Value(text)] => keyword("float")(text)
                .ok()
                .and_then(|(number, _)| super::constant::literal(skip_whitespace(number), &TypeKind::Float)),
            _ => None,
        };
        bits.map(|bits| f32::from_bits(bits as u32)).ok_or_else(|| failure(node, "`!fpmath` needs one `float`"))
    }

    fn intervals(&self, node: &'s str) -> Read<'s, Vec<[i128; 2]>> {
        let interval = |bounds: &[Metadata]| match *bounds {
            [Metadata::Integer(low), Metadata::Integer(high)] => Some([low.into(), high.into()]),
            _ => None,
        };
        let intervals: Option<Vec<_>> = self.module.elements(node).chunks(2).map(interval).collect();
        let refusal = || unsupported(node, "a `!range` that is not pairs of 64-bit numbers");
        intervals.filter(|intervals| !intervals.is_empty()).ok_or_else(refusal)
    }

    /// The order of a value's uses has no bearing on what the function does.
    fn skip_use_list_orders(&mut self) {
        while keyword("uselistorder")(self.rest).is_ok() {
            self.rest = next_line(self.here());
        }
    }
}
