//! Holds the operations to Rust's own integers and to `rustc_apfloat`, and the two integer paths to each other.

use fastrand::Rng;
use rustc_apfloat::Float;
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};

use super::columns::{Columns, Signature, UndefinedBehaviour, ZEROS};
use super::*;
use crate::ir::{FloatMode, InstFlags};
use crate::semantics::tests::awkward_float;
use crate::semantics::{Carries, Format, Nondeterminism, Rules, Word, low_bits};

const I1: ValueType = ValueType::integer(1);
const I32: ValueType = ValueType::integer(32);
const I128: ValueType = ValueType::integer(128);
const F32: ValueType = ValueType { element: ElementType::Float(Format::F32), count: 1 };
const NO_FLAGS: InstFlags = InstFlags::empty();

fn environment(nondeterminism: Nondeterminism) -> Environment {
    let rules = Rules { mode: FloatMode::default().into(), carries: Carries::Bounded };
    Environment { threads: 1, active: 1, rules, nondeterminism }
}

fn op(name: &str) -> Op {
    let (kind, predicate) = name.split_once(' ').unwrap_or_default();
    match kind {
        "icmp" => Op::of_icmp(predicate),
        "fcmp" => Op::of_fcmp(predicate),
        _ => Op::of_instruction(name).or(Op::of_intrinsic(&format!("llvm.{name}"), &[])),
    }
    .unwrap()
}

fn operation(name: &str, flags: InstFlags, arguments: &[ValueType], result: ValueType) -> Operation {
    Operation::new(op(name), flags, arguments, &[result]).unwrap()
}

/// The result in one thread, for arguments of one column each.
fn eval_in(environment: &Environment, operation: &Operation, arguments: &[Element]) -> Element {
    let mut result = [Element::ZERO];
    operation.eval(environment, &Vec::from_iter(arguments.chunks(1)), &mut result).unwrap();
    result[0]
}

/// The columns of all the results, for defined arguments.
fn columns_of(name: &str, arguments: &[(ValueType, u128)], results: &[ValueType]) -> Vec<Element> {
    let split = |&(ty, mut value): &(ValueType, u128)| {
        let mut columns = Vec::new();
        for width in ty.column_widths() {
            columns.push(Element::defined(value as u64 & low_bits(width)));
            value >>= width;
        }
        columns
    };
    let (types, columns): (Vec<_>, Vec<_>) = arguments.iter().map(|argument| (argument.0, split(argument))).unzip();
    let mut found = vec![Element::ZERO; results.iter().map(|ty| ty.columns()).sum()];
    let operation = Operation::new(op(name), NO_FLAGS, &types, results).unwrap();
    operation
        .eval(&environment(Nondeterminism::None), &Vec::from_iter(columns.iter().map(|it| &it[..])), &mut found)
        .unwrap();
    found
}

/// `None` for poison.
fn number(name: &str, arguments: &[(ValueType, u128)], result: ValueType) -> Option<u128> {
    let columns = columns_of(name, arguments, &[result]).into_iter().zip(result.column_widths().collect::<Vec<_>>());
    columns.rev().try_fold(0, |high: u128, (column, width)| Some(high << width | u128::from(column.value()?)))
}

fn awkward_integer(bits: u32, rng: &mut Rng) -> u128 {
    let (small, power) = (rng.u128(..=u128::from(bits)), 1 << rng.u32(..bits));
    [rng.u128(..), small, !small, power, power - 1, 1 << (bits - 1)][rng.usize(..6)] & (u128::MAX >> (128 - bits))
}

