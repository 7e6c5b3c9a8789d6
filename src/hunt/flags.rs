//! Chooses how llc is to compile a program.

use fastrand::Rng;

use crate::target::{Chip, Features, Target, Wave};

pub(super) struct Flags {
    pub words: Vec<String>,
    pub wave: Wave,
    pub uses_global_isel: bool,
}

impl Flags {
    /// What the user's `own` flags leave open is chosen at random.
    pub fn choose(chip: Chip, own: &[String], rng: &mut Rng) -> Self {
        let bare = Vec::from_iter(own.iter().map(|flag| flag.trim_start_matches('-')));
        let mentions = |text: &str| own.iter().any(|flag| flag.contains(text));
        // All four are drawn in any case, so that a flag of the user's does not change the program.
        let (wants_wave64, wants_true16, wants_global_isel) = (rng.u8(..4) == 0, rng.bool(), rng.u8(..4) == 0);
        let level = ["-O0", "-O1", "-O2", "-O2", "-O2", "-O3", "-O3", "-O3"][rng.usize(..8)];

        let mut features = Vec::new();
        if Target::new(chip).wave == Wave::W32 && wants_wave64 && !mentions("wavefrontsize") {
            features.push("+wavefrontsize64");
        }
        if chip.has(Features::TRUE16) && !mentions("real-true16") {
            features.push(if wants_true16 { "+real-true16" } else { "-real-true16" });
        }
        let mut words = vec![format!("-mcpu={}", chip.name())];
        words.extend((!features.is_empty()).then(|| format!("-mattr={}", features.join(","))));
        words.extend((!bare.iter().any(|flag| flag.starts_with('O'))).then(|| level.to_owned()));
        let selector = bare.iter().rev().find(|flag| flag.split('=').next() == Some("global-isel"));
        words.extend((selector.is_none() && wants_global_isel).then(|| "-global-isel".to_owned()));
        words.extend_from_slice(own);

        let is_on = |flag: &&str| !flag.ends_with("=0") && !flag.ends_with("=false");
        let with_features =
            |target: Target, flag: &String| target.with_features(flag.rsplit('=').next().unwrap_or(flag));
        let wave = words.iter().fold(Target::new(chip), with_features).wave;
        Self { words, wave, uses_global_isel: selector.map_or(wants_global_isel, is_on) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_flags_are_never_contradicted() {
        let own = ["-O1", "-global-isel=0", "-mattr=+wavefrontsize64,-real-true16"].map(String::from);
        for seed in 0..50 {
            let flags = Flags::choose(Chip::GFX1100, &own, &mut Rng::with_seed(seed));
            assert_eq!((&flags.words[1..], flags.wave, flags.uses_global_isel), (&own[..], Wave::W64, false));
        }
    }
}
