//! Circuits for arithmetic on rows of bits, lowest bit first.
//!
//! Each gives the same nodes if its operands change places, and each bit of a sum or a product is the same node whatever
//! lies above it. A 64-bit addition is therefore identical to two 32-bit ones that pass a carry.

use std::array;
use std::collections::VecDeque;

use super::circuit::Bit;
use crate::semantics::Count;

pub(super) fn constant<const N: usize>(value: u64) -> [Bit; N] {
    array::from_fn(|index| (value.unbounded_shr(index as u32) & 1 != 0).into())
}

/// The sum and the carry.
fn full_adder(a: Bit, b: Bit, carry: Bit) -> (Bit, Bit) {
    let differ = a ^ b;
    (differ ^ carry, differ.select(carry, a.min(b)))
}

pub(crate) fn add<const N: usize>(a: &[Bit; N], b: &[Bit; N], mut carry: Bit) -> [Bit; N] {
    let mut sum = [Bit::FALSE; N];
    for index in 0..N {
        (sum[index], carry) = full_adder(a[index], b[index], carry);
    }
    sum
}

/// The `N` lowest bits of the unsigned product. It adds up one column of partial products after another.
pub(super) fn multiply<const N: usize>(a: &[Bit; 64], b: &[Bit; 64]) -> [Bit; N] {
    let mut carries = Vec::new();
    array::from_fn(|position| {
        let pairs = (position.saturating_sub(63)..=position.min(63)).map(|index| a[index] & b[position - index]);
        let mut products = Vec::from_iter(pairs);
        products.sort_unstable();
        let mut column = VecDeque::from_iter(products.into_iter().chain(carries.drain(..)));
        column.retain(|&bit| bit != Bit::FALSE);
        while column.len() > 1 {
            let [x, y, z] = [(); 3].map(|()| column.pop_front().unwrap_or(Bit::FALSE));
            let (sum, carry) = full_adder(x, y, z);
            column.push_back(sum);
            carries.push(carry);
        }
        column.pop_front().unwrap_or(Bit::FALSE)
    })
}

pub(crate) fn equal(a: &[Bit], b: &[Bit]) -> Bit {
    let mut pairs = Vec::from_iter(a.iter().zip(b).map(|(&a, &b)| !(a ^ b)));
    // An extended number has its sign many times over.
    pairs.dedup();
    Bit::all(pairs)
}

/// Compares as unsigned numbers.
pub(super) fn less(a: &[Bit], b: &[Bit]) -> Bit {
    let mut pairs = Vec::from_iter(a.iter().zip(b));
    // Of neighbouring positions that differ together, only the highest counts.
    pairs.reverse();
    pairs.dedup_by(|lower, higher| *lower.0 ^ *lower.1 == *higher.0 ^ *higher.1);
    pairs.into_iter().rev().fold(Bit::FALSE, |so_far, (&a, &b)| (a ^ b).select(if a < b { !a } else { b }, so_far))
}

pub(super) fn count(bits: &[Bit; 64], count: Count) -> [Bit; 7] {
    let unless_set = |further: [Bit; 7], (distance, &bit): (usize, &Bit)| {
        let here: [Bit; 7] = constant(distance as u64);
        array::from_fn(|index| bit.select(here[index], further[index]))
    };
    match count {
        Count::Ones => {
            // The vector unit counts each dword by itself.
            let ones = |dword: &[Bit]| {
                let total = dword.iter().fold(constant::<6>(0), |total, &bit| add(&total, &constant(0), bit));
                array::from_fn(|index| total.get(index).copied().unwrap_or(Bit::FALSE))
            };
            add(&ones(&bits[..32]), &ones(&bits[32..]), Bit::FALSE)
        }
        Count::TrailingZeros => bits.iter().enumerate().rev().fold(constant(64), unless_set),
        Count::LeadingZeros => bits.iter().rev().enumerate().rev().fold(constant(64), unless_set),
    }
}
