//! WMMA: where the elements of its 16 by 16 matrices lie among the threads of a wave.
//!
//! Each group of 16 threads has its own copy of `A` and `B`, and the program must make them equal.
//! The groups share out the rows of `C` and `D`:
//!
//! ```text
//! thread t holds row t % 16 of A, and column t % 16 of B
//! dword v of thread t is D[v * groups + t / 16][t % 16]
//! ```

use super::threads::{ThreadMask, Words};
use crate::semantics::{MAX_THREADS, MatrixProduct, SIDE, Word};
use crate::target::Wave;

/// The dwords of `D`. `factors` gives a thread's part of `A` (source 0) or `B`, 64 bits at a time, and `addend` gives a
/// dword of `C` in a thread.
pub(super) fn multiply(
    product: &MatrixProduct,
    wave: Wave,
    active: ThreadMask,
    factors: impl Fn(usize, usize, u32) -> Word,
    addend: impl Fn(usize, usize) -> Word,
) -> Vec<Words> {
    let groups = wave.threads() as usize / SIDE;
    // Passes do not preserve an inactive thread's registers, so its row counts as undefined.
    let factors = |source: usize, thread| {
        active.has(thread).then(|| product.factors(source, |chunk| factors(source, thread, chunk))).flatten()
    };
    let mut results = vec![[Word::UNDEFINED; MAX_THREADS]; SIDE / groups];
    for group in 0..groups {
        let rows = Vec::from_iter((0..results.len()).map(|dword| factors(0, SIDE * group + dword * groups + group)));
        for thread in (SIDE * group..SIDE * (group + 1)).filter(|&thread| active.has(thread)) {
            let column = factors(1, thread);
            for (dword, row) in rows.iter().enumerate() {
                results[dword][thread] = product.element(row.as_ref(), column.as_ref(), addend(dword, thread));
            }
        }
    }
    results
}
