//! The most bytes that were live in each frame.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use crate::counts::Counts;
use crate::gauge::{self, OVERALL};

/// The highest that the overall gauge has been in this frame.
static PUBLISHED: AtomicI64 = AtomicI64::new(0);

/// A thread has just added to that gauge.
#[inline]
pub(crate) fn note_live(bytes: i64) {
    if bytes > PUBLISHED.load(Relaxed) {
        PUBLISHED.fetch_max(bytes, Relaxed);
    }
}

pub(super) struct Highest {
    /// The peak of the whole run, when the frame began.
    overall: u64,
}

impl Highest {
    pub(super) fn new() -> Self {
        PUBLISHED.store(OVERALL.live(), Relaxed);
        Self {
            overall: gauge::overall_peak(0, || 0),
        }
    }

    /// Takes the running totals at the frame's two ends.
    pub(super) fn end_frame(&mut self, start: Counts, end: Counts) -> u64 {
        let (published, overall) = (
            PUBLISHED.swap(OVERALL.live(), Relaxed),
            gauge::overall_peak(0, || 0),
        );
        // A new peak may be known exactly.
        let highest = match std::mem::replace(&mut self.overall, overall) < overall {
            true => overall,
            false => overall.min(published.max(0) as u64),
        };
        let possible = start
            .live_bytes()
            .saturating_add(end.since(start).allocated_bytes);
        highest
            .min(possible)
            .max(start.live_bytes())
            .max(end.live_bytes())
    }
}
