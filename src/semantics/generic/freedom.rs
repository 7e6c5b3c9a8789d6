//! The results other than the ordinary one that LLVM IR allows a float operation.
//!
//! Under `Nondeterminism::Undefined` an operation is computed for each way in which it may read its arguments, and only
//! the bits that all results share are defined. Under `Perturbed` an approximate result also moves as far as it may.

use std::cmp::Ordering;

use fastrand::Rng;
use smallvec::{SmallVec, smallvec};

use super::columns::{Columns, Signature};
use super::element::{Element, ElementType};
use super::float::{Function, is_signalling};
use super::op::{FpOp, SignOp};
use crate::ir::InstFlags;
use crate::semantics::bit_vector::{BitVector, low_bits};
use crate::semantics::format::Format;
use crate::semantics::nondeterminism::{MAX_ULPS, Nondeterminism};
use crate::semantics::word::Word;
use crate::target::Relations;

/// The error of a library function, in units in the last place. It is OpenCL's limit for `exp` and `log`.
const LIBRARY_ULPS: f32 = 3.0;
const FAST_DIV_ULPS: f32 = 2.5;

/// The flags that stand for the freedom which `op` has without any.
pub(super) fn implied_flags(op: FpOp, accuracy: f32) -> InstFlags {
    let mut flags = InstFlags::empty();
    flags.set(InstFlags::CONTRACT, op == FpOp::MulAdd);
    flags.set(InstFlags::AFN, op.is_library_function() || op == FpOp::FastDiv || accuracy > 0.0);
    flags
}

pub(super) fn eval(function: &Function, columns: &mut Columns) {
    let nondeterminism = columns.environment.nondeterminism;
    columns.each(|[a, b, c]| match nondeterminism {
        Nondeterminism::None if a.known & b.known & c.known == u64::MAX => function.ordinary([a.bits, b.bits, c.bits]),
        _ => function.freely([a, b, c], nondeterminism),
    });
}

/// What is certain of an element that may be either of these.
fn either(a: Element, b: Element) -> Element {
    if a.is_poison() || b.is_poison() { Element::POISON } else { a.word().either(b.word()).into() }
}

fn is_quiet_nan(word: Word, format: Format) -> bool {
    word.bits & format.nan() == format.nan()
}

impl Function {
    fn has(&self, flags: InstFlags) -> bool {
        self.signature.flags.intersects(flags)
    }

    #[inline(never)]
    fn freely(&self, words: [Word; 3], nondeterminism: Nondeterminism) -> Element {
        let is_free = nondeterminism != Nondeterminism::None;
        let [Some(a), Some(b), Some(c)] = [0, 1, 2].map(|index| self.readings(index, words[index], is_free)) else {
            return self.of_undefined();
        };
        let pairs = a.iter().flat_map(|&a| b.iter().map(move |&b| (a, b)));
        let triples = pairs.flat_map(|(a, b)| c.iter().map(move |&c| [a, b, c]));
        let result = |bits| if is_free { self.results(bits, nondeterminism) } else { self.ordinary(bits) };
        triples.map(result).reduce(either).expect("each argument has a reading")
    }

    /// The values that an argument may count as. `None` if there are too many.
    fn readings(&self, index: usize, word: Word, is_free: bool) -> Option<SmallVec<[u64; 4]>> {
        let Some(format) = self.arguments[index] else { return Some(smallvec![word.value()?]) };
        // Whatever its free bits are, a NaN is a NaN.
        if is_quiet_nan(word, format) {
            return Some(smallvec![format.nan()]);
        }
        let magnitude = (word & Word::defined(!format.sign())).value()?;
        let flushed = if self.may_flush(format) { format.flush(magnitude) } else { magnitude };
        let has_any_sign = word.value().is_none() || is_free && flushed == 0 && self.has(InstFlags::NSZ);
        let mut readings: SmallVec<_> = smallvec![word.bits];
        if has_any_sign {
            readings.push(word.bits ^ format.sign());
        }
        // LLVM folds `x * 1.0` to `x` in any mode, so only `llvm.canonicalize` is sure to flush.
        if is_free && flushed != magnitude {
            let zeros: SmallVec<[u64; 4]> = readings.iter().map(|&bits| format.flush(bits)).collect();
            if self.op == FpOp::Canonicalize && format != Format::BF16 {
                readings.clear();
            }
            readings.extend(zeros);
        }
        Some(readings)
    }

