//! Any text as a module of LLVM IR: no panic in the reader.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    mirlane::fuzzing::read_whole_module(text);
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mirlane_fuzz::mutate_text(data, size, max_size, seed)
});
