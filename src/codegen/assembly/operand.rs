//! Prints registers, constants and symbols. Each function here fails if GFX11 cannot encode its operand.

use std::fmt::{self, Write};

use super::symbol::Symbol;
use crate::ir::{Function, Operand, SymbolKind};
use crate::target::{File, OperandType, PhysReg};

/// The special registers that GFX11 can encode, by their names in MIR and in assembly.
const SPECIAL_NAMES: [(PhysReg, &str); 20] = [
    same("vcc"),
    same("vcc_lo"),
    same("vcc_hi"),
    same("exec"),
    same("exec_lo"),
    same("exec_hi"),
    same("m0"),
    same("src_scc"),
    same("src_shared_base"),
    same("src_shared_limit"),
    same("src_private_base"),
    same("src_private_limit"),
    (PhysReg::special("src_shared_base_lo"), "src_shared_base"),
    (PhysReg::special("src_shared_limit_lo"), "src_shared_limit"),
    (PhysReg::special("src_private_base_lo"), "src_private_base"),
    (PhysReg::special("src_private_limit_lo"), "src_private_limit"),
    (PhysReg::NULL, "null"),
    (PhysReg::special("sgpr_null64"), "null"),
    (PhysReg::special("sgpr_null128"), "null"),
    (PhysReg::special("sgpr_null256"), "null"),
];

const fn same(name: &'static str) -> (PhysReg, &'static str) {
    (PhysReg::special(name), name)
}

pub(super) fn register(out: &mut String, reg: PhysReg) -> fmt::Result {
    let Some((file, first)) = reg.place() else {
        return out.write_str(SPECIAL_NAMES.iter().find(|row| row.0 == reg).ok_or(fmt::Error)?.1);
    };
    let last = first + reg.dwords().len() as u32 - 1;
    match file {
        File::VGPR if last < 256 => out.push('v'),
        File::SGPR if !reg.is_high_half() => out.push('s'),
        File::TTMP => out.push_str("ttmp"),
        _ => return Err(fmt::Error),
    }
    if last > first {
        out.push('[');
        register_number(out, first);
        out.push(':');
        register_number(out, last);
        out.push(']');
    } else {
        register_number(out, first);
        if reg.is_vector() && reg.lanes() == 1 {
            out.push_str(if reg.is_high_half() { ".h" } else { ".l" });
        }
    }
    Ok(())
}

/// Writes a number below 1000. Register numbers make up most of the text, and this is faster than `write!`.
fn register_number(out: &mut String, number: u32) {
    let digit = |unit: u32| char::from(b'0' + (number / unit % 10) as u8);
    if number >= 100 {
        out.push(digit(100));
    }
    if number >= 10 {
        out.push(digit(10));
    }
    out.push(digit(1));
}

pub(super) fn constant(out: &mut String, value: i64, ty: OperandType) -> fmt::Result {
    let unused = 64 - ty.bits().unwrap_or(32);
    let (signed, unsigned) = (value << unused >> unused, (value as u64) << unused >> unused);
    // A 16-bit integer operand takes 65535 as a literal, although it has the bits of -1.
    if (-16..=64).contains(&if ty == OperandType::I16 { value } else { signed }) {
        return out.write_str(itoa::Buffer::new().format(signed));
    }
    if let Some(spelling) = ty.is_inline(value).then(|| inline_float(unsigned, ty)).flatten() {
        return out.write_str(spelling);
    }
    match ty {
        // A double's literal is its high dword.
        OperandType::F64 if ty.fits_literal(value) => write!(out, "{:#x}", unsigned >> 32),
        OperandType::F64 => Err(fmt::Error),
        OperandType::I64 if !ty.is_inline(value) && !(i32::MIN.into()..=u32::MAX.into()).contains(&value) => {
            Err(fmt::Error)
        }
        _ => write!(out, "{unsigned:#x}"),
    }
}

/// The decimal spelling of the inline float constant whose bits are `bits`. It is only for readability, since the bits
/// would assemble too.
fn inline_float(bits: u64, ty: OperandType) -> Option<&'static str> {
    const SPELLINGS: [[&str; 4]; 2] = [["0.5", "1.0", "2.0", "4.0"], ["-0.5", "-1.0", "-2.0", "-4.0"]];
    let (width, fraction, bias) = match ty {
        OperandType::F16 | OperandType::V2F16 => (16, 10, 15),
        OperandType::BF16 | OperandType::V2BF16 => (16, 7, 127),
        OperandType::F32 | OperandType::I32 => (32, 23, 127),
        OperandType::F64 => (64, 52, 1023),
        _ => return None,
    };
    let (sign, magnitude) = (bits >> (width - 1) & 1, bits & !(1 << (width - 1)));
    let exponent = (magnitude >> fraction).wrapping_sub(bias - 1);
    let inverse_two_pi = if width == 64 { "0.15915494309189532" } else { "0.15915494" };
    Some(SPELLINGS[sign as usize].get(exponent as usize).unwrap_or(&inverse_two_pi))
}

/// A global's address, with the relocation that its target flags ask for.
pub(super) fn relocation(out: &mut String, func: &Function, operand: Operand) -> fmt::Result {
    let Operand::Symbol(symbol) = operand else { return Err(fmt::Error) };
    let SymbolKind::Global { name, offset, target_flags } = func.symbol(symbol).kind else { return Err(fmt::Error) };
    let kind = match func.text(target_flags) {
        "amdgpu-rel32-lo" => "rel32@lo",
        "amdgpu-rel32-hi" => "rel32@hi",
        "amdgpu-gotprel32-lo" => "gotpcrel32@lo",
        "amdgpu-gotprel32-hi" => "gotpcrel32@hi",
        "amdgpu-abs32-lo" => "abs32@lo",
        "amdgpu-abs32-hi" => "abs32@hi",
        _ => return Err(fmt::Error),
    };
    write!(out, "{}@{kind}{offset:+}", Symbol::of_global(func.text(name)).ok_or(fmt::Error)?)
}
