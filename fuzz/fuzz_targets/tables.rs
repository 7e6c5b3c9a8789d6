//! Any text as a table for `--tables`: the reader does not panic.

#![no_main]

libfuzzer_sys::fuzz_target!(|sections: (&str, &str, &str)| {
    // A fuzzer would never find the headings by itself.
    let (any, classes, shapes) = sections;
    let isas = ["Gfx11", "Gfx12", "Gfx10", "Gfx90a", "Gfx942", "Gfx950"].map(|name| format!("23 {name}\n")).concat();
    mirlane::fuzzing::read_table(any);
    mirlane::fuzzing::read_table(&format!(
        "mirlane tables 1\n[isas]\n{isas}[chips]\na 1\n[classes]\na 1 {classes}\n[masks]\na 1\n[opcodes]\na 1 {any}\n\
         [shapes]\na 1 {shapes}\n[subregs]\na 1\n"
    ));
});
