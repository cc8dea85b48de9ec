//! What all threads' scratch memory adds up to.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use larder_core::arena::{BlockChain, BlockSizes};
use larder_core::{AllocError, Allocator, PoolStats};

use super::plugin::PluginBacking;

/// What the frame's number rises by, so that it is never odd.
pub(super) const FRAME_STEP: u32 = 2;

/// Every scope reads it as it opens, so it has a cache line to itself.
#[repr(align(128))]
struct FrameNumber(AtomicU32);

static FRAME: FrameNumber = FrameNumber(AtomicU32::new(0));
/// Frames to wait before giving back, plus one; zero is for ever.
static GIVE_BACK_AFTER: AtomicU32 = AtomicU32::new(0);

static CAPACITY: AtomicU64 = AtomicU64::new(0);
static BLOCKS: BlockSizes = BlockSizes::new();
static FAILURES: AtomicU64 = AtomicU64::new(0);
static USE: PerFrame = PerFrame::new();
static PEAK: AtomicU64 = AtomicU64::new(0);
static OVERFLOWS: PerFrame = PerFrame::new();
static ALL_OVERFLOWS: AtomicU64 = AtomicU64::new(0);

struct PerFrame {
    this: AtomicU64,
    last: AtomicU64,
}

impl PerFrame {
    const fn new() -> Self {
        Self {
            this: AtomicU64::new(0),
            last: AtomicU64::new(0),
        }
    }
}

#[inline(always)]
pub(super) fn frame() -> u32 {
    FRAME.0.load(Relaxed)
}

pub(super) fn give_back_after() -> Option<u32> {
    GIVE_BACK_AFTER.load(Relaxed).checked_sub(1)
}

#[cfg(feature = "tracking")]
pub(super) fn set_give_back_after(frames: Option<u32>) {
    GIVE_BACK_AFTER.store(frames.map_or(0, |it| it.saturating_add(1)), Relaxed);
}

#[cold]
pub(super) fn count_failure() {
    FAILURES.fetch_add(1, Relaxed);
}

pub(super) fn count_use(bytes: u64) {
    if bytes > 0 {
        let before = USE.this.fetch_add(bytes, Relaxed);
        PEAK.fetch_max(before + bytes, Relaxed);
    }
}

pub(super) fn count_overflows(count: u64) {
    if count > 0 {
        OVERFLOWS.this.fetch_add(count, Relaxed);
        ALL_OVERFLOWS.fetch_add(count, Relaxed);
    }
}

pub(super) fn stats() -> PoolStats {
    let mut stats = PoolStats::default();
    stats.capacity = CAPACITY.load(Relaxed);
    stats.used = USE.last.load(Relaxed);
    stats.peak = PEAK.load(Relaxed);
    stats.largest_free = BLOCKS.largest_free(&stats);
    stats.failures = FAILURES.load(Relaxed);
    stats.overflows = ALL_OVERFLOWS.load(Relaxed);
    stats.frame_overflows = OVERFLOWS.last.load(Relaxed);
    stats
}

#[cfg(not(feature = "tracking"))]
pub(super) fn show_in_tracker() {}

#[cfg(feature = "tracking")]
pub(super) fn show_in_tracker() {
    use std::sync::OnceLock;
    use std::sync::atomic::AtomicBool;

    use crate::track::Pool;
    use larder_abi::guest::{ON_FRAME_END, ON_UNLOAD};

    static POOL: OnceLock<Pool> = OnceLock::new();
    // Nobody waits for the first thread, which may be this one, inside a handler.
    static IS_SHOWN: AtomicBool = AtomicBool::new(false);

    fn end_frame((): &()) {
        for sum in [&USE, &OVERFLOWS] {
            sum.last.store(sum.this.swap(0, Relaxed), Relaxed);
        }
        FRAME.0.fetch_add(FRAME_STEP, Relaxed);
        POOL.get().inspect(|pool| pool.publish(&stats()));
    }

    if !IS_SHOWN.swap(true, Relaxed) {
        POOL.get_or_init(|| Pool::new("Scratch"));
        ON_FRAME_END.set(Some(end_frame));
        ON_UNLOAD.set(Some(|()| _ = POOL.get().map(Pool::close)));
    }
}

/// Keeps the capacity up to date.
#[derive(Default)]
pub(super) struct CountedBacking;

// SAFETY: as for `PluginBacking`.
unsafe impl Allocator for CountedBacking {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = PluginBacking.allocate(layout)?;
        let bytes = layout.size() - BlockChain::<Self>::HEADER;
        CAPACITY.fetch_add(bytes as u64, Relaxed);
        BLOCKS.add(bytes);
        Ok(block)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        let bytes = layout.size() - BlockChain::<Self>::HEADER;
        CAPACITY.fetch_sub(bytes as u64, Relaxed);
        BLOCKS.remove(bytes);
        // SAFETY: passed on to the caller.
        unsafe { PluginBacking.deallocate(block, layout) }
    }
}
