//! `D = A * B + C`: WMMA and MFMA, with their sparse and scaled forms.
//!
//! AMD does not document how the float forms round intermediate results. We add the exact products to `C` in double
//! precision, and round the sum once, to nearest. Denormals are kept. Doubles hold the integer forms' sums exactly.

use super::layout::{Row, Shape, Slot};
use super::operands::{Dwords, IntrinsicCall, Number, TupleOperands, with_signs};
use crate::ir::InstRef;
use crate::semantics::format::Format;
use crate::semantics::minifloat::Minifloat;
use crate::semantics::word::Word;
use crate::target::{MatrixLayout, OperandType, Role, Target, modifier};

/// The operands, in order. A sparse product has its indices after `C`, and a scaled one the scales of `A` and `B`.
const A: usize = 0;
const B: usize = 1;
const C: usize = 2;
const INDICES: usize = 3;
const SCALES: usize = 3;

/// How many elements of a row share a scale.
const SCALED_ELEMENTS: usize = 32;

pub(crate) struct MatrixProduct {
    shape: Shape,
    /// The columns of `A`, and the rows of `B`.
    depth: usize,
    factors: [Number; 2],
    sums: Number,
    /// The source modifiers of `A`, `B` and `C`.
    modifiers: [i64; 3],
    clamp: bool,
    /// RDNA3's `TIED` forms preserve the half of each dword of `C` that they do not use.
    keeps_other_half: bool,
    /// If `A` stores only two of each four elements, which set of indices in the index operand says where they go.
    index_key: Option<usize>,
    /// The byte of its scale operand that each factor uses.
    scale_bytes: Option<[u32; 2]>,
    /// The `F8F6F4` forms, whose fields give the formats of the factors.
    has_chosen_formats: bool,
    broadcast: Broadcast,
}

/// MFMA's fields `cbsz`, `abid` and `blgp`, with which it reads a factor from other threads.
#[derive(Clone, Copy, Default)]
struct Broadcast {
    cbsz: usize,
    abid: usize,
    blgp: usize,
}

impl Broadcast {
    /// The block of `A` that `block` uses. Hardware does not define an `abid` beyond the blocks, and here it wraps.
    fn block_of_a(self, block: usize, blocks: usize) -> usize {
        let within_group = (1 << self.cbsz) - 1;
        (block & !within_group | self.abid & within_group) % blocks
    }

    fn thread_of_b(self, thread: usize) -> usize {
        match self.blgp {
            0 => thread,
            1 | 2 => thread % 32 + 32 * (self.blgp - 1),
            3 => (thread + 16) % 64,
            group => thread % 16 + 16 * (group - 4),
        }
    }
}

impl MatrixProduct {
    /// Reads a name such as `mfma f32 16x16x4bf16 1k` or `swmmac f32 16x16x32 fp8 bf8`.
    fn named(words: &[&str], result_bits: u32, target: Target) -> Option<Self> {
        let behaviour = target.isa.behaviour();
        let ([kind, "scale", sums, size, rest @ ..] | [kind, sums, size, rest @ ..]) = words else { return None };
        let is_mfma = matches!(*kind, "mfma" | "smfmac");
        let is_sparse = matches!(*kind, "smfmac" | "swmmac");
        ((is_mfma || is_sparse || *kind == "wmma") && is_mfma == (behaviour.matrices == MatrixLayout::Mfma))
            .then_some(())?;

        let [side, _, tail] = Vec::from_iter(size.splitn(3, 'x'))[..] else { return None };
        let (depth, joined) = tail.split_at(tail.find(|c: char| !c.is_ascii_digit()).unwrap_or(tail.len()));
        let (side, depth) = (side.parse::<usize>().ok()?, depth.parse::<usize>().ok()?);
        let mut types = [joined].into_iter().filter(|word| !word.is_empty()).chain(rest.iter().copied());
        let first = types.next()?;
        let has_chosen_formats = first == "f8f6f4";
        let of_a = Number::named(if has_chosen_formats { "fp8" } else { first }, behaviour)?;
        let of_b = if matches!(first, "fp8" | "bf8") { Number::named(types.next()?, behaviour)? } else { of_a };
        let sums = Number::named(sums, behaviour)?;

        let threads = target.wave.threads() as usize;
        (matches!(side, 4 | 16 | 32) && depth.is_power_of_two() && depth <= 128).then_some(())?;
        let blocks = match behaviour.matrices {
            MatrixLayout::Replicated => threads / 16,
            MatrixLayout::Split => 1,
            MatrixLayout::Mfma => (result_bits / sums.bits()) as usize * threads / (side * side),
        };
        let fills_wave = blocks.is_power_of_two() && (side * blocks..=side * blocks * depth).contains(&threads);
        let product = Self {
            shape: Shape { layout: behaviour.matrices, threads, side, blocks },
            depth,
            factors: [of_a, of_b],
            sums,
            modifiers: [0; 3],
            clamp: false,
            keeps_other_half: rest.contains(&"tied"),
            index_key: is_sparse.then_some(0),
            scale_bytes: None,
            has_chosen_formats,
            broadcast: Broadcast::default(),
        };
        (fills_wave && depth >> u32::from(is_sparse) >= threads / side / blocks && product.result_bits() == result_bits)
            .then_some(product)
    }

