//! The yes-or-no properties of an opcode.

bitflags::bitflags! {
    /// Most are LLVM's own, from `MCInstrDesc` and its `TSFlags`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Flags: u64 {
        const SALU = 1 << 0;
        const VALU = 1 << 1;
        const SOP1 = 1 << 2;
        const SOP2 = 1 << 3;
        const SOPC = 1 << 4;
        const SOPK = 1 << 5;
        const SOPP = 1 << 6;
        const VOP1 = 1 << 7;
        const VOP2 = 1 << 8;
        const VOPC = 1 << 9;
        const VOP3 = 1 << 10;
        const VOP3P = 1 << 11;
        const SDWA = 1 << 12;
        const DPP = 1 << 13;
        const TRANS = 1 << 14;
        const MUBUF = 1 << 15;
        const MTBUF = 1 << 16;
        const SMEM = 1 << 17;
        const IMAGE = 1 << 18;
        const EXPORT = 1 << 19;
        /// Flat, global or scratch. `GLOBAL` and `SCRATCH` narrow it.
        const FLAT = 1 << 20;
        const GLOBAL = 1 << 21;
        const SCRATCH = 1 << 22;
        const DS = 1 << 23;
        const SPILL = 1 << 24;
        const LDSDIR = 1 << 25;
        const VINTERP = 1 << 26;
        /// The source modifiers select halves.
        const OP_SEL = 1 << 27;
        const DOT = 1 << 28;
        const ATOMIC = 1 << 29;
        const WMMA = 1 << 30;
        const NEVER_UNIFORM = 1 << 31;
        const GWS = 1 << 32;
        /// More explicit operands may follow the listed ones.
        const VARIADIC = 1 << 33;
        /// Emits no code.
        const META = 1 << 34;
        const RETURN = 1 << 35;
        const CALL = 1 << 36;
        /// Control never reaches the next instruction.
        const BARRIER = 1 << 37;
        const TERMINATOR = 1 << 38;
        const BRANCH = 1 << 39;
        const LOADS = 1 << 40;
        const STORES = 1 << 41;
        const SIDE_EFFECTS = 1 << 42;
        const COMMUTABLE = 1 << 43;
        /// The result depends on which threads are active.
        const CONVERGENT = 1 << 44;
        const GLOBAL_ISEL = 1 << 45;
        /// Assembly spells out `_e32` or `_e64`.
        const SUFFIXED = 1 << 46;
        /// Some operand takes a 16-bit register.
        const HALF_OPERANDS = 1 << 47;
        /// Some input is a thread mask.
        const MASK_INPUTS = 1 << 48;
        /// Some result is a thread mask.
        const MASK_RESULTS = 1 << 49;
        /// Only moves lanes, as COPY, PHI and REG_SEQUENCE do.
        const COPY_LIKE = 1 << 50;
        /// Names registers without using them.
        const DEBUG = 1 << 51;
        /// Writes EXEC without naming it.
        const SETS_EXEC = 1 << 52;
        /// Reads or writes VCC without naming it.
        const IMPLIES_VCC = 1 << 53;
        /// In a pixel shader it reads its operands in the whole quad. LLVM calls this flag `WQM`.
        const DERIVATIVES = 1 << 54;
        /// Helper threads must not execute it. LLVM calls this flag `DisableWQM`.
        const EXACT = 1 << 55;
        /// CDNA's matrix products, and the moves to and from AGPRs.
        const MAI = 1 << 56;
        /// An MFMA that runs on the unit for narrow types.
        const XDL = 1 << 57;
        /// An MFMA of doubles.
        const DGEMM = 1 << 58;
        /// RDNA4's sparse matrix products.
        const SWMMAC = 1 << 59;
        /// RDNA4's `V_S_` opcodes, which run on the VALU but read and write SGPRs.
        const PSEUDO_SCALAR = 1 << 60;

        const VMEM = Self::MUBUF.bits() | Self::MTBUF.bits() | Self::IMAGE.bits() | Self::FLAT.bits();
    }
}
