//! For the systems that do not say what is mapped.

use std::ops::Range;
use std::time::Duration;

use super::{Region, Watcher};
use crate::residency::Probe;

pub struct Reader;

impl Reader {
    pub fn new() -> Self {
        Self
    }

    pub fn keep_open(&mut self, _probe: &Probe) {}

    pub fn regions(&mut self, _probe: &Probe) -> Option<Vec<Region>> {
        None
    }
}

/// # Safety
///
/// As on Linux.
pub unsafe fn watch(_watcher: Watcher) -> bool {
    false
}

#[cfg(larder_posix)]
pub(crate) fn own<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[cfg(larder_posix)]
pub(crate) fn on_own_stack(work: impl FnOnce()) {
    work();
}

pub fn resident_estimate(_range: Range<usize>) -> usize {
    0
}

pub fn cpu_time() -> Duration {
    Duration::ZERO
}
