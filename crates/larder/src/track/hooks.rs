//! What the heap's calls do once they are diverted to the tracker.
//!
//! Every allocation then writes its block's tag, and every free reads it. So a block counts the way
//! it was allocated, whatever the level has become. Blocks from before have a tag of zero.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::category::Category;
#[cfg(feature = "stacks")]
use super::record::{self, Record};
use super::settings::{self, Level};
use super::tenant::{FORBIDDING, INSIDE, Thread};
use super::{PEAK_PRECISION, fault, internal, usage};
use crate::heap::{self, Class, HeapError, HeapErrorKind, process, tags, thread};
use crate::route;

/// A tag is one of these, or a category's index plus one.
const UNTRACKED: u8 = 0;
pub(super) const INTERNAL: u8 = u8::MAX - 1;
/// The recorder has the block, with its category. If it does not, the block has been freed.
#[cfg(feature = "stacks")]
pub(super) const RECORDED: u8 = u8::MAX;

#[inline(always)]
fn tag_for(category: Category) -> u8 {
    category.index() as u8 + 1
}

/// A reused block often has the right tag already. Not writing it then keeps a line of tags from
/// bouncing between threads whose blocks are neighbours.
#[inline(always)]
fn retag(tag: &AtomicU8, category: Category) {
    if tag.load(Relaxed) != tag_for(category) {
        tag.store(tag_for(category), Relaxed);
    }
}

#[inline(always)]
fn category_in(tag: u8) -> Option<Category> {
    Category::from_index(tag.wrapping_sub(1))
}

/// What the tracker knew of a block that is being freed or resized.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Untracked,
    Internal,
    Counted(Category),
    #[cfg(feature = "stacks")]
    Recorded(Record),
}

impl Origin {
    pub(super) fn from_tag(tag: u8) -> Self {
        match category_in(tag) {
            Some(category) => Self::Counted(category),
            None if tag == INTERNAL => Self::Internal,
            None => Self::Untracked,
        }
    }

    fn category(self) -> Option<Category> {
        match self {
            Self::Untracked | Self::Internal => None,
            Self::Counted(category) => Some(category),
            #[cfg(feature = "stacks")]
            Self::Recorded(record) => Some(record.category),
        }
    }
}

/// Runs `get` if a block of `size` bytes needs nothing but counting.
#[inline(always)]
fn if_unremarkable(
    thread: Thread,
    _size: usize,
    get: impl FnOnce() -> Option<NonNull<u8>>,
) -> Option<NonNull<u8>> {
    let tenant = thread.tenant();
    if tenant.flags.get() != 0 {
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
pub(crate) fn allocate_cached(class: Class, size: usize) -> Option<NonNull<u8>> {
    let thread = Thread(thread::above(&settings::COUNTING_GATE)?);
    let block = if_unremarkable(thread, size, || thread.0.pop(class))?;
    let (category, row) = (thread.category(), thread.current_row());
    let is_due = row.count_allocation(class.size());
    // SAFETY: that gate opens only once tags are enabled, and the block is ours.
    retag(unsafe { tags::of_classed(block, class) }, category);
    Some(if is_due {
        publish_and_return(thread, category, block)
    } else {
        block
    })
}

/// The tracked fast path of a reallocation from one class to another, or within one.
///
/// # Safety
///
/// As for [`reallocate`].
#[inline(always)]
unsafe fn reallocate_cached(
    block: NonNull<u8>,
    layout: Option<Layout>,
    new: Layout,
) -> Option<NonNull<u8>> {
    let thread = Thread(thread::above(&settings::COUNTING_GATE)?);
    // SAFETY: that gate opens only once tags are enabled; the old block is live until it is freed
    // here, and the new one is ours.
    unsafe {
        let (from, to) = (route::class_of(block, layout)?, Class::of(new)?);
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
            publish_and_return(thread, category, resized)
        } else {
            resized
        })
    }
}

#[cold]
#[inline(never)]
extern "C" fn publish_and_return(
    thread: Thread,
    category: Category,
    block: NonNull<u8>,
) -> NonNull<u8> {
    thread.row(category).publish(category);
    // Hidden so that the call is a tail call, and the fast path saves no registers.
    std::hint::black_box(block)
}

/// The tracked fast path of a free. `class` is asked only once the block is known to be ours.
///
/// # Safety
///
/// `block` is a live block, which the caller gives up on success.
#[inline(always)]
pub(crate) unsafe fn free_cached(
    block: NonNull<u8>,
    class: impl FnOnce() -> Option<Class>,
) -> bool {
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
        publish_and_return(thread, category, block);
    }
    is_cached
}

