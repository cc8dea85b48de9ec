//! The thread that hands memory back while the program's own threads sleep.
//!
//! It exists only while the program is known to have more than one thread, and has moved some MiB.
//! The last of those to end takes it along, so `unshare` and `pthread_exit` work as without it.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use larder_sys::housekeeper::{Thread, is_first_thread, wait_for};
use larder_sys::lock::Lock;
use larder_sys::{Os, reentry, sandbox, thread, workers};

use super::directory;
use super::process::RUN_UNCOUNTED;
use super::thread::{CENTRAL, current};

/// A new thread starts it for a heap that is this large already, at most this often.
const HEAP_BYTES: usize = 4 << 20;
const RESTART_MS: u64 = 250;

/// glibc frees a dead thread's thread-locals under a lock that starting a thread takes. So if this
/// heap may be its `malloc`, a free starts the thread only if the block is larger than those.
const FREED_BYTES: usize = 4 << 20;

static IS_MALLOC: AtomicBool = AtomicBool::new(false);

/// Held while the thread starts or stops. Allocating and freeing only try it.
static THREAD: Lock<Option<Thread>> = Lock::new(None);
/// One while the thread is to run.
static RUNS: AtomicU32 = AtomicU32::new(0);
/// It ends by itself when fewer threads than this have a heap.
static LEAST_THREADS: AtomicUsize = AtomicUsize::new(0);
static IS_ALLOWED: AtomicBool = AtomicBool::new(true);
/// The first thread to use this module. While only it has a heap, the system need not be asked.
static FOUNDER: AtomicUsize = AtomicUsize::new(0);
static RESTARTED_AT: AtomicU64 = AtomicU64::new(0);

/// The threads that the program has created, whether or not they have a heap, where the heap is told.
static WORKERS: AtomicUsize = AtomicUsize::new(0);

/// How many threads the program is known to have.
fn threads() -> usize {
    let with_heaps = CENTRAL.threads().saturating_sub(sandbox::own_threads());
    match WORKERS.load(Relaxed) {
        0 => with_heaps,
        workers => with_heaps.max(workers + 1),
    }
}

fn run() {
    let mut reclaimed_at = 0;
    while RUNS.load(Relaxed) == 1 && threads() >= LEAST_THREADS.load(Relaxed) {
        match CENTRAL.work_in_background(&mut reclaimed_at) {
            0 => {}
            sleep => wait_for(&RUNS, 1, sleep),
        }
    }
    CENTRAL.end_background_work();
    RUNS.store(0, Relaxed);
}

/// The caller is at the end of a slow path, and holds none of the heap's locks.
#[inline(always)]
pub(crate) fn after_allocating() {
    if CENTRAL.has_traffic.load(Relaxed) {
        start(false);
    }
}

/// The same for a free of at least `bytes`.
#[inline(always)]
pub(crate) fn after_freeing(bytes: usize) {
    if CENTRAL.has_traffic.load(Relaxed) && (bytes >= FREED_BYTES || !IS_MALLOC.load(Relaxed)) {
        start(bytes < FREED_BYTES);
    }
}

/// Whether a thread that has no heap should get one before it frees `bytes`, so as to be counted.
pub(crate) fn is_worth_counting(bytes: usize) -> bool {
    bytes >= FREED_BYTES || (CENTRAL.has_traffic.load(Relaxed) && !IS_MALLOC.load(Relaxed))
}

fn uncounted(mut work: impl FnMut()) {
    match RUN_UNCOUNTED.get() {
        Some(run_uncounted) => run_uncounted(&mut work),
        None => work(),
    }
}

/// A program may have written its own `malloc` over this heap, without saying so.
fn is_malloc() -> bool {
    uncounted(|| {
        let address = workers::address_of_a_c_block();
        let block = NonNull::new(std::ptr::without_provenance_mut(address));
        if directory::is_in_segment(address) || block.is_none_or(|it| CENTRAL.contains(it)) {
            IS_MALLOC.store(true, Relaxed);
        }
    });
    IS_MALLOC.load(Relaxed)
}

