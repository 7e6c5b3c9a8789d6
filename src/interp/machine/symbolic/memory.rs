//! Memory accesses, barriers and fences.

use super::wave::{Wave, split};
use crate::interp::machine::ops::{MemoryOp, Sync};
use crate::interp::symbolic::{Attempt, Pointer, Request, Synchronization};
use crate::interp::threads::ThreadMask;
use crate::semantics::BitVector;
use crate::symbolic::SymWord;
use crate::target::Action;

impl Wave<'_, '_> {
    pub(super) fn access(&mut self, operation: &MemoryOp) -> Attempt {
        let &MemoryOp { access, is_scalar, is_speculable, semantics, .. } = operation;
        let parts = operation.address.as_sum().filter(|_| operation.threads == ThreadMask::ALL && !operation.is_block);
        let (base, base_bits, index) = parts.ok_or("this kind of address has no symbolic meaning")?;
        if is_scalar && (base.is_per_thread() || index.is_per_thread() || access.action != Action::Load) {
            return Err("this scalar access has no symbolic meaning".into());
        }
        let guard = if is_scalar { self.path } else { self.guard() };
        let (base, index) = (self.read(base, guard)?.low(base_bits), self.read(index, guard)?.low(32));
        let (pointer, mut results) = (Pointer { addressing: access.addressing, base, index }, Vec::new());
        for piece in &operation.pieces {
            let (bytes, action, mut data) = (piece.bytes, access.action, [SymWord::UNDEFINED; 2]);
            let operands = if let Action::Atomic(_) = action { 2 } else { usize::from(action == Action::Store) };
            for (word, &source) in data.iter_mut().zip(&piece.data).take(operands) {
                *word = self.read(source, guard)?.field(16 * access.lane.unwrap_or(0), 8 * bytes);
            }
            let (offset, alignment) =
                (piece.offset, if operation.is_smem { bytes.next_power_of_two().into() } else { 1 });
            let request = Request { pointer, offset, bytes, action, semantics, is_speculable, alignment, data, guard };
            let mut word = self.execution.access(&request)?;
            if is_scalar && !word.is_uniform() {
                return Err("a scalar load may read what some thread has stored".into());
            }
            if access.is_signed {
                word = word.sign_extended(8 * bytes);
            }
            if let Some(lane) = access.lane.filter(|_| operation.pieces[0].result.lanes > 1) {
                word = self.read(operation.old, guard)?.with_field(16 * lane, 16, word);
            }
            results.push((piece.result, word));
        }
        results.into_iter().for_each(|(place, word)| self.write_result(place, &split(word), is_scalar));
        Ok(())
    }

    pub(super) fn synchronize(&mut self, sync: Sync) -> Attempt {
        let kind = Synchronization::of(sync).ok_or("this instruction has no symbolic meaning")?;
        let guard = self.guard();
        self.execution.synchronize(kind, self.path, guard)
    }
}
