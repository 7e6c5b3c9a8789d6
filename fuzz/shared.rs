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

/// Changes a few choices or, now and then, makes all of them anew from some point on. Left to itself, libFuzzer
/// lengthens its inputs so slowly that it hardly gets past a program's first statement.
pub fn mutate_choices(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    /// Longer programs cost more time than they add in variety.
    const MOST_CHOICES: usize = 600;
    let mut rng = fastrand::Rng::with_seed(seed.into());
    if rng.u8(..4) != 0 {
        return libfuzzer_sys::fuzzer_mutate(data, size, max_size);
    }
    let end = rng.usize(..=max_size.min(MOST_CHOICES));
    let kept = rng.usize(..=size.min(end));
    rng.fill(&mut data[kept..end]);
    end
}
