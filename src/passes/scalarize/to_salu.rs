//! Translates vector instructions to scalar code.
//!
//! Integer instructions are translated from their terms, so fused, 16-bit and 64-bit ones need no rules of their own.
//! Any other instruction needs a scalar opcode with the same sources.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::terms::{Field, Holder, Node, Operator, Term, Terms};
use crate::analysis::{Bounds, Cfg, DefUse, LaneTransfer, Lanes, Strides};
use crate::ir::{Function, IdSet, Inst, NewInst, Operand, RegOperand, VReg};
use crate::passes::optional::{Replacement, literal};
use crate::target::{Family, Features, Flags, LaneMask, Opcode, PhysReg, Role, class, modifier, op};

/// The most SALU instructions for one vector instruction. It keeps a permute or a dot product from being expanded.
const MAX_SCALAR_LENGTH: u32 = 6;

pub(super) struct Analyses<'a> {
    pub cfg: &'a Cfg,
    pub def_use: &'a DefUse,
    pub strides: &'a Strides,
    pub bounds: &'a Bounds,
    pub lanes: &'a Lanes,
    pub scc_is_live: &'a IdSet<Inst>,
}

pub(super) struct Translation {
    pub inst: Inst,
    /// The scalar code. It ends with a copy of the result to the original VGPR.
    pub insts: Vec<NewInst>,
    /// The earlier instructions whose translations this one reads from.
    pub feeders: SmallVec<[Inst; 3]>,
    /// A vector comparison that this one repeats on the SALU.
    pub comparison: Option<Inst>,
}

/// An SGPR that holds a term, and the instruction whose translation defines it.
type Scalars = FxHashMap<Term, (Operand, Inst)>;

/// Translates those of `wanted` that have a scalar form. The result lists definitions before their uses.
pub(super) fn translate(func: &mut Function, analyses: &Analyses, wanted: &IdSet<Inst>) -> Vec<Translation> {
    let (mut translations, mut results) = (Vec::new(), Scalars::default());
    for &block in &analyses.cfg.order {
        // A readfirstlane is reused only until EXEC changes. If no thread was active when it ran, its result is
        // meaningless.
        let mut borrowed = Scalars::default();
        for inst in func.blocks[block].insts.clone() {
            if func.inst(inst).writes_phys(PhysReg::EXEC) || func.inst(inst).is(Flags::CALL) {
                borrowed = Scalars::default();
            }
            if !wanted.contains(inst) {
                continue;
            }
            let known = [&results, &borrowed];
            let replacement = Replacement::new(func);
            let terms = &analyses.strides.terms;
            let mut translator = Translator {
                replacement,
                analyses,
                terms,
                inst,
                known,
                own: Vec::new(),
                feeders: SmallVec::new(),
                comparison: None,
            };
            if translator.instruction().is_some() {
                let Translator { replacement, own, feeders, comparison, .. } = translator;
                for (term, scalar) in own {
                    if terms.maker(term) == inst { &mut results } else { &mut borrowed }.insert(term, (scalar, inst));
                }
                translations.push(Translation { inst, insts: replacement.insts, feeders, comparison });
            }
        }
    }
    translations
}

struct Translator<'a, 'f> {
    replacement: Replacement<'f>,
    analyses: &'a Analyses<'a>,
    terms: &'a Terms,
    inst: Inst,
    known: [&'a Scalars; 2],
    own: Vec<(Term, Operand)>,
    feeders: SmallVec<[Inst; 3]>,
    comparison: Option<Inst>,
}

impl Translator<'_, '_> {
    fn instruction(&mut self) -> Option<()> {
        let result = self.replacement.func.inst(self.inst).result()?.virtual_reg()?;
        let terms = self.terms.of(result);
        let mut dwords = vec![None; terms.len()];
        // The high dword of a sum gives the low one too.
        for (index, &term) in terms.iter().enumerate().rev() {
            if self.analyses.lanes.used[result].overlaps(LaneMask::low(2).moved_up(2 * index as u32)) {
                let scalar = self.scalar(term)?;
                dwords[index] = Some(self.in_register(scalar));
            }
        }
        // Reading back more dwords than the result has would cost more than reading back the result.
        let reads = self.replacement.count(Flags::VALU) as usize;
        let clobbers_scc = self.replacement.insts.iter().any(|new| new.desc.implicit_defs().contains(&PhysReg::SCC));
        let is_worthwhile = !dwords.is_empty()
            && reads <= dwords.iter().flatten().count()
            && self.replacement.count(Flags::SALU) <= MAX_SCALAR_LENGTH;
        (is_worthwhile && !(clobbers_scc && self.analyses.scc_is_live.contains(self.inst)))
            .then(|| self.replacement.assign(result, &dwords))
    }

