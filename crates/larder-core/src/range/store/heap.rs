//! A binary heap.

use super::{NoMemory, Segmented};

/// Values by their keys, the least first.
pub(crate) struct MinHeap<T>(Segmented<(u64, T)>);

impl<T: Copy> MinHeap<T> {
    pub(crate) const fn new() -> Self {
        Self(Segmented::new())
    }

    pub(crate) fn try_reserve(&mut self, count: usize) -> Result<(), NoMemory> {
        self.0.try_reserve(count)
    }

    /// Room has been reserved.
    pub(crate) fn push(&mut self, key: u64, value: T) {
        let mut at = self.0.len();
        self.0.push((key, value));
        while at > 0 && self.0[(at - 1) / 2].0 > key {
            self.0[at] = self.0[(at - 1) / 2];
            at = (at - 1) / 2;
        }
        self.0[at] = (key, value);
    }

    /// Removes the first value, if its key is at most `limit`.
    pub(crate) fn pop_up_to(&mut self, limit: u64) -> Option<T> {
        let &(_, first) = self.0.get(0).filter(|first| first.0 <= limit)?;
        let (last, len, mut at) = (self.0.pop()?, self.0.len(), 0);
        while at < len / 2 {
            let left = 2 * at + 1;
            let child = left + u32::from(left + 1 < len && self.0[left + 1].0 < self.0[left].0);
            if self.0[child].0 >= last.0 {
                break;
            }
            self.0[at] = self.0[child];
            at = child;
        }
        if len > 0 {
            self.0[at] = last;
        }
        Some(first)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = T> {
        self.0.iter().map(|&(_, value)| value)
    }
}
