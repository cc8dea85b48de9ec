//! Systems on which a process's memory is not inspected.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use super::Status;

pub enum Inspector {}

impl Inspector {
    pub fn open() -> Option<Self> {
        None
    }

    pub fn status(&mut self) -> Option<Status> {
        match *self {}
    }

    pub fn data_mappings(&mut self) -> Option<Vec<Range<usize>>> {
        match *self {}
    }

    pub fn resident(&mut self, _range: Range<usize>) -> Option<Vec<Range<usize>>> {
        match *self {}
    }

    pub fn read(&self, _address: usize, _into: &mut [u8]) -> Option<usize> {
        match *self {}
    }

    pub fn words_in_kernel(&self) -> Option<Vec<usize>> {
        match *self {}
    }

    pub fn threads(&self) -> Option<Vec<(u64, u64)>> {
        match *self {}
    }

    pub fn is_larders_or_gone(&self, _id: u64) -> bool {
        match *self {}
    }

    pub fn stack_of(&self, _id: u64, _mappings: &[Range<usize>]) -> Option<Range<usize>> {
        None
    }

    pub fn blocked_thread(
        &self,
        _id: u64,
        _: &mut [u8],
        _: impl FnMut(usize, usize),
    ) -> Option<super::Blocked> {
        match *self {}
    }
}

/// # Safety
///
/// As on Linux.
pub unsafe fn watch_blocking_calls() {}

pub fn time_without_core() -> Option<Duration> {
    None
}

pub fn absent_bytes(_range: Range<usize>, _most_present: usize) -> Option<usize> {
    None
}

pub fn is_readable(_address: usize) -> bool {
    false
}

pub fn is_writable(_address: usize) -> bool {
    false
}

pub fn stale_stacks() -> Vec<Range<usize>> {
    Vec::new()
}

pub fn cores() -> u32 {
    1
}

pub fn processor_time() -> Option<Duration> {
    None
}

pub fn copy_registers(_into: &[AtomicUsize]) -> bool {
    false
}
