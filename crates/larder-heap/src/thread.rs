//! Ties the process's one heap to its threads.
//!
//! The thread-local slot points at the thread's current bin table. While the thread has no heap, it
//! points at zeros, which are a closed table, and how far into them says why.

use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use larder_sys::{Native, fork, reentry, slot, thread};

use super::background;
use super::central::Central;
use super::error::HeapErrorKind;
use super::local::Local;
use super::mode::Mode;
use super::occupant::{self, Departure};
use super::table::Table;

pub static CENTRAL: Central<Native> = Central::new(Native);

/// States below this count the frees of a thread that has no heap. It gets one only then,
/// because the C library frees a few blocks after a thread's last destructor has run.
const FREES_BEFORE_HEAP: usize = 64;
/// The thread's exit hook has run. It borrows a heap for each allocation.
const EXITED: usize = FREES_BEFORE_HEAP + 1;
/// The thread has no heap, and is running the low-memory handler.
const IN_HANDLER: usize = EXITED + 1;

const _: () =
    assert!(IN_HANDLER * align_of::<Table>() + size_of::<Table>() <= size_of::<slot::Zeros>());

#[inline(always)]
pub(crate) fn table() -> &'static Table {
    // SAFETY: the slot leads to a table of this thread's heap, or to enough zeros.
    unsafe { &*slot::get().cast() }
}

/// The calling thread's heap, if it has one.
#[inline(always)]
pub fn current() -> Option<Local> {
    // SAFETY: heaps live for good, and the slot leads only to this thread's.
    (table().heap).map(|heap| unsafe { Local::new(heap.as_ref()) })
}

/// Whether this thread is in the middle of a slow path, and so must not start another. Only a
/// signal handler finds it so.
#[inline(always)]
pub fn is_interrupted() -> bool {
    reentry::holds_lock() || current().is_some_and(|local| local.cache().lock.is_entered())
}

/// Whether the calling thread has a heap, or can get one without waiting for good. A collector's
/// signal may have stopped another thread that holds a lock, until the caller is done.
pub fn can_have_heap() -> bool {
    /// So that one pause of a collector's is waited for only once.
    static WAS_ADMITTED: AtomicBool = AtomicBool::new(true);

    current().is_some() || {
        let is_admitted = CENTRAL.admits_thread(WAS_ADMITTED.load(Relaxed));
        WAS_ADMITTED.store(is_admitted, Relaxed);
        is_admitted
    }
}

/// Points the fast paths at the table for the thread's tag. `local` is the calling thread's heap.
#[inline(always)]
pub(crate) fn select_table(local: Local) {
    slot::set(ptr::from_ref(local.select()).cast());
}

/// [`Local::allow`], for the calling thread.
#[inline]
pub fn allow(tag: u16, allocated: usize, freed: usize) {
    if let Some(local) = current() {
        local.allow(&CENTRAL, tag, allocated, freed);
        select_table(local);
    }
}

/// Sets whether each of a thread's calls takes the slow path. `local` is [`current`].
#[inline(always)]
pub fn divert(local: Local, is_diverted: bool) {
    let private = local.private();
    private.is_diverted.set(is_diverted);
    if is_diverted && private.epoch.get().mode() != Mode::Observed {
        local.cache().is_counting.store(false, Relaxed);
        local.cache().base.close();
        follow_mode();
    }
}

/// Sends the fast paths to the base table, where a change of mode may have left them behind.
#[inline]
pub(crate) fn follow_mode() {
    if let Some(local) = current() {
        select_table(local);
    }
}

/// Runs `work` with a heap in the thread's slot: its own, or else one borrowed for the while.
/// `None` means that the system has no memory for one.
#[inline(always)]
pub fn with_heap<R>(own: Option<Local>, work: impl FnOnce(Local) -> R) -> Option<R> {
    let borrowed = match own {
        Some(_) => None,
        None => Some(BorrowedHeap::take()?),
    };
    Some(work(
        own.or(borrowed.as_ref().map(|borrowed| borrowed.local))?,
    ))
}

