//! The division helpers, in the sequence that llc selects, against the host's own division.

use super::*;

struct Unit {
    format: Format,
    scale: Alu,
    reciprocal: Alu,
    fma: Alu,
    fmas: Alu,
    fixup: Alu,
}

impl Unit {
    fn new(format: Format, opcodes: [Opcode; 5]) -> Self {
        let [scale, reciprocal, fma, fmas, fixup] = opcodes.map(|opcode| decode(opcode, |_| 0).unwrap().0);
        Self { format, scale, reciprocal, fma, fmas, fixup }
    }

    fn divide(&self, numerator: Word, denominator: Word) -> Word {
        let run =
            |alu: &Alu, sources, flag| eval(alu, &OneThread { sources, flag, ..OneThread::default() }, DEFAULT_MODE);
        let fma = |a, b, c| run(&self.fma, [a, b, c], Word::ZERO).value;
        let constant = |value| Word::defined(self.format.encode(value, Rounding::NearestTiesToEven));

        let divisor = run(&self.scale, [denominator, denominator, numerator], Word::ZERO).value;
        let dividend = run(&self.scale, [numerator, denominator, numerator], Word::ZERO);
        let negated = divisor ^ constant(-0.0);
        let refine = |inverse| fma(fma(negated, inverse, constant(1.0)), inverse, inverse);
        let remainder = |quotient| fma(negated, quotient, dividend.value);

        let mut inverse = refine(run(&self.reciprocal, [divisor; 3], Word::ZERO).value);
        if self.format == Format::F64 {
            inverse = refine(inverse);
        }
        let mut quotient = fma(dividend.value, inverse, constant(-0.0));
        if self.format == Format::F32 {
            quotient = fma(remainder(quotient), inverse, quotient);
        }
        let quotient = run(&self.fmas, [remainder(quotient), inverse, quotient], dividend.flag).value;
        run(&self.fixup, [quotient, denominator, numerator], Word::ZERO).value
    }

    /// The inputs on which the sequence differs from `host`.
    fn failures(&self, host: impl Fn(f64, f64) -> f64) -> Vec<String> {
        let (format, mut rng) = (self.format, Rng::with_seed(1));
        let pairs = (0..20_000).map(|_| [(); 2].map(|()| awkward_float(format, &mut rng)));
        let failures = pairs.filter_map(|[a, b]| {
            let expected = format.encode(host(format.decode(a), format.decode(b)), Rounding::NearestTiesToEven);
            let actual = self.divide(Word::defined(a), Word::defined(b)).bits;
            (actual != expected).then(|| format!("{a:#x} / {b:#x} is {expected:#x}, not {actual:#x}"))
        });
        failures.take(8).collect()
    }
}

#[test]
fn single_precision_is_correctly_rounded() {
    let opcodes = [
        op::V_DIV_SCALE_F32_e64,
        op::V_RCP_F32_e64,
        op::V_FMA_F32_e64,
        op::V_DIV_FMAS_F32_e64,
        op::V_DIV_FIXUP_F32_e64,
    ];
    assert_eq!(Unit::new(Format::F32, opcodes).failures(|a, b| (a as f32 / b as f32).into()), [""; 0]);
}

#[test]
fn double_precision_is_correctly_rounded() {
    let opcodes = [
        op::V_DIV_SCALE_F64_e64,
        op::V_RCP_F64_e64,
        op::V_FMA_F64_e64,
        op::V_DIV_FMAS_F64_e64,
        op::V_DIV_FIXUP_F64_e64,
    ];
    assert_eq!(Unit::new(Format::F64, opcodes).failures(|a, b| a / b), [""; 0]);
}
