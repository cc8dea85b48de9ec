//! The tracker's private heap.
//!
//! While a thread is inside the tracker, whatever it allocates comes from here. So the tracker can
//! use collections and libraries without recursion, stays out of the user's figures, and is not
//! held to the user's limit.
//!
//! Signals wait while a thread is in this heap's slow paths. So no handler finds one of its locks
//! taken, nor leaves one taken by calling `exit`.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicUsize, compiler_fence};

use super::hooks::INTERNAL;
use super::settings;
use super::thread::{INSIDE, Thread};
use larder_core::checker::{self, IgnoreRaces};
use larder_heap::HeapErrorKind::OutOfMemory;
use larder_heap::stopwatch::{self, Account};
use larder_heap::{self as heap, Central, Class, HeapError, HeapStats, Local, tags, thread};
#[cfg(feature = "capture")]
use larder_sys::residency::Probe;
use larder_sys::{Native, keeping_errno, reentry, spare_stack};

pub(super) static HEAP: PrivateHeap = PrivateHeap(Central::new(Native));

pub(super) struct PrivateHeap(Central<Native>);

impl PrivateHeap {
    /// `None` means that a handler has interrupted such work: for a fault, or in a sandbox.
    #[inline]
    fn with<R>(&self, work: impl FnOnce(&Central<Native>) -> R) -> Option<R> {
        let _time = stopwatch::time(Account::Tracker);
        spare_stack::on_small(|| reentry::without_signals(|| reentry::exclusive(|| work(&self.0))))
    }

    #[inline(never)]
    pub(super) fn has_block_at(&self, address: NonNull<u8>) -> bool {
        self.with(|heap| heap.has_block_at(address)) == Some(true)
    }

    #[cfg(feature = "capture")]
    pub(super) fn contains(&self, address: NonNull<u8>) -> bool {
        self.with(|heap| heap.contains(address)) == Some(true)
    }

    /// It maps no spare stack, since a process that is ending may be forbidden to.
    pub(super) fn stats(&self) -> HeapStats {
        reentry::without_signals(|| reentry::exclusive(|| self.0.stats())).unwrap_or_default()
    }

    pub(super) fn enable_tags(&self) -> bool {
        self.with(Central::enable_tags) == Some(true)
    }

    #[cfg(feature = "stacks")]
    pub(super) fn trim(&self, local: Option<Local>) {
        self.with(|heap| heap.trim(local));
    }

    /// This allocates between its uses of the lock.
    #[cfg(feature = "capture")]
    pub(super) fn residency(&self, probe: &mut Probe) -> Option<heap::Residency> {
        reentry::without_signals(|| self.0.residency(probe, |_, _| {}))
    }

    pub(super) fn for_fork(&self) -> &Central<Native> {
        &self.0
    }

    fn acquire_heap(&self) -> Option<Local> {
        self.with(Central::acquire_heap)?.ok()
    }
}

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
        let _unseen = IgnoreRaces::new();
        work()
    }
}

/// Runs the tracker's own work, and keeps `errno`. `None` means that there was no memory to start.
pub(super) fn run<R>(work: impl FnOnce() -> R) -> Option<R> {
    let own = Thread::warm().map(|thread| thread.0);
    thread::with_heap(own, |local| keeping_errno(|| Thread(local).inside(work)))
}

/// [`run`], for work under a counted lock that the writer of a capture needs.
#[cfg(feature = "capture")]
pub(super) fn run_locked<R>(work: impl FnOnce() -> R) -> Option<R> {
    if reentry::holds_lock() {
        super::usage::count_untracked();
        return None;
    }
    run(|| {
        let _time = stopwatch::time(Account::Tracker);
        reentry::without_signals(work)
    })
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
        thread.state().private_heap.set(Some(HEAP.acquire_heap()?));
        Some(Self(thread))
    }
}

