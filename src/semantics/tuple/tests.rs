//! Intrinsics on operands that are laid out by formulas of the tests' own.

use super::operands::Number;
use super::*;
use crate::semantics::{BitVector, Word};
use crate::target::{Chip, Target};

enum Argument<'a> {
    Constant(u64),
    /// `count` elements of `bits` each. The function gives one, from its thread and its position.
    Elements {
        bits: u32,
        count: usize,
        element: &'a dyn Fn(usize, usize) -> u64,
    },
}

use Argument::{Constant, Elements};

fn target(chip: &str) -> Target {
    Target::new(Chip::named(chip).unwrap())
}

fn call(target: Target, name: &str, result_bits: u32, arguments: &[Argument]) -> Dwords {
    let describe = |argument: &Argument| match *argument {
        Constant(value) => IntrinsicArgument { bits: 32, constant: Some(value) },
        Elements { bits, count, .. } => IntrinsicArgument { bits: bits * count as u32, constant: None },
    };
    let (name, described) = (format!("llvm.amdgcn.{name}"), Vec::from_iter(arguments.iter().map(describe)));
    let (op, positions) =
        TupleOp::of_intrinsic(&IntrinsicCall { name: &name, arguments: &described, result_bits, target }).unwrap();
    let read = |operand: usize, offset: u32, thread| match arguments[positions[operand]] {
        Constant(value) => Word::defined(value),
        Elements { bits, count, element } => (0..64 / bits).fold(Word::ZERO, |chunk, index| {
            let item = ((offset / bits + index) as usize).min(count - 1);
            chunk.with_field(bits * index, bits, Word::defined(element(thread, item)))
        }),
    };
    let widths = positions.iter().map(|&at| described[at].bits);
    op.eval(&TupleOperands::new(target.wave.threads(), u64::MAX, widths, read), Mode(0x3f0))
}

fn encode(ty: Number, value: i64) -> u64 {
    match ty {
        Number::Minifloat(format) => format.encode(value as f64, false),
        _ => ty.format().map_or(value as u64, |format| format.nearest(value as f64)),
    }
}

fn single(result: &Dwords, thread: usize, item: u32) -> f32 {
    f32::from_bits(result.field(thread, 32 * item, 32).value().unwrap() as u32)
}

/// From a thread and one of its items, the block and a position along the row or the column.
type Layout = fn(usize, usize) -> (usize, usize);

/// The counts are those of the elements that a thread has.
fn multiplies(
    chip: &str,
    name: &str,
    [side, depth]: [usize; 2],
    factors: (&str, usize, Layout),
    sums: (&str, usize, Layout),
) {
    let target = target(chip);
    let [of_factors, of_sums] = [factors.0, sums.0].map(|name| Number::named(name, target.isa.behaviour()).unwrap());
    let entry = |matrix: u64, block: usize, index: usize, k: usize| {
        fastrand::Rng::with_seed(matrix << 24 | (block << 16 | index << 8 | k) as u64).i64(-7..=7)
    };
    let factor = |matrix| {
        move |thread, item| {
            let (block, k) = factors.2(thread, item);
            encode(of_factors, entry(matrix, block, thread % side, k))
        }
    };
    let (a, b, c) = (factor(0), factor(1), |thread: usize, item: usize| encode(of_sums, (thread + item) as i64));
    let (bits, count, sum_bits) = (of_factors.bits(), factors.1, of_sums.bits());
    let arguments = [
        Elements { bits, count, element: &a },
        Elements { bits, count, element: &b },
        Elements { bits: sum_bits, count: sums.1, element: &c },
        Constant(0),
        Constant(0),
        Constant(0),
    ];
    let result = call(target, name, sum_bits * sums.1 as u32, &arguments);
    for thread in 0..target.wave.threads() as usize {
        for item in 0..sums.1 {
            let (block, row) = sums.2(thread, item);
            let products = (0..depth).map(|k| entry(0, block, row, k) * entry(1, block, thread % side, k));
            let expected = Word::defined(encode(of_sums, products.sum::<i64>() + (thread + item) as i64)).low(sum_bits);
            assert_eq!(result.field(thread, sum_bits * item as u32, sum_bits), expected, "{name} {thread} {item}");
        }
    }
}