struct BorrowedHeap {
    local: Local,
    state: usize,
}

impl BorrowedHeap {
    #[cold]
    fn take() -> Option<Self> {
        let (state, local) = (state(), CENTRAL.acquire_heap_past_limit().ok()?);
        local
            .private()
            .in_low_memory_handler
            .set(state == IN_HANDLER);
        select_table(local);
        local.arrive(true);
        Some(Self { local, state })
    }
}

impl Drop for BorrowedHeap {
    #[cold]
    fn drop(&mut self) {
        if self.state >= EXITED {
            self.local.depart(Departure::Loan);
        }
        set_state(self.state);
        // SAFETY: the work that had the heap has ended.
        unsafe { CENTRAL.release_heap(self.local) };
    }
}

/// The thread has no heap.
fn state() -> usize {
    (slot::get().addr() - slot::zeros().addr()) / align_of::<Table>()
}

fn set_state(state: usize) {
    slot::set(slot::zeros().wrapping_byte_add(state * align_of::<Table>()));
}

/// The calling thread's heap, made if need be. `None` means that it is too late to have one.
#[inline]
pub fn for_allocating() -> Result<Option<Local>, HeapErrorKind> {
    match current() {
        None if state() < EXITED => acquire_heap().map(Some),
        local => Ok(local),
    }
}

#[inline]
pub fn for_freeing() -> Option<Local> {
    current().or_else(|| match state() {
        FREES_BEFORE_HEAP => acquire_heap().ok(),
        frees @ ..FREES_BEFORE_HEAP => {
            set_state(frees + 1);
            None
        }
        _ => None,
    })
}

#[cold]
fn acquire_heap() -> Result<Local, HeapErrorKind> {
    let local = CENTRAL.acquire_heap()?;
    // The heap is in place first, because the C library may allocate in the calls below.
    select_table(local);
    local.arrive(false);
    release_heap_at_exit();
    watch_forks();
    background::after_thread_start();
    Ok(local)
}

/// This is also called when the module is loaded, so that the handlers prepare after all others.
pub fn watch_forks() {
    let handlers = &fork::Handlers {
        before: before_fork,
        in_parent: after_fork_in_parent,
        in_child: after_fork_in_child,
    };
    fork::watch(fork::Stage::Heap, handlers);
}

thread::at_thread_exit!(release_heap_at_exit, release_heap);

fn release_heap() {
    let local = current();
    local.inspect(|local| local.depart(Departure::Exit));
    set_state(EXITED);
    if let Some(local) = local {
        // SAFETY: the slot was the only lasting copy.
        unsafe { CENTRAL.release_heap(local) };
        background::after_thread_end();
    }
}

fn before_fork() {
    // SAFETY: the C library calls one of the two handlers below next.
    unsafe { CENTRAL.before_fork() }
}

fn after_fork_in_parent() {
    // SAFETY: the C library called `before_fork`.
    unsafe { CENTRAL.after_fork() }
}

fn after_fork_in_child() {
    // SAFETY: the C library called `before_fork`, and a child starts with one thread.
    unsafe {
        CENTRAL.release_after_fork_in_child(current());
        occupant::after_fork_in_child(current());
        CENTRAL.after_fork();
        background::after_fork_in_child();
    }
}

/// Runs the low-memory handler, unless this thread is already in it. It must not unwind.
pub(crate) fn unless_in_handler(handler: impl FnOnce() -> bool) -> bool {
    if let Some(local) = current() {
        let inside = &local.private().in_low_memory_handler;
        if inside.replace(true) {
            return false;
        }
        let retry = handler();
        inside.set(false);
        return retry;
    }
    let state = state();
    if state == IN_HANDLER {
        return false;
    }
    set_state(IN_HANDLER);
    let retry = handler();
    set_state(state);
    retry
}
