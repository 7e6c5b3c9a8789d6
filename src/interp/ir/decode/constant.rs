//! Finds the columns of an operand, and fills those of a constant.

use super::builder::{Builder, Typed};
use super::layout::{Decoded, cannot, value_type, widths};
use super::scopes::defining;
use crate::interp::ir::code::Scope;
use crate::interp::ir::linked::Initial;
use crate::interp::ir::ops::Shuffle;
use crate::interp::ir::placement::LdsVariable;
use crate::interp::ir::registers::{Column, Columns};
use crate::llvm_ir::{Constant, Definition, InstMetadata, Value, ValueId, address_space};
use crate::semantics::generic::Element;

impl Builder<'_, '_, '_> {
    pub fn columns(&mut self, value: ValueId) -> Decoded<Columns> {
        if let Some(columns) = self.values[value] {
            return Ok(columns);
        }
        let Value { ty, definition, .. } = &self.body.values[value];
        let columns = match definition {
            Definition::Constant(constant) => self.in_prologue(|builder| builder.constant(constant, value))?,
            _ => self.allocate_for(ty)?,
        };
        Ok(*self.values[value].insert(columns))
    }

    /// Like [`Self::columns`]. If the step runs in threads that did not compute the value, they find it undefined.
    pub fn operand(&mut self, value: ValueId) -> Decoded<Columns> {
        let columns = self.columns(value)?;
        let computed_in = match self.body.values[value].definition {
            Definition::Constant(_) => Scope::WholeWave,
            // Hardware gives a pixel shader's inputs to whole quads.
            Definition::Parameter if self.linker.linked.interface.is_graphics => Scope::WholeQuads,
            _ => defining(self.body, value).map_or(Scope::Active, |inst| self.scopes[inst]),
        };
        if computed_in >= self.scope {
            return Ok(columns);
        }
        let undefined = self.filled(self.widths_of(columns), Element::undefined)?;
        let result = self.allocate(self.widths_of(columns))?;
        self.shuffle(Shuffle::SetInactive, columns, undefined, [0; 2], result).map(|()| result)
    }

    pub fn typed(&mut self, value: ValueId) -> Decoded<Typed> {
        Ok((self.operand(value)?, value_type(self.body.type_of(value))?))
    }

    /// The column of an operand that must have just one.
    pub fn scalar(&mut self, value: ValueId) -> Decoded<Column> {
        let columns = self.operand(value)?;
        (columns.count == 1).then_some(columns.first).ok_or_else(|| cannot("this with these types"))
    }

    /// Makes the steps of `decode` run in every thread when the function starts.
    fn in_prologue<T>(&mut self, decode: impl FnOnce(&mut Self) -> T) -> T {
        let (steps, inst, scope) = (std::mem::take(&mut self.steps), self.inst, self.scope);
        (self.inst, self.scope) = (self.listing.header, Scope::WholeWave);
        let decoded = decode(self);
        self.prologue.append(&mut self.steps);
        (self.steps, self.inst, self.scope) = (steps, inst, scope);
        decoded
    }

    fn constant(&mut self, constant: &Constant, value: ValueId) -> Decoded<Columns> {
        let widths = widths(self.body.type_of(value))?;
        match constant {
            Constant::Bits(words) if words.len() == 1 => self.number(words[0], widths[0]).map(Columns::one),
            Constant::Bits(words) => {
                let columns = self.allocate(widths)?;
                let initial = words.iter().map(|&word| Initial::Constant(Element::defined(word)));
                self.linker.linked.initial.extend(columns.iter().zip(initial));
                Ok(columns)
            }
            Constant::Zero => self.filled(widths, |_| Element::ZERO),
            Constant::Undef => self.filled(widths, Element::undefined),
            Constant::Poison => self.filled(widths, |_| Element::POISON),
            Constant::Global(name) if widths.len() == 1 => self.address_of(name, widths[0]).map(Columns::one),
            Constant::Global(_) => Err(cannot("code with a global in a buffer's address space")),
            Constant::Aggregate(parts) => {
                let parts = parts.iter().map(|&part| self.columns(part)).collect::<Decoded<Vec<_>>>()?;
                let columns = self.allocate(widths)?;
                for (to, from) in columns.iter().zip(parts.into_iter().flat_map(Columns::iter)) {
                    match self.linker.linked.initial.get(&from).copied() {
                        Some(initial) => _ = self.linker.linked.initial.insert(to, initial),
                        None => self.copy_each([to], [from]),
                    }
                }
                Ok(columns)
            }
            Constant::Expression(operation, flags) => {
                let columns = self.allocate(widths)?;
                let result = (columns, self.body.type_of(value));
                self.expression(operation, *flags, &InstMetadata::default(), result).map(|()| columns)
            }
        }
    }

    /// A column of `bits` with the address of the global `@name`.
    pub fn address_of(&mut self, name: &str, bits: u32) -> Decoded<Column> {
        let (ir, linked) = (self.linker.ir, &mut self.linker.linked);
        let unreadable = || cannot(format!("code that uses `@{name}`, whose definition it cannot read"));
        let (target, addend) =
            ir.global(name).map_err(|_| unreadable())?.and_then(|it| it.aliasee).unwrap_or((name, 0));
        let variable = ir.global(target).map_err(|_| unreadable())?.and_then(|global| global.variable.as_ref());
        let Some(variable) = variable.filter(|variable| variable.address_space == address_space::LDS) else {
            let address = linked.globals.address(ir, name, false).ok_or_else(unreadable)?;
            return match bits {
                64 => self.number(address, bits),
                _ => Err(cannot(format!("code that takes a {bits}-bit address of `@{name}`"))),
            };
        };
        if addend != 0 {
            return Err(cannot("code that uses an alias of a part of an LDS variable"));
        }
        let index = *self.linker.lds_variables.entry(target.to_owned()).or_insert_with(|| {
            let (size, align, address) = (variable.size, variable.align, variable.absolute_address);
            linked.lds_variables.push(LdsVariable { size, align, address });
            linked.lds_variables.len() - 1
        });
        let column = self.temporary(bits)?;
        self.linker.linked.initial.insert(column, Initial::LdsVariable(index));
        Ok(column)
    }
}
