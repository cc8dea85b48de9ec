//! Ties the process's one heap to its threads.
//!
//! The thread-local slot holds the address of the thread's heap, or while it has none, a small
//! number that says why.

use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::central::Central;
use super::error::HeapErrorKind;
use super::local::{Local, ThreadHeap};
use larder_sys::{Native, fork, slot, thread};

pub static CENTRAL: Central<Native> = Central::new(Native);

/// Slot values below this count the frees of a thread that has no heap. It gets one only then,
/// because the C library frees a few blocks after a thread's last destructor has run.
const FREES_BEFORE_HEAP: usize = 64;
/// The thread's exit hook has run. It borrows a heap for each allocation.
const EXITED: usize = FREES_BEFORE_HEAP + 1;
/// The thread has no heap, and is running the low-memory handler.
const IN_HANDLER: usize = EXITED + 1;
const LAST_STATE: usize = IN_HANDLER;

/// A path is taken when the slot is above its gate, so one comparison both finds the thread's heap
/// and lets that path be turned off.
pub struct Gate(AtomicUsize);

impl Gate {
    pub const fn closed() -> Self {
        Self(AtomicUsize::new(usize::MAX))
    }

    pub fn set_open(&self, open: bool) {
        self.0
            .store(if open { LAST_STATE } else { usize::MAX }, Release);
    }
}

/// The gate of the fast path.
static GATE: Gate = Gate(AtomicUsize::new(LAST_STATE));

/// The calling thread's heap, if it has one and the gate is open.
#[inline(always)]
pub fn above(gate: &Gate) -> Option<Local> {
    heap_above(gate.0.load(Acquire))
}

#[inline(always)]
fn heap_above(threshold: usize) -> Option<Local> {
    let value = slot::get();
    // SAFETY: a slot above `LAST_STATE` holds the heap that this thread is the thread of.
    (value.addr() > threshold).then(|| unsafe { Local::new(&*value.cast::<ThreadHeap>()) })
}

/// The calling thread's heap, if the fast path may use it.
#[inline(always)]
pub fn fast() -> Option<Local> {
    heap_above(GATE.0.load(Relaxed))
}

/// The calling thread's heap, if it has one.
#[inline(always)]
pub fn current() -> Option<Local> {
    heap_above(LAST_STATE)
}

/// Turns the fast path off for good, on every thread.
pub fn divert() {
    GATE.set_open(false);
}

#[inline(always)]
pub fn is_diverted() -> bool {
    GATE.0.load(Acquire) == usize::MAX
}

/// Runs `work` with a heap in the thread's slot: its own, or else one borrowed for the while.
/// `None` means that the system has no memory for one.
#[inline(always)]
pub fn with_heap<R>(own: Option<Local>, work: impl FnOnce(Local) -> R) -> Option<R> {
    let loan = match own {
        Some(_) => None,
        None => Some(Loan::take()?),
    };
    Some(work(own.or(loan.as_ref().map(|loan| loan.local))?))
}

struct Loan {
    local: Local,
    state: usize,
}

impl Loan {
    #[cold]
    fn take() -> Option<Self> {
        let (state, local) = (slot::get().addr(), CENTRAL.acquire_heap_past_limit().ok()?);
        local.in_low_memory_handler().set(state == IN_HANDLER);
        slot::set(ptr::from_ref(local.heap()).cast());
        Some(Self { local, state })
    }
}

impl Drop for Loan {
    #[cold]
    fn drop(&mut self) {
        set_state(self.state);
        // SAFETY: the work that had the heap has ended.
        unsafe { CENTRAL.release_heap(self.local) };
    }
}

fn set_state(state: usize) {
    slot::set(ptr::without_provenance(state));
}

/// The calling thread's heap, made if need be. `None` means that it is too late to have one.
#[inline]
pub fn for_allocating() -> Result<Option<Local>, HeapErrorKind> {
    match current() {
        None if slot::get().addr() < EXITED => acquire_heap().map(Some),
        local => Ok(local),
    }
}

#[inline]
pub fn for_freeing() -> Option<Local> {
    current().or_else(|| match slot::get().addr() {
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
    slot::set(ptr::from_ref(local.heap()).cast());
    release_heap_at_exit();
    watch_forks();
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
    set_state(EXITED);
    if let Some(local) = local {
        // SAFETY: the slot was the only lasting copy.
        unsafe { CENTRAL.release_heap(local) };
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
        CENTRAL.after_fork();
    }
}

/// Runs the low-memory handler, unless this thread is already in it. It must not unwind.
pub(crate) fn unless_in_handler(handler: impl FnOnce() -> bool) -> bool {
    if let Some(local) = current() {
        let inside = local.in_low_memory_handler();
        if inside.replace(true) {
            return false;
        }
        let retry = handler();
        inside.set(false);
        return retry;
    }
    let state = slot::get().addr();
    if state == IN_HANDLER {
        return false;
    }
    set_state(IN_HANDLER);
    let retry = handler();
    set_state(state);
    retry
}
