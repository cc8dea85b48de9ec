//! Sliding blocks together, all at once or in steps.

use super::state::{EDGE, State};
use super::{Event, Zone};
use crate::lock::RawMutex;

/// A step looks at no more blocks than this, and one more for every so many bytes of its budget. So it
/// is short even where nothing has to move.
const BLOCKS_PER_STEP: usize = 1024;
const BYTES_PER_BLOCK: usize = 256;

/// What a compaction, or a step of one, has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compaction {
    /// How many blocks it moved.
    pub moved_blocks: usize,
    /// How many bytes they had.
    pub moved_bytes: usize,
    /// How many blocks it left, as each was larger than the whole budget.
    pub skipped_blocks: usize,
    /// The size of the largest of those.
    pub largest_skipped: usize,
    /// Whether it reached the end of the zone. The next step starts again from the beginning.
    pub is_done: bool,
}

impl State<'_> {
    /// Goes on from where the last step stopped, for as long as `has_time` for the next block.
    fn compact(&mut self, budget: usize, mut has_time: impl FnMut(usize) -> bool) -> Compaction {
        let mut done = Compaction::default();
        self.tell(Event::BeforeCompaction);
        for _ in 0..BLOCKS_PER_STEP + budget / BYTES_PER_BLOCK {
            let slot = self.blocks[self.compacted].after;
            if slot == EDGE {
                (self.compacted, done.is_done) = (EDGE, true);
                break;
            }
            let block = &self.blocks[slot];
            let (to, size) = (self.lowest_place(slot), block.len);
            if !block.is_immovable() && to != block.address {
                if size > budget {
                    done.skipped_blocks += 1;
                    done.largest_skipped = done.largest_skipped.max(size);
                    let handle = self.handle(slot);
                    self.tell(Event::Skipped { handle, size });
                } else if size <= budget - done.moved_bytes
                    && (done.moved_blocks == 0 || has_time(size))
                {
                    self.slide(slot, to);
                    done.moved_blocks += 1;
                    done.moved_bytes += size;
                } else {
                    break;
                }
            }
            self.compacted = slot;
        }
        self.tell(Event::AfterCompaction);
        done
    }
}

impl<L: RawMutex> Zone<'_, L> {
    /// Slides every block that may move towards the start of the zone.
    pub fn compact(&self) -> Compaction {
        let mut state = self.state.lock();
        state.compacted = EDGE;
        state.compact(usize::MAX, |_| true)
    }

    /// Goes on compacting from where the last step stopped, and moves at most `bytes`.
    pub fn compact_step(&self, bytes: usize) -> Compaction {
        self.state.lock().compact(bytes, |_| true)
    }

    /// Goes on compacting for about this long. Before each move it allows a nanosecond for every two
    /// bytes, and it skips a block that would need more than the whole time at that rate.
    #[cfg(feature = "std")]
    pub fn compact_for(&self, time: core::time::Duration) -> Compaction {
        const BYTES_PER_NS: u128 = 2;
        let started = std::time::Instant::now();
        let bytes_in = |time: core::time::Duration| {
            usize::try_from(time.as_nanos() * BYTES_PER_NS).unwrap_or(usize::MAX)
        };
        let has_time = |size| size <= bytes_in(time.saturating_sub(started.elapsed()));
        self.state.lock().compact(bytes_in(time), has_time)
    }
}