macro_rules! agrees_with_rust {
    ($test:ident, $unsigned:ty, $signed:ty) => {
        #[test]
        fn $test() {
            let (mut rng, bits) = (Rng::with_seed(1), <$unsigned>::BITS);
            let ty = ValueType::integer(bits);
            for _ in 0..300 {
                let [a, b] = [(); 2].map(|()| awkward_integer(bits, &mut rng) as $unsigned);
                let (x, y, amount) = (a as $signed, b as $signed, b.try_into().unwrap_or(u32::MAX));
                let expect = |name: &str, arguments: &[$unsigned], expected: Option<$unsigned>| {
                    let arguments = Vec::from_iter(arguments.iter().map(|&it| (ty, it as u128)));
                    assert_eq!(number(name, &arguments, ty), expected.map(|it| it as u128), "{name} {a:#x} {b:#x}");
                };
                let signed = |value: $signed| value as $unsigned;
                expect("add", &[a, b], Some(a.wrapping_add(b)));
                expect("sub", &[a, b], Some(a.wrapping_sub(b)));
                expect("mul", &[a, b], Some(a.wrapping_mul(b)));
                expect("shl", &[a, b], a.checked_shl(amount));
                expect("lshr", &[a, b], a.checked_shr(amount));
                expect("ashr", &[a, b], x.checked_shr(amount).map(signed));
                expect("uadd.sat", &[a, b], Some(a.saturating_add(b)));
                expect("ssub.sat", &[a, b], Some(signed(x.saturating_sub(y))));
                expect("smin", &[a, b], Some(signed(x.min(y))));
                expect("umax", &[a, b], Some(a.max(b)));
                expect("scmp", &[a, b], Some(signed(x.cmp(&y) as $signed)));
                expect("icmp sle", &[a, b], Some((x <= y).into()));
                expect("icmp ugt", &[a, b], Some((a > b).into()));
                expect("fshl", &[a, a, b], Some(a.rotate_left(b as u32 % bits)));
                expect("fshr", &[a, a, b], Some(a.rotate_right(b as u32 % bits)));
                expect("abs", &[a], Some(x.unsigned_abs()));
                expect("ctlz", &[a], Some(a.leading_zeros() as $unsigned));
                expect("cttz", &[a], Some(a.trailing_zeros() as $unsigned));
                expect("ctpop", &[a], Some(a.count_ones() as $unsigned));
                expect("bitreverse", &[a], Some(a.reverse_bits()));
                expect("bswap", &[a], Some(a.swap_bytes()));
                if let Some(quotient) = x.checked_div(y) {
                    expect("sdiv", &[a, b], Some(signed(quotient)));
                    expect("srem", &[a, b], Some(signed(x % y)));
                    expect("udiv", &[a, b], Some(a / b));
                }
                for (name, overflows) in [("umul", a.checked_mul(b).is_none()), ("sadd", x.checked_add(y).is_none())] {
                    let found =
                        columns_of(&format!("{name}.with.overflow"), &[(ty, a as u128), (ty, b as u128)], &[ty, I1]);
                    assert_eq!(found.last(), Some(&Element::defined(overflows.into())), "{name} {a:#x} {b:#x}");
                }
                let float = f32::from_bits(awkward_float(Format::F32, &mut rng) as u32);
                assert_eq!(number("sitofp", &[(ty, a as u128)], F32), Some((x as f32).to_bits().into()), "{x}");
                assert_eq!(number("uitofp", &[(ty, a as u128)], F32), Some((a as f32).to_bits().into()), "{a}");
                let saturated = number("fptosi.sat", &[(F32, float.to_bits().into())], ty);
                assert_eq!(saturated, Some(signed(float as $signed) as u128), "{float}");
                let fits = float.is_finite() && float > -1.0 && f64::from(float) < 2_f64.powi(bits as i32);
                let exact = number("fptoui", &[(F32, float.to_bits().into())], ty);
                assert_eq!(exact, fits.then_some(float as $unsigned as u128), "{float}");
            }
        }
    };
}

agrees_with_rust!(integers_of_16_bits_agree_with_rust, u16, i16);
agrees_with_rust!(integers_of_64_bits_agree_with_rust, u64, i64);
agrees_with_rust!(integers_of_128_bits_agree_with_rust, u128, i128);

