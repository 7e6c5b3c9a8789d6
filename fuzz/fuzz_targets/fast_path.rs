//! Any text: the fast parser and the nom grammar give the same result for each line.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| mirlane::fuzzing::assert_parsers_agree(text));

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mirlane_fuzz::mutate_text(data, size, max_size, seed)
});
