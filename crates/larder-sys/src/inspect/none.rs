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
}

pub fn absent_bytes(_range: Range<usize>, _most_present: usize) -> Option<usize> {
    None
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
