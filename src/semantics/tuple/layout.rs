//! Where the elements of a matrix product lie among the threads of a wave.
//!
//! A thread holds some elements, its items, of one row of `A` and of one column of `B` and `D`. An instruction may
//! multiply several blocks at once, which are separate products. For `V_MFMA_F32_16X16X16F16`, with one block:
//!
//! ```text
//! item e of thread t is A[t % 16][4 * (t / 16) + e], B[4 * (t / 16) + e][t % 16] and D[4 * (t / 16) + e][t % 16]
//! ```

use crate::target::MatrixLayout;

/// One element of an operand.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub thread: usize,
    pub item: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub layout: MatrixLayout,
    pub threads: usize,
    /// The rows and columns of `D`.
    pub side: usize,
    /// RDNA3 has one for each group of 16 threads, which all compute their own rows of the same product.
    pub blocks: usize,
}

/// How the elements of a row of `A`, or of a column of `B`, are dealt out.
#[derive(Clone, Copy)]
pub(super) struct Row {
    /// The elements that are stored, which in a sparse row are half of all.
    pub len: usize,
    /// The threads that share the row take turns, and each gets this many elements at a time.
    run: usize,
    sharers: usize,
    /// How many items a thread has.
    pub items: usize,
}

impl Shape {
    /// A row of `len` elements of `bits` each, dealt out in `runs` runs to each thread.
    pub fn row(self, len: usize, bits: u32, runs: usize) -> Row {
        let sharers = if self.layout == MatrixLayout::Split { 2 } else { self.threads / self.side / self.blocks };
        let share = len / sharers;
        // RDNA4's wave64 moves the later half of the items of wave32 to the upper threads, if they fill whole dwords.
        let is_halved = self.layout == MatrixLayout::Split && self.threads == 64 && share * bits as usize > 32;
        Row { len, run: (share / runs).max(1), sharers, items: if is_halved { share / 2 } else { share } }
    }

    /// Stored element `k` of row `index` of `A`, or of column `index` of `B`.
    pub fn factor(self, row: Row, block: usize, index: usize, k: usize) -> Slot {
        let (sharer, item) = (k / row.run % row.sharers, k / (row.run * row.sharers) * row.run + k % row.run);
        let thread = index + self.side * (block + self.blocks * sharer);
        Slot { thread: thread + 32 * (item / row.items), item: item % row.items }
    }

    /// How many elements of `D` a thread has.
    pub fn sums(self) -> usize {
        let blocks = if self.layout == MatrixLayout::Replicated { 1 } else { self.blocks };
        self.side * self.side * blocks / self.threads
    }

    /// The block and the row of an element of `C` and `D`. Its column is `thread % side`.
    pub fn sum(self, Slot { thread, item }: Slot, is_double: bool) -> (usize, usize) {
        let (group, groups) = (thread / self.side, self.threads / self.side);
        match self.layout {
            MatrixLayout::Replicated => (group, item * groups + group),
            MatrixLayout::Split => (0, 8 * (group % 2) + 4 * (group / 2) + item),
            MatrixLayout::Mfma if is_double => (group % self.blocks, (item * groups + group) / self.blocks),
            // The groups take turns at four rows each, through one block after another.
            MatrixLayout::Mfma => {
                let row = 4 * (item / 4 * groups + group) + item % 4;
                (row / self.side, row % self.side)
            }
        }
    }
}
