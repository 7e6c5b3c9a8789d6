//! The integer instructions as expressions. A scalar one is read as the vector one that its recipe names.

use smallvec::{SmallVec, smallvec};

use super::Operator::{self, Add, And, Max, Min, Multiply, MultiplyHigh, Or, ShiftLeft, ShiftRight, Subtract, Xor};
use super::build::{Builder, Dwords};
use super::{Field, Node, Term, Wide};
use crate::ir::Operand;
use crate::target::recipes::{Bitwise, Recipe};
use crate::target::{Family, Flags, Role, SubReg, modifier};

impl Builder<'_> {
    /// The dwords of the first result.
    pub fn decode(&mut self) -> Option<Dwords> {
        let (inst, opcode) = (self.inst, self.inst.opcode());
        let lanes = inst.func.lanes(inst.result()?);
        let has_modifiers = [Role::Clamp, Role::Omod, Role::OpSel, Role::OpSelHi, Role::NegLo, Role::NegHi]
            .into_iter()
            .any(|role| inst.field(role) != 0);
        if !inst.is(Flags::VALU | Flags::SALU) || inst.is(Flags::DPP | Flags::SDWA | Flags::SOPK) || has_modifiers {
            return None;
        }
        let inputs = inst.desc().operands().iter().zip(inst.operands()).skip(inst.desc().result_count());
        let sources = inputs.filter(|(spec, _)| spec.class(inst.func.target.wave).is_some() || spec.takes_constants());
        let sources: SmallVec<[Operand; 3]> = sources.map(|(_, &source)| source).collect();
        if inst.is(Flags::VOP3P) {
            return Some(smallvec![if inst.is(Flags::DOT) { self.dot(&sources)? } else { self.packed(&sources)? }]);
        }
        if Role::SOURCES.iter().any(|&(_, modifiers)| inst.field(modifiers) != 0) {
            return None;
        }
        if lanes == 4 {
            return Some(self.wide(&sources)?.into());
        }
        let values = sources.iter().map(|&source| self.read(source, 0)).collect::<Option<SmallVec<[Term; 3]>>>()?;
        let family = opcode.family();
        let result = match inst.is(Flags::SALU) {
            true => self.scalar(Recipe::of(inst.desc())?, &values)?,
            false => self.dword(family, &values).or_else(|| self.half_result(family, &values, lanes))?,
        };
        Some(smallvec![result])
    }

    fn scalar(&mut self, recipe: Recipe, values: &[Term]) -> Option<Term> {
        Some(match (recipe, values) {
            (Recipe::Move, &[a]) => a,
            (Recipe::Same(vector) | Recipe::Bitwise(Bitwise::Plain(vector)) | Recipe::Extremum(vector, _), _) => {
                self.dword(vector.family(), values)?
            }
            (Recipe::Shift(vector), &[a, amount]) => self.dword(vector.family(), &[amount, a])?,
            (Recipe::Add { subtract, carry_in: false, .. }, &[a, b]) => {
                self.binary(if subtract { Subtract } else { Add }, a, b)
            }
            (Recipe::ShiftAdd(amount), &[a, b]) => {
                let shifted = self.with_constant(ShiftLeft, a, amount as u32);
                self.binary(Add, shifted, b)
            }
            (Recipe::SignExtend(bits), &[a]) => self.field(a, Field::low(bits as u32, true)),
            (Recipe::Extract { signed }, &[a, place]) => {
                let place = self.terms.constant(place)?;
                self.extract(a, place % 32, (place >> 16) % 128, signed)?
            }
            (Recipe::Pack(low, high), &[a, b]) => {
                let (low, high) = (self.chosen_half(a, low == SubReg::HI16), self.chosen_half(b, high == SubReg::HI16));
                self.pack(low, high)
            }
            _ => return None,
        })
    }

    /// The vector operations whose result is one dword.
    fn dword(&mut self, family: Family, values: &[Term]) -> Option<Term> {
        use Family::*;
        let is_signed = matches!(family, V_BFE_I32 | V_MUL_I32_I24 | V_MUL_HI_I32_I24 | V_MAD_I32_I24 | V_MAD_I32_I16);
        Some(match (family, values) {
            (V_MOV_B32, &[a]) => a,
            (V_NOT_B32, &[a]) => self.with_constant(Xor, a, u32::MAX),
            (V_CVT_I32_I16 | V_CVT_U32_U16, &[a]) => self.field(a, Field::low(16, family == V_CVT_I32_I16)),
            (V_BFE_I32 | V_BFE_U32, &[a, offset, bits]) => {
                self.extract(a, self.terms.constant(offset)? % 32, self.terms.constant(bits)? % 32, is_signed)?
            }
            (V_MUL_I32_I24 | V_MUL_U32_U24, &[a, b]) => self.narrowed(Multiply, [a, b], Field::low(24, is_signed)),
            (V_MUL_HI_I32_I24 | V_MUL_HI_U32_U24, &[a, b]) => {
                self.narrowed(MultiplyHigh { signed: is_signed }, [a, b], Field::low(24, is_signed))
            }
            (V_MAD_I32_I24 | V_MAD_U32_U24 | V_MAD_I32_I16 | V_MAD_U32_U16, &[a, b, c]) => {
                let bits = if matches!(family, V_MAD_I32_I24 | V_MAD_U32_U24) { 24 } else { 16 };
                let product = self.narrowed(Multiply, [a, b], Field::low(bits, is_signed));
                self.binary(Add, product, c)
            }
            (V_CNDMASK_B32, &[if_clear, if_set, _]) => self.select(if_set, if_clear)?,
            (V_BFI_B32, &[mask, a, b]) => {
                let others = self.with_constant(Xor, mask, u32::MAX);
                let (a, b) = (self.binary(And, a, mask), self.binary(And, b, others));
                self.binary(Or, a, b)
            }
            (V_ALIGNBIT_B32, &[high, low, amount]) => {
                let amount = self.low_half(amount);
                self.funnel([low, high], self.terms.constant(amount)? % 32)
            }
            (V_PERM_B32, &[high, low, selector]) => self.permute([low, high], self.terms.constant(selector)?)?,
            (V_MBCNT_LO_U32_B32 | V_MBCNT_HI_U32_B32, &[mask, b]) if self.terms.constant(mask) == Some(u32::MAX) => {
                let count = self.add(Node::ThreadsBefore { in_high_half: family == V_MBCNT_HI_U32_B32 });
                self.binary(Add, count, b)
            }
            (V_SUBREV_U32 | V_SUBREV_CO_U32 | V_LSHLREV_B32 | V_LSHRREV_B32 | V_ASHRREV_I32, &[a, b]) => {
                self.binary(operator(family)?, b, a)
            }
            (_, &[a, b]) => self.binary(operator(family)?, a, b),
            (_, &[a, b, c]) => {
                let (first, second) = fused_operators(family)?;
                let inner = self.binary(first, a, b);
                self.binary(second, inner, c)
            }
            _ => return None,
        })
    }

    /// In a whole register, a 16-bit result says nothing of the other half.
    fn half_result(&mut self, family: Family, values: &[Term], lanes: u32) -> Option<Term> {
        let halves: SmallVec<[Term; 3]> = values.iter().map(|&value| self.low_half(value)).collect();
        let half = self.half_operation(family, &halves)?;
        if lanes == 1 {
            return Some(half);
        }
        let other = self.add(Node::Undefined);
        Some(self.pack(half, other))
    }

    fn half_operation(&mut self, family: Family, values: &[Term]) -> Option<Term> {
        use Family::*;
        Some(match (family, values) {
            (V_MOV_B16, &[a]) => a,
            (V_NOT_B16, &[a]) => self.with_constant(Xor, a, u32::MAX),
            (V_AND_B16, &[a, b]) => {
                let [a, b] = [a, b].map(|x| self.terms.constant(x).map_or(x, |mask| self.constant(mask & 0xffff)));
                self.binary(And, a, b)
            }
            (V_OR_B16, &[a, b]) => self.binary(Or, a, b),
            (V_XOR_B16, &[a, b]) => self.binary(Xor, a, b),
            (V_ADD_NC_U16 | V_ADD_I16 | V_PK_ADD_U16 | V_PK_ADD_I16, &[a, b]) => self.binary(Add, a, b),
            (V_SUB_NC_U16 | V_SUB_I16 | V_PK_SUB_U16 | V_PK_SUB_I16, &[a, b]) => self.binary(Subtract, a, b),
            (V_MUL_LO_U16 | V_PK_MUL_LO_U16, &[a, b]) => self.binary(Multiply, a, b),
            (V_MAD_U16 | V_MAD_I16 | V_PK_MAD_U16 | V_PK_MAD_I16, &[a, b, c]) => {
                let product = self.binary(Multiply, a, b);
                self.binary(Add, product, c)
            }
            (V_LSHLREV_B16 | V_PK_LSHLREV_B16, &[amount, a]) => {
                let amount = self.with_constant(And, amount, 15);
                self.binary(ShiftLeft, a, amount)
            }
            (V_LSHRREV_B16 | V_PK_LSHRREV_B16 | V_ASHRREV_I16 | V_PK_ASHRREV_I16, &[amount, a]) => {
                let signed = matches!(family, V_ASHRREV_I16 | V_PK_ASHRREV_I16);
                self.field(a, Field::above(self.terms.constant(amount)? % 16, 16, signed))
            }
            (V_CNDMASK_B16, &[if_clear, if_set, _]) => self.select(if_set, if_clear)?,
            _ => return None,
        })
    }

    /// A packed operation is two 16-bit ones, on the halves that the modifiers choose.
    fn packed(&mut self, sources: &[Operand]) -> Option<Term> {
        let mut element = |selector: i64| {
            let mut halves = SmallVec::<[Term; 3]>::new();
            for (&source, (_, modifiers)) in sources.iter().zip(Role::SOURCES) {
                let modifiers = self.inst.field(modifiers);
                if source.reg().is_none() || modifiers & (modifier::NEG | modifier::NEG_HI) != 0 {
                    return None;
                }
                let dword = self.read(source, 0)?;
                halves.push(self.chosen_half(dword, modifiers & selector != 0));
            }
            self.half_operation(self.inst.opcode().family(), &halves)
        };
        let (low, high) = (element(modifier::OP_SEL)?, element(modifier::OP_SEL_HI)?);
        Some(self.pack(low, high))
    }

    /// Selection forms some dot products itself, often from scattered bytes that a longer sum could pair better.
    fn dot(&mut self, sources: &[Operand]) -> Option<Term> {
        use Family::*;
        let family = self.inst.opcode().family();
        let bits = match family {
            V_DOT4_U32_U8 | V_DOT4_I32_IU8 => 8,
            V_DOT8_U32_U4 | V_DOT8_I32_IU4 => 4,
            _ => return None,
        };
        let modifiers = Role::SOURCES.map(|(_, modifiers)| self.inst.field(modifiers));
        let sign = if matches!(family, V_DOT4_I32_IU8 | V_DOT8_I32_IU4) { modifier::NEG } else { 0 };
        let &[a, b, sum] = sources else { return None };
        if (modifiers[0] | modifiers[1]) & !sign != modifier::OP_SEL_HI || modifiers[2] != modifier::OP_SEL_HI {
            return None;
        }
        let (factors, sum) = ([self.read(a, 0)?, self.read(b, 0)?], self.read(sum, 0)?);
        Some((0..32).step_by(bits as usize).fold(sum, |sum, offset| {
            let [a, b] =
                [0, 1].map(|at| self.field(factors[at], Field { offset, bits, signed: modifiers[at] & sign != 0 }));
            let product = self.binary(Multiply, a, b);
            self.binary(Add, sum, product)
        }))
    }

    fn wide(&mut self, sources: &[Operand]) -> Option<Wide> {
        use Family::*;
        let family = self.inst.opcode().family();
        match (family, sources) {
            (S_MOV_B64 | S_MOV_B64_IMM_PSEUDO | V_MOV_B64_PSEUDO, &[a]) => self.read_wide(a),
            (S_ADD_U64_PSEUDO | V_ADD_U64_PSEUDO, &[a, b]) => {
                let (a, b) = (self.read_wide(a)?, self.read_wide(b)?);
                Some(self.wide_add(a, b))
            }
            (V_MAD_U64_U32 | V_MAD_I64_I32, &[a, b, c]) => {
                let (a, b, c) = (self.read(a, 0)?, self.read(b, 0)?, self.read_wide(c)?);
                let product =
                    [Multiply, MultiplyHigh { signed: family == V_MAD_I64_I32 }].map(|it| self.binary(it, a, b));
                Some(if c.map(|dword| self.terms.constant(dword)) == [Some(0); 2] {
                    product
                } else {
                    self.wide_add(product, c)
                })
            }
            (V_LSHLREV_B64, &[amount, a]) | (S_LSHL_B64, &[a, amount]) => {
                let (a, amount) = (self.read_wide(a)?, self.wide_shift_amount(amount)?);
                Some([self.with_constant(ShiftLeft, a[0], amount), self.funnel(a, 32 - amount)])
            }
            (V_LSHRREV_B64 | V_ASHRREV_I64, &[amount, a]) | (S_LSHR_B64 | S_ASHR_I64, &[a, amount]) => {
                let (a, amount) = (self.read_wide(a)?, self.wide_shift_amount(amount)?);
                let kept = Field::above(amount, 32, matches!(family, V_ASHRREV_I64 | S_ASHR_I64));
                Some([self.funnel(a, amount), self.field(a[1], kept)])
            }
            _ => None,
        }
    }

    /// Selection has already split the shifts by 32 or more.
    fn wide_shift_amount(&mut self, amount: Operand) -> Option<u32> {
        let amount = self.read(amount, 0)?;
        self.terms.constant(amount).filter(|amount| (1..32).contains(amount))
    }

    fn wide_add(&mut self, a: Wide, b: Wide) -> Wide {
        let low = self.add(Node::Binary(Add, a[0], b[0]));
        [low, self.add(Node::HighSum { low, addends: [a[1], b[1]] })]
    }

    /// The dword that starts `offset` bits into `value`.
    fn funnel(&mut self, [low, high]: Wide, offset: u32) -> Term {
        if offset == 0 {
            return low;
        }
        let (low, high) =
            (self.field(low, Field::above(offset, 32, false)), self.with_constant(ShiftLeft, high, 32 - offset));
        self.binary(Or, low, high)
    }

    fn permute(&mut self, bytes: Wide, selector: u32) -> Option<Term> {
        let mut result = self.constant(0);
        for (position, choice) in (0..).zip(selector.to_le_bytes().map(u32::from)) {
            let byte = match choice {
                0..8 => {
                    self.field(bytes[choice as usize / 4], Field { offset: choice % 4 * 8, bits: 8, signed: false })
                }
                8..12 => return None,
                12 => continue,
                _ => self.constant(0xff),
            };
            let placed = self.with_constant(ShiftLeft, byte, 8 * position);
            result = self.binary(Or, result, placed);
        }
        Some(result)
    }

    fn select(&mut self, if_set: Term, if_clear: Term) -> Option<Term> {
        let mask = self.inst.reg(Role::Src2).filter(|mask| mask.reads() && mask.sub.is_whole())?.virtual_reg()?;
        Some(self.add(Node::Select { mask, if_set, if_clear }))
    }

    fn extract(&mut self, of: Term, offset: u32, bits: u32, signed: bool) -> Option<Term> {
        (bits > 0 && offset + bits <= 32).then(|| self.field(of, Field { offset, bits, signed }))
    }

    fn narrowed(&mut self, operator: Operator, operands: [Term; 2], field: Field) -> Term {
        let [a, b] = operands.map(|operand| self.field(operand, field));
        self.binary(operator, a, b)
    }

    fn with_constant(&mut self, operator: Operator, a: Term, constant: u32) -> Term {
        let constant = self.constant(constant);
        self.binary(operator, a, constant)
    }

    fn chosen_half(&mut self, of: Term, is_high: bool) -> Term {
        if is_high { self.high_half(of) } else { self.low_half(of) }
    }
}

