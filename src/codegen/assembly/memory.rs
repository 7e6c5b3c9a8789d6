//! The operands and modifiers of memory instructions.

use std::fmt::{self, Write};

use super::instruction::Line;
use crate::ir::Operand;
use crate::target::cache_policy::{DLC, GLC, SLC};
use crate::target::{Flags, Role};

impl Line<'_> {
    pub fn memory_operands(&mut self) -> fmt::Result {
        let desc = self.desc;
        // Only the stack for ray tracing has an unnamed operand, which is tied to its address.
        if desc.has(Role::Other) && !desc.is(Flags::DS) {
            return Err(fmt::Error);
        }
        if desc.operands().is_empty() {
            return Ok(());
        }
        if desc.is(Flags::SMEM) {
            self.scalar_address()?;
        } else if desc.is(Flags::DS) {
            self.roles(&[Role::Vdst, Role::Addr, Role::Data0, Role::Data1])?;
            self.number(Role::Offset0, "offset0")?;
            self.number(Role::Offset1, "offset1")?;
            self.number(Role::Offset, "offset")?;
            self.flag(self.inst.is_gds(), "gds")?;
        } else if desc.is(Flags::FLAT) {
            self.flat_address()?;
        } else {
            self.buffer_address()?;
        }
        self.cache_policy()?;
        self.flag(desc.returns_status(), "tfe")
    }

    pub fn cache_policy(&mut self) -> fmt::Result {
        let (desc, policy) = (self.desc, self.inst.field(Role::Cpol));
        let returns = desc.is(Flags::ATOMIC) && desc.is(Flags::VMEM) && desc.result_count() > 0;
        self.flag(policy & GLC != 0 || returns, "glc")?;
        self.flag(policy & SLC != 0, "slc")?;
        self.flag(policy & DLC != 0, "dlc")
    }

    /// Writes those of `roles` that the opcode has.
    pub fn roles(&mut self, roles: &[Role]) -> fmt::Result {
        let desc = self.inst.desc();
        roles.iter().filter_map(|&role| desc.index_of(role)).try_for_each(|index| self.operand(index))
    }

    pub fn role_or_off(&mut self, role: Role) -> fmt::Result {
        match self.inst.desc().index_of(role) {
            Some(index) => self.operand(index),
            None => self.next().write_str("off"),
        }
    }

    fn number(&mut self, role: Role, name: &str) -> fmt::Result {
        let value = self.exact_field(role)?;
        if value != 0 {
            self.out.extend([" ", name, ":", itoa::Buffer::new().format(value)]);
        }
        Ok(())
    }

    /// The value of a field. It is an error if the value does not fit, since truncating it would change the address.
    fn exact_field(&self, role: Role) -> Result<i64, fmt::Error> {
        match self.inst.get(role) {
            None | Some(Operand::Imm(0)) => Ok(0),
            Some(Operand::Imm(spelled)) => {
                let format = self.inst.isa().field_format(self.desc, role).filter(|format| format.holds(spelled));
                format.map(|format| format.decode(spelled)).ok_or(fmt::Error)
            }
            Some(_) => Err(fmt::Error),
        }
    }

    fn scalar_address(&mut self) -> fmt::Result {
        self.roles(&[Role::Sdst, Role::Sbase, Role::Soffset])?;
        if self.desc.has(Role::Soffset) {
            return self.number(Role::Offset, "offset");
        }
        let offset = self.exact_field(Role::Offset)?;
        write!(self.next(), "{}{:#x}", if offset < 0 { "-" } else { "" }, offset.unsigned_abs())
    }

    fn flat_address(&mut self) -> fmt::Result {
        self.roles(&[Role::Vdst])?;
        if self.desc.is(Flags::SCRATCH) { self.role_or_off(Role::Vaddr) } else { self.roles(&[Role::Vaddr]) }?;
        self.roles(&[Role::Vdata])?;
        if self.desc.is(Flags::GLOBAL | Flags::SCRATCH) {
            self.role_or_off(Role::Saddr)?;
        }
        self.number(Role::Offset, "offset")
    }

    fn buffer_address(&mut self) -> fmt::Result {
        self.roles(&[Role::Vdata])?;
        self.role_or_off(Role::Vaddr)?;
        self.roles(&[Role::Srsrc, Role::Soffset])?;
        if self.desc.has(Role::Format) {
            write!(self.out, " format:{}", self.inst.field(Role::Format))?;
        }
        let (has_index, has_offset) = self.desc.opcode.buffer_addressing();
        self.flag(has_index, "idxen")?;
        self.flag(has_offset, "offen")?;
        self.number(Role::Offset, "offset")
    }
}
