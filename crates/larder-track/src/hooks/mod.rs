//! The heap's slow paths, as the tracker sees them. The fast paths count by themselves.
//!
//! Once blocks are being tagged, every allocation here writes its block's tag, and every free reads
//! it. So a block counts the way it was allocated, whatever the level has become. Blocks from before
//! have a tag of zero.

#[cfg(feature = "stacks")]
mod guarded;
mod tag;

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use tag::UNTRACKED;
pub(super) use tag::{INTERNAL, Origin, RECORDED};

use super::category::Category;
use super::settings::{self, Level};
use super::thread::{FORBIDDING, INSIDE, MEASURED, Thread};
use super::{callbacks, fault, internal, measure, reentry, usage};
#[cfg(feature = "stacks")]
use super::{guard, record};
use larder_heap::{self as heap, Class, HeapError, HeapErrorKind, process, tags, thread};

#[inline(always)]
fn allocate_untagged(
    thread: Thread,
    layout: Layout,
    zeroed: bool,
) -> Result<NonNull<u8>, HeapError> {
    if !zeroed && let Some(block) = Class::of(layout).and_then(|class| thread.0.pop_observed(class))
    {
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
        if !larder_heap::class_of(block, None)
            .is_some_and(|class| thread.0.push_observed(class, block))
        {
            process::free(block);
        }
    }
}

/// Whether [`free`] and [`reallocate`] may be given any address, and report one that they do not know.
#[inline(always)]
pub fn vets_addresses() -> bool {
    settings::current() >= Level::Full && !Thread::current().is_some_and(|it| it.has(INSIDE))
}

/// Whether a block of the tracker's own heap starts there.
pub fn is_trackers(address: NonNull<u8>) -> bool {
    settings::is_tagging() && internal::HEAP.has_block_at(address)
}

/// Serves any allocation that the fast paths could not.
#[inline(always)]
pub fn allocate(layout: Layout, zeroed: bool) -> Result<NonNull<u8>, HeapError> {
    settings::read_environment_once();
    if reentry::applies() {
        // SAFETY: it applies only while blocks are being tagged.
        return unsafe { reentry::allocate(layout, zeroed) };
    }
    if settings::is_tagging() {
        let own = Thread::warm().map(|thread| thread.0);
        let result = thread::with_heap(
            own,
            #[inline(always)]
            |local| {
                // SAFETY: blocks are being tagged.
                unsafe { allocate_tracked(Thread(local), layout, zeroed) }
            },
        );
        if let Some(result) = result {
            return result;
        }
    }
    let block = match allocate_from_heap(layout, zeroed) {
        Ok(block) => block,
        Err(refusal) => return rescue_own_work(layout, zeroed, refusal),
    };
    // Tracking began meanwhile, or the thread could get no heap. The block may bear an old tag.
    if settings::is_tagging() {
        if settings::current() != Level::Off && Thread::current().is_none() {
            usage::count_untracked();
        }
        // SAFETY: tags are enabled, and the block is ours.
        unsafe { tags::of(block) }.store(UNTRACKED, Relaxed);
    }
    // SAFETY: the block is new.
    unsafe { check_untagged(block, layout.size()) };
    Ok(block)
}

/// Tells the thread's measurement and no-allocation scope of an allocation. `start` is the address
/// that the program gets.
///
/// # Safety
///
/// The caller owns the heap's block at `base`. If blocks are being tagged, it has its tag.
#[inline(always)]
unsafe fn check(
    thread: Thread,
    (base, start): (NonNull<u8>, NonNull<u8>),
    size: usize,
    is_resize: bool,
) {
    if thread.has(FORBIDDING | MEASURED) && !thread.has(INSIDE) {
        if thread.has(MEASURED) {
            // SAFETY: passed on to the caller.
            unsafe { measure::allocated(thread, base, size, is_resize) };
        }
        if thread.has(FORBIDDING) {
            fault::forbidden_allocation(thread, start, size);
        }
    }
}

