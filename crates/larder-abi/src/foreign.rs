//! Blocks of the system's heap that reach Larder. A C++ runtime may `delete` what it got from `malloc`.

use std::alloc::Layout;
use std::ptr::NonNull;

use larder_heap::HeapError;
use larder_heap::directory::is_in_segment;
use larder_heap::thread::{self, CENTRAL};
use larder_sys::system_heap;
#[cfg(feature = "tracking")]
use larder_track::hooks;

use crate::own;

/// Whether an address lies in none of Larder's memory, and there is another heap that it could be from.
#[inline(always)]
pub(crate) fn is_outside(address: NonNull<u8>) -> bool {
    !is_in_segment(address.addr().get()) && is_in_no_mapping(address)
}

#[cold]
#[inline(never)]
fn is_in_no_mapping(address: NonNull<u8>) -> bool {
    // A signal handler cannot ask the heap that it has interrupted, and is trusted.
    if !system_heap::exists() || thread::is_interrupted() || CENTRAL.contains(address) {
        return false;
    }
    #[cfg(feature = "tracking")]
    if hooks::is_trackers(address) {
        return false;
    }
    true
}

/// Whether the tracker looks at each address that is freed, and reports those that it does not know.
#[inline(always)]
pub(crate) fn is_vetted() -> bool {
    cfg_select! {
        feature = "tracking" => { hooks::vets_addresses() }
        _ => { false }
    }
}

/// Whether a block that is being freed or resized is to be taken for the system's.
#[inline(always)]
pub(crate) fn is_systems(block: NonNull<u8>) -> bool {
    !is_vetted() && is_outside(block)
}

/// Moves a block into Larder's heap, so that the result can be freed by its layout.
///
/// # Safety
///
/// `block` is a live block of the system's heap, which the caller gives up on success.
#[cold]
#[inline(never)]
pub(crate) unsafe fn reallocate(block: NonNull<u8>, new: Layout) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: passed on to the caller, and the copy fits both blocks.
    unsafe {
        let kept = system_heap::usable_size(block).min(new.size());
        let moved = own::allocate(new, false)?;
        moved.copy_from_nonoverlapping(block, kept);
        system_heap::free(block);
        Ok(moved)
    }
}
