//! Each thread's record, and the list of them all.
//!
//! Modules keep pointers to a thread's cursors that nothing can take back, and may use them in its
//! very last destructor. So a record changes hands only once the system says that the thread is gone.

use std::cell::{Cell, UnsafeCell};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use larder::lock::{RawMutex, SystemLock};
use larder::track::{self, Level};

use super::chain::Chain;
use super::cursors::{Cursors, larder_cursors};
use super::frame::Frame;
use super::scratch::{self, Scratch};
use super::system::{self, Lifeline};
use super::{figures, guard};
use crate::backing;
use crate::status::Outcome;

/// The cursors are written all the time, so they share no cache line with another thread's.
#[repr(align(128))]
pub(super) struct Record {
    cursors: Cursors,
    scratch: scratch::State,
    frame: Chain,
    pub(super) is_guarded: bool,
    lifeline: Lifeline,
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
        let (cursors, state) = (&self.cursors, &self.scratch);
        Scratch { cursors, state }
    }

    pub(super) fn frame(&self) -> Frame<'_> {
        let (cursor, chain) = (&self.cursors.frame, &self.frame);
        Frame { cursor, chain }
    }

    /// Frees the scratch if the thread is gone.
    fn notice_end(&self) {
        if !self.has_ended.get() && self.lifeline.take_if_dead() {
            // SAFETY: this thread has just taken it.
            unsafe { self.lifeline.release() };
            self.has_ended.set(true);
            self.scratch().clear();
        }
    }
}

/// A value that only the holder of a lock may use, which `fork` can hold too.
pub(super) struct Locked<T>(SystemLock, UnsafeCell<T>);

// SAFETY: the lock guards the value, and neither of the two users' values is tied to a thread.
unsafe impl<T> Sync for Locked<T> {}

impl<T> Locked<T> {
    pub(super) const fn new(value: T) -> Self {
        Self(SystemLock::INIT, UnsafeCell::new(value))
    }

    pub(super) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        struct Unlock<'a>(&'a SystemLock);
        impl Drop for Unlock<'_> {
            fn drop(&mut self) {
                // SAFETY: it was locked just before this was made.
                unsafe { self.0.unlock() }
            }
        }
        watch_forks();
        self.0.lock();
        let _unlock = Unlock(&self.0);
        // SAFETY: the lock is held.
        work(unsafe { &mut *self.1.get() })
    }
}

static RECORDS: Locked<Link> = Locked::new(Cell::new(None));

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
    sweep(|record| {
        if found.is_none() && record.has_ended.get() && record.is_guarded == is_guarded {
            record.has_ended.set(false);
            record.lifeline.hold();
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
    system::on_thread_exit(trim_at_exit, record.as_ptr().cast());
    // SAFETY: as in `existing`.
    Ok(unsafe { record.as_ref() })
}

fn create(is_guarded: bool) -> Outcome<NonNull<Record>> {
    let record = &*Box::leak(backing::boxed(Record {
        cursors: Cursors::default(),
        scratch: scratch::State::new(is_guarded),
        frame: Chain::new(&figures::FRAME),
        is_guarded,
        lifeline: Lifeline::new(),
        has_ended: Cell::new(false),
        next: Cell::new(None),
    })?);
    // SAFETY: it is new, and is freed only when nobody holds it.
    unsafe { record.lifeline.reset() };
    record.lifeline.hold();
    record.scratch().clear();
    RECORDS.with(|first| record.next.set(first.replace(Some(record.into()))));
    Ok(record.into())
}

/// Later destructors may still use what the thread holds, so only the rest goes now.
///
/// # Safety
///
/// The record is this thread's. It is passed in because macOS has cleared `OWN` by now.
unsafe extern "C" fn trim_at_exit(record: *mut std::ffi::c_void) {
    // SAFETY: as in `existing`.
    unsafe { &*record.cast::<Record>() }.scratch().trim();
}

/// Visits every record under the list's lock, and frees those of ended threads that hold no data.
pub(super) fn sweep(mut visit: impl FnMut(&Record)) {
    RECORDS.with(|first| {
        let mut link = &*first;
        while let Some(pointer) = link.get() {
            // SAFETY: records in the list are live, and the lock keeps them so.
            let record = unsafe { pointer.as_ref() };
            record.notice_end();
            visit(record);
            if record.has_ended.get() && record.frame().used() == 0 {
                link.set(record.next.get());
                // SAFETY: it came from a box, and neither the list nor a thread has it now.
                drop(unsafe { Box::from_raw(pointer.as_ptr()) });
            } else {
                link = &record.next;
            }
        }
    });
}

/// These come after the heap's own handlers, and so prepare first: the locks' holders free blocks.
fn watch_forks() {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);

    extern "C" fn before() {
        RECORDS.0.lock();
        guard::PAGES.0.lock();
    }

    extern "C" fn in_parent() {
        // SAFETY: `before` has locked them.
        unsafe {
            guard::PAGES.0.unlock();
            RECORDS.0.unlock();
        }
    }

    /// Other threads may have been halfway through a change, so their arenas stay as they are.
    extern "C" fn in_child() {
        in_parent();
        RECORDS.with(|first| first.set(OWN.get()));
        if let Some(record) = existing() {
            record.next.set(None);
            // SAFETY: a child inherits no hold on a lifeline, and has no other thread.
            unsafe { record.lifeline.reset() };
            record.lifeline.hold();
        }
    }

    if !IS_WATCHING.load(Relaxed) && !IS_WATCHING.swap(true, Relaxed) {
        system::on_fork(before, in_parent, in_child);
    }
}