#[inline(always)]
fn allocate_untagged(
    thread: Thread,
    layout: Layout,
    zeroed: bool,
) -> Result<NonNull<u8>, HeapError> {
    if !zeroed && let Some(block) = Class::of(layout).and_then(|class| thread.0.pop(class)) {
        return Ok(block);
    }
    allocate_from_heap(layout, zeroed)
}

#[inline(never)]
fn allocate_from_heap(layout: Layout, zeroed: bool) -> Result<NonNull<u8>, HeapError> {
    process::allocate(layout).map(|block| block.into_start(zeroed))
}

/// # Safety
///
/// The caller gives up `block`, a live block of the process's heap.
#[inline]
unsafe fn free_untagged(thread: Thread, block: NonNull<u8>) {
    // SAFETY: passed on to the caller.
    unsafe {
        if !route::class_of(block, None).is_some_and(|class| thread.0.push(class, block)) {
            process::free(block);
        }
    }
}

/// Serves any allocation that the fast paths could not, diverted or not.
#[inline(always)]
pub(crate) fn allocate(layout: Layout, zeroed: bool) -> Result<NonNull<u8>, HeapError> {
    settings::read_environment_once();
    if thread::is_diverted() {
        let own = Thread::warm().map(|thread| thread.0);
        let result = thread::with_heap(
            own,
            #[inline(always)]
            |local| {
                // SAFETY: the heap is diverted.
                unsafe { allocate_tracked(Thread(local), layout, zeroed) }
            },
        );
        if let Some(result) = result {
            return result;
        }
    }
    let block = allocate_from_heap(layout, zeroed)?;
    // Tracking began meanwhile, or the thread could get no heap. The block may bear an old tag.
    if thread::is_diverted() {
        if settings::current() != Level::Off && Thread::current().is_none() {
            usage::count_untracked();
        }
        // SAFETY: diverting enabled the tags, and the block is ours.
        unsafe { tags::of(block) }.store(UNTRACKED, Relaxed);
    }
    Ok(block)
}

/// # Safety
///
/// The heap is diverted.
#[inline(always)]
unsafe fn allocate_tracked(
    thread: Thread,
    layout: Layout,
    zeroed: bool,
) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: passed on to the caller; the block is new.
    unsafe {
        if thread.has(INSIDE) {
            return internal::allocate(layout, zeroed);
        }
        let block = allocate_untagged(thread, layout, zeroed)?;
        note_allocation(thread, block, layout.size(), None);
        Ok(block)
    }
}

/// Tags, counts and perhaps records a block. `resized` is what it was before a reallocation.
///
/// # Safety
///
/// The heap is diverted, and the caller owns `block`, which the tracker does not know.
#[inline(always)]
unsafe fn note_allocation(
    thread: Thread,
    block: NonNull<u8>,
    size: usize,
    resized: Option<Origin>,
) {
    let level = settings::current();
    // SAFETY: passed on to the caller.
    let (tag, usable) = unsafe { (tags::of(block), heap::usable_size(block)) };
    let is_users = !thread.has(INSIDE);
    if level != Level::Off && is_users {
        let category = (resized.and_then(Origin::category)).unwrap_or(thread.category());
        tag.store(tag_for(category), Relaxed);
        #[cfg(feature = "stacks")]
        if level >= Level::Sampled
            && record::allocation(thread, level, block, (size, usable), category, resized)
        {
            tag.store(RECORDED, Relaxed);
        }
        let row = thread.row(category);
        if row.count_allocation(usable) || usable > PEAK_PRECISION || level == Level::Full {
            row.publish(category);
        }
    } else {
        tag.store(UNTRACKED, Relaxed);
    }
    if is_users && thread.has(FORBIDDING) {
        fault::forbidden_allocation(thread, block, size);
    }
    #[cfg(feature = "capture")]
    if is_users {
        super::fork::resume_if_forked();
    }
}

/// Takes a block out of the recorder. `None` means that it is no live block, which has been reported.
///
/// # Safety
///
/// The heap is diverted. Unless tracking is full, `block` is a live block.
#[inline(always)]
unsafe fn detach(_thread: Thread, block: NonNull<u8>, _is_final: bool) -> Option<Origin> {
    #[cfg(feature = "stacks")]
    if settings::current() == Level::Full && !_thread.has(INSIDE) {
        return record::detach(_thread, block, _is_final);
    }
    // SAFETY: passed on to the caller.
    match unsafe { tags::of(block) }.load(Relaxed) {
        #[cfg(feature = "stacks")]
        RECORDED => record::detach(_thread, block, _is_final),
        tag => Some(Origin::from_tag(tag)),
    }
}

