//! The instructions of LLVM IR.

use smallvec::{SmallVec, smallvec};

use super::attributes::Attributes;
use super::{Atomic, AtomicOrdering, Type};
use crate::entity::ids;
use crate::source::Span;

ids! {
    /// A parameter, the result of an instruction, or a constant.
    ValueId,
    BlockId,
    InstId,
}

#[derive(Clone, Debug)]
pub(crate) struct Instruction<'s> {
    pub operation: Operation<'s>,
    /// `None` if the type is `void`.
    pub result: Option<ValueId>,
    pub flags: InstFlags,
    pub metadata: InstMetadata<'s>,
    /// From the result's name to the last operand, without the attached metadata.
    pub span: Span,
}

/// The type that a cast or a load yields is that of the instruction's result.
#[derive(Clone, Debug)]
pub(crate) enum Operation<'s> {
    Binary {
        op: BinaryOp,
        left: ValueId,
        right: ValueId,
    },
    FNeg(ValueId),
    Freeze(ValueId),
    Cast {
        op: CastOp,
        value: ValueId,
    },
    ICmp {
        predicate: IntPredicate,
        left: ValueId,
        right: ValueId,
    },
    FCmp {
        predicate: FloatPredicate,
        left: ValueId,
        right: ValueId,
    },
    Select {
        condition: ValueId,
        if_true: ValueId,
        if_false: ValueId,
    },
    Phi(Vec<(BlockId, ValueId)>),

    ExtractElement {
        vector: ValueId,
        index: ValueId,
    },
    InsertElement {
        vector: ValueId,
        element: ValueId,
        index: ValueId,
    },
    /// `None` in the mask gives poison.
    ShuffleVector {
        left: ValueId,
        right: ValueId,
        mask: Vec<Option<u32>>,
    },
    ExtractValue {
        aggregate: ValueId,
        indices: SmallVec<[u32; 4]>,
    },
    InsertValue {
        aggregate: ValueId,
        member: ValueId,
        indices: SmallVec<[u32; 4]>,
    },

    /// Without a count, there is one element.
    Alloca {
        ty: Type,
        count: Option<ValueId>,
        align: u64,
    },
    /// An index into a struct is a [`Constant::Bits`](super::Constant::Bits), even where the text has a splat.
    GetElementPtr {
        ty: Type,
        base: ValueId,
        indices: Vec<ValueId>,
    },
    Load(Access),
    Store {
        access: Access,
        value: ValueId,
    },
    AtomicRmw {
        op: RmwOp,
        access: Access,
        value: ValueId,
    },
    /// The access has the ordering for success.
    CmpXchg {
        access: Access,
        expected: ValueId,
        new: ValueId,
        failure: AtomicOrdering,
    },
    Fence(Atomic),
    Call(Box<Call<'s>>),

    Ret(Option<ValueId>),
    Br(BlockId),
    CondBr {
        condition: ValueId,
        if_true: BlockId,
        if_false: BlockId,
    },
    /// Each case is a [`Constant::Bits`](super::Constant::Bits), and no two are equal.
    Switch {
        value: ValueId,
        default: BlockId,
        cases: Vec<(ValueId, BlockId)>,
    },
    Unreachable,
}