    fn in_register(&mut self, scalar: Operand) -> RegOperand {
        let isa = self.replacement.func.isa();
        scalar.reg().unwrap_or_else(|| {
            self.replacement.plain(class::SREG_32, NewInst::alu(isa, op::S_MOV_B32, [scalar])).into()
        })
    }

    fn compute<const N: usize>(&mut self, opcode: Opcode, sources: [Operand; N]) -> Operand {
        self.replacement.compute(NewInst::alu(self.replacement.func.isa(), opcode, sources))
    }

    fn scalar(&mut self, term: Term) -> Option<Operand> {
        if let Some(&(_, scalar)) = self.own.iter().find(|own| own.0 == term) {
            return Some(scalar);
        }
        if let Some(&(scalar, feeder)) = self.known.iter().find_map(|known| known.get(&term)) {
            self.feeders.push(feeder);
            return Some(scalar);
        }
        let (node, maker) = (self.terms[term], self.replacement.func.inst(self.terms.maker(term)));
        let is_rearranged = LaneTransfer::of(maker).is_some() && matches!(node, Node::Pack(..) | Node::Field(..));
        let is_computed = maker.id == self.inst || is_rearranged;
        let scalar = match (node, self.terms.holder(term)) {
            (Node::Constant(value), _) => return Some(literal(value)),
            (Node::Undefined, _) => return Some(literal(0)),
            (Node::Escaped, _) => return None,
            (_, Some(holder)) if !is_computed => self.read(holder)?,
            _ => self.expression(term)?,
        };
        // Do not record an SGPR that the input already had, since sharing it does not tie two translations together.
        if scalar.virtual_reg().is_none_or(|vreg| self.terms.holder(term).is_none_or(|holder| holder.vreg != vreg)) {
            self.own.push((term, scalar));
        }
        Some(scalar)
    }

    /// Reads the holder's value into an SGPR. It fails unless the whole dword is uniform, as a readfirstlane requires.
    fn read(&mut self, holder: Holder) -> Option<Operand> {
        let lanes = LaneMask::low(2).moved_up(holder.lane & !1);
        if self.analyses.strides.uniformity.divergent_lanes(holder.vreg).overlaps(lanes) {
            return None;
        }
        let mut dword = self.replacement.dword_around(holder).into();
        if self.replacement.func.class(holder.vreg).is_vgpr() {
            dword = self
                .replacement
                .plain(class::SREG_32_XM0, NewInst::alu(self.replacement.func.isa(), op::V_READFIRSTLANE_B32, [dword]))
                .into();
        }
        Some(if holder.lane % 2 == 1 { self.compute(op::S_LSHR_B32, [dword, literal(16)]) } else { dword })
    }

    fn expression(&mut self, term: Term) -> Option<Operand> {
        Some(match self.terms[term] {
            Node::Binary(operator, a, b) => {
                let sources = [self.scalar(a)?, self.scalar(b)?];
                self.compute(scalar_opcode(operator), sources)
            }
            Node::Field(of, field) => self.field(of, field)?,
            Node::Pack(low, high) if self.terms[high] == Node::Undefined => self.scalar(low)?,
            Node::Pack(low, high) => {
                let halves = [self.scalar(low)?, self.scalar(high)?];
                self.compute(op::S_PACK_LL_B32_B16, halves)
            }
            Node::HighSum { low, .. } => self.wide_sum(low, term)?,
            Node::Select { mask, if_set, if_clear } => {
                let sides = [self.register(if_set)?, self.scalar(if_clear)?];
                self.test(mask)?;
                self.replacement
                    .plain(class::SREG_32, NewInst::alu(self.replacement.func.isa(), op::S_CSELECT_B32, sides))
                    .into()
            }
            Node::Opaque => self.by_opcode()?,
            _ => return None,
        })
    }