    pub(super) fn decode(inst: InstRef, words: &[&str]) -> Option<(Self, Vec<usize>)> {
        let mut product = Self::named(words, 16 * inst.func.lanes(inst.result()?), inst.func.target)?;
        let position = |role| inst.desc().index_of(role);
        let mut operands = vec![position(Role::Src0)?, position(Role::Src1)?, position(Role::Src2)?];
        let modifiers = Role::SOURCES.map(|(_, field)| inst.field(field));
        if product.shape.layout == MatrixLayout::Mfma {
            product.set_fields([Role::Cbsz, Role::Abid, Role::Blgp].map(|role| inst.field(role) as u64))?;
            operands.extend([Role::Index, Role::ScaleSrc0, Role::ScaleSrc1].into_iter().filter_map(position));
            // Each pair of `op_sel` and `op_sel_hi` numbers a byte.
            let bytes = [A, B].map(|factor| (modifiers[factor] / modifier::OP_SEL) as u32 & 3);
            product.scale_bytes = position(Role::ScaleSrc0).map(|_| bytes);
        } else {
            product.set_modifiers(modifiers, inst.field(Role::Clamp) != 0);
            if let Some(key) = &mut product.index_key {
                *key = inst.field(Role::IndexKey) as usize;
                operands.insert(C, inst.desc().operands().iter().position(|spec| spec.tied_to == Some(0))?);
            }
        }
        // On RDNA3, LLVM encodes a constant addend by its size alone, so only these mean the same to it as to hardware.
        let is_plain = |value| value == 0 || product.sums.bits() == 32 && OperandType::I32.is_inline(value);
        let is_misread = inst.operands().get(operands[C])?.imm().is_some_and(|value| !is_plain(value));
        (!(is_misread && product.shape.layout == MatrixLayout::Replicated)).then_some((product, operands))
    }

