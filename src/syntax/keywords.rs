//! The flags that MIR spells as words, in the order in which llc prints them.

use crate::ir::{InstFlags, MemFlags, RegFlags};
use crate::target::PhysReg;

/// What `registers:` says after the class of nearly every register.
pub(super) const DEFAULT_DECLARATION_END: &str = ", preferred-register: '', flags: [  ] }";

/// `implicit`, `implicit-def` and `def` come before these.
pub(super) const REGISTER_FLAGS: [(&str, RegFlags); 7] = [
    ("internal", RegFlags::INTERNAL),
    ("dead", RegFlags::DEAD),
    ("killed", RegFlags::KILLED),
    ("undef", RegFlags::UNDEF),
    ("early-clobber", RegFlags::EARLY_CLOBBER),
    ("renamable", RegFlags::RENAMABLE),
    ("debug-use", RegFlags::DEBUG_USE),
];

pub(super) const INSTRUCTION_FLAGS: [(&str, InstFlags); 21] = [
    ("frame-setup", InstFlags::FRAME_SETUP),
    ("frame-destroy", InstFlags::FRAME_DESTROY),
    ("nnan", InstFlags::NNAN),
    ("ninf", InstFlags::NINF),
    ("nsz", InstFlags::NSZ),
    ("arcp", InstFlags::ARCP),
    ("contract", InstFlags::CONTRACT),
    ("afn", InstFlags::AFN),
    ("reassoc", InstFlags::REASSOC),
    ("nuw", InstFlags::NUW),
    ("nsw", InstFlags::NSW),
    ("exact", InstFlags::EXACT),
    ("nofpexcept", InstFlags::NOFPEXCEPT),
    ("nomerge", InstFlags::NOMERGE),
    ("unpredictable", InstFlags::UNPREDICTABLE),
    ("noconvergent", InstFlags::NOCONVERGENT),
    ("nneg", InstFlags::NNEG),
    ("disjoint", InstFlags::DISJOINT),
    ("nusw", InstFlags::NUSW),
    ("samesign", InstFlags::SAMESIGN),
    ("inbounds", InstFlags::INBOUNDS),
];

pub(super) const MEMORY_FLAGS: [(&str, MemFlags); 6] = [
    ("volatile", MemFlags::VOLATILE),
    ("non-temporal", MemFlags::NON_TEMPORAL),
    ("dereferenceable", MemFlags::DEREFERENCEABLE),
    ("invariant", MemFlags::INVARIANT),
    ("load", MemFlags::LOAD),
    ("store", MemFlags::STORE),
];

/// The commonest first.
pub(super) const COMMON_IMPLICIT_OPERANDS: [(&str, PhysReg, RegFlags); 5] = {
    let def = RegFlags::IMPLICIT.union(RegFlags::DEF);
    [
        ("implicit $exec", PhysReg::EXEC, RegFlags::IMPLICIT),
        ("implicit $mode", PhysReg::MODE, RegFlags::IMPLICIT),
        ("implicit-def dead $scc", PhysReg::SCC, def.union(RegFlags::DEAD)),
        ("implicit $scc", PhysReg::SCC, RegFlags::IMPLICIT),
        ("implicit-def $scc", PhysReg::SCC, def),
    ]
};

pub(super) fn register_flag(word: &str) -> Option<RegFlags> {
    match word {
        "implicit" => Some(RegFlags::IMPLICIT),
        "implicit-def" => Some(RegFlags::IMPLICIT | RegFlags::DEF),
        "def" => Some(RegFlags::DEF),
        _ => REGISTER_FLAGS.iter().find(|(name, _)| *name == word).map(|&(_, flag)| flag),
    }
}

pub(super) fn instruction_flag(word: &[u8]) -> Option<InstFlags> {
    INSTRUCTION_FLAGS.iter().find(|(name, _)| name.as_bytes() == word).map(|&(_, flag)| flag)
}

/// Whether `word` starts the annotations that follow an instruction's operands.
pub(super) fn is_annotation(word: &str) -> bool {
    names_metadata(word)
        || matches!(
            word,
            "debug-instr-number" | "pre-instr-symbol" | "post-instr-symbol" | "cfi-type" | "deactivation-symbol"
        )
}

/// Whether `word` starts an annotation that refers to the IR module.
pub(super) fn names_metadata(word: &str) -> bool {
    matches!(word, "debug-location" | "heap-alloc-marker" | "pcsections" | "mmra")
}

pub(super) fn is_register_mask(word: &str) -> bool {
    word.starts_with("csr_amdgpu") || word.starts_with("amdgpu_all") || word == "CustomRegMask"
}

/// Whether `word` starts an operand that we keep as text, such as `intrinsic(...)` or `i32 7`.
pub(super) fn starts_opaque_operand(word: &str) -> bool {
    let is_sized_type = word.strip_prefix(['i', 's', 'p']).is_some_and(|bits| bits.parse::<u32>().is_ok());
    is_sized_type
        || matches!(word, "half" | "bfloat" | "float" | "double" | "fp128" | "x86_fp80" | "ppc_fp128")
        || matches!(word, "intrinsic" | "intpred" | "floatpred" | "shufflemask" | "lanemask" | "liveout")
        || matches!(word, "target-index" | "blockaddress" | "dbg-instr-ref")
}
