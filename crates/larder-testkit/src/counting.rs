//! A backing allocator that counts its calls, checks its frees and fails on request.

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use allocator_api2::alloc::{AllocError, Allocator};

/// An [`Allocator`] over the system's. It panics on a free that matches no live block, and if it is
/// dropped while any is live. No block is more aligned than was asked, and a freed one is overwritten.
#[derive(Debug, Default)]
pub struct Counting(Mutex<Ledger>);

#[derive(Debug, Default)]
struct Ledger {
    requests: usize,
    frees: usize,
    refused: Range<usize>,
    live: BTreeMap<usize, (Layout, Start)>,
}

/// The system's allocation around a block, which a caller's pointer may have no right to.
#[derive(Debug)]
struct Start(NonNull<u8>);

// SAFETY: it is only used to free the block.
unsafe impl Send for Start {}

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

/// A block starts one alignment in, so even an empty one gets an address of its own.
fn padded(layout: Layout) -> Option<Layout> {
    let align = layout.align().checked_mul(2)?;
    Layout::from_size_align(layout.size() + layout.align(), align).ok()
}

// SAFETY: each block lies in a system allocation of its own.
unsafe impl Allocator for Counting {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let mut ledger = self.ledger();
        ledger.requests += 1;
        if ledger.refused.contains(&(ledger.requests - 1)) {
            return Err(AllocError);
        }
        let padded = padded(layout).ok_or(AllocError)?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { System.alloc(padded) }).ok_or(AllocError)?;
        // SAFETY: this skips the padding.
        let block = unsafe { start.add(layout.align()) };
        ledger
            .live
            .insert(block.addr().get(), (layout, Start(start)));
        Ok(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        let mut ledger = self.ledger();
        let entry = ledger.live.remove(&block.addr().get());
        let (recorded, start) = entry.expect("a freed block is live");
        assert_eq!(recorded, layout, "a free of {block:?}");
        let padded = padded(layout).expect("it was allocated");
        ledger.frees += 1;
        // SAFETY: the block was live with this layout.
        unsafe {
            block.write_bytes(0xdd, layout.size());
            System.dealloc(start.0.as_ptr(), padded);
        }
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        let leaked = self.live_blocks();
        assert!(leaked == 0 || thread::panicking(), "{leaked} blocks leaked");
    }
}
