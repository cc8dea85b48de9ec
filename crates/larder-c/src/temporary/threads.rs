//! Each thread's record, and the list of them all. A fiber's scratch has a record too, in no list.
//!
//! Modules keep pointers to a thread's cursors that nothing can take back, and may use them in its
//! very last destructor. So a record changes hands only once the system says that the thread is gone.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use larder::track::{self, Level};
use larder_core::checker;
use larder_sys::fork::{self, Handlers, Stage};
use larder_sys::lock::{Guard, Lock};
use larder_sys::thread_end::{self, EndWatch};

use super::blocks::Blocks;
use super::charges::FrameMeter;
use super::cursors::{Cursors, larder_cursors};
use super::frame::Frame;
use super::scratch::{self, Scratch};
use super::{guard, totals};
use crate::backing;
use crate::status::Outcome;

/// The cursors are written all the time, so they share no cache line with another thread's.
#[repr(align(128))]
pub(super) struct Record {
    cursors: Cursors,
    scratch: scratch::State,
    /// The record whose scratch the thread uses for now. The two have exchanged their scratch cursors.
    fiber: Link,
    frame: Blocks,
    pub(super) meter: FrameMeter,
    pub(super) is_guarded: bool,
    end: EndWatch,
    /// This and `next` belong to the list's lock.
    has_ended: Cell<bool>,
    next: Link,
}

type Link = Cell<Option<NonNull<Record>>>;

impl Record {
    pub(super) fn cursors(&self) -> *mut larder_cursors {
        ptr::from_ref(&self.cursors).cast_mut().cast()
    }

    pub(super) fn scratch(&self) -> Scratch<'_> {
        // SAFETY: a fiber's record is not destroyed while a thread uses it.
        let owner = (self.fiber.get()).map_or(self, |fiber| unsafe { fiber.as_ref() });
        let (cursors, state) = (&self.cursors, &owner.scratch);
        Scratch { cursors, state }
    }

    /// Makes the thread use a fiber's scratch, or its own. The values of the cursors move, because
    /// modules keep their address.
    ///
    /// # Safety
    ///
    /// `next` is from [`create_for_fiber`], and nothing else uses it until it is returned from here.
    pub(super) unsafe fn use_fiber(&self, next: Option<NonNull<Self>>) -> Option<NonNull<Self>> {
        let last = self.fiber.replace(next);
        for fiber in [last, next].into_iter().flatten() {
            // SAFETY: passed on to the callers.
            (self.cursors).swap_scratch(&unsafe { fiber.as_ref() }.cursors);
        }
        last
    }

    pub(super) fn frame(&self) -> Frame<'_> {
        let (cursor, blocks) = (&self.cursors.frame, &self.frame);
        Frame { cursor, blocks }
    }

    /// Frees the scratch if the thread is gone.
    fn notice_end(&self) {
        if !self.has_ended.get() && self.end.take_if_dead() {
            checker::acquire(self);
            // SAFETY: this thread has just taken it, and its own thread is gone.
            unsafe {
                self.end.release();
                self.use_fiber(None);
            }
            self.has_ended.set(true);
            self.scratch().clear();
        }
    }
}

/// A queue, so that searches which stop early take turns over the records.
struct Records {
    ends: Option<[NonNull<Record>; 2]>,
    len: usize,
}

// SAFETY: only the parts of a record that no thread is using are reached through the queue.
unsafe impl Send for Records {}

impl Records {
    const EMPTY: Self = Self { ends: None, len: 0 };

    /// # Safety
    ///
    /// The record is in no queue, and stays live while it is in this one.
    unsafe fn push(&mut self, last: NonNull<Record>) {
        // SAFETY: passed on to the callers.
        unsafe {
            last.as_ref().next.set(None);
            (self.ends).inspect(|[_, before]| before.as_ref().next.set(Some(last)));
        }
        self.ends = Some([self.ends.map_or(last, |[first, _]| first), last]);
        self.len += 1;
    }

    fn pop(&mut self) -> Option<NonNull<Record>> {
        let [first, last] = self.ends?;
        // SAFETY: records in the queue are live.
        self.ends = unsafe { first.as_ref() }
            .next
            .get()
            .map(|next| [next, last]);
        self.len -= 1;
        Some(first)
    }
}

static RECORDS: Lock<Records> = Lock::new(Records::EMPTY);

/// How many records a new thread looks at, so that its start does not grow with the number of threads.
const RECORDS_TRIED: usize = 16;

larder_sys::lasting_local! {
    static OWN: Cell<Option<NonNull<Record>>> = None;
}

/// This thread's record, if it has one. The reference cannot leave the thread.
pub(super) fn existing() -> Option<&'static Record> {
    // SAFETY: a record is freed only after its thread has ended.
    OWN.get().map(|record| unsafe { record.as_ref() })
}

#[inline]
pub(super) fn current() -> Outcome<&'static Record> {
    existing().map_or_else(attach, Ok)
}