impl Drop for LentCache {
    fn drop(&mut self) {
        if let Some(local) = self.0.state().private_heap.take() {
            // SAFETY: it came from `acquire_heap`, and its only lasting copy has just been taken.
            HEAP.with(|heap| unsafe { heap.release_heap(local) });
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
    unsafe { HEAP.0.release_after_fork_in_child(None) };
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
            thread.state().private_heap.set(HEAP.acquire_heap());
            // None of its time is the program's heap's.
            let _time = stopwatch::time(Account::Tracker);
            let (_cache, _unseen) = (LentCache(thread), IgnoreRaces::new());
            life()
        })
    });
}

#[inline]
fn own_heap() -> Option<Local> {
    Thread::current()?.state().private_heap.get()
}

/// Runs a fast path of the thread's cache. A signal handler meanwhile finds that it has none.
#[inline]
fn with_cache<R>(work: impl FnOnce(Local) -> Option<R>) -> Option<R> {
    let thread = Thread::current()?;
    let cache = &thread.state().private_heap;
    let local = cache.take()?;
    compiler_fence(SeqCst);
    let result = work(local);
    compiler_fence(SeqCst);
    cache.set(Some(local));
    result
}

/// # Safety
///
/// The caller gives up `block`, which came from this module.
#[inline(never)]
pub(super) unsafe fn free(block: NonNull<u8>) {
    // SAFETY: passed on to the caller.
    unsafe {
        let push = |local: Local| {
            local
                .push(heap::class_of(block, None)?, block)
                .then_some(())
        };
        with_cache(push).or_else(|| HEAP.with(|heap| heap.free(own_heap(), block)));
    }
}

/// A block that only [`free`] may be given.
pub(super) fn allocate_untagged(layout: Layout) -> Option<NonNull<u8>> {
    Some(HEAP.with(|heap| heap.allocate(None, layout))?.ok()?.start)
}

/// Copies text into memory that is never freed, and puts a zero after it.
pub(super) fn keep(text: &str) -> Option<&'static str> {
    let mut bytes = text.bytes();
    let copy = keep_array(text.len() + 1, || bytes.next().unwrap_or(0))?;
    str::from_utf8(&copy[..text.len()]).ok()
}

/// Makes values in memory that is never freed.
pub(super) fn keep_array<T>(len: usize, mut make: impl FnMut() -> T) -> Option<&'static [T]> {
    let start = allocate_untagged(Layout::array::<T>(len).ok()?)?.cast::<T>();
    // SAFETY: the block is new, long enough, and never freed.
    unsafe {
        (0..len).for_each(|index| start.add(index).write(make()));
        Some(std::slice::from_raw_parts(start.as_ptr(), len))
    }
}

/// Some records of zones and ranges lie in this heap, and alone point to blocks of the checker's.
#[cold]
fn show_to_leak_checker(block: NonNull<u8>) {
    static SHOWN: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; _];
    let (start, len) = heap::directory::segment_around(block.addr().get());
    let claims = SHOWN
        .iter()
        .map(|it| it.compare_exchange(0, start, Relaxed, Relaxed));
    if claims
        .take_while(|&claim| claim != Err(start))
        .any(|claim| claim.is_ok())
    {
        checker::scan_for_good(start, len);
    }
}

/// # Safety
///
/// Blocks are being tagged.
#[inline(never)]
pub(super) unsafe fn allocate(layout: Layout, zeroed: bool) -> Result<NonNull<u8>, HeapError> {
    let (size, align) = (layout.size(), layout.align());
    let cached = with_cache(|local| local.pop(Class::of(layout).filter(|_| !zeroed)?));
    let block = match cached {
        Some(block) => block,
        None => {
            let allocate = |heap: &Central<_>| {
                (heap.allocate(own_heap(), layout)).map_err(|kind| heap.describe(kind, size, align))
            };
            let refusal = || Err(HeapError::new(OutOfMemory, size, align, None));
            let block = HEAP.with(allocate).unwrap_or_else(refusal)?;
            if checker::current().is_some() {
                show_to_leak_checker(block.start);
            }
            block.into_start(zeroed)
        }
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
        if let Some(resized) = HEAP.with(|heap| heap.resize(block, new)).flatten() {
            return Ok(resized);
        }
        let moved = allocate(new, false)?;
        moved.copy_from_nonoverlapping(block, heap::usable_size(block).min(new.size()));
        free(block);
        Ok(moved)
    }
}
