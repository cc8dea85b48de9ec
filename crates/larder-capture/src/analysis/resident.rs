//! Where the process's resident memory is.

use serde::Serialize;

use crate::{Capture, Sample};

/// Resident memory at one moment, in parts that add up to it. Live blocks that were never touched
/// are not resident, so `live_bytes` can be less than the tracker's figure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Resident {
    /// When it was sampled.
    pub time_us: u64,
    /// The whole.
    pub resident_bytes: u64,
    /// In the program's blocks.
    pub live_bytes: u64,
    /// Held by the allocator: free for reuse, or its bookkeeping.
    pub kept_bytes: u64,
    /// The tracker's own.
    pub tracker_bytes: u64,
    /// Outside the allocator: code, stacks, and what the program maps itself.
    pub outside_bytes: u64,
}

impl Resident {
    /// Splits a sample.
    pub fn of(sample: &Sample) -> Self {
        let mut rest = sample.resident_bytes;
        let mut take = |bytes: u64| {
            let taken = bytes.min(rest);
            rest -= taken;
            taken
        };
        let live_bytes = take(sample.live_bytes);
        let kept_bytes = take(sample.heap_bytes.saturating_sub(sample.live_bytes));
        // It comes last, since its tables have room that was never touched.
        let tracker_bytes = take(sample.tracker_bytes);
        Self {
            time_us: sample.time_us,
            resident_bytes: sample.resident_bytes,
            live_bytes,
            kept_bytes,
            tracker_bytes,
            outside_bytes: rest,
        }
    }

    /// The program's own peak, which the tracker's memory must not choose. Resident size stays level
    /// while a program ends, so of the samples near the highest it is the one with the most live.
    pub(crate) fn highest(capture: &Capture) -> Option<Self> {
        let samples = capture.samples().iter().filter(|it| it.resident_bytes > 0);
        let splits = samples.map(Self::of);
        let own = |split: &Self| split.resident_bytes - split.tracker_bytes;
        let highest = splits.clone().map(|it| own(&it)).max()?;
        let near = splits.filter(|it| own(it) >= highest - highest / 16);
        near.max_by_key(|it| (it.live_bytes, own(it)))
    }
}
