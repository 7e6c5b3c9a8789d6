//! Integer ids, and the tables and sets that they index.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use fixedbitset::FixedBitSet;

/// A dense index, counted from zero within one function.
pub(crate) trait Id: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares types of ids.
macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) struct $name(u32);

        impl $crate::entity::Id for $name {
            fn new(index: usize) -> Self {
                Self(index as u32)
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

pub(crate) use ids;

/// A vector indexed by an id.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct IdVec<K, V>(Vec<V>, PhantomData<K>);

impl<K: Id, V> IdVec<K, V> {
    pub fn filled(len: usize, value: V) -> Self
    where
        V: Clone,
    {
        Self(vec![value; len], PhantomData)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, value: V) -> K {
        self.0.push(value);
        K::new(self.0.len() - 1)
    }

    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    pub fn reserve(&mut self, more: usize) {
        self.0.reserve(more);
    }

    /// `None` for an id that was made after this table.
    pub fn get(&self, id: K) -> Option<&V> {
        self.0.get(id.index())
    }

    /// The entry for `id`, after growing the table with defaults as far as it takes.
    pub fn entry(&mut self, id: K) -> &mut V
    where
        V: Default,
    {
        if id.index() >= self.0.len() {
            self.0.resize_with(id.index() + 1, V::default);
        }
        &mut self[id]
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = K> + use<K, V> {
        (0..self.0.len()).map(K::new)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, &V)> {
        self.0.iter().enumerate().map(|(index, value)| (K::new(index), value))
    }
}

impl<K, V> Default for IdVec<K, V> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<K, V> FromIterator<V> for IdVec<K, V> {
    fn from_iter<I: IntoIterator<Item = V>>(values: I) -> Self {
        Self(values.into_iter().collect(), PhantomData)
    }
}

impl<K: Id, V> Index<K> for IdVec<K, V> {
    type Output = V;
    fn index(&self, id: K) -> &V {
        &self.0[id.index()]
    }
}

impl<K: Id, V> IndexMut<K> for IdVec<K, V> {
    fn index_mut(&mut self, id: K) -> &mut V {
        &mut self.0[id.index()]
    }
}

impl<K, V: fmt::Debug> fmt::Debug for IdVec<K, V> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_map().entries(self.0.iter().enumerate()).finish()
    }
}

/// A set of ids, one bit each. It grows as needed.
#[derive(Clone, Debug)]
pub(crate) struct IdSet<K>(FixedBitSet, PhantomData<K>);

impl<K: Id> IdSet<K> {
    pub fn with_capacity(ids: usize) -> Self {
        Self(FixedBitSet::with_capacity(ids), PhantomData)
    }

    /// Returns whether `id` is new to the set.
    pub fn insert(&mut self, id: K) -> bool {
        if id.index() >= self.0.len() {
            self.0.grow((id.index() + 1).next_power_of_two());
        }
        !self.0.put(id.index())
    }

    pub fn remove(&mut self, id: K) {
        if self.contains(id) {
            self.0.remove(id.index());
        }
    }

    pub fn contains(&self, id: K) -> bool {
        self.0.contains(id.index())
    }

    pub fn iter(&self) -> impl Iterator<Item = K> {
        self.0.ones().map(K::new)
    }
}

impl<K> Default for IdSet<K> {
    fn default() -> Self {
        Self(FixedBitSet::new(), PhantomData)
    }
}

impl<K: Id> FromIterator<K> for IdSet<K> {
    fn from_iter<I: IntoIterator<Item = K>>(ids: I) -> Self {
        let mut set = Self::default();
        ids.into_iter().for_each(|id| _ = set.insert(id));
        set
    }
}
