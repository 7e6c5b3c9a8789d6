//! Holds the symbolic meaning of each operation to its concrete one, and the guards and the solver to truth tables.

use std::array;

use fastrand::Rng;
use rustc_hash::FxHashSet;

use super::uninterpreted::with_real_floats;
use super::*;
use crate::ir::InstFlags;
use crate::semantics::generic::{Element, ElementType, Environment, Op, Operation, Term, ValueType};
use crate::semantics::tests::{awkward_bits, awkward_float, instance, word_and_blurred};
use crate::semantics::{
    Alu, BitVector, Carries, Format, Input, Inputs, Mode, Nondeterminism, Rules, Value, Word, Workspace,
};
use crate::syntax::parse_function;
use crate::target::{Flags, Role};

const DEFAULT_MODE: Mode = Mode(0x3f0);

/// The three sources, the old value and the flag.
struct Operands<V>([V; 5]);

impl<V: BitVector> Inputs<V> for Operands<V> {
    fn read(&self, input: Input, offset: u32, width: u32, column: &mut [V]) -> Option<()> {
        column.fill(self.0[if let Input::Source(index) = input { index.into() } else { 3 }].field(offset, width));
        Some(())
    }

    fn read_flags(&self, column: &mut [V]) -> Option<()> {
        column.fill(self.0[4].bit(0));
        Some(())
    }
}

fn eval<V: Value>(alu: &Alu, operands: [V; 5], mode: Mode) -> [V; 2] {
    let (mut workspace, mut value) = (Workspace::<V, 1>::new(), [V::constant(0)]);
    alu.eval(&Operands(operands), Rules { mode, carries: Carries::Bounded }, &mut workspace, &mut value).unwrap();
    [value[0].low(if alu.ports.value.is_some() { alu.result_bits() } else { 0 }), workspace.flags()[0].bit(0)]
}

fn inputs() -> [Bit; 64] {
    array::from_fn(|position| Bit::input(position, false))
}

fn assignment(bits: [Bit; 64], value: u64) -> impl Iterator<Item = (usize, bool)> {
    bits.into_iter().enumerate().map(move |(at, bit)| (bit.node(), value >> at & 1 != 0))
}

/// Each family is built twice: on defined operands, and on operands whose undefined bits are symbolic too.
#[test]
fn every_alu_operation_gives_what_the_interpreter_does() {
    let (mut func, mut rng) = (parse_function("bb.0:"), Rng::with_seed(1));
    let descs = func.isa().descs().filter(|desc| {
        desc.is(Flags::SALU | Flags::VALU) && !desc.is(Flags::DPP | Flags::VOP1 | Flags::VOP2 | Flags::VOPC)
    });
    let (mut seen, mut compared, mut lacking) = (FxHashSet::default(), 0, Vec::new());
    let mut wrong = Vec::new();
    for (opcode, has_undefined_bits) in descs.flat_map(|desc| [(desc.opcode, false), (desc.opcode, true)]) {
        let field = |role| if role == Role::Clamp { rng.i64(0..2) } else { rng.i64(0..16) * rng.i64(0..2) };
        let family = (format!("{:?}", opcode.family()), has_undefined_bits);
        let Some((alu, _)) = instance(&mut func, opcode, field).filter(|_| seen.insert(family)) else { continue };
        let mode = if rng.bool() { DEFAULT_MODE } else { Mode(rng.u32(..0x400)) };
        scope(u64::MAX, || {
            let rows = [(); 5].map(|()| [inputs(), if has_undefined_bits { inputs() } else { [Bit::TRUE; 64] }]);
            let results = eval(&alu, rows.map(|[bits, known]| SymWord::new(bits, known)), mode);
            if failure().is_some() {
                return lacking.push(format!("{:?}", opcode.family()));
            }
            for _ in 0..if circuit::node_count() < 3000 { 24 } else { 6 } {
                let mut words = [(); 5].map(|()| match has_undefined_bits {
                    true => word_and_blurred(&mut rng).1,
                    false => awkward_bits(&mut rng),
                });
                words[1] = if rng.u8(..6) == 0 { words[0] } else { words[1] };
                let given = |([bits, known], word): (&[[Bit; 64]; 2], Word)| {
                    assignment(*bits, word.bits).chain(assignment(*known, word.known))
                };
                let value = with_real_floats(rows.iter().zip(words).flat_map(given).collect()).values();
                let actual = results.map(|result| result.evaluate(&value).unwrap());
                let expected = eval(&alu, words, mode);
                if actual != expected {
                    return wrong.push(format!("{opcode} {mode:?} {words:?}: {actual:?}, not {expected:?}"));
                }
                compared += 1;
            }
        });
    }
    lacking.dedup();
    assert_eq!((wrong, lacking), (vec![], vec!["V_CVT_PK_U8_F32".to_owned()]), "after {compared} comparisons");
    assert!(compared > 3000, "{compared}");
}

