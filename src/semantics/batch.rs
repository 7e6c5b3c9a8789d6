//! One operation's arguments and results in several threads.
//!
//! The operation is chosen once for the whole batch. What remains is a loop over slices, which the compiler vectorises.

/// The most threads that a wave has, and so the most that a batch has.
pub(crate) const MAX_THREADS: usize = 64;

/// Each slice is a column with one entry for each thread. `values` says how many threads there are, and the other
/// columns may be longer.
pub(crate) struct Batch<'b, V> {
    pub arguments: [&'b mut [V]; 3],
    /// How many of `arguments` the operation takes. The others read as `zeros`.
    pub arity: usize,
    pub zeros: &'b [V],
    /// The incoming carry or condition.
    pub flags_in: &'b [V],
    pub values: &'b mut [V],
    /// Empty if nothing receives the flags.
    pub flags_out: &'b mut [V],
}

impl<V: Copy> Batch<'_, V> {
    pub fn wants_flags(&self) -> bool {
        !self.flags_out.is_empty()
    }

    /// The columns of the arguments that the operation takes.
    pub fn arguments_mut(&mut self) -> impl Iterator<Item = &mut [V]> {
        let threads = self.values.len();
        self.arguments.iter_mut().take(self.arity).map(move |column| &mut column[..threads])
    }

    pub fn arguments_of(&self, thread: usize) -> [V; 3] {
        padded(&self.arguments, self.arity, self.zeros, self.values.len()).map(|column| column[thread])
    }

    /// Sets each thread's value to `compute` of its arguments.
    #[inline]
    pub fn each(&mut self, compute: impl Fn([V; 3]) -> V) {
        self.each_with_flag(|arguments, _| compute(arguments));
    }

    #[inline]
    pub fn each_with_flag(&mut self, compute: impl Fn([V; 3], V) -> V) {
        let arguments = padded(&self.arguments, self.arity, self.zeros, self.values.len());
        fill(self.values, arguments, self.flags_in, compute);
    }

    /// Sets each thread's flag to `compute` of its arguments and its value.
    #[inline]
    pub fn each_flag(&mut self, compute: impl Fn([V; 3], V) -> V) {
        let arguments = padded(&self.arguments, self.arity, self.zeros, self.values.len());
        fill(self.flags_out, arguments, self.values, compute);
    }
}

#[inline]
fn padded<'c, V>(arguments: &'c [&mut [V]; 3], arity: usize, zeros: &'c [V], threads: usize) -> [&'c [V]; 3] {
    let column = |index: usize| &(if index < arity { &*arguments[index] } else { zeros })[..threads];
    [column(0), column(1), column(2)]
}

#[inline]
fn fill<V: Copy>(results: &mut [V], [a, b, c]: [&[V]; 3], extra: &[V], compute: impl Fn([V; 3], V) -> V) {
    for (result, (((&a, &b), &c), &extra)) in results.iter_mut().zip(a.iter().zip(b).zip(c).zip(extra)) {
        *result = compute([a, b, c], extra);
    }
}

#[inline]
pub(super) fn update<V: Copy>(column: &mut [V], change: impl Fn(V) -> V) {
    column.iter_mut().for_each(|value| *value = change(*value));
}
