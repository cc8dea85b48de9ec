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
    /// The peak had passed by `time_us`. The parts are worked out from that sample, and from the
    /// peaks that the kernel, the heap and the tracker keep.
    pub estimated: bool,
}

/// Resident memory that no file backs, without the tracker's.
#[cfg(feature = "budget")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Anonymous {
    pub(crate) heap_bytes: u64,
    /// Stacks, static data, and what the program maps itself.
    pub(crate) outside_bytes: u64,
}

/// Figures that differ by less than this fraction of the resident size count as equally high.
const NEAR: u64 = 16;

/// Whether the system said which of the heap's pages were resident.
fn is_measured(sample: &Sample) -> bool {
    sample.resident_heap_bytes > 0
}

impl Resident {
    /// Splits a sample. Where it does not say what was resident, all that is committed counts.
    pub fn of(sample: &Sample) -> Self {
        let (live, heap, tracker) = match is_measured(sample) {
            true => (
                sample.resident_live_bytes,
                sample.resident_heap_bytes,
                sample.resident_tracker_bytes,
            ),
            false => (sample.live_bytes, sample.heap_bytes, sample.tracker_bytes),
        };
        let mut rest = sample.resident_bytes;
        let mut take = |bytes: u64| {
            let taken = bytes.min(rest);
            rest -= taken;
            taken
        };
        Self {
            time_us: sample.time_us,
            resident_bytes: sample.resident_bytes,
            live_bytes: take(live),
            kept_bytes: take(heap.saturating_sub(live)),
            tracker_bytes: take(tracker),
            outside_bytes: rest,
            estimated: false,
        }
    }

    /// The program's own peak, which the tracker's memory must not choose. Resident size stays level
    /// while a program ends, so of the moments near the highest it is the one with the most live.
    pub(crate) fn highest(capture: &Capture) -> Option<Self> {
        let splits = moments(capture).map(|(sample, estimated)| Self {
            estimated,
            ..Self::of(&sample)
        });
        let own = |split: &Self| split.resident_bytes - split.tracker_bytes;
        let highest = splits.clone().map(|it| own(&it)).max()?;
        let near = splits.filter(|it| own(it) >= highest - highest / NEAR);
        // A measurement is better than an estimate that is hardly higher.
        let bonus = |split: &Self| if split.estimated { 0 } else { highest / NEAR };
        let peak = near.max_by_key(|it| (it.live_bytes.saturating_add(bonus(it)), own(it)))?;
        super::owners::reconcile(capture, peak).or(Some(peak))
    }

    /// The most that was resident, the tracker's memory included.
    pub(crate) fn peak_bytes(capture: &Capture) -> u64 {
        let peak = |sample: &Sample| sample.resident_bytes.max(sample.peak_resident_bytes);
        capture.samples().iter().map(peak).max().unwrap_or(0)
    }

    /// The least and the most that the peak can have been, without the tracker's memory. They differ
    /// if it fell between two samples, and may have been some that the tracker had released before.
    #[cfg(feature = "budget")]
    pub(crate) fn own_peak_bytes(capture: &Capture) -> [u64; 2] {
        let (mut least, mut most, mut before) = (0, 0, Sample::default());
        for (sample, estimated) in moments(capture) {
            let split = Self::of(&sample);
            let own = split.resident_bytes - split.tracker_bytes;
            let known =
                (sample.resident_tracker_bytes).saturating_sub(before.resident_tracker_bytes);
            let doubtful = sample.released_tracker_bytes.saturating_sub(known);
            least = least.max(own.saturating_sub(if estimated { doubtful } else { 0 }));
            (most, before) = (most.max(own), sample);
        }
        [least, most]
    }

    /// The moment with the most anonymous memory outside the heap, if the capture can tell.
    #[cfg(feature = "budget")]
    pub(crate) fn most_anonymous(capture: &Capture) -> Option<Anonymous> {
        let known = moments(capture).filter(|(it, _)| is_measured(it) && it.anonymous_bytes > 0);
        let splits = known.map(|(sample, _)| Anonymous {
            heap_bytes: sample.resident_heap_bytes,
            outside_bytes: (sample.anonymous_bytes)
                .saturating_add(sample.tracker_code_bytes)
                .saturating_sub(sample.resident_heap_bytes)
                .saturating_sub(sample.resident_tracker_bytes),
        });
        splits.max_by_key(|it| it.outside_bytes)
    }
}

/// Each sample, and the highest moment since the one before, with whether it is that estimate.
fn moments(capture: &Capture) -> impl Iterator<Item = (Sample, bool)> + Clone {
    let samples = capture.samples().iter().filter(|it| it.resident_bytes > 0);
    let pairs = samples.scan(Sample::default(), |before, sample| {
        Some((std::mem::replace(before, *sample), *sample))
    });
    pairs.flat_map(|(before, sample)| {
        // A snapshot has no time, and is of its own moment only.
        let has_past = is_measured(&sample) && sample.time_us > 0;
        let peak = has_past.then(|| (peak_between(&before, &sample), true));
        [Some((sample, false)), peak].into_iter().flatten()
    })
}

/// The heap keeps freed memory for seconds, so a later sample still finds the pages of a brief peak.
fn peak_between(before: &Sample, after: &Sample) -> Sample {
    let fall_from = |peak: u64, earlier_peak: u64, now: u64| match peak > earlier_peak {
        true => peak.saturating_sub(now),
        false => 0,
    };
    let gone = fall_from(
        after.peak_resident_bytes,
        before.peak_resident_bytes,
        after.resident_bytes,
    );
    let released = fall_from(
        after.peak_heap_bytes,
        before.peak_heap_bytes,
        after.heap_bytes,
    );
    let freed = fall_from(
        after.peak_live_bytes,
        before.peak_live_bytes,
        after.live_bytes,
    );

    let mut peak = *after;
    peak.resident_bytes += gone;
    if after.anonymous_bytes > 0 {
        peak.anonymous_bytes = after.anonymous_bytes.saturating_add(gone);
    }
    peak.resident_heap_bytes = after.resident_heap_bytes.saturating_add(gone.min(released));
    let by_tracker = (after.released_tracker_bytes).saturating_sub(before.released_tracker_bytes);
    peak.resident_tracker_bytes = (after.resident_tracker_bytes)
        .saturating_add(gone.saturating_sub(released).min(by_tracker));
    // Without a new peak of live bytes, the pages that the heap gained show what was written.
    let written = (peak.resident_heap_bytes).saturating_sub(before.resident_heap_bytes);
    let live = (after.resident_live_bytes.saturating_add(freed))
        .max(before.resident_live_bytes.saturating_add(written));
    peak.resident_live_bytes = live
        .min(peak.resident_heap_bytes)
        .min(after.peak_live_bytes);
    peak
}
