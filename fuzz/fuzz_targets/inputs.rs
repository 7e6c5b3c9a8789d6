//! The inputs that are not plain MIR. Text that opens with `{` is a state file, and any other is part of a dump.

#![no_main]

use std::sync::LazyLock;

use mirlane::Module;
use mirlane_fuzz::{generator, properties};

const DUMP_HEADER: &str = "\
# *** IR Dump After SI Fix SGPR copies (si-fix-sgpr-copies) ***:
# Machine code for function f: IsSSA, TracksLiveness
";

/// A kernel and a callable function, neither with a loop.
static PROGRAMS: LazyLock<[Module; 2]> =
    LazyLock::new(|| [0, 3].map(|kind| properties::parse(&generator::generate(&[0, 0, 0, kind, 0, 1, 2, 3, 4, 5]))));

libfuzzer_sys::fuzz_target!(|text: &str| {
    if text.starts_with('{') {
        PROGRAMS.iter().for_each(|module| _ = module.run(None, text));
    } else {
        properties::any_text_is_safe(&format!("{DUMP_HEADER}{text}\n# End machine code for function f.\n"));
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mirlane_fuzz::mutate_text(data, size, max_size, seed)
});
