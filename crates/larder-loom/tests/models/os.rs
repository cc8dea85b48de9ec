//! The real lock, on a stand-in for the system.

#[path = "../../../larder-sys/src/lock.rs"]
pub mod lock;

/// A module's path comes through here, and is replaced by something that loom watches.
pub fn keeping_errno<R>(_call: impl FnOnce() -> R) -> crate::watched::Watched {
    Default::default()
}

/// The pair promises what two fences do.
pub mod barrier {
    use std::sync::atomic::{Ordering::SeqCst, fence};

    pub fn light() {
        fence(SeqCst);
    }

    pub fn heavy() -> bool {
        fence(SeqCst);
        true
    }
}

/// The models have no signals.
pub mod reentry {
    pub fn count_locks(_change: i32) {}
}

pub struct Native;

pub trait Os {
    /// No time passes, so nobody's patience ends.
    fn now_ms(&self) -> u64 {
        0
    }
}

impl Os for Native {}

pub mod process {
    pub fn warn(message: std::fmt::Arguments<'_>) {
        panic!("{message}");
    }
}

pub mod thread {
    use std::cell::RefCell;
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use loom::sync::{Condvar, Mutex};

    pub use loom::thread::yield_now as nap;

    loom::lazy_static!(static ref SLEEPERS: (Mutex<()>, Condvar) = Default::default(););

    pub fn id() -> usize {
        thread_local!(static MARK: u8 = const { 0 });
        MARK.with(|mark| std::ptr::from_ref(mark).addr())
    }

    /// A futex, which compares and falls asleep in one step. Loom reports a sleeper who is never woken.
    pub fn wait(word: &AtomicU32, expected: u32) {
        let queue = SLEEPERS.0.lock().unwrap();
        if word.fetch_add(0, Relaxed) == expected {
            drop(SLEEPERS.1.wait(queue));
        }
    }

    pub fn wake_one(_word: &AtomicU32) {
        let _queue = SLEEPERS.0.lock().unwrap();
        SLEEPERS.1.notify_one();
    }
}

pub mod fork {
    pub enum Stage {
        Guests,
    }

    pub struct Handlers {
        pub before: fn(),
        pub in_parent: fn(),
        pub in_child: fn(),
    }

    pub fn watch(_: Stage, _: &Handlers) {}
}

/// Loom's threads share a thread pointer, so the offset is never known.
pub mod local_offset {
    pub struct LocalOffset;

    impl LocalOffset {
        pub const fn unknown() -> Self {
            Self
        }

        pub fn learn<T>(&self, _: *const T) {}

        pub unsafe fn read(&self) -> [*mut (); 2] {
            [std::ptr::null_mut(); 2]
        }
    }
}