    pub(super) fn of_intrinsic(call: &IntrinsicCall, words: &[&str]) -> Option<(Self, Vec<usize>)> {
        let mut product = Self::named(words, call.result_bits, call.target)?;
        let is_sparse = product.index_key.is_some();
        let bit_if = |position, bit| Some(if call.flag(position)? { bit } else { 0 });
        let operands = match product.shape.layout {
            MatrixLayout::Mfma if product.has_chosen_formats => {
                product.set_fields([call.constant(3)?, 0, call.constant(4)?])?;
                // LLVM takes two scales that are the constant 0 to mean that there are none.
                let is_scaled = [6, 8].map(|position| call.constant(position)) != [Some(0); 2];
                let bytes = [call.constant(5)? as u32 & 3, call.constant(7)? as u32 & 3];
                product.scale_bytes = is_scaled.then_some(bytes);
                vec![0, 1, 2, 6, 8]
            }
            MatrixLayout::Mfma if is_sparse => {
                product.set_fields([call.constant(4)?, call.constant(5)?, 0])?;
                vec![0, 1, 2, 3]
            }
            MatrixLayout::Mfma => {
                product.set_fields([call.constant(3)?, call.constant(4)?, call.constant(5)?])?;
                vec![0, 1, 2]
            }
            // An argument before each integer factor says whether it is signed.
            _ if product.sums.format().is_none() => {
                let signs = [bit_if(0, modifier::NEG)?, bit_if(2, modifier::NEG)?, 0];
                product.set_modifiers(signs, call.flag(call.arguments.len() - 1)?);
                if is_sparse { vec![1, 3, 4, 5] } else { vec![1, 3, 4] }
            }
            _ if is_sparse => vec![0, 1, 2, 3],
            _ => {
                product.set_modifiers([0, 0, bit_if(3, modifier::OP_SEL).unwrap_or(0)], false);
                vec![0, 1, 2]
            }
        };
        // RDNA3 and RDNA4 have intrinsics of the same names, which differ in the sizes of their operands.
        let has_size = |factor: usize| {
            let needed = (product.row(factor).items as u32 * product.factors[factor].bits()).max(32);
            let given = call.arguments.get(operands[factor]).map_or(0, |argument| argument.bits);
            given == needed || given > needed && product.has_chosen_formats
        };
        (has_size(A) && has_size(B)).then_some((product, operands))
    }

    /// WMMA's modifiers. On an integer factor, `neg` says that the elements are signed.
    fn set_modifiers(&mut self, modifiers: [i64; 3], clamp: bool) {
        (self.modifiers, self.clamp) = (modifiers, clamp);
        for (factor, modifiers) in self.factors.iter_mut().zip(&mut self.modifiers) {
            if let Number::Integer { is_signed, .. } = factor {
                *is_signed = std::mem::take(modifiers) & modifier::NEG != 0;
            }
        }
    }

    /// MFMA's three fields, which several forms put to other uses.
    fn set_fields(&mut self, [cbsz, abid, blgp]: [u64; 3]) -> Option<()> {
        const FORMATS: [Minifloat; 5] =
            [Minifloat::FP8, Minifloat::BF8, Minifloat::FP6, Minifloat::BF6, Minifloat::FP4];
        let (cbsz, abid, blgp) = (cbsz as usize & 7, abid as usize & 15, blgp as usize & 7);
        if self.has_chosen_formats {
            self.factors = [*FORMATS.get(cbsz)?, *FORMATS.get(blgp)?].map(Number::Minifloat);
        } else if let Some(key) = &mut self.index_key {
            *key = if cbsz & 3 == 0 { abid } else { 0 };
        } else if self.is_double() {
            self.modifiers = [A, B, C].map(|operand| if blgp >> operand & 1 != 0 { modifier::NEG } else { 0 });
        } else {
            self.broadcast = Broadcast { cbsz, abid, blgp };
        }
        Some(())
    }

    fn is_double(&self) -> bool {
        self.sums.bits() == 64
    }

    /// The distance between two elements of `C` or `D`. RDNA3 gives even a 16-bit one a whole dword.
    fn sum_stride(&self) -> u32 {
        if self.shape.layout == MatrixLayout::Replicated { 32 } else { self.sums.bits() }
    }

    fn result_bits(&self) -> u32 {
        self.shape.sums() as u32 * self.sum_stride()
    }

    pub(super) fn operand_format(&self, operand: usize) -> Option<Format> {
        [self.factors[A], self.factors[B], self.sums].get(operand)?.format()
    }

    pub(super) fn constant_bits(&self, operand: usize) -> u32 {
        if operand == C { self.sum_stride() } else { 32 }
    }

