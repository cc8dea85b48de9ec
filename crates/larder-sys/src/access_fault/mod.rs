//! Pages that can be made to fault, and a say in such faults. `unix` says what each item must do.

#[cfg_attr(larder_posix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(larder_posix, windows)), path = "none.rs")]
mod system;

use std::cell::Cell;
use std::ops::Range;
use std::ptr::NonNull;

use crate::Os;
use crate::system::memory::Native;
pub use system::{die, watch};

/// Pages that are unmapped when this is dropped.
pub struct Mapping {
    start: NonNull<u8>,
    len: usize,
    is_reserved: Cell<bool>,
}

// SAFETY: pages belong to no thread.
unsafe impl Send for Mapping {}

impl Mapping {
    /// `len` is a multiple of 64 KiB.
    pub fn new(len: usize) -> Option<Self> {
        let start = Native.reserve(len, Native.page_size(), 0)?;
        let mapping = Self {
            start,
            len,
            is_reserved: Cell::new(true),
        };
        // SAFETY: it is the new reservation.
        unsafe { Native.commit(start, len) }.then_some(mapping)
    }

    pub fn addresses(&self) -> Range<usize> {
        let start = self.start.as_ptr().expose_provenance();
        start..start + self.len
    }

    /// Gives the memory back, and keeps the addresses so that any access faults. Where none can fault,
    /// the addresses go too.
    pub fn forbid(&self) {
        if cfg!(not(any(larder_posix, windows))) {
            return self.release();
        }
        // SAFETY: the pages are this mapping's, and it gives out no reference into them.
        unsafe {
            Native.decommit(self.start, self.len);
            // Windows has already taken all access away.
            #[cfg(larder_posix)]
            crate::keeping_errno(|| {
                libc::mprotect(self.start.as_ptr().cast(), self.len, libc::PROT_NONE)
            });
        }
    }

    fn release(&self) {
        if self.is_reserved.replace(false) {
            // SAFETY: as in `forbid`.
            unsafe { Native.release(self.start, self.len) };
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        self.release();
    }
}
