//! Worked examples, and properties that hold for every opcode.

mod division;

use fastrand::Rng;

use super::format::Rounding;
use super::*;
use crate::ir::{Function, NewInst, Operand};
use crate::syntax::{parse_function, parse_function_for};
use crate::target::{Flags, Opcode, RegClass, Role, Wave, op};

const DEFAULT_MODE: Mode = Mode(0x3f0);

#[derive(Clone, Copy, Debug, Default)]
struct OneThread {
    sources: [Word; 3],
    old: Word,
    flag: Word,
}

impl OneThread {
    fn operand(&self, input: Input) -> Word {
        if let Input::Source(index) = input { self.sources[usize::from(index)] } else { self.old }
    }
}

impl Inputs<Word> for [OneThread] {
    fn read(&self, input: Input, offset: u32, width: u32, column: &mut [Word]) -> Option<()> {
        column.iter_mut().zip(self).for_each(|(word, thread)| *word = thread.operand(input).field(offset, width));
        Some(())
    }

    fn read_flags(&self, column: &mut [Word]) -> Option<()> {
        column.iter_mut().zip(self).for_each(|(word, thread)| *word = thread.flag.bit(0));
        Some(())
    }
}

impl Inputs<Defined> for [OneThread] {
    fn read(&self, input: Input, offset: u32, width: u32, column: &mut [Defined]) -> Option<()> {
        for (number, thread) in column.iter_mut().zip(self) {
            *number = Defined(thread.operand(input).field(offset, width).value()?);
        }
        Some(())
    }

    fn read_flags(&self, column: &mut [Defined]) -> Option<()> {
        for (number, thread) in column.iter_mut().zip(self) {
            *number = Defined(thread.flag.bit(0).value()?);
        }
        Some(())
    }
}

#[derive(Debug, PartialEq)]
struct Outputs {
    /// All that the destination register holds afterwards.
    value: Word,
    flag: Word,
}

fn eval_as<V: Value + Into<Word>>(alu: &Alu, threads: &[OneThread], mode: Mode) -> Vec<Outputs>
where
    [OneThread]: Inputs<V>,
{
    let (mut workspace, mut values) = (Workspace::<V, 8>::new(), vec![V::constant(0); threads.len()]);
    alu.eval(threads, Rules { mode, carries: Carries::Bounded }, &mut workspace, &mut values).unwrap();
    let outputs = |((&value, &flag), thread): ((&V, &V), &OneThread)| {
        let placed = |Placement { offset, bits, keeps_rest }| {
            let rest = if keeps_rest { thread.old.only_low(32) } else { Word::UNDEFINED };
            rest.with_field(offset, bits, value.into())
        };
        Outputs { value: alu.placement.map_or(value.into(), placed), flag: flag.into().bit(0) }
    };
    values.iter().zip(workspace.flags()).zip(threads).map(outputs).collect()
}

fn eval(alu: &Alu, inputs: &OneThread, mode: Mode) -> Outputs {
    eval_as::<Word>(alu, &[*inputs], mode).remove(0)
}

/// `opcode` on fresh registers, with the fields that `field` gives, and the width of its result.
pub(crate) fn instance(func: &mut Function, opcode: Opcode, mut field: impl FnMut(Role) -> i64) -> Option<(Alu, u32)> {
    let isa = func.isa();
    let operands = isa.desc(opcode).operands().iter().map(|spec| match spec.class(Wave::W32) {
        Some(class) => Operand::from(func.new_vreg(RegClass::vgpr(class.lanes()).unwrap_or(class))),
        None => field(spec.role).into(),
    });
    let new = NewInst::listing(isa, opcode, operands);
    let inst = func.add_inst(&new);
    let inst = func.inst(inst);
    Some((Alu::decode(inst)?, inst.result().map_or(0, |result| 16 * func.lanes(result))))
}

fn decode(opcode: Opcode, field: impl FnMut(Role) -> i64) -> Option<(Alu, u32)> {
    instance(&mut parse_function("bb.0:"), opcode, field)
}

fn word(hex: &str) -> Word {
    let digit = |digit: char| digit.to_digit(16).map_or(Word::UNDEFINED, |value| Word::defined(value.into()));
    hex.chars().fold(Word::ZERO, |word, next| word << 4 | digit(next).low(4))
}

