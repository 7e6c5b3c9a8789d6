//! Describes the compare opcodes. LLVM records their predicate and type only in their names.

use super::Opcode;

bitflags::bitflags! {
    /// The ways in which two values can relate. A predicate is the set of those that satisfy it.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Relations: u8 {
        const LESS = 1;
        const EQUAL = 2;
        const GREATER = 4;
        const UNORDERED = 8;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Domain {
    Signed,
    Unsigned,
    Float,
}

/// `S_CMP`, `S_CMPK`, `V_CMP` or `V_CMPX` of two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Comparison {
    pub predicate: Relations,
    pub domain: Domain,
    pub bits: u32,
}

/// In the order of their [`Relations`] bits.
const PREDICATES: [&str; 16] =
    ["F", "LT", "EQ", "LE", "GT", "LG", "GE", "O", "U", "NGE", "NLG", "NGT", "NLE", "NEQ", "NLT", "TRU"];

impl Comparison {
    /// The VOP3 opcode that compares two halves in this way, though a chip may lack it.
    pub fn true16_opcode(self) -> Option<Opcode> {
        let (predicate, domain) = match (PREDICATES[usize::from(self.predicate.bits())], self.domain) {
            (predicate, Domain::Float) => (predicate, 'F'),
            (predicate, domain) => {
                (if predicate == "LG" { "NE" } else { predicate }, if domain == Domain::Signed { 'I' } else { 'U' })
            }
        };
        let name = compact_str::format_compact!("V_CMP_{predicate}_{domain}{}_t16_e64", self.bits);
        Opcode::named(name)
    }
}

impl Opcode {
    pub fn comparison(self) -> Option<Comparison> {
        let mut words = self.name().get(1..)?.strip_prefix("_CMP")?.split('_');
        words.next().filter(|&kind| matches!(kind, "" | "K" | "X"))?;
        let predicate = match words.next()? {
            "NE" => "LG",
            "T" => "TRU",
            word => word,
        };
        let predicate = Relations::from_bits(PREDICATES.iter().position(|&known| known == predicate)? as u8)?;
        let (domain, bits) = words.next()?.split_at_checked(1)?;
        let domain = match domain {
            "I" => Domain::Signed,
            "U" => Domain::Unsigned,
            _ => Domain::Float,
        };
        Some(Comparison { predicate, domain, bits: bits.parse().ok()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::op;

    #[test]
    fn names_give_predicate_and_type() {
        let not_greater = Comparison { predicate: !Relations::GREATER, domain: Domain::Float, bits: 16 };
        assert_eq!(op::V_CMPX_NGT_F16_t16_nosdst_e64.comparison(), Some(not_greater));
        assert_eq!(op::S_CMP_LG_U64.comparison(), op::V_CMP_NE_U64_e32.comparison());
        assert_eq!(op::V_CMP_CLASS_F32_e64.comparison(), None);
    }
}
