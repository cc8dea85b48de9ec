//! The tracked fast paths: blocks in the thread's cache that need only be tagged and counted.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use super::free_untagged;
use super::tag::{category_in, retag, tag_for};
use crate::category::Category;
use crate::settings;
use crate::tenant::Thread;
use larder_heap::{Class, tags, thread};

/// Runs `get` if a block of `size` bytes needs nothing but counting.
#[inline(always)]
fn if_unremarkable(
    thread: Thread,
    _size: usize,
    get: impl FnOnce() -> Option<NonNull<u8>>,
) -> Option<NonNull<u8>> {
    let tenant = thread.tenant();
    if tenant.flags.get() != 0 {
        std::hint::cold_path();
        return None;
    }
    #[cfg(feature = "stacks")]
    if settings::is_sampling() {
        let block = tenant.sampler.passes_over(_size).then(get)??;
        tenant.sampler.advance(_size);
        return Some(block);
    }
    get()
}

/// The tracked fast path: a block from the thread's cache that needs no stack.
#[inline(always)]
pub fn allocate_cached(class: Class, size: usize) -> Option<NonNull<u8>> {
    let thread = Thread(thread::above(&settings::COUNTING_GATE)?);
    let Some(block) = if_unremarkable(thread, size, || thread.0.pop(class)) else {
        std::hint::cold_path();
        return None;
    };
    let (category, row) = (thread.category(), thread.current_row());
    let is_due = row.count_allocation(class.size());
    // SAFETY: that gate opens only once tags are enabled, and the block is ours.
    retag(unsafe { tags::of_classed(block, class) }, category);
    Some(if is_due {
        review_and_return(thread, category, block)
    } else {
        block
    })
}

/// The tracked fast path of a reallocation from one class to another, or within one.
///
/// # Safety
///
/// As for [`super::reallocate`].
#[inline(always)]
pub(super) unsafe fn reallocate_cached(
    block: NonNull<u8>,
    layout: Option<Layout>,
    new: Layout,
) -> Option<NonNull<u8>> {
    let thread = Thread(thread::above(&settings::COUNTING_GATE)?);
    // SAFETY: that gate opens only once tags are enabled; the old block is live until it is freed
    // here, and the new one is ours.
    unsafe {
        let (from, to) = (larder_heap::class_of(block, layout)?, Class::of(new)?);
        let category = category_in(tags::of_classed(block, from).load(Relaxed))?;
        let get = || {
            if from == to {
                Some(block)
            } else {
                thread.0.pop(to)
            }
        };
        let resized = if_unremarkable(thread, new.size(), get)?;
        if from != to {
            let keep = layout.map_or(from.size(), |layout| layout.size());
            resized.copy_from_nonoverlapping(block, keep.min(new.size()));
            if !thread.0.push(from, block) {
                free_untagged(thread, block);
            }
            retag(tags::of_classed(resized, to), category);
        }
        let row = thread.row(category);
        let is_due = row.count_free(from.size()) | row.count_allocation(to.size());
        Some(if is_due {
            review_and_return(thread, category, resized)
        } else {
            resized
        })
    }
}

#[cold]
#[inline(never)]
extern "C" fn review_and_return(
    thread: Thread,
    category: Category,
    block: NonNull<u8>,
) -> NonNull<u8> {
    thread.row(category).review(category);
    // Hidden so that the call is a tail call, and the fast path saves no registers.
    std::hint::black_box(block)
}

/// The tracked fast path of a free. `class` is asked only once the block is known to be ours.
///
/// # Safety
///
/// `block` is a live block, which the caller gives up on success.
#[inline(always)]
pub unsafe fn free_cached(block: NonNull<u8>, class: impl FnOnce() -> Option<Class>) -> bool {
    let Some(thread) = thread::above(&settings::COUNTING_GATE).map(Thread) else {
        return false;
    };
    let Some(class) = class() else {
        return false;
    };
    // SAFETY: that gate opens only once tags are enabled, and the block is live.
    let tag = unsafe { tags::of_classed(block, class) }.load(Relaxed);
    // Most blocks are freed under the category that allocated them. Branching on that lets the
    // processor go on with the counters before the tag has arrived from memory.
    let (category, row) = if tag == tag_for(thread.category()) {
        (thread.category(), thread.current_row())
    } else if let Some(category) = category_in(tag) {
        std::hint::cold_path();
        (category, thread.row(category))
    } else {
        return false;
    };
    // SAFETY: passed on to the caller.
    let is_cached = unsafe { thread.0.push(class, block) };
    if is_cached && row.count_free(class.size()) {
        review_and_return(thread, category, block);
    }
    is_cached
}
