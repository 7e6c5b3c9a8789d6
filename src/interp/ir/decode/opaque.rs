//! Inline assembly, and calls of the intrinsics whose meaning we lack.

use super::builder::{Builder, Destination};
use super::convention::fields_by_register;
use super::layout::{Decoded, cannot};
use crate::interp::invention::hash;
use crate::interp::ir::ops::{Op, Opaque};
use crate::interp::selection::{Operation, Selection};
use crate::llvm_ir::address_space::SCRATCH;
use crate::llvm_ir::{Call, Definition, TypeKind, ValueId};

/// The beginnings of the names of unknown intrinsics that have no side effects.
#[rustfmt::skip]
const WITHOUT_EFFECTS: &[&str] = &[
    "amdgcn.image.sample", "amdgcn.image.load", "amdgcn.image.gather", "amdgcn.image.get", "amdgcn.image.msaa",
    "amdgcn.image.bvh", "amdgcn.interp", "amdgcn.lds.param.load", "amdgcn.cvt", "amdgcn.mfma", "amdgcn.wmma",
    "amdgcn.wave.reduce",
];

impl<'s> Builder<'_, '_, 's> {
    pub fn inline_assembly(
        &mut self,
        call: &Call<'s>,
        [text, constraints]: [&str; 2],
        has_side_effects: bool,
        result: Destination,
    ) -> Decoded<()> {
        if let Some(inputs) = tied_inputs(call, constraints).filter(|_| text.trim().is_empty()) {
            // It only hides its values from the optimizer.
            let inputs = inputs.into_iter().map(|input| self.operand(input)).collect::<Decoded<Vec<_>>>()?;
            self.copy_each(result.0.iter(), inputs.iter().flat_map(|input| input.iter()));
            return Ok(());
        }
        let is_scalar_result =
            |it: &str| it.starts_with('=') && it.trim_start_matches(['=', '&', '{']).starts_with('s');
        let mut opaque = Opaque {
            is_uniform: constraints.split(',').any(is_scalar_result),
            is_event: has_side_effects || constraints.contains("memory"),
            ..self.opaque(call, hash((text, constraints)), Operation::assembly(text), "inline assembly", result)?
        };
        // A constant may become an immediate.
        opaque.ordered = !(opaque.encoded | self.constant_operands(call));
        self.emit(Op::Opaque(Box::new(opaque)));
        Ok(())
    }

    /// `name` lacks `llvm.` and the types at its end. `strings` are those of the call's metadata arguments.
    pub fn unknown_intrinsic(
        &mut self,
        [name, whole_name]: [&str; 2],
        call: &Call<'s>,
        strings: &[&str],
        result: Destination,
    ) -> Decoded<()> {
        let body = self.body;
        let is_pure = WITHOUT_EFFECTS.iter().any(|start| name.starts_with(start)) || name.contains("buffer.load");
        let reads_image = is_pure && name.starts_with("amdgcn.image.");
        let arguments = Vec::from_iter(call.values().map(|value| self.intrinsic_argument(value)));
        let Selection { operation, ordered } = Selection::of_intrinsic(whole_name, &arguments);
        let mut opaque = Opaque {
            channels: call.values().next().filter(|_| reads_image).and_then(|it| Some(body.immediate(it)? as u32)),
            is_uniform: name.starts_with("amdgcn.s.") || !name.starts_with("amdgcn."),
            is_event: !is_pure,
            ..self.opaque(call, hash((name, strings)), operation, &format!("the intrinsic `{whole_name}`"), result)?
        };
        opaque.ordered = ordered & !opaque.encoded;
        opaque.encoded |= self.constant_operands(call);
        // The number of a GWS resource goes in half of M0.
        if name.starts_with("amdgcn.ds.gws.") {
            opaque.encoded |= 1 << call.values().count().saturating_sub(1).min(63);
        }
        self.emit(Op::Opaque(Box::new(opaque)));
        Ok(())
    }

    fn constant_operands(&self, call: &Call) -> u64 {
        operands_where(call, |value| matches!(self.body.values[value].definition, Definition::Constant(_)))
    }

    /// `what` names it for the user.
    fn opaque(
        &mut self,
        call: &Call<'s>,
        identity: u64,
        operation: Operation,
        what: &str,
        (result, ty): Destination,
    ) -> Decoded<Opaque> {
        Ok(Opaque {
            identity,
            operation,
            ordered: 0,
            operands: call.values().map(|value| self.operand(value)).collect::<Decoded<_>>()?,
            // Machine code has a mask for a condition, and its own layout of the stack.
            encoded: operands_where(call, |value| {
                matches!(self.body.type_of(value).kind, TypeKind::Integer(1) | TypeKind::Pointer(SCRATCH))
            }),
            result,
            dwords: fields_by_register(result, ty)?,
            channels: None,
            is_uniform: false,
            is_event: true,
            refusal: cannot(what),
        })
    }
}

/// For each output of inline assembly, the input that is tied to it. `None` if some output has none.
fn tied_inputs(call: &Call, constraints: &str) -> Option<Vec<ValueId>> {
    let (outputs, inputs): (Vec<_>, Vec<_>) = constraints.split(',').partition(|it| it.starts_with('='));
    let tied_to = |output| call.values().nth(inputs.iter().position(|it| it.parse() == Ok(output))?);
    (0..outputs.len()).map(tied_to).collect()
}

/// A bit for each operand of `call` that passes `test`.
fn operands_where(call: &Call, test: impl Fn(ValueId) -> bool) -> u64 {
    call.values().zip(0..u64::BITS).filter(|&(value, _)| test(value)).map(|(_, number)| 1 << number).sum()
}
