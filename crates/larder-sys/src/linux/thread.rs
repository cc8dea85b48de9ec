//! Threads on Linux: waiting and exit.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::keeping_errno;
pub use crate::unix::futex::{nap, sleep, wait, wake_one};
pub use crate::unix::{thread_id as id, without_cancellation};

const NO_KEY: usize = usize::MAX;
const KEY_DELETED: usize = usize::MAX - 1;
static EXIT_KEY: AtomicUsize = AtomicUsize::new(NO_KEY);

/// Has `hook` called when this thread ends, if the system can. Every call passes the same hook.
///
/// A pthread key is used because a `thread_local!` destructor takes the loader's lock. This may
/// call `calloc`, so the thread's heap must already work.
pub fn on_exit(hook: extern "C" fn(*mut c_void)) {
    // SAFETY: only a key that this module created is set or deleted, and the hook is a safe function.
    keeping_errno(|| unsafe {
        let mut created = 0;
        if EXIT_KEY.load(Acquire) == NO_KEY
            && libc::pthread_key_create(&mut created, Some(hook)) == 0
            && (EXIT_KEY.compare_exchange(NO_KEY, created as usize, AcqRel, Acquire)).is_err()
        {
            libc::pthread_key_delete(created);
        }
        let key = EXIT_KEY.load(Acquire);
        if key < KEY_DELETED {
            libc::pthread_setspecific(key as libc::pthread_key_t, ptr::dangling());
        }
    });
}

/// Defines `$arm`, which a thread calls to have `$hook` called when it ends. Other systems
/// may call the hook more than once, and on threads that never asked.
#[macro_export]
macro_rules! at_thread_exit {
    ($arm:ident, $hook:path) => {
        fn $arm() {
            extern "C" fn destructor(_: *mut std::ffi::c_void) {
                $hook();
            }
            $crate::thread::on_exit(destructor);
        }
    };
}
pub use at_thread_exit;

/// Threads may outlive the library that holds the hook, so unloading it withdraws the hook.
#[used]
#[unsafe(link_section = ".fini_array")]
static WITHDRAW_EXIT_HOOK: extern "C" fn() = {
    extern "C" fn withdraw() {
        let key = EXIT_KEY.swap(KEY_DELETED, AcqRel);
        if key < KEY_DELETED {
            // SAFETY: this module created the key.
            unsafe { libc::pthread_key_delete(key as libc::pthread_key_t) };
        }
    }
    withdraw
};

/// Tells when a thread has ended without its exit hook, as one does whose first allocation comes
/// after the last round of destructors. It is a robust mutex, which the kernel marks.
///
/// It must not move once it has been reset, nor be freed while it is held.
pub struct LivenessMutex(UnsafeCell<libc::pthread_mutex_t>);

// SAFETY: a pthread mutex is made to be shared.
unsafe impl Sync for LivenessMutex {}

#[allow(missing_docs, clippy::new_without_default)]
impl LivenessMutex {
    pub const fn new() -> Self {
        Self(UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER))
    }

    /// # Safety
    ///
    /// No thread uses or holds the liveness mutex, and it is neither moved nor freed while held.
    pub unsafe fn reset(&self) {
        // Other threads find the mutex through atomics that ThreadSanitizer cannot see.
        let _unseen = larder_core::checker::IgnoreRaces::new();
        // SAFETY: the attributes are initialised before use, and the mutex is unused.
        unsafe {
            let mut attributes = std::mem::zeroed();
            libc::pthread_mutexattr_init(&mut attributes);
            libc::pthread_mutexattr_setrobust(&mut attributes, libc::PTHREAD_MUTEX_ROBUST);
            if libc::pthread_mutex_init(self.0.get(), &attributes) != 0 {
                self.0.get().write(libc::PTHREAD_MUTEX_INITIALIZER);
            }
        }
    }

    pub fn hold(&self) {
        // Only trying keeps it out of the lock order that a program's ThreadSanitizer learns.
        // SAFETY: the mutex is initialised.
        unnoticed(|| unsafe {
            if libc::pthread_mutex_trylock(self.0.get()) == libc::EBUSY {
                libc::pthread_mutex_lock(self.0.get());
            }
        });
    }

    /// # Safety
    ///
    /// This thread holds the liveness mutex.
    pub unsafe fn release(&self) {
        // SAFETY: passed on to the caller.
        unnoticed(|| unsafe { libc::pthread_mutex_unlock(self.0.get()) });
    }

    /// Whether its holder has ended. If so, this thread now holds it.
    pub fn take_if_dead(&self) -> bool {
        // SAFETY: the mutex is initialised, and is unlocked only after this thread locked it.
        unnoticed(|| unsafe {
            match libc::pthread_mutex_trylock(self.0.get()) {
                libc::EOWNERDEAD => libc::pthread_mutex_consistent(self.0.get()) == 0,
                0 => {
                    libc::pthread_mutex_unlock(self.0.get());
                    false
                }
                _ => false,
            }
        })
    }
}

/// Keeps `errno`. A program's ThreadSanitizer would order each thread after those that held the mutex
/// before it, and so miss their races. One that sees Larder's own accesses needs that order.
fn unnoticed<R>(work: impl FnOnce() -> R) -> R {
    match larder_core::checker::SEES_LARDER {
        true => keeping_errno(work),
        false => larder_core::checker::without_order(|| keeping_errno(work)),
    }
}

/// From now on, waking this thread does not take the waker's core. Its share of time stays the same.
pub fn stop_preempting() {
    // SAFETY: zeros are valid parameters for this policy. A failure changes nothing.
    super::sandbox::unless_confined(|| unsafe {
        libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_BATCH, &std::mem::zeroed())
    });
}

/// Has a function called as early as can be when this module is loaded.
#[macro_export]
macro_rules! at_load {
    ($function:path) => {
        #[used]
        #[unsafe(link_section = ".init_array.00001")]
        static AT_LOAD: extern "C" fn() = $function;
    };
}
pub use at_load;