/// Each with the flags that it takes.
fn integer_operations() -> impl Iterator<Item = (IntegerOp, InstFlags)> {
    let wrapping = InstFlags::NUW | InstFlags::NSW;
    let groups = [
        ("add sub mul shl", wrapping),
        ("udiv sdiv lshr ashr", InstFlags::EXACT),
        ("or", InstFlags::DISJOINT),
        ("and xor urem srem uadd.sat sadd.sat usub.sat ssub.sat ushl.sat sshl.sat fshl fshr", NO_FLAGS),
        ("ucmp scmp umin smin umax smax abs ctlz cttz ctpop bitreverse", NO_FLAGS),
    ];
    let named = groups.into_iter().flat_map(|(names, flags)| names.split(' ').map(move |name| (op(name), flags)));
    let others = [(op("icmp slt"), InstFlags::SAMESIGN), (op("trunc"), wrapping), (op("sext"), InstFlags::NNEG)];
    let unnamed = [Sign::Signed, Sign::Unsigned].into_iter().flat_map(|sign| {
        [IntegerOp::MulHigh(sign), IntegerOp::Overflows(Arithmetic::Mul, sign)].map(|op| (Op::Integer(op), NO_FLAGS))
    });
    named
        .chain(others)
        .chain(unnamed)
        .filter_map(|(op, flags)| if let Op::Integer(op) = op { Some((op, flags)) } else { None })
}

type Path = fn(IntegerOp, &Signature, &mut Columns) -> Result<(), UndefinedBehaviour>;

/// Whether `exact` is one of the values that `blurred` allows.
fn allows(blurred: Element, exact: Element) -> bool {
    blurred.is_poison() || !exact.is_poison() && exact.word().refines(blurred.word())
}

#[test]
fn both_integer_paths_agree_at_every_width_and_are_sound_for_undefined_bits() {
    let (mut rng, environment) = (Rng::with_seed(1), environment(Nondeterminism::None));
    for (op, flags) in integer_operations().flat_map(|case| std::iter::repeat_n(case, 400)) {
        let (bits, flags) = (rng.u32(2..=64), flags & InstFlags::from_bits_retain(rng.u32(..)));
        let widths = [bits, if op.arity() > 1 { bits } else { 1 }, if op.arity() > 2 { bits } else { 1 }];
        let result = ElementType::Integer(if let IntegerOp::Resize(_) = op { rng.u32(1..=64) } else { bits });
        let signature =
            Signature { arguments: widths.map(ElementType::Integer), result, flags, accuracy: 0.0, site: 0 };
        let exact = widths.map(|bits| Word::defined(awkward_integer(bits, &mut rng) as u64));
        let hidden = widths.map(|bits| [0, 1 << rng.u32(..bits), rng.u64(..)][rng.usize(..3)] & low_bits(bits));
        let blurred = [0, 1, 2].map(|at| exact[at].with_bits(hidden[at], Word::UNDEFINED));
        let run = |path: Path, words: [Word; 3]| {
            let (elements, mut result) = (words.map(|word| [Element::from(word)]), [Element::ZERO]);
            let third = if op.arity() > 2 { &elements[2] } else { &ZEROS[..1] };
            let arguments = [&elements[0], &elements[1], third];
            path(op, &signature, &mut Columns { environment: &environment, arguments, result: &mut result })
                .map(|()| result[0])
        };
        let expected = run(integer::eval, exact);
        assert_eq!(run(wide::eval, exact), expected, "{op:?} {signature:?} {exact:?}");
        for path in [integer::eval as Path, wide::eval] {
            let Ok(found) = run(path, blurred) else { continue };
            assert!(
                expected.is_ok_and(|it| allows(found, it)),
                "{op:?} {signature:?} {exact:?} {blurred:?}: {found:?}"
            );
        }
    }
}

#[test]
fn a_bad_division_is_undefined_behaviour_only_in_an_active_thread() {
    let sdiv = operation("sdiv", NO_FLAGS, &[I32; 2], I32);
    let dividends = [6, 1, 1, 1 << 31].map(Element::defined);
    let divisors = [Element::defined(3), Element::ZERO, Element::POISON, Element::defined(0xffff_ffff)];
    let run = |active| {
        let (environment, mut results) =
            (Environment { threads: 4, active, ..environment(Nondeterminism::None) }, [Element::ZERO; 4]);
        sdiv.eval(&environment, &[&dividends, &divisors], &mut results).map(|()| results).map_err(|fault| fault.thread)
    };
    assert_eq!(run(0b0001), Ok([2, 0, 0, 0].map(Element::defined)));
    assert_eq!([0b0011, 0b0101, 0b1001].map(run), [Err(1), Err(2), Err(3)]);
}

