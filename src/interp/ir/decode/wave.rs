//! The intrinsics that work across the threads of a wave.

use super::builder::{Builder, Destination, Typed};
use super::layout::{Decoded, cannot, value_type};
use crate::interp::ir::ops::{CrossThread, Op, Shuffle, Tuple};
use crate::interp::ir::registers::{Column, Columns};
use crate::interp::routing::{DppRouting, PermuteRouting};
use crate::llvm_ir::ValueId;
use crate::semantics::generic::{self, Element, IntegerOp, ValueType};
use crate::semantics::{IntrinsicArgument, IntrinsicCall, Reduction, TupleOp};

const BIT: ValueType = ValueType::integer(1);

impl Builder<'_, '_, '_> {
    pub fn shuffle(
        &mut self,
        kind: Shuffle,
        value: Columns,
        old: Columns,
        controls: [Column; 2],
        result: Columns,
    ) -> Decoded<()> {
        let fits = match kind {
            Shuffle::Ballot
            | Shuffle::OwnBit
            | Shuffle::InverseBallot
            | Shuffle::CountBelow(_)
            | Shuffle::Reduce(_) => [value, old, result].iter().all(|it| it.count == 1),
            _ => [value, old].iter().all(|&it| self.widths_of(it) == self.widths_of(result)),
        };
        if !fits {
            return Err(cannot("this with these types"));
        }
        self.emit(Op::CrossThread(Box::new(CrossThread { kind, value, old, controls, result })));
        Ok(())
    }

    /// A [`Shuffle`] that reads one value and nothing else.
    pub fn unary_shuffle(&mut self, kind: Shuffle, value: Columns, result: Columns) -> Decoded<()> {
        self.shuffle(kind, value, value, [value.first; 2], result)
    }

    /// Makes `result` undefined if the threads disagree on `operand`.
    pub fn undefine_unless_uniform(&mut self, operand: ValueId, result: Columns) -> Decoded<()> {
        let operand = self.scalar(operand)?;
        self.shuffle(Shuffle::IfUniform, result, result, [operand; 2], result)
    }

    /// `name` follows `llvm.amdgcn.`. Returns false if it is none of these.
    pub fn cross_thread(&mut self, name: &str, arguments: &[ValueId], (result, _): Destination) -> Decoded<bool> {
        let (body, target) = (self.body, self.linker.linked.target);
        let result_bits = self.widths_of(result).iter().sum();
        let permute = |reads_inactive| PermuteRouting::new(target, 0, reads_inactive);
        let number = |value| body.immediate(value).ok_or_else(|| cannot("this with an argument that is no constant"));
        let dpp = |control, rows, banks, zero_fills| {
            let routing = DppRouting::new(
                number(control)? as i64,
                [number(rows)? as i64, number(banks)? as i64],
                number(zero_fills)? != 0,
                target.isa,
            );
            routing.map(Shuffle::Dpp).ok_or_else(|| cannot("this DPP control, which the chip lacks"))
        };
        let (kind, value, old, controls) = match (name, arguments) {
            ("readfirstlane", &[value]) => (Shuffle::ReadFirst, value, None, vec![]),
            ("readlane", &[value, lane]) => (Shuffle::Read, value, None, vec![lane]),
            ("writelane", &[value, lane, old]) => (Shuffle::Write, value, Some(old), vec![lane]),
            ("set.inactive", &[value, other]) => (Shuffle::SetInactive, value, Some(other), vec![]),
            ("update.dpp", &[old, value, a, b, c, d]) => (dpp(a, b, c, d)?, value, Some(old), vec![]),
            ("mov.dpp", &[value, a, b, c, d]) => (dpp(a, b, c, d)?, value, None, vec![]),
            ("mov.dpp8", &[value, selectors]) => {
                (Shuffle::Dpp(DppRouting::of_eight(number(selectors)? as i64, false)), value, None, vec![])
            }
            ("permlane16" | "permlanex16", &[old, value, low, high, inactive, zero]) => {
                let (reads_inactive, zero_fills) = (number(inactive)? != 0, number(zero)? != 0);
                let kind = Shuffle::PermuteRow { other_row: name == "permlanex16", reads_inactive, zero_fills };
                (kind, value, Some(old), vec![low, high])
            }
            // Only a demote, which is unknown to us, makes a helper of a thread that has started.
            ("ps.live" | "live.mask", []) => {
                let [live, helper] = [self.number(1, 1)?, self.number(0, 1)?].map(Columns::one);
                return self.shuffle(Shuffle::SetInactive, live, helper, [live.first; 2], result).map(|()| true);
            }
            ("wqm.vote", &[vote]) => (Shuffle::QuadVote, vote, None, vec![]),
            ("permlane64", &[value]) => (Shuffle::SwapHalves, value, None, vec![]),
            ("ds.bpermute", &[address, value]) => (Shuffle::Gather(permute(false)), value, None, vec![address]),
            ("ds.bpermute.fi.b32", &[address, value]) => (Shuffle::Gather(permute(true)), value, None, vec![address]),
            ("wave.shuffle", &[value, index]) => {
                (Shuffle::Gather(PermuteRouting::of_shuffle(target.wave)), value, None, vec![index])
            }
            ("ds.permute", &[address, value]) => (Shuffle::Scatter(permute(false)), value, None, vec![address]),
            ("ds.swizzle", &[value, pattern]) => {
                (Shuffle::Swizzle(number(pattern)? as u32 & 0xffff), value, None, vec![])
            }
            ("ballot", &[vote]) => (Shuffle::Ballot, vote, None, vec![]),
            ("inverse.ballot", &[mask]) => (Shuffle::InverseBallot, mask, None, vec![]),
            ("mbcnt.lo", &[mask, start]) => (Shuffle::CountBelow(0), mask, Some(start), vec![]),
            ("mbcnt.hi", &[mask, start]) => (Shuffle::CountBelow(32), mask, Some(start), vec![]),
            (_, &[value, _]) if let Some(reduction) = Reduction::of_intrinsic(name, result_bits) => {
                (Shuffle::Reduce(reduction), value, None, vec![])
            }
            ("icmp" | "fcmp", &[a, b, predicate]) => {
                let arguments = [self.typed(a)?, self.typed(b)?];
                let vote = self.computed(
                    generic::Op::of_predicate(number(predicate)?).ok_or_else(|| cannot("this predicate"))?,
                    &arguments,
                    BIT,
                )?;
                return self.unary_shuffle(Shuffle::Ballot, vote.0, result).map(|()| true);
            }
            _ => return self.structured_control_flow(name, arguments, result),
        };
        let value = self.operand(value)?;
        let old = match old {
            Some(old) => self.operand(old)?,
            None if matches!(kind, Shuffle::Dpp(_)) => self.filled(self.widths_of(value), Element::undefined)?,
            None => value,
        };
        let mut columns = [value.first; 2];
        for (column, control) in columns.iter_mut().zip(controls) {
            *column = self.scalar(control)?;
        }
        self.shuffle(kind, value, old, columns, result).map(|()| true)
    }

    /// The intrinsics that annotate divergent branches. Each thread branches on its own bit of their masks, and the
    /// order of the blocks brings the threads together where `llvm.amdgcn.end.cf` would.
    fn structured_control_flow(&mut self, name: &str, arguments: &[ValueId], result: Columns) -> Decoded<bool> {
        match (name, arguments, result.count) {
            ("if" | "else", &[operand], 2) => {
                let (operand, enters) = (self.operand(operand)?, result.slice(0, 1));
                if name == "if" {
                    self.copy(enters, operand)?
                } else {
                    self.unary_shuffle(Shuffle::OwnBit, operand, enters)?
                }
                let one = self.typed_number(1, 1)?;
                let skips = self.computed(generic::Op::Integer(IntegerOp::Xor), &[(enters, BIT), one], BIT)?;
                self.unary_shuffle(Shuffle::Ballot, skips.0, result.slice(1, 1))?;
            }
            ("if.break", &[condition, broken], 1) => {
                let (condition, broken) = (self.operand(condition)?, self.typed(broken)?);
                let breaking: Typed = (self.allocate(broken.1.column_widths())?, broken.1);
                self.unary_shuffle(Shuffle::Ballot, condition, breaking.0)?;
                self.compute_all(
                    generic::Op::Integer(IntegerOp::Or),
                    Default::default(),
                    &[breaking, broken],
                    result,
                    &[broken.1],
                )?;
            }
            ("loop", &[broken], 1) => {
                let broken = self.operand(broken)?;
                self.unary_shuffle(Shuffle::OwnBit, broken, result)?;
            }
            ("end.cf", [_], 0) => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn intrinsic_argument(&self, value: ValueId) -> IntrinsicArgument {
        let bits = value_type(self.body.type_of(value)).map_or(0, |ty| ty.bits());
        IntrinsicArgument { bits, constant: self.body.immediate(value) }
    }

    /// An intrinsic such as a matrix product, by its whole name. Returns false if it is no [`TupleOp`].
    pub fn tuple(&mut self, name: &str, arguments: &[ValueId], result: Columns) -> Decoded<bool> {
        let described = Vec::from_iter(arguments.iter().map(|&value| self.intrinsic_argument(value)));
        let (target, result_bits) = (self.linker.linked.target, self.widths_of(result).iter().sum());
        let call = IntrinsicCall { name, arguments: &described, result_bits, target };
        let Some((op, positions)) = TupleOp::of_intrinsic(&call) else { return Ok(false) };
        let operands = positions.into_iter().map(|at| Ok(self.typed(arguments[at])?.0)).collect::<Decoded<_>>()?;
        self.emit(Op::Tuple(Box::new(Tuple { op, operands, result })));
        Ok(true)
    }
}