fn run_example(setup: &str) -> String {
    let (head, sources) = setup.split_once(" : ").unwrap();
    let opcode = Opcode::named(head.split(' ').next().unwrap()).unwrap();
    let setting = |name: &str| head.split(' ').find_map(|item| item.strip_prefix(name)?.strip_prefix('=')).map(word);
    let chip = head.split(' ').find(|item| item.starts_with("gfx")).unwrap_or("gfx1100");
    let mut func = parse_function_for(&format!("-mcpu={chip}"), "bb.0:");
    let field = |role| setting(&format!("{role:?}")).map_or(0, |word| word.bits as i64);
    let (alu, bits) = instance(&mut func, opcode, field).unwrap();

    let mut sources = sources.split(' ').map(word);
    let inputs = OneThread {
        sources: [(); 3].map(|()| sources.next().unwrap_or_default()),
        old: setting("old").unwrap_or_default(),
        flag: setting("flag").unwrap_or_default(),
    };
    let outputs = eval(&alu, &inputs, setting("mode").map_or(DEFAULT_MODE, |mode| Mode(mode.bits as u32)));
    let hex = |word: Word, bits: u32| format!("{word:?}").split_off(16 - bits as usize / 4);
    let value = alu.ports.value.map_or("-".into(), |_| hex(outputs.value, bits));
    if alu.ports.flag_out.is_some() { format!("{value} {}", hex(outputs.flag, 4)) } else { value }
}

#[test]
fn worked_examples() {
    let examples = include_str!("examples.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let wrong = examples.filter_map(|line| {
        let (setup, expected) = line.split_once(" -> ").unwrap();
        let actual = run_example(setup);
        (actual != expected).then(|| format!("{line}, but got {actual}"))
    });
    assert_eq!(Vec::from_iter(wrong), [""; 0]);
}

/// Bits that favour the ends of the exponent's range, and fractions with few ones or few zeros.
pub(crate) fn awkward_float(format: Format, rng: &mut Rng) -> u64 {
    let (bias, fraction_bits) = (format.bias() as u64, format.fraction_bits());
    let exponent = match rng.u8(..4) {
        0 => rng.u64(..3),
        1 => 2 * bias + 1 - rng.u64(..3),
        2 => bias + rng.u64(..8) - 4,
        _ => rng.u64(..=2 * bias),
    };
    let sparse = (1 << rng.u32(..fraction_bits)) ^ (1 << rng.u32(..fraction_bits));
    let fraction = [0, sparse, !sparse, rng.u64(..)][rng.usize(..4)] & low_bits(fraction_bits);
    u64::from(rng.bool()) << (format.bits() - 1) | exponent << fraction_bits | fraction
}

/// A random defined word, and a copy with some of its bits undefined.
pub(crate) fn word_and_blurred(rng: &mut Rng) -> (Word, Word) {
    let bits = [rng.u64(..), rng.u64(..70), !rng.u64(..70), 1 << rng.u32(..64)][rng.usize(..4)];
    let hidden = [0, 0, 1 << rng.u32(..32), 0xffff << (16 * rng.u32(..4)), rng.u64(..)][rng.usize(..5)];
    (Word::defined(bits), Word::new(bits, !hidden))
}

#[test]
fn no_defined_bit_depends_on_an_undefined_one() {
    let (mut func, mut rng) = (parse_function("bb.0:"), Rng::with_seed(1));
    let descs = func.isa().descs().filter(|desc| desc.is(Flags::SALU | Flags::VALU) && !desc.is(Flags::DPP));
    for opcode in descs.map(|desc| desc.opcode) {
        for _ in 0..4 {
            let field = |role| if role == Role::Clamp { rng.i64(0..2) } else { rng.i64(0..16) };
            let Some((alu, _)) = instance(&mut func, opcode, field) else { continue };
            for _ in 0..40 {
                let [a, b, c, old, flag] = [(); 5].map(|()| word_and_blurred(&mut rng));
                let mode = Mode(rng.u32(..0x400));
                let sharp = OneThread { sources: [a.0, b.0, c.0], old: old.0, flag: flag.0 };
                let blurred = OneThread { sources: [a.1, b.1, c.1], old: old.1, flag: flag.1 };
                let (exact, vague) = (eval(&alu, &sharp, mode), eval(&alu, &blurred, mode));
                assert!(exact.value.refines(vague.value) && exact.flag.refines(vague.flag), "{opcode} {blurred:?}");
                assert!(exact.flag.truth().is_some(), "{opcode} {sharp:?}");
                assert!(alu.ports.value.is_none() || exact.value.known.count_ones() >= 16, "{opcode} {sharp:?}");
            }
        }
    }
}

