//! Scratch memory in a plugin, which cannot reach other threads' blocks when it is unloaded.

use std::alloc::Layout;
use std::ptr::NonNull;

use larder_core::{AllocError, Allocator};

use crate::backing::Backing;
use crate::module::table::{Loan, Table};
use crate::module::{host, is_transient};

/// [`Backing`], whose blocks the host frees if this module is unloaded while it has them.
#[derive(Clone, Copy)]
pub(super) struct Lent;

pub(super) fn lender() -> Option<&'static Table> {
    host().filter(|_| is_transient())
}

/// The whole block, and where the caller's part starts.
fn with_loan(layout: Layout) -> Result<(Layout, usize), AllocError> {
    Layout::new::<Loan>().extend(layout).map_err(|_| AllocError)
}

// SAFETY: as for `Backing`. Whether there is a lender never changes.
unsafe impl Allocator for Lent {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let Some(host) = lender() else {
            return Backing.allocate(layout);
        };
        let (whole, offset) = with_loan(layout)?;
        let block = Backing.allocate(whole)?.cast::<u8>();
        // SAFETY: the block is new, and has room for both parts.
        let start = unsafe {
            host.lend(block.cast());
            block.add(offset)
        };
        Ok(NonNull::slice_from_raw_parts(start, layout.size()))
    }

    unsafe fn deallocate(&self, start: NonNull<u8>, layout: Layout) {
        // SAFETY: passed on to the caller; this undoes `allocate`.
        unsafe {
            let Some((host, (whole, offset))) = lender().zip(with_loan(layout).ok()) else {
                return Backing.deallocate(start, layout);
            };
            let block = start.sub(offset);
            host.repay(block.cast());
            Backing.deallocate(block, whole);
        }
    }
}
