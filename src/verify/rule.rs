//! The kinds of finding. A code never changes its meaning; `docs/findings.md` explains each.

macro_rules! rules {
    ($($name:ident $code:literal $summary:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) enum Rule {
            $($name,)*
        }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn code(self) -> &'static str {
                match self {
                    $(Self::$name => $code,)*
                }
            }

            pub fn summary(self) -> &'static str {
                match self {
                    $(Self::$name => $summary,)*
                }
            }
        }
    };
}

rules! {
    LostLane "lost-lane" "LLVM's lane numbering loses a lane that is used",
    SlotOverlap "slot-overlap" "Two slots of a REG_SEQUENCE share a lane",
    SlotWidth "slot-width" "A source does not have the width of its slot",
    OutOfRange "out-of-range" "A subregister index names lanes that its register lacks",
    UndefOnUsedLane "undef-on-used-lane" "An undef flag hides a lane that is computed and used",
    DeadOnUsedLane "dead-on-used-lane" "A dead flag is on a definition that is used",
    UndefinedStore "undefined-store" "A lane that no path defines reaches memory",
    VgprToSgpr "vgpr-to-sgpr" "A copy from a VGPR to an SGPR is left after the copy fixer",
    SgprHighHalf "sgpr-high-half" "The high half of an SGPR is named after the copy fixer",
    DivergentReadfirstlane "divergent-readfirstlane" "One thread's value stands in for values that differ",
    OperandClass "operand-class" "An opcode does not take an operand",
    LowLevelType "low-level-type" "The types of a generic instruction do not fit its opcode",
    RegisterBank "register-bank" "A GlobalISel register lacks a bank, or has one that cannot hold its value",
    Encoding "encoding" "A field is out of range, or operands cannot be encoded together",
    BrokenSsa "broken-ssa" "The function is not in the SSA form that its stage promises",
    NoDefinition "no-definition" "A virtual register is read and never defined",
    MissingWait "missing-wait" "Final code lacks a wait for a memory access or a hazard",
    UnknownToRelease "unknown-to-release" "Final code has a hazard that only later releases of LLVM cure",
    MemoryModel "memory-model" "An access does not do what its memory operand or a fence promises",
    NotUnderstood "not-understood" "Part of the function could not be checked",
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_docs_explain_every_code() {
        let docs = include_str!("../../docs/findings.md");
        for rule in Rule::ALL {
            assert!(docs.contains(&format!("\n### `{}`\n", rule.code())), "{rule:?}");
        }
    }
}
