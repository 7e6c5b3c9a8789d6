//! The intrinsics that load and pass the data on: to LDS, or to other threads.

use super::builder::{Builder, Typed};
use super::layout::{Decoded, cannot};
use super::memory::{Location, as_dwords, pieces_of};
use crate::interp::MemorySemantics;
use crate::interp::ir::ops::{AccessKind, Op, Pointer, Shuffle, Tuple};
use crate::interp::ir::registers::Columns;
use crate::llvm_ir::ValueId;
use crate::semantics::generic::{self, Arithmetic, IntegerOp, Sign, ValueType};
use crate::semantics::{Transposition, TupleOp, low_bits};
use crate::target::lds_stride;

const DWORD: ValueType = ValueType::integer(32);

impl Builder<'_, '_, '_> {
    /// `name` follows `llvm.amdgcn.`. Returns false if it is none of these.
    pub fn compound_load(&mut self, name: &str, arguments: &[ValueId], result: Columns) -> Decoded<bool> {
        match (Transposition::of_intrinsic(name, self.linker.linked.target.wave), arguments) {
            (Some(transposition), &[pointer]) => self.transposing_load(transposition, pointer, result)?,
            _ if name.ends_with(".load.lds") || name == "load.to.lds" => self.load_to_lds(name, arguments)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn load_bytes(&mut self, at: Location, bytes: u32) -> Decoded<Typed> {
        let ty = as_dwords(ValueType::integer(8 * bytes));
        let data = (self.allocate(ty.column_widths())?, ty);
        self.access(at, AccessKind::Load, pieces_of(data, at.offset).collect());
        Ok(data)
    }

    fn transposing_load(&mut self, transposition: Transposition, pointer: ValueId, result: Columns) -> Decoded<()> {
        let (loaders, is_loader) = (self.number(low_bits(transposition.loaders), 64)?, self.temporary(1)?);
        self.unary_shuffle(Shuffle::OwnBit, Columns::one(loaders), Columns::one(is_loader))?;
        let at = Location { guard: Some(is_loader), ..Location::plain(self.pointer(pointer)?, 0) };
        let operands = vec![self.load_bytes(at, transposition.bytes)?.0];
        self.emit(Op::Tuple(Box::new(Tuple { op: TupleOp::Transposition(transposition), operands, result })));
        Ok(())
    }

    fn load_to_lds(&mut self, name: &str, arguments: &[ValueId]) -> Decoded<()> {
        let (body, misfit) = (self.body, || cannot("this with these arguments"));
        let &[source, lds, size, ref place @ .., offset, policy] = arguments else { return Err(misfit()) };
        let bytes = body.immediate(size).filter(|size| matches!(size, 1 | 2 | 4 | 12 | 16)).ok_or_else(misfit)? as u32;
        let offset = body.immediate(offset).ok_or_else(misfit)? as i32 as u64;
        let from = match name.split_once(".buffer.") {
            Some((form, _)) => self.buffer_location(form, &[&[source], place, &[policy]].concat(), false)?,
            None => {
                let semantics = self.semantics_of_policy(body.immediate(policy).ok_or_else(misfit)?, false);
                Location { semantics, ..Location::plain(self.pointer(source)?, 0) }
            }
        };
        let mut data = self.load_bytes(Location { offset, ..from }, bytes)?;
        if bytes < 4 {
            data = self.computed(generic::Op::Integer(IntegerOp::Resize(Sign::Unsigned)), &[data], DWORD)?;
        }
        let wrapping = |arithmetic| generic::Op::Integer(IntegerOp::Wrapping(arithmetic));
        let (thread, stride) = (self.thread_in_wave()?, self.typed_number(lds_stride(bytes).into(), 32)?);
        // The pointer goes in M0, so llc takes it from the first thread.
        let (given, base) = (self.operand(lds)?, (self.allocate([32])?, DWORD));
        self.unary_shuffle(Shuffle::ReadFirst, given, base.0)?;
        let distance = self.computed(wrapping(Arithmetic::Mul), &[thread, stride], DWORD)?;
        let (address, _) = self.computed(wrapping(Arithmetic::Add), &[base, distance], DWORD)?;
        let semantics = from.semantics & MemorySemantics::VOLATILE;
        let to = Location { semantics, ..Location::plain(Pointer::Local(address.first), 0) };
        self.access(to, AccessKind::Store, pieces_of(data, offset).collect());
        Ok(())
    }

    fn thread_in_wave(&mut self) -> Decoded<Typed> {
        let (ones, mut count) = (self.typed_number(u32::MAX.into(), 32)?.0, self.typed_number(0, 32)?.0);
        for first in [0, 32] {
            let sum = self.allocate([32])?;
            self.shuffle(Shuffle::CountBelow(first), ones, count, [ones.first; 2], sum)?;
            count = sum;
        }
        Ok((count, DWORD))
    }
}
