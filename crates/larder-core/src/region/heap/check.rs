//! Verifies a heap, without following a pointer or a size that it has not first found to be in bounds.

use super::chunk::{AFTER_FREE, ASIDE, FREE};
use super::index::points;
use super::{Chunk, GRAIN, Heap, MIN_CHUNK};
use crate::CheckError;
use crate::region::checked::peek;

impl Heap {
    /// Verifies the run of `size` bytes of chunks from `first` on.
    pub(in crate::region) fn check_run(first: Chunk, size: usize) -> Result<(), CheckError> {
        let (mut chunk, mut left, mut free_before) = (first, size, None);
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
                return CheckError::unless(is_end, "a block ends with an empty header");
            }
            let size = chunk.header() & !(FREE | ASIDE | AFTER_FREE);
            CheckError::unless(
                (MIN_CHUNK..=left).contains(&size) && size.is_multiple_of(GRAIN),
                "a chunk's header holds a size that fits its block",
            )?;
            CheckError::unless(
                !(chunk.is_free() && is_marked),
                "free neighbours are merged",
            )?;
            free_before = chunk.is_free().then_some(size);
            // SAFETY: that is within the run, or its end.
            (chunk, left) = (unsafe { chunk.add(size) }, left - size);
        }
    }

    /// Verifies that each free one of the runs' `chunks` is kept once. `is_inside` says whether an
    /// address is in a run.
    pub(in crate::region) fn check_holes(
        &self,
        chunks: impl Iterator<Item = Chunk>,
        is_inside: impl Fn(usize) -> bool,
    ) -> Result<(), CheckError> {
        let (mut listed, mut indexed, mut latest) = (0, 0, self.holes.latest());
        for hole in chunks.filter(|chunk| chunk.is_free()) {
            if hole.is_indexed() {
                let is_marked = |(point, size): (Chunk, _)| point.header() == size | FREE | ASIDE;
                CheckError::unless(
                    self.holes.uses_index() && points(hole).all(is_marked),
                    "an indexed hole has its size at each alignment",
                )?;
                indexed += points(hole).count();
            } else if latest == Some((hole, hole.size())) {
                // SAFETY: every chunk has two words.
                let words = unsafe { peek(hole.node().cast::<[*mut u8; 2]>()) };
                let is_intact = words == [hole.address().as_ptr(); 2];
                CheckError::unless(is_intact, "the latest hole starts with its address")?;
                latest = None;
            } else {
                listed += 1;
            }
        }
        CheckError::unless(
            latest.is_none(),
            "the latest hole is free, and has its size",
        )?;
        (self.holes.index.iter()).try_for_each(|index| index.check(indexed, &is_inside))?;
        self.check_lists(listed, is_inside)
    }

    fn check_lists(
        &self,
        mut free: usize,
        is_inside: impl Fn(usize) -> bool,
    ) -> Result<(), CheckError> {
        let lists = &self.holes.lists;
        const ONCE: &str = "each free chunk is listed once";
        let is_right = lists.is_bitmap_right();
        CheckError::unless(is_right, "the bitmap says which free lists are empty")?;
        for list in lists.filled_from(0) {
            let mut link = lists.head(list);
            for chunk in lists.chunks(list) {
                let address = chunk.address().addr().get();
                CheckError::unless(
                    address.is_multiple_of(GRAIN) && is_inside(address),
                    "a free list stays inside the region",
                )?;
                CheckError::unless(
                    chunk.is_free() && lists.scale.list_of(chunk.size()) == list,
                    "a free list holds free chunks of its size",
                )?;
                // SAFETY: the node is aligned, and inside a run.
                let is_linked = unsafe { peek(&raw const (*chunk.node()).link) } == link;
                CheckError::unless(is_linked, "a free list is linked both ways")?;
                CheckError::unless(free > 0, ONCE)?;
                (link, free) = (chunk.node().cast(), free - 1);
            }
        }
        CheckError::unless(free == 0, ONCE)
    }
}
