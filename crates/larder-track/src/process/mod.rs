//! The process's memory outside the heap: what the program maps, and what it takes from devices.
//!
//! From the first recording on, each such call is booked exactly, with its stack. The writer measures
//! now and then how much of each mapping is resident.

pub mod device;
mod filling;
mod ledger;
mod split;

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use larder_capture::Watched;
use larder_core::checker;
use larder_heap::thread::{can_have_heap, is_interrupted};
use larder_sys::address_space::{self, Backing, Before, Change, Watcher};
use larder_sys::lock::Lock;
use larder_sys::{Native, Os, sandbox, spare_stack, thread};
use larder_unwind::Address;

use crate::journal::JOURNAL;
use crate::thread::{INSIDE, Thread};
use crate::{internal, stack};
use ledger::Ledger;
pub(crate) use split::Splitter;

/// A smaller range that is unmapped is taken to have been resident.
const MEASURED_BYTES: usize = 1 << 20;
/// A call and a fork wait for each other this long. The caller may hold a lock that another
/// library's fork handler needs.
const FORK_PATIENCE_MS: u64 = 500;

pub(crate) static LEDGER: Lock<Ledger> = Lock::counted(Ledger::new());
static IS_ON: AtomicBool = AtomicBool::new(false);
static SEES_MAPPINGS: AtomicBool = AtomicBool::new(false);
/// The ledger's own figures, for those who do not take its lock.
static HAS_CHANGES: AtomicBool = AtomicBool::new(false);
static MAPPED: AtomicU64 = AtomicU64::new(0);
/// How many calls to map memory have been booked.
static SERIAL: AtomicU64 = AtomicU64::new(0);
/// How many threads are booking a call, and how many are forking.
static BOOKING: AtomicUsize = AtomicUsize::new(0);
static FORKING: AtomicUsize = AtomicUsize::new(0);

/// Starts to book the program's calls. The thread is inside the tracker, and this module stays loaded.
pub(crate) fn watch() {
    // Any other allocator may be the very one that is mapping memory, with its lock held.
    let block = std::hint::black_box(Box::new(0u8));
    if checker::current().is_none() && internal::HEAP.has_block_at(NonNull::from(&*block)) {
        IS_ON.store(true, Relaxed);
        // SAFETY: a recording has made the module permanent.
        SEES_MAPPINGS.store(
            unsafe {
                address_space::watch(Watcher {
                    before,
                    after,
                    committed,
                })
            },
            Relaxed,
        );
    }
}

fn watched() -> Watched {
    let mut watched = Watched::default();
    watched.mappings = SEES_MAPPINGS.load(Relaxed);
    watched.device_memory = IS_ON.load(Relaxed) && device::IS_WATCHED.load(Relaxed);
    watched
}

/// The bytes that the program has mapped for itself.
pub(crate) fn mapped_bytes() -> u64 {
    MAPPED.load(Relaxed)
}

/// The thread is inside the tracker, and signals wait.
fn with_ledger<R>(work: impl FnOnce(&mut Ledger) -> R) -> R {
    let mut ledger = LEDGER.lock();
    let result = work(&mut ledger);
    HAS_CHANGES.store(ledger.has_changes(), Relaxed);
    MAPPED.store(ledger.mapped, Relaxed);
    result
}

/// Notes what has changed in a window of the journal.
pub(crate) fn end_window(time_us: u64) {
    if HAS_CHANGES.load(Relaxed) {
        with_ledger(|ledger| ledger.end_window(time_us));
    }
}

/// Begins a new capture's figures.
pub(crate) fn restart() {
    spare_stack::on_small(|| with_ledger(Ledger::restart));
}

fn wait_for(is_done: impl Fn() -> bool) -> bool {
    let deadline = Native.now_ms() + FORK_PATIENCE_MS;
    while !is_done() {
        if Native.now_ms() > deadline {
            return false;
        }
        thread::nap();
    }
    true
}

