//! Shares a file's functions among the threads, and brings the results back in order.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rayon::prelude::*;

use crate::source::{Diagnostic, Span};

/// The result for one function, or its errors.
pub(crate) type Outcome<T> = Result<T, Vec<Diagnostic>>;

/// Small functions go through each step together, so that the step's code stays in the instruction cache. More text
/// than this would not stay in the data cache.
const BATCH_BYTES: usize = 256 << 10;

/// How much of the text that is `left` to take next. Batches shrink towards the end, so that threads finish together.
fn next_batch_bytes(left: usize) -> usize {
    BATCH_BYTES.min(left / (2 * rayon::current_num_threads()))
}

/// Cuts `documents` into batches.
pub(super) fn cut(mut documents: &[Span]) -> impl Iterator<Item = &[Span]> {
    let mut left: usize = documents.iter().map(|document| document.range().len()).sum();
    std::iter::from_fn(move || {
        let rest = left - next_batch_bytes(left);
        let last = documents.iter().position(|document| {
            left -= document.range().len();
            left <= rest
        })?;
        documents.split_off(..=last)
    })
}

/// Maps `batches` in parallel, and hands each result to `deliver` once all before it have been.
pub(super) fn map_in_order<B: Send, T: Send>(
    batches: impl Iterator<Item = B> + Send,
    map: impl Fn(B) -> Vec<T> + Sync,
    deliver: impl FnMut(T) + Send,
) {
    let queue = Mutex::new((0, BTreeMap::new(), deliver));
    batches.enumerate().par_bridge().for_each(|(position, batch)| {
        let results = map(batch);
        let (next, waiting, deliver) = &mut *queue.lock().expect("no other thread has panicked");
        waiting.insert(position, results);
        while let Some(results) = waiting.remove(next) {
            results.into_iter().for_each(&mut *deliver);
            *next += 1;
        }
    });
}

/// Runs `work` on those of a batch that have not failed. It gives one outcome for each.
pub(crate) fn and_then<A, B>(batch: Vec<Outcome<A>>, work: impl FnOnce(Vec<A>) -> Vec<Outcome<B>>) -> Vec<Outcome<B>> {
    let mut good = Vec::with_capacity(batch.len());
    let places = Vec::from_iter(batch.into_iter().map(|outcome| outcome.map(|value| good.push(value))));
    let mut results = work(good).into_iter();
    places.into_iter().map(|place| place.and_then(|()| results.next().expect("one outcome for each"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_document_is_delivered_once_and_in_order() {
        let length = |number: usize| 1 + number.pow(3) % (3 * BATCH_BYTES) / (number % 9 + 1);
        let documents = Vec::from_iter((1..500).map(|number| Span { start: 0, end: length(number) as u32 }));
        let mut delivered = Vec::new();
        map_in_order(cut(&documents), <[_]>::to_vec, |document| delivered.push(document));
        assert_eq!(delivered, documents);
    }

    #[test]
    fn a_failure_keeps_its_place_in_the_batch() {
        let batch = vec![Ok(1), Err(Vec::new()), Ok(3)];
        let doubled = and_then(batch, |good| good.iter().map(|number| Ok(number * 2)).collect());
        assert_eq!(Vec::from_iter(doubled.into_iter().map(Result::ok)), [Some(2), None, Some(6)]);
    }
}
