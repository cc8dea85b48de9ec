//! The slow paths of the process's heap, and what it does when memory runs out.

use std::alloc::Layout;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::Block;
use super::class::MIN_BLOCK;
use super::error::{HeapError, HeapErrorKind};
use super::thread::{self, CENTRAL};

/// A handler that keeps asking for a retry without freeing enough must not hang the program.
const MAX_RETRIES: usize = 256;

type Handler = fn(&HeapError) -> bool;

static LOW_MEMORY_HANDLER: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

pub(crate) fn set_low_memory_handler(handler: Option<Handler>) {
    LOW_MEMORY_HANDLER.store(
        handler.map_or(ptr::null_mut(), |handler| handler as *mut ()),
        Release,
    );
}

fn handler_asks_to_retry(error: &HeapError) -> bool {
    let stored = LOW_MEMORY_HANDLER.load(Acquire);
    // SAFETY: the pointer is null or a `Handler`, which is how `Option<Handler>` is laid out.
    let handler = unsafe { std::mem::transmute::<*mut (), Option<Handler>>(stored) };
    handler.is_some_and(|handler| {
        // An allocator must not unwind, nor drop a panic's payload, which could panic again.
        let call = || std::panic::catch_unwind(|| handler(error)).map_err(std::mem::forget);
        thread::unless_in_handler(|| call().unwrap_or(false))
    })
}

#[inline]
fn attempt(layout: Layout) -> Result<Block, HeapErrorKind> {
    CENTRAL.allocate(thread::for_allocating()?, layout)
}

#[inline]
pub(crate) fn allocate(layout: Layout) -> Result<Block, HeapError> {
    attempt(layout).or_else(|kind| reclaim_and_retry(layout, kind))
}

#[cold]
fn reclaim_and_retry(layout: Layout, mut kind: HeapErrorKind) -> Result<Block, HeapError> {
    let describe = |kind| CENTRAL.describe(kind, layout.size(), layout.align());
    if matches!(
        kind,
        HeapErrorKind::LimitReached | HeapErrorKind::OutOfMemory
    ) {
        for retry in 0..=MAX_RETRIES {
            if retry > 0 && !handler_asks_to_retry(&describe(kind)) {
                break;
            }
            CENTRAL.trim(thread::current());
            match attempt(layout) {
                Ok(block) => return Ok(block),
                Err(cause) => kind = cause,
            }
        }
    }
    CENTRAL.count_failure();
    Err(describe(kind))
}

/// # Safety
///
/// The caller gives up `block`, a live block of the heap.
#[inline]
pub(crate) unsafe fn free(block: NonNull<u8>) {
    // SAFETY: passed on to the caller.
    unsafe { CENTRAL.free(thread::for_freeing(), block) }
}

fn refuse(kind: HeapErrorKind, size: usize) -> HeapError {
    CENTRAL.count_failure();
    CENTRAL.describe(kind, size, MIN_BLOCK)
}

pub(crate) fn warm_thread() -> Result<(), HeapError> {
    let warm = thread::for_allocating();
    warm.map(drop)
        .map_err(|kind| refuse(kind, super::segment::TILE))
}

pub(crate) fn reserve(bytes: usize) -> Result<(), HeapError> {
    warm_thread()?;
    CENTRAL.reserve(bytes).map_err(|kind| refuse(kind, bytes))
}
