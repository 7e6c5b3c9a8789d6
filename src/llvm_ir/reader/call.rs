//! The grammar of `call`.

use nom::combinator::opt;
use nom::sequence::preceded;

use super::cursor::{Read, Reader};
use super::typing::ANY;
use crate::llvm_ir::attributes::convention;
use crate::llvm_ir::lexical::{address_space, keyword, long_string, parenthesised, punctuation, string, word};
use crate::llvm_ir::{Argument, Attributes, Bundle, Call, Callee, Operation, Type, TypeKind};
use crate::source::token::balanced;

impl<'s> Reader<'_, 's> {
    /// What follows `call` and its fast-math flags.
    pub fn call(&mut self) -> Read<'s, (Operation<'s>, Type)> {
        let convention = self.take(convention)?;
        let result_attributes = self.attributes()?;
        let space = self.take(address_space)?;
        let ty = self.ty()?;
        // The call of a variadic function spells out the types of the parameters.
        self.eat(parenthesised)?;
        let callee = self.callee(space)?;
        self.expect("`(`", punctuation('('))?;
        let arguments = self.list(')', Self::argument)?;
        let attributes = Some(self.attributes()?).filter(|_| !self.drops_references).unwrap_or_default();
        let bundles = if self.eat(punctuation('['))? { self.list(']', Self::bundle)? } else { Vec::new() };
        let call = Call { callee, convention, arguments, result_attributes, attributes, bundles };
        Ok((Operation::Call(call.into()), ty))
    }

    fn attributes(&mut self) -> Read<'s, Attributes<'s>> {
        let module = self.module;
        self.take(|input| module.parse_attributes(input))
    }

    fn callee(&mut self, space: u32) -> Read<'s, Callee<'s>> {
        if self.here().starts_with('@') {
            return self.global_name().map(Callee::Direct);
        }
        if !self.eat(keyword("asm"))? {
            return self.value(&Type::scalar(TypeKind::Pointer(space))).map(Callee::Indirect);
        }
        let has_side_effects = self.eat(keyword("sideeffect"))?;
        while self.take(opt(word))?.is_some() {}
        let text = self.expect("the assembly text", long_string)?;
        let constraints = self.expect("`,` and the constraints", preceded(punctuation(','), string))?;
        Ok(Callee::InlineAsm { text, constraints, has_side_effects })
    }

    fn argument(&mut self) -> Read<'s, Argument<'s>> {
        if self.eat(keyword("metadata"))? {
            let text = self.expect("metadata", |input| balanced(input, |rest| rest.starts_with(b",")))?;
            if self.drops_references && text.strip_prefix('!').is_some_and(|node| node.parse::<u32>().is_ok()) {
                // An empty node says nothing, where one with this number might say the wrong thing.
                return Ok(Argument::Metadata(&text[..0]));
            }
            return Ok(Argument::Metadata(text));
        }
        let (at, ty) = (self.here(), self.ty()?);
        ANY.require(at, &ty)?;
        let attributes = self.attributes()?;
        Ok(Argument::Value(self.value(&ty)?, attributes))
    }

    fn bundle(&mut self) -> Read<'s, Bundle> {
        self.expect("the tag of an operand bundle", string)?;
        self.expect("`(`", punctuation('('))?;
        let arguments = self.list(')', Self::argument)?;
        let value = |argument| if let Argument::Value(value, _) = argument { Some(value) } else { None };
        Ok(Bundle { operands: arguments.into_iter().filter_map(value).collect() })
    }
}
