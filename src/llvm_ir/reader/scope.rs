//! The names of a function's values and blocks. A name may be used before it is defined.

use nom::Parser;
use nom::character::complete::char;
use nom::combinator::recognize;
use nom::sequence::preceded;
use rustc_hash::FxHashMap;

use crate::entity::{Id, IdVec};
use crate::llvm_ir::lexical::{skip_whitespace, string, word};
use crate::llvm_ir::{BlockId, Constant, Definition, InstId, Instruction, Operation, Type, Value, ValueId};
use crate::source::token::{Parse, SyntaxError, expect, failure};

type Resolved<'s, T> = Result<T, nom::Err<SyntaxError<'s>>>;

/// `%name` without its sigil. It keeps any quotes, since `%"1"` is not `%1`.
pub(super) fn local(input: &str) -> Parse<'_, &str> {
    preceded(char('%'), expect("a name", recognize(string).or(word))).parse(skip_whitespace(input))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Name<'s> {
    Numbered(u64),
    Text(&'s str),
}

impl<'s> Name<'s> {
    fn new(spelling: &'s str) -> Self {
        spelling.parse::<u32>().map_or(Self::Text(spelling.trim_matches('"')), |number| Self::Numbered(number.into()))
    }
}

#[derive(Clone, Copy)]
enum Named {
    Value(ValueId),
    /// An index into [`Scope::labels`].
    Label(usize),
}

#[derive(Default)]
pub(super) struct Scope<'s> {
    pub values: IdVec<ValueId, Value<'s>>,
    names: FxHashMap<Name<'s>, Named>,
    /// The first use of each name that is not defined yet.
    pending: FxHashMap<Name<'s>, &'s str>,
    /// The block of each label, in the order in which the text first mentions them.
    labels: Vec<BlockId>,
    blocks: usize,
    next_number: u64,
    /// Scalar constants by their type and text, so that equal ones share a value.
    pub literals: FxHashMap<(Type, &'s str), ValueId>,
}

impl<'s> Scope<'s> {
    pub fn constant(&mut self, ty: &Type, constant: Constant<'s>) -> ValueId {
        self.values.push(Value { ty: ty.clone(), name: None, definition: Definition::Constant(constant) })
    }

    pub fn value(&mut self, at: &'s str, spelling: &'s str, ty: &Type) -> Resolved<'s, ValueId> {
        let name = Name::new(spelling);
        match self.names.get(&name) {
            Some(&Named::Value(value)) if self.values[value].ty == *ty => Ok(value),
            Some(&Named::Value(value)) => {
                Err(failure(at, format!("`%{spelling}` has the type `{}`, not `{ty}`", self.values[value].ty)))
            }
            Some(Named::Label(_)) => Err(failure(at, format!("`%{spelling}` is a block, not a value"))),
            None => {
                // `define` replaces this stand-in.
                let value = self.constant(ty, Constant::Poison);
                self.names.insert(name, Named::Value(value));
                self.pending.insert(name, at);
                Ok(value)
            }
        }
    }

    /// The id counts labels, not blocks, until [`Scope::finish`] corrects it.
    pub fn block(&mut self, at: &'s str, spelling: &'s str) -> Resolved<'s, BlockId> {
        let name = Name::new(spelling);
        match self.names.get(&name) {
            Some(&Named::Label(label)) => Ok(BlockId::new(label)),
            Some(Named::Value(_)) => Err(failure(at, format!("`%{spelling}` is a value, not a block"))),
            None => {
                self.pending.insert(name, at);
                Ok(BlockId::new(self.new_label(name)))
            }
        }
    }

    pub fn define(
        &mut self,
        at: &'s str,
        spelling: Option<&'s str>,
        ty: Type,
        definition: Definition<'s>,
    ) -> Resolved<'s, ValueId> {
        let (name, used) = self.claim(at, spelling)?;
        let value = Value { ty, name: spelling.map(|spelling| spelling.trim_matches('"')), definition };
        match used {
            None => {
                let id = self.values.push(value);
                self.names.insert(name, Named::Value(id));
                Ok(id)
            }
            Some((Named::Value(id), _)) if self.values[id].ty == value.ty => {
                self.values[id] = value;
                Ok(id)
            }
            Some((Named::Value(id), used_at)) => {
                Err(failure(used_at, format!("this has the type `{}`, not `{}`", value.ty, self.values[id].ty)))
            }
            Some((Named::Label(_), used_at)) => Err(failure(used_at, "this is a value, not a block")),
        }
    }

    pub fn define_block(&mut self, at: &'s str, spelling: Option<&'s str>) -> Resolved<'s, ()> {
        let label = match self.claim(at, spelling)? {
            (name, None) => self.new_label(name),
            (_, Some((Named::Label(label), _))) => label,
            (_, Some((Named::Value(_), used_at))) => return Err(failure(used_at, "this is a block, not a value")),
        };
        self.labels[label] = BlockId::new(self.blocks);
        self.blocks += 1;
        Ok(())
    }

    /// Requires every name to be defined, and makes the instructions name blocks by their place in the text.
    pub fn finish(self, insts: &mut IdVec<InstId, Instruction<'s>>) -> Resolved<'s, IdVec<ValueId, Value<'s>>> {
        if let Some(&first) = self.pending.values().min_by_key(|at| at.as_ptr()) {
            let (_, spelling) = local(first)?;
            return Err(failure(first, format!("`%{spelling}` is not defined")));
        }
        let place = |label: &mut BlockId| *label = self.labels[label.index()];
        for inst in insts.ids() {
            match &mut insts[inst].operation {
                Operation::Phi(incoming) => incoming.iter_mut().for_each(|(block, _)| place(block)),
                Operation::Br(target) => place(target),
                Operation::CondBr { if_true, if_false, .. } => [if_true, if_false].into_iter().for_each(place),
                Operation::Switch { default, cases, .. } => {
                    cases.iter_mut().map(|(_, target)| target).chain([default]).for_each(place);
                }
                _ => {}
            }
        }
        Ok(self.values)
    }

    fn new_label(&mut self, name: Name<'s>) -> usize {
        self.names.insert(name, Named::Label(self.labels.len()));
        self.labels.push(BlockId::new(0));
        self.labels.len() - 1
    }

    /// The name of a new definition, which is the next number if the text gives none, and how it has been used so far.
    fn claim(&mut self, at: &'s str, spelling: Option<&'s str>) -> Resolved<'s, (Name<'s>, Option<(Named, &'s str)>)> {
        let name = spelling.map_or(Name::Numbered(self.next_number), Name::new);
        if let Name::Numbered(number) = name {
            if number < self.next_number {
                return Err(failure(at, format!("numbers must rise, and the next free one is {}", self.next_number)));
            }
            self.next_number = number + 1;
        }
        match (self.names.get(&name), self.pending.remove(&name)) {
            (Some(_), None) => Err(failure(at, "this name is already defined")),
            (named, used_at) => Ok((name, named.copied().zip(used_at))),
        }
    }
}
