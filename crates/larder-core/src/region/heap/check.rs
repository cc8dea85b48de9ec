//! Verifies a heap, without following a pointer or a size that it has not first found to be in bounds.

use super::chunk::{AFTER_FREE, FREE};
use super::{Chunk, GRAIN, Heap, MIN_CHUNK};
use crate::CheckError;

impl Heap {
    /// Verifies the run of `size` bytes of chunks from `first` on, and counts its free ones.
    pub(in crate::region) fn check_run(first: Chunk, size: usize) -> Result<usize, CheckError> {
        let (mut chunk, mut left, mut free, mut free_before) = (first, size, 0, None);
        loop {
            let is_marked = chunk.header() & AFTER_FREE != 0;
            CheckError::unless(
                is_marked == free_before.is_some(),
                "a chunk's header says whether the one before is free",
            )?;
            CheckError::unless(
                // SAFETY: the chunk before is free.
                free_before.is_none_or(|size| size == unsafe { chunk.size_before() }),
                "a free chunk ends with its size",
            )?;
            if left == 0 {
                let is_end = chunk.header() & !AFTER_FREE == 0;
                return CheckError::unless(is_end, "a block ends with an empty header")
                    .map(|()| free);
            }
            let size = chunk.header() & !(FREE | AFTER_FREE);
            CheckError::unless(
                (MIN_CHUNK..=left).contains(&size) && size.is_multiple_of(GRAIN),
                "a chunk's header holds a size that fits its block",
            )?;
            CheckError::unless(
                !(chunk.is_free() && is_marked),
                "free neighbours are merged",
            )?;
            free += usize::from(chunk.is_free());
            free_before = chunk.is_free().then_some(size);
            // SAFETY: that is within the run, or its end.
            (chunk, left) = (unsafe { chunk.add(size) }, left - size);
        }
    }

    /// Verifies that the lists hold `free` chunks. `is_inside` says whether an address is in a run.
    pub(in crate::region) fn check_lists(
        &self,
        mut free: usize,
        is_inside: impl Fn(usize) -> bool,
    ) -> Result<(), CheckError> {
        const ONCE: &str = "each free chunk is listed once";
        let is_right = self.lists.is_bitmap_right();
        CheckError::unless(is_right, "the bitmap says which free lists are empty")?;
        for list in self.lists.filled_from(0) {
            let mut link = self.lists.head(list);
            for chunk in self.lists.chunks(list) {
                let address = chunk.address().addr().get();
                CheckError::unless(
                    address.is_multiple_of(GRAIN) && is_inside(address),
                    "a free list stays inside the region",
                )?;
                CheckError::unless(
                    chunk.is_free() && self.lists.scale.list_of(chunk.size()) == list,
                    "a free list holds free chunks of its size",
                )?;
                // SAFETY: the node is aligned, and inside a run.
                let is_linked = unsafe { (*chunk.node()).link } == link;
                CheckError::unless(is_linked, "a free list is linked both ways")?;
                CheckError::unless(free > 0, ONCE)?;
                (link, free) = (chunk.node().cast(), free - 1);
            }
        }
        CheckError::unless(free == 0, ONCE)
    }
}
