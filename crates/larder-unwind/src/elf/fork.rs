//! Keeps a `fork` and a walk of the loader's list apart.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use larder_sys::thread;

/// The threads inside `dl_iterate_phdr`. A child would inherit its lock from them, held for good.
static LISTING: AtomicUsize = AtomicUsize::new(0);
static FORKING: AtomicUsize = AtomicUsize::new(0);

pub fn before_fork() {
    FORKING.fetch_add(1, SeqCst);
    while LISTING.load(SeqCst) != 0 {
        thread::nap();
    }
}

pub fn after_fork() {
    FORKING.fetch_sub(1, SeqCst);
}

pub fn after_fork_in_child() {
    FORKING.store(0, SeqCst);
    LISTING.store(0, SeqCst);
}

/// Runs `list`, unless a thread is about to fork.
pub(super) fn unless_forking(list: impl FnOnce()) {
    if FORKING.load(SeqCst) != 0 {
        return;
    }
    LISTING.fetch_add(1, SeqCst);
    if FORKING.load(SeqCst) == 0 {
        list();
    }
    LISTING.fetch_sub(1, SeqCst);
}

/// Whether a walk of some thread holds the loader's lock, or waits for it.
pub fn is_in_loader() -> bool {
    LISTING.load(SeqCst) != 0
}