/// Random bits that hit corner cases whatever type they are read as: small numbers, their complements, and floats of
/// each format.
pub(crate) fn awkward_bits(rng: &mut Rng) -> Word {
    Word::defined(match rng.u8(..6) {
        0 => awkward_float(Format::F16, rng) << 16 | awkward_float(Format::F16, rng),
        1 | 2 => awkward_float(Format::F32, rng),
        3 => awkward_float(Format::F64, rng),
        _ => word_and_blurred(rng).0.bits,
    })
}

#[test]
fn plain_numbers_give_what_words_give() {
    let (mut func, mut rng) = (parse_function("bb.0:"), Rng::with_seed(2));
    let descs = func.isa().descs().filter(|desc| desc.is(Flags::SALU | Flags::VALU) && !desc.is(Flags::DPP));
    for opcode in descs.map(|desc| desc.opcode) {
        for round in 0..4 {
            let field = |role| if role == Role::Clamp { i64::from(round == 3) } else { rng.i64(0..16) * round };
            let Some((alu, _)) = instance(&mut func, opcode, field) else { continue };
            for _ in 0..8 {
                let threads = [(); 7].map(|()| {
                    let [a, b, c, old, flag] = [(); 5].map(|()| awkward_bits(&mut rng));
                    OneThread { sources: [a, b, c], old, flag }
                });
                let mode = if rng.bool() { DEFAULT_MODE } else { Mode(rng.u32(..0x400)) };
                let (numbers, words) =
                    (eval_as::<Defined>(&alu, &threads, mode), eval_as::<Word>(&alu, &threads, mode));
                assert_eq!(numbers, words, "{opcode} {mode:?} {threads:?}");
                if alu.is_simple() {
                    let (rules, workspace) = (Rules { mode, carries: Carries::Bounded }, &mut Workspace::new());
                    let [mut general, mut simple] = [[Defined(0); 7]; 2];
                    alu.eval(&threads[..], rules, workspace, &mut general).unwrap();
                    alu.eval_simple(&threads[..], rules, workspace, &mut simple).unwrap();
                    assert_eq!(simple, general, "{opcode} {mode:?} {threads:?}");
                }
            }
        }
    }
}

#[test]
fn the_host_widens_every_half_exactly() {
    let (alu, _) = decode(op::V_CVT_F32_F16_fake16_e64, |_| 0).unwrap();
    for bits in 0..=0xffff {
        let thread = [OneThread { sources: [Word::defined(bits); 3], ..OneThread::default() }];
        assert_eq!(eval_as::<Defined>(&alu, &thread, DEFAULT_MODE), eval_as::<Word>(&alu, &thread, DEFAULT_MODE));
    }
}

#[test]
fn only_a_short_constant_is_extended() {
    let constant = |opcode, index, value| decode(opcode, |_| 0).unwrap().0.constant(index, value) as u32;
    assert_eq!(constant(op::S_MOVK_I32, 0, 0x8000), 0xffff_8000);
    assert_eq!(constant(op::S_CMPK_LT_I32, 1, 0x8000), 0xffff_8000);
    assert_eq!(constant(op::S_CMPK_LT_U32, 1, -1), 0xffff);
    assert_eq!(constant(op::V_PK_ADD_I16, 1, 0x8000), 0x8000);
}

#[test]
fn each_half_of_a_dual_pair_has_its_own_operands() {
    let func = parse_function(
        "bb.0:
  $vgpr0, $vgpr1 = V_DUAL_CNDMASK_B32_e32_X_FMAMK_F32_gfx11 $vgpr2, $vgpr3, $vgpr5, 7, $vgpr4, implicit $vcc",
    );
    let [x, y] = Alu::decode_dual(func.all_insts().next().unwrap()).unwrap().map(|half| half.ports);
    assert_eq!((x.value, x.sources, x.flag_in), (Some(0), [Some(2), Some(3), None], Some(FlagPort::Vcc)));
    assert_eq!((y.value, y.sources, y.flag_in), (Some(1), [Some(4), Some(5), Some(6)], None));
}