#[cold]
fn attach() -> Outcome<&'static Record> {
    let is_guarded = track::level() == Level::Guard;
    // Taking over an ended thread's record, with its frame data, keeps churn from adding up.
    let mut found = None;
    sweep_some(RECORDS_TRIED, |record| {
        if found.is_none() && record.has_ended.get() && record.is_guarded == is_guarded {
            checker::acquire(record);
            record.has_ended.set(false);
            record.end.hold();
            found = Some(NonNull::from(record));
        }
    });
    let record = match found {
        Some(record) => record,
        None => create(is_guarded)?,
    };
    // A low-memory handler may have attached the thread meanwhile. Both records end with it.
    let record = OWN.get().unwrap_or(record);
    OWN.set(Some(record));
    thread_end::on_exit(trim_at_exit, record.as_ptr().cast());
    // SAFETY: as in `existing`.
    Ok(unsafe { record.as_ref() })
}

fn new_record(is_guarded: bool) -> Outcome<&'static Record> {
    let record = &*Box::leak(backing::boxed(Record {
        cursors: Cursors::default(),
        scratch: scratch::State::new(is_guarded),
        fiber: Cell::new(None),
        frame: Blocks::new(&totals::FRAME),
        meter: FrameMeter::default(),
        is_guarded,
        end: EndWatch::new(),
        has_ended: Cell::new(false),
        next: Cell::new(None),
    })?);
    // SAFETY: it is new, and is freed only when nobody holds it.
    unsafe { record.end.reset() };
    record.scratch().clear();
    Ok(record)
}

fn create(is_guarded: bool) -> Outcome<NonNull<Record>> {
    let record = new_record(is_guarded)?;
    record.end.hold();
    // SAFETY: only a sweep frees it.
    unsafe { lock(&RECORDS).push(record.into()) };
    Ok(record.into())
}

pub(super) fn create_for_fiber() -> Outcome<NonNull<Record>> {
    new_record(track::level() == Level::Guard).map(NonNull::from)
}

/// # Safety
///
/// The record is from [`create_for_fiber`], and is not used again.
pub(super) unsafe fn destroy_for_fiber(pointer: NonNull<Record>) {
    // SAFETY: passed on to the caller. It came from a box, and is in no queue.
    unsafe {
        let record = pointer.as_ref();
        record.scratch().clear();
        if !record.scratch().is_pinned() {
            return drop(Box::from_raw(pointer.as_ptr()));
        }
        // It waits for its containers as an ended thread's does. Each that joins checks two others.
        record.has_ended.set(true);
        checker::release(record);
        sweep_some(2, |_| {});
        lock(&RECORDS).push(pointer);
    }
}

/// Later destructors may still use what the thread holds, so only the rest goes now.
///
/// # Safety
///
/// The record is this thread's. It is passed in because macOS has cleared `OWN` by now.
unsafe extern "C" fn trim_at_exit(record: *mut std::ffi::c_void) {
    // SAFETY: as in `existing`.
    unsafe { &*record.cast::<Record>() }.scratch().trim();
    checker::release(record);
}

/// Frees the threads' arenas, so that they are not taken for leaks.
///
/// # Safety
///
/// This is the only thread, and none of the program's code runs again.
#[cfg(target_os = "linux")]
pub(crate) unsafe fn free_all() {
    if let Some(record) = existing() {
        OWN.set(None);
        // SAFETY: this thread holds the watch, and has no further use for the record.
        unsafe {
            record.end.release();
            record.use_fiber(None);
        }
        record.has_ended.set(true);
        record.scratch().clear();
    }
    sweep(|record| _ = record.frame().reset(false));
}

/// Visits every record under the list's lock, and frees those of ended threads that hold no data.
pub(super) fn sweep(visit: impl FnMut(&Record)) {
    sweep_some(usize::MAX, visit);
}

fn sweep_some(most: usize, mut visit: impl FnMut(&Record)) {
    let mut records = lock(&RECORDS);
    for _ in 0..records.len.min(most) {
        let Some(pointer) = records.pop() else { break };
        // SAFETY: it was in the queue, and only the lock's holder frees records.
        let record = unsafe { pointer.as_ref() };
        record.notice_end();
        visit(record);
        let is_needed = !record.has_ended.get()
            || record.frame().used() > 0
            || record.meter.is_in_use()
            || record.scratch().is_pinned();
        // SAFETY: it came from a box, and has left the queue; an ended thread has no use for it.
        unsafe {
            match is_needed {
                true => records.push(pointer),
                false => drop(Box::from_raw(pointer.as_ptr())),
            }
        }
    }
}

/// Takes one of the two locks that a `fork` holds too.
pub(super) fn lock<T>(lock: &Lock<T>) -> Guard<'_, T> {
    static HANDLERS: Handlers = Handlers {
        before,
        in_parent,
        in_child,
    };

    fn before() {
        // SAFETY: no call takes either lock twice.
        unsafe {
            RECORDS.hold_for_fork();
            guard::PAGES.hold_for_fork();
        }
    }

    fn in_parent() {
        // SAFETY: `before` holds them.
        unsafe {
            guard::PAGES.release_after_fork();
            RECORDS.release_after_fork();
        }
    }

    /// Other threads may have been halfway through a change, so their arenas stay as they are.
    fn in_child() {
        in_parent();
        let mut records = RECORDS.lock();
        *records = Records::EMPTY;
        if let Some(record) = existing() {
            // SAFETY: only a sweep frees it. A child inherits no hold on a watch, and has no other thread.
            unsafe {
                records.push(record.into());
                record.end.reset();
            }
            record.end.hold();
        }
    }

    fork::watch(Stage::Arenas, &HANDLERS);
    lock.lock()
}