/// Compares `Operation::formula` with an ordinary run, and returns on how many inputs the formula was exact.
fn compare_operation(operation: &Operation, types: &[ValueType], result_count: usize, rng: &mut Rng) -> usize {
    let draw = |ty: ElementType, rng: &mut Rng| match ty {
        _ if rng.u8(..24) == 0 => Element::POISON,
        _ if rng.u8(..24) == 0 => word_and_blurred(rng).1.low(ty.bits()).into(),
        ElementType::Float(format) => Element::defined(awkward_float(format, rng)),
        ElementType::Integer(bits) => {
            (word_and_blurred(rng).0 ^ Word::from(rng.bool() && rng.bool()) << (bits - 1)).low(bits).into()
        }
    };
    let is_exact = |_: &u32| {
        let mode = if rng.bool() { DEFAULT_MODE } else { Mode(rng.u32(..0x40) << 4) };
        let arguments =
            Vec::from_iter(types.iter().map(|ty| Vec::from_iter((0..ty.count).map(|_| draw(ty.element, rng)))));
        let term = |it: &Element| match it.is_poison() {
            true => Term { word: SymWord::ZERO, is_poison: SymWord::constant(1) },
            false => Term { word: it.word().into(), is_poison: SymWord::ZERO },
        };
        let terms = Vec::from_iter(arguments.iter().map(|columns| Vec::from_iter(columns.iter().map(term))));
        let formula = operation.formula(mode, &Vec::from_iter(terms.iter().map(Vec::as_slice)), |word| word.value());
        let Some(formula) = formula.filter(|formula| formula.is_exact.value() == Some(1)) else { return false };
        let rules = Rules { mode, carries: Carries::Bounded };
        let environment = Environment { threads: 1, active: 1, rules, nondeterminism: Nondeterminism::None };
        let mut expected = vec![Element::ZERO; result_count];
        let outcome = operation.eval(&environment, &Vec::from_iter(arguments.iter().map(Vec::as_slice)), &mut expected);
        assert_eq!(
            formula.is_undefined_behaviour.value(),
            Some(outcome.is_err().into()),
            "{operation:?} {arguments:?}"
        );
        let element = |term: &Term<SymWord>| match term.is_poison.value() {
            Some(1) => Some(Element::POISON),
            poison => term.word.evaluate(Bit::constant).filter(|_| poison.is_some()).map(Element::from),
        };
        // An uninterpreted result is not a constant.
        let actual: Option<Vec<_>> = formula.results.iter().map(element).collect();
        assert!(
            outcome.is_err() || actual.as_ref().is_none_or(|actual| *actual == expected),
            "{operation:?} {mode:?} {arguments:?}: {actual:?}, not {expected:?}"
        );
        actual.is_some()
    };
    (0..16).filter(is_exact).count()
}

