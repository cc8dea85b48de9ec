//! A backing allocator that counts its calls, checks its frees and fails on request.

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use allocator_api2::alloc::{AllocError, Allocator};

/// An [`Allocator`] over the system's. It panics on a free that matches no live block, and if it is
/// dropped while any is live.
#[derive(Debug, Default)]
pub struct Counting(Mutex<Ledger>);

#[derive(Debug, Default)]
struct Ledger {
    requests: usize,
    frees: usize,
    refused: Range<usize>,
    live: BTreeMap<usize, Layout>,
}

impl Counting {
    /// An allocator that refuses only what the system does.
    pub fn new() -> Self {
        Self::default()
    }

    /// Refuses the requests with these numbers. The first ever made is number zero.
    pub fn refuse(&self, requests: Range<usize>) {
        self.ledger().refused = requests;
    }

    /// How many allocations were asked for, refused ones included.
    pub fn requests(&self) -> usize {
        self.ledger().requests
    }

    /// How many blocks were freed.
    pub fn frees(&self) -> usize {
        self.ledger().frees
    }

    /// How many blocks are live.
    pub fn live_blocks(&self) -> usize {
        self.ledger().live.len()
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Even an empty block gets an address of its own.
fn padded(layout: Layout) -> Layout {
    Layout::from_size_align(layout.size().max(1), layout.align()).expect("a modest alignment")
}

// SAFETY: the blocks are the system allocator's.
unsafe impl Allocator for Counting {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let mut ledger = self.ledger();
        ledger.requests += 1;
        if ledger.refused.contains(&(ledger.requests - 1)) {
            return Err(AllocError);
        }
        // SAFETY: the size is not zero.
        let block = NonNull::new(unsafe { System.alloc(padded(layout)) }).ok_or(AllocError)?;
        ledger.live.insert(block.addr().get(), layout);
        Ok(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        let mut ledger = self.ledger();
        let recorded = ledger.live.remove(&block.addr().get());
        assert_eq!(recorded, Some(layout), "a free of {block:?}");
        ledger.frees += 1;
        // SAFETY: the block was live with this layout.
        unsafe { System.dealloc(block.as_ptr(), padded(layout)) }
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        let leaked = self.live_blocks();
        assert!(leaked == 0 || thread::panicking(), "{leaked} blocks leaked");
    }
}