    /// Like [`Self::scalar`], but puts a literal in a register. It is used for the first of two sources, because an
    /// instruction can have only one literal.
    fn register(&mut self, term: Term) -> Option<Operand> {
        let scalar = self.scalar(term)?;
        let is_inline = scalar.imm().is_some_and(|value| (-16..=64).contains(&value));
        Some(if is_inline { scalar } else { self.in_register(scalar).into() })
    }

    fn field(&mut self, of: Term, field: Field) -> Option<Operand> {
        let whole = self.scalar(of)?;
        // If the source is only 16 bits wide, the high half of its SGPR is undefined and must be masked off.
        let is_whole = self.terms.holder(of).is_some_and(|holder| holder.lanes == 2);
        let fits = is_whole && i64::from(self.analyses.bounds[of].greatest) <= field.range().1;
        Some(match (field.offset, field.bits, field.signed) {
            (0, ..) if fits => whole,
            (0, 8, true) => self.compute(op::S_SEXT_I32_I8, [whole]),
            (0, 16, true) => self.compute(op::S_SEXT_I32_I16, [whole]),
            (0, _, false) => self.compute(op::S_AND_B32, [whole, literal(field.mask())]),
            (offset, bits, signed) if offset + bits == 32 => {
                self.compute(scalar_opcode(Operator::ShiftRight { signed }), [whole, literal(offset)])
            }
            (offset, bits, signed) => {
                self.compute(if signed { op::S_BFE_I32 } else { op::S_BFE_U32 }, [whole, literal(offset | bits << 16)])
            }
        })
    }

    fn wide_sum(&mut self, low: Term, high: Term) -> Option<Operand> {
        let isa = self.replacement.func.isa();
        let [a, b] = self.terms.wide_sum([low, high])?;
        let (lows, highs) = ([self.register(a[0])?, self.scalar(b[0])?], [self.register(a[1])?, self.scalar(b[1])?]);
        let sum = self.replacement.plain(class::SREG_32, NewInst::alu(isa, op::S_ADD_U32, lows));
        self.own.push((low, sum.into()));
        Some(
            self.replacement
                .plain(class::SREG_32, NewInst::alu(isa, op::S_ADDC_U32, highs).clobbering(PhysReg::SCC))
                .into(),
        )
    }

    /// Sets SCC to the first active thread's bit of `mask`, which all active threads must share.
    fn test(&mut self, mask: VReg) -> Option<()> {
        let isa = self.replacement.func.isa();
        let (func, Analyses { def_use, strides, .. }) = (&*self.replacement.func, self.analyses);
        let compare = def_use.defining_inst(func, mask)?;
        let is_scattered =
            strides.uniformity.flow.leaves_divergent_loop(def_use.block_of(compare.id), def_use.block_of(self.inst));
        if is_scattered || strides.uniformity.is_mixed_mask(mask) {
            return None;
        }
        let (wave, compare) = (func.target.wave, compare.id);
        if let Some(opcode) = self
            .scalar_form(compare)
            .filter(|&opcode| isa.desc(opcode).is(Flags::SOPC) && opcode.comparison().is_some_and(|it| it.bits <= 32))
        {
            let sources = self.sources(compare)?;
            self.replacement.push(NewInst::alu(isa, opcode, sources));
            self.comparison = Some(compare);
        } else {
            let and = NewInst::alu(isa, wave.pick(op::S_AND_B32, op::S_AND_B64), [mask.into(), wave.exec().into()]);
            self.replacement.plain(wave.mask_class(), and);
        }
        Some(())
    }

