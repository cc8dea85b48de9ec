//! Holds the tracker's locks across `fork`, so that the child inherits its state whole.

#[cfg(feature = "capture")]
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use larder_sys::fork::{self, Handlers, Stage};
use larder_sys::sandbox;

#[cfg(feature = "stacks")]
use super::thread::{INSIDE, Thread};
use super::{category, frames, internal, pools, settings};

pub fn watch() {
    #[cfg(feature = "stacks")]
    larder_unwind::watch_forks();
    let handlers = &Handlers {
        before,
        in_parent: after_in_parent,
        in_child: after_in_child,
    };
    fork::watch(Stage::Tracker, handlers);
    sandbox::TRACKER_PREPARES.set(Some(|()| before_restriction()));
}

/// A child that enters a sandbox is given no threads for this, since it may end by a bare `exit` call.
#[cfg(feature = "capture")]
pub(super) fn before_giving_up_root() {
    if !larder_heap::thread::is_interrupted() {
        resume_if_forked();
    }
    before_restriction();
}

/// Does what needs files, before the process gives up root or enters a sandbox.
fn before_restriction() {
    if settings::is_tagging() && !larder_heap::thread::is_interrupted() {
        #[cfg(feature = "stacks")]
        internal::run(larder_unwind::find_paths);
        #[cfg(feature = "capture")]
        super::recording::make_file();
    }
}

/// Takes the locks in the order in which they nest.
fn before() {
    #[cfg(feature = "capture")]
    super::process::before_fork();
    // SAFETY: the C library calls one of the two handlers below next, and the tracker never takes a
    // lock that it already holds.
    unsafe {
        frames::FRAMES.hold_for_fork();
        #[cfg(feature = "capture")]
        super::journal::JOURNAL.hold_for_fork();
        #[cfg(feature = "capture")]
        super::process::LEDGER.hold_for_fork();
        #[cfg(feature = "stacks")]
        super::record::RECLAIMING.hold_for_fork();
        super::measure::OPEN.hold_for_fork();
        settings::SWITCHING.hold_for_fork();
        pools::POOLS.hold_for_fork();
        category::REGISTERING.hold_for_fork();
        #[cfg(feature = "stacks")]
        super::guard::QUARANTINE.hold_for_fork();
        internal::HEAP.for_fork().before_fork();
    }
}

fn after_in_parent() {
    // SAFETY: the C library called `before`.
    unsafe {
        internal::HEAP.for_fork().after_fork();
        #[cfg(feature = "stacks")]
        super::guard::QUARANTINE.release_after_fork();
        category::REGISTERING.release_after_fork();
        pools::POOLS.release_after_fork();
        settings::SWITCHING.release_after_fork();
        super::measure::OPEN.release_after_fork();
        #[cfg(feature = "stacks")]
        super::record::RECLAIMING.release_after_fork();
        #[cfg(feature = "capture")]
        super::process::LEDGER.release_after_fork();
        #[cfg(feature = "capture")]
        super::journal::JOURNAL.release_after_fork();
        frames::FRAMES.release_after_fork();
    }
    #[cfg(feature = "capture")]
    super::process::after_fork();
}

fn after_in_child() {
    #[cfg(any(feature = "tracy-events", all(feature = "stacks", test)))]
    super::events::after_fork_in_child();
    // SAFETY: a child starts with one thread, which is outside the tracker's heap.
    unsafe { internal::evict_after_fork() };
    #[cfg(feature = "stacks")]
    if !Thread::current().is_some_and(|thread| thread.has(INSIDE)) {
        // SAFETY: likewise, and a thread is in a recorder only inside the tracker.
        unsafe { super::record::recorder::after_fork_in_child() };
    }
    after_in_parent();
    super::callbacks::after_fork_in_child();
    #[cfg(feature = "capture")]
    super::recording::disown();
    #[cfg(feature = "capture")]
    super::process::after_fork_in_child();
    #[cfg(feature = "capture")]
    if super::journal::forget() {
        IS_NEW_CHILD.store(true, Relaxed);
    }
}

#[cfg(feature = "capture")]
static IS_NEW_CHILD: AtomicBool = AtomicBool::new(false);

/// A child cannot start its own recording in the fork handler, where threads may not be made.
#[cfg(feature = "capture")]
#[inline]
pub(super) fn resume_if_forked() {
    if IS_NEW_CHILD.load(Relaxed) && IS_NEW_CHILD.swap(false, Relaxed) {
        super::recording::resume_in_child();
    }
}
