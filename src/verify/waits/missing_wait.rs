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
    StoreAfterScalarLoad,
    TranscendentalUse,
    PartialForwarding,
    MaskOverwrite(Dependency),
    PermlaneAfterCmpx,
    WmmaAfterWmma,
}

impl MissingWait {
    pub fn message(&self) -> &'static str {
        match self.cause {
            Cause::Load(_) => "a load may still be outstanding here",
            Cause::StoreAfterScalarLoad => "this store may overtake a scalar load of the same address",
            Cause::TranscendentalUse => "a transcendental result is read too soon",
            Cause::PartialForwarding => "two VGPRs that were written under different EXEC masks are read too soon",
            Cause::MaskOverwrite(_) => "an SGPR that served as a thread mask is overwritten and then read too soon",
            Cause::PermlaneAfterCmpx => "a permlane directly follows a compare that writes EXEC",
            Cause::WmmaAfterWmma => "a matrix product directly follows the one that computes its factor",
        }
    }

    /// What must stand between the producer and the consumer.
    pub fn remedy(&self) -> String {
        let drained = |write: Dependency| format!("`s_waitcnt_depctr {}(0)`", write.name());
        match self.cause {
            Cause::Load(counter) => format!("a wait on `{}`", counter.name()),
            Cause::StoreAfterScalarLoad => "`s_waitcnt lgkmcnt(0)`".into(),
            Cause::TranscendentalUse | Cause::PartialForwarding => drained(Dependency::ValuWritesVgpr),
            Cause::MaskOverwrite(write) => drained(write),
            Cause::PermlaneAfterCmpx => "a VALU instruction other than `v_nop`".into(),
            Cause::WmmaAfterWmma => "`v_nop`".into(),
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
