//! Makes IR compile for another chip. llc lets a function's `target-cpu` win over `-mcpu`, so the attribute must change.
//!
//! ```text
//! "target-cpu"="gfx1150" "target-features"="+cumode,+gfx11-insts,+salu-float,+wavefrontsize32"
//! "target-cpu"="gfx1100" "target-features"="+cumode,+wavefrontsize32"
//! ```

use std::ops::Range;

use crate::target::{Chip, Features, Target, Wave};

/// The prefixes of the features that a user chooses. The others that clang lists describe the chip.
const USER_FEATURES: [&str; 11] = [
    "cumode",
    "enable-",
    "flat-for-global",
    "load-store-opt",
    "max-private-element-size-",
    "precise-memory",
    "promote-alloca",
    "si-scheduler",
    "unaligned-access-mode",
    "unsafe-ds-offset-folding",
    "wavefrontsize64",
];

/// The first chip that `ir` names, other than `chip`.
pub(super) fn other_chip<'s>(ir: &'s str, chip: &str) -> Option<&'s str> {
    named_chips(ir).find(|&named| named != chip)
}

/// The value of each `target-cpu` in `ir`.
pub(super) fn named_chips(ir: &str) -> impl Iterator<Item = &str> {
    ir.lines().filter_map(|line| Some(&line[value_of(line, "target-cpu")?]))
}

/// `ir`, which may be embedded in MIR, with `chip` for each other chip that it names.
pub(super) fn for_chip(ir: &str, chip: Chip) -> String {
    let retarget = |line: &str| {
        let mut line = line.to_owned();
        match value_of(&line, "target-cpu") {
            Some(name) if line[name.clone()] == *chip.name() => return line,
            Some(name) => line.replace_range(name, chip.name()),
            None => {}
        }
        if let Some(list) = value_of(&line, "target-features") {
            let kept = Vec::from_iter(line[list.clone()].split(',').filter(|feature| carries_over(feature, chip)));
            line.replace_range(list, &kept.join(","));
        }
        line
    };
    ir.split_inclusive('\n').map(retarget).collect()
}

fn carries_over(feature: &str, chip: Chip) -> bool {
    match feature.strip_prefix('+') {
        Some("wavefrontsize32") => Target::new(chip).wave == Wave::W32,
        Some("real-true16") => chip.has(Features::TRUE16),
        Some(name) => USER_FEATURES.iter().any(|choice| name.starts_with(choice)),
        None => feature != "-wavefrontsize64",
    }
}

/// Where the value of `"key"="value"` lies in `line`, unless the line is a comment.
fn value_of(line: &str, key: &str) -> Option<Range<usize>> {
    let (before, rest) = line.split_once(&format!("\"{key}\""))?;
    let value = rest.trim_start().strip_prefix('=')?.trim_start().strip_prefix('"')?;
    let start = line.len() - value.len();
    (!before.trim_start().starts_with(';')).then_some(start..start + value.find('"')?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_old_chips_features_go_and_the_users_choices_stay() {
        let group =
            |chip: &str, list: &str| format!("{{ \"target-cpu\"=\"{chip}\" \"target-features\"=\"{list}\" }}\n");
        let old = group("gfx1150", "+cumode,+salu-float,-real-true16,+wavefrontsize32");
        let same = group("gfx1100", "+dot7-insts");
        let new = group("gfx1100", "+cumode,-real-true16,+wavefrontsize32");
        assert_eq!(for_chip(&format!("{old}{same}"), Chip::GFX1100), format!("{new}{same}"));
        assert_eq!(for_chip(&old, Chip::named("gfx90a").unwrap()), group("gfx90a", "+cumode,-real-true16"));
        assert_eq!([other_chip(&old, "gfx1100"), other_chip(&same, "gfx1100")], [Some("gfx1150"), None]);
    }
}
