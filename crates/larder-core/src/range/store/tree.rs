//! An ordered map: a treap whose priorities are hashes of its slots. Keys are compared only on the
//! way down, before anything has changed, so a comparison may panic.

use core::cmp::Ordering;

use super::{NoMemory, Slab};

type Subtree = Option<u32>;

struct Entry<K, V> {
    key: K,
    value: V,
    /// The lesser keys, and the greater.
    children: [Subtree; 2],
}

pub(crate) struct Tree<K, V> {
    entries: Slab<Entry<K, V>>,
    root: Subtree,
}

fn priority(slot: u32) -> u64 {
    let mix = |bits: u64| (bits ^ bits >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mix(mix(mix(u64::from(slot) + 1)))
}

impl<K: Ord, V: Copy> Tree<K, V> {
    pub(crate) const fn new() -> Self {
        Self {
            entries: Slab::new(),
            root: None,
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.entries.iter().count()
    }

    /// Makes room for one entry.
    pub(crate) fn reserve(&mut self) -> Result<(), NoMemory> {
        self.entries.reserve().map(drop)
    }

    /// The value of the greatest key that is not above this one.
    pub(crate) fn floor(&self, key: &K) -> Option<V> {
        let (mut below, mut found) = (self.root, None);
        while let Some(slot) = below {
            let entry = &self.entries[slot];
            let is_floor = entry.key <= *key;
            found = is_floor.then_some(entry.value).or(found);
            below = entry.children[usize::from(is_floor)];
        }
        found
    }

    /// Adds or replaces an entry. Room has been reserved.
    pub(crate) fn insert(&mut self, key: K, value: V) {
        self.root = Some(self.insert_in(self.root, key, value));
    }

    pub(crate) fn remove(&mut self, key: &K) {
        self.root = self.remove_in(self.root, key);
    }

    fn insert_in(&mut self, tree: Subtree, key: K, value: V) -> u32 {
        let Some(top) = tree else {
            return self.entries.insert(Entry {
                key,
                value,
                children: [None; 2],
            });
        };
        let side = match key.cmp(&self.entries[top].key) {
            Ordering::Equal => {
                self.entries[top].value = value;
                return top;
            }
            order => usize::from(order.is_gt()),
        };
        let child = self.insert_in(self.entries[top].children[side], key, value);
        if priority(child) < priority(top) {
            self.entries[top].children[side] = Some(child);
            return top;
        }
        self.entries[top].children[side] = self.entries[child].children[1 - side].replace(top);
        child
    }

    fn remove_in(&mut self, tree: Subtree, key: &K) -> Subtree {
        let top = tree?;
        let side = match key.cmp(&self.entries[top].key) {
            Ordering::Equal => {
                let children = self.entries.remove(top).children;
                return self.join(children);
            }
            order => usize::from(order.is_gt()),
        };
        self.entries[top].children[side] = self.remove_in(self.entries[top].children[side], key);
        tree
    }

    fn join(&mut self, mut trees: [Subtree; 2]) -> Subtree {
        let [Some(low), Some(high)] = trees else {
            return trees[0].or(trees[1]);
        };
        let side = usize::from(priority(high) > priority(low));
        let top = [low, high][side];
        trees[side] = self.entries[top].children[1 - side];
        self.entries[top].children[1 - side] = self.join(trees);
        Some(top)
    }
}
