//! The operands and modifiers of VALU instructions.

use std::fmt::{self, Write};

use super::instruction::Line;
use super::operand;
use crate::target::{Flags, Opcode, PhysReg, Role, modifier};

impl Line<'_> {
    pub fn vector_operands(&mut self) -> fmt::Result {
        let (desc, vcc) = (self.inst.desc(), self.inst.func.target.wave.vcc());
        let names_vcc = |implicit: &[PhysReg]| !desc.is(Flags::VOP3) && implicit.contains(&PhysReg::VCC);
        for (index, spec) in desc.operands().iter().enumerate() {
            // Assembly does not repeat a tied operand, such as the accumulator of `v_fmac`. WMMA is the exception.
            let is_implied = spec.tied_to.is_some() && !desc.is(Flags::WMMA);
            if spec.role == Role::Src0 && names_vcc(desc.implicit_defs()) {
                operand::register(self.next(), vcc)?;
            }
            match spec.role {
                Role::Vdst | Role::Vdst1 | Role::Sdst => self.operand(index)?,
                Role::Imm => {
                    let bits = self.inst.field(Role::Imm);
                    write!(self.next(), "{bits:#x}")?;
                }
                Role::Src0 | Role::Src1 | Role::Src2 if !is_implied => self.source(index, spec.role)?,
                Role::Other if !desc.is(Flags::VINTERP) => return Err(fmt::Error),
                _ => {}
            }
        }
        if names_vcc(desc.implicit_uses()) {
            operand::register(self.next(), vcc)?;
        }
        let clamps = self.inst.field(Role::Clamp) != 0;
        if desc.is(Flags::VINTERP) {
            let [wait @ 0..8] = self.unnamed_fields()[..] else { return Err(fmt::Error) };
            self.flag(clamps, "clamp")?;
            self.half_selectors()?;
            return write!(self.out, " wait_exp:{wait}");
        }
        self.half_selectors()?;
        self.flag(clamps, "clamp")?;
        let scale = self.inst.field(Role::Omod) as usize;
        self.flag(scale != 0, ["", "mul:2", "mul:4", "div:2"][scale])?;
        if desc.is(Flags::DPP) { self.dpp_controls() } else { Ok(()) }
    }

    /// Writes both instructions of a dual-issue pair. Their two results come first among its operands.
    pub fn dual_halves(&mut self, halves: [Opcode; 2]) -> fmt::Result {
        let (isa, mut sources) = (self.inst.isa(), 2..);
        for (result, half) in halves.into_iter().map(|half| isa.desc(half)).enumerate() {
            let name = half.mnemonic().and_then(|name| name.strip_prefix("v_")).ok_or(fmt::Error)?;
            self.out.extend([if result == 0 { "v_dual_" } else { " :: v_dual_" }, name]);
            self.has_operands = false;
            self.operand(result)?;
            for (spec, index) in
                half.operands()[1..].iter().zip(&mut sources).filter(|(spec, _)| spec.tied_to.is_none())
            {
                match self.inst.operands()[index].imm().filter(|_| spec.role == Role::Imm) {
                    Some(bits) => write!(self.next(), "{:#x}", bits as u32)?,
                    None => self.operand(index)?,
                }
            }
        }
        Ok(())
    }

    /// Whether the opcode is a packed one, whose negations are printed as lists after the operands.
    fn is_packed(&self) -> bool {
        self.desc.has(Role::NegLo)
    }

    fn source(&mut self, index: usize, role: Role) -> fmt::Result {
        let field = Role::SOURCES.into_iter().find(|pair| pair.0 == role).map(|(_, field)| self.inst.field(field));
        let modifiers = field.filter(|&bits| bits != 0 && !self.is_packed()).unwrap_or(0);
        let is_register = self.inst.operands()[index].reg().is_some();
        // A constant is negated with `neg(...)`, because the assembler would read a minus sign as part of the number.
        let (before, after) = match (modifiers & modifier::NEG != 0, modifiers & modifier::ABS != 0) {
            (false, false) => return self.operand(index),
            (false, true) => ("|", "|"),
            (true, true) => ("-|", "|"),
            (true, false) if is_register => ("-", ""),
            (true, false) => ("neg(", ")"),
        };
        self.next().write_str(before)?;
        self.value(index)?;
        self.out.write_str(after)
    }

    /// Writes the lists such as `op_sel:[0,1]`. MIR keeps their bits in each source's modifier field.
    fn half_selectors(&mut self) -> fmt::Result {
        let (inst, desc) = (self.inst, self.desc);
        if !desc.has(Role::OpSel) && !self.is_packed() {
            return Ok(());
        }
        let sources = || Role::SOURCES.into_iter().filter(move |&(source, _)| desc.has(source));
        let bits = |bit| sources().map(move |(_, field)| inst.field(field) & bit != 0);
        if desc.opcode.is_permlane() {
            return self.list("op_sel", bits(modifier::OP_SEL).take(2), false);
        }
        if desc.is(Flags::VOP3P) {
            if desc.has(Role::OpSel) {
                self.list("op_sel", bits(modifier::OP_SEL), false)?;
                self.list("op_sel_hi", bits(modifier::OP_SEL_HI), self.is_packed())?;
            }
            if self.is_packed() {
                self.list("neg_lo", bits(modifier::NEG), false)?;
                self.list("neg_hi", bits(modifier::NEG_HI), false)?;
            }
            return Ok(());
        }
        // A register's `.h` already selects its half.
        let result = desc.has(Role::Vdst).then(|| inst.field(Role::Src0Mods) & modifier::DST_OP_SEL != 0);
        let selected = bits(modifier::OP_SEL).zip(sources()).filter(|(_, (_, field))| desc.has(*field));
        let selected = selected.map(|(bit, (source, _))| (bit, source)).chain(result.map(|bit| (bit, Role::Vdst)));
        let is_high = |role| inst.reg(role).and_then(|reg| reg.physical_reg()).is_some_and(PhysReg::is_high_half);
        if selected.clone().all(|(bit, role)| !bit || is_high(role)) {
            return Ok(());
        }
        self.list("op_sel", selected.map(|(bit, role)| bit || is_high(role)), false)
    }

    fn list(&mut self, name: &str, bits: impl Iterator<Item = bool> + Clone, default: bool) -> fmt::Result {
        if bits.clone().all(|bit| bit == default) {
            return Ok(());
        }
        write!(self.out, " {name}:")?;
        for (index, bit) in bits.enumerate() {
            write!(self.out, "{}{}", if index == 0 { '[' } else { ',' }, u8::from(bit))?;
        }
        self.out.write_char(']')
    }

    fn dpp_controls(&mut self) -> fmt::Result {
        if self.desc.has(Role::Dpp8) {
            let selectors = self.inst.field(Role::Dpp8);
            let [a, b, c, d, e, f, g, h] = std::array::from_fn(|thread| selectors >> (3 * thread) & 7);
            write!(self.out, " dpp8:[{a},{b},{c},{d},{e},{f},{g},{h}]")?;
            return self.flag(self.inst.field(Role::FetchInactive) == modifier::DPP8_FETCHES_INACTIVE, "fi:1");
        }
        let control = self.inst.field(Role::DppCtrl);
        let amount = control & 15;
        match control {
            0..=0xff => {
                let [a, b, c, d] = [0, 2, 4, 6].map(|shift| control >> shift & 3);
                write!(self.out, " quad_perm:[{a},{b},{c},{d}]")
            }
            0x101..=0x10f => write!(self.out, " row_shl:{amount}"),
            0x111..=0x11f => write!(self.out, " row_shr:{amount}"),
            0x121..=0x12f => write!(self.out, " row_ror:{amount}"),
            0x140 => self.out.write_str(" row_mirror"),
            0x141 => self.out.write_str(" row_half_mirror"),
            0x150..=0x15f => write!(self.out, " row_share:{amount}"),
            0x160..=0x16f => write!(self.out, " row_xmask:{amount}"),
            _ => Err(fmt::Error),
        }?;
        let [rows, banks] = [Role::RowMask, Role::BankMask].map(|role| self.inst.field(role));
        write!(self.out, " row_mask:{rows:#x} bank_mask:{banks:#x}")?;
        self.flag(self.inst.field(Role::BoundCtrl) != 0, "bound_ctrl:1")
    }
}