    /// A bfloat has the mode of a half in LLVM IR, and that of a float in llc's code.
    fn may_flush(&self, format: Format) -> bool {
        self.flushes_input(format) || !self.mode.reads_denormals(format)
    }

    fn of_undefined(&self) -> Element {
        match self.op {
            _ if self.has(InstFlags::NNAN | InstFlags::NINF) => Element::POISON,
            FpOp::Compare(predicate) if predicate.is_empty() || predicate == Relations::all() => {
                Element::defined(predicate.is_all().into())
            }
            _ => Element::undefined(self.signature.result.bits()),
        }
    }

    /// All that LLVM may give for one reading of the arguments.
    fn results(&self, bits: [u64; 3], nondeterminism: Nondeterminism) -> Element {
        let undefined = Element::undefined(self.signature.result.bits());
        let numbers = [0, 1, 2].map(|index| if index < self.arity { self.decode(index, bits[index]) } else { 0.0 });
        let exact = self.encode(numbers, self.compute(numbers));
        let result = match nondeterminism {
            _ if exact.is_poison() => return exact,
            Nondeterminism::Perturbed { flags, seed, lean } => self.perturbed(numbers, exact, flags, seed, lean),
            _ => exact,
        };
        let (Some(format), Some(value)) = (self.result, result.value()) else {
            return if self.op == FpOp::Exponent && !numbers[0].is_finite() { undefined } else { result };
        };
        let signals = numbers.into_iter().any(is_signalling) && self.op != FpOp::Canonicalize;
        let is_min_or_max = matches!(self.op, FpOp::MinNum | FpOp::MaxNum);
        if value & !format.sign() > format.infinity() {
            // An operation that is folded away leaves a signalling NaN as it is.
            let certain = if signals { format.infinity() } else { format.nan() };
            return Word::new(certain, certain | !low_bits(format.bits())).into();
        }
        if signals && (is_min_or_max || matches!(self.op, FpOp::Pow | FpOp::PowI)) {
            return undefined;
        }
        let flushed = if self.flushes_output(format) || !self.mode.writes_denormals(format) {
            format.flush(value)
        } else {
            value
        };
        let must_flush = self.op == FpOp::Canonicalize && format != Format::BF16;
        let word = Word::defined(flushed).either(Word::defined(if must_flush { flushed } else { value }));
        let has_both_zeros = is_min_or_max && numbers[0] == numbers[1] && bits[0] != bits[1];
        let has_any_sign = has_both_zeros || self.has(InstFlags::NSZ) && flushed & !format.sign() == 0;
        if has_any_sign { word.with_bits(format.sign(), Word::UNDEFINED) } else { word }.into()
    }

