//! The record of where a frame's time went.

use serde::{Deserialize, Serialize};

/// Where a frame's time went, in microseconds. Unless a field says otherwise, it is of the thread
/// that marked the frame. A figure that the system does not give is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FrameTime {
    /// False in an older capture, and under a seccomp filter. All figures are then zero.
    pub is_measured: bool,
    /// How long the thread ran.
    pub cpu_us: u64,
    /// How long it ran in the heap's slow paths. The short ones are estimated from samples.
    pub heap_us: u64,
    /// How long it stood still in them: for a lock, or because the system ran something else. Where
    /// a thread has no clock of its own, all long calls are here.
    pub heap_wait_us: u64,
    /// Its page faults, without those of the tracker's memory.
    pub page_faults: u64,
    /// An estimate of their time. That of the heap's own faults is in `heap_us` too.
    pub page_fault_us: u64,
    /// How many of them read the disk.
    pub major_faults: u64,
    /// An estimate of its time in the tracker.
    pub tracker_us: u64,
    /// The page faults of all other threads. Where only the process has a count, all are here.
    pub other_page_faults: u64,
    /// An estimate of the other threads' time in slow paths and page faults, added up.
    pub other_threads_us: u64,
    /// How often the thread stopped to wait for something.
    pub sleeps: u64,
    /// How often the system took its core away.
    pub preemptions: u64,
}

impl FrameTime {
    pub(crate) fn add(&mut self, other: &Self) {
        self.is_measured &= other.is_measured;
        for (sum, part) in [
            (&mut self.cpu_us, other.cpu_us),
            (&mut self.heap_us, other.heap_us),
            (&mut self.heap_wait_us, other.heap_wait_us),
            (&mut self.page_faults, other.page_faults),
            (&mut self.page_fault_us, other.page_fault_us),
            (&mut self.major_faults, other.major_faults),
            (&mut self.tracker_us, other.tracker_us),
            (&mut self.other_page_faults, other.other_page_faults),
            (&mut self.other_threads_us, other.other_threads_us),
            (&mut self.sleeps, other.sleeps),
            (&mut self.preemptions, other.preemptions),
        ] {
            *sum = sum.saturating_add(part);
        }
    }
}
