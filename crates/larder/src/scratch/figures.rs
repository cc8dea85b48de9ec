//! What all threads' scratch memory adds up to.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, fence};

use larder_core::{AllocError, Allocator, PoolStats};

use super::lent::Lent;

/// Every scope reads it as it closes, so it has a cache line to itself.
#[repr(align(128))]
struct News(AtomicUsize);

static NEWS: News = News(AtomicUsize::new(0));
static FRAME: AtomicU32 = AtomicU32::new(0);
/// Frames to wait before giving back, plus one; zero is for ever.
static PATIENCE: AtomicU32 = AtomicU32::new(0);

static CAPACITY: AtomicU64 = AtomicU64::new(0);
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

/// Changes when each chain should report again: with each frame, and when any chain grows.
#[inline(always)]
pub(super) fn news() -> usize {
    NEWS.0.load(Relaxed)
}

/// At least the frame that was begun with any [`news`] read before.
pub(super) fn frame() -> u32 {
    fence(Acquire);
    FRAME.load(Relaxed)
}

pub(super) fn patience() -> Option<u32> {
    PATIENCE.load(Relaxed).checked_sub(1)
}

#[cfg(feature = "tracking")]
pub(super) fn set_patience(frames: Option<u32>) {
    PATIENCE.store(frames.map_or(0, |it| it.saturating_add(1)), Relaxed);
}

#[cold]
pub(super) fn count_failure() {
    FAILURES.fetch_add(1, Relaxed);
}

pub(super) fn count_use(bytes: usize) {
    if bytes > 0 {
        let before = USE.this.fetch_add(bytes as u64, Relaxed);
        PEAK.fetch_max(before + bytes as u64, Relaxed);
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

    use crate::module::guest::ON_UNLOAD;
    use crate::track::{BEFORE_FRAME, Pool};

    static POOL: OnceLock<Pool> = OnceLock::new();
    // Nobody waits for the first thread, which may be this one, inside a handler.
    static IS_SHOWN: AtomicBool = AtomicBool::new(false);

    fn end_frame((): &()) {
        for figure in [&USE, &OVERFLOWS] {
            figure.last.store(figure.this.swap(0, Relaxed), Relaxed);
        }
        FRAME.fetch_add(1, Relaxed);
        NEWS.0.fetch_add(1, std::sync::atomic::Ordering::Release);
        POOL.get().inspect(|pool| pool.publish(&stats()));
    }

    if !IS_SHOWN.swap(true, Relaxed) {
        POOL.get_or_init(|| Pool::new("Scratch"));
        BEFORE_FRAME.set(Some(end_frame));
        ON_UNLOAD.set(Some(|()| _ = POOL.get().map(Pool::close)));
    }
}

/// Keeps the capacity, headers included, up to date.
#[derive(Default)]
pub(super) struct CountedBacking;

// SAFETY: as for `Lent`.
unsafe impl Allocator for CountedBacking {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = Lent.allocate(layout)?;
        CAPACITY.fetch_add(layout.size() as u64, Relaxed);
        NEWS.0.fetch_add(1, Relaxed);
        Ok(block)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        CAPACITY.fetch_sub(layout.size() as u64, Relaxed);
        // SAFETY: passed on to the caller.
        unsafe { Lent.deallocate(block, layout) }
    }
}
