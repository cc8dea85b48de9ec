//! An allocator that checks its callers, and values that record their drops.

use std::alloc::{self, Layout};
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use larder_core::{AllocError, Allocator};

/// Checks each free against its allocation, and at the end that nothing leaked. No block is more
/// aligned than was asked.
#[derive(Debug, Default)]
pub struct Ledger {
    live: Mutex<HashMap<usize, (Layout, Start)>>,
    refusing: AtomicBool,
}

#[derive(Debug)]
struct Start(NonNull<u8>);

// SAFETY: it is only used to free the block.
unsafe impl Send for Start {}

impl Ledger {
    pub fn live(&self) -> usize {
        self.live.lock().unwrap().len()
    }

    pub fn refuse(&self) {
        self.refusing.store(true, Relaxed);
    }
}

fn padded(layout: Layout) -> Layout {
    Layout::from_size_align(layout.size() + layout.align(), 2 * layout.align()).unwrap()
}

// SAFETY: each block lies in an allocation of its own.
unsafe impl Allocator for Ledger {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        if self.refusing.load(Relaxed) {
            return Err(AllocError);
        }
        // SAFETY: the padded size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc(padded(layout)) }).ok_or(AllocError)?;
        // SAFETY: this skips the padding.
        let block = unsafe { start.add(layout.align()) };
        let mut live = self.live.lock().unwrap();
        live.insert(block.addr().get(), (layout, Start(start)));
        Ok(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        let entry = self.live.lock().unwrap().remove(&block.addr().get());
        let (allocated, start) = entry.expect("a freed block is live");
        assert_eq!(layout, allocated);
        // SAFETY: the caller gave the block up, and that is how it was allocated.
        unsafe {
            block.write_bytes(0xdd, layout.size());
            alloc::dealloc(start.0.as_ptr(), padded(layout));
        }
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        assert!(thread::panicking() || self.live() == 0, "a block leaked");
    }
}

/// The numbers of the probes that have been dropped, in order.
#[derive(Debug, Default)]
pub struct Drops(Mutex<Vec<usize>>);

impl Drops {
    pub fn probe(&self, number: usize) -> Probe<'_> {
        Probe {
            number,
            panics: false,
            drops: self,
        }
    }

    /// A probe whose destructor panics.
    pub fn bomb(&self, number: usize) -> Probe<'_> {
        let mut probe = self.probe(number);
        probe.panics = true;
        probe
    }

    /// Those dropped since the last call.
    pub fn take(&self) -> Vec<usize> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[derive(Clone, Debug)]
pub struct Probe<'a> {
    pub number: usize,
    panics: bool,
    drops: &'a Drops,
}

impl Drop for Probe<'_> {
    fn drop(&mut self) {
        self.drops.0.lock().unwrap().push(self.number);
        assert!(!self.panics, "the destructor panics");
    }
}

pub fn panic_message<R>(action: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(action)).err();
    match payload.expect("it panics").downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast::<&str>().unwrap().to_string(),
    }
}
