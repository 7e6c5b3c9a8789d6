//! Numbers for new registers and blocks.

use std::ops::Range;

/// MIR's numbers have 32 bits.
const LIMIT: u64 = 1 << 32;

/// A range of unused numbers. It starts above the highest number in use, and moves to a gap if that runs out.
#[derive(Clone, Debug)]
pub(super) struct FreeNumbers(Range<u64>);

impl FreeNumbers {
    pub const ALL: Self = Self(0..LIMIT);

    pub fn claim(&mut self, number: u64) {
        if self.0.contains(&number) {
            self.0.start = number + 1;
        }
    }

    /// The number to [claim](Self::claim) next. `used` is read only if the range is empty.
    pub fn first(&mut self, used: impl Iterator<Item = u64>) -> u64 {
        if self.0.is_empty() {
            self.0 = widest_gap(used);
        }
        self.0.start
    }
}

#[cold]
fn widest_gap(used: impl Iterator<Item = u64>) -> Range<u64> {
    let mut ends = Vec::from_iter(used.chain([LIMIT]));
    ends.sort_unstable();
    let starts = [0].into_iter().chain(ends.iter().map(|end| end + 1));
    let gaps = starts.zip(&ends).map(|(start, &end)| start..end);
    gaps.max_by_key(|gap| gap.end.saturating_sub(gap.start)).expect("one gap ends at the limit")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_go_on_in_the_widest_gap_once_the_highest_is_taken() {
        let (mut free, mut used) = (FreeNumbers::ALL, vec![LIMIT - 2, 0, 7]);
        used.iter().for_each(|&number| free.claim(number));
        for expected in [LIMIT - 1, 8, 9] {
            assert_eq!(free.first(used.iter().copied()), expected);
            free.claim(expected);
            used.push(expected);
        }
    }
}
