//! The blocks of memory that a region has been given.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, PoisonError};

use larder::region::Region;

use crate::arguments::invalid;
use crate::status::Outcome;

/// Read without a lock: a replaced `free` asks for the tracker too, whose locks nest inside the
/// region's in a `fork`.
pub(crate) struct Extents {
    /// Each block's start and end. The spare is for a block that the region will refuse.
    bounds: [[AtomicUsize; 2]; Region::MAX_BLOCKS + 1],
    count: AtomicUsize,
    adding: Mutex<()>,
}

impl Extents {
    pub(super) fn new(first: Range<usize>) -> Self {
        let extents = Self {
            bounds: [const { [const { AtomicUsize::new(0) }; 2] }; _],
            count: AtomicUsize::new(0),
            adding: Mutex::new(()),
        };
        extents.put(0, first);
        extents
    }

    fn put(&self, index: usize, block: Range<usize>) {
        let [start, end] = &self.bounds[index];
        // A reader may still be at a refused block's place, and must not join its end to this start.
        end.store(0, Relaxed);
        start.store(block.start, Release);
        end.store(block.end, Release);
        self.count.store(index + 1, Release);
    }

    #[inline]
    pub(crate) fn overlap(&self, addresses: Range<usize>) -> bool {
        (self.bounds.iter().take(self.count.load(Acquire))).any(|[start, end]| {
            let seen = end.load(Acquire);
            addresses.start < seen
                && start.load(Acquire) < addresses.end
                && end.load(Relaxed) == seen
        })
    }

    /// Enters the block before `give` hands it over, since another thread may use it at once.
    pub(super) fn add(&self, block: Range<usize>, give: impl FnOnce() -> Outcome) -> Outcome {
        let _adding = self.adding.lock().unwrap_or_else(PoisonError::into_inner);
        if self.overlap(block.clone()) {
            return Err(invalid("the block overlaps the region's memory"));
        }
        let count = self.count.load(Relaxed);
        self.put(count, block);
        give().inspect_err(|_| self.count.store(count, Release))
    }
}