/// Comes before the tracker's locks are taken.
pub(crate) fn before_fork() {
    FORKING.fetch_add(1, SeqCst);
    wait_for(|| BOOKING.load(SeqCst) == 0);
}

pub(crate) fn after_fork() {
    _ = FORKING.try_update(SeqCst, SeqCst, |count| count.checked_sub(1));
}

pub(crate) fn after_fork_in_child() {
    FORKING.store(0, SeqCst);
    BOOKING.store(0, SeqCst);
}

/// Whether a booking would not wait for good. A collector maps memory while its signal has stopped
/// the other threads, and in two cases that signal can reach a thread that holds what a booking
/// needs: in a sandbox, where signals cannot be held back, and in the lock of an old C library's loader.
fn is_way_clear() -> bool {
    /// So that one pause of a collector's is waited for only once.
    static WAS_CLEAR: AtomicBool = AtomicBool::new(true);

    let are_locks_free = || {
        LEDGER.try_lock().is_some()
            && JOURNAL.try_lock().is_some()
            && internal::HEAP.for_fork().admits_thread(false)
    };
    let is_clear = || {
        !larder_unwind::is_in_loader()
            && (!sandbox::is_confined() || LEDGER.is_held_for_fork() || are_locks_free())
    };
    let is_clear = is_clear() || WAS_CLEAR.load(Relaxed) && wait_for(is_clear);
    WAS_CLEAR.store(is_clear, Relaxed);
    is_clear
}

/// Counts among those who are booking.
struct Booking;

impl Booking {
    /// A call that cannot be booked now is left out. Its mapping is then unnamed, or is struck off
    /// when the writer finds it gone.
    #[inline(never)]
    fn begin() -> Option<Self> {
        let is_inside = || Thread::current().is_some_and(|thread| thread.has(INSIDE));
        if !IS_ON.load(Relaxed) || is_interrupted() || is_inside() {
            return None;
        }
        loop {
            BOOKING.fetch_add(1, SeqCst);
            let booking = Self;
            if FORKING.load(SeqCst) == 0 || LEDGER.is_held_for_fork() {
                // Collectors map memory while the world is stopped, since they may not call `malloc`.
                return (is_way_clear() && can_have_heap()).then_some(booking);
            }
            drop(booking);
            wait_for(|| FORKING.load(SeqCst) == 0).then_some(())?;
        }
    }
}

impl Drop for Booking {
    fn drop(&mut self) {
        _ = BOOKING.try_update(SeqCst, SeqCst, |count| count.checked_sub(1));
    }
}

type Entry<'a> = &'a mut dyn FnMut(&mut Ledger, &[Address]);

/// Makes an entry for a call of the program's, on its thread.
#[inline(always)]
fn book_with_stack(needs_stack: bool, entry: Entry) {
    #[inline(never)]
    fn enter(entry: Entry, stack: &[Address]) {
        spare_stack::on_small(|| with_ledger(|it| it.make_room().then(|| entry(it, stack))));
    }
    if let Some(_booking) = Booking::begin() {
        internal::run(|| match needs_stack {
            true => stack::with_current(|stack| enter(entry, stack)),
            false => enter(entry, &[]),
        });
    }
}

fn book(mut entry: impl FnMut(&mut Ledger)) {
    book_with_stack(false, &mut |ledger, _| entry(ledger));
}

fn before(lost: Range<usize>) -> Before {
    Before {
        serial: SERIAL.load(SeqCst),
        resident: match lost.len() {
            small @ ..MEASURED_BYTES => small,
            _ => address_space::resident_estimate(lost),
        },
    }
}

fn after(change: &Change) {
    book_with_stack(!change.new.is_empty(), &mut |ledger, stack| {
        ledger.apply(change, stack, SERIAL.fetch_add(1, SeqCst));
    });
}

fn committed(range: Range<usize>, backing: Backing) {
    book(|ledger| ledger.set_backing(range.clone(), backing));
}
