//! A running count of blocks and bytes, which is also the gate of a fast path.
//!
//! One addition counts a block and its bytes, and one comparison with a limit decides whether the
//! fast path may go on. Housekeeping, peaks, budgets and sampling all work by setting that limit.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use larder_sys::barrier;

use super::fused;

/// The packed word is the bytes shifted by this, plus the blocks.
const SHIFT: u32 = 15;
const BLOCKS_MASK: u64 = (1 << SHIFT) - 1;

/// With blocks of 16 bytes, this fills a quarter of the word's room for blocks.
const MOST_ALLOWED: usize = 128 << 10;

/// What one block adds to a [`Tally`].
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Step(u32);

impl Step {
    /// `size` is at most 64 KiB.
    pub(crate) const fn of(size: usize) -> Self {
        Self((size as u32) << SHIFT | 1)
    }

    #[inline(always)]
    pub(crate) fn size(self) -> usize {
        (self.0 >> SHIFT) as usize
    }
}

/// Running totals, which wrap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Total {
    pub blocks: u64,
    pub bytes: u64,
}

/// Only its thread counts in it. Any thread may read or close it. All zeros is a closed tally.
#[repr(C)]
pub(crate) struct Tally {
    pub(crate) packed: AtomicU64,
    pub(crate) limit: AtomicU64,
    /// It differs from `packed` while a block is being taken from a bin.
    started: AtomicU64,
    /// The totals when it was last opened, which restore the bits that `packed` drops.
    blocks: AtomicU64,
    bytes: AtomicU64,
}

/// A block that the limit has let through, and that is still to be counted.
#[must_use]
pub(crate) struct Admitted<'a>(&'a Tally, u64);

impl Admitted<'_> {
    #[inline(always)]
    pub(crate) fn count(self) {
        self.0.packed.store(self.1, Release);
    }
}

impl Tally {
    #[inline(always)]
    fn after(&self, step: Step) -> u64 {
        // SAFETY: only this thread writes it.
        unsafe { fused::load_own(&self.packed) }.wrapping_add(step.0.into())
    }

    #[inline(always)]
    pub(crate) fn admit(&self, step: Step) -> Option<Admitted<'_>> {
        let next = self.after(step);
        ((next.wrapping_sub(self.limit.load(Relaxed)) as i64) < 0).then_some(Admitted(self, next))
    }

    /// [`Self::admit`] for a block that is about to leave a bin. A thread that closes the tally and
    /// then runs the heavy barrier either stops this call, or finds it [`Self::is_in_flight`].
    #[inline(always)]
    pub(crate) fn announce(&self, step: Step) -> Option<Admitted<'_>> {
        let next = self.after(step);
        self.started.store(next, Relaxed);
        barrier::light();
        if !fused::is_before(next, &self.limit) {
            std::hint::cold_path();
            self.settle();
            return None;
        }
        Some(Admitted(self, next))
    }

    pub(crate) fn is_in_flight(&self) -> bool {
        self.started.load(Acquire) != self.packed.load(Acquire)
    }

    /// Withdraws an announcement that was not followed by a count.
    #[inline(always)]
    pub(crate) fn settle(&self) {
        self.started.store(self.packed.load(Relaxed), Release);
    }

    /// Lets the fast path count up to `bytes` more.
    #[inline]
    pub(crate) fn allow(&self, bytes: usize) {
        let total = self.total();
        self.blocks.store(total.blocks, Release);
        self.bytes.store(total.bytes, Release);
        self.settle();
        let room = (bytes.min(MOST_ALLOWED) as u64 + 1) << SHIFT;
        (self.limit).store(self.packed.load(Relaxed).wrapping_add(room), Relaxed);
    }

    #[inline]
    pub(crate) fn close(&self) {
        let packed = self.packed.load(Relaxed);
        // A tally that was never used is not written, and so costs no memory.
        if self.limit.load(Relaxed) != packed {
            self.limit.store(packed, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn total(&self) -> Total {
        loop {
            let (blocks, bytes) = (self.blocks.load(Acquire), self.bytes.load(Acquire));
            let packed = self.packed.load(Acquire);
            // A reader that was held up may have missed a lap of the packed blocks.
            if self.blocks.load(Relaxed).wrapping_sub(blocks) <= BLOCKS_MASK / 2 {
                let blocks = blocks.wrapping_add(packed.wrapping_sub(blocks) & BLOCKS_MASK);
                let more = packed.wrapping_sub(blocks).wrapping_sub(bytes << SHIFT) >> SHIFT;
                let bytes = bytes.wrapping_add(more);
                return Total { blocks, bytes };
            }
        }
    }
}
