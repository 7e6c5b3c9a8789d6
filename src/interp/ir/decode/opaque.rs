//! Inline assembly, and calls of the intrinsics whose meaning we lack.

use super::builder::{Builder, Destination};
use super::convention::fields_by_register;
use super::layout::{Decoded, cannot};
use super::selection::Intrinsic;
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
        // The address of a global may be a symbol in machine code.
        let is_symbol =
            |value| self.is_constant(value) && matches!(self.body.type_of(value).kind, TypeKind::Pointer(_));
        let lanes = call.values().map(|value| if is_symbol(value) { 0 } else { u64::MAX }).collect();
        let selection = Selection { operation: Operation::assembly(text), lanes, ordered: u64::MAX, channels: None };
        let opaque = Opaque {
            is_uniform: constraints.split(',').any(is_scalar_result),
            is_event: has_side_effects || constraints.contains("memory"),
            ..self.opaque(call, hash((text, constraints)), selection, "inline assembly", result)?
        };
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
        let intrinsic = Intrinsic {
            words: whole_name.split('.').skip_while(|&word| matches!(word, "llvm" | "amdgcn")).collect(),
            operands: call.values().map(|value| (body.type_of(value), body.immediate(value))).collect(),
            result: result.1,
            behaviour: self.linker.linked.target.isa.behaviour(),
        };
        let (unfilled, what) = (intrinsic.unfilled_elements(), format!("the intrinsic `{whole_name}`"));
        let mut opaque = Opaque {
            unfilled: result.0.iter().take(unfilled.end).skip(unfilled.start).collect(),
            is_uniform: name.starts_with("amdgcn.s.") || !name.starts_with("amdgcn."),
            is_event: !is_pure,
            ..self.opaque(call, hash((name, strings)), intrinsic.selection(), &what, result)?
        };
        // The first active thread chooses the GWS resource for all.
        if let Some((value, resource)) = call.values().zip(&mut opaque.operands).last()
            && name.starts_with("amdgcn.ds.gws.")
        {
            *resource = self.allocate(self.widths_of(*resource).to_vec())?;
            self.cross_thread("readfirstlane", &[value], (*resource, body.type_of(value)))?;
        }
        self.emit(Op::Opaque(Box::new(opaque)));
        Ok(())
    }

    fn is_constant(&self, value: ValueId) -> bool {
        matches!(self.body.values[value].definition, Definition::Constant(_))
    }

    /// `what` names it for the user.
    fn opaque(
        &mut self,
        call: &Call<'s>,
        identity: u64,
        mut selection: Selection,
        what: &str,
        (result, ty): Destination,
    ) -> Decoded<Opaque> {
        // Machine code has a mask for a condition, and its own layout of the stack.
        for (lanes, value) in selection.lanes.iter_mut().zip(call.values()) {
            if matches!(self.body.type_of(value).kind, TypeKind::Integer(1) | TypeKind::Pointer(SCRATCH)) {
                *lanes = 0;
            }
        }
        Ok(Opaque {
            identity,
            selection: selection.into(),
            operands: call.values().map(|value| self.operand(value)).collect::<Decoded<_>>()?,
            result,
            dwords: fields_by_register(result, ty)?,
            unfilled: Vec::new(),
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
