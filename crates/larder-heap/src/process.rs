//! The slow paths of the process's heap, and what it does when memory runs out.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::class::MIN_BLOCK;
use super::error::{HeapError, HeapErrorKind};
use super::thread::{self, CENTRAL};
use super::{Block, background, usable_size};
use larder_sys::Os;
use larder_sys::callback::{Callback, contain};

/// A handler that keeps asking for a retry without freeing enough must not hang the program.
const MAX_RETRIES: usize = 256;

/// What it may take to return a piece of the thread's cache to its pages.
const DECAY_TIME: Duration = Duration::from_micros(100);

pub static LOW_MEMORY_HANDLER: Callback<HeapError, bool> = Callback::new();

/// Frees what the tracker holds back from the heap.
pub static GIVE_UP_SPARE_MEMORY: OnceLock<fn()> = OnceLock::new();

/// Runs work whose allocations are Larder's own, so that the tracker does not count them.
pub static RUN_UNCOUNTED: OnceLock<fn(Work)> = OnceLock::new();
type Work<'a> = &'a mut dyn FnMut();

pub fn trim() -> usize {
    GIVE_UP_SPARE_MEMORY.get().inspect(|give_up| give_up());
    CENTRAL.trim(thread::current())
}

fn handler_asks_to_retry(error: &HeapError) -> bool {
    LOW_MEMORY_HANDLER.get().is_some_and(|handler| {
        thread::unless_in_handler(|| contain(|| handler(error)).unwrap_or(false))
    })
}

#[inline]
fn attempt(layout: Layout) -> Result<Block, HeapErrorKind> {
    let block = CENTRAL.allocate(thread::for_allocating()?, layout);
    thread::follow_mode();
    block
}

#[inline]
pub fn allocate(layout: Layout) -> Result<Block, HeapError> {
    let block = attempt(layout).or_else(|kind| reclaim_and_retry(layout, kind))?;
    background::after_allocating();
    Ok(block)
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
            trim();
            let result = attempt(layout).or_else(|kind| match kind {
                HeapErrorKind::LimitReached if CENTRAL.yield_reserve(layout.size()) => {
                    attempt(layout)
                }
                _ => Err(kind),
            });
            match result {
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
pub unsafe fn free(block: NonNull<u8>) {
    // SAFETY: passed on to the caller.
    unsafe {
        let size = usable_size(block);
        let mut local = thread::for_freeing();
        if local.is_none() && background::is_worth_counting(size) {
            local = thread::for_allocating().unwrap_or(None);
        }
        CENTRAL.free(local, block);
        background::after_freeing(size);
    }
}

pub fn refuse(kind: HeapErrorKind, size: usize) -> HeapError {
    CENTRAL.count_failure();
    CENTRAL.describe(kind, size, MIN_BLOCK)
}

pub fn warm_thread() -> Result<(), HeapError> {
    let warm = thread::for_allocating();
    warm.map(drop)
        .map_err(|kind| refuse(kind, super::segment::SLICE))
}

pub fn reserve(bytes: usize) -> Result<(), HeapError> {
    warm_thread()?;
    CENTRAL.reserve(bytes).map_err(|kind| refuse(kind, bytes))?;
    // Now, rather than in the next frame.
    background::after_allocating();
    Ok(())
}

/// Does pending housekeeping for up to `budget`, and says whether some is left.
pub fn use_idle_time(budget: Duration) -> bool {
    // WebAssembly has no clock, and nothing there ages.
    if cfg!(target_arch = "wasm32") {
        return false;
    }
    let start = Instant::now();
    let left = || budget.saturating_sub(start.elapsed()).as_micros();
    if let Some(local) = thread::current().filter(|_| budget >= DECAY_TIME) {
        local.decay(&CENTRAL, CENTRAL.os.now_ms());
    }
    CENTRAL.use_idle_time(|| left().try_into().unwrap_or(usize::MAX))
}

#[cfg(target_os = "linux")]
pub fn mallopt(option: i32, value: i32) -> i32 {
    larder_sys::mallinfo::mallopt(option, value, |free_bytes, huge_mappings| {
        CENTRAL.set_keep_policy(super::KeepPolicy {
            free_bytes,
            huge_mappings,
        });
    })
}

#[cfg(target_os = "linux")]
impl From<super::HeapStats> for larder_sys::mallinfo::Sizes {
    fn from(heap: super::HeapStats) -> Self {
        Self {
            used: heap.committed.saturating_sub(heap.cached),
            huge: heap.huge,
            free: heap.cached,
            in_threads: heap.thread_cached,
        }
    }
}