/// No measurement counts before blocks are tagged, so none asks whether this was a resize.
///
/// # Safety
///
/// As for [`check`].
#[inline(always)]
unsafe fn check_untagged(block: NonNull<u8>, size: usize) {
    if let Some(thread) = Thread::current() {
        // SAFETY: passed on to the caller.
        unsafe { check(thread, (block, block), size, false) };
    }
}

/// Until blocks are tagged, the tracker's own work is served from the program's heap. That work
/// cannot take a refusal, so at the limit it moves to the tracker's heap.
#[cold]
fn rescue_own_work(
    layout: Layout,
    zeroed: bool,
    refusal: HeapError,
) -> Result<NonNull<u8>, HeapError> {
    let is_own_work = Thread::current().is_some_and(|thread| thread.has(INSIDE));
    if !is_own_work || settings::start_tagging().is_err() {
        return Err(refusal);
    }
    // SAFETY: tagging has just begun.
    unsafe { internal::allocate(layout, zeroed) }
}

/// # Safety
///
/// Blocks are being tagged.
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
        #[cfg(feature = "stacks")]
        if guard::is_on() {
            return guarded::allocate(thread, layout, zeroed);
        }
        let block = allocate_untagged(thread, layout, zeroed)?;
        #[cfg(feature = "capture")]
        super::scan::after_allocation(block, layout.size(), zeroed);
        note_allocation(thread, block, layout.size(), None);
        Ok(block)
    }
}

/// Tags, counts and perhaps records a block. `resized` is what it was before a reallocation.
///
/// # Safety
///
/// Blocks are being tagged, and the caller owns `block`, which the tracker does not know.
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
        let category = thread
            .category()
            .or_owner(resized.and_then(Origin::category));
        let mut category = thread.open_or_overflow(category);
        #[cfg(feature = "stacks")]
        let is_recorded = level >= Level::Sampled
            && record::allocation(thread, level, block, (size, usable), category, resized)
                .is_some();
        #[cfg(not(feature = "stacks"))]
        let is_recorded = false;
        match is_recorded {
            true => tags::set(tag, RECORDED),
            // SAFETY: passed on to the caller.
            false => category = unsafe { tag::write(block, tag, category) },
        }
        thread.count_allocation(category, usable);
        thread.review(category);
    } else {
        tags::set(tag, UNTRACKED);
    }
    // SAFETY: passed on to the caller.
    unsafe { check(thread, (block, block), size, resized.is_some()) };
    #[cfg(feature = "capture")]
    if is_users {
        super::fork::resume_if_forked();
    }
}

/// Takes a block out of the recorder. `None` means that it is no live block, which has been reported.
///
/// # Safety
///
/// Blocks are being tagged. Unless tracking is full, `block` is a live block.
#[inline(always)]
unsafe fn detach(_thread: Thread, block: NonNull<u8>, _is_final: bool) -> Option<Origin> {
    #[cfg(feature = "stacks")]
    if settings::current() >= Level::Full && !_thread.has(INSIDE) {
        return record::detach(_thread, block, _is_final);
    }
    // SAFETY: passed on to the caller.
    match unsafe { tags::of(block) }.load(Relaxed) {
        #[cfg(feature = "stacks")]
        RECORDED => record::detach(_thread, block, _is_final),
        // SAFETY: likewise.
        tag => Some(unsafe { Origin::from_tag(block, tag) }),
    }
}

/// Counts a free, and returns the category that is then to be reviewed.
#[inline(always)]
fn count_free(thread: Thread, origin: Origin, usable: usize) -> Option<Category> {
    let category = origin.category().filter(|&it| thread.open(it))?;
    thread.count_free(category, usable);
    Some(category)
}

