//! Shares a file's functions among the threads, and brings the results back in order.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rayon::prelude::*;

use crate::source::Diagnostic;

/// What became of one function.
pub(crate) type Outcome<T> = Result<T, Vec<Diagnostic>>;

/// Small functions go through each stage together, while the processor knows that stage's code. More text than
/// this would not stay in the cache.
const BATCH_BYTES: usize = 256 << 10;

/// Maps runs of `texts` in parallel, and hands each result to `deliver` once all before it have been.
pub(super) fn map_in_order<'s, T: Send>(
    texts: &[&'s str],
    map: impl Fn(&[&'s str]) -> Vec<T> + Sync,
    deliver: impl FnMut(T) + Send,
) {
    let queue = Mutex::new((0, BTreeMap::new(), deliver));
    schedule(texts, rayon::current_num_threads()).into_iter().par_bridge().for_each(|(position, batch)| {
        let results = map(batch);
        let (next, waiting, deliver) = &mut *queue.lock().expect("no other thread has panicked");
        waiting.insert(position, results);
        while let Some(results) = waiting.remove(next) {
            results.into_iter().for_each(&mut *deliver);
            *next += 1;
        }
    });
}

/// The batches with their positions, in the order in which to start them.
///
/// That is the file's order, so that few results wait. But no thread should be left working alone at the end: the
/// batches shrink towards it, and a long function that comes late starts early.
fn schedule<'a, 's>(mut texts: &'a [&'s str], threads: usize) -> Vec<(usize, &'a [&'s str])> {
    let bytes = |texts: &[&str]| texts.iter().map(|text| text.len()).sum::<usize>();
    let (mut left, mut batches) = (bytes(texts), Vec::new());
    while !texts.is_empty() {
        let limit = BATCH_BYTES.min(left / (2 * threads));
        let fitting = texts.iter().scan(limit, |room, text| room.checked_sub(text.len()).map(|rest| *room = rest));
        let batch;
        (batch, texts) = texts.split_at(fitting.count().max(1));
        batches.push((left.max(bytes(batch) * threads), (batches.len(), batch)));
        left -= bytes(batch);
    }
    batches.sort_by_key(|&(left_at_start, _)| std::cmp::Reverse(left_at_start));
    batches.into_iter().map(|(_, batch)| batch).collect()
}

/// Runs `work` on those of a batch that have not failed. It gives one outcome for each.
pub(crate) fn and_then<A, B>(batch: Vec<Outcome<A>>, work: impl FnOnce(Vec<A>) -> Vec<Outcome<B>>) -> Vec<Outcome<B>> {
    let mut sound = Vec::with_capacity(batch.len());
    let places = Vec::from_iter(batch.into_iter().map(|outcome| outcome.map(|value| sound.push(value))));
    let mut results = work(sound).into_iter();
    places.into_iter().map(|place| place.and_then(|()| results.next().expect("one outcome for each"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_function_at_the_end_starts_early_and_is_delivered_last() {
        let (short, long) = ("s".repeat(BATCH_BYTES), "l".repeat(BATCH_BYTES * 2));
        let texts = [&*short, &short, &short, &short, &short, &long];
        assert_eq!(Vec::from_iter(schedule(&texts, 2).iter().map(|batch| batch.0)), [0, 1, 2, 3, 5, 4]);

        let mut delivered = String::new();
        map_in_order(&texts, |batch| batch.to_vec(), |text| delivered += &text[..1]);
        assert_eq!(delivered, "sssssl");
    }

    #[test]
    fn a_failure_keeps_its_place_in_the_batch() {
        let batch = vec![Ok(1), Err(Vec::new()), Ok(3)];
        let doubled = and_then(batch, |sound| sound.iter().map(|number| Ok(number * 2)).collect());
        assert_eq!(Vec::from_iter(doubled.into_iter().map(Result::ok)), [Some(2), None, Some(6)]);
    }
}
