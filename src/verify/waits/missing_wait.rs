//! The result of the wait checker, and its messages.

use crate::ir::{Function, Inst};
use crate::source::{Diagnostic, Kind, Span};
use crate::target::{Counter, Dependency};

/// An instruction that may run before an earlier one has taken effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MissingWait {
    pub producer: Inst,
    pub consumer: Inst,
    /// The position of the consumer's operand that may be wrong, if the fault concerns one operand.
    pub operand: Option<usize>,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Cause {
    /// A register is touched, or the function returns, while a load into it is outstanding.
    Load(Counter),
    StoreAfterScalarLoad(Counter),
    /// LDS is read while a load into it is outstanding.
    LoadToLds(Counter),
    /// A register is overwritten, or the function returns, before an export or a GDS access has read it.
    LateRead,
    /// A register is touched, or the function returns, before a load of parameters has written it.
    ParameterLoad,
    ParameterLoadAfterMemory,
    ParameterLoadAfterValu,
    TranscendentalUse,
    PartialForwarding,
    MaskOverwrite(Dependency),
    PermlaneAfterCmpx,
    WmmaAfterWmma,
    SgprOverwrite(Dependency),
    WaitStates {
        message: &'static str,
        needed: u8,
        present: u8,
    },
}

impl MissingWait {
    /// Whether the cure is anything but a wait on a memory counter.
    pub fn is_hazard(&self) -> bool {
        !matches!(
            self.cause,
            Cause::Load(_)
                | Cause::StoreAfterScalarLoad(_)
                | Cause::LoadToLds(_)
                | Cause::LateRead
                | Cause::ParameterLoad
        )
    }

    /// The first release of LLVM that cures every such hazard, if mirlane reads an earlier one too.
    pub fn first_cured_in(&self) -> Option<u32> {
        matches!(self.cause, Cause::SgprOverwrite(_)).then_some(21)
    }

    pub fn message(&self) -> &'static str {
        match self.cause {
            Cause::Load(_) => "a load may still be outstanding here",
            Cause::LoadToLds(_) => "this may read LDS before a load has filled it",
            Cause::StoreAfterScalarLoad(_) => "this store may overtake a scalar load of the same address",
            Cause::LateRead => "an export or a GDS access may not have read its registers yet",
            Cause::ParameterLoad => "a load of parameters may still be outstanding here",
            Cause::ParameterLoadAfterMemory => {
                "a load of parameters overwrites a VGPR that a memory access has yet to read"
            }
            Cause::ParameterLoadAfterValu => "a load of parameters overwrites a VGPR that the VALU may still be using",
            Cause::TranscendentalUse => "a transcendental result is read too soon",
            Cause::PartialForwarding => "two VGPRs that were written under different EXEC masks are read too soon",
            Cause::MaskOverwrite(_) => "an SGPR that served as a thread mask is overwritten and then read too soon",
            Cause::PermlaneAfterCmpx => "a permlane directly follows a compare that writes EXEC",
            Cause::WmmaAfterWmma => "a matrix product directly follows the one that computes its factor",
            Cause::SgprOverwrite(_) => "an SGPR that the VALU has read is overwritten and then read too soon",
            Cause::WaitStates { message, .. } => message,
        }
    }

    /// What must stand between the producer and the consumer.
    pub fn remedy(&self) -> String {
        let drained = |write: Dependency| format!("`s_waitcnt_depctr {}(0)`", write.name());
        match self.cause {
            Cause::Load(counter) | Cause::LoadToLds(counter) => format!("a wait on `{}`", counter.name()),
            Cause::StoreAfterScalarLoad(counter) => format!("a wait for `{}` to be zero", counter.name()),
            Cause::LateRead | Cause::ParameterLoad => "a wait on `expcnt`".into(),
            Cause::ParameterLoadAfterMemory => drained(Dependency::MemoryReadsVgpr),
            Cause::TranscendentalUse | Cause::PartialForwarding | Cause::ParameterLoadAfterValu => {
                drained(Dependency::ValuWritesVgpr)
            }
            Cause::MaskOverwrite(write) | Cause::SgprOverwrite(write) => drained(write),
            Cause::PermlaneAfterCmpx => "a VALU instruction other than `v_nop`".into(),
            Cause::WmmaAfterWmma => "`v_nop`".into(),
            Cause::WaitStates { needed: 1, .. } => "a wait state (`s_nop 0`)".into(),
            Cause::WaitStates { needed, present, .. } => {
                format!("{needed} wait states (there are {present}, and `s_nop N` adds N + 1)")
            }
        }
    }

    /// The spans to underline: the consumer's, and then the producer's.
    pub fn labels(self, func: &Function) -> [(Span, &'static str); 2] {
        let (producer, consumer) = (func.inst(self.producer), func.inst(self.consumer));
        let needed = self.operand.map_or(consumer.span(), |index| consumer.operand_span(index));
        let issued = producer.result().map_or(producer.span(), |_| producer.operand_span(0));
        [(needed, "needed here"), (issued, "issued here")]
    }

    pub fn to_diagnostic(self, func: &Function) -> Diagnostic {
        let [(needed, needed_text), (issued, issued_text)] = self.labels(func);
        Diagnostic::new(Kind::Finding, self.message())
            .label(func.source(), needed, needed_text)
            .label(func.source(), issued, issued_text)
            .with_help(format!("put {} between them", self.remedy()))
    }
}