/// # Safety
///
/// The caller gives up `block`. Unless tracking is full, it is live.
#[inline(always)]
pub unsafe fn free(block: NonNull<u8>) {
    // SAFETY: passed on to the caller.
    if unsafe { reentry::takes_free(block) } {
        return;
    }
    if !settings::is_tagging() {
        // SAFETY: passed on to the caller.
        return unsafe { process::free(block) };
    }
    let done = thread::with_heap(thread::for_freeing(), |local| {
        let thread = Thread(local);
        // SAFETY: passed on to the caller, and `detach` vouches for the block.
        unsafe {
            #[cfg(feature = "stacks")]
            if guard::is_on() && guarded::free(thread, block) {
                return;
            }
            measure::release(thread, block, true);
            match detach(thread, block, true) {
                None => {}
                Some(Origin::Internal) => internal::free(block),
                Some(origin) => {
                    let due = count_free(thread, origin, heap::usable_size(block));
                    free_untagged(thread, block);
                    due.inspect(|&category| thread.review(category));
                }
            }
        }
    });
    // With no memory for a heap to count in, the block stays live.
    if done.is_none() {
        usage::count_untracked();
    }
}

/// # Safety
///
/// The caller gives up `block` on success. Unless tracking is full, it is live, and has `layout` if
/// that is given.
#[inline(never)]
pub unsafe fn reallocate(
    block: NonNull<u8>,
    layout: Option<Layout>,
    new: Layout,
) -> Result<NonNull<u8>, HeapError> {
    if reentry::applies() {
        // SAFETY: passed on to the caller, and it applies only while blocks are being tagged.
        return unsafe { reentry::reallocate(block, new) };
    }
    if !settings::is_tagging() {
        let mut has_allocated = false;
        let allocate = |new| {
            has_allocated = true;
            allocate(new, false)
        };
        // SAFETY: passed on to the caller.
        let resized =
            unsafe { heap::resize_or_move(block, layout, new, allocate, || free(block)) }?;
        if !has_allocated {
            // SAFETY: the block is still the caller's.
            unsafe { check_untagged(resized, new.size()) };
        }
        return Ok(resized);
    }
    let own = Thread::warm().map(|thread| thread.0);
    thread::with_heap(
        own,
        #[inline(always)]
        |local| {
            // SAFETY: passed on to the caller, and blocks are being tagged.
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
        #[cfg(feature = "stacks")]
        if guard::is_on()
            && let Some(result) = guarded::reallocate(thread, block, new)
        {
            return result;
        }
        let measured = measure::release(thread, block, false);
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
        let resized = larder_heap::resize_or_move(block, layout, new, allocate, || {
            free_untagged(thread, block)
        });
        let resized =
            resized.inspect_err(|_| reattach(thread, block, usable, origin, &measured))?;
        #[cfg(feature = "stacks")]
        if let Origin::Recorded(record) = origin {
            record::retire(thread, block, record);
        }
        let due = count_free(thread, origin, usable);
        callbacks::note_resized(thread, origin.category());
        note_allocation(thread, resized, new.size(), Some(origin));
        // At any other level the new block's review has covered it.
        if let Some(category) =
            due.filter(|_| settings::current() == Level::Off || thread.has(INSIDE))
        {
            thread.review(category);
        }
        Ok(resized)
    }
}

/// Undoes [`detach`] for a block that could not be resized.
///
/// # Safety
///
/// Blocks are being tagged, and the caller owns `block`.
#[cold]
unsafe fn reattach(
    _thread: Thread,
    block: NonNull<u8>,
    _usable: usize,
    origin: Origin,
    measured: &Option<measure::Released>,
) {
    // SAFETY: passed on to the caller.
    unsafe {
        match (origin, origin.category()) {
            #[cfg(feature = "stacks")]
            (Origin::Recorded(record), _) if record::restore(_thread, block, _usable, record) => {}
            (_, Some(category)) => _ = tag::write(block, tags::of(block), category),
            (_, None) => tags::of(block).store(UNTRACKED, Relaxed),
        }
        if let Some(measured) = measured {
            measured.undo(block);
        }
    }
}