#[test]
fn each_layout_gives_the_product_of_its_matrices() {
    let of_16: Layout = |t, e| (0, 4 * (t / 16) + e);
    let of_32: Layout = |t, e| (0, 8 * (e / 4) + 4 * (t / 32) + e % 4);
    let by_eights: Layout = |t, e| (0, 8 * (t / 16) + e);
    multiplies("gfx90a", "mfma.f32.32x32x8f16", [32, 8], ("f16", 4, of_32), ("f32", 16, of_32));
    multiplies("gfx942", "mfma.i32.16x16x32.i8", [16, 32], ("i8", 8, by_eights), ("i32", 4, of_16));
    multiplies("gfx942", "mfma.f32.16x16x32.fp8.fp8", [16, 32], ("fp8", 8, by_eights), ("f32", 4, of_16));
    multiplies("gfx950", "mfma.f32.16x16x32.bf16", [16, 32], ("bf16", 8, by_eights), ("f32", 4, of_16));

    let (in_four_blocks, in_sixteen_blocks): (Layout, Layout) = (|t, _| (t / 16, 0), |t, e| (t / 4, e));
    multiplies(
        "gfx90a",
        "mfma.f32.16x16x1f32",
        [16, 1],
        ("f32", 1, in_four_blocks),
        ("f32", 16, |t, e| (e / 4, 4 * (t / 16) + e % 4)),
    );
    multiplies("gfx90a", "mfma.f32.4x4x4f16", [4, 4], ("f16", 4, in_sixteen_blocks), ("f32", 4, in_sixteen_blocks));

    let of_doubles: Layout = |t, e| (0, 4 * e + t / 16);
    multiplies("gfx90a", "mfma.f64.16x16x4f64", [16, 4], ("f64", 1, of_doubles), ("f64", 4, of_doubles));

    let interleaved: Layout = |t, e| (0, 8 * (e / 4) + 4 * (t / 16) + e % 4);
    multiplies("gfx1201", "wmma.f32.16x16x16.f16", [16, 16], ("f16", 8, interleaved), ("f32", 8, by_eights));
}

#[test]
fn the_indices_of_a_sparse_product_choose_two_of_each_four_elements() {
    let half = |value: f64| Format::F16.nearest(value);
    let (a, b) = (|_, item: usize| half([1.0, 16.0, 0.0, 0.0][item]), |_, item: usize| half(item as f64));
    let sum = |abid| {
        let arguments = [
            Elements { bits: 16, count: 4, element: &a },
            Elements { bits: 16, count: 8, element: &b },
            Elements { bits: 32, count: 4, element: &|_, _| 0 },
            Constant(0b0100_1110_0100_1101),
            Constant(0),
            Constant(abid),
        ];
        single(&call(target("gfx942"), "smfmac.f32.16x16x32.f16", 128, &arguments), 5, 2)
    };
    // Four threads share a row, and each adds the same two products.
    assert_eq!([0, 1].map(sum), [4.0 * (1.0 + 16.0 * 3.0), 4.0 * (2.0 + 16.0 * 3.0)]);
}

#[test]
fn a_scale_belongs_to_the_elements_of_its_own_thread() {
    let ones = || Elements { bits: 4, count: 32, element: &|_, _| 0b0010 };
    let arguments = [
        ones(),
        ones(),
        Elements { bits: 32, count: 4, element: &|_, _| 0 },
        Constant(4),
        Constant(4),
        Constant(1),
        Elements { bits: 32, count: 1, element: &|thread, _| (127 + thread as u64 / 16) << 8 },
        Constant(0),
        Constant(126),
    ];
    let result = call(target("gfx950"), "mfma.scale.f32.16x16x128.f8f6f4", 128, &arguments);
    assert_eq!(single(&result, 0, 0), 32.0 * (1.0 + 2.0 + 4.0 + 8.0) / 2.0);
}

#[test]
fn a_small_float_is_read_in_its_chip_s_format() {
    let widen = |chip| single(&call(target(chip), "cvt.f32.fp8", 32, &[Constant(0x00c4_0000), Constant(2)]), 0, 0);
    assert_eq!(["gfx942", "gfx950", "gfx1201"].map(widen), [-1.5, -3.0, -3.0]);
}

#[test]
fn a_narrowed_result_replaces_only_its_part_of_the_old_value() {
    let float = |value: f32| Constant(value.to_bits().into());
    let narrow = |name, arguments: &[Argument]| call(target("gfx950"), name, 32, arguments).field(0, 0, 32).value();
    let old = || Constant(0x1122_3344);
    assert_eq!(narrow("cvt.pk.bf8.f32", &[float(1.0), float(-2.0), old(), Constant(1)]), Some(0xc03c_3344));
    let scaled = [old(), float(4.0), float(-24.0), float(7.0), Constant(1)];
    assert_eq!(narrow("cvt.scalef32.pk.fp4.f32", &scaled), Some(0x1122_f244));
    // A quarter of the way from 1 to the next number, three quarters of the seeds round down.
    let rounded = |seed| narrow("cvt.sr.fp8.f32", &[float(1.03125), Constant(seed), old(), Constant(0)]);
    assert_eq!([0xbfff_ffff, 0xc000_0000].map(rounded), [Some(0x1122_3338), Some(0x1122_3339)]);
}

#[test]
fn a_swap_exchanges_the_odd_rows_of_one_operand_with_the_even_rows_of_the_other() {
    let first = Elements { bits: 32, count: 1, element: &|thread, _| thread as u64 };
    let second = Elements { bits: 32, count: 1, element: &|thread, _| 100 + thread as u64 };
    let result = call(target("gfx950"), "permlane16.swap", 64, &[first, second, Constant(0), Constant(0)]);
    let both = |thread| [0, 32].map(|offset| result.field(thread, offset, 32).bits);
    assert_eq!([3, 19, 35, 51].map(both), [[3, 19], [103, 119], [35, 51], [135, 151]]);
}
