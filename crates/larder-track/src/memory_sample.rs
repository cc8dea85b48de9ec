//! Measures where the process's resident memory is.

use std::cmp::min_by_key;
use std::ops::Range;

use larder_capture::{Resident, Sample};
use larder_heap::thread::CENTRAL;
use larder_sys::background;
use larder_sys::residency::Probe;
use larder_sys::sandbox::unless_confined;

use crate::record::{mappings, table};
use crate::{internal, totals};

const TRIES: u32 = 3;

/// The live, kept, tracker's and outside bytes.
pub fn resident_parts() -> [u64; 4] {
    let sample = internal::run_anyway(|| {
        unless_confined(|| take(0, &mut Probe::new(), None, |_, _| {})).flatten()
    });
    let split = Resident::of(&sample.unwrap_or_default());
    [
        split.live_bytes,
        split.kept_bytes,
        split.tracker_bytes,
        split.outside_bytes,
    ]
}

/// The thread is inside the tracker.
/// There is none if a signal handler has stopped a thread that holds a lock of the heap's.
/// `outside` measures what is resident of all that the probe has not been asked about.
/// `each_block` hears of the heap's large blocks, and of their resident bytes.
pub(crate) fn take(
    time_us: u64,
    probe: &mut Probe,
    mut outside: Option<&mut dyn FnMut(&mut Probe) -> u64>,
    mut each_block: impl FnMut(Range<usize>, usize),
) -> Option<Sample> {
    let tracker = internal::HEAP.residency(probe);
    let untouched = mappings::all().filter_map(|it| Some(it.len() - probe.resident_bytes(it)?));
    let tables = table::mapped_bytes().saturating_sub(untouched.sum());
    // The program runs on. If it does much meanwhile, the lower reading is kept, so that what the
    // heap gained or lost is never taken for memory outside it.
    let mut tries = 1..;
    let (heap, process) = loop {
        let before = background::memory();
        let heap = CENTRAL.residency(probe, &mut each_block);
        let outside = outside.take().map(|measure| measure(probe));
        let after = background::memory();
        if let (Some(outside), Some(heap), Some(tracker)) = (outside, heap, tracker) {
            // The kernel's figure has passed through every value between the two readings.
            let sum = outside + (heap.total + tracker.total + tables) as u64;
            let high = before.resident.max(after.resident);
            let mut low = min_by_key(after, before, |it| it.resident);
            low.resident = sum.clamp(low.resident, high);
            break (Some(heap), low);
        }
        let is_steady = before.resident.abs_diff(after.resident) <= after.resident / 32;
        if is_steady || tries.next() == Some(TRIES) {
            break (heap, min_by_key(after, before, |it| it.resident));
        }
    };
    let (stats, own, totals) = (CENTRAL.try_stats()?, internal::HEAP.stats(), totals());

    let mut sample = Sample::default();
    sample.time_us = time_us;
    sample.resident_bytes = process.resident;
    sample.anonymous_bytes = process.anonymous;
    sample.peak_resident_bytes = process.peak_resident;
    sample.heap_bytes = stats.committed as u64;
    sample.peak_heap_bytes = stats.peak_committed as u64;
    sample.live_bytes = totals.usage.live_bytes;
    sample.peak_live_bytes = totals.usage.peak_bytes;
    sample.tracker_bytes = totals.tracker_bytes;
    sample.released_tracker_bytes = own.peak_committed.saturating_sub(own.committed) as u64;
    if let Some((heap, tracker)) = heap.zip(tracker) {
        let small = sample.live_bytes.saturating_sub(heap.large as u64);
        let live = heap.in_large as u64 + small.min(heap.in_pages as u64);
        sample.resident_live_bytes = live.min(sample.live_bytes);
        sample.resident_heap_bytes = heap.total as u64;
        sample.resident_tracker_bytes = (tracker.total + tables) as u64;
    }
    Some(sample)
}