    fn row(&self, factor: usize) -> Row {
        let len = if factor == A && self.index_key.is_some() { self.depth / 2 } else { self.depth };
        let bits = self.factors[factor].bits();
        let whole = self.shape.row(len, bits, 1);
        // CDNA4 deals out an operand of eight dwords as two of four.
        let is_two_operands = self.shape.layout == MatrixLayout::Mfma && whole.items as u32 * bits == 256;
        if is_two_operands { self.shape.row(len, bits, 2) } else { whole }
    }

    /// Row `index` of `A`, or column `index` of `B`, as pairs of a position and an element. `None` if any is undefined.
    fn factor(&self, operands: &TupleOperands, factor: usize, block: usize, index: usize) -> Option<Vec<(usize, f64)>> {
        let (row, ty) = (self.row(factor), self.factors[factor]);
        let block = if factor == A { self.broadcast.block_of_a(block, self.shape.blocks) } else { block };
        let element = |k: usize| {
            let Slot { thread, item } = self.shape.factor(row, block, index, k);
            let thread = if factor == B { self.broadcast.thread_of_b(thread) } else { thread };
            let mut value = ty.decode(operands.active_field(factor, thread, item as u32 * ty.bits(), ty.bits()))?;
            if self.modifiers[factor] & if item % 2 == 0 { modifier::NEG } else { modifier::NEG_HI } != 0 {
                value = -value;
            }
            if let Some(bytes) = self.scale_bytes {
                let holder = index + self.shape.side * (k / SCALED_ELEMENTS);
                let exponent = operands.active_field(SCALES + factor, holder, 8 * bytes[factor], 8).value()?;
                value = if exponent == 0xff { f64::NAN } else { libm::scalbn(value, exponent as i32 - 127) };
            }
            let Some(key) = self.index_key.filter(|_| factor == A) else { return Some((k, value)) };
            let offset = 2 * ((key % 16 * row.items + item) % 16) as u32;
            Some((k / 2 * 4 + operands.active_field(INDICES, thread, offset, 2).value()? as usize, value))
        };
        (0..row.len).map(element).collect()
    }

    pub(super) fn eval(&self, operands: &TupleOperands) -> Dwords {
        let Shape { side, blocks, layout, .. } = self.shape;
        let (stride, bits) = (self.sum_stride(), self.sums.bits());
        let is_high = layout == MatrixLayout::Replicated && bits == 16 && self.modifiers[C] & modifier::OP_SEL != 0;
        let mut result = Dwords::new(self.result_bits());
        let (mut rows, mut columns) = (vec![None; blocks * side], vec![None; blocks * side]);
        for thread in operands.active_threads() {
            for item in 0..self.shape.sums() {
                let (block, index) = self.shape.sum(Slot { thread, item }, self.is_double());
                let row = rows[block * side + index].get_or_insert_with(|| self.factor(operands, A, block, index));
                let column = columns[block * side + thread % side]
                    .get_or_insert_with(|| self.factor(operands, B, block, thread % side));
                let start = item as u32 * stride;
                if self.keeps_other_half {
                    result.set(thread, start, stride, operands.field(C, thread, start, stride));
                }
                let offset = start + 16 * u32::from(is_high);
                let sum = self.sum(row.as_deref(), column.as_deref(), operands.field(C, thread, offset, bits));
                result.set(thread, offset, bits, sum.map_or(Word::UNDEFINED, Word::defined));
            }
        }
        result
    }

    fn sum(&self, row: Option<&[(usize, f64)]>, column: Option<&[(usize, f64)]>, addend: Word) -> Option<u64> {
        let (terms, column) = (row?.iter(), column?);
        let addend = with_signs(self.sums.decode(addend)?, self.modifiers[C]);
        let sum = match self.is_double() {
            true => terms.fold(addend, |sum, &(k, a)| a.mul_add(column[k].1, sum)),
            false => terms.fold(addend, |sum, &(k, a)| sum + a * column[k].1),
        };
        Some(match self.sums.format() {
            Some(format) => format.nearest(sum),
            None if self.clamp => sum as i32 as u64,
            None => sum as i64 as u64,
        })
    }
}
