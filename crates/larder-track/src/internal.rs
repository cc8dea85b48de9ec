//! The tracker's private heap.
//!
//! While a thread is inside the tracker, whatever it allocates comes from here. So the tracker can
//! use collections and libraries without recursion, stays out of the user's figures, and is not
//! held to the user's limit.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use super::hooks::INTERNAL;
use super::settings;
use super::thread::{INSIDE, Thread};
use larder_heap::{self as heap, Central, Class, HeapError, Local, tags, thread};
use larder_sys::{Native, keeping_errno};

pub(super) static HEAP: Central<Native> = Central::new(Native);

/// Clears the flag also when the work panics.
struct Inside {
    thread: Thread,
    was_inside: bool,
}

impl Drop for Inside {
    #[inline(always)]
    fn drop(&mut self) {
        self.thread.set(INSIDE, self.was_inside);
    }
}

impl Thread {
    /// Runs the tracker's own work.
    #[inline(always)]
    pub(super) fn inside<R>(self, work: impl FnOnce() -> R) -> R {
        let _inside = Inside {
            thread: self,
            was_inside: self.set(INSIDE, true),
        };
        work()
    }
}

/// Runs the tracker's own work, and keeps `errno`. `None` means that there was no memory to start.
pub(super) fn run<R>(work: impl FnOnce() -> R) -> Option<R> {
    let own = Thread::warm().map(|thread| thread.0);
    thread::with_heap(own, |local| keeping_errno(|| Thread(local).inside(work)))
}

/// [`run_anyway`], with a thread cache in the tracker's heap.
pub fn uncounted<R>(work: impl FnOnce() -> R) -> R {
    run_anyway(|| {
        let _cache = LentCache::take();
        work()
    })
}

/// `run`, for work that cannot be left undone.
pub fn run_anyway<R>(work: impl FnOnce() -> R) -> R {
    inside_if_possible(work, |work| run(work))
}

/// Has `enter` call `work`. If it has no memory to enter the tracker, the work is done outside it.
#[inline]
fn inside_if_possible<R>(
    work: impl FnOnce() -> R,
    enter: impl FnOnce(&mut dyn FnMut() -> Option<R>) -> Option<Option<R>>,
) -> R {
    let mut work = Some(work);
    let mut once = || work.take().map(|work| work());
    let result = enter(&mut once).unwrap_or_else(once);
    result.expect("`enter` gives the result of any work that it starts")
}

/// A thread's cache in the tracker's heap. Without one, each allocation borrows one under a lock.
struct LentCache(Thread);

impl LentCache {
    fn take() -> Option<Self> {
        let thread =
            Thread::current().filter(|_| settings::is_tagging() && own_heap().is_none())?;
        thread
            .state()
            .private_heap
            .set(Some(HEAP.acquire_heap().ok()?));
        Some(Self(thread))
    }
}

impl Drop for LentCache {
    fn drop(&mut self) {
        if let Some(local) = self.0.state().private_heap.take() {
            // SAFETY: it came from `acquire_heap`, and its only lasting copy has just been taken.
            unsafe { HEAP.release_heap(local) };
        }
    }
}

/// Takes back every thread's cache, the caller's too.
///
/// # Safety
///
/// The calling thread is the only one in the process, and is outside the heap's code.
pub(super) unsafe fn evict_after_fork() {
    Thread::current().inspect(|thread| thread.state().private_heap.set(None));
    // SAFETY: passed on to the caller, and this thread has given up its cache.
    unsafe { HEAP.release_after_fork_in_child(None) };
}

/// Runs the whole life of one of the tracker's threads. At the program's limit, it does so on a
/// borrowed heap.
#[cfg(feature = "capture")]
pub(super) fn adopt_this_thread(life: impl FnOnce()) {
    inside_if_possible(life, |life| {
        thread::with_heap(Thread::warm().map(|thread| thread.0), |local| {
            let thread = Thread(local);
            thread.set(INSIDE, true);
            // It allocates too much to borrow a heap each time.
            thread.state().private_heap.set(HEAP.acquire_heap().ok());
            let _cache = LentCache(thread);
            life()
        })
    });
}

#[inline]
fn own_heap() -> Option<Local> {
    Thread::current()?.state().private_heap.get()
}

/// # Safety
///
/// The caller gives up `block`, which came from [`allocate`].
pub(super) unsafe fn free(block: NonNull<u8>) {
    // SAFETY: passed on to the caller.
    unsafe {
        let is_cached = |(local, class): (Local, _)| local.push(class, block);
        if !own_heap()
            .zip(larder_heap::class_of(block, None))
            .is_some_and(is_cached)
        {
            HEAP.free(own_heap(), block);
        }
    }
}

/// Copies text into memory that is never freed.
pub(super) fn keep(text: &str) -> Option<&'static str> {
    let copy = HEAP
        .allocate(None, Layout::for_value(text))
        .ok()?
        .start
        .as_ptr();
    // SAFETY: the block is new, long enough, and never freed.
    unsafe {
        copy.copy_from_nonoverlapping(text.as_ptr(), text.len());
        Some(str::from_utf8_unchecked(std::slice::from_raw_parts(
            copy,
            text.len(),
        )))
    }
}

/// # Safety
///
/// Blocks are being tagged.
#[inline(never)]
pub(super) unsafe fn allocate(layout: Layout, zeroed: bool) -> Result<NonNull<u8>, HeapError> {
    let refusal = |kind| HEAP.describe(kind, layout.size(), layout.align());
    let cached = || own_heap().filter(|_| !zeroed)?.pop(Class::of(layout)?);
    let block = match cached() {
        Some(block) => block,
        None => HEAP
            .allocate(own_heap(), layout)
            .map_err(refusal)?
            .into_start(zeroed),
    };
    // SAFETY: tags are enabled.
    unsafe { tags::of(block) }.store(INTERNAL, Relaxed);
    Ok(block)
}

/// # Safety
///
/// `block` came from [`allocate`], and the caller gives it up on success.
#[inline(never)]
pub(super) unsafe fn reallocate(block: NonNull<u8>, new: Layout) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: passed on to the caller. A block that is resized keeps its tag.
    unsafe {
        if let Some(resized) = HEAP.resize(block, new) {
            return Ok(resized);
        }
        let moved = allocate(new, false)?;
        moved.copy_from_nonoverlapping(block, heap::usable_size(block).min(new.size()));
        free(block);
        Ok(moved)
    }
}
