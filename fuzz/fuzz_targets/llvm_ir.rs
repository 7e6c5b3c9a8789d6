//! Any text as LLVM IR with RUN lines: the readers do not panic, and each error has a place.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    mirlane::fuzzing::read_whole_module(text);
    mirlane::fuzzing::read_as_test(text);
    for error in mirlane::check_llvm_ir("fuzz.ll", text) {
        assert!(error.location().is_some(), "{error}");
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mirlane_fuzz::mutate_text(data, size, max_size, seed)
});
