//! The host's side of the table.

#[cfg(feature = "tracking")]
mod categories;
#[cfg(feature = "tracking")]
mod measure;
#[cfg(feature = "tracking")]
mod recording;
#[cfg(feature = "tracking")]
pub(crate) mod tracker;

use std::alloc::Layout;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::Duration;

use larder_heap::thread::{self, CENTRAL};
use larder_heap::{HeapError, HeapStats, process};
#[cfg(feature = "stacks")]
use larder_track::guard;

use crate::table::{Block, Event, Guest, HUGE_PAGES, Refusal, SystemFree, Table};
use crate::wire::{self, MaybeSize, Plain, Sink, Text};
use crate::{AbiVersion, checked, foreign, own, registry};

pub(crate) static TABLE: Table = Table {
    version: AbiVersion::CURRENT,
    #[cfg(feature = "tracking")]
    tracker: Some(NonNull::from_ref(&tracker::TRACKER).cast()),
    #[cfg(not(feature = "tracking"))]
    tracker: None,
    allocate,
    reallocate,
    free,
    usable_size,
    contains,
    warm_thread,
    is_thread_warm,
    trim,
    reserve,
    set_limit,
    set_huge_pages,
    stats,
    check,
    attach: registry::attach,
    detach: registry::detach,
    listen,
    watch_thread: registry::watch_thread,
    register_block: registry::register_block,
    unregister_block: registry::unregister_block,
    unique_number: registry::unique_number,
    share,
    use_idle_time,
    allow_background_thread,
    free_sized,
    delete,
    adopt,
    adopt_every_block,
};

#[inline(always)]
fn granted<T>(result: Result<T, HeapError>, refusal: Option<&mut Refusal>) -> Option<T> {
    (result.map_err(|error| refusal.map(|refusal| *refusal = error.into()))).ok()
}

unsafe extern "C" fn allocate(
    size: usize,
    align: usize,
    zeroed: bool,
    refusal: Option<&mut Refusal>,
) -> Block {
    // SAFETY: the caller took a layout apart.
    let layout = unsafe { Layout::from_size_align_unchecked(size, align) };
    granted(own::allocate(layout, zeroed), refusal)
}

unsafe extern "C" fn reallocate(
    block: NonNull<u8>,
    size: usize,
    align: usize,
    refusal: &mut Refusal,
) -> Block {
    // SAFETY: the caller took a layout apart, and vouches for the block.
    let resized =
        unsafe { own::reallocate(block, None, Layout::from_size_align_unchecked(size, align)) };
    granted(resized, Some(refusal))
}

unsafe extern "C" fn free(block: NonNull<u8>) {
    // SAFETY: the caller vouches for the block.
    unsafe { own::free(block) }
}

unsafe extern "C" fn free_sized(block: NonNull<u8>, size: usize) {
    // SAFETY: the caller vouches for the block.
    unsafe {
        if !own::free_cached(block) {
            own::check_size(block, size);
            own::free_uncached(block);
        }
    }
}

unsafe extern "C" fn delete(block: NonNull<u8>, size: usize, system_free: SystemFree) {
    // SAFETY: the caller vouches for the block.
    unsafe {
        if !own::free_cached(block) {
            own::delete_uncached(block, size, system_free);
        }
    }
}

extern "C" fn adopt(block: NonNull<u8>, size: usize, refusal: &mut Refusal) -> bool {
    granted(checked::adopt(block, size), Some(refusal)).is_some()
}

extern "C" fn adopt_every_block() {
    checked::adopt_every_block();
}

unsafe extern "C" fn usable_size(block: NonNull<u8>) -> usize {
    if checked::is_on() {
        // SAFETY: the caller vouches for the block, and each heap is asked about its own.
        return checked::size_of_block(block).unwrap_or_else(|| unsafe { size_in_heap(block) });
    }
    #[cfg(feature = "stacks")]
    if guard::is_on() {
        return guard::usable_size(block);
    }
    // SAFETY: the caller vouches for the block.
    unsafe { size_in_heap(block) }
}

/// # Safety
///
/// `block` is a live block of Larder's heap or the system's.
unsafe fn size_in_heap(block: NonNull<u8>) -> usize {
    // SAFETY: passed on to the caller.
    unsafe {
        match foreign::is_outside(block) {
            true => foreign::usable_size(block),
            false => larder_heap::usable_size(block),
        }
    }
}

extern "C" fn contains(address: *const u8) -> bool {
    let holds =
        |address| CENTRAL.contains(address) || checked::is_on() && checked::contains(address);
    NonNull::new(address.cast_mut()).is_some_and(holds)
}

extern "C" fn warm_thread(refusal: &mut Refusal) -> bool {
    granted(process::warm_thread(), Some(refusal)).is_some()
}

extern "C" fn is_thread_warm() -> bool {
    thread::current().is_some()
}

extern "C" fn trim() -> usize {
    registry::reap();
    process::trim()
}

extern "C" fn reserve(bytes: usize, refusal: &mut Refusal) -> bool {
    granted(process::reserve(bytes), Some(refusal)).is_some()
}

extern "C" fn set_limit(bytes: MaybeSize) {
    CENTRAL.set_limit(bytes.get());
}

extern "C" fn set_huge_pages(policy: u32) {
    CENTRAL.set_huge_pages(wire::numbered(&HUGE_PAGES, policy).unwrap_or_default());
}

extern "C" fn use_idle_time(nanoseconds: u64) -> bool {
    process::use_idle_time(Duration::from_nanos(nanoseconds))
}

extern "C" fn allow_background_thread(is_allowed: bool) {
    larder_heap::background::allow(is_allowed);
}

extern "C" fn stats(mut answer: Sink<'_, Plain<HeapStats>>) {
    answer.put(&CENTRAL.stats());
}

extern "C" fn check() -> Text<'static> {
    let check = || {
        #[cfg(feature = "stacks")]
        guard::check()?;
        CENTRAL.check()
    };
    Text::new(check().map_or_else(|error| error.invariant(), |()| ""))
}

extern "C" fn listen(event: Event, guest: Guest) {
    fn ask(error: &HeapError) -> bool {
        // SAFETY: that is what the event carries.
        unsafe { registry::tell_listener(Event::LOW_MEMORY, &Refusal::from(*error)) }
    }

    registry::set_listener(event, guest);
    let is_heard = guest != Guest::NOBODY;
    match event {
        Event::LOW_MEMORY => process::LOW_MEMORY_HANDLER.set(is_heard.then_some(ask)),
        #[cfg(feature = "tracking")]
        _ => tracker::relay(event, is_heard),
        #[cfg(not(feature = "tracking"))]
        _ => {}
    }
}

extern "C" fn share(key: u32, offer: NonNull<()>) -> NonNull<()> {
    static SHARED: [AtomicPtr<()>; 16] = [const { AtomicPtr::new(ptr::null_mut()) }; 16];
    let earlier = SHARED.get(key as usize).and_then(|slot| {
        (slot.compare_exchange(ptr::null_mut(), offer.as_ptr(), AcqRel, Acquire)).err()
    });
    earlier.and_then(NonNull::new).unwrap_or(offer)
}
