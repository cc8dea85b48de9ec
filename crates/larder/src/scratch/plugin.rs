//! Scratch memory in a plugin, which cannot reach other threads' blocks when it is unloaded.

use std::alloc::Layout;
use std::ptr::NonNull;

use larder_abi::{BlockLink, guest, is_transient};
use larder_core::{AllocError, Allocator};

use crate::backing::Backing;

/// [`Backing`], whose blocks the host frees if this module is unloaded while it has them.
#[derive(Clone, Copy)]
pub(super) struct PluginBacking;

/// The whole block, and where the caller's part starts.
fn with_link(layout: Layout) -> Result<(Layout, usize), AllocError> {
    Layout::new::<BlockLink>()
        .extend(layout)
        .map_err(|_| AllocError)
}

// SAFETY: as for `Backing`. Whether this copy is transient never changes.
unsafe impl Allocator for PluginBacking {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        if !is_transient() {
            return Backing.allocate(layout);
        }
        let (whole, offset) = with_link(layout)?;
        let block = Backing.allocate(whole)?.cast::<u8>();
        // SAFETY: the block is new, and has room for both parts.
        let start = unsafe {
            guest::register_block(block.cast());
            block.add(offset)
        };
        Ok(NonNull::slice_from_raw_parts(start, layout.size()))
    }

    unsafe fn deallocate(&self, start: NonNull<u8>, layout: Layout) {
        // SAFETY: passed on to the caller; this undoes `allocate`.
        unsafe {
            let Some((whole, offset)) = with_link(layout).ok().filter(|_| is_transient()) else {
                return Backing.deallocate(start, layout);
            };
            let block = start.sub(offset);
            guest::unregister_block(block.cast());
            Backing.deallocate(block, whole);
        }
    }
}
