//! The generator, the damage and the properties, which the seeded tests use as well.

#[path = "../tests/generated/damage.rs"]
mod damage;
#[path = "../tests/generated/generator/mod.rs"]
pub mod generator;
#[path = "../tests/generated/properties.rs"]
pub mod properties;

/// Changes bytes or, as often, whole words and lines: few changes of bytes get past the parser.
pub fn mutate_text(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let text = str::from_utf8(&data[..size]).ok().filter(|_| rng.bool());
    match text.map(|text| damage::damaged(text, &mut rng)).filter(|damaged| damaged.len() <= max_size) {
        Some(damaged) => {
            data[..damaged.len()].copy_from_slice(damaged.as_bytes());
            damaged.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}