impl Operation<'_> {
    pub fn is_terminator(&self) -> bool {
        matches!(self, Self::Ret(_) | Self::Br(_) | Self::CondBr { .. } | Self::Switch { .. } | Self::Unreachable)
    }

    pub fn successors(&self) -> SmallVec<[BlockId; 2]> {
        match self {
            Self::Br(target) => smallvec![*target],
            Self::CondBr { if_true, if_false, .. } => smallvec![*if_true, *if_false],
            Self::Switch { default, cases, .. } => {
                [*default].into_iter().chain(cases.iter().map(|case| case.1)).collect()
            }
            _ => SmallVec::new(),
        }
    }

    /// The values that it reads, in the order of the text.
    pub fn operands(&self) -> SmallVec<[ValueId; 4]> {
        match *self {
            Self::Fence(_) | Self::Br(_) | Self::Unreachable => SmallVec::new(),
            Self::Ret(value) | Self::Alloca { count: value, .. } => value.into_iter().collect(),
            Self::FNeg(value)
            | Self::Freeze(value)
            | Self::Cast { value, .. }
            | Self::ExtractValue { aggregate: value, .. }
            | Self::Load(Access { pointer: value, .. })
            | Self::CondBr { condition: value, .. }
            | Self::Switch { value, .. } => smallvec![value],
            Self::Binary { left, right, .. }
            | Self::ICmp { left, right, .. }
            | Self::FCmp { left, right, .. }
            | Self::ShuffleVector { left, right, .. } => smallvec![left, right],
            Self::Select { condition, if_true, if_false } => smallvec![condition, if_true, if_false],
            Self::Phi(ref incoming) => incoming.iter().map(|&(_, value)| value).collect(),
            Self::ExtractElement { vector, index } => smallvec![vector, index],
            Self::InsertElement { vector, element, index } => smallvec![vector, element, index],
            Self::InsertValue { aggregate, member, .. } => smallvec![aggregate, member],
            Self::GetElementPtr { base, ref indices, .. } => [base].iter().chain(indices).copied().collect(),
            Self::Store { access, value } => smallvec![value, access.pointer],
            Self::AtomicRmw { access, value, .. } => smallvec![access.pointer, value],
            Self::CmpXchg { access, expected, new, .. } => smallvec![access.pointer, expected, new],
            Self::Call(ref call) => {
                let callee = if let Callee::Indirect(pointer) = call.callee { Some(pointer) } else { None };
                let bundled = call.bundles.iter().flat_map(|bundle| bundle.operands.iter().copied());
                callee.into_iter().chain(call.values()).chain(bundled).collect()
            }
        }
    }
}

/// Where and how an instruction accesses memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub pointer: ValueId,
    /// The default for the type, if the text gives none.
    pub align: u64,
    pub atomic: Option<Atomic>,
}

/// A `token`, such as `llvm.experimental.convergence.anchor` returns, has the type `i1`.
#[derive(Clone, Debug)]
pub(crate) struct Call<'s> {
    pub callee: Callee<'s>,
    /// Empty for the default.
    pub convention: &'s str,
    pub arguments: Vec<Argument<'s>>,
    pub result_attributes: Attributes<'s>,
    /// Those of the call alone. The callee's are in its [`Header`](super::Header).
    pub attributes: Attributes<'s>,
    pub bundles: Vec<Bundle>,
}

