//! Makes up dwords. Nothing says what type an input has, so each run leans towards one kind of value.
//!
//! The two halves of a dword nearly always differ, or a read of the wrong one would not show.

use fastrand::Rng;

use crate::interp::{Address, Space};
use crate::ir::Function;
use crate::target::OperandType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flavour {
    Bits,
    /// Floats of moderate size, whose sums and products neither overflow nor vanish.
    Halves,
    Singles,
    Doubles,
    /// Fit to be trip counts and indices.
    Small,
    /// Integers of any magnitude.
    Magnitudes,
    /// Fit to be pointers that memory holds.
    Aligned,
    Edges,
    /// The function's own constants, and their neighbours.
    Constants,
}

use Flavour::*;

pub(super) const FLAVOURS: [Flavour; 9] =
    [Halves, Bits, Singles, Constants, Edges, Small, Doubles, Magnitudes, Aligned];

const EDGES_16: [u16; 14] =
    [0, 1, 0xffff, 0x7fff, 0x8000, 0xff, 0x3c00, 0xbc00, 0x7c00, 0xfc00, 0x7e00, 0x7bff, 0x0400, 0x03ff];
#[rustfmt::skip]
const EDGES_32: [u32; 20] = [
    0, 0, 1, u32::MAX, 0x7fff_ffff, 0x8000_0000, 0xffff, 0x1_0000, 31, 32, 64,
    0x3f80_0000, 0xbf80_0000, 0x7f80_0000, 0xff80_0000, 0x7fc0_0000, 0x0080_0000,
    0x3ff0_0000, 0x7ff0_0000, 0xfff0_0000,
];

/// How the values of one part of an input are drawn.
#[derive(Clone, Copy, Debug)]
pub(super) struct Palette {
    pub flavour: Flavour,
    /// Otherwise a quarter of the values have any flavour.
    pub is_pure: bool,
}

/// The constants that a function computes with.
pub(super) struct Dictionary(Vec<u32>);

impl Dictionary {
    pub fn new(func: &Function) -> Self {
        let mut constants = vec![0];
        for inst in func.all_insts() {
            let is_value =
                |&(index, _): &(usize, _)| inst.spec(index).is_some_and(|spec| spec.ty != OperandType::Field);
            for value in inst.operands().iter().enumerate().filter(is_value).filter_map(|(_, operand)| operand.imm()) {
                constants.extend([value as u32, (value >> 32) as u32]);
            }
        }
        constants.sort_unstable();
        constants.dedup();
        Self(constants)
    }
}

impl Palette {
    pub fn draw(self, rng: &mut Rng, dictionary: &Dictionary) -> u32 {
        let flavour = if self.is_pure || rng.u8(..4) != 0 { self.flavour } else { pick(rng, &FLAVOURS) };
        match flavour {
            Bits => rng.u32(..),
            Halves => float(rng, 16, 5) << 16 | float(rng, 16, 5),
            Singles => float(rng, 32, 8),
            Doubles => float(rng, 32, 11),
            Small => rng.u32(..=12) >> rng.u32(..4),
            Magnitudes => (rng.i32(..) >> rng.u32(..32)) as u32,
            Aligned => rng.u32(..) & !0xff,
            Edges if rng.bool() => u32::from(pick(rng, &EDGES_16)) << 16 | u32::from(pick(rng, &EDGES_16)),
            Edges => pick(rng, &EDGES_32),
            Constants => {
                let mut near = || pick(rng, &dictionary.0).wrapping_add_signed(pick(rng, &[0, 0, 1, -1]));
                let (one, other) = (near(), near());
                if rng.u8(..3) == 0 { other << 16 | one & 0xffff } else { one }
            }
        }
    }

    /// The same for the same address, whichever side asks and whenever.
    pub fn at(self, seed: u64, address: Address, dictionary: &Dictionary) -> u32 {
        let space = match address.space {
            Space::Global => 0,
            Space::Local => 1,
            Space::Private(thread) => 2 + u64::from(thread),
        };
        let mixed = Rng::with_seed(seed ^ address.offset).u64(..).wrapping_add(space << 32);
        self.draw(&mut Rng::with_seed(mixed), dictionary)
    }
}

/// The top `bits` of a float between 1/16 and 32 in size, or now and then of up to 2^32.
fn float(rng: &mut Rng, bits: u32, exponent_bits: u32) -> u32 {
    let (fraction_bits, bias) = (bits - 1 - exponent_bits, (1 << (exponent_bits - 1)) - 1);
    let reach = if rng.u8(..4) == 0 { bias.min(33) - 1 } else { 4 };
    let exponent = rng.u32(bias - reach..=bias + reach);
    // Whole numbers and ties are where rounding goes wrong.
    let dropped = if rng.u8(..4) == 0 { rng.u32(..fraction_bits) } else { 0 };
    rng.u32(..2) << (bits - 1) | exponent << fraction_bits | rng.u32(..1 << fraction_bits) >> dropped << dropped
}

/// `items` is not empty.
pub(super) fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.u32(..items.len() as u32) as usize]
}