/// Counts a free, and returns the category if it is time to publish its row.
#[inline(always)]
fn count_free(thread: Thread, origin: Origin, usable: usize) -> Option<Category> {
    let category = origin.category()?;
    let is_due = thread.row(category).count_free(usable) || usable > PEAK_PRECISION;
    (is_due || settings::current() == Level::Full).then_some(category)
}

/// # Safety
///
/// The heap is diverted, and the caller gives up `block`. Unless tracking is full, it is live.
#[inline(always)]
pub(crate) unsafe fn free(block: NonNull<u8>) {
    thread::with_heap(thread::for_freeing(), |local| {
        let thread = Thread(local);
        // SAFETY: passed on to the caller, and `detach` vouches for the block.
        unsafe {
            match detach(thread, block, true) {
                None => {}
                Some(Origin::Internal) => internal::free(block),
                Some(origin) => {
                    let due = count_free(thread, origin, heap::usable_size(block));
                    free_untagged(thread, block);
                    due.inspect(|&category| thread.row(category).publish(category));
                }
            }
        }
    });
}

/// # Safety
///
/// The heap is diverted, and the caller gives up `block` on success. Unless tracking is full, it is
/// live, and has `layout` if that is given.
#[inline(never)]
pub(crate) unsafe fn reallocate(
    block: NonNull<u8>,
    layout: Option<Layout>,
    new: Layout,
) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: passed on to the caller.
    unsafe {
        reallocate_cached(block, layout, new)
            .map_or_else(|| reallocate_slowly(block, layout, new), Ok)
    }
}

#[inline(never)]
unsafe fn reallocate_slowly(
    block: NonNull<u8>,
    layout: Option<Layout>,
    new: Layout,
) -> Result<NonNull<u8>, HeapError> {
    let own = Thread::warm().map(|thread| thread.0);
    thread::with_heap(
        own,
        #[inline(always)]
        |local| {
            // SAFETY: as for `reallocate`.
            unsafe { reallocate_tracked(Thread(local), block, layout, new) }
        },
    )
    .unwrap_or_else(|| Err(process::refuse(HeapErrorKind::OutOfMemory, new.size())))
}

#[inline(always)]
unsafe fn reallocate_tracked(
    thread: Thread,
    block: NonNull<u8>,
    layout: Option<Layout>,
    new: Layout,
) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: as for `reallocate`, and `detach` vouches for the block.
    unsafe {
        // The record goes first: once the block has moved, another thread may get its address.
        let origin = match detach(thread, block, false) {
            None => return Err(process::refuse(HeapErrorKind::InvalidBlock, new.size())),
            Some(Origin::Internal) => {
                tags::of(block).store(INTERNAL, Relaxed);
                return internal::reallocate(block, new);
            }
            Some(origin) => origin,
        };
        let usable = heap::usable_size(block);
        let allocate = |new| allocate_untagged(thread, new, false);
        let resized = route::resize_or_move(block, layout, new, allocate, || {
            free_untagged(thread, block)
        });
        let resized = resized.inspect_err(|_| reattach(thread, block, usable, origin))?;
        #[cfg(feature = "stacks")]
        if let Origin::Recorded(record) = origin {
            record::retire(thread, block, record);
        }
        let due = count_free(thread, origin, usable);
        note_allocation(thread, resized, new.size(), Some(origin));
        // Only now, so that a budget sees no dip.
        due.inspect(|&category| thread.row(category).publish(category));
        Ok(resized)
    }
}

/// Undoes [`detach`] for a block that could not be resized.
///
/// # Safety
///
/// The heap is diverted, and the caller owns `block`.
#[cold]
unsafe fn reattach(_thread: Thread, block: NonNull<u8>, _usable: usize, origin: Origin) {
    #[cfg(feature = "stacks")]
    if let Origin::Recorded(record) = origin
        && record::restore(_thread, block, _usable, record)
    {
        return;
    }
    // SAFETY: passed on to the caller.
    unsafe { tags::of(block) }.store(origin.category().map_or(UNTRACKED, tag_for), Relaxed);
}
