//! Generated MIR through the back end, checked by the validator and by the allocation and wait checkers.

#![no_main]

use mirlane_fuzz::generator;
use mirlane_fuzz::properties::{self, BUDGETS};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&options, choices)) = bytes.split_first() else { return };
    let passes = if options & 1 == 0 { &[] } else { properties::OPTIONAL_PASSES };
    let budget = BUDGETS[usize::from(options >> 1) % BUDGETS.len()];
    properties::back_end_holds(&generator::generate(choices), budget, passes);
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mirlane_fuzz::mutate_choices(data, size, max_size, seed)
});
