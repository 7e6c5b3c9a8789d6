//! What GlobalISel's generic instructions and virtual registers say, beyond what all MIR does.

use super::{Function, InstRef, LowLevelType, Operand, Reg, VReg};
use crate::target::{Bank, Flags, op};

/// The bank that `regbankselect` gives to a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RegisterBank {
    Sgpr,
    Vgpr,
    Agpr,
    /// An `s1` that is one bit of a thread mask.
    Vcc,
}

impl Function {
    /// Whether GlobalISel has yet to select some of it.
    pub fn is_generic(&self) -> bool {
        let has_types = self.vregs.iter().any(|(_, data)| data.ty.is_some() || data.class.bank() == Bank::Unselected);
        has_types && self.all_insts().any(InstRef::is_generic)
    }

    pub fn low_level_type(&self, reg: Reg) -> Option<LowLevelType> {
        let Reg::Virtual(vreg) = reg else { return None };
        Some(self.vregs[vreg].ty?.0)
    }

    /// The bank that the register has or that its class implies. `None` if it has neither.
    pub fn register_bank(&self, vreg: VReg) -> Option<RegisterBank> {
        let class = self.class(vreg);
        let is_boolean = self.low_level_type(Reg::Virtual(vreg)) == Some(LowLevelType::scalar(1));
        Some(match (class.bank(), class.name()) {
            (Bank::Unselected, "_") => return None,
            (Bank::Unselected, "vcc") | (Bank::Boolean, _) => RegisterBank::Vcc,
            (Bank::Sgpr, _) if is_boolean => RegisterBank::Vcc,
            (Bank::Unselected, "sgpr") | (Bank::Sgpr, _) => RegisterBank::Sgpr,
            (Bank::Unselected, "agpr") | (Bank::Agpr, _) => RegisterBank::Agpr,
            _ => RegisterBank::Vgpr,
        })
    }

    /// Whether `regbankselect` has run. Some registers have classes before that, but none has only a bank.
    pub fn has_register_banks(&self) -> bool {
        self.vregs.ids().any(|vreg| self.class(vreg).bank() == Bank::Unselected && self.register_bank(vreg).is_some())
    }
}

impl<'f> InstRef<'f> {
    /// Whether its opcode is generic, or one of its registers has no class.
    pub fn is_generic(self) -> bool {
        let lacks_class = || self.regs().any(|(_, operand)| self.func.bank(operand.reg) == Bank::Unselected);
        self.is(Flags::GLOBAL_ISEL) || !self.is_debug() && lacks_class()
    }

    /// How MIR spells operand `index`, if it is a symbol such as `i32 7`.
    pub fn spelling(self, index: usize) -> Option<&'f str> {
        let &Operand::Symbol(id) = self.operands().get(index)? else { return None };
        Some(self.func.text(self.func.symbol(id).text))
    }

    /// What stands in the brackets of operand `index`, if it is spelled `keyword(...)`, as `intpred(eq)` is.
    pub fn bracketed(self, index: usize, keyword: &str) -> Option<&'f str> {
        Some(self.spelling(index)?.strip_prefix(keyword)?.trim().strip_prefix('(')?.strip_suffix(')')?.trim())
    }

    /// How many explicit results it has. The opcode does not say, for `G_UNMERGE_VALUES` or an intrinsic.
    pub fn explicit_result_count(self) -> usize {
        self.explicit_operands().iter().take_while(|operand| operand.reg().is_some_and(|reg| reg.is_def())).count()
    }

    /// The position of the first operand that is neither a result nor the name of an intrinsic.
    pub fn first_input(self) -> usize {
        self.explicit_result_count() + usize::from(self.intrinsic().is_some())
    }

    /// The intrinsic that a `G_INTRINSIC` or one of its kin calls, such as `llvm.amdgcn.if`.
    pub fn intrinsic(self) -> Option<&'f str> {
        let calls_one = matches!(
            self.opcode(),
            op::G_INTRINSIC
                | op::G_INTRINSIC_CONVERGENT
                | op::G_INTRINSIC_W_SIDE_EFFECTS
                | op::G_INTRINSIC_CONVERGENT_W_SIDE_EFFECTS
        );
        calls_one.then(|| self.bracketed(self.explicit_result_count(), "intrinsic")?.strip_prefix('@'))?
    }
}
