//! Reads the fields of image instructions and their kin, which the opcode tables give no role.

use super::{InstRef, RegOperand};
use crate::target::{Flags, OperandType, Role};

impl InstRef<'_> {
    /// The positions of the fields that have no role, such as an image's `dmask`, `dim` and `tfe`.
    pub fn plain_fields(self) -> impl Iterator<Item = usize> + use<> {
        let specs = self.desc().operands().iter().enumerate();
        specs.filter(|(_, spec)| spec.role == Role::Other && spec.ty == OperandType::Field).map(|(index, _)| index)
    }

    pub fn plain_values(self) -> impl Iterator<Item = u64> {
        self.plain_fields().map_while(move |index| Some(self.operands().get(index)?.imm()? as u64))
    }

    /// Whether it is an image or buffer load whose result ends in a status dword.
    pub fn returns_status(self) -> bool {
        let has_field = || ImageFields::of(self).is_some_and(|fields| fields.has_status());
        self.desc().returns_status() || self.is(Flags::IMAGE) && self.result().is_some() && has_field()
    }

    /// The source that is tied to the result. A load with a status keeps it in the lanes that it does not write.
    pub fn tied_to_result(self) -> Option<RegOperand> {
        self.regs().find(|&(index, _)| self.tied_def(index) == Some(0)).map(|(_, tied)| tied)
    }
}

/// The fields of an image instruction, other than one that traces rays. One that the generation lacks is `None`.
pub(crate) struct ImageFields {
    pub channel_mask: u64,
    pub dimension: Option<u64>,
    pub is_array: Option<bool>,
    pub is_unnormalized: Option<bool>,
    pub has_short_descriptor: Option<bool>,
    pub has_short_address: bool,
    pub reports_failure: Option<bool>,
    pub warns_of_lod: Option<bool>,
    pub has_short_data: bool,
}

impl ImageFields {
    pub fn of(inst: InstRef) -> Option<Self> {
        let mut fields = inst.plain_values().filter(|_| inst.is(Flags::IMAGE));
        let fields: [_; 8] = std::array::from_fn(|_| fields.next());
        let [dmask, dim, da, unorm, r128, a16, tfe, lwe, d16] = match fields {
            // A ray has at most one field.
            [_, None, ..] => return None,
            // CDNA has no field for the dimension, and its address has a role of its own.
            [dmask, unorm, a16, lwe, da, d16, None, None] if inst.desc().has(Role::Vaddr) => {
                [dmask, None, da, unorm, None, a16, None, lwe, d16]
            }
            // These are RDNA4's instructions that take no sampler.
            [dmask, dim, r128, a16, tfe, d16, None, None] => [dmask, dim, None, None, r128, a16, tfe, None, d16],
            [dmask, dim, unorm, r128, a16, tfe, lwe, d16] => [dmask, dim, None, unorm, r128, a16, tfe, lwe, d16],
        };
        let flag = |field: Option<u64>| field.map(|value| value != 0);
        Some(Self {
            channel_mask: dmask?,
            dimension: dim,
            is_array: flag(da),
            is_unnormalized: flag(unorm),
            has_short_descriptor: flag(r128),
            has_short_address: flag(a16)?,
            reports_failure: flag(tfe),
            warns_of_lod: flag(lwe),
            has_short_data: flag(d16) == Some(true),
        })
    }

    /// Whether the result has one more dword.
    pub fn has_status(&self) -> bool {
        [self.reports_failure, self.warns_of_lod].contains(&Some(true))
    }
}
