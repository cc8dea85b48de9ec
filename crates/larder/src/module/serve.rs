//! The host's side of the table.

use std::alloc::Layout;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use super::table::{Block, Event, Guest, HUGE_PAGES, Refusal, Table};
use super::wire::{self, MaybeSize, Plain, Sink, Text};
use super::{AbiVersion, guests};
use crate::{Heap, HeapError, HeapStats, route};

const HEAP: Heap = Heap::new();

pub(super) static TABLE: Table = Table {
    version: AbiVersion::CURRENT,
    #[cfg(feature = "tracking")]
    tracker: Some(NonNull::from_ref(&crate::track::remote::TRACKER).cast()),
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
    attach: guests::attach,
    detach: guests::detach,
    listen,
    watch_thread: guests::watch_thread,
    lend: guests::lend,
    repay: guests::repay,
    unique_number,
    share,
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
    // SAFETY: the guest took a layout apart.
    let layout = unsafe { Layout::from_size_align_unchecked(size, align) };
    let block = match zeroed {
        true => route::allocate_zeroed(layout),
        false => route::allocate(layout),
    };
    granted(block, refusal)
}

unsafe extern "C" fn reallocate(
    block: NonNull<u8>,
    size: usize,
    align: usize,
    refusal: &mut Refusal,
) -> Block {
    // SAFETY: the guest took a layout apart, and vouches for the block.
    let resized =
        unsafe { route::reallocate(block, None, Layout::from_size_align_unchecked(size, align)) };
    granted(resized, Some(refusal))
}

unsafe extern "C" fn free(block: NonNull<u8>) {
    // SAFETY: the guest vouches for the block.
    unsafe { HEAP.free(block) }
}

unsafe extern "C" fn usable_size(block: NonNull<u8>) -> usize {
    // SAFETY: the guest vouches for the block.
    unsafe { HEAP.usable_size(block) }
}

extern "C" fn contains(address: *const u8) -> bool {
    HEAP.contains(address)
}

extern "C" fn warm_thread(refusal: &mut Refusal) -> bool {
    granted(HEAP.warm_thread(), Some(refusal)).is_some()
}

extern "C" fn is_thread_warm() -> bool {
    HEAP.is_thread_warm()
}

extern "C" fn trim() -> usize {
    HEAP.trim()
}

extern "C" fn reserve(bytes: usize, refusal: &mut Refusal) -> bool {
    granted(HEAP.reserve(bytes), Some(refusal)).is_some()
}

extern "C" fn set_limit(bytes: MaybeSize) {
    HEAP.set_limit(bytes.get());
}

extern "C" fn set_huge_pages(policy: u32) {
    HEAP.set_huge_pages(wire::numbered(&HUGE_PAGES, policy).unwrap_or_default());
}

extern "C" fn stats(mut answer: Sink<'_, Plain<HeapStats>>) {
    answer.put(&HEAP.stats());
}

extern "C" fn check() -> Text<'static> {
    Text::new(HEAP.check().map_or_else(|error| error.invariant(), |()| ""))
}

extern "C" fn listen(event: Event, guest: Guest) {
    fn ask_guest(error: &HeapError) -> bool {
        // SAFETY: that is what the event carries.
        unsafe { guests::tell_listener(Event::LOW_MEMORY, &Refusal::from(*error)) }
    }

    guests::set_listener(event, guest);
    let is_heard = guest != Guest::NOBODY;
    match event {
        Event::LOW_MEMORY => HEAP.set_low_memory_handler(is_heard.then_some(ask_guest)),
        #[cfg(feature = "tracking")]
        _ => crate::track::remote::relay(event, is_heard),
        #[cfg(not(feature = "tracking"))]
        _ => {}
    }
}

/// Never zero, and never the same twice.
pub(super) extern "C" fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

extern "C" fn share(key: u32, offer: NonNull<()>) -> NonNull<()> {
    static SHARED: [AtomicPtr<()>; 16] = [const { AtomicPtr::new(ptr::null_mut()) }; 16];
    let earlier = SHARED.get(key as usize).and_then(|slot| {
        (slot.compare_exchange(ptr::null_mut(), offer.as_ptr(), AcqRel, Acquire)).err()
    });
    earlier.and_then(NonNull::new).unwrap_or(offer)
}