    fn by_opcode(&mut self) -> Option<Operand> {
        use Family::*;
        let inst = self.replacement.func.inst(self.inst);
        let bytes = [V_CVT_F32_UBYTE0, V_CVT_F32_UBYTE1, V_CVT_F32_UBYTE2, V_CVT_F32_UBYTE3];
        let byte = bytes.iter().position(|&family| family == inst.opcode().family());
        let flags = inst.flags();
        let opcode = self.scalar_form(self.inst)?;
        let mut sources = self.sources(self.inst)?;
        if let Some(byte) = byte {
            let [whole, _] = self.terms.operand(self.inst, Role::Src0)?;
            sources[0] = self.field(whole, Field { offset: 8 * byte as u32, bits: 8, signed: false })?;
        }
        Some(self.replacement.compute(NewInst::alu(self.replacement.func.isa(), opcode, sources).flagged(flags)))
    }

    /// The SALU opcode for `inst`, if this chip has one and the result is not modified.
    fn scalar_form(&self, inst: Inst) -> Option<Opcode> {
        use Family::*;
        let inst = self.replacement.func.inst(inst);
        let vector = match inst.opcode().family() {
            V_CVT_F32_UBYTE0 | V_CVT_F32_UBYTE1 | V_CVT_F32_UBYTE2 | V_CVT_F32_UBYTE3 => op::V_CVT_F32_U32_e64,
            V_FMA_F32 => op::V_FMAC_F32_e64,
            V_FMA_F16 => op::V_FMAC_F16_t16_e64,
            _ => inst.opcode(),
        };
        let scalar = inst.isa().scalar_form(vector)?;
        let is_available = !inst.isa().desc(scalar).implicit_uses().contains(&PhysReg::MODE)
            || inst.func.target.chip.has(Features::SALU_FLOAT);
        let is_plain = [Role::Clamp, Role::Omod, Role::OpSel].into_iter().all(|role| inst.field(role) == 0);
        (is_available && is_plain && !inst.is(Flags::DPP | Flags::SDWA)).then_some(scalar)
    }

    /// The sources of a vector instruction, with their signs as its modifiers have them.
    fn sources(&mut self, inst: Inst) -> Option<SmallVec<[Operand; 3]>> {
        let desc = self.replacement.func.inst(inst).desc();
        // All sources have one width, and the table gives a tied addend no type.
        let sign = 1_u32 << (desc.operands()[desc.index_of(Role::Src0)?].ty.bits().unwrap_or(32).min(32) - 1);
        let source = |(role, modifiers): (Role, Role)| {
            let modifiers = self.replacement.func.inst(inst).field(modifiers);
            let [term, _] =
                self.terms.operand(inst, role).filter(|_| modifiers & !(modifier::NEG | modifier::ABS) == 0)?;
            let value = self.scalar(term)?;
            Some(match (modifiers & modifier::ABS != 0, modifiers & modifier::NEG != 0) {
                // The SALU and the VALU may read the same immediate as different 16-bit constants, so use a register.
                (false, false) if sign == 1 << 15 => self.in_register(value).into(),
                (false, false) => value,
                (false, true) => self.compute(op::S_XOR_B32, [value, literal(sign)]),
                (true, false) => self.compute(op::S_AND_B32, [value, literal(sign - 1)]),
                (true, true) => self.compute(op::S_OR_B32, [value, literal(sign)]),
            })
        };
        Role::SOURCES.into_iter().filter(|&(role, _)| desc.has(role)).map(source).collect()
    }
}

fn scalar_opcode(operator: Operator) -> Opcode {
    let by_sign = |signed, if_signed, otherwise| if signed { if_signed } else { otherwise };
    match operator {
        Operator::Add => op::S_ADD_I32,
        Operator::Subtract => op::S_SUB_I32,
        Operator::Multiply => op::S_MUL_I32,
        Operator::MultiplyHigh { signed } => by_sign(signed, op::S_MUL_HI_I32, op::S_MUL_HI_U32),
        Operator::And => op::S_AND_B32,
        Operator::Or => op::S_OR_B32,
        Operator::Xor => op::S_XOR_B32,
        Operator::ShiftLeft => op::S_LSHL_B32,
        Operator::ShiftRight { signed } => by_sign(signed, op::S_ASHR_I32, op::S_LSHR_B32),
        Operator::Min { signed } => by_sign(signed, op::S_MIN_I32, op::S_MIN_U32),
        Operator::Max { signed } => by_sign(signed, op::S_MAX_I32, op::S_MAX_U32),
    }
}