impl Call<'_> {
    pub(super) fn is_debug_info(&self) -> bool {
        matches!(self.callee, Callee::Direct(name) if name.starts_with("llvm.dbg."))
    }

    /// The arguments that are not metadata.
    pub fn values(&self) -> impl Iterator<Item = ValueId> {
        self.arguments.iter().filter_map(|argument| match argument {
            Argument::Value(value, _) => Some(*value),
            Argument::Metadata(_) => None,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Callee<'s> {
    /// A global of the module, or an intrinsic, which needs no declaration. The name of an intrinsic is as the text
    /// has it, so its type suffixes may be missing or out of date: take the types from the operands.
    Direct(&'s str),
    Indirect(ValueId),
    /// The strings have their escapes.
    InlineAsm {
        text: &'s str,
        constraints: &'s str,
        has_side_effects: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) enum Argument<'s> {
    Value(ValueId, Attributes<'s>),
    /// The text after `metadata`, such as `!"round.tonearest"` or `!0`. See
    /// [`strings_under`](super::IrModule::strings_under).
    Metadata(&'s str),
}

/// An operand bundle, such as `"align"(ptr %p, i64 16)`.
#[derive(Clone, Debug)]
pub(crate) struct Bundle {
    pub operands: Vec<ValueId>,
}

/// The metadata that is attached to an instruction.
#[derive(Clone, Debug, Default)]
pub(crate) struct InstMetadata<'s> {
    /// The error that `!fpmath` allows, in ULPs.
    pub fpmath: Option<f32>,
    /// The intervals of `!range`, each as [`Attributes::range`] gives it. Empty if there is none.
    pub range: Vec<[i128; 2]>,
    /// Each kind, such as `noundef`, `invariant.load`, `nontemporal` or `alias.scope`, with the text of its node,
    /// such as `!3` or `!{}`.
    pub attachments: Vec<(&'s str, &'s str)>,
}

impl<'s> InstMetadata<'s> {
    pub fn has(&self, kind: &str) -> bool {
        self.get(kind).is_some()
    }

    /// The node's text, which [`elements`](super::IrModule::elements) reads.
    pub fn get(&self, kind: &str) -> Option<&'s str> {
        self.attachments.iter().find(|attachment| attachment.0 == kind).map(|attachment| attachment.1)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct InstFlags: u32 {
        const NUW = 1;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAMESIGN = 1 << 5;
        /// The reader sets `NUSW` with it.
        const INBOUNDS = 1 << 6;
        const NUSW = 1 << 7;
        const NNAN = 1 << 8;
        const NINF = 1 << 9;
        const NSZ = 1 << 10;
        const ARCP = 1 << 11;
        const CONTRACT = 1 << 12;
        const AFN = 1 << 13;
        const REASSOC = 1 << 14;
        /// All seven fast-math flags.
        const FAST = 0x7f << 8;
        const VOLATILE = 1 << 15;
        /// A `cmpxchg` that may fail spuriously.
        const WEAK = 1 << 16;
        const TAIL = 1 << 17;
        const MUSTTAIL = 1 << 18;
    }
}

/// Declares an enum whose variants the text spells as keywords.
macro_rules! keywords {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident $word:literal),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $name {
            $($variant,)*
        }

        impl $name {
            #[allow(dead_code, reason = "not every kind is asked for its keyword")]
            pub fn keyword(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }

            pub fn named(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    )*};
}

keywords! {
    BinaryOp {
        Add "add", Sub "sub", Mul "mul", UDiv "udiv", SDiv "sdiv", URem "urem", SRem "srem",
        Shl "shl", LShr "lshr", AShr "ashr", And "and", Or "or", Xor "xor",
        FAdd "fadd", FSub "fsub", FMul "fmul", FDiv "fdiv", FRem "frem",
    }
    CastOp {
        Trunc "trunc", ZExt "zext", SExt "sext", FpTrunc "fptrunc", FpExt "fpext",
        FpToUi "fptoui", FpToSi "fptosi", UiToFp "uitofp", SiToFp "sitofp",
        PtrToInt "ptrtoint", PtrToAddr "ptrtoaddr", IntToPtr "inttoptr", Bitcast "bitcast",
        AddrSpaceCast "addrspacecast",
    }
    IntPredicate {
        Eq "eq", Ne "ne", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Sgt "sgt", Sge "sge", Slt "slt", Sle "sle",
    }
    /// In LLVM's order: from the lowest, the bits of the number stand for equal, greater, less and unordered.
    FloatPredicate {
        False "false", Oeq "oeq", Ogt "ogt", Oge "oge", Olt "olt", Ole "ole", One "one", Ord "ord",
        Uno "uno", Ueq "ueq", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Une "une", True "true",
    }
    RmwOp {
        Xchg "xchg", Add "add", Sub "sub", And "and", Nand "nand", Or "or", Xor "xor",
        Max "max", Min "min", UMax "umax", UMin "umin",
        FAdd "fadd", FSub "fsub", FMax "fmax", FMin "fmin", FMaximum "fmaximum", FMinimum "fminimum",
        UIncWrap "uinc_wrap", UDecWrap "udec_wrap", USubCond "usub_cond", USubSat "usub_sat",
    }
}
