//! The fast paths of the process's heap, which its callers inline.
//!
//! Each goes through the bin table that the thread-local word points at, and fails if a gate there
//! is closed. A thread with no heap has a table of zeros, so nothing here tests for one.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use super::class::Class;
use super::segment::{Kind, Segment};
use super::thread::{self, table};
use super::{directory, tags, wide};

#[inline(always)]
pub fn allocate(class: Class) -> Option<NonNull<u8>> {
    table().pop(class)
}

/// Serves a tag that has no bin of its own for the class, from the base table's.
#[inline(always)]
pub fn allocate_shared(class: Class) -> Option<NonNull<u8>> {
    thread::current()?.pop_shared(table(), class)
}

/// The same for a wide tag. It stands before the slow path, so that other tags pay nothing for it.
#[inline]
pub fn allocate_wide(layout: Layout) -> Option<NonNull<u8>> {
    let local = thread::current().filter(|local| local.tag() >= tags::FIRST_WIDE)?;
    local.pop_wide(Class::of(layout)?)
}

/// Frees a block that has a wide tag, likewise.
///
/// # Safety
///
/// As for [`free_by_address`].
#[inline]
pub unsafe fn free_wide(block: NonNull<u8>) -> bool {
    let local = thread::current().filter(|it| {
        it.cache().is_counting.load(Relaxed) && !it.heap().wide_rows.load(Relaxed).is_null()
    });
    // SAFETY: passed on to the caller, and the heap is counting.
    local.is_some_and(|it| unsafe {
        class_of(block).is_some_and(|class| it.push_wide(class, block))
    })
}

/// # Safety
///
/// Unless the heap is observed, `block` is a live block of `class`. The caller gives it up on success.
#[inline(always)]
pub unsafe fn free(block: NonNull<u8>, class: Class) -> bool {
    // SAFETY: passed on to the caller.
    unsafe { table().push(class, block) }
}

/// Fails, without reading through it, for an address that is null or in no listed segment.
///
/// # Safety
///
/// As for [`free`], if the address is the heap's.
#[inline(always)]
pub unsafe fn free_by_address(address: *mut u8) -> bool {
    let Some(place) = directory::find(address.addr()) else {
        return false;
    };
    // SAFETY: no segment holds the null address, and a segment's kinds are codes of bins.
    unsafe {
        let block = NonNull::new_unchecked(address);
        table().push_found(Segment::code_at(block, &place).into(), block, place)
    }
}

/// Frees a block under its own tag, which need not be the thread's.
///
/// # Safety
///
/// As for [`free`], with the class that [`class_of`] gives.
#[inline(always)]
pub unsafe fn free_shared(block: NonNull<u8>, class: Class) -> bool {
    // SAFETY: passed on to the caller.
    thread::current().is_some_and(|local| unsafe { local.push_shared(table(), class, block) })
}

/// The class of the page that an address lies in, if it is in a listed segment.
///
/// # Safety
///
/// If the address is in a segment, that stays mapped during the call, as a live block's does.
#[inline(always)]
pub unsafe fn class_of(address: NonNull<u8>) -> Option<Class> {
    let place = directory::find(address.addr().get())?;
    // SAFETY: passed on to the caller.
    Class::from_code(unsafe { Segment::code_at(address, &place) })
}

/// Whether this thread's blocks are neither tagged nor counted, so that it may resize one freely.
#[inline(always)]
pub fn is_untagged() -> bool {
    table().is_untagged()
}

/// Resizes a block under the thread's own tag, and keeps its first `keep` bytes.
///
/// # Safety
///
/// As for [`free`], and both classes hold `keep` bytes. `free_slowly` frees the block.
#[inline(always)]
pub unsafe fn reallocate_tagged(
    block: NonNull<u8>,
    (from, to): (Class, Class),
    keep: usize,
    free_slowly: impl FnOnce(),
) -> Option<NonNull<u8>> {
    let table = table();
    let (bin, counter) = (table.bin(from), &table.counter);
    let freed = counter.freed.admit(bin.step)?;
    // SAFETY: that gate opens only once tags are enabled. The old block is live until it is freed
    // here, and the new one is ours.
    unsafe {
        debug_assert_eq!(Kind::of(block), Kind::Classed(from));
        if tags::in_band(block, bin.tag_shift).load(Relaxed) != table.byte
            && !wide::bears(block, table.tag)
        {
            return None;
        }
        if from == to {
            counter.allocated.announce(bin.step)?.count();
            freed.count();
            return Some(block);
        }
        let moved = table.pop(to)?;
        moved.copy_from_nonoverlapping(block, keep);
        match bin.push(block) {
            true => freed.count(),
            false => free_slowly(),
        }
        Some(moved)
    }
}

/// Changes the tag that the thread allocates under, and returns the old one. It fails if the thread
/// has no heap, or if its tag [is watched](crate::Local::watch_tag).
#[inline(always)]
pub fn swap_tag(tag: u16) -> Option<u16> {
    let local = thread::current().filter(|it| !it.private().is_tag_watched.get())?;
    let old = local.private().tag.replace(tag);
    thread::select_table(local);
    Some(old)
}
