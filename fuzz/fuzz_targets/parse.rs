//! Any text: no panic in the parser or in what takes its result, and printing is a fixed point.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| mirlane_fuzz::properties::any_text_is_safe(text));

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mirlane_fuzz::mutate_text(data, size, max_size, seed)
});
