//! Frame marks and named marks.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::census;
use super::counts::Counts;
use super::settings;
use larder_heap::stopwatch::{self, Account};
use larder_sys::lock::Lock;

/// What all threads did between two frame marks. Bytes are usable bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
// It crosses between modules, so it only grows at its end.
#[repr(C)]
pub struct FrameStats {
    /// Blocks allocated.
    pub allocations: u64,
    /// Blocks freed.
    pub frees: u64,
    /// Bytes allocated.
    pub allocated_bytes: u64,
    /// Bytes freed.
    pub freed_bytes: u64,
    /// Bytes live at the frame's end.
    pub live_bytes: u64,
    /// The most categories that were over their budgets at one time.
    pub broken_budgets: u64,
}

pub(super) struct Frames {
    /// The running totals at the last frame mark.
    at_mark: Counts,
    last: Option<FrameStats>,
}

pub(super) static FRAMES: Lock<Frames> = Lock::new(Frames {
    at_mark: Counts::ZERO,
    last: None,
});
static MARKED: AtomicU64 = AtomicU64::new(0);
/// Advances with each frame and time slice, wrapping. Lifetimes are measured in it.
pub(super) static PERIOD: AtomicU32 = AtomicU32::new(0);

pub(super) fn marked() -> u64 {
    MARKED.load(Relaxed)
}

pub fn frame() {
    #[cfg(any(feature = "tracy-events", all(feature = "stacks", test)))]
    super::events::frame();
    super::callbacks::frame();
    let time = stopwatch::time(Account::Tracker);
    #[cfg(feature = "capture")]
    super::scan::offer_registers();
    let is_tracking = settings::is_tagging();
    let mut frames = FRAMES.lock();
    if is_tracking {
        let now = census::take(frames.at_mark);
        let Counts {
            allocations,
            allocated_bytes,
            frees,
            freed_bytes,
        } = now.since(frames.at_mark);
        let live_bytes = now.live_bytes();
        frames.at_mark = now;
        frames.last = Some(FrameStats {
            allocations,
            frees,
            allocated_bytes,
            freed_bytes,
            live_bytes,
            broken_budgets: 0,
        });
    }
    MARKED.fetch_add(1, Relaxed);
    drop(frames);
    #[cfg(feature = "capture")]
    super::journal::end_frame();
    PERIOD.fetch_add(1, Relaxed);
    drop(time);
    census::report_crossings();
    let broken_budgets = super::budget::take_most_over();
    if is_tracking
        && broken_budgets > 0
        && let Some(last) = &mut FRAMES.lock().last
    {
        last.broken_budgets = broken_budgets;
    }
}

pub fn last_frame() -> Option<FrameStats> {
    FRAMES.lock().last
}

pub fn mark(_name: &str) {
    #[cfg(feature = "capture")]
    super::journal::note_mark(super::pools::cut(_name));
}