#[test]
fn only_select_and_freeze_stop_poison() {
    let (ordinary, one) = (environment(Nondeterminism::None), Element::defined(1));
    let (and, select) =
        (operation("and", NO_FLAGS, &[I32; 2], I32), operation("select", NO_FLAGS, &[I1, I32, I32], I32));
    assert_eq!(eval_in(&ordinary, &and, &[Element::POISON, Element::ZERO]), Element::POISON);
    assert_eq!(eval_in(&ordinary, &and, &[Element::undefined(32), Element::ZERO]), Element::ZERO);
    assert_eq!(eval_in(&ordinary, &select, &[one, one, Element::POISON]), one);
    assert_eq!(eval_in(&ordinary, &select, &[Element::POISON, one, one]), Element::POISON);
    let freeze = operation("freeze", NO_FLAGS, &[I32], I32);
    assert_eq!(eval_in(&ordinary, &freeze, &[Element::POISON]), Element::ZERO);
    assert_eq!(eval_in(&environment(Nondeterminism::Undefined), &freeze, &[Element::POISON]), Element::undefined(32));
}

#[test]
fn vectors_are_cast_and_reduced_by_their_elements() {
    let (odd, value) = (ValueType { count: 16, ..ValueType::integer(7) }, 0x1234_5678_9abc_def0_1122_3344_5566);
    assert_eq!(number("bitcast", &[(odd, value)], ValueType::integer(112)), Some(value));
    assert_eq!(number("bitcast", &[(ValueType::integer(112), value)], odd), Some(value));
    assert_eq!(
        number("vector.reduce.add.v4i32", &[(ValueType { count: 4, ..I32 }, 1 << 96 | 2 << 64 | 3 << 32 | 4)], I32),
        Some(10)
    );
    let to_wide = operation("bitcast", NO_FLAGS, &[ValueType { count: 4, ..I32 }], I128);
    let (elements, mut wide) = ([Element::POISON, Element::ZERO, Element::ZERO, Element::ZERO], [Element::ZERO; 2]);
    to_wide.eval(&environment(Nondeterminism::None), &[&elements], &mut wide).unwrap();
    assert_eq!(wide, [Element::POISON; 2]);
}

fn floats_agree<T: Float>(format: Format) {
    let (mut rng, ty) = (Rng::with_seed(1), ValueType::from(ElementType::Float(format)));
    for _ in 0..2000 {
        let bits = [(); 3].map(|()| u128::from(awkward_float(format, &mut rng)));
        let [a, b, c] = bits.map(T::from_bits);
        let expect = |name: &str, arity: usize, expected: T| {
            let expected = if expected.is_nan() { format.nan().into() } else { expected.to_bits() };
            assert_eq!(
                number(name, &bits.map(|bits| (ty, bits))[..arity], ty),
                Some(expected),
                "{name} {format:?} {bits:x?}"
            );
        };
        expect("fadd", 2, (a + b).value);
        expect("fsub", 2, (a - b).value);
        expect("fmul", 2, (a * b).value);
        expect("fdiv", 2, (a / b).value);
        expect("fma", 3, a.mul_add(b, c).value);
        expect("minimum", 2, a.minimum(b));
        expect("maximum", 2, a.maximum(b));
        expect("round", 1, a.round_to_integral(rustc_apfloat::Round::NearestTiesToAway).value);
        let is_less = a.partial_cmp(&b).is_none_or(|order| order.is_lt());
        assert_eq!(number("fcmp ult", &[(ty, bits[0]), (ty, bits[1])], I1), Some(is_less.into()));
        let (integer, exponent) = (awkward_integer(64, &mut rng) | rng.u128(..2), rng.i32(-300..300));
        assert_eq!(
            number("uitofp", &[(ValueType::integer(64), integer)], ty),
            Some(T::from_u128(integer).value.to_bits())
        );
        let scaled = number("ldexp", &[(ty, bits[0]), (I32, (exponent as u32).into())], ty);
        assert!(a.is_nan() || scaled == Some(a.scalbn(exponent).to_bits()), "{format:?} {bits:x?} {exponent}");
    }
}

