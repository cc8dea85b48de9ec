//! Stands for Linux's modules on signals, sandboxes and stacks, which say what each item is for.

pub mod endings {
    pub struct Watcher {
        pub on_exit: fn(),
        pub on_signal: fn(),
        pub on_exec: fn(),
        pub on_restriction: fn(),
        pub without_threads: fn(&mut dyn FnMut()),
    }

    pub fn watch(_watcher: Watcher) {}

    pub fn yield_to_crash() {}
}

pub mod inheritance {
    pub fn watch(_give: fn() -> u64, _receive: fn(u64)) {}
}

pub mod reentry {
    #[inline(always)]
    pub fn holds_lock() -> bool {
        false
    }

    #[inline(always)]
    pub(crate) fn count_locks(_change: i32) {}

    pub fn exclusive<R>(work: impl FnOnce() -> R) -> Option<R> {
        Some(work())
    }

    pub fn without_signals<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
}

pub mod sandbox {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

    use crate::callback::Callback;

    static OWN_THREADS: AtomicUsize = AtomicUsize::new(0);

    pub static TRACKER_PREPARES: Callback<(), ()> = Callback::new();
    pub static HEAP_PREPARES: Callback<(), ()> = Callback::new();

    pub fn is_confined() -> bool {
        false
    }

    pub fn unless_confined<R>(work: impl FnOnce() -> R) -> Option<R> {
        Some(work())
    }

    pub use unless_confined as unless_filtered;

    #[cfg(any(larder_posix, windows))]
    pub(crate) fn note_own_thread() {
        OWN_THREADS.fetch_add(1, Relaxed);
    }

    #[cfg(any(larder_posix, windows))]
    pub(crate) fn note_own_threads_end() {
        OWN_THREADS.fetch_sub(1, Relaxed);
    }

    pub fn own_threads() -> usize {
        OWN_THREADS.load(Relaxed)
    }

    pub(crate) fn after_fork_in_child() {
        OWN_THREADS.store(0, Relaxed);
    }
}

pub mod spare_stack {
    pub use super::reentry::{without_signals as on_large, without_signals as on_small};
}

pub mod workers {
    pub fn create_own<T>(spawn: impl FnOnce() -> T) -> T {
        spawn()
    }

    /// Only on Linux can the heap be the C library's, so any address outside it will do.
    pub fn address_of_a_c_block() -> usize {
        (&raw const super::sandbox::HEAP_PREPARES).addr()
    }
}
