//! A list for each id, all in one allocation.

use std::marker::PhantomData;
use std::ops::Index;

use crate::entity::Id;

pub(crate) struct Lists<K, V> {
    /// List `k` is `items[starts[k]..starts[k + 1]]`.
    starts: Vec<u32>,
    items: Vec<V>,
    key: PhantomData<K>,
}

impl<K: Id, V: Copy> Lists<K, V> {
    /// Groups `pairs` by key, keeping their order. Every key is below `keys`.
    pub fn new(keys: usize, pairs: &[(K, V)]) -> Self {
        let mut starts = vec![0_u32; keys + 1];
        for (key, _) in pairs {
            starts[key.index()] += 1;
        }
        for key in 0..keys {
            starts[key + 1] += starts[key];
        }
        let mut items: Vec<V> = pairs.iter().map(|&(_, item)| item).collect();
        for &(key, item) in pairs.iter().rev() {
            starts[key.index()] -= 1;
            items[starts[key.index()] as usize] = item;
        }
        Self { starts, items, key: PhantomData }
    }
}

/// An id that was made after the lists has an empty one.
impl<K: Id, V> Index<K> for Lists<K, V> {
    type Output = [V];
    fn index(&self, key: K) -> &[V] {
        match self.starts.get(key.index()..key.index() + 2) {
            Some(&[start, end]) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }
}