#[test]
fn floats_agree_with_soft_float() {
    floats_agree::<Half>(Format::F16);
    floats_agree::<BFloat>(Format::BF16);
    floats_agree::<Single>(Format::F32);
    floats_agree::<Double>(Format::F64);
}

fn float(value: f32) -> Element {
    Element::defined(value.to_bits().into())
}

fn on_floats(environment: &Environment, name: &str, flags: InstFlags, arguments: &[f32]) -> Element {
    let operation = operation(name, flags, &vec![F32; arguments.len()], F32);
    eval_in(environment, &operation, &Vec::from_iter(arguments.iter().copied().map(float)))
}

#[test]
fn what_llvm_may_choose_is_undefined_and_nothing_else() {
    let mut free = environment(Nondeterminism::Undefined);
    let undefined_bits =
        |free: &Environment, name, flags, arguments| !on_floats(free, name, flags, arguments).word().known;
    assert_eq!(undefined_bits(&free, "fadd", NO_FLAGS, &[1.0, -1.0]), 0);
    assert_eq!(undefined_bits(&free, "fadd", InstFlags::NSZ, &[1.0, -1.0]), 0x8000_0000);
    assert_eq!(undefined_bits(&free, "fdiv", InstFlags::NSZ, &[1.0, 0.0]), 0x8000_0000);
    assert_eq!(undefined_bits(&free, "fdiv", NO_FLAGS, &[0.0, 0.0]), 0x803f_ffff);
    assert_eq!(undefined_bits(&free, "minnum", NO_FLAGS, &[0.0, -0.0]), 0x8000_0000);
    assert_eq!(undefined_bits(&free, "minimumnum", NO_FLAGS, &[0.0, -0.0]), 0);
    assert_eq!(undefined_bits(&free, "fneg", NO_FLAGS, &[f32::NAN]), 0);
    assert_eq!(on_floats(&free, "fmul", InstFlags::NINF, &[f32::MAX, 2.0]), Element::POISON);
    assert_eq!(on_floats(&free, "maxnum", InstFlags::NNAN, &[f32::NAN, 2.0]), Element::POISON);

    let denormal = [f32::from_bits(5), 1.0];
    assert_eq!(undefined_bits(&free, "fmul", NO_FLAGS, &denormal), 0);
    free.rules.mode =
        FloatMode { f32_input_denormals: false, f32_output_denormals: false, ..FloatMode::default() }.into();
    assert_eq!(undefined_bits(&free, "fmul", NO_FLAGS, &denormal), 5);
    assert_eq!(on_floats(&free, "canonicalize", NO_FLAGS, &denormal[..1]), Element::ZERO);
    assert_eq!(
        on_floats(&Environment { nondeterminism: Nondeterminism::None, ..free }, "fmul", NO_FLAGS, &denormal),
        Element::ZERO
    );
}

/// How far below and above the ordinary result those of perturbed runs lie, in units in the last place.
fn spread(operation: &Operation, arguments: &[f32]) -> (i64, i64) {
    let arguments = Vec::from_iter(arguments.iter().copied().map(float));
    let result = |nondeterminism| eval_in(&environment(nondeterminism), operation, &arguments).value().unwrap() as i64;
    let perturbed = (0..24).map(|run| result(Nondeterminism::perturbed(operation.flags(), run)));
    let errors = perturbed.map(|bits| bits - result(Nondeterminism::None));
    errors.fold((0, 0), |(least, greatest), error| (least.min(error), greatest.max(error)))
}