#[cold]
fn start(is_in_small_free: bool) {
    let is_running = RUNS.load(Relaxed) == 1;
    // Starting a thread allocates, which a diverted thread would be blamed for.
    let may_start = current().is_some_and(|local| !local.private().is_diverted.get());
    if !is_running && (!may_start || CENTRAL.is_forking()) {
        return;
    }
    let Some(mut thread) = THREAD.try_lock() else {
        return;
    };
    CENTRAL.has_traffic.store(false, Relaxed);
    if is_running || !IS_ALLOWED.load(Relaxed) {
        return;
    }
    let known = threads();
    if known < 2 && (FOUNDER.load(Relaxed) == thread::id() || is_first_thread()) {
        return;
    }
    if is_in_small_free && is_malloc() {
        return CENTRAL.has_traffic.store(true, Relaxed);
    }
    end(&mut thread);
    // A filter may not let it end later.
    sandbox::HEAP_PREPARES.set(Some(|()| allow(false)));
    LEAST_THREADS.store(known.min(2), Relaxed);
    RUNS.store(1, Relaxed);
    uncounted(|| *thread = workers::create_own(|| Thread::spawn(c"larder-heap", run)));
    // The other threads may have ended meanwhile, without seeing that there was one to stop.
    if thread.is_none() || threads() < known.min(2) {
        end(&mut thread);
    }
}

fn end(thread: &mut Option<Thread>) {
    RUNS.store(0, Relaxed);
    if let Some(thread) = thread.take() {
        thread::wake_one(&RUNS);
        thread.join();
    }
}

pub(crate) fn after_thread_start() {
    _ = FOUNDER.compare_exchange(0, thread::id(), Relaxed, Relaxed);
    request_for_large_heap();
}

fn request_for_large_heap() {
    if RUNS.load(Relaxed) == 0 && CENTRAL.spans.lock().ledger.committed >= HEAP_BYTES {
        let now = CENTRAL.os.now_ms();
        if now >= RESTARTED_AT.load(Relaxed) + RESTART_MS {
            RESTARTED_AT.store(now, Relaxed);
            CENTRAL.has_traffic.store(true, Relaxed);
        }
    }
}

/// Says that the C library's own frees reach this heap, though their blocks may lie elsewhere.
pub fn expect_c_library() {
    IS_MALLOC.store(true, Relaxed);
}

/// Says that this heap serves the C library, and counts the threads that `workers` sees created.
///
/// # Safety
///
/// This module is never unloaded.
#[cfg(target_os = "linux")]
pub unsafe fn replace_malloc() {
    expect_c_library();
    let watcher = workers::Watcher {
        before_creating: || _ = WORKERS.fetch_add(1, Relaxed),
        after_creating: || {
            request_for_large_heap();
            after_allocating();
        },
        on_end: || {
            // The thread of a `fork`'s child was counted in the parent.
            _ = WORKERS.try_update(Relaxed, Relaxed, |workers| workers.checked_sub(1));
            after_thread_end();
        },
    };
    // SAFETY: passed on to the caller.
    unsafe { workers::watch(watcher) };
}

/// The calling thread has given its heap up.
pub(crate) fn after_thread_end() {
    if threads() < 2 && RUNS.load(Relaxed) == 1 {
        end(&mut THREAD.lock());
    }
}

/// # Safety
///
/// The calling thread is the only one in the process.
pub(crate) unsafe fn after_fork_in_child() {
    if THREAD.try_lock().is_none() {
        // SAFETY: the holder is gone.
        unsafe { THREAD.force_unlock() };
    }
    *THREAD.lock() = None;
    RUNS.store(0, Relaxed);
    WORKERS.store(0, Relaxed);
    FOUNDER.store(thread::id(), Relaxed);
    CENTRAL.end_background_work();
}

/// Allows the thread, or stops it and keeps it from starting.
pub fn allow(is_allowed: bool) {
    let mut thread = THREAD.lock();
    IS_ALLOWED.store(is_allowed, Relaxed);
    if !is_allowed {
        end(&mut thread);
    }
}

/// The thread must not outlive the library that holds its code.
extern "C" fn stop() {
    IS_ALLOWED.store(false, Relaxed);
    // A signal handler may have called `exit` on the very thread that holds a lock.
    if reentry::holds_lock() {
        return;
    }
    let mut tries = (0..10_000).map(|_| THREAD.try_lock().ok_or_else(thread::nap));
    if let Some(mut thread) = tries.find_map(Result::ok) {
        end(&mut thread);
    }
}

larder_sys::housekeeper::at_unload!(stop);
