//! A release of LLVM: its instruction sets for all generations.

use super::{Generation, Isa};

/// One of the built-in releases, or a build whose table was loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Release(pub(super) &'static [Isa]);

impl Release {
    /// The newest comes first.
    pub fn built_in() -> impl Iterator<Item = Self> {
        Isa::built_in().chunk_by(|a, b| a.release == b.release).map(Self)
    }

    /// The built-in release that is closest to LLVM's major version `number`.
    pub fn nearest(number: u32) -> Self {
        Self::built_in().min_by_key(|release| release.number().abs_diff(number)).unwrap_or_default()
    }

    /// The release whose llc gives a module this data layout. llc replaces whichever layout its input has.
    pub fn of_data_layout(layout: &str) -> Option<Self> {
        const SIGNS: [(&str, u32); 3] = [("m:e", 22), ("p8:128:128:128:48", 21), ("A5", 20)];
        let has = |sign| layout.split('-').any(|part| part == sign);
        SIGNS.into_iter().find(|&(sign, _)| has(sign)).map(|(_, number)| Self::nearest(number))
    }

    /// LLVM's major version.
    pub fn number(self) -> u32 {
        self.0[0].release
    }

    pub(super) fn isa(self, generation: Generation) -> Option<&'static Isa> {
        self.0.iter().find(|isa| isa.generation == generation)
    }
}

/// The newest built-in release.
impl Default for Release {
    fn default() -> Self {
        Self::built_in().next().expect("the tables have a release")
    }
}