#[test]
fn an_approximate_result_moves_as_far_as_it_may_and_no_further() {
    let binary = |name, flags| operation(name, flags, &[F32; 2], F32);
    assert_eq!(spread(&binary("fdiv", NO_FLAGS), &[1.0, 3.0]), (0, 0));
    assert_eq!(spread(&binary("fdiv", NO_FLAGS).with_accuracy(2.5), &[1.0, 3.0]), (-3, 3));
    assert_eq!(spread(&binary("fmul", InstFlags::CONTRACT), &[3.0, 5.0]), (0, 0));
    // The product is 1 + 2ε + ε², which rounds down.
    let above_one = 1.0 + f32::EPSILON;
    assert_eq!(spread(&binary("fmul", InstFlags::CONTRACT), &[above_one, above_one]), (0, 1));
    assert_eq!(spread(&operation("exp", NO_FLAGS, &[F32], F32), &[1.0]), (-3, 3));

    // Rounding the product loses its last term, 2^-24.
    let arguments = [1.0 + 2_f32.powi(-12), 1.0 + 2_f32.powi(-12), -1.0];
    let unfused = (arguments[0] * arguments[1] - 1.0).to_bits();
    let distance = i64::from(unfused) - i64::from(arguments[0].mul_add(arguments[1], -1.0).to_bits());
    assert!(distance < 0);
    assert_eq!(spread(&operation("fmuladd", NO_FLAGS, &[F32; 3], F32), &arguments), (distance, 0));
    assert_eq!(spread(&operation("fma", InstFlags::CONTRACT, &[F32; 3], F32), &arguments), (0, 0));
}

#[test]
fn equal_products_at_two_sites_may_round_differently() {
    let product = |site, run: u64| {
        let environment = environment(Nondeterminism::perturbed(InstFlags::CONTRACT, run));
        let operation = operation("fmul", InstFlags::CONTRACT, &[F32; 2], F32).at_site(site);
        eval_in(&environment, &operation, &[float(1.0 + f32::EPSILON); 2])
    };
    assert!((0..24).any(|run| product(1, run) != product(2, run)));
}

#[test]
fn an_intrinsic_reaches_its_instruction_with_its_immediates() {
    let (halves, bits) =
        (ValueType { element: ElementType::Float(Format::F16), count: 2 }, |value: f32| u128::from(value.to_bits()));
    assert_eq!(number("amdgcn.ubfe.i32", &[(I32, 0xabcd), (I32, 4), (I32, 8)], I32), Some(0xbc));
    assert_eq!(number("amdgcn.mul.i24", &[(I32, 0x1ff_ffff), (I32, 2)], I32), Some(0xffff_fffe));
    let dot = |first_is_signed| [(I1, first_is_signed), (I32, 0xff), (I1, 0), (I32, 2), (I32, 10), (I1, 0)];
    assert_eq!([0, 1].map(|is_signed| number("amdgcn.sudot4", &dot(is_signed), I32)), [Some(520), Some(8)]);
    assert_eq!(number("amdgcn.udot4", &[(I32, 2), (I32, 2), (I32, 0xffff_fffe), (I1, 1)], I32), Some(0xffff_ffff));
    // 1 * 3 + 2 * 4 + 0.5
    let products = [(halves, 0x4000_3c00), (halves, 0x4400_4200), (F32, bits(0.5)), (I1, 0)];
    assert_eq!(number("amdgcn.fdot2", &products, F32), Some(bits(11.5)));
    assert_eq!(number("amdgcn.cvt.pkrtz", &[(F32, bits(1.0009)), (F32, bits(-2.0))], halves), Some(0xc000_3c00));
    assert_eq!(number("amdgcn.class.f32", &[(F32, bits(-0.0)), (I32, 1 << 5)], I1), Some(1));
    let scaled = |numerator| {
        columns_of("amdgcn.div.scale.f32", &[(F32, bits(3.0)), (F32, bits(7.0)), (I1, numerator)], &[F32, I1])
    };
    assert_eq!([1, 0].map(scaled), [3.0, 7.0].map(|value| vec![float(value), Element::ZERO]));
}

#[test]
fn a_name_is_known_only_up_to_its_types() {
    assert_eq!(Op::of_intrinsic("llvm.fptosi.sat.v2i8.v2bf16", &[]), Some(op("fptosi.sat")));
    assert_eq!(Op::of_intrinsic("llvm.amdgcn.rsq.clamp.f32", &[]), None);
    let constrained =
        |rounding| Op::of_intrinsic("llvm.experimental.constrained.fadd.f32", &[rounding, "fpexcept.strict"]);
    assert_eq!(["round.dynamic", "round.upward"].map(constrained), [Some(op("fadd")), None]);
    assert!(Operation::new(op("add"), NO_FLAGS, &[I32, I128], &[I32]).is_none());
}