    /// One of the results that the flags among `granted` allow. Within a run, it depends only on the site and the arguments.
    fn perturbed(
        &self,
        numbers: [f64; 3],
        exact: Element,
        granted: InstFlags,
        seed: u64,
        lean: Option<Ordering>,
    ) -> Element {
        use FpOp::*;
        let Some(format) = self.result else { return exact };
        let own = self.signature.flags & granted;
        let own_seed = Rng::with_seed(seed ^ self.signature.site as u64).u64(..);
        let mut rng =
            Rng::with_seed(numbers.iter().fold(own_seed, |seed, it| Rng::with_seed(seed ^ it.to_bits()).u64(..)));
        let undefined = Element::undefined(format.bits());
        let rounds =
            self.op.is_library_function() || matches!(self.op, Add | Sub | Mul | Div | Fma | MulAdd | Mad | Sqrt);
        let is_rewritten = own.contains(InstFlags::REASSOC) && rounds
            || own.contains(InstFlags::ARCP) && self.op == Div
            || own.contains(InstFlags::AFN) && (self.op.is_library_function() || matches!(self.op, Div | Sqrt));
        let is_approximate = granted.contains(InstFlags::AFN);
        if own.contains(InstFlags::AFN) && self.op == Rem
            || (is_rewritten || is_approximate && self.op == FastDiv) && self.may_leave_range(numbers)
        {
            return undefined;
        }

        // llc scales the argument of these before the hardware sees it, so their error grows with the argument.
        let moves_arguments = is_rewritten || is_approximate && matches!(self.op, Sin | Cos | Pow | PowI);
        let mut moved = numbers;
        for (number, format) in moved.iter_mut().zip(self.arguments).filter(|_| moves_arguments) {
            // Only a whole power of a negative number has a value.
            if let Some(format) = format.filter(|_| !(self.op == Pow && numbers[0] < 0.0 && *number != numbers[0])) {
                *number =
                    format.decode(stepped(format, format.nearest(*number), steps(MAX_ULPS as f32, None, &mut rng)));
            }
        }
        let may_split = self.op == MulAdd && granted.contains(InstFlags::CONTRACT) || self.op == Fma && is_rewritten;
        let value = match self.op {
            _ if may_split && lean.is_some() => {
                let (fused, unfused) = (self.fused(moved), self.unfused(moved));
                if unfused.partial_cmp(&fused) == lean { unfused } else { fused }
            }
            // A compiler mostly treats them all alike, so some runs do too.
            _ if may_split => match Rng::with_seed(seed).u8(..4) {
                0 => self.unfused(moved),
                1 => self.fused(moved),
                _ if rng.bool() => self.unfused(moved),
                _ => self.fused(moved),
            },
            _ => self.compute(moved),
        };
        let Some(bits) = self.encode(moved, value).value() else { return undefined };
        let leans_outwards = lean.map(|lean| lean.is_gt() == (bits & format.sign() == 0));

        let ulps = match self.op {
            Mul if own.contains(InstFlags::CONTRACT) && !is_rewritten => {
                return self.contracted(numbers, bits, leans_outwards.unwrap_or_else(|| rng.bool()));
            }
            // The reciprocal of a root may become one instruction. For a float, llc asks for more than `contract`.
            Sqrt if own.contains(InstFlags::CONTRACT) && format != Format::F32 => 1.0,
            // `afn` lets a double become a half by way of a float.
            Convert(_) if own.contains(InstFlags::AFN) && format.bits() < self.signature.arguments[0].bits() / 2 => 1.0,
            FastDiv if is_approximate => FAST_DIV_ULPS,
            _ if is_approximate && self.op.is_library_function() => LIBRARY_ULPS,
            _ => 0.0,
        };
        let ulps = if is_approximate { self.signature.accuracy.max(ulps) } else { ulps };
        Element::defined(stepped(format, bits, steps(ulps, leans_outwards, &mut rng)))
    }

    /// A product that is fused into a sum is not rounded. That sum lies between those of the product's two neighbours,
    /// so this gives the one further from zero, or the nearer. An exact product stays as it is.
    fn contracted(&self, [a, b, _]: [f64; 3], rounded: u64, is_outwards: bool) -> Element {
        let (format, product) = (self.format, self.format.decode(rounded));
        if !a.is_finite() || !b.is_finite() || a == 0.0 || b == 0.0 {
            return Element::defined(rounded);
        }
        // The excess of a tiny double would itself underflow.
        if !product.is_finite() || product.abs() < format.least_normal().max(f64::MIN_POSITIVE / f64::EPSILON) {
            return Element::undefined(format.bits());
        }
        let excess = a.abs().mul_add(b.abs(), -product.abs());
        let step = if excess == 0.0 || (excess > 0.0) != is_outwards { 0 } else { excess.signum() as i64 };
        Element::defined(stepped(format, rounded, step))
    }

    /// Whether another way to compute this could overflow or underflow where this one does not, or the reverse. The
    /// instructions that approximate a function also flush denormals in every mode.
    fn may_leave_range(&self, numbers @ [a, b, _]: [f64; 3]) -> bool {
        use FpOp::*;
        let safe = self.format.least_normal()..1.0 / self.format.least_normal();
        let is_unsafe = |number: f64| number != 0.0 && !safe.contains(&number.abs());
        let (result, are_finite) = (self.compute(numbers), numbers.iter().all(|number| number.is_finite()));
        match self.op {
            Add | Sub => are_finite && result.abs() >= safe.end,
            Mul | Fma | MulAdd | Mad => {
                are_finite && (result.abs() >= safe.end || a != 0.0 && b != 0.0 && !safe.contains(&(a * b).abs()))
            }
            // Newton's steps make a NaN of a zero or an infinity.
            Div | Sqrt if self.format == Format::F64 && (!are_finite || !result.is_finite()) => true,
            _ => numbers.into_iter().chain([result]).any(|number| number.is_finite() && is_unsafe(number)),
        }
    }
}

