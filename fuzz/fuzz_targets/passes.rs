//! Generated MIR through the passes, checked by the validator.

#![no_main]

use mirlane_fuzz::{generator, properties};

libfuzzer_sys::fuzz_target!(|choices: &[u8]| {
    let program = generator::generate(choices);
    properties::default_passes_hold(&program);
    properties::optional_passes_hold(&program);
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mirlane_fuzz::mutate_choices(data, size, max_size, seed)
});
