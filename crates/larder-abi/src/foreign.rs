//! Blocks of the system's heap that reach Larder. A C++ runtime may `delete` what it got from `malloc`.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::OnceLock;

use larder_heap::HeapError;
use larder_heap::directory::is_in_segment;
use larder_heap::thread::{self, CENTRAL};
use larder_sys::system_heap;
#[cfg(feature = "tracking")]
use larder_track::hooks;

use crate::own;

/// A region that stands in for the system's `malloc`. The last two take only blocks that it holds.
pub struct ReplacedMalloc {
    holds: fn(NonNull<u8>) -> bool,
    usable_size: unsafe fn(NonNull<u8>) -> usize,
    free: unsafe fn(NonNull<u8>),
}

static REPLACED: OnceLock<ReplacedMalloc> = OnceLock::new();

impl ReplacedMalloc {
    /// From now on, the blocks that `holds` claims go to these functions and not to the C library's.
    ///
    /// # Safety
    ///
    /// It claims only its own blocks, for which the other two keep C's contracts.
    pub unsafe fn announce(
        holds: fn(NonNull<u8>) -> bool,
        usable_size: unsafe fn(NonNull<u8>) -> usize,
        free: unsafe fn(NonNull<u8>),
    ) {
        REPLACED.get_or_init(|| Self {
            holds,
            usable_size,
            free,
        });
    }

    fn holding(block: NonNull<u8>) -> Option<&'static Self> {
        REPLACED.get().filter(|it| (it.holds)(block))
    }
}

/// Whether a block of the system's starts there. Any address may be given.
pub(crate) fn has_block_at(address: NonNull<u8>) -> bool {
    ReplacedMalloc::holding(address).is_some() || system_heap::has_block_at(address)
}

/// # Safety
///
/// `block` is a live block of the system's heap.
pub(crate) unsafe fn usable_size(block: NonNull<u8>) -> usize {
    // SAFETY: passed on to the caller.
    unsafe {
        match ReplacedMalloc::holding(block) {
            Some(region) => (region.usable_size)(block),
            None => system_heap::usable_size(block),
        }
    }
}

/// # Safety
///
/// The caller gives up `block`, a live block of the system's heap.
#[cold]
#[inline(never)]
pub(crate) unsafe fn free(block: NonNull<u8>) {
    // SAFETY: passed on to the caller.
    unsafe {
        match ReplacedMalloc::holding(block) {
            Some(region) => (region.free)(block),
            None => system_heap::free(block),
        }
    }
}

/// Whether an address lies in none of Larder's memory, and there is another heap that it could be from.
#[inline(always)]
pub(crate) fn is_outside(address: NonNull<u8>) -> bool {
    !is_in_segment(address.addr().get()) && is_in_no_mapping(address)
}

#[cold]
#[inline(never)]
fn is_in_no_mapping(address: NonNull<u8>) -> bool {
    let has_other_heap = system_heap::exists() || REPLACED.get().is_some();
    // A signal handler cannot ask the heap that it has interrupted, and is trusted.
    if !has_other_heap || thread::is_interrupted() || CENTRAL.contains(address) {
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
        let kept = usable_size(block).min(new.size());
        let moved = own::allocate(new, false)?;
        moved.copy_from_nonoverlapping(block, kept);
        free(block);
        Ok(moved)
    }
}
