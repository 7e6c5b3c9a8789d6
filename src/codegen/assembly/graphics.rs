//! The operands and modifiers of image instructions, exports and loads of parameters.
//!
//! LLVM gives most of their fields no name, so they are found by their order.

use std::fmt::{self, Write};

use super::instruction::Line;
use crate::target::{OperandType, Role, op};

const DIMENSIONS: [&str; 8] = ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];

impl Line<'_> {
    /// The values of the fields that have no role, in order.
    pub fn unnamed_fields(&self) -> Vec<i64> {
        let operands = self.desc.operands().iter().zip(self.inst.operands());
        let fields = operands.filter(|(spec, _)| spec.role == Role::Other && spec.ty == OperandType::Field);
        fields.map(|(_, field)| field.imm().unwrap_or(0)).collect()
    }

    pub fn image_operands(&mut self) -> fmt::Result {
        let position = |role| self.desc.index_of(role).ok_or(fmt::Error);
        let addresses = position(Role::Vaddr0)?..position(Role::Srsrc)?;
        self.role_or_off(Role::Vdata)?;
        if addresses.len() == 1 {
            self.operand(addresses.start)?;
        } else {
            for index in addresses.clone() {
                if index == addresses.start {
                    self.next().push('[')
                } else {
                    self.out.push_str(", ")
                }
                self.value(index)?;
            }
            self.out.push(']');
        }
        self.roles(&[Role::Srsrc, Role::Ssamp])?;

        match self.unnamed_fields()[..] {
            // Ray tracing has only this one.
            [a16] => self.flag(a16 != 0, "a16"),
            [channels, dimension @ 0..8, unorm, r128, a16, tfe, lwe, ref d16 @ ..] => {
                write!(self.out, " dmask:{channels:#x} dim:SQ_RSRC_IMG_{}", DIMENSIONS[dimension as usize])?;
                self.flag(unorm != 0, "unorm")?;
                self.cache_policy()?;
                let flags = [r128, a16, tfe, lwe].into_iter().chain(d16.iter().copied());
                flags
                    .zip(["r128", "a16", "tfe", "lwe", "d16"])
                    .try_for_each(|(value, word)| self.flag(value != 0, word))
            }
            _ => Err(fmt::Error),
        }
    }

    pub fn export_operands(&mut self) -> fmt::Result {
        // GFX11 has neither compressed exports, nor targets for parameters or for nothing.
        let [target, _valid_mask, 0, channels] = self.unnamed_fields()[..] else { return Err(fmt::Error) };
        match target {
            0..=7 => write!(self.out, " mrt{target}"),
            8 => self.out.write_str(" mrtz"),
            12..=16 => write!(self.out, " pos{}", target - 12),
            20 => self.out.write_str(" prim"),
            21 | 22 => write!(self.out, " dual_src_blend{}", target - 21),
            _ => Err(fmt::Error),
        }?;
        for channel in 0..4 {
            if channels >> channel & 1 == 1 { self.operand(1 + channel) } else { self.next().write_str("off") }?;
        }
        self.flag(matches!(self.desc.opcode, op::EXP_DONE | op::EXP_ROW_DONE), "done")?;
        self.flag(matches!(self.desc.opcode, op::EXP_ROW | op::EXP_ROW_DONE), "row_en")
    }

    /// The last field says how many VALU writes may still be outstanding. Instruction selection sets it to zero, which
    /// is always safe.
    pub fn parameter_operands(&mut self) -> fmt::Result {
        self.operand(0)?;
        match self.unnamed_fields()[..] {
            [attribute @ 0..=32, channel @ 0..4, wait @ 0..16] => {
                write!(self.next(), "attr{attribute}.{} wait_vdst:{wait}", ["x", "y", "z", "w"][channel as usize])
            }
            [wait @ 0..16] => write!(self.out, " wait_vdst:{wait}"),
            _ => Err(fmt::Error),
        }
    }
}