#[test]
fn every_operation_of_llvm_ir_gives_what_the_interpreter_does() {
    let names = "add sub mul shl lshr ashr udiv sdiv urem srem and or xor trunc zext sext select freeze bitcast \
        fadd fsub fmul fneg fpext fptrunc fptosi fptoui sitofp uitofp sadd.sat usub.sat ssub.sat uadd.sat sshl.sat ushl.sat \
        sadd.with.overflow usub.with.overflow smul.with.overflow umul.with.overflow fshl fshr scmp smin umax abs ctlz cttz \
        ctpop bitreverse bswap vector.reduce.add fabs copysign is.fpclass fma fmuladd minnum maxnum minimum maximumnum floor \
        ceil trunc rint canonicalize ldexp fptosi.sat fptoui.sat amdgcn.fract amdgcn.sbfe amdgcn.class";
    let by_name = |name| [Op::of_instruction(name), Op::of_intrinsic(&format!("llvm.{name}"), &[])];
    let comparisons =
        ["eq", "ult", "sge"].map(Op::of_icmp).into_iter().chain(["olt", "uge", "one", "ueq", "uno"].map(Op::of_fcmp));
    let ops = Vec::from_iter(names.split_whitespace().flat_map(by_name).chain(comparisons).flatten());
    let floats = [Format::F16, Format::F32, Format::F64].map(|format| ValueType::from(ElementType::Float(format)));
    let [flag, dword, pair] =
        [ValueType::integer(1), ValueType::integer(32), ValueType { count: 2, ..ValueType::integer(16) }];
    let types = Vec::from_iter([8, 32, 41, 64].map(ValueType::integer).into_iter().chain(floats).chain([pair]));
    let poison_flags = [
        InstFlags::NUW,
        InstFlags::NSW,
        InstFlags::EXACT | InstFlags::DISJOINT | InstFlags::NNEG | InstFlags::SAMESIGN,
    ];
    let mut rng = Rng::with_seed(1);
    for op in ops {
        let mut compared = 0;
        for &ty in &types {
            let is_float = matches!(ty.element, ElementType::Float(_));
            let flags = if is_float { &[InstFlags::NNAN, InstFlags::NINF][..] } else { &poison_flags };
            let half = ValueType::from(ty.element);
            let mut signatures = vec![
                (vec![ty; 3], vec![ty]),
                (vec![ty; 2], vec![ty]),
                (vec![ty; 2], vec![ValueType { count: ty.count, ..flag }]),
                (vec![ty; 2], vec![ty, flag]),
                (vec![flag, ty, ty], vec![ty]),
                (vec![ty, flag], vec![ty]),
                (vec![ty, dword], vec![if is_float && rng.bool() { flag } else { ty }]),
                (vec![ty], vec![half]),
            ];
            signatures.extend(types.iter().map(|&other| (vec![ty], vec![other])));
            rng.shuffle(&mut signatures);
            let is_typed = |(arguments, results): &(Vec<_>, Vec<_>)| {
                Operation::new(op, InstFlags::empty(), arguments, results).is_some()
            };
            for (arguments, results) in signatures.into_iter().filter(is_typed).take(2) {
                for flags in [InstFlags::empty(), flags[rng.usize(..flags.len())]] {
                    let (operation, columns) = (
                        Operation::new(op, flags, &arguments, &results).unwrap(),
                        results.iter().map(|it| it.columns()),
                    );
                    compared += scope(u64::MAX, || compare_operation(&operation, &arguments, columns.sum(), &mut rng));
                }
            }
        }
        assert!(compared > 0, "{op:?}");
    }
}

/// Random formulas over six inputs, each with its truth table.
fn formulas(rng: &mut Rng) -> ([Bit; 6], Vec<(Bit, u64)>) {
    let inputs = array::from_fn(|_| Bit::input(0, rng.bool()));
    let table = |input: usize| (0..64).map(|row: u64| (row >> input & 1) << row).sum();
    let mut all = Vec::from_iter(inputs.into_iter().zip((0..6).map(table)).chain([(Bit::FALSE, 0)]));
    for _ in 0..40 {
        let [(a, x), (b, y), (c, z)] = [(); 3].map(|()| {
            let (bit, table) = all[rng.usize(..all.len())];
            if rng.bool() { (bit, table) } else { (!bit, !table) }
        });
        all.push([(a & b, x & y), (a | b, x | y), (a ^ b, x ^ y), (a.select(b, c), x & y | !x & z)][rng.usize(..4)]);
    }
    (inputs, all)
}

#[test]
fn gates_guards_and_the_solver_agree_with_truth_tables() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..40 {
        scope(u64::MAX, || {
            let (inputs, all) = formulas(&mut rng);
            inputs.iter().take(rng.usize(3..=6)).for_each(|&input| _ = Guard::of(input));
            let pairs = Vec::from_iter(all.iter().zip(all.iter().rev()).map(|(&(a, x), &(b, y))| {
                let (one, other) = (Guard::of(a), Guard::of(b));
                assert!(!one.implies(other) || x & !y == 0);
                match Solver::new(u64::MAX).solve(&[a, b], u64::MAX) {
                    Answer::Possible(model) => assert_eq!([a, b].map(model.values()), [Some(true); 2]),
                    Answer::Impossible => assert_eq!(x & y, 0),
                    Answer::Unknown => panic!("there is no limit"),
                }
                [
                    (a, x),
                    ((one ^ other).bit(), x ^ y),
                    ((one | other).bit(), x | y),
                    (one.given(other).bit() & b, x & y),
                ]
            }));
            for row in 0..64 {
                let value = Model::new((0..6).map(|input| (inputs[input].node(), row >> input & 1 != 0))).values();
                assert!(pairs.as_flattened().iter().all(|&(bit, table)| value(bit) == Some(table >> row & 1 != 0)));
            }
        });
    }
}

#[test]
fn rearranged_arithmetic_gives_the_same_nodes() {
    scope(u64::MAX, || {
        let [a, b] = [(); 2].map(|()| SymWord::defined(&inputs()));
        let low = a.low(32).wrapping_add(b.low(32));
        let high = (b >> 32).add_with_carry(a >> 32, low.bit(32));
        assert_eq!(low.with_field(32, 32, high), a.wrapping_add(b));
        assert_eq!(a.sign_extended(24).wrapping_mul(b.low(32)).low(16), b.low(16).wrapping_mul(a.low(16)).low(16));
    });
}