/// A number of steps within `ulps` of the exact result. The extremes come most often, since they bound the others.
fn steps(ulps: f32, leans_outwards: Option<bool>, rng: &mut Rng) -> i64 {
    // The rounded result may itself be half a unit from the exact one.
    let most = (ulps + 0.5).min(1e9) as i64;
    match leans_outwards.map_or_else(|| rng.u8(..4), u8::from) {
        0 => -most,
        1 => most,
        _ => rng.i64(-most..=most),
    }
}

/// The float that lies this many steps further from zero. A zero, an infinity and a NaN stay as they are.
fn stepped(format: Format, bits: u64, steps: i64) -> u64 {
    match bits & !format.sign() {
        magnitude if magnitude == 0 || magnitude >= format.infinity() => bits,
        magnitude => bits & format.sign() | magnitude.saturating_add_signed(steps).min(format.infinity()),
    }
}

pub(super) fn eval_on_bits(op: SignOp, signature: &Signature, columns: &mut Columns) {
    let format = signature.arguments[0].format().expect("the types were checked");
    let (sign, other_sign) = (format.sign(), signature.arguments[1].bits() - 1);
    match op {
        SignOp::Neg => columns.each(|[a, _, _]| a ^ Word::defined(sign)),
        SignOp::Abs => columns.each(|[a, _, _]| a.with_bits(sign, Word::ZERO)),
        SignOp::CopySign => columns.each(|[a, b, _]| a.with_field(format.bits() - 1, 1, b >> other_sign)),
        SignOp::IsClass => {
            return columns.each(|[a, classes, _]| {
                let is_in_class = |bits| (classes >> format.class(bits)).bit(0);
                match (a & Word::defined(!sign)).value() {
                    _ if is_quiet_nan(a, format) => is_in_class(format.nan()),
                    Some(_) => is_in_class(a.bits).either(is_in_class(a.greatest())),
                    None => Word::UNDEFINED_FLAG,
                }
            });
        }
    }
    if let (SignOp::CopySign, Some(other)) = (op, signature.arguments[1].format()) {
        let is_free =
            columns.environment.nondeterminism != Nondeterminism::None && signature.flags.contains(InstFlags::NSZ);
        columns.update(|[_, b, _], result| match b.word() {
            b if may_be_ruled_out(b, other, signature.flags) => Element::POISON,
            b if is_free && b.bits & !other.sign() == 0 => either(result, (result.word() ^ Word::defined(sign)).into()),
            _ => result,
        });
    }
    apply_flags(ElementType::Float(format), signature.flags, columns);
}

/// Applies `nnan`, `ninf` and `nsz` to results that are floats which were only copied.
pub(super) fn apply_flags(ty: ElementType, flags: InstFlags, columns: &mut Columns) {
    let Some(format) = ty.format().filter(|_| flags.intersects(InstFlags::NNAN | InstFlags::NINF | InstFlags::NSZ))
    else {
        return;
    };
    let frees_zeros = columns.environment.nondeterminism != Nondeterminism::None && flags.contains(InstFlags::NSZ);
    columns.update(|_, result| match result.word() {
        word if result.is_poison() || may_be_ruled_out(word, format, flags) => Element::POISON,
        word if frees_zeros && word.bits & !format.sign() == 0 => word.with_bits(format.sign(), Word::UNDEFINED).into(),
        _ => result,
    });
}

fn may_be_ruled_out(word: Word, format: Format, flags: InstFlags) -> bool {
    let (least, greatest) = (word.bits & !format.sign(), word.greatest() & low_bits(format.bits() - 1));
    flags.contains(InstFlags::NNAN) && greatest > format.infinity()
        || flags.contains(InstFlags::NINF) && greatest >= format.infinity() && least & !format.infinity() == 0
}
