//! Room for the tracker beside each thread's heap: the rest of the slice that the heap lies in.
//!
//! It lasts for good and starts as zeros. Its first part is zeroed again for each new thread.

use std::ptr;

use super::local::{Local, ThreadHeap};
use super::registry::Entry;
use super::segment::SLICE;

const OFFSET: usize = size_of::<Entry<ThreadHeap>>();

pub const SIZE: usize = SLICE - OFFSET;
pub const PER_THREAD: usize = 64;

impl ThreadHeap {
    #[inline(always)]
    pub(crate) fn annex(&self) -> *mut u8 {
        // The slice's provenance was exposed when the heap was made in it.
        ptr::with_exposed_provenance_mut(ptr::from_ref(self).addr() + OFFSET)
    }
}

impl Local {
    /// Aligned to a cache line.
    #[inline(always)]
    pub fn annex(self) -> *mut u8 {
        self.heap().annex()
    }
}
