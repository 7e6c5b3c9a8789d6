//! Copies, and conversions between the forms of a boolean.

use smallvec::smallvec;

use super::wave::{Flag, Wave, simplified, split};
use crate::interp::machine::ops::{Conversion, ConversionForm};
use crate::interp::machine::place::{Place, Source};
use crate::interp::symbolic::Attempt;
use crate::semantics::BitVector;
use crate::symbolic::{Cases, SymWord};

impl Wave<'_, '_> {
    /// A parallel copy of single lanes. It keeps the cases of each apart, so that a later read can still tell them apart.
    pub(super) fn copy(&mut self, moves: impl Iterator<Item = (Place, Source)>) -> Attempt {
        let (guard, mut writes) = (self.guard(), Vec::new());
        for (to, from) in moves {
            let cases: Cases<_> = match (to.per_thread, from.is_per_thread()) {
                (true, _) => self.cases(from, guard)?,
                (false, false) => self.cases(from, self.path)?,
                (false, true) if to.lanes == 0 => smallvec![],
                (false, true) => {
                    let [lane, ..] = self.read_lanes(from, guard)?;
                    self.in_first_thread(lane)
                }
            };
            writes.extend(cases.into_iter().map(|(guard, lane)| (to, guard, lane)));
        }
        writes.into_iter().for_each(|(to, guard, lane)| self.set(to, guard, lane));
        Ok(())
    }

    /// See `Wavefront::full_mask`.
    pub(super) fn read_full_mask(&mut self, source: Source) -> Attempt<Flag> {
        if !source.is_per_thread() {
            return self.mask(source, self.path);
        }
        let lanes = self.read_lanes(source, self.guard())?;
        Ok(self.full_mask(lanes))
    }

    pub(super) fn convert(&mut self, &Conversion { result, source, from_mask, form }: &Conversion) -> Attempt {
        let own = match form {
            ConversionForm::Mask => self.mask(source, self.path)?,
            ConversionForm::FullMask => self.read_full_mask(source)?,
            ConversionForm::Value(truth) => {
                let is_scalar = !from_mask && !source.is_per_thread() && !result.per_thread;
                let context = if is_scalar { self.path } else { self.guard() };
                let width = if let Source::Register(place) = source { 16 * place.lanes } else { 64 };
                let flag = match from_mask {
                    true => simplified(self.mask(source, context)?, context).part(0),
                    false => self.read(source, context)?.low(width).is_nonzero(),
                };
                self.write_result(result, &split(flag.select(SymWord::constant(truth), SymWord::ZERO)), is_scalar);
                return Ok(());
            }
        };
        self.set_mask(result, own);
        Ok(())
    }
}
