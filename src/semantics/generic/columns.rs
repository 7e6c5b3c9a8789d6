//! What one evaluation works on: the threads, their float environment, and a scalar operation's columns.

use super::element::{Element, ElementType};
use crate::ir::InstFlags;
use crate::semantics::alu::Rules;
use crate::semantics::batch::MAX_THREADS;
use crate::semantics::nondeterminism::Nondeterminism;
use crate::semantics::word::Word;

/// What decides a result, besides the operation and its arguments.
#[derive(Clone, Copy)]
pub(crate) struct Environment {
    /// The length of a column, from 1 to 64.
    pub threads: usize,
    /// One bit for each thread that takes part. The results of the others are left as they are.
    pub active: u64,
    /// The mode says which denormals the function flushes. Only machine instructions obey its rounding.
    pub rules: Rules,
    pub nondeterminism: Nondeterminism,
}

impl Environment {
    pub(super) fn active_threads(&self) -> impl Iterator<Item = usize> + use<> {
        let active = self.active;
        (0..self.threads).filter(move |thread| active >> thread & 1 != 0)
    }
}

/// A thread did something after which the program has no meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct UndefinedBehaviour {
    pub thread: usize,
    /// What the thread did, such as "divides by zero".
    pub action: &'static str,
}

/// Stands for an argument that an operation lacks.
pub(super) static ZEROS: [Element; MAX_THREADS] = [Element::ZERO; MAX_THREADS];

/// The types and flags of an operation on scalars. An argument that it lacks is an `i1`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Signature {
    pub arguments: [ElementType; 3],
    pub result: ElementType,
    pub flags: InstFlags,
    /// The error that `!fpmath` allows, in units in the last place, or zero.
    pub accuracy: f32,
    /// See `Operation::at_site`.
    pub site: usize,
}

/// The columns of one scalar in each argument and in the result.
pub(super) struct Columns<'c> {
    pub environment: &'c Environment,
    pub arguments: [&'c [Element]; 3],
    pub result: &'c mut [Element],
}

impl Columns<'_> {
    /// Gives each active thread what `compute` makes of its arguments, or poison if one of them is.
    #[inline]
    pub fn each<R: Into<Element>>(&mut self, compute: impl Fn([Word; 3]) -> R) {
        self.update(|[a, b, c], _| match a.is_poison() | b.is_poison() | c.is_poison() {
            true => Element::POISON,
            false => compute([a.word(), b.word(), c.word()]).into(),
        });
    }

    /// Makes poison of the results of the threads whose arguments meet `condition`.
    #[inline]
    pub fn poison_if(&mut self, condition: impl Fn([Word; 3]) -> bool) {
        self.update(
            |[a, b, c], result| if condition([a.word(), b.word(), c.word()]) { Element::POISON } else { result },
        );
    }

    /// Replaces each active thread's result by what `change` makes of its arguments and that result.
    #[inline]
    pub fn update(&mut self, change: impl Fn([Element; 3], Element) -> Element) {
        let ([a, b, c], active) = (self.arguments, self.environment.active);
        let threads = self.result[..self.environment.threads].iter_mut().zip(a.iter().zip(b).zip(c));
        for (thread, (result, ((&a, &b), &c))) in threads.enumerate() {
            if active >> thread & 1 != 0 {
                *result = change([a, b, c], *result);
            }
        }
    }
}