fn operator(family: Family) -> Option<Operator> {
    use Family::*;
    Some(match family {
        V_ADD_U32 | V_ADD_I32 | V_ADD_CO_U32 => Add,
        V_SUB_U32 | V_SUB_I32 | V_SUB_CO_U32 | V_SUBREV_U32 | V_SUBREV_CO_U32 => Subtract,
        V_MUL_LO_U32 => Multiply,
        V_MUL_HI_U32 | V_MUL_HI_I32 => MultiplyHigh { signed: family == V_MUL_HI_I32 },
        V_AND_B32 => And,
        V_OR_B32 => Or,
        V_XOR_B32 => Xor,
        V_LSHLREV_B32 => ShiftLeft,
        V_LSHRREV_B32 | V_ASHRREV_I32 => ShiftRight { signed: family == V_ASHRREV_I32 },
        V_MIN_U32 | V_MIN_I32 => Min { signed: family == V_MIN_I32 },
        V_MAX_U32 | V_MAX_I32 => Max { signed: family == V_MAX_I32 },
        _ => return None,
    })
}

/// The operator between the first two sources, and the one between that result and the third.
fn fused_operators(family: Family) -> Option<(Operator, Operator)> {
    use Family::*;
    Some(match family {
        V_ADD3_U32 => (Add, Add),
        V_OR3_B32 => (Or, Or),
        V_XOR3_B32 => (Xor, Xor),
        V_AND_OR_B32 => (And, Or),
        V_XAD_U32 => (Xor, Add),
        V_LSHL_ADD_U32 => (ShiftLeft, Add),
        V_LSHL_OR_B32 => (ShiftLeft, Or),
        V_ADD_LSHL_U32 => (Add, ShiftLeft),
        V_MIN3_U32 | V_MIN3_I32 => (Min { signed: family == V_MIN3_I32 }, Min { signed: family == V_MIN3_I32 }),
        V_MAX3_U32 | V_MAX3_I32 => (Max { signed: family == V_MAX3_I32 }, Max { signed: family == V_MAX3_I32 }),
        _ => return None,
    })
}
