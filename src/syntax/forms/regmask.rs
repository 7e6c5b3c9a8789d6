//! The registers that a call preserves, from a dump's `<regmask $sgpr30 $sgpr31 and 923 more...>`.
//!
//! llc lists registers in the order of its tables: single AGPRs, SGPRs and VGPRs, then halves and tuples. So a list
//! that is cut short still says all that matters once it has passed the last VGPR.

use crate::target::{File, Isa, PhysReg};

/// A value for llc's `-print-regmask-num-regs` that reaches the last VGPR. With -1, one call to a function of the same
/// module is a line of 1.3 MB in every dump.
pub(crate) const REGISTERS_TO_LIST: usize = 800;

fn names(listed: &str) -> impl DoubleEndedIterator<Item = &str> {
    listed.split(' ').filter(|word| word.starts_with('$'))
}

fn numbered_registers(isa: &Isa) -> impl Iterator<Item = PhysReg> + use<> {
    isa.limits.each_agpr().chain(isa.limits.each_sgpr()).chain(isa.limits.each_vgpr())
}

/// Whether the text between `<regmask` and `>` says of every SGPR and VGPR whether it is preserved.
pub(super) fn is_exact(listed: &str) -> bool {
    let is_past_vgprs = |name: &str| match name.strip_prefix("$vgpr").map(str::parse::<u32>) {
        Some(Ok(number)) => number >= 255,
        Some(Err(_)) => true,
        None => false,
    };
    !listed.ends_with("...") || names(listed).any(is_past_vgprs)
}

/// The operand as a MIR file spells it. A short list is taken for the calling convention's that starts like it.
pub(super) fn spell(listed: &str, isa: &Isa) -> String {
    let custom = |names: Vec<&str>| format!("CustomRegMask({})", names.join(","));
    let saved = &isa.callee_saved;
    if is_exact(listed) {
        let mask = custom(names(listed).collect());
        let preserved = |mask: &str| saved.preserved_by(mask).map(|is| Vec::from_iter(numbered_registers(isa).map(is)));
        let exact = preserved(&mask);
        return saved.conventions.into_iter().find(|name| preserved(name) == exact).map_or(mask, str::to_owned);
    }
    let has = |reg: &str| names(listed).any(|name| name == reg);
    if has("$sgpr4") && has("$sgpr16") {
        saved.conventions[1].to_owned()
    } else if has("$sgpr40") && !has("$sgpr29") && !saved.contains(File::SGPR.get(40)) {
        // Up to LLVM 20, a call preserves every SGPR from the return address on.
        let is_saved = |reg: &PhysReg| saved.contains(*reg) || matches!(reg.place(), Some((File::SGPR, 30..)));
        let saved = Vec::from_iter(numbered_registers(isa).filter(is_saved).map(|reg| reg.to_string()));
        custom(saved.iter().map(String::as_str).collect())
    } else {
        saved.conventions[0].to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(file: &str, numbers: impl IntoIterator<Item = u32>) -> String {
        numbers.into_iter().map(|number| format!(" ${file}{number}")).collect()
    }

    fn preserves(listed: &str, regs: [PhysReg; 3]) -> [bool; 3] {
        regs.map(Isa::DEFAULT.callee_saved.preserved_by(&spell(listed, Isa::DEFAULT)).unwrap())
    }

    #[test]
    fn a_list_that_passes_the_last_vgpr_is_exact() {
        let listed = format!("{}{} and 20000 more...", list("sgpr", 4..106), list("vgpr", 2..300));
        assert!(is_exact(&listed));
        assert_eq!(preserves(&listed, [File::SGPR.get(40), File::VGPR.get(1), File::VGPR.get(2)]), [true, false, true]);
        assert!(!is_exact(&format!("{}{} and 20000 more...", list("sgpr", 4..106), list("vgpr", 2..200))));
    }

    #[test]
    fn a_conventions_own_list_gets_its_name() {
        let sgprs = list("sgpr", (0..106).filter(|&number| Isa::DEFAULT.callee_saved.contains(File::SGPR.get(number))));
        let vgprs = list("vgpr", (0..256).filter(|&number| Isa::DEFAULT.callee_saved.contains(File::VGPR.get(number))));
        assert_eq!(spell(&format!("{sgprs}{vgprs} $sgpr30_hi16 and 155 more..."), Isa::DEFAULT), "csr_amdgpu");
    }

    #[test]
    fn a_short_list_from_llvm_20_has_that_releases_sgprs() {
        let regs = [File::SGPR.get(29), File::SGPR.get(90), File::VGPR.get(40)];
        assert_eq!(preserves(&format!("{} and 1139 more...", list("sgpr", 30..50)), regs), [false, true, true]);
        assert_eq!(preserves(&format!("{} and 923 more...", list("sgpr", 30..40)), regs), [false, false, true]);
    }
}
