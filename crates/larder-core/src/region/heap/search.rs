//! Exact searches among the holes, and the upkeep of the index that bounds them.

use super::chunk::Chunk;
use super::holes::{Holes, gap};
use super::index::Index;
use super::lists::Lists;

/// How many holes one call moves to the index of a tight heap, and back from that of another.
const INDEXED_PER_CALL: usize = 16;
const RELISTED_PER_CALL: usize = 2;

#[inline]
fn can_hold(hole: Chunk, size: usize, align: usize) -> bool {
    (hole.size().checked_sub(size)).is_some_and(|slack| gap(hole, align) <= slack)
}

impl Holes {
    /// As [`Self::find`], but also among the holes of the index, which the result then leaves.
    pub(super) fn find_anywhere(&mut self, size: usize, align: usize) -> Option<Chunk> {
        let indexed = self.index.as_ref().and_then(|it| it.find(size, align));
        let hole =
            (self.find(size, align).into_iter().chain(indexed)).min_by_key(|it| it.size())?;
        self.relist(hole);
        Some(hole)
    }

    /// As [`Self::find_anywhere`], and overlooks no hole. It indexes the listed ones that it passes
    /// over, so that no later search meets them.
    #[cold]
    pub(super) fn search(&mut self, size: usize, align: usize) -> Option<Chunk> {
        let mut found = self.find_anywhere(size, align);
        let mut next = self.lists.scale.list_of(size);
        while let (None, Some((list, _))) = (found, self.lists.first_from(next)) {
            (found, next) = (
                self.sift(list, |hole| can_hold(hole, size, align)),
                list + 1,
            );
        }
        // A refusal goes on to ask for the largest hole.
        if let (None, Some(list)) = (found, self.lists.last())
            && self.may_hide_largest(list)
        {
            self.sift(list, |_| false);
        }
        self.set_gate();
        found
    }

    /// Finds a hole in a list, and indexes those before it. Large holes are few, and stay listed.
    fn sift(&mut self, list: usize, is_wanted: impl Fn(Chunk) -> bool) -> Option<Chunk> {
        let mut next = self.lists.chunks(list).next();
        while let Some(hole) = next.filter(|&hole| !is_wanted(hole)) {
            // SAFETY: the hole is listed, and leaves its list before it joins the index.
            unsafe {
                next = Lists::after(hole);
                if let Some(index) = &mut self.index
                    && hole.size() < self.lists.scale.large()[0]
                {
                    self.lists.remove(hole);
                    index.insert(hole);
                }
            }
        }
        next
    }

    /// Moves a chunk to the lists, if it is a hole in the index.
    pub(super) fn relist(&mut self, chunk: Chunk) {
        if let Some(index) = self.index.as_mut().filter(|_| chunk.is_indexed()) {
            // SAFETY: it leaves the index before it joins a list.
            unsafe {
                index.remove(chunk);
                chunk.make_free(chunk.size());
                self.lists.insert(chunk, chunk.size());
            }
        }
    }

    /// Moves a few holes into the index or out of it, as the heap is tight or not.
    pub(super) fn tend(&mut self) {
        if self.is_below(self.lists.scale.large()) {
            for _ in 0..INDEXED_PER_CALL {
                let largest = self.lists.last().and_then(|it| self.lists.first_from(it));
                let (Some((list, hole)), Some(index)) = (largest, &mut self.index) else {
                    break;
                };
                // SAFETY: the hole is the first in that list, and leaves it first.
                unsafe {
                    self.lists.remove_first(list, hole);
                    index.insert(hole);
                }
            }
        } else {
            for _ in 0..RELISTED_PER_CALL {
                let hole = self.index.as_ref().and_then(Index::any);
                hole.inspect(|&hole| self.relist(hole));
            }
        }
        self.set_gate();
    }

    fn largest_unlisted(&self) -> usize {
        (self.index.as_ref().map_or(0, Index::largest)).max(self.latest_size)
    }

    /// Whether it takes a walk of the last list to know the largest hole.
    fn may_hide_largest(&self, last: usize) -> bool {
        let scale = self.lists.scale;
        !scale.is_exact(last) && scale.list_of(self.largest_unlisted()) <= last
    }

    /// The size of the largest hole, or zero.
    pub(super) fn largest(&self) -> usize {
        let listed = self.lists.last().into_iter().flat_map(|last| {
            let count = if self.may_hide_largest(last) {
                usize::MAX
            } else {
                1
            };
            self.lists.chunks(last).take(count)
        });
        (listed.map(Chunk::size)).fold(self.largest_unlisted(), usize::max)
    }
}
